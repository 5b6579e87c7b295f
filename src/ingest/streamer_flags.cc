#include "ingest/streamer_flags.h"

#include <array>
#include <charconv>

#include "ingest/properties.h"
#include "parka/ingest.h"

namespace parka {
namespace {

// In place of a setting.
constexpr std::string_view kOnlyForSpark = "ignored";
constexpr std::string_view kRefusedFlag = "refused";

constexpr auto kStreamerFlags = std::to_array<StreamerFlag>({
    {"--continuous", "", "Go on until stopped, with table services in the background"},
    {"--min-sync-interval-seconds", "N", "The least time from one round's start to the next"},
    {"--source-limit", "SIZE", "Bytes of files, or events of Kafka, in one round"},
    {"--op", "NAME", "upsert, insert, bulk_insert, insert_overwrite, delete and so on"},
    {"--checkpoint", "POSITION", "Start here. It acts once for each value"},
    {"--ignore-checkpoint", "TEXT", "Start again from the beginning, once for each value"},
    {"--target-base-path", "TABLE", "In place of TABLE"},
    {"--target-table", "NAME", "", "hoodie.table.name"},
    {"--table-type", "TYPE", "", "hoodie.datasource.write.table.type"},
    {"--props", "FILE", "Streamer's properties"},
    {"--hoodie-conf", "KEY=VALUE", "As -c"},
    {"--source-class", "CLASS", "In place of --source, such as JsonKafkaSource"},
    {"--schemaprovider-class", "CLASS", "FilebasedSchemaProvider or SchemaRegistryProvider"},
    {"--transformer-class", "A,B", "Such as FlatteningTransformer"},
    {"--source-ordering-field", "A,B", "", "hoodie.table.ordering.fields"},
    {"--source-ordering-fields", "A,B", "", "hoodie.table.ordering.fields"},
    {"--payload-class", "CLASS", "", "hoodie.datasource.write.payload.class"},
    {"--merge-mode", "MODE", "", "hoodie.record.merge.mode"},
    {"--merge-strategy-id", "ID", "", "hoodie.record.merge.strategy.id"},
    {"--merge-impl-classes", "A,B", "", "hoodie.datasource.write.record.merger.impls"},
    {"--base-file-format", "NAME", "", "hoodie.table.base.file.format"},
    {"--filter-dupes", "", "Drop rows whose key is stored",
     "hoodie.datasource.write.insert.drop.duplicates"},
    {"--allow-commit-on-no-checkpoint-change", "", ""},
    {"--disable-compaction", "", ""},
    {"--post-write-termination-strategy-class", "CLASS", ""},
    {"--retry-on-source-failures", "", "", "parka.source.retry"},
    {"--max-retry-count", "N", "", "parka.source.retry.count"},
    {"--retry-interval-seconds", "N", "", "parka.source.retry.seconds"},
    {"--max-pending-compactions", "N", "", kOnlyForSpark},
    {"--max-pending-clustering", "N", "", kOnlyForSpark},
    {"--retry-last-pending-inline-compaction", "", "", kOnlyForSpark},
    {"--retry-last-pending-inline-clustering", "", "", kOnlyForSpark},
    {"--spark-master", "URL", "", kOnlyForSpark},
    {"--delta-sync-scheduling-weight", "N", "", kOnlyForSpark},
    {"--delta-sync-scheduling-minshare", "N", "", kOnlyForSpark},
    {"--compact-scheduling-weight", "N", "", kOnlyForSpark},
    {"--compact-scheduling-minshare", "N", "", kOnlyForSpark},
    {"--cluster-scheduling-weight", "N", "", kOnlyForSpark},
    {"--cluster-scheduling-minshare", "N", "", kOnlyForSpark},
    {"--commit-on-errors", "", "", kRefusedFlag},
    {"--enable-sync", "", "Sync to a catalog", "hoodie.datasource.hive_sync.enable"},
    {"--enable-hive-sync", "", "", "hoodie.datasource.hive_sync.enable"},
    {"--force-empty-sync", "", "", kOnlyForSpark},
    {"--sync-tool-classes", "A,B", "", "hoodie.meta.sync.client.tool.class"},
    {"--run-bootstrap", "", "", kRefusedFlag},
    {"--initial-checkpoint-provider", "CLASS", "", kRefusedFlag},
    {"--config-hot-update-strategy-class", "CLASS", "", kRefusedFlag},
});

// By name, with the values of a repeated flag in order.
using GivenFlags = std::map<std::string, std::vector<std::string>, std::less<>>;

Result<GivenFlags> SplitFlags(const std::vector<std::string>& arguments) {
  GivenFlags given;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = arguments[i];
    const auto* flag = std::ranges::find(kStreamerFlags, name, &StreamerFlag::name);
    if (flag == kStreamerFlags.end()) return Usage("Hudi Streamer has no flag {}", name);
    if (flag->setting == kRefusedFlag) {
      return Unsupported("{} is not supported{}", name,
                         name == "--commit-on-errors" ? "; use an error table" : "");
    }
    if (!flag->value.empty() && ++i == arguments.size()) return Usage("{} needs a value", name);
    given[name].push_back(flag->value.empty() ? "true" : arguments[i]);
  }
  return given;
}

Result<StringMap> SettingsOfFlags(GivenFlags& given) {
  StringMap settings;
  for (const std::string& file : given["--props"]) {
    PARKA_ASSIGN(settings, ReadPropertiesFile(file));
  }
  for (const std::string& entry : given["--hoodie-conf"]) {
    const size_t at = entry.find('=');
    if (at == entry.npos) return Usage("--hoodie-conf needs KEY=VALUE");
    settings[std::string(Trim(entry.substr(0, at)))] = entry.substr(at + 1);
  }
  for (const StreamerFlag& flag : kStreamerFlags) {
    const auto found = given.find(flag.name);
    if (found == given.end() || flag.setting.empty() || flag.setting == kOnlyForSpark) continue;
    settings[std::string(flag.setting)] = found->second.back();
  }
  // Streamer takes these from its flags alone, and files often hold them for other jobs.
  settings.erase("hoodie.datasource.write.operation");
  if (given.contains("--continuous")) settings.erase("hoodie.compact.inline");
  if (given.contains("--disable-compaction")) settings["hoodie.compact.inline"] = "false";
  if (ToLower(Lookup(settings, "hoodie.clustering.async.enabled")) == "true") {
    settings["hoodie.clustering.inline"] = "true";
  }
  if (auto commits = settings.extract("hoodie.clustering.async.max.commits")) {
    settings["hoodie.clustering.inline.max.commits"] = commits.mapped();
  }
  settings.erase("hoodie.clustering.async.enabled");
  return settings;
}

}  // namespace

