#include "services/external_sort.h"

#include <arrow/api.h>

#include "base/gather.h"

namespace parka {
namespace {

constexpr int64_t kMaxSampleRows = 1 << 15;
constexpr int64_t kSortedBatchRows = 1 << 15;

Result<BatchPtr> EveryNth(const arrow::RecordBatch& rows, int64_t first, int64_t step) {
  std::vector<int32_t> chosen;
  for (int64_t row = first; row < rows.num_rows(); row += step) {
    chosen.push_back(static_cast<int32_t>(row));
  }
  return TakeRows(rows, chosen);
}

}  // namespace

ExternalSort::ExternalSort(RuntimePtr runtime, SchemaPtr schema, const SortKeys& keys,
                           Layout layout)
    : runtime_(std::move(runtime)),
      schema_(std::move(schema)),
      keys_(keys),
      layout_(layout),
      input_(runtime_, schema_) {
  arrow::FieldVector fields = schema_->fields();
  for (int column = 0; column < std::ssize(fields); ++column) {
    if (!keys_.Uses(column)) fields[column] = arrow::field(fields[column]->name(), arrow::null());
  }
  sample_schema_ = arrow::schema(std::move(fields));
}

Status ExternalSort::Add(const BatchPtr& rows) {
  PARKA_TRY(Sample(*rows));
  return input_.Add(std::exchange(rows_, rows_ + rows->num_rows()), 0, rows);
}

Status ExternalSort::Sample(const arrow::RecordBatch& rows) {
  arrow::ArrayVector columns = rows.columns();
  for (int column = 0; column < std::ssize(columns); ++column) {
    if (!keys_.Uses(column)) columns[column] = std::make_shared<arrow::NullArray>(rows.num_rows());
  }
  const BatchPtr narrow = arrow::RecordBatch::Make(sample_schema_, rows.num_rows(), columns);
  PARKA_ASSIGN(sample_.emplace_back(),
               EveryNth(*narrow, (stride_ - (rows_ % stride_)) % stride_, stride_));
  constexpr size_t kMaxPieces = 8;
  constexpr int64_t kLeastSampleRows = 16;
  if (sample_.size() < kMaxPieces) return Status::OK();
  PARKA_ASSIGN(BatchPtr sample, ConcatRows(sample_schema_, sample_));
  while (sample->num_rows() > kMaxSampleRows ||
         (sample->num_rows() > kLeastSampleRows &&
          ByteSize(*sample) > runtime_->memory->task_bytes() / 4)) {
    PARKA_ASSIGN(sample, EveryNth(*sample, 0, 2));
    stride_ *= 2;
  }
  sample_ = {std::move(sample)};
  return Status::OK();
}

Status ExternalSort::RankColumns(const arrow::RecordBatch& sample) {
  for (size_t column = 0; column < keys_.size(); ++column) {
    KeyList values;
    PARKA_TRY(keys_.Append(sample, values, column, 1));
    std::vector<std::string>& quantiles = quantiles_.emplace_back();
    for (const uint32_t row : SortedOrder(values)) quantiles.emplace_back(values[row]);
  }
  return Status::OK();
}

Status ExternalSort::AppendKeys(const arrow::RecordBatch& rows, KeyList& keys) const {
  if (layout_ == Layout::kLinear) return keys_.Append(rows, keys);
  std::vector<KeyList> values(keys_.size());
  for (size_t column = 0; column < values.size(); ++column) {
    PARKA_TRY(keys_.Append(rows, values[column], column, 1));
  }
  std::vector<uint32_t> point(values.size());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    for (size_t column = 0; column < values.size(); ++column) {
      const std::vector<std::string>& quantiles = quantiles_[column];
      const int64_t count = std::ssize(quantiles);
      const int64_t rank =
          std::ranges::lower_bound(quantiles, values[column][row]) - quantiles.begin();
      point[column] = static_cast<uint32_t>((std::min(rank, count - 1) << kCurveBits) / count);
    }
    AppendCurvePosition(layout_, point, keys.text());
    keys.EndKey();
  }
  return Status::OK();
}

