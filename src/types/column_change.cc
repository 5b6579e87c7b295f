#include "types/column_change.h"

#include <arrow/api.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

#include "types/avro_types.h"
#include "types/column_names.h"
#include "types/field_path.h"

namespace parka {
namespace {

using arrow::Type;

// Hudi's readers convert old files only along these changes.
bool HudiRetypes(const arrow::DataType& from, const arrow::DataType& to) {
  const auto is_one_of = [&](std::initializer_list<Type::type> ids) {
    return std::ranges::count(ids, to.id()) > 0;
  };
  switch (from.id()) {
    case Type::INT32:
      return is_one_of({Type::INT64, Type::FLOAT, Type::DOUBLE, Type::DECIMAL128, Type::STRING});
    case Type::INT64:
      return is_one_of({Type::FLOAT, Type::DOUBLE, Type::DECIMAL128, Type::STRING});
    case Type::FLOAT:
      return is_one_of({Type::DOUBLE, Type::DECIMAL128, Type::STRING});
    case Type::DOUBLE:
      return is_one_of({Type::DECIMAL128, Type::STRING});
    case Type::DATE32:
    case Type::BINARY:
      return to.id() == Type::STRING;
    case Type::STRING:
      return is_one_of({Type::DATE32, Type::DECIMAL128, Type::BINARY});
    case Type::DECIMAL128: {
      if (to.id() != Type::DECIMAL128) return to.id() == Type::STRING;
      const auto& narrow = static_cast<const arrow::DecimalType&>(from);
      const auto& wide = static_cast<const arrow::DecimalType&>(to);
      return wide.scale() >= narrow.scale() &&
             wide.precision() - wide.scale() >= narrow.precision() - narrow.scale();
    }
    default:
      return false;
  }
}

// Hudi names a nested type after the path to it.
AvroSchemaPtr NamedAfter(const AvroSchemaPtr& type, const std::string& path) {
  auto named = std::make_shared<AvroSchema>(*type);
  if (type->kind == AvroKind::kRecord) named->full_name = path;
  if (type->kind == AvroKind::kFixed && type->full_name.ends_with(".fixed")) {
    named->full_name = path + ".fixed";
  }
  for (AvroSchemaPtr& child : named->children) child = NamedAfter(child, path);
  for (AvroField& field : named->fields) {
    field.type = NamedAfter(field.type, ChildPath(path, field.name));
  }
  return named;
}

class ColumnEditor {
 public:
  explicit ColumnEditor(const ColumnChange& change) : change_(change) {}

  Result<ChangedRecord> Run(const AvroSchemaPtr& record) {
    for (const std::string& name : {change_.path[0], change_.new_name}) {
      if (IsMetaColumn(name)) return Invalid("{} is a meta column, which Hudi keeps itself", name);
    }
    PARKA_ASSIGN(result_.record, Edit(record, change_.path, record->full_name));
    return result_;
  }

 private:
  using Fields = std::vector<AvroField>;

  static Fields::iterator Find(Fields& fields, std::string_view name) {
    return FindNamed(fields, name, &AvroField::name);
  }

  Status NoSuchColumn() const {
    if (change_.if_exists) return Status::OK();
    const std::span<const std::string> path = change_.path;
    const bool adds = change_.kind == ColumnChange::Kind::kAdd;
    return Invalid("there is no {} {}", adds ? "struct" : "column",
                   fmt::join(path.first(path.size() - (adds ? 1 : 0)), "."));
  }

  // `rest` leads from `type` to the column. `full_name` is what a named type here is called.
  Result<AvroSchemaPtr> Edit(const AvroSchemaPtr& type, std::span<const std::string> rest,
                             const std::string& full_name) {
    auto edited = std::make_shared<AvroSchema>(*WithoutNull(type));
    const bool is_map = edited->kind == AvroKind::kMap;
    if (is_map && EqualsIgnoreCase(rest[0], "key")) return Invalid("a map's keys cannot change");
    if (edited->kind == AvroKind::kRecord && edited->logical_type.empty()) {
      PARKA_TRY(EditRecord(*edited, rest));
    } else if ((is_map || edited->kind == AvroKind::kArray) &&
               EqualsIgnoreCase(rest[0], is_map ? "value" : "element")) {
      AvroSchemaPtr& item = edited->children[0];
      PARKA_ASSIGN(item, rest.size() > 1 ? Edit(item, rest.subspan(1), full_name)
                                         : EditItem(item, full_name));
    } else {
      PARKA_TRY(NoSuchColumn());
    }
    return IsNullable(*type) ? WithNull(edited) : edited;
  }

