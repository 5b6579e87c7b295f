#include "ingest/blueprint.h"

#include <fmt/ranges.h>
#include <cmath>
#include <filesystem>
#include "engine/table_shape.h"
#include "ingest/embedding/embedding_stage.h"
#include "ingest/postgres/jdbc_source.h"
#include "ingest/postgres/replication.h"
#include "ingest/recipe.h"
#include "ingest/sources/file_selection.h"
#include "ingest/stages.h"

namespace parka {
namespace {

enum class Transport { kFolder, kKafka, kTable, kPostgres, kJdbc };

struct SourceClass {
  std::string_view name;
  Transport transport;
  std::string_view format;
};

constexpr auto kSourceClasses = std::to_array<SourceClass>({
    {"JsonDFSSource", Transport::kFolder, "json"},
    {"CsvDFSSource", Transport::kFolder, "csv"},
    {"ParquetDFSSource", Transport::kFolder, "parquet"},
    {"AvroDFSSource", Transport::kFolder, "avro"},
    {"UnstructuredFileDFSSource", Transport::kFolder, "documents"},
    {"JsonKafkaSource", Transport::kKafka, "json"},
    {"AvroKafkaSource", Transport::kKafka, "avro"},
    {"PostgresDebeziumSource", Transport::kKafka, "debezium-postgres"},
    {"MysqlDebeziumSource", Transport::kKafka, "debezium-mysql"},
    {"HoodieIncrSource", Transport::kTable, ""},
});

// In the order of Operation.
constexpr auto kOperationNames = std::to_array<std::string_view>(
    {"upsert", "insert", "bulk_insert", "delete", "insert_overwrite_table", "insert_overwrite",
     "delete_partition"});

class Drafter {
 public:
  Drafter(IngestOptions options, Engine& engine, const postgres::Replica* replica = nullptr)
      : properties_(Properties::TakeFrom(options.options.settings)),
        engine_(engine),
        replica_(replica),
        plan_{.options = std::move(options)} {}

  Result<Blueprint> Run() {
    const Status status = Draft();
    PARKA_TRY(properties_.fault() & status);
    for (const std::string& key : properties_.Unread())
      plan_.table->runtime()->Warn("ignoring the unused setting " + key);
    return std::move(plan_);
  }

 private:
  Status Draft() {
    if (options_.table.empty()) return Usage("ingest needs a TABLE, or --target-base-path");
    PARKA_ASSIGN(plan_.storage, engine_.StorageAt(options_.table));
    PARKA_TRY(ChooseSource());
    PARKA_TRY(RecallSource());
    PARKA_TRY(OpenDatabase());
    PARKA_TRY(OpenTables());
    AddFormatSteps();
    PARKA_TRY(AddSteps());
    GuardDeletes();
    PARKA_TRY(CheckAdditions());
    PARKA_TRY(OpenSource());
    plan_.passes_deletes = properties_.OneOf("parka.source.deletes", "pass, skip") == "pass";
    const std::string scope = properties_.AnyOf("parka.source.key.scope", "table, partition");
    plan_.spans_partitions = scope == "table" || (scope.empty() && plan_.missing_values);
    if (auto& missing = plan_.missing_values)
      missing->null_arrays = properties_.OneOf("parka.debezium.null.arrays", "refuse, keep, null");
    plan_.sanitizes_names = properties_.Bool("~source.sanitize.invalid.schema.field.names");
    plan_.nulls_missing_columns = properties_.Bool("hoodie.write.set.null.for.missing.columns");
    // A database that restarts must not end its replication.
    const bool waits = replica_ != nullptr && options_.continuous;
    plan_.source_retries = properties_.Number("parka.source.retry.count", waits ? 300 : 3, 0);
    plan_.retry_seconds = properties_.Number("parka.source.retry.seconds", waits ? 2 : 30, 0);
    if (!properties_.Bool("parka.source.retry", waits)) plan_.source_retries = 0;
    // Every column that parka adds is nullable.
    properties_.Text("~schema.make.columns.nullable");
    if (!properties_.Bool("~checkpoint.force.skip")) return Status::OK();
    return Unsupported("committing without a checkpoint is not supported");
  }

