// parka's own encoding, decoding and gathering of nested columns, each against Arrow's.

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>
#include <arrow/io/memory.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/writer.h>
#include <parquet/statistics.h>

#include <random>

#include <fmt/ranges.h>
#include "base/batches.h"
#include "base/gather.h"
#include "format/parquet/parquet_writer.h"
#include "format/parquet_sample.h"

namespace parka::test {
namespace {

constexpr int kNestedSeeds = 200;

TEST(NestedColumns, EncodeWhatArrowDecodesWithTheSameStatistics) {
  for (int seed = 0; seed < kNestedSeeds; ++seed) {
    RandomNesting random(seed);
    const FieldPtr field = random.Field("c", 0);
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, field->ToString()));
    const ArrayPtr first = random.Column(*field, random.Below(100));
    const ArrayPtr second = random.Column(*field, 1 + random.Below(100));
    const auto rows = arrow::Table::Make(
        arrow::schema({field}),
        {std::make_shared<arrow::ChunkedArray>(arrow::ArrayVector{first, second})});
    const auto encoder = Must(ColumnEncoder::Make(
        rows->schema(), {.page_bytes = seed % 3 == 0 ? 30 : 1 << 20, .dictionary = seed % 5 != 0}));
    const auto own_sink = Must(arrow::io::BufferOutputStream::Create());
    ParquetWriter writer(encoder, own_sink);
    const std::vector<EncodedColumn> columns = {Must(encoder->Encode(0, {first, second}))};
    Must(writer.WriteRowGroup(rows->num_rows(), columns));
    Must(writer.WriteFooter({}));
    const auto sink = Must(arrow::io::BufferOutputStream::Create());
    Must(parquet::arrow::WriteTable(*rows, arrow::default_memory_pool(), sink));

    const auto open = [](const auto& file) {
      return Must(
          parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(Must(file->Finish())),
                                   arrow::default_memory_pool()));
    };
    const auto own = open(own_sink);
    const auto theirs = open(sink);
    ASSERT_TRUE(Must(own->ReadTable())->Equals(*Must(theirs->ReadTable())));
    const auto footer = theirs->parquet_reader()->metadata();
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      const auto statistics_in = [&](const parquet::FileMetaData& file) {
        const auto chunk = file.RowGroup(0)->ColumnChunk(leaf);
        const auto found = chunk->encoded_statistics();
        // Arrow leaves some absent lists out of this count, and Java does not.
        const bool repeats = file.schema()->Column(leaf)->max_repetition_level() > 0;
        return std::tuple(chunk->num_values(), found->has_min, found->min(), found->max(),
                          repeats ? 0 : found->null_count);
      };
      ASSERT_EQ(statistics_in(*own->parquet_reader()->metadata()), statistics_in(*footer)) << leaf;
    }
  }
}

BatchPtr RandomNestedRows(RandomNesting& random) {
  const FieldPtr field = random.Field("c", 0);
  const ArrayPtr column = random.Column(*field, 1 + random.Below(300));
  return arrow::RecordBatch::Make(arrow::schema({field}), column->length(), {column});
}

TEST(NestedColumns, DecodeWhatArrowEncodes) {
  for (int seed = 0; seed < kNestedSeeds; ++seed) {
    RandomNesting random(seed);
    const BatchPtr rows = RandomNestedRows(random);
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, rows->schema()->ToString()));
    parquet::WriterProperties::Builder properties;
    properties.data_pagesize(seed % 2 == 0 ? 20 : 1 << 20)->write_batch_size(7);
    // Without a page index, a row may span pages.
    if (seed % 4 == 0) properties.disable_write_page_index();
    if (seed % 3 == 0) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
    if (seed % 5 == 0) properties.disable_dictionary();
    if (seed % 5 == 1) properties.dictionary_pagesize_limit(40);
    const BufferPtr file = WrittenByArrow(rows, properties);
    const int batch_rows = 1 + random.Below(rows->num_rows());
    ExpectSameValues(*Must(ReadByParka(file, rows->schema(), {batch_rows})), *rows);
    const int begin = random.Below(rows->num_rows());
    ExpectSameValues(*Must(ReadByParka(file, rows->schema(), {.begin = begin, .end = begin + 50})),
                     *rows->Slice(begin, 50));
  }
}

