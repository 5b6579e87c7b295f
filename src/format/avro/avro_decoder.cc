#include "format/avro/avro_decoder.h"

#include <arrow/api.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "format/avro/avro_plan.h"

// Records are decoded a tile at a time, and within a tile a column at a time, with a cursor for
// each record. So a step is dispatched once a tile, the records' reads overlap in the processor,
// and what must stay in cache does not grow with the number of fields.

namespace parka {
namespace {

constexpr int kTileRows = 128;
using TileCursors = std::array<AvroCursor, kTileRows>;
using TileMask = std::array<uint8_t, kTileRows>;

constexpr TileMask kWholeTile = [] {
  TileMask mask;
  mask.fill(1);
  return mask;
}();

struct AvroTile {
  AvroCursor* cursors;
  const uint8_t* present;  ///< 0 where the value or one around it is null, and has no bytes.
  int size;
};

/// Packs masks into a bitmap eight values at a time, several times faster than Arrow's builder.
class MaskPacker {
 public:
  int64_t length() const { return length_; }

  Status Append(const uint8_t* mask, int count, int64_t expected_length) {
    const int64_t needed = std::max(length_ + count, expected_length) / 8 + 2;
    if (needed > bytes_.length()) PARKA_TRY(bytes_.Advance(needed - bytes_.length()));
    uint8_t* out = bytes_.mutable_data() + length_ / 8;
    const int64_t shift = length_ % 8;
    for (int i = 0; i < count; i += 8, ++out) {
      uint64_t word = 0;
      std::memcpy(&word, mask + i, 8);
      if (count - i < 8) word &= (uint64_t{1} << 8 * (count - i)) - 1;
      const uint64_t bits = word * 0x0102040810204080 >> 56 << shift;
      out[0] |= static_cast<uint8_t>(bits);
      out[1] = static_cast<uint8_t>(bits >> 8);
    }
    length_ += count;
    return Status::OK();
  }

  Result<BufferPtr> Finish() { return bytes_.Finish(/*shrink_to_fit=*/false); }

 private:
  arrow::BufferBuilder bytes_;
  int64_t length_ = 0;
};

struct ColumnBuffers {
  int64_t length = 0;
  int64_t null_count = 0;
  int64_t item_count = 0;
  MaskPacker validity;  ///< Empty until the first null.
  MaskPacker booleans;
  arrow::BufferBuilder values;  ///< Or offsets.
  arrow::BufferBuilder bytes;
};

/// The processor follows a few streams by itself, but not one for each of many columns.
void PrefetchRoom(const arrow::BufferBuilder& buffer, int64_t bytes) {
  const int64_t end = std::min(buffer.length() + bytes, buffer.capacity());
  for (int64_t at = buffer.length(); at < end; at += 64) __builtin_prefetch(buffer.data() + at, 1);
}

/// The columns of one batch while it is decoded, by step.
class AvroColumns {
 public:
  AvroColumns(const AvroPlan& plan, int64_t rows, int64_t input_bytes)
      : plan_(plan),
        columns_(plan.size()),
        rows_(rows),
        unreserved_bytes_(2 * input_bytes),
        allowance_((128 << 20) + 256 * input_bytes) {}

  Status Read(int32_t index, AvroTile tile) {
    const AvroStep& step = plan_[index];
    if (!step.constant) return ReadStored(index, tile);
    TileCursors constants;
    constants.fill(AvroCursor(*step.constant));
    return ReadStored(index, {constants.data(), tile.present, tile.size});
  }

  Result<std::shared_ptr<arrow::ArrayData>> Finish(int32_t index, const TypePtr& type);

 private:
  /// Nulls and empty items take more room in columns than in Avro, without any natural bound.
  Status Spend(int64_t bytes) {
    allowance_ -= bytes;
    if (allowance_ >= 0) return Status::OK();
    return Unsupported("the Avro records would take over 256 times their size as columns");
  }

  /// Appends room for `count` values.
  Result<char*> Extend(ColumnBuffers& column, int64_t count, int64_t width) {
    PARKA_TRY(Spend(count * width));
    if (column.values.capacity() == 0 && width <= 16) {
      PARKA_TRY(column.values.Reserve((rows_ + 1) * width));
    }
    PARKA_TRY(column.values.Reserve(count * width));
    PrefetchRoom(column.values, count * std::min<int64_t>(width, 16));
    auto* room = reinterpret_cast<char*>(column.values.mutable_data()) + column.values.length();
    column.values.UnsafeAdvance(count * width);
    return room;
  }

