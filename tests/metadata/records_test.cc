#include "metadata/records.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include "format/hudi/hfile.h"
#include "locate/buckets.h"
#include "metadata/column_ranges.h"
#include "metadata/keys.h"
#include "support/check.h"

namespace parka::test {
namespace {

Result<HFileReaderPtr> OpenHFile(const std::string& bytes) {
  return HFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(bytes)), 0,
      std::ssize(bytes));
}

std::string HFileOf(const StringMap& entries) {
  const auto out = Must(arrow::io::BufferOutputStream::Create());
  HFileWriter writer(*out, /*block_bytes=*/100);
  for (const auto& [key, value] : entries) Must(writer.Add(key, value));
  Must(writer.Finish({{"schema", "{}"}}, {{"bloomFilter", "text"}}));
  return Must(out->Finish())->ToString();
}

Result<StringMap> EntriesOf(const std::string& bytes) {
  PARKA_ASSIGN(const HFileReaderPtr file, OpenHFile(bytes));
  StringMap entries;
  HFileCursor cursor(file);
  PARKA_TRY(cursor.Seek(""));
  while (cursor.valid()) {
    entries.emplace(cursor.key(), cursor.value());
    PARKA_TRY(cursor.Next());
  }
  return entries;
}

TEST(HFile, SeeksToEveryKeyAndGap) {
  StringMap entries = {{"é", "1"}, {"\uFF21", "2"}, {"\U0001F680", std::string(40'000, 'v')}};
  // Index keys of one, two and three length bytes.
  for (int i = 0; i < 300; i += 2) entries[fmt::format("{:03}{:{}}", i, "", i)] = std::to_string(i);
  const std::string bytes = HFileOf(entries);
  EXPECT_EQ(Must(EntriesOf(bytes)), entries);
  const HFileReaderPtr file = Must(OpenHFile(bytes));
  EXPECT_EQ(file->entries(), std::ssize(entries));
  EXPECT_EQ(bytes.substr(bytes.find("METABLKc") + 33, 4), "text");
  HFileCursor moving(file);
  for (int i = 0; i < 302; ++i) {
    const std::string key = fmt::format("{:03}", i);
    HFileCursor fresh(file);
    for (HFileCursor* cursor : {&moving, &fresh}) {
      Must(cursor->Seek(key));
      ASSERT_EQ(cursor->key(), entries.lower_bound(key)->first);
    }
  }
  Must(moving.Seek("\xff"));
  EXPECT_FALSE(moving.valid());
  EXPECT_THAT(Must(EntriesOf(HFileOf({}))), testing::IsEmpty());
}

TEST(HFile, RefusesKeysOutOfOrderOrTooLong) {
  arrow::io::MockOutputStream out;
  HFileWriter writer(out);
  Must(writer.Add("b", ""));
  EXPECT_TRUE(Fails(writer.Add("a", ""), ErrorKind::kInvalid, {"out of order"}));
  EXPECT_TRUE(Fails(writer.Add(std::string(40'000, 'c'), ""), ErrorKind::kInvalid, {"32767"}));
}

TEST(HFile, NoticesAnyChangedByteOfItsBlocks) {
  const StringMap entries = {{"a", std::string(120, '1')}, {"b", "2"}};
  const std::string bytes = HFileOf(entries);
  for (size_t at = 0; at < bytes.size() - 4096; ++at) {
    std::string damaged = bytes;
    damaged[at] ^= 0x40;
    const auto found = EntriesOf(damaged);
    if (found.ok()) ASSERT_EQ(*found, entries) << at;
    ASSERT_FALSE(EntriesOf(bytes.substr(0, at)).ok());
  }
}

TEST(MetadataKeys, AreHudis) {
  EXPECT_EQ(ColumnId("amount"), "kIkwFCiqBoI=");
  EXPECT_EQ(PartitionId("region=us"), "431THTTwO5Q=");
  EXPECT_EQ(PartitionId(""), "FXThHwelITM=");
  EXPECT_EQ(FileNameId("3e93c8a9-fda0-4e8a-91dc-b4ade7dab76d-0_1-27-53_20260307162557587.parquet"),
            "F01d3NbdD9QcFpSCtykrRA==");
  EXPECT_EQ(FileGroupOf("TXN-001", 10), 8);
  EXPECT_EQ(FileGroupOf("polygenelubricants", 10), 8);
  EXPECT_EQ(JavaStringHash("é\U0001F600"), 1996812);
  const std::string partition = "region=us";
  EXPECT_EQ(FileIdPrefix("record_index", &partition), "record-index-region%3Dus-");

  std::string key;
  AppendSecondaryPart("a$b\\", key);
  AppendSecondaryPart("k$", key += '$');
  EXPECT_EQ(SecondaryPrefixOf(key), R"(a\$b\\$)");
  EXPECT_EQ(RecordKeyOfSecondary(key), "k$");
}

TEST(Buckets, AreHudis) {
  EXPECT_EQ(BucketSpec{256}.BucketOf("1"), 80);
  EXPECT_EQ(BucketSpec{256}.BucketOf("TXN-001"), 77);
  EXPECT_EQ((BucketSpec{256, {"id"}}.BucketOf("id:1")), 177);
  EXPECT_EQ((BucketSpec{256, {"id", "region"}}.BucketOf("id:1,region:us")), 78);
  EXPECT_EQ((BucketSpec{256, {"region"}}.BucketOf("id:1,region:us")), 189);
  EXPECT_EQ(BucketSpec{256}.BucketOf("id:1,region:__null__"), 176);
  EXPECT_EQ(BucketSpec{256}.BucketOf("é\U0001F600"), 43);
  for (const std::string code : {"7:30", "a,b", "a,,b"}) {
    EXPECT_EQ((BucketSpec{256, {"code"}}.BucketOf("maker:Oak, Ltd,code:" + code)),
              BucketSpec{256}.BucketOf(code));
  }
}

std::string Merged(const std::vector<std::string>& bodies) {
  std::string scratch;
  return std::string(
      Must(MergeBodies(std::vector<std::string_view>(bodies.begin(), bodies.end()), scratch)));
}

TEST(MetadataRecords, FileListsMergeByEntry) {
  EXPECT_EQ(EncodeFileList({{"region=us", 0}}, true),
            std::string("\2\2\2\x12region=us\0\0\0\0\0\0\0", 20));
  const std::string merged =
      Merged({EncodeFileList({{"a", 5}, {"b", 1}}),
              EncodeFileList({{"a", 3}, {"b", kRemovedFile}, {"c", kRemovedFile}})});
  EXPECT_EQ(Must(DecodeFileList(merged)), (FileSizes{{"a", 5}}));
}

TEST(MetadataRecords, StatisticsWidenUnlessTight) {
  const auto stats = [](const char* values, bool tight) {
    const TypePtr type = arrow::decimal128(15, 2);
    ColumnStats made = StatsOf("f", "c", RangeOf(*ArrayOf(type, values)), *type, 2);
    made.tight = tight;
    return EncodeColumnStats(made);
  };
  const std::string first = stats(R"(["89.99", null])", true);
  EXPECT_THAT(first, testing::HasSubstr("\x23\x27"));
  const ColumnRange wide =
      Must(DecodeColumnStats(Merged({first, stats(R"(["-2.00"])", false)}))).range;
  EXPECT_TRUE(wide.min == Bound(__int128_t{-200}) && wide.max == Bound(__int128_t{8999}));
  EXPECT_EQ(std::pair(wide.values, wide.nulls), std::pair(3L, 1L));
  EXPECT_EQ(Merged({stats(R"(["1.00"])", true), first}), first);
}

TEST(MetadataRecords, LocationsKeepAnyFileId) {
  for (const char* id :
       {"3e93c8a9-fda0-4e8a-91dc-b4ade7dab76d-0", "short", "",
        "3E93C8A9-fda0-4e8a-91dc-b4ade7dab76d-0", "3e93c8a9-fda0-4e8a-91dc-b4ade7dab76d-007"}) {
    EXPECT_EQ(Must(DecodeRecordLocation(EncodeRecordLocation({"p", id}, 1))).file_id, id);
  }
}

TEST(MetadataRecords, BoundsThatHudiTookFromAFooterAreDoubted) {
  ColumnStats zeros = StatsOf("f", "c", {0.0, 0.0, 3, 0}, *arrow::float64(), 2);
  EXPECT_TRUE(DependableBounds({&zeros, 1}, arrow::float64()).max);
  zeros.stored_bytes = 100;
  EXPECT_FALSE(DependableBounds({&zeros, 1}, arrow::float64()).max);
  ColumnStats nulls = StatsOf("f", "c", {.values = 3, .nulls = 3}, *arrow::utf8(), 2);
  EXPECT_FALSE(DependableBounds({&nulls, 1}, arrow::utf8()).may_have_values);
  nulls.stored_bytes = 100;
  EXPECT_TRUE(DependableBounds({&nulls, 1}, arrow::utf8()).may_have_values);
}

}  // namespace
}  // namespace parka::test
