#include "types/avro_schema.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace parka {
namespace {

using SchemaJson = nlohmann::json;

// Nested types repeat their namespace, so without a limit a short text could fill memory.
constexpr size_t kMaxNameBytes = 8192;

constexpr std::array<std::string_view, 14> kAvroKindNames = {
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "array", "map",   "union",  "fixed"};

std::optional<AvroKind> PrimitiveKind(std::string_view name) {
  for (int i = 0; IsPrimitive(static_cast<AvroKind>(i)); ++i) {
    if (kAvroKindNames[i] == name) return static_cast<AvroKind>(i);
  }
  return std::nullopt;
}

std::string_view NamespaceOf(std::string_view full_name) {
  const size_t dot = full_name.rfind('.');
  return full_name.substr(0, dot == std::string_view::npos ? 0 : dot);
}

std::string Qualified(std::string_view name, std::string_view space) {
  if (space.empty() || name.find('.') != std::string_view::npos) return std::string(name);
  return fmt::format("{}.{}", space, name);
}

bool NestsWithin(const SchemaJson& json, int levels) {
  if (!json.is_structured()) return true;
  return levels > 0 && std::all_of(json.begin(), json.end(), [&](const SchemaJson& item) {
           return NestsWithin(item, levels - 1);
         });
}

const std::string* TextMember(const SchemaJson& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? nullptr : found->get_ptr<const std::string*>();
}

std::optional<int> CountMember(const SchemaJson& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_number_unsigned() ||
      found->get<uint64_t>() > std::numeric_limits<int>::max()) {
    return std::nullopt;
  }
  return found->get<int>();
}

StringMap OtherMembers(const SchemaJson& object, const std::vector<std::string_view>& known) {
  StringMap others;
  for (auto it = object.begin(); it != object.end(); ++it) {
    if (std::ranges::find(known, it.key()) == known.end()) others[it.key()] = it->dump();
  }
  return others;
}

class AvroSchemaParser {
 public:
  /// A type with its extent once named types are expanded, which a short text can make vast.
  struct Parsed {
    AvroSchemaPtr type;
    int height = 0;
    int count = 1;
  };

  Result<Parsed> Parse(const SchemaJson& json, std::string_view space) {
    if (json.is_string()) return Resolve(json.get_ref<const std::string&>(), space);
    if (json.is_array()) return ParseUnion(json, space);
    if (!json.is_object() || !json.contains("type")) return Invalid("a type is missing");
    const std::string* word = TextMember(json, "type");
    if (word == nullptr) return Parse(json["type"], space);

    auto type = std::make_shared<AvroSchema>();
    Parsed parsed{type};
    std::vector<std::string_view> known = {"type"};
    if (const auto kind = PrimitiveKind(*word)) {
      type->kind = *kind;
    } else if (*word == "array" || *word == "map") {
      type->kind = *word == "map" ? AvroKind::kMap : AvroKind::kArray;
      const char* key = *word == "map" ? "values" : "items";
      if (!json.contains(key)) return Invalid("the {} has no \"{}\"", *word, key);
      PARKA_ASSIGN(const Parsed item, Parse(json[key], space));
      PARKA_TRY(Nest(parsed, item, 1));
      type->children = {item.type};
      known.emplace_back(key);
    } else if (*word == "record" || *word == "error" || *word == "enum" || *word == "fixed") {
      PARKA_TRY(ParseNamed(json, *word, space, *type, parsed));
      known.insert(known.end(), {"name", "namespace", "fields", "symbols", "size"});
    } else {
      return Resolve(*word, space);
    }
    if (const std::string* logical = TextMember(json, "logicalType")) {
      type->logical_type = *logical;
      known.emplace_back("logicalType");
    }
    if (type->logical_type == "decimal") {
      type->precision = CountMember(json, "precision").value_or(0);
      type->scale = CountMember(json, "scale").value_or(0);
      known.insert(known.end(), {"precision", "scale"});
    }
    type->attributes = OtherMembers(json, known);
    return parsed;
  }

