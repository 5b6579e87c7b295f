// Translates the syntax tree of Spark SQL into DuckDB's SQL.

#pragma once

#include "sql/syntax/statement.h"
#include "sql/translate/functions.h"

namespace parka::sql {

/// What input_file_name() reads.
inline constexpr const char* kInputFileColumn = "_parka_input_file";

/// What the names of one statement stand for. Its calls throw on failure.
class Environment {
 public:
  virtual ~Environment() = default;

  /// Null if there is no such temporary view.
  virtual const CreateView* FindView(const Name& name) = 0;
  /// A Hudi table, or files as in parquet.`path`. `as_of` is empty for the latest snapshot.
  /// With `names_files`, plain files get a last column kInputFileColumn.
  virtual Selection OpenTable(const Name& name, const std::string& as_of, bool names_files) = 0;
  virtual Selection OpenPath(const std::string& format, const StringMap& options, Position at,
                             bool names_files) = 0;
  /// One of Hudi's table functions.
  virtual Selection OpenFunction(const Name& function, const Names& args) = 0;
  /// Rows of text, given by column. A null pointer is a null.
  virtual Selection OpenTexts(const std::vector<std::vector<const std::string*>>& columns) = 0;
  /// The scan may leave out the rows that fail it.
  virtual void AddFilter(const ScanFilter& filter) = 0;

  /// The text of a constant DuckDB expression of type VARCHAR.
  virtual std::optional<std::string> Evaluate(const std::string& sql) = 0;
  virtual std::string current_database() const = 0;
  virtual std::string time_zone() const = 0;
  /// When the statement began, in microseconds since the epoch.
  virtual int64_t ReadClock() = 0;
  /// How many tokens a statement may have, and how many bytes its translation.
  virtual int64_t size_limit() const = 0;
};

/// Resolves the names and types of Spark SQL, and writes DuckDB SQL that gives Spark's result.
class Translator {
 public:
  explicit Translator(Environment& environment) : environment_(environment) {}

  Selection Translate(const Query& query) { return TranslateQuery(query, nullptr); }
  Relation From(const Source& source) { return TranslateSource(source, nullptr); }
  Selection TranslateView(const CreateView& view, Position at);
  /// Makes a FROM item of a query.
  Relation Nest(const Selection& selection, const std::string& qualifier = "");

  /// A value for each row of `columns`.
  Value Bind(const Expr& expr, const Columns& columns);
  Value BindCondition(const Expr& expr, const Columns& columns);
  /// Tells the scans that only the rows for which `condition` is true matter.
  void Prune(const Value& condition);
  /// The text of a constant. Empty for null.
  std::optional<std::string> Evaluate(const Expr& expr);
  std::optional<std::string> Evaluate(const Value& value, Position at);

 private:
  /// The names and rules that hold within one SELECT.
  struct Scope {
    const Columns& columns;
    Scope* outer = nullptr;
    const Query* query = nullptr;
    /// The SELECT items so far. Their aliases rank below columns, until the items are all bound.
    Columns items;
    bool prefers_items = false;
    Columns lambda_variables;

    bool allows_aggregates = false;
    bool in_aggregate = false;
    bool in_window = false;
    int aggregates = 0;
    int windows = 0;
    Names group_keys;
    /// The columns that were used outside both aggregates and group keys.
    std::vector<Name> ungrouped;
    /// The SQL of each column that was named.
    Names used;
    /// Within PIVOT: which rows the aggregates take, and whether first and last skip nulls.
    std::string pivot_test;
    bool pivot_skips_nulls = false;
  };

  struct CommonSelection {
    std::string name;
    Selection selection;
  };

  // expressions.cc
  /// Refuses a translation that DuckDB could not plan within the memory limit.
  void CheckSize(std::string_view sql, Position at) const;
  Value BindExpr(const Expr& expr, Scope& scope);
  Value BindForm(const Expr& expr, Scope& scope);
  Value BindColumn(const Expr& expr, Scope& scope);
  Value BindSubquery(const Expr& expr, Scope& scope);
  Value BindWithSubject(const Expr& expr, Scope& scope);
  Value BindCall(const Expr& expr, Scope& scope);
  Value BindAggregate(const Expr& expr, FunctionClass kind, Scope& scope);
  Value BindStruct(const Expr& expr, Scope& scope);
  std::optional<Value> BindSessionValue(const Expr& expr, Scope& scope);
  Value BindTest(const Expr& expr, Scope& scope);
  Values BindAll(const std::vector<ExprPtr>& exprs, Scope& scope);
  Columns ExpandStar(const Expr& star, Scope& scope);
  std::string BindWindow(const Expr& call, Scope& scope);

  // lambdas.cc
  Value BindHigherOrder(const Expr& expr, Scope& scope);
  Value BindLambda(const Expr& lambda, const Values& variables, Scope& scope);

  // pivots.cc
  Relation TranslatePivot(const Source& source, Scope* outer);
  Relation TranslateUnpivot(const Source& source, Scope* outer);

  // long_lists.cc. Each is empty unless the list is long, and holds only literals and their casts.
  std::optional<Relation> LiteralRows(const std::vector<std::vector<ExprPtr>>& rows,
                                      const Type& with, Position at);
  std::optional<Value> BindLongList(const Expr& in, Scope& scope);

  // queries.cc
  Selection TranslateQuery(const Query& query, Scope* outer);
  Selection TranslateSelect(const Query& query, Scope* outer);
  Selection TranslateValues(const Query& query, Scope* outer);
  Selection TranslateSet(const Query& query, Scope* outer);
  std::string BindGroups(const Query& query, Scope& scope);
  Value BindGroupKey(const Expr& key, const Query& query, Scope& scope);
  void BindItems(const Query& query, Scope& scope);
  std::string BindOrderAndLimit(const Query& query, Scope& scope);

  // sources.cc
  Relation TranslateSource(const Source& source, Scope* outer);
  Selection TranslateTable(const Source& source);
  Selection TranslateTableFunction(const Source& source, Scope& scope);
  Relation TranslateJoin(const Source& source, Scope* outer);

  Environment& environment_;
  std::vector<CommonSelection> common_tables_;
  /// The shared operands that are being bound.
  std::map<const Expr*, Value> subjects_;
  int next_alias_ = 0;
  int view_depth_ = 0;
  /// Whether the SELECT whose FROM clause is being translated calls input_file_name.
  bool names_files_ = false;
  /// Counts what makes a value vary by row.
  int64_t varying_parts_ = 0;
};

/// The name that Spark gives a column without an alias, or nearly.
std::string DefaultName(const Expr& expr);
/// Fails unless there are no names, or one for each column.
void RenameColumns(Columns& columns, const Names& names, Position at);
/// From here on, a condition on these columns says nothing of the rows that a scan must give.
void ForgetOrigins(Columns& columns);
std::string SortDirection(const SortKey& key);

}  // namespace parka::sql
