// A table's part of a stretch of the log, as the rows of an upsert.

#pragma once

#include <string>

#include "ingest/postgres/log_stream.h"
#include "ingest/postgres/source_table.h"
#include "ingest/round.h"

namespace parka::postgres {

struct ChangedRows {
  /// In order: the table's columns, and then kPurgeColumn. A delete has only its key.
  RowStream rows;
  int64_t changes = 0;
  /// All stored rows go first.
  bool truncates = false;
  /// If it is set, the changes cannot be applied, and this says why.
  std::string obstacle;
};

/// Those of the transactions that committed from `from` on.
Result<ChangedRows> ReadChanges(const Stretch& stretch, Lsn from, const SourceTable& table,
                                bool others_wrote, const Round& round);

}  // namespace parka::postgres
