#include "metadata_write/index_undo.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include "metadata/metadata_table.h"
#include "types/schema_history.h"

namespace parka {
namespace {

// Takes the instant's blocks out of a log. Only where Hudi could append does it hold others too.
Status RemoveBlocks(Storage& storage, const std::string& path, int64_t size,
                    const std::string& instant) {
  PARKA_ASSIGN(const std::vector<LogBlock> blocks, BlocksOfLog(storage, path, size));
  const auto writer_of = [](const LogBlock& block) {
    return block.header(LogHeader::kInstantTime);
  };
  if (std::ranges::count(blocks, instant, writer_of) == 0) return Status::OK();
  PARKA_ASSIGN(const auto file, storage.Open(path, size));
  std::string kept;
  for (const LogBlock& block : blocks) {
    if (writer_of(block) == instant || writer_of(block).empty()) continue;
    PARKA_ASSIGN(const BufferPtr bytes, file->ReadAt(block.offset, block.size));
    kept += std::string_view(*bytes);
  }
  return kept.empty() ? storage.Delete(path, Durability::kSynced)
                      : storage.Put(path, kept, Durability::kSynced);
}

Status DeleteOutput(const MetaClient& meta, const Instant& instant) {
  Storage& storage = meta.storage();
  const bool hides_in_logs = meta.config().version.names_logs_by_slice() &&
                             CompletedAction(instant.action) == Action::kDeltaCommit;
  PARKA_ASSIGN(const PartitionListing listing, ListPartitions(storage, meta.runtime()));
  for (const auto& [index, files] : listing) {
    std::map<std::string, std::string> last_base;
    for (const FileInfo& file : files) {
      const auto name = ParseMetadataFileName(file.name);
      if (name && name->kind == DataFileName::Kind::kBase && name->instant < instant.requested) {
        last_base[name->file_id] = std::max(last_base[name->file_id], name->instant);
      }
    }
    PARKA_TRY(meta.runtime().RunStage("", files.size(), [&](size_t i) {
      const auto name = ParseMetadataFileName(files[i].name);
      if (!name) return Status::OK();
      const std::string path = JoinPath(index, files[i].name);
      if (name->instant == instant.requested) return storage.Delete(path, Durability::kSynced);
      const auto base = last_base.find(name->file_id);
      const bool is_older = base != last_base.end() && name->instant < base->second;
      if (!hides_in_logs || name->kind != DataFileName::Kind::kLog || is_older) return Status::OK();
      return RemoveBlocks(storage, path, files[i].size, instant.requested);
    }));
  }
  return Status::OK();
}

// Anything later that is not a clean's may have built on it: a compaction, a new index, a write.
Result<bool> CanForget(const MetaClient& data, const Timeline& timeline,
                       const std::string& instant) {
  const MetaClientPtr meta = MetadataClientOf(data);
  PARKA_ASSIGN(const Timeline own, Timeline::List(meta->storage(), meta->config()));
  const Instant* recorded = own.Find(instant);
  const auto builds_on_it = [&](const Instant& other) {
    const Instant* in_data = timeline.Find(other.requested);
    return other.is_write() && other.is_completed() &&
           PlaceInMetadata(other) > PlaceInMetadata(*recorded) &&
           (in_data == nullptr || in_data->action != Action::kClean);
  };
  return recorded != nullptr && recorded->is_completed() &&
         std::ranges::none_of(own.instants(), builds_on_it);
}

// A write that is undone for being damaged tells nothing.
Result<bool> MadeSchemaVersion(const MetaClient& data, const Instant& write) {
  const auto commit = data.Commit(write);
  if (Is(commit.status(), ErrorKind::kCorrupt)) return false;
  PARKA_TRY(commit.status());
  const auto text = (*commit)->extra.find("latest_schema");
  if (text == (*commit)->extra.end()) return false;
  const auto version = SchemaVersion::Parse(text->second);
  return version.ok() && version->id == ParseInt(write.requested);
}

}  // namespace

Result<std::vector<LogBlock>> BlocksOfLog(Storage& storage, const std::string& path, int64_t size) {
  const auto file = storage.Open(path, size);
  const auto blocks = file.ok() ? ScanLogFile(**file) : file.status();
  return blocks.ok() || Is(blocks.status(), ErrorKind::kIo) ? blocks : std::vector<LogBlock>();
}

Status UndoMetadataInstant(const MetaClient& meta, const Instant& instant) {
  Storage& storage = meta.storage();
  if (instant.is_completed()) {
    PARKA_TRY(storage.Delete(meta.PathOf(instant, State::kCompleted), Durability::kSynced));
  }
  PARKA_TRY(DeleteOutput(meta, instant));
  PARKA_TRY(storage.DeleteFolder(".hoodie/.temp/" + instant.requested));
  PARKA_TRY(storage.Delete(meta.PathOf(instant, State::kInflight), Durability::kSynced));
  return storage.Delete(meta.PathOf(instant, State::kRequested), Durability::kSynced);
}

Status UndoInIndexes(const MetaClient& data, const std::string& instant) {
  const MetaClientPtr meta = MetadataClientOf(data);
  PARKA_ASSIGN(const Timeline timeline, Timeline::List(meta->storage(), meta->config()));
  const Instant* own = timeline.Find(instant);
  if (own == nullptr || own->action != Action::kDeltaCommit) return Status::OK();
  return UndoMetadataInstant(*meta, *own);
}

Status PrepareIndexesForUndo(const MetaClient& data, const Timeline& timeline,
                             const RollbackPlan& plan) {
  const Instant* write = timeline.Find(plan.target);
  const bool is_completed = write != nullptr && write->is_completed();
  // Logs that get a rollback block stay, and the list of files must name them and the new ones.
  const bool adds_files = !plan.logs.empty();
  if (!is_completed && !adds_files) return Status::OK();
  PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(data.storage()));
  if (is_completed && catalog.definitions.contains(kColumnStatsIndex)) {
    PARKA_ASSIGN(const bool changed_columns, MadeSchemaVersion(data, *write));
    if (changed_columns) {
      // The old names return, so the rebuild must choose the columns anew.
      catalog.ListAllAsUnbuilt();
      PARKA_TRY(catalog.SaveLists(data.storage()));
      catalog.definitions.erase(kColumnStatsIndex);
      return catalog.SaveDefinitions(data.storage());
    }
  }
  if (catalog.ready.empty()) return Status::OK();
  PARKA_ASSIGN(const bool can_forget, adds_files ? false : CanForget(data, timeline, plan.target));
  return can_forget ? Status::OK() : IndexCatalog::Unbuild(data.storage());
}

}  // namespace parka
