#include "types/evolution.h"

#include <arrow/api.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "types/avro_types.h"
#include "types/column_names.h"
#include "types/conversion.h"
#include "types/extension_types.h"
#include "types/field_path.h"
#include "types/type_words.h"

namespace parka {
namespace {

using arrow::Type;

struct DecimalShape {
  int whole_digits;
  int scale;
};

/// For int, long and decimal.
DecimalShape ShapeOfNumber(const arrow::DataType& type) {
  if (type.id() != Type::DECIMAL128) return {type.id() == Type::INT32 ? 10 : 19, 0};
  const auto& decimal = static_cast<const arrow::DecimalType&>(type);
  return {decimal.precision() - decimal.scale(), decimal.scale()};
}

/// The type that a column of `table` becomes to hold `input`; null if it stays as it is.
TypePtr PromotedType(const arrow::DataType& table, const TypePtr& input) {
  const Type::type from = table.id();
  const bool whole = from == Type::INT32 || from == Type::INT64;
  switch (input->id()) {
    case Type::INT64:
      return from == Type::INT32 ? input : nullptr;
    case Type::FLOAT:  // A float would round stored whole numbers from 2^24 on.
      return whole ? arrow::float64() : nullptr;
    case Type::DOUBLE:
      return whole || from == Type::FLOAT ? input : nullptr;
    case Type::STRING:
      return arrow::is_numeric(from) || from == Type::DECIMAL128 || from == Type::DATE32 ? input
                                                                                         : nullptr;
    case Type::BINARY:
      return from == Type::STRING ? input : nullptr;
    case Type::DECIMAL128: {
      if (!whole && from != Type::DECIMAL128) return nullptr;
      const DecimalShape stored = ShapeOfNumber(table);
      const DecimalShape incoming = ShapeOfNumber(*input);
      if (incoming.whole_digits <= stored.whole_digits && incoming.scale <= stored.scale) {
        return nullptr;
      }
      const int scale = std::max(stored.scale, incoming.scale);
      // The wide type, so that more than 38 digits are refused by name.
      return arrow::decimal256(std::max(stored.whole_digits, incoming.whole_digits) + scale, scale);
    }
    default:
      return nullptr;
  }
}

TypePtr WithoutEncoding(const TypePtr& type) {
  const TypePtr plain = PlainTypeOf(*type);
  return plain ? WithoutEncoding(plain) : type;
}

/// Walks the table's types beside the input's, and notes each change.
class SchemaMerger {
 public:
  SchemaMerger(bool evolve, const EvolutionLimits& limits, Evolution& evolution)
      : evolve_(evolve), limits_(limits), evolution_(evolution) {}

  /// The differences in columns, which need --evolve.
  const std::vector<std::string>& differences() const { return differences_; }

  /// `table` is the Arrow form of `record`. Like Merge, gives the same pointer if nothing changes.
  Result<AvroSchemaPtr> MergeRecord(const AvroSchemaPtr& record, const arrow::FieldVector& table,
                                    const arrow::FieldVector& input, std::string_view path) {
    PARKA_ASSIGN(const std::vector<int> positions, MatchFields(input, table, path));
    auto merged = std::make_shared<AvroSchema>(*record);
    arrow::FieldVector added = input;
    bool changed = false;
    // A BLOB or VARIANT has one shape, whose optional fields need not be given.
    const bool fixed_shape = record->logical_type == "blob" || record->logical_type == "variant";
    for (size_t i = 0; i < table.size(); ++i) {
      AvroField& field = merged->fields[i];
      const std::string child = ChildPath(path, field.name);
      if (positions[i] >= 0) {
        added[positions[i]] = nullptr;
        PARKA_ASSIGN(field.type, Merge(field.type, table[i]->type(), input[positions[i]]->type(),
                                       {child, field.name, record->full_name}));
      } else if (!fixed_shape) {
        differences_.push_back("leaves out column " + child);
        if (lists_around_ == 0) evolution_.absent.push_back(child);
        if (!IsNullable(*field.type))
          evolution_.changes.push_back("allows null in column " + child);
        field.type = WithNull(field.type);
      }
      if (field.type == record->fields[i].type) continue;
      changed = true;
      if (IsNullable(*field.type)) field.default_json = "null";
    }
    std::erase(added, nullptr);
    if (added.empty()) return changed ? merged : record;
    if (fixed_shape) {
      return Invalid("column {}: a {} has no field {}", path, ToUpper(record->logical_type),
                     added[0]->name());
    }
    PARKA_TRY(AddFields(table, added, path, *merged));
    return merged;
  }

