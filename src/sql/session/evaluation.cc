// Reading Hudi tables.

#include "sql/session/evaluation.h"

#include <arrow/api.h>

#include <filesystem>

#include "expr/predicate.h"
#include "metadata/index_catalog.h"
#include "sql/session/arrow_bridge.h"
#include "sql/translate/casts.h"
#include "types/avro_types.h"
#include "types/spark_calendar.h"

namespace parka::sql {
namespace {

void MovePartitionColumnsLast(Columns& columns, const TableConfig& config) {
  for (const std::string& field : PartitionFieldNames(config.keys)) {
    std::ranges::stable_partition(
        columns, [&](const Column& column) { return !EqualsIgnoreCase(column.name, field); });
  }
}

TableSchemaPtr SchemaOf(const Snapshot& snapshot) {
  TableSchemaPtr schema = Must(SchemaForReading(snapshot));
  if (!schema) Must(Invalid("{} has no schema yet", snapshot.meta().storage().root()));
  return schema;
}

void MarkUntyped(Type& type, const Type& target) {
  type.is_untyped = type.kind == Kind::kString && target.kind == Kind::kNull;
  for (size_t i = 0; i < std::min(type.children.size(), target.children.size()); ++i)
    MarkUntyped(type.children[i], target.children[i]);
}

void MarkUntyped(Columns& columns, const TableSchema& schema) {
  const SchemaPtr target = Must(ToArrowSchema(*schema.avro, AvroOrigin::kTarget));
  for (Column& column : columns) {
    if (const FieldPtr field = target->GetFieldByName(column.name))
      MarkUntyped(column.value.type, TypeOf(*field->type()).ValueOr(column.value.type));
  }
}

// DuckDB counts rows by reading the first column, so that one should be cheap.
SchemaPtr WithCheapColumnFirst(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  const auto cheap = std::ranges::find_if(
      fields, [](const FieldPtr& field) { return arrow::is_primitive(field->type()->id()); });
  if (cheap != fields.end()) std::iter_swap(fields.begin(), cheap);
  return arrow::schema(std::move(fields));
}

int64_t GuessRows(const Snapshot& snapshot) {
  int64_t inserted = 0;
  int64_t most_written = 0;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    int64_t written = 0;
    for (const WriteStat& stat : commit->stats) {
      inserted += commit->changes_rows() ? stat.inserts : 0;
      written += stat.writes;
    }
    most_written = std::max(most_written, written);
  }
  // The history holds an unknown number more.
  return std::max(inserted, most_written) *
         (snapshot.visibility().archived_before.empty() ? 1 : 100);
}

}  // namespace

Selection SelectFrom(const std::string& item, const arrow::Schema& schema) {
  Columns columns;
  for (const FieldPtr& field : schema.fields()) {
    const Result<Type> type = TypeOf(*field->type());
    Must(Annotate(type.status(), "column " + field->name()));
    columns.push_back({field->name(), Typed(fmt::format("s.c{}", columns.size()), *type)});
  }
  return SelectColumns(std::move(columns), "FROM " + item);
}

bool NamesFiles(const Name& name) {
  return name.parts.size() == 2 &&
         std::ranges::count(SplitList("parquet,csv,json,avro,arrow,orc,text"),
                            ToLower(name.parts[0])) > 0;
}

ReadOptions ReadOptionsOf(const StringMap& settings) {
  const auto choice = [&](std::string_view key, std::string_view choices) {
    std::string value = ToLower(Trim(Lookup(settings, key)));
    if (!value.empty() && std::ranges::count(SplitList(choices), value) == 0) {
      Must(Unsupported("{}={} is not supported, only {}; hudi_table_changes reads changes", key,
                       value, choices));
    }
    return value;
  };
  choice("hoodie.datasource.merge.type", "payload_combine");
  const std::string read_only = choice("hoodie.query.as.ro.table", "true, false");
  const std::string type = choice("hoodie.datasource.query.type", "snapshot, read_optimized");
  return {.read_optimized = read_only.empty() ? type == "read_optimized" : read_only == "true"};
}

bool MayBeSame(const MetaClient& a, const MetaClient& b) {
  return a.storage().root() == b.storage().root() ||
         SameButForIndexes(a.config().properties, b.config().properties);
}

Evaluation::Evaluation(Session& session) : session_(session), now_(session.host().NowMs() * 1000) {}

std::shared_ptr<const ReadSet> Evaluation::Pin(const OpenedTable& table, SnapshotPtr snapshot) {
  snapshots_[table.target.storage().root()] = std::move(snapshot);
  written_ = table.target.meta;
  return read_set_ = std::make_shared<ReadSet>();
}

bool Evaluation::Reads(const OpenedTable& table) const {
  return std::ranges::any_of(tables_read_, [&](const MetaClientPtr& read) {
    return MayBeSame(*read, *table.target.meta);
  });
}

