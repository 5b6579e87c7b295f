#include "engine/job_defaults.h"

#include "catalog/sync_settings.h"
#include "conventions/key_text.h"
#include "conventions/retention.h"
#include "locate/buckets.h"
#include "metadata/zone_set.h"
#include "services/cleaning.h"

namespace parka {
namespace {

constexpr const char* kHudiDefault = "Hudi's default";

Status AdoptIndexType(TableDraft& target, const Snapshot& snapshot, const StringMap& job) {
  // A job can keep a record index for its readers, and still find keys another way.
  const bool explains_record_index =
      std::ranges::any_of(job,
                          [](const auto& entry) {
                            return IndexSwitchedBy(entry.first) == "record_index" &&
                                   entry.second == "true";
                          }) &&
      target.config().Get(kIndexTypeSetting).empty();
  if (const auto found = target.evidence.find(kIndexTypeSetting);
      found != target.evidence.end() && !explains_record_index) {
    target.Learn(kIndexTypeSetting, target.settings.Text(kIndexTypeSetting), found->second);
  } else if (!target.next.values.contains(kIndexTypeSetting)) {
    PARKA_ASSIGN(const bool bucketed, IsBucketed(snapshot, target.settings));
    if (!bucketed) target.Learn(kIndexTypeSetting, "SIMPLE", kHudiDefault);
  }
  constexpr const char* kCount = "hoodie.bucket.index.num.buckets";
  if (IndexType(Lookup(job, kIndexTypeSetting)).is_bucket() && !target.settings.Has(kCount) &&
      target.config().Get(kCount).empty()) {
    target.Learn(kCount, target.settings.Text(kCount), kHudiDefault);
  }
  return ResolveBuckets(snapshot, target.settings).status();
}

// A job that cleans after each write by Hudi's default leaves nothing for that policy to delete.
// One commit more allows for a clean that was cut off.
Result<bool> KeepsMoreThanDefault(TableDraft target, const Snapshot& snapshot) {
  const std::string& key = kRetentionSettings.at("KEEP_LATEST_COMMITS");
  target.Assume(key, std::to_string(target.settings.Integer(key) + 1), "");
  PARKA_ASSIGN(const CleanPlan plan, PlanClean(target, snapshot, /*automatic=*/false));
  return !plan.files.empty();
}

Status AdoptRetention(TableDraft& target, const Snapshot& snapshot, const StringMap& job) {
  const std::string policy = CleanPolicyOf(target.settings);
  const std::string& amount = kRetentionSettings.at(policy);
  if (job.contains(amount) || job.contains("hoodie.clean.policy")) {
    PARKA_ASSIGN(const std::vector<PastClean> cleans, PastCleans(snapshot));
    if (!cleans.empty() && cleans.back().policy == policy &&
        cleans.back().least > target.settings.Integer(amount)) {
      return Invalid(
          "{} is {} in these options, but clean {} kept {}; leave it out, and lower it with `parka "
          "config` if that is meant",
          amount, target.settings.Text(amount), cleans.back().instant, cleans.back().least);
    }
  }
  PARKA_TRY(FindRetention(target, snapshot));
  if (!KnowsRetention(target)) {
    PARKA_ASSIGN(const bool keeps_more, KeepsMoreThanDefault(target, snapshot));
    if (keeps_more && target.settings.Bool("hoodie.clean.automatic")) return Status::OK();
    target.Learn(amount, target.settings.Text(amount), kHudiDefault);
  }
  KeepActiveTimeline(target, snapshot);
  return Status::OK();
}

}  // namespace

Result<StringMap> SettingsOfJob(const std::map<std::string, std::string>& options,
                                const Settings::Warn& warn) {
  constexpr std::string_view kZoneFlag = "-Duser.timezone=";
  StringMap entries;
  for (const auto& [name, value] : options) {
    const std::string key = name.starts_with("spark.hoodie.") ? name.substr(6) : name;
    // These choose what one call of the job does, and say nothing of the table.
    if (key == "hoodie.datasource.write.operation" || key == "hoodie.datasource.query.type")
      continue;
    if (key.starts_with("hoodie.") || key.starts_with("parka.") || key == "user.timezone") {
      entries[key] = value;
    }
    // Spark computes an expression index in its session's zone.
    if (key == "spark.sql.session.timeZone") entries.emplace(kIndexZoneSetting, value);
    if (key != "spark.driver.extraJavaOptions") continue;
    for (std::string flag : SplitList(value, ' ')) {
      std::erase_if(flag, [](char c) { return c == '"' || c == '\''; });
      if (flag.starts_with(kZoneFlag)) entries["user.timezone"] = flag.substr(kZoneFlag.size());
    }
  }
  // parka has one setting for both, but each of Hudi's index types heeds only its own.
  if (const std::string type = ToUpper(Lookup(entries, kIndexTypeSetting)); !type.empty()) {
    entries.erase(IndexType(type).uses_bloom_filters()
                      ? "hoodie.simple.index.update.partition.path"
                      : "hoodie.bloom.index.update.partition.path");
  }
  PARKA_ASSIGN(Settings settings, Settings::Parse(entries, warn));
  if (!settings.Bool(kSyncSwitch) || SyncsToGlue(settings)) return settings.given();
  // Hudi also finds the metastore in Hive's own settings.
  for (const auto& [name, value] : options) {
    const std::string key = name.substr(std::min(name.find("hive.metastore."), name.size()));
    const bool is_uri = key == "hive.metastore.uris" && !settings.Has(kMetastoreUris);
    PARKA_ASSIGN(const Settings own,
                 Settings::Parse({{is_uri ? kMetastoreUris : key, value}}, nullptr));
    settings = settings.Over(own);
  }
  return settings.given();
}

Status ApplyJobDefaults(TableDraft& target, const Snapshot& snapshot,
                        const SettingsRequest& request) {
  if (target.merge.is_rule_in_doubt) {
    target.Learn(kPayloadSetting, "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload",
                 "Hudi 0.x's default");
    target.merge = ResolveMergeSpec(target.config(), target.settings);
  }
  // Hudi then ignores it.
  if (target.config().version.prefixes_single_key_field() &&
      request.set.contains(kBareKeysSetting)) {
    target.Forget(kBareKeysSetting, request.origin);
    PARKA_ASSIGN(TableConfig as_stored, ParseTableConfig(target.config().properties));
    as_stored.zone = target.config().zone;
    target.Rebind(std::move(as_stored));
  }
  PARKA_TRY(AdoptIndexType(target, snapshot, request.set));
  return AdoptRetention(target, snapshot, request.set);
}

}  // namespace parka