TEST(NestedColumns, DamagedPagesGiveAnErrorOrWholeColumns) {
  int refused = 0;
  for (int seed = 0; seed < 40; ++seed) {
    RandomNesting random(seed);
    const BatchPtr rows = RandomNestedRows(random);
    const std::string whole = WrittenByArrow(rows, {})->ToString();
    uint32_t footer_bytes = 0;
    std::memcpy(&footer_bytes, whole.data() + whole.size() - 8, 4);
    for (int round = 0; round < 50; ++round) {
      std::string file = whole;
      file[random.Below(std::ssize(file) - footer_bytes - 8)] =
          static_cast<char>(random.Below(256));
      const int64_t begin = round % 2 * (rows->num_rows() / 2);
      const auto found =
          ReadByParka(arrow::Buffer::FromString(file), rows->schema(), {.begin = begin});
      refused += found.ok() ? 0 : 1;
      if (found.ok()) Must((*found)->Validate());
      if (found.ok()) ASSERT_EQ((*found)->num_rows(), rows->num_rows() - begin);
      if (!found.ok()) ASSERT_THAT(found.status().message(), testing::HasSubstr("the file"));
    }
  }
  EXPECT_GT(refused, 100);
}

TEST(NestedColumns, ANullInARequiredFieldIsRefusedUnlessItsParentIsNull) {
  const auto type = [](bool nullable) {
    return arrow::struct_({arrow::field("a", arrow::int32(), nullable)});
  };
  const auto encoder =
      Must(ColumnEncoder::Make(arrow::schema({arrow::field("c", type(false))}), {}));
  const auto encode = [&](const std::string& json) {
    const auto data = ArrayOf(type(true), json)->data()->Copy();
    data->type = type(false);
    return encoder->Encode(0, {arrow::MakeArray(data)}).status();
  };
  Must(encode("[[1], null]"));
  EXPECT_THAT(encode("[[1], [null]]").message(), testing::HasSubstr("a is required"));
}

TEST(NestedColumns, GatherTheRowsThatArrowTakes) {
  for (int seed = 0; seed < kNestedSeeds; ++seed) {
    RandomNesting random(seed);
    const FieldPtr field = random.Field("c", 0);
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, field->ToString()));
    constexpr int kRows = 40;
    const arrow::ArrayVector sources = {random.Column(*field, kRows), random.Column(*field, kRows)};
    const ArrayPtr both = Must(arrow::Concatenate(sources));
    std::vector<RowRef> references;
    std::vector<int32_t> positions;
    for (int runs = random.Below(20); runs > 0; --runs) {
      const int first = random.Below(both->length() - 10);
      const int length = random.Below(2) == 0 ? 1 : random.Below(10);
      for (int32_t at = first; at < first + length; ++at) {
        references.emplace_back(at / kRows, at % kRows);
        positions.push_back(at);
      }
    }
    const ArrayPtr expected = Must(arrow::compute::Take(*both, *ToArray(positions)));
    const std::array<const arrow::ArrayData*, 2> data = {sources[0]->data().get(),
                                                         sources[1]->data().get()};
    const auto batch = arrow::RecordBatch::Make(arrow::schema({field}), both->length(), {both});
    for (const ArrayPtr& found : {Must(Gather(references).Column(field->type(), data)),
                                  Must(TakeRows(*batch, positions))->column(0)}) {
      Must(found->ValidateFull());
      ASSERT_TRUE(found->Equals(expected)) << found->Diff(*expected);
    }
  }
}

}  // namespace
}  // namespace parka::test
