// Spark's conversions under spark.sql.ansi.enabled.

#pragma once

#include "sql/translate/value.h"

namespace parka::sql {

enum class CastMode {
  kExplicit,
  kTry,       ///< A value that does not convert becomes null.
  kStore,     ///< Into a table's column: text never becomes anything else.
  kImplicit,  ///< For a function's argument: as kStore, but text converts.
};

bool CanCast(const Type& from, const Type& to, CastMode mode);
Value Cast(const Value& value, const Type& to, Position at, CastMode mode = CastMode::kImplicit);

/// Structs convert by position. Where one, at any depth, has the fields of its counterpart in `to`
/// in another order, this puts them in that order.
Value InFieldOrderOf(const Value& value, const Type& to);

/// The narrowest type that holds both.
std::optional<Type> CommonType(const Type& a, const Type& b);
/// Casts the values to their common type, and returns it.
Type Unify(Values& values, Position at);

/// The decimal type that holds an integer or decimal type.
Type AsDecimal(const Type& type);

/// One field of a struct.
Value FieldOf(const Value& value, size_t field);
Values FieldsOf(const Value& value);
/// The position of a struct's field.
size_t FindField(const Type& type, const std::string& name, Position at);
Value MakeStruct(const Names& names, const Values& fields);

/// Gives the new member at a position, from an array's element, a map's key and value, or a
/// struct's fields.
using MemberMap = std::function<Value(const Values& members, size_t position)>;
/// A nested value with each member replaced. Any `names` rename a struct's fields.
Value WithMembers(const Value& value, const MemberMap& map, const Names& names = {});

using MemberText = std::function<std::string(const Value& member, size_t field)>;
/// The text of a nested value in its brackets, from that of each element, entry or field.
std::string Bracketed(const Value& value, std::string_view separator, const MemberText& text);

}  // namespace parka::sql
