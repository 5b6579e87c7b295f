#include "sql/statements/late_rows.h"

#include <algorithm>

#include "sql/statements/statement_reads.h"

namespace parka::sql {
namespace {

std::string IsOneOf(const Value& value, const Names& texts) {
  if (texts.empty()) return "false";
  Names quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), QuoteText);
  return fmt::format("{} IN ({})", value.sql, fmt::join(quoted, ", "));
}

std::optional<int64_t> TimeOfKnownRead(const MetaClient& table, const RunSurvey& survey) {
  for (const auto& [read, ms] : survey.ms_of_read) {
    if (MayBeSame(*read, table)) return ms;
  }
  return std::nullopt;
}

std::optional<int64_t> TimeOfRead(const MetaClient& table, const RunSurvey& survey) {
  const std::optional<int64_t> known = TimeOfKnownRead(table, survey);
  if (!known) return survey.ms_of_unknown_reads;
  return std::min(*known, survey.ms_of_unknown_reads.value_or(INT64_MAX));
}

std::optional<LateWrites> WritesSinceRead(const MetaClientPtr& table, const RunSurvey& survey) {
  const std::optional<int64_t> ms = TimeOfRead(*table, survey);
  return ms ? WritesSince(*Must(Snapshot::Latest(table)), *ms, survey.job) : std::nullopt;
}

bool HasRow(const Relation& target, const std::string& condition, Evaluation& evaluation) {
  return evaluation.Evaluate(fmt::format("CAST(EXISTS (SELECT 1 FROM {} WHERE {}) AS VARCHAR)",
                                         target.sql, condition)) == "true";
}

std::string IsLate(const Relation& target, const LateWrites& late) {
  const Value& time = target.columns[kCommitTime].value;
  return fmt::format("({0} OR ({1} >= {2} AND {1} < {3}))", IsOneOf(time, late.instants), time.sql,
                     QuoteText(late.archived_from), QuoteText(late.archived_before));
}

bool TakesMaximum(const QueryPtr& query);

bool IsMaximum(const ExprPtr& value) {
  if (!value) return false;
  if (value->form == Expr::Form::kCall && value->text == "max") return !value->window;
  return (value->text == "scalar" && TakesMaximum(value->query)) ||
         std::ranges::any_of(value->args, IsMaximum);
}

// It gives one row that holds the highest value of something, as a watermark is.
bool TakesMaximum(const QueryPtr& query) {
  return query && query->group_by.empty() && query->grouping.empty() &&
         (std::ranges::any_of(query->items, IsMaximum, &SelectItem::value) ||
          (query->from && TakesMaximum(query->from->query)));
}

bool StoresMaximum(const Statement& statement) {
  const auto& body = statement.body;
  if (const auto* insert = std::get_if<Insert>(&body)) return TakesMaximum(insert->query);
  if (const auto* create = std::get_if<CreateTable>(&body)) return TakesMaximum(create->query);
  if (const auto* merge = std::get_if<Merge>(&body)) return TakesMaximum(merge->source->query);
  const auto* change = std::get_if<Change>(&body);
  return change != nullptr &&
         std::ranges::any_of(change->assignments, IsMaximum, &Assignment::value);
}

[[noreturn]] void RefuseLateRows(Position at, const std::string& cause) {
  Fail(at,
       "{}, so this statement could take rows that were not copied; finish the script from here "
       "under another job name, and choose the rows by the keys that were copied",
       cause);
}

constexpr const char* kFilesMayDiffer =
    "the files that an earlier try of this run read may have changed since";

std::string WrittenSince(const std::string& table) {
  return table + " has been written since an earlier try of this run read it";
}

std::string TimePassedSince(const std::string& table) {
  return "the current time has moved on since an earlier try of this run read " + table;
}

// Statements that read one source rely on its rows being the same: one deletes what the next
// inserts, or two fill their tables up to one watermark.
void CheckSeesSameRows(const Statement& statement, const Name& target, const Execution& run,
                       const RunSurvey& survey) {
  const auto refuse = [&](const std::string& cause) {
    Fail(target.at,
         "{}, so this statement could see other rows than those before it did; if they need not "
         "agree, set {}independent=true",
         cause, kJobSettings);
  };
  const StatementReads reads = ReadsOf(statement, run);
  const auto was_read = [&](const SnapshotPtr& table) {
    return TimeOfKnownRead(table->meta(), survey).has_value();
  };
  if (reads.has_files && survey.has_read_files && std::ranges::any_of(survey.tables_left, was_read))
    refuse(kFilesMayDiffer);
  for (const MetaClientPtr& source : reads.tables) {
    const auto is_source = [&](const MetaClientPtr& read) { return MayBeSame(*read, *source); };
    if (!survey.ms_of_unknown_reads && std::ranges::none_of(survey.sources_of_rows, is_source))
      continue;
    const std::optional<LateWrites> late = WritesSinceRead(source, survey);
    const auto is_late = [&](std::string_view time) {
      return std::ranges::count(late->instants, time) > 0 ||
             (time >= late->archived_from && time < late->archived_before);
    };
    if (late && (!reads.is_known || reads.evaluation->MayReadRow(*source, is_late)))
      refuse(WrittenSince(source->storage().root()));
  }
}

}  // namespace

