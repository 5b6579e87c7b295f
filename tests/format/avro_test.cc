#include <arrow/api.h>

#include <nlohmann/json.hpp>
#include <random>

#include "format/avro/avro_binary.h"
#include "format/avro/avro_blocks.h"
#include "format/avro/avro_container.h"
#include "format/avro/avro_datum.h"
#include "format/avro/avro_decoder.h"
#include "format/avro/avro_encoder.h"
#include "format/avro_sample.h"
#include "format/bytes.h"
#include "support/check.h"
#include "types/projection.h"

namespace parka::test {
namespace {

using nlohmann::json;

AvroSchemaPtr Sample() { return Must(ParseAvroSchema(kSampleSchema)); }
BatchPtr SampleBatch() { return BatchOf(Must(ToArrowSchema(*Sample())), kSampleRows); }

/// kSampleRows, as fastavro writes them.
std::vector<std::string> SampleRecords() {
  return {FromHex("0100ffffffff0f02feffffffffffffffff010000c03f02000000000000d0bf020c68c3a96c6c6f"
                  "04616202787902ffffff5d03204b3b4ca85a86c47a098a223fffffffffc0b802028080f2818389"
                  "85060202020000803f00000040020e020402026100000402700402000402000002710000"),
          FromHex("00020000000000000000000002ff010000000000")};
}

AvroSchemaPtr RecordWith(std::string_view fields) {
  return Must(
      ParseAvroSchema(fmt::format(R"({{"type":"record","name":"r","fields":[{}]}})", fields)));
}

AvroSchemaPtr RecordOfOne(std::string_view type) {
  return RecordWith(fmt::format(R"({{"name":"v","type":{}}})", type));
}

Result<BatchPtr> DecodeColumns(const AvroSchemaPtr& schema, const std::vector<std::string>& columns,
                               const std::vector<std::string>& records) {
  return Must(AvroDecoder::Compile(schema, columns))
      ->Decode(std::vector<std::string_view>(records.begin(), records.end()));
}

std::vector<std::string> EncodeRows(const AvroSchemaPtr& schema, const arrow::RecordBatch& batch) {
  std::string framed;
  Must(Must(AvroEncoder::Compile(schema))->AppendFramed(batch, framed));
  const auto records = Unframe(framed);
  return {records.begin(), records.end()};
}

void ExpectSameRows(const BatchPtr& actual, const BatchPtr& expected) {
  Must(actual->ValidateFull());
  EXPECT_TRUE(actual->Equals(*expected)) << actual->ToString() << "is not\n"
                                         << expected->ToString();
}

TEST(AvroCursor, ReadsLongsOfEveryLengthWithAndWithoutBytesAfterThem) {
  for (int bit = 0; bit < 64; ++bit) {
    const auto high = static_cast<int64_t>((uint64_t{1} << bit) - 1);
    for (const int64_t value : {high, -high, ~high}) {
      for (const int padding : {0, 9}) {
        std::string bytes;
        AppendAvroLong(value, bytes);
        bytes.append(padding, '\xFF');
        AvroCursor cursor(bytes);
        EXPECT_EQ(cursor.Long(), value);
        EXPECT_EQ(cursor.remaining(), padding);
      }
    }
  }
}

TEST(AvroColumns, MatchFastavroBothWays) {
  const BatchPtr batch = SampleBatch();
  EXPECT_EQ(EncodeRows(Sample(), *batch), SampleRecords());
  const auto names = batch->schema()->field_names();
  ExpectSameRows(Must(DecodeColumns(Sample(), names, SampleRecords())), batch);
  ExpectSameRows(Must(DecodeColumns(Sample(), names, {})), batch->Slice(0, 0));
}

json RandomDatum(const AvroSchema& type, std::mt19937_64& random, int null_percent) {
  const auto bytes = [&](size_t size) {
    std::vector<uint8_t> out(size);
    for (auto& byte : out) byte = random();
    if (type.logical_type == "decimal") out[0] = random() % 2 == 0 ? 0 : 0xFF;
    if (type.logical_type == "vector") out[3] = out[7] = 0x3F;
    return json::binary(out);
  };
  json out = type.kind == AvroKind::kArray ? json::array() : json::object();
  switch (type.kind) {
    case AvroKind::kNull:
      return nullptr;
    case AvroKind::kBoolean:
      return random() % 2 == 0;
    case AvroKind::kInt:
      return static_cast<int32_t>(random()) >> random() % 32;
    case AvroKind::kLong:
      return static_cast<int64_t>(random()) >> random() % 64;
    case AvroKind::kFloat:
    case AvroKind::kDouble:
      return static_cast<double>(random() % 1000) / 8;
    case AvroKind::kString:
      return std::string(random() % 80, static_cast<char>('a' + random() % 26));
    case AvroKind::kBytes:
      return type.logical_type.empty() ? bytes(random() % 40) : json::binary({0x81, 0x02});
    case AvroKind::kFixed:
      return bytes(type.size);
    case AvroKind::kEnum:
      return type.symbols[random() % type.symbols.size()];
    case AvroKind::kUnion:
      if (static_cast<int>(random() % 100) < null_percent) return nullptr;
      return RandomDatum(*type.children[IsNullable(*type.children[0])], random, null_percent);
    case AvroKind::kRecord:
      for (const auto& f : type.fields) out[f.name] = RandomDatum(*f.type, random, null_percent);
      break;
    case AvroKind::kArray:
    case AvroKind::kMap:
      for (uint64_t i = random() % 4; i > 0; --i) {
        (out.is_array() ? out.emplace_back() : out[std::to_string(i)]) =
            RandomDatum(*type.children[0], random, null_percent);
      }
      break;
  }
  return out;
}

TEST(AvroColumns, AgreeWithTheDatumCodecOnRandomRowsAndSlices) {
  std::mt19937_64 random(7);
  const AvroSchemaPtr schema = Sample();
  const auto names = SampleBatch()->schema()->field_names();
  // The first null comes late, after whole tiles without one.
  std::vector<std::string> records;
  for (int row = 0; row < 700; ++row) {
    const json value = RandomDatum(*schema, random, row < 300 ? 0 : 30);
    records.push_back(Must(EncodeAvroDatum(*schema, value)));
    ASSERT_EQ(Must(DecodeAvroDatum(*schema, records.back())), value);
  }
  const BatchPtr batch = Must(DecodeColumns(schema, names, records));
  Must(batch->ValidateFull());
  EXPECT_EQ(EncodeRows(schema, *batch), records);
  EXPECT_EQ(EncodeRows(schema, *batch->Slice(293, 301)),
            std::vector(records.begin() + 293, records.begin() + 594));
  for (int i = 0; i < batch->num_columns(); ++i) {
    ExpectSameRows(Must(DecodeColumns(schema, {names[i]}, records)),
                   Must(batch->SelectColumns({i})));
  }
}

TEST(AvroDecoder, KeepsTheNamedColumnsInTheirOrderAndAnyCase) {
  ExpectSameRows(
      Must(DecodeColumns(Sample(), {"PATHS", "absent", "flag", "paths"}, SampleRecords())),
      Must(SampleBatch()->SelectColumns({16, 0, 16})));
  EXPECT_EQ(Must(DecodeColumns(Sample(), {}, SampleRecords()))->num_rows(), 2);
}

TEST(AvroDecoder, SkipsAUnionOfSeveralTypesButRefusesToKeepIt) {
  const auto schema =
      RecordWith(R"({"name":"u","type":["int","string"]},{"name":"v","type":"int"})");
  const BatchPtr batch = Must(DecodeColumns(schema, {"v"}, {FromHex("02 0261 0e")}));
  ExpectSameRows(batch, BatchOf(batch->schema(), "[[7]]"));
  EXPECT_TRUE(Fails(AvroDecoder::Compile(schema, {"u"}), ErrorKind::kUnsupported, {"column u"}));
}

TEST(AvroDecoder, ReadsArraysInSeveralBlocksWithByteSizes) {
  const auto schema = RecordOfOne(R"({"type":"array","items":"int"})");
  const BatchPtr batch = Must(DecodeColumns(schema, {"v"}, {FromHex("03 04 0204  02 06  00")}));
  ExpectSameRows(batch, BatchOf(batch->schema(), "[[[1, 2, 3]]]"));
}

TEST(AvroDecoder, ResolvesOrderPromotionsAndDefaultsAtEveryDepth) {
  const auto writer = RecordWith(R"(
      {"name":"n","type":"int"}, {"name":"dropped","type":"string"},
      {"name":"items","type":{"type":"array","items":["null",
        {"type":"record","name":"i","fields":[{"name":"a","type":"long"}]}]}})");
  const auto reader = RecordWith(R"(
      {"name":"items","type":{"type":"array","items":["null",{"type":"record","name":"i","fields":[
        {"name":"b","type":{"type":"array","items":"int"},"default":[4,5]},
        {"name":"A","type":"string"}]}]}},
      {"name":"added","type":["null","int"],"default":null},
      {"name":"raw","type":"bytes","default":"ok"}, {"name":"n","type":"double"})");
  const std::string record = Must(EncodeAvroDatum(
      *writer, json::parse(R"({"n":3,"dropped":"x","items":[{"a":8},null,{"a":9}]})")));
  const BatchPtr rows = Must(Must(CompileAvroInput(writer, {reader, true}))->Decode({{record}}));
  const auto promotion = Must(Projection::Compile(rows->schema(), Must(ToArrowSchema(*reader)),
                                                  Projection::Source::kInput));
  ExpectSameRows(Must(promotion->Apply(*rows)),
                 BatchOf(Must(ToArrowSchema(*reader)),
                         R"([[[[[4, 5], "8"], null, [[4, 5], "9"]], null, "ok", 3]])"));
}

TEST(AvroDecoder, RefusesEveryTruncationWhetherColumnsAreKeptOrSkipped) {
  const auto records = SampleRecords();
  for (const auto& names : {SampleBatch()->schema()->field_names(), {}}) {
    const auto decoder = Must(AvroDecoder::Compile(Sample(), names));
    for (size_t size = 0; size < records[0].size(); ++size) {
      EXPECT_TRUE(Fails(decoder->Decode({{records[1], records[0].substr(0, size)}}),
                        ErrorKind::kCorrupt, {"record 2", "column "}));
    }
    EXPECT_TRUE(Fails(decoder->Decode({{records[0] + "x"}}), ErrorKind::kCorrupt, {"1 bytes"}));
  }
}

TEST(AvroDecoder, RefusesValuesOutsideTheirType) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("boolean")", "02"},
      {R"("int")", "8080808010"},
      {R"("long")", "ffffffffffffffffff02"},
      {R"("string")", "01"},
      {R"(["null","int"])", "04"},
      {R"({"type":"enum","name":"e","symbols":["A"]})", "02"},
      {R"({"type":"array","items":"int"})", "feffffff0f 02"},
      {R"({"type":"bytes","logicalType":"decimal","precision":9})",
       "22 01 0000000000000000 0000000000000000"}};
  for (const auto& [type, hex] : cases) {
    EXPECT_TRUE(Fails(DecodeColumns(RecordOfOne(type), {"v"}, {FromHex(hex)}), ErrorKind::kCorrupt,
                      {"column v"}))
        << type;
  }
}

