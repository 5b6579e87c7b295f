// The commits are the only record of runs. So whatever undoes a commit forgets its run with it, and
// whatever archives it, Hudi included, keeps it.

#include "txn/job_runs.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <map>

#include "timeline/history.h"
#include "timeline/timeline_scrub.h"

namespace parka {
namespace {

constexpr const char* kJobNameKey = "parka.job.name";
constexpr const char* kJobRunKey = "parka.job.run";
constexpr const char* kJobStepKey = "parka.job.step";
constexpr const char* kJobWatermarkKey = "parka.job.watermark";
constexpr const char* kJobHighestKey = "parka.job.highest";
constexpr const char* kJobSinceKey = "parka.job.since";
constexpr size_t kMaxJobNameBytes = 256;
constexpr size_t kMaxWatermarkBytes = 64 << 10;
constexpr std::string_view kMoreMark = ";more";
constexpr std::string_view kElsewhereMark = ";elsewhere";
// It comes last, since any text may follow it.
constexpr std::string_view kWatermarkMark = ";watermark=";

using RunCommits = std::vector<RunCommit>;

ScriptRest RestInStep(std::string encoded) {
  ScriptRest rest;
  if (const size_t at = encoded.find(kWatermarkMark); at != encoded.npos) {
    rest.watermark = encoded.substr(at + kWatermarkMark.size());
    encoded.resize(at);
  }
  rest.changes_tables = encoded.find(kMoreMark) != encoded.npos;
  rest.watermark_is_elsewhere = encoded.find(kElsewhereMark) != encoded.npos;
  return rest;
}

// An empty name stands for every job.
Status AddIfOfJob(const std::string& job, const std::string& instant, const CommitMetadata& commit,
                  RunCommits& found) {
  PARKA_ASSIGN(std::optional<RunCommit> run, RunOfCommit(instant, commit));
  if (run && (job.empty() || run->job == job)) found.push_back(*std::move(run));
  return Status::OK();
}

Result<RunCommits> ReadArchivedRuns(const MetaClient& meta, const std::string& job,
                                    const std::string& since) {
  RunCommits found;
  Status status;
  const auto visit = [&](const Instant& instant, std::string_view content) {
    // Both encodings hold a key as plain text, so most commits need no decoding.
    if (!instant.is_write() || content.find(kJobNameKey) == content.npos) return;
    const auto commit =
        InFile(DecodeCommitMetadata(content), meta.storage().PathOf(meta.config().history_folder));
    status &= commit.ok() ? AddIfOfJob(job, instant.requested, *commit, found) : commit.status();
  };
  PARKA_TRY(VisitHistory(meta.storage(), meta.config(), since, "~", visit));
  PARKA_TRY(status);
  return found;
}

// The active ones, and the archived ones from `since` on. Oldest first.
Result<RunCommits> RunsSince(const Snapshot& snapshot, const std::string& job,
                             const std::string& since) {
  RunCommits found;
  const Visibility& visibility = snapshot.visibility();
  if (since < visibility.archived_before) {
    // Cached, so that the check under the lock does not read them again. The stamp of a folder
    // without data files changes with archival, but not with each commit.
    const auto bytes = [](const RunCommits& runs) {
      int64_t sum = 0;
      for (const RunCommit& run : runs)
        sum += 512 + std::ssize(run.watermark) + std::ssize(run.rest.watermark) +
               std::ssize(run.description);
      return sum;
    };
    PARKA_ASSIGN(const auto archived,
                 snapshot.meta().Cached<RunCommits>(
                     fmt::format("runs/{}/{}", since, job), snapshot.StampOf(".hoodie"),
                     [&] { return ReadArchivedRuns(snapshot.meta(), job, since); }, bytes));
    std::ranges::copy_if(*archived, std::back_inserter(found), [&](const RunCommit& run) {
      return visibility.Sees(run.instant) && !visibility.visible.contains(run.instant);
    });
  }
  for (size_t i = 0; i < snapshot.writes().size(); ++i)
    PARKA_TRY(AddIfOfJob(job, snapshot.writes()[i].requested, *snapshot.commits()[i], found));
  std::ranges::sort(found, {}, &RunCommit::instant);
  return found;
}

std::string LatestSince(const RunCommits& runs) {
  return runs.empty() ? "" : std::ranges::max(runs, {}, &RunCommit::since).since;
}

int64_t HighestRun(const RunCommits& runs) {
  return runs.empty() ? -1 : std::ranges::max(runs, {}, &RunCommit::highest).highest;
}

// Enough of the job's commits that none of the others has a run above their `highest`.
Result<RunCommits> RecentRuns(const Snapshot& snapshot, const std::string& job) {
  PARKA_ASSIGN(const RunCommits active, RunsSince(snapshot, job, "~"));
  return RunsSince(snapshot, job, LatestSince(active));
}

std::string StepOfRequest(const WriteRequest& request) {
  return request.statement.steps ? request.statement.step : OperationName(request.operation);
}

// Each job's highest run, with the watermark of the highest that has one.
std::vector<JobInfo> HighestRuns(RunCommits runs) {
  std::ranges::stable_sort(runs, {}, &RunCommit::run);
  std::map<std::string, JobInfo> by_name;
  for (const RunCommit& run : runs) {
    JobInfo& job = by_name[run.job];
    job = {run.job, run.run, run.rest.changes_tables ? "" : run.instant,
           run.watermark.empty() ? job.watermark : run.watermark};
  }
  std::vector<JobInfo> jobs;
  jobs.reserve(by_name.size());
  for (auto& [name, job] : by_name) jobs.push_back(std::move(job));
  return jobs;
}

}  // namespace

std::string NameOfStep(int64_t place, int64_t count, uint64_t digest) {
  return fmt::format("{} of {}:{:016x}", place, count, digest);
}

std::string EncodeStep(const std::string& name, const ScriptRest& rest) {
  std::string encoded = name;
  if (rest.changes_tables) encoded += kMoreMark;
  if (rest.watermark_is_elsewhere) encoded += kElsewhereMark;
  if (!rest.watermark.empty()) encoded.append(kWatermarkMark).append(rest.watermark);
  return encoded;
}

std::string NameInStep(const std::string& encoded) { return encoded.substr(0, encoded.find(';')); }

int64_t PlaceOfStep(const std::string& name) {
  const size_t end = name.find(" of ");
  return end == name.npos ? 0 : ParseInt(name.substr(0, end)).value_or(0);
}

Status CheckJobRun(const JobRun& job) {
  if (job.name.empty()) {
    const bool is_absent = !job.run && job.watermark.empty();
    return is_absent ? Status::OK() : Usage("a run number or a watermark needs the job's name");
  }
  if (!job.run || *job.run < 0) return Usage("the job {} needs a run number, 0 or more", job.name);
  arrow::util::InitializeUTF8();
  if (job.name.size() > kMaxJobNameBytes || !arrow::util::ValidateUTF8(job.name))
    return Usage("a job's name is UTF-8 text of at most {} bytes", kMaxJobNameBytes);
  if (job.watermark.size() > kMaxWatermarkBytes || !arrow::util::ValidateUTF8(job.watermark))
    return Usage("a watermark is UTF-8 text of at most {}", FormatBytes(kMaxWatermarkBytes));
  return Status::OK();
}

Result<std::optional<RunCommit>> RunOfCommit(const std::string& instant,
                                             const CommitMetadata& commit) {
  const StringMap& entries = commit.extra;
  // Hudi's services may copy the entries of an older commit.
  if (!commit.changes_rows() || !entries.contains(kJobNameKey)) return std::nullopt;
  const std::optional<int64_t> run = ParseInt(Lookup(entries, kJobRunKey));
  const std::optional<int64_t> highest = ParseInt(Lookup(entries, kJobHighestKey));
  if (!run || !highest) return Corrupt("the job's run in commit {} is damaged", instant);
  const std::string statement =
      Lookup(entries, entries.contains(kOwnOperationKey) ? kOwnOperationKey : kStatementKey);
  return RunCommit{{Lookup(entries, kJobNameKey), *run, instant, Lookup(entries, kJobWatermarkKey)},
                   NameInStep(Lookup(entries, kJobStepKey)),
                   RestInStep(Lookup(entries, kJobStepKey)),
                   statement.empty() ? ToLower(commit.operation) : statement,
                   *highest,
                   Lookup(entries, kJobSinceKey),
                   Lookup(entries, kJobLiteralsKey)};
}

Result<RunCommits> CommitsOfRun(const Snapshot& snapshot, const std::string& job, int64_t run) {
  PARKA_ASSIGN(RunCommits found, RecentRuns(snapshot, job));
  if (run > HighestRun(found)) return RunCommits();
  const auto is_other = [&](const RunCommit& commit) { return commit.run != run; };
  std::erase_if(found, is_other);
  PARKA_ASSIGN(found, RunsSince(snapshot, job, LatestSince(found)));
  std::erase_if(found, is_other);
  return found;
}

Result<std::optional<RunCommit>> LastCommitOfJob(const Snapshot& snapshot, const std::string& job) {
  PARKA_ASSIGN(RunCommits recent, RecentRuns(snapshot, job));
  if (recent.empty()) return std::nullopt;
  return std::move(recent.back());
}

Status OtherScript(const RunCommit& commit) {
  const size_t colon = commit.step.find(':');
  if (colon == commit.step.npos) {
    return Invalid(
        "run {} of the job {} has committed another write as {} ({:.200}); give this one a job "
        "name or "
        "a run number of its own",
        commit.run, commit.job, commit.instant, commit.description);
  }
  return Invalid(
      "run {} of the job {} has committed another write as {} ({:.200}), which was writing "
      "statement {} "
      "in a script of another form; repeat that whole script with each statement in its place, or "
      "run only what has not committed, under another job name",
      commit.run, commit.job, commit.instant, commit.description, commit.step.substr(0, colon));
}

Result<std::string> FindCommitOfRun(const Snapshot& snapshot, const WriteRequest& request) {
  if (!request.has_job()) return "";
  const JobRun& job = request.options.job;
  PARKA_ASSIGN(const RunCommits commits, CommitsOfRun(snapshot, job.name, job.run.value_or(0)));
  const auto same =
      std::ranges::find(commits, NameInStep(StepOfRequest(request)), &RunCommit::step);
  if (same != commits.end()) return same->instant;
  // Writing could double that commit's rows, and doing nothing could lose these.
  const auto& steps = request.statement.steps;
  for (const RunCommit& commit : commits) {
    if (!steps || std::ranges::count(*steps, commit.step) == 0) return OtherScript(commit);
  }
  return "";
}

Status NoteRequest(const Snapshot& now, const WriteRequest& request, StringMap& entries) {
  if (!request.statement.text.empty()) entries[kStatementKey] = request.statement.text;
  if (!request.has_job()) return Status::OK();
  const JobRun& job = request.options.job;
  const int64_t run = job.run.value_or(0);
  PARKA_ASSIGN(const RunCommits recent, RecentRuns(now, job.name));
  PARKA_ASSIGN(const RunCommits earlier, CommitsOfRun(now, job.name, run));
  std::string since = now.timeline().latest_time();
  for (const Instant& pending : now.timeline().Pending())
    since = std::min(since, pending.requested);
  for (const RunCommit& commit : earlier) since = std::min(since, commit.since);
  entries[kJobNameKey] = job.name;
  entries[kJobRunKey] = std::to_string(run);
  entries[kJobStepKey] = StepOfRequest(request);
  entries[kJobHighestKey] = std::to_string(std::max(run, HighestRun(recent)));
  entries[kJobSinceKey] = since;
  if (!job.watermark.empty()) entries[kJobWatermarkKey] = job.watermark;
  if (!request.statement.literals.empty()) entries[kJobLiteralsKey] = request.statement.literals;
  return Status::OK();
}

Result<std::vector<JobInfo>> FindJobs(const Snapshot& snapshot, const std::string& job,
                                      std::optional<int64_t> run) {
  if (run) {
    PARKA_ASSIGN(auto found, CommitsOfRun(snapshot, job, *run).Map(HighestRuns));
    std::erase_if(found, [](const JobInfo& one) { return one.instant.empty(); });
    return found;
  }
  if (!job.empty()) {
    PARKA_ASSIGN(const RunCommits recent, RecentRuns(snapshot, job));
    PARKA_ASSIGN(const RunCommits commits, CommitsOfRun(snapshot, job, HighestRun(recent)));
    std::vector<JobInfo> last = HighestRuns(commits);
    if (!last.empty() && !last[0].watermark.empty()) return last;
    // A job that took no watermark for an answer would load its rows again.
    if (!commits.empty() && commits.back().rest.watermark_is_elsewhere) {
      return Invalid(
          "the job {} keeps its watermark in the last table that its script writes rows to, which "
          "is not this one; ask that table",
          job);
    }
  }
  return RunsSince(snapshot, job, "").Map(HighestRuns);
}

}  // namespace parka
