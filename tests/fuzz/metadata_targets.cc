#include <arrow/io/memory.h>

#include "format/bytes.h"
#include "format/hudi/hfile.h"
#include "format/hudi/hfile_layout.h"
#include "fuzz/targets.h"
#include "metadata/records.h"

namespace parka::fuzz {
namespace {

// An input leaves out the zeros that fill most of the trailer.
constexpr size_t kTrailerPadding = hfile::kTrailerBytes - 128;

std::vector<std::string> HFileSeeds() {
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  HFileWriter writer(*out, 40);
  for (const char* key : {"a", "key", "key2", "z"}) Require(writer.Add(key, "value").ok());
  Require(writer.Finish({{"schema", "{}"}}, {{"bloomFilter", "bits"}}).ok());
  std::string file = out->Finish().ValueOrDie()->ToString();
  file.erase(file.size() - 4 - kTrailerPadding, kTrailerPadding);
  // Without checksums, mutations reach what the blocks hold.
  constexpr size_t kChecksumTypeAt = 24;
  std::string unchecked = file;
  for (const std::string_view magic :
       {hfile::kDataMagic, hfile::kMetaMagic, hfile::kRootIndexMagic, hfile::kInfoMagic}) {
    for (size_t at = file.find(magic); at != std::string::npos; at = file.find(magic, at + 1)) {
      unchecked[at + kChecksumTypeAt] = 0;
    }
  }
  return {file, unchecked};
}

void RunHFile(std::string_view input) {
  std::string file(input);
  if (file.size() >= 4) file.insert(file.size() - 4, kTrailerPadding, '\0');
  const auto reader = HFileReader::Open(test::FileOf(file), 0, std::ssize(file));
  if (!reader.ok()) return;
  for (const std::string_view start : {"", "key"}) {
    HFileCursor cursor(*reader);
    Status status = cursor.Seek(start);
    if (status.ok() && cursor.valid()) Require(cursor.key() >= start);
    while (status.ok() && cursor.valid()) status = cursor.Next();
  }
}

std::vector<std::string> MetadataSeeds() {
  const ColumnStats stats{"file", "column", {BoundType::kLong, 4}, {int64_t{1}, int64_t{9}, 5, 1}};
  std::vector<std::string> seeds = {
      EncodeFileList({{"a", 1}, {"b", kRemovedFile}}), EncodeColumnStats(stats),
      EncodeBloomFilter({"SIMPLE", "1", "AAAA"}), EncodeSecondaryEntry(),
      EncodeRecordLocation({"p", "8c63142f-1b5e-464d-847c-135feeaf6404-0"}, 1)};
  for (std::string& seed : seeds) {
    Require(RecordLayout().Store(std::exchange(seed, ""), seed).ok());
  }
  return seeds;
}

void RunRecords(std::string_view input) {
  for (const auto release : {RecordLayout::kHudi011, RecordLayout::kHudi014, RecordLayout::kHudi10,
                             RecordLayout::kHudi11}) {
    std::string scratch;
    const auto body = RecordLayout{.release = release}.BodyOf(input, scratch);
    if (!body.ok()) continue;
    std::string merged;
    std::ignore = MergeBodies(std::array{*body, *body}, merged);
    std::ignore = DecodeBloomFilter(*body);
    std::ignore = RecordLayout{.release = release}.Store(*body, merged);
    if (const auto files = DecodeFileList(*body); files.ok()) {
      Require(DecodeFileList(EncodeFileList(*files)) == *files);
    }
    if (const auto stats = DecodeColumnStats(*body); stats.ok()) {
      Require(DecodeColumnStats(EncodeColumnStats(*stats)).ok());
    }
    if (const auto group = DecodeRecordLocation(*body); group.ok()) {
      Require(DecodeRecordLocation(EncodeRecordLocation(*group, 0)) == *group);
    }
  }
}

}  // namespace

std::span<const Target> MetadataTargets() {
  static constexpr Target kTargets[] = {{"hfile", RunHFile, HFileSeeds},
                                        {"metadata_records", RunRecords, MetadataSeeds}};
  return kTargets;
}

}  // namespace parka::fuzz
