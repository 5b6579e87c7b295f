#include "sql/statements/job_steps.h"

#include <arrow/api.h>

#include <algorithm>

#include "sql/statements/job_survey.h"
#include "txn/job_runs.h"

namespace parka::sql {
namespace {

bool DropsCascading(const Statement& statement) {
  const auto* drop = std::get_if<Drop>(&statement.body);
  return drop != nullptr && drop->what == "DATABASE" && drop->purge;
}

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
  if (DropsCascading(statement)) Refuse(at, "DROP DATABASE ... CASCADE in a job's run");
}

// With other literals, the statement may have traded places with one of its shape that never ran.
void CheckIsNotSwapped(const RunCommit& own, const JobStep& step, int64_t furthest_place) {
  if (!own.literals.empty() && own.literals == step.note.literals) return;
  const int64_t twin = std::max(own.rest.twin, step.last_twin);
  if (furthest_place >= twin) return;
  Must(
      Invalid("run {} of the job {} has committed writing statement {} as {} ({}), {}, and "
              "statement {}, which is like it, has not committed; {}give only what has not "
              "committed a job name or a run number of its own",
              own.run, own.job, PlaceOfStep(own.step), own.instant, own.description,
              own.literals.empty() ? "but an erase has removed the digest of its values"
                                   : "but with other values",
              twin, own.literals.empty() ? "" : "repeat it with the first try's values, or "));
}

// The instant for which the statement is left out, or "".
std::string CommitOfStep(const Snapshot& snapshot, const JobStep& step, const RunSurvey& survey) {
  const std::vector<RunCommit> commits =
      Must(CommitsOfRun(snapshot, step.job.name, step.job.run.value_or(0)));
  const std::vector<std::string>& steps = step.script->steps;
  const RunCommit* own = nullptr;
  const RunCommit* later = nullptr;
  int64_t furthest_place = survey.furthest_place;
  for (const RunCommit& commit : commits) {
    const size_t number = std::ranges::find(steps, commit.step) - steps.begin();
    if (number == step.number) own = &commit;
    if (number > step.number) later = &commit;
    furthest_place = std::max(furthest_place, PlaceOfStep(commit.step));
  }
  if (own != nullptr) {
    CheckIsNotSwapped(*own, step, furthest_place);
    return own->instant;
  }
  if (survey.steps[step.number].is_past) return survey.instant;
  Must(FindCommitOfRun(snapshot, step.Label({})));
  if (later == nullptr) return "";
  throw Failure(Invalid("run {} of the job {} has committed a later statement as {}, but not this "
                        "one; give the changed script a run number of its own",
                        later->run, later->job, later->instant),
                {});
}

bool LeaveOut(const std::string& instant, Execution& run) {
  if (!instant.empty()) run.result.write = WriteResult{.repeat_of = instant};
  return !instant.empty();
}

}  // namespace

bool MayCommit(const Statement& statement) {
  return !statement.explains &&
         (TableOfStep(statement) != nullptr || std::holds_alternative<Call>(statement.body) ||
          std::holds_alternative<CreateTable>(statement.body) || DropsCascading(statement));
}

bool SkipRepeat(const Statement& statement, Execution& run) {
  if (run.step.job.name.empty()) return false;
  CheckCanRepeat(statement, run.at);
  const RunSurvey& survey = SurveyRun(statement, run);
  const RunSurvey::Step& surveyed = survey.steps[run.step.number];
  const std::string if_past = surveyed.is_past ? survey.instant : "";
  run.recorded_in = surveyed.recorded_in;
  const Name* name = TableOfStep(statement);
  const bool drops = std::holds_alternative<Drop>(statement.body);
  // Its record must not take the watermark to another table.
  if (drops) run.step.job.watermark.clear();
  if (name == nullptr || drops) return LeaveOut(if_past, run);
  run.recorded_in = *name;
  const auto entry = run.session.warehouse().Find(*name);
  if (entry && entry->is == TableEntry::Is::kParquet &&
      (std::holds_alternative<Insert>(statement.body) ||
       std::holds_alternative<Truncate>(statement.body))) {
    Refuse(run.at, "writing a Parquet table in a job's run");
  }
  const SnapshotPtr snapshot = LatestOf(entry, run.session);
  if (!snapshot) return LeaveOut(if_past, run);
  if (!LeaveOut(CommitOfStep(*snapshot, run.step, survey), run)) return false;
  // The first try may have ended before its sync.
  Must(run.session.MakeHandle(entry->location, {})->Sync());
  return true;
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
