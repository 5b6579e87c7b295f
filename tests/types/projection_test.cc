#include "types/projection.h"

#include <arrow/api.h>
#include <arrow/extension/uuid.h>

#include "support/check.h"
#include "types/type_names.h"

namespace parka::test {
namespace {

constexpr auto kStored = Projection::Source::kStored;
constexpr auto kInput = Projection::Source::kInput;

Result<ArrayPtr> ProjectColumn(const ArrayPtr& values, const TypePtr& to,
                               Projection::Source source) {
  const auto from = schema({field("C", values->type())});
  PARKA_ASSIGN(const auto projection, Projection::Compile(from, schema({field("c", to)}), source));
  PARKA_ASSIGN(const auto batch,
               projection->Apply(*arrow::RecordBatch::Make(from, values->length(), {values})));
  PARKA_TRY(batch->ValidateFull());
  return batch->column(0);
}

/// Checks the whole array and every tail of it.
void ExpectProjects(Projection::Source source, const ArrayPtr& values, const TypePtr& to,
                    std::string_view json) {
  const auto expected = ArrayOf(to, json);
  for (int64_t skip = 0; skip <= values->length(); ++skip) {
    const auto actual = Must(ProjectColumn(values->Slice(skip), to, source));
    EXPECT_EQ(actual->type()->ToString(), to->ToString());
    EXPECT_TRUE(actual->Equals(expected->Slice(skip), arrow::EqualOptions().nans_equal(true)))
        << values->type()->ToString() << " to " << to->ToString() << ": " << actual->ToString();
  }
}

void ExpectProjects(Projection::Source source, const TypePtr& from, std::string_view values,
                    const TypePtr& to, std::string_view json = "") {
  ExpectProjects(source, ArrayOf(from, values), to, json.empty() ? values : json);
}

void ExpectBadRow(const ArrayPtr& values, const TypePtr& to, int64_t row, std::string_view part) {
  const auto result = ProjectColumn(values, to, kInput);
  EXPECT_TRUE(Fails(result, ErrorKind::kInvalid, {part})) << values->ToString();
  EXPECT_EQ(RowOf(result.status()), row) << values->ToString();
}

ArrayPtr RawStrings(const std::vector<std::string>& values) {
  arrow::StringBuilder builder;
  Must(builder.AppendValues(values));
  return Must(builder.Finish());
}

TEST(Projection, MatchesNamesInAnyOrderAndCaseWithoutCopying) {
  const auto from = schema({field("town", utf8()), field("extra", int8()), field("ID", int32())});
  const auto to = schema({field("id", int32()), field("Town", utf8()), field("tag", utf8())});
  const auto batch = BatchOf(from, R"([["Ely", 1, 7]])");
  for (const auto source : {kStored, kInput}) {
    const auto out = Must(Must(Projection::Compile(from, to, source))->Apply(*batch));
    EXPECT_TRUE(out->Equals(*BatchOf(to, R"([[7, "Ely", null]])")));
    EXPECT_EQ(out->column_data(0)->buffers[1], batch->column_data(2)->buffers[1]);
    EXPECT_EQ(out->column_data(1)->buffers[2], batch->column_data(0)->buffers[2]);
  }
}

TEST(Projection, RenamesListItemsWithoutCopying) {
  const auto values = ArrayOf(list(field("array", utf8(), false)), R"([["elm"], null, []])");
  const auto to = list(field("element", utf8()));
  ExpectProjects(kStored, values, to, R"([["elm"], null, []])");
  const auto out = Must(ProjectColumn(values, to, kInput))->data();
  EXPECT_EQ(out->buffers[1]->data(), values->data()->buffers[1]->data());
  EXPECT_EQ(out->child_data[0]->buffers[2], values->data()->child_data[0]->buffers[2]);
}

TEST(Projection, PromotesStoredValuesAsHudiDoes) {
  ExpectProjects(kStored, int32(), "[12, null, -70]", int64());
  ExpectProjects(kStored, int32(), "[12, null, -70]", float64());
  ExpectProjects(kStored, int64(), "[16777217]", float32(), "[16777216]");
  ExpectProjects(kStored, float32(), "[0.1, null, NaN, -Inf]", float64());
  ExpectProjects(kStored, int64(), "[-5, null]", utf8(), R"(["-5", null])");
  ExpectProjects(kStored, float64(),
                 "[1, 1e10, 0.001, 1e-4, 1234567.5, 1e7, -0.0, 5e-324, 100, NaN]", utf8(),
                 R"(["1.0", "1.0E10", "0.001", "1.0E-4", "1234567.5", "1.0E7", "-0.0",
                             "4.9E-324", "100.0", "NaN"])");
  ExpectProjects(kStored, float32(), "[0.1, -Inf]", utf8(), R"(["0.1", "-Infinity"])");
  ExpectProjects(kStored, date32(), "[0, -1, 19737, 2932897, -719529]", utf8(),
                 R"(["1970-01-01", "1969-12-31", "2024-01-15", "+10000-01-01", "-0001-12-31"])");
  ExpectProjects(kStored, decimal128(12, 8), R"(["0.00000001", "-1.50000000"])", utf8());
  ExpectProjects(kStored, utf8(), R"(["a", null])", binary());
  ExpectProjects(kStored, binary(), R"(["a", null])", utf8());
}

TEST(Projection, RescalesDecimalsExactly) {
  for (const auto& from : {decimal32(7, 2), decimal64(7, 2), decimal128(7, 2), decimal256(7, 2)}) {
    const auto values = ArrayOf(from, R"(["417.20", null, "-0.05"])");
    ExpectProjects(kStored, values, decimal128(22, 5), R"(["417.20000", null, "-0.05000"])");
    ExpectProjects(kInput, values, decimal128(5, 2), R"(["417.20", null, "-0.05"])");
    ExpectProjects(kInput, values, float64(), "[417.2, null, -0.05]");
    ExpectBadRow(values, decimal128(9, 1), 2, "column c: -0.05 does not fit");
    ExpectBadRow(values, decimal128(4, 2), 0, "417.20");
    ExpectBadRow(values, decimal128(38, 37), 0, "417.20");
  }
  ExpectProjects(kInput, int64(), "[999, -999]", decimal128(5, 2), R"(["999.00", "-999.00"])");
  ExpectProjects(kInput, float64(), "[0.1, -3]", decimal128(5, 2), R"(["0.10", "-3.00"])");
  ExpectBadRow(ArrayOf(int64(), "[1, 1000]"), decimal128(5, 2), 1, "1000");
  ExpectBadRow(ArrayOf(float64(), "[1, 0.125]"), decimal128(5, 2), 1, "0.125");
  ExpectBadRow(ArrayOf(float64(), "[NaN]"), decimal128(5, 2), 0, "does not fit");
  ExpectBadRow(ArrayOf(decimal128(20, 0), R"(["9007199254740993"])"), float64(), 0, "993");
}

TEST(Projection, ConvertsTimes) {
  const auto micros = timestamp(TimeUnit::MICRO, "UTC");
  ExpectProjects(kStored, timestamp(TimeUnit::NANO), "[1999, -1]", micros, "[1, -1]");
  ExpectProjects(kStored, timestamp(TimeUnit::MILLI), "[2, null]", micros, "[2000, null]");
  ExpectProjects(kInput, timestamp(TimeUnit::SECOND, "Asia/Tokyo"), "[2]", micros, "[2000000]");
  ExpectProjects(kInput, micros, "[2000]", timestamp(TimeUnit::MILLI), "[2]");
  ExpectProjects(kInput, date64(), "[-86400000]", date32(), "[-1]");
  ExpectProjects(kInput, time32(TimeUnit::SECOND), "[3]", time32(TimeUnit::MILLI), "[3000]");
  ExpectProjects(kInput, time64(TimeUnit::NANO), "[3000]", time64(TimeUnit::MICRO), "[3]");
  ExpectBadRow(ArrayOf(timestamp(TimeUnit::NANO), "[1000, 1001]"), micros, 1, "does not fit");
  ExpectBadRow(ArrayOf(timestamp(TimeUnit::SECOND), "[9223372036854775807]"), micros, 0,
               "column c");
}

TEST(Projection, BelievesTheTableAboutMislabelledTimestamps) {
  ExpectProjects(kStored, timestamp(TimeUnit::MICRO, "UTC"), "[1705276800123]",
                 timestamp(TimeUnit::MILLI, "UTC"));
  ExpectProjects(kStored, int64(), "[1705276800123]", timestamp(TimeUnit::MILLI));
}

TEST(Projection, WidensEverydayInput) {
  for (const auto& from : {int8(), int16(), uint8(), uint16(), uint32(), uint64(), float16()}) {
    for (const auto& to : {int32(), int64(), float32(), float64()}) {
      ExpectProjects(kInput, from, "[0, null, 127]", to);
    }
  }
  for (const auto& from :
       {large_utf8(), utf8_view(), large_binary(), binary_view(), fixed_size_binary(14)}) {
    for (const auto& to : {utf8(), binary(), fixed_size_binary(14)}) {
      ExpectProjects(kInput, from, R"(["fourteen bytes", null, "twelve and: é"])", to);
    }
  }
  for (const auto& from : {large_list(int8()), list_view(int8()), large_list_view(int8()),
                           fixed_size_list(int8(), 2)}) {
    ExpectProjects(kInput, from, "[[1, null], null, [3, 4]]", list(field("element", int64())));
  }
  ExpectProjects(kInput, null(), "[null, null]", list(utf8()));
  ExpectProjects(kInput, map(large_utf8(), int8()), R"([[["a", 1], ["b", null]], null, []])",
                 map(utf8(), int64()));
  ExpectProjects(
      kInput,
      arrow::ExtensionType::WrapArray(arrow::extension::uuid(),
                                      ArrayOf(fixed_size_binary(16), R"(["0123456789abcdef"])")),
      fixed_size_binary(16), R"(["0123456789abcdef"])");
  for (const auto& values : {utf8(), utf8_view(), large_utf8()}) {
    ExpectProjects(kInput,
                   Must(arrow::DictionaryArray::FromArrays(ArrayOf(uint8(), "[1, null, 0, 2]"),
                                                           ArrayOf(values, R"(["a", "b", null])"))),
                   utf8(), R"(["b", null, "a", null])");
  }
}

TEST(Projection, RefusesToRoundOrWrapInput) {
  ExpectBadRow(ArrayOf(int64(), "[1, 9007199254740993]"), float64(), 1, "9007199254740993");
  ExpectBadRow(ArrayOf(int64(), "[9223372036854775807]"), float64(), 0, "column c");
  ExpectBadRow(ArrayOf(int32(), "[16777217]"), float32(), 0, "16777217");
  ExpectBadRow(ArrayOf(int64(), "[null, 2147483648]"), int32(), 1, "2147483648");
  ExpectBadRow(ArrayOf(uint64(), "[9223372036854775808]"), int64(), 0, "9223372036854775808");
  ExpectBadRow(ArrayOf(float64(), "[1, 1.5]"), int64(), 1, "1.5");
  ExpectBadRow(ArrayOf(float64(), "[9223372036854775808]"), int64(), 0, "column c");
  ExpectBadRow(ArrayOf(float64(), "[0.1, 0.123456789012]"), float32(), 1, "0.123456789012");
  ExpectBadRow(ArrayOf(binary(), R"(["ab", "abc"])"), fixed_size_binary(2), 1, "found 3");
}

TEST(Projection, ValidatesUtf8) {
  ExpectBadRow(RawStrings({"é", std::string(200, 'a'), "\xff"}), utf8(), 2, "not valid UTF-8");
  ExpectBadRow(RawStrings({"\xff" + std::string(200, 'a')}), utf8(), 0, "not valid UTF-8");
  ExpectBadRow(RawStrings({"ok", "\xc3", "\xa9"}), utf8(), 1, "not valid UTF-8");
  ExpectProjects(kInput, RawStrings({"\xff", "é", ""})->Slice(1), utf8(), R"(["é", ""])");
}

TEST(Projection, KeepsNestedNullsDistinct) {
  const auto from = list(struct_({field("note", utf8()), field("KM", int32())}));
  const auto to = list(field("element", struct_({field("km", int64()), field("toll", boolean())})));
  ExpectProjects(kStored, from, R"([[["a", 4]], [null, [null, null]], [], null])", to,
                 "[[[4, null]], [null, [null, null]], [], null]");
}

TEST(Projection, NamesTheTopLevelRowAndThePath) {
  const auto from = list(struct_({field("km", int64())}));
  const auto to = list(struct_({field("km", int32(), false)}));
  ExpectBadRow(ArrayOf(from, "[[[0]], [[1], [2]], null, [], [[3], [4000000000]]]")->Slice(1), to, 3,
               "column c.element.km: 4000000000");
  ExpectBadRow(ArrayOf(from, "[[null, [1]], [[null]]]"), to, 1, "c.element.km: null in a required");
}

TEST(Projection, IgnoresWhatLiesUnderANullStruct) {
  const auto values = Must(arrow::StructArray::Make(
      {ArrayOf(int64(), "[4000000000, 1]"), ArrayOf(list(int32()), "[[1], [2]]")},
      std::vector<std::string>{"n", "l"}, ArrayOf(boolean(), "[false, true]")->data()->buffers[1]));
  const auto to = struct_({field("n", int32(), false), field("l", list(int32()))});
  ExpectProjects(kInput, values, to, "[null, [1, [2]]]");
  const auto out = Must(ProjectColumn(values, to, kInput))->data();
  EXPECT_EQ(out->child_data[0]->GetNullCount(), 0);
  EXPECT_EQ(out->child_data[1]->child_data[0]->length, 1);
}

TEST(Projection, BuildsVectors) {
  const auto vector = fixed_size_list(field("element", float32(), false), 2);
  ExpectProjects(kInput, list(float64()), "[[0.1, 2], null, [3, 4]]", vector);
  ExpectBadRow(ArrayOf(list(float32()), "[[1, 2], [3]]"), vector, 1, "vector of 2 values, found 1");
  ExpectBadRow(ArrayOf(list(float32()), "[[1, 2], [3, null]]"), vector, 1, "null");
  const auto floats = ArrayOf(float32(), "[1, 2, 3, 4]");
  ExpectProjects(kStored,
                 std::make_shared<arrow::FixedSizeBinaryArray>(fixed_size_binary(8), 2,
                                                               floats->data()->buffers[1]),
                 vector, "[[1, 2], [3, 4]]");
}

TEST(Projection, RefusesWhatCannotConvert) {
  EXPECT_TRUE(Fails(ProjectColumn(ArrayOf(boolean(), "[true]"), int32(), kInput),
                    ErrorKind::kInvalid, {"column c", "bool", "int32"}));
  ExpectBadRow(ArrayOf(utf8(), R"(["7", "007"])"), int32(), 1, "may be a code");
  ExpectBadRow(ArrayOf(utf8(), R"(["1.234", "1,234"])"), float64(), 1, "not a number");
  ExpectBadRow(ArrayOf(float64(), "[1, 9007199254740992]"), int64(), 1, "does not fit");
  const auto to = schema({field("id", int32(), false)});
  EXPECT_TRUE(
      Fails(Projection::Compile(schema({field("ID", int32()), field("Id", int32())}), to, kInput),
            ErrorKind::kInvalid, {"ID and Id"}));
  const auto batch = BatchOf(schema({field("id", int32())}), "[[1], [null]]");
  const auto projection = Must(Projection::Compile(batch->schema(), to, kInput));
  EXPECT_EQ(RowOf(projection->Apply(*batch).status()), 1);
  EXPECT_TRUE(Fails(projection->Apply(*BatchOf(schema({field("id", int8())}), "[[1]]")),
                    ErrorKind::kInvalid, {"column id"}));
  const auto stored = ProjectColumn(ArrayOf(int64(), "[4000000000]"), int32(), kStored);
  EXPECT_TRUE(Fails(stored, ErrorKind::kCorrupt, {"column c"}));
  EXPECT_EQ(RowOf(stored.status()), std::nullopt);
}

TEST(Projection, ConvertsTheRareNumbersAsTheCommonOnes) {
  using namespace arrow;
  for (const TypePtr& from : {int8(), int16(), uint8(), uint16(), uint32(), uint64(), float16()}) {
    for (const auto source : {Projection::Source::kInput, Projection::Source::kStored}) {
      for (const auto& [to, values] : {std::pair{int32(), "[1, null, 100]"},
                                       {float64(), "[1, null, 100]"},
                                       {decimal128(9, 1), R"(["1.0", null, "100.0"])"}}) {
        const ArrayPtr given = ArrayOf(from, "[0, 1, null, 100]")->Slice(1);
        EXPECT_TRUE(Must(ConvertArray(given, to, source, "c"))->Equals(ArrayOf(to, values)))
            << from->ToString() << " to " << to->ToString();
      }
    }
  }
}

}  // namespace
}  // namespace parka::test
