// Making, annotating and catching errors, which are Arrow statuses that carry an ErrorKind.

#pragma once

#include <arrow/result.h>
#include <arrow/status.h>
#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "parka/error.h"

#define PARKA_TRY ARROW_RETURN_NOT_OK
#define PARKA_ASSIGN ARROW_ASSIGN_OR_RAISE

namespace parka {

using arrow::Result;
using arrow::Status;

Status MakeError(ErrorKind kind, std::string_view format, fmt::format_args args);

/// Called like fmt::format: `return Invalid("no column {}", name);`
template <ErrorKind kKind>
struct ErrorMaker {
  template <typename... Args>
  Status operator()(fmt::format_string<Args...> format, Args&&... args) const {
    return MakeError(kKind, {format.get().data(), format.get().size()},
                     fmt::make_format_args(args...));
  }
};

inline constexpr ErrorMaker<ErrorKind::kInvalid> Invalid;
inline constexpr ErrorMaker<ErrorKind::kUsage> Usage;
inline constexpr ErrorMaker<ErrorKind::kUnsupported> Unsupported;
inline constexpr ErrorMaker<ErrorKind::kNotFound> NotFound;
inline constexpr ErrorMaker<ErrorKind::kAlreadyExists> AlreadyExists;
inline constexpr ErrorMaker<ErrorKind::kCorrupt> Corrupt;
inline constexpr ErrorMaker<ErrorKind::kConflict> Conflict;
inline constexpr ErrorMaker<ErrorKind::kOutcomeUnknown> OutcomeUnknown;
inline constexpr ErrorMaker<ErrorKind::kCancelled> Cancelled;
inline constexpr ErrorMaker<ErrorKind::kIo> IoError;
inline constexpr ErrorMaker<ErrorKind::kSyncFailed> SyncFailed;

/// Something that parka's own code should have made impossible.
Status InternalError(std::string_view what);

inline bool Is(const Status& status, ErrorKind kind) {
  return !status.ok() && KindOf(status) == kind;
}

/// A fault in one row of a batch. The message starts at the column ("column v: ..."); whoever
/// knows where the batch came from puts the file and row in front.
Status RowError(int64_t row, std::string_view message);
std::optional<int64_t> RowOf(const Status& status);

/// The same error with "`context`: " in front. OK stays OK.
Status Annotate(const Status& status, std::string_view context);

/// Names the stored file in an error from decoding it. Errors of Arrow and Parquet become
/// kCorrupt; parka's own keep their kind.
Status InFile(const Status& status, std::string_view path);

template <typename T>
Result<T> InFile(Result<T> result, std::string_view path) {
  if (result.ok()) return result;
  return InFile(result.status(), path);
}

/// Turns an exception into a status. One that nothing explains gets the kind `unexpected`, which
/// around the user's own code is kInvalid.
Status Guarded(const std::function<Status()>& work, ErrorKind unexpected = ErrorKind::kInternal);

/// The same for work that returns a Result.
template <typename Work>
auto GuardedResult(const Work& work) -> decltype(work()) {
  std::optional<decltype(work())> result;
  PARKA_TRY(Guarded([&] { return result.emplace(work()).status(); }));
  return *std::move(result);
}

}  // namespace parka
