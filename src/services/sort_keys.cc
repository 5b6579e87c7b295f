#include "services/sort_keys.h"

#include <arrow/api.h>

#include <bit>
#include <cmath>

#include "base/big_endian.h"
#include "base/text.h"

namespace parka {
namespace {

using KeyPartWriter = void (*)(const arrow::ArrayData& values, int64_t row, std::string& key);

constexpr uint64_t kSignBit = uint64_t{1} << 63;

template <typename T>
void WriteIntegerPart(const arrow::ArrayData& values, int64_t row, std::string& key) {
  using Bits = std::make_unsigned_t<T>;
  AppendBigEndian<Bits>(values.GetValues<Bits>(1)[row] ^ (Bits{1} << (8 * sizeof(T) - 1)), key);
}

template <typename T>
void WriteFloatPart(const arrow::ArrayData& values, int64_t row, std::string& key) {
  const double value = values.GetValues<T>(1)[row];
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t ordered = (bits & kSignBit) != 0 ? ~bits : bits | kSignBit;
  AppendBigEndian<uint64_t>(std::isnan(value) ? UINT64_MAX : ordered, key);
}

void WriteDecimalPart(const arrow::ArrayData& values, int64_t row, std::string& key) {
  const uint64_t* words = values.GetValues<uint64_t>(1, 2 * (values.offset + row));
  AppendBigEndian<uint64_t>(words[1] ^ kSignBit, key);
  AppendBigEndian<uint64_t>(words[0], key);
}

void WriteBoolPart(const arrow::ArrayData& values, int64_t row, std::string& key) {
  key += static_cast<char>(arrow::bit_util::GetBit(values.buffers[1]->data(), values.offset + row));
}

void WriteFixedPart(const arrow::ArrayData& values, int64_t row, std::string& key) {
  const int width = values.type->byte_width();
  key.append(values.GetValues<char>(1, (values.offset + row) * width), width);
}

// Two zero bytes end the value, so a zero within it is followed by 0xFF.
void WriteBytesPart(const arrow::ArrayData& values, int64_t row, std::string& key) {
  const int32_t* offsets = values.GetValues<int32_t>(1) + row;
  std::string_view rest(values.GetValues<char>(2, offsets[0]), offsets[1] - offsets[0]);
  for (size_t zero = rest.find('\0'); zero != std::string_view::npos; zero = rest.find('\0')) {
    key.append(rest.substr(0, zero + 1)).push_back('\xff');
    rest.remove_prefix(zero + 1);
  }
  key.append(rest).append(2, '\0');
}

KeyPartWriter KeyPartWriterFor(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return WriteBoolPart;
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::TIME32:
      return WriteIntegerPart<int32_t>;
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return WriteIntegerPart<int64_t>;
    case arrow::Type::FLOAT:
      return WriteFloatPart<float>;
    case arrow::Type::DOUBLE:
      return WriteFloatPart<double>;
    case arrow::Type::DECIMAL128:
      return WriteDecimalPart;
    case arrow::Type::FIXED_SIZE_BINARY:
      return WriteFixedPart;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      return WriteBytesPart;
    default:
      return nullptr;
  }
}

Status AppendKeysOfFields(std::span<const FieldPath> fields, const arrow::RecordBatch& rows,
                          int64_t first, int64_t step, KeyList& keys) {
  std::vector<std::pair<ArrayPtr, KeyPartWriter>> columns;
  for (const FieldPath& field : fields) {
    PARKA_ASSIGN(ArrayPtr values, FieldValues(field, rows.column(field.positions[0])));
    columns.emplace_back(std::move(values), KeyPartWriterFor(*field.type));
  }
  for (int64_t row = first; row < rows.num_rows(); row += step) {
    for (const auto& [values, write] : columns) {
      const bool valid = values->IsValid(row);
      keys.text() += static_cast<char>(valid);
      if (valid) write(*values->data(), row, keys.text());
    }
    keys.EndKey();
  }
  return Status::OK();
}

struct SortEntry {
  uint64_t word;
  uint32_t index;
};

// The eight bytes from `depth`, with zeros past the end.
uint64_t WordAt(std::string_view key, size_t depth) {
  if (depth + 8 <= key.size()) return LoadBigEndian<uint64_t>(key.data() + depth);
  std::array<char, 8> padded{};
  if (depth < key.size()) key.copy(padded.data(), 8, depth);
  return LoadBigEndian<uint64_t>(padded.data());
}

// Stable. Large runs are sorted a byte at a time, skipping the bytes that they all share.
void SortByWord(std::span<SortEntry> entries, std::vector<SortEntry>& scratch) {
  if (entries.size() < 256) {
    std::ranges::sort(entries, {},
                      [](SortEntry entry) { return std::pair(entry.word, entry.index); });
    return;
  }
  uint64_t varying = 0;
  for (const SortEntry& entry : entries) varying |= entry.word ^ entries[0].word;
  scratch.resize(std::max(scratch.size(), entries.size()));
  std::span<SortEntry> from = entries;
  std::span<SortEntry> to(scratch.data(), entries.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((varying >> shift & 0xFF) == 0) continue;
    std::array<uint32_t, 256> next{};
    for (const SortEntry& entry : from) ++next[entry.word >> shift & 0xFF];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const SortEntry& entry : from) to[next[entry.word >> shift & 0xFF]++] = entry;
    std::swap(from, to);
  }
  if (from.data() != entries.data()) std::ranges::copy(from, entries.begin());
}

