#include "input/int96_column.h"

#include <arrow/buffer.h>

#include <cstring>

#include "types/date_text.h"

namespace parka {

Result<BufferPtr> Int96Column::Next(int64_t slots) {
  while (std::ssize(ready_) < slots) PARKA_TRY(ReadMore());
  std::vector<int64_t> micros(ready_.begin(), ready_.begin() + slots);
  ready_.erase(ready_.begin(), ready_.begin() + slots);
  return arrow::Buffer::FromVector(std::move(micros));
}

Status Int96Column::ReadMore() {
  while (!chunk_ || !chunk_->HasNext()) {
    if (next_group_ == file_.metadata()->num_row_groups()) return Corrupt("a column ends early");
    chunk_ = file_.RowGroup(next_group_++)->Column(leaf_.column_index);
  }
  constexpr int kLevels = 4096;
  std::vector<int16_t> definitions(kLevels);
  std::vector<int16_t> repetitions(kLevels);
  std::vector<parquet::Int96> values(kLevels);
  int64_t count = 0;
  const int64_t levels = static_cast<parquet::Int96Reader&>(*chunk_).ReadBatch(
      kLevels, definitions.data(), repetitions.data(), values.data(), &count);
  if (levels == 0) return Corrupt("a column ends early");
  for (int64_t level = 0, next = 0; level < levels; ++level) {
    rows_ += repetitions[level] == 0 ? 1 : 0;
    if (definitions[level] < leaf_.level_info.repeated_ancestor_def_level) continue;
    if (definitions[level] < leaf_.level_info.def_level) {
      ready_.push_back(0);
      continue;
    }
    constexpr int64_t kJulianEpoch = 2'440'588;
    constexpr uint64_t kMicrosPerDay = 86'400'000'000;
    const parquet::Int96& value = values[next++];
    int64_t nanos = 0;
    std::memcpy(&nanos, value.value.data(), sizeof(nanos));
    if (nanos % 1000 != 0 && !rounds_) {
      return Invalid("row {}, column {}: the timestamp is finer than Hudi's microseconds{}", rows_,
                     leaf_.field->name(), kRoundingHint);
    }
    // Spark's own sum wraps around for the last years of the range, and so must this one.
    const auto days = static_cast<uint64_t>(static_cast<int32_t>(value.value[2]) - kJulianEpoch);
    ready_.push_back(
        static_cast<int64_t>(days * kMicrosPerDay + static_cast<uint64_t>(nanos / 1000)));
  }
  return Status::OK();
}

}  // namespace parka
