// The columns that a revert leaves: today's, and those that have been dropped since.

#pragma once

#include <string>
#include <vector>

#include "timeline/table_config.h"
#include "types/table_schema.h"

namespace parka {

struct RevertColumns {
  /// The table's after the revert.
  TableSchemaPtr written;
  /// The same columns, as the old files must be read to give them.
  TableSchemaPtr of_old_files;
  /// The columns that come back.
  std::vector<std::string> restored;
};

/// Refuses, by name, a dropped column that cannot come back.
Result<RevertColumns> ColumnsForRevert(const TableConfig& config, const TableSchema& then,
                                       const TableSchemaPtr& now);

}  // namespace parka