  Status ChooseSource() {
    spec_ = {options_.source, ToLower(options_.format), options_.source_limit,
             !options_.source_class.empty(), properties_};
    if (spec_.format == "jsonl") spec_.format = "json";
    if (replica_ != nullptr) {
      transport_ = Transport::kPostgres;
      plan_.record.name = replica_->source_name;
      return Status::OK();
    }
    if (!options_.slot.empty()) return Usage("--slot needs --source postgresql://...");
    if (spec_.location.starts_with("jdbc:") || SimpleName(options_.source_class) == "JdbcSource") {
      transport_ = Transport::kJdbc;
      PARKA_ASSIGN(jdbc_, postgres::JdbcSource::Open(spec_, options_));
      plan_.record.name = jdbc_->name();
      return Status::OK();
    }
    if (!options_.source_tables.empty() || postgres::IsPostgresUri(spec_.location))
      return Usage(
          "--source-table and --source postgresql://... go together, without --source-class");
    if (spec_.by_class) {
      const auto* known =
          std::ranges::find(kSourceClasses, SimpleName(options_.source_class), &SourceClass::name);
      if (known == kSourceClasses.end())
        return Unsupported("the source {} is not supported", options_.source_class);
      transport_ = known->transport;
      spec_.format = known->format;
      if (transport_ == Transport::kKafka || !spec_.location.empty()) return Status::OK();
      return properties_
          .Required(transport_ == Transport::kTable ? "~source.hoodieincr.path"
                                                    : "~source.dfs.root")
          .Value(&spec_.location);
    }
    if (spec_.location.empty()) return Usage("ingest needs --source, or --source-class");
    if (spec_.format != "dms" &&
        std::ranges::count(kSourceClasses, spec_.format, &SourceClass::format) == 0)
      return Usage("there is no source format '{}'", spec_.format);
    if (spec_.location.starts_with("kafka://")) {
      transport_ = Transport::kKafka;
      return Status::OK();
    }
    PARKA_ASSIGN(const StoragePtr source, OpenStorage(spec_.location));
    PARKA_ASSIGN(const auto is_table, source->Stat(".hoodie/hoodie.properties"));
    if (is_table) transport_ = Transport::kTable;
    return Status::OK();
  }

  // The table's sources, with a handle of its own, since its shape is not settled yet.
  Result<StoredSources> LoadSources() {
    const Options plain{.threads = 1, .stop = options_.options.stop};
    PARKA_ASSIGN(const auto table, engine_.Open(options_.table, plain));
    spec_.runtime = table->runtime();
    const Result<TableDraft> target = table->Load();
    if (Is(target.status(), ErrorKind::kNotFound)) return StoredSources();
    PARKA_TRY(target.status());
    PARKA_ASSIGN(snapshot_, Snapshot::Latest(target->meta));
    return StoredSources::Find(snapshot_);
  }

  Status CheckNotMoved(const SourceRecord& other) const {
    std::error_code ignored;
    if (!other.name.starts_with('/') || std::filesystem::exists(other.name, ignored))
      return Status::OK();
    PARKA_ASSIGN(const bool is_same,
                 HoldsFilesOf(spec_.location, other.position,
                              {.runtime = spec_.runtime, .snapshot = snapshot_}));
    if (!is_same || !options_.ignore_checkpoint.empty()) return Status::OK();
    return Invalid(
        "{0} holds files that were read from {1}, which is gone; pass -c "
        "parka.source.moved.from={1} "
        "if it was moved, or --ignore-checkpoint TEXT to read them again",
        spec_.location, other.name);
  }

  Result<std::optional<size_t>> NumberIn(const StoredSources& stored) const {
    if (const auto number = stored.NumberOf(plan_.record)) return number;
    const std::string former = properties_.Text("parka.source.moved.from");
    if (!former.empty()) {
      PARKA_ASSIGN(const SourceRecord old, NameSource(former, *plan_.storage));
      if (const auto number = stored.NumberOf(old)) return number;
      return Invalid("the table has no source {}; `parka checkpoint` lists them", old.name);
    }
    if (transport_ == Transport::kKafka) return FindSameTopic(spec_, stored);
    if (replica_ != nullptr || jdbc_) {
      // A slot tells whether it is the same database. An incremental column cannot.
      const auto number = postgres::FindSameTable(plan_.record.name, stored);
      if (!number || !jdbc_) return number;
      if (!options_.ignore_checkpoint.empty()) return std::nullopt;
      return Invalid(
          "the table is fed from {0}; pass -c parka.source.moved.from={0} if this is that "
          "database, or "
          "--ignore-checkpoint TEXT if it is another",
          stored.records()[*number].name);
    }
    for (const SourceRecord& other : stored.records()) {
      const std::string& name = plan_.record.name;
      PARKA_TRY(CheckNotMoved(other));
      if (other.name.empty() || transport_ != Transport::kFolder ||
          (!name.starts_with(other.name + "/") && !other.name.starts_with(name + "/"))) {
        continue;
      }
      return Invalid(
          "{} feeds the table too, so the files that are in both would be read twice; name that "
          "folder as the source",
          other.name);
    }
    return std::nullopt;
  }

