// to_json and from_json, which follow a type down to its flat values.

#include "sql/syntax/parser.h"
#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

std::string JsonString(const std::string& sql) { return "parka_quote_json(" + sql + ")"; }

// What the options give for a type of time, or "".
std::string JsonPatternFor(const Type& type, const Application& call) {
  if (!type.is_datetime()) return "";
  return Lookup(call.options, type.kind == kDate        ? "dateformat"
                              : type.kind == kTimestamp ? "timestampformat"
                                                        : "timestampntzformat");
}

// Beside the patterns, these are the options whose value parka follows, and those values.
void CheckJsonOptions(const Application& call) {
  for (const auto& [key, value] : call.options) {
    if (IsAmong(key, "dateformat timestampformat timestampntzformat") && !value.empty()) continue;
    if (!IsAmong(key + "=" + ToLower(value),
                 "mode=permissive mode=failfast ignorenullfields=true ignorenullfields=false "
                 "multiline=true multiline=false pretty=false allowcomments=false "
                 "allowunquotedfieldnames=false allownumericleadingzeros=false")) {
      Refuse(call.at, fmt::format("the option {}={} in {}", key, value, call.name));
    }
  }
}

std::string FlatToJson(const Value& value, const Application& call) {
  const Type& type = value.type;
  const std::string text = Cast(value, kString, call.at).sql;
  if (type.kind == kDecimal) return "parka_java_decimal(" + text + ")";
  if (type.is_floating())
    return fmt::format("if(isfinite({}), {}, {})", value.sql, text, JsonString(text));
  if (type.is_bare_value()) return text;
  if (type.kind == kBinary) return JsonString("base64(" + value.sql + ")");
  std::string pattern = JsonPatternFor(type, call);
  if (type.kind == kString || (type.kind == kDate && pattern.empty())) return JsonString(text);
  if (!type.is_datetime()) Refuse(call.at, "to_json of " + SparkName(type));
  const bool is_local = type.kind != kTimestamp;
  if (pattern.empty()) pattern = fmt::format("yyyy-MM-dd'T'HH:mm:ss.SSS{}", is_local ? "" : "XXX");
  return JsonString(fmt::format("parka_format_{}({}, {})", is_local ? "local" : "instant",
                                is_local ? Cast(value, kTimestampNtz, call.at).sql : value.sql,
                                QuoteText(pattern)));
}

// Null for a null.
std::string ToJson(const Value& value, const Application& call) {
  const Type& type = value.type;
  if (!type.is_nested())
    return Let(value, [&](const Value& held) { return FlatToJson(held, call); });
  if (type.kind == kMap && !type.children[0].is_countable() && type.children[0].kind != kString)
    Refuse(call.at, "to_json of " + SparkName(type));
  const auto or_null = [&](const Value& part) {
    return "coalesce(" + ToJson(part, call) + ", 'null')";
  };
  return Bracketed(value, ",", [&](const Value& member, size_t field) {
    if (type.kind == kArray) return or_null(member);
    const bool keeps_nulls = EqualsIgnoreCase(Lookup(call.options, "ignorenullfields"), "false");
    if (type.kind == kStruct)
      return JsonString(TextValue(type.field_names[field]).sql) + " || ':' || " +
             (keeps_nulls ? or_null(member) : ToJson(member, call));
    return JsonString(Cast(FieldOf(member, 0), kString, call.at).sql) + " || ':' || " +
           or_null(FieldOf(member, 1));
  });
}

std::string FromJson(const std::string& sql, const Type& type, const Application& call);

