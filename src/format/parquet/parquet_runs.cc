#include "format/parquet/parquet_runs.h"

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "base/simd.h"

namespace parka {
namespace {

// Some readers unpack a whole run at once.
constexpr int64_t kMaxPackedValues = 4096;

void AppendRunHeader(uint64_t count, bool packed, std::string& out) {
  uint64_t header = (count << 1) | (packed ? 1 : 0);
  for (; header >= 0x80; header >>= 7) out += static_cast<char>(header | 0x80);
  out += static_cast<char>(header);
}

// Writes up to 8 bytes too many, all 0.
template <int kWidth>
void PackGroups(const uint32_t* values, size_t groups, char* packed) {
  for (; groups > 0; --groups, values += 8, packed += kWidth) {
    std::array<uint64_t, (kWidth / 8) + 1> words{};
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      const int word = i * kWidth / 64;
      const int shift = i * kWidth % 64;
      words[word] |= uint64_t{values[i]} << shift;
      if (shift + kWidth > 64) words[word + 1] |= uint64_t{values[i]} >> 1 >> (63 - shift);
    }
    std::memcpy(packed, words.data(), sizeof(words));
  }
}

constexpr auto kPackers = []<int... kWidths>(std::integer_sequence<int, kWidths...>) {
  return std::array{&PackGroups<kWidths>...};
}(std::make_integer_sequence<int, 33>());

void AppendPacked(std::span<const uint32_t> values, int bit_width, std::string& out) {
  if (values.empty()) return;
  const size_t groups = (values.size() + 7) / 8;
  AppendRunHeader(groups, /*packed=*/true, out);
  const size_t begin = out.size();
  out.resize(begin + (groups * bit_width) + 8);
  char* at = out.data() + begin;
  const size_t whole = values.size() / 8;
  kPackers[bit_width](values.data(), whole, at);
  std::array<uint32_t, 8> last{};
  std::ranges::copy(values.subspan(8 * whole), last.begin());
  kPackers[bit_width](last.data(), groups - whole, at + (whole * bit_width));
  out.resize(out.size() - 8);
}

// Eight values fill whole bytes, so with a known width every shift is a constant.
template <int kWidth>
void UnpackGroups(const char* packed, int64_t groups, uint32_t* out) {
  for (; groups > 0; --groups, packed += kWidth, out += 8) {
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, packed + (i * kWidth / 8), 8);
      out[i] = static_cast<uint32_t>((word >> (i * kWidth % 8)) & ((uint64_t{1} << kWidth) - 1));
    }
  }
}

constexpr auto kUnpackers = []<int... kWidths>(std::integer_sequence<int, kWidths...>) {
  return std::array{&UnpackGroups<kWidths>...};
}(std::make_integer_sequence<int, 33>());

// Reads none of the bytes beyond `packed`, which holds every bit that is asked for.
void Unpack(std::string_view packed, int64_t bit, int width, std::span<uint32_t> out) {
  while (!out.empty()) {
    const int64_t readable = std::ssize(packed) - (bit / 8);
    const int64_t groups = std::min(std::ssize(out) / 8, (readable - 8) / std::max(width, 1));
    int64_t count = 1;
    if (bit % 8 == 0 && groups > 0) {
      kUnpackers[width](packed.data() + (bit / 8), groups, out.data());
      count = 8 * groups;
    } else {
      uint64_t word = 0;
      std::memcpy(&word, packed.data() + (bit / 8), std::min<int64_t>(readable, 8));
      out[0] = static_cast<uint32_t>((word >> (bit % 8)) & ((uint64_t{1} << width) - 1));
    }
    bit += count * width;
    out = out.subspan(count);
  }
}

PARKA_X86_CLONES("avx2")
uint32_t LargestInLanes(std::span<const uint32_t> values) {
  uint32_t largest = 0;
  for (const uint32_t value : values) largest = std::max(largest, value);
  return largest;
}

PARKA_X86_CLONES("avx2")
int64_t CountInLanes(std::span<const uint32_t> values, uint32_t value) {
  // At -O2, GCC turns this into vector code only in blocks of a known size.
  constexpr size_t kBlock = 64;
  uint32_t count = 0;
  for (; values.size() >= kBlock; values = values.subspan(kBlock)) {
    for (size_t i = 0; i < kBlock; ++i) count += values[i] == value ? 1 : 0;
  }
  for (const uint32_t each : values) count += each == value ? 1 : 0;
  return count;
}

}  // namespace

void AppendRepeatedRun(uint32_t value, size_t count, int bit_width, std::string& out) {
  AppendRunHeader(count, /*packed=*/false, out);
  out.append(reinterpret_cast<const char*>(&value), arrow::bit_util::BytesForBits(bit_width));
}

