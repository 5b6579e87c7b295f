// The text functions that a row of the function table cannot describe.

#include <algorithm>

#include "base/text.h"
#include "sql/syntax/number_format.h"
#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

Value Concatenation(Application& call) {
  if (call.args.empty()) return TextValue("");
  bool is_binary = true;
  bool is_array = false;
  for (const Value& part : call.args) {
    is_binary &= part.type.kind == kBinary;
    is_array |= part.type.kind == kArray;
  }
  const Type type = is_array ? Unify(call.args, call.at) : is_binary ? kBinary : kString;
  for (Value& part : call.args) part = Cast(part, type, call.at);
  return {"(" + JoinSql(call.args, " || ") + ")", type};
}

Value Separated(Application& call) {
  call.RequireCount(1, SIZE_MAX);
  const Value separator = call.As(0, kString);
  if (call.args.size() == 1) return {"left(" + separator.sql + ", 0)", kString};
  for (Value& part : call.args) {
    if (part.type.kind != kArray) {
      part = Cast(part, kString, call.at);
    } else {
      part.sql = fmt::format("CASE WHEN list_count({}) > 0 THEN {} END", part.sql,
                             Apply("array_join", call.at, {part, separator}).sql);
    }
  }
  return {"concat_ws(" + JoinSql(call.args) + ")", kString};
}

Value GroupedNumber(const Application& call) {
  call.RequireCount(2, 2);
  const Value& number = call.args[0];
  const bool is_exact = number.type.is_numeric() && !number.type.is_floating();
  if (!call.args[1].type.is_integral()) Refuse(call.at, "a pattern in format_number");
  return {fmt::format("CASE WHEN {1} >= 0 THEN parka_group_{2}({0}, {1}) END",
                      (is_exact ? Typed(number.sql, kString) : Cast(number, kDouble, call.at)).sql,
                      call.As(1, kInt).sql, is_exact ? "exact" : "double"),
          kString};
}

// `flags` stands between the % and the letter. Empty where Java might differ.
std::string Conversion(std::string_view flags, char letter, const Value& value, Position at) {
  const Type& type = value.type;
  const int64_t count = flags.empty() ? 0 : ParseInt(flags.substr(1)).value_or(-1);
  if (count < 0 || count > 30) return "";
  if (flags.empty() && ((letter == 'd' && type.is_integral()) ||
                        (letter == 's' && (type.is_bare_value() || type.kind == kString) &&
                         type.kind != kDecimal))) {
    return fmt::format("coalesce({}, 'null')", Cast(value, kString, at).sql);
  }
  if (letter == 'd' && flags.starts_with('0') && count > 0 && type.is_integral()) {
    return fmt::format("coalesce(printf('%0{}d', {}), '{:>{}}')", count, value.sql, "null", count);
  }
  if (letter == 'f' && (flags.empty() || flags[0] == '.') && type.is_floating()) {
    const size_t digits = flags.empty() ? 6 : count;
    return fmt::format("coalesce(parka_fixed({}, {}), '{}')", Typed(value.sql, kDouble).sql, digits,
                       std::string_view("null").substr(0, digits));
  }
  return "";
}

// As Conversion, where `flags` may start with a width such as 8 or -8.
std::string PaddedConversion(std::string_view flags, char letter, const Value& value, Position at) {
  const bool is_left = flags.starts_with('-');
  if (is_left) flags.remove_prefix(1);
  const std::string_view digits = flags.substr(0, flags.find('.'));
  if (digits.empty() || digits[0] == '0')
    return is_left ? "" : Conversion(flags, letter, value, at);
  constexpr int64_t kMaxWidth = 100'000;
  const int64_t width = ParseInt(digits).value_or(0);
  const std::string text = Conversion(flags.substr(digits.size()), letter, value, at);
  if (text.empty() || width < 1 || width > kMaxWidth) return "";
  return Let({text, kString}, [&](const Value& held) {
    // Java counts an emoji twice.
    const std::string blanks = fmt::format(
        R"(repeat(' ', {} - length(regexp_replace({}, '[^\x00-\x{{FFFF}}]', '..', 'g'))))", width,
        held.sql);
    return fmt::format("concat({}, {})", is_left ? held.sql : blanks, is_left ? blanks : held.sql);
  });
}

Value Formatted(const Application& call) {
  call.RequireCount(1, SIZE_MAX);
  std::string_view rest = call.Literal(0);
  Values parts;
  size_t next = 1;
  for (size_t mark = 0; (mark = rest.find('%')) != std::string_view::npos;) {
    parts.push_back(TextValue(rest.substr(0, mark)));
    const size_t letter = rest.find_first_not_of("-.0123456789", mark + 1);
    const std::string_view whole = rest.substr(mark, std::min(letter, rest.size()) - mark + 1);
    rest.remove_prefix(mark + whole.size());
    if (whole == "%%") {
      parts.push_back(TextValue("%"));
      continue;
    }
    if (whole.size() == 1 || next == call.args.size()) Fail(call.at, "{} has no argument", whole);
    const Value& value = call.args[next++];
    parts.push_back(
        {PaddedConversion(whole.substr(1, whole.size() - 2), whole.back(), value, call.at)});
    if (parts.back().sql.empty())
      Refuse(call.at, fmt::format("{} for {}", whole, SparkName(value.type)));
  }
  parts.push_back(TextValue(rest));
  return {"concat(" + JoinSql(parts) + ")", kString};
}

