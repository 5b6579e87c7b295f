#include "timeline/commit_metadata.h"

#include "timeline/model.h"

namespace parka {
namespace {

WriteStat DecodeWriteStat(const Json& record) {
  WriteStat stat{.group = {"", TextOf(record, "fileId")},
                 .path = TextOf(record, "path"),
                 .prev_commit = TextOf(record, "prevCommit"),
                 .prev_base_file = TextOf(record, "prevBaseFile"),
                 .writes = NumberOf(record, "numWrites"),
                 .inserts = NumberOf(record, "numInserts"),
                 .updates = NumberOf(record, "numUpdateWrites"),
                 .deletes = NumberOf(record, "numDeletes"),
                 .write_bytes = NumberOf(record, "totalWriteBytes"),
                 .file_size = NumberOf(record, "fileSizeInBytes"),
                 .log_version = NumberOf(record, "logVersion"),
                 .log_offset = NumberOf(record, "logOffset"),
                 .base_file = TextOf(record, "baseFile"),
                 .log_files = TextsOf(Child(record, "logFiles"))};
  const Json& cdc = Child(record, "cdcStats");
  for (const auto& entry : cdc.items()) stat.cdc_files[entry.key()] = NumberOf(cdc, entry.key());
  return stat;
}

Json EncodeWriteStat(const WriteStat& stat) {
  Json record = {
      {"fileId", stat.group.file_id},
      {"partitionPath", stat.group.partition},
      {"path", stat.path.empty() ? Json() : Json(stat.path)},
      {"prevCommit", stat.prev_commit},
      {"numWrites", stat.writes},
      {"numInserts", stat.inserts},
      {"numUpdateWrites", stat.updates},
      {"numDeletes", stat.deletes},
      {"totalWriteBytes", stat.write_bytes},
      {"fileSizeInBytes", stat.file_size},
      {"runtimeStats", {{"totalScanTime", 0}, {"totalCreateTime", 0}, {"totalUpsertTime", 0}}}};
  // Hudi unboxes these, so they must not be null.
  for (const char* counter :
       {"totalWriteErrors", "totalLogRecords", "totalLogFilesCompacted", "totalLogSizeCompacted",
        "totalUpdatedRecordsCompacted", "totalLogBlocks", "totalCorruptLogBlock",
        "totalRollbackBlocks", "totalLogReadTimeMs"}) {
    record[counter] = 0;
  }
  if (!stat.prev_base_file.empty()) record["prevBaseFile"] = stat.prev_base_file;
  if (!stat.cdc_files.empty()) record["cdcStats"] = stat.cdc_files;
  if (stat.is_log()) {
    record["logVersion"] = stat.log_version;
    record["logOffset"] = stat.log_offset;
    record["baseFile"] = stat.base_file;
    record["logFiles"] = stat.log_files;
  }
  return record;
}

}  // namespace

bool CommitMetadata::changes_rows() const {
  return operation != "COMPACT" && operation != "CLUSTER" && operation != "LOG_COMPACT" &&
         operation != "INDEX";
}

Result<CommitMetadata> DecodeCommitMetadata(std::string_view content) {
  std::vector<WriteStat> decoded;
  const auto take = [&](const Json& stat) {
    decoded.push_back(DecodeWriteStat(stat));
    return decoded.size() - 1;
  };
  PARKA_ASSIGN(const Json record, DecodeModel(content, "WriteStat", take));
  if (!content.empty() && !record.contains("partitionToWriteStats")) {
    return Corrupt("it holds no commit metadata");
  }
  CommitMetadata metadata{.operation = TextOf(record, "operationType"),
                          .extra = TextMapOf(Child(record, "extraMetadata"))};
  for (const auto& [partition, stats] : Child(record, "partitionToWriteStats").items()) {
    for (const Json& stat : stats) {
      const size_t index = stat.is_number_unsigned() ? stat.get<size_t>() : take(stat);
      if (index >= decoded.size()) return Corrupt("a write stat is no record");
      decoded[index].group.partition = partition;
    }
  }
  metadata.stats = std::move(decoded);
  for (const auto& [partition, ids] : Child(record, "partitionToReplaceFileIds").items()) {
    for (std::string& id : TextsOf(ids)) metadata.replaced.push_back({partition, std::move(id)});
  }
  return metadata;
}

Result<std::string> EncodeCommitMetadata(const CommitMetadata& metadata, Action action,
                                         TableVersion version) {
  Json record = {{"partitionToWriteStats", Json::object()},
                 {"compacted", action == Action::kCompaction},
                 {"extraMetadata", metadata.extra},
                 {"operationType", metadata.operation}};
  record["extraMetadata"]["parka.writer"] = "parka " PARKA_VERSION;
  for (const WriteStat& stat : metadata.stats) {
    Json encoded = EncodeWriteStat(stat);
    if (version.has_avro_commits()) {
      PARKA_ASSIGN(encoded, PackModel("WriteStat", encoded));
    }
    record["partitionToWriteStats"][stat.group.partition].push_back(std::move(encoded));
  }
  const bool replaces = CompletedAction(action) == Action::kReplaceCommit;
  if (replaces) {
    Json& replaced = record["partitionToReplaceFileIds"] = Json::object();
    for (const FileGroupId& group : metadata.replaced) {
      replaced[group.partition].push_back(group.file_id);
    }
  }
  if (!version.has_avro_commits()) return record.dump(2);
  return EncodeModel(replaces ? "ReplaceCommitMetadata" : "CommitMetadata", record);
}

}  // namespace parka
