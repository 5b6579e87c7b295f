// A write's input, read once, checked and keyed, so that every attempt can use it.

#pragma once

#include "job/job.h"

#include "locate/partition_ids.h"
#include "locate/sharded_rows.h"
#include "locate/tagger.h"
#include "merge/table_state.h"
#include "write/schema_choice.h"
#include "write/write_request.h"

namespace parka {

struct StoredInput;

/// A stream of this process, or what a cluster has stored.
struct RowSource {
  RowSource(arrow::RecordBatchReader& rows) : schema(rows.schema()), stream(&rows) {}
  explicit RowSource(std::shared_ptr<const StoredInput> input);

  SchemaPtr schema;
  arrow::RecordBatchReader* stream = nullptr;
  std::shared_ptr<const StoredInput> stored;
};

/// Nothing changes it once it has been read.
class InputBuffer {
 public:
  /// Fails, naming the row, on the first one that the table cannot take.
  static Result<std::unique_ptr<InputBuffer>> Read(const TableState& target,
                                                   const Snapshot& snapshot,
                                                   const WriteRequest& request,
                                                   const RowSource& rows);
  /// Whether the table's properties, settings and schema are still those that the rows were
  /// prepared for.
  Result<bool> Fits(const TableState& target, const Snapshot& snapshot) const;
  /// The same rows, prepared for a table that has changed.
  Result<std::unique_ptr<InputBuffer>> Reread(const TableState& target, const Snapshot& snapshot,
                                              const WriteRequest& request) const;

  bool changes_schema() const { return schema != table_schema_; }
  std::vector<std::string> schema_changes() const {
    return choice_ ? choice_->evolution().changes : std::vector<std::string>();
  }

  /// The table's after the write.
  TableSchemaPtr schema;
  bool rewrites_all = false;
  /// Bound to the table's columns.
  MergeRulePtr rule;
  int64_t rows = 0;
  mutable PartitionIds partitions;
  /// The paths that the rows fall in.
  std::vector<std::string> paths;
  /// It holds the rows, so every stage that reads them is one of its own.
  mutable Job job;
  std::optional<BucketSpec> buckets;
  bool looks_keys_up = false;
  TagPolicy tag_policy;
  /// Empty unless keys must be merged or looked up.
  std::optional<ShardedRows> sharded;
  /// Otherwise, the keyed rows by their place.
  ShufflePtr appended;

 private:
  using Feed = std::function<Status(const BatchVisitor&)>;

  Status Fill(const TableState& target, const Snapshot& snapshot, const WriteRequest& request,
              const SchemaPtr& fed, const Feed& feed);
  Status ChooseSchema(const TableState& target, const Snapshot& snapshot,
                      const WriteRequest& request);
  Status TakeChosenSchema(const TableConfig& config);
  Status ChoosePolicy(const TableState& target, const WriteRequest& request);

  StringMap properties_;
  StringMap settings_;
  SchemaPtr input_schema_;
  TableSchemaPtr table_schema_;
  /// Null for a delete, and for input without columns.
  std::unique_ptr<SchemaChoice> choice_;
  bool merges_keys_ = false;
  std::shared_ptr<const StoredInput> stored_;
};

}  // namespace parka
