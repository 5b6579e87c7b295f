#include "sql/statements/job_steps.h"

#include <arrow/api.h>

#include <algorithm>
#include <utility>

#include "sql/statements/failed_runs.h"
#include "sql/statements/job_survey.h"
#include "sql/statements/late_rows.h"
#include "sql/statements/script_tables.h"
#include "txn/job_runs.h"

namespace parka::sql {
namespace {

// No commit could record these, and a repeat would undo what has happened since.
void CheckCanRepeat(const Statement& statement, Position at) {
  const auto* alter = std::get_if<AlterTable>(&statement.body);
  if (alter != nullptr && alter->action == AlterTable::Action::kRename)
    Refuse(at, "renaming a table in a job's run");
  const auto* create = std::get_if<CreateTable>(&statement.body);
  if (create != nullptr && create->format == "parquet" && create->query)
    Refuse(at, "writing a Parquet table in a job's run");
  const auto* call = std::get_if<Call>(&statement.body);
  if (call != nullptr && EqualsIgnoreCase(call->procedure.parts.back(), "rollback_to_savepoint"))
    Refuse(at, "restoring a table in a job's run");
  const auto* drop = std::get_if<Drop>(&statement.body);
  if (drop != nullptr && drop->what == "DATABASE" && drop->purge)
    Refuse(at, "DROP DATABASE ... CASCADE in a job's run");
}

std::string CommitOfStep(const Snapshot& snapshot, const JobStep& step, RunSurvey& survey) {
  const std::vector<RunCommit> commits =
      Must(CommitsOfRun(snapshot, step.job.name, step.job.run.value_or(0)));
  const std::vector<std::string>& steps = step.script->steps;
  const RunCommit* own = nullptr;
  const RunCommit* later = nullptr;
  for (const RunCommit& commit : commits) {
    const size_t number = std::ranges::find(steps, commit.step) - steps.begin();
    if (number == step.number) own = &commit;
    if (number > step.number) later = &commit;
  }
  if (own != nullptr) {
    if (own->rest.changes_tables && own->literals != step.note.literals &&
        !survey.with_other_values)
      survey.with_other_values = *own;
    return own->instant;
  }
  if (survey.steps[step.number].is_past) return "";
  Must(FindCommitOfRun(snapshot, step.Label({})));
  if (later == nullptr) return "";
  throw Failure(Invalid("run {} of the job {} has committed a later statement as {}, but not this "
                        "one; give the changed script another job name",
                        later->run, later->job, later->instant),
                {});
}

constexpr const char* kRepeatAsBefore = "repeat it with the first try's values, or ";
constexpr const char* kRunTheRest = "run only what has not committed, under another job name";

// The next run starts from the watermark, so it must be that of the rows that were taken.
void CheckWatermarkFits(const JobStep& step, const RunSurvey& survey) {
  if (survey.is_over || std::cmp_not_equal(step.number, survey.reached) ||
      survey.watermark == step.rest.watermark) {
    return;
  }
  Must(
      Invalid("run {} of the job {} has committed a part of this script for {}, so the next run "
              "could pass over rows or take them again; {}{}",
              step.job.run.value_or(0), step.job.name,
              survey.watermark.empty() ? "no watermark"
                                       : fmt::format("the watermark '{}'", survey.watermark),
              kRepeatAsBefore, kRunTheRest));
}

// Statements that share a bound, a partition or a name must all take the same.
void CheckValuesFit(const RunSurvey& survey) {
  if (survey.is_over || survey.only_tidies || !survey.with_other_values) return;
  const RunCommit& commit = *survey.with_other_values;
  Must(Invalid(
      "run {} of the job {} has committed writing statement {} as {} ({:.200}), {}, so the rest "
      "may not fit it; {}{}",
      commit.run, commit.job, PlaceOfStep(commit.step), commit.instant, commit.description,
      commit.literals.empty() ? "but an erase has removed the digest of its values"
                              : "but with other values",
      commit.literals.empty() ? "" : kRepeatAsBefore, kRunTheRest));
}

// The instant for which a statement on a table is left out, or "".
std::string CommitInTable(const Statement& statement, const Name& name, RunSurvey& survey,
                          Execution& run) {
  const auto entry = run.session.warehouse().Find(name);
  if (entry && entry->is == TableEntry::Is::kParquet &&
      (std::holds_alternative<Insert>(statement.body) ||
       std::holds_alternative<Truncate>(statement.body))) {
    Refuse(run.at, "writing a Parquet table in a job's run");
  }
  const SnapshotPtr snapshot = LatestOf(entry, run.session);
  if (!snapshot) return "";
  std::string instant = CommitOfStep(*snapshot, run.step, survey);
  // The first try may have ended before its sync.
  if (!instant.empty()) Must(run.session.MakeHandle(entry->location, {})->Sync());
  return instant;
}

// Takes the place of a statement that has run before, and would now fail for that very reason.
bool RedoDefinition(const Statement& statement, Execution& run) {
  const Warehouse& warehouse = run.session.warehouse();
  if (const auto* create = std::get_if<CreateDatabase>(&statement.body))
    return warehouse.HasDatabase(create->database);
  if (const auto* drop = std::get_if<Drop>(&statement.body); drop && drop->what != "DATABASE")
    return !run.session.views().contains(ToLower(drop->name.text())) && !warehouse.Find(drop->name);
  const auto* create = std::get_if<CreateView>(&statement.body);
  if (create == nullptr) return false;
  CreateView again = *create;
  again.replaces = true;
  Execute(again, run);
  return true;
}

}  // namespace

bool MayCommit(const Statement& statement) {
  const auto& body = statement.body;
  const auto* view = std::get_if<CreateView>(&body);
  return !statement.explains &&
         (TableOfStep(statement) != nullptr || std::holds_alternative<Call>(body) ||
          std::holds_alternative<CreateTable>(body) || std::holds_alternative<Drop>(body) ||
          std::holds_alternative<CreateDatabase>(body) || (view != nullptr && !view->is_temporary));
}

bool SkipRepeat(const Statement& statement, Execution& run) {
  if (run.step.job.name.empty()) return false;
  CheckCanRepeat(statement, run.at);
  RunSurvey& survey = SurveyRun(statement, run);
  CheckWatermarkFits(run.step, survey);
  const RunSurvey::Step& surveyed = survey.steps[run.step.number];
  const Name* name =
      std::holds_alternative<Drop>(statement.body) ? nullptr : TableOfStep(statement);
  std::string instant = name == nullptr ? "" : CommitInTable(statement, *name, survey, run);
  if (instant.empty() && surveyed.is_past) instant = survey.instant;
  if (!surveyed.has_run) run.recorded_in = surveyed.recorded_in;
  if (!instant.empty()) {
    NoteEarlierReads(statement, run, survey);
    // The last try may have ended between a DROP TABLE and its record.
    RecordStep(run);
    run.result.write = WriteResult{.repeat_of = instant};
    return true;
  }
  CheckValuesFit(survey);
  if (name != nullptr) CheckPassesNoLateRows(statement, *name, run);
  if (surveyed.seen) RefuseCommitBesideAnotherRun(surveyed.seen, run.step);
  if (!run.step.rest.watermark.empty()) {
    const std::optional<size_t> last = survey.steps[run.step.last_with_rows].table;
    run.step.rest.watermark_is_elsewhere = last && surveyed.table && last != surveyed.table;
    run.step.note.step = EncodeStep(run.step.script->steps[run.step.number], run.step.rest);
  }
  if (name != nullptr && !run.recorded_in) run.recorded_in = *name;
  return surveyed.has_run && RedoDefinition(statement, run);
}

void RecordStep(Execution& run) {
  if (!run.recorded_in || run.result.write) return;
  const TableEntry entry = run.session.warehouse().GetAny(*run.recorded_in);
  if (entry.is != TableEntry::Is::kHudi) return;
  const OpenedTable table = run.session.OpenForWriting(entry);
  const auto none = Must(arrow::RecordBatchReader::Make({}, arrow::schema({})));
  Must(table.handle->Write(
      run.step.Label({.operation = Operation::kInsert, .runs_services = false}), *none));
}

}  // namespace parka::sql
