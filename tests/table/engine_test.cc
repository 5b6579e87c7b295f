// What one engine shares between calls, and that none of it goes stale.

#include "engine/engine.h"

#include <arrow/api.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <thread>

#include "cli/console.h"
#include "sql/statements/statements.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// With and without a metadata table.
class LastingEngine : public testing::TestWithParam<std::tuple<Shape, bool>> {
 protected:
  static SettingMap SettingsOfCase() {
    return {{"hoodie.metadata.enable", std::get<1>(GetParam()) ? "true" : "false"},
            {"hoodie.keep.min.commits", "2"},
            {"hoodie.keep.max.commits", "3"},
            {"hoodie.clean.commits.retained", "1"}};
  }

  void SetUp() override { first = table.Upsert(R"([[1,"a",1,"x"],[2,"b",1,"x"]])").instant; }

  /// As Python does it: a new handle for each call.
  Table Reopened() { return Must(reader.engine->Open(table.path, {.threads = 1}))->AsTable(); }

  /// An object store's folders have no times, so only the timeline may tell of a change.
  Lines Rows(const ReadOptions& options = {}) {
    for (const char* folder : {"", "/a", "/b", "/c"}) {
      std::error_code missing;
      std::filesystem::last_write_time(table.path + folder, {}, missing);
    }
    return Must(SortedLines(Reopened(), options));
  }

  /// The calls, other than those for the timeline's listing, the table's settings and the rows.
  Lines MetadataCallsOf(const std::function<void()>& work) const {
    const int64_t before = reader.storage->call_count();
    work();
    Lines found;
    for (const auto& [operation, path] : reader.storage->calls() | std::views::drop(before)) {
      const bool is_timeline =
          operation == "List" && (path.ends_with(".hoodie") || path.ends_with("/timeline"));
      const bool is_data = operation != "List" && !path.starts_with(".hoodie");
      if (operation == "Stat" || is_timeline || is_data || path.ends_with(".properties")) continue;
      found.push_back(fmt::format("{} {}", operation, path));
    }
    return found;
  }

  TestTable table{std::get<0>(GetParam()), SettingsOfCase()};
  const Process reader = table.Start();
  const int64_t start_ms = table.host->NowMs();
  std::string first;
};

TEST_P(LastingEngine, RereadsNothingOfAnUnchangedTable) {
  table.Upsert(R"([[1,"a",2,"y"]])");
  Must(table.Open().Compact(ServiceStep::kScheduleOnly));
  const auto inspect = [&] {
    EXPECT_THAT(Rows(), ElementsAre("1 a 2 y", "2 b 1 x"));
    EXPECT_THAT(Rows({.since = "earliest"}), testing::SizeIs(2));
    Must(Reopened().Info());
    Must(Reopened().Files());
    Must(Reopened().Timeline(/*include_archived=*/true));
  };
  EXPECT_THAT(MetadataCallsOf(inspect), testing::Not(IsEmpty()));
  EXPECT_THAT(MetadataCallsOf(inspect), IsEmpty());
}

TEST_P(LastingEngine, ReadsOnlyWhatACommitChanged) {
  Rows();
  const std::string instant = table.Upsert(R"([[2,"b",2,"y"]])").instant;
  Lines calls = MetadataCallsOf([&] { EXPECT_THAT(Rows(), ElementsAre("1 a 1 x", "2 b 2 y")); });
  EXPECT_GT(std::erase_if(calls,
                          [&](const std::string& call) {
                            return call.starts_with("Read ") && call.find(instant) != call.npos;
                          }),
            0);
  if (std::get<1>(GetParam())) {
    EXPECT_THAT(calls, testing::Each(testing::HasSubstr(".hoodie/metadata/files")));
  } else {
    EXPECT_THAT(calls, ElementsAre("List b"));
  }
}

TEST_P(LastingEngine, SeesACommitThatCompletesOutOfOrder) {
  const Process slow = table.Start();
  slow.storage->Before(FaultyStorage::Call("Create", "b/"), [&] {
    table.Upsert(R"([[1,"a",2,"y"]])");
    EXPECT_THAT(Rows(), ElementsAre("1 a 2 y", "2 b 1 x"));
  });
  Must(slow.table.Upsert(table.Of(R"([[2,"b",2,"y"],[3,"c",1,"x"]])")));
  EXPECT_THAT(Rows(), ElementsAre("1 a 2 y", "2 b 2 y", "3 c 1 x"));
}

