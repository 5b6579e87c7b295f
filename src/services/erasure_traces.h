// Removes what a table keeps of rows outside its data files.

#pragma once

#include "txn/locked_timeline.h"

namespace parka {

/// Builds the indexes afresh, deletes derived data, and takes the partitions without a row in any
/// file off storage and out of the timeline. No instant may be pending. It can be run again.
Status RemoveTraces(LockedTimeline& locked);

}  // namespace parka
