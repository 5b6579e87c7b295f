#include "metadata/keys.h"

#include <arrow/util/base64.h>
#include <fmt/format.h>

#include <openssl/md5.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstdlib>

#include "base/big_endian.h"

namespace parka {

std::string PartitionKey(std::string_view partition) {
  return std::string(partition.empty() ? "." : partition);
}

std::string ColumnId(std::string_view column) {
  std::string bytes;
  AppendBigEndian<uint64_t>(XXH64(column.data(), column.size(), 0xFFFFFFFFDABADABA), bytes);
  return arrow::util::base64_encode(bytes);
}

std::string PartitionId(std::string_view partition) { return ColumnId(PartitionKey(partition)); }

std::string FileNameId(std::string_view name) {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  // Its replacement loads OpenSSL's providers, which takes longer than a small commit.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  MD5(reinterpret_cast<const unsigned char*>(name.data()), name.size(),
      reinterpret_cast<unsigned char*>(digest.data()));
#pragma GCC diagnostic pop
  return arrow::util::base64_encode(digest);
}

void AppendSecondaryPart(std::string_view text, std::string& out) {
  for (const char c : text) {
    if (c == '\\' || c == '$' || c == '\0') out += '\\';
    out += c;
  }
}

std::string_view SecondaryPrefixOf(std::string_view key) {
  for (size_t at = 0; at < key.size(); ++at) {
    if (key[at] == '$') return key.substr(0, at + 1);
    if (key[at] == '\\') ++at;
  }
  return key;
}

std::string RecordKeyOfSecondary(std::string_view key) {
  std::string record_key;
  for (size_t at = SecondaryPrefixOf(key).size(); at < key.size(); ++at) {
    if (key[at] == '\\' && at + 1 < key.size()) ++at;
    record_key += key[at];
  }
  return record_key;
}

int32_t JavaStringHash(std::string_view text) {
  uint32_t hash = 0;
  for (size_t at = 0; at < text.size();) {
    uint32_t point = static_cast<uint8_t>(text[at++]);
    if (point >= 0xC0) {
      const int following = point >= 0xF0 ? 3 : point >= 0xE0 ? 2 : 1;
      point &= 0x3FU >> following;
      for (int i = 0; i < following && at < text.size(); ++i) {
        point = point << 6 | (static_cast<uint8_t>(text[at++]) & 0x3FU);
      }
      if (point > 0xFFFF) {
        hash = (31 * hash) + 0xD7C0 + (point >> 10);
        point = 0xDC00 + (point & 0x3FF);
      }
    }
    hash = (31 * hash) + point;
  }
  return static_cast<int32_t>(hash);
}

size_t FileGroupOf(std::string_view key, size_t groups) {
  return static_cast<size_t>(std::abs(int64_t{JavaStringHash(key)})) % groups;
}

std::string FileIdPrefix(std::string_view index, const std::string* scope) {
  constexpr std::string_view kEscaped = "\"#%'*/:=?\\{[]^_-\x7f";
  std::string prefix(index == "column_stats" ? "col_stats" : index);
  std::ranges::replace(prefix, '_', '-');
  prefix += '-';
  if (scope == nullptr) return prefix;
  for (const char c : *scope) {
    const bool escapes = static_cast<uint8_t>(c) < 0x20 || kEscaped.find(c) != std::string::npos;
    prefix += escapes ? fmt::format("%{:02X}", static_cast<uint8_t>(c)) : std::string(1, c);
  }
  return prefix + '-';
}

}  // namespace parka
