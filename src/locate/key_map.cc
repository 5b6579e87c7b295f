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

constexpr uint64_t kKeyMapMagic = 0x31'59'45'4b'41'4b'52'50;  // "PRKAKEY1"
constexpr int64_t kHeaderBytes = sizeof(KeyMapHeader);
// A key meets this many entries on average, so one that is absent matches with a chance of 2^-74.
constexpr int64_t kEntriesPerBlock = 64;
constexpr int64_t kTagBytes = 10;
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

uint16_t BytesFor(uint64_t greatest) { return (std::bit_width(greatest) + 7) / 8; }

uint32_t BlockOfHash(uint64_t high, int64_t blocks) { return ((high >> 32) * blocks) >> 32; }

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

int64_t KeyMapHeader::entry_bytes() const { return kTagBytes + position_bytes + value_bytes; }

int64_t KeyMapHeader::head_bytes() const { return kHeaderBytes + (4 * (blocks() + 1)); }

int64_t KeyMapHeader::map_bytes() const {
  return head_bytes() + (rows * entry_bytes()) + (blocks() * kChecksumBytes);
}

KeyMapBuilder::KeyMapBuilder(uint64_t seed, uint64_t ordering, int64_t expected_rows)
    : seed_(seed), ordering_(ordering) {
  entries_.reserve(expected_rows);
}

void KeyMapBuilder::Add(const arrow::StringArray& keys, const arrow::ArrayData* values) {
  const int64_t first = rows();
  for (int64_t row = 0; row < keys.length(); ++row) {
    const std::string_view key = keys.GetView(row);
    const XXH128_hash_t hash = XXH3_128bits_withSeed(key.data(), key.size(), seed_);
    entries_.push_back({hash.low64, hash.high64, 0});
  }
  is_null_.resize(rows());
  if (values == nullptr) return;
  const bool is_wide = values->type->byte_width() == 8;
  const bool has_nulls = values->MayHaveNulls();
  for (int64_t row = 0; row < keys.length(); ++row) {
    if (has_nulls && values->IsNull(row)) {
      is_null_[first + row] = true;
      continue;
    }
    const int64_t value =
        is_wide ? values->GetValues<int64_t>(1)[row] : values->GetValues<int32_t>(1)[row];
    entries_[first + row].value = value;
    least_ = std::min(least_, value);
    greatest_ = std::max(greatest_, value);
  }
}

std::string KeyMapBuilder::Finish(uint64_t file) const {
  const auto above_least = [&](int64_t value) {
    return static_cast<uint64_t>(value) - static_cast<uint64_t>(least_);
  };
  KeyMapHeader header{.magic = kKeyMapMagic,
                      .file = file,
                      .ordering = ordering_,
                      .least_value = least_,
                      .seed = seed_,
                      .rows = static_cast<uint32_t>(rows()),
                      // The lowest bit tells that the value is null.
                      .position_bytes = BytesFor(2 * rows()),
                      .value_bytes = BytesFor(least_ <= greatest_ ? above_least(greatest_) : 0)};
  const int64_t blocks = header.blocks();
  const int64_t width = header.entry_bytes();
  std::vector<uint32_t> firsts(blocks + 1);
  for (const Entry& entry : entries_) ++firsts[BlockOfHash(entry.high, blocks) + 1];
  std::partial_sum(firsts.begin(), firsts.end(), firsts.begin());
  header.directory_checksum = XXH3_64bits(firsts.data(), 4 * firsts.size());
  header.checksum = ChecksumOf(header);

  std::string bytes(header.map_bytes(), '\0');
  std::memcpy(bytes.data(), &header, kHeaderBytes);
  std::memcpy(bytes.data() + kHeaderBytes, firsts.data(), 4 * firsts.size());
  std::vector<char*> ends(blocks);
  for (int64_t block = 0; block < blocks; ++block) {
    ends[block] =
        bytes.data() + header.head_bytes() + (firsts[block] * width) + (block * kChecksumBytes);
  }
  constexpr int64_t kRowsAhead = 16;
  for (int64_t row = 0; row < rows(); ++row) {
    if (row + kRowsAhead < rows()) {
      __builtin_prefetch(ends[BlockOfHash(entries_[row + kRowsAhead].high, blocks)] + width, 1);
    }
    const Entry& entry = entries_[row];
    char*& at = ends[BlockOfHash(entry.high, blocks)];
    StoreWord(at, entry.low);
    StoreWord(at + 8, entry.high);
    StoreWord(at + kTagBytes, (2 * row) + (is_null_[row] ? 1 : 0));
    StoreWord(at + kTagBytes + header.position_bytes, above_least(entry.value));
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
  if (std::ssize(bytes) < map.header_.head_bytes()) return Corrupt("a key map ends early");
  std::vector<uint32_t>& firsts = map.first_entries_;
  firsts.resize(map.header_.blocks() + 1);
  std::memcpy(firsts.data(), bytes.data() + kHeaderBytes, 4 * firsts.size());
  if (XXH3_64bits(firsts.data(), 4 * firsts.size()) != map.header_.directory_checksum ||
      !std::ranges::is_sorted(firsts) || firsts.back() != map.header_.rows) {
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
    uint64_t low;
    uint16_t high;
    uint32_t block;
    int32_t key;
  };
  std::vector<Probe> probes(keys.length());
  for (int32_t key = 0; key < keys.length(); ++key) {
    const std::string_view text = keys.GetView(key);
    const XXH128_hash_t hash = XXH3_128bits_withSeed(text.data(), text.size(), header_.seed);
    probes[key] = {hash.low64, static_cast<uint16_t>(hash.high64),
                   BlockOfHash(hash.high64, header_.blocks()), key};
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
        if (WordAt(at) != probe->low || NumberAt(at + 8, 2) != probe->high) continue;
        const uint64_t place = NumberAt(at + kTagBytes, header_.position_bytes);
        if (place / 2 >= header_.rows) return Corrupt("a key map names a row that it lacks");
        KeyHit& hit = hits.emplace_back(KeyHit{static_cast<int64_t>(place / 2), probe->key});
        if (header_.ordering == 0 || place % 2 == 1) continue;
        hit.value = static_cast<int64_t>(
            static_cast<uint64_t>(header_.least_value) +
            NumberAt(at + kTagBytes + header_.position_bytes, header_.value_bytes));
      }
    }
  }
  return hits;
}

}  // namespace parka
