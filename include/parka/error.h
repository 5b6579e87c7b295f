// The kinds of errors.

#pragma once

#include <arrow/status.h>

namespace parka {

/// What went wrong, grouped by what the caller should do next.
enum class ErrorKind {
  kInvalid,         ///< Fix the request or its rows. The table is unchanged.
  kUsage,           ///< An argument is malformed.
  kUnsupported,     ///< The message names a feature that parka refuses.
  kNotFound,        ///< A table or file is missing.
  kAlreadyExists,   ///< A table or file is already there.
  kCorrupt,         ///< The message names a damaged file.
  kConflict,        ///< Another writer won. Nothing is visible, and a retry is safe.
  kOutcomeUnknown,  ///< The commit may have landed. Check the timeline before retrying.
  kCancelled,       ///< The caller asked to stop. The table is unchanged.
  kIo,              ///< Storage failed.
  kInternal,        ///< A fault in parka itself. A write may have landed; check the timeline.
  kSyncFailed,      ///< The change stands, so do not repeat it, but the catalog is behind.
};

/// The kind of a failed status returned by any parka call.
ErrorKind KindOf(const arrow::Status& status);

}  // namespace parka
