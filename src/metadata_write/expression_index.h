// One expression index: the records of a function's results over a column of each data file.

#pragma once

#include "format/hudi/bloom_filter.h"
#include "merge/table_state.h"
#include "metadata/index_expression.h"
#include "metadata_write/file_indexer.h"

namespace parka {

std::string ExpressionFileKey(const IndexDefinition& definition, std::string_view partition,
                              std::string_view file);
/// Of a partition's bounds. Without one, what all those keys start with.
std::string ExpressionPartitionKey(const IndexDefinition& definition,
                                   const std::string* partition = nullptr);
bool HoldsBloomFilters(const IndexDefinition& definition);

/// Thread-safe once it has its zones.
class ExpressionIndex {
 public:
  /// A stored record of a file or a partition.
  struct Entry {
    std::optional<ColumnStats> stats;
    std::optional<BloomFilter> filter;
  };

  /// `snapshot` must see the writes of the files that it will be given.
  static Result<ExpressionIndex> Make(const Snapshot& snapshot, const TableSchemaPtr& schema,
                                      const std::string& name, const IndexDefinition& definition);

  /// Takes Spark's time zone from the settings, or else every zone that fits some of the entries in
  /// `stored`, which may be null. False if the entries contradict the setting or one another.
  Result<bool> FindZones(const Settings& settings, const Snapshot& snapshot,
                         const MetadataTable* stored);

  /// For a worker: those that the driver found, by name.
  std::vector<std::string> zones() const;
  Status TakeZones(const std::vector<std::string>& names);

  const std::string& name() const { return name_; }
  const IndexDefinition& definition() const { return definition_; }
  /// As the schema spells it.
  const std::string& source_column() const { return field_.dotted; }
  const TypePtr& source_type() const { return field_.type; }
  const TypePtr& result_type() const { return expression_->type(); }
  /// Hudi keeps no filters of logs, and reads a file that has none.
  bool Covers(const IndexedFile& file) const {
    return !HoldsBloomFilters(definition_) || !file.is_log();
  }
  /// Adds the file's record, and returns its statistics if it has any.
  Result<std::vector<ColumnStats>> Index(const IndexedFile& file, IndexChanges& changes) const;

  std::vector<std::string> KeysOf(std::span<const IndexedFile> files) const;
  /// The stored entries of those keys that have one.
  Result<std::map<std::string, Entry>> Find(const MetadataTable& table,
                                            const std::vector<std::string>& keys) const;
  /// Whether Hudi would find each of the file's rows through `entry`, in one of the zones. An empty
  /// entry describes only a file without results.
  Result<bool> Describes(const Entry& entry, const IndexedFile& file) const;

 private:
  /// Some of a file's source values, and its entry.
  struct Sample {
    IndexedFile file;
    Entry entry;
    ArrayPtr values;
  };

  Result<std::vector<ColumnStats>> StatsOf(const IndexedFile& file) const;
  Result<std::string> FilterOf(const IndexedFile& file) const;
  Status ReadSource(const IndexedFile& file, const ValueVisitor& visit) const;
  Result<IndexExpression::Results> Apply(const ArrayPtr& source, const ZoneSet* zones,
                                         IndexExpression::Wanted wanted) const;
  Result<bool> Holds(const Entry& entry, const ArrayPtr& results) const;
  Result<ArrayPtr> SomeValuesOf(const IndexedFile& file) const;
  Result<std::vector<Sample>> TakeSamples(const Snapshot& snapshot,
                                          const MetadataTable& stored) const;

  std::string name_;
  IndexDefinition definition_;
  FieldPath field_;
  SliceContextPtr context_;
  IndexExpressionPtr expression_;
  std::shared_ptr<const ZoneSet> zones_;
};

}  // namespace parka
