// A column of text input, or a field or item inside one. The first pass grows the tree of them.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "input/json_parser.h"
#include "input/text_evidence.h"

namespace parka {

class TextColumn {
 public:
  /// The root, whose members are the top-level columns.
  explicit TextColumn(const InputOptions& options);
  /// `known` is the table's field of that name, or null. The options' type for the path outranks
  /// it.
  TextColumn(std::string name, std::string path, FieldPtr known, const InputOptions& options);

  /// The index of the member that `key` names, or -1. `position` is the key's place in its object:
  /// most objects repeat the keys of the one before, which makes this one comparison.
  int FindMember(std::string_view key, size_t position) {
    if (position < recent_keys_.size() && recent_keys_[position]->first == key) {
      return recent_keys_[position]->second;
    }
    return LookUpMember(key, position);
  }
  /// What FindMember last returned for this position.
  int RecentMember(size_t position) const { return recent_keys_[position]->second; }
  /// Adds a member for a key that FindMember does not know.
  int AddMember(std::string_view key);
  /// The items of a list or the values of a map, added on first use.
  TextColumn& Item();

  /// The same tree for another thread. Its file 0 is spelled as this one's `file_index`.
  std::unique_ptr<TextColumn> Copy(size_t file_index) const;
  /// Takes in what a copy has found, and returns the count of columns that this adds.
  int Absorb(const TextColumn& copy);

  /// The JSON object or array in a cell or string.
  Result<const TextValue*> ParseNested(std::string_view text);

  const std::string name;
  const std::string path;
  /// Null while the values are to give the type.
  const FieldPtr known;
  /// The user chose the type.
  const bool is_declared;
  const bool is_key;
  std::vector<std::unique_ptr<TextColumn>> members;
  std::unique_ptr<TextColumn> item;

  TextEvidence evidence;
  bool has_scalars = false;
  bool has_objects = false;
  bool has_arrays = false;
  /// By the file's index.
  std::vector<Spelling> spellings;
  /// The count of objects read here, and the parent's count when it last held this member.
  int64_t objects = 0;
  int64_t last_seen = 0;
  /// At the root, the count of columns in the tree.
  int tree_size = 0;

  /// Set when the first pass ends.
  FieldPtr field;

 private:
  using KeyMap = std::map<std::string, int, std::less<>>;

  TextColumn(const TextColumn& other, size_t file_index);
  int LookUpMember(std::string_view key, size_t position);

  const InputOptions& options_;
  /// As each member was first spelled.
  std::vector<std::string> keys_;
  KeyMap by_key_;
  KeyMap by_lower_key_;
  KeyMap by_lower_name_;
  std::vector<KeyMap::const_iterator> recent_keys_;
  std::unique_ptr<JsonParser> parser_;
};

}  // namespace parka
