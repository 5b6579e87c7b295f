#include "services/erasure_search.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>

#include "base/key_hash.h"
#include "merge/slice_reader.h"
#include "scan/read_range.h"
#include "types/column_names.h"

namespace parka {
namespace {

using SavedPaths = std::map<std::string, std::vector<std::string>>;

Result<SavedPaths> PathsOfSavepoints(const Snapshot& snapshot) {
  SavedPaths saved;
  for (const Instant& savepoint : snapshot.timeline().Of(Action::kSavepoint)) {
    if (!savepoint.is_completed()) continue;
    PARKA_ASSIGN(const auto files,
                 snapshot.meta().Read(savepoint, State::kCompleted, DecodeSavepoint));
    saved[savepoint.requested] = PathsOf(files);
  }
  return saved;
}

std::vector<std::string> PathsOfSlice(const FileSlice& slice) {
  std::vector<std::string> paths;
  if (slice.base) paths.push_back(slice.PathOf(*slice.base));
  for (const DataFile& log : slice.logs) paths.push_back(slice.PathOf(log));
  return paths;
}

// Files are read one by one, so that what a later log overrides is seen as well.
class ErasureSearch {
 public:
  ErasureSearch(const TableState& target, const Snapshot& snapshot)
      : target_(target), snapshot_(snapshot) {}

  Result<ErasureFindings> Run(const ErasedRowsBinder& bind) {
    PARKA_ASSIGN(found_.schema, SchemaForReading(snapshot_));
    if (!found_.schema) return std::move(found_);
    PARKA_ASSIGN(found_.test, bind(*found_.schema));
    std::vector<std::string> columns = found_.test.columns;
    std::ranges::copy(SliceContext::KeyColumns(target_.config()), std::back_inserter(columns));
    columns.emplace_back(kMetaColumnNames[kRecordKey]);
    PARKA_ASSIGN(context_, SliceContext::Make(snapshot_, found_.schema, target_.merge, columns));
    PARKA_ASSIGN(saved_, PathsOfSavepoints(snapshot_));
    PARKA_TRY(ListFiles());
    PARKA_TRY(FindRows());
    PARKA_TRY(FindKeys());

    std::set<FileGroupId> groups;
    for (const StoredFile& file : files_) {
      if (found_.holding.contains(file.path)) groups.insert({file.partition, file.name.file_id});
    }
    std::ranges::copy_if(live_, std::back_inserter(found_.to_rewrite),
                         [&](const FileSlice& slice) { return groups.contains(slice.group); });
    for (const auto& [time, paths] : saved_) {
      if (std::ranges::any_of(paths, [&](auto& path) { return found_.holding.contains(path); })) {
        found_.savepoints.push_back(time);
      }
    }
    found_.rows = live_rows_;
    return std::move(found_);
  }

 private:
  struct StoredFile {
    std::string partition;
    std::string path;
    DataFileName name;
    DataFile data;
    bool is_live = false;
    /// A live base file with no logs, whose rows are the table's.
    bool is_whole_slice = false;
  };
  /// Either may be null: a delete has only keys, and change data may have only values.
  using Visitor = std::function<Status(const BatchPtr& rows, const ArrayPtr& keys)>;

  bool has_keys() const {
    return target_.config().populate_meta_fields || !target_.config().keys.key_fields.empty();
  }

  // Such a write comes after the erase.
  bool IsUnderWay(std::string_view instant) const {
    return snapshot_.visibility().hidden.contains(instant) ||
           (instant > snapshot_.timeline().latest_time() && instant <= listed_until_);
  }

  Status ListFiles() {
    PARKA_ASSIGN(const PartitionListing listing, snapshot_.ListAll());
    PARKA_ASSIGN(const Timeline now, target_.meta->LoadTimeline());
    listed_until_ = now.latest_time();
    PARKA_ASSIGN(live_, snapshot_.LatestSlices(listing));
    std::map<std::string, bool> has_logs;
    for (const FileSlice& slice : live_) {
      for (const std::string& path : PathsOfSlice(slice)) has_logs[path] = !slice.logs.empty();
    }
    for (const auto& [partition, files] : listing) {
      for (const FileInfo& file : files) {
        const auto name = file.is_folder ? std::nullopt : ParseDataFileName(file.name);
        const std::string path = JoinPath(partition, file.name);
        const auto live = has_logs.find(path);
        const bool is_live = live != has_logs.end();
        if (!name || file.size <= 0 || (!is_live && IsUnderWay(name->instant))) continue;
        files_.push_back(
            {partition, path, *name, {file.name, file.size}, is_live, is_live && !live->second});
      }
      PARKA_ASSIGN(auto groups, snapshot_.FileGroups(partition, files));
      for (const std::vector<FileSlice>& slices : groups) {
        for (const FileSlice& slice : slices) {
          const bool is_live = &slice == &slices.back() && !snapshot_.ReplacedBy(slice.group);
          if (!slice.logs.empty()) merged_.emplace_back(slice, is_live);
        }
      }
    }
    return Status::OK();
  }

