// Jobs on a cluster that passes nothing but bytes, against the same jobs on threads.

#include "job/cluster.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <filesystem>
#include <random>

#include <fmt/ranges.h>
#include "job/job.h"
#include "job/worker.h"
#include "services/index_service.h"
#include "support/stores.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

// Runs every task twice, in two workers, and lets the second attempt count.
class BytesCluster final : public Cluster {
 public:
  BytesCluster() {
    parallelism = 2;
    task_memory = 1 << 20;
  }

  Result<Lines> StoreInput(const std::string& context) override {
    const auto worker = Must(Worker::Parse(context));
    const int64_t half = input->num_rows() / 2;
    Lines results;
    for (const BatchPtr& part : {input->Slice(0, half), input->Slice(half)}) {
      results.push_back(Must(worker->Store(*Must(arrow::RecordBatchReader::Make({part})))));
    }
    return results;
  }

  Result<Lines> Run(const PackedStage& stage) override {
    names.push_back(stage.name);
    last[stage.name] = stage;
    if (before) before(stage);
    Lines results(stage.tasks.size());
    for (int attempt = 0; attempt < 2; ++attempt) {
      PARKA_ASSIGN(const auto worker, Worker::Parse(stage.context));
      for (size_t i = 0; i < results.size(); ++i) {
        PARKA_ASSIGN(results[i], worker->Run(stage.tasks[i]));
      }
    }
    if (after) after(stage);
    return results;
  }

  BatchPtr input;
  std::function<void(const PackedStage&)> before;
  std::function<void(const PackedStage&)> after;
  Lines names;
  std::map<std::string, PackedStage> last;
};

struct ClusterDriver {
  explicit ClusterDriver(TestTable& table)
      : schema(table.schema),
        process(table.Start()),
        there(Must(process.engine->Open(table.path, table.options, true, cluster))->AsTable()) {}

  Table::Rows Given(std::string_view rows) const {
    cluster->input = BatchOf(schema, rows);
    cluster->names.clear();
    return nullptr;
  }

  std::shared_ptr<BytesCluster> cluster = std::make_shared<BytesCluster>();
  SchemaPtr schema;
  Process process;
  Table there;
};

// Keys repeat, move between partitions and tie on their ordering values.
std::string DicedRows(std::mt19937& dice, int count, int first_id, int ids) {
  Lines rows;
  for (int i = 0; i < count; ++i) {
    const int id = first_id + (ids == count ? i : static_cast<int>(dice() % ids));
    rows.push_back(fmt::format(R"([{},"p{}",{},{}])", id, dice() % 8 == 0 ? 2 : id % 2, dice() % 2,
                               dice() % 4 == 0 ? "null" : fmt::format(R"("n{}")", dice() % 50)));
  }
  return fmt::format("[{}]", fmt::join(rows, ","));
}

struct ClusterCase {
  const char* name;
  Shape shape;
  SettingMap settings;
  /// Stages that some write must have run.
  Lines stages;
  std::vector<std::pair<std::string, Lines>> indexes;
};

std::vector<ClusterCase> ClusterCases() {
  const std::string type = "hoodie.index.type";
  const SettingMap buckets = {{type, "BUCKET"}, {"hoodie.bucket.index.num.buckets", "3"}};
  SettingMap non_blocking = buckets;
  non_blocking["hoodie.write.concurrency.mode"] = "NON_BLOCKING_CONCURRENCY_CONTROL";
  const std::string groups = "hoodie.metadata.record.index.min.filegroup.count";
  const Lines by_index = {"looking keys up", "indexing files", "writing indexes"};
  const std::pair<std::string, Lines> by_note = {"by_note", {"note"}};
  return {{"simple_cow", kCow9, {}, {"finding keys", "routing rows", "writing files"}},
          {"bloom_mor6", kMor6, {{type, "BLOOM"}}, {"reading footers"}},
          {"global_partial",
           kMor9,
           {{type, "GLOBAL_SIMPLE"},
            {kPayloadSetting, "org.apache.hudi.common.model.PartialUpdateAvroPayload"}}},
          {"record_cow", kCow9, {{type, "RECORD_INDEX"}, {groups, "2"}}, by_index, {by_note}},
          {"record_mor6", kMor6, {{type, "RECORD_INDEX"}, {groups, "2"}}, by_index},
          {"partitioned_record_mor", kMor9, {{type, "RECORD_LEVEL_INDEX"}}, by_index},
          {"buckets_cow", kCow9, buckets, {"counting by bucket"}},
          {"non_blocking", kMor9, non_blocking, {"counting by bucket"}}};
}

