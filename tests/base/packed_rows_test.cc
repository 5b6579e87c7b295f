#include "base/packed_rows.h"

#include <arrow/api.h>

#include <numeric>

#include "base/batches.h"
#include "support/check.h"

namespace parka::test {
namespace {

// Returns the packed size.
int64_t ExpectComesBack(const BatchPtr& rows) {
  int64_t size = 0;
  for (const Packing packing : {Packing::kQuick, Packing::kTight}) {
    const BufferPtr packed = Must(PackRows(*rows, packing));
    const BatchPtr back = Must(UnpackRows(std::string_view(*packed), rows->schema()));
    Must(back->ValidateFull());
    const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
    EXPECT_TRUE(back->Equals(*rows, false, exactly)) << rows->ToString() << back->ToString();
    size = packed->size();
  }
  return size;
}

BatchPtr Alone(const ArrayPtr& column) {
  return arrow::RecordBatch::Make(arrow::schema({arrow::field("c", column->type())}),
                                  column->length(), {column});
}

TEST(PackedRows, KeepEveryValueOfEverySlice) {
  const std::vector<std::pair<TypePtr, std::string>> columns = {
      {arrow::boolean(), "[true, null, false, true, true, false, null, true, true, false]"},
      {arrow::int8(), "[-128, 127, null, 0]"},
      {arrow::uint16(), "[0, 65535, 32767, 32768]"},
      {arrow::int32(), "[-2147483648, 2147483647, 0, 255, 256, 65536, null]"},
      {arrow::int64(), "[-9223372036854775808, 9223372036854775807, -1, 254, 255, 4294967294, 0]"},
      {arrow::float32(), "[-0.0, 0.0, NaN, 1.5, null]"},
      {arrow::float64(), "[-0.0, 0.0, NaN, -Inf, 1e300]"},
      {arrow::date32(), "[-1, null, 20000]"},
      {arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"), "[1, 1700000000000000, null]"},
      {arrow::decimal128(38, 2), R"(["-1.00", "0.05", null, "-99999999999999999999999999.99"])"},
      {arrow::utf8(), R"(["", null, "é", "longer text", ""])"},
      {arrow::binary(), R"([null, null, "a"])"},
      {arrow::fixed_size_binary(2), R"(["ab", null, "cd"])"},
      {arrow::dictionary(arrow::int8(), arrow::utf8()), R"(["a", null, "b", "a"])"},
      {arrow::utf8_view(), R"(["a", null, "more than twelve bytes"])"},
      {arrow::null(), "[null, null]"},
      {arrow::list(arrow::utf8()), R"([["a", null], null, [], ["b"]])"},
      {arrow::map(arrow::utf8(), arrow::int32()), R"([[["a", 1]], null, []])"},
      {arrow::struct_({arrow::field("x", arrow::int32())}), "[[1], null, [null]]"}};
  for (const auto& [type, json] : columns) {
    const ArrayPtr column = ArrayOf(type, json);
    for (int64_t begin = 0; begin <= column->length(); ++begin) {
      for (int64_t end = begin; end <= column->length(); ++end) {
        ExpectComesBack(Alone(column->Slice(begin, end - begin)));
      }
    }
  }
}

TEST(PackedRows, KeepNestedColumnsInTheirPlaces) {
  ExpectComesBack(BatchOf(
      arrow::schema(
          {arrow::field("a", arrow::list(arrow::int32())), arrow::field("b", arrow::utf8()),
           arrow::field("c", arrow::list(arrow::utf8())), arrow::field("d", arrow::int64())}),
      R"([[[1], "x", ["y"], 2], [null, null, [], null]])"));
}

TEST(PackedRows, TakeFewerBytes) {
  constexpr int64_t kRows = 10'000;
  std::vector<int64_t> numbers(kRows);
  std::iota(numbers.begin(), numbers.end(), int64_t{1} << 60);
  EXPECT_LT(ExpectComesBack(Alone(ToArray(std::move(numbers)))), (2 * kRows) + 100);

  const ArrayPtr text = Must(RepeatString("the same words", kRows));
  const int64_t once = ExpectComesBack(Alone(text));
  EXPECT_LT(once, kRows / 10);
  const BatchPtr twins = arrow::RecordBatch::Make(
      arrow::schema({arrow::field("a", arrow::utf8()), arrow::field("b", arrow::utf8())}), kRows,
      {text, text});
  EXPECT_EQ(ExpectComesBack(twins), once + 8);
}

BatchPtr TextsAlone(const std::vector<std::string>& texts) {
  arrow::StringBuilder builder;
  Must(builder.AppendValues(texts));
  return Alone(Must(builder.Finish()));
}

TEST(PackedRows, ShortenUuidsAndKeepWhatOnlyLooksLikeOne) {
  const std::vector<std::string> uuids = {"01234567-89ab-cdef-fedc-ba9876543210",
                                          "f47ac10b-58cc-4372-a567-0e02b2c3d479"};
  EXPECT_EQ(ExpectComesBack(TextsAlone(uuids)), ExpectComesBack(TextsAlone(uuids)->Slice(1)) + 16);
  for (const size_t place : {0, 7, 8, 9, 13, 17, 18, 23, 24, 35}) {
    for (int byte = 0; byte < 256; ++byte) {
      std::vector<std::string> changed = uuids;
      changed[1][place] = static_cast<char>(byte);
      ExpectComesBack(Alone(Must(TextsAlone(changed)->column(0)->View(arrow::binary()))));
    }
  }
}

TEST(PackedRows, ShortenRepeatedTextOfAnyLengthAndNumber) {
  constexpr size_t kRows = 2000;
  for (const size_t distinct : {1, 2, 33, 34, 128, 129, 255, 256, 257}) {
    std::vector<std::string> numbers;
    std::vector<std::string> zeros;
    for (size_t row = 0; row < kRows; ++row) {
      const size_t value = ((row * 7919) + (row / distinct)) % distinct;
      numbers.push_back(std::to_string(value * 1001));
      zeros.emplace_back(value, '\0');
    }
    const int64_t size = ExpectComesBack(TextsAlone(numbers));
    if (distinct < 256) EXPECT_LT(size, kRows + (7 * distinct) + 100) << distinct;
    ExpectComesBack(TextsAlone(zeros));
    ExpectComesBack(TextsAlone(zeros)->Slice(3, kRows - 5));
  }
  ExpectComesBack(Alone(ArrayOf(arrow::utf8(), R"(["a", null, "", "a", null, "", "a", "a"])")));
}

TEST(PackedRows, RefuseBytesThatAreCutOff) {
  const BatchPtr rows = Alone(ArrayOf(arrow::utf8(), R"(["a", null, "bc"])"));
  const std::string packed = Must(PackRows(*rows, Packing::kTight))->ToString();
  for (size_t size = 0; size < packed.size(); ++size) {
    EXPECT_TRUE(Fails(UnpackRows(packed.substr(0, size), rows->schema()), ErrorKind::kIo));
  }
}

}  // namespace
}  // namespace parka::test
