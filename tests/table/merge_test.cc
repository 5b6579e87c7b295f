#include <arrow/api.h>

#include <fmt/ranges.h>
#include "parka/merger.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::ElementsAre;

constexpr const char* kPayloadSetting = "hoodie.datasource.write.payload.class";
constexpr const char* kMergersSetting = "hoodie.datasource.write.record.merger.impls";

// Keeps the newer row, with the notes of both.
class JoinNotes final : public Merger {
  Result<Merged> Merge(const arrow::RecordBatch& older,
                       const arrow::RecordBatch& newer) const override {
    arrow::StringBuilder notes;
    for (int64_t row = 0; row < older.num_rows(); ++row) {
      PARKA_TRY(
          notes.Append(static_cast<const arrow::StringArray&>(*older.column(3)).GetString(row) +
                       static_cast<const arrow::StringArray&>(*newer.column(3)).GetString(row)));
    }
    return Merged{Must(newer.SetColumn(3, newer.schema()->field(3), Must(notes.Finish())))};
  }
};

class Merging : public testing::TestWithParam<Shape> {
 protected:
  // The row that three changes leave, which must not depend on how they are committed.
  std::string Outcome(const SettingMap& settings) {
    const Lines changes = {R"([1,"a",5,"x"])", R"([1,"a",7,null])", R"([1,"a",6,"z"])"};
    TestTable one_by_one(GetParam(), settings);
    for (const std::string& change : changes) one_by_one.Upsert("[" + change + "]");
    const Lines rows = one_by_one.Rows();
    Must(one_by_one.Open().Compact());
    EXPECT_EQ(one_by_one.Rows(), rows);
    TestTable at_once(GetParam(), settings);
    at_once.Upsert(fmt::format("[{}]", fmt::join(changes, ",")));
    EXPECT_EQ(at_once.Rows(), rows);
    return fmt::format("{}", fmt::join(rows, ";"));
  }
};

INSTANTIATE_TEST_SUITE_P(Shapes, Merging, testing::ValuesIn(AllShapes()),
                         testing::PrintToStringParamName());

TEST_P(Merging, FollowsTheModeOrTheBuiltInClass) {
  const std::string model = "org.apache.hudi.common.model.";
  EXPECT_EQ(Outcome({}), "1 a 7 null");
  EXPECT_EQ(Outcome({{"hoodie.record.merge.mode", "COMMIT_TIME_ORDERING"}}), "1 a 6 z");
  if (GetParam().version > 6)
    EXPECT_EQ(Outcome({{kPayloadSetting, model + "OverwriteWithLatestAvroPayload"}}), "1 a 6 z");
  EXPECT_EQ(Outcome({{kPayloadSetting, model + "PartialUpdateAvroPayload"}}), "1 a 7 x");
  EXPECT_EQ(Outcome({{kMergersSetting, "org.apache.hudi.OverwriteWithLatestSparkRecordMerger"}}),
            "1 a 6 z");
}

TEST(MergingOnVersion6, OrdersABatchUnderACommitTimePayloadClass) {
  for (const TableType type : {TableType::kCopyOnWrite, TableType::kMergeOnRead}) {
    TestTable table(
        Shape{.type = type, .version = 6},
        {{kPayloadSetting, "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload"}});
    table.Upsert(R"([[1,"a",7,"greatest"],[1,"a",6,"last"]])");
    EXPECT_THAT(table.Rows(), ElementsAre("1 a 7 greatest"));
    table.Upsert(R"([[1,"a",3,"greatest"],[1,"a",2,"last"]])");
    EXPECT_THAT(table.Rows(), ElementsAre("1 a 3 greatest"));
  }
}

TEST(MergingOnVersion6, FollowsThePayloadClassThatStreamerPutsBesideTheMode) {
  for (const TableType type : {TableType::kCopyOnWrite, TableType::kMergeOnRead}) {
    TestTable table(Shape{.type = type, .version = 6});
    table.Upsert(R"([[1,"a",5,"x"]])");
    Must(table.Open().Compact());
    const std::string path = table.path + "/.hoodie/hoodie.properties";
    std::string properties = ReadFile(path);
    const std::string_view own = "DefaultHoodieRecordPayload";
    WriteFile(path, properties.replace(properties.find(own), own.size(),
                                       "OverwriteWithLatestAvroPayload"));
    table.Upsert(R"([[1,"a",2,"late"]])");
    EXPECT_THAT(table.Rows(), ElementsAre("1 a 2 late"));
  }
}

TEST_P(Merging, LeavesTheRuleToThePayloadUnderHudisAvroMerger) {
  const std::string model = "org.apache.hudi.common.model.";
  const std::string avro = model + "HoodieAvroRecordMerger";
  EXPECT_EQ(Outcome({{kMergersSetting, avro}}), "1 a 7 null");
  EXPECT_EQ(
      Outcome({{kMergersSetting, avro}, {kPayloadSetting, model + "PartialUpdateAvroPayload"}}),
      "1 a 7 x");
  EXPECT_EQ(
      Outcome({{kMergersSetting, avro + ",org.apache.hudi.OverwriteWithLatestSparkRecordMerger"}}),
      "1 a 6 z");
}

TEST_P(Merging, UsesARegisteredMerger) {
  RegisterMerger("com.example.JoinNotes", std::make_shared<JoinNotes>());
  RegisterMerger("11111111-2222-3333-4444-555555555555", std::make_shared<JoinNotes>());
  EXPECT_EQ(Outcome({{kPayloadSetting, "com.example.JoinNotes"}}), "1 a 6 xz");
  EXPECT_EQ(Outcome({{kMergersSetting, "com.example.JoinNotes"}}), "1 a 6 xz");
  EXPECT_EQ(Outcome({{"hoodie.record.merge.strategy.id", "11111111-2222-3333-4444-555555555555"}}),
            "1 a 6 xz");
}

TEST_P(Merging, RefusesAnUnknownClassOnlyWhereRowsMustMerge) {
  TestTable table(GetParam(), {{kPayloadSetting, "com.example.Unknown"}});
  table.BulkInsert(R"([[1,"a",1,"x"]])");
  table.options.settings.erase(kPayloadSetting);
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
  EXPECT_TRUE(Fails(table.Open().Upsert(table.Of(R"([[1,"a",2,"y"]])")), ErrorKind::kUnsupported,
                    {"com.example.Unknown"}));
  EXPECT_EQ(Must(table.Open().Info()).merge_mode, "CUSTOM");
}

TEST_P(Merging, AppliesADeleteMarkerColumn) {
  TestTable table(GetParam(),
                  {{"hoodie.payload.delete.field", "note"}, {"hoodie.payload.delete.marker", "D"}});
  table.Upsert(R"([[1,"a",5,"x"],[2,"a",5,"x"]])");
  table.Upsert(R"([[1,"a",6,"D"],[2,"a",4,"D"],[3,"a",1,"D"]])");
  EXPECT_THAT(table.Rows(), ElementsAre("2 a 5 x"));
}

TEST(OrderingFields, CompareInTurn) {
  for (const Shape shape : {kCow9, kMor9}) {
    TestTable table(shape);
    table.options.order_by = {"v", "note"};
    table.Upsert(R"([[1,"a",5,"m"],[2,"a",5,"m"],[3,"a",5,"m"]])");
    table.Upsert(R"([[1,"a",5,"z"],[2,"a",5,"a"],[3,"a",4,"z"]])");
    EXPECT_THAT(table.Rows(), ElementsAre("1 a 5 z", "2 a 5 m", "3 a 5 m"));
  }
}

}  // namespace
}  // namespace parka::test
