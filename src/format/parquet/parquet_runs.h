// Parquet's hybrid of repeated and bit-packed runs, which holds levels and dictionary indexes.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace parka {

void AppendRepeatedRun(uint32_t value, size_t count, int bit_width, std::string& out);
void AppendRuns(std::span<const uint32_t> values, int bit_width, std::string& out);
/// The runs of width 1 for `count` bits of `bitmap` from `offset`, of which `set` are 1.
void AppendBitRuns(const uint8_t* bitmap, int64_t offset, int64_t count, int64_t set,
                   std::string& out);

/// The runs of levels up to `most`, after their size, as a page of version 1 holds them.
void AppendSizedLevels(std::span<const uint32_t> levels, uint32_t most, std::string& out);
/// The bits that an index into such a dictionary takes.
int IndexWidth(int64_t dictionary_size);

uint32_t LargestOf(std::span<const uint32_t> values);
int64_t CountOf(std::span<const uint32_t> values, uint32_t value);

/// Its calls return false if the runs are damaged or end early.
class RunReader {
 public:
  RunReader() = default;
  /// `bit_width` is at most 32.
  RunReader(std::string_view bytes, int bit_width) : rest_(bytes), width_(bit_width) {}

  bool Read(std::span<uint32_t> out);
  /// For runs of width 1.
  bool ReadBits(uint8_t* bitmap, int64_t offset, int64_t count);

 private:
  bool NextRun();

  std::string_view rest_;
  int width_ = 0;
  int64_t left_ = 0;
  uint32_t repeated_ = 0;
  /// Null in a repeated run.
  const char* packed_ = nullptr;
  int64_t packed_bit_ = 0;
};

}  // namespace parka
