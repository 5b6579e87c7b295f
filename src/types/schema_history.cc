#include "types/schema_history.h"

#include <arrow/api.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "types/field_path.h"
#include "types/table_schema.h"

namespace parka {
namespace {

// Hudi extends a history file as text, so its keys keep Hudi's order.
using HistoryJson = nlohmann::ordered_json;

void ParseNumberedType(const HistoryJson& type, int depth, NumberedColumn& column) {
  if (depth > kMaxNesting) throw std::invalid_argument("its columns are nested too deeply");
  column.type = type.is_string() ? type.get<std::string>() : type.at("type").get<std::string>();
  const auto add_part = [&](const std::string& name) {
    NumberedColumn& part = column.children.emplace_back(type.at(name + "_id"), name,
                                                        type.value(name + "_optional", false));
    ParseNumberedType(type.at(name), depth + 1, part);
  };
  if (column.type == "array") {
    add_part("element");
  } else if (column.type == "map") {
    add_part("key");
    add_part("value");
  } else if (column.type == "record") {
    for (const HistoryJson& field : type.at("fields")) {
      NumberedColumn& child =
          column.children.emplace_back(field.at("id"), field.at("name"), field.at("optional"));
      if (field.contains("doc") && field["doc"].is_string()) child.doc = field["doc"];
      ParseNumberedType(field.at("type"), depth + 1, child);
    }
  }
}

int64_t GreatestId(const NumberedColumn& column) {
  int64_t greatest = column.id;
  for (const NumberedColumn& child : column.children) {
    greatest = std::max(greatest, GreatestId(child));
  }
  return greatest;
}

SchemaVersion VersionFromJson(const HistoryJson& json) {
  SchemaVersion version{.id = json.value("version_id", int64_t{0})};
  ParseNumberedType(json, 0, version.record);
  version.max_column_id =
      std::max(json.value("max_column_id", int64_t{0}), GreatestId(version.record));
  return version;
}

HistoryJson NumberedTypeToJson(const NumberedColumn& column) {
  if (column.type != "record" && column.children.empty()) return column.type;
  HistoryJson json = {{"type", column.type}};
  if (column.type == "record") json["fields"] = HistoryJson::array();
  for (const NumberedColumn& child : column.children) {
    if (column.type != "record") {
      json[child.name + "_id"] = child.id;
      json[child.name] = NumberedTypeToJson(child);
      if (child.name != "key") json[child.name + "_optional"] = child.optional;
      continue;
    }
    HistoryJson field = {{"id", child.id},
                         {"name", child.name},
                         {"optional", child.optional},
                         {"type", NumberedTypeToJson(child)}};
    if (child.doc) field["doc"] = *child.doc;
    json["fields"].push_back(std::move(field));
  }
  return json;
}

HistoryJson VersionToJson(const SchemaVersion& version) {
  HistoryJson json = {{"max_column_id", version.max_column_id}, {"version_id", version.id}};
  json.update(NumberedTypeToJson(version.record));
  return json;
}

HistoryJson VersionsUpTo(const SchemaHistory& history, int64_t last) {
  HistoryJson list = HistoryJson::array();
  for (const auto& [id, version] : std::views::reverse(history.versions)) {
    if (id <= last) list.push_back(VersionToJson(version));
  }
  return {{"schemas", std::move(list)}};
}

template <typename Read>
auto FromHistoryJson(std::string_view text, Read read) -> Result<decltype(read(HistoryJson()))> {
  try {
    return read(HistoryJson::parse(text));
  } catch (const std::exception& error) {
    return Corrupt("the schema's history is damaged: {}", error.what());
  }
}

// Decimals get the one spelling that every release parses.
std::string TypeTextOf(const AvroSchema& type) {
  const std::string& logical = type.logical_type;
  if (logical == "decimal") return fmt::format("decimal({}, {})", type.precision, type.scale);
  if (logical == "time-micros") return "time";
  if (logical == "timestamp-micros") return "timestamp";
  if (logical == "date" || logical == "vector" || logical == "blob" || logical == "variant" ||
      logical.ends_with("-millis") || logical == "local-timestamp-micros") {
    return logical;
  }
  if (type.kind == AvroKind::kFixed) return fmt::format("fixed[{}]", type.size);
  if (type.kind == AvroKind::kBytes) return "binary";
  return type.kind == AvroKind::kEnum ? "string" : std::string(KindName(type.kind));
}

bool HudiParses(std::string_view type) {
  return type.find('-') == std::string_view::npos && type != "null" && type != "vector" &&
         type != "blob" && type != "variant";
}

// Hudi 1.1 also says how a decimal is stored, as in "decimal_fixed(10, 2)[5]".
std::string PlainSpelling(const std::string& type) {
  const size_t open = type.find('(');
  if (!type.starts_with("decimal_") || open == std::string::npos) return type;
  return "decimal" + type.substr(open, type.find(')') + 1 - open);
}

// Whether `stored`, in some release's spelling, stands for the type that has `text` here.
bool SpellsType(const std::string& stored, const std::string& text) {
  return PlainSpelling(stored) == text || stored == "uuid" ||
         (!HudiParses(text) && (stored != "string" || text == "null"));
}

// Like Hudi, numbers a record's fields first, and then what they hold.
void NumberType(const AvroSchema& type, const NumberedColumn* before, int64_t& max_id,
                NumberedColumn& column) {
  column.type = TypeTextOf(type);
  if (before != nullptr && SpellsType(before->type, column.type)) column.type = before->type;
  std::vector<AvroField> parts = type.fields;
  if (type.kind == AvroKind::kArray) parts = {{"element", type.children[0]}};
  if (type.kind == AvroKind::kMap) {
    parts = {{"key", PrimitiveType(AvroKind::kString)}, {"value", type.children[0]}};
  }
  std::vector<const NumberedColumn*> known;
  for (const AvroField& part : parts) {
    const NumberedColumn* own = before != nullptr ? before->Child(part.name) : nullptr;
    // Of two names that differ only in letter case, one is new.
    if (own != nullptr && own->name != part.name &&
        std::ranges::count(parts, own->name, &AvroField::name) > 0) {
      own = nullptr;
    }
    known.push_back(own);
    column.children.push_back({.id = own != nullptr ? own->id : ++max_id,
                               .name = part.name,
                               .optional = IsNullable(*part.type),
                               .doc = DocOf(part)});
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    NumberType(*WithoutNull(parts[i].type), known[i], max_id, column.children[i]);
  }
}

Status CheckNewTypes(const NumberedColumn& column, const NumberedColumn* before,
                     const std::string& path) {
  if (!HudiParses(column.type) && (before == nullptr || before->type != column.type)) {
    return Unsupported("column {} is of type {}, which Hudi cannot read under schema-on-read", path,
                       column.type);
  }
  for (const NumberedColumn& child : column.children) {
    PARKA_TRY(CheckNewTypes(child, before != nullptr ? before->ChildWithId(child.id) : nullptr,
                            ChildPath(path, child.name)));
  }
  return Status::OK();
}

arrow::FieldVector RelabelFields(const arrow::FieldVector& fields, const NumberedColumn& written,
                                 const NumberedColumn& current);

TypePtr RelabelType(const TypePtr& type, const NumberedColumn& written,
                    const NumberedColumn& current) {
  if (written.type != current.type || written.children.empty()) return type;
  if (type->id() == arrow::Type::STRUCT && written.type == "record") {
    return arrow::struct_(RelabelFields(type->fields(), written, current));
  }
  const auto item = [&](const FieldPtr& field) {
    return field->WithType(
        RelabelType(field->type(), written.children.back(), current.children.back()));
  };
  if (type->id() == arrow::Type::LIST && written.type == "array") {
    return arrow::list(item(type->field(0)));
  }
  if (type->id() != arrow::Type::MAP || written.type != "map") return type;
  const auto& map = static_cast<const arrow::MapType&>(*type);
  return std::make_shared<arrow::MapType>(map.key_field(), item(map.item_field()));
}

arrow::FieldVector RelabelFields(const arrow::FieldVector& fields, const NumberedColumn& written,
                                 const NumberedColumn& current) {
  arrow::FieldVector relabelled;
  for (const FieldPtr& field : fields) {
    const NumberedColumn* then = written.Child(field->name());
    const NumberedColumn* now = then != nullptr ? current.ChildWithId(then->id) : nullptr;
    // Hudi's own columns are not in every version.
    const bool is_hudis =
        written.id < 0 && (IsMetaColumn(field->name()) || field->name() == "_hoodie_operation");
    if (is_hudis) {
      relabelled.push_back(field);
    } else if (now == nullptr) {
      relabelled.push_back(field->WithName("#" + field->name()));
    } else {
      relabelled.push_back(
          field->WithName(now->name)->WithType(RelabelType(field->type(), *then, *now)));
    }
  }
  return relabelled;
}

bool HoldsId(const NumberedColumn& column, int64_t id) {
  return column.id == id || std::ranges::any_of(column.children, [&](const NumberedColumn& child) {
           return HoldsId(child, id);
         });
}

}  // namespace

const NumberedColumn* NumberedColumn::Child(std::string_view child_name) const {
  const auto found = FindNamed(children, child_name, &NumberedColumn::name);
  return found == children.end() ? nullptr : &*found;
}

const NumberedColumn* NumberedColumn::ChildWithId(int64_t child_id) const {
  const auto found = std::ranges::find(children, child_id, &NumberedColumn::id);
  return found == children.end() ? nullptr : &*found;
}

const NumberedColumn* NumberedColumn::At(std::span<const std::string> path) const {
  if (path.empty()) return this;
  const NumberedColumn* child = Child(path[0]);
  return child == nullptr ? nullptr : child->At(path.subspan(1));
}

Result<SchemaVersion> SchemaVersion::Parse(std::string_view json) {
  return FromHistoryJson(json, VersionFromJson);
}

std::string SchemaVersion::ToJson() const { return VersionToJson(*this).dump(); }

SchemaVersion SchemaVersion::Following(const AvroSchema& stored_record) const {
  SchemaVersion next{.max_column_id = max_column_id};
  NumberType(stored_record, &record, next.max_column_id, next.record);
  return next.record == record ? *this : next;
}

Status SchemaVersion::CheckTypesSince(const SchemaVersion& before) const {
  return CheckNewTypes(record, &before.record, "");
}

std::optional<std::string> SchemaVersion::PathOf(const SchemaVersion& other,
                                                 std::string_view path) const {
  const NumberedColumn* there = &other.record;
  const NumberedColumn* here = &record;
  std::string own;
  for (const std::string& name : SplitList(path, '.')) {
    there = there->Child(name);
    here = there != nullptr ? here->ChildWithId(there->id) : nullptr;
    if (here == nullptr) return std::nullopt;
    own = ChildPath(own, here->name);
  }
  return own;
}

Result<SchemaHistory> SchemaHistory::Parse(std::string_view json) {
  return FromHistoryJson(json, [](const HistoryJson& file) {
    SchemaHistory history;
    for (const HistoryJson& entry : file.at("schemas")) {
      SchemaVersion version = VersionFromJson(entry);
      history.versions.emplace(int64_t{version.id}, std::move(version));
    }
    if (history.versions.empty()) throw std::invalid_argument("it holds no schema");
    history.current = file.contains("current") ? VersionFromJson(file["current"])
                                               : history.versions.rbegin()->second;
    if (file.contains("instants")) file["instants"].get_to(history.version_of_instant);
    return history;
  });
}

std::string SchemaHistory::FileAt(std::string_view instant) const {
  return VersionsUpTo(*this, std::max(ParseInt(instant).value_or(0), versions.begin()->first))
      .dump();
}

std::string SchemaHistory::Serialize() const {
  HistoryJson json = VersionsUpTo(*this, INT64_MAX);
  json["current"] = VersionToJson(current);
  json["instants"] = version_of_instant;
  return json.dump();
}

const SchemaVersion& SchemaHistory::At(std::string_view instant) const {
  int64_t time = ParseInt(instant).value_or(0);
  if (const auto named = version_of_instant.find(time); named != version_of_instant.end()) {
    time = named->second;
  }
  // Files from before the history began have the names that it began with.
  const auto later = versions.upper_bound(time);
  return (later == versions.begin() ? later : std::prev(later))->second;
}

arrow::FieldVector SchemaHistory::CurrentNames(const arrow::FieldVector& fields,
                                               const SchemaVersion& written) const {
  return RelabelFields(fields, written.record, current.record);
}

bool SchemaHistory::IsSteady(std::string_view path, std::string_view instant) const {
  if (IsMetaColumn(path)) return true;
  const std::vector<std::string> names = SplitList(path, '.');
  const NumberedColumn* latest = versions.rbegin()->second.record.At(names);
  if (latest == nullptr) return false;
  return std::all_of(versions.find(At(instant).id), versions.end(), [&](const auto& entry) {
    const NumberedColumn& record = entry.second.record;
    const NumberedColumn* column = record.At(names);
    if (column == nullptr) return !HoldsId(record, latest->id);
    return column->id == latest->id && column->name == latest->name &&
           PlainSpelling(column->type) == PlainSpelling(latest->type);
  });
}

}  // namespace parka