  /// Room for the end offsets of a tile's values.
  Result<int32_t*> ExtendOffsets(ColumnBuffers& column, int count) {
    const int first = column.length == 0 ? 1 : 0;
    PARKA_ASSIGN(char* room, Extend(column, count + first, sizeof(int32_t)));
    auto* offsets = reinterpret_cast<int32_t*>(room);
    offsets[0] = 0;
    return offsets + first;
  }

  /// Reads each value's branch, if it has one, into `valid_`, then calls visit(i, cursor, valid).
  template <typename Visit>
  Status ForEachValue(const AvroStep& step, ColumnBuffers& column, AvroTile tile, Visit visit) {
    const size_t branch_count = step.branch_count;
    const int value_branch = step.value_branch;
    uint8_t* mask = valid_.data();
    int nulls = 0;
    for (int i = 0; i < tile.size; ++i) {
      AvroCursor in = tile.cursors[i];
      in.Prefetch();
      if (tile.present[i] && (branch_count == 0 || in.IsBranch(value_branch, branch_count)))
          [[likely]] {
        visit(i, in, true);
        mask[i] = 1;
      } else {
        visit(i, in, false);
        mask[i] = 0;
        ++nulls;
      }
      tile.cursors[i] = in;
    }
    return branch_count == 2 ? AppendValidity(column, tile.size, nulls) : Status::OK();
  }

  template <typename T, typename ReadValue>
  Status ReadValues(const AvroStep& step, ColumnBuffers& column, AvroTile tile, ReadValue read) {
    PARKA_ASSIGN(char* room, Extend(column, tile.size, sizeof(T)));
    auto* values = reinterpret_cast<T*>(room);
    return ForEachValue(step, column, tile, [=](int i, AvroCursor& in, bool valid) {
      values[i] = valid ? read(in) : T{};
    });
  }

  Status AppendValidity(ColumnBuffers& column, int count, int nulls);
  Status ReadStored(int32_t index, AvroTile tile);
  Status ReadByOp(int32_t index, ColumnBuffers& column, AvroTile tile);
  Status ReadNested(int32_t index, ColumnBuffers& column, AvroTile tile);
  Status ReadChildren(int32_t index, AvroTile tile);
  Status ReadFixed(const AvroStep& step, ColumnBuffers& column, AvroTile tile);
  Status ReadStrings(const AvroStep& step, ColumnBuffers& column, AvroTile tile);
  Status ReadItems(int32_t index, ColumnBuffers& column, AvroTile tile);

