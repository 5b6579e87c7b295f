#include "job/worker.h"

#include "job/context.h"
#include "job/job.h"
#include "job/parcels.h"
#include "job/stored_input.h"
#include "timeline/committed_schema.h"

namespace parka {

struct Worker::State {
  StageContext context;
  StoragePtr storage;
  TableState table;
  SnapshotPtr snapshot;
  std::vector<SchemaPtr> shuffles;
  BoundStage stage;

  /// Reads nothing.
  Result<TableSchemaPtr> OpenTable() {
    // With one thread and the driver's memory limit, every attempt at a task writes the same bytes.
    const Options options{
        .threads = 1, .memory_bytes = context.memory, .on_warning = [](const std::string& message) {
          fmt::print(stderr, "parka: warning: {}\n", message);
        }};
    PARKA_ASSIGN(RuntimePtr runtime, MakeRuntime(options, SystemHost()));
    PARKA_ASSIGN(TableConfig config, ParseTableConfig(context.properties));
    PARKA_ASSIGN(table.settings, Settings::Parse(context.settings, nullptr));
    table.merge = ResolveMergeSpec(config, table.settings);
    ApplySettings(table.settings, config);
    config.keys = context.keys;
    config.zone = context.zone;
    table.meta = std::make_shared<MetaClient>(storage, std::move(runtime), std::move(config));
    snapshot = Snapshot::Seeing(table.meta, context.visibility);
    if (context.schema.empty()) return nullptr;
    SchemaHistoryPtr history;
    if (context.history) {
      PARKA_ASSIGN(SchemaHistory parsed, SchemaHistory::Parse(*context.history));
      history = std::make_shared<SchemaHistory>(std::move(parsed));
    }
    PARKA_ASSIGN(const AvroSchemaPtr record, ParseAvroSchema(context.schema));
    return SchemaOfTable(table.config(), record, std::move(history));
  }
};

Result<std::unique_ptr<Worker>> Worker::Parse(std::string_view context) {
  const Json message = UnpackMessage(context);
  if (const Json& release = message.front(); release != PARKA_VERSION) {
    return Unsupported("the driver has parka {}, and this worker {}", release.dump(),
                       PARKA_VERSION);
  }
  auto worker = std::make_unique<Worker>();
  State& state = *(worker->state_ = std::make_shared<State>());
  ReadMessage(message, state.context);
  const StageContext& told = state.context;
  PARKA_ASSIGN(state.storage, OpenStorage(told.uri));
  if (told.kind.empty()) return worker;

  PARKA_ASSIGN(TableSchemaPtr schema, state.OpenTable());
  for (const std::string& packed : told.shuffles) {
    PARKA_ASSIGN(state.shuffles.emplace_back(),
                 packed.empty() ? SchemaPtr() : UnpackSchema(packed));
  }
  const JobTable table{state.table, *state.snapshot, std::move(schema),
                       AttemptFiles(state.storage, told.fence, told.instant), told.fence};
  PARKA_ASSIGN(state.stage, StageBinders().at(told.kind)(table, told.stage));
  return worker;
}

Result<std::string> Worker::Store(arrow::RecordBatchReader& rows) const {
  const StageContext& context = state_->context;
  if (!context.kind.empty()) return Usage("this context stores no input");
  return StoreInputPart(*state_->storage, context.folder, context.memory / 16, rows);
}

Result<std::string> Worker::Run(std::string_view task) const {
  if (!state_->stage.run) return Usage("this context belongs to no stage");
  const StageContext& context = state_->context;
  PARKA_TRY(CheckJobRuns(*state_->storage, context.fence.empty() ? context.folder : context.fence));
  const RuntimePtr& runtime = state_->table.meta->shared_runtime();
  std::vector<ShufflePtr> shuffles;
  for (const SchemaPtr& schema : state_->shuffles) {
    shuffles.push_back(schema ? std::make_shared<Shuffle>(runtime, schema) : nullptr);
  }
  const Json share = UnpackMessage(task);
  ReceiveParcels(state_->storage, context.folder, FromMessage<std::vector<Parcels>>(share.at(1)),
                 shuffles);
  PARKA_ASSIGN(Json report, state_->stage.run(share.at(0), shuffles));
  PARKA_ASSIGN(
      const std::vector<Parcels> sent,
      SendParcels(*state_->storage, context.folder, runtime->memory->task_bytes(), shuffles));
  return PackMessage(Json::array({std::move(report), ToMessage(sent)}));
}

Result<std::shared_ptr<arrow::RecordBatchReader>> Worker::Scan(std::string_view task) const {
  if (!state_->stage.scan) return Usage("this context belongs to no scan");
  return state_->stage.scan(UnpackMessage(task));
}

std::string DescribeTask(std::string_view task) {
  return UnpackMessage(task).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace parka