  // Fills in what the table remembers of the source.
  Status RecallSource() {
    PARKA_ASSIGN(const std::string location,
                 transport_ == Transport::kKafka ? KafkaLocation(spec_) : spec_.location);
    if (plan_.record.name.empty())
      PARKA_TRY(NameSource(location, *plan_.storage).Value(&plan_.record));
    PARKA_ASSIGN(const StoredSources stored, LoadSources());
    properties_.Text("parka.source.moved.from");
    PARKA_ASSIGN(const std::optional<size_t> number, NumberIn(stored));
    const SourceRecord before = number ? stored.records()[*number] : SourceRecord();
    plan_.former_name = before.name;
    stored_position_ = before.position;
    // Reading everything again is a way to ask for a change, too.
    const std::string& ignore = options_.ignore_checkpoint;
    plan_.reconfigures = options_.reconfigure || (!ignore.empty() && ignore != before.ignore);
    options_.format = spec_.format;
    if (number && !options_.reconfigure) RecallRecipe(before.recipe, options_, properties_);
    if (options_.format.empty() && options_.per_chunk) options_.format = "documents";
    spec_.format = options_.format;
    spec_.properties = properties_;
    PARKA_ASSIGN(plan_.record.recipe, RecipeOf(options_, properties_));
    const std::optional<size_t> known = number ? number : stored.NumberOf({});
    if (known && !options_.reconfigure && !ignore.empty() &&
        ignore != stored.records()[*known].ignore &&
        OperationOf(options_) == "insert_overwrite_table") {
      // That rebuilds the table once. Later rounds must not replace it with their few rows.
      plan_.record.recipe.erase(kOperationRecipe);
      for (const auto& [key, value] : before.recipe) {
        if (key == kOperationRecipe || key.starts_with("hoodie.datasource."))
          plan_.record.recipe[key] = value;
      }
    }
    if (!number || plan_.reconfigures) return Status::OK();
    PARKA_TRY(CheckSameOperation(before.recipe, OperationOf(options_),
                                 !snapshot_->meta().config().keys.key_fields.empty()));
    return CheckSameRecipe(before.recipe, plan_.record.recipe);
  }

  // A database tells a new table's key.
  Status OpenDatabase() {
    if (replica_ == nullptr && !jdbc_) return Status::OK();
    std::vector<std::string> key;
    PARKA_ASSIGN(plan_.source, jdbc_ ? jdbc_->Prepare(properties_, options_, key)
                                     : postgres::OpenReplica(*replica_, stored_position_,
                                                             properties_, options_, key));
    Options& table = options_.options;
    if (!snapshot_ && table.key.empty() &&
        !table.settings.contains("hoodie.datasource.write.recordkey.field")) {
      table.key = std::move(key);
    }
    return Status::OK();
  }

  // A copy of a table has its key, so that an update finds its row.
  Status AddShapeOfSource(const Settings& given) {
    if (!options_.operation.empty() || !options_.sql.empty() || !options_.transformers.empty() ||
        !options_.transformer_classes.empty()) {
      return Status::OK();
    }
    PARKA_ASSIGN(const StoragePtr storage, OpenStorage(spec_.location));
    PARKA_ASSIGN(const auto source, LoadTableConfig(*storage));
    if (!source || source->keys.key_fields.empty()) return Status::OK();
    Options& table = options_.options;
    table.key = source->keys.key_fields;
    if (given.Has("hoodie.datasource.write.partitionpath.field")) return Status::OK();
    // Its keys are unique only within their partitions, whose paths may be made from times.
    table.partition_by = PartitionFieldNames(source->keys);
    if (source->keys.type != KeyGeneratorType::kTimestamp &&
        source->keys.type != KeyGeneratorType::kCustom) {
      return Status::OK();
    }
    return Usage("a copy of {} needs a --key, or --op insert", spec_.location);
  }

