// The metadata table as users of a table meet it.

#include <arrow/api.h>

#include <random>

#include <fmt/ranges.h>
#include <filesystem>
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const SettingMap kEveryIndex = {{"hoodie.metadata.index.column.stats.enable", "true"},
                                {"hoodie.metadata.index.partition.stats.enable", "true"},
                                {"hoodie.metadata.index.bloom.filter.enable", "true"},
                                {"hoodie.metadata.record.index.enable", "true"},
                                {"hoodie.parquet.small.file.limit", "0"}};

Lines IndexStates(TestTable& table) {
  Lines states;
  for (const IndexInfo& index : Must(table.Open().Indexes())) {
    states.push_back(index.name + " " + index.state);
  }
  return states;
}

size_t OpenedBaseFiles(const Process& process) {
  std::set<std::string> paths;
  for (const StorageCall& call : process.storage->calls()) {
    if (call.operation == "Open" && call.path.ends_with(".parquet")) paths.insert(call.path);
  }
  return paths.size();
}

size_t FilesReadFor(TestTable& table, const std::string& where, const Lines& expected) {
  const Process process = table.Start();
  EXPECT_EQ(Must(SortedLines(process.table, {.columns = {"id"}, .where = where})), expected);
  for (const StorageCall& call : process.storage->calls()) {
    if (call.operation == "List") EXPECT_THAT(call.path, testing::StartsWith(".hoodie"));
  }
  return OpenedBaseFiles(process);
}

TEST(MetadataTable, IsOnByDefault) {
  for (const Shape shape : AllShapes()) {
    TestTable table(shape);
    table.Upsert(R"([[1,"a",1,"x"]])");
    EXPECT_EQ(IndexStates(table), shape.version == 6
                                      ? Lines{"files ready"}
                                      : (Lines{"column_stats ready", "files ready"}));
  }
  TestTable without(kCow9, {{"hoodie.metadata.enable", "false"}});
  without.Upsert(R"([[1,"a",1,"x"]])");
  EXPECT_THAT(IndexStates(without), IsEmpty());
  EXPECT_THAT(Must(without.Open().CreateIndex("by_note", {"note"})).items,
              ElementsAre("files", "record_index", "secondary_index_by_note"));
  without.Upsert(R"([[1,"a",2,"y"]])");
  EXPECT_THAT(without.Faults(), IsEmpty());
  EXPECT_TRUE(Fails(without.Open().DropIndex("record_index"), ErrorKind::kInvalid, {"by_note"}));
  Must(without.Open().DropIndex("all"));
  EXPECT_FALSE(std::filesystem::exists(without.path + "/.hoodie/metadata"));
}

TEST(MetadataTable, AnIndexThatCannotBeKeptBarsWritingUntilItIsDropped) {
  for (const Shape shape : {kMor9, kMor6}) {
    TestTable table(shape);
    table.Upsert(R"([[1,"a",1,"x"]])");
    const std::string path = table.path + "/.hoodie/hoodie.properties";
    WriteFile(path, ReadFile(path) + "hoodie.table.metadata.partitions=expr_index_day,files\n");
    const std::string name = "expr_index_day";
    EXPECT_TRUE(Fails(table.Open().Upsert(table.Of(R"([[1,"a",2,"y"]])")), ErrorKind::kUnsupported,
                      {"parka index", "--drop " + name}));
    EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
    Must(table.Open().DropIndex(name));
    EXPECT_EQ(table.Upsert(R"([[1,"a",2,"y"]])").updated, 1);
  }
}

class MetadataServices : public testing::TestWithParam<Shape> {};
INSTANTIATE_TEST_SUITE_P(Shapes, MetadataServices, testing::Values(kMor9, kMor6),
                         testing::PrintToStringParamName());

