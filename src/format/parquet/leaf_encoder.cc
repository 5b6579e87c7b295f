// Encodes a column whose leaves are numbers or text, several times faster than Arrow's general
// writer.

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/ubsan.h>
#include <parquet/exception.h>
#include <parquet/schema.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/batches.h"
#include "format/parquet/column_encoder.h"
#include "format/parquet/dense_column.h"
#include "format/parquet/encoded_leaf.h"
#include "format/parquet/parquet_runs.h"
#include "format/parquet/value_dictionary.h"

namespace parka {
namespace {

using Text = std::string_view;

// Two overlapping moves copy most values without a call.
char* CopyShort(Text value, char* to) {
  const auto by_ends = [&](size_t width) {
    std::memcpy(to, value.data(), width);
    std::memcpy(to + value.size() - width, value.data() + value.size() - width, width);
    return to + value.size();
  };
  if (value.size() < 8 || value.size() > 64) return std::ranges::copy(value, to).out;
  return value.size() <= 16 ? by_ends(8) : value.size() <= 32 ? by_ends(16) : by_ends(32);
}

// Orders most texts without a call.
uint64_t LeadingBytes(Text value) {
  uint64_t word = 0;
  if (value.size() >= 8)
    return arrow::bit_util::FromBigEndian(
        arrow::util::SafeLoadAs<uint64_t>(reinterpret_cast<const uint8_t*>(value.data())));
  for (size_t i = 0; i < value.size(); ++i)
    word |= uint64_t{static_cast<uint8_t>(value[i])} << (56 - (8 * i));
  return word;
}

// As Parquet defines them: NaN is left out, and a zero bound stands for both zeros.
template <typename Value>
std::optional<std::pair<Value, Value>> ExtremesOf(std::span<const Value> values) {
  if (values.empty()) return std::nullopt;
  Value min = values[0];
  Value max = values[0];
  if constexpr (std::is_same_v<Value, Text>) {
    uint64_t low = LeadingBytes(min);
    uint64_t high = low;
    for (const Text value : values) {
      const uint64_t leading = LeadingBytes(value);
      if (leading >= high && value > max) {
        max = value;
        high = leading;
      } else if (leading <= low && value < min) {
        min = value;
        low = leading;
      }
    }
  } else {
    if constexpr (std::is_floating_point_v<Value>) {
      min = std::numeric_limits<Value>::infinity();
      max = -min;
    }
    for (const Value value : values) {
      min = std::min(min, value);
      max = std::max(max, value);
    }
    if (min > max) return std::nullopt;
    if (min == 0) min = -Value{0};
    if (max == 0) max = Value{0};
  }
  return std::pair(min, max);
}

template <typename Value>
class ChunkWriter {
 public:
  ChunkWriter(const parquet::ColumnDescriptor& stored, const ParquetOptions& options,
              const DenseColumn<Value>& column)
      : stored_(&stored),
        options_(options),
        column_(column),
        order_(stored),
        maker_(stored, options.codec) {}

  Result<EncodedLeafPtr> Run() {
    using parquet::Encoding;
    // No sample of a nested leaf has shown that its values repeat.
    const size_t most_distinct = column_.nested ? (column_.values.size() / 2) + 1 : SIZE_MAX;
    indexed_ = options_.dictionary && !column_.values.empty() &&
               dictionary_.Build(column_.values, most_distinct, kMaxDictionaryBytes);
    auto leaf = std::make_shared<EncodedLeaf>();
    if (indexed_) {
      AppendPlain(dictionary_.values, page_);
      PARKA_ASSIGN(leaf->dictionary,
                   maker_.Dictionary(page_, std::ssize(dictionary_.values), Encoding::PLAIN));
      leaf->dictionary_encodings[Encoding::PLAIN] = 1;
    }
    const Encoding::type encoding = indexed_ ? Encoding::RLE_DICTIONARY : Encoding::PLAIN;
    PageBounds whole{.nulls = column_.nulls()};
    for (int64_t place = 0, first = 0; place < column_.rows;) {
      const auto [places, count] =
          column_.nested ? NextNestedPage(place, first) : NextPage(place, first);
      FillPage(place, places, first, count);
      EncodedPage& page = leaf->pages.emplace_back(nullptr, leaf->rows, BoundsOfPage(first, count));
      PARKA_ASSIGN(page.bytes, maker_.Data(page_, places, encoding));
      page.bounds.nulls = places - count;
      if (page.bounds.has_extremes) {
        order_.Widen(whole, std::array<Text, 2>{page.bounds.min, page.bounds.max});
      }
      order_.Shorten(page.bounds);
      ++leaf->data_encodings[encoding];
      leaf->rows += stored_->max_repetition_level() == 0
                        ? places
                        : CountOf(std::span(column_.nested->repetition).subspan(place, places), 0);
      place += places;
      first += count;
    }
    leaf->has_bounds = true;
    leaf->places = column_.rows;
    leaf->uncompressed_bytes = maker_.uncompressed_bytes();
    leaf->statistics = order_.Statistics(whole);
    return leaf;
  }