TEST_P(LastingEngine, FollowsRollbackAndRestore) {
  Must(table.Open().Savepoint(first));
  const Lines start = Rows();
  const std::string second = table.Upsert(R"([[1,"a",2,"y"],[3,"c",1,"x"]])").instant;
  EXPECT_THAT(Rows(), testing::SizeIs(3));
  Must(table.Open().Rollback(second));
  EXPECT_EQ(Rows(), start);
  table.Upsert(R"([[1,"a",3,"z"]])");
  EXPECT_THAT(Rows(), ElementsAre("1 a 3 z", "2 b 1 x"));
  Must(table.Open().Restore(first));
  EXPECT_EQ(Rows(), start);
}

TEST_P(LastingEngine, SeesACommitThatWasArchivedBetweenTwoCalls) {
  for (int round = 2; round < 4; ++round) {
    Rows();
    const std::string unseen = table.Upsert(fmt::format(R"([[2,"b",{},"y"]])", round)).instant;
    for (int i = 0; i < 5; ++i) {
      table.Upsert(R"([[1,"a",9,"z"]])");
      Must(table.Open().Compact());
    }
    Must(table.Open().Clean());
    Must(table.Open().Archive());
    ASSERT_GT(Must(table.Open().Timeline())[0].requested, unseen);
    EXPECT_THAT(Rows(), ElementsAre("1 a 9 z", fmt::format("2 b {} y", round)));
  }
}

TEST_P(LastingEngine, TellsATableFromAnotherWithTheSameInstants) {
  Rows();
  TestTable twin(std::get<0>(GetParam()), SettingsOfCase());
  twin.host = std::make_shared<FakeHost>(1, start_ms);
  ASSERT_EQ(twin.Upsert(R"([[7,"c",1,"new"]])").instant, first);
  table.CopyFrom(twin);
  EXPECT_THAT(Rows(), ElementsAre("7 c 1 new"));
  std::filesystem::remove_all(table.path);
  EXPECT_TRUE(Fails(Reopened().Read(), ErrorKind::kNotFound));
}

TEST_P(LastingEngine, FollowsSchemaSettingsAndVersion) {
  Rows();
  table.options.table_version.reset();
  Must(table.Open().Upgrade(9));
  table.schema = Must(table.schema->AddField(4, arrow::field("tip", arrow::int32())));
  Must(table.Open().Upsert(table.Of(R"([[1,"a",2,"y",5]])"), {.evolve = true}));
  Must(table.Open().Configure({{"hoodie.parquet.compression.codec", "gzip"}}));
  EXPECT_THAT(Rows(), ElementsAre("1 a 2 y 5", "2 b 1 x null"));
  EXPECT_EQ(Must(Reopened().Info()).table_version, 9);
  EXPECT_THAT(Must(Reopened().Config()),
              testing::Contains(testing::Field(&SettingInfo::value, testing::StrCaseEq("gzip"))));
}

TEST_P(LastingEngine, ForgetsDamageOnceItIsRepaired) {
  const std::string file = table.path + "/" + table.DataFiles()[0];
  const std::string content = ReadFile(file);
  for (const bool removes : {true, false}) {
    Must(reader.engine->RuntimeFor({}))->cache->Clear();
    removes ? void(std::filesystem::remove(file)) : WriteFile(file, content.substr(0, 9));
    EXPECT_FALSE(ReadLines(reader.table).ok());
    WriteFile(file, content);
    EXPECT_THAT(Rows(), testing::SizeIs(2));
  }
}

TEST_P(LastingEngine, ALazyReadKeepsItsSnapshot) {
  const OrderedStreamPtr rows = Must(Must(reader.engine->Open(table.path, {}))->Read({}));
  table.Upsert(R"([[3,"a",1,"x"],[4,"c",1,"x"]])");
  Must(table.Open().Compact());
  EXPECT_THAT(Rows(), testing::SizeIs(4));
  EXPECT_EQ(Must(rows->ToTable())->num_rows(), 2);
  EXPECT_EQ(Must(rows->Again()->ToTable())->num_rows(), 2);

  for (int i = 0; i < 3; ++i) Must(table.Open().Overwrite(table.Of(R"([[9,"a",1,"x"]])")));
  Must(table.Open().Clean());
  EXPECT_TRUE(Fails(rows->Again()->ToTable(), ErrorKind::kCorrupt, {"cleaned away", first}));
}

TEST_P(LastingEngine, AnOldSnapshotDoesNotLoseRowsToAnArchivedClean) {
  const auto move_on = [&](const char* rows) {
    for (int i = 0; i < 4; ++i) {
      table.Upsert(rows);
      Must(table.Open().Compact());
    }
    Must(table.Open().Clean());
    Must(table.Open().Archive());
  };
  move_on(R"([[1,"a",2,"y"]])");
  const TableState state = Must(Must(reader.engine->Open(table.path, {}))->Load());
  const SnapshotPtr snapshot = Must(Snapshot::Latest(state.meta));
  move_on(R"([[2,"b",2,"y"]])");
  move_on(R"([[1,"a",3,"z"]])");
  EXPECT_TRUE(Fails(snapshot->ListForReading(), ErrorKind::kInvalid, {"cleaned away"}));
}

