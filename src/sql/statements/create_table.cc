#include <arrow/api.h>

#include "catalog/entries.h"
#include "metadata/index_catalog.h"
#include "parka/table.h"
#include "sql/session/arrow_bridge.h"
#include "sql/statements/assignment.h"
#include "sql/statements/definitions.h"
#include "sql/statements/writing.h"
#include "sql/syntax/parser.h"
#include "sql/translate/casts.h"
#include "timeline/table_folder.h"

namespace parka::sql {
namespace {

constexpr const char* kPartitionSetting = "hoodie.datasource.write.partitionpath.field";

TableSchemaPtr DeclaredSchema(const std::vector<ColumnDefinition>& columns,
                              const std::string& table) {
  arrow::FieldVector fields;
  for (const ColumnDefinition& column : columns) fields.push_back(FieldFor(column));
  auto record =
      std::make_shared<AvroSchema>(*Must(InferTableSchema(arrow::Schema(fields), table))->avro);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].nullable) continue;
    AvroField& field = record->fields[i];
    field.type = AvroSchemaPtr(WithoutNull(field.type));
    field.default_json.reset();
  }
  return Must(MakeTableSchema(record));
}

// What the statement itself says of the table.
StringMap DeclaredSettings(const CreateTable& create, const TableEntry& entry, Session& session) {
  StringMap settings = session.TableSettingsIn(entry.properties);
  for (const auto& [key, value] : session.warehouse().SyncSettings(entry.database, entry.name)) {
    settings[key] = value;
  }
  Names fields;
  for (const Name& name : create.partition_by) fields.push_back(name.text());
  if (fields.empty()) return settings;
  // The setting may add each field's kind.
  Names given = SplitList(
      settings.emplace(kPartitionSetting, fmt::format("{}", fmt::join(fields, ","))).first->second);
  for (std::string& field : given) field = field.substr(0, field.find(':'));
  if (!std::ranges::equal(fields, given, EqualsIgnoreCase)) {
    Fail(create.partition_by[0].at, "PARTITIONED BY differs from {}", kPartitionSetting);
  }
  return settings;
}

StringMap SettingsOfNewTable(StringMap settings, const TableEntry& entry, Session& session) {
  for (const auto& [key, value] : session.CoreSettings(session.settings())) {
    if (IsShapeSetting(key) || key.starts_with("hoodie.keygen.") || IsSyncSetting(key)) {
      settings.emplace(key, value);
    }
  }
  // As in Spark SQL.
  if (Lookup(settings, kSyncSwitch) == "true") settings.emplace(kSyncTimestamps, "true");
  settings.emplace("hoodie.datasource.write.hive_style_partitioning", "true");
  settings.emplace("hoodie.table.name", entry.name);
  if (!entry.database.empty()) settings.emplace("hoodie.database.name", entry.database);
  return settings;
}

void Adopt(const CreateTable& create, const TableEntry& entry, StringMap settings,
           Session& session) {
  if (create.query) Fail(create.table.at, "there is already a table at {}", entry.location);
  const auto handle = session.MakeHandle(entry.location, {});
  const OpenedTable table{entry, handle, Must(handle->Changing({.set = settings})->Load())};
  const bool registers = !session.warehouse().SyncSettings(entry.database, entry.name).empty();
  if (const TableState now = Must(handle->Load()); registers && now.settings.Bool(kSyncSwitch)) {
    const std::string name = CatalogDatabaseOf(now) + "." + CatalogNameOf(now);
    if (name != entry.full_name()) {
      Fail(create.table.at, "the table at {} syncs as {}, and a second name would fall behind",
           entry.location, name);
    }
  }
  const Columns stored = create.columns.empty() ? Columns() : Evaluation(session).ColumnsOf(table);
  for (const ColumnDefinition& column : create.columns) {
    const int index = IndexOf(stored, column.name);
    if (!IsMetaColumn(column.name) &&
        (index < 0 || !EqualsIgnoreCase(SparkName(stored[index].value.type),
                                        SparkName(Must(TypeOf(*FieldFor(column)->type())))))) {
      Fail(column.at, "the table at {} has no column {} of type {}", entry.location, column.name,
           SparkName(column.type));
    }
  }
  std::erase_if(settings, [&](const auto& setting) {
    return IsShapeOf(table.target.config(), setting.first, setting.second) ||
           Lookup(table.target.stored.values, setting.first) == setting.second;
  });
  Must(handle->AsTable().Configure({settings.begin(), settings.end()}));
  if (registers) Must(handle->Sync({.full = true}));
}