TEST(AvroDecoder, RefusesAFewBytesThatStandForVastColumns) {
  const auto nulls = RecordOfOne(R"({"type":"array","items":"null"})");
  EXPECT_TRUE(
      Fails(DecodeColumns(nulls, {"v"}, {FromHex("feffffff0f 00")}), ErrorKind::kUnsupported));
  EXPECT_TRUE(Fails(DecodeAvroDatum(*nulls, FromHex("feffffff0f 00")), ErrorKind::kCorrupt));
}

TEST(AvroEncoder, NamesTheRowAndColumnOfAValueThatItCannotStore) {
  const auto refuses = [](const char* type, const char* values, std::string_view message) {
    const auto schema = RecordOfOne(type);
    const auto columns = Must(ToArrowSchema(*schema));
    const auto batch =
        arrow::RecordBatch::Make(columns, 2, {ArrayOf(columns->field(0)->type(), values)});
    std::string out = "kept";
    const Status status = Must(AvroEncoder::Compile(schema))->AppendFramed(*batch, out);
    EXPECT_TRUE(Fails(status, ErrorKind::kInvalid, {"column v", message}));
    EXPECT_EQ(RowOf(status), 1);
    EXPECT_EQ(out, "kept");
  };
  refuses(R"("int")", "[1, null]", "required");
  refuses(R"("null")", R"([null, "a"])", "only null");
  refuses(R"({"type":"enum","name":"e","symbols":["A"]})", R"(["A", "B"])", "\"B\"");
  refuses(R"({"type":"fixed","name":"f","size":1,"logicalType":"decimal","precision":3})",
          R"(["-128", "128"])", "too large");
  refuses(R"({"type":"fixed","name":"f","size":8,"logicalType":"vector","dimension":2})",
          "[[1, 2], [3, null]]", "VECTOR");
}