 private:
  static Status Nest(Parsed& outer, const Parsed& inner, int levels) {
    outer.height = std::max(outer.height, inner.height + levels);
    outer.count += inner.count;
    if (outer.height > kMaxNesting) return Unsupported("nesting is deeper than {}", kMaxNesting);
    if (outer.count > kMaxTypeCount) return Unsupported("there are over {} types", kMaxTypeCount);
    return Status::OK();
  }

  Result<Parsed> Resolve(const std::string& name, std::string_view space) const {
    if (const auto kind = PrimitiveKind(name)) return Parsed{PrimitiveType(*kind)};
    auto found = named_.find(Qualified(name, space));
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) return Invalid("unknown type \"{}\"", name);
    if (!found->second.type) return Unsupported("the type {} is recursive", found->first);
    return found->second;
  }

  Result<Parsed> ParseUnion(const SchemaJson& json, std::string_view space) {
    auto type = std::make_shared<AvroSchema>();
    type->kind = AvroKind::kUnion;
    Parsed parsed{type};
    std::set<std::pair<AvroKind, std::string_view>> seen;
    for (const auto& item : json) {
      PARKA_ASSIGN(const Parsed branch, Parse(item, space));
      if (branch.type->kind == AvroKind::kUnion) return Invalid("a union holds a union");
      if (!seen.emplace(branch.type->kind, branch.type->full_name).second) {
        return Invalid("a union holds {} twice", KindName(branch.type->kind));
      }
      PARKA_TRY(Nest(parsed, branch, 0));
      type->children.push_back(branch.type);
    }
    if (type->children.empty()) return Invalid("a union is empty");
    return parsed;
  }

  Status ParseNamed(const SchemaJson& json, std::string_view word, std::string_view space,
                    AvroSchema& type, Parsed& parsed) {
    const std::string* name = TextMember(json, "name");
    if (name == nullptr || name->empty() || name->ends_with('.')) {
      return Invalid("the {} has no name", word);
    }
    const std::string* own_space = TextMember(json, "namespace");
    type.full_name = Qualified(*name, own_space != nullptr ? *own_space : space);
    if (type.full_name.starts_with('.')) type.full_name.erase(0, 1);
    if (type.full_name.starts_with('.') || PrimitiveKind(type.full_name)) {
      return Invalid("a type may not be named {}", type.full_name);
    }
    if (type.full_name.size() > kMaxNameBytes) {
      return Unsupported("a type's full name is longer than {} bytes", kMaxNameBytes);
    }
    const auto [entry, fresh] = named_.try_emplace(type.full_name);
    if (!fresh) return Invalid("the type {} is defined twice", type.full_name);
    if (word == "fixed") {
      type.kind = AvroKind::kFixed;
      const auto size = CountMember(json, "size");
      if (!size) return Invalid("the fixed {} has no size", *name);
      type.size = *size;
    } else if (word == "enum") {
      type.kind = AvroKind::kEnum;
      const auto symbols = json.find("symbols");
      if (symbols == json.end() || !symbols->is_array()) {
        return Invalid("the enum {} has no symbols", *name);
      }
      for (const auto& symbol : *symbols) {
        if (!symbol.is_string()) return Invalid("a symbol of the enum {} is not text", *name);
        type.symbols.push_back(symbol.get<std::string>());
      }
    } else {
      type.kind = AvroKind::kRecord;
      PARKA_TRY(ParseFields(json, type, parsed));
    }
    entry->second = parsed;
    return Status::OK();
  }

  Status ParseFields(const SchemaJson& json, AvroSchema& record, Parsed& parsed) {
    const auto fields = json.find("fields");
    if (fields == json.end() || !fields->is_array()) {
      return Invalid("the record {} has no fields", record.full_name);
    }
    std::set<std::string_view> seen;
    for (const auto& item : *fields) {
      const std::string* name = TextMember(item, "name");
      if (name == nullptr || !item.contains("type")) {
        return Invalid("a field of {} has no name or no type", record.full_name);
      }
      if (!seen.insert(*name).second) return Invalid("the field {} appears twice", *name);
      const auto type = Parse(item["type"], NamespaceOf(record.full_name));
      if (!type.ok()) return Annotate(type.status(), "field " + *name);
      // Each use of this record copies the name, so a long one counts for more.
      parsed.count += static_cast<int>(name->size() / 128);
      PARKA_TRY(Nest(parsed, *type, 1));
      AvroField field{*name, type->type, {}, OtherMembers(item, {"name", "type", "default"})};
      if (item.contains("default")) field.default_json = item["default"].dump();
      record.fields.push_back(std::move(field));
    }
    return Status::OK();
  }

  std::map<std::string, Parsed> named_;  ///< The type is null while it is being defined.
};

