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
    : runtime_(runtime), rows_(std::make_shared<RowBuffer>(runtime, ErrorSchema())) {}

Status BadRecords::Add(const BadRecord& record) {
  const Digest digest = Digest::Of(record.origin + '\n' + record.record);
  const bool is_text = AsUtf8(record.record) == record.record;
  const std::lock_guard lock(mutex_);
  const auto now = [&](arrow::ArrayBuilder& times) {
    return static_cast<arrow::TimestampBuilder&>(times).Append(runtime_->host->NowMs() * 1000);
  };
  const std::optional<std::string_view> bytes = record.record;
  PARKA_TRY(AppendRecord(rows_->open_rows(),
                         fmt::format("{}-{}", digest.Hex(), ++occurrences_[digest]),
                         AsUtf8(record.origin), AsUtf8(record.reason),
                         is_text ? bytes : std::nullopt, is_text ? std::nullopt : bytes, now));
  if (++count_ == 1)
    first_ = record.reason.starts_with(record.origin) ? record.reason
                                                      : record.origin + ": " + record.reason;
  open_bytes_ += std::ssize(record.record) + std::ssize(record.origin) + std::ssize(record.reason);
  if (open_bytes_ <= 1 << 20) return Status::OK();
  open_bytes_ = 0;
  return rows_->Seal();
}

Status BadRecords::CheckShare(double most, int64_t records) {
  const std::lock_guard lock(mutex_);
  const int64_t bad = count_;
  const double share =
      static_cast<double>(bad) / static_cast<double>(std::max({records, bad, int64_t{1}}));
  if (share <= most) return Status::OK();
  return Invalid(
      "{} of the round's {} records are bad ({:.3g}%), which is over --max-bad-share of {:.3g}%, "
      "so "
      "nothing was committed; the first is {}",
      bad, std::max(records, bad), 100 * share, 100 * most, first_);
}

Status BadRecords::WriteTo(const Table& errors) {
  const std::lock_guard lock(mutex_);
  PARKA_TRY(rows_->Seal());
  if (rows_->rows() == 0) return Status::OK();
  PARKA_TRY(Annotate(errors.Upsert(rows_->Read()).status(), "the error table"));
  rows_ = std::make_shared<RowBuffer>(runtime_, ErrorSchema());
  return Status::OK();
}

}  // namespace parka
