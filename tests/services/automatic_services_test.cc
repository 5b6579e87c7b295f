// The compaction and the joining that follow writes under the default settings.

#include "services/automatic_services.h"

#include <fmt/ranges.h>

#include <filesystem>

#include "format/parquet/parquet_reader.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;
using testing::SizeIs;

constexpr int64_t kHourMs = 3'600'000;

void UseDefaultServices(TestTable& table) {
  for (const char* key : {"compact.inline", "clean.automatic", "archive.automatic"}) {
    table.options.settings.erase(fmt::format("hoodie.{}", key));
  }
}

// The partition of each file group that the service rewrote.
std::string Rewritten(const WriteResult& write, std::string_view service) {
  std::string partitions;
  for (const ServiceResult& result : write.services) {
    if (result.service != service) continue;
    for (const std::string& group : result.items) partitions += group[0];
  }
  std::ranges::sort(partitions);
  return partitions;
}

class CompactionByCost : public testing::TestWithParam<Shape> {
 protected:
  void SetUp() override {
    UseDefaultServices(table);
    table.Upsert(R"([[1,"a",1,"x"],[1,"b",1,"x"],[1,"c",1,"x"]])");
  }

  std::string Update(const char* partition, const SettingMap& settings = {}, size_t bytes = 1) {
    const std::string row =
        fmt::format(R"([[1,"{}",{},"{}"]])", partition, ++version, std::string(bytes, 'y'));
    return Rewritten(table.Upsert(row, settings), "compaction");
  }

  // Most writes are archived.
  TestTable table{GetParam(),
                  {{"hoodie.clean.commits.retained", "2"},
                   {"hoodie.keep.min.commits", "4"},
                   {"hoodie.keep.max.commits", "7"}}};
  int version = 1;
};

INSTANTIATE_TEST_SUITE_P(Shapes, CompactionByCost, testing::Values(kMor9, kMor6),
                         testing::PrintToStringParamName());

TEST_P(CompactionByCost, TakesOnlyTheGroupWithManyLogs) {
  Update("b");
  for (int log = 1; log < 32; ++log) ASSERT_EQ(Update("a"), "") << log;
  EXPECT_LE(table.Instants().size(), 8);
  EXPECT_EQ(Update("a"), "a");
  EXPECT_EQ(Update("a"), "");
  EXPECT_THAT(table.Rows({.read_optimized = true}), ElementsAre("1 a 34 y", "1 b 1 x", "1 c 1 x"));
  EXPECT_THAT(table.Faults(), IsEmpty());
  EXPECT_THAT(*table.warnings, IsEmpty());
}

