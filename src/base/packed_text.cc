#include "base/packed_text.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace parka {
namespace {

constexpr int32_t kUuidLength = 36;
// Where each group of four digits starts.
constexpr std::array<int, 8> kUuidQuads = {0, 4, 9, 14, 19, 24, 28, 32};
constexpr std::array<int, 4> kUuidDashes = {8, 13, 18, 23};
constexpr uint64_t kByteOnes = 0x0101010101010101;

constexpr size_t kLongestFewText = 32;
constexpr size_t kMostFewTexts = 255;

// Eight values below 16, one in each byte, as their digits.
uint64_t DigitsOfNibbles(uint64_t nibbles) {
  const uint64_t letters = ((nibbles + (6 * kByteOnes)) >> 4) & kByteOnes;
  return nibbles + ('0' * kByteOnes) + (letters * ('a' - '0' - 10));
}

// Right only for digits, which DigitsOfNibbles then gives back.
uint64_t NibblesOfDigits(uint64_t digits) {
  return ((digits & (15 * kByteOnes)) + (((digits >> 6) & kByteOnes) * 9)) & (15 * kByteOnes);
}

// A short value, filled up with zeros.
struct PaddedText {
  std::array<uint64_t, kLongestFewText / 8> words{};
  uint64_t size = 0;

  // `from` must have kLongestFewText bytes.
  static PaddedText Of(const char* from, size_t size) {
    static constexpr auto kMask = [] {
      std::array<uint8_t, 2 * kLongestFewText> mask{};
      std::fill_n(mask.begin(), kLongestFewText, 0xFF);
      return mask;
    }();
    PaddedText text{.size = size};
    std::array<uint64_t, kLongestFewText / 8> kept;
    std::memcpy(text.words.data(), from, kLongestFewText);
    std::memcpy(kept.data(), &kMask[kLongestFewText - size], kLongestFewText);
    for (size_t i = 0; i < kept.size(); ++i) text.words[i] &= kept[i];
    return text;
  }

  uint64_t Hash() const {
    return (words[0] + std::rotl(words[1], 17) + std::rotl(words[2], 31) +
            std::rotl(words[3], 47)) *
           0x9e3779b97f4a7c15;
  }
  bool Equals(const PaddedText& other) const {
    return ((words[0] ^ other.words[0]) | (words[1] ^ other.words[1]) |
            (words[2] ^ other.words[2]) | (words[3] ^ other.words[3]) | (size ^ other.size)) == 0;
  }
};

}  // namespace

bool PackUuids(TextValues values, uint8_t* out) {
  for (size_t row = 0; row + 1 < values.offsets.size(); ++row) {
    if (values.offsets[row + 1] - values.offsets[row] != kUuidLength) return false;
    const char* text = values.bytes + values.offsets[row];
    uint64_t faults = 0;
    for (const int dash : kUuidDashes) faults |= static_cast<uint8_t>(text[dash] ^ '-');
    std::array<uint32_t, kUuidQuads.size()> quads;
    for (size_t i = 0; i < quads.size(); ++i) std::memcpy(&quads[i], text + kUuidQuads[i], 4);
    const auto nibbles_of = [&](size_t quad) {
      const uint64_t digits = quads[quad] | (uint64_t{quads[quad + 1]} << 32);
      const uint64_t nibbles = NibblesOfDigits(digits);
      faults |= DigitsOfNibbles(nibbles) ^ digits;
      return nibbles;
    };
    const std::array<uint64_t, 2> packed = {nibbles_of(0) | (nibbles_of(2) << 4),
                                            nibbles_of(4) | (nibbles_of(6) << 4)};
    if (faults != 0) return false;
    std::memcpy(out + (row * kPackedUuidBytes), packed.data(), kPackedUuidBytes);
  }
  return true;
}

