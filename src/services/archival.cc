#include "services/archival.h"

#include <ranges>

#include "conventions/retention.h"
#include "metadata_write/index_update.h"
#include "metadata_write/metadata_services.h"
#include "services/cleaning.h"
#include "timeline/history_writer.h"
#include "txn/rollback.h"

namespace parka {
namespace {

// How many of the oldest writes the limits let go. Those that the cleaner keeps readable stay.
Result<size_t> SurplusWrites(const Settings& settings, const Snapshot& snapshot) {
  const std::vector<Instant>& writes = snapshot.writes();
  int64_t least = settings.Integer("hoodie.keep.min.commits");
  int64_t most = settings.Integer("hoodie.keep.max.commits");
  if (!settings.Has("hoodie.keep.min.commits")) least = std::min(least, most - 1);
  if (!settings.Has("hoodie.keep.max.commits")) most = std::max(most, least + 1);
  PARKA_TRY(CheckArchivalLimits(settings));
  int64_t needed = 1;
  if (const Instant* earliest = EarliestCommitToRetain(settings, snapshot)) {
    needed = &writes.back() - earliest + 2;
  } else if (CleanPolicyOf(settings) == "KEEP_LATEST_COMMITS") {
    needed = std::ssize(writes);
  }
  // As in Hudi, both limits rise by what the cleaner keeps beyond the lower one.
  const int64_t shortfall = std::max<int64_t>(0, needed - least);
  return std::ssize(writes) - shortfall > most ? writes.size() - least - shortfall : 0;
}

// Hudi 1.1 takes an archived commit for pending if any older instant is still active, and applies
// its logs to the latest slice again.
bool MustLeaveNoOlderInstant(const TableConfig& config) {
  return config.type == TableType::kMergeOnRead && config.version.has_completion_times();
}

// No write at or after this time may go.
std::string FirstTimeInUse(const Settings& settings, const Snapshot& snapshot) {
  const std::vector<Instant>& writes = snapshot.writes();
  std::string limit = "~";
  for (const Instant& instant : snapshot.timeline().instants()) {
    if (instant.action == Action::kSavepoint ||
        (!instant.is_completed() && MustLeaveNoOlderInstant(snapshot.meta().config()))) {
      limit = std::min(limit, instant.requested);
    }
    if (instant.is_completed() || !instant.is_write()) continue;
    // A pending write's files would count as committed if no active write preceded them.
    const auto next = std::ranges::lower_bound(writes, instant.requested, {}, &Instant::requested);
    limit = std::min(limit, next == writes.begin() ? "" : std::prev(next)->requested);
  }
  // The deltacommits that count towards the next compaction stay, and so does the last write that
  // records the schema.
  const bool has_logs = snapshot.meta().config().type == TableType::kMergeOnRead;
  int64_t uncounted = has_logs ? settings.Integer("hoodie.compact.inline.max.delta.commits") : 0;
  bool has_schema = false;
  for (size_t i = writes.size(); i-- > 0 && (uncounted > 0 || !has_schema);) {
    limit = std::min(limit, writes[i].requested);
    has_schema |= snapshot.commits()[i]->changes_rows();
    if (writes[i].action == Action::kDeltaCommit) --uncounted;
    if (CompletedAction(writes[i].action) == Action::kCommit) uncounted = 0;
  }
  return limit;
}

// Without its replacecommit, a replaced group's rows would come back.
Result<bool> HasReplacedFiles(const Snapshot& snapshot, const CommitMetadata& commit) {
  // The metadata table lists the files that a clean deletes until that clean completes.
  const std::vector<Instant> cleans = snapshot.timeline().Of(Action::kClean);
  if (!commit.replaced.empty() && !std::ranges::all_of(cleans, &Instant::is_completed)) return true;
  const std::set<FileGroupId> replaced(commit.replaced.begin(), commit.replaced.end());
  for (const std::string& partition : PartitionsOf(replaced)) {
    PARKA_ASSIGN(const std::vector<FileInfo> files, snapshot.meta().storage().List(partition));
    for (const FileInfo& file : files) {
      const auto name = ParseDataFileName(file.name);
      if (name && name->kind != DataFileName::Kind::kCdcLog &&
          replaced.contains({partition, name->file_id})) {
        return true;
      }
    }
  }
  return false;
}

// Hudi's own archiver passes over these.
bool HasInstantLeftBehind(const Snapshot& snapshot) {
  return MustLeaveNoOlderInstant(snapshot.meta().config()) && !snapshot.writes().empty() &&
         std::ranges::any_of(snapshot.timeline().instants(), [&](const Instant& instant) {
           return (instant.action == Action::kRestore || instant.action == Action::kIndexing) &&
                  instant.is_completed() && instant.requested < snapshot.timeline().first_write();
         });
}

// No instant from `kept_from` on is chosen.
Result<std::vector<Instant>> ChooseInstants(const Settings& settings, const Snapshot& snapshot,
                                            const std::string& kept_from) {
  const std::vector<Instant>& writes = snapshot.writes();
  PARKA_ASSIGN(const size_t surplus, SurplusWrites(settings, snapshot));
  const std::string limit = std::min(kept_from, FirstTimeInUse(settings, snapshot));
  size_t count = 0;
  for (; count < surplus && writes[count].requested < limit; ++count) {
    PARKA_ASSIGN(const bool is_needed, HasReplacedFiles(snapshot, *snapshot.commits()[count]));
    if (is_needed) break;
  }
  // Incremental readers take every archived write to have completed before every active one.
  const auto completion = &Instant::completed;
  while (count > 0 && snapshot.meta().config().version.has_completion_times() &&
         std::ranges::max(std::span(writes).first(count), {}, completion).completed >
             std::ranges::min(std::span(writes).subspan(count), {}, completion).completed) {
    --count;
  }
  std::vector<Instant> chosen;
  if (count == 0 && !HasInstantLeftBehind(snapshot)) return chosen;
  // The last clean tells readers and the next clean what is left.
  const std::vector<Instant> cleans = snapshot.timeline().Of(Action::kClean);
  for (const Instant& instant : snapshot.timeline().instants()) {
    if (instant.requested >= std::min(kept_from, writes[count].requested)) break;
    const bool would_stay =
        instant.action == Action::kIndexing || (!cleans.empty() && instant == cleans.back());
    if (instant.is_completed() &&
        (!would_stay || MustLeaveNoOlderInstant(snapshot.meta().config()))) {
      chosen.push_back(instant);
    }
  }
  return chosen;
}

// A stalled writer may have created files after its rollback, and they are about to become visible.
Status DeleteLateFiles(const TableState& target, const Timeline& timeline,
                       const std::vector<Instant>& chosen) {
  const std::vector<Instant> writes = timeline.CompletedWrites();
  const auto first_kept =
      std::ranges::upper_bound(writes, chosen.back().requested, {}, &Instant::requested);
  for (const Instant& rollback : timeline.Of(Action::kRollback)) {
    const auto plan = ReadRollbackPlan(*target.meta, rollback);
    if (Is(plan.status(), ErrorKind::kNotFound)) continue;
    PARKA_TRY(plan.status());
    if (plan->target < timeline.first_write() || plan->target > first_kept->requested ||
        timeline.Find(plan->target) != nullptr) {
      continue;
    }
    std::vector<std::string> own = plan->files;
    std::erase_if(own, [&](const std::string& path) {
      const auto name = ParseDataFileName(BaseName(path));
      return !name ||
             (name->instant != plan->target && !target.config().version.names_logs_by_slice());
    });
    PARKA_TRY(DeleteFiles(target, own));
  }
  return Status::OK();
}

}  // namespace

Status CheckArchivalLimits(const Settings& settings) {
  constexpr const char* kLeast = "hoodie.keep.min.commits";
  constexpr const char* kMost = "hoodie.keep.max.commits";
  const bool cross = settings.Has(kLeast) && settings.Has(kMost) &&
                     settings.Integer(kMost) < settings.Integer(kLeast);
  return cross ? Usage("{} is below {}", kMost, kLeast) : Status::OK();
}

Result<ServiceResult> RunArchival(const TableState& table, bool dry_run, SnapshotPtr latest) {
  ServiceResult result{"archive"};
  TableDraft target{table, table.stored};
  SnapshotPtr snapshot = std::move(latest);
  if (!snapshot) {
    PARKA_ASSIGN(snapshot, Snapshot::Latest(target.meta));
    PARKA_TRY(CheckWritable(*snapshot));
  }
  PARKA_TRY(FindRetention(target, *snapshot));
  PARKA_ASSIGN(const size_t surplus, SurplusWrites(target.settings, *snapshot));
  const bool knows_limits = KnowsRetention(target) || target.Knows("hoodie.keep.max.commits");
  if (surplus > 0 && !knows_limits) WarnOfUnknownRetention(target.runtime());
  const bool takes_writes = surplus > 0 && knows_limits;
  if (!takes_writes && !HasInstantLeftBehind(*snapshot)) return result;
  PARKA_ASSIGN(const LockPtr locked, dry_run ? LockPtr() : LockAndRollBack(target));
  if (locked) PARKA_TRY(locked->TakeSnapshot().Value(&snapshot));
  const std::string kept_from = takes_writes ? "~" : snapshot->timeline().first_write();
  PARKA_ASSIGN(std::vector<Instant> chosen, ChooseInstants(target.settings, *snapshot, kept_from));
  if (chosen.empty()) return result;
  PARKA_ASSIGN(const std::string needed,
               locked ? PrepareIndexesForArchival(locked->ForIndexes(), chosen.back().requested)
                      : FirstTimeIndexesNeed(*snapshot));
  if (needed <= chosen.back().requested) {
    PARKA_ASSIGN(chosen, ChooseInstants(target.settings, *snapshot, needed));
  }
  for (const Instant& instant : chosen) {
    result.items.push_back(
        fmt::format("{} {}", instant.requested, ActionName(CompletedAction(instant.action))));
  }
  if (dry_run || chosen.empty()) return result;
  PARKA_TRY(DeleteLateFiles(target, snapshot->timeline(), chosen));
  // The history comes before the removal, or a crash would lose the times that place logs.
  PARKA_TRY(AppendToHistory(*target.meta, chosen,
                            target.settings.Integer("hoodie.timeline.compaction.batch.size")));
  const auto& writes = snapshot->writes();
  const auto first_kept =
      std::ranges::upper_bound(writes, chosen.back().requested, {}, &Instant::requested);
  PARKA_TRY(snapshot->NoteArchival(first_kept->requested));
  PARKA_TRY(locked->Confirm());
  PARKA_TRY(RemoveFromTimeline(*target.meta, chosen));
  return result;
}

}  // namespace parka
