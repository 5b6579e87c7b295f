#include "sql/statements/job_survey.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "sql/statements/failed_runs.h"
#include "sql/statements/script_tables.h"
#include "timeline/history.h"
#include "timeline/instant_time.h"
#include "txn/job_runs.h"

namespace parka::sql {
namespace {

using Does = TableUse::Does;

struct SurveyedTable : ScriptTable {
  /// The furthest statement whose commit it holds.
  int64_t reached = -1;
  /// Of the run's commits.
  Names instants;
};

bool IsReverted(const std::string& instant, const Snapshot& snapshot) {
  bool is_reverted = false;
  const auto note = [&](const Instant& write, const CommitMetadata& commit) {
    is_reverted |= instant < write.requested && commit.extra.contains(kRevertedToKey) &&
                   Lookup(commit.extra, kRevertedToKey) < instant;
  };
  for (size_t i = 0; i < snapshot.writes().size(); ++i)
    note(snapshot.writes()[i], *snapshot.commits()[i]);
  if (instant >= snapshot.visibility().archived_before) return is_reverted;
  Must(VisitHistory(snapshot.meta().storage(), snapshot.meta().config(), instant, "~",
                    [&](const Instant& write, std::string_view content) {
                      if (write.is_write() && content.find(kRevertedToKey) != content.npos)
                        note(write, Must(DecodeCommitMetadata(content)));
                    }));
  return is_reverted;
}

int64_t MillisOf(const std::string& instant, const Snapshot& snapshot) {
  return ParseInstantTime(instant, snapshot.meta().config().zone).value_or(0);
}

class Surveyor {
 public:
  Surveyor(const Statement& first, Execution& run, RunSurvey& survey)
      : run_(run), survey_(survey), script_(FollowScript(first, run)) {
    for (const auto& [key, table] : script_.tables) tables_.push_back({table});
  }

  void Run() {
    PlaceRecords();
    const bool is_alone = script_.readers.empty() && tables_.size() == 1 &&
                          tables_[0].lives.size() == 1 && tables_[0].lives[0].uses.size() == 1;
    if (is_alone) return;
    auto surveyed = tables_.begin();
    for (auto& [key, table] : script_.tables) {
      table.snapshot = LatestOf(table.entry ? table.entry : table.folder, run_.session);
      surveyed->snapshot = table.snapshot;
      ReadCommits(*surveyed++);
      NoteSeenCommits(table);
    }
    if (reached_ < 0) {
      for (const SurveyedTable& table : tables_) CheckIsNoOldRun(table);
      CheckFollowsNoFailedRun(script_, run_);
      return;
    }
    survey_.is_over = reached_ >= last_step_;
    for (int64_t number = 0; number <= reached_; ++number) survey_.steps[number].has_run = true;
    if (const auto next = writes_.upper_bound(reached_); next != writes_.end()) next_write_ = *next;
    for (const SurveyedTable& table : tables_) {
      const auto is_reverted = [&](const auto& one) { return IsReverted(one, *table.snapshot); };
      if (!survey_.is_over && std::ranges::any_of(table.instants, is_reverted))
        RefuseRest(table, "been reverted");
      if (table.snapshot && table.uses().back()->number > reached_)
        survey_.tables_left.push_back(table.snapshot);
    }
    survey_.only_tidies = std::ranges::all_of(
        tables_, [&](const SurveyedTable& table) { return IsOnlyTidied(table); });
    for (const SurveyedTable& table : tables_) {
      if (table.is_definition()) {
        SortDefinitions(table);
      } else {
        SortLives(table);
      }
    }
    ReviveWhatIsRead();
    if (!survey_.is_over) CheckIsNotOvertaken(script_, reached_, survey_.instant, run_);
  }

