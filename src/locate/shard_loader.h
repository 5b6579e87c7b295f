// Spreads a write's rows over shards as they are read, before their number is known.

#pragma once

#include <mutex>
#include <optional>

#include "base/runtime.h"
#include "base/shuffle.h"
#include "locate/sharded_rows.h"

namespace parka {

/// An input that fits in memory waits whole, and is spread once its size is known. A larger one
/// goes straight to many narrow ranges of hashes, which are then joined into shards without moving
/// a row, so that it spills once.
class ShardLoader {
 public:
  ShardLoader(RuntimePtr runtime, SchemaPtr schema, bool scoped)
      : runtime_(std::move(runtime)), whole_(runtime_, std::move(schema)), scoped_(scoped) {}

  /// Thread-safe. No two batches have the same `order`.
  Status Add(int64_t order, const BatchPtr& batch);
  Result<ShardedRows> Finish();

 private:
  const RuntimePtr runtime_;
  std::mutex mutex_;
  Shuffle whole_;
  int64_t bytes_ = 0;
  std::optional<ShardedRows> narrow_;
  const bool scoped_;
};

}  // namespace parka
