#include "timeline/history.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <map>

#include "format/avro/avro_datum.h"
#include "format/hudi/log_block.h"
#include "format/parquet/parquet_reader.h"
#include "timeline/model.h"

namespace parka {
namespace {

// The instants whose content is wanted.
struct TimeSpan {
  std::string first;
  std::string last;

  bool Holds(const std::string& time) const { return first <= time && time <= last; }
};

void VisitArchived(const ArchiveVisitor& visit, std::string_view requested,
                   std::string_view completed, std::string_view action_name,
                   std::string_view content) {
  if (const auto action = ParseAction(action_name)) {
    visit({.requested = std::string(requested),
           .completed = std::string(completed.empty() ? requested : completed),
           .action = *action,
           .state = State::kCompleted,
           .archived = true},
          content);
  }
}

Status ScanLsmHistory(Storage& storage, const std::string& folder, const TimeSpan& wanted,
                      const ArchiveVisitor& visit) {
  arrow::FieldVector fields = {arrow::field("instantTime", arrow::utf8()),
                               arrow::field("completionTime", arrow::utf8()),
                               arrow::field("action", arrow::utf8())};
  if (!wanted.last.empty()) fields.push_back(arrow::field("metadata", arrow::binary()));
  PARKA_ASSIGN(const HistoryManifest manifest, ReadHistoryManifest(storage, folder));
  for (const auto& [name, size] : manifest.files) {
    const auto bounds = SplitList(name, '_');
    if (!wanted.last.empty() && bounds.size() == 3 &&
        (wanted.last < bounds[0] || wanted.first > bounds[1])) {
      continue;
    }
    const std::string path = JoinPath(folder, name);
    PARKA_ASSIGN(const auto file, storage.Open(path, size));
    PARKA_ASSIGN(const auto reader, ParquetReader::Open(file, storage.PathOf(path)));
    PARKA_ASSIGN(const auto selection, reader->Select(arrow::schema(fields)));
    for (int group = 0; group < reader->row_groups(); ++group) {
      const ParquetReader::ReadLimits limits{.batch_rows = wanted.last.empty() ? 4096 : 16};
      PARKA_TRY(reader->Read(group, selection, limits, [&](const BatchPtr& batch) {
        const auto cell = [&](int column, int64_t row) {
          return static_cast<const arrow::BinaryArray&>(*batch->column(column)).GetView(row);
        };
        for (int64_t row = 0; row < batch->num_rows(); ++row) {
          VisitArchived(visit, cell(0, row), cell(1, row), cell(2, row),
                        wanted.last.empty() ? "" : cell(3, row));
        }
        return Status::OK();
      }));
    }
  }
  return Status::OK();
}

Status ScanArchiveLog(arrow::io::RandomAccessFile& file, const ArchiveEntryVisitor& visit) {
  PARKA_ASSIGN(const std::vector<LogBlock> blocks, ScanLogFile(file));
  for (const LogBlock& block : blocks) {
    if (block.type != LogBlockType::kAvroData) continue;
    PARKA_ASSIGN(const AvroSchemaPtr schema, ParseAvroSchema(block.header(LogHeader::kSchema)));
    PARKA_TRY(VisitAvroRecords(file, block, 8 << 20, [&](auto records) {
      for (const std::string_view bytes : records) {
        PARKA_ASSIGN(const Json entry, DecodeAvroDatum(*schema, bytes));
        PARKA_TRY(visit(entry));
      }
      return Status::OK();
    }));
  }
  return Status::OK();
}

Status ScanHistoryOnce(Storage& storage, const TableConfig& config, const TimeSpan& wanted,
                       const ArchiveVisitor& visit) {
  if (config.version.has_lsm_history()) {
    return ScanLsmHistory(storage, config.history_folder, wanted, visit);
  }
  return VisitArchiveEntries(storage, config.history_folder, [&](const Json& entry) {
    if (TextOf(entry, "actionState") != "COMPLETED") return Status::OK();
    const std::string requested = TextOf(entry, "commitTime");
    std::string content;
    for (const char* payload :
         {"hoodieCommitMetadata", "hoodieReplaceCommitMetadata", "hoodieRollbackMetadata"}) {
      if (wanted.Holds(requested) && Child(entry, payload).is_object()) {
        content = Child(entry, payload).dump();
      }
    }
    VisitArchived(visit, requested, TextOf(entry, "stateTransitionTime"),
                  TextOf(entry, "actionType"), content);
    return Status::OK();
  });
}

// An archiver may merge away the files of the manifest that was just read.
Status ScanHistory(Storage& storage, const TableConfig& config, const TimeSpan& wanted,
                   const ArchiveVisitor& visit) {
  const Status first = ScanHistoryOnce(storage, config, wanted, visit);
  return Is(first, ErrorKind::kNotFound) ? ScanHistoryOnce(storage, config, wanted, visit) : first;
}

}  // namespace

Status VisitArchiveEntries(Storage& storage, const std::string& folder,
                           const ArchiveEntryVisitor& visit) {
  PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(folder));
  for (const FileInfo& info : files) {
    if (!info.name.starts_with(".commits_.archive.")) continue;
    const std::string path = JoinPath(folder, info.name);
    PARKA_ASSIGN(const auto file, storage.Open(path, info.size));
    PARKA_TRY(InFile(ScanArchiveLog(*file, visit), storage.PathOf(path)));
  }
  return Status::OK();
}

