// Regular expressions by the rules of Java's Pattern, run by ICU.

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/java_regex_syntax.h"

struct URegularExpression;

namespace parka {

/// The work on one text is bounded, and a call that passes the bound fails. Not thread-safe.
class JavaRegex {
 public:
  static Result<JavaRegex> Compile(std::string_view pattern);

  /// Whether all of the text matches.
  Result<bool> Matches(std::string_view text);
  /// Whether some part of it does.
  Result<bool> Occurs(std::string_view text);
  /// Where the first match starts, in UTF-16 units. -1 if there is none.
  Result<int> Find(std::string_view text);
  /// One group of each of the first `most` matches. A group that took no part gives "".
  Result<std::vector<std::string>> Extract(std::string_view text, int group, size_t most);
  /// As Matcher.replaceAll: `replacement` names groups as $1 or ${name}.
  Result<std::string> ReplaceAll(std::string_view text, std::string_view replacement);
  /// As String.split: at most `limit` parts if that is positive. Empty parts at the end are kept.
  Result<std::vector<std::string>> Split(std::string_view text, int limit);

 private:
  JavaRegex() = default;

  void Start(std::string_view text);
  Result<bool> Next();
  Status Failure(int error) const;
  std::u16string_view Group(int group) const;
  size_t OffsetOf(std::u16string_view part) const { return part.data() - text_.data(); }
  Status AppendReplacement(std::u16string_view replacement, std::u16string& out) const;
  Status CheckPairStaysWhole(std::u16string_view match) const;

  std::string source_;
  IcuPattern pattern_;
  std::shared_ptr<URegularExpression> regex_;
  /// Whether it matches nothing between two characters that are neither letters nor line ends.
  bool matches_within_pairs_ = false;
  std::u16string text_;
};

}  // namespace parka
