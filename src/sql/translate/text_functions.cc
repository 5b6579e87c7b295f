// The text functions that a row of the function table cannot describe.

#include "base/text.h"
#include "sql/translate/casts.h"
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
  call.RequireCount(2, SIZE_MAX);
  const Value separator = call.As(0, kString);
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

Value Formatted(const Application& call) {
  call.RequireCount(1, SIZE_MAX);
  std::string_view rest = call.Literal(0);
  Values parts;
  size_t next = 1;
  for (size_t mark = 0; (mark = rest.find('%')) != std::string_view::npos;) {
    parts.push_back(TextValue(rest.substr(0, mark)));
    const size_t letter = rest.find_first_not_of(".0123456789", mark + 1);
    const std::string_view whole = rest.substr(mark, std::min(letter, rest.size()) - mark + 1);
    rest.remove_prefix(mark + whole.size());
    if (whole == "%%") {
      parts.push_back(TextValue("%"));
      continue;
    }
    if (whole.size() == 1 || next == call.args.size()) Fail(call.at, "{} has no argument", whole);
    const Value& value = call.args[next++];
    parts.push_back({Conversion(whole.substr(1, whole.size() - 2), whole.back(), value, call.at)});
    if (parts.back().sql.empty())
      Refuse(call.at, fmt::format("{} for {}", whole, SparkName(value.type)));
  }
  parts.push_back(TextValue(rest));
  return {"concat(" + JoinSql(parts) + ")", kString};
}

}  // namespace

std::optional<Value> ApplyTextFunction(Application& call) {
  if (call.name == "concat") return Concatenation(call);
  if (call.name == "concat_ws") return Separated(call);
  if (call.name == "format_number") return GroupedNumber(call);
  if (call.name == "format_string") return Formatted(call);
  if (call.name != "encode" && call.name != "decode") return std::nullopt;
  if (call.args.size() != 2 || !EqualsIgnoreCase(call.Literal(1), "utf-8"))
    Refuse(call.at, call.name + " of anything but UTF-8");
  const Value decoded{call.As(0, kString).sql, kString};
  return call.name == "decode" ? decoded : Cast(decoded, kBinary, call.at);
}

}  // namespace parka::sql
