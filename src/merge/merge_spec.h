// Working a table's merge rule out of its merge mode, payload class and strategy id.

#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/settings.h"
#include "parka/merger.h"
#include "timeline/table_config.h"

namespace parka {

inline constexpr std::string_view kEventTimeStrategy = "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5";
inline constexpr std::string_view kCommitTimeStrategy = "ce9acb64-bde0-424c-9b91-f6ebba25356d";
inline constexpr std::string_view kPayloadStrategy = "00000000-0000-0000-0000-000000000000";

/// Any other id than Hudi's three stands for a merger class.
inline bool NamesMergerClass(std::string_view strategy) {
  return !strategy.empty() && strategy != kEventTimeStrategy && strategy != kCommitTimeStrategy &&
         strategy != kPayloadStrategy;
}

enum class PartialUpdates { kNone, kIgnoreDefaults, kFillUnavailable };

/// How a table's rows merge, whichever of Hudi's properties say so.
struct MergeSpec {
  /// Empty when the later change always wins.
  std::vector<std::string> ordering_fields;
  bool earlier_wins_ties = false;
  /// The rule of Hudi 0.x's default payload: ordering values decide within a batch and between log
  /// records, and whatever is left replaces a base file's row.
  bool orders_changes_only = false;
  /// What an upgrade leaves of that rule: under commit time, these order a batch's rows of one key.
  std::vector<std::string> batch_ordering_fields = {};
  /// As in Hudi 0.x, a logged delete weighs its ordering value only against earlier log records.
  bool deletes_yield = false;
  /// The job's payload class is neither stored nor given, so it may as well compare with base rows.
  bool is_rule_in_doubt = false;
  PartialUpdates partial = PartialUpdates::kNone;
  std::string unavailable_value;
  std::string delete_field;
  std::string delete_marker;
  std::shared_ptr<const Merger> custom;
  /// Why nothing can be merged: the table names a JVM class that has no native merger.
  Status refusal;

  /// Whether the loser of a merge can still leave values in the row.
  bool combines() const { return custom || partial != PartialUpdates::kNone; }
  bool operator==(const MergeSpec&) const = default;
};

/// In hoodie.properties: whether the ordering fields are MergeSpec::batch_ordering_fields.
inline constexpr const char* kOrdersBatchesProperty = "parka.table.orders.batches";
/// In hoodie.properties: the last write before an upgrade changed how log records merge.
inline constexpr const char* kOldRuleUntilProperty = "parka.table.old.merge.rule.until";
inline constexpr std::string_view kMergePropertyPrefix = "hoodie.record.merge.property.";
inline constexpr const char* kPayloadSetting = "hoodie.datasource.write.payload.class";

/// The settings name the merger classes, and the payload class where the table does not.
MergeSpec ResolveMergeSpec(const TableConfig& config, const Settings& settings);

/// Empty if the table has none, or before version 8 one that its payload class contradicts.
std::string StoredMergeMode(const TableConfig& config);

/// Whether the table says nothing of how rows merge, as Hudi 0.x's copy-on-write tables do not.
bool LeavesMergingToJob(const TableConfig& config);

/// What one of Hudi's own payload or merger classes does.
struct BuiltInMerger {
  std::string_view name;
  bool event_time = false;
  /// Whether versions 6 and 8 know it by its merge mode alone.
  bool is_plain = false;
  PartialUpdates partial = PartialUpdates::kNone;
  std::string_view delete_field = {};
  std::string_view delete_marker = {};
  std::string_view ordering_fields = {};
  std::string_view unavailable_value = {};
  bool earlier_wins_ties = false;
};

/// Stores the partial updates and delete markers of a MergeSpec or a BuiltInMerger as properties.
void SpellOutMerging(const auto& rule, StringMap& properties) {
  if (rule.partial != PartialUpdates::kNone) {
    properties["hoodie.table.partial.update.mode"] =
        rule.partial == PartialUpdates::kIgnoreDefaults ? "IGNORE_DEFAULTS" : "FILL_UNAVAILABLE";
  }
  for (const auto& [key, value] :
       {std::pair{"hoodie.payload.delete.field", rule.delete_field},
        {"hoodie.payload.delete.marker", rule.delete_marker},
        {"hoodie.write.partial.update.unavailable.value", rule.unavailable_value}}) {
    if (!value.empty()) properties[std::string(kMergePropertyPrefix) + key] = value;
  }
}

/// Null for any other class.
const BuiltInMerger* FindBuiltInMerger(std::string_view class_name);

/// The classes in a list of mergers that have a rule of their own. Hudi's Avro mergers have none:
/// they call the payload class, as happens when no merger is named.
std::vector<std::string> MergersWithOwnRule(std::string_view merger_classes);

}  // namespace parka
