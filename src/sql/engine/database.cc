#include "sql/engine/database.h"

#include <arrow/api.h>
#include <arrow/c/bridge.h>

#include <condition_variable>
#include <deque>
#include <future>

#include "base/executor.h"
#include "base/host.h"
#include "base/text.h"
#include "types/spark_calendar.h"

namespace parka::sql {

class Database::Stream final : public arrow::RecordBatchReader {
 public:
  Stream(std::shared_ptr<Database> database, std::string sql)
      : database_(std::move(database)), sql_(std::move(sql)), number_(++database_->queries_) {}
  ~Stream() override { Duck().destroy_result(&result_); }

  Status Start(const std::vector<std::string>& names) {
    const DuckApi& duck = Duck();
    if (duck.prepare(database_->connection_.get(), sql_.c_str(), statement_.Reset()) != 0) {
      return database_->ErrorOf(duck.prepare_error(statement_.get()));
    }
    if (duck.execute_prepared_streaming(statement_.get(), &result_) != 0) return Failure();
    std::deque<Owned> owners;
    std::vector<Handle> types;
    std::vector<const char*> labels;
    for (uint64_t i = 0; i < duck.column_count(&result_); ++i) {
      types.push_back(
          owners.emplace_back(duck.destroy_logical_type, duck.column_logical_type(&result_, i))
              .get());
      labels.push_back(names.empty() ? duck.column_name(&result_, i) : names.at(i).c_str());
    }
    duck.connection_get_arrow_options(database_->converter_.get(), options_.Reset());
    ArrowSchema schema;
    PARKA_TRY(DuckStatus(
        duck.to_arrow_schema(options_.get(), types.data(), labels.data(), types.size(), &schema)));
    return arrow::ImportSchema(&schema).Value(&schema_);
  }

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    *batch = nullptr;
    if (done_) return Status::OK();
    if (database_->queries_ != number_) return Invalid("a later statement has ended these rows");
    const Owned chunk(Duck().destroy_data_chunk, Duck().fetch_chunk(result_));
    if (chunk.get() == nullptr) {
      if (Duck().result_error(&result_) != nullptr) return Failure();
      // Rows that end early must never pass for all of them.
      if (database_->stop_.IsStopRequested()) return Cancelled("interrupted");
      PARKA_TRY(database_->scans_.failure());
      done_ = true;
      counted_.reset();
      return Status::OK();
    }
    ArrowArray array;
    PARKA_TRY(DuckStatus(Duck().data_chunk_to_arrow(options_.get(), chunk.get(), &array)));
    return arrow::ImportRecordBatch(&array, schema_).Value(batch);
  }

 private:
  Status Failure() {
    const bool interrupted = Duck().result_error_type(&result_) == kDuckInterrupt;
    if (!interrupted || database_->stop_.IsStopRequested() || !database_->scans_.failure().ok()) {
      return database_->ErrorOf(Duck().result_error(&result_));
    }
    // A thread that fails interrupts the others, and a stream may report that alone. The cause
    // survives when the query runs to its end at once, as here, where its rows are thrown away.
    PARKA_TRY(database_->Execute("EXPLAIN ANALYZE " + sql_));
    return Invalid("the query failed, but not when it was run again to find the cause");
  }

  const std::shared_ptr<Database> database_;
  const std::string sql_;
  const int64_t number_;
  std::shared_ptr<void> counted_ = database_->statement_.lock();
  Owned statement_{Duck().destroy_prepare};
  Owned options_{Duck().destroy_arrow_options};
  DuckResult result_;
  SchemaPtr schema_;
  bool done_ = false;
};

Result<std::shared_ptr<Database>> Database::Open(const Runtime& runtime) {
  const int threads = runtime.executor->threads();
  PARKA_TRY(LoadDuckDb());
  const DuckApi& duck = Duck();
  Owned config(duck.destroy_config);
  duck.create_config(config.Reset());
  const StringMap settings = {
      {"threads", std::to_string(threads)},
      {"temp_directory", JoinPath(runtime.spill_folder, "parka-sql-" + SystemHost()->NewUuid())},
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      {"enable_external_file_cache", "false"}};
  for (const auto& [key, value] : settings) {
    if (duck.set_config(config.get(), key.c_str(), value.c_str()) != 0) {
      return Invalid("DuckDB did not take {}={}", key, value);
    }
  }
  auto self = std::make_shared<Database>();
  self->stop_ = self->context_.stop = runtime.stop;
  self->budget_ = runtime.memory;
  char* error = nullptr;
  if (duck.open_ext(nullptr, self->database_.Reset(), config.get(), &error) != 0) {
    Status status = Invalid("DuckDB did not start: {}", error);
    duck.free(error);
    return status;
  }
  for (Owned* connection : {&self->converter_, &self->connection_, &self->limiter_}) {
    if (duck.connect(self->database_.get(), connection->Reset()) != 0)
      return Invalid("DuckDB did not connect");
  }
  PARKA_TRY(self->Execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'"));
  PARKA_TRY(self->scans_.Register(self->converter_.get(), threads));
  PARKA_TRY(RegisterScalarFunctions(self->converter_.get(), self->context_));

  // A stop token can only be polled, and so can the number of other statements.
  self->interrupter_ = std::jthread([&own = *self](const std::stop_token& closing) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any idle;
    while (!closing.stop_requested()) {
      idle.wait_for(lock, closing, std::chrono::milliseconds(50), [] { return false; });
      if (own.stop_.IsStopRequested()) Duck().interrupt(own.connection_.get());
      own.FollowBudget();
    }
  });
  return self;
}

