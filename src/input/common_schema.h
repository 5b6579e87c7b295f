// Reconciling the columns of an input's files.

#pragma once

#include <string>
#include <vector>

#include "input/input.h"

namespace parka {

struct FileSchema {
  std::string file;
  SchemaPtr schema;
};

/// One schema that holds the rows of all the files. Columns match by name in any letter case.
/// Without `evolve`, every file must have every column: nulls in its place would overwrite values.
Result<SchemaPtr> CommonSchema(const std::vector<FileSchema>& files, const InputOptions& options);

/// In any letter case. Null if there is none.
FieldPtr MemberNamed(const arrow::Field& parent, std::string_view name);

/// What to do about a column that only some files have. Empty if it may be null in the others.
std::string RemedyForAbsent(std::string_view column, const InputOptions& options);

}  // namespace parka
