// Settings change with a commit or not at all, and no commit takes a time from a wrong clock.

#include <arrow/api.h>

#include "support/stores.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::HasSubstr;

std::string ValueOf(const Table& table, const std::string& key) {
  const std::vector<SettingInfo> settings = Must(table.Config());
  return std::ranges::find(settings, key, &SettingInfo::key)->value;
}

TEST(TableSettings, ShowTheClockSkewThatHolds) {
  const std::string skew = "hoodie.time.generator.max_expected_clock_skew_ms";
  TestTable table;
  table.Upsert(R"([[1,"a",1,"x"]])");
  EXPECT_EQ(ValueOf(table.Open(), skew), "1");
  EXPECT_EQ(ValueOf(table.Open({{skew, "200"}}), skew), "200");
  EXPECT_EQ(ValueOf(Must(Table::Create(FreshUri("S3"), *PlainSchema(), {})), skew), "200");
}

TEST(TableSettings, LandWithTheirCommitWhereverItFails) {
  TestTable start;
  start.Upsert(R"([[1,"a",1,"x"]])");
  const SettingMap global = {{"hoodie.index.type", "GLOBAL_SIMPLE"}};
  const char* moved = R"([[1,"b",2,"y"]])";
  TestTable table;
  table.host = start.host;
  table.CopyFrom(start);
  const Process clean_run = table.Start(global);
  Must(clean_run.table.Upsert(table.Of(moved)));
  const std::vector<StorageCall> calls = clean_run.storage->calls();
  std::set<std::string> outcomes;
  for (int64_t call = 0; call < std::ssize(calls); ++call) {
    if (!calls[call].changes_storage()) continue;
    for (const Fault fault : {Fault::kFailAfter, Fault::kCrash}) {
      SCOPED_TRACE(fmt::format("{} {}", calls[call].operation, calls[call].path));
      table.CopyFrom(start);
      const Process process = table.Start(global);
      process.storage->FailAt(call, fault);
      std::ignore = process.table.Upsert(table.Of(moved));
      process.host->Kill();
      const std::string type = table.Rows() == Lines{"1 b 2 y"} ? "GLOBAL_SIMPLE" : "SIMPLE";
      ASSERT_EQ(ValueOf(table.Open(), "hoodie.index.type"), type);
      table.Upsert(R"([[2,"a",1,"x"]])");
      ASSERT_EQ(ValueOf(table.Open(), "hoodie.index.type"), type);
      outcomes.insert(type);
    }
  }
  EXPECT_EQ(outcomes.size(), 2);
}

TEST(TableSettings, BindAWriterThatHasAlreadyBegun) {
  TestTable table;
  table.Upsert(R"([[1,"a",1,"x"]])");
  const Process writer = table.Start();
  writer.storage->Before(FaultyStorage::Call("Create", "b/"), [&] {
    Must(table.Open().Configure({{"hoodie.index.type", "GLOBAL_SIMPLE"}}));
  });
  EXPECT_EQ(Must(writer.table.Upsert(table.Of(R"([[1,"b",2,"y"]])"))).attempts, 2);
  EXPECT_EQ(table.Rows(), Lines{"1 b 2 y"});
}

TEST(Clock, FarFromStoragesIsRefused) {
  for (const int64_t days : {400, -400}) {
    TestTable table;
    table.Upsert(R"([[1,"a",1,"x"]])");
    const Lines instants = table.Instants();
    table.host->AdvanceMs(days * 86'400'000);
    const Table wrong = table.Open({{"parka.clock.tolerance.seconds", "120"}});
    for (const Status& status :
         {wrong.Upsert(table.Of(R"([[2,"a",1,"x"]])")).status(), wrong.RebuildIndexes().status()}) {
      EXPECT_THAT(status.message(), HasSubstr(days > 0 ? "s ahead of that of" : "s behind that"));
    }
    EXPECT_EQ(table.Instants(), instants);
  }
}

}  // namespace
}  // namespace parka::test