class OnACluster : public testing::TestWithParam<size_t> {};

TEST_P(OnACluster, WritesGiveTheTableThatThreadsDo) {
  const ClusterCase given = ClusterCases()[GetParam()];
  TestTable here(given.shape, given.settings);
  TestTable there(given.shape, given.settings);
  const ClusterDriver driver(there);
  std::mt19937 dice(GetParam());
  Lines stages;
  const auto write = [&](auto call, const std::string& rows) {
    const WriteResult local = Must((here.Open().*call)(here.Of(rows), {}));
    const WriteResult remote = Must((driver.there.*call)(driver.Given(rows), {}));
    EXPECT_EQ(std::tie(remote.inserted, remote.updated, remote.deleted, remote.ignored),
              std::tie(local.inserted, local.updated, local.deleted, local.ignored));
    EXPECT_EQ(there.Rows(), here.Rows());
    stages.insert(stages.end(), driver.cluster->names.begin(), driver.cluster->names.end());
  };
  write(&Table::BulkInsert, DicedRows(dice, 60, 0, 60));
  for (const auto& [name, columns] : given.indexes) Must(driver.there.CreateIndex(name, columns));
  write(&Table::Upsert, DicedRows(dice, 120, 0, 90));
  write(&Table::Delete, DicedRows(dice, 20, 0, 90));
  write(&Table::Upsert, DicedRows(dice, 60, 0, 120));
  write(&Table::Delete, DicedRows(dice, 10, 0, 120));
  EXPECT_THAT(there.Faults(), IsEmpty());
  for (const std::string& stage : given.stages) EXPECT_THAT(stages, Contains(stage));

  if (given.shape.type == TableType::kMergeOnRead) {
    EXPECT_GT(Must(driver.there.Compact()).files_written, 0);
    EXPECT_THAT(driver.cluster->names, Contains("compacting"));
  }
  if (!given.settings.contains("hoodie.bucket.index.num.buckets")) {
    EXPECT_GT(Must(driver.there.Cluster({{"note"}})).files_written, 0);
    EXPECT_THAT(driver.cluster->names, Contains("clustering"));
  }
  EXPECT_EQ(there.Rows(), here.Rows());
  EXPECT_THAT(there.Faults(), IsEmpty());
  Must(driver.there.RebuildIndexes());
  EXPECT_THAT(there.Faults(), IsEmpty());
  for (const auto& [name, stage] : driver.cluster->last) {
    const auto late = Must(Worker::Parse(stage.context))->Run(stage.tasks[0]);
    EXPECT_TRUE(Fails(late, ErrorKind::kCancelled)) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Indexes, OnACluster, testing::Range<size_t>(0, ClusterCases().size()),
                         [](const auto& info) { return ClusterCases()[info.param].name; });

TEST(ClusterJobs, ReadOnlyTheSlicesThatAnIndexNames) {
  for (const char* type : {"RECORD_INDEX", "BLOOM"}) {
    TestTable table(kCow9, {{"hoodie.index.type", type}});
    for (int id = 0; id < 3; ++id) table.BulkInsert(fmt::format(R"([[{},"a",1,"x"]])", id));
    const ClusterDriver driver(table);
    EXPECT_EQ(Must(driver.there.Upsert(driver.Given(R"([[1,"a",2,"y"]])"))).updated, 1);
    EXPECT_EQ(driver.cluster->last.at("finding keys").tasks.size(), 1) << type;
    EXPECT_EQ(driver.cluster->last.contains("reading footers"), type == std::string("BLOOM"));
  }
}

TEST(ClusterJobs, TrustNoLookUpThatSawAWriteWhichWasThenUndone) {
  TestTable table(kCow9, {{"hoodie.index.type", "RECORD_INDEX"}});
  table.Upsert(R"([[1,"a",1,"x"],[2,"a",1,"x"]])");
  const ClusterDriver driver(table);
  std::string undone;
  driver.cluster->before = [&](const PackedStage& stage) {
    if (stage.name == "looking keys up") undone = table.Delete(R"([[1,"a",1,"x"]])").instant;
  };
  driver.cluster->after = [&](const PackedStage& stage) {
    if (stage.name == "looking keys up") Must(table.Open().Rollback(undone));
  };
  Must(driver.there.Upsert(driver.Given(R"([[1,"a",2,"y"]])")));
  EXPECT_NE(undone, "");
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 2 y", "2 a 1 x"));
}

TEST(ClusterJobs, OpenNoFileOfRowsOnTheDriver) {
  TestTable table(kMor9, {{"hoodie.index.type", "RECORD_INDEX"},
                          {"hoodie.metadata.record.index.min.filegroup.count", "1"},
                          {"hoodie.metadata.compact.max.delta.commits", "1"}});
  table.Upsert(R"([[1,"a",1,"x"],[2,"b",1,"x"]])");
  const ClusterDriver driver(table);
  driver.process.storage->Before(
      [](const StorageCall& call) {
        // A size is no more than a listing gives.
        if (call.operation == "Stat") return false;
        const std::string_view name = BaseName(call.path);
        const bool is_of_rows =
            !call.path.starts_with(".hoodie") || call.path.find("_index") != std::string::npos;
        return is_of_rows && (name.ends_with(".parquet") || name.ends_with(".hfile") ||
                              name.find(".log.") != std::string::npos);
      },
      [] { ADD_FAILURE() << "the driver touched rows or their index entries"; });
  Must(driver.there.CreateIndex("by_note", {"note"}));
  Must(driver.there.RebuildIndexes());
  EXPECT_THAT(driver.cluster->names, Contains("building indexes"));
  for (const char* rows : {R"([[1,"a",2,"y"]])", R"([[3,"a",1,"y"]])"})
    Must(driver.there.Upsert(driver.Given(rows)));
  EXPECT_THAT(driver.cluster->names, Contains("compacting indexes"));
  EXPECT_THAT(table.Rows({.where = "note = 'y'"}), ElementsAre("1 a 2 y", "3 a 1 y"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST(ClusterJobs, BuildAndKeepAnExpressionIndexInTheDriversZones) {
  for (const SettingMap& zone : {SettingMap(), {{"parka.index.timezone", "Asia/Kolkata"}}}) {
    TestTable table(kMor9, zone);
    table.Upsert(R"([[1,"a",80000,"x"],[2,"b",1,"x"]])");
    const ClusterDriver driver(table);
    const auto handle =
        Must(driver.process.engine->Open(table.path, table.options, false, driver.cluster));
    Must(CreateExpressionIndex(
        Must(handle->Load()), "day",
        {"column_stats", "from_unixtime", {"v"}, {{"format", "yyyy-MM-dd"}}}));
    EXPECT_THAT(driver.cluster->names, Contains("indexing files"));
    Must(driver.there.Upsert(driver.Given(R"([[1,"a",500000,"y"],[3,"c",80000,"y"]])")));
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

// Storage never replaces a file, so a stalled upload lands only where the next attempt left room.
TEST(StalledIndexUploads, OfAnEarlierAttemptAtAServiceFindTheirNamesTaken) {
  for (const Shape shape : {kMor6, kMor9}) {
    TestTable table(shape, {{"hoodie.index.type", "RECORD_INDEX"},
                            {"hoodie.metadata.record.index.min.filegroup.count", "1"}});
    for (const char* rows : {R"([[1,"a",1,"x"]])", R"([[2,"a",1,"x"]])"}) table.BulkInsert(rows);
    Must(table.Open().Cluster({}, ServiceStep::kScheduleOnly));
    const Process first = table.Start();
    first.storage->FailAt(FaultyStorage::Call("Close", "record_index"), Fault::kFailBefore);
    EXPECT_FALSE(first.table.Cluster({}, ServiceStep::kExecuteOnly).ok());
    const std::vector<StorageCall> calls = first.storage->calls();
    const std::string stalled =
        table.path + "/" +
        std::ranges::find_if(calls, FaultyStorage::Call("Close", "record_index"))->path;
    EXPECT_FALSE(std::filesystem::exists(stalled));
    Must(table.Open().Cluster({}, ServiceStep::kExecuteOnly));
    EXPECT_TRUE(std::filesystem::exists(stalled));
    EXPECT_THAT(table.Faults(), IsEmpty());
  }
}

TEST(StalledIndexUploads, ThatLandAfterTheirJobHaveTheIndexesRebuilt) {
  const std::string uri = FreshUri("S3");
  Lines warnings;
  const Options options{
      .key = {"id"},
      .settings = {{"hoodie.index.type", "RECORD_INDEX"},
                   {"hoodie.metadata.record.index.min.filegroup.count", "1"},
                   {"hoodie.time.generator.max_expected_clock_skew_ms", "1"}},
      .on_warning = [&](const std::string& message) { warnings.push_back(message); }};
  const Table table = Must(Table::OpenOrCreate(uri, options));
  const char* rows = R"([[1,"a",1,"x"],[2,"a",1,"x"],[3,"a",1,"x"]])";
  const std::string instant = Must(table.Upsert(RowsOf(PlainSchema(), rows))).instant;

  // One more file group would send keys to the wrong one.
  const auto storage = std::make_shared<FaultyStorage>(Must(OpenStorage(uri)));
  const std::string folder = ".hoodie/metadata/record_index/";
  std::string name = fmt::format(".record-index-0000-0_{}.log.1_0-0-0", instant);
  const std::string content = Must(storage->Read(folder + name)).content;
  name.replace(name.find("0000"), 4, "0001");
  auto job = Must(JobFolder::Open(storage, Must(MakeRuntime({}, SystemHost())), Settings()));
  const auto late = Must(AttemptFiles(storage, job->path(), instant)(folder + name));
  Must(late->Write(content));
  storage->Before(FaultyStorage::Call("Close"), [&] { job.reset(); });
  EXPECT_TRUE(Fails(late->Close(), ErrorKind::kCancelled));

  EXPECT_EQ(Must(table.Upsert(RowsOf(PlainSchema(), rows))).updated, 3);
  EXPECT_THAT(warnings, ElementsAre(testing::HasSubstr(name)));
  EXPECT_THAT(Must(table.Verify()).faults, IsEmpty());
}

TEST(ClusterJobs, RollOverAFileThatOutgrowsItsEstimate) {
  TestTable table(kCow9, {{"hoodie.parquet.max.file.size", "200000"}});
  std::mt19937_64 dice(1);
  Lines rows;
  for (int id = 0; id < 9200; ++id) {
    std::string note;
    for (int i = 0; i < 60 && id >= 8200; ++i) note += fmt::format("{:016x}", dice());
    rows.push_back(fmt::format(R"([{},"a",1,"{}"])", id, note));
  }
  const ClusterDriver driver(table);
  const WriteResult result =
      Must(driver.there.BulkInsert(driver.Given(fmt::format("[{}]", fmt::join(rows, ",")))));
  EXPECT_GT(result.files_written, driver.cluster->last.at("writing files").tasks.size());
  EXPECT_EQ(table.DataFiles().size(), result.files_written);
  EXPECT_EQ(table.Rows().size(), rows.size());
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST(ClusterJobs, CompareNewKeysWithoutTheLock) {
  for (const int other : {7, 8}) {
    TestTable table(kCow9, {{"hoodie.write.lock.wait_time_ms", "0"}});
    table.Upsert(R"([[1,"b",1,"x"]])");
    const ClusterDriver driver(table);
    int writes = 0;
    driver.cluster->before = [&](const PackedStage& stage) {
      if (stage.name == "writing files" && writes++ == 0) {
        table.BulkInsert(fmt::format(R"([[{},"a",1,"theirs"]])", other));
      }
      // This fails if the driver holds the lock.
      if (stage.name == "finding keys") table.Upsert(R"([[1,"b",1,"x"]])");
    };
    const WriteResult result = Must(driver.there.Upsert(driver.Given(R"([[7,"a",2,"mine"]])")));
    EXPECT_EQ(result.attempts, other == 7 ? 2 : 1);
    EXPECT_THAT(driver.cluster->names, Contains("comparing keys"));
    EXPECT_THAT(table.Rows({.where = "id = 7"}), ElementsAre("7 a 2 mine"));
  }
}

TEST(ClusterJobs, IndexAgainWithoutTheLockBesideANonBlockingWriter) {
  TestTable table(kMor9, {{"hoodie.index.type", "BUCKET"},
                          {"hoodie.bucket.index.num.buckets", "1"},
                          {"hoodie.write.concurrency.mode", "NON_BLOCKING_CONCURRENCY_CONTROL"},
                          {"hoodie.write.lock.wait_time_ms", "0"}});
  table.Upsert(R"([[1,"a",1,"first"]])");
  Must(table.Open().CreateIndex("by_note", {"note"}));
  const ClusterDriver driver(table);
  int rounds = 0;
  driver.cluster->before = [&](const PackedStage& stage) {
    if (stage.name != "indexing files" || ++rounds > 2) return;
    table.Upsert(fmt::format(R"([[1,"a",{0},"theirs {0}"]])", 1 + rounds));
  };
  EXPECT_EQ(Must(driver.there.Upsert(driver.Given(R"([[1,"a",9,"mine"]])"))).attempts, 1);
  EXPECT_EQ(rounds, 3);
  EXPECT_THAT(table.Rows({.where = "note = 'mine'"}), ElementsAre("1 a 9 mine"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST(ClusterJobs, FailWhenRowsAreLostBetweenStages) {
  TestTable table(kCow9);
  table.Upsert(R"([[1,"a",1,"x"]])");
  const ClusterDriver driver(table);
  driver.cluster->before = [&](const PackedStage& stage) {
    if (stage.name != "writing files") return;
    for (const auto& file : std::filesystem::recursive_directory_iterator(table.path)) {
      if (file.path().extension() == ".rows") WriteFile(file.path(), "");
    }
  };
  EXPECT_TRUE(Fails(driver.there.Upsert(driver.Given(R"([[1,"a",2,"y"]])")), ErrorKind::kIo,
                    {"the shuffle lost rows"}));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
}

TEST(ClusterJobs, SendAClusteringTaskAsItsOwnFilesAlone) {
  TestTable table(kCow9);
  for (int i = 0; i < 2; ++i) table.BulkInsert(R"([[1,"first",1,"x"],[2,"second",1,"x"]])");
  const ClusterDriver driver(table);
  Must(driver.there.Cluster({}));
  const PackedStage& stage = driver.cluster->last.at("clustering");
  ASSERT_EQ(stage.tasks.size(), 2);
  for (const std::string& task : stage.tasks) {
    EXPECT_LT(task.size(), 1024);
    EXPECT_NE(task.find("first") == std::string::npos, task.find("second") == std::string::npos);
  }
  EXPECT_THAT(stage.context, Not(testing::HasSubstr("-0_")));
}

TEST(ClusterJobs, CutTasksIntoEvenShares) {
  EXPECT_THAT(EvenShares(std::vector<int64_t>{1, 1, 1}, 3), ElementsAre(1, 2, 3));
  EXPECT_THAT(EvenShares(std::vector<int64_t>{9, 1, 1, 1, 1}, 3), ElementsAre(1, 3, 5));
  EXPECT_THAT(EvenShares(std::vector<int64_t>{1, 1}, 8), ElementsAre(1, 2));
}

}  // namespace
}  // namespace parka::test
