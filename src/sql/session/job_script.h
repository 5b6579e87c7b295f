// A script as one run of a job: what tells its statements apart, and which stores the watermark.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "parka/sql.h"
#include "sql/syntax/lexer.h"
#include "txn/job_runs.h"
#include "write/write_request.h"

namespace parka::sql {

/// The start of the keys under which a session SETs its job.
inline constexpr std::string_view kJobSettings = "parka.job.";

/// Throws for such a key that is unknown, or whose value cannot be.
void CheckJobSetting(const std::string& key, const std::string& value);

/// The statements of a script that are one run, and the name of each as a step.
struct ScriptRun {
  std::vector<StatementText> statements;
  std::vector<std::string> steps;
};

/// What a statement's commit records of it.
struct JobStep {
  JobRun job;
  StatementNote note;
  /// Null without a job. `number` is the statement's index there.
  std::shared_ptr<const ScriptRun> script;
  size_t number = 0;
  ScriptRest rest;
  /// The number of the last statement from it on that writes rows, or else its own.
  size_t last_with_rows = 0;
  /// The user says that the job's runs each take their own rows, so none need wait for another.
  bool is_independent = false;
  /// May refuse its commit, under the table's lock.
  std::function<Status(const Snapshot& now)> at_commit;

  WriteRequest Label(WriteRequest request) const {
    request.options.job = job;
    request.statement = note;
    if (!at_commit) return request;
    request.extra_metadata = [check = at_commit, own = std::move(request.extra_metadata)](
                                 const Snapshot& now) -> Result<StringMap> {
      // Its own refusal comes first: CREATE TABLE spares the folder of another only on that one.
      PARKA_ASSIGN(StringMap entries, own ? own(now) : StringMap());
      PARKA_TRY(check(now));
      return entries;
    };
    return request;
  }
};

struct RunSurvey;

/// Follows the script that a session is running. Calls throw.
class JobScript {
 public:
  /// `text` has its variables filled in. A job that is `given` outranks the one that is SET.
  JobStep StepOf(const SqlStatement& statement, std::string_view text, const JobRun& given,
                 const StringMap& settings);
  /// Before each statement runs. What it does may feed later ones, so its literals count as theirs.
  void NoteText(const SqlStatement& statement, std::string_view text, const JobRun& given,
                const StringMap& settings);
  void NoteOutcome(const SqlStatement& statement, bool succeeded);
  /// The last that was made, or null.
  std::shared_ptr<RunSurvey>& survey() { return survey_; }

 private:
  using Place = std::pair<int, int>;
  struct Entry {
    std::shared_ptr<const ScriptRun> run;
    size_t number = 0;
    /// From it on, the last that writes rows under the same settings of the job.
    std::optional<size_t> last_with_rows;
    /// It writes no rows, and an earlier statement does under the same settings.
    bool is_afterwards = false;
    /// A later statement of the run may change a table.
    bool has_more = false;
  };

  void Analyse(const SqlStatement& statement, const JobRun& given);
  void AddRun(std::span<const StatementText> statements, std::span<const std::string> shapes);

  std::shared_ptr<const std::string> script_;
  std::map<Place, Entry> entries_;
  std::shared_ptr<RunSurvey> survey_;
  /// Of the statements of one script that have begun.
  struct SoFar {
    std::shared_ptr<const std::string> script;
    uint64_t digest = 0;
  } so_far_;
  /// The script with a statement that has failed and not been made good, and its place.
  std::shared_ptr<const std::string> failed_script_;
  Place failed_at_;
};

}  // namespace parka::sql
