#include "write/small_base_file.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "base/batches.h"
#include "locate/key_map_files.h"
#include "merge/slice_reader.h"
#include "write/base_file_writer.h"
#include "write/stamper.h"

namespace parka {
namespace {

constexpr int64_t kSmallBaseFileBytes = 128 << 10;
constexpr int64_t kSmallBaseRowBytes = 512 << 10;

struct EncodedRows {
  std::string file;
  /// Carried.
  BatchPtr rows;
};

std::string EncodedRowsName(const FileGroupId& group) {
  return "rows/" + JoinPath(group.partition, group.file_id);
}

Stamp EncodedRowsStamp(const WriteContext& context, const std::string& path) {
  return Mixed(Mixed(kNoStamp, context.schema->stored_json), path);
}

bool OnlyGainsFewRows(const WriteContext& context, const WriteTask& task, const Shuffle& inserts) {
  // Under schema-on-read, the same names can come to mean other columns.
  return context.config().type == TableType::kMergeOnRead && context.config().cdc_mode.empty() &&
         context.config().populate_meta_fields && !context.schema->history &&
         context.max_file_bytes > 2 * kSmallBaseRowBytes && task.insert_end > task.insert_begin &&
         inserts.SizeOf(task.place).bytes <= kSmallBaseFileBytes / 4 &&
         task.tally.updates + task.tally.deletes + task.tally.revivals == 0 &&
         task.slice.logs.empty() && task.slice.base_size() <= kSmallBaseFileBytes;
}

// Empty if they are large. Cached rows count only if storage holds the bytes that they gave.
Result<std::optional<std::vector<BatchPtr>>> RowsOfSmallBase(const WriteContext& context,
                                                             const FileSlice& slice) {
  std::vector<BatchPtr> batches;
  if (!slice.base) return batches;
  const std::string path = slice.PathOf(*slice.base);
  if (const auto known = context.slices->meta().Recall<EncodedRows>(
          EncodedRowsName(slice.group), EncodedRowsStamp(context, path))) {
    PARKA_ASSIGN(const auto stored, context.storage().ReadIfPresent(path));
    if (stored && stored->content == known->file &&
        known->rows->schema()->Equals(*context.carried())) {
      return std::vector{known->rows};
    }
  }
  PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context.slices, slice));
  int64_t bytes = 0;
  for (const SliceReader::Split& split : reader->splits()) bytes += reader->DecodedBytes(split);
  if (bytes > kSmallBaseRowBytes) return std::nullopt;
  PARKA_TRY(reader->ReadAll([&](const BatchPtr& rows) {
    batches.push_back(rows);
    return Status::OK();
  }));
  return batches;
}

Status RememberSmallBase(const WriteContext& context, const WriteStat& stat, EncodedRows encoded) {
  if (KeyMapMaker::Suits(*context.slices, stat.writes, stat.file_size)) {
    KeyMapMaker map(*context.slices, stat.group, stat.writes);
    map.Add(*encoded.rows);
    PARKA_TRY(map.Finish(
        {.group = stat.group, .base = DataFile{std::string(BaseName(stat.path)), stat.file_size}}));
  }
  // The files of many partitions must not push the commits out.
  const int64_t bytes = stat.file_size + HeldBytes(*encoded.rows);
  if (bytes > std::min(kSmallBaseRowBytes, context.runtime().memory->cache_bytes() / 128)) {
    return Status::OK();
  }
  context.slices->meta().Remember(EncodedRowsName(stat.group), EncodedRowsStamp(context, stat.path),
                                  std::make_shared<const EncodedRows>(std::move(encoded)), bytes);
  return Status::OK();
}

}  // namespace

Result<std::optional<WriteStat>> WriteSmallBaseFile(const WriteContext& context,
                                                    const WriteTask& task, const Shuffle& inserts) {
  if (!OnlyGainsFewRows(context, task, inserts)) return std::nullopt;
  const FileSlice& slice = task.slice;
  PARKA_ASSIGN(auto batches, RowsOfSmallBase(context, slice));
  if (!batches) return std::nullopt;
  Stamper stamper(context, task.number);
  const auto insert = [&](const BatchPtr& rows) {
    return stamper.StampRows(*rows).Value(&batches->emplace_back());
  };
  PARKA_TRY(inserts.Read(task.place, insert, task.insert_begin, task.insert_end));
  // A single batch would not be copied, and the cache must not hold the caller's memory.
  batches->push_back(batches->back()->Slice(0, 0));
  PARKA_ASSIGN(const BatchPtr rows, ConcatRows(context.carried(), *batches));

  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create());
  BaseFileWriter writer(context, slice.group.partition, task.name, rows->num_rows(), sink);
  PARKA_TRY(writer.Append(rows));
  PARKA_ASSIGN(WriteStat stat, writer.Finish());
  PARKA_ASSIGN(const BufferPtr file, sink->Finish());
  PARKA_ASSIGN(const auto out, context.create(stat.path));
  PARKA_TRY(out->Write(file->data(), file->size()));
  PARKA_TRY(out->Close());

  stat.inserts = task.insert_end - task.insert_begin;
  if (task.slice_index >= 0) stat.prev_commit = slice.base_instant;
  if (slice.base) stat.prev_base_file = slice.base->name;
  PARKA_TRY(RememberSmallBase(context, stat, {file->ToString(), rows}));
  return stat;
}

}  // namespace parka
