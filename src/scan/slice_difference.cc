#include "scan/slice_difference.h"

#include <arrow/api.h>

#include <numeric>
#include <unordered_map>

#include "base/key_hash.h"
#include "base/key_table.h"
#include "merge/slice_reader.h"
#include "scan/row_selection.h"

namespace parka {
namespace {

// The rows of `rows` whose sequence number `others` lacks.
std::vector<int32_t> RowsNotIn(const arrow::RecordBatch& rows, const arrow::RecordBatch& others) {
  const std::vector<int32_t> found =
      KeyTable(StringsOf(others, kCommitSeqno), {}).Find(StringsOf(rows, kCommitSeqno), {});
  std::vector<int32_t> absent;
  for (int32_t row = 0; row < std::ssize(found); ++row) {
    if (found[row] < 0) absent.push_back(row);
  }
  return absent;
}

Status CompareShard(const arrow::RecordBatch& before, const arrow::RecordBatch& after,
                    const ChangeVisitor& visit) {
  const arrow::StringArray& old_keys = StringsOf(before, kRecordKey);
  const arrow::StringArray& new_keys = StringsOf(after, kRecordKey);
  std::unordered_multimap<std::string_view, int32_t> gone;
  for (const int32_t row : RowsNotIn(before, after)) gone.emplace(old_keys.GetView(row), row);
  std::vector<int32_t> inserted;
  std::vector<int32_t> updated_from;
  std::vector<int32_t> updated_to;
  for (const int32_t row : RowsNotIn(after, before)) {
    const auto earlier = gone.extract(new_keys.GetView(row));
    if (earlier) updated_from.push_back(earlier.mapped());
    (earlier ? updated_to : inserted).push_back(row);
  }
  std::vector<int32_t> deleted;
  deleted.reserve(gone.size());
  for (const auto& [key, row] : gone) deleted.push_back(row);
  std::ranges::sort(deleted);

  const auto pass_on = [&](std::span<const int32_t> from, std::span<const int32_t> to) {
    if (from.empty() && to.empty()) return Status::OK();
    PARKA_ASSIGN(const BatchPtr old_rows, from.empty() ? BatchPtr() : TakeRows(before, from));
    PARKA_ASSIGN(const BatchPtr new_rows, to.empty() ? BatchPtr() : TakeRows(after, to));
    return visit(old_rows, new_rows);
  };
  PARKA_TRY(pass_on(deleted, {}));
  PARKA_TRY(pass_on(updated_from, updated_to));
  return pass_on({}, inserted);
}

using SliceReaders = std::array<SliceReaderPtr, 2>;

// A rewrite keeps rows in their places up to its first delete. So of the positions that two base
// files share, only these can hold a change: those with different sequence numbers.
Result<std::vector<RowRange>> PositionsThatDiffer(const SliceContext& context,
                                                  const SliceReaders& readers) {
  constexpr int64_t kStep = 1 << 17;
  const SchemaPtr numbers = arrow::schema({context.payload()->field(kCommitSeqno)});
  const int64_t shared = std::min(readers[0]->rows(), readers[1]->rows());
  std::vector<RowRange> ranges;
  for (int64_t first = 0; first < shared; first += kStep) {
    PARKA_TRY(context.runtime()->CheckStop());
    std::vector<int64_t> positions(std::min(kStep, shared - first));
    std::iota(positions.begin(), positions.end(), first);
    std::array<BatchPtr, 2> sides;
    for (size_t side = 0; side < 2; ++side) {
      const ParquetReader& file = *readers[side]->base();
      PARKA_ASSIGN(const auto selection, context.Select(file, numbers));
      PARKA_ASSIGN(sides[side],
                   file.Take(selection, positions, context.storage().traits().has_slow_requests));
    }
    const arrow::StringArray& before = StringsOf(*sides[0], 0);
    const arrow::StringArray& after = StringsOf(*sides[1], 0);
    for (int64_t row = 0; row < before.length(); ++row) {
      if (before.IsNull(row) || before.GetView(row) != after.GetView(row)) {
        AddRange({first + row, first + row + 1}, ranges);
      }
    }
  }
  AddRange({shared, INT64_MAX}, ranges);
  return ranges;
}

Status ReadPositions(const SliceContext& context, const SliceReader& reader,
                     const std::vector<RowRange>& positions, const BatchVisitor& visit) {
  for (const SliceReader::Split& split : reader.splits()) {
    const int64_t first = split.first_position;
    std::vector<RowRange> own;
    for (auto at = std::ranges::upper_bound(positions, first, {}, &RowRange::end);
         at != positions.end() && at->begin < first + split.rows; ++at) {
      own.push_back(
          {std::max<int64_t>(at->begin - first, 0), std::min(at->end - first, split.rows)});
    }
    if (own.empty()) continue;
    PARKA_TRY(ReadRanges(context, *reader.base(), split.row_group, context.payload(), own, visit));
  }
  return Status::OK();
}

}  // namespace

Status VisitDifferences(const SliceVersion& before, const SliceVersion& after,
                        const ChangeVisitor& visit) {
  const SliceContextPtr& context = after.context;
  SliceReaders readers;
  int64_t bytes = 0;
  for (size_t side = 0; side < 2; ++side) {
    const SliceVersion& version = side == 0 ? before : after;
    if (!version.slice) continue;
    PARKA_ASSIGN(readers[side], SliceReader::Open(version.context, *version.slice));
    for (const auto& split : readers[side]->splits()) bytes += readers[side]->DecodedBytes(split);
  }
  if (!before.slice && !after.slice) return Status::OK();
  if (!before.slice)
    return readers[1]->ReadAll([&](const BatchPtr& rows) { return visit({}, rows); });
  if (!after.slice)
    return readers[0]->ReadAll([&](const BatchPtr& rows) { return visit(rows, {}); });

  const int64_t shards = 1 + (bytes / context->task_bytes());
  Shuffle rows(context->runtime(), context->payload());
  std::vector<RowRange> positions;
  if (std::ranges::all_of(readers,
                          [](const auto& side) { return side->base() && !side->logged(); })) {
    PARKA_ASSIGN(positions, PositionsThatDiffer(*context, readers));
  }
  for (int64_t side = 0, order = 0; side < 2; ++side) {
    const auto scatter = [&](const BatchPtr& batch) {
      std::vector<int64_t> buckets = ShardsOf(HashKeys(StringsOf(*batch, kRecordKey)), shards);
      for (int64_t& bucket : buckets) bucket = (2 * bucket) + side;
      return rows.Scatter(order++, batch, buckets);
    };
    PARKA_TRY(positions.empty() ? readers[side]->ReadAll(scatter)
                                : ReadPositions(*context, *readers[side], positions, scatter));
  }
  for (int64_t shard = 0; shard < shards; ++shard) {
    PARKA_ASSIGN(const BatchPtr old_rows, rows.ReadWhole(2 * shard));
    PARKA_ASSIGN(const BatchPtr new_rows, rows.ReadWhole((2 * shard) + 1));
    PARKA_TRY(CompareShard(*old_rows, *new_rows, visit));
  }
  return Status::OK();
}

}  // namespace parka
