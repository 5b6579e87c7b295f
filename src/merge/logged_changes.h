// A slice's log entries in a few columns, kept in the cache so that a stream of writes decodes each
// log once.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/key_hash.h"
#include "merge/slice_context.h"

namespace parka {

/// Immutable and thread-safe.
class LoggedChanges {
 public:
  /// Null if they would not fit a task. Unless `digest` is empty, a process that must read many
  /// logs leaves their entries at that path for the next. That file may be lost, damaged or out of
  /// date.
  static Result<std::shared_ptr<const LoggedChanges>> Load(const SliceContext& context,
                                                           const FileSlice& slice,
                                                           const std::string& digest);

  /// The change batches of the keys that pass `filter`, in the order in which they apply.
  Result<std::vector<BatchPtr>> Passing(const KeyFilter& filter) const;
  /// The writes that they come from.
  const std::vector<std::string>& instants() const { return instants_; }

 private:
  struct Chunk {
    BatchPtr changes;
    std::vector<uint64_t> hashes;
    int64_t bytes = 0;
  };

  static Result<std::shared_ptr<const LoggedChanges>> ReadDigest(const SliceContext& context,
                                                                 const std::string& path);
  Status WriteDigest(const SliceContext& context, const std::string& path) const;
  bool IsStartOf(const SliceContext& context, const FileSlice& slice) const;
  /// False if they outgrow a task.
  Result<bool> Add(const SliceContext& context, std::span<const SelectedBlock> blocks);
  Status AddChunk(BatchPtr changes);

  /// The first logs of the slice, and a hash of their names and sizes.
  size_t logs_ = 0;
  Stamp logs_stamp_ = kNoStamp;
  std::vector<std::string> instants_;
  std::vector<std::shared_ptr<const Chunk>> chunks_;
  int key_column_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace parka