// Whether the folder holds what an interrupted CREATE TABLE AS SELECT leaves: a table that has
// neither a commit nor an entry in the warehouse.
bool IsUnfilled(const TableEntry& entry, Session& session) {
  const Result<TableDraft> target = session.MakeHandle(entry.location, {})->Load();
  if (Is(target.status(), ErrorKind::kNotFound)) return false;
  return Must(Snapshot::Latest(Must(target).meta))->commits().empty();
}

// In the table's order of columns.
Selection RowsOfQuery(const CreateTable& create, Evaluation& evaluation) {
  if (!create.columns.empty())
    Fail(create.columns[0].at, "AS SELECT gives the columns, so they cannot be listed");
  const Relation source =
      evaluation.translator().Nest(evaluation.translator().Translate(*create.query));
  std::vector<ColumnDefinition> columns;
  for (const Column& column : WithoutMetaColumns(source.columns))
    columns.push_back({column.name, create.query->at, column.value.type});
  Columns row;
  for (const ColumnDefinition& column : WithPartitionColumnsLast(columns, create.partition_by)) {
    row.push_back({column.name, source.columns[IndexOf(source.columns, column.name)].value});
    CheckKeepsSpelling(row.back().value, column.type, column.name, column.at);
  }
  return SelectColumns(std::move(row), "FROM " + source.sql);
}

TableSchemaPtr SchemaOfRows(const Selection& rows, const std::string& table, Position at) {
  std::vector<ColumnDefinition> columns;
  columns.reserve(rows.columns.size());
  for (const Column& column : rows.columns) columns.push_back({column.name, at, column.value.type});
  return DeclaredSchema(columns, table);
}

void CreateFromQuery(const CreateTable& create, const TableEntry& entry, StringMap settings,
                     bool resumes, Execution& run) {
  Evaluation evaluation(run.session);
  const Selection selection = RowsOfQuery(create, evaluation);
  const TableSchemaPtr schema = SchemaOfRows(selection, entry.name, create.query->at);
  const InsertChoice choice =
      Must(ChooseInsert({.settings = run.session.SettingsOver(entry.properties),
                         .has_key = settings.contains("hoodie.datasource.write.recordkey.field"),
                         .creates = true}));
  const Rows rows = evaluation.Run(selection);

  const StoragePtr storage = run.session.warehouse().Open(entry.location);
  const bool was_empty = Must(storage->List("")).empty();
  const auto handle = run.session.MakeHandle(entry.location, settings);
  const Status taken = AlreadyExists("there is already a table at {}", entry.location);
  if (!resumes) {
    Must(handle->Create(*schema, /*is_declared=*/false));
  } else if (const auto declared =
                 Must(Must(Snapshot::Latest(Must(handle->Load()).meta))->Schema());
             !declared || !declared->arrow->Equals(*schema->arrow)) {
    Must(taken, create.table.at);
  }
  // Of two such statements at once, only one fills the table.
  const WriteRequest request{.operation = choice.operation,
                             .extra_metadata = [&](const Snapshot& now) -> Result<StringMap> {
                               PARKA_TRY(now.commits().empty() ? Status::OK() : taken);
                               return StringMap();
                             }};
  const Status status = Caught(run.at, [&] {
    WriteStream(run.session.OpenForWriting(entry, SettingsFor(choice)), request, rows, run);
  });
  if (!status.ok() && !resumes && !Is(status, ErrorKind::kOutcomeUnknown) &&
      !Is(status, ErrorKind::kAlreadyExists)) {
    Must(storage->DeleteFolder(was_empty ? "" : ".hoodie"));
  }
  Must(status);
}

