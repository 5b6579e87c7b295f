#include "merge/positioned_changes.h"

#include <arrow/api.h>

#include <unordered_map>

#include "merge/change_folder.h"

namespace parka {

PositionedChanges::PositionedChanges(const RuntimePtr& runtime, MergeRulePtr rule,
                                     int64_t range_rows)
    : rule_(std::move(rule)),
      range_rows_(range_rows),
      task_bytes_(runtime->memory->task_bytes()),
      shuffle_(runtime, rule_->ChangeSchemaWith(arrow::field("#position", arrow::int64()))) {}

Status PositionedChanges::Add(int64_t order, const arrow::RecordBatch& changes,
                              std::vector<int64_t> positions, std::span<const int32_t> slices) {
  std::vector<Shuffle::Bucket> buckets(positions.size(), -1);
  std::set<Shuffle::Bucket> with_deletes;
  const auto kinds = rule_->Kinds(changes);
  for (size_t row = 0; row < positions.size(); ++row) {
    if (positions[row] < 0) continue;
    buckets[row] = BucketOf(slices.empty() ? 0 : slices[row], positions[row]);
    if (kinds[row] != ChangeKind::kRecord) with_deletes.insert(buckets[row]);
  }
  {
    const std::lock_guard lock(mutex_);
    buckets_with_deletes_.merge(with_deletes);
  }
  return shuffle_.Scatter(
      order, WithColumn(shuffle_.schema(), changes, ToArray(std::move(positions))), buckets);
}

bool PositionedChanges::Touches(int32_t slice, int64_t first, int64_t rows) const {
  return shuffle_.SizeOf(BucketOf(slice, first), BucketOf(slice, first + rows - 1) + 1).rows > 0;
}

bool PositionedChanges::Deletes(int32_t slice, int64_t first, int64_t rows) const {
  const std::lock_guard lock(mutex_);
  const auto found = buckets_with_deletes_.lower_bound(BucketOf(slice, first));
  return found != buckets_with_deletes_.end() && *found <= BucketOf(slice, first + rows - 1);
}

std::vector<int64_t> PositionedChanges::Ranges(int32_t slice) const {
  std::vector<int64_t> ranges = shuffle_.Buckets(BucketOf(slice, 0), BucketOf(slice + 1, 0));
  for (int64_t& range : ranges) range = (range - BucketOf(slice, 0)) * range_rows_;
  return ranges;
}

Result<BatchPtr> PositionedChanges::Folded(int32_t slice, int64_t first, int64_t rows) const {
  ChangeFolder folder(rule_, shuffle_.schema(), task_bytes_ / 2, [&](const auto& changes) {
    const auto positions = ValuesOf<int64_t>(changes, rule_->extra_column());
    std::vector<int32_t> slots(positions.size(), -1);
    // A slot for every position is quicker only where a good share of them changes.
    const bool is_dense = rows / 64 < std::ssize(positions);
    std::vector<int32_t> dense(is_dense ? rows : 0, -1);
    std::unordered_map<int64_t, int32_t> sparse(is_dense ? 0 : positions.size());
    int32_t next = 0;
    for (size_t row = 0; row < positions.size(); ++row) {
      if (positions[row] < first || positions[row] >= first + rows) continue;
      int32_t& slot = is_dense ? dense[positions[row] - first]
                               : sparse.try_emplace(positions[row], -1).first->second;
      if (slot < 0) slot = next++;
      slots[row] = slot;
    }
    return slots;
  });
  for (const Shuffle::Bucket bucket :
       shuffle_.Buckets(BucketOf(slice, first), BucketOf(slice, first + rows - 1) + 1)) {
    PARKA_TRY(shuffle_.Read(bucket, [&](const BatchPtr& changes) { return folder.Add(changes); }));
  }
  return folder.Finish();
}

}  // namespace parka
