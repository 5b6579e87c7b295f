// Empties, cuts and removes each file of the metadata table in turn.

#include <arrow/api.h>

#include <filesystem>
#include "support/test_table.h"

namespace parka::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

enum class Harm { kEmpty, kCut, kRemove };

void Inflict(Harm harm, const std::string& path) {
  if (harm == Harm::kRemove) {
    fs::remove(path);
  } else {
    fs::resize_file(path, harm == Harm::kCut ? fs::file_size(path) / 2 : 0);
  }
}

Lines MetadataFiles(const TestTable& table) {
  Lines paths;
  for (const auto& file : fs::recursive_directory_iterator(table.path + "/.hoodie/metadata")) {
    if (file.is_regular_file() && file.file_size() > 0) {
      paths.push_back(file.path().string().substr(table.path.size()));
    }
  }
  std::ranges::sort(paths);
  return paths;
}

SettingMap SettingsForDamage() {
  return {{"hoodie.metadata.index.column.stats.enable", "true"},
          {"hoodie.metadata.index.partition.stats.enable", "true"},
          {"hoodie.metadata.index.bloom.filter.enable", "true"},
          {"hoodie.metadata.record.index.enable", "true"},
          {"hoodie.metadata.record.index.min.filegroup.count", "3"},
          {"hoodie.parquet.small.file.limit", "0"}};
}

class DamagedIndexes : public testing::TestWithParam<Shape> {};

TEST_P(DamagedIndexes, HideNoRowAndTheNextWriteMendsThem) {
  TestTable start(GetParam(), SettingsForDamage());
  start.Upsert(R"([[1,"a",1,"x"],[4,"a",1,"x"]])");
  if (GetParam().version > 6) Must(start.Open().CreateIndex("by_note", {"note"}));
  start.Upsert(R"([[3,"b",1,"y"]])", {{"hoodie.metadata.compact.max.delta.commits", "1"}});
  start.Upsert(R"([[2,"c",1,"z"],[1,"a",2,"w"]])");
  TestTable table(GetParam(), SettingsForDamage());
  table.host = start.host;

  int turn = 0;
  for (const std::string& path : MetadataFiles(start)) {
    ++turn;
    for (const Harm harm : {Harm::kEmpty, Harm::kCut, Harm::kRemove}) {
      if (!IsLongRun() && turn % 3 != static_cast<int>(harm)) continue;
      SCOPED_TRACE(fmt::format("harm {} to {}", static_cast<int>(harm), path));
      table.CopyFrom(start);
      Inflict(harm, table.path + path);
      ASSERT_THAT(table.Rows(), ElementsAre("1 a 2 w", "2 c 1 z", "3 b 1 y", "4 a 1 x"));
      ASSERT_EQ(table.Rows({.where = "id in (1, 2, 3, 4)"}).size(), 4);
      ASSERT_EQ(table.Rows({.where = "note in ('w', 'x', 'y', 'z')"}).size(), 4);
      ASSERT_THAT(table.Rows({.where = "v > 1"}), ElementsAre("1 a 2 w"));
      const char* rows = R"([[1,"a",3,"n"],[2,"c",3,"n"],[3,"b",3,"n"],[4,"a",3,"n"]])";
      ASSERT_EQ(table.Upsert(rows).updated, 4);
      ASSERT_THAT(table.Rows({.where = "note = 'n'"}),
                  ElementsAre("1 a 3 n", "2 c 3 n", "3 b 3 n", "4 a 3 n"));
      ASSERT_THAT(table.Faults(), IsEmpty());
    }
  }
}

