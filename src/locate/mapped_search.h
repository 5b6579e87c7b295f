// Finding a write's keys in a slice by its key map, at a cost that follows the keys and not the
// slice.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>

#include "base/key_table.h"
#include "locate/sharded_rows.h"
#include "merge/merged_rows.h"
#include "merge/slice_context.h"

namespace parka {

/// The distinct keys that a write has for one scope.
struct ScopeKeys {
  explicit ScopeKeys(BatchPtr only_keys);

  const BatchPtr batch;
  const arrow::StringArray& keys;
  const KeyTable table;
  KeyFilter filter;
};
/// By partition id, or under 0 where keys are global.
using KeysByScope = std::map<int32_t, ScopeKeys>;

/// Whether a write's keys can all be at hand, as key maps need.
bool MayUseKeyMaps(const MetaClient& meta, const ShardedRows& rows);
Result<KeysByScope> GatherKeys(const ShardedRows& rows);

/// Some stored rows with their logs applied, and the position of each in the base file.
using MappedVisitor =
    std::function<Status(const MergedRows& rows, std::span<const int64_t> positions)>;

/// Visits the slice's rows of the keys, just as reading all of it would show them. Payload columns
/// other than the key and the ordering fields may be null, unless `needs_values`. Makes the map
/// first if it lacks. False, with nothing visited, if the slice must be read after all.
Result<bool> SearchByKeyMap(const SliceContextPtr& context, const FileSlice& slice,
                            const ScopeKeys& wanted, bool needs_values, const MappedVisitor& visit);

}  // namespace parka
