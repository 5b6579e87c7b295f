// Arrow's extension types give their storage a meaning, such as a UUID or a pandas period, that a
// table's plain column would lose.

#pragma once

#include <string>
#include <string_view>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// Refuses a field, or its items, of an extension type that no column can hold as it is meant.
Status CheckExtensions(const arrow::Field& field);

/// What the values of a dictionary, of runs or of an extension stand for. Null for other types.
TypePtr PlainTypeOf(const arrow::DataType& type);

/// Appends 16 bytes in the usual form of 36 characters.
void AppendUuid(std::string_view bytes, std::string& out);

}  // namespace parka
