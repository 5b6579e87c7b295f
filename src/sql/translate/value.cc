#include "sql/translate/value.h"

#include <algorithm>
#include <array>
#include <map>

namespace parka::sql {
namespace {

int NestingOf(const Type& type) {
  int depth = 0;
  for (const Type& child : type.children) depth = std::max(depth, NestingOf(child) + 1);
  return depth;
}

bool HasSubquery(std::string_view sql) { return sql.find("SELECT ") != std::string_view::npos; }

// Calls `replace` for each stand-in: a name between two NULs, which no quoted text holds.
std::string WithStandIns(std::string_view sql,
                         const std::function<std::string(std::string_view)>& replace) {
  std::string text;
  for (size_t start = 0; (start = sql.find('\0')) != std::string_view::npos;) {
    const size_t end = sql.find('\0', start + 1) + 1;
    text.append(sql.substr(0, start)).append(replace(sql.substr(start, end - start)));
    sql.remove_prefix(end);
  }
  return text.append(sql);
}

}  // namespace

std::string DuckType(const Type& type) {
  constexpr auto kNames =
      std::to_array<const char*>({"INTEGER", "BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT",
                                  "", "FLOAT", "DOUBLE", "VARCHAR", "BLOB", "DATE", "TIMESTAMP",
                                  "TIMESTAMPTZ", "TIME", "INTERVAL", "INTERVAL", "INTERVAL"});
  if (type.kind == Kind::kDecimal) return SparkName(type);
  if (!type.is_nested()) return kNames[static_cast<size_t>(type.kind)];
  if (type.kind == Kind::kArray) return DuckType(type.children[0]) + "[]";
  std::string text = type.kind == Kind::kMap ? "MAP(" : "STRUCT(";
  for (size_t i = 0; i < type.children.size(); ++i) {
    if (i > 0) text += ", ";
    if (type.kind == Kind::kStruct) text += QuoteName(type.field_names[i]) + " ";
    text += DuckType(type.children[i]);
  }
  return text + ")";
}

std::string QuoteText(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\0') {
      quoted += "' || chr(0) || '";
    } else {
      quoted.append(c == '\'' ? 2 : 1, c);
    }
  }
  return text.find('\0') == std::string_view::npos ? quoted + "'" : "(" + quoted + "')";
}

std::string QuoteName(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c == '\0' ? ' ' : c);
  return quoted + '"';
}

Value Typed(std::string_view sql, const Type& type) {
  return {fmt::format("CAST({} AS {})", sql, DuckType(type)), type};
}

Value TextValue(std::string_view text) {
  return {QuoteText(text) + "::VARCHAR", Kind::kString, true, std::string(text)};
}

std::string Raise(std::string_view message) { return "error(" + QuoteText(message) + ")"; }

// DuckDB knows that repeat can fail.
std::string MayFail(std::string_view text) { return fmt::format("repeat({}, 1)", text); }

std::string JoinSql(const Values& values, std::string_view separator) {
  std::string sql;
  for (const Value& value : values) sql.append(sql.empty() ? "" : separator).append(value.sql);
  return sql;
}

std::string EachOf(std::string_view list, const Type& element, const Body& body) {
  const Value variable{fmt::format("e{}", NestingOf(element)), element};
  return fmt::format("list_transform({}, lambda {}: {})", list, variable.sql, body(variable));
}

std::string EachMember(const Value& value, const Body& body) {
  if (value.type.kind == Kind::kArray) return EachOf(value.sql, value.type.children[0], body);
  return EachOf("map_entries(" + value.sql + ")", EntryOf(value.type), body);
}

bool IsRandom(const Value& value) {
  return value.sql.find("random()") != std::string::npos ||
         value.sql.find("uuid()") != std::string::npos;
}

Value Once(Values values, const std::function<Value(const Values&)>& body, size_t short_bytes) {
  struct Held {
    std::string sql;
    bool may_repeat = false;
    int uses = 0;
  };
  // Names follow from the text, because GROUP BY finds its keys by their text.
  std::map<std::string, Held, std::less<>> held;
  size_t hash = 0;
  const auto may_repeat = [&](const Value& value) {
    return value.sql.size() <= short_bytes && !IsRandom(value) && !HasSubquery(value.sql);
  };
  if (std::ranges::all_of(values, may_repeat)) return body(values);
  for (Value& value : values) {
    // Short ones go along, because DuckDB finds no outer query's column from within a lambda.
    if (value.constant && may_repeat(value)) continue;
    hash = (hash * 31) + std::hash<std::string>()(value.sql);
    const std::string name = fmt::format("{0}{1:x}{0}", '\0', hash);
    held[name] = {value.sql, may_repeat(value)};
    value.sql = name;
  }
  Value result = body(values);

  bool repeats = false;
  const auto spelled = [&](std::string_view name) {
    const auto found = held.find(name);
    return found == held.end() ? std::string(name) : found->second.sql;
  };
  WithStandIns(result.sql, [&](std::string_view name) {
    if (const auto found = held.find(name); found != held.end())
      repeats |= ++found->second.uses > 1 && !found->second.may_repeat;
    return "";
  });
  for (ScanFilter& filter : result.filters) {
    for (std::string& sql : filter.constants) sql = WithStandIns(sql, spelled);
  }
  // DuckDB takes no subquery within a lambda.
  if (!repeats || HasSubquery(result.sql)) {
    result.sql = WithStandIns(result.sql, spelled);
    return result;
  }
  Values fields;
  for (auto& [name, value] : held) {
    fields.push_back({fmt::format("f{} := {}", fields.size(), value.sql)});
    value.sql = fmt::format("struct_extract_at(v{:x}, {})", hash, fields.size());
  }
  result.sql = fmt::format("list_transform([struct_pack({})], lambda v{:x}: {})[1]",
                           JoinSql(fields), hash, WithStandIns(result.sql, spelled));
  return result;
}

std::string Let(const Value& value, const Body& body) {
  return Once({value}, [&](const Values& held) { return Value{body(held[0])}; }).sql;
}

Type EntryOf(Type map) {
  map.kind = Kind::kStruct;
  map.field_names = {"key", "value"};
  return map;
}

Selection SelectColumns(Columns columns, std::string_view rest, bool distinct) {
  std::string sql = distinct ? "SELECT DISTINCT " : "SELECT ";
  for (size_t i = 0; i < columns.size(); ++i) {
    sql += fmt::format("{}{} AS c{}", i > 0 ? ", " : "", columns[i].value.sql, i);
  }
  return {sql.append(" ").append(rest), std::move(columns)};
}

}  // namespace parka::sql
