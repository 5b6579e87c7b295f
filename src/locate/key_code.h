// Writes the keys of one file in few bytes, without loss.
//
// A key is a number whose digits are its length and its bytes. Each place has as many digits as
// the file's keys have different values there, so a UUID takes 16 bytes.

#pragma once

#include <arrow/type_fwd.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace parka {

/// The values that keys have at each place: first their lengths, then each of their bytes.
class KeyAlphabets {
 public:
  static constexpr int kMostKeyBytes = 254;
  /// A place is stored as a set of 256 bits.
  static constexpr int kStoredBytes = 32;

  /// False if a key is too long.
  bool Add(const arrow::StringArray& keys);
  std::string Stored() const;

 private:
  std::vector<std::array<bool, 256>> places_{1};
};

class KeyCode {
 public:
  static constexpr int kMostBytes = 32;
  /// What lies past `bytes()` is 0.
  using Words = std::array<uint64_t, kMostBytes / 8>;

  /// From KeyAlphabets::Stored. Empty if a code would take over kMostBytes.
  static std::optional<KeyCode> Of(std::string_view alphabets);

  int bytes() const { return bytes_; }
  int64_t held_bytes() const { return std::ssize(places_) * int64_t{sizeof(Place)}; }

  /// False if the key has a value that its place lacks, and so is none of the file's.
  bool Write(std::string_view key, Words& words) const;

 private:
  static constexpr uint16_t kNoDigit = 256;
  struct Place {
    std::array<uint16_t, 256> digits{};
    uint64_t weight = 1;
  };

  std::vector<Place> places_;
  /// For each word, the place after its last.
  std::vector<size_t> ends_;
  int bytes_ = 0;
};

}  // namespace parka
