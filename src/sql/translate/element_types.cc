// The type in which an array or a map meets a value, or another array. Spark is stricter here than
// in a comparison: text never meets a number, and only two functions widen decimals.

#include <algorithm>
#include <optional>

#include "base/text.h"
#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

std::optional<Type> MeetingType(const Type& a, const Type& b, bool widens_decimals) {
  if (a.comes_after(b)) return MeetingType(b, a, widens_decimals);
  std::optional<Type> common = CommonType(a, b);
  if (!common || a == b || a.kind == Kind::kNull) return common;
  if (a.kind == Kind::kString || b.kind == Kind::kString)
    return a.kind == b.kind ? common : std::nullopt;
  if (a.is_integral() && b.kind == Kind::kFloat) return b;
  if (a.kind == Kind::kDecimal || b.kind == Kind::kDecimal)
    return widens_decimals || (a.is_integral() && common == b) ? common : std::nullopt;
  if (!std::ranges::equal(a.field_names, b.field_names, EqualsIgnoreCase)) return std::nullopt;
  for (size_t i = 0; i < a.children.size(); ++i) {
    const auto child = MeetingType(a.children[i], b.children[i], widens_decimals);
    if (!child) return std::nullopt;
    common->children[i] = *child;
  }
  return common;
}

}  // namespace

void MatchElements(Application& call) {
  Values& args = call.args;
  if (args.size() != (call.name == "array_insert" ? 3 : 2)) return;
  Type container = args[0].type;
  const bool is_map = container.kind == Kind::kMap;
  if (is_map && call.name == "[]") {
    args[1] = call.As(1, container.children[0]);
    return;
  }
  const bool searches = IsAmong(call.name, "array_contains map_contains_key");
  const bool takes_arrays =
      IsAmong(call.name, "array_union array_intersect array_except arrays_overlap");
  if (!searches && !takes_arrays && !(is_map && IsAmong(call.name, "element_at try_element_at")) &&
      !IsAmong(call.name, "array_append array_prepend array_insert array_position array_remove")) {
    return;
  }
  const Type other = args.back().type;
  if ((!is_map && container.kind != Kind::kArray) || (searches && other.kind == Kind::kNull) ||
      (takes_arrays && other.kind != Kind::kArray)) {
    call.Mismatch();
  }
  const Type& value = takes_arrays ? other.children[0] : other;
  const auto element = MeetingType(container.children[0], value, searches);
  if (!element) {
    Fail(call.at, "{} does not take {} with {}; CAST one of them", call.name, SparkName(container),
         SparkName(other));
  }
  container.children[0] = *element;
  args[0] = call.As(0, container);
  args.back() = call.As(args.size() - 1, takes_arrays ? container : *element);
}

}  // namespace parka::sql