INSTANTIATE_TEST_SUITE_P(Shapes, LastingEngine,
                         testing::Combine(testing::Values(kCow9, kMor9, kMor6), testing::Bool()));

TEST(EngineCalls, ALazyReadOfVersion6MissesNoCleanedLog) {
  TestTable table(kMor6, {{"hoodie.metadata.enable", "false"},
                          {"hoodie.keep.min.commits", "2"},
                          {"hoodie.keep.max.commits", "3"},
                          {"hoodie.clean.commits.retained", "1"}});
  table.Upsert(R"([[1,"a",1,"x"]])");
  const std::string base = table.path + "/" + table.DataFiles()[0];
  table.Upsert(R"([[1,"a",2,"y"]])");
  for (int i = 0; i < 4; ++i) table.Upsert(R"([[2,"b",1,"x"]])");
  Must(table.Open().Archive());
  // This leaves a slice of logs alone, as Flink writes them, that no active commit names.
  std::filesystem::remove(base);
  std::filesystem::remove(table.path + "/.hoodie/parka/archived_files.json");
  const Table::Rows rows = Must(table.Open().Read());
  const std::string log = table.DataFiles()[0];
  std::filesystem::remove(table.path + "/" + log);
  EXPECT_THAT(rows->ToTable().status().message(), testing::HasSubstr(log));
}

TEST(EngineCalls, KeepTheirOwnStorageStopAndCallbacks) {
  TestTable table;
  table.Upsert(R"([[1,"a",1,"x"]])");
  const Process process = table.Start();
  const auto open = [&](const Options& options) {
    return Must(process.engine->Open(table.path, options))->AsTable();
  };
  arrow::StopSource stop;
  int reports = 0;
  const Table watched =
      open({.threads = 1, .stop = stop.token(), .on_progress = [&](const auto&, int64_t, int64_t) {
              ++reports;
            }});
  Must(ReadLines(watched));
  stop.RequestStop();
  reports = 0;
  EXPECT_TRUE(Fails(ReadLines(watched), ErrorKind::kCancelled));
  Must(open({.settings = table.options.settings}).Upsert(table.Of(R"([[1,"a",2,"y"]])")));
  EXPECT_THAT(Must(ReadLines(open({}))), ElementsAre("1 a 2 y"));
  EXPECT_EQ(reports, 0);

  // A caller whom storage turns away learns nothing from the cache.
  process.storage->Crash();
  EXPECT_TRUE(Fails(open({}).Info(), ErrorKind::kIo));
}

TEST(EngineCalls, GiveHalfOfTheBudgetToTheQueriesThatRun) {
  const TempFolder folder;
  Engine engine(SystemHost());
  const Options options{.threads = 1, .memory_bytes = 1 << 30};
  const auto budget = Must(engine.RuntimeFor(options))->memory;
  sql::Session one(Must(OpenStorage(folder / "w")), options, engine);
  sql::Session other(Must(OpenStorage(folder / "w")), options, engine);
  const auto limit_of = [](sql::Session& session) {
    const auto limit =
        Must(session.database().QueryTexts("SELECT current_setting('memory_limit')"));
    session.EndStatement();
    return *limit[0];
  };
  EXPECT_EQ(limit_of(one), "512.0 MiB");

  const SqlResult unread = Must(sql::RunStatement(other, SplitSql("SELECT * FROM range(9)")[0]));
  EXPECT_EQ(limit_of(one), "256.0 MiB");
  EXPECT_FALSE(budget->TryReserve(300 << 20));

  Must(unread.rows->ToTable());
  EXPECT_EQ(limit_of(one), "512.0 MiB");
  EXPECT_TRUE(budget->TryReserve(300 << 20));
}

TEST(EngineCalls, ShareOneBudget) {
  Engine engine(SystemHost());
  const Options options{.threads = 2, .memory_bytes = 100 << 20};
  const auto one = Must(engine.RuntimeFor(options))->memory;
  const auto other = Must(engine.RuntimeFor(options))->memory;
  ASSERT_TRUE(one->TryReserve(30 << 20));
  EXPECT_FALSE(other->TryReserve(30 << 20));
  one->Release(30 << 20);
  EXPECT_TRUE(other->TryReserve(30 << 20));
}

