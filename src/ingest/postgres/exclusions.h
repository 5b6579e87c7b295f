// The tables and columns that a job leaves out. Whatever could let one of them through is refused.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/postgres/source_table.h"
#include "storage/storage.h"

namespace parka::postgres {

/// What the setting's entries name among a job's tables. Each must name exactly one thing.
Result<Exclusions> ResolveExclusions(Connection& database, const std::string& setting,
                                     const std::vector<TableName>& tables);

/// The exclusions of a folder of copies. The folder keeps them, since a table that is left out or
/// renamed has no copy that could.
class FolderExclusions {
 public:
  /// Without a `setting`, those that the folder remembers of these tables hold.
  static Result<FolderExclusions> Find(StoragePtr folder, Connection& database,
                                       const std::optional<std::string>& setting,
                                       const std::vector<TableName>& tables);

  const Exclusions& list() const { return list_; }
  /// False if neither the job nor the folder says anything of the table.
  bool Decides(const TableName& table) const;
  /// Writes only what has changed.
  Status Remember();

 private:
  StoragePtr folder_;
  Exclusions list_;
  bool is_given_ = false;
  std::string unwritten_;
};

}  // namespace parka::postgres
