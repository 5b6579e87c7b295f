#include "types/field_path.h"

#include <arrow/api.h>
#include <fmt/ranges.h>

#include <unordered_map>
#include <unordered_set>

#include "base/text.h"

namespace parka {

Result<FieldPath> ResolveField(const arrow::Schema& schema, const std::vector<std::string>& names) {
  if (names.empty()) return Invalid("a column's name is empty");
  FieldPath path;
  const arrow::FieldVector* fields = &schema.fields();
  for (const std::string& name : names) {
    if (path.type && path.type->id() != arrow::Type::STRUCT) {
      return Invalid("no column {}: {} is not a struct", fmt::join(names, "."), path.dotted);
    }
    const auto found = FindNamed(*fields, name, &arrow::Field::name);
    if (found == fields->end()) {
      std::vector<std::string> known;
      for (const auto& field : *fields) known.push_back(ChildPath(path.dotted, field->name()));
      constexpr size_t kListed = 30;
      if (known.size() > kListed) {
        known.resize(kListed);
        known.emplace_back("...");
      }
      return Invalid("no column {}; the columns are {}", fmt::join(names, "."),
                     fmt::join(known, ", "));
    }
    path.positions.push_back(static_cast<int>(found - fields->begin()));
    path.dotted = ChildPath(path.dotted, (*found)->name());
    path.type = (*found)->type();
    fields = &path.type->fields();
  }
  path.column = schema.field(path.positions[0])->name();
  return path;
}

Result<ArrayPtr> FieldValues(const FieldPath& path, ArrayPtr column) {
  for (size_t depth = 1; column && depth < path.positions.size(); ++depth) {
    const int position = path.positions[depth];
    if (column->type_id() != arrow::Type::STRUCT || position >= column->num_fields()) break;
    PARKA_ASSIGN(column,
                 static_cast<const arrow::StructArray&>(*column).GetFlattenedField(position));
  }
  if (!column || !column->type()->Equals(*path.type)) {
    return Invalid("the rows lack column {} of type {}", path.dotted, path.type->ToString());
  }
  return column;
}

Result<std::vector<int>> MatchFields(const arrow::FieldVector& from, const arrow::FieldVector& to,
                                     std::string_view parent) {
  std::unordered_map<std::string, std::vector<int>> by_lower_name;
  for (int i = 0; i < std::ssize(from); ++i) by_lower_name[ToLower(from[i]->name())].push_back(i);
  std::unordered_set<std::string_view> wanted;
  for (const auto& field : to) wanted.insert(field->name());

  std::vector<int> positions;
  for (const auto& field : to) {
    std::vector<int> exact;
    std::vector<int> other_case;
    for (const int i : by_lower_name[ToLower(field->name())]) {
      if (from[i]->name() == field->name()) exact.push_back(i);
      if (!wanted.contains(from[i]->name())) other_case.push_back(i);
    }
    const auto& found = exact.empty() ? other_case : exact;
    if (found.size() > 1) {
      return Invalid("columns {} and {} both match {}; rename one", from[found[0]]->name(),
                     from[found[1]]->name(), ChildPath(parent, field->name()));
    }
    positions.push_back(found.empty() ? -1 : found[0]);
  }
  return positions;
}

std::string ChildPath(std::string_view parent, std::string_view name) {
  return parent.empty() ? std::string(name) : fmt::format("{}.{}", parent, name);
}

}  // namespace parka
