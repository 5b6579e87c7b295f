// Making arrays, maps and structs, and turning them into rows.

#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

Value MakeArray(Values elements, Position at) {
  const Type type = Type::Array(Unify(elements, at));
  return Typed("[" + JoinSql(elements) + "]", type);
}

Values EveryOther(const Application& call, size_t first) {
  if (call.args.size() % 2 != 0) Fail(call.at, "{} takes its arguments in pairs", call.name);
  Values values;
  for (size_t i = first; i < call.args.size(); i += 2) values.push_back(call.args[i]);
  return values;
}

Value MapOfEntries(const Application& call) {
  call.RequireCount(1, 1);
  const Value& entries = call.args[0];
  const Type entry = entries.type.kind == kArray ? entries.type.children[0] : Type();
  if (entry.kind != kStruct || entry.children.size() != 2) call.Mismatch();
  return {fmt::format("CASE WHEN list_count({0}) = len({0}) THEN map_from_entries({0}) END",
                      entries.sql),
          Type::Map(entry.children[0], entry.children[1])};
}

// Spark's sets tell -0.0 from 0.0, as their texts do.
std::optional<Value> FloatingSetOperation(Application call) {
  const Type type = Unify(call.args, call.at);
  if (type.kind != kArray || !type.children[0].is_floating()) return std::nullopt;
  for (Value& array : call.args) array = Cast(array, Type::Array(kString), call.at);
  return Cast(Apply(call), type, call.at);
}

// Fills `rows` rows, and the last of them with nulls.
Columns Stacked(const Application& call) {
  call.RequireCount(2, SIZE_MAX);
  constexpr int kMaxStackedRows = 100'000;
  const int rows = call.IntegerLiteral(0);
  if (rows < 1 || rows > kMaxStackedRows)
    Fail(call.at, "stack makes 1 to {} rows", kMaxStackedRows);
  const size_t width = (call.args.size() - 2 + rows) / rows;
  Columns columns;
  for (size_t column = 0; column < width; ++column) {
    Values cells;
    Type type;
    for (size_t i = 1 + column; i < call.args.size(); i += width) {
      const Value& cell = cells.emplace_back(call.args[i]);
      if (type.kind == kNull) type = cell.type;
      if (cell.type.kind != kNull && cell.type != type) {
        Fail(call.at, "column {} of stack has both {} and {}", column + 1, SparkName(type),
             SparkName(cell.type));
      }
    }
    const Value list = Apply("array", call.at, cells);
    columns.push_back({fmt::format("col{}", column),
                       {.sql = fmt::format("unnest(list_resize({}, {}))", list.sql, rows),
                        .type = type,
                        .respelled_cells = list.respelled_cells}});
  }
  return columns;
}

Columns JsonTuple(const Application& call) {
  call.RequireCount(2, SIZE_MAX);
  for (const Value& arg : call.args) {
    if (arg.type.kind != kString) call.Mismatch();
  }
  Columns columns;
  for (size_t i = 1; i < call.args.size(); ++i) {
    columns.push_back(
        {fmt::format("c{}", i - 1),
         {fmt::format("parka_json_field({}, {})", call.args[0].sql, call.args[i].sql), kString}});
  }
  return columns;
}

}  // namespace

Value Zipped(const Application& call, const Names& names) {
  call.RequireCount(1, SIZE_MAX);
  // DuckDB's list_zip crashes on some empty lists.
  Value zipped = Once(call.args, [&](const Values& arrays) {
    Names labels = names;
    labels.resize(arrays.size());
    Values fields;
    Values sizes;
    for (const Value& array : arrays) {
      if (array.type.kind != kArray) call.Mismatch();
      if (labels[fields.size()].empty()) labels[fields.size()] = std::to_string(fields.size());
      fields.push_back({fmt::format("list_extract({}, z + 1)", array.sql), array.type.children[0]});
      sizes.push_back({"len(" + array.sql + ")"});
    }
    const Value row = MakeStruct(labels, fields);
    return Value{fmt::format("CASE WHEN {} IS NOT NULL THEN list_transform(range(greatest({})), "
                             "lambda z: {}) END",
                             JoinSql(sizes, " + "), JoinSql(sizes), row.sql),
                 Type::Array(row.type)};
  });
  for (const Value& array : call.args)
    zipped.respelled_cells.insert(array.respelled_cells.begin(), array.respelled_cells.end());
  return zipped;
}

