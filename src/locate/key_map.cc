#include "locate/key_map.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <numeric>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace parka {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(KeyMapHeader) == 64);

constexpr uint64_t kKeyMapMagic = 0x32'59'45'4b'41'4b'52'50;  // "PRKAKEY2"
constexpr int64_t kHeaderBytes = sizeof(KeyMapHeader);
constexpr int64_t kEntriesPerBlock = 64;
constexpr int kHashBytes = 8;
constexpr int64_t kChecksumBytes = 8;

uint64_t WordAt(const char* at) {
  uint64_t word = 0;
  std::memcpy(&word, at, sizeof(word));
  return word;
}

void StoreWord(char* at, uint64_t word) { std::memcpy(at, &word, sizeof(word)); }

// Whole words are read and written, for which a block's checksum leaves room.
uint64_t NumberAt(const char* at, int bytes) {
  return bytes == 8 ? WordAt(at) : WordAt(at) & ((uint64_t{1} << (8 * bytes)) - 1);
}

uint8_t BytesFor(uint64_t greatest) { return (std::bit_width(greatest) + 7) / 8; }

int WordsFor(int code_bytes) { return std::max(1, (code_bytes + 7) / 8); }

bool WriteKey(const std::optional<KeyCode>& code, uint64_t seed, std::string_view key,
              KeyCode::Words& words) {
  if (code) return code->Write(key, words);
  words = {LastingHash(key, seed)};
  return true;
}

uint32_t BlockOfCode(const KeyMapHeader& header, const uint64_t* words) {
  const uint64_t hash = XXH3_64bits_withSeed(words, header.code_bytes, header.seed);
  return ((hash >> 32) * header.blocks()) >> 32;
}

uint64_t ChecksumOf(const KeyMapHeader& header) {
  return XXH3_64bits(&header, offsetof(KeyMapHeader, checksum));
}

uint64_t ChecksumOf(const KeyMapHeader& header, int64_t block, std::string_view entries) {
  return XXH3_64bits(entries.data(), entries.size()) ^ (header.checksum + block);
}

}  // namespace

