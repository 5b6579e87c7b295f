#include "merge/logged_changes.h"

#include <arrow/api.h>

#include <algorithm>

#include "types/schema_history.h"

namespace parka {
namespace {

Stamp StampOfLogs(std::span<const DataFile> logs) {
  Stamp stamp = kNoStamp;
  for (const DataFile& log : logs) stamp = Mixed(stamp + log.size, log.name);
  return stamp;
}

Stamp StampOfColumns(const SliceContext& context) {
  Stamp stamp = Mixed(kNoStamp, context.schema().stored_json);
  for (const FieldPtr& field : context.payload()->fields()) stamp = Mixed(stamp, field->name());
  if (const auto& history = context.schema().history) {
    for (const auto& [id, version] : history->versions) stamp = Mixed(stamp, id);
  }
  return stamp;
}

// Whether the blocks are all that the logs hold, and simply follow those of the `earlier` writes.
// A rollback, a log compaction or a pending write makes what counts depend on the other logs.
bool OnlyFollow(const std::vector<SelectedBlock>& blocks, const FileSlice& logs,
                const std::vector<std::string>& earlier) {
  int64_t bytes = 0;
  for (const auto& [source, block] : blocks) {
    bytes += block.size;
    if (!block.header(LogHeader::kCompactedBlockTimes).empty() ||
        std::ranges::count(earlier, block.header(LogHeader::kInstantTime)) > 0) {
      return false;
    }
  }
  return bytes == logs.log_size();
}

}  // namespace

Result<std::shared_ptr<const LoggedChanges>> LoggedChanges::Load(const SliceContext& context,
                                                                 const FileSlice& slice) {
  if (slice.log_size() > 2 * context.task_bytes()) return nullptr;
  const std::string name = "logged/" + JoinPath(slice.group.partition, slice.group.file_id);
  const Stamp stamp = StampOfColumns(context);
  auto known = context.meta().Recall<LoggedChanges>(name, stamp);
  if (known && !known->IsStartOf(context, slice)) known = nullptr;
  if (known && known->logs_ == slice.logs.size()) return known;

  while (true) {
    const auto logged = std::make_shared<LoggedChanges>(known ? *known : LoggedChanges());
    FileSlice rest{.group = slice.group};
    rest.logs.assign(slice.logs.begin() + static_cast<int64_t>(logged->logs_), slice.logs.end());
    PARKA_ASSIGN(const auto blocks, SelectLogBlocks(context.storage(), rest, context.visibility(),
                                                    context.task_bytes(), context.runtime().get()));
    const bool follows = OnlyFollow(blocks, rest, logged->instants_);
    if (!follows && std::exchange(known, nullptr)) continue;
    PARKA_ASSIGN(const bool fits, logged->Add(context, blocks));
    if (!fits) return nullptr;
    logged->spec_ = context.rule()->spec();
    logged->logs_ = slice.logs.size();
    logged->logs_stamp_ = StampOfLogs(slice.logs);
    if (follows && logged->bytes_ <= context.runtime()->memory->cache_bytes() / 8) {
      context.meta().Remember(name, stamp, logged, logged->bytes_);
    }
    return logged;
  }
}

bool LoggedChanges::IsStartOf(const SliceContext& context, const FileSlice& slice) const {
  const auto is_seen = [&](const std::string& time) { return context.visibility().Sees(time); };
  return logs_ <= slice.logs.size() && spec_ == context.rule()->spec() &&
         logs_stamp_ == StampOfLogs(std::span(slice.logs).first(logs_)) &&
         std::ranges::all_of(instants_, is_seen);
}

Result<bool> LoggedChanges::Add(const SliceContext& context,
                                std::span<const SelectedBlock> blocks) {
  constexpr int64_t kBytesPerInstant = 64;
  key_column_ = context.rule()->key_column();
  for (const SelectedBlock& selected : blocks) {
    const std::string_view instant = selected.block.header(LogHeader::kInstantTime);
    if (!instants_.empty() && instants_.back() == instant) continue;
    instants_.emplace_back(instant);
    bytes_ += kBytesPerInstant;
  }
  const auto add = [&](const BatchPtr& changes) {
    return bytes_ > context.task_bytes() ? Status::OK() : AddChunk(changes);
  };
  while (!blocks.empty() && bytes_ <= context.task_bytes()) {
    PARKA_ASSIGN(const std::vector<int64_t> counts, context.DecodeFirstBlocks(blocks, add));
    blocks = blocks.subspan(counts.size());
  }
  return bytes_ <= context.task_bytes();
}

// Small chunks join those of like size, so there are few and no entry is copied often.
Status LoggedChanges::AddChunk(BatchPtr changes) {
  constexpr int64_t kFullRows = 4096;
  std::vector<uint64_t> hashes = HashKeys(StringsOf(*changes, key_column_));
  while (!chunks_.empty() && chunks_.back()->changes->num_rows() < kFullRows &&
         chunks_.back()->changes->num_rows() <= 2 * changes->num_rows()) {
    const Chunk& last = *chunks_.back();
    PARKA_ASSIGN(changes, ConcatRows(changes->schema(), {last.changes, changes}));
    hashes.insert(hashes.begin(), last.hashes.begin(), last.hashes.end());
    bytes_ -= last.bytes;
    chunks_.pop_back();
  }
  const int64_t bytes = HeldBytes(*changes) + (8 * std::ssize(hashes));
  bytes_ += bytes;
  chunks_.push_back(
      std::make_shared<const Chunk>(Chunk{std::move(changes), std::move(hashes), bytes}));
  return Status::OK();
}

Result<std::vector<BatchPtr>> LoggedChanges::Passing(const KeyFilter& filter) const {
  std::vector<BatchPtr> passed;
  for (const auto& chunk : chunks_) {
    const std::vector<int32_t> rows = filter.Probe(chunk->hashes);
    if (rows.empty()) continue;
    PARKA_ASSIGN(passed.emplace_back(), TakeRows(*chunk->changes, rows));
  }
  return passed;
}

}  // namespace parka
