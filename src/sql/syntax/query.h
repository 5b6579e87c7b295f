// The syntax tree of expressions and queries.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sql/syntax/fault.h"
#include "sql/syntax/type.h"

namespace parka::sql {

struct Expr;
struct Query;
struct Source;
using ExprPtr = std::shared_ptr<const Expr>;
using QueryPtr = std::shared_ptr<const Query>;
using SourcePtr = std::shared_ptr<const Source>;
using Names = std::vector<std::string>;

/// A dotted name.
struct Name {
  Names parts;
  Position at;

  std::string text() const;
};

struct SortKey {
  ExprPtr value;
  bool descending = false;
  bool nulls_first = true;
};

struct Window {
  /// Set if it only refers to a window of the WINDOW clause.
  std::string name;
  std::vector<ExprPtr> partition_by;
  std::vector<SortKey> order_by;
  /// "ROWS", "RANGE" or empty.
  std::string unit;
  struct Bound {
    /// Null for UNBOUNDED and CURRENT ROW.
    ExprPtr offset;
    std::string words;
  };
  Bound start, end;
};

struct Expr {
  enum class Form {
    kLiteral,   ///< `text` of `type`; an interval's is months or microseconds.
    kColumn,    ///< `names`.
    kStar,      ///< After the qualifier `names`, and except the columns `args`.
    kCall,      ///< A function or an operator, `text` in lower case, on `args`.
    kCast,      ///< args[0] to `type`; `text` is "cast" or "try_cast".
    kField,     ///< `text` of args[0].
    kLambda,    ///< From `names` to args[0].
    kSubquery,  ///< `text` is "scalar", "exists" or "in", which tests args[0].
  };

  Form form = Form::kLiteral;
  Position at;
  std::string text;
  Names names;
  std::vector<ExprPtr> args;
  Type type;
  QueryPtr query;
  bool distinct = false;
  bool ignores_nulls = false;
  ExprPtr filter;
  /// The operand that several of `args` share, as in BETWEEN.
  ExprPtr subject;
  std::shared_ptr<const Window> window;
  int height = 1;
};

struct SelectItem {
  ExprPtr value;
  std::string alias;
  /// For the columns of a generator.
  Names aliases;
};

/// Something in a FROM clause.
struct Source {
  enum class Form {
    kTable,     ///< `name`, perhaps `as_of` a time.
    kFunction,  ///< `name` on `args`.
    kQuery,
    kJoin,
    kLateralView,  ///< The generator `name` on `args`, for each row of `left`.
    kPivot,        ///< The `measures` of `left`, for each of the `cases` of the columns `args`.
    kUnpivot,      ///< A row for each of the `cases`. `column_aliases` starts with their label's.
  };

  Form form = Form::kTable;
  Name name;
  ExprPtr as_of;
  std::vector<ExprPtr> args;
  QueryPtr query;
  std::string alias;
  Names column_aliases;

  /// "INNER", "LEFT", "RIGHT", "FULL", "SEMI" or "ANTI". An outer lateral view is "LEFT".
  std::string join;
  SourcePtr left, right;
  ExprPtr on;
  Names using_columns;
  bool natural = false;
  /// It sees the columns of the left side of the join whose right side it is.
  bool lateral = false;

  std::vector<SelectItem> measures, cases;
  bool keeps_nulls = false;
};

struct CommonTable {
  Name name;
  Names columns;
  QueryPtr query;
};

struct Query {
  enum class Form {
    kSelect,
    kValues,
    kSet,  ///< `operation`, such as "UNION ALL", over one or more `operands`.
  };

  Form form = Form::kSelect;
  Position at;
  std::vector<CommonTable> with;

  bool distinct = false;
  std::vector<SelectItem> items;
  SourcePtr from;
  ExprPtr where;
  std::vector<ExprPtr> group_by;
  /// Empty, "ALL", "ROLLUP", "CUBE" or "GROUPING SETS".
  std::string grouping;
  /// Positions in `group_by`.
  std::vector<std::vector<size_t>> grouping_sets;
  ExprPtr having, qualify;
  /// Whether it calls input_file_name.
  bool names_files = false;
  std::vector<std::pair<std::string, Window>> windows;

  std::vector<std::vector<ExprPtr>> rows;

  std::string operation;
  std::vector<QueryPtr> operands;

  std::vector<SortKey> order_by;
  ExprPtr limit, offset;
};

}  // namespace parka::sql
