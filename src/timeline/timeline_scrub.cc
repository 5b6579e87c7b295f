#include "timeline/timeline_scrub.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>

#include <algorithm>
#include <array>

#include "base/big_endian.h"
#include "format/avro/avro_blocks.h"
#include "format/avro/avro_datum.h"
#include "format/hudi/log_block.h"
#include "timeline/history_writer.h"
#include "timeline/model.h"

namespace parka {
namespace {

constexpr auto kMapsByPartition = std::to_array<std::string_view>(
    {"partitionToWriteStats", "partitionToReplaceFileIds", "partitionMetadata",
     "bootstrapPartitionMetadata", "filesToBeDeletedPerPartition",
     "filePathsToBeDeletedPerPartition"});
constexpr auto kListsOfPartitions = std::to_array<std::string_view>(
    {"partitionsToBeDeleted", "missingSchedulePartitions", "writePartitionPaths"});

// It goes by the names of fields, so that it serves every record of every release of Hudi.
class RecordScrubber {
 public:
  explicit RecordScrubber(const std::set<std::string>& remaining) : remaining_(remaining) {}

  /// Returns whether it changed the record.
  bool Scrub(Json& record) const {
    if (!record.is_structured()) return false;
    bool lost_files = false;
    bool changed = false;
    for (auto field = record.begin(); field != record.end(); ++field) {
      const std::string name = record.is_object() ? field.key() : "";
      if (name == "extraMetadata") {
        changed |= field->is_object() && field->erase(kJobLiteralsKey) > 0;
        continue;
      }
      if ((name == "minEventTime" || name == "maxEventTime") && field->is_number()) {
        *field = nullptr;
        changed = true;
      }
      lost_files |= DropGone(name, *field);
      changed |= Scrub(*field);
    }
    if (lost_files && record.contains("partitionToWriteStats")) {
      record["extraMetadata"][kErasedKey] = "true";
    }
    return changed || lost_files;
  }

  /// The same for a file of either encoding. Empty if it stays as it is.
  Result<std::optional<std::string>> ScrubContent(std::string_view content) const {
    const bool is_avro = content.starts_with("Obj\x01");
    if (!is_avro && !content.starts_with('{')) return std::nullopt;
    PARKA_ASSIGN(Json record, DecodeModel(content));
    if (!Scrub(record)) return std::nullopt;
    if (!is_avro) return record.dump(2);
    PARKA_ASSIGN(const auto reader, AvroBlockReader::Open(std::make_shared<arrow::io::BufferReader>(
                                        std::make_shared<arrow::Buffer>(content))));
    return EncodeAvroFile(*reader.schema(), record);
  }

  /// The same for an archive from before version 8.
  Result<std::optional<std::string>> ScrubArchive(std::string_view content) const {
    arrow::io::BufferReader file(std::make_shared<arrow::Buffer>(content));
    PARKA_ASSIGN(const std::vector<LogBlock> blocks, ScanLogFile(file));
    PARKA_ASSIGN(const auto out, arrow::io::BufferOutputStream::Create());
    bool changed = false;
    for (const LogBlock& block : blocks) {
      // No reader takes a torn block, and nothing tells what it holds.
      changed |= block.type != LogBlockType::kAvroData;
      if (block.type != LogBlockType::kAvroData) continue;
      PARKA_ASSIGN(const AvroSchemaPtr schema, ParseAvroSchema(block.header(LogHeader::kSchema)));
      std::string records;
      int32_t count = 0;
      PARKA_TRY(VisitAvroRecords(file, block, 8 << 20, [&](auto chunk) {
        for (const std::string_view bytes : chunk) {
          PARKA_ASSIGN(Json entry, DecodeAvroDatum(*schema, bytes));
          const bool differs = Scrub(entry);
          PARKA_ASSIGN(const std::string record,
                       differs ? EncodeAvroDatum(*schema, entry) : std::string(bytes));
          AppendBigEndian<int32_t>(static_cast<int32_t>(record.size()), records);
          records += record;
          changed |= differs;
          ++count;
        }
        return Status::OK();
      }));
      const std::string prefix = AvroBlockPrefix(count);
      PARKA_TRY(WriteLogBlock(*out, block.type, block.headers,
                              std::array<std::string_view, 2>{prefix, records}));
    }
    if (!changed) return std::nullopt;
    PARKA_ASSIGN(const BufferPtr rewritten, out->Finish());
    return rewritten->ToString();
  }

 private:
  bool IsGone(const Json& partition) const {
    return partition.is_string() && !remaining_.contains(partition.get<std::string>());
  }

  bool DropGone(std::string_view name, Json& field) const {
    if (!field.is_structured()) return false;
    const size_t size = field.size();
    for (auto item = field.begin(); item != field.end();) {
      bool is_gone = false;
      if (field.is_array()) {
        // A clustering's groups never span partitions.
        const Json& slices = Child(*item, "slices");
        const Json& named = slices.is_array() && !slices.empty() ? slices[0] : *item;
        is_gone = IsGone(std::ranges::count(kListsOfPartitions, name) > 0
                             ? named
                             : Child(named, "partitionPath"));
      } else if (name == "fileIdAndRelativePaths" && item->is_string()) {
        is_gone = IsGone(ParentPath(item->get<std::string>()));
      } else {
        is_gone = std::ranges::count(kMapsByPartition, name) > 0 && IsGone(item.key());
      }
      item = is_gone ? field.erase(item) : std::next(item);
    }
    return field.size() < size;
  }

  const std::set<std::string>& remaining_;
};

}  // namespace

Status ScrubTimeline(const MetaClient& meta, const std::set<std::string>& remaining) {
  const RecordScrubber scrubber(remaining);
  Storage& storage = meta.storage();
  const TableConfig& config = meta.config();
  // Hudi 0.x keeps copies of plans in .aux, and an upgrade leaves the old archive where it was.
  const std::set<std::string> folders = {config.timeline_folder, config.history_folder,
                                         ".hoodie/.aux", ".hoodie/archived"};
  std::vector<std::string> paths;
  for (const std::string& folder : folders) {
    PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(folder));
    for (const FileInfo& file : files) {
      const bool holds_instants =
          ParseInstantFileName(file.name) || file.name.starts_with(".commits_.archive.");
      if (holds_instants && file.size > 0) paths.push_back(JoinPath(folder, file.name));
    }
  }
  PARKA_TRY(meta.runtime().RunStage("rewriting the timeline", paths.size(), [&](size_t i) {
    PARKA_ASSIGN(const VersionedFile file, storage.Read(paths[i]));
    PARKA_ASSIGN(const auto scrubbed,
                 InFile(BaseName(paths[i]).starts_with('.') ? scrubber.ScrubArchive(file.content)
                                                            : scrubber.ScrubContent(file.content),
                        storage.PathOf(paths[i])));
    return scrubbed ? storage.Put(paths[i], *scrubbed, Durability::kSynced) : Status::OK();
  }));
  if (!config.version.has_lsm_history()) return Status::OK();
  return RewriteHistory(meta,
                        [&](std::string_view content) { return scrubber.ScrubContent(content); });
}

}  // namespace parka
