#include "timeline/partition_listing.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include <algorithm>

#include "format/hudi/properties.h"
#include "format/parquet/parquet_writer.h"
#include "storage/parallel_io.h"
#include "timeline/file_names.h"
#include "timeline/table_folder.h"

namespace parka {
namespace {

// Another table inside this one is passed by, unless that would hide this one's rows.
Status CheckIsNoPartition(Storage& storage, const std::string& folder,
                          const std::vector<FileInfo>& files) {
  if (std::ranges::count(files, kPartitionMetadataName, &FileInfo::name) == 0) return Status::OK();
  PARKA_ASSIGN(const VersionedFile marker, storage.Read(JoinPath(folder, kPartitionMetadataName)));
  const StringMap properties = ParseProperties(marker.content).ValueOr(StringMap());
  if (Lookup(properties, "partitionDepth") == "0") return Status::OK();
  return Invalid("{} is both a partition of {} and a table of its own; move that table away",
                 storage.PathOf(folder), storage.root());
}

Result<std::string> ParquetWithoutRows(const StringMap& footer) {
  PARKA_ASSIGN(const auto encoder,
               ColumnEncoder::Make(arrow::schema({arrow::field("dummyint", arrow::int64())}), {}));
  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create());
  PARKA_TRY(ParquetWriter(encoder, sink).WriteFooter(footer));
  PARKA_ASSIGN(const BufferPtr bytes, sink->Finish());
  return bytes->ToString();
}

}  // namespace

bool IsPartition(const std::vector<FileInfo>& files) {
  return std::ranges::any_of(
      files, [](const FileInfo& file) { return file.name.starts_with(kPartitionMetadataName); });
}

Result<PartitionListing> ListPartitions(Storage& storage, const Runtime& runtime,
                                        const std::string& folder, const PartitionFilter& keep,
                                        const FolderLister& list) {
  PartitionListing partitions;
  for (std::vector<std::string> level = {folder}; !level.empty();) {
    std::vector<std::vector<FileInfo>> listed(level.size());
    PARKA_TRY(ForEachRequest(storage, runtime, level.size(), [&](size_t i) {
      return (list ? list(level[i]) : storage.List(level[i])).Value(&listed[i]);
    }));
    std::vector<std::string> next;
    for (size_t i = 0; i < level.size(); ++i) {
      if (!level[i].empty() && IsTableRoot(listed[i])) {
        PARKA_TRY(CheckIsNoPartition(storage, level[i], listed[i]));
        continue;
      }
      for (const FileInfo& file : listed[i]) {
        if (!file.is_folder || file.name == ".hoodie") continue;
        std::string child = JoinPath(level[i], file.name);
        if (!keep || keep(child)) next.push_back(std::move(child));
      }
      if (IsPartition(listed[i])) partitions[level[i]] = std::move(listed[i]);
    }
    level = std::move(next);
  }
  return partitions;
}

std::string PartitionMetadataName(bool in_base_format) {
  return std::string(kPartitionMetadataName) + (in_base_format ? ".parquet" : "");
}

Status CreatePartition(Storage& storage, const std::string& partition, const std::string& instant,
                       bool in_base_format) {
  const auto depth = partition.empty() ? 0 : std::ranges::count(partition, '/') + 1;
  const StringMap entries = {{"commitTime", instant}, {"partitionDepth", std::to_string(depth)}};
  const std::string path = JoinPath(partition, PartitionMetadataName(in_base_format));
  std::string content = FormatProperties(entries, "partition metadata");
  if (in_base_format) {
    PARKA_ASSIGN(content, ParquetWithoutRows(entries));
  }
  const Status status = storage.PutIfAbsent(path, content, Durability::kSynced).status();
  return Is(status, ErrorKind::kAlreadyExists) ? Status::OK() : status;
}

}  // namespace parka