Status ExternalSort::Distribute(const arrow::RecordBatch& sample, int64_t count, Shuffle& ranges) {
  // A row's number breaks ties, so that even one repeated key spreads over the ranges.
  using Place = std::pair<std::string_view, int64_t>;
  KeyList sample_keys;
  PARKA_TRY(AppendKeys(sample, sample_keys));
  const std::vector<uint32_t> order = SortedOrder(sample_keys);
  std::vector<Place> splitters;
  for (int64_t range = 1; range < count; ++range) {
    const uint32_t row = order[order.size() * range / count];
    splitters.emplace_back(sample_keys[row], row * stride_);
  }

  int64_t first_row = 0;
  Rebatcher batches(runtime_->memory->task_bytes() / 2, INT32_MAX, [&](const auto& group) {
    PARKA_ASSIGN(const BatchPtr rows, ConcatRows(schema_, group));
    KeyList keys;
    PARKA_TRY(AppendKeys(*rows, keys));
    std::vector<Shuffle::Bucket> buckets(keys.size());
    for (size_t row = 0; row < keys.size(); ++row) {
      const Place place(keys[row], first_row + static_cast<int64_t>(row));
      buckets[row] = std::ranges::upper_bound(splitters, place) - splitters.begin();
    }
    return ranges.Scatter(std::exchange(first_row, first_row + rows->num_rows()), rows, buckets);
  });
  for (const Shuffle::Bucket bucket : input_.Buckets()) {
    PARKA_TRY(input_.Read(bucket, [&](const BatchPtr& rows) { return batches.Add(rows); }));
    input_.Drop(bucket);
  }
  return batches.Flush();
}

Status ExternalSort::SortInMemory(const std::vector<BatchPtr>& batches,
                                  const BatchVisitor& visit) const {
  KeyList keys;
  std::vector<RowRef> places;
  for (uint32_t source = 0; source < batches.size(); ++source) {
    PARKA_TRY(AppendKeys(*batches[source], keys));
    for (uint32_t row = 0; row < batches[source]->num_rows(); ++row)
      places.push_back({source, row});
  }
  const std::vector<uint32_t> order = SortedOrder(std::exchange(keys, {}));
  for (size_t first = 0; first < order.size(); first += kSortedBatchRows) {
    std::vector<RowRef> rows(std::min<size_t>(kSortedBatchRows, order.size() - first));
    for (size_t row = 0; row < rows.size(); ++row) rows[row] = places[order[first + row]];
    const Gather gather(rows);
    arrow::ArrayVector columns(schema_->num_fields());
    PARKA_TRY(runtime_->RunStage("", columns.size(), [&](size_t column) {
      std::vector<const arrow::ArrayData*> sources(batches.size());
      for (size_t i = 0; i < batches.size(); ++i)
        sources[i] = batches[i]->column_data()[column].get();
      return gather.Column(sources[0]->type, sources).Value(&columns[column]);
    }));
    PARKA_TRY(visit(arrow::RecordBatch::Make(schema_, std::ssize(rows), std::move(columns))));
  }
  return Status::OK();
}

Status ExternalSort::Drain(const BatchVisitor& visit) {
  if (rows_ == 0) return Status::OK();
  PARKA_ASSIGN(BatchPtr sample, ConcatRows(sample_schema_, std::exchange(sample_, {})));
  if (layout_ != Layout::kLinear && quantiles_.empty()) PARKA_TRY(RankColumns(*sample));
  const auto sort = [&](Shuffle& shuffle, const std::vector<Shuffle::Bucket>& buckets) {
    std::vector<BatchPtr> batches;
    for (const Shuffle::Bucket bucket : buckets) {
      PARKA_TRY(shuffle.Read(bucket, [&](const BatchPtr& rows) {
        batches.push_back(rows);
        return Status::OK();
      }));
    }
    PARKA_TRY(SortInMemory(batches, visit));
    for (const Shuffle::Bucket bucket : buckets) shuffle.Drop(bucket);
    return Status::OK();
  };
  const int64_t bytes = input_.SizeOf(0, INT64_MAX).bytes;
  const int64_t task_bytes = runtime_->memory->task_bytes();
  if (bytes <= task_bytes * 3 / 2) return sort(input_, input_.Buckets());
  Shuffle ranges(runtime_, schema_);
  PARKA_TRY(Distribute(*std::exchange(sample, nullptr), (bytes / task_bytes) + 1, ranges));
  for (const Shuffle::Bucket range : ranges.Buckets()) {
    // The sample counts rows, and wide ones may lie together.
    const Shuffle::Size size = ranges.SizeOf(range);
    const bool fits = size.bytes <= task_bytes * 2 || size.rows == 1 || size.rows == rows_;
    if (fits) {
      PARKA_TRY(sort(ranges, {range}));
      continue;
    }
    ExternalSort inner(runtime_, schema_, keys_, layout_);
    inner.quantiles_ = quantiles_;
    PARKA_TRY(ranges.Read(range, [&](const BatchPtr& rows) { return inner.Add(rows); }));
    ranges.Drop(range);
    PARKA_TRY(inner.Drain(visit));
  }
  return Status::OK();
}

}  // namespace parka