TEST_P(CompactionByCost, TakesLargeLogsAtOnceWithThoseThatAreNearlyDue) {
  EXPECT_EQ(Update("c"), "");
  EXPECT_EQ(Update("b", {}, 700'000), "");
  EXPECT_EQ(Update("a", {}, 1'100'000), "ab");
}

TEST_P(CompactionByCost, BoundsTheAgeOfLogsThatNoWriteTouchesAgain) {
  for (const bool loses_record : {false, true}) {
    Update("b");
    table.host->AdvanceMs(5 * kHourMs);
    for (int write = 0; write < 9; ++write) ASSERT_EQ(Update("a"), "");
    if (loses_record) {
      ASSERT_TRUE(std::filesystem::remove(table.path + "/.hoodie/parka/archived_files.json"));
    }
    table.host->AdvanceMs(kHourMs);
    EXPECT_THAT(Update("a"), EndsWith("b"));
    EXPECT_EQ(table.Rows({.where = "p = 'b'", .read_optimized = true}),
              table.Rows({.where = "p = 'b'"}));
    Must(table.Open().Compact());
  }
  EXPECT_EQ(Update("c", {{"parka.compact.max.staleness.seconds", "0"}}), "c");
}

TEST_P(CompactionByCost, GivesWayToHudisSettings) {
  for (int write = 0; write < 5; ++write) ASSERT_EQ(Update("a"), "");
  EXPECT_EQ(Update("b", {{"hoodie.compact.inline.max.delta.commits", "5"}}), "ab");
  table.host->AdvanceMs(7 * kHourMs);
  EXPECT_EQ(Update("a", {{"hoodie.compact.inline", "false"}}, 1'100'000), "");
}

TEST_P(CompactionByCost, FinishesAPlanThatIsLeftPending) {
  Update("b");
  Must(table.Open().Compact(ServiceStep::kScheduleOnly));
  EXPECT_EQ(Update("a"), "");
  EXPECT_EQ(Update("a"), "");
  EXPECT_EQ(Update("a"), "b");
}

TEST_P(CompactionByCost, ReadsNothingButTheTimelineToFindThatNothingIsDue) {
  for (int write = 0; write < 8; ++write) Update("a");
  const auto calls = [&](const SettingMap& settings) {
    const Process writer = table.Start(settings);
    EXPECT_THAT(Must(writer.table.Upsert(table.Of(R"([[1,"a",99,"z"]])"))).services, IsEmpty());
    return std::ranges::count_if(writer.storage->calls(), [](const StorageCall& call) {
      return call.path.ends_with("archived_files.json") ||
             (call.operation == "List" && !call.path.starts_with(".hoodie"));
    });
  };
  const int64_t with_services = calls({});
  EXPECT_EQ(with_services, calls({{"hoodie.compact.inline", "false"},
                                  {"hoodie.clean.automatic", "false"},
                                  {"hoodie.archive.automatic", "false"}}));
}

class Joining : public testing::TestWithParam<Shape> {
 protected:
  void SetUp() override { UseDefaultServices(table); }

  Result<WriteResult> Append(const Table& writer) {
    const int id = static_cast<int>(rows.size());
    rows.push_back(fmt::format("{} a 1 x", id));
    std::ranges::sort(rows);
    return writer.BulkInsert(table.Of(fmt::format(R"([[{},"a",1,"x"]])", id)));
  }
  // Returns how many files the write then joined.
  size_t Append(const SettingMap& settings = {}) {
    last = Must(Append(table.Open(settings)));
    return Rewritten(last, "clustering").size();
  }
  void AppendUnjoined(int files) {
    for (int file = 0; file < files; ++file) ASSERT_EQ(Append(), 0);
  }

  TestTable table{GetParam()};
  Lines rows;
  WriteResult last;
};

INSTANTIATE_TEST_SUITE_P(Shapes, Joining, testing::Values(kCow9, kMor6),
                         testing::PrintToStringParamName());

TEST_P(Joining, MakesOneRowGroupOfSixteenFilesAndChangesNoRow) {
  table.options.settings["hoodie.table.cdc.enabled"] = "true";
  for (int file = 1; file < 16; ++file) ASSERT_EQ(Append(), 0);
  const std::string since = last.completed;
  EXPECT_EQ(Append(), 16);
  const auto files = Must(table.Open().Files());
  ASSERT_THAT(files, SizeIs(1));
  const std::string path = JoinPath("a", files[0].base_file);
  const auto file = Must(Must(OpenStorage(table.path))->Open(path, files[0].base_size));
  EXPECT_EQ(Must(ParquetReader::Open(file, path))->row_groups(), 1);
  EXPECT_EQ(table.Rows(), rows);
  EXPECT_THAT(table.Rows({.since = since}), ElementsAre("15 a 1 x"));
  EXPECT_THAT(table.Rows({.since = since, .cdc = true}), SizeIs(1));
  EXPECT_THAT(table.Rows({.since = "earliest", .cdc = true}), SizeIs(16));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(Joining, LeavesAFileThatOutweighsTheOthers) {
  Lines many;
  for (int id = 100; id < 5100; ++id) {
    many.push_back(fmt::format(R"([{},"a",1,"{:x}"])", id, id * 0x9e3779b97f4a7c15ULL));
  }
  table.BulkInsert(fmt::format("[{}]", fmt::join(many, ",")));
  AppendUnjoined(2);
  EXPECT_EQ(Append({{"parka.join.min.files", "3"}}), 3);
  EXPECT_THAT(Must(table.Open().Files()), SizeIs(2));
}

TEST_P(Joining, StaysAwayWhereItCouldDoHarm) {
  AppendUnjoined(15);
  for (const auto& setting : SettingMap{{"hoodie.clustering.inline", "false"},
                                        {"parka.join.min.files", "0"},
                                        {"hoodie.clean.automatic", "false"},
                                        {"hoodie.parquet.small.file.limit", "0"},
                                        {"hoodie.write.num.retries.on.conflict.failures", "0"}}) {
    EXPECT_EQ(Append({setting}), 0) << setting.first;
  }
  const ServiceResult plan = Must(table.Open().Cluster({}, ServiceStep::kScheduleOnly));
  EXPECT_EQ(Append(), 0);
  Must(table.Open().Rollback(plan.scheduled.at(0)));
  EXPECT_EQ(Append(), 22);
}

TEST_P(Joining, LosesNoUpdateOfAWriteThatItOvertakes) {
  AppendUnjoined(7);
  const Process slow = table.Start({}, /*on_another_machine=*/true);
  slow.storage->Before(FaultyStorage::Call("Create", "a/"), [&] {
    EXPECT_EQ(Append({{"parka.join.min.files", "3"}}), 0);
    EXPECT_EQ(Append({{"parka.join.min.files", "2"}}), 9);
  });
  EXPECT_EQ(Must(slow.table.Upsert(table.Of(R"([[0,"a",2,"y"]])"))).attempts, 2);
  rows[0] = "0 a 2 y";
  EXPECT_EQ(table.Rows(), rows);
}

TEST_P(Joining, IsFinishedAfterACrash) {
  AppendUnjoined(2);
  const Process doomed = table.Start({{"parka.join.min.files", "3"}});
  doomed.storage->FailAt(
      [created = 0](const StorageCall& call) mutable {
        return call.operation == "Create" && call.path.starts_with("a/") && ++created == 2;
      },
      Fault::kCrash);
  Must(Append(doomed.table));
  EXPECT_THAT(table.Instants(), Contains(EndsWith("inflight")));
  doomed.host->Kill();
  EXPECT_EQ(Append(), 3);
  EXPECT_THAT(table.Instants(), Each(EndsWith("completed")));
  EXPECT_EQ(table.Rows(), rows);
}

TEST(JoiningUnasked, SparesBucketsAndWhatDaftReads) {
  TestTable buckets(kCow9, {{"hoodie.index.type", "BUCKET"},
                            {"hoodie.bucket.index.num.buckets", "20"},
                            {"parka.join.min.files", "2"}});
  TestTable old({TableType::kCopyOnWrite, 6});
  for (TestTable* table : {&buckets, &old}) {
    UseDefaultServices(*table);
    for (int id = 0; id < 17; ++id) {
      const WriteResult write = table->BulkInsert(fmt::format(R"([[{},"a",1,"x"]])", id));
      EXPECT_EQ(Rewritten(write, "clustering"), "");
    }
    EXPECT_THAT(*table->warnings, IsEmpty());
  }
}

}  // namespace
}  // namespace parka::test
