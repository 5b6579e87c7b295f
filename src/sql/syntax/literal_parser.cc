#include <algorithm>
#include <array>
#include <charconv>

#include "sql/syntax/parser.h"

namespace parka::sql {
namespace {

constexpr std::string_view kDigits = "0123456789";

struct IntervalUnit {
  std::string_view name;
  /// As Type::Interval counts.
  int field;
  /// In months or microseconds.
  int64_t size;
};

constexpr auto kIntervalUnits = std::to_array<IntervalUnit>({
    {"YEAR", 0, 12},
    {"MONTH", 1, 1},
    {"WEEK", 2, 604'800'000'000},
    {"DAY", 2, 86'400'000'000},
    {"HOUR", 3, 3'600'000'000},
    {"MINUTE", 4, 60'000'000},
    {"SECOND", 5, 1'000'000},
    {"MILLISECOND", 5, 1'000},
    {"MICROSECOND", 5, 1},
});

const IntervalUnit* FindIntervalUnit(std::string_view word) {
  std::string name = ToUpper(word);
  if (name.ends_with('S')) name.pop_back();
  const auto* unit = std::ranges::find(kIntervalUnits, name, &IntervalUnit::name);
  return unit == kIntervalUnits.end() ? nullptr : unit;
}

struct IntervalSum {
  Position at;
  Type type;
  int64_t total = 0;

  void Add(std::string_view count, const IntervalUnit* unit) {
    const size_t point = std::min(count.find('.'), count.size());
    const auto whole = ParseInt(count.substr(0, point));
    std::string fraction(count.substr(std::min(point + 1, count.size())));
    if (unit == nullptr || !whole || fraction.find_first_not_of(kDigits) != std::string::npos ||
        (!fraction.empty() && unit->name != "SECOND")) {
      Fail(at, "an interval is whole numbers with units, such as 3 DAYS 2 HOURS");
    }
    if (!type.is_interval()) type = Type::Interval(unit->field, unit->field);
    if ((type.kind == Kind::kMonths) != (unit->field < 2)) {
      Refuse(at, "an interval of both months and smaller units");
    }
    fraction.resize(6, '0');
    const __int128_t sum = total + (__int128_t{*whole} * unit->size) +
                           (*ParseInt(fraction) * (count.starts_with('-') ? -1 : 1));
    if (sum > INT64_MAX || sum < -INT64_MAX) Fail(at, "the interval is too long");
    total = static_cast<int64_t>(sum);
    type = Type::Interval(std::min(type.precision, unit->field), std::max(type.scale, unit->field));
  }

  // As in '1 02:03' DAY TO MINUTE.
  void AddRange(std::string text, const IntervalUnit* from, const IntervalUnit* to) {
    const std::string sign = text.starts_with('-') ? "-" : "";
    std::ranges::replace_if(text, [](char c) { return c == ':' || c == '-'; }, ' ');
    const std::vector<std::string> counts = SplitList(text, ' ');
    if (to == nullptr || to - from + 1 != std::ssize(counts)) {
      Fail(at, "the interval does not have a number for each of its units");
    }
    for (const std::string& count : counts) Add(sign + count, from++);
  }
};

ExprPtr DecimalLiteral(Position at, const std::string& text) {
  const size_t point = std::min(text.find('.'), text.size());
  const size_t first = std::min(text.find_first_not_of("-0"), point);
  const auto scale = static_cast<int>(text.size() - std::min(point + 1, text.size()));
  const int precision = std::max(1, static_cast<int>(point - first) + scale);
  if (precision > kMaxPrecision) Fail(at, "a decimal has at most {} digits", kMaxPrecision);
  return MakeLiteral(at, Type::Decimal(precision, scale), text);
}

}  // namespace

ExprPtr Parser::ReadNumber() {
  const Position at = Peek().at;
  std::string text = Accept("-") ? "-" : "";
  text += ToUpper(Take().text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string suffix = text.substr(end - text.data());
  const std::string digits = text.substr(0, end - text.data());
  const bool has_exponent = digits.find('E') != std::string::npos;
  const auto whole = ParseInt(digits);
  if (error != std::errc()) Fail(at, "{:.40} is out of range", text);
  if (suffix == "F") return MakeLiteral(at, Kind::kFloat, digits);
  if (suffix == "D" || (suffix.empty() && has_exponent)) {
    return MakeLiteral(at, Kind::kDouble, digits);
  }
  if ((suffix == "BD" && !has_exponent) || (suffix.empty() && !whole)) {
    return DecimalLiteral(at, digits);
  }
  const auto fits = [&](int64_t max) { return whole && *whole <= max && *whole >= -max - 1; };
  if (suffix.empty()) return MakeLiteral(at, fits(INT32_MAX) ? Kind::kInt : Kind::kLong, digits);
  if (suffix == "L" && whole) return MakeLiteral(at, Kind::kLong, digits);
  if (suffix == "S" && fits(INT16_MAX)) return MakeLiteral(at, Kind::kShort, digits);
  if (suffix == "Y" && fits(INT8_MAX)) return MakeLiteral(at, Kind::kByte, digits);
  Fail(at, "{:.40} is not a number, or is out of range for its suffix", text);
}

ExprPtr Parser::ReadInterval() {
  IntervalSum sum{Take().at};
  const auto unit_at = [&](size_t ahead) {
    return Peek(ahead).is == Token::Class::kWord ? FindIntervalUnit(Peek(ahead).text) : nullptr;
  };
  if (Peek().is == Token::Class::kString && unit_at(1) == nullptr) {
    const std::vector<std::string> words = SplitList(Take().text, ' ');
    for (size_t i = 0; i < words.size(); i += 2) {
      sum.Add(words[i], i + 1 < words.size() ? FindIntervalUnit(words[i + 1]) : nullptr);
    }
  }
  for (size_t sign = AtAny("+ -") ? 1 : 0; unit_at(sign + 1) != nullptr;
       sign = AtAny("+ -") ? 1 : 0) {
    if (Peek(sign).is != Token::Class::kString && Peek(sign).is != Token::Class::kNumber) break;
    std::string count = AcceptAny("+ -") == "-" ? "-" : "";
    count += Trim(Take().text);
    const IntervalUnit* unit = FindIntervalUnit(Take().text);
    if (Accept("TO")) {
      sum.AddRange(count, unit, FindIntervalUnit(Take().text));
    } else {
      sum.Add(count, unit);
    }
  }
  if (!sum.type.is_interval()) Unexpected("a number and a unit, such as 3 DAYS");
  return MakeLiteral(sum.at, sum.type, std::to_string(sum.total));
}

ExprPtr Parser::ReadLiteral() {
  const Position at = Peek().at;
  const Token::Class is = Peek().is;
  if (is == Token::Class::kNumber || (At("-") && Peek(1).is == Token::Class::kNumber)) {
    return ReadNumber();
  }
  if (is == Token::Class::kString) return MakeLiteral(at, Kind::kString, ReadString());
  if (is == Token::Class::kBinary ||
      (At("X") && Peek(1).is == Token::Class::kString && Accept("X"))) {
    const std::string hex = ToUpper(Take().text);
    if (hex.find_first_not_of("0123456789ABCDEF") != std::string::npos) {
      Fail(at, "a binary literal holds only hexadecimal digits");
    }
    return MakeLiteral(at, Kind::kBinary, hex.size() % 2 == 0 ? hex : "0" + hex);
  }
  if (Accept("NULL")) return MakeLiteral(at, Kind::kNull, "NULL");
  if (AtAny("TRUE FALSE")) return MakeLiteral(at, Kind::kBoolean, ToLower(Take().text));
  const Token::Class next = Peek(1).is;
  if (AtAny("DATE TIMESTAMP TIMESTAMP_LTZ TIMESTAMP_NTZ") && next == Token::Class::kString) {
    Type type = ReadType();
    return MakeLiteral(at, std::move(type), ReadString());
  }
  const bool has_count = next == Token::Class::kString || next == Token::Class::kNumber ||
                         (AtAny("+ -", 1) && FindIntervalUnit(Peek(3).text) != nullptr);
  return At("INTERVAL") && has_count ? ReadInterval() : nullptr;
}

}  // namespace parka::sql
