// Takes a write from its buffered input to its commit, in as many attempts as conflicts require.

#pragma once

#include "conventions/table_draft.h"
#include "parka/results.h"
#include "write/input_buffer.h"

namespace parka {

/// What a write needs from the layers above.
struct WriteHooks {
  /// The table as it is now.
  std::function<Result<TableDraft>()> reload;
  /// Sees a pending clustering to its end, so that the next attempt can go ahead.
  std::function<Status(const TableState& target, const Instant& plan)> settle_clustering;
  /// Looks for evidence that settles what a write was refused for, and says whether it found any.
  std::function<Result<bool>(TableDraft& target, const Status& refusal)> settle_doubt;
  /// Requests what is needed next, once the write has committed and while it clears up. May be
  /// null.
  std::function<void()> look_ahead;
};

/// Plans, writes and commits buffered input, starting again after a conflict. `input` is null
/// if the request computes its rows. Leaves `target` as the commit left the table.
Result<WriteResult> CommitWrite(TableDraft& target, const WriteRequest& request,
                                std::unique_ptr<InputBuffer> input, const WriteHooks& hooks);

}  // namespace parka