  // What a new table's shape is, unless the user says otherwise.
  Status AddDefaultShape() {
    Options& table = options_.options;
    PARKA_ASSIGN(const auto exists, LoadTableConfig(*plan_.storage));
    PARKA_ASSIGN(const Settings given, SettingsOf(table, nullptr));
    const bool has_key = exists ? !exists->keys.key_fields.empty()
                                : given.Has("hoodie.datasource.write.recordkey.field");
    const std::string payload =
        spec_.format == "dms"                 ? "AWSDmsAvroPayload"
        : spec_.format == "debezium-postgres" ? "debezium.PostgresDebeziumAvroPayload"
        : spec_.format == "debezium-mysql"    ? "debezium.MySqlDebeziumAvroPayload"
                                              : "";
    if (!payload.empty() && !has_key && !spec_.by_class)
      return Usage("changes of a database need its --key");
    if (exists) return Status::OK();
    if (transport_ == Transport::kTable && !has_key) return AddShapeOfSource(given);
    const bool is_dms = spec_.format == "dms";
    const std::string own = given.Text("hoodie.datasource.write.payload.class");
    // DMS's payload class would ignore an ordering field.
    const bool merges_otherwise = own.empty()
                                      ? given.Has("hoodie.record.merge.mode") ||
                                            (is_dms && given.Has("hoodie.table.ordering.fields"))
                                      : !own.ends_with(payload);
    if (!payload.empty() && merges_otherwise) {
      table.settings.insert(
          {{"hoodie.payload.delete.field", is_dms ? kDmsOperation : kDebeziumOperation},
           {"hoodie.payload.delete.marker", is_dms ? "D" : "d"}});
    } else if (!payload.empty() && own.empty()) {
      table.settings["hoodie.datasource.write.payload.class"] =
          "org.apache.hudi.common.model." + payload;
    }
    if (spec_.format == "documents" && !has_key)
      table.key = SplitList(options_.per_chunk ? "path,chunk_id" : "path");
    return Status::OK();
  }

  void AddChunksToKey() {
    std::vector<std::string>& key = options_.options.key;
    if (!key.empty() && !IsAmong(kChunkIdColumn, key)) key.emplace_back(kChunkIdColumn);
    const auto set = options_.options.settings.find("hoodie.datasource.write.recordkey.field");
    if (set == options_.options.settings.end()) return;
    const std::vector<std::string> fields = SplitList(set->second);
    if (!fields.empty() && !IsAmong(kChunkIdColumn, fields))
      set->second += std::string(",") + kChunkIdColumn;
  }

  Status CheckAdditions() const {
    const double share = options_.max_bad_share.value_or(0);
    if (std::isnan(share) || share < 0 || share > 1)
      return Usage("--max-bad-share is from 0 to 1, or from 0% to 100%");
    if (share > 0 && !plan_.errors)
      return Usage("--max-bad-share needs an --error-table for the bad records that it lets pass");
    if (!options_.source_file_column.empty() &&
        (transport_ != Transport::kFolder || spec_.format == "documents" ||
         spec_.changes == SourceSpec::Changes::kDebezium)) {
      return Unsupported(
          "--source-file-column needs a folder of rows, and not documents or Debezium's events");
    }
    if (options_.chunk_column.empty()) return Status::OK();
    if (options_.per_chunk) return Usage("--chunk-column and --per-chunk exclude one another");
    if (plan_.missing_values ||
        (transport_ != Transport::kFolder && transport_ != Transport::kKafka &&
         transport_ != Transport::kTable)) {
      return Unsupported(
          "--chunk-column is not supported for the changes of a database; ingest them into a "
          "table, and make the chunks from that");
    }
    const Settings& settings = plan_.settings;
    // Each of these would take some of a row's chunks for another version's.
    if (plan_.operation == Operation::kDelete ||
        settings.Bool("hoodie.datasource.write.insert.drop.duplicates") ||
        settings.Bool("hoodie.combine.before.insert") ||
        EqualsIgnoreCase(settings.Text("hoodie.datasource.insert.dup.policy"), "drop")) {
      return Unsupported(
          "--chunk-column is not supported with --op delete, or with dropping duplicates");
    }
    return Status::OK();
  }

