// `parka config` and `parka adopt`.

#include "catalog/sync_settings.h"
#include "cli/commands.h"
#include "ingest/properties.h"

namespace parka {
namespace {

Status PrintSettings(const Arguments& arguments, const TableCall& call) {
  PARKA_ASSIGN(const auto settings, Ask<std::vector<SettingInfo>>(arguments, call));
  if (arguments.json) return Printed(settings);
  std::vector<std::vector<std::string>> rows = {{"setting", "value", "origin"}};
  for (const auto& [key, value, origin] : settings) rows.push_back({key, value, origin});
  if (!settings.empty()) PrintColumns(rows);
  return Status::OK();
}

Result<StringMap> ReadJobOptions(const std::string& uri) {
  PARKA_ASSIGN(StringMap options, ReadPropertiesFile(uri));
  // Taking another kind of file for one without options would give the job Hudi's defaults.
  for (const auto& [key, value] : options) {
    const bool is_plain = std::ranges::all_of(key, [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
    });
    if (!is_plain) return Invalid("{} must hold one KEY=VALUE a line, not '{:.80}'", uri, key);
  }
  return options;
}

}  // namespace

Status RunConfig(const Arguments& arguments) {
  TableCall call = arguments.call;
  for (const std::string& entry : arguments.operands) {
    const size_t at = entry.find('=');
    if (at == std::string::npos) return Usage("'{}' is not KEY=VALUE", entry);
    call.settings[std::string(Trim(entry.substr(0, at)))] = entry.substr(at + 1);
  }
  if (!call.settings.empty() || !call.unset.empty()) call.operation = "configure";
  return PrintSettings(arguments, call);
}

Status RunAdopt(const Arguments& arguments) {
  // Here -c gives the job's options, and not the command's.
  Arguments adopting = arguments;
  adopting.call.settings = std::exchange(adopting.options.settings, {});
  PARKA_ASSIGN(const StringMap catalog,
               SettingsOfCatalog(std::exchange(adopting.options.catalog, ""),
                                 std::exchange(adopting.options.database, "")));
  for (const auto& [key, value] : catalog) adopting.call.settings[key] = value;
  if (!arguments.props.empty()) {
    PARKA_ASSIGN(const StringMap file, ReadJobOptions(arguments.props));
    adopting.call.settings.insert(file.begin(), file.end());
  }
  return PrintSettings(adopting, adopting.call);
}

}  // namespace parka