void AppendRuns(std::span<const uint32_t> values, int bit_width, std::string& out) {
  // A change of run costs a reader as much as unpacking dozens of values.
  const size_t shortest_repeat = std::max(16, 128 / std::max(bit_width, 1));
  size_t waiting = 0;
  size_t alike_from = 0;
  // Only the last packed run may hold other than a multiple of eight values.
  for (size_t at = 0; at + 8 <= values.size();) {
    uint32_t differences = 0;
    for (size_t i = 1; i < 8; ++i) differences |= values[at + i] ^ values[at];
    alike_from = values[at] == values[alike_from] ? alike_from : at;
    at += 8;
    alike_from = std::max(alike_from, at * static_cast<size_t>(differences != 0));
    if (at - alike_from >= shortest_repeat) {
      while (at < values.size() && values[at] == values[alike_from]) ++at;
      AppendPacked(values.subspan(waiting, alike_from - waiting), bit_width, out);
      AppendRepeatedRun(values[alike_from], at - alike_from, bit_width, out);
      waiting = alike_from = at;
    } else if (at - waiting == kMaxPackedValues) {
      AppendPacked(values.subspan(waiting, at - waiting), bit_width, out);
      waiting = alike_from = at;
    }
  }
  AppendPacked(values.subspan(waiting), bit_width, out);
}

void AppendBitRuns(const uint8_t* bitmap, int64_t offset, int64_t count, int64_t set,
                   std::string& out) {
  if (set == 0 || set == count) return AppendRepeatedRun(set == 0 ? 0 : 1, count, 1, out);
  for (int64_t done = 0; done < count; done += kMaxPackedValues) {
    const int64_t bits = std::min(kMaxPackedValues, count - done);
    const int64_t bytes = arrow::bit_util::BytesForBits(bits);
    AppendRunHeader(bytes, /*packed=*/true, out);
    out.resize(out.size() + bytes);
    arrow::internal::CopyBitmap(bitmap, offset + done, bits,
                                reinterpret_cast<uint8_t*>(out.data() + out.size() - bytes), 0);
  }
}

void AppendSizedLevels(std::span<const uint32_t> levels, uint32_t most, std::string& out) {
  const size_t start = out.size();
  out.resize(start + 4);
  if (CountOf(levels, most) == std::ssize(levels)) {
    AppendRepeatedRun(most, levels.size(), std::bit_width(most), out);
  } else {
    AppendRuns(levels, std::bit_width(most), out);
  }
  const auto size = static_cast<uint32_t>(out.size() - start - 4);
  std::memcpy(out.data() + start, &size, 4);
}

int IndexWidth(int64_t dictionary_size) {
  return std::bit_width(static_cast<uint64_t>(std::max<int64_t>(dictionary_size - 1, 1)));
}

uint32_t LargestOf(std::span<const uint32_t> values) { return LargestInLanes(values); }

int64_t CountOf(std::span<const uint32_t> values, uint32_t value) {
  return CountInLanes(values, value);
}

bool RunReader::NextRun() {
  uint64_t header = 0;
  for (int shift = 0;; shift += 7) {
    if (rest_.empty() || shift > 28) return false;
    const auto byte = static_cast<uint8_t>(rest_[0]);
    rest_.remove_prefix(1);
    header |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) break;
  }
  left_ = static_cast<int64_t>(header >> 1);
  if (header % 2 == 1) {
    // Some writers leave out the padding of the last run.
    const int64_t bytes = std::min(left_ * width_, std::ssize(rest_));
    left_ = width_ == 0 ? left_ * 8 : bytes * 8 / width_;
    packed_ = rest_.data();
    packed_bit_ = 0;
    rest_.remove_prefix(bytes);
  } else {
    const int64_t bytes = arrow::bit_util::BytesForBits(width_);
    if (bytes > std::ssize(rest_)) return false;
    packed_ = nullptr;
    repeated_ = 0;
    std::memcpy(&repeated_, rest_.data(), bytes);
    rest_.remove_prefix(bytes);
  }
  return true;
}

bool RunReader::Read(std::span<uint32_t> out) {
  while (!out.empty()) {
    if (left_ == 0 && !NextRun()) return false;
    const std::span<uint32_t> part = out.first(std::min(left_, std::ssize(out)));
    if (packed_ == nullptr) {
      std::ranges::fill(part, repeated_);
    } else {
      Unpack({packed_, rest_.data() + rest_.size()}, packed_bit_, width_, part);
      packed_bit_ += std::ssize(part) * width_;
    }
    left_ -= std::ssize(part);
    out = out.subspan(part.size());
  }
  return true;
}

bool RunReader::ReadBits(uint8_t* bitmap, int64_t offset, int64_t count) {
  for (const int64_t end = offset + count; offset < end;) {
    if (left_ == 0 && !NextRun()) return false;
    const int64_t part = std::min(left_, end - offset);
    if (packed_ == nullptr) {
      if (repeated_ > 1) return false;
      arrow::bit_util::SetBitsTo(bitmap, offset, part, repeated_ == 1);
    } else {
      arrow::internal::CopyBitmap(reinterpret_cast<const uint8_t*>(packed_), packed_bit_, part,
                                  bitmap, offset);
      packed_bit_ += part;
    }
    left_ -= part;
    offset += part;
  }
  return true;
}

}  // namespace parka
