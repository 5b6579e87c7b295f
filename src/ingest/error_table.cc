#include "ingest/error_table.h"

namespace parka {
namespace {

SchemaPtr ErrorSchema() {
  return arrow::schema({{"id", arrow::utf8()},
                        {"origin", arrow::utf8()},
                        {"reason", arrow::utf8()},
                        {"record", arrow::utf8()},
                        {"record_bytes", arrow::binary()},
                        {"found_at", arrow::timestamp(arrow::TimeUnit::MICRO, "UTC")}});
}

}  // namespace

BadRecords::BadRecords(const RuntimePtr& runtime)
    : runtime_(runtime), sealed_(std::make_shared<RowBuffer>(runtime, ErrorSchema())) {}

Status BadRecords::Add(const BadRecord& record) {
  const Digest digest = Digest::Of(record.origin + '\n' + record.record);
  const bool is_text = AsUtf8(record.record) == record.record;
  const std::lock_guard lock(mutex_);
  if (!builder_) {
    PARKA_ASSIGN(builder_,
                 arrow::RecordBatchBuilder::Make(ErrorSchema(), arrow::default_memory_pool()));
  }
  const auto column = [&](int i) { return builder_->GetFieldAs<arrow::BinaryBuilder>(i); };
  PARKA_TRY(column(0)->Append(fmt::format("{}-{}", digest.Hex(), ++occurrences_[digest])));
  PARKA_TRY(column(1)->Append(AsUtf8(record.origin)));
  PARKA_TRY(column(2)->Append(AsUtf8(record.reason)));
  PARKA_TRY(column(is_text ? 3 : 4)->Append(record.record));
  PARKA_TRY(column(is_text ? 4 : 3)->AppendNull());
  PARKA_TRY(
      builder_->GetFieldAs<arrow::TimestampBuilder>(5)->Append(runtime_->host->NowMs() * 1000));
  ++count_;
  open_bytes_ += std::ssize(record.record) + std::ssize(record.origin) + std::ssize(record.reason);
  return open_bytes_ > 1 << 20 ? Seal() : Status::OK();
}

Status BadRecords::Seal() {
  if (std::exchange(open_bytes_, 0) == 0) return Status::OK();
  PARKA_ASSIGN(const BatchPtr batch, builder_->Flush());
  return sealed_->Add(batch);
}

Status BadRecords::WriteTo(const Table& errors) {
  const std::lock_guard lock(mutex_);
  PARKA_TRY(Seal());
  if (sealed_->rows() == 0) return Status::OK();
  PARKA_TRY(Annotate(errors.Upsert(sealed_->Read()).status(), "the error table"));
  sealed_ = std::make_shared<RowBuffer>(runtime_, ErrorSchema());
  return Status::OK();
}

Result<Table> OpenErrorTable(const std::string& uri, const Options& options) {
  Options own{.key = {"id"},
              // Its catalog, if it has one, must not fail a round.
              .settings = {{"hoodie.datasource.hive_sync.ignore_exceptions", "true"}},
              .threads = options.threads,
              .memory_bytes = options.memory_bytes,
              .spill_folder = options.spill_folder,
              .stop = options.stop,
              .on_warning = options.on_warning};
  return Table::OpenOrCreate(uri, own);
}

}  // namespace parka
