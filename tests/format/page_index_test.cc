// The page index, reading chosen rows by it, and replacing rows page by page. Arrow's readers are
// the judge.

#include <arrow/api.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/api_vector.h>
#include <parquet/arrow/reader.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <numeric>
#include <set>

#include "format/parquet/page_bounds.h"
#include "format/parquet/parquet_writer.h"
#include "format/parquet_sample.h"
#include "storage/range_file.h"

namespace parka::test {
namespace {

constexpr int kPageSeeds = 150;

/// Counts what is read of it.
class CountedFile final : public RangeFile {
 public:
  explicit CountedFile(BufferPtr file)
      : RangeFile("counted", file->size()), file_(std::move(file)) {}

  int64_t requests = 0;
  int64_t bytes = 0;

 private:
  Status ReadRange(int64_t offset, int64_t length, uint8_t* out) override {
    ++requests;
    bytes += length;
    std::memcpy(out, file_->data() + offset, length);
    return Status::OK();
  }

  const BufferPtr file_;
};

BatchPtr OneColumn(const FieldPtr& field, const ArrayPtr& values) {
  return arrow::RecordBatch::Make(arrow::schema({field}), values->length(), {values});
}

// Twice `rows` values of some type: the second half is for replacing those of the first.
BatchPtr RandomPageRows(int seed, int rows) {
  if (seed % 3 == 0) {
    RandomNesting random(seed);
    const FieldPtr field = random.Field("c", seed % 2 * 3);
    return OneColumn(field, random.Column(*field, 2 * rows));
  }
  std::mt19937_64 random(seed);
  const arrow::DataTypeVector types = {
      arrow::int32(),   arrow::int64(),          arrow::float32(),
      arrow::float64(), arrow::utf8(),           arrow::utf8(),
      arrow::binary(),  arrow::decimal128(6, 2), arrow::decimal128(38, 2)};
  const FieldPtr field = arrow::field("c", types[random() % types.size()], random() % 4 != 0);
  return OneColumn(field, RandomColumn(*field, 2 * rows, random));
}

BufferPtr WrittenWith(const ColumnEncoderPtr& encoder, const BatchPtr& rows, int seed) {
  if (seed % 4 != 0) return Must(EncodeParquet(encoder, *rows, {}));
  parquet::WriterProperties::Builder properties;
  properties.compression(encoder->options().codec)->data_pagesize(40)->write_batch_size(9);
  if (seed % 5 == 0) properties.disable_write_page_index();
  if (seed % 5 == 1) properties.dictionary_pagesize_limit(100);
  if (seed % 5 == 2) properties.version(parquet::ParquetVersion::PARQUET_1_0);
  if (seed % 7 == 0) properties.data_page_version(parquet::ParquetDataPageVersion::V2);
  return WrittenByArrow(rows, properties);
}

std::vector<int64_t> RandomPositions(int64_t rows, std::mt19937_64& random) {
  const uint64_t one_in = std::array{1, 2, 20, 200}[random() % 4];
  std::set<int64_t> positions = {static_cast<int64_t>(random() % rows)};
  for (int64_t row = 0; row < rows; ++row) {
    if (random() % one_in == 0) positions.insert(row);
  }
  return {positions.begin(), positions.end()};
}

BatchPtr TakenByArrow(const BatchPtr& rows, std::vector<int64_t> positions) {
  return Must(arrow::compute::Take(rows, ToArray(std::move(positions)))).record_batch();
}

ParquetReaderPtr ReaderOf(const BufferPtr& file) {
  return Must(ParquetReader::Open(std::make_shared<arrow::io::BufferReader>(file), "the file"));
}

std::unique_ptr<parquet::ParquetFileReader> PagesOf(const BufferPtr& file) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  return parquet::ParquetFileReader::Open(std::make_shared<arrow::io::BufferReader>(file),
                                          properties);
}

std::shared_ptr<parquet::EncodedStatistics> StatisticsOf(const BufferPtr& file, int leaf) {
  return PagesOf(file)->metadata()->RowGroup(0)->ColumnChunk(leaf)->encoded_statistics();
}

// The statistics, the sizes and the page index must be those of `rows`.
void ExpectDescribed(const BufferPtr& file, const BatchPtr& rows) {
  const auto by_arrow =
      Must(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), PagesOf(file)));
  ExpectSameValues(*Must(Must(by_arrow->ReadTable())->CombineChunksToBatch()), *rows);
  const auto reader = PagesOf(file);
  const auto index = reader->GetPageIndexReader()->RowGroup(0);
  const BufferPtr fresh = WrittenByArrow(rows, {});
  for (int leaf = 0; leaf < reader->metadata()->num_columns(); ++leaf) {
    const parquet::ColumnDescriptor& column = *reader->metadata()->schema()->Column(leaf);
    const bool repeats = column.max_repetition_level() > 0;
    const auto summary = [&](const BufferPtr& of) {
      const auto found = StatisticsOf(of, leaf);
      return std::tuple(found->min(), found->max(), repeats ? 0 : found->null_count);
    };
    ASSERT_EQ(summary(file), summary(fresh)) << leaf;

    const auto places = index->GetOffsetIndex(leaf)->page_locations();
    const auto bounds = index->GetColumnIndex(leaf);
    int64_t all_places = 0;
    for (size_t page = 0; page < places.size(); ++page) {
      const int64_t first = places[page].first_row_index;
      const int64_t end =
          page + 1 < places.size() ? places[page + 1].first_row_index : rows->num_rows();
      const BufferPtr alone = WrittenByArrow(rows->Slice(first, end - first), {});
      const auto found =
          parquet::PageReader::Open(
              std::make_shared<arrow::io::BufferReader>(
                  arrow::SliceBuffer(file, places[page].offset, places[page].compressed_page_size)),
              1, arrow::Compression::UNCOMPRESSED, parquet::default_reader_properties(), column)
              ->NextPage();
      const int64_t count = static_cast<const parquet::DataPage&>(*found).num_values();
      ASSERT_EQ(count, PagesOf(alone)->metadata()->RowGroup(0)->ColumnChunk(leaf)->num_values());
      all_places += count;
      if (!bounds) continue;
      const auto exact = StatisticsOf(alone, leaf);
      ASSERT_EQ(bounds->null_pages()[page], !exact->has_min) << page;
      if (!repeats) ASSERT_EQ(bounds->null_counts()[page], exact->null_count);
      PageBounds expected{.min = exact->min(), .max = exact->max()};
      ValueOrder(column).Shorten(expected);
      ASSERT_EQ(bounds->encoded_min_values()[page], expected.min) << page;
      ASSERT_EQ(bounds->encoded_max_values()[page], expected.max) << page;
    }
    const auto chunk = reader->metadata()->RowGroup(0)->ColumnChunk(leaf);
    ASSERT_EQ(chunk->num_values(), all_places);
    if (chunk->compression() == arrow::Compression::UNCOMPRESSED) {
      ASSERT_EQ(chunk->total_uncompressed_size(), chunk->total_compressed_size());
    }
  }
}

