// Whether a table's keys are unique in each partition or in the whole table. That follows from the
// job's index type, which Hudi does not store.

#pragma once

#include "conventions/table_draft.h"

namespace parka {

inline constexpr const char* kPathValuesSetting = "parka.read.partition.from.path";
inline constexpr std::string_view kMovesIndexedRows = "hoodie.record.index.update.partition.path";

/// Takes the index type from the table's properties or its record index, unless it is set.
Status FindIndexType(TableDraft& target);

/// Leaves a `partition_doubt` where the readings could treat a row that changes partition apart.
Status WeighIndexScope(TableDraft& target, const Snapshot& snapshot);

/// "key K is stored in partitions A and B", or empty if no key is. Reads every stored key.
Result<std::string> FindKeyInTwoPartitions(const MergeSpec& merge, const Snapshot& snapshot);

/// After a write was refused for its doubt: whether the stored keys settle the scope after all.
Result<bool> SettleIndexScope(TableDraft& target, const Status& refusal);

}  // namespace parka
