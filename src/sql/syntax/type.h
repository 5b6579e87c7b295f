// Spark's data types.

#pragma once

#include <string>
#include <vector>

namespace parka::sql {

/// Numbers come in the order in which they widen.
enum class Kind {
  kNull,
  kBoolean,
  kByte,
  kShort,
  kInt,
  kLong,
  kDecimal,
  kFloat,
  kDouble,
  kString,
  kBinary,
  kDate,
  kTimestampNtz,
  kTimestamp,
  kTime,
  kMonths,   ///< An interval of years and months.
  kDays,     ///< An interval of whole days, which leaves a date a date.
  kDayTime,  ///< An interval from days down to microseconds.
  kArray,
  kMap,
  kStruct,
};

inline constexpr int kMaxPrecision = 38;

/// One of Spark's data types.
struct Type {
  Type(Kind kind = Kind::kNull) : kind(kind) {}
  static Type Decimal(int precision, int scale);
  /// From its first to its last field, where 0 is YEAR, 2 is DAY and 5 is SECOND.
  static Type Interval(int first, int last);
  static Type Array(Type element);
  static Type Map(Type key, Type value);

  Kind kind;
  /// Of an interval, these are its first and last field.
  int precision = 0;
  int scale = 0;
  /// The element, the key and the value, or the fields.
  std::vector<Type> children;
  std::vector<std::string> field_names;
  /// A table's string that has only been null, and takes the type of its first value.
  bool is_untyped = false;

  bool is_integral() const { return kind >= Kind::kByte && kind <= Kind::kLong; }
  bool is_floating() const { return kind == Kind::kFloat || kind == Kind::kDouble; }
  bool is_numeric() const { return kind >= Kind::kByte && kind <= Kind::kDouble; }
  bool is_datetime() const { return kind >= Kind::kDate && kind <= Kind::kTimestamp; }
  bool is_interval() const { return kind >= Kind::kMonths && kind <= Kind::kDayTime; }
  bool is_nested() const { return kind >= Kind::kArray; }
  /// Null, a boolean or a number.
  bool is_bare_value() const {
    return kind == Kind::kNull || kind == Kind::kBoolean || is_numeric();
  }
  /// Null, a boolean or an integer.
  bool is_countable() const {
    return kind == Kind::kNull || kind == Kind::kBoolean || is_integral();
  }
  /// Puts any two kinds in an order, in which the wider number or time is the later.
  bool comes_after(const Type& other) const { return kind > other.kind; }
  bool operator==(const Type& other) const;
};

/// As Spark spells it, such as "array<decimal(5,2)>".
std::string SparkName(const Type& type);
/// The same with the names of fields in back quotes, so that any of them can be parsed again.
std::string QuotedSparkName(Type type);
std::string BackQuoted(const std::string& name);

}  // namespace parka::sql
