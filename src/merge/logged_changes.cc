#include "merge/logged_changes.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/big_endian.h"
#include "types/schema_history.h"

namespace parka {
namespace {

Stamp StampOfLogs(std::span<const DataFile> logs) {
  Stamp stamp = kNoStamp;
  for (const DataFile& log : logs) stamp = Mixed(stamp + log.size, log.name);
  return stamp;
}

// All that bears on what a block is decoded into.
Stamp StampOfDecoding(const SliceContext& context) {
  const MergeSpec& spec = context.rule()->spec();
  Stamp stamp = Mixed(kNoStamp, context.schema().stored_json);
  stamp = Mixed(Mixed(stamp, spec.delete_field), spec.delete_marker);
  stamp = Mixed(stamp, spec.orders_changes_only || spec.deletes_yield ? 1 : 0);
  for (const std::string& field : spec.ordering_fields) stamp = Mixed(stamp, field);
  stamp = Mixed(stamp, spec.ordering_fields.size());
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
                                                                 const FileSlice& slice,
                                                                 const std::string& digest) {
  constexpr size_t kLogsWorthADigest = 8;
  if (slice.log_size() > 2 * context.task_bytes()) return nullptr;
  const std::string name = "logged/" + JoinPath(slice.group.partition, slice.group.file_id);
  const Stamp stamp = StampOfDecoding(context);
  auto known = context.meta().Recall<LoggedChanges>(name, stamp);
  if (known && !known->IsStartOf(context, slice)) known = nullptr;
  if (known && known->logs_ == slice.logs.size()) return known;
  if (!known && !digest.empty() && slice.logs.size() >= kLogsWorthADigest) {
    known = ReadDigest(context, digest).ValueOr(nullptr);
    if (known && !known->IsStartOf(context, slice)) known = nullptr;
  }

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
    logged->logs_ = slice.logs.size();
    logged->logs_stamp_ = StampOfLogs(slice.logs);
    if (follows && logged->bytes_ <= context.runtime()->memory->cache_bytes() / 8) {
      context.meta().Remember(name, stamp, logged, logged->bytes_);
    }
    if (follows && !digest.empty() && rest.logs.size() >= kLogsWorthADigest) {
      std::ignore = logged->WriteDigest(context, digest);
    }
    return logged;
  }
}

// An Arrow stream, and then a checksum that also stands for how it was decoded.
Status LoggedChanges::WriteDigest(const SliceContext& context, const std::string& path) const {
  const SchemaPtr schema = context.rule()->change_schema()->WithMetadata(arrow::key_value_metadata(
      {"logs", "stamp", "instants"}, {std::to_string(logs_), std::to_string(logs_stamp_),
                                      fmt::format("{}", fmt::join(instants_, ","))}));
  PARKA_ASSIGN(const auto out, arrow::io::BufferOutputStream::Create());
  PARKA_ASSIGN(const auto writer, arrow::ipc::MakeStreamWriter(out, schema));
  for (const auto& chunk : chunks_) PARKA_TRY(writer->WriteRecordBatch(*chunk->changes));
  PARKA_TRY(writer->Close());
  PARKA_ASSIGN(const BufferPtr stream, out->Finish());
  std::string bytes = stream->ToString();
  AppendBigEndian<Stamp>(Mixed(StampOfDecoding(context), bytes), bytes);
  return context.storage().Put(path, bytes, Durability::kUnsynced);
}

Result<std::shared_ptr<const LoggedChanges>> LoggedChanges::ReadDigest(const SliceContext& context,
                                                                       const std::string& path) {
  PARKA_ASSIGN(const VersionedFile file, context.storage().Read(path));
  if (file.content.size() < sizeof(Stamp)) return nullptr;
  const std::string_view stream(file.content.data(), file.content.size() - sizeof(Stamp));
  if (LoadBigEndian<Stamp>(stream.data() + stream.size()) !=
      Mixed(StampOfDecoding(context), stream)) {
    return nullptr;
  }
  PARKA_ASSIGN(const auto reader,
               arrow::ipc::RecordBatchStreamReader::Open(std::make_shared<arrow::io::BufferReader>(
                   arrow::Buffer::FromString(std::string(stream)))));
  const SchemaPtr& schema = context.rule()->change_schema();
  const auto notes = reader->schema()->metadata();
  if (!notes || !reader->schema()->Equals(*schema)) return nullptr;
  const auto logged = std::make_shared<LoggedChanges>();
  logged->key_column_ = context.rule()->key_column();
  logged->logs_ = ParseAs<size_t>(notes->Get("logs").ValueOr("")).value_or(SIZE_MAX);
  logged->logs_stamp_ = ParseAs<Stamp>(notes->Get("stamp").ValueOr("")).value_or(kNoStamp);
  logged->instants_ = SplitList(notes->Get("instants").ValueOr(""));
  for (const Result<BatchPtr>& read : *reader) {
    PARKA_ASSIGN(const BatchPtr changes, read);
    PARKA_TRY(logged->AddChunk(
        arrow::RecordBatch::Make(schema, changes->num_rows(), changes->column_data())));
  }
  return logged;
}

bool LoggedChanges::IsStartOf(const SliceContext& context, const FileSlice& slice) const {
  const auto is_seen = [&](const std::string& time) { return context.visibility().Sees(time); };
  return logs_ <= slice.logs.size() &&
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
