#include "services/table_health.h"

#include <arrow/api.h>

#include "format/parquet/parquet_reader.h"
#include "scan/read_range.h"
#include "services/cleaning.h"
#include "services/sort_keys.h"
#include "services/verification.h"

namespace parka {
namespace {

constexpr size_t kMaxSampledFiles = 500;
constexpr size_t kMaxAssessedColumns = 32;

class OverlapMeter {
 public:
  explicit OverlapMeter(const arrow::Schema& schema) {
    for (const FieldPtr& field : schema.fields()) {
      auto keys = SortKeys::Bind(arrow::Schema({field}), {field->name()});
      if (keys.ok() && columns_.size() < kMaxAssessedColumns) columns_.push_back({field, *keys});
    }
  }

  Status AddFile(const ParquetReader& file) {
    for (Column& column : columns_) {
      for (int group = 0; group < file.row_groups(); ++group) {
        const ColumnBounds bounds = file.Bounds(group, column.field->name(), column.field->type());
        if (!bounds.min || !bounds.max) continue;
        for (const size_t end : {0, 1}) {
          PARKA_ASSIGN(const ArrayPtr value,
                       arrow::MakeArrayFromScalar(end == 0 ? *bounds.min : *bounds.max, 1));
          KeyList keys;
          PARKA_TRY(column.keys.Append(
              *arrow::RecordBatch::Make(arrow::schema({column.field}), 1, {value}), keys));
          column.ends[end].emplace_back(keys[0]);
        }
      }
    }
    return Status::OK();
  }

  void EndPartition() {
    for (Column& column : columns_) {
      auto [lows, highs] = std::exchange(column.ends, {});
      std::ranges::sort(lows);
      // A column with one value throughout, such as the partition's own, tells nothing.
      if (lows.size() < 2 || lows[0] == std::ranges::max(highs)) continue;
      const auto count = static_cast<double>(lows.size());
      double apart = 0;
      for (const std::string& high : highs) {
        apart += static_cast<double>(lows.end() - std::ranges::upper_bound(lows, high));
      }
      column.overlaps += count - (2 * apart / (count - 1));
      column.row_groups += count;
    }
  }

  std::vector<ColumnClustering> Finish() const {
    std::vector<ColumnClustering> result;
    for (const Column& column : columns_) {
      if (column.row_groups == 0) continue;
      result.push_back({column.field->name(), column.overlaps / column.row_groups});
    }
    std::ranges::stable_sort(result, {}, &ColumnClustering::overlap);
    return result;
  }

 private:
  struct Column {
    FieldPtr field;
    SortKeys keys;
    /// The sort keys of the least and the greatest value of each row group of one partition.
    std::array<std::vector<std::string>, 2> ends;
    double overlaps = 0;
    double row_groups = 0;
  };
  std::vector<Column> columns_;
};

Status MeasureClustering(const Snapshot& snapshot, const std::vector<FileSlice>& slices,
                         TableHealth& health) {
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  if (!schema) return Status::OK();
  Storage& storage = snapshot.meta().storage();
  OverlapMeter meter(*schema->arrow);
  // The last partitions, which in a table of days are the newest.
  for (size_t i = slices.size() - std::min(slices.size(), kMaxSampledFiles); i < slices.size();
       ++i) {
    PARKA_TRY(snapshot.meta().runtime().CheckStop());
    const FileSlice& slice = slices[i];
    if (i > 0 && slices[i - 1].group.partition != slice.group.partition) meter.EndPartition();
    if (!slice.base) continue;
    const std::string path = slice.PathOf(*slice.base);
    PARKA_ASSIGN(auto file, storage.Open(path, slice.base->size));
    PARKA_ASSIGN(const auto reader, ParquetReader::Open(std::move(file), storage.PathOf(path)));
    PARKA_TRY(meter.AddFile(*reader));
    ++health.sampled_files;
  }
  meter.EndPartition();
  health.clustering = meter.Finish();
  return Status::OK();
}

Status Advise(const TableState& target, const Snapshot& snapshot, TableHealth& health) {
  std::vector<Advice>& advice = health.advice;
  PARKA_ASSIGN(const std::vector<Fault> stuck, FindStuckInstants(target, snapshot));
  for (const Fault& fault : stuck) advice.push_back({"verify TABLE", fault.message});
  int64_t joinable = 0;
  for (const PartitionHealth& partition : health.partitions) {
    if (partition.small_files > 1) joinable += partition.small_files;
  }
  if (health.total.log_files > 0) {
    advice.push_back({"compact TABLE",
                      fmt::format("Every read merges {} of logs (files: {}).",
                                  FormatBytes(health.total.log_bytes), health.total.log_files)});
  }
  if (joinable > 0) {
    advice.push_back(
        {"cluster TABLE", fmt::format("{} small files share a partition with another.", joinable)});
  }
  if (!health.clustering.empty() && health.clustering[0].overlap > 0.5) {
    advice.push_back({"cluster TABLE --sort-by COLUMN",
                      "No column lets a filter skip half of the row groups. Sort by the one that "
                      "your queries filter on."});
  }
  PARKA_ASSIGN(const CleanPlan clean, PlanClean(target, snapshot, /*automatic=*/false));
  if (!clean.files.empty()) {
    advice.push_back({"clean TABLE",
                      fmt::format("Files past their retention: {}.", PathsOf(clean.files).size())});
  }
  if (std::ssize(snapshot.writes()) > target.settings.Integer("hoodie.keep.max.commits")) {
    advice.push_back({"archive TABLE", fmt::format("The active timeline holds {} commits.",
                                                   snapshot.writes().size())});
  }
  return Status::OK();
}

}  // namespace

Result<TableHealth> AssessHealth(const TableState& target) {
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_ASSIGN(const PartitionListing listing, snapshot->ListIntact());
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot->LatestSlices(listing));
  // A file of half the usual size would not shrink the count by being joined.
  TableHealth health{.small_file_bytes =
                         target.settings.Integer("hoodie.parquet.max.file.size") / 2};
  for (const FileSlice& slice : slices) {
    if (health.partitions.empty() || health.partitions.back().path != slice.group.partition) {
      health.partitions.push_back({slice.group.partition});
    }
    for (PartitionHealth* own : {&health.partitions.back(), &health.total}) {
      own->base_sizes.push_back(slice.base_size());
      own->base_bytes += slice.base_size();
      own->small_files += slice.base_size() < health.small_file_bytes ? 1 : 0;
      own->log_files += std::ssize(slice.logs);
      own->log_bytes += slice.log_size();
    }
  }
  for (PartitionHealth& partition : health.partitions) {
    std::ranges::sort(partition.base_sizes, std::greater());
  }
  PARKA_TRY(MeasureClustering(*snapshot, slices, health));
  PARKA_TRY(Advise(target, *snapshot, health));
  return health;
}

}  // namespace parka