 private:
  void AppendPlain(std::span<const Value> values, std::string& out) const {
    if constexpr (std::is_same_v<Value, Text>) {
      size_t size = 0;
      for (const Text value : values) size += 4 + value.size();
      out.resize(out.size() + size);
      char* at = out.data() + out.size() - size;
      for (const Text value : values) {
        const auto length = static_cast<uint32_t>(value.size());
        std::memcpy(at, &length, 4);
        at = CopyShort(value, at + 4);
      }
    } else if (stored_->physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY) {
      // Each value is written as 8 bytes, of which the next overwrites the spare ones.
      const size_t width = stored_->type_length();
      const size_t end = out.size() + (values.size() * width);
      out.resize(end + 8);
      char* at = out.data() + end - (values.size() * width);
      for (const Value value : values) {
        const auto bits = static_cast<uint64_t>(static_cast<int64_t>(value));
        const uint64_t leading = arrow::bit_util::ToBigEndian(bits << (64 - (8 * width)));
        std::memcpy(std::exchange(at, at + width), &leading, 8);
      }
      out.resize(end);
    } else {
      out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    }
  }

  // Comparing text costs more than noting which entries of the dictionary a page uses.
  std::span<const Value> ComparedValues(int64_t first, int64_t count) {
    if (column_.is_constant) return column_.values;
    if (!indexed_ || !std::is_same_v<Value, Text>) return column_.values.subspan(first, count);
    std::vector<uint8_t> is_used(dictionary_.values.size());
    for (const uint32_t index : std::span(dictionary_.indexes).subspan(first, count)) {
      is_used[index] = 1;
    }
    used_.clear();
    for (size_t index = 0; index < is_used.size(); ++index) {
      if (is_used[index] != 0) used_.push_back(dictionary_.values[index]);
    }
    return used_;
  }

  PageBounds BoundsOfPage(int64_t first, int64_t count) {
    const std::span<const Value> values = ComparedValues(first, count);
    PageBounds bounds{.has_values = count > 0};
    if constexpr (std::is_floating_point_v<Value>) {
      for (const Value value : values) bounds.has_nan |= std::isnan(value);
    }
    if (const auto extremes = ExtremesOf(values)) {
      bounds.has_extremes = true;
      if constexpr (std::is_same_v<Value, Text>) {
        std::tie(bounds.min, bounds.max) = *extremes;
      } else {
        AppendPlain({&extremes->first, 1}, bounds.min);
        AppendPlain({&extremes->second, 1}, bounds.max);
      }
    }
    return bounds;
  }

  // The rows and the values of the page that starts at `row`, and at the value `first`.
  std::pair<int64_t, int64_t> NextPage(int64_t row, int64_t first) const {
    if (column_.is_constant) return {column_.rows, column_.rows};
    const int64_t limit = options_.page_bytes;
    const int64_t rows_left = std::min(column_.rows - row, kMaxPageRows);
    if (indexed_ || !std::is_same_v<Value, Text>) {
      const int64_t rows =
          std::clamp<int64_t>(limit / (indexed_ ? 2 : sizeof(Value)), 1, rows_left);
      return {rows, arrow::internal::CountSetBits(column_.valid.data(), row, rows)};
    }
    int64_t rows = 0;
    int64_t count = 0;
    for (int64_t bytes = 0; rows < rows_left && bytes < limit; ++rows) {
      if (arrow::bit_util::GetBit(column_.valid.data(), row + rows)) {
        bytes += PlainSizeOf(column_.values[first + count++]);
      }
    }
    return {rows, count};
  }

  // A page ends with a row, and its levels count as a byte for each place.
  std::pair<int64_t, int64_t> NextNestedPage(int64_t place, int64_t first) const {
    const std::vector<uint32_t>& definition = column_.nested->definition;
    const std::vector<uint32_t>& repetition = column_.nested->repetition;
    const auto size_of = [&](Value value) { return indexed_ ? 2 : PlainSizeOf(value); };
    if (place == 0) {
      int64_t whole = column_.rows;
      for (const Value value : column_.values) whole += size_of(value);
      if (whole <= options_.page_bytes) return {column_.rows, std::ssize(column_.values)};
    }
    const uint32_t present = stored_->max_definition_level();
    int64_t end = place;
    int64_t count = 0;
    for (int64_t bytes = 0; end < column_.rows; ++end, ++bytes) {
      if (bytes > options_.page_bytes && (repetition.empty() || repetition[end] == 0)) break;
      if (definition[end] == present) bytes += size_of(column_.values[first + count++]);
    }
    return {end - place, count};
  }

