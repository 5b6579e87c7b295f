// The format of a key map: the row of each key in one base file.
//
// A header, a directory with the alphabets of the keys and the first entry of each block, then the
// blocks. An entry is a key's code, its row, and perhaps the row's ordering value. A hash of the
// code chooses the block. Where keys have no short code, a hash of the key takes its place.
// Each of the three parts has a checksum that depends on the header. Numbers are little-endian.

#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"
#include "locate/key_code.h"

namespace parka {

/// A hash that may be stored.
uint64_t LastingHash(std::string_view text, uint64_t seed = 0);

struct KeyMapHeader {
  uint64_t magic = 0;
  /// Of the base file's path and size.
  uint64_t file = 0;
  /// Stands for the column that gave the ordering values. 0 if there are none.
  uint64_t ordering = 0;
  /// Entries hold how far their value is above this.
  int64_t least_value = 0;
  uint64_t seed = 0;
  uint32_t rows = 0;
  /// How many alphabets there are. 0 if the entries hold hashes.
  uint8_t places = 0;
  uint8_t code_bytes = 0;
  uint8_t position_bytes = 0;
  uint8_t value_bytes = 0;
  uint64_t directory_checksum = 0;
  uint64_t checksum = 0;

  /// kCorrupt unless `bytes` starts with a whole header.
  static Result<KeyMapHeader> Parse(std::string_view bytes);

  /// Otherwise a hit may be of another key.
  bool is_exact() const { return places > 0; }
  int64_t blocks() const;
  int64_t entry_bytes() const;
  /// With the directory.
  int64_t head_bytes() const;
  int64_t map_bytes() const;
};

/// Takes a base file's rows in order.
class KeyMapBuilder {
 public:
  /// About what it holds for each row, up to the end of Finish, and what it stores of a short key.
  static constexpr int64_t kHeldBytesPerRow = 48;
  static constexpr int64_t kLeastBytesPerRow = 6;

  /// Once the keys take over `most_key_bytes`, it keeps only their hashes.
  KeyMapBuilder(uint64_t seed, uint64_t ordering, int64_t expected_rows, int64_t most_key_bytes);

  /// `values` has a width of 4 or 8 bytes, and is null if `ordering` is 0.
  void Add(const arrow::StringArray& keys, const arrow::ArrayData* values);
  int64_t rows() const { return std::ssize(is_null_); }
  /// Only once.
  std::string Finish(uint64_t file);

 private:
  struct HeldKeys {
    std::string text;
    std::vector<uint8_t> lengths;
  };

  /// Moves the held keys to `codes_`. Without `code`, as hashes.
  void WriteCodes(const std::optional<KeyCode>& code);

  const uint64_t seed_;
  const uint64_t ordering_;
  int64_t key_bytes_left_;
  /// Empty once the map is to hold hashes.
  std::optional<KeyAlphabets> alphabets_ = KeyAlphabets();
  /// No code is known before the last key is.
  std::vector<HeldKeys> held_;
  /// In whole words.
  std::vector<uint64_t> codes_;
  std::vector<int64_t> values_;
  std::vector<bool> is_null_;
  int64_t least_ = INT64_MAX;
  int64_t greatest_ = INT64_MIN;
};

/// A row that has one of the keys asked for.
struct KeyHit {
  int64_t position = 0;
  int32_t key = 0;
  /// The bits of its ordering value, widened.
  std::optional<int64_t> value = std::nullopt;
};

/// The header and directory of a map, which tell where a key's block lies. Thread-safe.
class KeyMap {
 public:
  /// kCorrupt unless `bytes` starts with both.
  static Result<KeyMap> Parse(std::string_view bytes);

  const KeyMapHeader& header() const { return header_; }
  int64_t held_bytes() const { return header_.head_bytes() + (code_ ? code_->held_bytes() : 0); }

  /// Every row of each key, in no order. `file` is the whole map, of which only the keys' blocks
  /// are read. kCorrupt if one of them is not this map's.
  Result<std::vector<KeyHit>> Find(const arrow::StringArray& keys,
                                   arrow::io::RandomAccessFile& file) const;

 private:
  int64_t OffsetOf(int64_t block) const;

  KeyMapHeader header_;
  std::optional<KeyCode> code_;
  /// With one more at the end.
  std::vector<uint32_t> first_entries_;
};

}  // namespace parka