// Null if the column must be encoded anew.
BufferPtr Replaced(const BufferPtr& file, const ColumnEncoderPtr& encoder,
                   const ParquetReader::Replacements& replacements) {
  const ParquetReaderPtr reader = Must(ReaderOf(file)->Holding(0));
  if (!reader->CanCopy(0, *encoder, 0)) return nullptr;
  const std::vector<EncodedColumn> columns = {Must(reader->Copy(0, *encoder, 0, replacements))};
  if (columns[0].empty()) return nullptr;
  const auto sink = Must(arrow::io::BufferOutputStream::Create());
  ParquetWriter writer(encoder, sink);
  Must(writer.WriteRowGroup(reader->rows(), columns));
  Must(writer.WriteFooter({}));
  return Must(sink->Finish());
}

ColumnEncoderPtr EncoderFor(const BatchPtr& rows, int seed) {
  return Must(ColumnEncoder::Make(
      rows->schema(), {seed % 2 == 0 ? arrow::Compression::ZSTD : arrow::Compression::UNCOMPRESSED,
                       std::array{60, 300, 1 << 20}[seed / 3 % 3], seed % 5 != 0}));
}

TEST(PageIndex, LeadsToTheRowsAtAnyPositions) {
  for (int seed = 0; seed < kPageSeeds; ++seed) {
    const BatchPtr rows = RandomPageRows(seed, 150);
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, rows->schema()->ToString()));
    const ParquetReaderPtr reader = ReaderOf(WrittenWith(EncoderFor(rows, seed), rows, seed));
    const auto selection = Must(reader->Select(rows->schema()));
    std::mt19937_64 random(seed);
    for (const bool coalesce : {false, true, false}) {
      const std::vector<int64_t> positions = RandomPositions(rows->num_rows(), random);
      ExpectSameValues(*Must(reader->Take(selection, positions, coalesce)),
                       *TakenByArrow(rows, positions));
    }
  }
}