  void FillPage(int64_t place, int64_t places, int64_t first, int64_t count) {
    page_.clear();
    const auto append_levels = [&](uint16_t most, const std::vector<uint32_t>& levels) {
      if (most > 0) AppendSizedLevels(std::span(levels).subspan(place, places), most, page_);
    };
    if (column_.nested) {
      append_levels(stored_->max_repetition_level(), column_.nested->repetition);
      append_levels(stored_->max_definition_level(), column_.nested->definition);
    } else if (stored_->max_definition_level() > 0) {
      page_.resize(4);
      AppendBitRuns(column_.valid.data(), place, places, count, page_);
      const auto level_bytes = static_cast<uint32_t>(page_.size() - 4);
      std::memcpy(page_.data(), &level_bytes, 4);
    }
    if (!indexed_) return AppendPlain(column_.values.subspan(first, count), page_);
    const int bit_width = IndexWidth(std::ssize(dictionary_.values));
    page_ += static_cast<char>(bit_width);
    if (column_.is_constant) {
      AppendRepeatedRun(0, count, bit_width, page_);
    } else {
      AppendRuns(std::span(dictionary_.indexes).subspan(first, count), bit_width, page_);
    }
  }

  const parquet::ColumnDescriptor* const stored_;
  const ParquetOptions& options_;
  const DenseColumn<Value>& column_;
  const ValueOrder order_;
  PageMaker maker_;
  ValueDictionary<Value> dictionary_;
  bool indexed_ = false;
  std::string page_;
  std::vector<Value> used_;
};

// Encodes the next leaf of a column whose leaves start at `first_leaf`.
template <typename Value>
Status AddLeaf(const ColumnEncoder& encoder, int first_leaf, const ParquetOptions& options,
               const DenseColumn<Value>& values, EncodedColumn& leaves) {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  const auto* stored =
      encoder.parquet_schema().Column(first_leaf + static_cast<int>(leaves.size()));
  return ChunkWriter(*stored, options, values).Run().Value(&leaves.emplace_back());
  END_PARQUET_CATCH_EXCEPTIONS
}

template <typename Visit>
Status WithValueOf(const arrow::DataType& type, Visit visit) {
  if (arrow::is_binary_like(type.id())) return visit(Text());
  if (type.id() == arrow::Type::FLOAT) return visit(float());
  if (type.id() == arrow::Type::DOUBLE) return visit(double());
  if (type.byte_width() == 4) return visit(int32_t());
  return visit(int64_t());
}

}  // namespace

bool ColumnEncoder::HasPlainLeaves(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::INT64:
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE:
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return true;
    case arrow::Type::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(type).unit() != arrow::TimeUnit::SECOND;
    case arrow::Type::DECIMAL128:
      return static_cast<const arrow::DecimalType&>(type).precision() <= 18;
    case arrow::Type::STRUCT:
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return type.num_fields() > 0 && std::ranges::all_of(type.fields(), [](const FieldPtr& child) {
               return HasPlainLeaves(*child->type());
             });
    default:
      return false;
  }
}

Result<EncodedColumn> ColumnEncoder::EncodeLeaves(int column, const arrow::ArrayVector& parts,
                                                  const ParquetOptions& options) const {
  const arrow::Field& field = *schema_->field(column);
  EncodedColumn encoded;
  if (field.type()->num_fields() == 0) {
    PARKA_TRY(WithValueOf(*field.type(), [&]<typename Value>(Value) -> Status {
      PARKA_ASSIGN(const DenseColumn<Value> values, DenseOf<Value>(parts));
      if (!field.nullable() && values.nulls() > 0) {
        return Invalid("column {} is required, and holds a null", field.name());
      }
      return AddLeaf(*this, first_leaf(column), options, values, encoded);
    }));
    return encoded;
  }
  PARKA_ASSIGN(const std::vector<ShreddedLeaf> leaves, Shred(field, parts));
  for (const ShreddedLeaf& leaf : leaves) {
    PARKA_TRY(WithValueOf(*leaf.type, [&]<typename Value>(Value) -> Status {
      PARKA_ASSIGN(const DenseColumn<Value> values, DenseOf<Value>(leaf));
      return AddLeaf(*this, first_leaf(column), options, values, encoded);
    }));
  }
  return encoded;
}

Result<EncodedColumn> ColumnEncoder::EncodeConstant(int column, std::string_view value,
                                                    int64_t rows) const {
  if (!options_.dictionary || std::ssize(value) >= kMaxDictionaryBytes / 2) {
    PARKA_ASSIGN(const ArrayPtr values, RepeatString(value, rows));
    return EncodeLeaves(column, {values}, options_);
  }
  DenseColumn<Text> leaf{.rows = rows, .values = {&value, 1}, .is_constant = true};
  leaf.valid.resize(arrow::bit_util::BytesForBits(rows), 0xFF);
  EncodedColumn encoded;
  PARKA_TRY(AddLeaf(*this, first_leaf(column), options_, leaf, encoded));
  return encoded;
}

}  // namespace parka