Value WithNumberFormat(const Application& call) {
  call.RequireCount(2, 2);
  const std::string& spelling = call.Literal(1);
  const auto format = NumberFormat::Parse(spelling);
  if (!format) Fail(call.at, "'{}' is no number format, such as '$9,990.00S'", spelling);
  if (call.name == "to_char") {
    if (call.args[0].type.is_datetime())
      Fail(call.at, "to_char takes a number; for a time, use date_format");
    return {fmt::format("parka_write_number({}, {})",
                        Typed(DecimalArgument(call, 0).sql, kString).sql, QuoteText(spelling)),
            kString};
  }
  const std::string wanted = call.name == "to_number" ? "a number of the form " + spelling : "";
  return Typed(fmt::format("parka_read_number({}, {}, {})", MayFail(call.As(0, kString).sql),
                           QuoteText(spelling), QuoteText(wanted)),
               Type::Decimal(format->precision, format->scale));
}

Value ToBinary(const Application& call) {
  call.RequireCount(1, 2);
  const std::string format = call.args.size() == 2 ? ToLower(call.Literal(1)) : "hex";
  const Value text = call.As(0, kString);
  if (format == "utf-8" || format == "utf8") return Cast(text, kBinary, call.at);
  if (format != "hex" && format != "base64")
    Fail(call.at, "{} takes the format 'hex', 'base64' or 'utf-8'", call.name);
  const std::string fits =
      format == "hex"
          ? fmt::format("regexp_full_match({}, '[0-9A-Fa-f]*')", text.sql)
          : fmt::format(R"((NOT regexp_matches({0}, '=[^=]') AND )"
                        R"(regexp_full_match(regexp_replace({0}, '[\t-\r\x1c- ]', '', 'g'), )"
                        "'({1}{{4}})*({1}{{2}}(==)?|{1}{{3}}=?)?'))",
                        text.sql, "[A-Za-z0-9+/]");
  const std::string otherwise =
      call.name == "to_binary"
          ? fmt::format("error(left({}, 200) || ' is not {}')", text.sql, format)
          : "NULL";
  return {fmt::format("CASE WHEN {0} THEN {1} WHEN NOT {0} THEN {2} END", fits,
                      Apply("un" + format, call.at, {text}).sql, otherwise),
          kBinary};
}

Value Ciphered(const Application& call) {
  const bool encrypts = call.name == "aes_encrypt";
  call.RequireCount(2, encrypts ? 6 : 5);
  const auto argument = [&](size_t i, Kind kind, std::string_view usual = "") {
    return Cast(i < call.args.size() ? call.args[i] : TextValue(usual), kind, call.at).sql;
  };
  const std::string rest = encrypts ? argument(4, kBinary) + ", CAST(uuid() AS VARCHAR)"
                                    : fmt::format("{}", call.name == "try_aes_decrypt");
  return {
      fmt::format("parka_aes_{}crypt({}, {}, {}, {}, {}, {})", encrypts ? "en" : "de",
                  argument(0, kBinary), argument(1, kBinary), MayFail(argument(2, kString, "GCM")),
                  argument(3, kString, "DEFAULT"), argument(encrypts ? 5 : 4, kBinary), rest),
      kBinary};
}

Value Masked(const Application& call) {
  call.RequireCount(1, 5);
  Values args = {call.As(0, kString), TextValue("X"), TextValue("x"), TextValue("n"),
                 TextValue("")};
  for (size_t i = 1; i < call.args.size(); ++i) {
    const bool keeps = call.args[i].type.kind == kNull;
    const std::string mask = keeps ? "" : call.Literal(i);
    if (!keeps && (mask.size() > 3 ||
                   std::ranges::count_if(mask, [](char c) { return (c & 0xc0) != 0x80; }) != 1)) {
      Fail(call.at, "each mask is one character, or NULL");
    }
    args[i] = TextValue(mask);
  }
  return {"parka_mask(" + JoinSql(args) + ")", kString};
}

}  // namespace

std::optional<Value> ApplyTextFunction(Application& call) {
  if (call.name == "concat") return Concatenation(call);
  if (call.name == "concat_ws") return Separated(call);
  if (call.name == "format_number") return GroupedNumber(call);
  if (call.name == "format_string") return Formatted(call);
  if (IsAmong(call.name, "to_number try_to_number to_char")) return WithNumberFormat(call);
  if (IsAmong(call.name, "to_binary try_to_binary")) return ToBinary(call);
  if (IsAmong(call.name, "aes_encrypt aes_decrypt try_aes_decrypt")) return Ciphered(call);
  if (call.name == "mask") return Masked(call);
  if (call.name != "encode" && call.name != "decode") return std::nullopt;
  if (call.args.size() != 2 || !EqualsIgnoreCase(call.Literal(1), "utf-8"))
    Refuse(call.at, call.name + " of anything but UTF-8");
  const Value decoded{call.As(0, kString).sql, kString};
  return call.name == "decode" ? decoded : Cast(decoded, kBinary, call.at);
}

}  // namespace parka::sql
