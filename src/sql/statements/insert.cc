// INSERT INTO and INSERT OVERWRITE.

#include "sql/statements/assignment.h"
#include "sql/statements/definitions.h"
#include "sql/statements/late_rows.h"
#include "sql/statements/writing.h"
#include "sql/translate/casts.h"

namespace parka::sql {
namespace {

// Whether each struct, at any depth, has the field names of its counterpart, in whatever order.
bool HasFieldNamesOf(const Type& from, const Type& to) {
  if (from.kind != to.kind) return true;
  if (!std::ranges::is_permutation(from.field_names, to.field_names, EqualsIgnoreCase))
    return false;
  for (size_t i = 0; i < to.children.size(); ++i) {
    const size_t own = to.kind == Kind::kStruct ? FindField(from, to.field_names[i], {}) : i;
    if (!HasFieldNamesOf(from.children[own], to.children[i])) return false;
  }
  return true;
}

// The table's columns that the query gives, in order.
std::vector<int> InsertedColumns(const Insert& insert, const Columns& row, const Columns& given) {
  std::vector<Name> listed = insert.columns;
  for (size_t i = 0; insert.by_name && i < given.size(); ++i)
    listed.push_back({{given[i].name}, insert.query->at});
  std::vector<int> fixed;
  for (const Assignment& part : insert.partition) {
    if (part.value) fixed.push_back(IndexOf(row, part.column.text()));
  }
  std::vector<int> wanted;
  for (const Name& name : listed) {
    const int column = IndexOf(row, name.text());
    if (column < 0) Fail(name.at, "the table has no column {}", name.text());
    if (std::ranges::count(wanted, column) + std::ranges::count(fixed, column) > 0)
      Fail(name.at, "{} is given twice", name.text());
    wanted.push_back(column);
  }
  for (int column = 0; listed.empty() && column < std::ssize(row); ++column) {
    if (std::ranges::count(fixed, column) == 0) wanted.push_back(column);
  }
  return wanted;
}

// `row` holds the table's columns. Only Hudi matches them by name, and leaves out meta columns.
Selection InsertedRows(const Insert& insert, Columns row, bool is_hudi, Evaluation& evaluation) {
  Translator& translator = evaluation.translator();
  const Position at = insert.query->at;
  const Relation source = translator.Nest(translator.Translate(*insert.query));
  const Columns given = is_hudi ? WithoutMetaColumns(source.columns) : source.columns;
  for (Column& column : row) column.value = Typed("NULL", column.value.type);
  const std::vector<int> wanted = InsertedColumns(insert, row, given);
  if (given.size() != wanted.size()) {
    Names names;
    for (const int column : wanted) names.push_back(row[column].name);
    Fail(at, "the query gives {} columns, but the insert takes {}: {}", given.size(), wanted.size(),
         fmt::join(names, ", "));
  }
  const bool by_name = (is_hudi || insert.by_name) && insert.columns.empty() &&
                       std::ranges::all_of(wanted, [&](int column) {
                         return IndexOf(given, row[column].name) >= 0;
                       });
  // Hudi matches the fields of structs by name only if it can do so for everything in the query.
  const bool fields_by_name =
      by_name && std::ranges::all_of(wanted, [&](int column) {
        return HasFieldNamesOf(given[IndexOf(given, row[column].name)].value.type,
                               row[column].value.type);
      });
  for (size_t i = 0; i < wanted.size(); ++i) {
    auto& [name, value, qualifier, hidden] = row[wanted[i]];
    Value from = given[by_name ? IndexOf(given, name) : i].value;
    if (fields_by_name) from = InFieldOrderOf(from, value.type);
    if (!value.type.is_untyped && !CanCast(from.type, value.type, CastMode::kStore)) {
      Fail(at, "the column {} is {}, and takes {} only with a CAST", name, SparkName(value.type),
           SparkName(from.type));
    }
    value = Assignable(from, value.type, name, at);
  }
  for (const auto& [name, expr] : insert.partition) {
    const int column = IndexOf(row, name.text());
    if (!expr) continue;
    if (column < 0) Refuse(name.at, "a value for a nested partition field");
    row[column].value =
        Cast(translator.Bind(*expr, {}), row[column].value.type, name.at, CastMode::kExplicit);
  }
  return SelectColumns(std::move(row), "FROM " + source.sql);
}

Selection InsertedRows(const Insert& insert, const OpenedTable& table, Evaluation& evaluation) {
  return InsertedRows(insert, evaluation.ColumnsOf(table), /*is_hudi=*/true, evaluation);
}

void InsertIntoFiles(const Insert& insert, const TableEntry& entry, Execution& run) {
  if (!insert.partition.empty()) Refuse(run.at, "writing a partitioned Parquet table");
  Evaluation evaluation(run.session);
  const Columns row = evaluation.OpenParquetTable(entry, run.at, /*names_files=*/false).columns;
  Selection rows = InsertedRows(insert, row, /*is_hudi=*/false, evaluation);
  if (run.explains) return Explain("write files of " + entry.full_name(), evaluation, run);
  WriteParquetTable(entry, std::move(rows), insert.overwrites, evaluation, run);
}

bool IsDynamic(const StringMap& settings) {
  std::string mode = ToLower(Lookup(settings, "hoodie.datasource.overwrite.mode"));
  if (mode.empty()) mode = ToLower(Lookup(settings, "spark.sql.sources.partitionOverwriteMode"));
  if (!mode.empty() && mode != "static" && mode != "dynamic")
    Must(Invalid("the overwrite mode is static or dynamic, not '{}'", mode));
  return mode == "dynamic";
}

void ChooseOverwritten(const Insert& insert, const OpenedTable& table, const StringMap& settings,
                       Evaluation& evaluation, WriteRequest& request) {
  const bool is_partitioned = !table.target.config().keys.partition_fields.empty();
  // That operation, where it is SET, replaces only the partitions that get rows.
  const bool is_forced = !Trim(Lookup(settings, "hoodie.datasource.write.operation")).empty();
  if (is_partitioned && (is_forced || IsDynamic(settings))) return;
  if (insert.partition.empty()) {
    request.operation = Operation::kOverwriteTable;
    return;
  }
  request.partitions = MatchPartitions(table, insert.partition, evaluation, /*wildcards=*/false);
  request.adds_partitions = true;
}

}  // namespace

void Execute(const Insert& insert, Execution& run) {
  const bool is_view = run.session.views().contains(ToLower(insert.table.text()));
  const TableEntry entry = is_view ? TableEntry() : run.session.warehouse().GetAny(insert.table);
  if (entry.is == TableEntry::Is::kParquet) return InsertIntoFiles(insert, entry, run);
  if (is_view || entry.is == TableEntry::Is::kView)
    Fail(insert.table.at, "{} is a view, not a table", insert.table.text());
  const OpenedTable shape = run.session.OpenForWriting(entry);
  const TableConfig& config = shape.target.config();
  const MergeSpec& merge = shape.target.merge;
  const StringMap settings = run.session.SettingsOver(shape.properties());
  const InsertChoice choice = Must(ChooseInsert(
      {.settings = settings,
       .upserts_by_default = config.version.upserts_on_insert_into(),
       .copy_on_write = config.type == TableType::kCopyOnWrite,
       .has_key = !config.keys.key_fields.empty(),
       .has_ordering = !config.ordering_fields.empty(),
       .has_custom_payload = merge.combines() || merge.earlier_wins_ties ||
                             !merge.delete_field.empty() || !merge.refusal.ok(),
       .overwrites = insert.overwrites,
       .replaces_table = insert.overwrites && insert.partition.empty() &&
                         (!IsDynamic(settings) || config.keys.partition_fields.empty())}));
  const OpenedTable table = run.session.OpenForWriting(entry, SettingsFor(choice));
  CheckPartitionClause(table, insert.partition);
  if (!insert.partition.empty() && insert.partition.size() != config.keys.partition_fields.size()) {
    Fail(insert.partition[0].column.at, "PARTITION must name each of {}",
         fmt::join(PartitionFieldNames(config.keys), ", "));
  }

  WriteRequest request{.operation = choice.operation,
                       .counts_duplicates = choice.warns && merge.refusal.ok()};
  Evaluation evaluation(run.session);
  if (choice.operation == Operation::kOverwritePartitions)
    ChooseOverwritten(insert, table, settings, evaluation, request);
  if (insert.overwrites) {
    CheckSparesLateRows(table, {.name = insert.table}, run,
                        request.adds_partitions ? InPartitions(request.partitions) : nullptr);
  }
  const Selection rows = InsertedRows(insert, table, evaluation);
  if (evaluation.Reads(table) || run.explains) {
    WriteComputed(
        table, request,
        [&](Evaluation& attempt, const std::string&) {
          return InsertedRows(insert, table, attempt);
        },
        run);
  } else {
    WriteStream(table, request, evaluation.Run(rows), run);
  }
  if (const int64_t count = run.result.write.value_or(WriteResult()).duplicates;
      count > 0 && choice.warns) {
    run.session.Warn(fmt::format(
        "INSERT INTO added {} row{} whose key {} already held; to update by key instead, SET "
        "hoodie.spark.sql.insert.into.operation=upsert",
        count, count == 1 ? "" : "s", entry.name));
  }
}

}  // namespace parka::sql