TEST_P(DamagedIndexes, AnEmptyFileGroupIsMissedToo) {
  TestTable table(GetParam());
  table.Upsert(R"([[2,"a",1,"x"]])");
  // Of three groups, key 2 falls in the last and key 1 in the second.
  table.Delete(R"([[2,"a",2,null]])");
  table.Upsert(R"([[1,"a",1,"x"]])");
  Must(table.Open(SettingsForDamage()).CreateIndex("record_index", {}));
  for (const std::string& path : MetadataFiles(table)) {
    if (path.find("record-index-0002") != std::string::npos) fs::remove(table.path + path);
  }
  EXPECT_THAT(table.Faults(), Contains(HasSubstr("record-index-0002")));
  EXPECT_THAT(table.Rows({.where = "id = 1"}), ElementsAre("1 a 1 x"));
  EXPECT_EQ(table.Upsert(R"([[1,"a",2,"y"]])").updated, 1);
  EXPECT_THAT(*table.warnings, Contains(HasSubstr("building the metadata table anew")));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(DamagedIndexes, TheLogsOfAnUndoneFirstWriteAreNotMissed) {
  TestTable table(GetParam(), {{"hoodie.clean.commits.retained", "2"}});
  for (int count = 0; count < 4; ++count) {
    table.Upsert(R"([[1,"a",1,"x"]])", {{"hoodie.metadata.enable", "false"}});
  }
  const WriteResult first =
      table.Upsert(R"([[1,"a",2,"y"]])", {{"hoodie.metadata.enable", "true"}});
  Must(table.Open().Clean());
  Must(table.Open().Rollback(first.instant));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(DamagedIndexes, TheirOwnPropertiesAreNamedAndMended) {
  const std::string path = "/.hoodie/metadata/.hoodie/hoodie.properties";
  TestTable table(GetParam());
  table.Upsert(R"([[1,"a",1,"x"]])");
  const std::string whole = ReadFile(table.path + path);
  // The checksum and the name that it covers both survive this cut.
  const std::string cut = whole.substr(0, whole.find("hoodie.table.type"));
  for (const auto& left : {std::optional<std::string>(), {""}, {whole.substr(0, 99)}, {cut}}) {
    left ? WriteFile(table.path + path, *left) : void(fs::remove(table.path + path));
    EXPECT_THAT(table.Faults(), Contains(HasSubstr(path)));
    EXPECT_THAT(table.Rows({.where = "id = 1"}), ElementsAre("1 a 1 x"));
    table.warnings->clear();
    EXPECT_EQ(table.Upsert(R"([[1,"a",1,"x"]])").updated, 1);
    EXPECT_THAT(*table.warnings, Contains(HasSubstr(path)));
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, DamagedIndexes,
                         testing::ValuesIn(IsLongRun() ? AllShapes() : std::vector{kCow9, kMor6}),
                         testing::PrintToStringParamName());

TEST(LostDefinitions, HideNoRowAndAreNamedWhereTheyCannotBeGuessed) {
  for (const Harm harm : {Harm::kEmpty, Harm::kCut, Harm::kRemove}) {
    TestTable table(kCow9, {{"hoodie.metadata.record.level.index.enable", "true"}});
    table.Upsert(R"([[1,"a",1,"x"],[2,"b",1,"x"]])");
    Inflict(harm, table.path + "/.hoodie/.index_defs/index.json");
    EXPECT_THAT(table.Faults(), Contains(HasSubstr("index.json")));
    EXPECT_THAT(table.Rows({.where = "id = 2"}), ElementsAre("2 b 1 x"));
    EXPECT_EQ(table.Upsert(R"([[2,"b",2,"y"]])").updated, 1);
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
  TestTable table(kCow9);
  table.Upsert(R"([[1,"a",1,"x"]])");
  Must(table.Open().CreateIndex("by_note", {"note"}));
  Inflict(Harm::kRemove, table.path + "/.hoodie/.index_defs/index.json");
  EXPECT_TRUE(Fails(table.Open().Upsert(table.Of(R"([[1,"a",2,"y"]])")), ErrorKind::kCorrupt,
                    {"index.json", "--drop secondary_index_by_note"}));
  Must(table.Open().DropIndex("by_note"));
  EXPECT_EQ(table.Upsert(R"([[1,"a",2,"y"]])").updated, 1);
  EXPECT_THAT(table.Faults(), IsEmpty());
}

}  // namespace
}  // namespace parka::test
