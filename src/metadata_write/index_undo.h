// Takes instants out of the metadata table again. All but UndoInIndexes need the table's lock.

#pragma once

#include "format/hudi/log_block.h"
#include "timeline/meta_client.h"

namespace parka {

/// None if the log is gone or damaged: a crash can leave any start of one, and readers skip that.
Result<std::vector<LogBlock>> BlocksOfLog(Storage& storage, const std::string& path, int64_t size);

/// Takes an instant off the metadata table's timeline and deletes what it wrote. At no point does a
/// part of it count.
Status UndoMetadataInstant(const MetaClient& meta, const Instant& instant);

/// Removes whatever the metadata table holds of an instant that is pending in the data table.
Status UndoInIndexes(const MetaClient& data, const std::string& instant);

/// Precedes a rollback. If the indexes cannot simply forget its write, as after their compaction,
/// this lists them as unbuilt.
Status PrepareIndexesForUndo(const MetaClient& data, const Timeline& timeline,
                             const RollbackPlan& plan);

}  // namespace parka