void MakeTable(const CreateTable& create, const TableEntry& entry, const StringMap& declared,
               bool resumes, Execution& run) {
  if (create.query) {
    return CreateFromQuery(create, entry, SettingsOfNewTable(declared, entry, run.session), resumes,
                           run);
  }
  if (create.columns.empty())
    Fail(create.table.at, "there is no table at {}, so the columns must be listed", entry.location);
  const TableSchemaPtr schema =
      DeclaredSchema(WithPartitionColumnsLast(create.columns, create.partition_by), entry.name);
  Must(run.session.MakeHandle(entry.location, SettingsOfNewTable(declared, entry, run.session))
           ->Create(*schema));
}

// Whether two tables differ only in their rows and in the indexes that those have brought about.
bool HaveSameDefinition(const TableDraft& a, const TableDraft& b) {
  const auto shape_of = [](const TableDraft& table) {
    StringMap properties = table.config().properties;
    properties.erase("hoodie.table.create.schema");
    properties.erase("hoodie.table.checksum");
    return properties;
  };
  const auto schema_of = [](const TableDraft& table) {
    return Must(Must(Snapshot::Latest(table.meta))->Schema());
  };
  const TableSchemaPtr first = schema_of(a);
  const TableSchemaPtr second = schema_of(b);
  return SameButForIndexes(shape_of(a), shape_of(b)) && a.stored.values == b.stored.values &&
         first && second && first->arrow->Equals(*second->arrow);
}

void Overwrite(const CreateTable& create, const TableEntry& entry, Execution& run) {
  if (!create.query) {
    const std::string database = entry.database.empty() ? "hudi" : entry.database;
    const std::string& name = entry.database.empty() ? entry.location : entry.name;
    return Execute(Truncate{{{database, name}, run.at}}, run);
  }
  const OpenedTable table = run.session.OpenForWriting(entry, SettingsFor(InsertChoice()));
  WriteComputed(
      table, {Operation::kOverwriteTable},
      [&](Evaluation& evaluation, const std::string&) { return RowsOfQuery(create, evaluation); },
      run);
}

// The new table is first made in a folder beside the old one, which goes only once that has worked.
// Returns whether an overwrite has done it. Otherwise `create` now reads that folder.
bool PrepareReplacement(CreateTable& create, const TableEntry& old, const TableEntry& entry,
                        const TableEntry& trial, Execution& run) {
  Session& session = run.session;
  const Position at = create.table.at;
  if (!create.query && create.columns.empty()) Fail(at, "the columns must be listed");
  const StringMap settings =
      SettingsOfNewTable(DeclaredSettings(create, entry, session), entry, session);
  Evaluation evaluation(session);
  const TableSchemaPtr schema =
      create.query ? SchemaOfRows(RowsOfQuery(create, evaluation), entry.name, at)
                   : DeclaredSchema(WithPartitionColumnsLast(create.columns, create.partition_by),
                                    entry.name);
  Must(session.MakeHandle(trial.location, settings)->Create(*schema, !create.query));
  session.syncs().Clear();
  if (HaveSameDefinition(session.OpenForReading(old).target,
                         Must(session.MakeHandle(trial.location, {})->Load()))) {
    Overwrite(create, old, run);
    return true;
  }
  if (!old.managed) {
    Fail(at,
         "the table at {} has other columns or properties, and was given its LOCATION or was not "
         "created by SQL; to delete it and its history, first DROP TABLE ... PURGE",
         old.location);
  }
  if (!create.query) return false;
  const Status filled =
      Caught(run.at, [&] { CreateFromQuery(create, trial, settings, /*resumes=*/true, run); });
  session.syncs().Clear();
  Must(filled);
  Query copy{.at = at, .items = {{Finished({.form = Expr::Form::kStar, .at = at})}}};
  // The function reads the logs too, whatever query type is SET.
  copy.from =
      std::make_shared<const Source>(Source{.form = Source::Form::kFunction,
                                            .name = {{"hudi_query"}, at},
                                            .args = {MakeLiteral(at, Kind::kString, trial.location),
                                                     MakeLiteral(at, Kind::kString, "snapshot")}});
  create.query = std::make_shared<const Query>(std::move(copy));
  return false;
}

