// Creating and filling tables USING parquet, which are folders of plain files.

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/writer.h>

#include <algorithm>

#include "sql/statements/assignment.h"
#include "sql/statements/definitions.h"
#include "sql/statements/writing.h"
#include "sql/syntax/parser.h"

namespace parka::sql {
namespace {

Status WriteParquetFile(Storage& storage, const std::string& name, arrow::RecordBatchReader& rows) {
  // A row group stays in memory until it ends.
  constexpr int64_t kRowGroupBytes = 32 << 20;
  PARKA_ASSIGN(const auto sink, storage.Create(name));
  PARKA_ASSIGN(
      const auto file,
      parquet::arrow::FileWriter::Open(
          *rows.schema(), arrow::default_memory_pool(), sink,
          parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build()));
  int64_t group_bytes = 0;
  for (const Result<BatchPtr>& batch : rows) {
    PARKA_TRY(batch.status());
    if (group_bytes > kRowGroupBytes) {
      PARKA_TRY(file->NewBufferedRowGroup());
      group_bytes = 0;
    }
    group_bytes += ByteSize(**batch);
    PARKA_TRY(file->WriteRecordBatch(**batch));
  }
  PARKA_TRY(file->Close());
  return sink->Close();
}

bool HasWildcards(const std::string& path) { return path.find_first_of("*?[{") != path.npos; }

std::string SchemaTextOf(const std::vector<ColumnDefinition>& columns) {
  Names fields;
  for (const ColumnDefinition& column : columns) {
    if (std::ranges::count_if(columns, [&](const ColumnDefinition& other) {
          return EqualsIgnoreCase(other.name, column.name);
        }) > 1) {
      Fail(column.at, "there are two columns {}", column.name);
    }
    if (!column.nullable) Refuse(column.at, "NOT NULL in a Parquet table");
    if (column.is_padded) Refuse(column.at, "CHAR(n), which pads its text, in a Parquet table");
    fields.push_back(BackQuoted(column.name) + " " + SparkName(column.type));
    Type read;
    const Status status =
        Caught(column.at, [&] { read = Parser({fields.back(), column.at}).ReadSchema(); });
    if (!status.ok() || read.children != std::vector{column.type})
      Refuse(column.at, fmt::format("a Parquet table with the type {}", SparkName(column.type)));
  }
  return fmt::format("{}", fmt::join(fields, ", "));
}

}  // namespace

void WriteParquetTable(const TableEntry& entry, Selection rows, bool overwrites,
                       Evaluation& evaluation, Execution& run) {
  const StoragePtr storage = run.session.warehouse().Open(entry.location);
  if (HasWildcards(entry.location)) Refuse(run.at, "writing to a LOCATION with wildcards");
  Names old;
  for (const FileInfo& file : Must(storage->List(""))) {
    if (file.is_folder) Refuse(run.at, "writing to a Parquet table that has folders");
    if (file.name.starts_with('_') || file.name.starts_with('.')) continue;
    if (!file.name.ends_with(".parquet"))
      Fail(run.at, "{} is no Parquet file, so its folder is not written to",
           storage->PathOf(file.name));
    old.push_back(file.name);
  }
  // The old files must stay if the query fails, and while it reads them.
  Must(evaluation.database().Execute("CREATE TEMP TABLE merge_source AS " + rows.sql));
  rows.sql = "SELECT * FROM merge_source";
  const Rows stream = evaluation.Run(rows);
  for (const std::string& name : overwrites ? old : Names())
    Must(storage->Delete(name, Durability::kSynced));
  const std::string name = fmt::format("part-{}.zstd.parquet", run.session.host().NewUuid());
  const Status status = Guarded([&] { return WriteParquetFile(*storage, name, *stream); });
  if (!status.ok()) std::ignore = storage->Delete(name, Durability::kSynced);
  Must(status);
  run.session.Reset();
}

void TruncateParquetTable(const TableEntry& entry, Execution& run) {
  if (!entry.managed) Fail(run.at, "{} has a LOCATION, so its files are not deleted", entry.name);
  Evaluation evaluation(run.session);
  Selection rows = evaluation.OpenParquetTable(entry, run.at, /*names_files=*/false);
  rows.sql += " LIMIT 0";
  WriteParquetTable(entry, std::move(rows), /*overwrites=*/true, evaluation, run);
}

Names PartitionColumnsOfFiles(const TableEntry& entry, const Warehouse& warehouse) {
  Names columns;
  if (HasWildcards(entry.location) || entry.location.ends_with(".parquet")) return columns;
  const StoragePtr storage = warehouse.Open(entry.location);
  for (std::string folder;;) {
    const auto files = Must(storage->List(folder));
    const auto part = std::ranges::find_if(files, [](const FileInfo& file) {
      return file.is_folder && file.name.find('=') != std::string::npos;
    });
    if (part == files.end()) return columns;
    columns.push_back(part->name.substr(0, part->name.find('=')));
    folder = JoinPath(folder, part->name);
  }
}

void CreateParquetTable(const CreateTable& create, Execution& run) {
  const Position at = create.table.at;
  Warehouse& warehouse = run.session.warehouse();
  TableEntry entry = DraftOfOtherKind(create.table, TableEntry::Is::kParquet, warehouse);
  entry.properties = create.properties;
  std::erase_if(entry.properties, [](const auto& one) { return Settings::IsSecret(one.first); });
  const auto path = entry.properties.extract("path");
  const std::string location = create.location.empty() && path ? path.mapped() : create.location;
  if (!location.empty()) entry.location = Must(OpenStorage(location), at)->root();
  entry.managed = location.empty();
  entry.comment = create.comment;
  for (const ColumnDefinition& column : create.columns) {
    if (!column.comment.empty()) entry.column_comments[ToLower(column.name)] = column.comment;
  }
  const auto existing = warehouse.Find(create.table);
  if (existing && create.if_absent) return;
  if (existing &&
      (!create.replaces || existing->is != entry.is || existing->location != entry.location))
    Must(AlreadyExists("there is already a {} {}", existing->noun(), create.table.text()), at);
  entry.registered = existing.has_value();

  Evaluation evaluation(run.session);
  std::vector<ColumnDefinition> columns = create.columns;
  Selection rows;
  if (create.query) {
    if (!columns.empty()) Fail(at, "AS SELECT gives the columns, so they cannot be listed");
    const Relation source =
        evaluation.translator().Nest(evaluation.translator().Translate(*create.query));
    rows = SelectColumns(source.columns, "FROM " + source.sql);
    for (const Column& column : rows.columns) {
      CheckKeepsSpelling(column.value, column.value.type, column.name, at);
      columns.push_back({column.name, at, column.value.type});
    }
  } else {
    columns = WithPartitionColumnsLast(columns,
                                       columns.empty() ? std::vector<Name>() : create.partition_by);
    Columns nulls;
    for (const ColumnDefinition& column : columns)
      nulls.push_back({column.name, Typed("NULL", column.type)});
    rows = SelectColumns(std::move(nulls), "WHERE false");
  }
  if (!columns.empty()) entry.definition["columns"] = SchemaTextOf(columns);

  const bool has_files = HasWildcards(entry.location) || entry.location.ends_with(".parquet") ||
                         !Must(warehouse.Open(entry.location)->List(""), at).empty();
  if (!entry.managed && !create.query && (has_files || columns.empty())) {
    evaluation.OpenParquetTable(entry, at, /*names_files=*/false);
  } else if (has_files && !existing) {
    Fail(at, "the folder {} holds other files", entry.location);
  } else if (columns.empty()) {
    Fail(at, "there is no LOCATION, so the columns must be listed");
  } else if (!create.partition_by.empty()) {
    Refuse(create.partition_by[0].at, "writing a partitioned Parquet table");
  } else {
    WriteParquetTable(entry, std::move(rows), /*overwrites=*/true, evaluation, run);
  }
  warehouse.Save(entry);
}

}  // namespace parka::sql
