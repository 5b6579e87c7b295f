#include "format/avro/avro_encoder.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>

#include "base/big_endian.h"

namespace parka {
namespace {

using SymbolIndexes = AvroEncoder::SymbolIndexes;

/// A step with the buffers of its column, in one cache line.
struct BoundStep {
  AvroOp op = AvroOp::kNull;
  uint8_t branch_count = 0;
  uint8_t value_branch = 0;
  int32_t size = 0;
  int32_t end = 0;
  int32_t dimension = 0;
  int64_t offset = 0;
  int64_t child_offset = 0;           ///< Of a map's entries or a vector's elements.
  const uint8_t* validity = nullptr;  ///< Null when no value is null.
  const uint8_t* values = nullptr;    ///< Or offsets.
  const uint8_t* bytes = nullptr;     ///< Or the validity of a vector's elements.
  const SymbolIndexes* symbols = nullptr;

  template <typename T>
  T At(int64_t position) const {
    T value;
    std::memcpy(&value, values + position * sizeof(T), sizeof(T));
    return value;
  }

  std::string_view TextAt(int64_t position) const {
    const auto start = At<int32_t>(position);
    return {reinterpret_cast<const char*>(bytes) + start,
            static_cast<size_t>(At<int32_t>(position + 1) - start)};
  }

  bool HasNullElement(int64_t position) const {
    return bytes != nullptr &&
           arrow::internal::CountSetBits(bytes, child_offset + position * dimension, dimension) !=
               dimension;
  }
};

const uint8_t* BufferOrNull(const arrow::ArrayData& data, size_t index) {
  return index < data.buffers.size() && data.buffers[index] ? data.buffers[index]->data() : nullptr;
}

/// The types are the same but for the names and nullability of their children.
bool SameLayout(const arrow::DataType& a, const arrow::DataType& b) {
  if (a.id() != b.id() || a.num_fields() != b.num_fields()) return false;
  if (a.num_fields() == 0) return a.Equals(b);
  if (a.id() == arrow::Type::FIXED_SIZE_LIST &&
      static_cast<const arrow::FixedSizeListType&>(a).list_size() !=
          static_cast<const arrow::FixedSizeListType&>(b).list_size()) {
    return false;
  }
  return std::ranges::equal(a.fields(), b.fields(), [](const FieldPtr& x, const FieldPtr& y) {
    return SameLayout(*x->type(), *y->type());
  });
}

/// Writes the rows of one batch. The write position is passed along so that it stays in a register;
/// it is null after a value that cannot be stored.
class AvroRowWriter {
 public:
  AvroRowWriter(const AvroPlan& plan, std::string& out)
      : plan_(plan), steps_(plan.size()), out_(out), limit_(out.data() + out.size()) {}

  void Bind(int32_t index, const arrow::ArrayData& data,
            const std::unordered_map<int32_t, SymbolIndexes>& enums) {
    const AvroStep& step = plan_[index];
    BoundStep& bound = steps_[index];
    bound = {step.op, step.branch_count, step.value_branch, step.size, step.end};
    bound.offset = data.offset;
    bound.validity = data.GetNullCount() != 0 ? BufferOrNull(data, 0) : nullptr;
    bound.values = BufferOrNull(data, 1);
    bound.bytes = BufferOrNull(data, 2);
    const arrow::ArrayData* parent = &data;
    if (step.op == AvroOp::kEnum) {
      bound.symbols = &enums.at(index);
    } else if (step.op == AvroOp::kMap) {
      parent = data.child_data[0].get();
      bound.child_offset = parent->offset;
    } else if (step.op == AvroOp::kVector) {
      const arrow::ArrayData& elements = *data.child_data[0];
      bound.values = BufferOrNull(elements, 1) + elements.offset * elements.type->byte_width();
      bound.bytes = elements.GetNullCount() != 0 ? BufferOrNull(elements, 0) : nullptr;
      bound.child_offset = elements.offset;
      bound.dimension = step.size / elements.type->byte_width();
    }
    int field = 0;
    for (int32_t child = index + 1; child < step.end; child = plan_[child].end) {
      Bind(child, *parent->child_data[field++], enums);
    }
  }

  Status WriteRows(int64_t rows) {
    const size_t initial_size = out_.size();
    char* out = limit_;
    for (int64_t row = 0; row < rows; ++row) {
      out = Reserve(out, sizeof(int32_t)) + sizeof(int32_t);
      const int64_t start = out - out_.data();
      out = WriteFields(1, plan_.size(), row, out);
      if (out == nullptr || out - out_.data() - start > std::numeric_limits<int32_t>::max()) {
        out_.resize(initial_size);
        return RowError(row, fault_.empty() ? "the row takes over 2 GiB" : fault_);
      }
      char* record = out_.data() + start;
      StoreBigEndian(static_cast<int32_t>(out - record), record - sizeof(int32_t));
    }
    out_.resize(out - out_.data());
    return Status::OK();
  }

 private:
  /// Enough for a branch, and a number or a length.
  static constexpr int64_t kSmallValue = 32;

  char* Reserve(char* out, int64_t bytes) {
    if (limit_ - out >= bytes) [[likely]] {
      return out;
    }
    const int64_t used = out - out_.data();
    out_.resize(used + bytes + (16 << 10));
    limit_ = out_.data() + out_.size();
    return out_.data() + used;
  }

  char* Copy(const void* bytes, int64_t size, char* out) {
    out = Reserve(out, size);
    if (size != 0) std::memcpy(out, bytes, size);
    return out + size;
  }

