// Encodes a column whose leaves are numbers or text, several times faster than Arrow's general
// writer.

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/ubsan.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <bit>
#include <cstring>

#include "base/batches.h"
#include "format/parquet/column_encoder.h"
#include "format/parquet/dense_column.h"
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
  ChunkWriter(const ColumnEncoder& encoder, const DenseColumn<Value>& column)
      : encoder_(encoder), column_(column) {}

  Status Run(bool dictionary, parquet::ColumnChunkMetaDataBuilder* chunk,
             const std::shared_ptr<arrow::io::OutputStream>& sink) {
    stored_ = chunk->descr();
    // No sample of a nested leaf has shown that its values repeat.
    const size_t most_distinct = column_.nested ? (column_.values.size() / 2) + 1 : SIZE_MAX;
    indexed_ = dictionary && !column_.values.empty() &&
               dictionary_.Build(column_.values, most_distinct,
                                 encoder_.properties()->dictionary_pagesize_limit());
    chunk->SetStatistics(
        Statistics(indexed_ ? std::span<const Value>(dictionary_.values) : column_.values));
    pages_ = parquet::PageWriter::Open(sink, encoder_.options().codec, chunk, -1, -1,
                                       arrow::default_memory_pool(), /*buffered_row_group=*/false,
                                       nullptr, nullptr, /*page_write_checksum_enabled=*/true);
    PARKA_ASSIGN(compressed_, arrow::AllocateResizableBuffer(0));
    if (indexed_) {
      AppendPlain(dictionary_.values, page_);
      pages_->WriteDictionaryPage(
          {PageBytes(), static_cast<int32_t>(dictionary_.values.size()), parquet::Encoding::PLAIN});
    }
    for (int64_t row = 0, first = 0; row < column_.rows;) {
      const auto [rows, count] = column_.nested ? NextNestedPage(row, first) : NextPage(row, first);
      WritePage(row, rows, first, count);
      row += rows;
      first += count;
    }
    pages_->Close(indexed_, /*fallback=*/false);
    return Status::OK();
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
      for (const Value value : values) {
        for (int shift = 8 * (stored_->type_length() - 1); shift >= 0; shift -= 8) {
          out += static_cast<char>(static_cast<int64_t>(value) >> shift);
        }
      }
    } else {
      out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    }
  }

  parquet::EncodedStatistics Statistics(std::span<const Value> values) const {
    parquet::EncodedStatistics statistics;
    statistics.set_null_count(column_.nulls());
    statistics.set_is_signed(stored_->sort_order() == parquet::SortOrder::SIGNED);
    const auto extremes = ExtremesOf(values);
    const auto limit =
        static_cast<int64_t>(encoder_.properties()->max_statistics_size(stored_->path()));
    if (!extremes ||
        std::max(PlainSizeOf(extremes->first), PlainSizeOf(extremes->second)) > limit) {
      return statistics;
    }
    const auto encoded = [&](Value value) {
      std::string bytes;
      AppendPlain({&value, 1}, bytes);
      return bytes.substr(std::is_same_v<Value, Text> ? 4 : 0);
    };
    statistics.set_min(encoded(extremes->first)).set_max(encoded(extremes->second));
    statistics.is_min_value_exact = statistics.is_max_value_exact = true;
    return statistics;
  }

  // The rows and the values of the page that starts at `row`, and at the value `first`.
  std::pair<int64_t, int64_t> NextPage(int64_t row, int64_t first) const {
    const int64_t limit = encoder_.options().page_bytes;
    const int64_t rows_left = column_.rows - row;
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
      if (whole <= encoder_.options().page_bytes) return {column_.rows, std::ssize(column_.values)};
    }
    const uint32_t present = stored_->max_definition_level();
    int64_t end = place;
    int64_t count = 0;
    for (int64_t bytes = 0; end < column_.rows; ++end, ++bytes) {
      if (bytes > encoder_.options().page_bytes && (repetition.empty() || repetition[end] == 0))
        break;
      if (definition[end] == present) bytes += size_of(column_.values[first + count++]);
    }
    return {end - place, count};
  }

  void WritePage(int64_t row, int64_t rows, int64_t first, int64_t count) {
    page_.clear();
    const auto append_levels = [&](uint16_t most, std::vector<uint32_t> ShreddedLeaf::* levels) {
      if (most == 0) return;
      const size_t start = page_.size();
      page_.resize(start + 4);
      if (column_.nested) {
        AppendRuns(std::span(column_.nested->*levels).subspan(row, rows), std::bit_width(most),
                   page_);
      } else {
        AppendBitRuns(column_.valid.data(), row, rows, count, page_);
      }
      const auto level_bytes = static_cast<uint32_t>(page_.size() - start - 4);
      std::memcpy(page_.data() + start, &level_bytes, 4);
    };
    append_levels(stored_->max_repetition_level(), &ShreddedLeaf::repetition);
    append_levels(stored_->max_definition_level(), &ShreddedLeaf::definition);
    if (indexed_) {
      const int bit_width = std::max<int>(1, std::bit_width(dictionary_.values.size() - 1));
      page_ += static_cast<char>(bit_width);
      if (column_.is_constant) {
        AppendRepeatedRun(0, count, bit_width, page_);
      } else {
        AppendRuns(std::span(dictionary_.indexes).subspan(first, count), bit_width, page_);
      }
    } else {
      AppendPlain(column_.values.subspan(first, count), page_);
    }
    BufferPtr bytes = PageBytes();
    if (pages_->has_compressor()) {
      pages_->Compress(*bytes, compressed_.get());
      bytes = compressed_;
    }
    using parquet::Encoding;
    pages_->WriteDataPage(parquet::DataPageV1(bytes, static_cast<int32_t>(rows),
                                              indexed_ ? Encoding::RLE_DICTIONARY : Encoding::PLAIN,
                                              Encoding::RLE, Encoding::RLE, std::ssize(page_)));
  }

  BufferPtr PageBytes() const { return std::make_shared<arrow::Buffer>(Text(page_)); }

  const ColumnEncoder& encoder_;
  const DenseColumn<Value>& column_;
  const parquet::ColumnDescriptor* stored_ = nullptr;
  ValueDictionary<Value> dictionary_;
  bool indexed_ = false;
  std::unique_ptr<parquet::PageWriter> pages_;
  std::string page_;
  std::shared_ptr<arrow::ResizableBuffer> compressed_;
};