Result<TextBuffers> UnpackUuids(std::span<const uint8_t> packed) {
  const int64_t rows = std::ssize(packed) / kPackedUuidBytes;
  TextBuffers buffers;
  PARKA_ASSIGN(buffers.offsets, arrow::AllocateBuffer((rows + 1) * 4));
  PARKA_ASSIGN(buffers.bytes, arrow::AllocateBuffer(rows * kUuidLength));
  auto* const offsets = buffers.offsets->mutable_data_as<int32_t>();
  for (int32_t row = 0; row <= rows; ++row) offsets[row] = row * kUuidLength;
  char* text = buffers.bytes->mutable_data_as<char>();
  for (int64_t row = 0; row < rows; ++row, text += kUuidLength) {
    std::array<uint64_t, 2> words;
    std::memcpy(words.data(), &packed[row * kPackedUuidBytes], kPackedUuidBytes);
    const auto write = [&](size_t quad, uint64_t nibbles) {
      const uint64_t digits = DigitsOfNibbles(nibbles & (15 * kByteOnes));
      const std::array quads = {static_cast<uint32_t>(digits), static_cast<uint32_t>(digits >> 32)};
      std::memcpy(text + kUuidQuads[quad], quads.data(), 4);
      std::memcpy(text + kUuidQuads[quad + 1], &quads[1], 4);
    };
    write(0, words[0]);
    write(2, words[0] >> 4);
    write(4, words[1]);
    write(6, words[1] >> 4);
    for (const int dash : kUuidDashes) text[dash] = '-';
  }
  return buffers;
}

std::optional<FewTexts> PackFewTexts(TextValues values) {
  constexpr int kSlotBits = 12;
  const size_t rows = values.offsets.size() - 1;
  const size_t most = std::min(kMostFewTexts, rows / 4);
  if (most == 0) return std::nullopt;
  // One more than an entry's index, or 0.
  std::array<uint8_t, size_t{1} << kSlotBits> slots{};
  std::vector<PaddedText> entries;
  FewTexts few;
  few.indexes.resize(rows);
  uint8_t* const indexes = few.indexes.data();
  const auto end = static_cast<size_t>(values.offsets.back());
  std::array<char, kLongestFewText> last{};
  for (size_t row = 0; row < rows; ++row) {
    const auto start = static_cast<size_t>(values.offsets[row]);
    const size_t size = values.offsets[row + 1] - start;
    if (size > kLongestFewText) return std::nullopt;
    const char* from = values.bytes + start;
    if (start + kLongestFewText > end) {
      std::copy_n(from, size, last.data());
      from = last.data();
    }
    const PaddedText text = PaddedText::Of(from, size);
    size_t at = text.Hash() >> (64 - kSlotBits);
    while (slots[at] != 0 && !entries[slots[at] - 1].Equals(text)) at = (at + 1) % slots.size();
    if (slots[at] == 0) {
      if (entries.size() == most) return std::nullopt;
      entries.push_back(text);
      slots[at] = static_cast<uint8_t>(entries.size());
      few.entries.append(1, static_cast<char>(size)).append(from, size);
    }
    indexes[row] = slots[at] - 1;
  }
  return few;
}

Result<TextBuffers> UnpackFewTexts(std::string_view entries, std::span<const uint8_t> indexes) {
  std::array<std::array<char, kLongestFewText>, kMostFewTexts + 1> texts{};
  std::array<uint8_t, kMostFewTexts + 1> sizes{};
  for (size_t i = 0; i < kMostFewTexts && !entries.empty(); ++i) {
    const size_t size = std::min<size_t>(static_cast<uint8_t>(entries[0]), kLongestFewText);
    sizes[i] = static_cast<uint8_t>(entries.copy(texts[i].data(), size, 1));
    entries.remove_prefix(1 + sizes[i]);
  }
  TextBuffers buffers;
  PARKA_ASSIGN(buffers.offsets, arrow::AllocateBuffer((std::ssize(indexes) + 1) * 4));
  auto* const offsets = buffers.offsets->mutable_data_as<int32_t>();
  int32_t total = offsets[0] = 0;
  for (size_t row = 0; row < indexes.size(); ++row) offsets[row + 1] = total += sizes[indexes[row]];
  PARKA_ASSIGN(auto bytes, arrow::AllocateResizableBuffer(total + int64_t{kLongestFewText}));
  char* const out = bytes->mutable_data_as<char>();
  for (size_t row = 0; row < indexes.size(); ++row) {
    std::memcpy(out + offsets[row], texts[indexes[row]].data(), kLongestFewText);
  }
  PARKA_TRY(bytes->Resize(total, /*shrink_to_fit=*/false));
  buffers.bytes = std::move(bytes);
  return buffers;
}

}  // namespace parka
