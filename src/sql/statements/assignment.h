// What a value becomes in a table's column when no CAST says so. Calls throw.

#pragma once

#include "sql/translate/value.h"

namespace parka::sql {

/// `value` in the type `to` of the column or struct field `name`, or refused where that would
/// change its meaning. With `may_type`, a column without a type gets the value's.
Value Assignable(const Value& value, const Type& to, const std::string& name, Position at,
                 bool may_type = true);

/// Refuses to make text of a file's cell that was read as another type, if its spelling would
/// change.
void CheckKeepsSpelling(const Value& value, const Type& to, const std::string& name, Position at);

/// Whether the text is a number whose spelling is part of it, such as 007 or +15550100.
std::string CodeTest(const Value& text);

}  // namespace parka::sql