// The chunks of one column, in a file of their own. `write_leaves` gets a call that adds one.
Result<EncodedColumn> ColumnFile(const ColumnEncoder& encoder, const FieldPtr& field, int64_t rows,
                                 bool dictionary, auto write_leaves) {
  BEGIN_PARQUET_CATCH_EXCEPTIONS
  const arrow::Schema fields({field});
  std::shared_ptr<parquet::SchemaDescriptor> schema;
  PARKA_TRY(parquet::arrow::ToParquetSchema(&fields, *encoder.properties(), &schema));
  const auto footer = parquet::FileMetaDataBuilder::Make(schema.get(), encoder.properties());
  parquet::RowGroupMetaDataBuilder* group = footer->AppendRowGroup();
  group->set_num_rows(rows);
  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create());
  // A dictionary at offset 0 would read as none.
  PARKA_TRY(sink->Write("PAR1", 4));
  PARKA_TRY(write_leaves([&](const auto& leaf) {
    return ChunkWriter(encoder, leaf).Run(dictionary, group->NextColumnChunk(), sink);
  }));
  PARKA_ASSIGN(const BufferPtr file, sink->Finish());
  group->Finish(file->size());
  return ChunksOf(footer->Finish(), file);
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

Result<EncodedColumn> ColumnEncoder::EncodeLeaves(const FieldPtr& field,
                                                  const arrow::ArrayVector& parts,
                                                  bool dictionary) const {
  int64_t rows = 0;
  for (const ArrayPtr& part : parts) rows += part->length();
  return ColumnFile(*this, field, rows, dictionary, [&](const auto& add) -> Status {
    if (field->type()->num_fields() == 0) {
      return WithValueOf(*field->type(), [&]<typename Value>(Value) -> Status {
        PARKA_ASSIGN(const DenseColumn<Value> column, DenseOf<Value>(parts));
        if (field->nullable() || column.nulls() == 0) return add(column);
        return Invalid("column {} is required, and holds a null", field->name());
      });
    }
    PARKA_ASSIGN(const std::vector<ShreddedLeaf> leaves, Shred(*field, parts));
    for (const ShreddedLeaf& leaf : leaves) {
      PARKA_TRY(WithValueOf(*leaf.type, [&]<typename Value>(Value) -> Status {
        PARKA_ASSIGN(const DenseColumn<Value> column, DenseOf<Value>(leaf));
        return add(column);
      }));
    }
    return Status::OK();
  });
}

Result<EncodedColumn> ColumnEncoder::EncodeConstant(int column, std::string_view value,
                                                    int64_t rows) const {
  const FieldPtr& field = schema_->field(column);
  if (!options_.dictionary || std::ssize(value) >= properties_->dictionary_pagesize_limit() / 2) {
    PARKA_ASSIGN(const ArrayPtr values, RepeatString(value, rows));
    return EncodeLeaves(field, {values}, options_.dictionary);
  }
  DenseColumn<Text> leaf{.rows = rows, .values = {&value, 1}, .is_constant = true};
  leaf.valid.resize(arrow::bit_util::BytesForBits(rows), 0xFF);
  return ColumnFile(*this, field, rows, /*dictionary=*/true,
                    [&](const auto& add) { return add(leaf); });
}

}  // namespace parka
