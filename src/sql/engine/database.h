// The DuckDB instance that runs translated statements.

#pragma once

#include <optional>
#include <thread>

#include "base/runtime.h"
#include "sql/engine/scalar_function.h"
#include "sql/engine/scan_function.h"

namespace parka::sql {

/// An in-memory DuckDB that runs one query at a time, in its own dialect.
class Database : public std::enable_shared_from_this<Database> {
 public:
  static Result<std::shared_ptr<Database>> Open(const Runtime& runtime);

  /// Counts a statement against the shared memory, as long as the result or any unread rows live.
  [[nodiscard]] std::shared_ptr<void> CountStatement();

  ScanFunction& scans() { return scans_; }

  /// `name` is a zone that Spark knows.
  Status SetTimeZone(const std::string& name);
  Status Execute(const std::string& sql);
  /// The rows stream until the next call. With no `names`, the columns keep DuckDB's.
  Result<Rows> Query(const std::string& sql, const std::vector<std::string>& names = {});
  /// The first row of a query whose columns are all text. Null for each if there is none.
  Result<std::vector<std::optional<std::string>>> QueryTexts(const std::string& sql);
  /// All cells of a small result, row by row, as values for a Filter.
  Result<std::vector<Operand>> QueryOperands(const std::string& sql);

 private:
  class Stream;

  Status RunUntilStopped(const std::string& sql, std::function<Status()> work) const;
  Status ErrorOf(const char* message) const;
  /// Sets DuckDB's limit to its present share. Thread-safe.
  void FollowBudget();

  arrow::StopToken stop_;
  std::shared_ptr<MemoryBudget> budget_;
  std::weak_ptr<void> statement_;
  std::mutex limit_mutex_;
  std::atomic<int64_t> memory_bytes_ = 0;
  FunctionContext context_;
  ScanFunction scans_;
  Owned database_{Duck().close};
  /// Converts to and from Arrow, always in UTC.
  Owned converter_{Duck().disconnect};
  Owned connection_{Duck().disconnect};
  Owned limiter_{Duck().disconnect};
  int64_t queries_ = 0;
  std::jthread interrupter_;
};

}  // namespace parka::sql
