// Between partition values and the names of folders.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keys/key_generator.h"
#include "types/column_bounds.h"

namespace parka {

inline constexpr std::string_view kDefaultPartition = "__HIVE_DEFAULT_PARTITION__";

/// Undoes Hive's escaping of a folder's name, such as "%2F".
std::string UnescapePathText(std::string_view text);

struct PartitionField {
  enum class Kind { kSimple, kTimestamp, kUnknown };

  std::string name;
  /// kUnknown for a custom key generator's field without a kind, as version 6 stores them.
  Kind kind;
};

std::vector<PartitionField> PartitionFields(const KeySpec& spec);

/// Version 6 stores the fields of a CUSTOM generator without their kinds. Takes those from
/// `with_kinds`, such as "site:simple,at:timestamp", if that lists the same fields.
void AdoptPartitionKinds(KeySpec& spec, std::string_view with_kinds);

/// One field's part of a path, from the text of its value ("" for null). Refuses text that would
/// leave the table, hide from listings or read back as something else.
Result<std::string> PartitionSegment(const KeySpec& spec, const PartitionField& field,
                                     std::string_view text);

/// Refuses a partition within another, such as "tea" and "tea/green": Hudi's listing stops at the
/// outer one. A write passes its own paths together with the table's.
Status CheckPartitionNesting(const std::vector<std::string>& paths);

/// What `path` tells of the columns of `schema`, for Predicate::MayMatch. Refers to `schema`.
BoundsOf PartitionBounds(const KeySpec& spec, const arrow::Schema& schema, std::string_view path);

}  // namespace parka
