#include "services/revert_difference.h"

#include <arrow/api.h>

#include <algorithm>
#include <numeric>

#include "base/key_hash.h"
#include "base/key_table.h"
#include "write/write_context.h"

namespace parka {
namespace {

// Compared rows are the payload and then these.
enum ComparedColumn { kComparedKey = -3, kComparedSlice = -2, kComparedNumber = -1 };

int ColumnAt(const arrow::RecordBatch& rows, ComparedColumn column) {
  return rows.num_columns() + column;
}

// For each row of `then`, a row of `now` with its key, or -1. No row is taken twice.
std::vector<int32_t> PairByKey(const arrow::RecordBatch& then, const arrow::RecordBatch& now) {
  const KeyTable keys(StringsOf(now, ColumnAt(now, kComparedKey)), {});
  const std::vector<int32_t> ids = keys.Find(StringsOf(then, ColumnAt(then, kComparedKey)), {});
  std::vector<int32_t> first(keys.size(), -1);
  std::vector<int32_t> next(now.num_rows());
  for (auto row = static_cast<int32_t>(now.num_rows()); row-- > 0;) {
    next[row] = std::exchange(first[keys.id_of_row()[row]], row);
  }
  std::vector<int32_t> partners(ids.size(), -1);
  std::vector<bool> taken(now.num_rows());
  // Among rows of one key, one that was never rewritten is its own partner.
  if (now.column(kCommitSeqno)->null_count() + then.column(kCommitSeqno)->null_count() == 0) {
    const KeyTable numbers(StringsOf(now, kCommitSeqno), keys.id_of_row());
    std::vector<int32_t> row_of(numbers.size());
    for (int32_t row = 0; row < now.num_rows(); ++row) row_of[numbers.id_of_row()[row]] = row;
    const std::vector<int32_t> same = numbers.Find(StringsOf(then, kCommitSeqno), ids);
    for (size_t row = 0; row < ids.size(); ++row) {
      if (same[row] < 0 || taken[row_of[same[row]]]) continue;
      taken[partners[row] = row_of[same[row]]] = true;
    }
  }
  for (size_t row = 0; row < ids.size(); ++row) {
    if (partners[row] >= 0 || ids[row] < 0) continue;
    int32_t& free = first[ids[row]];
    while (free >= 0 && taken[free]) free = next[free];
    if (free >= 0) taken[partners[row] = free] = true;
  }
  return partners;
}

// Most rows are equal, so runs are compared first.
void MarkUnequal(const arrow::Array& a, const arrow::Array& b, std::vector<bool>& differs) {
  constexpr int64_t kRun = 64;
  const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  for (int64_t begin = 0; begin < a.length(); begin += kRun) {
    const int64_t end = std::min(begin + kRun, a.length());
    if (a.RangeEquals(begin, end, begin, b, exactly)) continue;
    for (int64_t row = begin; row < end; ++row) {
      if (!differs[row]) differs[row] = !a.RangeEquals(row, row + 1, row, b, exactly);
    }
  }
}

}  // namespace

RevertDifference::RevertDifference(PartitionVersion then, PartitionVersion now,
                                   std::vector<int32_t> homes)
    : then_(std::move(then)),
      now_(std::move(now)),
      homes_(std::move(homes)),
      readers_(now_.slices.size()),
      stays_(now_.slices.size()),
      changes_(now_.context->runtime(), now_.context->payload()) {}

Result<int64_t> RevertDifference::CountShards() const {
  constexpr int64_t kLogGrowth = 4;
  int64_t bytes = 0;
  for (const PartitionVersion* version : {&then_, &now_}) {
    for (FileSlice slice : version->slices) {
      bytes += kLogGrowth * slice.log_size();
      slice.logs.clear();
      PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(version->context, slice));
      for (const SliceReader::Split& split : reader->splits()) bytes += reader->DecodedBytes(split);
    }
  }
  return 1 + (bytes / now_.context->task_bytes());
}

Status RevertDifference::Spread(int side, int32_t slice, int64_t shards, Shuffle& rows) {
  const PartitionVersion& version = side == 0 ? then_ : now_;
  const TableConfig& config = version.context->config();
  const bool has_keys = config.populate_meta_fields || !config.keys.key_fields.empty();
  PARKA_ASSIGN(const SliceReaderPtr reader,
               SliceReader::Open(version.context, version.slices[slice]));
  int64_t count = 0;
  PARKA_TRY(reader->ReadAll([&](const BatchPtr& batch) {
    std::vector<int64_t> numbers(batch->num_rows());
    std::iota(numbers.begin(), numbers.end(), count);
    count += batch->num_rows();
    ArrayPtr keys;
    if (has_keys) {
      PARKA_ASSIGN(keys, version.context->KeysOf(*batch));
    } else {
      // Any pairing gives the right rows, and one by position finds those that stayed.
      arrow::StringBuilder positions;
      for (const int64_t number : numbers) PARKA_TRY(positions.Append(std::to_string(number)));
      PARKA_ASSIGN(keys, positions.Finish());
    }
    std::vector<int64_t> buckets =
        ShardsOf(HashKeys(static_cast<const arrow::StringArray&>(*keys)), shards);
    for (int64_t& bucket : buckets) bucket = (2 * bucket) + side;
    arrow::ArrayVector columns = batch->columns();
    columns.insert(columns.end(), {keys, ToArray(std::vector(numbers.size(), slice)),
                                   ToArray(std::move(numbers))});
    return rows.Scatter(slice, arrow::RecordBatch::Make(rows.schema(), batch->num_rows(), columns),
                        buckets);
  }));
  if (side == 0) return Status::OK();
  stays_[slice].resize(count);
  if (!version.slices[slice].logs.empty()) readers_[slice] = reader;
  return Status::OK();
}