  // Returns how many rows match, and notes their keys.
  Result<int64_t> Match(const BatchPtr& rows, const ArrayPtr& keys) {
    if (!rows) return 0;
    PARKA_ASSIGN(const std::vector<int32_t> matching, found_.test.find(*rows));
    if (keys && !matching.empty()) {
      const auto hashes = HashKeys(static_cast<const arrow::StringArray&>(*keys));
      const std::lock_guard lock(mutex_);
      for (const int32_t row : matching) hashes_.push_back(hashes[row]);
    }
    return std::ssize(matching);
  }

  void NoteHolding(const std::string& path) {
    const std::lock_guard lock(mutex_);
    found_.holding.insert(path);
  }

  Status FindRows() {
    const Runtime& runtime = target_.runtime();
    PARKA_TRY(runtime.RunStage("searching files", files_.size(), [&](size_t i) {
      return Visit(files_[i], [&](const BatchPtr& rows, const ArrayPtr& keys) {
        PARKA_ASSIGN(const int64_t count, Match(rows, keys));
        if (count > 0) NoteHolding(files_[i].path);
        if (files_[i].is_whole_slice) live_rows_ += count;
        return Status::OK();
      });
    }));
    // A merged row can match where none of its parts does.
    return runtime.RunStage("searching logs", merged_.size(), [&](size_t i) {
      const FileSlice& slice = merged_[i].first;
      const bool is_live = merged_[i].second;
      const Status status = VisitSlice(slice, [&](const BatchPtr& rows, const ArrayPtr& keys) {
        PARKA_ASSIGN(const int64_t count, Match(rows, keys));
        if (count > 0 && is_live) live_rows_ += count;
        if (count > 0) NoteHolding(slice.PathOf(slice.logs.back()));
        return Status::OK();
      });
      return is_live || Is(status, ErrorKind::kIo) || Is(status, ErrorKind::kCancelled)
                 ? status
                 : Status::OK();
    });
  }

  // Other versions of the rows matter only in files that would outlast the table's history.
  Status FindKeys() {
    const bool names_keys = !found_.test.keys.empty();
    arrow::StringBuilder named;
    PARKA_TRY(named.AppendValues(found_.test.keys));
    PARKA_ASSIGN(const ArrayPtr keys, named.Finish());
    std::ranges::copy(HashKeys(static_cast<const arrow::StringArray&>(*keys)),
                      std::back_inserter(hashes_));
    if (hashes_.empty()) return Status::OK();
    std::ranges::sort(hashes_);
    std::set<std::string_view> kept;
    for (const auto& [time, paths] : saved_) kept.insert(paths.begin(), paths.end());
    std::vector<const StoredFile*> unsure;
    for (const StoredFile& file : files_) {
      const bool matters = (file.is_live && !file.is_whole_slice) || kept.contains(file.path) ||
                           (names_keys && file.name.kind != DataFileName::Kind::kBase);
      if (matters && !found_.holding.contains(file.path)) unsure.push_back(&file);
    }
    const auto is_erased = [&](uint64_t hash) { return std::ranges::binary_search(hashes_, hash); };
    return target_.runtime().RunStage("searching keys", unsure.size(), [&](size_t i) {
      return Visit(*unsure[i], [&](const BatchPtr&, const ArrayPtr& own) {
        if (own && std::ranges::any_of(HashKeys(static_cast<const arrow::StringArray&>(*own)),
                                       is_erased)) {
          NoteHolding(unsure[i]->path);
        }
        return Status::OK();
      });
    });
  }

  Status VisitSlice(const FileSlice& slice, const Visitor& visit) const {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context_, slice));
    return reader->ReadAll([&](const BatchPtr& rows) {
      PARKA_ASSIGN(const ArrayPtr keys, has_keys() ? context_->KeysOf(*rows) : ArrayPtr());
      return visit(rows, keys);
    });
  }

  // What cannot be read may hold anything.
  Status Visit(const StoredFile& file, const Visitor& visit) {
    const bool is_base = file.name.kind == DataFileName::Kind::kBase;
    const Status status =
        is_base
            ? VisitSlice({{file.partition, file.name.file_id}, file.name.instant, file.data}, visit)
            : VisitLog(file, visit);
    if (status.ok() || Is(status, ErrorKind::kIo) || Is(status, ErrorKind::kCancelled) ||
        (file.is_live && is_base)) {
      return status;
    }
    PARKA_ASSIGN(const auto stored, target_.storage().Stat(file.path));
    if (stored) NoteHolding(file.path);
    return Status::OK();
  }