bool DefaultFits(const SchemaJson& value, const AvroSchema& type) {
  const auto items_fit = [&] {
    return std::all_of(value.begin(), value.end(), [&](const SchemaJson& item) {
      return DefaultFits(item, *type.children[0]);
    });
  };
  switch (type.kind) {
    case AvroKind::kNull:
      return value.is_null();
    case AvroKind::kBoolean:
      return value.is_boolean();
    case AvroKind::kInt:
      return value.is_number_integer() && value.get<int64_t>() == value.get<int32_t>();
    case AvroKind::kLong:
      return value.is_number_integer();
    case AvroKind::kFloat:
    case AvroKind::kDouble:
      return value.is_number() || value == "NaN" || value == "Infinity" || value == "-Infinity";
    case AvroKind::kArray:
      return value.is_array() && items_fit();
    case AvroKind::kMap:
      return value.is_object() && items_fit();
    case AvroKind::kUnion:
      return DefaultFits(value, *type.children[0]);
    case AvroKind::kRecord:
      return value.is_object() && std::ranges::all_of(type.fields, [&](const AvroField& field) {
               return value.contains(field.name) ? DefaultFits(value[field.name], *field.type)
                                                 : field.default_json.has_value();
             });
    default:
      return value.is_string();
  }
}

bool SameDefinition(const AvroSchema& a, const AvroSchema& b) {
  if (&a == &b) return true;
  const auto scalars = [](const AvroSchema& s) {
    return std::tie(s.kind, s.full_name, s.symbols, s.size, s.logical_type, s.precision, s.scale,
                    s.attributes);
  };
  return scalars(a) == scalars(b) &&
         std::ranges::equal(a.children, b.children,
                            [](const auto& x, const auto& y) { return SameDefinition(*x, *y); }) &&
         std::ranges::equal(a.fields, b.fields, [](const AvroField& x, const AvroField& y) {
           return x.name == y.name && x.default_json == y.default_json &&
                  SameDefinition(*x.type, *y.type);
         });
}

// Keeps the members in the order in which Java writes them.
class AvroSchemaPrinter {
 public:
  using Json = nlohmann::ordered_json;

  Json Type(const AvroSchema& type, std::string_view space) {
    if (type.kind == AvroKind::kUnion) {
      Json branches = Json::array();
      for (const AvroSchemaPtr& branch : type.children) branches.push_back(Type(*branch, space));
      return branches;
    }
    if (IsPrimitive(type.kind) && type.logical_type.empty() && type.attributes.empty()) {
      return KindName(type.kind);
    }
    std::string name = type.full_name;
    for (int suffix = 2; !name.empty(); ++suffix) {
      const auto [entry, fresh] = defined_.try_emplace(name, &type);
      if (fresh) break;
      if (SameDefinition(*entry->second, type)) return name;
      name = fmt::format("{}_{}", type.full_name, suffix);
    }
    Json json;
    json["type"] = KindName(type.kind);
    if (!name.empty()) {
      json["name"] = name.substr(name.rfind('.') + 1);
      if (NamespaceOf(name) != space) json["namespace"] = NamespaceOf(name);
      space = NamespaceOf(name);
    }
    if (type.kind == AvroKind::kRecord) json["fields"] = Json::array();
    for (const AvroField& field : type.fields) json["fields"].push_back(Field(field, space));
    if (type.kind == AvroKind::kEnum) json["symbols"] = type.symbols;
    if (type.kind == AvroKind::kFixed) json["size"] = type.size;
    if (!type.children.empty()) {
      json[type.kind == AvroKind::kMap ? "values" : "items"] = Type(*type.children[0], space);
    }
    if (!type.logical_type.empty()) json["logicalType"] = type.logical_type;
    if (type.logical_type == "decimal") {
      json.update({{"precision", type.precision}, {"scale", type.scale}});
    }
    for (const auto& [key, text] : type.attributes) json[key] = Json::parse(text, nullptr, false);
    return json;
  }