  const AvroPlan& plan_;
  std::vector<ColumnBuffers> columns_;
  const int64_t rows_;
  int64_t unreserved_bytes_;
  int64_t allowance_;
  TileMask valid_{};
};

Status AvroColumns::AppendValidity(ColumnBuffers& column, int count, int nulls) {
  column.null_count += nulls;
  if (column.null_count == 0) return Status::OK();
  while (const int64_t missing = column.length - column.validity.length()) {
    PARKA_TRY(
        column.validity.Append(kWholeTile.data(), std::min<int64_t>(missing, kTileRows), rows_));
  }
  return column.validity.Append(valid_.data(), count, rows_);
}

Status AvroColumns::ReadStored(int32_t index, AvroTile tile) {
  ColumnBuffers& column = columns_[index];
  PARKA_TRY(Spend(8 * tile.size));
  PARKA_TRY(ReadByOp(index, column, tile));
  column.length += tile.size;
  return Status::OK();
}

Status AvroColumns::ReadByOp(int32_t index, ColumnBuffers& column, AvroTile tile) {
  const AvroStep& step = plan_[index];
  switch (step.op) {
    case AvroOp::kBoolean: {
      TileMask values{};
      PARKA_TRY(ForEachValue(step, column, tile, [&](int i, AvroCursor& in, bool valid) {
        values[i] = valid && in.Boolean();
      }));
      return column.booleans.Append(values.data(), tile.size, rows_);
    }
    case AvroOp::kInt:
      return ReadValues<int32_t>(step, column, tile, [](AvroCursor& in) { return in.Int(); });
    case AvroOp::kLong:
      return ReadValues<int64_t>(step, column, tile, [](AvroCursor& in) { return in.Long(); });
    case AvroOp::kFloat:
      return ReadValues<float>(step, column, tile, [](AvroCursor& in) { return in.Raw<float>(); });
    case AvroOp::kDouble:
      return ReadValues<double>(step, column, tile,
                                [](AvroCursor& in) { return in.Raw<double>(); });
    case AvroOp::kBytesDecimal:
    case AvroOp::kFixedDecimal:
      return ReadValues<__int128_t>(step, column, tile, [&](AvroCursor& in) {
        return in.Decimal(step.op == AvroOp::kFixedDecimal ? step.size : in.Small());
      });
    case AvroOp::kFixed:
    case AvroOp::kVector:
      return ReadFixed(step, column, tile);
    case AvroOp::kBytes:
    case AvroOp::kEnum:
      return ReadStrings(step, column, tile);
    default:
      return ReadNested(index, column, tile);
  }
}

// Null is read as a record without fields.
Status AvroColumns::ReadNested(int32_t index, ColumnBuffers& column, AvroTile tile) {
  const AvroStep& step = plan_[index];
  PARKA_TRY(ForEachValue(step, column, tile, [](int, AvroCursor&, bool) {}));
  const TileMask present = valid_;
  tile.present = present.data();
  const bool has_items = step.op == AvroOp::kArray || step.op == AvroOp::kMap;
  return has_items ? ReadItems(index, column, tile) : ReadChildren(index, tile);
}

Status AvroColumns::ReadChildren(int32_t index, AvroTile tile) {
  for (int32_t child = index + 1; child < plan_[index].end; child = plan_[child].end) {
    PARKA_TRY(Read(child, tile));
  }
  return Status::OK();
}

Status AvroColumns::ReadFixed(const AvroStep& step, ColumnBuffers& column, AvroTile tile) {
  const int64_t width = step.size;
  PARKA_ASSIGN(char* out, Extend(column, tile.size, width));
  return ForEachValue(step, column, tile, [=](int i, AvroCursor& in, bool valid) {
    const std::string_view bytes = valid ? in.Fixed(width) : std::string_view();
    if (bytes.empty()) {
      std::memset(out + i * width, 0, width);
    } else {
      std::memcpy(out + i * width, bytes.data(), width);
    }
  });
}

Status AvroColumns::ReadStrings(const AvroStep& step, ColumnBuffers& column, AvroTile tile) {
  // A short value is copied as this many bytes, where its record has them, which needs no call.
  constexpr int64_t kBlindCopy = 32;
  PARKA_ASSIGN(int32_t* ends, ExtendOffsets(column, tile.size));
  const bool is_enum = step.op == AvroOp::kEnum;
  std::array<const char*, kTileRows> starts;
  const int64_t begin = column.bytes.length();
  int64_t end = begin;
  if (column.length != 0)
    PrefetchRoom(column.bytes, std::min<int64_t>(begin * tile.size / column.length, 4096));
  PARKA_TRY(ForEachValue(step, column, tile, [&, ends](int i, AvroCursor& in, bool valid) {
    std::string_view value(in.position(), in.position());
    if (valid && !is_enum) {
      value = in.Bytes();
    } else if (valid) {
      const int64_t symbol = in.Index(step.size);
      if (!in.failed()) value = step.type->symbols[symbol];
    }
    starts[i] = value.data();
    end += std::ssize(value);
    ends[i] = static_cast<int32_t>(end);
  }));
  if (end > std::numeric_limits<int32_t>::max()) {
    return Unsupported("column {} holds over 2 GiB in one batch", step.name);
  }
  PARKA_TRY(Spend(end - begin));
  int64_t room = end - begin;
  if (column.length == 0 && tile.size < rows_) {
    // The first tile predicts the rest.
    const int64_t predicted = std::min(room * rows_ / tile.size * 9 / 8, unreserved_bytes_);
    unreserved_bytes_ -= predicted;
    room = std::max(room, predicted);
  }
  PARKA_TRY(column.bytes.Reserve(room + kBlindCopy));
  uint8_t* out = column.bytes.mutable_data() + begin;
  for (int i = 0; i < tile.size; ++i) {
    const int64_t size = ends[i] - ends[i - 1];
    if (!is_enum && size <= kBlindCopy && size + tile.cursors[i].remaining() >= kBlindCopy) {
      std::memcpy(out, starts[i], kBlindCopy / 2);
      if (size > kBlindCopy / 2) std::memcpy(out, starts[i], kBlindCopy);
    } else if (size != 0) {
      std::memcpy(out, starts[i], size);
    }
    out += size;
  }
  column.bytes.UnsafeAdvance(end - begin);
  return Status::OK();
}

// Skipping finds and checks each item; the items then make tiles of their own.
Status AvroColumns::ReadItems(int32_t index, ColumnBuffers& column, AvroTile tile) {
  PARKA_ASSIGN(int32_t* ends, ExtendOffsets(column, tile.size));
  TileCursors items;
  int held = 0;
  const auto flush = [&] {
    return ReadChildren(index, {items.data(), kWholeTile.data(), std::exchange(held, 0)});
  };
  for (int i = 0; i < tile.size; ++i) {
    AvroCursor& in = tile.cursors[i];
    while (int64_t count = tile.present[i] ? in.BlockCount() : 0) {
      if (plan_[index + 1].takes_no_bytes) PARKA_TRY(Spend(256 * count));
      for (; count > 0 && !in.failed(); --count) {
        items[held++] = in;
        plan_.SkipChildren(index, in);
        ++column.item_count;
        if (held == kTileRows) PARKA_TRY(flush());
      }
    }
    if (column.item_count > std::numeric_limits<int32_t>::max()) {
      return Unsupported("column {} holds over 2^31 items in one batch", plan_.PathOf(index));
    }
    ends[i] = static_cast<int32_t>(column.item_count);
  }
  return held == 0 ? Status::OK() : flush();
}

Result<std::shared_ptr<arrow::ArrayData>> AvroColumns::Finish(int32_t index, const TypePtr& type) {
  const AvroStep& step = plan_[index];
  ColumnBuffers& column = columns_[index];
  if (column.length == 0 || step.op == AvroOp::kNull) {
    PARKA_ASSIGN(const ArrayPtr nulls, arrow::MakeArrayOfNull(type, column.length));
    return nulls->data();
  }
  // Shrinking copies, so it is for buffers that are much too large.
  const auto finish = [](arrow::BufferBuilder& builder) {
    return builder.Finish(builder.capacity() > builder.length() * 3 / 2 + 1024);
  };
  auto data = std::make_shared<arrow::ArrayData>(type, column.length, column.null_count);
  data->buffers.reserve(3);
  data->buffers.emplace_back();
  if (column.null_count != 0) {
    PARKA_ASSIGN(data->buffers[0], column.validity.Finish());
  }
  if (step.op != AvroOp::kRecord) {
    PARKA_ASSIGN(data->buffers.emplace_back(),
                 step.op == AvroOp::kBoolean ? column.booleans.Finish() : finish(column.values));
  }
  if (step.op == AvroOp::kBytes || step.op == AvroOp::kEnum) {
    PARKA_ASSIGN(data->buffers.emplace_back(), finish(column.bytes));
  }
  arrow::ArrayData* parent = data.get();
  if (step.op == AvroOp::kVector) {
    const TypePtr& element = type->field(0)->type();
    const int64_t count = column.length * step.size / element->byte_width();
    data->child_data = {arrow::ArrayData::Make(element, count, {nullptr, data->buffers[1]}, 0)};
    data->buffers.pop_back();
  } else if (step.op == AvroOp::kMap) {
    const TypePtr& entry = type->field(0)->type();
    data->child_data = {arrow::ArrayData::Make(entry, column.item_count, {nullptr}, 0)};
    parent = data->child_data[0].get();
  }
  int field = 0;
  for (int32_t child = index + 1; child < step.end; child = plan_[child].end) {
    PARKA_ASSIGN(parent->child_data.emplace_back(),
                 Finish(child, parent->type->field(field++)->type()));
  }
  return data;
}

class TiledAvroDecoder final : public AvroDecoder {
 public:
  TiledAvroDecoder(AvroPlan plan, SchemaPtr schema, std::vector<int32_t> step_of_column)
      : plan_(std::move(plan)),
        schema_(std::move(schema)),
        step_of_column_(std::move(step_of_column)),
        column_of_step_(plan_.size(), -1) {
    for (int i = schema_->num_fields(); i-- > 0;) column_of_step_[step_of_column_[i]] = i;
  }