// The condition under which Spark's reading of a JSON value is certain, and that reading.
std::pair<std::string, std::string> JsonReading(const std::string& json, const Type& type,
                                                const Application& call) {
  const auto is = [&](std::string_view kinds) {
    return fmt::format("json_type({}) IN ({})", json, kinds);
  };
  const auto members = [&](std::string_view path) {
    return Typed(fmt::format("json_extract({}, '{}')", json, path), Type::Array(kString)).sql;
  };
  const auto inner = [&](const Value& part) {
    return FromJson(part.sql, type.children.back(), call);
  };
  if (type.kind == kArray) {
    return {is("'ARRAY'"), EachOf(members("$[*]"), type.children[0], inner)};
  }
  const std::string keys = "json_keys(" + json + ")";
  const std::string is_object =
      fmt::format("{0} AND list_unique({1}) = len({1})", is("'OBJECT'"), keys);
  if (type.kind == kMap) {
    if (type.children[0].kind != kString) Fail(call.at, "the keys of a JSON object are strings");
    return {is_object,
            fmt::format("map({}, {})", keys, EachOf(members("$.*"), type.children[1], inner))};
  }
  if (type.kind == kStruct) {
    Values fields;
    for (size_t i = 0; i < type.children.size(); ++i) {
      // A JSON pointer can hold any name.
      const std::string field =
          fmt::format("json_extract({}, '/' || replace(replace({}, '~', '~0'), '/', '~1'))", json,
                      QuoteText(type.field_names[i]));
      fields.push_back({FromJson(field, type.children[i], call)});
    }
    return {is_object, MakeStruct(type.field_names, fields).sql};
  }
  if (type.kind == kString) return {"true", "parka_get_json_object(" + json + ", '$')"};
  const Value text{"json_extract_string(" + json + ", '$')", kString};
  if (type.kind == kBinary) return {is("'VARCHAR'"), "from_base64(" + text.sql + ")"};
  std::string fits = "true";
  if (type.kind == kBoolean) fits = is("'BOOLEAN'");
  if (type.is_integral()) fits = is("'BIGINT', 'UBIGINT'");
  if (type.is_floating()) fits = is("'BIGINT', 'UBIGINT', 'DOUBLE'");
  if (type.is_datetime()) fits = is("'VARCHAR'");
  if (const std::string pattern = JsonPatternFor(type, call); !pattern.empty()) {
    const char* name = type.kind == kTimestamp ? "to_timestamp" : "to_timestamp_ntz";
    return {fits, Cast(Apply(name, call.at, {text, TextValue(pattern)}), type, call.at).sql};
  }
  if (type.is_datetime())
    fits += " AND " + Cast(text, type, call.at, CastMode::kTry).sql + " IS NOT NULL";
  // DuckDB keeps a fraction as a double, which is exact up to 15 digits.
  if (type.kind == kDecimal) {
    fits =
        fmt::format(R"({} OR ({} AND length(regexp_replace({}, '^[-0.]+|\.|e.*', '', 'g')) <= 15))",
                    is("'BIGINT', 'UBIGINT', 'VARCHAR'"), is("'DOUBLE'"), text.sql);
  }
  return {fits, Cast(text, type, call.at, CastMode::kExplicit).sql};
}

std::string FromJson(const std::string& sql, const Type& type, const Application& call) {
  return Let({sql, type}, [&](const Value& json) {
    const auto [fits, reading] = JsonReading(json.sql, type, call);
    return fmt::format(
        "CASE WHEN coalesce(json_type({0}), 'NULL') = 'NULL' THEN NULL WHEN {1} THEN {2} "
        "ELSE error('from_json cannot read ' || left({0}, 80) || {3}) END",
        json.sql, fits, reading, QuoteText(" as " + SparkName(type)));
  });
}

}  // namespace

std::optional<Value> ApplyJsonFunction(Application& call) {
  const bool writes = call.name == "to_json";
  if (!writes && call.name != "from_json") return std::nullopt;
  const size_t count = writes ? 1 : 2;
  if (call.args.size() == count + 1)
    Refuse(call.at,
           fmt::format("anything but map(...) of constants as the options of {}", call.name));
  CheckJsonOptions(call);
  call.RequireCount(count, count);
  if (writes) {
    if (!call.args[0].type.is_nested()) call.Mismatch();
    return Value{ToJson(call.args[0], call), kString};
  }
  const Type type = Parser({call.Literal(1), call.at}).ReadSchema();
  const std::string json = "parka_checked_json(" + MayFail(call.As(0, kString).sql) + ")";
  return Typed(FromJson(json, type, call), type);
}

}  // namespace parka::sql
