// Spark's functions of text and bytes. Positions count code points, or bytes in binary values.

#include <arrow/util/base64.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/icu.h"
#include "base/java_regex.h"
#include "sql/engine/scalar_function.h"

namespace parka::sql {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool StartsCharacter(char c) { return (c & 0xc0) != 0x80; }

std::vector<std::string_view> CharactersOf(std::string_view text) {
  std::vector<std::string_view> characters;
  for (size_t start = 0, end = 1; start < text.size(); start = end++) {
    while (end < text.size() && !StartsCharacter(text[end])) ++end;
    characters.push_back(text.substr(start, end - start));
  }
  return characters;
}

template <bool kIsText>
int64_t LengthOf(std::string_view text) {
  return kIsText ? std::ranges::count_if(text, StartsCharacter) : std::ssize(text);
}

template <bool kIsText>
std::string_view FirstOf(std::string_view text, int64_t count) {
  size_t end = 0;
  while (end < text.size() && ((kIsText && !StartsCharacter(text[end])) || count-- > 0)) ++end;
  return text.substr(0, end);
}

template <bool kIsText>
void Substring(RowCall& call) {
  std::string_view text = call.Text(0);
  const int64_t position = call.Int(1);
  const int64_t start =
      position < 0 ? LengthOf<kIsText>(text) + position : std::max<int64_t>(0, position - 1);
  text.remove_prefix(FirstOf<kIsText>(text, start).size());
  call.Give(FirstOf<kIsText>(text, call.Int(2) + std::min<int64_t>(start, 0)));
}

// Takes the value, the length, the padding, and whether that goes on the left.
template <bool kIsText>
void Pad(RowCall& call) {
  if (!kIsText && call.Int(1) < 0) FailQuery("a binary value cannot have a negative length");
  const std::string kept(FirstOf<kIsText>(call.Text(0), call.Int(1)));
  const std::string_view pad = call.Text(2);
  const int64_t step = LengthOf<kIsText>(pad);
  std::string padding;
  for (int64_t left = call.Int(1) - LengthOf<kIsText>(kept); left > 0 && step > 0; left -= step)
    padding += FirstOf<kIsText>(pad, left);
  call.Give(call.At<bool>(3) ? padding + kept : kept + padding);
}

void Reverse(RowCall& call) {
  const std::vector<std::string_view> characters = CharactersOf(call.Text(0));
  call.Give(fmt::format("{}", fmt::join(characters.rbegin(), characters.rend(), "")));
}

void InitCap(RowCall& call) {
  std::u16string units;
  ToUtf16(JavaLower(call.Text(0)), units);
  for (size_t i = 0; i < units.size(); ++i) {
    if (i == 0 || units[i - 1] == ' ') units[i] = static_cast<char16_t>(Icu().u_totitle(units[i]));
  }
  call.Give(ToUtf8(units));
}

void TranslateCharacters(RowCall& call) {
  const std::vector<std::string_view> from = CharactersOf(call.Text(1));
  const std::vector<std::string_view> to = CharactersOf(call.Text(2));
  std::string text;
  for (const std::string_view character : CharactersOf(call.Text(0))) {
    const size_t index = std::ranges::find(from, character) - from.begin();
    if (index == from.size()) {
      text += character;
    } else if (index < to.size() && to[index][0] != '\0') {
      text += to[index];
    }
  }
  call.Give(text);
}

// Takes what to find, the text, and the position to start at.
void Locate(RowCall& call) {
  const std::string_view text = call.Text(1);
  if (call.Int(2) < 1 || call.Text(0).empty()) return call.Give<int32_t>(call.Int(2) < 1 ? 0 : 1);
  const size_t found = text.find(call.Text(0), FirstOf<true>(text, call.Int(2) - 1).size());
  call.Give(found == kNowhere ? 0
                              : static_cast<int32_t>(LengthOf<true>(text.substr(0, found))) + 1);
}

// Occurrences of the delimiter may overlap.
void SubstringIndex(RowCall& call) {
  const std::string_view text = call.Text(0);
  const std::string_view delimiter = call.Text(1);
  int64_t count = call.Int(2);
  if (count == 0 || delimiter.empty()) return call.Give("");
  if (count > 0) {
    size_t at = text.find(delimiter);
    while (--count > 0 && at != kNowhere) at = text.find(delimiter, at + 1);
    return call.Give(text.substr(0, at));
  }
  size_t at = text.rfind(delimiter);
  while (++count < 0 && at != kNowhere) at = at == 0 ? kNowhere : text.rfind(delimiter, at - 1);
  call.Give(at == kNowhere ? text : text.substr(at + delimiter.size()));
}

void Levenshtein(RowCall& call) {
  const std::vector<std::string_view> to = CharactersOf(call.Text(1));
  std::vector<int32_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const std::string_view character : CharactersOf(call.Text(0))) {
    if (call.context().stop.IsStopRequested()) FailQuery("interrupted");
    int32_t diagonal = costs[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const int32_t replaced = diagonal + (character == to[i] ? 0 : 1);
      diagonal = costs[i + 1];
      costs[i + 1] = std::min({replaced, costs[i] + 1, diagonal + 1});
    }
  }
  call.Give(costs.back());
}