void NoteEarlierReads(const Statement& statement, const Execution& run, RunSurvey& survey) {
  const auto commit = survey.ms_of_step.lower_bound(static_cast<int64_t>(run.step.number));
  if (survey.is_over || commit == survey.ms_of_step.end()) return;
  const StatementReads reads = ReadsOf(statement, run);
  if (!reads.is_known && !survey.ms_of_unknown_reads) survey.ms_of_unknown_reads = commit->second;
  survey.has_read_files |= reads.has_files;
  survey.has_read_clock |= reads.has_clock && (reads.tables.size() > 1 || reads.has_files);
  for (const MetaClientPtr& table : reads.tables) {
    if (!TimeOfKnownRead(*table, survey)) survey.ms_of_read.emplace_back(table, commit->second);
    if (!StoresMaximum(statement)) survey.sources_of_rows.push_back(table);
  }
}

void CheckPassesNoLateRows(const Statement& statement, const Name& target, const Execution& run) {
  const RunSurvey& survey = *run.session.script().survey();
  if (survey.ms_of_read.empty() && !survey.ms_of_unknown_reads && !survey.has_read_files) return;
  const SnapshotPtr table = LatestOf(run.session.warehouse().Find(target), run.session);
  // A table that the run has read and now writes may be where it keeps its watermark.
  const bool was_read = table && TimeOfKnownRead(table->meta(), survey);
  if (!was_read && !StoresMaximum(statement)) {
    if (!run.step.is_independent) CheckSeesSameRows(statement, target, run, survey);
    return;
  }
  StatementReads reads = ReadsOf(statement, run);
  const auto is_target = [&](const MetaClientPtr& read) {
    return table && MayBeSame(*read, table->meta());
  };
  const auto* insert = std::get_if<Insert>(&statement.body);
  const bool may_remove =
      (insert != nullptr && insert->overwrites) || std::holds_alternative<Merge>(statement.body);
  if (std::erase_if(reads.tables, is_target) > 0 && may_remove && reads.has_clock)
    RefuseLateRows(target.at, TimePassedSince(target.text()));
  const auto refuse = [&](const std::string& cause) {
    Fail(target.at,
         "{}, so what this statement stores could pass over rows that were not copied; finish the "
         "script from here under another job name, and take its values from what was copied",
         cause);
  };
  if (reads.tables.empty() && !reads.has_files && reads.has_clock) {
    if (survey.has_read_clock) refuse(TimePassedSince(target.text()));
    for (const auto& [read, ms] : survey.ms_of_read) reads.tables.push_back(read);
    reads.has_files = true;
  }
  if (reads.has_files && survey.has_read_files) refuse(kFilesMayDiffer);
  for (const MetaClientPtr& read : reads.tables) {
    if (!is_target(read) && WritesSinceRead(read, survey))
      refuse(WrittenSince(read->storage().root()));
  }
}

void CheckSparesLateRows(const OpenedTable& table, const Source& target, const Execution& run,
                         const RowCondition& changed) {
  if (run.step.job.name.empty()) return;
  const RunSurvey& survey = *run.session.script().survey();
  const std::optional<int64_t> ms_of_read = TimeOfRead(*table.target.meta, survey);
  if (!ms_of_read) return;
  const Position at = target.name.at;
  Evaluation evaluation(run.session);
  const Relation rows = evaluation.translator().From(target);
  const size_t own_reads = evaluation.tables_read().size();
  const std::string condition = changed ? changed(evaluation.translator(), rows) : "true";
  for (const MetaClientPtr& other : std::span(evaluation.tables_read()).subspan(own_reads)) {
    if (WritesSinceRead(other, survey)) RefuseLateRows(at, WrittenSince(other->storage().root()));
  }
  if (evaluation.reads_files() && survey.has_read_files) RefuseLateRows(at, kFilesMayDiffer);
  const std::optional<LateWrites> late = WritesSinceRead(table.target.meta, survey);
  if (late &&
      (!table.target.config().populate_meta_fields ||
       HasRow(rows, fmt::format("{} AND ({})", IsLate(rows, *late), condition), evaluation))) {
    RefuseLateRows(at, WrittenSince(target.name.text()));
  }
  if (!changed || !evaluation.reads_clock()) return;
  evaluation.SetClock(*ms_of_read);
  const std::string then = changed(evaluation.translator(), rows);
  if (HasRow(rows, fmt::format("({}) AND ({}) IS NOT TRUE", condition, then), evaluation))
    RefuseLateRows(at, TimePassedSince(target.name.text()));
}

RowCondition InPartitions(Names paths) {
  return [paths = std::move(paths)](Translator&, const Relation& rows) {
    return IsOneOf(rows.columns[kPartitionPath].value, paths);
  };
}

}  // namespace parka::sql