 private:
  void PlaceRecords() {
    // The steps whose commits outlast the script.
    std::map<int64_t, const Name*> kept;
    for (const SurveyedTable& table : tables_) {
      for (const TableLife& life : table.lives) {
        for (const TableUse& use : life.uses) {
          survey_.steps[use.number].table = &table - tables_.data();
          if (use.commits()) writes_.insert(use.number);
          // Only its commit shows a repeat that the table has been made anew.
          const bool remakes = use.does == Does::kCreateIfAbsent && use.is_of_hudi &&
                               table.lives.size() > 1 && life.end == TableLife::kNoEnd;
          if (remakes) survey_.steps[use.number].recorded_in = use.name;
          if (life.end != TableLife::kNoEnd || !(use.commits() || remakes)) continue;
          kept[use.number] = &use.name;
          has_lasting_table_ |= table.lives.size() == 1;
        }
      }
    }
    if (!kept.empty()) last_step_ = kept.rbegin()->first;
    for (const SurveyedTable& table : tables_) {
      for (const TableLife& life : table.lives) {
        for (const TableUse& use : life.uses) {
          const auto later = kept.upper_bound(use.number);
          // A view that later writes read may have to be mended between tries.
          if (table.is_definition() ? later != kept.end() : use.does != Does::kDrop) continue;
          if (later == kept.begin()) continue;
          survey_.steps[use.number].recorded_in = *std::prev(later)->second;
          last_step_ = std::max(last_step_, use.number);
        }
        // A plain CREATE TABLE fails on a table that others have made.
        if (!kept.empty() || !life.is_dropped() || table.is_definition() ||
            life.uses[0].does == Does::kCreate) {
          continue;
        }
        Fail(life.uses.back().name.at,
             "no commit would record this DROP TABLE, as the script writes no table that it keeps, "
             "so a repeat of the run could drop a newer table; drop it outside the job");
      }
    }
  }

  void NoteSeenCommits(const ScriptTable& table) {
    if (writes_.size() < 2) return;
    const auto seen = std::make_shared<const Visibility>(
        table.snapshot ? table.snapshot->visibility() : Visibility());
    for (const TableUse* use : table.uses()) {
      if (use->copies) survey_.steps[use->number].seen = seen;
    }
  }

  void ReadCommits(SurveyedTable& table) {
    if (!table.snapshot) return;
    std::set<int64_t> own;
    for (const TableUse* use : table.uses()) own.insert(use->number);
    const std::vector<std::string>& steps = step_.script->steps;
    for (const RunCommit& commit :
         Must(CommitsOfRun(*table.snapshot, step_.job.name, step_.job.run.value_or(0)))) {
      const int64_t number = std::ranges::find(steps, commit.step) - steps.begin();
      // A variable can give a writing statement another table than it had.
      const bool has_moved = PlaceOfStep(commit.step) > 0 && !own.contains(number) &&
                             number >= static_cast<int64_t>(step_.number);
      if (number == std::ssize(steps) || has_moved) Must(OtherScript(commit));
      table.instants.push_back(commit.instant);
      table.reached = std::max(table.reached, number);
      survey_.ms_of_step[number] = MillisOf(commit.instant, *table.snapshot);
      if (number <= reached_) continue;
      reached_ = number;
      survey_.instant = commit.instant;
      survey_.watermark = commit.rest.watermark;
    }
  }

  // Where every table is made anew by each run, a later run may have removed all trace of this one.
  void CheckIsNoOldRun(const SurveyedTable& table) const {
    if (has_lasting_table_ || !table.snapshot || table.lives.size() == 1) return;
    for (const JobInfo& job : Must(FindJobs(*table.snapshot, "", std::nullopt))) {
      if (job.job != step_.job.name || job.run <= step_.job.run) continue;
      Fail(table.name().at,
           "{} holds run {} of the job {}, and no table can tell whether run {} has committed; to "
           "replace it all the same, give this a higher run number",
           table.name().text(), job.run, job.job, step_.job.run.value_or(0));
    }
  }

