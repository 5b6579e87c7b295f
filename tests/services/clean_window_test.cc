// A new table's retention, and the reads that hold cleaning back.

#include <arrow/api.h>

#include <filesystem>

#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class RecentDays : public testing::Test {
 protected:
  void SetUp() override {
    table.options.settings = {{"parka.clock.tolerance.seconds", "1000000000"},
                              {"hoodie.metadata.enable", "false"}};
  }

  // Returns whether it cleaned.
  bool Commit(int64_t hours_later = 0) {
    table.host->AdvanceMs(hours_later * 3'600'000);
    if (!writer) writer = table.Start();
    const WriteResult result =
        Must(writer->table.Upsert(table.Of(fmt::format(R"([[1,"a",{},"x"]])", instants.size()))));
    instants.push_back(result.instant);
    return std::ranges::count(result.services, "clean", &ServiceResult::service) > 0;
  }

  int64_t Readable() {
    const std::string earliest = Must(writer->table.Stats()).earliest_readable;
    return instants.end() - std::ranges::find(instants, earliest);
  }

  TestTable table;
  std::optional<Process> writer;
  Lines instants;
};

TEST_F(RecentDays, KeepsAWeekAndCleansInBatches) {
  int cleans = 0;
  for (int i = 0; i < 60; ++i) cleans += Commit(/*hours_later=*/6) ? 1 : 0;
  EXPECT_THAT(Readable(), testing::AllOf(testing::Ge(29), testing::Le(33)));
  EXPECT_THAT(cleans, testing::AllOf(testing::Ge(5), testing::Le(8)));
  const std::string week_ago = instants[instants.size() - 29];
  EXPECT_THAT(table.Rows({.as_of = week_ago}), ElementsAre("1 a 31 x"));
}

TEST_F(RecentDays, KeepsTenCommitsHoweverOld) {
  for (int i = 0; i < 14; ++i) Commit(/*hours_later=*/30 * 24);
  EXPECT_EQ(Readable(), 10);
}

TEST_F(RecentDays, StaysWithinItsCommitsAndAnOrdinaryCommitPaysNothing) {
  table.options.settings["parka.clean.most.commits"] = "40";
  int cleans = 0;
  for (int i = 0; i < 70; ++i) {
    const int64_t before = writer ? writer->storage->call_count() : 0;
    const bool cleaned = Commit();
    cleans += cleaned ? 1 : 0;
    const std::vector<StorageCall> calls = writer->storage->calls();
    const bool looked = std::any_of(calls.begin() + before, calls.end(), [](const auto& call) {
      return call.path.find(".reads") != std::string::npos;
    });
    ASSERT_EQ(looked, cleaned) << i;
  }
  EXPECT_EQ(cleans, 6);
  EXPECT_THAT(Readable(), testing::AllOf(testing::Ge(36), testing::Le(40)));
  EXPECT_LT(std::ranges::count(table.Instants(), "commit completed"), 55);
}

TEST_F(RecentDays, StaysWithinItsSize) {
  Commit();
  const auto file_bytes = std::filesystem::file_size(table.path + "/" + table.DataFiles()[0]);
  writer = table.Start({{"parka.clean.size.allowance", std::to_string(30 * file_bytes)}});
  for (int i = 0; i < 60; ++i) {
    Commit();
    ASSERT_LE(table.DataFiles().size(), 31) << i;
  }
  EXPECT_GE(Readable(), 20);
}

TEST_F(RecentDays, AnOlderTableKeepsTenCommits) {
  Commit();
  Must(table.Open().Configure({}, {"parka.clean.days.retained"}));
  for (int i = 0; i < 14; ++i) Commit();
  EXPECT_EQ(Readable(), 10);
  EXPECT_EQ(Must(table.Open().Stats()).retention, "10 commits");
}

class ReadHolds : public testing::TestWithParam<Shape> {
 protected:
  void SetUp() override { first = table.Upsert(R"([[1,"a",0,"x"]])").instant; }

  size_t SupersedeAndClean() {
    for (int i = 0; i < 3; ++i) {
      table.Upsert(fmt::format(R"([[1,"a",{},"x"]])", ++version));
      Must(table.Open().Compact());
    }
    return Must(table.Open({{"hoodie.clean.commits.retained", "1"}}).Clean()).items.size();
  }

  const SettingMap at_once = {{"parka.read.hold.after.ms", "0"}};
  TestTable table{GetParam(), {{"hoodie.table.cdc.enabled", "true"}}};
  std::string first;
  int version = 0;
};

INSTANTIATE_TEST_SUITE_P(Shapes, ReadHolds, testing::Values(kCow9, kMor6),
                         testing::PrintToStringParamName());

TEST_P(ReadHolds, KeepTheFilesUntilTheReadEnds) {
  const Table::Rows rows = Must(table.Open(at_once).Read());
  EXPECT_EQ(SupersedeAndClean(), 0);
  EXPECT_EQ(Must(rows->ToTable())->num_rows(), 1);
  EXPECT_GT(SupersedeAndClean(), 0);
}

TEST_P(ReadHolds, KeepTheChangesOfARange) {
  for (int i = 0; i < 3; ++i) table.Upsert(fmt::format(R"([[1,"a",{},"x"]])", ++version));
  const Table::Rows rows = Must(table.Open(at_once).Read({.since = first, .cdc = true}));
  SupersedeAndClean();
  EXPECT_EQ(Must(rows->ToTable())->num_rows(), 3);
}

TEST_P(ReadHolds, LapseWithTheirReader) {
  const Process near = table.Start(at_once);
  const Process far = table.Start(at_once, /*on_another_machine=*/true);
  const std::array rows = {Must(near.table.Read()), Must(far.table.Read())};
  for (const Process* reader : {&near, &far}) {
    reader->storage->Crash();
    reader->host->Kill();
  }
  EXPECT_EQ(SupersedeAndClean(), 0);
  table.host->AdvanceMs(121'000);
  EXPECT_GT(SupersedeAndClean(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(table.path + "/.hoodie/.aux/.reads"));
}

TEST_P(ReadHolds, CostAShortReadNothingAndAreNotNeeded) {
  const Process quick = table.Start();
  EXPECT_THAT(Must(ReadLines(quick.table)), ElementsAre("1 a 0 x"));
  EXPECT_EQ(std::ranges::count_if(quick.storage->calls(), &StorageCall::changes_storage), 0);

  const Process barred = table.Start(at_once);
  barred.storage->FailAt(FaultyStorage::Call("PutIfAbsent"), Fault::kFailBefore);
  EXPECT_THAT(Must(ReadLines(barred.table)), ElementsAre("1 a 0 x"));
  EXPECT_TRUE(barred.storage->fired());
  EXPECT_THAT(*table.warnings, IsEmpty());
}

}  // namespace
}  // namespace parka::test
