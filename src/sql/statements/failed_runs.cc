#include "sql/statements/failed_runs.h"

#include <algorithm>
#include <set>

#include "sql/statements/statement_reads.h"
#include "txn/job_runs.h"

namespace parka::sql {
namespace {

bool CopiesFrom(const TableUse& use, const ScriptTable& source, const ScriptTables& script,
                const Execution& run) {
  if (!use.copies) return false;
  const StatementText text{script.texts.at(use.number), use.name.at};
  const StatementReads reads = ReadsOf(ParseWithinLimit(text, run.session), run);
  return !reads.is_known || (source.snapshot && reads.Has(source.snapshot->meta()));
}

// What the commits of another run say, given that it ran this script as far as it came.
class FailedRun {
 public:
  FailedRun(const ScriptTables& script, const Execution& run, const RunCommit& last)
      : script_(script), run_(run), last_(last), reached_(NumberOf(last)) {
    for (const auto& [key, table] : script_.tables) {
      if (!table.snapshot) continue;
      for (const RunCommit& commit : Must(CommitsOfRun(*table.snapshot, last.job, last.run))) {
        committed_.insert(NumberOf(commit));
        texts_ += ToLower(commit.description);
        has_stored_watermark_ |= !commit.watermark.empty();
      }
    }
  }

  void Check() const {
    // It ran another script.
    if (reached_ == std::ssize(run_.step.script->steps)) return;
    const ScriptTable* lasting = nullptr;
    const ScriptTable* staging = nullptr;
    bool has_copy_left = false;
    bool is_unfinished = !last_.rest.watermark.empty();
    for (const auto& [key, table] : script_.tables) {
      for (const TableUse* use : table.uses()) {
        has_copy_left |= use->copies && use->number > reached_;
        const bool tidies = !use->copies && table.IsResetBy(reached_);
        is_unfinished |= use->number > reached_ && Changes(table, *use) && !tidies;
        if (use->copies && committed_.contains(use->number))
          (table.IsResetBy(use->number) ? staging : lasting) = &table;
      }
    }
    if (lasting != nullptr && is_unfinished)
      Stop("copy its rows into " + lasting->name().text() + " again");
    if (staging != nullptr && has_copy_left && (has_stored_watermark_ || HasChangedASource())) {
      Stop("lose the rows that it left in " + staging->name().text());
    }
  }

 private:
  // Whatever has been added to the script after it, or taken away.
  int64_t NumberOf(const RunCommit& commit) const {
    const auto digest = [](std::string_view step) { return step.substr(step.find(':') + 1); };
    const std::vector<std::string>& steps = run_.step.script->steps;
    return std::ranges::find(steps, digest(commit.step), digest) - steps.begin();
  }

  // A variable may give each run a table of its own.
  bool IsShared(const ScriptTable& table, const TableUse& use) const {
    const std::string name = ToLower(use.name.parts.back());
    const std::string typed = ToLower(run_.step.script->statements[use.number].text);
    return typed.find(name) != typed.npos || texts_.find(name) != texts_.npos ||
           (table.snapshot && Must(LastCommitOfJob(*table.snapshot, last_.job)));
  }

  bool IsCopiedFrom(const ScriptTable& source, int64_t before) const {
    return std::ranges::any_of(script_.tables, [&](const auto& target) {
      return &target.second != &source &&
             std::ranges::any_of(target.second.uses(), [&](const TableUse* use) {
               return use->number < before && CopiesFrom(*use, source, script_, run_);
             });
    });
  }

  bool Changes(const ScriptTable& table, const TableUse& use) const {
    return !table.is_definition() && (use.commits() || use.does == TableUse::Does::kDrop) &&
           IsShared(table, use);
  }

