#include "services/external_sort.h"

#include <arrow/api.h>

#include "base/gather.h"

namespace parka {
namespace {

constexpr int64_t kMaxSampleRows = 1 << 15;
constexpr int64_t kSortedBatchRows = 1 << 15;
// Fewer would cut the rows into so few ranges that each is written again many times.
constexpr int64_t kLeastSampleRows = 16;

}  // namespace

ExternalSort::ExternalSort(RuntimePtr runtime, SchemaPtr schema, const SortKeys& keys,
                           Layout layout)
    : runtime_(std::move(runtime)),
      schema_(std::move(schema)),
      keys_(keys),
      layout_(layout),
      input_(runtime_, schema_),
      sample_(keys.size()) {}

Status ExternalSort::Add(const BatchPtr& rows) {
  PARKA_TRY(Sample(*rows));
  return input_.Add(std::exchange(rows_, rows_ + rows->num_rows()), 0, rows);
}

Status ExternalSort::Sample(const arrow::RecordBatch& rows) {
  const int64_t most_bytes = runtime_->memory->task_bytes() / 4;
  const auto next_row = [&] { return (std::ssize(sample_[0]) * stride_) - rows_; };
  const int64_t first = next_row();
  const int64_t step = stride_;
  PARKA_ASSIGN(const std::vector<KeyList> parts, keys_.Parts(rows, first, step));
  for (int64_t row = next_row(); row < rows.num_rows(); row = next_row()) {
    for (size_t column = 0; column < parts.size(); ++column) {
      const std::string_view part = parts[column][(row - first) / step];
      sample_bytes_ += std::ssize(sample_[column].emplace_back(part));
    }
    const int64_t count = std::ssize(sample_[0]);
    if (count > kMaxSampleRows || (count > kLeastSampleRows && sample_bytes_ > most_bytes)) {
      HalveSample();
    }
  }
  return Status::OK();
}

void ExternalSort::HalveSample() {
  sample_bytes_ = 0;
  for (std::vector<std::string>& values : sample_) {
    for (size_t kept = 1; 2 * kept < values.size(); ++kept) values[kept].swap(values[2 * kept]);
    values.resize((values.size() + 1) / 2);
    for (const std::string& value : values) sample_bytes_ += std::ssize(value);
  }
  stride_ *= 2;
}

template <typename Values>
void ExternalSort::AppendKeysOf(const std::vector<Values>& values, KeyList& keys) const {
  std::vector<uint32_t> point(values.size());
  for (size_t row = 0; row < values[0].size(); ++row) {
    for (size_t column = 0; column < values.size(); ++column) {
      if (layout_ == Layout::kLinear) {
        keys.text() += values[column][row];
        continue;
      }
      const std::vector<std::string>& quantiles = quantiles_[column];
      const int64_t count = std::ssize(quantiles);
      const int64_t rank =
          std::ranges::lower_bound(quantiles, values[column][row]) - quantiles.begin();
      point[column] = static_cast<uint32_t>((std::min(rank, count - 1) << kCurveBits) / count);
    }
    if (layout_ != Layout::kLinear) AppendCurvePosition(layout_, point, keys.text());
    keys.EndKey();
  }
}

Status ExternalSort::AppendKeys(const arrow::RecordBatch& rows, KeyList& keys) const {
  if (layout_ == Layout::kLinear) return keys_.Append(rows, keys);
  PARKA_ASSIGN(const std::vector<KeyList> parts, keys_.Parts(rows));
  AppendKeysOf(parts, keys);
  return Status::OK();
}

Status ExternalSort::Distribute(int64_t count, Shuffle& ranges) {
  // A row's number breaks ties, so that even one repeated key spreads over the ranges.
  using Place = std::pair<std::string_view, int64_t>;
  KeyList sample_keys;
  sample_keys.text().reserve(sample_bytes_);
  AppendKeysOf(std::exchange(sample_, {}), sample_keys);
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
  if (layout_ != Layout::kLinear && quantiles_.empty()) {
    quantiles_ = sample_;
    for (std::vector<std::string>& values : quantiles_) std::ranges::sort(values);
  }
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
  PARKA_TRY(Distribute((bytes / task_bytes) + 1, ranges));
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