uint64_t LastingHash(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

Result<KeyMapHeader> KeyMapHeader::Parse(std::string_view bytes) {
  KeyMapHeader header;
  if (std::ssize(bytes) < kHeaderBytes) return Corrupt("a key map has no header");
  std::memcpy(&header, bytes.data(), kHeaderBytes);
  if (header.magic != kKeyMapMagic || header.checksum != ChecksumOf(header) ||
      header.position_bytes > 8 || header.value_bytes > 8) {
    return Corrupt("the header of a key map is damaged");
  }
  return header;
}

int64_t KeyMapHeader::blocks() const { return (rows / kEntriesPerBlock) + 1; }

int64_t KeyMapHeader::entry_bytes() const { return code_bytes + position_bytes + value_bytes; }

int64_t KeyMapHeader::head_bytes() const {
  return kHeaderBytes + (int64_t{places} * KeyAlphabets::kStoredBytes) + (4 * (blocks() + 1));
}

int64_t KeyMapHeader::map_bytes() const {
  return head_bytes() + (rows * entry_bytes()) + (blocks() * kChecksumBytes);
}

KeyMapBuilder::KeyMapBuilder(uint64_t seed, uint64_t ordering, int64_t expected_rows,
                             int64_t most_key_bytes)
    : seed_(seed), ordering_(ordering), key_bytes_left_(most_key_bytes) {
  if (ordering != 0) values_.reserve(expected_rows);
}

void KeyMapBuilder::Add(const arrow::StringArray& keys, const arrow::ArrayData* values) {
  if (keys.length() == 0) return;
  key_bytes_left_ -= keys.total_values_length();
  if (alphabets_ && (key_bytes_left_ < 0 || !alphabets_->Add(keys))) {
    alphabets_.reset();
    WriteCodes(std::nullopt);
  }
  if (alphabets_) {
    HeldKeys& held = held_.emplace_back(
        HeldKeys{{keys.GetView(0).data(), static_cast<size_t>(keys.total_values_length())},
                 std::vector<uint8_t>(keys.length())});
    for (int64_t row = 0; row < keys.length(); ++row) held.lengths[row] = keys.value_length(row);
  } else {
    for (int64_t row = 0; row < keys.length(); ++row)
      codes_.push_back(LastingHash(keys.GetView(row), seed_));
  }
  const int64_t first = rows();
  is_null_.resize(first + keys.length());
  if (values == nullptr) return;
  values_.resize(rows());
  const bool is_wide = values->type->byte_width() == 8;
  const bool has_nulls = values->MayHaveNulls();
  for (int64_t row = 0; row < keys.length(); ++row) {
    if (has_nulls && values->IsNull(row)) {
      is_null_[first + row] = true;
      continue;
    }
    const int64_t value =
        is_wide ? values->GetValues<int64_t>(1)[row] : values->GetValues<int32_t>(1)[row];
    values_[first + row] = value;
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
  }
}

void KeyMapBuilder::WriteCodes(const std::optional<KeyCode>& code) {
  const int words = WordsFor(code ? code->bytes() : kHashBytes);
  codes_.reserve(rows() * words);
  for (HeldKeys& slot : held_) {
    const HeldKeys held = std::move(slot);
    const char* at = held.text.data();
    for (const uint8_t length : held.lengths) {
      KeyCode::Words written;
      WriteKey(code, seed_, {at, length}, written);
      for (int word = 0; word < words; ++word) codes_.push_back(written[word]);
      at += length;
    }
  }
  held_.clear();
}

std::string KeyMapBuilder::Finish(uint64_t file) {
  std::string directory = alphabets_ ? alphabets_->Stored() : "";
  const std::optional<KeyCode> code = KeyCode::Of(directory);
  if (!code) directory.clear();
  WriteCodes(code);
  const auto above_least = [&](int64_t value) {
    return static_cast<uint64_t>(value) - static_cast<uint64_t>(least_);
  };
  KeyMapHeader header{.magic = kKeyMapMagic,
                      .file = file,
                      .ordering = ordering_,
                      .least_value = least_,
                      .seed = seed_,
                      .rows = static_cast<uint32_t>(rows()),
                      .places = static_cast<uint8_t>(directory.size() / KeyAlphabets::kStoredBytes),
                      .code_bytes = static_cast<uint8_t>(code ? code->bytes() : kHashBytes),
                      // The lowest bit tells that the value is null.
                      .position_bytes = BytesFor(2 * rows()),
                      .value_bytes = BytesFor(least_ <= greatest_ ? above_least(greatest_) : 0)};
  const int64_t blocks = header.blocks();
  const int64_t width = header.entry_bytes();
  const int words = WordsFor(header.code_bytes);
  std::vector<uint32_t> block_of_row(rows());
  std::vector<uint32_t> firsts(blocks + 1);
  for (int64_t row = 0; row < rows(); ++row) {
    block_of_row[row] = BlockOfCode(header, &codes_[row * words]);
    ++firsts[block_of_row[row] + 1];
  }
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  directory.append(reinterpret_cast<const char*>(firsts.data()), 4 * firsts.size());
  header.directory_checksum = LastingHash(directory);
  header.checksum = ChecksumOf(header);

  std::string bytes(header.map_bytes(), '\0');
  std::memcpy(bytes.data(), &header, kHeaderBytes);
  directory.copy(bytes.data() + kHeaderBytes, directory.size());
  std::vector<char*> ends(blocks);
  for (int64_t block = 0; block < blocks; ++block) {
    ends[block] =
        bytes.data() + header.head_bytes() + (firsts[block] * width) + (block * kChecksumBytes);
  }
  constexpr int64_t kRowsAhead = 16;
  for (int64_t row = 0; row < rows(); ++row) {
    if (row + kRowsAhead < rows())
      __builtin_prefetch(ends[block_of_row[row + kRowsAhead]] + width, 1);
    char*& at = ends[block_of_row[row]];
    for (int64_t word = 0; word < words; ++word)
      StoreWord(at + (8 * word), codes_[(row * words) + word]);
    char* rest = at + header.code_bytes;
    StoreWord(rest, (2 * row) + (is_null_[row] ? 1 : 0));
    if (!values_.empty()) StoreWord(rest + header.position_bytes, above_least(values_[row]));
    at += width;
  }
  for (int64_t block = 0; block < blocks; ++block) {
    const char* begin = ends[block] - ((firsts[block + 1] - firsts[block]) * width);
    StoreWord(ends[block], ChecksumOf(header, block, {begin, ends[block]}));
  }
  return bytes;
}

Result<KeyMap> KeyMap::Parse(std::string_view bytes) {
  KeyMap map;
  PARKA_ASSIGN(map.header_, KeyMapHeader::Parse(bytes));
  const KeyMapHeader& header = map.header_;
  if (std::ssize(bytes) < header.head_bytes()) return Corrupt("a key map ends early");
  const std::string_view directory = bytes.substr(kHeaderBytes, header.head_bytes() - kHeaderBytes);
  const size_t alphabet_bytes = size_t{header.places} * KeyAlphabets::kStoredBytes;
  map.code_ = KeyCode::Of(directory.substr(0, alphabet_bytes));
  std::vector<uint32_t>& firsts = map.first_entries_;
  firsts.resize(header.blocks() + 1);
  std::memcpy(firsts.data(), directory.data() + alphabet_bytes, 4 * firsts.size());
  if (LastingHash(directory) != header.directory_checksum || !std::ranges::is_sorted(firsts) ||
      firsts.back() != header.rows || map.code_.has_value() != header.is_exact() ||
      header.code_bytes != (map.code_ ? map.code_->bytes() : kHashBytes)) {
    return Corrupt("the directory of a key map is damaged");
  }
  return map;
}

int64_t KeyMap::OffsetOf(int64_t block) const {
  return header_.head_bytes() + (first_entries_[block] * header_.entry_bytes()) +
         (block * kChecksumBytes);
}

Result<std::vector<KeyHit>> KeyMap::Find(const arrow::StringArray& keys,
                                         arrow::io::RandomAccessFile& file) const {
  struct Probe {
    KeyCode::Words code;
    uint32_t block;
    int32_t key;
  };
  std::vector<Probe> probes;
  probes.reserve(keys.length());
  for (int32_t key = 0; key < keys.length(); ++key) {
    KeyCode::Words code;
    if (WriteKey(code_, header_.seed, keys.GetView(key), code))
      probes.push_back({code, BlockOfCode(header_, code.data()), key});
  }
  std::ranges::sort(probes, {}, &Probe::block);

  // One read takes blocks that lie close, up to what stays in the processor's cache.
  constexpr int64_t kMaxGap = 4 << 10;
  constexpr int64_t kMaxRead = 128 << 10;
  std::vector<arrow::io::ReadRange> reads;
  for (const Probe& probe : probes) {
    const int64_t begin = OffsetOf(probe.block);
    const int64_t end = OffsetOf(probe.block + 1);
    if (reads.empty() || begin > reads.back().offset + reads.back().length + kMaxGap ||
        end > reads.back().offset + std::max(kMaxRead, reads.back().length)) {
      reads.push_back({begin, 0});
    }
    reads.back().length = end - reads.back().offset;
  }
  if (!file.supports_zero_copy()) PARKA_TRY(file.WillNeed(reads));

  const int64_t width = header_.entry_bytes();
  const int code_bytes = header_.code_bytes;
  std::vector<KeyHit> hits;
  std::string bytes;
  auto probe = probes.begin();
  int64_t checked = -1;
  for (const auto [offset, length] : reads) {
    if (std::ssize(bytes) < length) bytes.resize(length);
    PARKA_ASSIGN(const int64_t count, file.ReadAt(offset, length, bytes.data()));
    if (count != length) return Corrupt("a key map ends early");
    for (; probe != probes.end() && OffsetOf(probe->block) < offset + length; ++probe) {
      const char* at = bytes.data() + (OffsetOf(probe->block) - offset);
      const char* end = bytes.data() + (OffsetOf(probe->block + 1) - offset - kChecksumBytes);
      if (std::exchange(checked, probe->block) != probe->block &&
          WordAt(end) != ChecksumOf(header_, probe->block, {at, end})) {
        return Corrupt("a block of a key map is damaged");
      }
      for (; at < end; at += width) {
        if (NumberAt(at, std::min(code_bytes, 8)) != probe->code[0] ||
            std::memcmp(at, probe->code.data(), code_bytes) != 0) {
          continue;
        }
        const uint64_t place = NumberAt(at + code_bytes, header_.position_bytes);
        if (place / 2 >= header_.rows) return Corrupt("a key map names a row that it lacks");
        KeyHit& hit = hits.emplace_back(KeyHit{static_cast<int64_t>(place / 2), probe->key});
        if (header_.ordering == 0 || place % 2 == 1) continue;
        hit.value = static_cast<int64_t>(
            static_cast<uint64_t>(header_.least_value) +
            NumberAt(at + code_bytes + header_.position_bytes, header_.value_bytes));
      }
    }
  }
  return hits;
}

}  // namespace parka
