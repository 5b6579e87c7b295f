#include "format/parquet/value_decoder.h"

#include <arrow/api.h>
#include <parquet/column_page.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <cstring>

#include "format/parquet/encoded_leaf.h"

namespace parka {
namespace {

constexpr int64_t kTextStep = ValueDecoder::kCopyStep;

void CopyInSteps(const char* from, int64_t size, uint8_t* to) {
  int64_t done = 0;
  do {
    std::memcpy(to + done, from + done, kTextStep);
    done += kTextStep;
  } while (done < size);
}

// Writes where each of `count` plain values ends, and returns their bytes, or -1.
int64_t MeasurePlainText(std::string_view plain, int64_t count, int64_t start, int32_t* ends) {
  int64_t at = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (at + 4 > std::ssize(plain)) return -1;
    uint32_t size = 0;
    std::memcpy(&size, plain.data() + at, 4);
    at += 4 + int64_t{size};
    ends[i] = static_cast<int32_t>(start + at - (4 * (i + 1)));
  }
  return at > std::ssize(plain) ? -1 : at - (4 * count);
}

// `ends[-1]` is where the first value starts in `out`.
void CopyPlainText(std::string_view plain, int64_t count, const int32_t* ends, uint8_t* out) {
  int64_t at = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t begin = ends[i - 1];
    const int32_t size = ends[i] - begin;
    at += 4;
    if (at + size + kTextStep <= std::ssize(plain)) [[likely]] {
      CopyInSteps(plain.data() + at, size, out + begin);
    } else {
      std::memcpy(out + begin, plain.data() + at, size);
    }
    at += size;
  }
}

}  // namespace

bool ValueDecoder::Handles(const parquet::ColumnDescriptor& column,
                           const parquet::ColumnChunkMetaData& chunk, const arrow::DataType& type) {
  if (!HasSimplePages(column, chunk) || chunk.total_uncompressed_size() > (1 << 30)) return false;
  using arrow::Type;
  const Type::type id = type.id();
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return id == Type::BOOL;
    case parquet::Type::INT32:
      return id == Type::INT32 || id == Type::DATE32 || id == Type::TIME32 ||
             id == Type::DECIMAL128;
    case parquet::Type::INT64:
      return id == Type::INT64 || id == Type::TIMESTAMP || id == Type::TIME64 ||
             id == Type::DECIMAL128;
    case parquet::Type::FLOAT:
      return id == Type::FLOAT;
    case parquet::Type::DOUBLE:
      return id == Type::DOUBLE;
    case parquet::Type::BYTE_ARRAY:
      return id == Type::STRING || id == Type::BINARY;
    case parquet::Type::FIXED_LEN_BYTE_ARRAY:
      return id == Type::DECIMAL128 && column.type_length() >= 1 && column.type_length() <= 16;
    default:
      return false;
  }
}

ValueDecoder::ValueDecoder(const parquet::ColumnDescriptor& column, const arrow::DataType& type)
    : stored_width_(PlainWidth(column)),
      width_(stored_width_ == 0 ? 0 : std::max(1, type.byte_width())),
      big_endian_(column.physical_type() == parquet::Type::FIXED_LEN_BYTE_ARRAY),
      is_decimal_(type.id() == arrow::Type::DECIMAL128) {}

Status ValueDecoder::LoadDictionary(const parquet::Page& page) {
  const int64_t count = static_cast<const parquet::DictionaryPage&>(page).num_values();
  std::string_view plain(*page.buffer());
  if (width_ == 1 || count < 0 || count > std::ssize(plain)) return DamagedPage();
  dictionary_size_ = count;
  if (width_ > 0) {
    dictionary_.resize(count * width_);
    return PlainFixed(plain, count, reinterpret_cast<uint8_t*>(dictionary_.data()));
  }
  dictionary_offsets_.resize(count + 1);
  int32_t* ends = dictionary_offsets_.data() + 1;
  const int64_t bytes = MeasurePlainText(plain, count, 0, ends);
  if (bytes < 0) return DamagedPage();
  dictionary_.resize(bytes + kCopyStep);
  CopyPlainText(plain, count, ends, reinterpret_cast<uint8_t*>(dictionary_.data()));
  for (int64_t i = 0; i < count; ++i) longest_ = std::max<int64_t>(longest_, ends[i] - ends[i - 1]);
  return Status::OK();
}