std::span<const StreamerFlag> StreamerFlags() { return kStreamerFlags; }

Status IngestOptions::ApplyStreamerArguments(const std::vector<std::string>& arguments) {
  PARKA_ASSIGN(GivenFlags given, SplitFlags(arguments));
  PARKA_ASSIGN(StringMap settings, SettingsOfFlags(given));
  const auto last = [&](const char* name, std::string fallback = "") {
    return given[name].empty() ? std::move(fallback) : given[name].back();
  };
  for (const auto& [name, field] : {std::pair{"--target-base-path", &table},
                                    {"--source-class", &source_class},
                                    {"--schemaprovider-class", &schema_provider_class},
                                    {"--op", &operation},
                                    {"--checkpoint", &checkpoint},
                                    {"--ignore-checkpoint", &ignore_checkpoint}}) {
    *field = last(name, *field);
  }
  if (!last("--target-base-path").empty() && source.empty() && source_class.empty()) {
    source_class = "JsonDFSSource";
  }
  for (const std::string& list : given["--transformer-class"]) {
    for (std::string& name : SplitList(list)) transformer_classes.push_back(std::move(name));
  }
  continuous |= !last("--continuous").empty();
  commit_when_idle |= !last("--allow-commit-on-no-checkpoint-change").empty();
  if (const std::string limit = last("--source-limit"); !limit.empty()) {
    source_limit = ParseInt(limit).value_or(ParseBytes(limit).value_or(0));
    if (source_limit < 1) return Usage("--source-limit needs a number such as 5000 or 256M");
  }
  if (const std::string text = last("--min-sync-interval-seconds"); !text.empty()) {
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data(), end, min_interval_seconds).ptr != end) {
      return Usage("--min-sync-interval-seconds needs a number, not '{}'", text);
    }
  }
  if (!last("--filter-dupes").empty() && (operation.empty() || ToLower(operation) == "upsert")) {
    return Usage("--filter-dupes would drop every update; pass --op insert with it");
  }
  const auto idle_rounds = settings.extract("max.rounds.without.new.data.to.shutdown");
  if (const std::string name = last("--post-write-termination-strategy-class"); !name.empty()) {
    if (SimpleName(name) != "NoNewDataTerminationStrategy") {
      return Unsupported("the termination strategy {} is not supported", name);
    }
    max_idle_rounds = idle_rounds ? ParseInt(idle_rounds.mapped()).value_or(3) : 3;
  }
  options.settings.insert(settings.begin(), settings.end());
  return Status::OK();
}

}  // namespace parka
