#include "input/text_column.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/text.h"
#include "input/common_schema.h"
#include "types/field_path.h"
#include "types/type_words.h"

namespace parka {
namespace {

FieldPtr KnownField(const std::string& name, const std::string& path, const FieldPtr& stored,
                    const InputOptions& options) {
  if (const TypePtr type = options.DeclaredType(path)) return AsDeclared(arrow::field(name, type));
  return stored && stored->type()->id() != arrow::Type::NA ? stored : nullptr;
}

}  // namespace

TextColumn::TextColumn(const InputOptions& options)
    : TextColumn(
          "", "",
          arrow::field("", arrow::struct_(options.table_schema ? options.table_schema->fields()
                                                               : arrow::FieldVector())),
          options) {}

TextColumn::TextColumn(std::string name, std::string path, FieldPtr known,
                       const InputOptions& options)
    : name(std::move(name)),
      path(std::move(path)),
      known(KnownField(this->name, this->path, known, options)),
      is_declared(this->known &&
                  (IsDeclared(*this->known) ||
                   IsAmong(this->path.substr(0, this->path.find('.')), options.declared_columns))),
      is_key(IsAmong(this->path, options.key_columns)),
      evidence(this->known ? this->known->type() : nullptr, options),
      options_(options) {}

TextColumn::TextColumn(const TextColumn& other, size_t file_index)
    : name(other.name),
      path(other.path),
      known(other.known),
      is_declared(other.is_declared),
      is_key(other.is_key),
      item(other.item ? other.item->Copy(file_index) : nullptr),
      evidence(other.evidence),
      has_scalars(other.has_scalars),
      has_objects(other.has_objects),
      has_arrays(other.has_arrays),
      tree_size(other.tree_size),
      field(other.field),
      options_(other.options_),
      keys_(other.keys_),
      by_lower_key_(other.by_lower_key_),
      by_lower_name_(other.by_lower_name_) {
  for (const auto& member : other.members) members.push_back(member->Copy(file_index));
  if (file_index < other.spellings.size()) spellings = {other.spellings[file_index]};
}

std::unique_ptr<TextColumn> TextColumn::Copy(size_t file_index) const {
  return std::unique_ptr<TextColumn>(new TextColumn(*this, file_index));
}

int TextColumn::Absorb(const TextColumn& copy) {
  evidence.Absorb(copy.evidence);
  has_scalars |= copy.has_scalars;
  has_objects |= copy.has_objects;
  has_arrays |= copy.has_arrays;
  int added = copy.item ? Item().Absorb(*copy.item) : 0;
  for (size_t i = 0; i < copy.members.size(); ++i) {
    int index = FindMember(copy.keys_[i], i);
    if (index < 0) {
      index = AddMember(copy.keys_[i]);
      ++added;
    }
    added += members[index]->Absorb(*copy.members[i]);
  }
  return added;
}

int TextColumn::LookUpMember(std::string_view key, size_t position) {
  auto found = by_key_.find(key);
  if (found == by_key_.end()) {
    const auto alike = by_lower_key_.find(ToLower(key));
    if (alike == by_lower_key_.end()) return -1;
    found = by_key_.emplace(key, alike->second).first;
  }
  if (position >= recent_keys_.size()) recent_keys_.resize(position + 1, found);
  recent_keys_[position] = found;
  return found->second;
}

int TextColumn::AddMember(std::string_view key) {
  const std::string stem = options_.NameFor(std::string(key));
  std::string member_name = stem;
  for (int n = 2; options_.sanitize_names && by_lower_name_.contains(ToLower(member_name)); ++n)
    member_name = fmt::format("{}_{}", stem, n);
  const FieldPtr member = known ? MemberNamed(*known, member_name) : nullptr;
  if (member != nullptr) member_name = member->name();
  const int index = members.size();
  keys_.emplace_back(key);
  by_lower_key_.emplace(ToLower(key), index);
  by_lower_name_.emplace(ToLower(member_name), index);
  members.push_back(
      std::make_unique<TextColumn>(member_name, ChildPath(path, member_name), member, options_));
  return index;
}

TextColumn& TextColumn::Item() {
  if (item != nullptr) return *item;
  FieldPtr known_item = known ? known->type()->field(0) : nullptr;
  if (known && known->type()->id() == arrow::Type::MAP) known_item = known_item->type()->field(1);
  const std::string item_name = known_item ? known_item->name() : "element";
  item = std::make_unique<TextColumn>(item_name, ChildPath(path, item_name), known_item, options_);
  return *item;
}

Result<const TextValue*> TextColumn::ParseNested(std::string_view text) {
  if (parser_ == nullptr) parser_ = std::make_unique<JsonParser>();
  return parser_->Parse(text);
}

}  // namespace parka
