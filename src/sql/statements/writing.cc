#include "sql/statements/writing.h"

#include "sql/statements/assignment.h"
#include "sql/translate/casts.h"

namespace parka::sql {
namespace {

Value Replaced(const Value& old, std::span<const std::string> path, const Value& value,
               const Name& name, bool is_column = true) {
  if (path.empty()) return Assignable(value, old.type, name.text(), name.at, is_column);
  const size_t changed = FindField(old.type, path[0], name.at);
  Values fields = FieldsOf(old);
  fields[changed] = Replaced(fields[changed], path.subspan(1), value, name, /*is_column=*/false);
  return MakeStruct(old.type.field_names, fields);
}

std::string OperationText(Operation operation) { return ToLower(OperationName(operation)); }

void Record(Operation operation, const Result<WriteResult>& result, Execution& run) {
  run.result.write = Must(result);
  run.result.operation = OperationText(operation);
}

}  // namespace

TableEntry TargetNamed(const Name& name, Session& session) {
  if (session.views().contains(ToLower(name.text())))
    Fail(name.at, "{} is a view, not a table", name.text());
  return session.warehouse().Get(name);
}

OpenedTable OpenForChanging(const Name& name, Session& session) {
  OpenedTable table =
      session.OpenForWriting(TargetNamed(name, session), SettingsFor(InsertChoice()));
  const TableConfig& config = table.target.config();
  if (config.keys.key_fields.empty() && !config.populate_meta_fields)
    Refuse(name.at, "changing a table with neither a key nor meta columns");
  const bool skips_logs =
      config.type == TableType::kMergeOnRead &&
      ReadOptionsOf(session.SettingsOver(table.entry.properties)).read_optimized;
  if (skips_logs || table.entry.properties.contains("as.of.instant"))
    Refuse(name.at, "changing a table that is read without its logs, or as of an earlier time,");
  return table;
}

StringMap SettingsFor(const InsertChoice& choice) {
  return {{"hoodie.datasource.insert.dup.policy", choice.policy},
          {"hoodie.datasource.write.insert.drop.duplicates", "false"},
          {"hoodie.combine.before.insert", choice.combines ? "true" : "false"}};
}

void WriteComputed(const OpenedTable& table, WriteRequest request, const RowQuery& query,
                   Execution& run) {
  if (run.explains) {
    Evaluation evaluation(run.session);
    query(evaluation, "");
    return Explain(OperationText(request.operation) + " on " + table.entry.full_name(), evaluation,
                   run);
  }
  // Starting it takes a while, which should not pass while other writers wait.
  run.session.database();
  std::shared_ptr<const ReadSet> reads;
  request.check_reads = [&](const SnapshotPtr& now, const std::vector<Instant>& others) {
    return reads->Check(now, others);
  };
  request.compute_rows = [&](const SnapshotPtr& snapshot,
                             const std::string& instant) -> Result<Rows> {
    Rows rows;
    PARKA_TRY(Caught(run.at, [&] {
      run.session.ResetAttempt();
      Evaluation evaluation(run.session);
      reads = evaluation.Pin(table, snapshot);
      rows = evaluation.Run(query(evaluation, instant));
    }));
    return rows;
  };
  Record(request.operation, table.handle->Write(run.step.Label(request)), run);
}

void WriteChanges(const OpenedTable& table, const WriteRequest& request, const ChangeQuery& query,
                  Execution& run) {
  bool names_rows = false;
  const auto write = [&] {
    WriteComputed(
        table, request,
        [&](Evaluation& evaluation, const std::string& instant) {
          return query(evaluation, instant, names_rows);
        },
        run);
  };
  const Status status = Caught(run.at, write);
  if (status.message().find(kSharedKeyError) == std::string::npos) return Must(status);
  if (!table.target.config().populate_meta_fields) {
    Must(
        Invalid("{}, and without meta columns nothing tells them apart; change them together with "
                "parka upsert or parka delete",
                status.message()));
  }
  names_rows = true;
  write();
}

Relation WithRowNames(Relation target, const TableConfig& config, Translator& translator) {
  // All rows of a key must be counted, so only a condition on the key may prune.
  for (Column& column : target.columns) {
    if (std::ranges::count(config.keys.key_fields, column.name) == 0) column.value.origin = {};
  }
  const std::string qualifier = target.columns[0].qualifier;
  target.columns.push_back({kStoredRowColumn, {"row_number() OVER ()", Kind::kString}});
  Relation rows = translator.Nest(SelectColumns(target.columns, "FROM " + target.sql));
  std::string& name = rows.columns.back().value.sql;
  name = fmt::format(
      "concat_ws('/', {0}, {1}, row_number() OVER (PARTITION BY {0}, {1}, {2} ORDER BY {3}) - 1)",
      rows.columns[kPartitionPath].value.sql,
      fmt::format("split_part({}, '_', 1)", rows.columns[kFileName].value.sql),
      rows.columns[kRecordKey].value.sql, name);
  Relation named = translator.Nest(SelectColumns(rows.columns, "FROM " + rows.sql), qualifier);
  named.columns.back().hidden = true;
  return named;
}

void WriteStream(const OpenedTable& table, const WriteRequest& request, const Rows& rows,
                 Execution& run) {
  Record(request.operation, table.handle->Write(run.step.Label(request), *rows), run);
}

void WarnOfDiscarded(const Execution& run) {
  const int64_t count = run.result.write ? run.result.write->ignored : 0;
  if (count <= 0) return;
  run.session.Warn(fmt::format("discarded {} change{} that lost to a later version of the row",
                               count, count == 1 ? "" : "s"));
}

Columns WithoutMetaColumns(Columns columns) {
  std::erase_if(columns, [](const Column& column) {
    return IsMetaColumn(column.name) || column.name == kStoredRowColumn;
  });
  return columns;
}

int IndexOf(const Columns& columns, std::string_view name) {
  for (int i = 0; i < std::ssize(columns); ++i) {
    if (EqualsIgnoreCase(columns[i].name, name)) return i;
  }
  return -1;
}

Value ValueAt(const Columns& row, const std::string& path) {
  const Names parts = SplitList(path, '.');
  const int column = IndexOf(row, parts.at(0));
  if (column < 0) Must(Invalid("the table has no column {}", path));
  Value value = row[column].value;
  for (size_t i = 1; i < parts.size(); ++i)
    value = FieldOf(value, FindField(value.type, parts[i], {}));
  return value;
}

Columns Assigned(Columns row, const Assignments& assignments, const Columns& visible,
                 Translator& translator) {
  Names assigned;
  for (const auto& [name, expr] : assignments) {
    std::span<const std::string> path = name.parts;
    if (path.size() > 1 && EqualsIgnoreCase(path[0], row[0].qualifier) &&
        IndexOf(row, path[1]) >= 0)
      path = path.subspan(1);
    const int column = IndexOf(row, path[0]);
    if (column < 0) Fail(name.at, "the table has no column {} to assign to", name.text());
    const std::string dotted = ToLower(fmt::format("{}.", fmt::join(path, ".")));
    for (const std::string& other : assigned) {
      if (other.starts_with(dotted) || dotted.starts_with(other))
        Fail(name.at, "{} is assigned twice", name.text());
    }
    assigned.push_back(dotted);
    row[column].value =
        Replaced(row[column].value, path.subspan(1), translator.Bind(*expr, visible), name);
  }
  return row;
}

}  // namespace parka::sql
