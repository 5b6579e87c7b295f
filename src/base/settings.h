// The settings that parka honours: their catalog, and checked values of them.

#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace parka {

enum class SettingType { kText, kBool, kInteger, kBytes, kNumber };

/// A setting that parka honours, under Hudi's name.
struct SettingSpec {
  std::string_view key;
  SettingType type;
  std::string_view default_value;
  /// Older or stored spellings, separated by commas.
  std::string_view aliases = {};
  /// The values allowed, separated by commas, in upper case. Empty allows any.
  std::string_view choices = {};
};

std::span<const SettingSpec> SettingCatalog();

/// Checked settings by their current names. The getters fall back on the catalog's defaults.
class Settings {
 public:
  using Warn = std::function<void(const std::string&)>;

  /// Refuses malformed values and settings that parka cannot ignore; warns of the other unknown
  /// ones.
  static Result<Settings> Parse(const StringMap& entries, const Warn& warn);

  static std::string CurrentName(const std::string& key);
  /// Whether parka honours the setting of that current name.
  static bool IsKnown(std::string_view key);
  /// parka honours none of these, and their values are neither stored nor shown.
  static bool IsSecret(std::string_view key);

  const StringMap& given() const { return given_; }
  bool Has(std::string_view key) const { return given_.contains(key); }
  /// These settings, with `fallback` for the keys that they lack.
  Settings Over(const Settings& fallback) const;

  /// Takes a value that is already checked, or with none, goes back to the default.
  void Set(const std::string& key, const std::optional<std::string>& value);

  std::string Text(std::string_view key) const;
  bool Bool(std::string_view key) const { return Text(key) == "true"; }
  int64_t Integer(std::string_view key) const;
  double Number(std::string_view key) const;

 private:
  StringMap given_;
};

}  // namespace parka