 private:
  Json Field(const AvroField& field, std::string_view space) {
    Json json;
    json["name"] = field.name;
    json["type"] = Type(*field.type, space);
    for (const auto& [key, text] : field.attributes) json[key] = Json::parse(text, nullptr, false);
    if (!field.default_json) return json;
    const auto value = SchemaJson::parse(*field.default_json, nullptr, false);
    if (DefaultFits(value, *field.type)) json["default"] = value;
    return json;
  }

  std::map<std::string, const AvroSchema*> defined_;
};

}  // namespace

Result<AvroSchemaPtr> ParseAvroSchema(std::string_view json) {
  const auto tree = SchemaJson::parse(json, nullptr, false, /*ignore_comments=*/true);
  if (tree.is_discarded()) return Invalid("Avro schema: the text is not JSON");
  // A level of types is up to four of JSON: record, field list, field and union.
  if (!NestsWithin(tree, 4 * (kMaxNesting + 2))) {
    return Unsupported("Avro schema: nesting is deeper than {}", kMaxNesting);
  }
  const auto parsed = AvroSchemaParser().Parse(tree, "");
  if (!parsed.ok()) return Annotate(parsed.status(), "Avro schema");
  return parsed->type;
}

std::string ToJson(const AvroSchema& schema) {
  return AvroSchemaPrinter()
      .Type(schema, "")
      .dump(-1, ' ', false, SchemaJson::error_handler_t::replace);
}

std::string_view KindName(AvroKind kind) { return kAvroKindNames[static_cast<size_t>(kind)]; }

AvroSchemaPtr PrimitiveType(AvroKind kind, std::string_view logical_type) {
  return SharedType({.kind = kind, .logical_type = std::string(logical_type)});
}

std::optional<std::string> DocOf(const AvroField& field) {
  const auto doc = SchemaJson::parse(Lookup(field.attributes, "doc"), nullptr, false);
  return doc.is_string() ? std::optional(doc.get<std::string>()) : std::nullopt;
}

bool IsNullable(const AvroSchema& type) {
  if (type.kind != AvroKind::kUnion) return type.kind == AvroKind::kNull;
  return std::ranges::any_of(type.children, [](const auto& branch) { return IsNullable(*branch); });
}

AvroSchemaPtr WithNull(const AvroSchemaPtr& type) {
  if (IsNullable(*type)) return type;
  AvroSchema out{.kind = AvroKind::kUnion, .children = {type}};
  if (type->kind == AvroKind::kUnion) out.children = type->children;
  out.children.insert(out.children.begin(), PrimitiveType(AvroKind::kNull));
  return SharedType(std::move(out));
}

AvroSchemaPtr WithoutNull(const AvroSchemaPtr& type) {
  if (type->kind != AvroKind::kUnion) return type;
  const auto& branches = type->children;
  if (branches.size() == 1) return branches[0];
  if (branches.size() != 2 || !IsNullable(*type)) return type;
  return branches[branches[0]->kind == AvroKind::kNull ? 1 : 0];
}

}  // namespace parka
