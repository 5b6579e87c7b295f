// UPDATE and DELETE.

#include "sql/statements/late_rows.h"
#include "sql/statements/writing.h"

namespace parka::sql {
namespace {

Selection ChangedRows(const Change& change, const Filter& where, const TableConfig& config,
                      Evaluation& evaluation, bool names_rows) {
  Translator& translator = evaluation.translator();
  Relation target = translator.From(*change.table);
  if (!where.empty()) evaluation.RestrictLastScan(where);
  if (names_rows) target = WithRowNames(std::move(target), config, translator);
  const Columns stored = WithoutMetaColumns(target.columns);
  Columns row = Assigned(stored, change.assignments, target.columns, translator);
  Names identity = PartitionFieldNames(config.keys);
  identity.insert(identity.end(), config.keys.key_fields.begin(), config.keys.key_fields.end());
  for (const std::string& field : identity) {
    if (change.assignments.empty() ||
        (IndexOf(row, field) < 0 && field.find('.') == std::string::npos))
      continue;
    // A struct that is rebuilt for another field's sake leaves this one alone.
    const bool is_assigned =
        std::ranges::any_of(change.assignments, [&](const Assignment& assignment) {
          std::string name = ToLower(assignment.column.text()) + ".";
          const std::string qualifier = ToLower(row[0].qualifier) + ".";
          const std::string path = ToLower(field) + ".";
          return path.starts_with(name) ||
                 (name != qualifier && (qualifier + path).starts_with(name));
        });
    if (is_assigned) {
      Fail(change.assignments[0].column.at,
           "UPDATE cannot change {}, which is a key or partition column", field);
    }
  }

  if (config.populate_meta_fields) {
    if (change.assignments.empty()) row.clear();
    row.push_back(target.columns[kRecordKey]);
    row.push_back(target.columns[kPartitionPath]);
    const std::string& file = target.columns[kFileName].value.sql;
    row.push_back(names_rows ? target.columns.back()
                             : Column{kFileGroupColumn, {"split_part(" + file + ", '_', 1)"}});
  } else {
    row.push_back({kPurgeOneColumn, {"false"}});
  }
  if (!change.where) return SelectColumns(std::move(row), "FROM " + target.sql);
  const Value condition = translator.BindCondition(*change.where, target.columns);
  translator.Prune(condition);
  return SelectColumns(std::move(row), "FROM " + target.sql + " WHERE " + condition.sql);
}

}  // namespace

void Execute(const Change& change, Execution& run) {
  const OpenedTable table = OpenForChanging(change.table->name, run.session);
  CheckSparesLateRows(table, *change.table, run, [&](Translator& translator, const Relation& rows) {
    return change.where ? translator.BindCondition(*change.where, rows.columns).sql : "true";
  });
  WriteChanges(
      table, {change.assignments.empty() ? Operation::kDelete : Operation::kUpsert},
      [&](Evaluation& evaluation, const std::string&, bool names_rows) {
        return ChangedRows(change, run.where, table.target.config(), evaluation, names_rows);
      },
      run);
  WarnOfDiscarded(run);
}

}  // namespace parka::sql
