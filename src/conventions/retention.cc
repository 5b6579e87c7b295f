#include "conventions/retention.h"

#include "types/time_zone.h"

namespace parka {
namespace {

// Any group that a clean by versions took a file from was left with just that many.
Result<int64_t> VersionsLeft(const Snapshot& snapshot, const Instant& clean,
                             const CleanPlan& plan) {
  for (const auto& [partition, names] : plan.files) {
    const auto gone = names.empty() ? std::nullopt : ParseDataFileName(*names.rbegin());
    if (!gone || snapshot.ReplacedBy({partition, gone->file_id}) != nullptr) continue;
    PARKA_ASSIGN(const auto files, snapshot.meta().storage().List(partition));
    return std::ranges::count_if(files, [&](const FileInfo& file) {
      const auto name = ParseDataFileName(file.name);
      return name && name->kind == DataFileName::Kind::kBase && name->file_id == gone->file_id &&
             name->instant < clean.requested;
    });
  }
  return 0;
}

// `most` stays 0 if the commits that it kept have since been archived.
Result<PastClean> Measure(const Snapshot& snapshot, const Instant& clean, const CleanPlan& plan) {
  PastClean past{clean.requested, plan.policy};
  const std::vector<Instant>& writes = snapshot.writes();
  const auto earliest = std::ranges::find(writes, plan.earliest_retained, &Instant::requested);
  if (plan.policy == "KEEP_LATEST_FILE_VERSIONS") {
    PARKA_ASSIGN(past.most, VersionsLeft(snapshot, clean, plan));
    past.least = past.most;
  } else if (plan.policy == "KEEP_LATEST_COMMITS" && earliest != writes.end()) {
    past.least = past.most =
        std::ranges::lower_bound(writes, clean.requested, {}, &Instant::requested) - earliest;
  } else if (plan.policy == "KEEP_LATEST_BY_HOURS" && earliest != writes.end() &&
             earliest != writes.begin()) {
    const auto hours_since = [&](const Instant& write) {
      return (ParseInstantTime(clean.requested, TimelineZone::kUtc).value_or(0) -
              ParseInstantTime(write.requested, TimelineZone::kUtc).value_or(0)) /
             kMillisPerHour;
    };
    past.least = hours_since(*earliest);
    past.most = hours_since(*std::prev(earliest)) + 1;
  }
  return past;
}

}  // namespace

bool KnowsRetention(const TableState& target) {
  return target.Knows("hoodie.clean.policy") || target.settings.Integer(kRetainedDaysSetting) > 0 ||
         std::ranges::any_of(kRetentionSettings,
                             [&](const auto& entry) { return target.Knows(entry.second); });
}

void WarnOfUnknownRetention(const Runtime& runtime) {
  runtime.Warn(
      "nothing is cleaned or archived, because the table does not show how much history its job "
      "keeps; run `parka adopt` with the job's options, or `parka config` with "
      "hoodie.clean.commits.retained=N");
}

Result<std::vector<PastClean>> PastCleans(const Snapshot& snapshot) {
  std::vector<PastClean> cleans;
  for (const Instant& clean : snapshot.timeline().Of(Action::kClean)) {
    // Only the plan names the policy.
    const auto plan = snapshot.meta().Read(clean, State::kRequested, DecodeClean);
    if (Is(plan.status(), ErrorKind::kNotFound) || Is(plan.status(), ErrorKind::kCorrupt)) continue;
    PARKA_TRY(plan.status());
    // That of an erase tells nothing of the job.
    if (plan->extra.contains(kErasedKey)) continue;
    PARKA_ASSIGN(PastClean past, Measure(snapshot, clean, *plan));
    if (past.most > 0) cleans.push_back(std::move(past));
  }
  return cleans;
}

Status FindRetention(TableDraft& target, const Snapshot& snapshot) {
  if (KnowsRetention(target)) return Status::OK();
  PARKA_ASSIGN(const std::vector<PastClean> cleans, PastCleans(snapshot));
  if (cleans.empty()) return Status::OK();
  PastClean widest = cleans.back();
  for (const PastClean& clean : cleans) {
    if (clean.policy == widest.policy && clean.most > widest.most) widest = clean;
  }
  const std::string evidence = fmt::format("clean {} kept that much", widest.instant);
  target.Learn("hoodie.clean.policy", widest.policy, evidence);
  target.Learn(kRetentionSettings.at(widest.policy), std::to_string(widest.most), evidence);
  KeepActiveTimeline(target, snapshot);
  return Status::OK();
}

void KeepActiveTimeline(TableDraft& target, const Snapshot& snapshot) {
  constexpr const char* kLeast = "hoodie.keep.min.commits";
  constexpr const char* kMost = "hoodie.keep.max.commits";
  const int64_t active = std::ssize(snapshot.writes());
  if (target.Knows(kLeast) || target.Knows(kMost) || active <= target.settings.Integer(kMost)) {
    return;
  }
  const std::string evidence = fmt::format("the job left {} commits unarchived", active);
  const int64_t slack = target.settings.Integer(kMost) - target.settings.Integer(kLeast);
  target.Learn(kLeast, std::to_string(active), evidence);
  target.Learn(kMost, std::to_string(active + slack), evidence);
}

}  // namespace parka