  // Whether anything but the run may have written the table since the run's last commit.
  bool IsWrittenSince(const SurveyedTable& table) const {
    // The files of a Parquet table go only with a managed one.
    if (!table.snapshot) return table.entry->is == TableEntry::Is::kParquet && table.entry->managed;
    return WritesSince(*table.snapshot, survey_.ms_of_step.rbegin()->second, step_.job).has_value();
  }

  bool IsOnlyTidied(const SurveyedTable& table) const {
    return std::ranges::all_of(table.lives, [&](const TableLife& life) {
      return std::ranges::all_of(life.uses, [&](const TableUse& use) {
        const bool is_own = life.is_created() && table.reached >= life.uses[0].number;
        return use.number <= reached_ ||
               (use.does == Does::kDrop && (is_own || !table.entry || table.is_definition()));
      });
    });
  }

  void Mark(const TableLife& life, bool is_past) {
    for (const TableUse& use : life.uses) survey_.steps[use.number].is_past = is_past;
  }

  // What is left of a run may read its views, so they are defined again as long as anything is.
  void SortDefinitions(const SurveyedTable& table) {
    const bool is_past = survey_.is_over && table.entry;
    for (const TableLife& life : table.lives) {
      Mark(life, is_past);
      for (const TableUse& use : life.uses) {
        if (!is_past) script_.readers.insert(use.number);
      }
    }
  }

  // Drops what the last try left if it died in a DROP TABLE, or in the CREATE TABLE after one.
  bool ClearRemains(const SurveyedTable& table) {
    if (!table.entry->managed || table.entry->is != TableEntry::Is::kHudi) return false;
    const auto is_being_dropped = [&](const TableLife& life) {
      return !table.snapshot && life.is_dropped() && life.end > reached_ && life.end < next_write_;
    };
    const auto is_being_created = [&](const TableLife& life) {
      return table.snapshot && table.snapshot->commits().empty() && life.is_created() &&
             life.uses[0].does == Does::kCreate && life.uses[0].number == next_write_;
    };
    if (std::ranges::none_of(table.lives, is_being_dropped) &&
        std::none_of(table.lives.begin() + 1, table.lives.end(), is_being_created)) {
      return false;
    }
    Execute(Drop{"TABLE", {{table.entry->database, table.entry->name}, run_.at}}, run_);
    return true;
  }

  void SortLives(const SurveyedTable& table) {
    // Until a life runs and ends, its statements would meet the table that is there now.
    bool is_there = table.entry && !ClearRemains(table);
    std::vector<const TableLife*> gone;
    for (const TableLife& life : table.lives) {
      if (life.uses.empty()) continue;
      const bool is_own = table.reached >= life.uses[0].number;
      const auto has_done = [&](auto what) {
        return std::ranges::any_of(life.uses, [&](const TableUse& use) {
          return use.number <= reached_ && std::invoke(what, use);
        });
      };
      bool is_past = true;
      if (life.end <= table.reached || (is_there && !is_own && life.end <= reached_)) {
        // A newer table has its name.
      } else if (!is_there && life.end < next_write_) {
        if (!gone.empty() || life.is_created()) gone.push_back(&life);
        if (life.is_dropped() && !gone.empty()) gone_.push_back(std::exchange(gone, {}));
      } else if (!is_there && has_done(&TableUse::commits)) {
        if (!survey_.is_over) RefuseRest(table, "been dropped");
      } else if (is_there &&
                 (table.lives.size() > 1 || has_done(&TableUse::resets) ||
                  life.uses.back().does == Does::kEmpty) &&
                 IsWrittenSince(table)) {
        if (!survey_.is_over) RefuseRest(table, "been written");
      } else {
        is_past = is_there = false;
      }
      Mark(life, is_past);
    }
  }

