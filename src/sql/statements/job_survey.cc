#include "sql/statements/job_survey.h"

#include <algorithm>
#include <map>
#include <set>

#include "sql/session/spark_settings.h"
#include "timeline/instant_time.h"
#include "txn/job_runs.h"

namespace parka::sql {
namespace {

// A statement that changes a table.
struct TableUse {
  enum class Does : uint8_t { kWrite, kCreate, kCreateIfAbsent, kReplace, kDrop };

  int64_t number = 0;
  Does does = Does::kWrite;
  /// With the database that is in use there.
  Name name;
  bool can_commit = true;
};
using Does = TableUse::Does;

// The uses of one table from its start or creation until it is dropped or replaced.
struct TableLife {
  std::vector<TableUse> uses;
  /// The statement that ends it, if any. A DROP TABLE is its last use.
  int64_t end = INT64_MAX;

  bool is_dropped() const { return !uses.empty() && uses.back().does == Does::kDrop; }
  bool is_created() const {
    return !uses.empty() && uses[0].does != Does::kWrite && uses[0].does != Does::kDrop;
  }
};

struct SurveyedTable {
  std::optional<TableEntry> entry;
  std::vector<TableLife> lives{1};
  SnapshotPtr snapshot;
  /// The furthest statement whose commit it holds.
  int64_t reached = -1;
};

std::optional<TableUse> UseOf(const Statement& statement, int64_t number) {
  if (statement.explains) return std::nullopt;
  if (const auto* create = std::get_if<CreateTable>(&statement.body)) {
    const Does if_there = create->replaces ? Does::kReplace : Does::kCreate;
    return TableUse{number, create->if_absent ? Does::kCreateIfAbsent : if_there, create->table,
                    create->format != "parquet"};
  }
  const Name* name = TableOfStep(statement);
  if (name == nullptr) return std::nullopt;
  const bool drops = std::holds_alternative<Drop>(statement.body);
  return TableUse{number, drops ? Does::kDrop : Does::kWrite, *name};
}

int64_t MillisOf(const std::string& instant, const Snapshot& snapshot) {
  return ParseInstantTime(instant, snapshot.meta().config().zone).value_or(0);
}

class Surveyor {
 public:
  Surveyor(Execution& run, RunSurvey& survey) : run_(run), survey_(survey) {}

  void Run(const Statement& first) {
    Follow(first, static_cast<int64_t>(step_.number));
    for (size_t number = step_.number + 1; number < step_.script->statements.size(); ++number) {
      const StatementText& next = step_.script->statements[number];
      std::optional<Statement> parsed;
      // One that does not parse says so in its turn.
      flaw_ &= Caught(next.at, [&] {
        parsed = ParseWithinLimit({WithVariables(next, settings_), next.at}, session_);
      });
      if (parsed) Follow(*parsed, static_cast<int64_t>(number));
    }
    PlaceRecords();
    if (last_use_ == static_cast<int64_t>(step_.number)) return;
    for (auto& [key, table] : tables_) ReadCommits(table);
    for (const auto& [key, table] : tables_) {
      if (reached_ < 0) CheckIsNoOldRun(table);
      if (reached_ >= 0) FindPastSteps(table);
    }
  }

 private:
  // Notes what the statement would do to tables, and to the names in later statements.
  void Follow(const Statement& statement, int64_t number) {
    const auto& body = statement.body;
    if (const auto* set = std::get_if<Set>(&body)) {
      const std::string key = set->key.substr(set->key.starts_with("hivevar:") ? 8 : 0);
      if (set->resets && key.empty()) settings_.clear();
      if (set->resets) settings_.erase(key);
      if (set->value) settings_[key] = *set->value;
      return;
    }
    if (const auto* use = std::get_if<Use>(&body)) {
      database_ = use->database.text();
      return;
    }
    const auto* view = std::get_if<CreateView>(&body);
    if (view != nullptr && view->is_temporary) views_[ToLower(view->view.text())] = true;
    if (const auto* drop = std::get_if<Drop>(&body); drop != nullptr && drop->what != "DATABASE") {
      const std::string name = ToLower(drop->name.text());
      const auto known = views_.try_emplace(name, session_.views().contains(name)).first;
      if (std::exchange(known->second, false)) return;
    }
    std::optional<TableUse> use = UseOf(statement, number);
    if (!use) {
      has_readers_ = true;
      return;
    }
    if (use->name.parts.size() == 1) use->name.parts.insert(use->name.parts.begin(), database_);
    std::vector<TableLife>& lives = TableNamed(use->name).lives;
    if (use->does == Does::kReplace) {
      lives.back().end = number;
      lives.emplace_back();
    }
    lives.back().uses.push_back(*use);
    last_use_ = number;
    if (use->does != Does::kDrop) return;
    lives.back().end = number;
    lives.emplace_back();
  }

