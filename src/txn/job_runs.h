// The runs of jobs and the statements that commits record, and whether a write repeats a run.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "parka/results.h"
#include "timeline/snapshot.h"
#include "write/write_request.h"

namespace parka {

inline constexpr const char* kStatementKey = "parka.statement";

/// What a commit records of the statements that were still to come in its script.
struct ScriptRest {
  bool changes_tables = false;
  /// What one of them was to store, and whether in another table.
  std::string watermark;
  bool watermark_is_elsewhere = false;
};

/// The name of the step at `place`, from 1, among a script's `count` writing statements. `digest`
/// is of the shapes of those up to it.
std::string NameOfStep(int64_t place, int64_t count, uint64_t digest);
/// The text of StatementNote::step.
std::string EncodeStep(const std::string& name, const ScriptRest& rest);
std::string NameInStep(const std::string& encoded);
/// 0 for a step that is no writing statement.
int64_t PlaceOfStep(const std::string& name);

/// A commit of a job.
struct RunCommit : JobInfo {
  /// Which of the run's writes it is: the name of a statement's step, or else the operation.
  std::string step;
  ScriptRest rest;
  /// The same, for people.
  std::string description;
  /// No earlier commit of the job has a higher run.
  int64_t highest = 0;
  /// The run's other commits, and the job's later ones, were requested at this time or after. With
  /// `highest`, that spares most writes a search of the history.
  std::string since;
  /// As StatementNote::literals. An erase removes it.
  std::string literals;
};

Status CheckJobRun(const JobRun& job);

/// Empty for a commit of no job.
Result<std::optional<RunCommit>> RunOfCommit(const std::string& instant,
                                             const CommitMetadata& commit);

/// The visible commits of one run, active or archived, oldest first.
Result<std::vector<RunCommit>> CommitsOfRun(const Snapshot& snapshot, const std::string& job,
                                            int64_t run);

/// Of whichever run.
Result<std::optional<RunCommit>> LastCommitOfJob(const Snapshot& snapshot, const std::string& job);

/// The refusal of a write or script that is not the one that made the commit.
Status OtherScript(const RunCommit& commit);

/// The commit that the write would repeat, or "". Refuses a run that has committed something else.
/// Without a job, it reads nothing.
Result<std::string> FindCommitOfRun(const Snapshot& snapshot, const WriteRequest& request);

/// Adds the request's statement and job to a commit's entries. No write may complete between `now`
/// and that commit.
Status NoteRequest(const Snapshot& now, const WriteRequest& request, StringMap& entries);

/// As Table::Jobs. A run that did not end in this table has no instant, and `run` does not find it.
Result<std::vector<JobInfo>> FindJobs(const Snapshot& snapshot, const std::string& job,
                                      std::optional<int64_t> run);

}  // namespace parka