TEST(AvroEncoder, RefusesColumnsOfAnotherType) {
  std::string out;
  EXPECT_TRUE(
      Fails(Must(AvroEncoder::Compile(RecordOfOne("\"int\"")))->AppendFramed(*SampleBatch(), out),
            ErrorKind::kInvalid, {"column v is bool"}));
}

TEST(AvroDatum, FillsDefaultsAndPicksTheFirstBranchThatFits) {
  const auto schema = RecordWith(R"({"name":"u","type":["null","int","long","string"]},
      {"name":"b","type":"bytes","default":"\u00ff"}, {"name":"o","type":["int","null"]})");
  EXPECT_EQ(Must(EncodeAvroDatum(*schema, {{"u", 1}})), FromHex("02 02  02ff  02"));
  EXPECT_EQ(Must(EncodeAvroDatum(*schema, {{"u", 1LL << 31}})), FromHex("04 8080808010  02ff  02"));
  EXPECT_TRUE(Fails(EncodeAvroDatum(*schema, {{"u", 1.5}}), ErrorKind::kInvalid, {"field u"}));
  EXPECT_TRUE(Fails(EncodeAvroDatum(*RecordOfOne("\"int\""), json::object()), ErrorKind::kInvalid,
                    {"field v", "missing"}));
}

