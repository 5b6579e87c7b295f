// Reading a text from its start, piece by piece. A call that does not find its piece takes nothing.

#pragma once

#include <string_view>

#include "base/text.h"

namespace parka {

class TextCursor {
 public:
  explicit TextCursor(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }

  bool Take(char c) { return TakeIf(rest_.starts_with(c), 1); }

  /// In any letter case.
  bool TakeWord(std::string_view word) {
    const std::string_view next = rest_.substr(0, word.size());
    // The first bytes mostly settle it without a call.
    const bool may_be = next.empty() || (next[0] | 0x20) == (word[0] | 0x20);
    return TakeIf(may_be && (next == word || EqualsIgnoreCase(next, word)), word.size());
  }

  /// The one that was there, or 0.
  char TakeOneOf(std::string_view choices) {
    for (const char c : choices) {
      if (Take(c)) return c;
    }
    return 0;
  }

  std::string_view TakeBytes(size_t most) {
    const std::string_view bytes = rest_.substr(0, most);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  std::string_view TakeAll(std::string_view set) { return TakeBytes(rest_.find_first_not_of(set)); }

  size_t DigitsAhead() const {
    return std::ranges::find_if_not(rest_, IsAsciiDigit) - rest_.begin();
  }

  /// Up to `most` digits, whatever follows them. Returns how many there were.
  int TakeDigits(int most, auto& value) {
    int count = 0;
    for (value = 0; count < most && !done() && IsAsciiDigit(rest_[0]); ++count) {
      value = (value * 10) + (TakeBytes(1)[0] - '0');
    }
    return count;
  }

  /// The same after a point, as if zeros filled up all `places`.
  int TakeFraction(int places, auto& value) {
    const int count = TakeDigits(places, value);
    for (int i = count; i < places; ++i) value *= 10;
    return count;
  }

  /// A whole run of `least` to `most` digits.
  bool TakeNumber(int least, int most, auto& value) {
    TextCursor after = *this;
    const int count = after.TakeDigits(most, value);
    return TakeIf(count >= least && (after.done() || !IsAsciiDigit(after.rest_[0])), count);
  }

 private:
  bool TakeIf(bool is_there, size_t size) {
    if (is_there) rest_.remove_prefix(size);
    return is_there;
  }

  std::string_view rest_;
};

}  // namespace parka
