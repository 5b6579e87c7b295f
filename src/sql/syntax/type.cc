#include "sql/syntax/type.h"

#include <fmt/format.h>

#include <array>

namespace parka::sql {

Type Type::Decimal(int precision, int scale) {
  Type type(Kind::kDecimal);
  type.precision = precision;
  type.scale = scale;
  return type;
}

Type Type::Interval(int first, int last) {
  Type type = Decimal(first, last);
  type.kind = last < 2 ? Kind::kMonths : last == 2 ? Kind::kDays : Kind::kDayTime;
  return type;
}

Type Type::Array(Type element) {
  Type type(Kind::kArray);
  type.children.push_back(std::move(element));
  return type;
}

Type Type::Map(Type key, Type value) {
  Type type(Kind::kMap);
  type.children = {std::move(key), std::move(value)};
  return type;
}

bool Type::operator==(const Type& other) const = default;

std::string SparkName(const Type& type) {
  constexpr auto kNames = std::to_array<const char*>(
      {"void",  "boolean",  "tinyint",  "smallint", "int",   "bigint",        "decimal",
       "float", "double",   "string",   "binary",   "date",  "timestamp_ntz", "timestamp",
       "time",  "interval", "interval", "interval", "array", "map",           "struct"});
  std::string name = kNames[static_cast<size_t>(type.kind)];
  if (type.kind == Kind::kDecimal) return fmt::format("decimal({},{})", type.precision, type.scale);
  if (type.is_interval()) {
    constexpr auto kFields =
        std::to_array({" year", " month", " day", " hour", " minute", " second"});
    name += kFields[type.precision];
    if (type.scale > type.precision) name.append(" to").append(kFields[type.scale]);
  }
  if (!type.is_nested()) return name;
  name += '<';
  for (size_t i = 0; i < type.children.size(); ++i) {
    if (i > 0) name += ',';
    if (type.kind == Kind::kStruct) name += type.field_names[i] + ':';
    name += SparkName(type.children[i]);
  }
  return name + '>';
}

std::string QuotedSparkName(Type type) {
  for (std::vector<Type*> open = {&type}; !open.empty();) {
    Type& next = *open.back();
    open.pop_back();
    for (std::string& name : next.field_names) name = BackQuoted(name);
    for (Type& child : next.children) open.push_back(&child);
  }
  return SparkName(type);
}

std::string BackQuoted(const std::string& name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + '`';
}

}  // namespace parka::sql
