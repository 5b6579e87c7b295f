// Which of two changes of a key wins. Deduplication, copy-on-write, log reads and compaction all
// come here, so that they cannot disagree.

#pragma once

#include <span>
#include <vector>

#include "base/gather.h"
#include "merge/merge_rule.h"

namespace parka {

/// What a key has come to: a change, or a mix of several. The default is nothing.
struct Version {
  /// The change that gives the ordering value, and every column unless `cells` is set.
  RowRef row;
  int32_t cells = -1;
  ChangeKind kind = ChangeKind::kRecord;

  bool is_live() const { return row && kind == ChangeKind::kRecord; }
  bool operator==(const Version&) const = default;
};

/// The one implementation of merging. It decides by reference and copies values only when asked
/// for columns.
class RowMerger {
 public:
  explicit RowMerger(MergeRulePtr rule) : rule_(std::move(rule)) {}

  uint32_t AddSource(BatchPtr changes);
  /// The one source that holds rows of a base file.
  uint32_t AddStoredSource(BatchPtr rows) { return stored_source_ = AddSource(std::move(rows)); }
  const arrow::RecordBatch& source(uint32_t source) const { return *sources_[source].changes; }
  Version At(uint32_t source, uint32_t row) const {
    return {{source, row}, -1, sources_[source].kinds[row]};
  }

  /// Merges the source's rows, in order, each into its slot. A negative slot skips the row.
  Status Fold(uint32_t source, std::span<const int32_t> slot_of_row, std::span<Version> slots);
  /// The row of an added source that a version stems from.
  RowRef OriginOf(const Version& version) const;

  /// Some columns of the change schema.
  Result<arrow::ArrayVector> Columns(std::span<const Version> versions,
                                     std::span<const int> columns) const;
  Result<BatchPtr> Payload(std::span<const Version> versions) const {
    return Leading(rule_->payload(), versions);
  }
  Result<BatchPtr> Changes(std::span<const Version> versions) const {
    return Leading(rule_->change_schema(), versions);
  }

 private:
  struct Source {
    BatchPtr changes;
    std::span<const ChangeKind> kinds;
    const arrow::StringArray* present;
    /// For the output of a custom merger.
    std::vector<RowRef> origins;
  };
  struct CustomPairs {
    std::vector<int32_t> slots;
    std::vector<Version> later;
    std::vector<bool> is_waiting;
  };

  bool IsPartial(const Version& version) const;
  RowRef Cell(const Version& version, int column) const;
  bool IsPlaceholder(RowRef cell, int column) const;
  bool LaterWins(const Version& earlier, const Version& later) const;
  Version Merge(const Version& earlier, const Version& later);
  Status MergeCustom(CustomPairs& pairs, std::span<Version> slots);
  Result<ArrayPtr> PresentColumn(std::span<const Version> versions) const;
  Result<BatchPtr> Leading(const SchemaPtr& schema, std::span<const Version> versions) const;

  const MergeRulePtr rule_;
  std::vector<Source> sources_;
  uint32_t stored_source_ = UINT32_MAX;
  /// For each mixed version, where each payload column comes from.
  std::vector<RowRef> cells_;
};

}  // namespace parka