bool IsGenerator(std::string_view name) {
  return IsAmong(name,
                 "explode explode_outer posexplode posexplode_outer inline inline_outer stack "
                 "json_tuple");
}

std::optional<Value> ApplyConstructor(Application& call) {
  if (call.name == "array") return MakeArray(call.args, call.at);
  if (call.name == "map") {
    return Apply(
        "map_from_arrays", call.at,
        {MakeArray(EveryOther(call, 0), call.at), MakeArray(EveryOther(call, 1), call.at)});
  }
  if (IsAmong(call.name, "array_distinct array_union array_except array_intersect"))
    return FloatingSetOperation(call);
  if (call.name == "arrays_zip") return Zipped(call, {});
  if (call.name == "map_from_entries") return MapOfEntries(call);
  if (call.name == "map_concat") {
    call.RequireCount(1, SIZE_MAX);
    for (Value& map : call.args) {
      if (map.type.kind != kMap)
        Fail(call.at, "map_concat takes maps, not {}", SparkName(map.type));
      map = Apply("map_entries", call.at, {map});
    }
    return Apply("map_from_entries", call.at, {Apply("concat", call.at, call.args)});
  }
  if (call.name == "typeof") {
    call.RequireCount(1, 1);
    return Value{fmt::format("CASE WHEN {0} IS NULL THEN {1} ELSE {1} END", call.args[0].sql,
                             TextValue(SparkName(call.args[0].type)).sql),
                 kString};
  }
  if (call.name != "named_struct") return std::nullopt;
  call.RequireCount(2, SIZE_MAX);
  Names names;
  for (size_t i = 0; i < call.args.size(); i += 2) names.push_back(call.Literal(i));
  return MakeStruct(names, EveryOther(call, 1));
}

Columns Generate(const Application& call) {
  std::string_view name = call.name;
  if (!IsGenerator(name)) return {};
  if (name == "stack") return Stacked(call);
  if (name == "json_tuple") return JsonTuple(call);
  const bool keeps_empty = name.ends_with("_outer");
  if (keeps_empty) name.remove_suffix(6);
  call.RequireCount(1, 1);
  const Value& source = call.args[0];
  const std::vector<Type>& parts = source.type.children;
  // DuckDB steps through the lists of one SELECT side by side.
  const auto each = [&](const std::string& list, const Type& type) {
    return Value{
        fmt::format("unnest({})",
                    keeps_empty
                        ? fmt::format("CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END", list)
                        : list),
        type};
  };
  const bool is_map = source.type.kind == kMap;
  if (!is_map && source.type.kind != kArray) call.Mismatch();
  const std::string first = is_map ? "map_keys(" + source.sql + ")" : source.sql;
  Columns columns;
  if (name == "inline") {
    if (is_map || parts[0].kind != kStruct) call.Mismatch();
    for (size_t i = 0; i < parts[0].children.size(); ++i) {
      columns.push_back({parts[0].field_names[i], FieldOf(each(first, parts[0]), i)});
    }
    return columns;
  }
  if (name == "posexplode") {
    columns.push_back({"pos", each("CAST(range(len(" + first + ")) AS INTEGER[])", kInt)});
  }
  columns.push_back({is_map ? "key" : "col", each(first, parts[0])});
  if (is_map) columns.push_back({"value", each("map_values(" + source.sql + ")", parts[1])});
  return columns;
}

}  // namespace parka::sql