Status RevertDifference::CompareShard(int64_t shard, const arrow::RecordBatch& then,
                                      const arrow::RecordBatch& now) {
  const std::vector<int32_t> partners = PairByKey(then, now);
  std::vector<int32_t> then_rows;
  std::vector<int32_t> now_rows;
  for (int32_t row = 0; row < then.num_rows(); ++row) {
    if (partners[row] < 0) continue;
    then_rows.push_back(row);
    now_rows.push_back(partners[row]);
  }
  PARKA_ASSIGN(const BatchPtr to, TakeRows(then, then_rows));
  PARKA_ASSIGN(const BatchPtr from, TakeRows(now, now_rows));
  const int width = changes_.schema()->num_fields();
  std::vector<bool> differs(now_rows.size());
  for (int column = kCarriedMetaColumns; column < width; ++column) {
    MarkUnequal(*to->column(column), *from->column(column), differs);
  }

  const auto groups = ValuesOf<int32_t>(now, ColumnAt(now, kComparedSlice));
  const auto numbers = ValuesOf<int64_t>(now, ColumnAt(now, kComparedNumber));
  const auto origins = ValuesOf<int32_t>(then, ColumnAt(then, kComparedSlice));
  std::vector<int64_t> deleted(now.num_rows());
  for (size_t row = 0; row < deleted.size(); ++row) deleted[row] = At(groups[row], kDeleted);
  std::vector<int64_t> inserted(then.num_rows(), -1);
  for (size_t row = 0; row < inserted.size(); ++row) {
    if (partners[row] < 0) inserted[row] = At(homes_[origins[row]], kInserted);
  }
  std::vector<int64_t> updated_from(now_rows.size(), -1);
  std::vector<int64_t> updated_to(now_rows.size(), -1);
  for (size_t pair = 0; pair < now_rows.size(); ++pair) {
    const int32_t row = now_rows[pair];
    deleted[row] = -1;
    stays_[groups[row]][numbers[row]] = differs[pair] ? 0 : 1;
    if (!differs[pair]) continue;
    updated_from[pair] = At(groups[row], kUpdatedFrom);
    updated_to[pair] = At(groups[row], kUpdatedTo);
  }
  const auto keep = [&](const arrow::RecordBatch& rows, const std::vector<int64_t>& buckets) {
    if (std::ranges::all_of(buckets, [](int64_t bucket) { return bucket < 0; }))
      return Status::OK();
    arrow::ArrayVector payload(rows.columns().begin(), rows.columns().begin() + width);
    return changes_.Scatter(
        shard, arrow::RecordBatch::Make(changes_.schema(), rows.num_rows(), std::move(payload)),
        buckets);
  };
  return keep(now, deleted) & keep(then, inserted) & keep(*from, updated_from) &
         keep(*to, updated_to);
}

Status RevertDifference::Compute() {
  const RuntimePtr& runtime = now_.context->runtime();
  PARKA_ASSIGN(const int64_t shards, CountShards());
  arrow::FieldVector fields = changes_.schema()->fields();
  fields.insert(fields.end(),
                {arrow::field("#key", arrow::utf8()), arrow::field("#slice", arrow::int32()),
                 arrow::field("#number", arrow::int64())});
  Shuffle rows(runtime, arrow::schema(std::move(fields)));
  const size_t old_slices = then_.slices.size();
  PARKA_TRY(runtime->RunStage("", old_slices + now_.slices.size(), [&](size_t i) {
    const bool is_old = i < old_slices;
    return Spread(is_old ? 0 : 1, static_cast<int32_t>(is_old ? i : i - old_slices), shards, rows);
  }));
  return runtime->RunStage("", shards, [&](size_t i) {
    const auto shard = static_cast<int64_t>(i);
    PARKA_ASSIGN(const BatchPtr then, rows.ReadWhole(2 * shard));
    PARKA_ASSIGN(const BatchPtr now, rows.ReadWhole((2 * shard) + 1));
    rows.Drop(2 * shard);
    rows.Drop((2 * shard) + 1);
    return CompareShard(shard, *then, *now);
  });
}

int64_t RevertDifference::CountUnchanged(size_t group) const {
  return group < stays_.size() ? std::ranges::count(stays_[group], 1) : 0;
}

Status RevertDifference::ReadUnchanged(size_t group, const BatchVisitor& visit) const {
  if (CountUnchanged(group) == 0) return Status::OK();
  SliceReaderPtr reader = readers_[group];
  if (!reader) {
    PARKA_ASSIGN(reader, SliceReader::Open(now_.context, now_.slices[group]));
  }
  size_t number = 0;
  return reader->ReadAll([&](const BatchPtr& rows) {
    std::vector<int32_t> kept;
    for (int32_t row = 0; row < rows->num_rows(); ++row) {
      if (stays_[group].at(number++) != 0) kept.push_back(row);
    }
    if (kept.empty()) return Status::OK();
    PARKA_ASSIGN(const BatchPtr unchanged,
                 std::ssize(kept) == rows->num_rows() ? rows : TakeRows(*rows, kept));
    return visit(unchanged);
  });
}

}  // namespace parka