// John Skilling's transform ("Programming the Hilbert curve", 2004): afterwards, interleaving the
// coordinates' bits gives the position on the curve.
void ToHilbertAxes(std::span<uint32_t> point) {
  constexpr uint32_t kTopBit = 1U << (kCurveBits - 1);
  for (uint32_t bit = kTopBit; bit > 1; bit >>= 1) {
    for (uint32_t& axis : point) {
      const bool inverts = (axis & bit) != 0;
      const uint32_t flipped = (inverts ? ~0U : point[0] ^ axis) & (bit - 1);
      point[0] ^= flipped;
      if (!inverts) axis ^= flipped;
    }
  }
  for (size_t i = 1; i < point.size(); ++i) point[i] ^= point[i - 1];
  uint32_t twist = 0;
  for (uint32_t bit = kTopBit; bit > 1; bit >>= 1) {
    if ((point.back() & bit) != 0) twist ^= bit - 1;
  }
  for (uint32_t& axis : point) axis ^= twist;
}

}  // namespace

Result<SortKeys> SortKeys::Bind(const arrow::Schema& schema,
                                const std::vector<std::string>& columns) {
  SortKeys keys;
  for (const std::string& column : columns) {
    auto field = ResolveField(schema, SplitList(column, '.'));
    PARKA_TRY(Annotate(field.status(), "cannot sort by " + column));
    if (KeyPartWriterFor(*field->type) == nullptr) {
      return Invalid("cannot sort by {}: {} has no order", column, field->type->ToString());
    }
    keys.fields_.push_back(*std::move(field));
  }
  return keys;
}

std::vector<std::string> SortKeys::names() const {
  std::vector<std::string> names(fields_.size());
  std::ranges::transform(fields_, names.begin(), &FieldPath::dotted);
  return names;
}

Status SortKeys::Append(const arrow::RecordBatch& rows, KeyList& keys) const {
  return AppendKeysOfFields(fields_, rows, 0, 1, keys);
}

Result<std::vector<KeyList>> SortKeys::Parts(const arrow::RecordBatch& rows, int64_t first,
                                             int64_t step) const {
  std::vector<KeyList> parts(size());
  for (size_t column = 0; column < size(); ++column) {
    PARKA_TRY(AppendKeysOfFields({&fields_[column], 1}, rows, first, step, parts[column]));
  }
  return parts;
}

std::vector<uint32_t> SortedOrder(const KeyList& keys) {
  std::vector<SortEntry> entries(keys.size());
  for (uint32_t i = 0; i < entries.size(); ++i) entries[i].index = i;
  // Each run agrees on its first `depth` bytes, and is split by the next eight.
  std::vector<std::pair<std::span<SortEntry>, size_t>> runs = {{entries, 0}};
  std::vector<SortEntry> scratch;
  while (!runs.empty()) {
    const auto [run, depth] = runs.back();
    runs.pop_back();
    if (run.size() < 2 || keys[run[0].index].size() <= depth) continue;
    for (SortEntry& entry : run) entry.word = WordAt(keys[entry.index], depth);
    SortByWord(run, scratch);
    for (size_t begin = 0, end = 0; begin < run.size(); begin = end) {
      while (end < run.size() && run[end].word == run[begin].word) ++end;
      if (end - begin > 1) runs.emplace_back(run.subspan(begin, end - begin), depth + 8);
    }
  }
  std::vector<uint32_t> order(entries.size());
  std::ranges::transform(entries, order.begin(), &SortEntry::index);
  return order;
}

void AppendCurvePosition(Layout layout, std::span<uint32_t> point, std::string& key) {
  if (layout == Layout::kHilbert) ToHilbertAxes(point);
  uint32_t pending = 0;
  int filled = 0;
  for (int bit = kCurveBits - 1; bit >= 0; --bit) {
    for (const uint32_t axis : point) {
      pending = pending << 1 | (axis >> bit & 1);
      if (++filled % 8 == 0) key += static_cast<char>(pending);
    }
  }
  if (filled % 8 != 0) key += static_cast<char>(pending << (8 - filled % 8));
}

}  // namespace parka