  Result<AvroSchemaPtr> EditItem(const AvroSchemaPtr& item, const std::string& full_name) {
    if (change_.kind != ColumnChange::Kind::kAlter || !change_.new_name.empty() ||
        change_.comment || change_.after) {
      return Invalid("only the type of {} can change", change_.dotted());
    }
    return NewType(item, full_name);
  }

  Status EditRecord(AvroSchema& record, std::span<const std::string> rest) {
    Fields& fields = record.fields;
    if (rest.size() == 1 && change_.kind == ColumnChange::Kind::kAdd) {
      PARKA_TRY(CheckNewName(fields, rest[0], fields.end()));
      PARKA_ASSIGN(fields.emplace_back(),
                   ToAvroField(*change_.typed->WithName(rest[0]), record.full_name));
      return Describe(fields, fields.end() - 1);
    }
    const auto field = Find(fields, rest[0]);
    if (field == fields.end()) return NoSuchColumn();
    const std::string full_name = ChildPath(record.full_name, field->name);
    if (rest.size() > 1) return Edit(field->type, rest.subspan(1), full_name).Value(&field->type);
    if (change_.kind == ColumnChange::Kind::kDrop) {
      if (fields.size() == 1) return Invalid("{} is the only column left there", change_.dotted());
      fields.erase(field);
      result_.drops = true;
      return Status::OK();
    }

    PARKA_ASSIGN(const AvroSchemaPtr type, NewType(field->type, full_name));
    if (type != field->type) {
      field->default_json = IsNullable(*type) ? std::optional<std::string>("null") : std::nullopt;
      field->type = type;
    }
    if (!change_.new_name.empty() && change_.new_name != field->name) {
      PARKA_TRY(CheckNewName(fields, change_.new_name, field));
      field->name = change_.new_name;
      field->type = NamedAfter(field->type, ChildPath(record.full_name, field->name));
      result_.renames = true;
    }
    return Describe(fields, field);
  }

  static Status CheckNewName(Fields& fields, const std::string& name, Fields::iterator own) {
    const auto other = Find(fields, name);
    if (other != fields.end() && other != own) {
      return Invalid("there is already a column {}", other->name);
    }
    if (IsAvroName(name)) return Status::OK();
    return Invalid("{:?} cannot name a column: use letters, digits and _, with no digit first",
                   name);
  }

  // Sets the comment and the place.
  Status Describe(Fields& fields, Fields::iterator field) {
    if (change_.comment) {
      field->attributes["doc"] =
          nlohmann::json(*change_.comment)
              .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    }
    if (!change_.after) return Status::OK();
    const auto was_at = field - fields.begin();
    AvroField moved = std::move(*field);
    fields.erase(field);
    auto place = fields.begin();
    if (!change_.after->empty()) {
      place = Find(fields, *change_.after);
      if (place == fields.end()) {
        return Invalid("{} cannot follow {}, which is no other column beside it", change_.dotted(),
                       *change_.after);
      }
      ++place;
    }
    result_.moves = place - fields.begin() != was_at;
    fields.insert(place, std::move(moved));
    return Status::OK();
  }

  // The same pointer if nothing changes.
  Result<AvroSchemaPtr> NewType(const AvroSchemaPtr& type, const std::string& full_name) {
    const bool nullable = IsNullable(*type) || change_.drops_not_null;
    AvroSchemaPtr value = WithoutNull(type);
    if (change_.typed) {
      PARKA_ASSIGN(const AvroSchemaPtr wanted, ToAvroType(*change_.typed->type(), full_name, ""));
      PARKA_ASSIGN(const TypePtr from, ToArrowType(type));
      PARKA_ASSIGN(const TypePtr to, ToArrowType(wanted));
      result_.retypes = !from->Equals(*to);
      if (result_.retypes && !HudiRetypes(*from, *to)) {
        return Invalid("column {} cannot change from {} to {}{}", change_.dotted(),
                       from->ToString(), to->ToString(),
                       from->num_fields() > 0 ? "; change what it holds, by its path" : "");
      }
      if (result_.retypes) value = wanted;
    }
    if (!result_.retypes && nullable == IsNullable(*type)) return type;
    return nullable ? WithNull(value) : value;
  }

  const ColumnChange& change_;
  ChangedRecord result_;
};

}  // namespace

std::string ColumnChange::dotted() const { return fmt::format("{}", fmt::join(path, ".")); }

Result<ChangedRecord> ApplyColumnChange(const AvroSchemaPtr& record, const ColumnChange& change) {
  return ColumnEditor(change).Run(record);
}

}  // namespace parka
