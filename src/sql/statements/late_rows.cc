#include "sql/statements/late_rows.h"

namespace parka::sql {
namespace {

bool ChangesLateRow(const Source& source, const LateWrites& late, const RowCondition& changed,
                    Session& session) {
  Evaluation evaluation(session);
  const Relation target = evaluation.translator().From(source);
  const Value& time = target.columns[kCommitTime].value;
  const std::string rows = fmt::format(
      "SELECT 1 FROM {0} WHERE ({1} OR ({2} >= {3} AND {2} < {4})) AND ({5})", target.sql,
      IsOneOf(time, late.instants), time.sql, QuoteText(late.archived_from),
      QuoteText(late.archived_before), changed ? changed(evaluation.translator(), target) : "true");
  return evaluation.Evaluate(fmt::format("CAST(EXISTS ({}) AS VARCHAR)", rows)) == "true";
}

}  // namespace

void CheckSparesLateRows(const OpenedTable& table, const Source& target, const Execution& run,
                         const RowCondition& changed) {
  if (!run.late_writes) return;
  if (table.target.config().populate_meta_fields &&
      !ChangesLateRow(target, *run.late_writes, changed, run.session)) {
    return;
  }
  Fail(target.name.at,
       "{} has been written since an earlier try of this run copied rows, so this statement could "
       "take rows that were not copied; check what the script would do from here on, and give "
       "that a run number of its own",
       target.name.text());
}

std::string IsOneOf(const Value& value, const Names& texts) {
  if (texts.empty()) return "false";
  Names quoted(texts.size());
  std::ranges::transform(texts, quoted.begin(), QuoteText);
  return fmt::format("{} IN ({})", value.sql, fmt::join(quoted, ", "));
}

}  // namespace parka::sql