  Status AddChunking() {
    if (options_.per_chunk) AddStep(ExplodeChunks, true);
    if (options_.chunk_column.empty()) return Status::OK();
    PARKA_ASSIGN(Stage stage, ChunkStage(options_.chunk_column, properties_, plan_.settings));
    AddStep(std::move(stage));
    return Status::OK();
  }

  Status OpenTables() {
    PARKA_TRY(AddDefaultShape());
    if (!options_.chunk_column.empty()) AddChunksToKey();
    PARKA_ASSIGN(plan_.settings, SettingsOf(options_.options, nullptr));
    PARKA_ASSIGN(plan_.table, engine_.Open(options_.table, options_.options, /*creates=*/true));
    if (!options_.operation.empty()) {
      const auto* known = std::ranges::find(kOperationNames, OperationOf(options_));
      if (known == kOperationNames.end())
        return Usage("--op is one of {}", fmt::join(kOperationNames, ", "));
      plan_.operation = static_cast<Operation>(known - kOperationNames.begin());
    }
    if (properties_.Bool("hoodie.errortable.enable") && options_.error_table.empty()) {
      PARKA_ASSIGN(options_.error_table, properties_.Required("hoodie.errortable.base.path"));
    }
    if (options_.error_table.empty()) return Status::OK();
    PARKA_ASSIGN(const StoragePtr errors, OpenStorage(options_.error_table));
    if (plan_.storage->RelativePath(errors->root()))
      return Usage("the error table must be outside the table");
    plan_.errors_root = errors->root();
    Options own = RunningOptions(options_.options);
    own.key = {"id"};
    PARKA_ASSIGN(plan_.errors, Table::OpenOrCreate(options_.error_table, own));
    return Status::OK();
  }

  void AddFormatSteps() {
    if (spec_.format == "dms") {
      spec_.format = "";
      delete_marker_ = kDmsOperation;
      AddDms();
    } else if (spec_.format.starts_with("debezium-")) {
      delete_marker_ = kDebeziumOperation;
      AddDebezium(spec_.format.ends_with("mysql"));
      spec_.format = transport_ != Transport::kKafka                   ? ""
                     : properties_.Text("schema.registry.url").empty() ? "json"
                                                                       : "avro";
    }
  }

  void AddDms() {
    if (plan_.steps.empty()) spec_.changes = SourceSpec::Changes::kDms;
    AddStep(AddDmsOperation);
    plan_.missing_values.emplace();
  }

  void AddDebezium(bool is_mysql) {
    if (plan_.steps.empty()) spec_.changes = SourceSpec::Changes::kDebezium;
    AddStep(DebeziumStage(is_mysql));
    plan_.missing_values = {.is_postgres = !is_mysql};
  }

  void GuardDeletes() {
    if (delete_marker_.empty()) return;
    auto [before, after] = DatabaseDeleteStages(delete_marker_);
    plan_.steps.insert(std::ranges::find_if(plan_.steps, &Blueprint::Step::embeds),
                       {std::move(after)});
    plan_.steps.insert(plan_.steps.begin() + 1, {std::move(before)});
  }

  Status OpenSource() {
    spec_.runtime = plan_.table->runtime();
    spec_.is_reshaped = plan_.reshapes;
    spec_.file_column = options_.source_file_column;
    PARKA_ASSIGN(plan_.schemas,
                 SchemaProvider::Open(options_.schema_provider_class, properties_, spec_.runtime));
    spec_.schemas = plan_.schemas;
    if (plan_.source) return Status::OK();
    if (transport_ == Transport::kKafka) return OpenKafkaSource(spec_).Value(&plan_.source);
    PARKA_ASSIGN(const StoragePtr source, OpenStorage(spec_.location));
    if (source->root() == plan_.storage->root()) return Usage("the table cannot be its own source");
    if (transport_ == Transport::kTable)
      return OpenTableSource(spec_, options_.options).Value(&plan_.source);
    for (const std::string& table : {options_.table, options_.error_table}) {
      if (table.empty()) continue;
      PARKA_ASSIGN(const StoragePtr inner, OpenStorage(table));
      if (source->RelativePath(inner->root()))
        return Usage("{} must be outside the source folder", table);
    }
    if (source->traits().is_file_system && !std::filesystem::is_directory(source->root()))
      return NotFound("the source {} is not a folder", spec_.location);
    return (spec_.format == "documents" ? OpenDocumentSource : OpenFolderSource)(spec_, *source)
        .Value(&plan_.source);
  }