  // Two names of one folder give one table.
  SurveyedTable& TableNamed(const Name& name) {
    const auto [known, is_new] = tables_by_name_.try_emplace(name.text());
    if (!is_new) return *known->second;
    std::optional<TableEntry> entry;
    std::string key = ToLower(name.text());
    const Status status = Caught(name.at, [&] {
      entry = session_.warehouse().Find(name);
      key = (entry ? *entry : session_.warehouse().Draft(name)).location;
    });
    // The script may make the database first, and a wrong name fails in its turn.
    if (!Is(status, ErrorKind::kNotFound) && !Is(status, ErrorKind::kInvalid)) Must(status);
    known->second = &tables_[key];
    if (entry) known->second->entry = std::move(entry);
    return *known->second;
  }

  void PlaceRecords() {
    // The steps whose commits outlast the script.
    std::map<int64_t, const Name*> kept;
    for (const auto& [key, table] : tables_) {
      for (const TableUse& use : table.lives.back().uses) {
        if (!use.can_commit || (use.does == Does::kCreateIfAbsent && table.lives.size() == 1))
          continue;
        if (use.does == Does::kCreateIfAbsent) survey_.steps[use.number].recorded_in = use.name;
        kept[use.number] = &use.name;
        has_lasting_table_ |= table.lives.size() == 1;
      }
    }
    for (const auto& [key, table] : tables_) {
      for (const TableLife& life : table.lives) {
        if (!life.is_dropped()) continue;
        auto before = kept.lower_bound(life.end);
        if (before != kept.begin()) survey_.steps[life.end].recorded_in = *(--before)->second;
        // A plain CREATE TABLE fails on a table that others have made.
        if (!kept.empty() || life.uses[0].does == Does::kCreate) continue;
        Must(flaw_);
        Fail(life.uses.back().name.at,
             "no commit would record this DROP TABLE, as the script writes no table that it keeps, "
             "so a repeat of the run could drop a newer table; drop it outside the job");
      }
    }
  }

  void ReadCommits(SurveyedTable& table) {
    table.snapshot = LatestOf(table.entry, session_);
    if (!table.snapshot) return;
    std::set<int64_t> own;
    for (const TableLife& life : table.lives) {
      for (const TableUse& use : life.uses) own.insert(use.number);
    }
    const std::vector<std::string>& steps = step_.script->steps;
    for (const RunCommit& commit :
         Must(CommitsOfRun(*table.snapshot, step_.job.name, step_.job.run.value_or(0)))) {
      const int64_t number = std::ranges::find(steps, commit.step) - steps.begin();
      // A variable can give a writing statement another table than it had.
      const bool has_moved = PlaceOfStep(commit.step) > 0 && !own.contains(number) && flaw_.ok() &&
                             number >= static_cast<int64_t>(step_.number);
      if (number == std::ssize(steps) || has_moved) {
        Must(flaw_);
        Must(OtherScript(commit));
      }
      table.reached = std::max(table.reached, number);
      survey_.furthest_place = std::max(survey_.furthest_place, PlaceOfStep(commit.step));
      since_ms_ = std::max(since_ms_, MillisOf(commit.instant, *table.snapshot));
      if (number <= reached_) continue;
      reached_ = number;
      survey_.instant = commit.instant;
    }
  }

  // Where every table is made anew by each run, a later run has removed all trace of this one.
  void CheckIsNoOldRun(const SurveyedTable& table) const {
    const auto dropped = std::ranges::find_if(table.lives, &TableLife::is_dropped);
    if (has_lasting_table_ || !table.snapshot || dropped == table.lives.end()) return;
    for (const JobInfo& job : Must(FindJobs(*table.snapshot, step_.job.name, std::nullopt))) {
      if (job.run <= step_.job.run) continue;
      const Name& name = dropped->uses.back().name;
      Fail(name.at,
           "{} holds run {} of the job {}, and no table can tell whether run {} has committed; to "
           "drop it all the same, give this a higher run number",
           name.text(), job.run, job.job, step_.job.run.value_or(0));
    }
  }

