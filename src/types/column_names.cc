#include "types/column_names.h"

#include <arrow/api.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "base/text.h"

namespace parka {
namespace {

bool IsNameCharacter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || IsAsciiDigit(c) || c == '_';
}

/// One mask for each code point that Avro disallows.
std::string MaskCharacters(std::string_view name, std::string_view mask) {
  std::string out;
  for (const char c : name) {
    if (IsNameCharacter(c)) {
      out += c;
    } else if ((c & 0xc0) != 0x80) {
      out += mask;
    }
  }
  return out;
}

std::vector<std::string> DistinctNames(const arrow::FieldVector& fields) {
  std::vector<std::string> names(fields.size());
  std::set<std::string> taken;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string& name = fields[i]->name();
    if (IsAvroName(name) && taken.insert(ToLower(name)).second) names[i] = name;
  }
  std::map<std::string, int> last_suffix;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!names[i].empty()) continue;
    std::string stem = MaskCharacters(fields[i]->name(), "_");
    if (stem.empty() || IsAsciiDigit(stem[0])) stem.insert(0, "_");
    int& suffix = last_suffix.try_emplace(ToLower(stem), 1).first->second;
    names[i] = stem;
    while (!taken.insert(ToLower(names[i])).second) names[i] = fmt::format("{}_{}", stem, ++suffix);
  }
  return names;
}

arrow::FieldVector SanitizeFields(const arrow::FieldVector& fields, const std::string& prefix,
                                  std::vector<std::string>& renamings);

TypePtr SanitizeType(const TypePtr& type, const std::string& prefix,
                     std::vector<std::string>& renamings) {
  const auto child = [&](const FieldPtr& field) {
    return field->WithType(SanitizeType(field->type(), prefix, renamings));
  };
  switch (type->id()) {
    case arrow::Type::STRUCT:
      return arrow::struct_(SanitizeFields(type->fields(), prefix, renamings));
    case arrow::Type::LIST:
      return arrow::list(child(type->field(0)));
    case arrow::Type::LARGE_LIST:
      return arrow::large_list(child(type->field(0)));
    case arrow::Type::LIST_VIEW:
      return arrow::list_view(child(type->field(0)));
    case arrow::Type::LARGE_LIST_VIEW:
      return arrow::large_list_view(child(type->field(0)));
    case arrow::Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(
          child(type->field(0)), static_cast<const arrow::FixedSizeListType&>(*type).list_size());
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(*type);
      return std::make_shared<arrow::MapType>(map.key_field(), child(map.item_field()),
                                              map.keys_sorted());
    }
    default:
      return type;
  }
}

arrow::FieldVector SanitizeFields(const arrow::FieldVector& fields, const std::string& prefix,
                                  std::vector<std::string>& renamings) {
  const auto names = DistinctNames(fields);
  arrow::FieldVector out;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string path = prefix + fields[i]->name();
    if (names[i] != fields[i]->name()) {
      renamings.push_back(fmt::format("\"{}\" to {}", path, names[i]));
    }
    out.push_back(fields[i]->WithName(names[i])->WithType(
        SanitizeType(fields[i]->type(), path + ".", renamings)));
  }
  return out;
}

std::shared_ptr<arrow::ArrayData> Retyped(const arrow::ArrayData& data, const TypePtr& type) {
  auto out = data.Copy();
  out->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    out->child_data[i] = Retyped(*data.child_data[i], type->field(i)->type());
  }
  return out;
}

}  // namespace

bool IsAvroName(std::string_view name) {
  return !name.empty() && !IsAsciiDigit(name[0]) && std::ranges::all_of(name, IsNameCharacter);
}

std::string SanitizeTableName(std::string_view name) {
  if (name.empty()) return "__";
  if (IsAsciiDigit(name[0])) return "__" + MaskCharacters(name.substr(1), "__");
  return MaskCharacters(name, "__");
}

Status CheckColumnNames(const arrow::FieldVector& fields) {
  constexpr size_t kShown = 10;
  std::vector<std::string> renamings;
  SanitizeFields(fields, "", renamings);
  if (renamings.empty()) return Status::OK();
  if (renamings.size() > kShown) {
    renamings[kShown] = fmt::format("and {} more", renamings.size() - kShown);
    renamings.resize(kShown + 1);
  }
  return Invalid(
      "column names may hold only ASCII letters, digits and _, may not start with a digit, and "
      "must differ in more than letter case; rename {}, or outside SQL pass --sanitize-names to do "
      "so",
      fmt::join(renamings, ", "));
}

SchemaPtr SanitizeNames(const arrow::Schema& schema) {
  std::vector<std::string> renamings;
  return arrow::schema(SanitizeFields(schema.fields(), "", renamings), schema.metadata());
}

Result<BatchPtr> RenameColumns(const arrow::RecordBatch& batch, const SchemaPtr& sanitized) {
  if (batch.num_columns() != sanitized->num_fields()) {
    return Invalid("{} names for {} columns", sanitized->num_fields(), batch.num_columns());
  }
  arrow::ArrayDataVector columns;
  for (int i = 0; i < batch.num_columns(); ++i) {
    columns.push_back(Retyped(*batch.column_data(i), sanitized->field(i)->type()));
  }
  return arrow::RecordBatch::Make(sanitized, batch.num_rows(), std::move(columns));
}

}  // namespace parka
