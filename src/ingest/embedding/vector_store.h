// Keeping vectors that have been paid for until they are committed.

#pragma once

#include <span>

#include "ingest/digest.h"
#include "ingest/round.h"

namespace parka {

/// The vectors of one round's distinct texts, on local disk. Thread-safe.
class VectorStore {
 public:
  /// A `dimension` of 0 is settled by the first vector.
  VectorStore(std::vector<Digest> texts, int dimension, std::unique_ptr<SpillFile> file);

  int dimension() const { return dimension_; }
  int64_t missing() const { return missing_; }
  bool Lacks(const Digest& text) const;
  /// True once for each text that lacks a vector, which the caller is then to fetch.
  bool Claim(const Digest& text);
  /// Does nothing for another text, or one that has a vector.
  Status Put(const Digest& text, std::span<const float> vector);
  Status Get(const Digest& text, float* vector) const;
  /// Whether it is one of the round's.
  bool Holds(const Digest& text) const { return SlotOf(text) >= 0; }

 private:
  int64_t SlotOf(const Digest& text) const;

  std::vector<Digest> texts_;
  /// Negative without a vector.
  std::vector<int64_t> offsets_;
  std::unique_ptr<SpillFile> file_;
  std::atomic<int> dimension_ = 0;
  std::atomic<int64_t> missing_ = 0;
  mutable std::mutex mutex_;
};

/// The replies that have been paid for but are in no commit yet, kept beside the table so that they
/// outlive a failed round.
class ReplyJournal {
 public:
  ReplyJournal(const Round& round, const std::string& model);

  /// Puts those of earlier rounds into the store.
  Status Replay(VectorStore& store);
  /// Thread-safe.
  Status Append(const std::vector<Digest>& texts, const std::vector<std::vector<float>>& vectors);
  /// After the commit: deletes what it holds, and what no round has wanted for long.
  Status Clear() const;

 private:
  const StoragePtr storage_;
  const RuntimePtr runtime_;
  const std::string folder_;
  std::mutex mutex_;
  std::vector<std::string> spent_;
};

}  // namespace parka