TEST(EngineCalls, DivideTheBudgetAmongRunningScans) {
  TestTable table;
  table.Upsert(R"([[1,"a",1,"x"],[2,"b",1,"x"]])");
  const Process process = table.Start();
  const auto memory = Must(process.engine->RuntimeFor({.memory_bytes = 100 << 20}))->memory;
  const int64_t alone = memory->task_bytes();
  const std::vector<Table::Rows> scans = {Must(process.table.Read()), Must(process.table.Read())};
  for (const Table::Rows& scan : scans) Must(scan->Next());
  EXPECT_EQ(memory->task_bytes(), alone / 2);
  for (const Table::Rows& scan : scans) Must(scan->ToTable());
  EXPECT_EQ(memory->task_bytes(), alone);
}

TEST(EngineCalls, ShareOnePoolWithinTheirOwnLimits) {
  Engine engine(SystemHost());
  std::mutex mutex;
  std::set<pid_t> seen;
  const auto most_at_once = [&](int threads) {
    std::latch all_running(threads);
    int running = 0;
    int most = 0;
    const auto count = [&](int change) {
      const std::lock_guard lock(mutex);
      seen.insert(gettid());
      most = std::max(most, running += change);
    };
    Must(Must(engine.RuntimeFor({.threads = threads}))->executor->Run(20, [&](size_t i) {
      count(1);
      if (std::cmp_less(i, threads)) all_running.arrive_and_wait();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      count(-1);
      return Status::OK();
    }));
    return most;
  };
  EXPECT_EQ(most_at_once(4), 4);
  EXPECT_EQ(most_at_once(2), 2);
  EXPECT_EQ(most_at_once(4), 4);
  EXPECT_EQ(seen.size(), 4);
}

TEST(EngineCalls, StartAfreshInAForkedChild) {
  Engine engine(SystemHost());
  const RuntimePtr inherited = Must(engine.RuntimeFor({.threads = 1, .memory_bytes = 1000}));
  ASSERT_TRUE(inherited->memory->TryReserve(400));
  const pid_t child = fork();
  if (child == 0) {
    const RuntimePtr own = Must(engine.RuntimeFor({.threads = 1, .memory_bytes = 1000}));
    _exit(own->cache != inherited->cache && own->memory->TryReserve(400) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(EngineCache, StaysWithinItsCapacity) {
  Cache cache;
  const auto in_use = std::make_shared<int>();
  cache.Keep("in use", 1, in_use, 1000, 10'000);
  cache.Keep("often", 1, std::make_shared<int>(), 1000, 10'000);
  for (int i = 0; i < 100; ++i) {
    cache.Keep(std::to_string(i), 1, std::make_shared<int>(), 1000, 10'000);
    ASSERT_NE(cache.Find("often", 1), nullptr);
    ASSERT_LE(cache.bytes(), 10'000);
  }
  EXPECT_EQ(cache.Find("0", 1), nullptr);
  EXPECT_EQ(cache.Find("in use", 1), in_use);
  EXPECT_EQ(cache.Find("in use", 2), nullptr);
}

TEST(EngineErrors, AnUnexpectedExceptionIsInternal) {
  TestTable table;
  table.Upsert(R"([[1,"a",1,"x"]])");
  using Call = std::function<Status(const Process&)>;
  const std::vector<std::pair<const char*, Call>> calls = {
      {"Read", [](const Process& p) { return p.table.Read().status(); }},
      {"Open", [](const Process& p) { return ReadLines(p.table).status(); }},
      {"Read", [](const Process& p) { return p.table.Info().status(); }},
      {"Read", [](const Process& p) { return p.table.Config().status(); }},
      {"Read", [](const Process& p) { return p.table.Configure({}).status(); }},
      {"Read", [](const Process& p) { return p.table.Adopt({}).status(); }},
      {"Read", [](const Process& p) { return p.table.Clean().status(); }},
      {"Create",
       [&](const Process& p) { return p.table.Insert(table.Of(R"([[2,"a",1,"x"]])")).status(); }},
      {"Read", [&](const Process& p) {
         sql::Session session(p.storage, {}, *p.engine);
         return sql::RunStatement(session, {fmt::format("DESCRIBE hudi.`{}`", table.path)})
             .status();
       }}};
  for (const auto& [operation, call] : calls) {
    const Process process = table.Start();
    process.storage->Before(
        FaultyStorage::Call(operation, operation == std::string("Open") ? ".parquet" : ""),
        [] { throw std::out_of_range("oops"); });
    const Status status = call(process);
    EXPECT_TRUE(Fails(status, ErrorKind::kInternal, {"internal error: oops"}));
    EXPECT_EQ(ExitCodeOf(status), 4);
  }
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
}

}  // namespace
}  // namespace parka::test
