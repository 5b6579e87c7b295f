// Resolving the names of columns and nested fields to positions.

#pragma once

#include <string>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// A column or a field within structs, resolved to positions.
struct FieldPath {
  std::vector<int> positions;
  std::string dotted;  ///< As the schema spells it.
  TypePtr type;
  std::string column;  ///< The top-level one that holds it.
};

/// Each name matches its exact spelling, else any letter case.
Result<FieldPath> ResolveField(const arrow::Schema& schema, const std::vector<std::string>& names);

/// The field's values within its top-level `column`; null wherever a struct above it is.
Result<ArrayPtr> FieldValues(const FieldPath& path, ArrayPtr column);

/// For each field of `to`, the position of its namesake in `from`, or -1. The exact spelling
/// wins; several candidates are an error. `parent` is the dotted path of the fields' struct.
Result<std::vector<int>> MatchFields(const arrow::FieldVector& from, const arrow::FieldVector& to,
                                     std::string_view parent);

std::string ChildPath(std::string_view parent, std::string_view name);

}  // namespace parka