  Status VisitLog(const StoredFile& file, const Visitor& visit) const {
    const auto source = std::make_shared<LogSource>(LogSource{file.path, file.data.size});
    PARKA_ASSIGN(const auto opened, source->Open(target_.storage()));
    PARKA_ASSIGN(const std::vector<LogBlock> blocks, ScanLogFile(*opened));
    const int key_column = context_->rule()->key_column();
    for (const LogBlock& block : blocks) {
      if (block.type == LogBlockType::kCommand || IsUnderWay(block.header(LogHeader::kInstantTime)))
        continue;
      if (block.type == LogBlockType::kTorn) return Corrupt("a block is torn");
      if (block.type == LogBlockType::kCdcData) {
        PARKA_TRY(VisitChangeData(file, *opened, block, visit));
        continue;
      }
      PARKA_TRY(context_->DecodeBlock({source, block}, [&](const BatchPtr& changes) {
        return visit(block.type == LogBlockType::kDelete ? nullptr : changes,
                     changes->column(key_column));
      }));
    }
    return Status::OK();
  }

  // The image before a change outlasts the file that the row was in.
  Status VisitChangeData(const StoredFile& file, arrow::io::RandomAccessFile& opened,
                         const LogBlock& block, const Visitor& visit) const {
    if (std::ranges::any_of(found_.test.columns, IsMetaColumn)) {
      return Unsupported("change data has no meta columns");
    }
    PARKA_ASSIGN(const AvroSchemaPtr writer, ParseAvroSchema(block.header(LogHeader::kSchema)));
    PARKA_ASSIGN(
        const auto decoder,
        AvroDecoder::Compile(writer, std::vector<std::string>{"record_key", "before", "after"}));
    const ColumnView view(*found_.schema, target_.config().keys, file.partition,
                          block.header(LogHeader::kInstantTime));
    return VisitAvroRecords(opened, block, context_->task_bytes() / 4, [&](auto records) {
      PARKA_ASSIGN(const BatchPtr changes, decoder->Decode(records));
      for (const ArrayPtr& column : changes->columns()) {
        if (column->type_id() == arrow::Type::STRING) PARKA_TRY(visit(nullptr, column));
        if (column->type_id() != arrow::Type::STRUCT) continue;
        PARKA_ASSIGN(const BatchPtr rows, RowsOfImages(column, view));
        PARKA_TRY(visit(rows, nullptr));
      }
      return Status::OK();
    });
  }

  Result<BatchPtr> RowsOfImages(const ArrayPtr& column, const ColumnView& view) const {
    const auto& images = static_cast<const arrow::StructArray&>(*column);
    std::vector<int32_t> present;
    for (int32_t row = 0; row < images.length(); ++row) {
      if (images.IsValid(row)) present.push_back(row);
    }
    const arrow::FieldVector& fields = images.type()->fields();
    BatchPtr rows =
        arrow::RecordBatch::Make(arrow::schema(fields), images.length(), images.fields());
    PARKA_ASSIGN(rows, TakeRows(*rows, present));
    PARKA_ASSIGN(rows, RenameColumns(*rows, arrow::schema(view.CurrentNames(fields))));
    PARKA_ASSIGN(const auto projection, projections_.Get(rows->schema(), context_->payload()));
    PARKA_ASSIGN(rows, projection->Apply(*rows));
    return view.WithPartitionValues(std::move(rows));
  }

  const TableState& target_;
  const Snapshot& snapshot_;
  SliceContextPtr context_;
  SavedPaths saved_;
  std::string listed_until_;
  std::vector<FileSlice> live_;
  /// Every slice with logs, and whether it is live.
  std::vector<std::pair<FileSlice, bool>> merged_;
  std::vector<StoredFile> files_;
  mutable ProjectionCache projections_;
  std::mutex mutex_;
  /// Of the keys of the matching rows.
  std::vector<uint64_t> hashes_;
  std::atomic<int64_t> live_rows_ = 0;
  ErasureFindings found_;
};

}  // namespace

Result<ErasureFindings> SearchForErasure(const TableState& target, const Snapshot& snapshot,
                                         const ErasedRowsBinder& bind) {
  return ErasureSearch(target, snapshot).Run(bind);
}

Result<std::pair<FilesByPartition, int64_t>> FilesOfHistory(const Snapshot& snapshot,
                                                            const PartitionListing& listing,
                                                            const std::vector<FileSlice>& live) {
  PARKA_ASSIGN(const SavedPaths saved, PathsOfSavepoints(snapshot));
  std::set<std::string> kept;
  for (const auto& [time, paths] : saved) kept.insert(paths.begin(), paths.end());
  for (const FileSlice& slice : live) {
    for (std::string& path : PathsOfSlice(slice)) kept.insert(std::move(path));
  }
  std::pair<FilesByPartition, int64_t> history;
  for (const auto& [partition, files] : listing) {
    for (const FileInfo& file : files) {
      if (file.is_folder || file.size < 0 || !ParseDataFileName(file.name) ||
          kept.contains(JoinPath(partition, file.name))) {
        continue;
      }
      history.first[partition].insert(file.name);
      history.second += file.size;
    }
  }
  return history;
}

}  // namespace parka
