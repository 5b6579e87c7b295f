// Hudi's dynamic bloom filter over record keys: rows of equal size, each for a fixed number of
// keys. It grows a row at a time, so it never saturates.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

class BloomFilter {
 public:
  BloomFilter(int32_t keys_per_row, double error_rate);

  /// From a footer's Base64 text and type code ("DYNAMIC_V0"; "SIMPLE" or "" for a single row).
  static Result<BloomFilter> Parse(std::string_view base64, std::string_view type_code);

  /// Adds a utf8 array without nulls.
  void Add(const arrow::StringArray& keys);
  bool MayContain(std::string_view key) const;
  /// The indexes of the keys that it may contain.
  std::vector<int32_t> Probe(const arrow::StringArray& keys) const;

  int32_t keys_per_row() const { return keys_per_row_; }
  int64_t row_count() const { return static_cast<int64_t>(rows_.size()); }

  /// Base64 text of type DYNAMIC_V0.
  std::string Serialize() const;
  static constexpr std::string_view kTypeCode = "DYNAMIC_V0";

 private:
  BloomFilter() = default;

  void AppendHead(std::string& out) const;
  bool HasPositions(const uint32_t* positions, int stride) const;

  int32_t hash_count_ = 0;
  int32_t bit_count_ = 0;
  int32_t keys_per_row_ = 0;
  int32_t keys_in_last_row_ = 0;
  std::vector<std::vector<uint8_t>> rows_;
};

}  // namespace parka
