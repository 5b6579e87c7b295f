// hash and xxhash64, which hash the flat values within their arguments one after another,
// and approx_count_distinct, which builds on the second.

#include "sql/translate/casts.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

// The text that engine/spark_hashes.cc describes, or null.
std::string HashedParts(const Value& value, const Application& call) {
  const Type& type = value.type;
  const auto part = [](char letter, const std::string& sql) {
    return fmt::format("'{}' || {} || ','", letter, Typed(sql, kString).sql);
  };
  if (type.is_countable() && type.kind != kLong) return part('i', Typed(value.sql, kInt).sql);
  if (type.kind == kDate) return part('i', Apply("unix_date", call.at, {value}).sql);
  if (type.kind == kLong) return part('l', value.sql);
  if (type.is_datetime()) return part('l', "epoch_us(" + value.sql + ")");
  if (type.kind == kDecimal) {
    return part(type.precision <= 18 ? 'l' : 'w',
                "replace(" + Typed(value.sql, kString).sql + ", '.', '')");
  }
  if (type.is_floating()) return part(type.kind == kFloat ? 'f' : 'd', value.sql);
  if (type.kind == kString || type.kind == kBinary) return part('x', "hex(" + value.sql + ")");
  const auto parts_of = [&](const Value& member) { return HashedParts(member, call); };
  if (type.kind == kArray) return "array_to_string(" + EachMember(value, parts_of) + ", '')";
  if (type.kind != kStruct) Refuse(call.at, fmt::format("{} of {}", call.name, SparkName(type)));
  return Let(value, [&](const Value& row) {
    Values fields = FieldsOf(row);
    for (Value& field : fields) field.sql = parts_of(field);
    return "concat(" + JoinSql(fields) + ")";
  });
}

}  // namespace

std::optional<Value> ApplyHashFunction(Application& call) {
  if (call.name == "approx_count_distinct") {
    call.RequireCount(1, 1);
    const Value& value = call.args[0];
    return Value{fmt::format("parka_estimate_distinct(coalesce(array_to_string(list(DISTINCT CASE "
                             "WHEN {} IS NOT NULL "
                             "THEN parka_register_entry({}) END){}, ','), ''))",
                             value.sql, Apply("xxhash64", call.at, {value}).sql, call.suffix),
                 kLong};
  }
  if (call.name != "hash" && call.name != "xxhash64") return std::nullopt;
  call.RequireCount(1, SIZE_MAX);
  Values parts;
  for (const Value& arg : call.args) parts.push_back({HashedParts(arg, call)});
  return Typed(fmt::format("parka_{}(concat({}))", call.name, JoinSql(parts)),
               call.name == "hash" ? kInt : kLong);
}

}  // namespace parka::sql
