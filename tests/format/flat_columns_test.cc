// parka's own page encoder and decoder, each against Arrow's general one.

#include <arrow/api.h>
#include <arrow/array/concatenate.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/statistics.h>

#include <random>

#include <fmt/ranges.h>
#include "format/parquet/parquet_reader.h"
#include "format/parquet/parquet_runs.h"
#include "format/parquet/parquet_writer.h"
#include "format/parquet_sample.h"

namespace parka::test {
namespace {

constexpr int kFlatSeeds = 60;

BatchPtr RandomFlatRows(std::mt19937_64& random) {
  const auto rows = static_cast<int64_t>(4 + (random() % (random() % 4 == 0 ? 6000 : 150)));
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const TypePtr& type :
       {arrow::int32(), arrow::int64(), arrow::float32(), arrow::float64(), arrow::utf8(),
        arrow::binary(), arrow::date32(), arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"),
        arrow::decimal128(6, 2), arrow::decimal128(18, 2), arrow::decimal128(38, 2)}) {
    fields.push_back(arrow::field(fmt::format("c{}", fields.size()), type, random() % 4 != 0));
    columns.push_back(RandomColumn(*fields.back(), rows, random));
  }
  columns.push_back(Must(arrow::StructArray::Make({columns[4]}, arrow::FieldVector{fields[4]})));
  fields.push_back(arrow::field("nested", columns.back()->type()));
  std::ranges::rotate(columns, columns.begin() + 5);
  std::ranges::rotate(fields, fields.begin() + 5);
  return arrow::RecordBatch::Make(arrow::schema(fields), rows, columns)->Slice(3);
}

TEST(FlatColumns, DecodeWhatArrowEncodes) {
  for (int seed = 0; seed < kFlatSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const BatchPtr rows = RandomFlatRows(random);
    parquet::WriterProperties::Builder properties;
    properties.data_pagesize(seed % 2 == 0 ? 100 : 1 << 20)->write_batch_size(13);
    if (seed % 3 == 0) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
    if (seed % 4 == 0) properties.enable_store_decimal_as_integer();
    if (seed % 5 == 0) properties.disable_dictionary()->compression(arrow::Compression::SNAPPY);
    if (seed % 5 == 1) properties.dictionary_pagesize_limit(200);
    if (seed % 7 == 0) properties.version(parquet::ParquetVersion::PARQUET_1_0);
    if (seed % 10 == 5) properties.encoding("c1", parquet::Encoding::DELTA_BINARY_PACKED);
    const auto batch_rows = static_cast<int64_t>(1 + (random() % rows->num_rows()));
    const BufferPtr file = WrittenByArrow(rows, properties);
    ExpectSameValues(*Must(ReadByParka(file, rows->schema(), {batch_rows})), *rows);
    const auto begin = static_cast<int64_t>(random() % rows->num_rows());
    ExpectSameValues(*Must(ReadByParka(file, rows->schema(), {.begin = begin, .end = begin + 50})),
                     *rows->Slice(begin, 50));
  }
}

TEST(FlatColumns, EncodeWhatArrowDecodesWithTheSameStatistics) {
  for (int seed = 0; seed < kFlatSeeds; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const BatchPtr rows = RandomFlatRows(random);
    const auto encoder =
        Must(ColumnEncoder::Make(rows->schema(), {seed % 2 == 0 ? arrow::Compression::ZSTD
                                                                : arrow::Compression::UNCOMPRESSED,
                                                  seed % 3 == 0 ? 50 : 1 << 20, seed % 5 != 0}));
    std::vector<EncodedColumn> columns;
    for (const ArrayPtr& column : rows->columns()) {
      const auto cut = static_cast<int64_t>(random() % rows->num_rows());
      columns.push_back(Must(encoder->Encode(static_cast<int>(columns.size()),
                                             {column->Slice(0, cut), column->Slice(cut)})));
    }
    const auto sink = Must(arrow::io::BufferOutputStream::Create());
    ParquetWriter writer(encoder, sink);
    Must(writer.WriteRowGroup(rows->num_rows(), columns));
    Must(writer.WriteFooter({}));

    const auto open = [](const BufferPtr& file) {
      return Must(parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(file),
                                           arrow::default_memory_pool()));
    };
    const auto own = open(Must(sink->Finish()));
    ExpectSameValues(*Must(Must(own->ReadTable())->CombineChunksToBatch()), *rows);
    const auto own_footer = own->parquet_reader()->metadata();
    const auto footer = open(WrittenByArrow(rows, {}))->parquet_reader()->metadata();
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      const auto statistics_in = [&](const parquet::FileMetaData& file) {
        const auto found = file.RowGroup(0)->ColumnChunk(leaf)->encoded_statistics();
        return std::tuple(found->has_min, found->min(), found->max(), found->null_count);
      };
      ASSERT_EQ(statistics_in(*own_footer), statistics_in(*footer)) << leaf;
    }
  }
}