Result<HistoryManifest> ReadHistoryManifest(Storage& storage, const std::string& folder,
                                            int64_t number) {
  if (number == 0) {
    PARKA_ASSIGN(const auto version, storage.ReadIfPresent(JoinPath(folder, "_version_")));
    if (version) number = ParseInt(Trim(version->content)).value_or(0);
  }
  if (number == 0) {
    PARKA_ASSIGN(const std::vector<FileInfo> files, storage.List(folder));
    for (const FileInfo& file : files) {
      if (!file.name.starts_with("manifest_")) continue;
      number = std::max(number, ParseInt(file.name.substr(9)).value_or(0));
    }
  }
  HistoryManifest manifest{number};
  if (number == 0) return manifest;
  const std::string path = fmt::format("{}/manifest_{}", folder, number);
  PARKA_ASSIGN(const VersionedFile file, storage.Read(path));
  PARKA_ASSIGN(const Json record, InFile(DecodeModel(file.content), storage.PathOf(path)));
  for (const Json& entry : Child(record, "files")) {
    manifest.files.emplace(BaseName(TextOf(entry, "fileName")), NumberOf(entry, "fileLen"));
  }
  return manifest;
}

Result<std::vector<Instant>> LoadHistory(Storage& storage, const TableConfig& config) {
  std::map<std::string, Instant> by_time;
  PARKA_TRY(ScanHistory(storage, config, {}, [&](const Instant& instant, std::string_view) {
    by_time[instant.requested] = instant;
  }));
  std::vector<Instant> instants;
  instants.reserve(by_time.size());
  for (auto& [time, instant] : by_time) instants.push_back(std::move(instant));
  return instants;
}

Status VisitHistory(Storage& storage, const TableConfig& config, const std::string& first,
                    const std::string& last, const ArchiveVisitor& visit) {
  const TimeSpan wanted{first, last};
  return ScanHistory(storage, config, wanted, [&](Instant instant, std::string_view content) {
    if (wanted.Holds(instant.requested)) visit(std::move(instant), content);
  });
}

Result<std::string> ReadArchivedContent(Storage& storage, const TableConfig& config,
                                        const std::string& requested) {
  std::optional<std::string> found;
  PARKA_TRY(VisitHistory(storage, config, requested, requested,
                         [&](const Instant&, std::string_view content) { found = content; }));
  if (!found) return NotFound("instant {} is not in the history of {}", requested, storage.root());
  return *std::move(found);
}

}  // namespace parka