// Returns whether the table was overwritten in place, so that its entry is still to be saved.
bool Replace(CreateTable create, const TableEntry& old, const TableEntry& entry, Execution& run) {
  if (old.location != entry.location)
    Fail(create.table.at, "OR REPLACE cannot move the table from {}", old.location);
  TableEntry trial = entry;
  trial.location += ".parka-replacing";
  const StoragePtr folder = run.session.warehouse().Open(trial.location);
  const auto remove_trial = [&] {
    if (!Must(folder->List(".hoodie")).empty()) Must(DeleteTableFiles(*folder));
  };
  remove_trial();
  bool is_done = false;
  const Status prepared =
      Caught(run.at, [&] { is_done = PrepareReplacement(create, old, entry, trial, run); });
  if (prepared.ok() && !is_done) {
    create.replaces = false;
    const Status status = Caught(run.at, [&] {
      Execute(Drop{"TABLE", {{old.database, old.name}, run.at}}, run);
      Execute(create, run);
    });
    Must(Annotate(status, "the new table is kept at " + trial.location));
  }
  remove_trial();
  Must(prepared);
  return is_done;
}

// Those that the table keeps itself are left out.
void Register(TableEntry entry, Warehouse& warehouse) {
  if (entry.database.empty()) return;
  const TableConfig config = Must(LoadTableConfig(*warehouse.Open(entry.location))).value();
  std::erase_if(entry.properties, [&](const auto& property) {
    return IsKeptByTable(config, property.first, property.second);
  });
  warehouse.Save(entry);
}

}  // namespace

std::vector<ColumnDefinition> WithPartitionColumnsLast(std::vector<ColumnDefinition> columns,
                                                       const std::vector<Name>& partition_by) {
  for (const Name& name : partition_by) {
    const auto moved = std::ranges::stable_partition(columns, [&](const ColumnDefinition& column) {
      return !EqualsIgnoreCase(column.name, name.text());
    });
    if (moved.empty())
      Fail(name.at, "the partition column {} is not among the columns", name.text());
  }
  return columns;
}

FieldPtr FieldFor(const ColumnDefinition& column) {
  const TypePtr type = ArrowTypeOf(column.type);
  if (!type)
    Fail(column.at, "a table cannot hold the column {} of type {}", column.name,
         SparkName(column.type));
  if (IsMetaColumn(column.name))
    Fail(column.at, "{} is a meta column, which Hudi adds itself", column.name);
  if (column.dimension == 0) return arrow::field(column.name, type);
  return arrow::field(
      column.name, type,
      arrow::key_value_metadata({"hudi_type"}, {fmt::format("VECTOR({})", column.dimension)}));
}