  // Whether anything but the run may have written the table since the run's last commit.
  bool IsWrittenSince(const SurveyedTable& table) const {
    // The files of a Parquet table go only with a managed one.
    if (!table.snapshot) return table.entry->managed;
    const Snapshot& snapshot = *table.snapshot;
    for (size_t i = 0; i < snapshot.writes().size(); ++i) {
      const Instant& write = snapshot.writes()[i];
      if (MillisOf(write.completed, snapshot) < since_ms_) continue;
      const CommitMetadata& commit = *snapshot.commits()[i];
      const std::optional<RunCommit> own = Must(RunOfCommit(write.requested, commit));
      if (own && own->job == step_.job.name && own->run == step_.job.run) continue;
      // Before the first there may be archived ones.
      if (commit.changes_rows() || i == 0) return true;
    }
    return false;
  }

  void FindPastSteps(const SurveyedTable& table) {
    const bool is_over = reached_ >= last_use_;
    // Until a life runs and ends, its statements would meet the table that is there now.
    bool is_there = table.entry.has_value();
    for (const TableLife& life : table.lives) {
      if (life.uses.empty()) continue;
      const int64_t first = life.uses[0].number;
      const bool is_own = table.reached >= first;
      // Queries run again, and so need the tables that the script makes for itself.
      const bool is_needed = !is_there && life.is_created() && (has_readers_ || !is_over);
      bool is_past = life.end <= table.reached || (life.end <= reached_ && !is_own && !is_needed);
      const bool is_remade = table.lives.size() > 1 && first <= reached_ && !is_own;
      if (!is_past && is_there && (life.is_dropped() || is_remade) && IsWrittenSince(table)) {
        const Name& name = life.uses.back().name;
        if (!is_over) {
          Fail(name.at,
               "{} {} been written since an earlier try of this run; give only what has not "
               "committed a job name or a run number of its own",
               name.text(), table.snapshot ? "has" : "may have");
        }
        is_past = true;
      }
      for (const TableUse& use : life.uses) survey_.steps[use.number].is_past = is_past;
      if (!is_past) is_there = false;
    }
  }

  Execution& run_;
  RunSurvey& survey_;
  Session& session_ = run_.session;
  const JobStep& step_ = run_.step;

  /// What the session would hold at the statement that is being followed.
  StringMap settings_ = session_.settings();
  std::string database_ = session_.warehouse().DatabaseNamed({});
  std::map<std::string, bool> views_;

  std::map<std::string, SurveyedTable> tables_;
  std::map<std::string, SurveyedTable*> tables_by_name_;
  /// The error of the first statement that does not parse.
  Status flaw_;
  int64_t last_use_ = -1;
  bool has_readers_ = false;
  /// The script writes a table that it never drops or replaces.
  bool has_lasting_table_ = false;
  /// The furthest statement that has committed, and the time of the run's last commit.
  int64_t reached_ = -1;
  int64_t since_ms_ = 0;
};

}  // namespace

const Name* TableOfStep(const Statement& statement) {
  const auto& body = statement.body;
  if (const auto* insert = std::get_if<Insert>(&body)) return &insert->table;
  if (const auto* change = std::get_if<Change>(&body)) return &change->table->name;
  if (const auto* merge = std::get_if<Merge>(&body)) return &merge->target->name;
  if (const auto* truncate = std::get_if<Truncate>(&body)) return &truncate->table;
  if (const auto* alter = std::get_if<AlterTable>(&body)) return &alter->table;
  if (const auto* create = std::get_if<CreateTable>(&body))
    return create->if_absent || create->format == "parquet" ? nullptr : &create->table;
  if (const auto* index = std::get_if<IndexChange>(&body))
    return index->is_conditional ? nullptr : &index->table;
  const auto* drop = std::get_if<Drop>(&body);
  return drop != nullptr && drop->what == "TABLE" ? &drop->name : nullptr;
}

SnapshotPtr LatestOf(const std::optional<TableEntry>& entry, Session& session) {
  if (!entry || entry->is != TableEntry::Is::kHudi) return nullptr;
  const Result<TableDraft> table = session.MakeHandle(entry->location, {})->Load();
  if (Is(table.status(), ErrorKind::kNotFound)) return nullptr;
  return Must(Snapshot::Latest(Must(table).meta));
}

const RunSurvey& SurveyRun(const Statement& statement, Execution& run) {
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
    Surveyor(run, made).Run(statement);
    survey = std::make_shared<RunSurvey>(std::move(made));
  }
  survey->last = step.number;
  return *survey;
}

}  // namespace parka::sql
