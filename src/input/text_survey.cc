#include "input/text_survey.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/text.h"
#include "types/type_words.h"

namespace parka {
namespace {

void VisitColumns(TextColumn& column, const std::function<void(TextColumn&)>& visit) {
  visit(column);
  for (const auto& member : column.members) VisitColumns(*member, visit);
  if (column.item != nullptr) VisitColumns(*column.item, visit);
}

Result<TypePtr> SettleStruct(TextColumn& column, const InputOptions& options) {
  // JSON may leave out nested fields that are null. At the top, the write decides what may be
  // absent.
  if (column.known != nullptr && !column.path.empty()) {
    for (const FieldPtr& field : column.known->type()->fields()) {
      const bool seen = std::ranges::any_of(
          column.members, [&](const auto& member) { return member->name == field->name(); });
      if (!seen) column.AddMember(field->name());
    }
  }
  arrow::FieldVector fields;
  for (const auto& member : column.members) {
    PARKA_TRY(SettleTypes(*member, options));
    fields.push_back(member->field);
  }
  return arrow::struct_(fields);
}

Result<TypePtr> SettleItems(TextColumn& column, const InputOptions& options, bool is_map) {
  PARKA_TRY(SettleTypes(column.Item(), options));
  return is_map ? arrow::map(arrow::utf8(), column.item->field) : arrow::list(column.item->field);
}

Result<TypePtr> SettleScalar(const TextColumn& column, const InputOptions& options) {
  if (column.known && IsDeclared(*column.known)) return column.known->type();
  std::string doubt;
  TypePtr type = column.evidence.Type(column.is_key, doubt);
  if (!type) {
    return Invalid(
        "the key column {0} holds fractions. As numbers 1.5 and 1.50 are one key, and as text "
        "they are two; pass --column-type {0}=string or --column-type '{0}=decimal(38,9)'",
        column.path);
  }
  // Such a key cannot widen, so the odd value is the bad record.
  if (column.is_key && column.known && options.on_bad_record && type->id() != arrow::Type::INT64) {
    return column.known->type();
  }
  if (!doubt.empty())
    options.Warn(fmt::format("column {} is read as text, because {}", column.path, doubt));
  return type;
}

Result<TypePtr> SettleKnown(TextColumn& column, const InputOptions& options) {
  const arrow::DataType& type = *column.known->type();
  switch (type.id()) {
    case arrow::Type::STRUCT:
      return SettleStruct(column, options);
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return SettleItems(column, options, type.id() == arrow::Type::MAP);
    case arrow::Type::FIXED_SIZE_LIST:
      // A vector's element type is chosen, and never widens.
      column.Item().field = AsDeclared(type.field(0)->WithNullable(true));
      return arrow::fixed_size_list(column.item->field,
                                    static_cast<const arrow::FixedSizeListType&>(type).list_size());
    default:
      return SettleScalar(column, options);
  }
}

Result<TypePtr> SettleNew(TextColumn& column, const InputOptions& options) {
  if (column.has_scalars + column.has_objects + column.has_arrays > 1) {
    options.Warn(fmt::format("column {} is read as JSON text, because its values differ in shape",
                             column.path));
    return arrow::utf8();
  }
  if (column.has_arrays) return SettleItems(column, options, /*is_map=*/false);
  if (!column.has_objects) return SettleScalar(column, options);
  // Hudi has no struct without fields.
  return column.members.empty() ? arrow::utf8() : SettleStruct(column, options);
}

}  // namespace

Status TooManyFields(std::string_view where) {
  return Invalid(
      "{}: more than the limit of {} columns and fields; for objects with ever new keys, "
      "create the table with a map column (parka create --schema)",
      where, kMaxTextFields);
}

Status TextSurvey::Observe(const TextRow& row, const InputOptions& options) {
  Status status = Observe(row);
  const bool can_wait = options.on_bad_record && root_.tree_size <= kMaxTextFields;
  return can_wait ? Status::OK() : status;
}

Status TextSurvey::Observe(const TextRow& row) {
  if (!row.same_keys) return ObserveMembers(root_, *row.object, row);
  size_t position = 0;
  for (const TextValue* cell = row.object->first(); cell != row.object->next(); ++cell) {
    PARKA_TRY(Observe(*root_.members[root_.RecentMember(position++)], *cell, row));
  }
  return Status::OK();
}

Status TextSurvey::Observe(TextColumn& column, const TextValue& value, const TextRow& row) {
  using Kind = TextValue::Kind;
  if (value.kind == Kind::kNull) return Status::OK();
  const bool is_object = value.kind == Kind::kObject;
  const bool is_scalar = !is_object && value.kind != Kind::kArray;
  if (column.known == nullptr) {
    (is_scalar ? column.has_scalars : is_object ? column.has_objects : column.has_arrays) = true;
    if (is_object) return ObserveMembers(column, value, row);
  } else if (const arrow::Type::type id = column.known->type()->id(); !arrow::is_nested(id)) {
    if (!is_scalar || id == arrow::Type::STRING) return Status::OK();
  } else if (is_scalar) {
    const auto nested = column.ParseNested(value.text);
    return nested.ok() ? Observe(column, **nested, row) : Status::OK();
  } else if (id == arrow::Type::STRUCT) {
    return is_object ? ObserveMembers(column, value, row) : Status::OK();
  }
  if (is_scalar) column.evidence.Observe(value, row);
  for (const TextValue* item = value.first(); item != value.next(); item = item->next()) {
    PARKA_TRY(Observe(column.Item(), *item, row));
  }
  return Status::OK();
}

Status TextSurvey::ObserveMembers(TextColumn& column, const TextValue& object, const TextRow& row) {
  ++column.objects;
  size_t position = 0;
  for (const TextValue* value = object.first(); value != object.next(); value = value->next()) {
    int index = column.FindMember(value->key, position);
    if (index < 0) {
      if (++root_.tree_size > kMaxTextFields) return TooManyFields(row.Where(value->offset));
      column.AddMember(value->key);
      // The next row may ask for it by position.
      index = column.FindMember(value->key, position);
    }
    ++position;
    TextColumn& member = *column.members[index];
    if (std::exchange(member.last_seen, column.objects) == column.objects) {
      return Invalid("{}: column {} is named twice, in any letter case; rename one{}",
                     row.Where(value->offset), Excerpt(member.path),
                     object.text.empty() ? ", or pass --sanitize-names" : "");
    }
    PARKA_TRY(Observe(member, *value, row));
  }
  return Status::OK();
}

void TextSurvey::Finish() {
  SpellingVotes votes;
  VisitColumns(root_, [&](TextColumn& column) { column.evidence.Vote(votes); });
  VisitColumns(root_, [&](TextColumn& column) {
    column.spellings.resize(file_index_ + 1);
    column.spellings.back() = column.evidence.FinishFile(votes);
  });
}

Status SettleTypes(TextColumn& column, const InputOptions& options) {
  PARKA_ASSIGN(const TypePtr type,
               column.known ? SettleKnown(column, options) : SettleNew(column, options));
  column.field = column.known ? column.known->WithType(type)->WithNullable(true)
                              : arrow::field(column.name, type);
  return Status::OK();
}

}  // namespace parka
