// Translates calls of Spark's functions and operators.

#pragma once

#include "base/text.h"
#include "sql/translate/value.h"

namespace parka::sql {

/// A function or an operator, with its arguments translated.
struct Application {
  std::string name;
  Position at;
  Values args;
  /// For aggregates and window functions.
  bool distinct = false;
  bool ignores_nulls = false;
  /// Their FILTER and OVER clauses.
  std::string suffix;
  /// What stood in the last argument of from_json or to_json, by its keys in lower case.
  StringMap options;

  /// An argument, converted implicitly.
  Value As(size_t index, const Type& type) const;
  /// The text of an argument that must be a literal.
  const std::string& Literal(size_t index) const;
  int IntegerLiteral(size_t index) const;
  void RequireCount(size_t least, size_t most) const;
  [[noreturn]] void Mismatch() const;
};

enum class FunctionClass { kScalar, kVolatile, kAggregate, kWindow };

inline bool SpansRows(FunctionClass kind) {
  return kind == FunctionClass::kAggregate || kind == FunctionClass::kWindow;
}

FunctionClass ClassOf(std::string_view name);

/// Gives Spark's result. A function that is not known to give it is refused.
Value Apply(Application call);
Value Apply(std::string name, Position at, Values args);

/// A comparison, a test or a choice, as opposed to a function that computes.
bool IsOperator(std::string_view name);

// The families that need more than a row of the function table. Each is empty for other names.
std::optional<Value> ApplyOperator(Application& call);
std::optional<Value> ApplyArithmetic(Application& call);
std::optional<Value> ApplyConstructor(Application& call);
std::optional<Value> ApplyDateFunction(Application& call);
std::optional<Value> ApplyHashFunction(Application& call);
std::optional<Value> ApplyIntervalFunction(Application& call);
std::optional<Value> ApplyJsonFunction(Application& call);
std::optional<Value> ApplyStatistic(Application& call);
std::optional<Value> ApplyTextFunction(Application& call);

/// Gives an array or a map the type of the value or array that a function brings to it, and the
/// reverse. It does nothing for other functions.
void MatchElements(Application& call);

/// An argument as a decimal that suits its type.
Value DecimalArgument(const Application& call, size_t index);

/// Its months or microseconds.
Value CountOfInterval(const Value& interval);
/// A time plus or minus a call of make_interval, whose mix of months and days has no type here.
Value MovedByCalendar(const Value& time, bool subtracts, const Application& interval);

/// arrays_zip, with these names for the fields.
Value Zipped(const Application& call, const Names& names);

bool IsGenerator(std::string_view name);
/// The columns of explode and its kin, or none for another function.
Columns Generate(const Application& call);

/// Whether a Filter compares values of this type as SQL does.
bool SuitsFilter(const Type& type);

}  // namespace parka::sql