  [[noreturn]] void RefuseRest(const SurveyedTable& table, std::string_view what) const {
    Fail(table.name().at,
         "{} {} {} since an earlier try of this run, which committed as far as the statement at "
         "line {}, column {}; the rest could lose rows or take the wrong ones, so check what it "
         "would do now, and run it under another job name",
         table.name().text(), table.entry && !table.snapshot ? "may have" : "has", what,
         step_.script->statements[reached_].at.line, step_.script->statements[reached_].at.column);
  }

  // Queries run again, and so need the tables that the script has made for them and dropped.
  void ReviveWhatIsRead() {
    const auto revives = [&](const std::vector<const TableLife*>& lives) {
      const auto reader = script_.readers.upper_bound(lives[0]->uses[0].number);
      if (reader == script_.readers.end() || *reader > lives.back()->end) return false;
      for (const TableLife* life : lives) {
        Mark(*life, /*is_past=*/false);
        for (const TableUse& use : life->uses) script_.readers.insert(use.number);
      }
      return true;
    };
    while (std::erase_if(gone_, revives) > 0) {
    }
  }

  Execution& run_;
  RunSurvey& survey_;
  const JobStep& step_ = run_.step;
  ScriptTables script_;
  std::vector<SurveyedTable> tables_;

  /// The statements that commit to their own tables, and the last whose commit outlasts the script.
  std::set<int64_t> writes_;
  int64_t last_step_ = INT64_MAX;
  /// The script writes a table that it never drops or replaces.
  bool has_lasting_table_ = false;

  int64_t& reached_ = survey_.reached;
  /// No earlier try got past this statement.
  int64_t next_write_ = TableLife::kNoEnd;
  /// The tables that an earlier try has made and dropped, each from its CREATE to its DROP.
  std::vector<std::vector<const TableLife*>> gone_;
};

}  // namespace

std::optional<LateWrites> WritesSince(const Snapshot& snapshot, int64_t ms, const JobRun& run) {
  LateWrites late;
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    const Instant& write = snapshot.writes()[i];
    if (MillisOf(write.completed, snapshot) < ms) continue;
    const CommitMetadata& commit = *snapshot.commits()[i];
    const std::optional<RunCommit> own = Must(RunOfCommit(write.requested, commit));
    if (own && own->job == run.name && own->run == run.run) continue;
    if (commit.changes_rows()) late.instants.push_back(write.requested);
    if (i > 0) continue;
    late.archived_from = FormatInstantTime(ms, snapshot.meta().config().zone);
    late.archived_before = write.requested;
  }
  if (late.instants.empty() && late.archived_before.empty()) return std::nullopt;
  return late;
}

SnapshotPtr LatestOf(const std::optional<TableEntry>& entry, Session& session) {
  if (!entry || entry->is != TableEntry::Is::kHudi) return nullptr;
  const Result<TableDraft> table = session.MakeHandle(entry->location, {})->Load();
  if (Is(table.status(), ErrorKind::kNotFound)) return nullptr;
  // A DROP TABLE deletes this file first. Any other statement reports its loss itself.
  if (!table.ok() && !Must(session.warehouse().Open(entry->location)->Stat(kPropertiesPath)))
    return nullptr;
  return Must(Snapshot::Latest(Must(table).meta));
}

RunSurvey& SurveyRun(const Statement& statement, Execution& run) {
  const JobStep& step = run.step;
  std::shared_ptr<RunSurvey>& survey = run.session.script().survey();
  if (!survey || survey->script != step.script || survey->job.name != step.job.name ||
      survey->job.run != step.job.run || step.number == survey->first ||
      step.number < survey->last) {
    survey = nullptr;
    RunSurvey made{.steps = std::vector<RunSurvey::Step>(step.script->steps.size()),
                   .script = step.script,
                   .job = step.job,
                   .first = step.number};
    Surveyor(statement, run, made).Run();
    survey = std::make_shared<RunSurvey>(std::move(made));
  }
  survey->last = step.number;
  return *survey;
}

}  // namespace parka::sql