 private:
  struct Place {
    std::string path;         ///< For messages.
    std::string_view name;    ///< The field, which names a new fixed.
    std::string_view parent;  ///< The full name of the field's record.
  };

  Status AddFields(arrow::FieldVector fields, const arrow::FieldVector& added,
                   std::string_view path, AvroSchema& record) {
    const auto locate = [&](const Status& status) {
      return path.empty() ? status : Annotate(status, fmt::format("column {}", path));
    };
    // Only the names count, and the stored types have been checked.
    for (FieldPtr& field : fields) field = field->WithType(arrow::null());
    fields.insert(fields.end(), added.begin(), added.end());
    PARKA_TRY(locate(CheckColumnNames(fields)));
    for (const FieldPtr& field : added) {
      auto converted = ToAvroField(*field, record.full_name);
      PARKA_TRY(locate(converted.status()));
      record.fields.push_back(converted.MoveValueUnsafe());
      differences_.push_back("adds column " + ChildPath(path, field->name()));
      evolution_.changes.push_back(differences_.back());
    }
    return Status::OK();
  }

  Result<AvroSchemaPtr> Merge(const AvroSchemaPtr& type, const TypePtr& table, const TypePtr& input,
                              const Place& place) {
    const AvroSchemaPtr& value = WithoutNull(type);
    PARKA_ASSIGN(const AvroSchemaPtr merged,
                 MergeValue(value, table, WithoutEncoding(input), place));
    if (merged == value) return type;
    return IsNullable(*type) ? WithNull(merged) : merged;
  }

  Result<AvroSchemaPtr> MergeValue(const AvroSchemaPtr& value, const TypePtr& table,
                                   const TypePtr& input, const Place& place) {
    if (input->id() == Type::NA) return value;
    if (table->id() == Type::STRUCT && input->id() == Type::STRUCT) {
      return MergeRecord(value, table->fields(), input->fields(), place.path);
    }
    const bool maps =
        table->id() == Type::MAP && (input->id() == Type::MAP || IsListOfEntries(*input));
    if (!maps && !(table->id() == Type::LIST && IsListType(*input))) {
      return MergeLeaf(value, table, input, place);
    }
    const auto item_of = [&](const TypePtr& type) {
      return maps ? type->field(0)->type()->field(1)->type() : type->field(0)->type();
    };
    ++lists_around_;
    PARKA_ASSIGN(const AvroSchemaPtr item, Merge(value->children[0], item_of(table), item_of(input),
                                                 {ChildPath(place.path, maps ? "value" : "element"),
                                                  place.name, place.parent}));
    --lists_around_;
    if (item == value->children[0]) return value;
    auto merged = std::make_shared<AvroSchema>(*value);
    merged->children = {item};
    return merged;
  }

