// All that reading some columns of a snapshot's slices takes, built once for a job. It names no
// file, so it does not grow with the job. Thread-safe.

#pragma once

#include <map>
#include <mutex>
#include <span>

#include "format/avro/avro_decoder.h"
#include "format/parquet/parquet_reader.h"
#include "merge/log_selection.h"
#include "merge/merge_rule.h"
#include "timeline/snapshot.h"
#include "types/projection.h"

namespace parka {

class SliceContext {
 public:
  /// The payload is `columns` and whatever merging needs, in stored order.
  static Result<std::shared_ptr<const SliceContext>> Make(const Snapshot& snapshot,
                                                          TableSchemaPtr schema,
                                                          const MergeSpec& spec,
                                                          std::vector<std::string> columns);
  /// The stored columns that keys come from: the key column, or without meta columns, its fields.
  static std::vector<std::string> KeyColumns(const TableConfig& config);

  const MetaClient& meta() const { return *meta_; }
  const TableSchema& schema() const { return *schema_; }
  const TableConfig& config() const { return meta_->config(); }
  const Visibility& visibility() const { return visibility_; }
  Storage& storage() const { return meta_->storage(); }
  const RuntimePtr& runtime() const { return meta_->shared_runtime(); }
  int64_t task_bytes() const { return runtime()->memory->task_bytes(); }
  const MergeRulePtr& rule() const { return rule_; }
  const SchemaPtr& payload() const { return rule_->payload(); }

  const SchemaPtr& key_schema() const { return key_schema_; }
  /// Opens a base file, whose columns then have the table's names.
  Result<ParquetReaderPtr> OpenBase(const std::string& partition, const DataFile& file) const;
  Result<ParquetReader::Selection> Select(const ParquetReader& file,
                                          const SchemaPtr& target) const {
    return file.Select(target, &projections_);
  }

  /// `rows` holds the columns of key_schema(), in any order.
  Result<ArrayPtr> KeysOf(const arrow::RecordBatch& rows) const;

  /// Passes on a data or delete block as change batches.
  Status DecodeBlock(const SelectedBlock& block, const BatchVisitor& visit) const;
  /// The same for the first block, and for as many after it as can share its batch, which saves
  /// most of what a small block costs. Returns how many changes each of those has.
  Result<std::vector<int64_t>> DecodeFirstBlocks(std::span<const SelectedBlock> blocks,
                                                 const BatchVisitor& visit) const;

 private:
  /// How to read the blocks of one writer's schema.
  struct BlockPlan {
    AvroDecoderPtr decoder;
    /// The decoder's columns under the table's names.
    SchemaPtr renamed;
    ProjectionPtr projection;
    std::string present;
  };

  Result<const BlockPlan*> PlanFor(std::string_view schema_json, const ColumnView& view) const;
  Status DecodeData(const SelectedBlock& block, const BatchVisitor& visit) const;
  ColumnView ViewOf(const SelectedBlock& block) const;
  Result<BatchPtr> DecodeRecords(std::span<const std::string_view> records, const BlockPlan& plan,
                                 const ColumnView& view) const;
  Result<BatchPtr> DecodeTogether(std::span<const SelectedBlock> blocks,
                                  std::vector<int64_t>& counts) const;
  Result<BatchPtr> ChangesOf(const arrow::RecordBatch& rows, const BlockPlan* partial) const;

  MetaClientPtr meta_;
  Visibility visibility_;
  TableSchemaPtr schema_;
  MergeRulePtr rule_;
  SchemaPtr key_schema_;
  KeyGeneratorPtr key_generator_;
  Status key_refusal_;
  /// The payload, then any key columns that it lacks, then `_hoodie_operation`.
  SchemaPtr log_schema_;
  mutable ProjectionCache projections_;
  mutable std::mutex mutex_;
  /// By the view's version, and the writer's schema.
  mutable std::map<int64_t, std::map<std::string, BlockPlan, std::less<>>> plans_;
};
using SliceContextPtr = std::shared_ptr<const SliceContext>;

}  // namespace parka
