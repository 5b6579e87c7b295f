// get_json_object and its kin, and the parts of to_json and from_json that depend on Jackson.

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/engine/json_text.h"
#include "sql/engine/scalar_function.h"
#include "types/text_cursor.h"

namespace parka::sql {
namespace {

struct PathStep {
  enum class Is { kKey, kIndex, kAll };

  Is is = Is::kKey;
  std::string key;
  size_t index = 0;
};
using JsonPath = std::span<const PathStep>;

// Empty if nothing can match it. That includes .*, which Spark parses but never follows.
std::optional<std::vector<PathStep>> ParseJsonPath(std::string_view text) {
  TextCursor in(text);
  if (!in.Take('$')) return std::nullopt;
  std::vector<PathStep> steps;
  while (!Trim(in.rest()).empty()) {
    PathStep& step = steps.emplace_back();
    if (in.TakeWord(".*") || in.TakeWord("['*']")) return std::nullopt;
    if (const bool is_quoted = in.TakeWord("['"); is_quoted || in.Take('.')) {
      in.TakeAll(" \t\r\n");
      step.key = in.TakeBytes(in.rest().find_first_of(is_quoted ? "'?" : ".["));
      if (step.key.empty() || (is_quoted && !in.TakeWord("']"))) return std::nullopt;
    } else if (in.TakeWord("[*]")) {
      step.is = PathStep::Is::kAll;
    } else {
      if (!in.Take('[')) return std::nullopt;
      in.TakeAll(" ");
      const int64_t index = ParseInt(in.TakeBytes(in.rest().find(']'))).value_or(-1);
      if (index < 0 || !in.Take(']')) return std::nullopt;
      step = {.is = PathStep::Is::kIndex, .index = static_cast<size_t>(index)};
    }
  }
  return steps;
}

// A string that is the whole answer loses its quotes, and under [*][*] arrays are flattened.
enum class JsonStyle { kRaw, kQuoted, kFlat };

struct JsonMatches {
  std::vector<std::string> texts;
  /// Not where Spark collects the matches in a string before it writes them as bytes.
  bool escapes_pairs = true;
};

bool StartsWithAll(JsonPath path) { return !path.empty() && path[0].is == PathStep::Is::kAll; }

bool Follow(const JsonValue& value, JsonPath path, JsonStyle style, JsonMatches& out);

size_t FollowEach(const JsonValue& array, JsonPath path, JsonStyle style, JsonMatches& out) {
  size_t matches = 0;
  for (const JsonValue& element : array.members)
    matches += Follow(element, path, style, out) ? 1 : 0;
  return matches;
}

bool FollowAll(const JsonValue& array, JsonPath rest, JsonStyle style, JsonMatches& out) {
  const bool flattens = StartsWithAll(rest);
  const bool keeps_array = flattens || style == JsonStyle::kQuoted;
  JsonMatches found{.escapes_pairs = keeps_array && out.escapes_pairs};
  const size_t matches = FollowEach(
      array, rest.subspan(flattens ? 1 : 0),
      flattens || style == JsonStyle::kFlat ? JsonStyle::kFlat : JsonStyle::kQuoted, found);
  const std::string list = fmt::format("{}", fmt::join(found.texts, ","));
  if (keeps_array || matches > 0)
    out.texts.push_back(keeps_array || matches > 1 ? "[" + list + "]" : list);
  return matches > 0;
}

// Adds the JSON texts that the path leads to, and tells whether it matched.
bool Follow(const JsonValue& value, JsonPath path, JsonStyle style, JsonMatches& out) {
  using enum JsonValue::Is;
  if (path.empty()) {
    if (value.is == kArray && style == JsonStyle::kFlat)
      return FollowEach(value, path, style, out) > 0;
    out.texts.push_back(value.is == kString && style == JsonStyle::kRaw
                            ? value.text
                            : JsonText(value, out.escapes_pairs));
    return true;
  }
  const PathStep& step = path[0];
  const JsonPath rest = path.subspan(1);
  if (step.is == PathStep::Is::kKey) {
    return value.is == kObject && std::ranges::any_of(value.members, [&](const JsonValue& member) {
             return member.key == step.key && member.is != kNull &&
                    Follow(member, rest, style, out);
           });
  }
  if (value.is != kArray) return false;
  if (step.is == PathStep::Is::kAll) return FollowAll(value, rest, style, out);
  return step.index < value.members.size() &&
         Follow(value.members[step.index], rest, StartsWithAll(rest) ? JsonStyle::kQuoted : style,
                out);
}

void GetJsonObject(RowCall& call) {
  const auto& path = Remembered<std::optional<std::vector<PathStep>>, ParseJsonPath>(call.Text(1));
  const auto value = ParseJson(call.Text(0));
  JsonMatches found;
  if (!path || !value || !Follow(*value, *path, JsonStyle::kRaw, found)) return call.GiveNull();
  call.Give(fmt::format("{}", fmt::join(found.texts, " ")));
}

// A column of json_tuple. Of a repeated key, the last value that is not null counts.
void JsonField(RowCall& call) {
  using enum JsonValue::Is;
  const auto object = ParseJson(call.Text(0));
  if (!object || object->is != kObject) return call.GiveNull();
  std::optional<std::string> text;
  for (const JsonValue& member : object->members) {
    if (member.key == call.Text(1) && member.is != kNull)
      text = member.is == kString ? member.text : JsonText(member);
  }
  call.Give(text);
}

void JsonArrayLength(RowCall& call) {
  const auto array = ParseJson(call.Text(0));
  if (!array || array->is != JsonValue::Is::kArray) return call.GiveNull();
  call.Give(static_cast<int32_t>(array->members.size()));
}

void JsonObjectKeys(RowCall& call) {
  const auto object = ParseJson(call.Text(0));
  if (!object || object->is != JsonValue::Is::kObject) return call.GiveNull();
  std::vector<std::string> keys;
  keys.reserve(object->members.size());
  for (const JsonValue& member : object->members) keys.push_back(member.key);
  call.Give(keys);
}

// DuckDB's parser takes some malformed text, such as a comma at the end of a list.
void CheckedJson(RowCall& call) {
  if (Trim(call.Text(0)).empty()) return call.GiveNull();
  const auto value = ParseJson(call.Text(0));
  if (!value || value->is == JsonValue::Is::kNull)
    FailQuery("from_json cannot read {:.80}, which is malformed or a bare null", call.Text(0));
  call.Give(call.Text(0));
}

constexpr auto kJsonFunctions = std::to_array<ScalarFunction>({
    {"get_json_object", "ss", 's', GetJsonObject},
    {"json_field", "ss", 's', JsonField},
    {"json_array_length", "s", 'i', JsonArrayLength},
    {"json_object_keys", "s", 'S', JsonObjectKeys},
    {"checked_json", "s", 's', CheckedJson},
    {"quote_json", "s", 's', [](RowCall& call) { call.Give(QuoteJson(call.Text(0))); }},
});

}  // namespace

std::span<const ScalarFunction> JsonFunctions() { return kJsonFunctions; }

}  // namespace parka::sql
