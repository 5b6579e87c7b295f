#include "sql/statements/job_steps.h"

#include <arrow/api.h>

#include <algorithm>

#include "timeline/instant_time.h"
#include "txn/job_runs.h"

namespace parka::sql {
namespace {

// The table that a statement changes. Null also where it says itself what a repeat is to do.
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
}

// With other literals, the statement may have traded places with one of its shape that never ran.
void CheckIsNotSwapped(const RunCommit& own, const JobStep& step,
                       const std::vector<RunCommit>& commits) {
  if (!own.literals.empty() && own.literals == step.note.literals) return;
  const int64_t twin = std::max(own.rest.twin, step.last_twin);
  const auto reaches = [&](const RunCommit& commit) { return PlaceOfStep(commit.step) >= twin; };
  if (std::ranges::any_of(commits, reaches)) return;
  Must(
      Invalid("run {} of the job {} has committed writing statement {} as {} ({}), {}, and "
              "statement {}, which is like it, has not committed; {}give only what has not "
              "committed a job name or a run number of its own",
              own.run, own.job, PlaceOfStep(own.step), own.instant, own.description,
              own.literals.empty() ? "but an erase has removed the digest of its values"
                                   : "but with other values",
              twin, own.literals.empty() ? "" : "repeat it with the first try's values, or "));
}

std::string CommitOfStep(const Snapshot& snapshot, const JobStep& step, bool drops) {
  const std::vector<RunCommit> commits =
      Must(CommitsOfRun(snapshot, step.job.name, step.job.run.value_or(0)));
  const std::vector<std::string>& steps = *step.note.steps;
  const auto own = std::ranges::find(steps, NameInStep(step.note.step));
  const RunCommit* later = nullptr;
  for (const RunCommit& commit : commits) {
    const bool is_own = commit.step == *own;
    if (is_own) CheckIsNotSwapped(commit, step, commits);
    if (is_own || std::ranges::count(step.after_drop, commit.step) > 0) return commit.instant;
    if (std::ranges::find(steps, commit.step) > own) later = &commit;
  }
  // Also before a drop, since the table may hold the only copy of rows that the run has moved.
  Must(FindCommitOfRun(snapshot, step.Label({})));
  if (drops || later == nullptr) return "";
  throw Failure(Invalid("run {} of the job {} has committed a later statement as {}, but not this "
                        "one; give the changed script a run number of its own",
                        later->run, later->job, later->instant),
                {});
}

// The statements that took rows from the table are not run again, so newer rows would be lost.
void CheckNothingCameSince(const Snapshot& snapshot, const JobStep& step, const Name& table) {
  if (step.repeated_ms == 0) return;
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    const Instant& write = snapshot.writes()[i];
    const CommitMetadata& commit = *snapshot.commits()[i];
    const auto time = ParseInstantTime(write.completed, snapshot.meta().config().zone);
    if (!commit.changes_rows() || time.value_or(0) < step.repeated_ms) continue;
    const std::optional<RunCommit> own = Must(RunOfCommit(write.requested, commit));
    if (own && own->job == step.job.name && own->run == step.job.run) continue;
    Must(
        Invalid("{} has been written as {} since an earlier try of this run; if it is still to be "
                "dropped, give only what has not committed a job name or a run number of its own",
                table.text(), write.requested));
  }
}

// A repeat leaves out a DROP only if the table that is there now holds a commit of the run.
const Name* TableMadeAnew(const Statement& statement, const JobStep& step) {
  const auto* create = std::get_if<CreateTable>(&statement.body);
  return create != nullptr && step.follows_drop ? &create->table : nullptr;
}

}  // namespace

bool MayCommit(const Statement& statement) {
  return !statement.explains &&
         (TableOfStep(statement) != nullptr || std::holds_alternative<Call>(statement.body) ||
          std::holds_alternative<CreateTable>(statement.body));
}

bool SkipRepeat(const Statement& statement, Execution& run) {
  if (run.step.job.name.empty()) return false;
  CheckCanRepeat(statement, run.at);
  if (run.step.is_lone_drop) {
    Fail(run.at,
         "no commit would record this DROP TABLE, so a repeat of the run could drop a newer table; "
         "drop it after the run's first write, or outside the job");
  }
  const Name* name = TableOfStep(statement);
  if (name == nullptr) {
    const Name* made = TableMadeAnew(statement, run.step);
    if (made != nullptr && !run.session.warehouse().Find(*made)) run.recorded_in = made;
    return false;
  }
  const bool drops = std::holds_alternative<Drop>(statement.body);
  if (!drops) run.recorded_in = name;
  const auto entry = run.session.warehouse().Find(*name);
  if (!entry && !drops && !run.step.after_drop.empty() &&
      !std::holds_alternative<CreateTable>(statement.body)) {
    Fail(name->at,
         "there is no table {}; if an earlier try of this run has dropped it, give only what has "
         "not committed a job name or a run number of its own",
         name->text());
  }
  if (!entry) return false;
  if (entry->is == TableEntry::Is::kParquet && (std::holds_alternative<Insert>(statement.body) ||
                                                std::holds_alternative<Truncate>(statement.body)))
    Refuse(run.at, "writing a Parquet table in a job's run");
  if (entry->is != TableEntry::Is::kHudi) return false;
  const auto handle = run.session.MakeHandle(entry->location, {});
  const Result<TableDraft> target = handle->Load();
  if (Is(target.status(), ErrorKind::kNotFound)) return false;
  const SnapshotPtr snapshot = Must(Snapshot::Latest(Must(target).meta));
  const std::string instant = CommitOfStep(*snapshot, run.step, drops);
  if (instant.empty() && drops) CheckNothingCameSince(*snapshot, run.step, *name);
  if (instant.empty()) return false;
  run.session.script().NoteRepeat(
      ParseInstantTime(instant, snapshot->meta().config().zone).value_or(0));
  // The first try may have ended before its sync.
  Must(handle->Sync());
  run.result.write = WriteResult{.repeat_of = instant};
  return true;
}

void RecordStep(Execution& run) {
  if (run.recorded_in == nullptr || run.result.write) return;
  const TableEntry entry = run.session.warehouse().GetAny(*run.recorded_in);
  if (entry.is != TableEntry::Is::kHudi) return;
  const OpenedTable table = run.session.OpenForWriting(entry);
  const auto none = Must(arrow::RecordBatchReader::Make({}, arrow::schema({})));
  Must(table.handle->Write(
      run.step.Label({.operation = Operation::kInsert, .runs_services = false}), *none));
}

}  // namespace parka::sql
