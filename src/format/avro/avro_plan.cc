#include "format/avro/avro_plan.h"

#include <arrow/type.h>

#include "format/avro/avro_datum.h"

namespace parka {
namespace {

AvroOp OpOf(const AvroSchemaPtr& type) {
  using enum AvroOp;
  // In the order of AvroKind.
  constexpr AvroOp kByKind[] = {kNull,  kBoolean, kInt,  kLong,  kFloat, kDouble, kBytes,
                                kBytes, kRecord,  kEnum, kArray, kMap,   kUnion,  kFixed};
  const AvroOp op = kByKind[static_cast<size_t>(type->kind)];
  if (op != kBytes && op != kFixed) return op;
  // A type that has no Arrow form can still be skipped.
  const auto id = ToArrowType(type).ValueOr(arrow::binary())->id();
  if (id == arrow::Type::DECIMAL128) return op == kFixed ? kFixedDecimal : kBytesDecimal;
  return id == arrow::Type::FIXED_SIZE_LIST ? kVector : op;
}

}  // namespace

Result<AvroPlan> AvroPlan::Compile(const AvroSchemaPtr& record) {
  if (record->kind != AvroKind::kRecord) {
    return Invalid("the Avro schema must be a record, not {}", KindName(record->kind));
  }
  AvroPlan plan;
  plan.record_ = record;
  PARKA_TRY(plan.Add(record, "", 0));
  for (int32_t step = 1; step < plan.size(); step = plan[step].end) plan.fields_.push_back(step);
  return plan;
}

Status AvroPlan::Add(const AvroSchemaPtr& type, std::string_view name, int32_t parent) {
  static const AvroSchemaPtr kMapKey = PrimitiveType(AvroKind::kString);
  const AvroSchemaPtr& value = WithoutNull(type);
  const int32_t index = size();
  AvroStep step{.op = OpOf(value), .parent = parent, .name = name, .type = value.get()};
  if (value != type) {
    step.branch_count = static_cast<uint8_t>(type->children.size());
    step.value_branch = type->children[0] == value ? 0 : 1;
  }
  step.size = step.op == AvroOp::kEnum    ? static_cast<int32_t>(value->symbols.size())
              : step.op == AvroOp::kUnion ? static_cast<int32_t>(value->children.size())
                                          : value->size;
  bool empty = step.branch_count == 0 && (step.op == AvroOp::kNull || step.op == AvroOp::kRecord ||
                                          (step.op == AvroOp::kFixed && step.size == 0));
  steps_.push_back(std::move(step));

  for (const auto& field : value->fields) {
    const int32_t child = size();
    PARKA_TRY(Add(field.type, field.name, index));
    if (field.attributes.contains(kAbsentMark)) {
      PARKA_ASSIGN(steps_[child].constant, EncodeAvroDefault(field));
      steps_[child].takes_no_bytes = true;
    }
    empty &= steps_[child].takes_no_bytes;
  }
  if (value->kind == AvroKind::kMap) PARKA_TRY(Add(kMapKey, "", index));
  for (const auto& child : value->children) PARKA_TRY(Add(child, "", index));
  steps_[index].takes_no_bytes = empty;
  steps_[index].end = size();
  return Status::OK();
}

std::string AvroPlan::PathOf(int32_t step) const {
  if (step == 0) return "";
  const std::string outer = PathOf(steps_[step].parent);
  const std::string_view name = steps_[step].name;
  return fmt::format("{}{}{}", outer, outer.empty() || name.empty() ? "" : ".", name);
}

void AvroPlan::SkipChildren(int32_t index, AvroCursor& cursor) const {
  // Each value waits for the one before it, so the common kinds go by without a call or a store.
  AvroCursor in = cursor;
  for (int32_t child = index + 1; child < steps_[index].end;) {
    const AvroStep& step = steps_[child];
    const AvroOp op = step.op;
    if (op != AvroOp::kBytes && op != AvroOp::kLong && op != AvroOp::kInt &&
        op != AvroOp::kDouble) {
      cursor = in;
      Skip(child, cursor);
      in = cursor;
      child = step.end;
      continue;
    }
    ++child;
    if (step.takes_no_bytes) continue;
    if (step.branch_count != 0 && !in.IsBranch(step.value_branch, step.branch_count)) continue;
    if (op == AvroOp::kBytes) {
      in.Bytes();
    } else if (op == AvroOp::kDouble) {
      in.Fixed(sizeof(double));
    } else if (op == AvroOp::kLong) {
      in.Long();
    } else {
      in.Int();
    }
  }
  cursor = in;
}

void AvroPlan::Skip(int32_t index, AvroCursor& cursor) const {
  const AvroStep& step = steps_[index];
  if (step.takes_no_bytes) return;
  if (step.branch_count != 0 && !cursor.IsBranch(step.value_branch, step.branch_count)) return;
  switch (step.op) {
    case AvroOp::kNull:
      break;
    case AvroOp::kBoolean:
      cursor.Boolean();
      break;
    case AvroOp::kInt:
      cursor.Int();
      break;
    case AvroOp::kLong:
      cursor.Long();
      break;
    case AvroOp::kFloat:
      cursor.Fixed(sizeof(float));
      break;
    case AvroOp::kDouble:
      cursor.Fixed(sizeof(double));
      break;
    case AvroOp::kBytes:
      cursor.Bytes();
      break;
    case AvroOp::kFixed:
    case AvroOp::kVector:
      cursor.Fixed(step.size);
      break;
    case AvroOp::kBytesDecimal:
    case AvroOp::kFixedDecimal: {
      const int64_t size = step.op == AvroOp::kFixedDecimal ? step.size : cursor.Small();
      // Only more than 16 bytes can overflow.
      if (size > 16) {
        cursor.Decimal(size);
      } else {
        cursor.Fixed(size);
      }
      break;
    }
    case AvroOp::kEnum:
      cursor.Index(step.size);
      break;
    case AvroOp::kRecord:
      SkipChildren(index, cursor);
      break;
    case AvroOp::kArray:
    case AvroOp::kMap:
      while (int64_t count = cursor.BlockCount()) {
        if (steps_[index + 1].takes_no_bytes) continue;
        for (; count > 0 && !cursor.failed(); --count) SkipChildren(index, cursor);
      }
      break;
    case AvroOp::kUnion: {
      int32_t child = index + 1;
      for (int64_t i = cursor.Index(step.size); i > 0; --i) child = steps_[child].end;
      Skip(child, cursor);
      break;
    }
  }
}

Status AvroPlan::Diagnose(std::string_view bytes) const {
  AvroCursor cursor(bytes);
  for (const int32_t field : fields_) {
    Skip(field, cursor);
    if (cursor.failed()) return Corrupt("column {}: its Avro value cannot be read", PathOf(field));
  }
  return Corrupt("{} bytes follow the last column", cursor.remaining());
}

}  // namespace parka
