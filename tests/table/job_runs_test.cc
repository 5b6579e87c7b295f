// Runs of jobs whose commits overlap, and what looking for a run costs.

#include <algorithm>

#include "support/test_table.h"

namespace parka::test {
namespace {

class JobRuns : public testing::TestWithParam<Shape> {
 protected:
  Result<WriteResult> Append(const Table& to, int id, std::optional<int64_t> run) const {
    return to.BulkInsert(table.Of(fmt::format(R"([{{"id": {}, "p": "a", "v": 1}}])", id)),
                         {.job = {run ? "job" : "", run}});
  }

  /// A process in whose next write another one appends.
  Process OvertakenBy(int id, int64_t run) {
    Process slow = table.Start();
    slow.storage->Before(FaultyStorage::Call("Create", ".parquet"),
                         [=, this] { Must(Append(table.Open(), id, run)); });
    return slow;
  }

  TestTable table{GetParam(),
                  {{"hoodie.keep.min.commits", "2"},
                   {"hoodie.keep.max.commits", "3"},
                   {"hoodie.clean.commits.retained", "1"},
                   {"hoodie.metadata.enable", "false"}}};
};

TEST_P(JobRuns, ARepeatIsFoundUnderTheLock) {
  Must(Append(table.Open(), 0, {}));
  const WriteResult lost = Must(Append(OvertakenBy(1, 1).table, 2, 1));
  EXPECT_EQ(lost.instant, "");
  EXPECT_EQ(lost.repeat_of, Must(table.Open().Show("latest")).instant);
  EXPECT_THAT(table.Rows({.columns = {"id"}}), testing::ElementsAre("0", "1"));
  EXPECT_THAT(table.Faults(), testing::IsEmpty());
}

// On version 6, the commit that completed last can be archived before the one that overtook it.
TEST_P(JobRuns, AnOvertakenRunIsKnownThroughoutItsArchival) {
  Must(Append(table.Open(), 0, {}));
  const std::string instant = Must(Append(OvertakenBy(1, 1).table, 9, 9)).instant;
  for (int id = 10; id < 16; ++id) {
    Must(Append(table.Open(), id, {}));
    Must(table.Open({{"hoodie.keep.min.commits", "3"}}).Archive());
    EXPECT_EQ(Must(Append(table.Open(), 9, 9)).repeat_of, instant);
  }
  EXPECT_TRUE(Must(table.Open().Show(instant)).archived);
}

TEST_P(JobRuns, OnlyAnUnknownJobOrAnOldRunReadsTheHistory) {
  for (int id = 0; id < 5; ++id) Must(Append(table.Open(), id, {}));
  Must(table.Open().Archive());
  const auto reads_history = [&](std::optional<int64_t> run) {
    const Process process = table.Start();
    Must(Append(process.table, 100 + static_cast<int>(run.value_or(0)), run));
    return std::ranges::any_of(process.storage->calls(), [](const StorageCall& call) {
      return call.path.find("timeline/history/") != std::string::npos ||
             call.path.find(".commits_.archive") != std::string::npos;
    });
  };
  EXPECT_FALSE(reads_history({}));
  EXPECT_TRUE(reads_history(5));
  EXPECT_FALSE(reads_history(7));
  EXPECT_FALSE(reads_history(7));
  EXPECT_TRUE(reads_history(6));
}

INSTANTIATE_TEST_SUITE_P(Versions, JobRuns,
                         testing::Values(kCow9, Shape{TableType::kCopyOnWrite, 6}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace parka::test