std::shared_ptr<void> Database::CountStatement() {
  std::shared_ptr<void> counted = statement_.lock();
  if (!counted) statement_ = counted = budget_->CountQuery();
  FollowBudget();
  return counted;
}

// DuckDB spills down to a lower limit, or refuses it for as long as it cannot.
void Database::FollowBudget() {
  const std::lock_guard lock(limit_mutex_);
  // Below this, DuckDB cannot hold the blocks of a single join.
  const int64_t bytes = std::max<int64_t>(budget_->query_bytes(), 64 << 20);
  if (bytes == memory_bytes_) return;
  DuckResult result;
  const std::string sql = fmt::format("SET GLOBAL memory_limit = '{}B'", bytes);
  if (Duck().query(limiter_.get(), sql.c_str(), &result) == 0) memory_bytes_ = bytes;
  Duck().destroy_result(&result);
}

Status Database::ErrorOf(const char* message) const {
  if (stop_.IsStopRequested()) return Cancelled("interrupted");
  PARKA_TRY(scans_.failure());
  // The rest quotes the translated statement, which the user never wrote.
  std::string_view text = message == nullptr ? "the query failed" : message;
  if (const size_t cause = text.find("\nError: "); cause != std::string_view::npos)
    text.remove_prefix(cause + 8);
  text = text.substr(0, text.find('\n'));
  if (text.starts_with("Out of Memory Error")) {
    return Invalid("the query needs more than its share of the memory, {}; pass a higher --memory",
                   FormatBytes(memory_bytes_));
  }
  const size_t label = text.find(" Error: ");
  if (label != std::string_view::npos && !text.starts_with(kDuckBugLabel))
    text.remove_prefix(label + 8);
  if (text.starts_with(kDuckBugLabel)) return InternalError(text.substr(kDuckBugLabel.size()));
  return Invalid("{}", text);
}

// DuckDB's own zone serves window frames. It knows offsets only in whole hours, by opposite names.
Status Database::SetTimeZone(const std::string& name) {
  context_.time_zone = name;
  spark::Zone& zone = spark::Zone::Named(name);
  const int64_t hours = zone.OffsetAt(0) / (3600 * spark::kMicrosPerSecond);
  if (Execute(fmt::format("SET SESSION TimeZone = '{}'", zone.id())).ok()) return Status::OK();
  return Execute(
      fmt::format("SET SESSION TimeZone = 'Etc/GMT{:+}'", -std::clamp<int64_t>(hours, -12, 14)));
}

// DuckDB hears no interrupt while it plans, which for a long statement takes seconds. So that is
// left to finish alone, and `work` must own all that it uses.
Status Database::RunUntilStopped(const std::string& sql, std::function<Status()> work) const {
  constexpr size_t kQuicklyPlannedBytes = 32 << 10;
  if (sql.size() <= kQuicklyPlannedBytes) return work();
  std::packaged_task<Status()> task([work = std::move(work)] { return Guarded(work); });
  std::future<Status> result = task.get_future();
  std::thread worker(std::move(task));
  while (result.wait_for(std::chrono::milliseconds(200)) != std::future_status::ready) {
    if (!stop_.IsStopRequested()) continue;
    worker.detach();
    return Cancelled("interrupted");
  }
  worker.join();
  return result.get();
}

Status Database::Execute(const std::string& sql) {
  ++queries_;
  return RunUntilStopped(sql, [self = shared_from_this(), sql] {
    DuckResult result;
    const bool failed = Duck().query(self->connection_.get(), sql.c_str(), &result) != 0;
    Status status = failed ? self->ErrorOf(Duck().result_error(&result)) : Status::OK();
    Duck().destroy_result(&result);
    return status;
  });
}

Result<Rows> Database::Query(const std::string& sql, const std::vector<std::string>& names) {
  auto stream = std::make_shared<Stream>(shared_from_this(), sql);
  PARKA_TRY(RunUntilStopped(sql, [stream, names] { return stream->Start(names); }));
  return stream;
}

Result<std::vector<std::optional<std::string>>> Database::QueryTexts(const std::string& sql) {
  PARKA_ASSIGN(const Rows rows, Query(sql));
  PARKA_ASSIGN(const BatchPtr batch, rows->Next());
  std::vector<std::optional<std::string>> texts(rows->schema()->num_fields());
  for (int i = 0; batch && i < batch->num_columns(); ++i) {
    const auto column = std::dynamic_pointer_cast<arrow::StringArray>(batch->column(i));
    if (column && column->IsValid(0)) texts[i] = column->GetString(0);
  }
  return texts;
}

Result<std::vector<Operand>> Database::QueryOperands(const std::string& sql) {
  PARKA_ASSIGN(const Rows rows, Query(sql));
  PARKA_ASSIGN(const auto table, rows->ToTable());
  std::vector<Operand> cells;
  for (int64_t row = 0; row < table->num_rows(); ++row) {
    for (const auto& column : table->columns()) {
      PARKA_ASSIGN(const auto cell, column->GetScalar(row));
      PARKA_ASSIGN(cells.emplace_back(), Operand::Of(*cell));
    }
  }
  return cells;
}

}  // namespace parka::sql