bool Evaluation::MayReadRow(const MetaClient& table,
                            const std::function<bool(std::string_view time)>& matches) const {
  if (!table.config().populate_meta_fields) return true;
  int64_t unscanned = std::ranges::count_if(
      tables_read_, [&](const MetaClientPtr& read) { return MayBeSame(*read, table); });
  for (const auto& scan : scans_) {
    if (!MayBeSame(*scan->table.target.meta, table)) continue;
    --unscanned;
    ReadOptions read = scan->options;
    read.columns = {std::string(kMetaColumnNames[kCommitTime])};
    const OrderedStreamPtr rows = Must(ScanTable(scan->table.target, scan->range, read));
    while (const BatchPtr batch = Must(rows->Next())) {
      const arrow::StringArray& times = StringsOf(*batch, 0);
      for (int64_t row = 0; row < times.length(); ++row) {
        if (matches(times.GetView(row))) return true;
      }
    }
  }
  return unscanned > 0;
}

OpenedTable Evaluation::OpenWhole(const TableEntry& entry) {
  OpenedTable table = session_.OpenForReading(entry);
  if (written_ && MayBeSame(*written_, *table.target.meta)) read_set_->AddWholeTable();
  return table;
}

ReadRange Evaluation::RangeOf(const OpenedTable& table, const ReadOptions& options) {
  if (!options.as_of.empty() || !options.since.empty())
    return Must(ResolveReadRange(table.target.meta, options));
  SnapshotPtr& snapshot = snapshots_[table.target.storage().root()];
  if (!snapshot) snapshot = Must(Snapshot::Latest(table.target.meta));
  return {snapshot};
}

Columns Evaluation::ColumnsOf(const OpenedTable& table) {
  const TableSchemaPtr schema = SchemaOf(*RangeOf(table, {}).snapshot);
  Columns columns = SelectFrom("", *schema->arrow).columns;
  MarkUntyped(columns, *schema);
  MovePartitionColumnsLast(columns, table.target.config());
  return columns;
}

Selection Evaluation::Scan(const TableEntry& entry, const ReadOptions& options, Position at) {
  const auto scan = std::make_shared<TableScan>();
  Must(Caught(at, [&] {
    scan->table = session_.OpenForReading(entry);
    scan->range = RangeOf(scan->table, options);
  }));
  scan->options = options;
  const MetaClient& meta = *tables_read_.emplace_back(scan->table.target.meta);
  std::shared_ptr<ReadSet> reads;
  if (written_ && written_->storage().root() == meta.storage().root()) {
    reads = read_set_;
  } else if (written_ && MayBeSame(*written_, meta)) {
    read_set_->AddWholeTable();
  }
  const TableSchemaPtr schema = SchemaOf(*scan->range.snapshot);
  scan->schema = schema->stored_arrow;
  const SchemaPtr offered = WithCheapColumnFirst(*scan->schema);
  const std::string call =
      database().scans().Add({offered, GuessRows(*scan->range.snapshot),
                              [scan, reads](const Names& columns) -> Result<Table::Rows> {
                                ReadOptions read = scan->options;
                                read.columns = columns;
                                const TableState& table = scan->table.target;
                                if (reads) return reads->Scan(table, scan->range, read);
                                return ScanTable(table, scan->range, read);
                              }});
  const Columns unordered = SelectFrom("", *offered).columns;
  Columns columns;
  for (const FieldPtr& field : scan->schema->fields()) {
    Column& column = columns.emplace_back(unordered[offered->GetFieldIndex(field->name())]);
    column.value.origin = {static_cast<int>(scans_.size()), {{column.name}}};
  }
  MarkUntyped(columns, *schema);
  scans_.push_back(scan);
  MovePartitionColumnsLast(columns, scan->table.target.config());
  return SelectColumns(std::move(columns), "FROM " + call + " s");
}

const CreateView* Evaluation::FindView(const Name& name) {
  const auto found = session_.views().find(ToLower(name.text()));
  if (is_within_view_ || found == session_.views().end()) return nullptr;
  reads_temporary_view_ = true;
  return &found->second;
}

Selection Evaluation::OpenTable(const Name& name, const std::string& as_of, bool names_files) {
  if (const auto input = session_.inputs().find(ToLower(name.text()));
      input != session_.inputs().end() && !is_within_view_) {
    reads_temporary_view_ = true;
    Selection rows =
        SelectFrom(database().scans().Add(input->second) + " s", *input->second.schema);
    for (Column& column : rows.columns) {
      if (!HasManySpellings(column.value.type) ||
          std::ranges::count(session_.inferred_inputs, column.name) == 0)
        continue;
      column.value.respelled_cells = {std::make_shared<std::function<std::optional<std::string>()>>(
          [name = column.name] { return name; })};
    }
    return rows;
  }
  if (NamesFiles(name)) {
    if (!as_of.empty()) Fail(name.at, "plain files have no history");
    return OpenPath(ToLower(name.parts[0]), {{"path", name.parts[1]}}, name.at, names_files);
  }
  const TableEntry entry = session_.warehouse().GetAny(name);
  if (entry.is != TableEntry::Is::kHudi) {
    if (!as_of.empty())
      Fail(name.at, "{} is a {}, so it has no history", name.text(), entry.noun());
    return entry.is == TableEntry::Is::kView ? OpenStoredView(entry, name.at)
                                             : OpenParquetTable(entry, name.at, names_files);
  }
  ReadOptions options = ReadOptionsOf(session_.SettingsOver(entry.properties));
  options.as_of = WithOffset(as_of.empty() ? Lookup(entry.properties, "as.of.instant") : as_of);
  return Scan(entry, options, name.at);
}

