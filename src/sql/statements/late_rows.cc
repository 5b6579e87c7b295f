#include "sql/statements/late_rows.h"

namespace parka::sql {
namespace {

std::string IsOneOf(const Value& value, const Names& texts) {
  if (texts.empty()) return "false";
  Names quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), QuoteText);
  return fmt::format("{} IN ({})", value.sql, fmt::join(quoted, ", "));
}

std::optional<int64_t> TimeOfRead(const MetaClient& table, const RunSurvey& survey) {
  const auto read = survey.ms_of_read.find(table.storage().root());
  if (read == survey.ms_of_read.end()) return survey.ms_of_unknown_reads;
  return std::min(read->second, survey.ms_of_unknown_reads.value_or(INT64_MAX));
}

std::optional<LateWrites> WritesSinceRead(const MetaClientPtr& table, const RunSurvey& survey) {
  const std::optional<int64_t> ms = TimeOfRead(*table, survey);
  return ms ? WritesSince(*Must(Snapshot::Latest(table)), *ms, survey.job) : std::nullopt;
}

bool HasLateRow(const Relation& target, const std::string& condition, const LateWrites& late,
                Evaluation& evaluation) {
  const Value& time = target.columns[kCommitTime].value;
  const std::string rows =
      fmt::format("SELECT 1 FROM {0} WHERE ({1} OR ({2} >= {3} AND {2} < {4})) AND ({5})",
                  target.sql, IsOneOf(time, late.instants), time.sql, QuoteText(late.archived_from),
                  QuoteText(late.archived_before), condition);
  return evaluation.Evaluate(fmt::format("CAST(EXISTS ({}) AS VARCHAR)", rows)) == "true";
}

}  // namespace

void NoteEarlierReads(const Statement& statement, const Execution& run, RunSurvey& survey) {
  const auto commit = survey.ms_of_step.lower_bound(static_cast<int64_t>(run.step.number));
  const auto* insert = std::get_if<Insert>(&statement.body);
  const auto* create = std::get_if<CreateTable>(&statement.body);
  const auto* merge = std::get_if<Merge>(&statement.body);
  if (survey.is_over || commit == survey.ms_of_step.end()) return;
  Evaluation evaluation(run.session);
  const Status status = Caught(run.at, [&] {
    if (insert != nullptr) evaluation.translator().Translate(*insert->query);
    if (create != nullptr && create->query) evaluation.translator().Translate(*create->query);
    if (merge != nullptr) evaluation.translator().From(*merge->source);
  });
  // One of its sources may be gone by now.
  if (!status.ok() && !survey.ms_of_unknown_reads) survey.ms_of_unknown_reads = commit->second;
  for (const MetaClientPtr& table : evaluation.tables_read())
    survey.ms_of_read.emplace(table->storage().root(), commit->second);
}

void CheckSparesLateRows(const OpenedTable& table, const Source& target, const Execution& run,
                         const RowCondition& changed) {
  if (run.step.job.name.empty()) return;
  const RunSurvey& survey = *run.session.script().survey();
  if (!TimeOfRead(*table.target.meta, survey)) return;
  const auto refuse = [&](const std::string& written) {
    Fail(target.name.at,
         "{} has been written since an earlier try of this run read it, so this statement could "
         "take rows that were not copied; finish the script from here under another job name, and "
         "choose the rows by the keys that were copied",
         written);
  };
  Evaluation evaluation(run.session);
  const Relation rows = evaluation.translator().From(target);
  const size_t own_reads = evaluation.tables_read().size();
  const std::string condition = changed ? changed(evaluation.translator(), rows) : "true";
  for (const MetaClientPtr& other : std::span(evaluation.tables_read()).subspan(own_reads)) {
    if (WritesSinceRead(other, survey)) refuse(other->storage().root());
  }
  const std::optional<LateWrites> late = WritesSinceRead(table.target.meta, survey);
  if (late && (!table.target.config().populate_meta_fields ||
               HasLateRow(rows, condition, *late, evaluation))) {
    refuse(target.name.text());
  }
}

RowCondition InPartitions(Names paths) {
  return [paths = std::move(paths)](Translator&, const Relation& rows) {
    return IsOneOf(rows.columns[kPartitionPath].value, paths);
  };
}

}  // namespace parka::sql