TEST(FlatColumns, ADictionaryThatGrowsLargeGivesWayToPlainValues) {
  arrow::StringBuilder values;
  for (int row = 0; row < 4000; ++row) Must(values.Append(fmt::format("{:9000}", row % 100)));
  const auto rows = arrow::RecordBatch::Make(arrow::schema({arrow::field("text", arrow::utf8())}),
                                             4000, {Must(values.Finish())});
  const BufferPtr file =
      Must(EncodeParquet(Must(ColumnEncoder::Make(rows->schema(), {})), *rows, {}));
  const auto footer = parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(file));
  EXPECT_FALSE(footer->RowGroup(0)->ColumnChunk(0)->has_dictionary_page());
  EXPECT_FALSE(footer->RowGroup(0)->ColumnChunk(0)->encoded_statistics()->has_max);
  ExpectSameValues(*Must(ReadByParka(file, rows->schema(), {500})), *rows);
}

TEST(FlatColumns, DamagedPagesGiveAnErrorOrWholeColumns) {
  int refused = 0;
  for (int seed = 0; seed < 10; ++seed) {
    std::mt19937_64 random(seed);
    const BatchPtr rows = Must(RandomFlatRows(random)->RemoveColumn(6))->Slice(0, 200);
    const std::string whole = WrittenByArrow(rows, {})->ToString();
    uint32_t footer_bytes = 0;
    std::memcpy(&footer_bytes, whole.data() + whole.size() - 8, 4);
    for (int round = 0; round < 200; ++round) {
      std::string file = whole;
      file[random() % (file.size() - footer_bytes - 8)] = static_cast<char>(random());
      const auto found = ReadByParka(arrow::Buffer::FromString(file), rows->schema(), {64});
      refused += found.ok() ? 0 : 1;
      if (found.ok()) Must((*found)->Validate());
      if (found.ok()) ASSERT_EQ((*found)->num_rows(), rows->num_rows());
      if (!found.ok()) ASSERT_THAT(found.status().message(), testing::HasSubstr("the file"));
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(ParquetRuns, EveryWidthReadsBackInPiecesOfAnySize) {
  for (int width = 0; width <= 32; ++width) {
    std::mt19937_64 random(width);
    std::vector<uint32_t> values(9000 + width);
    for (uint32_t& value : values) value = random() % (uint64_t{1} << width);
    for (int run = 0; run < width % 2 * 40; ++run) {
      const auto first = values.begin() + static_cast<int64_t>(random() % 8700);
      std::fill_n(first, random() % 300, *first);
    }
    std::string runs;
    AppendRuns(values, width, runs);
    // With no byte to spare, so that the sanitizer sees a read past the end.
    const std::vector<char> exact(runs.begin(), runs.end());
    RunReader reader({exact.data(), exact.size()}, width);
    std::vector<uint32_t> found(values.size());
    for (std::span<uint32_t> rest = found; !rest.empty();) {
      const size_t count = std::min<size_t>(rest.size(), 1 + (random() % 100));
      ASSERT_TRUE(reader.Read(rest.first(count)));
      rest = rest.subspan(count);
    }
    EXPECT_EQ(found, values) << width << " bits";
  }
}

}  // namespace
}  // namespace parka::test