StringMap WithFullNames(const StringMap& properties) {
  const StringMap short_names = {{"type", "hoodie.datasource.write.table.type"},
                                 {"primarykey", "hoodie.datasource.write.recordkey.field"},
                                 {"precombinefield", "hoodie.table.ordering.fields"},
                                 {"orderingfields", "hoodie.table.ordering.fields"},
                                 {"payloadclass", "hoodie.datasource.write.payload.class"},
                                 {"recordmergemode", "hoodie.record.merge.mode"},
                                 {"recordmergestrategyid", "hoodie.record.merge.strategy.id"}};
  StringMap full;
  for (auto [name, value] : properties) {
    const auto known = short_names.find(ToLower(name));
    const std::string& key = known == short_names.end() ? name : known->second;
    if (key.ends_with("table.type") && EqualsIgnoreCase(value, "cow")) value = "COPY_ON_WRITE";
    if (key.ends_with("table.type") && EqualsIgnoreCase(value, "mor")) value = "MERGE_ON_READ";
    if (key == "hoodie.datasource.write.operation" || Settings::IsSecret(key)) continue;
    if (full.emplace(key, value).first->second != value)
      Must(Invalid("{} is given twice, as '{}' and '{}'", key, full[key], value));
  }
  return full;
}

void Execute(const CreateTable& create, Execution& run) {
  if (!create.like.parts.empty()) return Execute(WithoutLike(create, run.session), run);
  if (create.format == "parquet") return CreateParquetTable(create, run);
  Warehouse& warehouse = run.session.warehouse();
  StringMap properties = WithFullNames(create.properties);
  const auto path = properties.extract("path");
  const std::string location = create.location.empty() && path ? path.mapped() : create.location;
  TableEntry entry = warehouse.Draft(create.table);
  const std::string usual_location = entry.location;
  if (!location.empty()) entry.location = Must(OpenStorage(location))->root();
  if (entry.database.empty() && entry.location != usual_location)
    Fail(create.table.at, "a table that is named by its path takes no LOCATION");
  const auto existing = warehouse.Find(create.table);
  const bool resumes =
      create.query &&
      !(existing && (existing->registered || existing->location != entry.location)) &&
      IsUnfilled(entry, run.session);
  const bool replaces = create.replaces && existing && !resumes && existing->is == entry.is;
  if (existing && !resumes && !replaces &&
      (existing->registered || location.empty() || entry.location != usual_location)) {
    if (create.if_absent) return;
    Must(AlreadyExists("there is already a {} {}", existing->noun(), create.table.text()),
         create.table.at);
  }
  entry.managed = location.empty();
  entry.comment = create.comment;
  entry.properties = std::move(properties);
  for (const ColumnDefinition& column : create.columns) {
    if (!column.comment.empty()) entry.column_comments[ToLower(column.name)] = column.comment;
  }
  if (replaces) {
    entry.registered = existing->registered;
    entry.managed = existing->managed;
    if (Replace(create, *existing, entry, run) && entry.registered) Register(entry, warehouse);
    return;
  }

  const StringMap declared = DeclaredSettings(create, entry, run.session);
  const StoragePtr storage = run.session.warehouse().Open(entry.location);
  const auto holds_other_files = [&] {
    return std::ranges::any_of(Must(storage->List("")),
                               [](const FileInfo& file) { return file.name != ".hoodie"; });
  };
  const bool begins = entry.managed && !entry.database.empty();
  if (!resumes && Must(LoadTableConfig(*storage))) {
    // Only a catalog can lack the name of a table in the usual place.
    if (entry.managed) {
      Fail(create.table.at, "there is already a table at {}; name that LOCATION to register it",
           entry.location);
    }
    Adopt(create, entry, declared, run.session);
  } else if (entry.managed && !resumes && holds_other_files()) {
    // Dropping the table would delete them.
    Fail(create.table.at, "the folder {} holds other files; name a LOCATION", entry.location);
  } else {
    if (begins) warehouse.MarkAsBegun(entry, true);
    const Status status = Caught(run.at, [&] { MakeTable(create, entry, declared, resumes, run); });
    if (begins && !status.ok() && !Is(status, ErrorKind::kOutcomeUnknown))
      warehouse.MarkAsBegun(entry, false);
    Must(status);
  }
  Register(entry, warehouse);
  if (begins) warehouse.MarkAsBegun(entry, false);
}

}  // namespace parka::sql
