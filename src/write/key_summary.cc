#include "write/key_summary.h"

#include <algorithm>
#include <cstring>

namespace parka {
namespace {

constexpr const char* kFilterKey = "org.apache.hudi.bloomfilter";
constexpr const char* kFilterTypeKey = "hoodie_bloom_filter_type_code";
constexpr const char* kMinKey = "hoodie_min_record_key";
constexpr const char* kMaxKey = "hoodie_max_record_key";

// Hudi compares the range as Java strings. UTF-16 differs from UTF-8 in one way: U+E000 to U+FFFF
// (lead bytes EE and EF) sort after the planes above them.
bool JavaLess(std::string_view a, std::string_view b) {
  while (a.size() >= 8 && b.size() >= 8 && std::memcmp(a.data(), b.data(), 8) == 0) {
    a.remove_prefix(8);
    b.remove_prefix(8);
  }
  const auto [x, y] = std::ranges::mismatch(a, b);
  if (x == a.end() || y == b.end()) return y != b.end();
  const auto rank = [](unsigned char byte) { return (byte & 0xFE) == 0xEE ? byte + 0x20 : byte; };
  return rank(*x) < rank(*y);
}

}  // namespace

KeySummary::KeySummary(const WriteContext& context, int64_t expected_rows)
    : expected_rows_(expected_rows),
      filter_(static_cast<int32_t>(std::clamp<int64_t>(expected_rows, 1, context.bloom_entries)),
              context.bloom_error_rate) {}

bool KeySummary::Inherit(const ParquetReader& file) {
  if (file.Metadata(kFilterTypeKey) != BloomFilter::kTypeCode || file.Metadata(kMinKey).empty() ||
      file.Metadata(kMaxKey).empty()) {
    return false;
  }
  auto filter = BloomFilter::Parse(file.Metadata(kFilterKey), BloomFilter::kTypeCode);
  if (!filter.ok()) return false;
  const int64_t capacity = filter->row_count() * filter->keys_per_row();
  if (int64_t{filter->keys_per_row()} * 2 < filter_.keys_per_row() || capacity < file.rows() ||
      capacity > expected_rows_ * 3) {
    return false;
  }
  filter_ = *std::move(filter);
  Widen(file.Metadata(kMinKey));
  Widen(file.Metadata(kMaxKey));
  return true;
}

void KeySummary::Widen(std::string_view key) {
  if (!min_ || JavaLess(key, *min_)) min_ = key;
  if (JavaLess(max_, key)) max_ = key;
}

void KeySummary::Add(const arrow::StringArray& keys) {
  filter_.Add(keys);
  for (int64_t row = 0; row < keys.length(); ++row) Widen(keys.GetView(row));
}

StringMap KeySummary::FooterEntries() const {
  StringMap entries = {{kFilterKey, filter_.Serialize()},
                       {kFilterTypeKey, std::string(BloomFilter::kTypeCode)}};
  if (min_) {
    entries[kMinKey] = *min_;
    entries[kMaxKey] = max_;
  }
  return entries;
}

}  // namespace parka
