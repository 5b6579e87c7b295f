// Where bad records go, so that a round can do without them.

#pragma once

#include "ingest/digest.h"
#include "ingest/round.h"
#include "parka/table.h"

namespace parka {

/// The bad records of one round. Thread-safe.
class BadRecords {
 public:
  explicit BadRecords(const RuntimePtr& runtime);

  Status Add(const BadRecord& record);
  int64_t count() const { return count_; }
  /// Fails if they are more than this share of the round's records.
  Status CheckShare(double most, int64_t records);
  /// Upserts those not yet written. A record's key follows from its origin and text, so a round
  /// that is run again adds none twice.
  Status WriteTo(const Table& errors);

 private:
  const RuntimePtr runtime_;
  std::mutex mutex_;
  std::map<Digest, int> occurrences_;
  int64_t open_bytes_ = 0;
  RowBufferPtr rows_;
  std::string first_;
  std::atomic<int64_t> count_ = 0;
};

}  // namespace parka
