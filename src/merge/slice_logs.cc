#include "merge/slice_logs.h"

#include <arrow/api.h>

#include <deque>

#include "base/key_hash.h"
#include "base/key_table.h"
#include "merge/change_folder.h"

namespace parka {
namespace {

using Blocks = std::vector<SelectedBlock>;

// False if a block's positions turn out not to fit it, so that keys must be used after all.
Result<bool> MatchByPosition(const SliceContext& context, const Blocks& blocks, int64_t base_rows,
                             SliceLogs& logs) {
  int64_t order = 0;
  // Those that no change has taken yet, and how many each block has had so far.
  std::deque<int64_t> positions;
  std::vector<int64_t> sizes;
  bool fits = true;
  const auto add = [&](const BatchPtr& changes) {
    while (fits && std::ssize(positions) < changes->num_rows() && sizes.size() < blocks.size()) {
      const LogBlock& block = blocks[sizes.size()].block;
      const auto own = DecodeRecordPositions(block.header(LogHeader::kRecordPositions), base_rows);
      fits = own.ok() && (own->empty() || own->back() < base_rows);
      if (!fits) break;
      positions.insert(positions.end(), own->begin(), own->end());
      sizes.push_back(std::ssize(*own));
    }
    fits &= std::ssize(positions) >= changes->num_rows();
    if (!fits) return Status::OK();
    std::vector<int64_t> taken(positions.begin(), positions.begin() + changes->num_rows());
    positions.erase(positions.begin(), positions.begin() + changes->num_rows());
    return logs.changes.Add(order++, *changes, std::move(taken));
  };
  std::vector<int64_t> counts;
  while (fits && counts.size() < blocks.size()) {
    PARKA_ASSIGN(const std::vector<int64_t> more,
                 context.DecodeFirstBlocks(std::span(blocks).subspan(counts.size()), add));
    counts.insert(counts.end(), more.begin(), more.end());
  }
  return fits && counts == sizes;
}

// A hash join in shards that each fit in memory.
class KeyMatcher {
 public:
  KeyMatcher(const SliceContext& context, int64_t shards)
      : context_(context),
        rule_(*context.rule()),
        shards_(shards),
        folded_(context.runtime(), rule_.change_schema()),
        candidates_(context.runtime(), arrow::schema({arrow::field("key", arrow::utf8()),
                                                      arrow::field("position", arrow::int64())})) {}

  Status Run(const Blocks& blocks, const ParquetReader* base, SliceLogs& logs) {
    PARKA_ASSIGN(const KeyFilter filter, FoldLogs(blocks));
    if (base != nullptr) PARKA_TRY(FindCandidates(*base, filter));
    for (const Shuffle::Bucket shard : folded_.Buckets()) {
      PARKA_TRY(folded_.Read(
          shard, [&](const BatchPtr& changes) { return MatchShard(shard, *changes, logs); }));
      folded_.Drop(shard);
      candidates_.Drop(shard);
    }
    return Status::OK();
  }

 private:
  const arrow::StringArray& KeysOf(const arrow::RecordBatch& changes) const {
    return StringsOf(changes, rule_.key_column());
  }

  Result<KeyFilter> FoldLogs(const Blocks& blocks) {
    Shuffle logged(context_.runtime(), rule_.change_schema());
    int64_t order = 0;
    const auto scatter = [&](const BatchPtr& changes) {
      return logged.Scatter(order++, changes, ShardsOf(HashKeys(KeysOf(*changes)), shards_));
    };
    for (std::span<const SelectedBlock> rest = blocks; !rest.empty();) {
      PARKA_ASSIGN(const auto counts, context_.DecodeFirstBlocks(rest, scatter));
      rest = rest.subspan(counts.size());
    }
    KeyFilter filter(logged.SizeOf(0, shards_).rows, context_.task_bytes());
    for (const Shuffle::Bucket shard : logged.Buckets()) {
      ChangeFolder folder(context_.rule(), logged.schema(), context_.task_bytes(),
                          [&](const auto& all) { return KeyTable(KeysOf(all), {}).id_of_row(); });
      PARKA_TRY(logged.Read(shard, [&](const BatchPtr& changes) { return folder.Add(changes); }));
      logged.Drop(shard);
      PARKA_ASSIGN(const BatchPtr changes, folder.Finish());
      filter.Add(HashKeys(KeysOf(*changes)));
      PARKA_TRY(folded_.Add(shard, 0, changes));
    }
    return filter;
  }

  Status FindCandidates(const ParquetReader& base, const KeyFilter& filter) {
    PARKA_ASSIGN(const auto selection, context_.Select(base, context_.key_schema()));
    int64_t position = 0;
    const auto probe = [&](const BatchPtr& rows) {
      PARKA_ASSIGN(const ArrayPtr keys, context_.KeysOf(*rows));
      const auto hashes = HashKeys(static_cast<const arrow::StringArray&>(*keys));
      std::vector<Shuffle::Bucket> buckets(hashes.size(), -1);
      std::vector<int64_t> positions(hashes.size());
      for (const int32_t row : filter.Probe(hashes)) {
        buckets[row] = ShardOf(hashes[row], shards_);
        positions[row] = position + row;
      }
      position += rows->num_rows();
      return candidates_.Scatter(position,
                                 arrow::RecordBatch::Make(candidates_.schema(), rows->num_rows(),
                                                          {keys, ToArray(std::move(positions))}),
                                 buckets);
    };
    for (int group = 0; group < base.row_groups(); ++group) {
      const bool remote = context_.storage().traits().has_slow_requests;
      PARKA_TRY(base.Read(group, selection,
                          base.LimitsFor(group, selection, context_.task_bytes(), remote), probe));
    }
    return Status::OK();
  }