void ValueDecoder::StartPage(const PageParts& page) {
  indexed_ = page.indexed;
  plain_ = page.values;
  next_bit_ = 0;
  index_runs_ = RunReader(page.values, page.bit_width);
}

Status ValueDecoder::ReadIndexes(int64_t count) {
  indexes_.resize(count);
  if (!index_runs_.Read(indexes_)) return DamagedPage();
  return LargestOf(indexes_) < dictionary_size_ ? Status::OK() : DamagedPage();
}

Status ValueDecoder::PlainFixed(std::string_view& plain, int64_t count, uint8_t* out) const {
  const int stored = stored_width_;
  if (count * stored > std::ssize(plain)) return DamagedPage();
  const char* from = plain.data();
  plain.remove_prefix(count * stored);
  if (!is_decimal_) {
    std::memcpy(out, from, count * stored);
    return Status::OK();
  }
  for (int64_t i = 0; i < count; ++i, from += stored) {
    const auto byte_at = [&](int n) { return from[big_endian_ ? n : stored - 1 - n]; };
    __uint128_t value = static_cast<int8_t>(byte_at(0)) < 0 ? ~__uint128_t{0} : 0;
    for (int n = 0; n < stored; ++n) value = (value << 8) | static_cast<uint8_t>(byte_at(n));
    std::memcpy(out + (i * 16), &value, 16);
  }
  return Status::OK();
}

Status ValueDecoder::PlainBooleans(int64_t count, uint8_t* out) {
  if (next_bit_ + count > 8 * std::ssize(plain_)) return DamagedPage();
  const auto* bits = reinterpret_cast<const uint8_t*>(plain_.data());
  for (int64_t i = 0; i < count; ++i) out[i] = arrow::bit_util::GetBit(bits, next_bit_++) ? 1 : 0;
  return Status::OK();
}

Status ValueDecoder::ReadFixed(int64_t count, uint8_t* out) {
  if (!indexed_) return width_ == 1 ? PlainBooleans(count, out) : PlainFixed(plain_, count, out);
  PARKA_TRY(ReadIndexes(count));
  WithWidth(width_, [&, values = dictionary_.data()]<typename T>(T) {
    uint8_t* to = out;
    for (const uint32_t index : indexes_) {
      std::memcpy(to, values + (index * sizeof(T)), sizeof(T));
      to += sizeof(T);
    }
  });
  return Status::OK();
}

Status ValueDecoder::ReadText(int64_t count, int32_t* ends, arrow::BufferBuilder& bytes) {
  const int32_t* const offsets = dictionary_offsets_.data();
  const int64_t start = bytes.length();
  int64_t size = 0;
  if (indexed_) {
    PARKA_TRY(ReadIndexes(count));
    int32_t* end = ends;
    for (const uint32_t index : indexes_) {
      size += offsets[index + 1] - offsets[index];
      *end++ = static_cast<int32_t>(start + size);
    }
  } else {
    size = MeasurePlainText(plain_, count, start, ends);
  }
  if (size < 0 || start + size > INT32_MAX - kCopyStep) return DamagedPage();
  PARKA_TRY(bytes.Reserve(size + kCopyStep));
  uint8_t* const out = bytes.mutable_data();
  if (indexed_) {
    const char* const values = dictionary_.data();
    const int32_t* end = ends;
    for (const uint32_t index : indexes_) {
      CopyInSteps(values + offsets[index], end[0] - end[-1], out + end[-1]);
      ++end;
    }
  } else {
    CopyPlainText(plain_, count, ends, out);
    plain_.remove_prefix(size + (4 * count));
  }
  bytes.UnsafeAdvance(size);
  return Status::OK();
}

}  // namespace parka