  [[gnu::cold]] char* Refuse(int32_t index, std::string_view why) {
    fault_ = fmt::format("column {}: {}", plan_.PathOf(index), why);
    return nullptr;
  }

  char* WriteFields(int32_t first, int32_t end, int64_t row, char* out) {
    for (int32_t index = first; index < end && out != nullptr; index = steps_[index].end) {
      const BoundStep& step = steps_[index];
      const int64_t position = step.offset + row;
      out = Reserve(out, kSmallValue);
      if (step.validity != nullptr && !arrow::bit_util::GetBit(step.validity, position)) {
        if (step.branch_count != 2 && step.op != AvroOp::kNull) {
          return Refuse(index, "it is required, but null");
        }
        if (step.branch_count != 0)
          out = StoreAvroLong(step.branch_count - 1 - step.value_branch, out);
        continue;
      }
      *out = static_cast<char>(2 * step.value_branch);
      out = WriteValue(index, step, position, out + (step.branch_count != 0 ? 1 : 0));
    }
    return out;
  }

  [[gnu::always_inline]] char* WriteValue(int32_t index, const BoundStep& step, int64_t position,
                                          char* out) {
    switch (step.op) {
      case AvroOp::kBoolean:
        *out = static_cast<char>(arrow::bit_util::GetBit(step.values, position));
        return out + 1;
      case AvroOp::kInt:
        return StoreAvroLong(step.At<int32_t>(position), out);
      case AvroOp::kLong:
        return StoreAvroLong(step.At<int64_t>(position), out);
      case AvroOp::kFloat:
        std::memcpy(out, step.values + position * sizeof(float), sizeof(float));
        return out + sizeof(float);
      case AvroOp::kDouble:
        std::memcpy(out, step.values + position * sizeof(double), sizeof(double));
        return out + sizeof(double);
      case AvroOp::kBytes: {
        const std::string_view text = step.TextAt(position);
        return Copy(text.data(), std::ssize(text), StoreAvroLong(std::ssize(text), out));
      }
      case AvroOp::kVector:
        if (step.HasNullElement(position)) return Refuse(index, "a VECTOR holds a null");
        [[fallthrough]];
      case AvroOp::kFixed:
        return Copy(step.values + position * step.size, step.size, out);
      case AvroOp::kBytesDecimal: {
        const auto value = step.At<__int128_t>(position);
        const int size = AvroDecimalSize(value);
        return StoreAvroDecimal(value, size, StoreAvroLong(size, out));
      }
      case AvroOp::kFixedDecimal: {
        const auto value = step.At<__int128_t>(position);
        if (AvroDecimalSize(value) > step.size) return Refuse(index, "the decimal is too large");
        return StoreAvroDecimal(value, step.size, Reserve(out, step.size));
      }
      case AvroOp::kEnum: {
        const auto symbol = step.symbols->find(step.TextAt(position));
        if (symbol != step.symbols->end()) return StoreAvroLong(symbol->second, out);
        return Refuse(index,
                      fmt::format("\"{:.80}\" is no symbol of its enum", step.TextAt(position)));
      }
      case AvroOp::kRecord:
        return WriteFields(index + 1, step.end, position, out);
      case AvroOp::kArray:
      case AvroOp::kMap:
        return WriteItems(index, position, out);
      case AvroOp::kNull:
      case AvroOp::kUnion:
        break;
    }
    return Refuse(index, "its type allows only null");
  }

  char* WriteItems(int32_t index, int64_t position, char* out) {
    const BoundStep& step = steps_[index];
    const auto first = step.At<int32_t>(position);
    const auto end = step.At<int32_t>(position + 1);
    if (end != first) out = StoreAvroLong(end - first, out);
    for (int64_t item = first; item < end && out != nullptr; ++item) {
      out = WriteFields(index + 1, step.end, step.child_offset + item, out);
    }
    return out == nullptr ? nullptr : StoreAvroLong(0, Reserve(out, 1));
  }

  const AvroPlan& plan_;
  std::vector<BoundStep> steps_;
  std::string& out_;
  char* limit_;
  std::string fault_;
};

}  // namespace

Result<AvroEncoderPtr> AvroEncoder::Compile(const AvroSchemaPtr& record) {
  auto encoder = std::make_shared<AvroEncoder>();
  PARKA_ASSIGN(encoder->schema_, ToArrowSchema(*record));
  PARKA_ASSIGN(encoder->plan_, AvroPlan::Compile(record));
  for (int32_t step = 0; step < encoder->plan_.size(); ++step) {
    if (encoder->plan_[step].op != AvroOp::kEnum) continue;
    SymbolIndexes& indexes = encoder->enums_[step];
    const auto& symbols = encoder->plan_[step].type->symbols;
    for (int32_t i = 0; i < std::ssize(symbols); ++i) indexes.try_emplace(symbols[i], i);
  }
  return encoder;
}

Status AvroEncoder::AppendFramed(const arrow::RecordBatch& batch, std::string& out) const {
  if (batch.num_columns() < schema_->num_fields()) {
    return Invalid("the rows lack column {}", schema_->field(batch.num_columns())->name());
  }
  AvroRowWriter writer(plan_, out);
  for (int i = 0; i < schema_->num_fields(); ++i) {
    const arrow::ArrayData& column = *batch.column_data()[i];
    const arrow::Field& field = *schema_->field(i);
    if (!SameLayout(*column.type, *field.type())) {
      return Invalid("column {} is {}, not {}", field.name(), column.type->ToString(),
                     field.type()->ToString());
    }
    writer.Bind(plan_.fields()[i], column, enums_);
  }
  return writer.WriteRows(batch.num_rows());
}

}  // namespace parka
