#include "base/java_regex.h"

#include "base/icu.h"

namespace parka {
namespace {

constexpr size_t kMaxPatternBytes = 256 << 10;
// ICU counts its work in ticks of 10,000 steps.
constexpr size_t kTicksPerText = 5000;
constexpr size_t kCharactersPerTick = 100;
constexpr int32_t kBacktrackBytes = 32 << 20;

}  // namespace

Result<JavaRegex> JavaRegex::Compile(std::string_view pattern) {
  PARKA_TRY(LoadIcu());
  if (pattern.size() > kMaxPatternBytes)
    return Invalid("a regular expression has at most {}", FormatBytes(kMaxPatternBytes));
  JavaRegex self;
  self.source_ = fmt::format("the regular expression '{:.200}'", pattern);
  Result<IcuPattern> respelled = RespellJavaRegex(pattern);
  PARKA_TRY(Annotate(respelled.status(), self.source_));
  self.pattern_ = respelled.MoveValueUnsafe();
  std::u16string units;
  ToUtf16(self.pattern_.text, units);
  UErrorCode error = U_ZERO_ERROR;
  self.regex_.reset(
      Icu().uregex_open(units.data(), static_cast<int32_t>(units.size()), 0, nullptr, &error),
      Icu().uregex_close);
  Icu().uregex_setStackLimit(self.regex_.get(), kBacktrackBytes, &error);
  PARKA_TRY(self.Failure(error));
  self.Start("\ufffd\ufffd");
  self.matches_within_pairs_ = Icu().uregex_find(self.regex_.get(), 1, &error) != 0 &&
                               Icu().uregex_start(self.regex_.get(), 0, &error) == 1;
  return self;
}

Status JavaRegex::Failure(int error) const {
  if (error <= U_ZERO_ERROR) return Status::OK();
  if (error == U_REGEX_TIME_OUT || error == U_REGEX_STACK_OVERFLOW) {
    return Invalid("{} needs too much backtracking on a text of {} characters; simplify it",
                   source_, text_.size());
  }
  if (error == U_REGEX_LOOK_BEHIND_LIMIT)
    return Unsupported("{}: a look-behind of unbounded length is not supported", source_);
  return Invalid("{} is not valid, or is not supported ({})", source_,
                 Icu().u_errorName(static_cast<UErrorCode>(error)));
}

void JavaRegex::Start(std::string_view text) {
  ToUtf16(text, text_);
  UErrorCode error = U_ZERO_ERROR;
  Icu().uregex_setText(regex_.get(), text_.data(), static_cast<int32_t>(text_.size()), &error);
  Icu().uregex_setTimeLimit(
      regex_.get(), static_cast<int32_t>(kTicksPerText + (text_.size() / kCharactersPerTick)),
      &error);
}

Result<bool> JavaRegex::Next() {
  UErrorCode error = U_ZERO_ERROR;
  const bool found = Icu().uregex_findNext(regex_.get(), &error) != 0;
  PARKA_TRY(Failure(error));
  return found;
}

std::u16string_view JavaRegex::Group(int group) const {
  UErrorCode error = U_ZERO_ERROR;
  const int32_t start = Icu().uregex_start(regex_.get(), group, &error);
  if (start < 0) return {};
  return std::u16string_view(text_).substr(start,
                                           Icu().uregex_end(regex_.get(), group, &error) - start);
}

// After an empty match Java moves on by one UTF-16 unit, and may match between a pair of them.
Status JavaRegex::CheckPairStaysWhole(std::u16string_view match) const {
  if (!match.empty() || !matches_within_pairs_ || !U16_IS_LEAD(text_[OffsetOf(match)]))
    return Status::OK();
  return Unsupported(
      "{} matches the empty text within a character beyond U+FFFF, which is not supported",
      source_);
}

Result<bool> JavaRegex::Matches(std::string_view text) {
  Start(text);
  UErrorCode error = U_ZERO_ERROR;
  const bool matches = Icu().uregex_matches(regex_.get(), -1, &error) != 0;
  PARKA_TRY(Failure(error));
  return matches;
}

Result<bool> JavaRegex::Occurs(std::string_view text) {
  Start(text);
  return Next();
}

Result<int> JavaRegex::Find(std::string_view text) {
  PARKA_ASSIGN(const bool found, Occurs(text));
  return found ? static_cast<int>(OffsetOf(Group(0))) : -1;
}

Result<std::vector<std::string>> JavaRegex::Extract(std::string_view text, int group, size_t most) {
  std::vector<std::string> parts;
  for (Start(text); parts.size() < most;) {
    PARKA_ASSIGN(const bool found, Next());
    if (!found) break;
    if (group < 0 || group > pattern_.groups) return Invalid("{} has no group {}", source_, group);
    if (most > 1) PARKA_TRY(CheckPairStaysWhole(Group(0)));
    parts.push_back(ToUtf8(Group(group)));
  }
  return parts;
}

Status JavaRegex::AppendReplacement(std::u16string_view replacement, std::u16string& out) const {
  const auto digit_at = [&](size_t at) {
    return at < replacement.size() && replacement[at] >= '0' && replacement[at] <= '9'
               ? replacement[at] - '0'
               : -1;
  };
  for (size_t at = 0; at < replacement.size();) {
    const char16_t c = replacement[at++];
    if (c != '$' && c != '\\') {
      out += c;
    } else if (c == '\\' && at < replacement.size()) {
      out += replacement[at++];
    } else if (digit_at(at) >= 0) {
      int group = digit_at(at++);
      while (digit_at(at) >= 0 && (group * 10) + digit_at(at) <= pattern_.groups)
        group = (group * 10) + digit_at(at++);
      if (group > pattern_.groups) return Invalid("{} has no group {}", source_, group);
      out += Group(group);
    } else if (const size_t end = replacement.find('}', at);
               end != std::u16string_view::npos && replacement[at] == '{') {
      const std::string name = ToUtf8(replacement.substr(at + 1, end - at - 1));
      const auto found = pattern_.named_groups.find(name);
      if (found == pattern_.named_groups.end()) return Invalid("{} has no group {}", source_, name);
      out += Group(found->second);
      at = end + 1;
    } else {
      return Invalid("in a replacement, $ comes before a group and \\ before a character");
    }
  }
  return Status::OK();
}

Result<std::string> JavaRegex::ReplaceAll(std::string_view text, std::string_view replacement) {
  std::u16string with;
  ToUtf16(replacement, with);
  std::u16string out;
  size_t copied = 0;
  for (Start(text);;) {
    PARKA_ASSIGN(const bool found, Next());
    if (!found) break;
    const std::u16string_view match = Group(0);
    out.append(text_, copied, OffsetOf(match) - copied);
    const size_t before = out.size();
    PARKA_TRY(AppendReplacement(with, out));
    if (out.size() > before) PARKA_TRY(CheckPairStaysWhole(match));
    if (out.size() > INT32_MAX / 3) return Invalid("{} makes too long a text", source_);
    copied = OffsetOf(match) + match.size();
  }
  return ToUtf8(out.append(text_, copied));
}

Result<std::vector<std::string>> JavaRegex::Split(std::string_view text, int limit) {
  std::vector<std::string> parts;
  size_t start = 0;
  Start(text);
  const std::u16string_view units = text_;
  while (limit <= 0 || std::ssize(parts) + 1 < limit) {
    PARKA_ASSIGN(const bool found, Next());
    if (!found) break;
    const std::u16string_view match = Group(0);
    PARKA_TRY(CheckPairStaysWhole(match));
    if (match.empty() && OffsetOf(match) == 0) continue;
    parts.push_back(ToUtf8(units.substr(start, OffsetOf(match) - start)));
    start = OffsetOf(match) + match.size();
  }
  parts.push_back(ToUtf8(units.substr(start)));
  return parts;
}

}  // namespace parka
