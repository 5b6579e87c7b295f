#include "ingest/properties.h"

#include <sstream>

#include "base/settings.h"
#include "input/input.h"
#include "storage/storage.h"
#include "types/evolution.h"

namespace parka {
namespace {

constexpr std::string_view kOldStreamerPrefix = "hoodie.deltastreamer.";
constexpr std::string_view kStreamerPrefix = "hoodie.streamer.";

std::string FullKey(std::string_view key) {
  return key.starts_with('~') ? fmt::format("{}{}", kStreamerPrefix, key.substr(1))
                              : std::string(key);
}

bool IsForIngestion(std::string_view key) {
  if (key.find(".keygen.timebased.") != key.npos) return false;
  if (key.starts_with("parka.")) return !Settings::IsKnown(key);
  return !key.starts_with("hoodie.") || key.starts_with(kStreamerPrefix) ||
         key.starts_with(kOldStreamerPrefix) || key.starts_with("hoodie.errortable.");
}

Status AddPropertiesFile(const std::string& uri, int depth, StringMap& entries) {
  if (depth > 20) return Invalid("{} includes itself, or includes are nested too deeply", uri);
  PARKA_ASSIGN(std::string text, ReadSmallFile(uri));
  if (text.find('\n') == text.npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  int number = 0;
  for (std::string raw; std::getline(lines, raw);) {
    ++number;
    std::istringstream words(raw);
    std::string line;
    for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
    if (line.empty() || line.starts_with('#')) continue;
    const size_t at = line.find('=') != line.npos ? line.find('=') : line.find(' ');
    if (at == line.npos || line.ends_with(" \\")) {
      return Invalid("{}, line {}: write key=value, on one line", uri, number);
    }
    const std::string key(Trim(line.substr(0, at)));
    const std::string value(Trim(line.substr(at + 1)));
    if (key != "include") {
      entries[key] = value;
      continue;
    }
    const bool is_absolute = value.starts_with('/') || value.find(":/") != value.npos;
    PARKA_TRY(AddPropertiesFile(is_absolute ? value : uri.substr(0, uri.rfind('/') + 1) + value,
                                depth + 1, entries));
  }
  return Status::OK();
}

}  // namespace

Properties Properties::TakeFrom(std::map<std::string, std::string>& settings) {
  Properties properties;
  // The older prefix sorts first, so the newer one wins.
  for (const auto& [key, value] : settings) {
    // The write heeds that one too.
    if (!IsForIngestion(key) && key != kNullsMissingKey) continue;
    const bool is_old = key.starts_with(kOldStreamerPrefix);
    properties.entries_[is_old ? FullKey("~" + key.substr(kOldStreamerPrefix.size())) : key] =
        value;
  }
  std::erase_if(settings, [](const auto& entry) { return IsForIngestion(entry.first); });
  return properties;
}

Properties Properties::For(const std::string& suffix) const {
  Properties view = *this;
  view.suffix_ = suffix;
  return view;
}

std::string Properties::Text(std::string_view key, std::string_view fallback) const {
  std::string full = FullKey(key);
  read_->insert(full);
  if (entries_.contains(full + "." + suffix_)) full = *read_->insert(full + "." + suffix_).first;
  const std::string value = Lookup(entries_, full);
  return value.empty() ? std::string(fallback) : value;
}

Result<std::string> Properties::Required(std::string_view key) const {
  std::string value = Text(key);
  if (value.empty()) return Usage("the setting {} is missing", FullKey(key));
  return value;
}

bool Properties::Bool(std::string_view key, bool fallback) const {
  const std::string value = ToLower(Trim(Text(key, fallback ? "true" : "false")));
  if (value != "true" && value != "false")
    *fault_ &= Usage("{} must be true or false, not '{}'", FullKey(key), value);
  return fallback ? value != "false" : value == "true";
}

int64_t Properties::Number(std::string_view key, int64_t fallback, int64_t least) const {
  const std::string text = Text(key);
  if (text.empty()) return fallback;
  if (const auto value = ParseInt(Trim(text)); value && *value >= least) return *value;
  *fault_ &= Usage("{} must be a whole number, {} or more, not '{}'", FullKey(key), least, text);
  return fallback;
}

std::string Properties::OneOf(std::string_view key, std::string_view choices) const {
  const std::string value = AnyOf(key, choices);
  return value.empty() ? SplitList(choices)[0] : value;
}

std::string Properties::AnyOf(std::string_view key, std::string_view choices) const {
  std::string value = ToLower(Trim(Text(key)));
  if (value.empty() || IsAmong(value, SplitList(choices))) return value;
  *fault_ &= Usage("{} is one of {}, not '{}'", FullKey(key), choices, value);
  return "";
}

StringMap Properties::Under(std::string_view prefix) const {
  const std::string full = FullKey(prefix);
  StringMap found;
  for (const auto& [key, value] : entries_) {
    if (key.starts_with(full)) found[read_->insert(key).first->substr(full.size())] = value;
  }
  return found;
}

StringMap Properties::Foreign() const {
  StringMap found;
  for (const auto& [key, value] : entries_) {
    if (key.starts_with("hoodie.") || key.starts_with("parka.")) continue;
    found[*read_->insert(key).first] = value;
  }
  return found;
}

std::vector<std::string> Properties::Unread() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : entries_) {
    if (!read_->contains(key)) keys.push_back(key);
  }
  return keys;
}

Result<std::string> ReadWholeFile(const std::string& uri) {
  const size_t name = uri.rfind('/') + 1;
  PARKA_ASSIGN(const StoragePtr folder, OpenStorage(name == 0 ? "." : uri.substr(0, name)));
  PARKA_ASSIGN(VersionedFile file, folder->Read(uri.substr(name)));
  return std::move(file.content);
}

Result<std::string> ReadSmallFile(const std::string& uri) {
  PARKA_ASSIGN(std::string text, ReadWholeFile(uri));
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) return Invalid("{} is not UTF-8 text", uri);
  return text;
}

Result<StringMap> ReadPropertiesFile(const std::string& uri) {
  StringMap entries;
  PARKA_TRY(AddPropertiesFile(uri, 0, entries));
  return entries;
}

std::string SimpleName(std::string_view class_name) {
  const bool is_hudis = class_name.starts_with("org.apache.hudi.");
  return std::string(is_hudis ? class_name.substr(class_name.rfind('.') + 1) : class_name);
}

}  // namespace parka
