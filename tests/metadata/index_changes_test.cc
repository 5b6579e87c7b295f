// Adding and dropping indexes beside running writers.

#include <arrow/api.h>

#include <filesystem>
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct IndexChange {
  const char* name;
  Shape shape;
  /// Both get a process of their own.
  std::function<void(const Table&)> prepare;
  std::function<Status(const Table&)> run;
};

std::vector<IndexChange> IndexChangesToTry() {
  const auto adding = [](const char* index, const Lines& columns = {}) {
    return [=](const Table& table) { return table.CreateIndex(index, columns).status(); };
  };
  const auto dropping = [](const char* index) {
    return [=](const Table& table) { return table.DropIndex(index).status(); };
  };
  const auto rebuild = [](const Table& table) { return table.RebuildIndexes().status(); };
  const auto nothing = [](const Table&) {};
  const auto by_note = [](const Table& table) { Must(table.CreateIndex("by_note", {"note"})); };
  const auto by_key = [](const Table& table) { Must(table.CreateIndex("record_index", {})); };
  return {{"add_secondary", kMor9, nothing, adding("by_note", {"note"})},
          {"drop_secondary", kCow9, by_note, dropping("by_note")},
          {"replace_secondary", kMor9, by_note,
           [](const Table& table) {
             PARKA_TRY(table.DropIndex("by_note"));
             return table.CreateIndex("by_note", {"v"}).status();
           }},
          {"drop_all", kMor9, by_note, dropping("all")},
          {"rebuild", kCow9, by_note, rebuild},
          {"add_record_index_6", kMor6, nothing, adding("record_index")},
          {"add_column_stats_6", kMor6, by_key, adding("column_stats")},
          {"drop_record_index_6", kMor6, by_key, dropping("record_index")},
          {"rebuild_6", kMor6, by_key, rebuild}};
}

class IndexChangeBesideAWriter : public testing::TestWithParam<size_t> {};

// The change runs before each storage call of the upsert at which the table is not locked.
TEST_P(IndexChangeBesideAWriter, BothSucceed) {
  const IndexChange change = IndexChangesToTry()[GetParam()];
  const SettingMap settings = {{"hoodie.metadata.record.index.min.filegroup.count", "2"}};
  TestTable start(change.shape, settings);
  start.Upsert(R"([[1,"a",1,"x"],[2,"b",1,"x"]])");
  change.prepare(start.Open());
  TestTable table(change.shape, settings);
  table.host = start.host;

  int changes = 0;
  bool is_reached = true;
  for (int64_t call = 0; is_reached; call += IsLongRun() ? 1 : 3) {
    SCOPED_TRACE(fmt::format("at call {}", call));
    table.CopyFrom(start);
    const Process writer = table.Start();
    is_reached = false;
    writer.storage->Before(call, [&] {
      is_reached = true;
      const Status status = change.run(table.Open({{"hoodie.write.lock.wait_time_ms", "0"}}));
      if (!status.ok()) EXPECT_TRUE(Fails(status, ErrorKind::kConflict, {"for the lock"}));
      changes += status.ok() ? 1 : 0;
    });
    writer.storage->Before(
        [&](const StorageCall& read) {
          return read.operation == "Open" && !read.path.starts_with(".hoodie") &&
                 std::filesystem::exists(table.path + "/.hoodie/lock");
        },
        [] { ADD_FAILURE() << "the writer read a data file under the lock"; });
    Must(writer.table.Upsert(table.Of(R"([[1,"a",2,"y"],[3,"c",2,"y"]])")));
    ASSERT_THAT(table.Rows({.where = "note = 'y'"}), ElementsAre("1 a 2 y", "3 c 2 y"));
    ASSERT_THAT(table.Rows({.where = "id in (2, 3)"}), ElementsAre("2 b 1 x", "3 c 2 y"));
    ASSERT_THAT(table.Faults(), IsEmpty());
  }
  EXPECT_GT(changes, 5);
}

INSTANTIATE_TEST_SUITE_P(Changes, IndexChangeBesideAWriter,
                         testing::Range<size_t>(0, IndexChangesToTry().size()),
                         [](const auto& info) { return IndexChangesToTry()[info.param].name; });

TEST(IndexChanges, WaitForAGapBetweenHudisWrites) {
  TestTable table(kCow9);
  const std::string first = table.Upsert(R"([[1,"a",1,"x"]])").instant;
  const std::string running = std::to_string(std::stoll(first) + 1);
  const Lines marks = {table.path + "/.hoodie/timeline/" + running + ".commit.requested",
                       table.path + "/.hoodie/.heartbeat/" + running};
  for (const std::string& mark : marks) WriteFile(mark, "");
  EXPECT_TRUE(Fails(
      table.Open({{"hoodie.write.lock.wait_time_ms", "500"}}).CreateIndex("by_note", {"note"}),
      ErrorKind::kConflict, {"Hudi is still running", running}));

  const Process builder = table.Start();
  builder.storage->Before([&](const StorageCall&) { return builder.host->slept_ms() > 1000; },
                          [&] {
                            for (const std::string& mark : marks) std::filesystem::remove(mark);
                          });
  Must(builder.table.CreateIndex("by_note", {"note"}));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

}  // namespace
}  // namespace parka::test
