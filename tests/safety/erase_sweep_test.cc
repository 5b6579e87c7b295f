// Crashes a revert and an erase at every change to storage, and races them with other writers.

#include <arrow/api.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::AnyOf;
using testing::ElementsAre;
using testing::IsEmpty;

// Data files are written uncompressed here, and nothing is archived.
Lines FilesWithSecret(const TestTable& table) {
  Lines found;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(table.path)) {
    std::ostringstream text;
    text << entry.path().lexically_relative(table.path).string();
    if (entry.is_regular_file()) text << std::ifstream(entry.path()).rdbuf();
    if (text.str().find("Secret") != std::string::npos) found.push_back(entry.path());
  }
  return found;
}

class UndoSweep : public testing::TestWithParam<Shape> {
 protected:
  void SetUp() override {
    start.options.settings["hoodie.table.cdc.enabled"] = "true";
    start.options.settings["hoodie.parquet.compression.codec"] = "uncompressed";
    first = start.Upsert(R"([[1,"a",1,"x"],[2,"SecretPlace",1,"SecretBefore"]])").instant;
    // Only its earlier version matches, and the clean may delete that one first.
    start.Upsert(R"([[3,"a",1,"SecretName"]])");
    start.Upsert(R"([[2,"SecretPlace",2,"SecretName"],[3,"a",2,"SecretAfter"]])");
    start.Delete(R"([[3,"a",3,null]])");
    table.options = start.options;
    table.host = start.host;
  }

  // `check` runs after each crash.
  void Sweep(const std::function<Status(const Table&)>& run, const Lines& new_rows,
             const std::function<void()>& check) {
    const Lines old_rows = start.Rows();
    table.CopyFrom(start);
    const Process whole = table.Start();
    Must(run(whole.table));
    const std::vector<StorageCall> calls = whole.storage->calls();
    for (int64_t call = 0; call < std::ssize(calls); ++call) {
      if (!calls[call].changes_storage() || calls[call].operation == "Write") continue;
      SCOPED_TRACE(fmt::format("call {}: {} {}", call, calls[call].operation, calls[call].path));
      table.CopyFrom(start);
      const Process process = table.Start();
      process.storage->FailAt(call, Fault::kCrash);
      std::ignore = run(process.table);
      process.host->Kill();
      ASSERT_THAT(table.Rows(), AnyOf(old_rows, new_rows));
      Must(run(table.Open()));
      ASSERT_EQ(table.Rows(), new_rows);
      ASSERT_THAT(table.Faults(), IsEmpty());
      check();
      if (HasFailure()) return;
    }
  }

  TestTable start{GetParam()};
  TestTable table{GetParam()};
  std::string first;
};

INSTANTIATE_TEST_SUITE_P(Shapes, UndoSweep,
                         testing::ValuesIn(IsLongRun() ? AllShapes() : std::vector{kMor9}),
                         testing::PrintToStringParamName());

TEST_P(UndoSweep, AnEraseFinishesWhenRunAgain) {
  ASSERT_THAT(FilesWithSecret(start), testing::Not(IsEmpty()));
  Sweep([](const Table& opened) { return opened.Erase("note = 'SecretName'").status(); },
        {"1 a 1 x"}, [&] { EXPECT_THAT(FilesWithSecret(table), IsEmpty()); });
}

TEST_P(UndoSweep, ARevertIsAllOrNothing) {
  const Lines then = start.Rows({.as_of = first});
  Sweep([&](const Table& opened) { return opened.Revert(first).status(); }, then,
        [&] { EXPECT_EQ(table.Rows({.as_of = first}), then); });
}

class UndoRace : public testing::TestWithParam<Shape> {
 protected:
  TestTable table{GetParam(), {{"hoodie.parquet.compression.codec", "uncompressed"}}};
};

INSTANTIATE_TEST_SUITE_P(Shapes, UndoRace, testing::Values(kCow9, kMor9, kMor6),
                         testing::PrintToStringParamName());

TEST_P(UndoRace, ARevertAlsoUndoesAWriteThatOvertakesIt) {
  const std::string good = table.Upsert(R"([[1,"a",1,"x"]])").instant;
  table.Upsert(R"([[1,"a",2,"wrong"]])");
  const Process reverting = table.Start();
  reverting.storage->Before(FaultyStorage::Call("Create", ".parquet"),
                            [&] { table.Upsert(R"([[2,"b",1,"between"]])"); });
  EXPECT_EQ(Must(reverting.table.Revert(good)).attempts, 2);
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
}

TEST_P(UndoRace, AWriteThatARevertOvertakesBuildsOnIt) {
  const std::string good = table.Upsert(R"([[1,"a",1,"x"],[2,"a",1,"x"]])").instant;
  table.Delete(R"([[2,"a",1,null]])");
  const Process writing = table.Start();
  writing.storage->Before(FaultyStorage::Call("Create", "a/"),
                          [&] { Must(table.Open().Revert(good)); });
  Must(writing.table.Upsert(table.Of(R"([[2,"a",5,"new"]])")));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x", "2 a 5 new"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(UndoRace, AWriterThatKnewAnErasedPartitionCreatesItAgain) {
  const SettingMap short_timeline = {{"hoodie.clean.commits.retained", "1"},
                                     {"hoodie.keep.max.commits", "2"},
                                     {"hoodie.compact.inline.max.delta.commits", "1"}};
  const Table writer = table.Open();
  Must(writer.Upsert(table.Of(R"([[1,"a",1,"Secret"]])")));
  for (int v = 0; v < 6; ++v) table.Upsert(fmt::format(R"([[2,"b",{},"x"]])", v));
  ASSERT_THAT(Must(table.Open(short_timeline).Archive()).items, testing::Not(IsEmpty()));
  Must(writer.Delete(table.Of(R"([[9,"a",1,null]])")));
  Must(table.Open().Erase("note = 'Secret'"));
  EXPECT_THAT(Must(SortedLines(writer)), ElementsAre("2 b 5 x"));
  Must(writer.Upsert(table.Of(R"([[1,"a",1,"new"]])")));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 new", "2 b 5 x"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(UndoRace, AnEraseTakesInAWriteThatOvertakesItAndAPendingPlan) {
  table.Upsert(R"([[1,"a",1,"x"],[2,"a",1,"Secret"]])");
  table.Upsert(R"([[1,"a",2,"y"]])");
  Must(table.Open().Compact(ServiceStep::kScheduleOnly));
  const Process erasing = table.Start();
  erasing.storage->Before(FaultyStorage::Call("Put", ".erasing"),
                          [&] { table.Upsert(R"([[3,"b",1,"Secret"]])"); });
  EXPECT_EQ(Must(erasing.table.Erase("note = 'Secret'")).rows, 2);
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 2 y"));
  EXPECT_THAT(FilesWithSecret(table), IsEmpty());
  EXPECT_THAT(table.Faults(), IsEmpty());
}

}  // namespace
}  // namespace parka::test
