#include "format/hudi/bloom_filter.h"

#include <arrow/array/array_binary.h>
#include <arrow/util/bit_util.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/big_endian.h"
#include "format/hudi/bloom_hash.h"

namespace parka {
namespace {

constexpr int32_t kMaxBloomHashes = 255;
constexpr int32_t kMaxBloomBits = std::numeric_limits<int32_t>::max();
constexpr size_t kBloomHeadSize = 13;
constexpr int kBloomLanes = BloomHash::kLanes;

/// Hashes `count` keys from `first`, at most kBloomLanes.
void HashBloomKeys(BloomHash hash, const arrow::StringArray& keys, int64_t first, int count,
                   std::vector<uint32_t>& positions) {
  std::array<std::string_view, kBloomLanes> views;
  for (int i = 0; i < count; ++i) views[i] = keys.GetView(first + i);
  positions.resize(hash.hash_count * kBloomLanes);
  hash.Positions(std::span(views).first(count), positions.data());
}

// A filter takes megabytes, and OpenSSL converts them several times faster than Arrow.
std::string FilterToBase64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()),
                  reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

// Empty if the text is no Base64.
std::string FilterFromBase64(std::string_view text) {
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()),
                      reinterpret_cast<const uint8_t*>(text.data()), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0;
  bytes.resize(std::max(0, size - padding));
  return bytes;
}

}  // namespace

BloomFilter::BloomFilter(int32_t keys_per_row, double error_rate)
    : keys_per_row_(std::max(keys_per_row, 1)) {
  using std::numbers::ln2;
  // fmax and fmin also turn the NaN of a senseless rate into a valid size.
  const double bits = std::ceil(keys_per_row_ * (-std::log(error_rate) / (ln2 * ln2)));
  bit_count_ = static_cast<int32_t>(std::fmin(std::fmax(bits, 1), kMaxBloomBits));
  hash_count_ =
      static_cast<int32_t>(std::fmin(std::ceil(ln2 * bit_count_ / keys_per_row_), kMaxBloomHashes));
  rows_.emplace_back(arrow::bit_util::BytesForBits(bit_count_));
}

Result<BloomFilter> BloomFilter::Parse(std::string_view base64, std::string_view type_code) {
  const bool dynamic = type_code == kTypeCode;
  if (!dynamic && type_code != "SIMPLE" && !type_code.empty()) {
    return Unsupported("a bloom filter of type {:.40} is not supported", type_code);
  }
  const std::string stored = FilterFromBase64(base64);
  std::string_view bytes = stored;
  if (bytes.size() < kBloomHeadSize + (dynamic ? 12 : 0)) {
    return Corrupt("the bloom filter is too short, or not Base64");
  }
  BloomFilter filter;
  filter.hash_count_ = LoadBigEndian<int32_t>(bytes.data() + 4);
  filter.bit_count_ = LoadBigEndian<int32_t>(bytes.data() + 9);
  filter.keys_per_row_ = std::numeric_limits<int32_t>::max();
  std::string head;
  filter.AppendHead(head);
  if (!bytes.starts_with(head) || filter.hash_count_ < 1 || filter.hash_count_ > kMaxBloomHashes ||
      filter.bit_count_ < 1) {
    return Corrupt("the bloom filter's header is wrong");
  }
  int64_t rows = 1;
  if (dynamic) {
    filter.keys_per_row_ = std::max(LoadBigEndian<int32_t>(bytes.data() + kBloomHeadSize), 1);
    filter.keys_in_last_row_ =
        std::max(LoadBigEndian<int32_t>(bytes.data() + kBloomHeadSize + 4), 0);
    rows = LoadBigEndian<int32_t>(bytes.data() + kBloomHeadSize + 8);
    bytes.remove_prefix(kBloomHeadSize + 12);
  }
  const int64_t row_size = kBloomHeadSize + arrow::bit_util::BytesForBits(filter.bit_count_);
  if (rows < 1 || std::ssize(bytes) != rows * row_size) {
    return Corrupt("the bloom filter's size does not match its header");
  }
  for (; !bytes.empty(); bytes.remove_prefix(row_size)) {
    if (!bytes.starts_with(head)) return Corrupt("the bloom filter's rows differ in shape");
    filter.rows_.emplace_back(bytes.begin() + kBloomHeadSize, bytes.begin() + row_size);
  }
  return filter;
}

void BloomFilter::Add(const arrow::StringArray& keys) {
  const BloomHash hash{hash_count_, bit_count_};
  std::vector<uint32_t> positions;
  for (int64_t first = 0; first < keys.length();) {
    if (keys_in_last_row_ >= keys_per_row_) {
      rows_.emplace_back(arrow::bit_util::BytesForBits(bit_count_));
      keys_in_last_row_ = 0;
    }
    const auto count = static_cast<int>(
        std::min<int64_t>({kBloomLanes, keys.length() - first, keys_per_row_ - keys_in_last_row_}));
    HashBloomKeys(hash, keys, first, count, positions);
    uint8_t* bits = rows_.back().data();
    for (int round = 0; round < hash.hash_count; ++round) {
      for (const uint32_t bit : std::span(positions).subspan(round * kBloomLanes, count)) {
        bits[bit / 8] |= arrow::bit_util::kBitmask[bit % 8];
      }
    }
    first += count;
    keys_in_last_row_ += count;
  }
}

bool BloomFilter::HasPositions(const uint32_t* positions, int stride) const {
  return std::ranges::any_of(rows_, [&](const std::vector<uint8_t>& row) {
    int round = 0;
    while (round < hash_count_ && arrow::bit_util::GetBit(row.data(), positions[round * stride])) {
      ++round;
    }
    return round == hash_count_;
  });
}

bool BloomFilter::MayContain(std::string_view key) const {
  std::array<uint32_t, kMaxBloomHashes> positions;
  BloomHash{hash_count_, bit_count_}.Positions(key, positions.data(), 1);
  return HasPositions(positions.data(), 1);
}

std::vector<int32_t> BloomFilter::Probe(const arrow::StringArray& keys) const {
  std::vector<int32_t> found;
  std::vector<uint32_t> positions;
  for (int64_t first = 0; first < keys.length(); first += kBloomLanes) {
    const auto count = static_cast<int>(std::min<int64_t>(kBloomLanes, keys.length() - first));
    HashBloomKeys({hash_count_, bit_count_}, keys, first, count, positions);
    for (int i = 0; i < count; ++i) {
      if (HasPositions(&positions[i], kBloomLanes))
        found.push_back(static_cast<int32_t>(first + i));
    }
  }
  return found;
}

void BloomFilter::AppendHead(std::string& out) const {
  constexpr int32_t kVersion = -1;
  constexpr char kMurmur = 1;
  AppendBigEndian<int32_t>(kVersion, out);
  AppendBigEndian<int32_t>(hash_count_, out);
  out += kMurmur;
  AppendBigEndian<int32_t>(bit_count_, out);
}

std::string BloomFilter::Serialize() const {
  std::string out;
  AppendHead(out);
  AppendBigEndian<int32_t>(keys_per_row_, out);
  AppendBigEndian<int32_t>(keys_in_last_row_, out);
  AppendBigEndian<int32_t>(row_count(), out);
  for (const auto& row : rows_) {
    AppendHead(out);
    out.append(reinterpret_cast<const char*>(row.data()), row.size());
  }
  return FilterToBase64(out);
}

}  // namespace parka
