#include "write/input_buffer.h"

#include <arrow/api.h>

#include "base/system_memory.h"
#include "keys/column_view.h"
#include "metadata/index_catalog.h"
#include "timeline/committed_schema.h"
#include "write/row_loading.h"

namespace parka {
namespace {

Result<LoadingRows::Report> LoadStored(Job& job, const JobTable& table, const LoadingRows& stage,
                                       const StoredInput& input) {
  PARKA_ASSIGN(auto reports, job.Run(table, stage, input.files));
  LoadingRows::Report total;
  for (const LoadingRows::Report& report : reports) AddTo(total, report);
  return total;
}

}  // namespace

RowSource::RowSource(std::shared_ptr<const StoredInput> input)
    : schema(input->schema), stored(std::move(input)) {}

Status InputBuffer::ChooseSchema(const TableState& target, const Snapshot& snapshot,
                                 const WriteRequest& request) {
  const TableConfig& config = snapshot.meta().config();
  PARKA_ASSIGN(table_schema_, snapshot.Schema());
  schema = table_schema_;
  if (input_schema_->num_fields() == 0 || request.operation == Operation::kDelete) {
    return schema ? Status::OK() : Invalid("the table has no schema yet");
  }
  if (!table_schema_) {
    PARKA_ASSIGN(schema, InferTableSchema(*input_schema_, config.name));
    return SchemaOfTable(config, schema->avro, nullptr).Value(&schema);
  }
  PARKA_ASSIGN(choice_,
               SchemaChoice::Make(target, snapshot, table_schema_, input_schema_, request));
  if (request.operation == Operation::kUpsert && !target.settings.Bool(kNullsMissingKey)) {
    tag_policy.kept = choice_->evolution().absent;
    std::erase(tag_policy.kept, "_hoodie_is_deleted");
  }
  return TakeChosenSchema(config);
}

Status InputBuffer::TakeChosenSchema(const TableConfig& config) {
  schema = choice_->evolution().schema;
  rewrites_all = choice_->evolution().rewrite_all;
  if (!changes_schema()) return Status::OK();
  PARKA_ASSIGN(schema, SchemaOfTable(config, schema->avro, table_schema_->history));
  return CheckCanRecord(*table_schema_, *schema);
}

Status InputBuffer::ChoosePolicy(const TableState& target, const WriteRequest& request) {
  const Settings& settings = target.settings;
  const bool has_key = !target.config().keys.key_fields.empty();
  const std::string duplicates = settings.Bool("hoodie.datasource.write.insert.drop.duplicates")
                                     ? "drop"
                                     : settings.Text("hoodie.datasource.insert.dup.policy");
  tag_policy.moves_rows =
      request.spans_partitions || (target.has_global_index() && target.moves_rows());
  if (request.operation == Operation::kUpsert) {
    if (!has_key && !request.compute_rows) {
      return Invalid(
          "an upsert needs a key: pass --key for a new table, or use insert on a table "
          "whose keys are generated");
    }
    looks_keys_up = true;
  } else if (request.operation == Operation::kDelete) {
    looks_keys_up = true;
    tag_policy.on_stored = OnStoredKey::kDelete;
  } else if (Appends(request.operation) && duplicates != "none" && has_key) {
    looks_keys_up = true;
    tag_policy.on_stored = duplicates == "drop" ? OnStoredKey::kDrop : OnStoredKey::kFail;
  }
  merges_keys_ = looks_keys_up || (has_key && settings.Bool("hoodie.combine.before.insert"));
  return merges_keys_ ? target.merge.refusal : Status::OK();
}

Status InputBuffer::Fill(const TableState& target, const Snapshot& snapshot,
                         const WriteRequest& request, const SchemaPtr& fed, const Feed& feed) {
  properties_ = target.config().properties;
  settings_ = target.settings.given();
  if (stored_) job = Job(target.runtime().cluster);
  PARKA_ASSIGN(buckets, ResolveBuckets(snapshot, target.settings));
  PARKA_TRY(ChoosePolicy(target, request));
  PARKA_TRY(ChooseSchema(target, snapshot, request));
  PARKA_ASSIGN(rule, MergeRule::Bind(target.merge, schema->arrow));
  const RuntimePtr& runtime = target.meta->shared_runtime();
  appended = std::make_shared<Shuffle>(runtime, KeyedRowSchema(*schema->arrow));
  if (input_schema_->num_fields() == 0) return Status::OK();

  const bool deletes = request.operation == Operation::kDelete;
  PARKA_TRY(target.config().keys_refusal);
  const KeySpec& keys = target.config().keys;
  PARKA_ASSIGN(const RowPreparer preparer, RowPreparer::Make(fed, rule, keys, deletes));
  appended = std::make_shared<Shuffle>(runtime, preparer.row_schema());
  if (!deletes) tag_policy.keys = preparer.partition_generator();

  const bool names_files = fed->GetFieldIndex(kFileGroupColumn) >= 0;
  // In doubt, keys are looked for in every partition, and must turn up in none but their own.
  const bool doubts = merges_keys_ && !target.partition_doubt.empty() &&
                      preparer.knows_partitions() && !names_files && !request.spans_partitions;
  if (doubts) {
    tag_policy.partition_doubt = target.partition_doubt;
    tag_policy.moves_rows = !target.has_global_index();
  }
  const bool global = target.has_global_index() || request.spans_partitions || doubts;
  const bool scoped = preparer.knows_partitions() && (!global || names_files);

  LoadingRows stage{.deletes = deletes,
                    .knows_partitions = preparer.knows_partitions(),
                    .width = preparer.row_schema()->num_fields(),
                    .checks = choice_ ? choice_->checks() : RowChecks(),
                    .placement = {buckets},
                    .meta = target.meta,
                    .rule = rule};
  LoadingRows::Report loaded;
  if (job.is_local()) {
    ShardLoader loader(runtime, appended->schema(), scoped);
    if (merges_keys_) stage.loader = &loader;
    stage.buffered = appended;
    PARKA_ASSIGN(loaded, stage.Load(preparer, feed, 0, request, partitions));
    if (merges_keys_) {
      PARKA_ASSIGN(sharded, loader.Finish());
    }
  } else {
    // Workers must agree on the partitions' ids and the number of shards, so a first pass counts.
    const JobTable table{target, snapshot, schema};
    PARKA_ASSIGN(loaded, LoadStored(job, table, stage, *stored_));
    for (const std::string& path : loaded.paths) partitions.IdOf(path);
    stage.known_paths = partitions.All();
    if (merges_keys_) {
      const int64_t fitting = 1 + (loaded.size.bytes / (job.task_bytes() / 2));
      stage.sharded = {appended, std::max(job.parallelism(), fitting), scoped};
      sharded = stage.sharded;
    } else {
      stage.buffered = appended;
    }
    PARKA_ASSIGN(loaded, LoadStored(job, table, stage, *stored_));
  }
  if (merges_keys_) appended = nullptr;
  rows = loaded.size.rows;
  constexpr int64_t kManyRows = 1 << 20;
  if (rows >= kManyRows) ReturnFreedMemory();
  if (choice_) {
    PARKA_TRY(choice_->Finish(loaded.found, target, snapshot));
    PARKA_TRY(TakeChosenSchema(target.config()));
  }

  for (const auto& [path, id] : partitions.All()) paths.push_back(path);
  for (size_t i = 0; schema->without_partition_columns && !deletes && i < paths.size(); ++i) {
    PARKA_TRY(ColumnView(*schema, keys, paths[i], "").CheckPathKeepsValues());
  }
  if (loaded.marked_deleted > 0) {
    runtime->Warn(fmt::format("left out {} rows marked as deleted; only an upsert applies them",
                              loaded.marked_deleted));
  }
  return Status::OK();
}

Result<std::unique_ptr<InputBuffer>> InputBuffer::Read(const TableState& target,
                                                       const Snapshot& snapshot,
                                                       const WriteRequest& request,
                                                       const RowSource& source) {
  arrow::FieldVector declared = source.schema->fields();
  std::erase_if(declared, [&](const FieldPtr& field) {
    return field->name() == kPurgeColumn ||
           (request.compute_rows && field->name().starts_with('#'));
  });
  auto buffer = std::make_unique<InputBuffer>();
  buffer->input_schema_ = arrow::schema(std::move(declared));
  buffer->stored_ = source.stored;
  PARKA_TRY(buffer->Fill(target, snapshot, request, source.schema, [&](const BatchVisitor& visit) {
    while (true) {
      PARKA_TRY(target.runtime().CheckStop());
      PARKA_ASSIGN(const BatchPtr batch, source.stream->Next());
      if (!batch) return Status::OK();
      if (!batch->schema()->Equals(*source.schema)) {
        return Invalid("a batch does not have its stream's schema");
      }
      PARKA_TRY(visit(batch));
    }
  }));
  return buffer;
}

Result<bool> InputBuffer::Fits(const TableState& target, const Snapshot& snapshot) const {
  if (target.settings.given() != settings_ || (choice_ && !choice_->HoldsFor(snapshot)))
    return false;
  if (!SameButForIndexes(snapshot.meta().config().properties, properties_)) return false;
  PARKA_ASSIGN(const TableSchemaPtr now, snapshot.Schema());
  return IsSameSchema(now, table_schema_);
}

Result<std::unique_ptr<InputBuffer>> InputBuffer::Reread(const TableState& target,
                                                         const Snapshot& snapshot,
                                                         const WriteRequest& request) const {
  if (stored_) return Read(target, snapshot, request, RowSource(stored_));
  // The input's own columns, as they were converted, with the key and path for a delete by those.
  const Shuffle& held = sharded ? *sharded->rows : *appended;
  std::vector<int> columns;
  arrow::FieldVector fields;
  for (int column = 0; column < schema->arrow->num_fields(); ++column) {
    if (FindColumn(*input_schema_, schema->arrow->field(column)->name()) < 0) continue;
    columns.push_back(column);
    fields.push_back(schema->arrow->field(column));
  }
  if (const int purge = held.schema()->GetFieldIndex(kPurgeColumn); purge >= 0) {
    columns.push_back(purge);
    fields.push_back(held.schema()->field(purge));
  }
  for (const MetaColumn meta : {kRecordKey, kPartitionPath}) {
    const std::string name(kMetaColumnNames[meta]);
    if (FindColumn(*input_schema_, name) >= 0) fields.push_back(arrow::field(name, arrow::utf8()));
  }
  const SchemaPtr fed = arrow::schema(std::move(fields));
  std::map<int32_t, std::string> path_of_id;
  for (const auto& [path, id] : partitions.All()) path_of_id[id] = path;

  const auto restore = [&](const arrow::RecordBatch& batch) -> Result<BatchPtr> {
    arrow::ArrayVector arrays;
    for (const int column : columns) arrays.push_back(batch.column(column));
    if (FindColumn(*fed, kMetaColumnNames[kRecordKey]) >= 0) {
      arrays.push_back(batch.column(KeyColumnOf(batch)));
    }
    if (std::ssize(arrays) < fed->num_fields()) {
      arrow::StringBuilder texts;
      for (const int32_t id : ValuesOf<int32_t>(batch, PartitionColumnOf(batch))) {
        PARKA_TRY(texts.Append(path_of_id[id]));
      }
      PARKA_ASSIGN(arrays.emplace_back(), texts.Finish());
    }
    return arrow::RecordBatch::Make(fed, batch.num_rows(), std::move(arrays));
  };
  WriteRequest unnumbered = request;
  unnumbered.reject = nullptr;
  unnumbered.options.describe_row = [](int64_t) {
    return "after another writer changed the table";
  };
  auto buffer = std::make_unique<InputBuffer>();
  buffer->input_schema_ = input_schema_;
  PARKA_TRY(buffer->Fill(target, snapshot, unnumbered, fed, [&](const BatchVisitor& visit) {
    for (const Shuffle::Bucket bucket : held.Buckets()) {
      PARKA_TRY(held.Read(bucket, [&](const BatchPtr& batch) {
        PARKA_ASSIGN(const BatchPtr input, restore(*batch));
        return visit(input);
      }));
    }
    return Status::OK();
  }));
  return buffer;
}

}  // namespace parka
