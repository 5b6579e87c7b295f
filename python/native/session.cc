// Sessions, SQL and workers.

#include <arrow/c/bridge.h>
#include <unistd.h>

#include <filesystem>

#include "call.h"
#include "cli/row_output.h"
#include "expr/condition.h"
#include "job/worker.h"
#include "storage/local_file.h"

namespace parka::python {
namespace {

// Runs work that may fail in either way, and throws only Failures.
auto Must(const auto& work) {
  auto result = GuardedResult(work);
  Raise(result.status());
  return std::move(result).ValueUnsafe();
}

// Python writes some values that JSON does not have.
Result<Json> ParseFields(const std::string& text) {
  Json fields = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (fields.is_object()) return fields;
  return Invalid("an argument holds a number that is not finite, or text that is not Unicode");
}

Status ReadOptionsInto(const std::string& text, Options& options) {
  PARKA_ASSIGN(const Json fields, ParseFields(text));
  options.key = TextsOf(Child(fields, "key"));
  options.order_by = TextsOf(Child(fields, "order_by"));
  options.partition_by = TextsOf(Child(fields, "partition_by"));
  if (const std::string type = TextOf(fields, "type"); !type.empty()) {
    if (type != "cow" && type != "mor") return Usage("type must be cow or mor, not {}", type);
    options.type = type == "cow" ? TableType::kCopyOnWrite : TableType::kMergeOnRead;
  }
  if (const int64_t version = NumberOf(fields, "table_version")) options.table_version = version;
  for (auto& [key, value] : TextMapOf(Child(fields, "settings"))) options.settings[key] = value;
  options.catalog = TextOf(fields, "catalog");
  options.database = TextOf(fields, "database");
  options.threads = static_cast<int>(NumberOf(fields, "threads"));
  options.spill_folder = TextOf(fields, "spill_dir");
  const std::string memory = TextOf(fields, "memory");
  options.memory_bytes = ParseBytes(memory).value_or(0);
  if (memory.empty() || options.memory_bytes >= 1 << 20) return Status::OK();
  return Usage("memory needs a size of at least 1M, such as 512M or 2G, not {}", memory);
}

void Listen(const std::shared_ptr<Session::State::Listener>& listener, Options& options) {
  // A hook that fails stops the call itself.
  options.on_warning = [listener](const std::string& message) {
    const std::lock_guard lock(listener->mutex);
    if (listener->hooks == nullptr) return fmt::print(stderr, "parka: warning: {}\n", message);
    std::ignore = Catch([&] { listener->hooks->Warn(message); });
  };
  options.on_progress = [listener](const std::string& stage, int64_t done, int64_t total) {
    const auto now = std::chrono::steady_clock::now();
    const std::lock_guard lock(listener->mutex);
    if (listener->hooks == nullptr || (now < listener->next_progress && done != total)) return;
    listener->next_progress = now + std::chrono::milliseconds(100);
    std::ignore = Catch([&] { listener->hooks->Progress(stage, done, total); });
  };
}

Status AnswerSql(Request& request) {
  std::optional<SqlSession>& sql = request.session.sql;
  if (!sql) {
    PARKA_ASSIGN(sql, SqlSession::Open(request.Text("warehouse"), request.session.options));
  }
  const JobRun job = JobRunOf(request);
  KeepLastRows(request.session);
  const SqlStatement one{.text = request.Text("script"),
                         .where = FilterFromJson(Child(request.fields, "where"))};
  PARKA_ASSIGN(const SqlResult result,
               request.Flag("one") ? sql->Execute(one, job) : sql->Run(one.text, job));
  request.Answer({{"statement", result.statement},
                  {"write", result.write ? JsonOf(*result.write) : JsonLine()}});
  return request.AnswerRows(result.rows ? result.rows
                                        : arrow::RecordBatchReader::Make({}, arrow::schema({})));
}

Status AnswerScratch(Request& request) {
  const std::string parent = request.session.SpillFolder();
  std::string path = std::filesystem::absolute(JoinPath(parent, "parka-XXXXXX")).string();
  if (mkdtemp(path.data()) == nullptr) return DiskError("create", path, errno);
  const auto remove = [owner = getpid()](const std::string* folder) {
    std::error_code ignored;
    if (getpid() == owner) std::filesystem::remove_all(*folder, ignored);
    delete folder;
  };
  request.session.scratch = {new std::string(path), remove};
  request.Answer(path);
  return Status::OK();
}

Status AnswerRequest(Request& request) {
  const std::string job = request.Text("do");
  if (job == "sql") return AnswerSql(request);
  if (job == "narrow") return AnswerNarrow(request);
  if (job == "head") return AnswerHead(request);
  if (job == "next") return AnswerNext(request);
  if (job == "count") return AnswerCount(request);
  if (job == "preview") return AnswerPreview(request);
  if (job == "metadata") return AnswerMetadata(request);
  if (job == "ingest") return AnswerIngest(request);
  if (job == "checkpoint") return AnswerCheckpoint(request);
  if (job == "slot") return AnswerSlot(request);
  if (job == "search") return AnswerSearch(request);
  if (job == "scratch") return AnswerScratch(request);
  if (job == "save") return WriteRows(*request.rows, "", request.Text("path")).status();
  return AnswerTable(request);
}

}  // namespace

void Raise(const Status& status) {
  if (!status.ok()) throw Failure(static_cast<int>(KindOf(status)), status.message());
}

Status Catch(const std::function<void()>& hook) {
  try {
    hook();
    return Status::OK();
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    return MakeError(static_cast<ErrorKind>(failure.kind), "{}", fmt::make_format_args(message));
  }
}

std::string Session::State::SpillFolder() const {
  const std::string& given = options.spill_folder;
  return given.empty() ? std::filesystem::temp_directory_path().string() : given;
}

Session::Session(const std::string& options) : state_(std::make_shared<State>()) {
  Raise(Guarded([&] { return ReadOptionsInto(options, state_->options); }));
  state_->options.stop = state_->stop->token();
  Listen(state_->listener, state_->options);
}

Reply Session::Call(const std::string& request, ArrowArrayStream* rows, Hooks& hooks) {
  const auto listen = [&](Hooks* to) {
    const std::lock_guard lock(state_->listener->mutex);
    state_->listener->hooks = to;
  };
  state_->stop->Reset();
  const InterruptGuard guard(state_->stop);
  listen(&hooks);
  Reply reply;
  const Status status = Guarded([&] {
    PARKA_ASSIGN(const Json fields, ParseFields(request));
    Request asked{*state_, fields, nullptr, hooks};
    if (rows != nullptr) {
      PARKA_ASSIGN(asked.rows, arrow::ImportRecordBatchReader(rows));
    }
    PARKA_TRY(AnswerRequest(asked));
    reply = std::move(asked.reply);
    return Status::OK();
  });
  listen(nullptr);
  // A signal also breaks whatever it meets, such as the input, which is not the cause to report.
  if (!status.ok() && state_->options.stop.IsStopRequested() &&
      !Is(status, ErrorKind::kOutcomeUnknown) && !Is(status, ErrorKind::kSyncFailed)) {
    Raise(Cancelled("interrupted"));
  }
  Raise(status);
  return reply;
}

void Session::Stop() { state_->stop->RequestStop(); }

TaskWorker::TaskWorker(const std::string& context)
    : worker_(Must([&] { return Worker::Parse(context); })) {}

std::string TaskWorker::Store(ArrowArrayStream* rows) const {
  const Table::Rows reader = Must([&] { return arrow::ImportRecordBatchReader(rows); });
  return Must([&] { return worker_->Store(*reader); });
}

std::string TaskWorker::Run(const std::string& task) const {
  return Must([&] { return worker_->Run(task); });
}

Rows TaskWorker::Scan(const std::string& task) const {
  return MakeRows(Must([&] { return worker_->Scan(task); }), {});
}

std::string TaskWorker::Describe(const std::string& message) { return DescribeTask(message); }

}  // namespace parka::python