TEST(PageIndex, StaysTrueAsRowsAreReplaced) {
  int patched = 0;
  for (int seed = 0; seed < kPageSeeds; ++seed) {
    constexpr int kRows = 100;
    const BatchPtr pool = RandomPageRows(seed, kRows);
    SCOPED_TRACE(fmt::format("seed {}, {}", seed, pool->schema()->ToString()));
    const ColumnEncoderPtr encoder = EncoderFor(pool, seed);
    std::vector<int64_t> sources(kRows);
    std::iota(sources.begin(), sources.end(), 0);
    BufferPtr file = WrittenWith(encoder, pool->Slice(0, kRows), seed);
    if (seed % 4 != 0) ASSERT_NO_FATAL_FAILURE(ExpectDescribed(file, pool->Slice(0, kRows)));
    std::mt19937_64 random(seed);
    for (int round = 0; round < 3; ++round) {
      const std::vector<int64_t> positions = RandomPositions(kRows, random);
      std::vector<int64_t> chosen;
      for (const int64_t row : positions) {
        if (random() % 4 != 0) sources[row] = static_cast<int64_t>(random() % pool->num_rows());
        chosen.push_back(sources[row]);
      }
      const ArrayPtr values = TakenByArrow(pool, chosen)->column(0);
      file = Replaced(file, encoder, {positions, {values->Slice(0, 1), values->Slice(1)}});
      if (!file) break;
      ++patched;
      ASSERT_NO_FATAL_FAILURE(ExpectDescribed(file, TakenByArrow(pool, sources)));
    }
  }
  EXPECT_GT(patched, 2 * kPageSeeds);
}

BatchPtr NumberedText(int rows, int distinct) {
  arrow::StringBuilder values;
  for (int row = 0; row < rows; ++row) Must(values.Append(fmt::format("v{:07}", row % distinct)));
  return OneColumn(arrow::field("c", arrow::utf8()), Must(values.Finish()));
}

TEST(PageIndex, AReplacedValueIsNowhereInTheFile) {
  for (const int distinct : {3, 1000}) {
    for (const std::string& secret : {std::string("a secret"), "z secret" + std::string(99, '.')}) {
      const BatchPtr rows = NumberedText(1000, distinct);
      const auto encoder =
          Must(ColumnEncoder::Make(rows->schema(), {arrow::Compression::UNCOMPRESSED, 500}));
      const auto with = [&](const BufferPtr& file, int64_t row, const std::string& value) {
        return Replaced(file, encoder, {{&row, 1}, {Must(RepeatString(value, 1))}});
      };
      BufferPtr file = with(with(Must(EncodeParquet(encoder, *rows, {})), 7, secret), 900, secret);
      file = with(file, 7, "other");
      EXPECT_THAT(file->ToString(), testing::HasSubstr(secret));
      EXPECT_THAT(with(file, 900, "other")->ToString(), testing::Not(testing::HasSubstr("secret")));
    }
  }
}

TEST(PageIndex, OnlyPagesWithChangedValuesAreEncodedAnew) {
  for (const int distinct : {50, 5000}) {
    const BatchPtr rows = NumberedText(5000, distinct);
    const auto small_pages = Must(ColumnEncoder::Make(rows->schema(), {.page_bytes = 1000}));
    const BufferPtr before = Must(EncodeParquet(small_pages, *rows, {}));
    const std::array<int64_t, 2> positions = {1, 2500};
    const BufferPtr after =
        Replaced(before, Must(ColumnEncoder::Make(rows->schema(), {})),
                 {positions, {ArrayOf(arrow::utf8(), R"(["v0000001", "new"])")}});
    const auto pages_in = [](const BufferPtr& file) {
      std::vector<std::string> pages;
      const auto reader = PagesOf(file);
      const auto index = reader->GetPageIndexReader()->RowGroup(0)->GetOffsetIndex(0);
      for (const auto& [offset, size, row] : index->page_locations()) {
        pages.emplace_back(std::string_view(*file).substr(offset, size));
      }
      return pages;
    };
    const auto old_pages = pages_in(before);
    const auto new_pages = pages_in(after);
    ASSERT_GE(old_pages.size(), 10);
    ASSERT_EQ(new_pages.size(), old_pages.size());
    EXPECT_EQ(std::inner_product(old_pages.begin(), old_pages.end(), new_pages.begin(), 0,
                                 std::plus(), std::not_equal_to()),
              1);
  }
}

