// Ingestion's own settings, and the files that hold them.

#pragma once

#include <set>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace parka {

/// The settings that ingestion reads itself. "~" stands for `hoodie.streamer.` and its older
/// spelling. They are read when a pipeline opens, so that the unread ones can be named then.
class Properties {
 public:
  /// Moves them out of `settings`, leaving the table's.
  static Properties TakeFrom(std::map<std::string, std::string>& settings);

  /// A view in which `key.suffix` outranks `key`.
  Properties For(const std::string& suffix) const;

  std::string Text(std::string_view key, std::string_view fallback = "") const;
  Result<std::string> Required(std::string_view key) const;
  /// These give the default in place of a bad value, which fault() then names.
  bool Bool(std::string_view key, bool fallback = false) const;
  int64_t Number(std::string_view key, int64_t fallback, int64_t least = 1) const;
  /// In lower case, one of a list such as "a, b", whose first is the default.
  std::string OneOf(std::string_view key, std::string_view choices) const;
  /// The same, but empty if it is not set.
  std::string AnyOf(std::string_view key, std::string_view choices) const;
  const Status& fault() const { return *fault_; }
  /// The entries under a prefix, without it.
  StringMap Under(std::string_view prefix) const;
  /// Those that are neither Hudi's nor parka's, which are for Kafka.
  StringMap Foreign() const;
  std::vector<std::string> Unread() const;

  /// By their full keys. Looking at them does not count as reading them.
  const StringMap& entries() const { return entries_; }
  void SetDefault(const std::string& key, const std::string& value) {
    entries_.emplace(key, value);
  }

 private:
  StringMap entries_;
  std::string suffix_;
  std::shared_ptr<Status> fault_ = std::make_shared<Status>();
  std::shared_ptr<std::set<std::string>> read_ = std::make_shared<std::set<std::string>>();
};

Result<std::string> ReadWholeFile(const std::string& uri);
/// A small file of text at a path or URI, without its byte-order mark.
Result<std::string> ReadSmallFile(const std::string& uri);

/// Streamer's own dialect, which has `include=` and no escapes.
Result<StringMap> ReadPropertiesFile(const std::string& uri);

/// The class without its package.
std::string SimpleName(std::string_view class_name);

}  // namespace parka
