#include "types/evolution.h"

#include <arrow/api.h>

#include "keys/key_evolution.h"
#include "support/check.h"
#include "types/projection.h"
#include "types/type_names.h"

namespace parka::test {
namespace {

TableSchemaPtr TableWith(const arrow::FieldVector& fields) {
  return Must(InferTableSchema(*schema(fields), "t"));
}

Result<Evolution> EvolveColumn(const TypePtr& stored, const TypePtr& input, bool evolve) {
  return EvolveSchema(TableWith({field("c", stored)}), *schema({field("C", input)}), evolve);
}

TypePtr ListOf(const TypePtr& item) { return list(field("element", item)); }

TEST(Evolution, MatchesNamesInAnyOrderAndCase) {
  const auto table = TableWith(
      {field("id", int32()), field("Town", struct_({field("a", int32()), field("b", utf8())}))});
  const auto input = schema({field("town", struct_({field("B", utf8()), field("a", int32())})),
                             field("_hoodie_commit_time", utf8()), field("ID", int32())});
  for (const bool evolve : {false, true}) {
    EXPECT_EQ(Must(EvolveSchema(table, *input, evolve)).schema, table);
  }
}

TEST(Evolution, TakesNarrowerInputAsItIs) {
  for (const auto& [stored, input] : std::vector<std::pair<TypePtr, TypePtr>>{
           {int32(), uint8()},
           {int64(), int32()},
           {int64(), uint64()},
           {float64(), int32()},
           {float64(), float32()},
           {int32(), null()},
           {utf8(), int64()},
           {utf8(), arrow::dictionary(int8(), large_utf8())},
           {binary(), utf8()},
           {decimal128(9, 3), decimal128(7, 2)},
           {timestamp(TimeUnit::MICRO, "UTC"), timestamp(TimeUnit::NANO)},
           {list(int64()), large_list(int16())},
           {map(utf8(), float64()), map(utf8(), float32())}}) {
    const auto table = TableWith({field("c", stored)});
    for (const bool evolve : {false, true}) {
      EXPECT_EQ(Must(EvolveSchema(table, *schema({field("c", input)}), evolve)).schema, table)
          << input->ToString();
    }
  }
}

TEST(Evolution, PromotesOnlyOnRequestAtAnyDepth) {
  using Wrap = TypePtr (*)(const TypePtr&);
  const Wrap wraps[] = {[](const TypePtr& t) { return t; }, ListOf,
                        [](const TypePtr& t) { return map(utf8(), struct_({field("x", t)})); }};
  const std::vector<std::tuple<TypePtr, TypePtr, TypePtr, bool>> cases = {
      {int32(), int64(), int64(), false},
      {int32(), uint32(), int64(), false},
      {int32(), float64(), float64(), false},
      {int64(), float32(), float64(), false},
      {float32(), float64(), float64(), false},
      {int64(), utf8_view(), utf8(), false},
      {utf8(), binary(), binary(), false},
      {decimal128(7, 2), decimal128(22, 5), decimal128(22, 5), true},
      {decimal128(7, 2), decimal128(8, 2), decimal128(8, 2), true},
      {decimal128(7, 2), decimal128(5, 4), decimal128(9, 4), true},
      {int32(), decimal128(5, 2), decimal128(12, 2), true},
      {decimal128(7, 2), utf8(), utf8(), true},
      {date32(), utf8(), utf8(), true}};
  for (const auto& [stored, input, expected, rewrite_all] : cases) {
    for (const Wrap wrap : wraps) {
      SCOPED_TRACE(wrap(stored)->ToString() + " takes " + input->ToString());
      const auto unasked = Must(EvolveColumn(wrap(stored), wrap(input), false));
      EXPECT_EQ(unasked.schema->json, TableWith({field("c", wrap(stored))})->json);
      EXPECT_EQ(unasked.withheld.size(), 1);
      const auto evolution = Must(EvolveColumn(wrap(stored), wrap(input), true));
      EXPECT_EQ(evolution.schema->json, TableWith({field("c", wrap(expected))})->json);
      EXPECT_EQ(evolution.rewrite_all, rewrite_all);
      Must(Projection::Compile(TableWith({field("c", wrap(stored))})->arrow,
                               evolution.schema->arrow, Projection::Source::kStored));
    }
  }
}

TEST(Evolution, AddsAtTheEndAndKeepsWhatIsLeftOut) {
  const auto table = TableWith({field("id", int32()), field("old", utf8()),
                                field("legs", list(struct_({field("km", int32())})))});
  const auto input =
      schema({field("tag", utf8(), false), field("legs", list(struct_({field("toll", boolean())}))),
              field("id", int32())});
  EXPECT_TRUE(Fails(EvolveSchema(table, *input, false), ErrorKind::kInvalid,
                    {"leaves out column old", "leaves out column legs.element.km",
                     "adds column legs.element.toll", "adds column tag", "--evolve"}));
  const auto evolution = Must(EvolveSchema(table, *input, true));
  EXPECT_EQ(
      evolution.schema->json,
      TableWith({field("id", int32()), field("old", utf8()),
                 field("legs", list(struct_({field("km", int32()), field("toll", boolean())}))),
                 field("tag", utf8())})
          ->json);
  EXPECT_FALSE(evolution.rewrite_all);
  EXPECT_THAT(evolution.absent, testing::ElementsAre("old"));
  EXPECT_EQ(Must(EvolveSchema(evolution.schema, *input, true)).schema, evolution.schema);
}

TEST(Evolution, KeepsAvroDetailsAndRelaxesWhatIsLeftOut) {
  const auto table = Must(ParseTableSchema(R"({"type": "record", "name": "r", "fields": [
      {"name": "id", "type": "int", "doc": "the key"}, {"name": "n", "type": "int", "default": 3},
      {"name": "e", "type": {"type": "enum", "name": "e", "symbols": ["A"]}}]})"));
  const auto evolved =
      Must(EvolveSchema(table, *schema({field("id", int64()), field("e", utf8())}), true)).schema;
  EXPECT_TRUE(evolved->arrow->Equals(
      *schema({field("id", int64(), false), field("n", int32()), field("e", utf8(), false)})));
  EXPECT_EQ(evolved->avro->fields[0].attributes.at("doc"), R"("the key")");
  EXPECT_EQ(evolved->avro->fields[1].default_json, "null");
  EXPECT_EQ(evolved->avro->fields[2].type->kind, AvroKind::kEnum);
}

TEST(Evolution, RefusesNamesThatNoSchemaCouldHold) {
  for (const bool evolve : {false, true}) {
    for (const char* name : {"town", "unit price"}) {
      const auto input = schema({field("Town", utf8()), field(name, utf8())});
      EXPECT_TRUE(Fails(EvolveSchema(TableWith({field("Town", utf8())}), *input, evolve),
                        ErrorKind::kInvalid, {name}));
    }
  }
}

TEST(Evolution, LeavesToTheValuesWhatNoTypeCouldHold) {
  for (const auto& [stored, input, misfit] : std::vector<std::tuple<TypePtr, TypePtr, std::string>>{
           {boolean(), int32(), "[null, 1]"},
           {list(int32()), int32(), "[null, 1]"},
           {decimal128(38, 0), decimal128(38, 1), R"([null, "0.5"])"}}) {
    const auto evolution = Must(EvolveColumn(stored, input, true));
    EXPECT_THAT(evolution.changes, testing::IsEmpty());
    const TypePtr& type = evolution.schema->arrow->field(0)->type();
    const ArrayPtr values = ArrayOf(input, misfit);
    EXPECT_EQ(RowOf(ConvertArray(values, type, Projection::Source::kInput, "c").status()), 1);
    Must(ConvertArray(values->Slice(0, 1), type, Projection::Source::kInput, "c"));
  }
}

TEST(Evolution, KeysAndPartitionsMustKeepTheirText) {
  const auto check = [](const KeySpec& spec, const TypePtr& from, const TypePtr& to) {
    return CheckKeysSurvive(spec, "c", *from, *to);
  };
  for (const KeySpec& spec :
       {KeySpec{KeyGeneratorType::kSimple, {"c"}}, KeySpec{KeyGeneratorType::kSimple, {}, {"c"}}}) {
    Must(check(spec, int32(), int64()));
    Must(check(spec, int64(), utf8()));
    Must(check(spec, decimal128(7, 2), decimal128(9, 2)));
    EXPECT_TRUE(Fails(check(spec, int32(), float64()), ErrorKind::kInvalid, {"column c"}));
    EXPECT_TRUE(Fails(check(spec, decimal128(7, 2), decimal128(9, 3)), ErrorKind::kInvalid));
  }
  EXPECT_TRUE(Fails(check({KeyGeneratorType::kTimestamp, {}, {"c"}}, int64(), utf8()),
                    ErrorKind::kInvalid));
}

}  // namespace
}  // namespace parka::test