  // Whether it has changed a table that it had copied from. That is how a script marks rows as
  // taken.
  bool HasChangedASource() const {
    for (const auto& [key, table] : script_.tables) {
      for (const TableUse* use : table.uses()) {
        if (use->number > reached_) break;
        if (Changes(table, *use) && IsCopiedFrom(table, use->number)) return true;
        // From here on, it holds only what the run has put there.
        if (use->resets() || use->does == TableUse::Does::kDrop) break;
      }
    }
    return false;
  }

  // The table that would show its end, if that has another name in each run.
  std::string UnseenTable() const {
    for (const auto& [key, table] : script_.tables) {
      for (const TableUse* use : table.uses()) {
        if (use->number > reached_ && use->copies && !IsShared(table, *use))
          return use->name.text();
      }
    }
    return "";
  }

  [[noreturn]] void Stop(const std::string& danger) const {
    const Position at = run_.step.script->statements[reached_].at;
    const std::string unseen = UnseenTable();
    Fail(run_.at,
         "the tables of this script show run {} of the job {} only as far as the statement at line "
         "{}, column {}{}, so this run could {}; repeat run {} first, or if it is finished, has "
         "been made good or takes other rows, set {}independent=true",
         last_.run, last_.job, at.line, at.column,
         unseen.empty() ? "" : fmt::format(" (it may have ended in another table than {})", unseen),
         danger, last_.run, kJobSettings);
  }

  const ScriptTables& script_;
  const Execution& run_;
  const RunCommit& last_;
  const int64_t reached_;
  std::set<int64_t> committed_;
  /// Of those statements, in lower case.
  std::string texts_;
  bool has_stored_watermark_ = false;
};

}  // namespace

void CheckFollowsNoFailedRun(const ScriptTables& script, const Execution& run) {
  if (run.step.is_independent) return;
  std::optional<RunCommit> last;
  for (const auto& [key, table] : script.tables) {
    if (!table.snapshot) continue;
    std::optional<RunCommit> commit = Must(LastCommitOfJob(*table.snapshot, run.step.job.name));
    if (commit && (!last || commit->instant > last->instant)) last = std::move(commit);
  }
  if (last && last->run != run.step.job.run && last->rest.changes_tables)
    FailedRun(script, run, *last).Check();
}

void CheckIsNotOvertaken(const ScriptTables& script, int64_t reached, const std::string& instant,
                         const Execution& run) {
  if (run.step.is_independent) return;
  const JobRun& job = run.step.job;
  for (const auto& [key, target] : script.tables) {
    if (!target.snapshot) continue;
    const std::optional<RunCommit> last = Must(LastCommitOfJob(*target.snapshot, job.name));
    if (!last || last->run == job.run || last->instant < instant) continue;
    for (const TableUse* use : target.uses()) {
      for (const auto& [other, staging] : script.tables) {
        const bool holds_old_rows = std::ranges::any_of(staging.uses(), [&](const TableUse* own) {
          return own->copies && own->number <= reached && staging.IsResetBy(own->number);
        });
        if (use->number <= reached || !holds_old_rows || !CopiesFrom(*use, staging, script, run))
          continue;
        Fail(use->name.at,
             "run {} of the job {} has written {} since this run filled {}, so those rows could be "
             "doubled or out of date; if that run has not taken them, they may be nowhere else, so "
             "repeat this one with {}independent=true",
             last->run, job.name, use->name.text(), staging.name().text(), kJobSettings);
      }
    }
  }
}

void RefuseCommitBesideAnotherRun(std::shared_ptr<const Visibility> seen, JobStep& step) {
  if (step.is_independent) return;
  step.at_commit = [seen = std::move(seen), job = step.job](const Snapshot& now) -> Status {
    PARKA_ASSIGN(const std::optional<RunCommit> last, LastCommitOfJob(now, job.name));
    if (!last || last->run == job.run || seen->Sees(last->instant)) return Status::OK();
    return Invalid(
        "run {} of the job {} has written this table since this run began, and may have taken the "
        "same rows; repeat this run after that one, or if each takes other rows, set "
        "{}independent=true",
        last->run, job.name, kJobSettings);
  };
}

}  // namespace parka::sql
