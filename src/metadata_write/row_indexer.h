// Makes the records that describe single rows: those of the record and secondary indexes.

#pragma once

#include "metadata_write/file_indexer.h"

namespace parka {

/// The column of a secondary index. Refuses one that parka cannot maintain.
Result<FieldPath> SecondaryColumn(const TableSchema& schema, const std::string& index,
                                  const IndexDefinition& definition);

/// Thread-safe.
class RowIndexer {
 public:
  /// For the catalog's ready indexes. `snapshot` must see the slices' writes.
  static Result<RowIndexer> Make(const TableState& target, const Snapshot& snapshot,
                                 const TableSchemaPtr& schema, const IndexCatalog& catalog);

  bool has_secondary_indexes() const { return !empty() && indexes_.back().field; }
  bool empty() const { return indexes_.empty(); }

  /// Adds what turns the records of one state of a file group into those of the next. Null stands
  /// for a group that does not exist. False if the later state repeats a key that both hold.
  Result<bool> Index(const FileSlice* before, const FileSlice* after, int64_t instant_ms,
                     IndexChanges& changes) const;

 private:
  struct RowIndex {
    std::string name;
    /// The rest is for a secondary index. Those come last.
    std::optional<FieldPath> field;
    bool holds_nulls = false;
  };
  /// Gets, for each index, the keys of some rows' records.
  using KeyVisitor = std::function<Status(const arrow::ArrayVector& keys)>;
  /// Gets the same part of one index's keys in two states.
  using KeyComparer = std::function<Status(size_t index, const ArrayPtr&, const ArrayPtr&)>;

  Status VisitKeys(const FileSlice& slice, const KeyVisitor& visit) const;
  /// Empty if they are too many for a task's memory.
  Result<arrow::ArrayVector> AllKeys(const FileSlice& slice) const;
  Status CompareInShards(const FileSlice& before, const FileSlice& after,
                         const KeyComparer& compare) const;

  SliceContextPtr context_;
  std::vector<RowIndex> indexes_;
  bool partitioned_ = false;
};

}  // namespace parka
