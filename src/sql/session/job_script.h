// A script as one run of a job: what tells its statements apart, and which stores the watermark.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "parka/sql.h"
#include "write/write_request.h"

namespace parka::sql {

/// The start of the keys under which a session SETs its job.
inline constexpr std::string_view kJobSettings = "parka.job.";

/// Throws for such a key that is unknown, or whose value cannot be.
void CheckJobSetting(const std::string& key, const std::string& value);

/// What a statement's commit records of it.
struct JobStep {
  JobRun job;
  StatementNote note;
  /// The steps from the next that drops or replaces a table. A table that holds one of them may
  /// have been made anew since this step.
  std::vector<std::string> after_drop;
  /// The place of the run's last later statement that differs from this one only in literals, or 0.
  int64_t last_twin = 0;
  /// A DROP TABLE that follows no writing statement, and whose table no later statement creates.
  bool is_lone_drop = false;
  /// An earlier statement of the script drops a table.
  bool follows_drop = false;
  /// The time of the last commit of an earlier try that this one has passed over, or 0.
  int64_t repeated_ms = 0;

  WriteRequest Label(WriteRequest request) const {
    request.options.job = job;
    request.statement = note;
    return request;
  }
};

/// Follows the script that a session is running. Calls throw.
class JobScript {
 public:
  /// `text` has its variables filled in. A job that is `given` outranks the one that is SET.
  JobStep StepOf(const SqlStatement& statement, std::string_view text, const JobRun& given,
                 const StringMap& settings);
  /// Before each statement runs. What it does may feed later ones, so its literals count as theirs.
  void NoteText(const SqlStatement& statement, std::string_view text, const JobRun& given,
                const StringMap& settings);
  void NoteRepeat(int64_t commit_ms) { so_far_.repeated_ms = commit_ms; }
  void NoteOutcome(const SqlStatement& statement, bool succeeded);

 private:
  using Place = std::pair<int, int>;
  struct Entry {
    /// A later statement writes rows under the same settings of the job.
    bool is_followed = false;
    size_t next_drop = 0;
    int64_t last_twin = 0;
    bool is_lone_drop = false;
    /// A later statement of the run may change a table.
    bool has_more = false;
  };

  void Analyse(const SqlStatement& statement, const JobRun& given);
  void NameSteps(const std::vector<std::string>& shapes, size_t begin, size_t end,
                 std::vector<std::string>& steps);

  std::shared_ptr<const std::string> script_;
  std::map<Place, size_t> numbers_;
  std::vector<Entry> entries_;
  std::shared_ptr<const std::vector<std::string>> steps_;
  /// Of the statements of one script that have begun.
  struct SoFar {
    std::shared_ptr<const std::string> script;
    uint64_t digest = 0;
    bool has_drop = false;
    int64_t repeated_ms = 0;
  } so_far_;
  /// The script with a statement that has failed and not been made good, and its place.
  std::shared_ptr<const std::string> failed_script_;
  Place failed_at_;
};

}  // namespace parka::sql
