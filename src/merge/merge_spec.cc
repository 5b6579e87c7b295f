#include "merge/merge_spec.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <array>
#include <map>
#include <mutex>

namespace parka {
namespace {

using enum PartialUpdates;

constexpr auto kBuiltInMergers = std::to_array<BuiltInMerger>({
    {"OverwriteWithLatestAvroPayload", false, true},
    {"DefaultHoodieRecordPayload", true, true},
    {"EventTimeAvroPayload", true, true},
    {"OverwriteNonDefaultsWithLatestAvroPayload", false, false, kIgnoreDefaults},
    {"PartialUpdateAvroPayload", true, false, kIgnoreDefaults},
    {"AWSDmsAvroPayload", false, false, kNone, "Op", "D"},
    {"PostgresDebeziumAvroPayload", true, false, kFillUnavailable, "_change_operation_type", "d",
     "_event_lsn", "__debezium_unavailable_value"},
    {"MySqlDebeziumAvroPayload", true, false, kNone, "_change_operation_type", "d",
     "_event_bin_file,_event_pos"},
    {.name = "FirstValueAvroPayload", .event_time = true, .earlier_wins_ties = true},
    {"DefaultSparkRecordMerger", true, true},
    {"HoodieSparkRecordMerger", true, true},
    {"DefaultHiveRecordMerger", true, true},
    {"HoodieHiveRecordMerger", true, true},
    {"EventTimeFlinkRecordMerger", true, true},
    {"OverwriteWithLatestMerger", false, true},
    {"OverwriteWithLatestSparkRecordMerger", false, true},
    {"OverwriteWithLatestHiveRecordMerger", false, true},
    {"CommitTimeFlinkRecordMerger", false, true},
    {"PartialUpdateFlinkRecordMerger", true, false, kIgnoreDefaults},
});

struct MergerRegistry {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const Merger>, std::less<>> mergers;
};

MergerRegistry& Registry() {
  static MergerRegistry registry;
  return registry;
}

std::shared_ptr<const Merger> FindRegistered(const std::vector<std::string>& names) {
  const std::lock_guard lock(Registry().mutex);
  for (const std::string& name : names) {
    if (const auto found = Registry().mergers.find(name); found != Registry().mergers.end()) {
      return found->second;
    }
  }
  return nullptr;
}

void Adopt(const BuiltInMerger& merger, MergeSpec& spec) {
  if (!merger.event_time && !spec.orders_changes_only) spec.ordering_fields.clear();
  if (!merger.ordering_fields.empty()) spec.ordering_fields = SplitList(merger.ordering_fields);
  spec.earlier_wins_ties = merger.earlier_wins_ties;
  if (merger.partial != kNone) spec.partial = merger.partial;
  if (!merger.unavailable_value.empty()) spec.unavailable_value = merger.unavailable_value;
  if (!merger.delete_field.empty()) {
    spec.delete_field = merger.delete_field;
    spec.delete_marker = merger.delete_marker;
  }
}

MergeSpec StoredSpec(const TableConfig& config) {
  // Version 9 keeps these under a prefix. Of the two spellings, max takes the one that is set.
  const auto property = [&](const std::string& key) {
    return std::max(config.Get(std::string(kMergePropertyPrefix) + key), config.Get(key));
  };
  const std::string partial = config.Get("hoodie.table.partial.update.mode");
  MergeSpec spec{.ordering_fields = config.ordering_fields,
                 .unavailable_value = property("hoodie.write.partial.update.unavailable.value"),
                 .delete_field = property("hoodie.payload.delete.field"),
                 .delete_marker = property("hoodie.payload.delete.marker")};
  if (partial == "IGNORE_DEFAULTS") {
    spec.partial = kIgnoreDefaults;
  } else if (partial == "FILL_UNAVAILABLE") {
    spec.partial = kFillUnavailable;
  } else if (!partial.empty() && partial != "NONE" && partial != "KEEP_VALUES") {
    spec.refusal = Unsupported("hoodie.table.partial.update.mode={} is not supported", partial);
  }
  return spec;
}

}  // namespace

void RegisterMerger(const std::string& class_name_or_strategy_id,
                    std::shared_ptr<const Merger> merger) {
  const std::lock_guard lock(Registry().mutex);
  Registry().mergers[class_name_or_strategy_id] = std::move(merger);
}

const BuiltInMerger* FindBuiltInMerger(std::string_view class_name) {
  if (!class_name.starts_with("org.apache.hudi.")) return nullptr;
  const auto* found = std::ranges::find(
      kBuiltInMergers, class_name.substr(class_name.rfind('.') + 1), &BuiltInMerger::name);
  return found == kBuiltInMergers.end() ? nullptr : found;
}

std::vector<std::string> MergersWithOwnRule(std::string_view merger_classes) {
  std::vector<std::string> names = SplitList(merger_classes);
  std::erase(names, "org.apache.hudi.common.model.HoodieAvroRecordMerger");
  std::erase(names, "org.apache.hudi.common.model.HoodiePreCombineAvroRecordMerger");
  return names;
}

// Streamer 0.x puts its own payload class on a table and leaves the mode, which 0.x never reads.
std::string StoredMergeMode(const TableConfig& config) {
  const std::string mode = config.Get("hoodie.record.merge.mode");
  const std::string payload = config.Get("hoodie.compaction.payload.class");
  if (config.version.stores_merge_mode() || payload.empty() || mode == "CUSTOM") return mode;
  const BuiltInMerger* built_in = FindBuiltInMerger(payload);
  const bool agrees = built_in != nullptr && built_in->is_plain &&
                      built_in->event_time == (mode == "EVENT_TIME_ORDERING");
  return agrees ? mode : "";
}

bool LeavesMergingToJob(const TableConfig& config) {
  return !config.version.stores_merge_mode() && config.Get("hoodie.record.merge.mode").empty() &&
         config.Get("hoodie.compaction.payload.class").empty();
}

MergeSpec ResolveMergeSpec(const TableConfig& config, const Settings& settings) {
  MergeSpec spec = StoredSpec(config);
  const std::string mode = StoredMergeMode(config);
  if (config.IsTrue(kOrdersBatchesProperty)) spec.batch_ordering_fields = spec.ordering_fields;
  // A table may list ordering fields under commit time, where Hudi ignores them, on deletes too.
  if (mode == "COMMIT_TIME_ORDERING") spec.ordering_fields.clear();
  if (mode == "COMMIT_TIME_ORDERING" || mode == "EVENT_TIME_ORDERING") return spec;

  const bool by_0x_rules = mode.empty() && !config.version.stores_merge_mode();
  spec.deletes_yield = !config.version.weighs_deletes_against_base();
  const std::string payload = LeavesMergingToJob(config)
                                  ? settings.Text(kPayloadSetting)
                                  : config.Get("hoodie.compaction.payload.class");
  // Version 6 stores the event-time id even beside a commit-time payload class, so Hudi's own ids
  // count only where no class is named.
  const std::string strategy = std::max(config.Get("hoodie.record.merge.strategy.id"),
                                        config.Get("hoodie.compaction.record.merger.strategy"));
  const std::vector<std::string> mergers =
      MergersWithOwnRule(settings.Text("hoodie.datasource.write.record.merger.impls"));
  const bool by_merger_class = NamesMergerClass(strategy);
  // A job of 0.x that names Spark's merger does not call the payload class.
  const bool skips_payload = by_merger_class || (by_0x_rules && !mergers.empty());
  std::vector<std::string> names = skips_payload ? mergers : SplitList(payload);
  if (names.empty() && !by_merger_class) {
    if (strategy == kCommitTimeStrategy) spec.ordering_fields.clear();
    // The job may have had 0.x's default payload class, or one that compares with stored rows.
    spec.is_rule_in_doubt = spec.orders_changes_only = by_0x_rules && !spec.ordering_fields.empty();
    return spec;
  }
  if (by_merger_class) names.push_back(strategy);
  spec.custom = FindRegistered(names);
  if (spec.custom) return spec;
  // Hudi picks among several merger classes by their strategy ids, which only a JVM can ask for.
  const BuiltInMerger* built_in = FindBuiltInMerger(names[0]);
  if (built_in != nullptr && names.size() <= 2) {
    spec.orders_changes_only =
        by_0x_rules && !built_in->event_time && !spec.ordering_fields.empty();
    Adopt(*built_in, spec);
  } else {
    spec.refusal = Unsupported(
        "this needs rows merged by {}, which is JVM code; register a native merger under that "
        "name with parka::RegisterMerger",
        fmt::join(names, " or "));
  }
  return spec;
}

}  // namespace parka