  const SchemaPtr& schema() const override { return schema_; }

  Result<BatchPtr> Decode(std::span<const std::string_view> records) const override {
    const int64_t rows = std::ssize(records);
    int64_t input_bytes = 0;
    for (const std::string_view record : records) input_bytes += std::ssize(record);
    AvroColumns columns(plan_, rows, input_bytes);
    for (int64_t first = 0; first < rows; first += kTileRows) {
      PARKA_TRY(DecodeTile(records, first, columns));
    }
    arrow::ArrayDataVector arrays(step_of_column_.size());
    for (int i = 0; i < std::ssize(arrays); ++i) {
      const int32_t step = step_of_column_[i];
      if (column_of_step_[step] != i) {
        arrays[i] = arrays[column_of_step_[step]];
      } else {
        PARKA_ASSIGN(arrays[i], columns.Finish(step, schema_->field(i)->type()));
      }
    }
    return arrow::RecordBatch::Make(schema_, rows, std::move(arrays));
  }

 private:
  Status DecodeTile(std::span<const std::string_view> records, int64_t first,
                    AvroColumns& columns) const {
    const auto size = static_cast<int>(std::min<int64_t>(kTileRows, std::ssize(records) - first));
    TileCursors cursors;
    for (int i = 0; i < size; ++i) cursors[i] = AvroCursor(records[first + i]);
    for (const int32_t step : plan_.fields()) {
      if (column_of_step_[step] >= 0) {
        PARKA_TRY(columns.Read(step, {cursors.data(), kWholeTile.data(), size}));
      } else {
        for (int i = 0; i < size; ++i) plan_.Skip(step, cursors[i]);
      }
    }
    for (int i = 0; i < size; ++i) {
      if (cursors[i].done()) continue;
      return Annotate(plan_.Diagnose(records[first + i]), fmt::format("record {}", first + i + 1));
    }
    return Status::OK();
  }

