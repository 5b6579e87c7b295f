#include <arrow/array.h>
#include <arrow/json/from_string.h>
#include <arrow/util/base64.h>

#include <algorithm>
#include <numeric>

#include "format/bytes.h"
#include "format/hudi/bloom_filter.h"
#include "format/hudi/delete_block.h"
#include "format/hudi/log_block.h"
#include "format/hudi/properties.h"
#include "format/kryo_sample.h"
#include "fuzz/targets.h"

namespace parka::fuzz {
namespace {

ArrayPtr ValuesOf(const TypePtr& type, std::string_view json) {
  return arrow::json::ArrayFromJSONString(type, json).ValueOrDie();
}

ArrayPtr TwoKeys() { return ValuesOf(arrow::utf8(), R"(["a", "key"])"); }

/// An input's first byte picks the ordering fields, for which these are sample values.
const std::vector<std::vector<ArrayPtr>>& Orderings() {
  static const std::vector<std::vector<ArrayPtr>> orderings = {
      {},
      {ValuesOf(arrow::boolean(), "[true, false]")},
      {ValuesOf(arrow::int64(), "[1, null]")},
      {ValuesOf(arrow::float32(), "[1, 2]")},
      {ValuesOf(arrow::float64(), "[1, 2]")},
      {ValuesOf(arrow::timestamp(arrow::TimeUnit::MILLI), "[1, 2]")},
      {ValuesOf(arrow::decimal128(30, 20), R"(["1.50000000000000000000", null])")},
      {ValuesOf(arrow::fixed_size_binary(1), R"(["a", null])")},
      {ValuesOf(arrow::date32(), "[1, 2]"), TwoKeys()}};
  return orderings;
}

std::vector<std::string> DeleteSeeds() {
  std::vector<std::string> seeds;
  for (const auto& ordering : Orderings()) {
    const std::string content = EncodeDeleteBlock({TwoKeys(), ordering}, "p").ValueOrDie();
    seeds.push_back(static_cast<char>(seeds.size()) + content.substr(8));
  }
  return seeds;
}

void RunDeleteBlock(std::string_view input) {
  if (input.empty() || DecodeDeleteBlock(input, {}).ok()) return;
  std::vector<TypePtr> types;
  for (const auto& field : Orderings()[static_cast<uint8_t>(input[0]) % Orderings().size()]) {
    types.push_back(field->type());
  }
  // With a right length in front, mutations reach the entries.
  std::string content = test::FromHex("00000003");
  AppendBigEndian<int32_t>(std::ssize(input) - 1, content);
  const auto entries = DecodeDeleteBlock(content.append(input.substr(1)), types);
  if (!entries.ok()) return;
  for (const ArrayPtr& values : entries->ordering) {
    Require(values->Validate().ok() && values->length() == entries->keys->length());
  }
  const std::string first = EncodeDeleteBlock(*entries, "p").ValueOrDie();
  Require(EncodeDeleteBlock(DecodeDeleteBlock(first, types).ValueOrDie(), "p") == first);
}

std::vector<std::string> KryoSeeds() {
  return {test::KryoKeys(), test::KryoNumbers(), test::KryoDates(), test::KryoDecimals(),
          test::KryoUtf8Fields()};
}

void RunKryoDeletes(std::string_view input) {
  const std::string content = test::KryoContent(2, input);
  const auto keys = DecodeDeleteBlock(content, {});
  if (!keys.ok()) return;
  for (const TypePtr& type : {arrow::int64(), arrow::float32(), arrow::date32(), arrow::utf8(),
                              arrow::decimal128(30, 20)}) {
    const auto entries = DecodeDeleteBlock(content, {type});
    if (!entries.ok()) continue;
    Require(entries->keys->Equals(keys->keys) && entries->ordering[0]->Validate().ok() &&
            entries->ordering[0]->length() == keys->keys->length());
  }
}

std::vector<std::string> LogSeeds() {
  const auto out = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const LogHeaders headers = {{LogHeader::kInstantTime, "1"}, {LogHeader::kIsPartial, "true"}};
  const std::string content = AvroBlockPrefix(2) + FramedSample();
  Require(WriteLogBlock(*out, LogBlockType::kAvroData, headers, {{content}}).ok());
  Require(WriteLogBlock(*out, LogBlockType::kCommand, headers, {}).ok());
  const std::string file = out->Finish().ValueOrDie()->ToString();
  return {file, file.substr(0, 60) + file};
}

void RunLogBlocks(std::string_view input) {
  const auto file = test::FileOf(std::string(input));
  const auto blocks = ScanLogFile(*file);
  if (!blocks.ok()) return;
  int64_t end = 0;
  for (const LogBlock& block : *blocks) {
    Require(block.offset == end && block.size > 0);
    end += block.size;
    if (block.type == LogBlockType::kTorn) continue;
    Require(block.content_offset > block.offset && block.content_offset + block.content_size < end);
    const auto read = [&](int64_t chunk_bytes) {
      std::string all;
      const Status status = VisitAvroRecords(*file, block, chunk_bytes, [&](auto records) {
        for (const std::string_view record : records) all.append(record) += '|';
        return Status::OK();
      });
      return status.ok() ? all : "refused";
    };
    Require(read(9) == read(1 << 20));
  }
  Require(end == std::ssize(input));
}

// Base64 is taken off the seeds of these two, so that mutations reach what it holds.
std::vector<std::string> PositionSeeds() {
  std::vector<int64_t> run(100);
  std::iota(run.begin(), run.end(), 65500);
  return {*arrow::util::base64_decode(EncodeRecordPositions(run)),
          *arrow::util::base64_decode(EncodeRecordPositions({{1, 5, int64_t{1} << 40}}))};
}

void RunPositions(std::string_view input) {
  constexpr int64_t kMaxCount = 100'000;
  const auto positions = DecodeRecordPositions(arrow::util::base64_encode(input), kMaxCount);
  if (!positions.ok()) return;
  Require(std::ranges::adjacent_find(*positions, std::greater_equal()) == positions->end());
  Require(DecodeRecordPositions(EncodeRecordPositions(*positions), kMaxCount) == *positions);
}

std::vector<std::string> BloomSeeds() {
  BloomFilter filter(1, 0.01);
  filter.Add(static_cast<const arrow::StringArray&>(*TwoKeys()));
  const std::string dynamic = *arrow::util::base64_decode(filter.Serialize());
  // Each of its two rows is a filter of type SIMPLE.
  return {dynamic, dynamic.substr(25, (dynamic.size() - 25) / 2)};
}

void RunBloomFilter(std::string_view input) {
  static const auto keys = std::static_pointer_cast<arrow::StringArray>(TwoKeys());
  for (const char* type : {"SIMPLE", "DYNAMIC_V0"}) {
    auto filter = BloomFilter::Parse(arrow::util::base64_encode(input), type);
    if (!filter.ok()) continue;
    filter->Add(*keys);
    Require(filter->Probe(*keys).size() == 2 && filter->MayContain("key"));
  }
}

std::vector<std::string> PropertySeeds() {
  return {FormatProperties({{"a b", " x:y"}, {"e", "é😀\n"}}, "comment"), "a : 1\\\r\n  2\n!c"};
}

void RunProperties(std::string_view input) {
  const std::string any(input);
  Require(ParseProperties(FormatProperties({{any, any}}, any)).ValueOrDie().size() == 1);
  const auto properties = ParseProperties(input);
  if (properties.ok()) Require(ParseProperties(FormatProperties(*properties, "")) == *properties);
}

}  // namespace

std::span<const Target> HudiTargets() {
  static constexpr Target kTargets[] = {{"log_blocks", RunLogBlocks, LogSeeds},
                                        {"delete_block", RunDeleteBlock, DeleteSeeds},
                                        {"kryo_deletes", RunKryoDeletes, KryoSeeds},
                                        {"record_positions", RunPositions, PositionSeeds},
                                        {"bloom_filter", RunBloomFilter, BloomSeeds},
                                        {"properties", RunProperties, PropertySeeds}};
  return kTargets;
}

}  // namespace parka::fuzz
