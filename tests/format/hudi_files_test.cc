// Decodes the files of tables that Hudi wrote, and checks that encoding gives their bytes back.

#include <arrow/api.h>
#include <parquet/arrow/reader.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "format/avro/avro_blocks.h"
#include "format/avro/avro_datum.h"
#include "format/avro/avro_decoder.h"
#include "format/avro/avro_encoder.h"
#include "format/bytes.h"
#include "format/hudi/bloom_filter.h"
#include "format/hudi/delete_block.h"
#include "format/hudi/log_block.h"
#include "format/hudi/properties.h"
#include "support/check.h"

namespace parka::test {
namespace {

class HudiFiles : public testing::Test {
 protected:
  static constexpr const char* kTables = "../shared/tables";

  void SetUp() override {
    if (!std::filesystem::exists(kTables)) GTEST_SKIP() << kTables << " is absent";
  }

  /// The files of all merge-on-read tables whose names hold `part`.
  static std::vector<std::string> Named(std::string_view part) {
    static const TempFolder folder;
    // NOLINTNEXTLINE(bugprone-command-processor): a fixed command, on the test's own folder.
    static const int status = std::system(
        fmt::format(
            "t=$PWD/{}; cd {} && for z in \"$t\"/mor_*.zip; do cmake -E tar xf \"$z\"; done",
            kTables, folder.path())
            .c_str());
    EXPECT_EQ(status, 0);
    std::vector<std::string> paths;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder.path())) {
      const std::string name = entry.path().filename();
      if (entry.is_regular_file() && name.find(part) != std::string::npos &&
          !name.starts_with("._") && !name.ends_with(".crc")) {
        paths.push_back(entry.path());
      }
    }
    return paths;
  }
};

std::string ReencodeDataBlock(arrow::io::RandomAccessFile& file, const LogBlock& block) {
  const auto schema = Must(ParseAvroSchema(block.header(LogHeader::kSchema)));
  const auto decoder = Must(AvroDecoder::CompileAll(schema));
  std::string framed;
  int32_t count = 0;
  Must(VisitAvroRecords(file, block, 1000, [&](auto records) {
    const BatchPtr batch = Must(decoder->Decode(records));
    Must(batch->ValidateFull());
    count += static_cast<int32_t>(records.size());
    return Must(AvroEncoder::Compile(schema))->AppendFramed(*batch, framed);
  }));
  return AvroBlockPrefix(count) + framed;
}

TEST_F(HudiFiles, LogBlocks) {
  std::set<LogBlockType> types;
  for (const auto& path : Named(".log.")) {
    SCOPED_TRACE(path);
    const std::string bytes = ReadFile(path);
    const auto file = FileOf(bytes);
    for (const LogBlock& block : Must(ScanLogFile(*file))) {
      types.insert(block.type);
      const std::string content = bytes.substr(block.content_offset, block.content_size);
      if (block.type == LogBlockType::kAvroData) {
        EXPECT_EQ(ReencodeDataBlock(*file, block), content);
      } else if (block.type == LogBlockType::kDelete) {
        const auto entries = Must(DecodeDeleteBlock(content, {arrow::int64()}));
        EXPECT_THAT(entries.unconditional, testing::Each(true));
        EXPECT_EQ(entries.keys->length(), std::ssize(entries.unconditional));
      }
    }
  }
  EXPECT_THAT(types, testing::IsSupersetOf({LogBlockType::kCommand, LogBlockType::kDelete,
                                            LogBlockType::kAvroData, LogBlockType::kHFileData}));
  EXPECT_FALSE(types.contains(LogBlockType::kTorn));
}

TEST_F(HudiFiles, Instants) {
  int checked = 0;
  for (const auto& path : Named("20")) {
    const std::string bytes = ReadFile(path);
    if (!bytes.starts_with("Obj\x01")) continue;
    const auto schema = Must(AvroBlockReader::Open(FileOf(bytes))).schema();
    const auto value = Must(DecodeAvroFile(bytes));
    EXPECT_EQ(Must(DecodeAvroFile(Must(EncodeAvroFile(*schema, value)))), value) << path;
    ++checked;
  }
  EXPECT_GT(checked, 50);
}

TEST_F(HudiFiles, Properties) {
  const auto paths = Named("hoodie.properties");
  EXPECT_FALSE(paths.empty());
  for (const auto& path : paths) {
    const std::string text = ReadFile(path);
    auto lines = SplitList(text, '\n');
    std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
    lines.emplace_back("#");
    EXPECT_THAT(SplitList(FormatProperties(Must(ParseProperties(text)), ""), '\n'),
                testing::UnorderedElementsAreArray(lines));
  }
}

TEST_F(HudiFiles, BloomFilters) {
  int checked = 0;
  for (const auto& path : Named(".parquet")) {
    const auto reader =
        Must(parquet::arrow::OpenFile(FileOf(ReadFile(path)), arrow::default_memory_pool()));
    const auto footer = reader->parquet_reader()->metadata()->key_value_metadata();
    if (!footer || !footer->Contains("org.apache.hudi.bloomfilter")) continue;
    std::shared_ptr<arrow::ChunkedArray> keys;
    Must(reader->ReadColumn(2, &keys));
    BloomFilter filter(60000, 1e-9);
    for (const auto& chunk : keys->chunks())
      filter.Add(static_cast<const arrow::StringArray&>(*chunk));
    EXPECT_TRUE(filter.Serialize() == Must(footer->Get("org.apache.hudi.bloomfilter"))) << path;
    ++checked;
  }
  EXPECT_GT(checked, 5);
}

}  // namespace
}  // namespace parka::test