void Soundex(RowCall& call) {
  // H and W have no code, and do not separate equal codes either.
  constexpr std::string_view kCodes = "0123012-02245501262301-202";
  const std::string text = ToUpper(call.Text(0));
  const auto is_letter = [](char c) { return c >= 'A' && c <= 'Z'; };
  if (text.empty() || !is_letter(text[0])) return call.Give(call.Text(0));
  std::string sound(1, text[0]);
  char last = kCodes[text[0] - 'A'];
  for (const char c : text.substr(1)) {
    const char code = is_letter(c) ? kCodes[c - 'A'] : '0';
    if (code == '-') continue;
    if (code != '0' && code != last) sound += code;
    last = code;
  }
  sound.resize(4, '0');
  call.Give(sound);
}

// Takes the text, and what replaces capitals, small letters, digits and the rest. "" keeps them.
void Mask(RowCall& call) {
  std::array<std::u16string, 4> masks;
  for (size_t i = 0; i < masks.size(); ++i) {
    ToUtf16(call.Text(i + 1), masks[i]);
  }
  std::u16string units;
  ToUtf16(call.Text(0), units);
  for (char16_t& unit : units) {
    const int type = static_cast<uint8_t>(Icu().u_charType(unit));
    const std::u16string& mask = masks[type == U_UPPERCASE_LETTER       ? 0
                                       : type == U_LOWERCASE_LETTER     ? 1
                                       : type == U_DECIMAL_DIGIT_NUMBER ? 2
                                                                        : 3];
    if (!mask.empty()) unit = mask[0];
  }
  call.Give(ToUtf8(units));
}

void Sha2(RowCall& call) {
  const int bits = call.Int(1);
  if (bits != 224 && bits != 384 && bits != 512) return call.GiveNull();
  const EVP_MD* kind = bits == 224 ? EVP_sha224() : bits == 384 ? EVP_sha384() : EVP_sha512();
  std::vector<uint8_t> digest(bits / 8);
  const std::string_view bytes = call.Text(0);
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, kind, nullptr) != 1)
    FailQuery("OpenSSL cannot compute SHA-{}", bits);
  call.Give(fmt::format("{:02x}", fmt::join(digest, "")));
}

void Unhex(RowCall& call) {
  call.Give(BytesOfHex((call.Text(0).size() % 2 == 0 ? "" : "0") + std::string(call.Text(0))));
}

// In lines of 76, as MIME has it.
void Base64(RowCall& call) {
  const std::string code = arrow::util::base64_encode(call.Text(0));
  std::string lines;
  for (size_t at = 0; at < code.size(); at += 76)
    lines += (at > 0 ? "\r\n" : "") + code.substr(at, 76);
  call.Give(lines);
}

// Java's MIME decoder passes over foreign characters, and needs no padding. This leaves what
// DuckDB's takes.
void PaddedBase64(RowCall& call) {
  std::string code(call.Text(0));
  std::erase_if(code, [](unsigned char c) {
    return std::isalnum(c) == 0 && c != '+' && c != '/' && c != '=';
  });
  const size_t size = std::min(code.find('='), code.size());
  const size_t padding = (4 - (size % 4)) % 4;
  if (padding == 3 || code.find_first_not_of('=', size) != kNowhere ||
      (size < code.size() && (padding == 0 || code.size() - size < padding))) {
    FailQuery("'{:.200}' is not Base64", call.Text(0));
  }
  call.Give(code.substr(0, size).append(padding, '='));
}

// Takes a LIKE pattern and its escape character, and gives the pattern with a backslash for that.
void LikePattern(RowCall& call) {
  const std::string_view escape = call.Text(1);
  std::string pattern;
  bool is_escaped = false;
  for (const std::string_view character : CharactersOf(call.Text(0))) {
    if (!is_escaped && character == escape) {
      is_escaped = true;
      continue;
    }
    const bool is_wildcard = character == "%" || character == "_";
    if (is_escaped && !is_wildcard && character != escape) break;
    if (character == "\\" || (is_escaped && is_wildcard)) pattern += '\\';
    pattern += character;
    is_escaped = false;
  }
  if (is_escaped)
    FailQuery("in the pattern '{:.200}', {} must come before %, _ or itself", call.Text(0), escape);
  call.Give(pattern);
}

