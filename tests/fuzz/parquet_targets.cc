#include <arrow/api.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/properties.h>
#include <parquet/schema.h>

#include "format/parquet/flat_decoder.h"
#include "format/parquet/nested_decoder.h"
#include "format/parquet/page_rows.h"
#include "fuzz/targets.h"

namespace parka::fuzz {
namespace {

enum PageForm : char { kDictionary, kPlainV1, kIndexedV1, kPlainV2, kIndexedV2, kPageForms };

/// Each page is its form, its count of values, the size of its levels and its own size in a byte
/// each, and then its bytes.
class BytePages final : public parquet::PageReader {
 public:
  explicit BytePages(std::string_view bytes) : rest_(bytes) {}

  void set_max_page_header_size(uint32_t /*size*/) override {}

  std::shared_ptr<parquet::Page> NextPage() override {
    using parquet::Encoding;
    if (rest_.size() < 4) return nullptr;
    const int form = static_cast<uint8_t>(rest_[0]) % kPageForms;
    const int values = static_cast<uint8_t>(rest_[1]);
    const int levels = static_cast<uint8_t>(rest_[2]) - 1;
    const std::string_view bytes = rest_.substr(4, static_cast<uint8_t>(rest_[3]));
    rest_.remove_prefix(4 + bytes.size());
    // Of the very size, so that the sanitizer sees a read past its end.
    const auto page = arrow::Buffer::FromVector(std::vector<char>(bytes.begin(), bytes.end()));
    const auto encoding =
        form == kIndexedV1 || form == kIndexedV2 ? Encoding::RLE_DICTIONARY : Encoding::PLAIN;
    if (form == kDictionary)
      return std::make_shared<parquet::DictionaryPage>(page, values, encoding);
    if (form >= kPlainV2) {
      return std::make_shared<parquet::DataPageV2>(page, values, 0, values, encoding, levels, 0,
                                                   page->size());
    }
    return std::make_shared<parquet::DataPageV1>(page, values, encoding, Encoding::RLE,
                                                 Encoding::RLE, page->size());
  }