  void AddStep(Stage stage, bool is_users = false) {
    plan_.steps.push_back({std::move(stage), is_users});
    plan_.reshapes = true;
  }

  Status AddSql(const std::string& script) {
    PARKA_ASSIGN(Stage stage, SqlStage(script, options_.options));
    AddStep(std::move(stage), true);
    plan_.combines_rows |= CombinesRows(script);
    return Status::OK();
  }

  Status AddEmbedding(const Properties& properties, bool is_last) {
    if (!plan_.vector_column.empty())
      return Unsupported("embedding twice in one pipeline is not supported");
    PARKA_TRY(AddChunking());
    PARKA_ASSIGN(Stage stage,
                 EmbeddingStage(options_, properties, plan_.table->runtime(), is_last));
    plan_.steps.push_back({.run = std::move(stage), .embeds = true});
    plan_.vector_column = VectorColumnOf(properties);
    return Status::OK();
  }

  // "id:Class" reads the settings that end in ".id" first.
  Status AddClass(const std::string& entry, bool is_last) {
    const size_t colon = entry.find(':');
    const std::string full_name = entry.substr(colon + 1);
    const Properties properties =
        colon == entry.npos ? properties_ : properties_.For(entry.substr(0, colon));
    const std::string name = SimpleName(full_name);
    if (const auto own = FindTransformer(full_name)) {
      AddStep(UserStage(own), true);
    } else if (name == "SqlQueryBasedTransformer") {
      PARKA_ASSIGN(const std::string query, properties.Required("~transformer.sql"));
      return AddSql(query);
    } else if (name == "SqlFileBasedTransformer") {
      PARKA_ASSIGN(const std::string file, properties.Required("~transformer.sql.file"));
      PARKA_ASSIGN(const std::string script, ReadSmallFile(file));
      return AddSql(script);
    } else if (name == "EmbeddingTransformer") {
      return AddEmbedding(properties, is_last);
    } else if (name == "FlatteningTransformer") {
      AddStep(FlattenStructs);
    } else if (name == "AWSDmsTransformer") {
      AddDms();
    } else if (name == "PostgresDebeziumTransformer" || name == "MysqlDebeziumTransformer") {
      AddDebezium(name[0] == 'M');
    } else {
      return Unsupported(
          "the transformer {} is JVM code; register a native one under that name with "
          "parka::RegisterTransformer",
          full_name);
    }
    return Status::OK();
  }

  Status AddSteps() {
    for (const std::string& entry : options_.transformer_classes) {
      PARKA_TRY(AddClass(entry, &entry == &options_.transformer_classes.back() &&
                                    options_.sql.empty() && options_.transformers.empty()));
    }
    if (!options_.sql.empty()) PARKA_TRY(AddSql(options_.sql));
    for (const auto& transformer : options_.transformers) AddStep(UserStage(transformer), true);
    if (!plan_.vector_column.empty()) return Status::OK();
    if (AsksForEmbedding(options_)) return AddEmbedding(properties_, true);
    return AddChunking();
  }

  Properties properties_;
  Engine& engine_;
  const postgres::Replica* replica_;
  std::shared_ptr<postgres::JdbcSource> jdbc_;
  SourcePosition stored_position_;
  Blueprint plan_;
  IngestOptions& options_ = plan_.options;
  Transport transport_ = Transport::kFolder;
  SourceSpec spec_;
  SnapshotPtr snapshot_;
  /// The column that marks a delete, in the changes of a database.
  std::string delete_marker_;
};

}  // namespace

Result<Blueprint> Blueprint::Draw(IngestOptions options, Engine& engine) {
  return Drafter(std::move(options), engine).Run();
}

Result<std::vector<Blueprint>> Blueprint::DrawAll(const IngestOptions& options) {
  std::vector<Blueprint> plans;
  if (!postgres::IsPostgresUri(options.source) || !options.source_class.empty()) {
    PARKA_ASSIGN(plans.emplace_back(), Draw(options));
    return plans;
  }
  PARKA_ASSIGN(const auto replicas, postgres::PlanReplicas(options));
  for (const postgres::Replica& replica : replicas) {
    IngestOptions own = options;
    own.table = replica.target;
    PARKA_ASSIGN(plans.emplace_back(),
                 Drafter(std::move(own), Engine::OfProcess(), &replica).Run());
  }
  return plans;
}

}  // namespace parka