TEST(PageIndex, OneRowTakesOnePage) {
  const BatchPtr rows = NumberedText(20'000, 20'000);
  const auto encoder =
      Must(ColumnEncoder::Make(rows->schema(), {arrow::Compression::UNCOMPRESSED, 4000}));
  const auto file = std::make_shared<CountedFile>(Must(EncodeParquet(encoder, *rows, {})));
  const ParquetReaderPtr reader = Must(ParquetReader::Open(file, "the file"));
  const auto selection = Must(reader->Select(rows->schema()));
  file->requests = file->bytes = 0;
  Must(reader->Take(selection, std::array<int64_t, 1>{15'000}, /*coalesce=*/false));
  EXPECT_EQ(file->requests, 2);
  EXPECT_LT(file->bytes, 8000);
  Must(reader->Take(selection, std::array<int64_t, 3>{5, 7000, 19'000}, /*coalesce=*/true));
  EXPECT_EQ(file->requests, 3);
}

TEST(PageIndex, AChunkWithNanHasNoColumnIndex) {
  const BatchPtr rows =
      OneColumn(arrow::field("c", arrow::float64()), ArrayOf(arrow::float64(), "[1, 2, 3, null]"));
  const auto encoder = Must(ColumnEncoder::Make(rows->schema(), {}));
  const auto has_column_index = [](const BufferPtr& file) {
    return PagesOf(file)
        ->metadata()
        ->RowGroup(0)
        ->ColumnChunk(0)
        ->GetColumnIndexLocation()
        .has_value();
  };
  const auto with = [&](const BufferPtr& file, const char* value) {
    return Replaced(file, encoder, {std::array<int64_t, 1>{1}, {ArrayOf(arrow::float64(), value)}});
  };
  const BufferPtr file = Must(EncodeParquet(encoder, *rows, {}));
  EXPECT_TRUE(has_column_index(file));
  EXPECT_FALSE(has_column_index(with(file, "[NaN]")));
  EXPECT_TRUE(has_column_index(with(with(file, "[NaN]"), "[5]")));
  EXPECT_FALSE(has_column_index(Must(EncodeParquet(
      encoder, *OneColumn(rows->schema()->field(0), ArrayOf(arrow::float64(), "[1, NaN]")), {}))));
}

TEST(PageIndex, LongTextIsCutToBoundsThatEncloseIt) {
  const parquet::ColumnDescriptor column(
      parquet::schema::PrimitiveNode::Make("c", parquet::Repetition::REQUIRED,
                                           parquet::Type::BYTE_ARRAY, parquet::ConvertedType::UTF8),
      0, 0);
  const auto cut = [&](const std::string& text) {
    PageBounds bounds{.min = text, .max = text};
    ValueOrder(column).Shorten(bounds);
    return std::pair(bounds.min, bounds.max);
  };
  const std::string a62(62, 'a');
  EXPECT_EQ(cut(a62 + "bc"), std::pair(a62 + "bc", a62 + "bc"));
  EXPECT_EQ(cut(a62 + "bcd"), std::pair(a62 + "bc", a62 + "bd"));
  EXPECT_EQ(cut(a62 + "béx"), std::pair(a62 + "b", a62 + "c"));
  EXPECT_EQ(cut(a62 + "éx"), std::pair(a62 + "é", a62 + "ê"));
  EXPECT_EQ(cut(a62 + "ÿx"), std::pair(a62 + "ÿ", a62.substr(1) + "b"));
  EXPECT_EQ(cut(std::string(70, '\xFF')).second, std::string(70, '\xFF'));
}

}  // namespace
}  // namespace parka::test
