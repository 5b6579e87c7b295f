#include <arrow/api.h>

#include <filesystem>
#include <thread>

#include "support/stores.h"
#include "support/test_table.h"
#include "timeline/instant_time.h"

namespace parka::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

class Overlap : public testing::TestWithParam<Shape> {
 protected:
  void SetUp() override { table.Upsert(R"([[0,"a",1,"seed"]])"); }

  // Upserts `rows`, and runs `meanwhile` once its files are written.
  Result<WriteResult> UpsertAround(const char* rows, const std::function<void()>& meanwhile,
                                   const SettingMap& settings = {}) {
    const Process slow = table.Start(settings, /*on_another_machine=*/true);
    slow.storage->Before(FaultyStorage::Call("Close"), meanwhile);
    return slow.table.Upsert(table.Of(rows));
  }

  TestTable table{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Shapes, Overlap, testing::ValuesIn(AllShapes()),
                         testing::PrintToStringParamName());

TEST_P(Overlap, TwoWritersOfOneNewKeyEndWithOneRow) {
  for (const char* limit : {"1M", "0"}) {
    table.options.settings["hoodie.parquet.small.file.limit"] = limit;
    const auto slow = UpsertAround(R"([[1,"a",1,"A"],[7,"a",1,"A"]])",
                                   [&] { table.Upsert(R"([[2,"a",1,"B"],[7,"a",2,"B"]])"); });
    EXPECT_EQ(Must(slow).attempts, 2);
    EXPECT_THAT(table.Rows(), ElementsAre("0 a 1 seed", "1 a 1 A", "2 a 1 B", "7 a 2 B"));
    table.Delete(R"([[1,"a",0,null],[2,"a",0,null],[7,"a",0,null]])");
    Must(table.Open().Compact());
  }
}

TEST_P(Overlap, WritersOfOtherPartitionsDoNotConflict) {
  const auto slow = UpsertAround(R"([[1,"a",1,"A"]])", [&] { table.Upsert(R"([[1,"b",1,"B"]])"); });
  EXPECT_EQ(Must(slow).attempts, 1);
  EXPECT_THAT(table.Rows(), SizeIs(3));
}

TEST_P(Overlap, ARowThatWonIsStillWatchedAfterClusteringsMoveIt) {
  const SettingMap only_a = {{"hoodie.clustering.plan.strategy.partition.selected", "a"}};
  for (const bool is_deleted : {false, true}) {
    const auto slow = UpsertAround(R"([[0,"a",0,"older"],[1,"b",1,"A"]])", [&] {
      for (int round = 0; round < 2; ++round) {
        Must(table.Open(only_a).Cluster({.sort_by = {"v"}}));
      }
      if (is_deleted) table.Delete(R"([[0,"a",1,null]])");
    });
    EXPECT_EQ(Must(slow).attempts, is_deleted ? 2 : 1);
    EXPECT_THAT(table.Rows(), ElementsAre(is_deleted ? "0 a 0 older" : "0 a 1 seed", "1 b 1 A"));
  }
}

TEST_P(Overlap, ALoserWithoutRetriesLeavesNothing) {
  const auto slow = UpsertAround(R"([[0,"a",9,"A"]])", [&] { table.Upsert(R"([[0,"a",2,"B"]])"); },
                                 {{"hoodie.write.num.retries.on.conflict.failures", "0"}});
  EXPECT_TRUE(Fails(slow, ErrorKind::kConflict));
  EXPECT_THAT(table.Rows(), ElementsAre("0 a 2 B"));
  EXPECT_THAT(table.Instants(), SizeIs(2));
  EXPECT_THAT(table.DataFiles(), SizeIs(2));
}

// A rival changes the slow writer's row, or inserts beside it, whenever that writer is at work on
// rows.
TEST_P(Overlap, AWriterThatKeepsLosingTakesPrecedenceAndTheLockOnlyIfThatIsIgnored) {
  int id = 100;
  for (const bool inserts : {false, true}) {
    for (const bool ignores : {false, true}) {
      SCOPED_TRACE(fmt::format("inserts {}, ignores {}", inserts, ignores));
      table.options.threads = 1;
      const Process slow = table.Start();
      Lines seen;
      std::function<void()> rival = [&] {
        if (std::filesystem::exists(table.path + "/.hoodie/lock")) return seen.push_back("locked");
        // As Hudi's writers do.
        if (ignores) std::filesystem::remove(table.path + "/.hoodie/.aux/.precedence");
        const Table other = table.Open({{"hoodie.write.lock.wait_time_ms", "0"}});
        const auto result =
            inserts ? other.BulkInsert(table.Of(fmt::format(R"([[{},"a",1,"B"]])", ++id)))
                    : other.Upsert(table.Of(R"([[0,"a",1,"B"]])"));
        seen.push_back(result.ok() ? "rival" : "waits");
        if (!result.ok()) {
          EXPECT_TRUE(Fails(result, ErrorKind::kConflict, {"precedence"}));
          return;
        }
        const auto at_work = [&, instant = result->instant](const StorageCall& call) {
          if (call.path.starts_with(".hoodie")) return false;
          return inserts ? call.operation == "Open" && call.path.find(instant) != std::string::npos
                         : call.operation == "Close";
        };
        slow.storage->Before(at_work, rival);
      };
      slow.storage->Before(FaultyStorage::Call("Close"), rival);
      const int attempts = Must(slow.table.Upsert(table.Of(R"([[0,"a",1,"A"]])"))).attempts;
      Lines expected(ignores ? 5 : 2, "rival");
      expected.emplace_back(ignores ? "locked" : "waits");
      EXPECT_EQ(seen, expected);
      EXPECT_EQ(attempts, inserts ? 1 : std::ssize(seen));
      EXPECT_THAT(table.Rows({.where = "id = 0"}), ElementsAre("0 a 1 A"));
    }
  }
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(Overlap, ThePrecedenceOfADeadWriterEndsWithItsHeartbeat) {
  const Process dying = table.Start({}, /*on_another_machine=*/true);
  dying.storage->FailAt(FaultyStorage::Call("Close"), Fault::kCrash);
  EXPECT_FALSE(dying.table.Upsert(table.Of(R"([[0,"a",9,"lost"]])")).ok());
  WriteFile(table.path + "/.hoodie/.aux/.precedence",
            Must(table.Open().Timeline()).back().requested);
  const Process next = table.Start({{"hoodie.client.heartbeat.tolerable.misses", "100"}});
  EXPECT_EQ(Must(next.table.Upsert(table.Of(R"([[1,"b",1,"x"]])"))).attempts, 1);
  EXPECT_GT(next.host->slept_ms(), 100'000);
  EXPECT_THAT(table.Rows(), ElementsAre("0 a 1 seed", "1 b 1 x"));
}

TEST_P(Overlap, AWriterThatLostItsHeartbeatDoesNotCommit) {
  const auto slow = UpsertAround(R"([[1,"b",1,"A"]])", [&] { table.host->AdvanceMs(121'000); },
                                 {{"hoodie.write.num.retries.on.conflict.failures", "0"}});
  EXPECT_TRUE(Fails(slow, ErrorKind::kConflict));
  EXPECT_THAT(table.Rows(), SizeIs(1));
}

TEST_P(Overlap, AWriterThatLostItsLockDoesNotCommit) {
  const Process slow = table.Start({{"hoodie.write.num.retries.on.conflict.failures", "0"},
                                    {"hoodie.client.heartbeat.tolerable.misses", "100"}},
                                   true);
  slow.storage->Before(FaultyStorage::Call("Close"), [&] {
    slow.storage->Before(FaultyStorage::Call("Read", "hoodie.properties"),
                         [&] { table.Upsert(R"([[0,"a",2,"B"]])"); });
  });
  EXPECT_TRUE(
      Fails(slow.table.Upsert(table.Of(R"([[0,"a",9,"A"]])")), ErrorKind::kConflict, {"lock"}));
  EXPECT_THAT(table.Rows(), ElementsAre("0 a 2 B"));
}

TEST_P(Overlap, ADeadWriterIsRolledBackAtOnceHereAndLaterElsewhere) {
  for (const bool elsewhere : {false, true}) {
    const Process dying = table.Start({}, elsewhere);
    dying.storage->FailAt(FaultyStorage::Call("Close"), Fault::kCrash);
    EXPECT_FALSE(dying.table.Upsert(table.Of(R"([[0,"a",9,"lost"]])")).ok());
    dying.host->Kill();
    const auto pending_after_a_write = [&](int id) {
      table.Upsert(fmt::format(R"([[{},"b",1,"x"]])", id));
      return std::ranges::count(Must(table.Open().Timeline()), "inflight", &InstantInfo::state);
    };
    EXPECT_EQ(pending_after_a_write(1), elsewhere ? 1 : 0);
    table.host->AdvanceMs(121'000);
    EXPECT_EQ(pending_after_a_write(2), 0);
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

TEST_P(Overlap, AnUnknownOutcomeCleansNothingUp) {
  const Process process = table.Start();
  const auto publishes = [](const StorageCall& call) {
    return call.operation == "PutIfAbsent" && call.path.ends_with("commit") &&
           !call.path.starts_with(".hoodie/metadata");
  };
  process.storage->FailAt(publishes, Fault::kFailAfter);
  process.storage->Before(
      publishes, [&] { process.storage->FailAt(FaultyStorage::Call("Read"), Fault::kFailBefore); });
  EXPECT_TRUE(
      Fails(process.table.Upsert(table.Of(R"([[0,"a",2,"new"]])")), ErrorKind::kOutcomeUnknown));
  EXPECT_THAT(table.Rows(), ElementsAre("0 a 2 new"));
}

TEST_P(Overlap, NewTimesExceedThoseOfAClockThatRanAhead) {
  const auto behind = table.host;
  table.host = std::make_shared<FakeHost>(2, behind->NowMs() + 3'600'000);
  const WriteResult ahead = table.Upsert(R"([[0,"a",2,"ahead"]])");
  table.host = behind;
  EXPECT_GT(table.Upsert(R"([[0,"a",2,"later"]])").instant, ahead.completed);
  EXPECT_THAT(table.Rows(), ElementsAre("0 a 2 later"));
}

TEST_P(Overlap, ACommitsTimesHavePassedWhenItReturns) {
  for (int round = 0; round < 12; ++round) {
    const WriteResult written =
        table.Upsert(R"([[0,"a",2,"x"]])", {{"hoodie.metadata.compact.max.delta.commits", "2"}});
    EXPECT_LT(written.completed, FormatInstantTime(table.host->NowMs(), TimelineZone::kUtc));
  }
}

TEST_P(Overlap, AStopRequestRollsBack) {
  arrow::StopSource stop;
  table.options.stop = stop.token();
  EXPECT_TRUE(Fails(UpsertAround(R"([[0,"a",2,"x"]])", [&] { stop.RequestStop(); }),
                    ErrorKind::kCancelled));
  stop.Reset();
  EXPECT_THAT(table.Instants(), SizeIs(1));
  EXPECT_THAT(table.DataFiles(), SizeIs(1));
}

TEST_P(Overlap, AStopDuringTheServicesAfterACommitIsNoFailure) {
  arrow::StopSource stop;
  table.options.stop = stop.token();
  const Process writer = table.Start({{"hoodie.clustering.inline", "true"},
                                      {"hoodie.clustering.inline.max.commits", "1"},
                                      {"hoodie.clustering.plan.strategy.sort.columns", "v"}});
  const char* action = GetParam().version == 6 ? ".replacecommit" : ".clustering";
  writer.storage->Before(FaultyStorage::Call("PutIfAbsent", action), [&] { stop.RequestStop(); });
  Must(writer.table.Upsert(table.Of(R"([[0,"a",2,"x"]])")));
  EXPECT_TRUE(stop.token().IsStopRequested());
  stop.Reset();
  EXPECT_THAT(*table.warnings, SizeIs(0));
  EXPECT_THAT(table.Rows(), ElementsAre("0 a 2 x"));
}

TEST_P(Overlap, TwoSchemaChangesBothLand) {
  const auto adding = [&](const Table& writer, const char* column, const char* rows) {
    const auto wider = Must(table.schema->AddField(4, arrow::field(column, arrow::utf8())));
    Must(writer.Upsert(RowsOf(wider, rows), {.evolve = true}));
  };
  const Process slow = table.Start();
  slow.storage->Before(FaultyStorage::Call("Close"),
                       [&] { adding(table.Open(), "early", R"([[2,"b",1,"B","e"]])"); });
  adding(slow.table, "late", R"([[1,"a",1,"A","l"]])");
  EXPECT_THAT(table.Rows(),
              ElementsAre("0 a 1 seed null null", "1 a 1 A null l", "2 b 1 B e null"));
}

TEST(Threads, ShareOneTableOnDiskAndOnS3) {
  const TempFolder folder;
  for (const std::string& uri : {folder / "t", FreshUri("S3")}) {
    const Table table = Must(Table::OpenOrCreate(
        uri, {.key = {"id"},
              .order_by = {"v"},
              .type = TableType::kMergeOnRead,
              .settings = {{"hoodie.time.generator.max_expected_clock_skew_ms", "1"}}}));
    std::vector<std::jthread> writers;
    Lines expected = {"0 a 23 shared"};
    for (int writer = 0; writer < 4; ++writer) {
      for (int v = writer * 6; v < (writer + 1) * 6; ++v)
        expected.push_back(fmt::format("{} a 0 own", v + 1));
      writers.emplace_back([&, writer] {
        for (int v = writer * 6; v < (writer + 1) * 6; ++v) {
          const auto rows = fmt::format(R"([[0,"a",{},"shared"],[{},"a",0,"own"]])", v, v + 1);
          EXPECT_EQ(table.Upsert(RowsOf(PlainSchema(), rows)).status(), Status::OK());
        }
      });
    }
    writers.clear();
    EXPECT_THAT(Must(ReadLines(table)), testing::UnorderedElementsAreArray(expected));
  }
}

}  // namespace
}  // namespace parka::test
