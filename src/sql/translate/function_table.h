// The Spark functions that translate by a pattern, as a table.

#pragma once

#include <span>
#include <string_view>

namespace parka::sql {

/// One overload of a Spark function. The first that fits is taken.
struct FunctionRow {
  /// Of the functions that share the row, separated by blanks.
  std::string_view names;
  /// A letter for each parameter; "+" repeats the last.
  ///   b i l d s x D T  converted to boolean, int, bigint, double, string, binary, date, timestamp
  ///   L  converted to the session's wall-clock time
  ///   S F  converted to array<string>, array<double>
  ///   t  as s, where the call may fail on its value
  ///   N  any number, time or interval
  ///   n  any number    I  any integer    X  binary    a  array    m  map    *  anything
  ///   =  converted to the common type of these parameters
  std::string_view parameters;
  /// One of the converting letters, or:
  ///   1  the first parameter's type    [  an array of that    S  array<string>
  ///   v  its element or map value      K V  an array of its keys, of its values
  ///   M  a map from the elements of two arrays    E  an array of its entries
  ///   P  map<string,string>    F  array<double>    y  tinyint    0  void
  std::string_view result;
  /// DuckDB's expression. $f is the name, $1 an argument, $* all of them and $# all but the first.
  /// In an aggregate or a window function, $d is DISTINCT, $n IGNORE NULLS, and $o the FILTER and
  /// OVER clauses.
  std::string_view sql;
};

std::span<const FunctionRow> ScalarFunctions();
std::span<const FunctionRow> AggregateFunctions();
std::span<const FunctionRow> WindowFunctions();

/// Whether `name` is among the blank-separated `names`.
bool IsAmong(std::string_view name, std::string_view names);

/// The name that the rows use for a function with several.
std::string_view CanonicalName(std::string_view name);

}  // namespace parka::sql
