// What Python asks of a table.

#include "call.h"
#include "engine/cluster_scan.h"
#include "engine/engine.h"
#include "expr/condition.h"
#include "job/cluster.h"

namespace parka::python {
namespace {

class HookedCluster final : public Cluster {
 public:
  explicit HookedCluster(Hooks& hooks) : hooks_(hooks) {}

  Result<std::vector<std::string>> StoreInput(const std::string& context) override {
    std::vector<std::string> results;
    PARKA_TRY(Catch([&] { results = hooks_.StoreInput(context); }));
    return results;
  }

  Result<std::vector<std::string>> Run(const PackedStage& stage) override {
    std::vector<std::string> results;
    PARKA_TRY(Catch([&] { results = hooks_.RunStage(stage.name, stage.context, stage.tasks); }));
    return results;
  }

 private:
  Hooks& hooks_;
};

// Null without an executor.
Result<ClusterPtr> ClusterOf(const Request& request) {
  const Json& executor = Child(request.fields, "executor");
  if (executor.is_null()) return ClusterPtr();
  const auto cluster = std::make_shared<HookedCluster>(request.hooks);
  const std::string memory = TextOf(executor, "task_memory");
  cluster->parallelism = std::max<int64_t>(1, NumberOf(executor, "parallelism"));
  cluster->task_memory = ParseBytes(memory).value_or(0);
  if (cluster->task_memory >= 1 << 20) return cluster;
  return Usage("task_memory needs a size of at least 1M, such as 512M or 2G, not {}", memory);
}

Result<TableCall> CallOf(const Request& request) {
  const StringMap entries = TextMapOf(Child(request.fields, "entries"));
  TableCall call{.operation = request.Text("do"),
                 .files = request.Texts("files"),
                 .rows = request.rows,
                 .input = InputOptionsOf(request),
                 .allow_empty = request.Flag("allow_empty"),
                 .job = JobRunOf(request),
                 .partitions = request.Texts("partitions"),
                 .avro_schema = request.Text("avro"),
                 .declares_types = request.Flag("declared"),
                 .as_of = request.Text("as_of"),
                 .archived = request.Flag("archived"),
                 .cluster = {request.Texts("sort_by"), request.Text("layout")},
                 .instant = request.Text("instant"),
                 .where = FilterFromJson(Child(request.fields, "where")),
                 .erase = {.error_tables = request.Texts("error_tables"),
                           .keeps_bad_records = request.Flag("keep_bad_records")},
                 .version = static_cast<int>(NumberOf(request.fields, "to")),
                 .index = request.Text("name"),
                 .index_columns = request.Texts("on"),
                 .settings = {entries.begin(), entries.end()},
                 .unset = request.Texts("unset")};
  for (const auto& [flag, step] : {std::pair{"dry_run", ServiceStep::kDryRun},
                                   {"schedule_only", ServiceStep::kScheduleOnly},
                                   {"execute_only", ServiceStep::kExecuteOnly}}) {
    if (request.Flag(flag) && std::exchange(call.step, step) != ServiceStep::kRun) {
      return Usage("dry_run, schedule_only and execute_only exclude one another");
    }
  }
  return call;
}

std::optional<int64_t> LimitOf(const Request& request) {
  if (Child(request.fields, "limit").is_null()) return std::nullopt;
  return NumberOf(request.fields, "limit");
}

Status AnswerRead(Request& request, const TableHandle& handle) {
  const ReadOptions options{.columns = request.Texts("columns"),
                            .where = FilterFromJson(Child(request.fields, "where")),
                            .as_of = request.Text("as_of"),
                            .since = request.Text("since"),
                            .until = request.Text("until"),
                            .read_optimized = request.Flag("read_optimized"),
                            .meta = request.Flag("meta"),
                            .cdc = request.Flag("cdc"),
                            .limit = LimitOf(request)};
  if (!handle.runtime()->cluster) {
    Session::State& session = request.session;
    PARKA_ASSIGN(session.read, handle.Pin(options));
    PARKA_ASSIGN(OrderedStreamPtr rows, session.read(options));
    session.read_options = options;
    session.read_schema = rows->schema();
    request.reply.rows = MakePinnedRows(std::move(rows), request.session);
    return Status::OK();
  }
  PARKA_ASSIGN(ScanJob job, PlanClusterScan(handle, options));
  request.reply.messages = std::move(job.tasks);
  request.reply.messages.insert(request.reply.messages.begin(), std::move(job.context));
  return request.AnswerRows(arrow::RecordBatchReader::Make({}, job.schema));
}

}  // namespace

InputOptions InputOptionsOf(const Request& request) {
  return {.evolve = request.Flag("evolve"),
          .format = request.Text("format"),
          .delimiter = request.Text("delimiter"),
          .encoding = request.Text("encoding"),
          .date_order = request.Text("date_order"),
          .decimal_mark = request.Text("decimal_mark"),
          .sanitize_names = request.Flag("sanitize_names"),
          .null_values = request.Texts("null_values"),
          .column_types = request.Texts("column_types"),
          .checks_column_types = true,
          .exact_text = request.Flag("exact_text"),
          .round_timestamps = request.Flag("round_timestamps")};
}

JobRun JobRunOf(const Request& request) {
  JobRun job{.name = request.Text("job"), .watermark = request.Text("watermark")};
  if (!Child(request.fields, "run").is_null()) job.run = NumberOf(request.fields, "run");
  return job;
}

Status AnswerNarrow(Request& request) {
  const Session::State& session = request.session;
  ReadOptions options = session.read_options;
  options.where = options.where && FilterFromJson(Child(request.fields, "where"));
  options.columns = request.Texts("columns");
  // To count rows, any column will do.
  const arrow::FieldVector& fields = session.read_schema->fields();
  if (options.columns.empty() && !fields.empty()) {
    const auto cheap = std::ranges::find_if(
        fields, [](const FieldPtr& field) { return arrow::is_primitive(field->type()->id()); });
    options.columns = {(cheap == fields.end() ? fields[0] : *cheap)->name()};
  }
  PARKA_ASSIGN(OrderedStreamPtr rows, session.read(options));
  request.reply.rows = MakePinnedRows(std::move(rows), session);
  return Status::OK();
}

Status AnswerTable(Request& request) {
  const std::string uri = request.Text("uri");
  const Options& options = request.session.options;
  PARKA_ASSIGN(const TableCall call, CallOf(request));
  if (call.operation == "create") return CreateFromCall(uri, call, options).status();
  const bool creates = request.Flag("creates");
  PARKA_ASSIGN(const ClusterPtr cluster, ClusterOf(request));
  PARKA_ASSIGN(const auto handle, Engine::OfProcess().Open(uri, options, creates, cluster));

  if (call.operation == "open") {
    request.Answer(handle->storage()->root());
    return handle->Load().status();
  }
  if (call.operation == "read") return AnswerRead(request, *handle);
  if (request.Flag("writes") && !call.rows) {
    // A wrong path or shape should not have to wait for the whole input.
    const Status found = handle->Load().status();
    if (!creates || !Is(found, ErrorKind::kNotFound)) PARKA_TRY(found);
  }
  PARKA_ASSIGN(const Outcome outcome, RunOperation(handle->AsTable(), call, options));
  request.Answer(JsonOf(outcome));
  // JSON cannot carry an Arrow schema, so an empty stream does.
  const auto* info = std::get_if<TableInfo>(&outcome);
  if (info == nullptr) return Status::OK();
  return request.AnswerRows(
      arrow::RecordBatchReader::Make({}, info->schema ? info->schema : arrow::schema({})));
}

}  // namespace parka::python