JavaRegex CompiledRegex(std::string_view pattern) {
  return OrFailQuery(JavaRegex::Compile(pattern));
}

// Of argument 1. Each row may take a while.
JavaRegex& RegexOf(const RowCall& call) {
  if (call.context().stop.IsStopRequested()) FailQuery("interrupted");
  return Remembered<JavaRegex, CompiledRegex>(call.Text(1));
}

void RegexExtract(RowCall& call) {
  const auto parts = OrFailQuery(RegexOf(call).Extract(call.Text(0), call.Int(2), 1));
  call.Give(parts.empty() ? "" : parts[0]);
}

// Takes the text, the pattern, the replacement and the UTF-16 unit to start at, counted from 1.
void ReplaceFrom(RowCall& call) {
  if (call.Int(3) < 1) FailQuery("the position of regexp_replace counts from 1");
  std::u16string units;
  ToUtf16(call.Text(0), units);
  const size_t start = call.Int(3) - 1;
  if (start > 0 && start >= units.size()) return call.Give(call.Text(0));
  if (start > 0 && U16_IS_TRAIL(units[start]))
    FailQuery("a position within a character beyond U+FFFF is not supported");
  const std::string kept = ToUtf8(units.substr(0, start));
  call.Give(kept +
            OrFailQuery(RegexOf(call).ReplaceAll(call.Text(0).substr(kept.size()), call.Text(2))));
}

// Takes the text, the pattern and the limit.
void SplitByRegex(RowCall& call) {
  const int limit = call.Int(2);
  if (!call.Text(1).empty() || call.Text(0).empty())
    return call.Give(OrFailQuery(RegexOf(call).Split(call.Text(0), limit)));
  // Spark gives the characters, and drops those beyond the limit.
  const auto characters = CharactersOf(FirstOf<true>(call.Text(0), limit > 0 ? limit : INT32_MAX));
  call.Give(std::vector<std::string>(characters.begin(), characters.end()));
}

constexpr auto kStringFunctions = std::to_array<ScalarFunction>({
    {"upper", "s", 's', [](RowCall& call) { call.Give(JavaUpper(call.Text(0))); }},
    {"lower", "s", 's', [](RowCall& call) { call.Give(JavaLower(call.Text(0))); }},
    {"initcap", "s", 's', InitCap},
    {"substr", "sii", 's', Substring<true>},
    {"substr_bytes", "xii", 'x', Substring<false>},
    {"pad", "sisb", 's', Pad<true>},
    {"pad_bytes", "xixb", 'x', Pad<false>},
    {"reverse", "s", 's', Reverse},
    {"translate", "sss", 's', TranslateCharacters},
    {"locate", "ssi", 'i', Locate},
    {"substring_index", "ssi", 's', SubstringIndex},
    {"contains_bytes", "xx", 'b',
     [](RowCall& call) { call.Give(call.Text(0).find(call.Text(1)) != kNowhere); }},
    {"levenshtein", "ss", 'i', Levenshtein},
    {"soundex", "s", 's', Soundex},
    {"mask", "sssss", 's', Mask},
    {"sha2", "xi", 's', Sha2},
    {"unhex", "s", 'x', Unhex},
    {"base64", "x", 's', Base64},
    {"padded_base64", "s", 's', PaddedBase64},
    {"like_pattern", "ss", 's', LikePattern},
    {"rlike", "ss", 'b',
     [](RowCall& call) { call.Give(OrFailQuery(RegexOf(call).Occurs(call.Text(0)))); }},
    {"regexp_extract", "ssi", 's', RegexExtract},
    {"regexp_extract_all", "ssi", 'S',
     [](RowCall& call) {
       call.Give(OrFailQuery(RegexOf(call).Extract(call.Text(0), call.Int(2), SIZE_MAX)));
     }},
    {"regexp_replace", "sss", 's',
     [](RowCall& call) {
       call.Give(OrFailQuery(RegexOf(call).ReplaceAll(call.Text(0), call.Text(2))));
     }},
    {"regexp_replace_from", "sssi", 's', ReplaceFrom},
    {"regexp_instr", "ss", 'i',
     [](RowCall& call) { call.Give(OrFailQuery(RegexOf(call).Find(call.Text(0))) + 1); }},
    {"split", "ssi", 'S', SplitByRegex},
});

}  // namespace

std::span<const ScalarFunction> StringFunctions() { return kStringFunctions; }

}  // namespace parka::sql