TEST(AvroDatum, AFileRoundTripsAndEveryTruncationIsCorrupt) {
  const auto schema = RecordOfOne("\"string\"");
  const json value = {{"v", "x"}};
  const std::string file = Must(EncodeAvroFile(*schema, value));
  EXPECT_EQ(Must(DecodeAvroFile(file)), value);
  for (size_t size = 0; size < file.size(); ++size) {
    EXPECT_TRUE(Fails(DecodeAvroFile(file.substr(0, size)), ErrorKind::kCorrupt)) << size;
  }
  EXPECT_TRUE(Fails(DecodeAvroDatum(*schema, FromHex("02ff")), ErrorKind::kCorrupt, {"of v"}));
}

/// A file of int records in which one block is repeated.
std::string ContainerOf(std::string_view codec, int count, const std::string& block, int repeats) {
  const std::string sync(16, 's');
  std::string file = "Obj\x01";
  AppendAvroLong(2, file);
  AppendAvroBytes("avro.codec", file);
  AppendAvroBytes(codec, file);
  AppendAvroBytes("avro.schema", file);
  AppendAvroBytes(ToJson(*RecordOfOne("\"int\"")), file);
  file += '\0' + sync;
  for (int i = 0; i < repeats; ++i) {
    AppendAvroLong(count, file);
    AppendAvroBytes(block, file);
    file += sync;
  }
  return file;
}

Result<BatchPtr> ReadWholeContainer(std::string file) {
  PARKA_ASSIGN(const auto reader, ReadAvroContainer(FileOf(std::move(file))));
  PARKA_ASSIGN(const auto table, reader->ToTable());
  return table->CombineChunksToBatch();
}

TEST(AvroContainer, ReadsEachCodecAndRefusesItsTruncation) {
  const std::pair<const char*, const char*> cases[] = {
      {"null", "020406"},
      {"deflate", "6362610300001700"},
      {"snappy", "030802040671ca6d4d"},
      {"zstandard", "28b52ffd2003190000020406"},
      {"xz",
       "fd377a585a000004e6d6b4460200210116000000742fe5a30100020204060000"
       "09248fd9e221c7da00011b030b2fb9101fb6f37d010000000004595a"},
      {"bzip2", "425a68393141592653591488b7ea0000004000150020002198198461772453850901488b7ea0"}};
  for (const auto& [codec, hex] : cases) {
    SCOPED_TRACE(codec);
    const BatchPtr batch = Must(ReadWholeContainer(ContainerOf(codec, 3, FromHex(hex), 2)));
    ExpectSameRows(batch, BatchOf(batch->schema(), "[[1], [2], [3], [1], [2], [3]]"));
    EXPECT_TRUE(Fails(ReadWholeContainer(ContainerOf(codec, 3, FromHex(hex).substr(0, 2), 1)),
                      ErrorKind::kCorrupt));
  }
  EXPECT_TRUE(
      Fails(ReadWholeContainer(ContainerOf("lzo", 0, "", 0)), ErrorKind::kUnsupported, {"lzo"}));
}

TEST(AvroContainer, BatchesCrossBlocks) {
  const BatchPtr batch = Must(ReadWholeContainer(ContainerOf("null", 3, FromHex("020406"), 6000)));
  ASSERT_EQ(batch->num_rows(), 18000);
  const auto* values = batch->column_data()[0]->GetValues<int32_t>(1);
  for (int row = 0; row < 18000; ++row) ASSERT_EQ(values[row], row % 3 + 1);
}

TEST(AvroContainer, AWrongCountOrSyncMarkerIsCorrupt) {
  const std::string block = FromHex("020406");
  EXPECT_TRUE(Fails(ReadWholeContainer(ContainerOf("null", 4, block, 1)), ErrorKind::kCorrupt,
                    {"row 4", "column v"}));
  EXPECT_TRUE(Fails(ReadWholeContainer(ContainerOf("null", 2, block, 1)), ErrorKind::kCorrupt,
                    {"follow row 2"}));
  std::string file = ContainerOf("null", 3, block, 1);
  file.back() = 'x';
  EXPECT_TRUE(Fails(ReadWholeContainer(file), ErrorKind::kCorrupt, {"sync"}));
}

}  // namespace
}  // namespace parka::test
