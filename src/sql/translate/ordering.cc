#include "sql/translate/ordering.h"

#include "sql/translate/casts.h"

namespace parka::sql {
namespace {

Value FromSortKey(const Value& key) {
  if (!key.type.is_nested()) return key;
  return WithMembers(
      key, [](const Values& pairs, size_t i) { return FromSortKey(FieldOf(pairs[i], 1)); });
}

}  // namespace

Value SortKeyOf(const Value& value, Position at) {
  if (!value.type.is_nested()) return value;
  if (value.type.kind == Kind::kMap) Fail(at, "{} has no order", SparkName(value.type));
  return WithMembers(value, [&](const Values& members, size_t i) {
    return MakeStruct({"present", "key"}, {{"(" + members[i].sql + " IS NOT NULL)", Kind::kBoolean},
                                           SortKeyOf(members[i], at)});
  });
}

std::optional<Value> ApplyToSortKeys(Application call, Value (*apply)(const Application&)) {
  const std::string& name = call.name;
  Values& args = call.args;
  if (args.empty()) return std::nullopt;
  if ((name == "min_by" || name == "max_by") && args.back().type.is_nested()) {
    args.back() = SortKeyOf(args.back(), call.at);
    return apply(call);
  }
  if (name == "min" || name == "max" || name == "least" || name == "greatest") {
    if (!Unify(args, call.at).is_nested()) return std::nullopt;
    for (Value& arg : args) arg = SortKeyOf(arg, call.at);
    return FromSortKey(apply(call));
  }
  const bool sorts = name == "sort_array" || name == "array_sort";
  if ((!sorts && name != "array_min" && name != "array_max") || args[0].type.kind != Kind::kArray ||
      !args[0].type.children[0].is_nested()) {
    return std::nullopt;
  }
  args[0] =
      WithMembers(args[0], [&](const Values& each, size_t) { return SortKeyOf(each[0], call.at); });
  if (!sorts) return FromSortKey(apply(call));
  return WithMembers(apply(call), [](const Values& key, size_t) { return FromSortKey(key[0]); });
}

}  // namespace parka::sql
