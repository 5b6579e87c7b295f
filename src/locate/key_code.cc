#include "locate/key_code.h"

#include <arrow/api.h>
#include <arrow/util/bit_util.h>

#include <algorithm>
#include <bit>

namespace parka {

bool KeyAlphabets::Add(const arrow::StringArray& keys) {
  for (int64_t row = 0; row < keys.length(); ++row) {
    const std::string_view key = keys.GetView(row);
    if (key.size() > kMostKeyBytes) return false;
    if (key.size() >= places_.size()) places_.resize(key.size() + 1);
    auto* place = places_.data();
    (*place)[key.size()] = true;
    for (const char byte : key) (*++place)[static_cast<uint8_t>(byte)] = true;
  }
  return true;
}

std::string KeyAlphabets::Stored() const {
  std::string stored(places_.size() * kStoredBytes, '\0');
  int64_t bit = 0;
  for (const auto& place : places_) {
    for (const bool is_seen : place)
      arrow::bit_util::SetBitTo(reinterpret_cast<uint8_t*>(stored.data()), bit++, is_seen);
  }
  return stored;
}

std::optional<KeyCode> KeyCode::Of(std::string_view alphabets) {
  KeyCode code;
  code.places_.resize(alphabets.size() / KeyAlphabets::kStoredBytes);
  const auto* bits = reinterpret_cast<const uint8_t*>(alphabets.data());
  uint64_t bit = 0;
  // How many values the word so far can take.
  __uint128_t range = 1;
  for (size_t at = 0; at < code.places_.size(); ++at) {
    Place& place = code.places_[at];
    uint16_t radix = 0;
    for (uint16_t& digit : place.digits)
      digit = arrow::bit_util::GetBit(bits, bit++) ? radix++ : kNoDigit;
    if (radix < 2) continue;
    if (range * radix - 1 > UINT64_MAX) {
      code.ends_.push_back(at);
      range = 1;
    }
    place.weight = static_cast<uint64_t>(range);
    range *= radix;
  }
  const int last_bits = std::bit_width(static_cast<uint64_t>(range - 1));
  code.bytes_ = (8 * static_cast<int>(code.ends_.size())) + ((last_bits + 7) / 8);
  code.ends_.push_back(code.places_.size());
  if (code.places_.empty() || code.bytes_ > kMostBytes) return std::nullopt;
  return code;
}

bool KeyCode::Write(std::string_view key, Words& words) const {
  if (key.size() >= places_.size()) return false;
  // The length tells the places past the key's end, which count as 0, from real digits.
  uint16_t all_digits = places_[0].digits[key.size()];
  words = {all_digits};
  size_t at = 1;
  for (size_t word = 0; word < ends_.size(); ++word) {
    uint64_t sum = 0;
    for (const size_t end = std::min(ends_[word], key.size() + 1); at < end; ++at) {
      const uint16_t digit = places_[at].digits[static_cast<uint8_t>(key[at - 1])];
      all_digits |= digit;
      sum += digit * places_[at].weight;
    }
    words[word] += sum;
  }
  return all_digits < kNoDigit;
}

}  // namespace parka