  const AvroPlan plan_;
  const SchemaPtr schema_;
  const std::vector<int32_t> step_of_column_;
  std::vector<int32_t> column_of_step_;  ///< The first, if it is asked for twice; -1 if never.
};

}  // namespace

Result<AvroDecoderPtr> AvroDecoder::Compile(const AvroSchemaPtr& writer,
                                            const std::vector<std::string>& columns) {
  PARKA_ASSIGN(AvroPlan plan, AvroPlan::Compile(writer));
  std::unordered_map<std::string, size_t> exact;
  std::unordered_map<std::string, size_t> any_case;
  for (size_t i = 0; i < writer->fields.size(); ++i) {
    exact.try_emplace(writer->fields[i].name, i);
    any_case.try_emplace(ToLower(writer->fields[i].name), i);
  }
  arrow::FieldVector fields;
  std::vector<int32_t> steps;
  for (const auto& name : columns) {
    const auto similar = any_case.find(ToLower(name));
    if (similar == any_case.end()) continue;
    const size_t position = exact.contains(name) ? exact[name] : similar->second;
    PARKA_ASSIGN(fields.emplace_back(), ToArrowField(writer->fields[position]));
    steps.push_back(plan.fields()[position]);
  }
  return std::make_shared<TiledAvroDecoder>(std::move(plan), arrow::schema(std::move(fields)),
                                            std::move(steps));
}

Result<AvroDecoderPtr> AvroDecoder::CompileAll(const AvroSchemaPtr& writer, AvroOrigin origin) {
  PARKA_ASSIGN(const AvroPlan plan, AvroPlan::Compile(writer));
  PARKA_ASSIGN(const SchemaPtr schema, ToArrowSchema(*writer, origin));
  return std::make_shared<TiledAvroDecoder>(plan, schema, plan.fields());
}

}  // namespace parka