  Status MatchShard(Shuffle::Bucket shard, const arrow::RecordBatch& changes, SliceLogs& logs) {
    const KeyTable table(KeysOf(changes), {});
    std::vector<int64_t> positions(changes.num_rows(), -1);
    PARKA_TRY(candidates_.Read(shard, [&](const BatchPtr& stored) {
      const auto stored_positions = ValuesOf<int64_t>(*stored, 1);
      const std::vector<int32_t> found = table.Find(StringsOf(*stored, 0), {});
      for (size_t row = 0; row < found.size(); ++row) {
        // Of a key that the base file holds twice, Hudi merges only the first row.
        if (found[row] >= 0 && positions[found[row]] < 0) {
          positions[found[row]] = stored_positions[row];
        }
      }
      return Status::OK();
    }));
    std::vector<int32_t> unmatched;
    const auto kinds = rule_.Kinds(changes);
    for (int32_t row = 0; row < changes.num_rows(); ++row) {
      if (positions[row] < 0 && kinds[row] == ChangeKind::kRecord) unmatched.push_back(row);
    }
    PARKA_TRY(logs.changes.Add(shard, changes, std::move(positions)));
    if (unmatched.empty()) return Status::OK();
    const arrow::ArrayVector payload(changes.columns().begin(),
                                     changes.columns().begin() + rule_.width());
    PARKA_ASSIGN(const BatchPtr rows,
                 TakeRows(*arrow::RecordBatch::Make(rule_.payload(), changes.num_rows(), payload),
                          unmatched));
    return logs.tail.Add(tail_buckets_++, 0, rows);
  }

  const SliceContext& context_;
  const MergeRule& rule_;
  const int64_t shards_;
  Shuffle folded_;
  Shuffle candidates_;
  int64_t tail_buckets_ = 0;
};

Result<int64_t> RangeRows(const SliceContext& context, const ParquetReader* base) {
  if (base == nullptr || base->row_groups() == 0) return 1;
  PARKA_ASSIGN(const auto selection, context.Select(*base, context.payload()));
  return base->LimitsFor(0, selection, context.task_bytes(), false).batch_rows;
}

// The rules differ only between log records, and in what a delete removes.
Status CheckRuleFits(const TableConfig& config, const FileSlice& slice, const Blocks& blocks) {
  const std::string until = config.Get(kOldRuleUntilProperty);
  const LogBlock& first = blocks[0].block;
  if (until.empty() || first.header(LogHeader::kInstantTime) > until ||
      (blocks.size() == 1 && first.type != LogBlockType::kDelete)) {
    return Status::OK();
  }
  return Unsupported(
      "{} was written under the merge rule that the table had before its upgrade; read it as of "
      "{} or later",
      slice.PathOf(slice.logs[0]), until);
}

}  // namespace

Result<std::unique_ptr<SliceLogs>> LoadSliceLogs(const SliceContext& context,
                                                 const FileSlice& slice,
                                                 const ParquetReader* base) {
  PARKA_ASSIGN(const Blocks blocks, SelectLogBlocks(context.storage(), slice, context.visibility(),
                                                    context.task_bytes(), context.runtime().get()));
  if (blocks.empty()) return nullptr;
  PARKA_TRY(context.rule()->spec().refusal);
  PARKA_TRY(CheckRuleFits(context.config(), slice, blocks));
  PARKA_ASSIGN(const int64_t range_rows, RangeRows(context, base));
  // Positions count only if every block has them for this very base file. A write that ran beside a
  // compaction has them for the one before.
  const bool has_positions = std::ranges::all_of(blocks, [&](const SelectedBlock& selected) {
    return !selected.block.header(LogHeader::kRecordPositions).empty() &&
           selected.block.header(LogHeader::kBaseFileInstantOfPositions) == slice.base_instant;
  });
  if (base != nullptr && has_positions) {
    auto logs = std::make_unique<SliceLogs>(context, range_rows);
    PARKA_ASSIGN(const bool matched, MatchByPosition(context, blocks, base->rows(), *logs));
    if (matched) return logs;
  }
  // The stored size is all that is known yet; columns take a few times as much.
  int64_t bytes = 0;
  for (const auto& [source, block] : blocks) {
    bytes += block.content_size * (block.type == LogBlockType::kAvroData ? 3 : 12);
  }
  auto logs = std::make_unique<SliceLogs>(context, range_rows);
  PARKA_TRY(KeyMatcher(context, 1 + (bytes / context.task_bytes())).Run(blocks, base, *logs));
  return logs;
}

}  // namespace parka