Selection Evaluation::OpenPath(const std::string& format, const StringMap& options, Position at,
                               bool names_files) {
  std::string path;
  for (const auto& [key, value] : options) {
    if (EqualsIgnoreCase(key, "path")) path = value;
  }
  if (const auto known = session_.pipes().find(path); known != session_.pipes().end())
    return known->second;
  std::error_code ignored;
  const bool is_pipe = std::filesystem::is_other(path, ignored);
  Selection rows = OpenFiles(format, options, at, {.names_files = names_files && !is_pipe});
  if (!is_pipe) return rows;
  const std::string table = fmt::format("pipe{}", session_.pipes().size());
  Must(database().Execute(fmt::format("CREATE TEMP TABLE {} AS {}", table, rows.sql)), at);
  rows.sql = "SELECT * FROM " + table;
  return session_.pipes()[path] = rows;
}

Selection Evaluation::OpenTexts(const std::vector<std::vector<const std::string*>>& columns) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (const auto& texts : columns) {
    arrow::StringBuilder builder;
    for (const std::string* text : texts) Must(text ? builder.Append(*text) : builder.AppendNull());
    arrays.push_back(Must(builder.Finish()));
    if (!arrays.back()->ValidateFull().ok()) Must(Invalid("a string in the list is not UTF-8"));
    fields.push_back(arrow::field(std::to_string(fields.size()), arrow::utf8()));
  }
  return ScanBatch(arrow::RecordBatch::Make(arrow::schema(fields), arrays[0]->length(), arrays));
}

std::string Evaluation::WithOffset(const std::string& time) const {
  // Hudi's quick start gives instants to the minute.
  if (time.size() == 12 && IsAllDigits(time)) return time + "00000";
  const auto written = spark::ParseTime(time);
  const auto local = written ? written->time.Local() : std::nullopt;
  if (session_.time_zone().empty() || !local || written->zone || time.find('-') != 4) return time;
  return spark::TimeText(spark::Zone::Named(session_.time_zone()).InstantOf(*local)) + "Z";
}

void Evaluation::RestrictLastScan(const Filter& where) {
  TableScan& scan = *scans_.at(scans_.size() - 1);
  Must(Predicate::Bind(where, *scan.schema).status());
  scan.options.where = scan.options.where && where;
}

// DuckDB tests every row again, so a filter that cannot be had only costs time.
void Evaluation::AddFilter(const ScanFilter& filter) {
  constexpr size_t kMaxFilterCost = 4096;
  // In constants, each of which DuckDB has to plan.
  constexpr size_t kCostOfQuery = 32;
  TableScan& scan = *scans_.at(filter.scan);
  if (scan.filter_cost + filter.constants.size() > kMaxFilterCost) return;
  scan.filter_cost += filter.constants.size() + kCostOfQuery;
  Result<std::vector<Operand>> values = std::vector<Operand>();
  if (!filter.constants.empty()) {
    values = database().QueryOperands(fmt::format("SELECT {}", fmt::join(filter.constants, ", ")));
  }
  if (!values.ok() || values->size() != filter.constants.size()) return;
  const Filter where = scan.options.where && filter.build(*values);
  if (Predicate::Bind(where, *scan.schema).ok()) scan.options.where = where;
}

std::optional<std::string> Evaluation::Evaluate(const std::string& sql) {
  return Must(database().QueryTexts("SELECT " + sql))[0];
}

Rows Evaluation::Run(const Selection& selection) {
  Names names;
  for (const Column& column : selection.columns) names.push_back(column.name);
  return Must(database().Query(selection.sql, names));
}

Names Evaluation::Explain() const {
  Names lines;
  for (const auto& scan : scans_) {
    const Snapshot& snapshot = *scan->range.snapshot;
    int64_t files = 0;
    for (const FileSlice& slice : Must(snapshot.LatestSlices(Must(snapshot.ListIntact())))) {
      files += std::ssize(slice.logs) + (slice.base ? 1 : 0);
    }
    const int64_t read = Must(CountScannedFiles(scan->table.target, scan->range, scan->options));
    const Filter& where = scan->options.where;
    lines.push_back(fmt::format("scan {}: {} file{} read, {} skipped{:.505}",
                                scan->table.entry.full_name(), read, read == 1 ? "" : "s",
                                files - read, where.empty() ? "" : ", by " + where.ToString()));
  }
  return lines;
}

}  // namespace parka::sql