  Result<AvroSchemaPtr> MergeLeaf(const AvroSchemaPtr& value, const TypePtr& table,
                                  const TypePtr& input, const Place& place) {
    if (IsUntyped(*value) || value->kind == AvroKind::kNull) return TakeType(value, input, place);
    const auto stored = ToAvroType(*input, place.name, place.parent);
    if (!stored.ok() || value->kind == AvroKind::kEnum || input->id() == Type::UINT64) return value;
    PARKA_ASSIGN(TypePtr promoted, ToArrowType(*stored));
    promoted = PromotedType(*table, promoted);
    if (!promoted) return value;
    // No decimal holds both, but each value may still fit.
    auto type = ToAvroType(*promoted, place.name, place.parent);
    if (!type.ok()) return value;
    PARKA_ASSIGN(promoted, ToArrowType(*type));
    const bool changes_meaning = arrow::is_binary_like(promoted->id());
    if (!evolve_ || limits_.pinned.contains(place.path) ||
        (limits_.lossless_only && changes_meaning)) {
      evolution_.withheld.push_back({place.path, table, promoted});
      return value;
    }
    evolution_.promotions.push_back({place.path, table, promoted});
    evolution_.changes.push_back(fmt::format("promotes column {} from {} to {}", place.path,
                                             TypeWord(*table), TypeWord(*promoted)));
    // Hudi promotes on read by Avro's primitive types alone.
    evolution_.rewrite_all |= promoted->id() == Type::DECIMAL128 ||
                              table->id() == Type::DECIMAL128 || table->id() == Type::DATE32;
    return type;
  }

  Result<AvroSchemaPtr> TakeType(const AvroSchemaPtr& value, const TypePtr& input,
                                 const Place& place) {
    if (limits_.pinned.contains(place.path)) return value;
    auto type = ToAvroType(*input, place.name, place.parent);
    PARKA_TRY(Annotate(type.status(), "column " + place.path));
    PARKA_ASSIGN(const TypePtr taken, ToArrowType(*type));
    evolution_.promotions.push_back({place.path, nullptr, taken});
    evolution_.changes.push_back(
        fmt::format("gives column {} the type {}", place.path, TypeWord(*taken)));
    evolution_.rewrite_all |= taken->id() != Type::STRING || value->kind == AvroKind::kNull;
    return type;
  }

  const bool evolve_;
  const EvolutionLimits& limits_;
  Evolution& evolution_;
  std::vector<std::string> differences_;
  int lists_around_ = 0;
};

}  // namespace

Result<Evolution> EvolveSchema(const TableSchemaPtr& table, const arrow::Schema& input, bool evolve,
                               const EvolutionLimits& limits) {
  arrow::FieldVector fields = input.fields();
  std::erase_if(fields, [](const FieldPtr& field) { return IsMetaColumn(field->name()); });
  Evolution evolution{table};
  SchemaMerger merger(evolve, limits, evolution);
  PARKA_ASSIGN(const AvroSchemaPtr merged,
               merger.MergeRecord(table->avro, table->arrow->fields(), fields, ""));
  if (merged != table->avro) {
    PARKA_ASSIGN(evolution.schema, ParseTableSchema(ToJson(*merged)));
  }
  // What --evolve would not mend is reported first.
  PARKA_TRY(Projection::Compile(arrow::schema(std::move(fields)), evolution.schema->arrow,
                                Projection::Source::kInput));
  std::vector<std::string> changes = merger.differences();
  if (evolve || changes.empty()) return evolution;
  constexpr size_t kListed = 10;
  if (changes.size() > kListed + 1) {
    changes[kListed] = fmt::format("and differs in {} more", changes.size() - kListed);
    changes.resize(kListed + 1);
  }
  return Invalid("the input {}; pass --evolve to allow that", fmt::join(changes, ", "));
}

Result<ArrayPtr> ValuesAt(const arrow::RecordBatch& rows, std::string_view path) {
  PARKA_ASSIGN(ArrayPtr values, rows.ToStructArray());
  for (const std::string& name : SplitList(path, '.')) {
    const TypePtr type = values->type();
    if (type->id() == Type::STRUCT) {
      const int field = static_cast<const arrow::StructType&>(*type).GetFieldIndex(name);
      if (field < 0) return Invalid("there is no column {}", path);
      PARKA_ASSIGN(values, static_cast<arrow::StructArray&>(*values).GetFlattenedField(field));
      continue;
    }
    const arrow::ListArray lists(Retype(values->data(), arrow::list(type->field(0))));
    PARKA_ASSIGN(values, lists.Flatten());
    if (type->id() == Type::MAP) values = static_cast<arrow::StructArray&>(*values).field(1);
  }
  return values;
}

}  // namespace parka
