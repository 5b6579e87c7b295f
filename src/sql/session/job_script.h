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
  /// For a statement that commits nothing. A view's literals count as those of later statements.
  void NoteOther(const SqlStatement& statement, std::string_view text);
  void NoteOutcome(const SqlStatement& statement, bool succeeded);

 private:
  using Place = std::pair<int, int>;
  struct Entry {
    /// A later statement writes rows under the same settings of the job.
    bool is_followed = false;
    size_t next_drop = 0;
    int64_t last_twin = 0;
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
  /// The script whose views and USE statements so far make up that digest.
  std::shared_ptr<const std::string> defining_script_;
  uint64_t definitions_ = 0;
  /// The script with a statement that has failed and not been made good, and its place.
  std::shared_ptr<const std::string> failed_script_;
  Place failed_at_;
};

}  // namespace parka::sql
