// A replication slot, and the publication of the same name.

#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ingest/postgres/log_stream.h"
#include "ingest/postgres/source_table.h"

namespace parka::postgres {

Status CheckSlotName(const std::string& name);
/// Refuses a server whose log cannot be followed.
Status CheckServer(Connection& database);

struct SlotState {
  /// Why nothing can be read from it, as in "is gone". Otherwise empty.
  std::string loss;
  /// The log before this is no longer sent.
  Lsn confirmed = 0;
};

/// Refuses a slot of another kind, and a publication that leaves changes out or has more tables.
Result<SlotState> InspectSlot(Connection& database, const std::string& name,
                              const std::vector<TableName>& tables);
struct SlotParts {
  bool slot = false;
  bool publication = false;
};

/// Makes what is missing, and replaces a slot that is lost. Returns what it has made.
Result<SlotParts> PrepareSlot(Connection& database, const std::string& name,
                              const std::vector<TableName>& tables);
/// Either may be missing.
Status DropSlotParts(Connection& database, const std::string& name, SlotParts parts);

/// Runs `use` again for a few seconds while it fails with kConflict. The server takes a moment to
/// notice that a slot's last reader has gone.
Status OnceSlotIsFree(const std::function<Status()>& use);

}  // namespace parka::postgres
