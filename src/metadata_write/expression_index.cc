#include "metadata_write/expression_index.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <unordered_set>

#include "metadata/keys.h"
#include "metadata/zone_set.h"
#include "types/value_text.h"

namespace parka {
namespace {

using Wanted = IndexExpression::Wanted;

// The distinct texts of the values. Hudi stores a date as its text, but looks it up as a number.
Result<ArrayPtr> FilterKeysOf(const ArrayPtr& values, bool with_day_numbers) {
  std::unordered_set<std::string> keys;
  const ValueWriter write = JavaTextWriter(*values->type());
  for (int64_t row = 0; row < values->length(); ++row) {
    if (values->IsNull(row)) continue;
    std::string key;
    write(*values->data(), row, key);
    keys.insert(std::move(key));
    if (with_day_numbers && values->type_id() == arrow::Type::DATE32) {
      keys.insert(std::to_string(values->data()->GetValues<int32_t>(1)[row]));
    }
  }
  arrow::StringBuilder builder;
  for (const std::string& key : keys) PARKA_TRY(builder.Append(key));
  return builder.Finish();
}

}  // namespace

bool HoldsBloomFilters(const IndexDefinition& definition) {
  return EqualsIgnoreCase(definition.type, kBloomFiltersIndex);
}

std::string ExpressionFileKey(const IndexDefinition& definition, std::string_view partition,
                              std::string_view file) {
  return HoldsBloomFilters(definition) ? BloomFilterKey(partition, file)
                                       : ColumnStatsKey(definition.columns[0], partition, file);
}

std::string ExpressionPartitionKey(const IndexDefinition& definition,
                                   const std::string* partition) {
  return PartitionStatsKey(definition.columns[0], "__partition_stat__") +
         (partition == nullptr ? "" : PartitionId(*partition));
}

Result<ExpressionIndex> ExpressionIndex::Make(const Snapshot& snapshot,
                                              const TableSchemaPtr& schema, const std::string& name,
                                              const IndexDefinition& definition) {
  PARKA_TRY(CheckExpressionDefinition(definition));
  ExpressionIndex index;
  index.name_ = name;
  index.definition_ = definition;
  PARKA_ASSIGN(index.field_,
               ResolveField(*schema->stored_arrow, SplitList(definition.columns[0], '.')));
  const TableConfig& config = snapshot.meta().config();
  if (config.drop_partition_columns &&
      std::ranges::count(PartitionFieldNames(config.keys), index.field_.dotted) > 0) {
    return Unsupported("column {} is kept out of the data files", index.field_.dotted);
  }
  PARKA_ASSIGN(index.expression_, IndexExpression::Compile(definition, index.field_.type));
  if (!BoundTypeOf(*index.result_type(), definition.version) && !HoldsBloomFilters(definition)) {
    return Unsupported("{} has no statistics", index.result_type()->ToString());
  }
  PARKA_ASSIGN(index.context_, ContextReading(snapshot, schema, {&index.field_}));
  return index;
}

Status ExpressionIndex::ReadSource(const IndexedFile& file, const ValueVisitor& visit) const {
  if (file.is_log()) {
    return VisitLogRecords(*context_, file, [&](const BatchPtr& records) {
      PARKA_ASSIGN(const ArrayPtr values, ValuesIn(records, field_));
      return visit(values);
    });
  }
  PARKA_ASSIGN(const ParquetReaderPtr base, context_->OpenBase(file.group.partition, file.file));
  for (int group = 0; group < base->row_groups(); ++group) {
    // Reading would report the visitor's refusal as a fault of the file.
    Status visited;
    const Status read =
        VisitBaseValues(*context_, *base, group, field_,
                        [&](const ArrayPtr& values) { return visited = visit(values); });
    PARKA_TRY(visited & read);
  }
  return Status::OK();
}

Result<IndexExpression::Results> ExpressionIndex::Apply(const ArrayPtr& source,
                                                        const ZoneSet* zones, Wanted wanted) const {
  auto results = expression_->Apply(source, zones, wanted);
  PARKA_TRY(Annotate(results.status(), name_));
  return results;
}

Result<std::vector<ColumnStats>> ExpressionIndex::StatsOf(const IndexedFile& file) const {
  ColumnRange range;
  int64_t rows = 0;
  int64_t nulls = 0;
  PARKA_TRY(ReadSource(file, [&](const ArrayPtr& source) {
    PARKA_ASSIGN(const auto results, Apply(source, zones_.get(), Wanted::kExtremes));
    range.Add(RangeOf(*results.values));
    rows += source->length();
    nulls += results.nulls;
    return Status::OK();
  }));
  // Hudi gives such a file no record either.
  if (rows == 0) return std::vector<ColumnStats>();
  // Here, unlike in column_stats, Hudi leaves the nulls out of the values.
  range.values = rows - nulls;
  range.nulls = nulls;
  ColumnStats stats = parka::StatsOf(file.file.name, definition_.columns[0], std::move(range),
                                     *result_type(), definition_.version);
  // A size of 0 marks bounds that were widened to fit several zones.
  if (!zones_ || zones_->Only()) stats.stored_bytes = file.file.size;
  stats.plain_bytes = 2 * stats.stored_bytes;
  return std::vector{std::move(stats)};
}

Result<std::string> ExpressionIndex::FilterOf(const IndexedFile& file) const {
  constexpr double kErrorRate = 1e-7;
  PARKA_ASSIGN(const ParquetReaderPtr base, context_->OpenBase(file.group.partition, file.file));
  BloomFilter filter(static_cast<int32_t>(std::clamp<int64_t>(base->rows(), 64, 60'000)),
                     kErrorRate);
  PARKA_TRY(ReadSource(file, [&](const ArrayPtr& source) {
    PARKA_ASSIGN(const auto results, Apply(source, zones_.get(), Wanted::kFew));
    PARKA_ASSIGN(const ArrayPtr keys, FilterKeysOf(results.values, /*with_day_numbers=*/true));
    filter.Add(static_cast<const arrow::StringArray&>(*keys));
    return Status::OK();
  }));
  return EncodeBloomFilter({std::string(BloomFilter::kTypeCode),
                            ParseDataFileName(file.file.name).value_or(DataFileName()).instant,
                            filter.Serialize()});
}

Result<std::vector<ColumnStats>> ExpressionIndex::Index(const IndexedFile& file,
                                                        IndexChanges& changes) const {
  const std::string key = ExpressionFileKey(definition_, file.group.partition, file.file.name);
  std::vector<ColumnStats> stats;
  if (!HoldsBloomFilters(definition_)) {
    PARKA_ASSIGN(stats, StatsOf(file));
    if (!stats.empty()) PARKA_TRY(changes.Add(name_, {{key, EncodeColumnStats(stats[0])}}));
  } else if (Covers(file)) {
    PARKA_ASSIGN(std::string filter, FilterOf(file));
    PARKA_TRY(changes.Add(name_, {{key, std::move(filter)}}));
  }
  return stats;
}

std::vector<std::string> ExpressionIndex::KeysOf(std::span<const IndexedFile> files) const {
  std::vector<std::string> keys;
  for (const auto& [group, file, summary] : files)
    keys.push_back(ExpressionFileKey(definition_, group.partition, file.name));
  return keys;
}

Result<std::map<std::string, ExpressionIndex::Entry>> ExpressionIndex::Find(
    const MetadataTable& table, const std::vector<std::string>& keys) const {
  std::map<std::string, Entry> entries;
  const auto decode = [&](std::string_view key, std::string_view body) {
    Entry& entry = entries[std::string(key)];
    if (!HoldsBloomFilters(definition_)) return DecodeColumnStats(body).Value(&entry.stats);
    PARKA_ASSIGN(const StoredBloomFilter stored, DecodeBloomFilter(body));
    return BloomFilter::Parse(stored.base64, stored.type_code).Value(&entry.filter);
  };
  PARKA_TRY(table.Find(name_, {keys.begin(), keys.end()}, decode));
  return entries;
}

Result<bool> ExpressionIndex::Holds(const Entry& entry, const ArrayPtr& results) const {
  if (results->length() == results->null_count()) return true;
  if (entry.stats) {
    return Encloses(
        entry.stats->range,
        parka::StatsOf("", "", RangeOf(*results), *result_type(), definition_.version).range);
  }
  if (!entry.filter) return false;
  // Hudi stores a timestamp as its text in the JVM's zone, which tells nothing here.
  if (results->type_id() == arrow::Type::TIMESTAMP) return true;
  PARKA_ASSIGN(const ArrayPtr keys, FilterKeysOf(results, /*with_day_numbers=*/false));
  return std::ssize(entry.filter->Probe(static_cast<const arrow::StringArray&>(*keys))) ==
         keys->length();
}

Result<bool> ExpressionIndex::Describes(const Entry& entry, const IndexedFile& file) const {
  bool describes = true;
  PARKA_TRY(ReadSource(file, [&](const ArrayPtr& source) {
    PARKA_ASSIGN(const auto results, Apply(source, zones_.get(), Wanted::kAll));
    PARKA_ASSIGN(const bool holds_all, Holds(entry, results.values));
    if (holds_all) return Status::OK();
    const std::vector<int32_t>& rows = results.rows;
    describes &= !rows.empty();
    for (size_t i = 0; describes && i < rows.size();) {
      describes = false;
      for (const int32_t row = rows[i]; i < rows.size() && rows[i] == row; ++i) {
        if (!describes) PARKA_TRY(Holds(entry, results.values->Slice(i, 1)).Value(&describes));
      }
    }
    return Status::OK();
  }));
  return describes;
}

}  // namespace parka
