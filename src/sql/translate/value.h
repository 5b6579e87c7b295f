// What translation yields: pieces of DuckDB SQL, each with its Spark type.

#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "parka/filter.h"
#include "sql/syntax/query.h"

namespace parka::sql {

/// A stored column that a value is, unchanged.
struct Origin {
  int scan = -1;
  Operand::Path path;
};

/// A condition on one scan's rows, which must hold wherever some value is true, or is false.
struct ScanFilter {
  int scan = -1;
  /// DuckDB expressions, which are evaluated only if the filter gets as far as the scan.
  std::vector<std::string> constants;
  /// Takes their values.
  std::function<Filter(std::span<const Operand> values)> build;
  /// Which of the two.
  bool when = true;
};

/// For a value that is true and false just where the filter is: it, and its negation.
inline std::vector<ScanFilter> BothWays(const ScanFilter& exact) {
  return {exact,
          {exact.scan, exact.constants,
           [build = exact.build](auto values) { return !build(values); }, false}};
}

/// One whose values are known already.
inline ScanFilter FixedFilter(const Origin& origin, Filter filter) {
  return {origin.scan, {}, [filter = std::move(filter)](auto) { return filter; }};
}

/// An expression in DuckDB's dialect, which has exactly the DuckDB form of `type`.
struct Value {
  std::string sql;
  Type type;
  /// The same for every row of the statement.
  bool constant = false;
  /// The text of a bare literal.
  std::optional<std::string> literal;
  Origin origin;
  std::vector<ScanFilter> filters;
  /// One for each column of a text file whose type was inferred, and whose cells this may show.
  /// It finds a cell that a cast back to string would spell differently.
  std::set<std::shared_ptr<std::function<std::optional<std::string>()>>> respelled_cells;
};
using Values = std::vector<Value>;

/// Whether text of this inferred type may be spelled otherwise once it is text again. Only plainly
/// spelled integers are read as integers.
inline bool HasManySpellings(const Type& type) {
  return !type.is_integral() && !type.is_nested() && type.kind != Kind::kNull &&
         type.kind != Kind::kString;
}

struct Column {
  std::string name;
  Value value;
  std::string qualifier;
  /// A join's USING column, which only its qualifier reaches.
  bool hidden = false;
};
using Columns = std::vector<Column>;

/// A DuckDB query whose columns are named c0, c1 and so on.
struct Selection {
  std::string sql;
  Columns columns;
};

/// An item of a DuckDB FROM clause. Each column's value refers to it.
struct Relation {
  std::string sql;
  Columns columns;
};

std::string DuckType(const Type& type);
std::string QuoteText(std::string_view text);
std::string QuoteName(std::string_view name);

/// `sql`, cast by DuckDB's own rules.
Value Typed(std::string_view sql, const Type& type);
Value TextValue(std::string_view text);
/// Fails the query when it is evaluated.
std::string Raise(std::string_view message);
/// The same text, for one of parka's functions that may fail on it. DuckDB takes those for
/// infallible, and would also call them on values that a filter or a CASE has ruled out.
std::string MayFail(std::string_view text);
std::string JoinSql(const Values& values, std::string_view separator = ", ");

/// Whether each evaluation gives another value.
bool IsRandom(const Value& value);

using Body = std::function<std::string(const Value& variable)>;
/// The list of `body` for each element of `list`.
std::string EachOf(std::string_view list, const Type& element, const Body& body);
/// The same for each element of an array, or each entry of a map.
std::string EachMember(const Value& value, const Body& body);
/// `body` may use the values any number of times. Those that are long or random are still spelled
/// and evaluated once, so that nested calls grow linearly.
Value Once(Values values, const std::function<Value(const Values& values)>& body,
           size_t short_bytes = 300);
/// The same for one value.
std::string Let(const Value& value, const Body& body);
/// The struct that is one entry of a map.
Type EntryOf(Type map);

/// Selects the columns' values. `rest` starts at FROM.
Selection SelectColumns(Columns columns, std::string_view rest, bool distinct = false);

}  // namespace parka::sql