 private:
  std::string_view rest_;
};

const std::vector<std::pair<parquet::Type::type, TypePtr>>& PageTypes() {
  using parquet::Type;
  const TypePtr decimal = arrow::decimal128(38, 0);
  static const std::vector<std::pair<Type::type, TypePtr>> types = {
      {Type::BYTE_ARRAY, arrow::binary()},
      {Type::INT32, arrow::int32()},
      {Type::INT32, decimal},
      {Type::INT64, arrow::int64()},
      {Type::INT64, decimal},
      {Type::FIXED_LEN_BYTE_ARRAY, decimal}};
  return types;
}

// The first byte chooses the type and whether it is optional, and the second the rows of a batch.
void RunPages(std::string_view input) {
  if (input.size() < 2) return;
  const auto choice = static_cast<uint8_t>(input[0]);
  const bool is_optional = choice % 2 == 1;
  const auto& [stored, type] = PageTypes()[choice / 2 % PageTypes().size()];
  const parquet::ColumnDescriptor column(
      parquet::schema::PrimitiveNode::Make(
          "c", is_optional ? parquet::Repetition::OPTIONAL : parquet::Repetition::REQUIRED, stored,
          parquet::ConvertedType::NONE, /*length=*/5),
      is_optional ? 1 : 0, 0);
  const int64_t rows = static_cast<uint8_t>(input[1]) + 1;
  const auto decoder =
      FlatDecoder::Open(column, std::make_unique<BytePages>(input.substr(2)), type, 0);
  if (!decoder.ok()) return;
  while (const ArrayPtr values = (*decoder)->Next(rows).ValueOr(nullptr)) {
    Require(values->length() == rows && values->ValidateFull().ok());
  }
}

std::vector<std::string> PageSeeds() {
  const auto page = [](PageForm form, size_t levels, const std::string& bytes) {
    return std::string{form, 3, static_cast<char>(levels + 1), static_cast<char>(bytes.size())} +
           bytes;
  };
  // Three values of any of the types.
  std::string plain;
  for (int i = 0; i < 3; ++i) plain += std::string("\4\0\0\0text", 8);
  std::string indexes = "\2";
  AppendRuns(std::array<uint32_t, 3>{2, 0, 1}, 2, indexes);
  std::vector<std::string> seeds;
  for (size_t choice = 0; choice < 2 * PageTypes().size(); ++choice) {
    std::string levels;
    if (choice % 2 == 1) AppendRuns(std::array<uint32_t, 3>{1, 0, 1}, 1, levels);
    const std::string sized =
        levels.empty() ? "" : std::string{static_cast<char>(levels.size()), 0, 0, 0} + levels;
    seeds.push_back(std::string{static_cast<char>(choice), 1} + page(kDictionary, 0, plain) +
                    page(kIndexedV1, 0, sized + indexes) + page(kPlainV1, 0, sized + plain) +
                    page(kIndexedV2, levels.size(), levels + indexes) +
                    page(kPlainV2, levels.size(), levels + plain));
  }
  return seeds;
}

const arrow::FieldVector& NestedFields() {
  const auto required = [](const TypePtr& type) { return arrow::field("r", type, false); };
  static const arrow::FieldVector fields = {
      arrow::field("c", arrow::list(arrow::binary())),
      arrow::field("c", arrow::list(arrow::list(arrow::int32()))),
      arrow::field("c", arrow::map(arrow::binary(), arrow::boolean())),
      arrow::field("c", arrow::struct_({required(arrow::int64()),
                                        required(arrow::list(required(arrow::float32())))}))};
  return fields;
}

std::shared_ptr<parquet::SchemaDescriptor> StoredSchemaOf(const FieldPtr& field) {
  const arrow::Schema fields({field});
  std::shared_ptr<parquet::SchemaDescriptor> schema;
  Require(parquet::arrow::ToParquetSchema(&fields, *parquet::default_writer_properties(), &schema)
              .ok());
  return schema;
}

// A page that is cut in two and joined again is the same page.
void CutAndJoin(const parquet::ColumnDescriptor& leaf, const parquet::Page& page, int64_t rows) {
  constexpr int64_t kEntries = 3;
  const auto whole = PageRows::Parse(leaf, page, rows, kEntries);
  if (!whole.ok()) return;
  const PageRows::Cursor middle = whole->Seek({}, rows / 2);
  PageRows joined(leaf, whole->indexed());
  joined.Append(*whole, {}, middle);
  joined.Append(*whole, middle, whole->Seek(middle, rows));
  Require(joined.Body(kEntries) == whole->Body(kEntries));
}

// The first byte chooses the column, and the second the rows of a batch. Its leaves share the rest
// in equal parts.
void RunNestedPages(std::string_view input) {
  if (input.size() < 2) return;
  const FieldPtr& field = NestedFields()[static_cast<uint8_t>(input[0]) % NestedFields().size()];
  const int64_t rows = static_cast<uint8_t>(input[1]) + 1;
  const auto schema = StoredSchemaOf(field);
  const size_t share = (input.size() - 2) / schema->num_columns();
  std::vector<NestedDecoder::Leaf> leaves;
  for (int leaf = 0; leaf < schema->num_columns(); ++leaf) {
    const std::string_view bytes = input.substr(2 + (leaf * share), share);
    leaves.push_back({schema->Column(leaf), std::make_unique<BytePages>(bytes)});
    BytePages pages(bytes);
    while (const auto page = pages.NextPage()) CutAndJoin(*schema->Column(leaf), *page, rows);
  }
  const auto decoder = NestedDecoder::Open(*field, std::move(leaves), 0);
  if (!decoder.ok()) return;
  while (const ArrayPtr values = (*decoder)->Next(rows).ValueOr(nullptr)) {
    Require(values->length() == rows && values->ValidateFull().ok());
  }
}

// Two rows: one with two values, or one outside lists, and a null.
std::vector<std::string> NestedPageSeeds() {
  std::vector<std::string> seeds;
  for (size_t choice = 0; choice < NestedFields().size(); ++choice) {
    const auto schema = StoredSchemaOf(NestedFields()[choice]);
    std::string& seed = seeds.emplace_back(std::string{static_cast<char>(choice), 1});
    for (int leaf = 0; leaf < schema->num_columns(); ++leaf) {
      const uint32_t repeated = schema->Column(leaf)->max_repetition_level();
      const uint32_t present = schema->Column(leaf)->max_definition_level();
      const std::array<uint32_t, 3> definition = {present, present, 0};
      const auto levels = std::span(definition).last(repeated > 0 ? 3 : 2);
      std::string body;
      if (repeated > 0) AppendSizedLevels(std::array<uint32_t, 3>{0, repeated, 0}, repeated, body);
      AppendSizedLevels(levels, present, body);
      body += std::string("\4\0\0\0text\4\0\0\0text", 16);
      body.resize(40);
      seed += std::string{kPlainV1, static_cast<char>(levels.size()), 1, 40} + body;
    }
  }
  return seeds;
}

}  // namespace

std::span<const Target> ParquetTargets() {
  static constexpr Target kTargets[] = {{"parquet_pages", RunPages, PageSeeds},
                                        {"parquet_nested_pages", RunNestedPages, NestedPageSeeds}};
  return kTargets;
}

}  // namespace parka::fuzz