TEST_P(MetadataServices, CompactCleanAndArchive) {
  TestTable table(GetParam(), kEveryIndex);
  const SettingMap services = {{"hoodie.compact.inline", "true"},
                               {"hoodie.clean.automatic", "true"},
                               {"hoodie.clean.commits.retained", "10"},
                               {"hoodie.archive.automatic", "true"}};
  for (int round = 0; round < 80; ++round) {
    table.Upsert(fmt::format(R"([[0,"a",{0},"x"],[{0},"b",1,"x"]])", round + 1), services);
  }
  const auto count = [&](const char* folder) {
    const std::filesystem::directory_iterator files(table.path + "/.hoodie/metadata/" + folder);
    return std::distance(begin(files), end(files));
  };
  EXPECT_LT(count("files"), 50);
  EXPECT_LT(count(GetParam().version == 6 ? ".hoodie" : ".hoodie/timeline"), 3 * 70);
  EXPECT_EQ(table.Rows().size(), 81);
  EXPECT_THAT(table.Faults(), IsEmpty());
  EXPECT_THAT(*table.warnings, IsEmpty());
}

TEST(MetadataTable, DamageIsFoundReadAroundAndRepaired) {
  for (const char* index : {"files", "column_stats", "record_index", "partition_stats"}) {
    TestTable table(kCow9, kEveryIndex);
    table.Upsert(R"([[1,"a",1,"x"]])");
    const std::string last = table.Upsert(R"([[2,"b",1,"y"]])").instant;
    for (const auto& file :
         std::filesystem::directory_iterator(table.path + "/.hoodie/metadata/" + index)) {
      if (file.path().string().find(last) != std::string::npos) resize_file(file, 100);
    }
    EXPECT_THAT(table.Faults(), Contains(HasSubstr("wrong index"))) << index;
    EXPECT_THAT(table.Rows({.where = "id = 2"}), ElementsAre("2 b 1 y"));
    EXPECT_THAT(table.Rows({.where = "note = 'y'"}), ElementsAre("2 b 1 y"));
    Must(table.Open().RebuildIndexes());
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

TEST(Skipping, OpensOnlyTheFilesThatCanMatch) {
  TestTable table(kMor9, kEveryIndex);
  table.Upsert(R"([[1,"a",10,"k"],[9,"a",11,"z"]])");
  table.Upsert(R"([[2,"a",20,"a"],[8,"a",21,"m"]])");
  table.Upsert(R"([[3,"b",30,"a"],[7,"b",31,"z"]])");
  Must(table.Open().CreateIndex("by_note", {"note"}));
  table.Upsert(R"([[1,"a",15,"n"]])");
  EXPECT_EQ(FilesReadFor(table, "v = 15", {"1"}), 1);
  EXPECT_EQ(FilesReadFor(table, "v > 25", {"3", "7"}), 1);
  EXPECT_EQ(FilesReadFor(table, "id = 7", {"7"}), 1);
  EXPECT_EQ(FilesReadFor(table, "id in (4, 5)", {}), 0);
  EXPECT_EQ(FilesReadFor(table, "note = 'n' and v > 0", {"1"}), 1);
  EXPECT_EQ(FilesReadFor(table, "note = 'k'", {}), 0);
}

TEST(Skipping, UsesTheRecordIndexOnlyWhileKeysAreUnique) {
  TestTable table(kCow9, kEveryIndex);
  table.Upsert(R"([[1,"a",1,"x"]])");
  table.BulkInsert(R"([[2,"a",1,"x"]])");
  EXPECT_THAT(IndexStates(table), Contains("record_index ready"));
  table.BulkInsert(R"([[1,"a",2,"y"]])");
  EXPECT_THAT(IndexStates(table), Contains("record_index unverified"));
  EXPECT_EQ(table.Rows({.where = "id = 1"}).size(), 2);
  Must(table.Open().RebuildIndexes());
  EXPECT_EQ(table.Rows({.where = "id = 1"}).size(), 2);
  table.Delete(R"([[1,"a",0,null]])");
  EXPECT_THAT(table.Rows(), ElementsAre("2 a 1 x"));
  Must(table.Open().RebuildIndexes());
  EXPECT_THAT(IndexStates(table), Contains("record_index ready"));
}

TEST(Skipping, NanLongTextAndNewColumnsHideNoRows) {
  for (const Shape shape :
       {kCow9, kMor9, Shape{TableType::kMergeOnRead, 8}, Shape{TableType::kCopyOnWrite, 6}}) {
    TestTable table(shape, kEveryIndex);
    table.schema = Must(table.schema->AddField(4, arrow::field("level", arrow::float64())));
    const std::string rows =
        fmt::format(R"([[1,"a",1,"ok",NaN],[2,"a",1,"{}",640.5],[3,"a",1,"ok",2.0]])",
                    std::string(20'000, 'z'));
    table.Upsert(rows);
    table.Upsert(rows);
    table.schema = Must(table.schema->AddField(5, arrow::field("tag", arrow::utf8())));
    Must(table.Open().Upsert(table.Of(R"([[4,"a",1,"hm",1.0,"x"]])"), {.evolve = true}));
    EXPECT_EQ(FilesReadFor(table, "level = 640.5", {"2"}), 1);
    EXPECT_EQ(FilesReadFor(table, "note = 'ok'", {"1", "3"}), 1);
    EXPECT_EQ(FilesReadFor(table, "note > 'zz'", {"2"}), 1);
    EXPECT_EQ(FilesReadFor(table, "tag is null", {"1", "2", "3"}), 1);
    FilesReadFor(table, "level > 1000", {"1"});
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

TEST(Skipping, NeverChangesAResult) {
  const std::vector<std::pair<FieldPtr, Lines>> columns = {
      {arrow::field("note", arrow::utf8()),
       {"''", "'a'", "'a$'", "'é'", "'\uFF21'", "'\U0001F680'"}},
      {arrow::field("real", arrow::float32()), {"-1.5", "-0.0", "0", "0.1", "7"}},
      {arrow::field("price", arrow::decimal128(9, 2)), {"'-3.00'", "'0.01'", "'1.28'", "'99.00'"}},
      {arrow::field("flag", arrow::boolean()), {"true", "false"}}};
  for (uint64_t seed = 0; seed < (IsLongRun() ? 200 : 9); ++seed) {
    std::mt19937_64 random(seed);
    const auto one_of = [&](const Lines& items) { return items[random() % items.size()]; };
    const Shape shape = AllShapes()[(seed + 5) % AllShapes().size()];
    TestTable table(shape, kEveryIndex, seed);
    table.options.settings["hoodie.index.type"] = "GLOBAL_SIMPLE";
    if (seed % 12 == 4)
      table.options.settings["hoodie.table.partial.update.mode"] = "IGNORE_DEFAULTS";
    arrow::FieldVector fields = PlainSchema()->fields();
    fields.pop_back();
    for (const auto& [field, values] : columns) fields.push_back(field);
    table.schema = arrow::schema(fields);
    Lines times = {""};
    for (int step = 0; step < 14; ++step) {
      Lines rows(1 + (random() % 3));
      for (std::string& row : rows) {
        row = fmt::format(R"([{},"{}",{})", random() % 12, one_of({"a", "b", "c"}), step);
        for (const auto& [field, values] : columns) {
          row += "," + (random() % 4 == 0 ? "null" : one_of(values));
        }
        std::ranges::replace(row += ']', '\'', '"');
      }
      const std::string json = fmt::format("[{}]", fmt::join(rows, ","));
      const uint64_t kind = step == 0 ? 9 : random() % 10;
      if (kind == 0) Must(table.Open().Compact());
      if (kind == 1) Must(table.Open().Cluster());
      if (kind == 2) table.Delete(json);
      if (kind == 3 && step > 10) table.BulkInsert(json);
      if (kind > 3) times.push_back(table.Upsert(json).instant);
      if (step == 2 && shape.version > 6) Must(table.Open().CreateIndex("by_note", {"note"}));

      const auto test = [&] {
        if (random() % 4 == 0) return fmt::format("id = {}", random() % 12);
        const auto& [field, values] = columns[random() % columns.size()];
        if (random() % 5 == 0) return field->name() + one_of({" is null", " is not null"});
        return field->name() + one_of({" = ", " = ", " <> ", " < ", " >= "}) + one_of(values);
      };
      const Table skipping = table.Open();
      const Table listing = table.Open({{"hoodie.metadata.enable", "false"}});
      for (int query = 0; query < 8; ++query) {
        std::string where = test();
        ReadOptions options{.read_optimized = random() % 6 == 0};
        if (random() % 2 == 0) where += one_of({" and ", " or ", " and not "}) + test();
        options.where = where;
        if (random() % 4 == 0) options.as_of = one_of(times);
        ASSERT_EQ(Must(SortedLines(skipping, options)), Must(SortedLines(listing, options)))
            << "seed " << seed << ": " << where;
      }
    }
    EXPECT_THAT(*table.warnings, IsEmpty());
  }
}

// Enough rows that do not compress for their file to count as large.
std::string ManyRows(int count) {
  std::mt19937_64 random(1);
  Lines rows;
  for (int id = 0; id < count; ++id) {
    rows.push_back(fmt::format(R"([{},"a",5,"{:x}{:x}{:x}"])", id, random(), random(), random()));
  }
  return fmt::format("[{}]", fmt::join(rows, ","));
}

TEST(Skipping, FindsKeysAnywhereInALargeRowGroup) {
  TestTable table(kCow9, {{"hoodie.metadata.record.index.enable", "true"}});
  table.BulkInsert(ManyRows(40'000));
  EXPECT_EQ(FilesReadFor(table, "id = 16384", {"16384"}), 1);
  EXPECT_EQ(FilesReadFor(table, "id in (20000, 39999)", {"20000", "39999"}), 1);
  EXPECT_EQ(table.Rows({.where = "id = 33000"}),
            table.Rows({.where = "id > 32999 and id < 33001"}));
}

TEST(FindingKeys, FiltersRuleFilesOut) {
  TestTable table(kCow9, {{"hoodie.metadata.enable", "false"}});
  for (int file = 0; file < 5; ++file) {
    table.BulkInsert(fmt::format(R"([[1{0},"a",1,"x"],[9{0},"a",1,"x"]])", file));
  }
  const Process process = table.Start();
  EXPECT_EQ(Must(process.table.Upsert(table.Of(R"([[92,"a",2,"y"]])"))).updated, 1);
  std::map<std::string, int> opens;
  for (const StorageCall& call : process.storage->calls()) {
    if (call.operation == "Open") ++opens[call.path];
  }
  // One file is opened again, for its keys.
  EXPECT_EQ(std::ranges::count_if(opens, [](const auto& file) { return file.second > 1; }), 1);
}

TEST(FindingKeys, ASmallUpsertReadsNoBaseFile) {
  for (const char* type : {"RECORD_INDEX", "RECORD_LEVEL_INDEX", "BUCKET"}) {
    TestTable table(kMor9, {{"hoodie.index.type", type}});
    if (type[0] == 'B') table.options.settings["hoodie.bucket.index.num.buckets"] = "1";
    table.BulkInsert(ManyRows(12'000));
    table.options.settings.erase("hoodie.index.type");
    const Process process = table.Start();
    const WriteResult result =
        Must(process.table.Upsert(table.Of(R"([[1,"a",6,"new"],[2,"a",4,"stale"]])")));
    EXPECT_EQ(result.updated, 2);
    EXPECT_EQ(OpenedBaseFiles(process), 0) << type;

    table.Upsert(R"([[3,"a",6,"new"],[20000,"a",1,"new"]])");
    table.Delete(R"([[4,"a",0,null]])");
    table.Upsert(R"([[4,"a",1,"new"]])");
    EXPECT_THAT(table.Rows({.where = "note in ('new', 'stale')"}),
                ElementsAre("1 a 6 new", "20000 a 1 new", "3 a 6 new", "4 a 1 new"));
    EXPECT_EQ(table.Rows().size(), 12'001);
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

TEST(FindingKeys, SeparatorsAndAnyTextInKeys) {
  const SettingMap buckets = {{"hoodie.index.type", "BUCKET"},
                              {"hoodie.bucket.index.num.buckets", "8"},
                              {"hoodie.bucket.index.hash.field", "note"}};
  for (const SettingMap& settings : {buckets, kEveryIndex}) {
    TestTable table(kMor9, settings);
    table.options.key = {"p", "note"};
    table.options.partition_by = {};
    const Lines codes = {"7:30", "a,b", "a,,b", "z", "é", "\uFF21", "\U0001F680"};
    for (int round = 1; round <= 2; ++round) {
      Lines rows;
      for (const std::string& code : codes) {
        rows.push_back(fmt::format(R"([{0},"Oak, Ltd",{0},"{1}"])", round, code));
      }
      EXPECT_EQ(table.Upsert(fmt::format("[{}]", fmt::join(rows, ","))).updated, 7 * (round - 1));
    }
    for (const std::string& code : codes) {
      EXPECT_THAT(table.Rows({.where = "_hoodie_record_key = 'p:Oak, Ltd,note:" + code + "'"}),
                  ElementsAre("2 Oak, Ltd 2 " + code));
    }
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

TEST(FindingKeys, BucketsAreNeverGuessedOrChanged) {
  TestTable table(kCow9);
  table.Upsert(R"([[1,"a",1,"x"],[2,"a",1,"x"]])",
               {{"hoodie.index.type", "BUCKET"}, {"hoodie.bucket.index.num.buckets", "4"}});
  const auto upsert = [&](const SettingMap& settings) {
    return table.Open(settings).Upsert(table.Of(R"([[1,"a",2,"y"]])"));
  };
  EXPECT_TRUE(Fails(upsert({{"hoodie.bucket.index.num.buckets", "8"}}), ErrorKind::kInvalid));
  EXPECT_TRUE(Fails(upsert({{"hoodie.index.type", "SIMPLE"}}), ErrorKind::kInvalid));
  EXPECT_TRUE(Fails(table.Open().Cluster(), ErrorKind::kUnsupported, {"bucket"}));
  EXPECT_EQ(Must(upsert({})).updated, 1);
  WriteFile(table.path + "/.hoodie/parka.properties", "\n");
  EXPECT_TRUE(Fails(upsert({}), ErrorKind::kInvalid, {"hoodie.bucket.index.num.buckets"}));
  std::filesystem::create_directories(table.path +
                                      "/.hoodie/.bucket_index/consistent_hashing_metadata");
  EXPECT_TRUE(Fails(upsert({}), ErrorKind::kUnsupported, {"consistent-hashing"}));
}

TEST(FindingKeys, WritersOfOneBucketConflictUnlessNonBlocking) {
  for (const bool blocks : {true, false}) {
    TestTable table(kMor9, kEveryIndex);
    table.options.settings.insert(
        {{"hoodie.index.type", "BUCKET"},
         {"hoodie.bucket.index.num.buckets", "1"},
         {"hoodie.write.concurrency.mode",
          blocks ? "OPTIMISTIC_CONCURRENCY_CONTROL" : "NON_BLOCKING_CONCURRENCY_CONTROL"}});
    table.Upsert(R"([[0,"b",1,"x"]])");
    Must(table.Open().CreateIndex("by_note", {"note"}));
    for (const int v : {10, 20}) {
      const Process slow = table.Start();
      slow.storage->Before(FaultyStorage::Call("Create", "a/"), [&] {
        table.Upsert(fmt::format(R"([[1,"a",{0},"fast"],[2,"a",{0},"fast"]])", v));
        if (!blocks) Must(table.Open().Compact());
      });
      const auto rows = fmt::format(R"([[1,"a",{},"slow"],[2,"a",{},"slow"]])", v + 1, v - 1);
      EXPECT_EQ(Must(slow.table.Upsert(table.Of(rows))).attempts, blocks ? 2 : 1);
      EXPECT_THAT(table.Rows({.columns = {"id", "note"}}), ElementsAre("0 x", "1 slow", "2 fast"));
      EXPECT_EQ(Must(table.Open().Files()).size(), 2);
      EXPECT_THAT(table.Faults(), IsEmpty());
    }
  }
}

}  // namespace
}  // namespace parka::test
