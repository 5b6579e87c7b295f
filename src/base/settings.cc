#include "base/settings.h"

#include <algorithm>
#include <array>
#include <cstdlib>

namespace parka {
namespace {

constexpr std::string_view kOldTimePrefix = "hoodie.deltastreamer.keygen.timebased.";
constexpr std::string_view kTimePrefix = "hoodie.keygen.timebased.";

// Families that other parts read for themselves.
constexpr auto kPassedPrefixes = std::to_array<std::string_view>(
    {kTimePrefix, "hoodie.write.lock.", "hoodie.record.merge.property.", "hoodie.sql.",
     "hoodie.spark.sql.", "hoodie.datasource.overwrite.mode"});

// They tune Spark or a JVM, so they mean nothing here.
constexpr auto kHarmlessParts = std::to_array<std::string_view>(
    {".parallelism", "hoodie.embed.timeline.server", "hoodie.write.markers.type",
     "hoodie.datasource.write.row.writer.enable", "hoodie.write.auto.upgrade", "failed.writes",
     "hoodie.write.complex.keygen.validation.enable", "hoodie.commits.archival.batch",
     "hoodie.layout.optimize.curve.", "hoodie.layout.optimize.build.",
     "hoodie.metadata.index.secondary.enable", "schema.allow.auto.evolution.column.drop",
     "hoodie.schema.cache.enable", "hive_sync.use_jdbc", "hive_sync.jdbcurl", "hive_sync.username",
     "hive_sync.password", "hive_sync.filter_pushdown", "_parallelism"});

struct Refusal {
  std::string_view key;
  /// The one value, in lower case, that can be ignored.
  std::string_view harmless;
  std::string_view feature;
};

constexpr auto kRefusals = std::to_array<Refusal>({
    {"hoodie.table.base.file.format", "parquet", "that base file format"},
    {"hoodie.base.file.format", "parquet", "that base file format"},
    {"hoodie.table.multiple.base.file.formats.enable", "false", "mixing base file formats"},
    {"hoodie.bootstrap.base.path", "", "bootstrapping"},
    {"hoodie.allow.operation.metadata.field", "false", "the _hoodie_operation column"},
    {"hoodie.datasource.write.operation", "", "choosing the operation by a setting"},
    {"hoodie.datasource.query.type", "snapshot", "choosing the query type by a setting"},
    {"hoodie.combine.before.upsert", "true", "upserting duplicates unmerged"},
    {"hoodie.merge.allow.duplicate.on.inserts", "true", "merging inserts into small files"},
    {"hoodie.bucket.index.partition.expressions", "", "a bucket count for each partition"},
    {"hoodie.index.class", "", "a custom index class"},
    {"hoodie.precommit.validators", "", "a pre-commit validator class"},
    {"hive.metastore.sasl.enabled", "false", "Kerberos (SASL) for a metastore"},
    {"hive.metastore.use.SSL", "false", "TLS for a metastore"},
});

const SettingSpec* FindSpec(std::string_view key) {
  const auto catalog = SettingCatalog();
  const auto found = std::ranges::find(catalog, key, &SettingSpec::key);
  return found == catalog.end() ? nullptr : &*found;
}

bool IsListed(std::string_view list, std::string_view item) {
  return std::ranges::count(SplitList(list), item) > 0;
}

Result<std::string> Normalize(const SettingSpec& spec, std::string_view value) {
  const auto malformed = [&](std::string_view wanted) {
    return Usage("{} must be {}, not '{}'", spec.key, wanted, value);
  };
  switch (spec.type) {
    case SettingType::kBool:
      if (!IsListed("true,false", ToLower(value))) return malformed("true or false");
      return ToLower(value);
    case SettingType::kInteger:
      if (ParseInt(value).value_or(-1) < 0) return malformed("a whole number, 0 or more");
      return std::string(value);
    case SettingType::kBytes:
      if (const auto bytes = ParseBytes(value)) return std::to_string(*bytes);
      return malformed("a size such as 1048576 or 120M");
    case SettingType::kNumber:
      if (!(ParseAs<double>(value).value_or(-1) >= 0)) return malformed("a number, 0 or more");
      return std::string(value);
    case SettingType::kText:
      break;
  }
  const bool is_address = spec.key.ends_with(".uris") || spec.key.ends_with(".endpoint");
  if (is_address && value.find_first_of("@;?") != value.npos) {
    return Usage("{} takes a plain address, without a user or password", spec.key);
  }
  if (spec.choices.empty()) return std::string(value);
  for (const std::string& choice : SplitList(spec.choices)) {
    if (EqualsIgnoreCase(choice, value)) return choice;
  }
  return Unsupported("{}={} is not supported; use one of {}", spec.key, value, spec.choices);
}

}  // namespace

std::string Settings::CurrentName(const std::string& key) {
  if (key.starts_with(kOldTimePrefix)) {
    return std::string(kTimePrefix) + key.substr(kOldTimePrefix.size());
  }
  for (const SettingSpec& spec : SettingCatalog()) {
    if (IsListed(spec.aliases, key)) return std::string(spec.key);
  }
  return key;
}

bool Settings::IsKnown(std::string_view key) {
  return FindSpec(key) != nullptr ||
         std::ranges::any_of(kPassedPrefixes, [&](auto prefix) { return key.starts_with(prefix); });
}

bool Settings::IsSecret(std::string_view key) {
  return key.starts_with("hoodie.") &&
         std::ranges::any_of(SplitList(".password, .jdbcurl, .secret.key, .session.token"),
                             [&](const std::string& end) { return key.ends_with(end); });
}

Result<Settings> Settings::Parse(const StringMap& entries, const Warn& warn) {
  Settings settings;
  for (const auto& [spelling, raw] : entries) {
    const std::string key = CurrentName(spelling);
    std::string value = raw;
    if (const SettingSpec* spec = FindSpec(key)) {
      PARKA_ASSIGN(value, Normalize(*spec, Trim(raw)));
    } else if (const auto* refusal = std::ranges::find(kRefusals, key, &Refusal::key);
               refusal != kRefusals.end()) {
      if (ToLower(Trim(raw)) == refusal->harmless) continue;
      return Unsupported("{}={}: {} is not supported", key, raw, refusal->feature);
    } else if (!IsKnown(key)) {
      const bool harmless = std::ranges::any_of(
          kHarmlessParts, [&](auto part) { return key.find(part) != std::string::npos; });
      if (!harmless && warn) warn(fmt::format("ignoring the unknown setting {}", key));
      continue;
    }
    const auto [entry, added] = settings.given_.emplace(key, value);
    if (!added && key == "hoodie.datasource.hive_sync.enable") {
      // Either of its names turns it on.
      if (value == "true") entry->second = value;
    } else if (!added && entry->second != value) {
      return Usage("{} is given twice, as '{}' and '{}'", key, entry->second, value);
    }
  }
  return settings;
}

Settings Settings::Over(const Settings& fallback) const {
  Settings merged = *this;
  merged.given_.insert(fallback.given_.begin(), fallback.given_.end());
  return merged;
}

void Settings::Set(const std::string& key, const std::optional<std::string>& value) {
  given_.erase(key);
  if (value) given_[key] = *value;
}

std::string Settings::Text(std::string_view key) const {
  if (const auto found = given_.find(key); found != given_.end()) return found->second;
  const SettingSpec* spec = FindSpec(key);
  if (spec == nullptr) throw std::logic_error(fmt::format("{} is not in the catalog", key));
  return std::string(spec->default_value);
}

int64_t Settings::Integer(std::string_view key) const { return ParseInt(Text(key)).value_or(0); }

double Settings::Number(std::string_view key) const {
  return ParseAs<double>(Text(key)).value_or(0);
}

}  // namespace parka
