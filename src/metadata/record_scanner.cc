#include "metadata/record_scanner.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <deque>

#include "format/hudi/delete_block.h"
#include "merge/log_selection.h"
#include "storage/parallel_io.h"

namespace parka {

class RecordScanner::Position {
 public:
  explicit Position(const Source& source)
      : source_(source), cursor_(source.file), deleted_(source.deleted) {}

  bool valid() const { return source_.file ? cursor_.valid() : !deleted_.empty(); }
  std::string_view key() const { return source_.file ? cursor_.key() : deleted_[0]; }

  Status Seek(std::string_view key) {
    if (source_.file) return Named(cursor_.Seek(key));
    deleted_ = {std::ranges::lower_bound(deleted_, key), deleted_.end()};
    return Status::OK();
  }

  /// Moves past one entry, having applied it to the first `count` of `bodies`.
  Status Take(std::deque<std::string>& bodies, size_t& count) {
    if (!source_.file) {
      count = 0;
      deleted_ = deleted_.subspan(1);
      return Status::OK();
    }
    if (count == bodies.size()) bodies.emplace_back();
    const auto body = source_.layout.BodyOf(cursor_.value(), scratch_);
    PARKA_TRY(Named(body.status()));
    bodies[count++] = *body;
    return Named(cursor_.Next());
  }

 private:
  Status Named(const Status& status) const {
    return status.ok() ? status : InFile(status, source_.path);
  }

  const Source& source_;
  HFileCursor cursor_;
  std::span<const std::string> deleted_;
  std::string scratch_;
};

Result<RecordScanner> RecordScanner::Open(Storage& storage, const FileSlice& slice,
                                          const Visibility& visibility, const Runtime* runtime) {
  constexpr int64_t kCachedLogBytes = 8 << 20;
  RecordScanner scanner;
  const auto add_hfile = [&](const auto& file, int64_t offset, int64_t size, Source& source) {
    PARKA_ASSIGN(source.file, HFileReader::Open(file, offset, size));
    return RecordLayout::Of(Lookup(source.file->info(), "schema")).Value(&source.layout);
  };
  const auto open_base = [&] {
    if (!slice.base) return Status::OK();
    const std::string path = slice.PathOf(*slice.base);
    PARKA_ASSIGN(const auto file, storage.Open(path, slice.base->size));
    Source& source = scanner.sources_.emplace_back(storage.PathOf(path));
    return InFile(add_hfile(file, 0, slice.base->size, source), source.path);
  };
  std::vector<SelectedBlock> blocks;
  const auto select_blocks = [&] {
    return SelectLogBlocks(storage, slice, visibility, kCachedLogBytes, runtime).Value(&blocks);
  };
  PARKA_TRY(Together(storage, {open_base, select_blocks}));
  const LogSource* opened = nullptr;
  std::shared_ptr<arrow::io::RandomAccessFile> file;
  const auto add_block = [&](const LogBlock& block, Source& source) {
    if (block.type == LogBlockType::kHFileData) {
      return add_hfile(file, block.content_offset, block.content_size, source);
    }
    if (block.type != LogBlockType::kDelete) return Corrupt("it holds a block that is no HFile");
    PARKA_ASSIGN(const BufferPtr content, file->ReadAt(block.content_offset, block.content_size));
    PARKA_ASSIGN(const DeleteEntries entries, DecodeDeleteBlock(std::string_view(*content), {}));
    const auto& keys = static_cast<const arrow::StringArray&>(*entries.keys);
    for (int64_t row = 0; row < keys.length(); ++row) source.deleted.push_back(keys.GetString(row));
    std::ranges::sort(source.deleted);
    return Status::OK();
  };
  for (const auto& [log, block] : blocks) {
    if (std::exchange(opened, log.get()) != log.get()) {
      PARKA_ASSIGN(file, log->Open(storage));
    }
    Source& source = scanner.sources_.emplace_back(storage.PathOf(log->path));
    PARKA_TRY(InFile(add_block(block, source), source.path));
  }
  return scanner;
}

int64_t RecordScanner::entries() const {
  int64_t count = 0;
  for (const Source& source : sources_) count += source.file ? source.file->entries() : 0;
  return count;
}

Status RecordScanner::ScanAll(const RecordVisitor& visit) const {
  const std::string_view everything;
  return Scan({&everything, 1}, visit);
}

Status RecordScanner::Visit(std::span<const std::string_view> starts, bool whole_keys,
                            const RecordVisitor& visit) const {
  std::vector<Position> positions(sources_.begin(), sources_.end());
  std::string key;
  std::string scratch;
  std::deque<std::string> bodies;
  std::vector<std::string_view> views;
  for (const std::string_view start : starts) {
    for (Position& position : positions) PARKA_TRY(position.Seek(start));
    while (true) {
      const Position* least = nullptr;
      for (const Position& position : positions) {
        if (position.valid() && (least == nullptr || position.key() < least->key())) {
          least = &position;
        }
      }
      if (least == nullptr) return Status::OK();
      if (whole_keys ? least->key() != start : !least->key().starts_with(start)) break;
      key = least->key();
      size_t count = 0;
      for (Position& position : positions) {
        while (position.valid() && position.key() == key) PARKA_TRY(position.Take(bodies, count));
      }
      views.assign(bodies.begin(), bodies.begin() + static_cast<int64_t>(count));
      PARKA_ASSIGN(const std::string_view body, MergeBodies(views, scratch));
      if (!body.empty()) PARKA_TRY(visit(key, body));
    }
  }
  return Status::OK();
}

}  // namespace parka
