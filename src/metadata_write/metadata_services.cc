#include "metadata_write/metadata_services.h"

#include <ranges>

#include "metadata_write/index_undo.h"
#include "storage/parallel_io.h"
#include "timeline/deferred_files.h"
#include "timeline/history_writer.h"

namespace parka {
namespace {

Result<bool> UndoAbandoned(const MetadataTable& table) {
  const bool others_may_run = table.version().allows_unlocked_metadata_writes();
  bool changed = false;
  for (const Instant& instant : table.timeline().Pending()) {
    const bool is_own = instant.is_write() || instant.action == Action::kClean;
    if (others_may_run && (!is_own || table.IsPendingInData(instant.requested))) continue;
    const Instant* in_data = table.data_timeline().Find(instant.requested);
    const bool is_due = in_data != nullptr && in_data->is_completed() &&
                        in_data->action != Action::kRollback &&
                        instant.action == Action::kDeltaCommit;
    if (is_due || instant.action == Action::kRestore) {
      return Corrupt("{} has not completed its {} {}", table.meta().storage().root(),
                     ActionName(instant.action), instant.requested);
    }
    PARKA_TRY(UndoMetadataInstant(table.meta(), instant));
    changed = true;
  }
  return changed;
}

std::string LastDeltaCommit(const MetadataTable& table) {
  const std::vector<Instant> commits = table.timeline().Of(Action::kDeltaCommit);
  return commits.empty() ? "" : commits.back().requested;
}

// A derived time lies between the last deltacommit and the next instant of the data table.
std::string TimeForService(const MetadataTable& table, const IndexLock& lock, Action service) {
  if (!table.version().derives_metadata_times()) return lock.next_time();
  return LastDeltaCommit(table) + (service == Action::kCompaction ? "001" : "002");
}

// A compaction rewrites the base files, which grow with the table. So unless the user has chosen,
// it also waits until each deltacommit's share of that is small. Readers open every log, which
// bounds the wait.
Result<bool> IsMetadataCompactionDue(const MetadataTable& table, const Settings& settings) {
  constexpr const char* kInterval = "hoodie.metadata.compact.max.delta.commits";
  const bool is_remote = table.meta().storage().traits().has_slow_requests;
  const int64_t bytes_per_commit = is_remote ? 256 << 10 : 16 << 10;
  const int64_t longest = is_remote ? 25 : 50;
  const std::string last = table.last_compaction();
  const int64_t since =
      std::ranges::count_if(table.timeline().instants(), [&](const Instant& instant) {
        return instant.action == Action::kDeltaCommit && PlaceInMetadata(instant) > last;
      });
  if (since < std::max<int64_t>(1, settings.Integer(kInterval))) return false;
  if (settings.Has(kInterval) || since >= longest) return true;
  PARKA_ASSIGN(const std::vector<FileSlice> slices, table.LatestSlices(table.catalog().ready));
  int64_t base_bytes = 0;
  int64_t log_bytes = 0;
  for (const FileSlice& slice : slices) {
    if (!slice.logs.empty()) base_bytes += slice.base_size();
    log_bytes += slice.log_size();
  }
  return base_bytes <= std::max(since * bytes_per_commit, 2 * log_bytes);
}

Status MergeLogs(const MetadataTable& table, const IndexLock& lock) {
  PARKA_ASSIGN(std::vector<FileSlice> slices, table.LatestSlices(table.catalog().ready));
  std::erase_if(slices, [](const FileSlice& slice) { return slice.logs.empty(); });
  if (slices.empty()) return Status::OK();
  const Instant instant{.requested = TimeForService(table, lock, Action::kCompaction),
                        .action = Action::kCompaction};
  PARKA_ASSIGN(const std::string plan, EncodeCompactionPlan(slices, {}));
  PARKA_TRY(BeginMetadataInstant(table.meta(), instant, plan));
  return WriteCompaction(table, lock, instant, slices);
}

// The latest compaction whose input neither a reader nor Hudi's restore can still need, or null.
const Instant* RetentionHorizon(const MetadataTable& table, const Settings& settings) {
  int64_t kept = std::max<int64_t>(20, settings.Integer("hoodie.clean.commits.retained") / 5 * 6);
  const std::vector<Instant> savepoints = table.data_timeline().Of(Action::kSavepoint);
  for (const Instant& instant : std::views::reverse(table.timeline().instants())) {
    if (instant.action == Action::kDeltaCommit) --kept;
    if (CompletedAction(instant.action) == Action::kCommit && kept <= 0 &&
        (savepoints.empty() || instant.requested < savepoints[0].requested)) {
      return &instant;
    }
  }
  return nullptr;
}

Status CleanMetadata(const MetadataTable& table, const IndexLock& lock, const Instant& horizon) {
  CleanPlan plan{.policy = "KEEP_LATEST_COMMITS",
                 .earliest_retained = horizon.requested,
                 .last_commit = table.timeline().CompletedWrites().back().requested};
  for (const std::string& index : table.catalog().ready) {
    PARKA_ASSIGN(const auto* groups, table.GroupsOf(index));
    for (const auto& [file_id, slices] : *groups) {
      for (size_t i = 0; i + 1 < slices.size() && slices[i + 1].base_instant <= horizon.requested;
           ++i) {
        if (slices[i].base) plan.files[index].insert(slices[i].base->name);
        for (const DataFile& log : slices[i].logs) plan.files[index].insert(log.name);
      }
    }
  }
  if (plan.files.empty()) return Status::OK();
  const MetaClient& meta = table.meta();
  const Instant instant{.requested = TimeForService(table, lock, Action::kClean),
                        .action = Action::kClean};
  PARKA_ASSIGN(const PlanUris uris, PlanUris::Of(table.data(), table.data_timeline()));
  PARKA_ASSIGN(const std::string request, EncodeCleanPlan(plan, uris.Below(meta.storage())));
  PARKA_TRY(BeginMetadataInstant(meta, instant, request, request));
  const std::vector<std::string> paths = PathsOf(plan.files);
  PARKA_TRY(ForEachDeletion(meta.storage(), meta.runtime(), paths.size(), [&](size_t i) {
    return meta.storage().Delete(paths[i], Durability::kUnsynced);
  }));
  PARKA_ASSIGN(const std::string content, EncodeCleanMetadata(instant.requested, plan));
  return CompleteMetadataInstant(meta, lock, instant, content);
}

// Only instants whose logs are gone, and that the data table has archived too.
Status ArchiveMetadata(const MetadataTable& table, const IndexLock& lock, const Instant& horizon) {
  std::string limit = std::min(horizon.requested, table.data_timeline().first_write());
  for (const Instant& pending : table.data_timeline().Pending()) {
    limit = std::min(limit, pending.requested);
  }
  std::vector<Instant> chosen;
  for (const Instant& instant : table.timeline().instants()) {
    if (instant.requested >= limit || PlaceInMetadata(instant) >= horizon.requested) break;
    chosen.push_back(instant);
  }
  if (chosen.size() < 2) return Status::OK();
  const MetaClient& meta = table.meta();
  PARKA_TRY(AppendToHistory(meta, chosen,
                            lock.target.settings.Integer("hoodie.timeline.compaction.batch.size")));
  PARKA_TRY(lock.confirm());
  return RemoveFromTimeline(meta, chosen);
}

}  // namespace

// In this order, no instant ever looks pending and the timeline never has a hole.
Status RemoveFromTimeline(const MetaClient& meta, const std::vector<Instant>& archived) {
  if (archived.empty()) return Status::OK();
  Storage& storage = meta.storage();
  for (const State state : {State::kRequested, State::kInflight}) {
    PARKA_TRY(ForEachRequest(storage, meta.runtime(), archived.size() - 1, [&](size_t i) {
      return storage.Delete(meta.PathOf(archived[i], state), Durability::kUnsynced);
    }));
    PARKA_TRY(storage.Delete(meta.PathOf(archived.back(), state), Durability::kSynced));
  }
  for (const Instant& instant : archived) {
    PARKA_TRY(storage.Delete(meta.PathOf(instant, State::kCompleted), Durability::kSynced));
  }
  return Status::OK();
}

// A compacted deltacommit cannot be undone, so it waits until the data table has settled each.
bool CanCompactMetadata(const MetadataTable& table) {
  for (const Instant& instant : table.timeline().instants()) {
    if (!instant.is_completed() || table.IsPendingInData(instant.requested)) return false;
  }
  if (!table.version().derives_metadata_times()) return true;
  // Whatever is older than a compaction counts as part of it.
  const std::string last = LastDeltaCommit(table);
  return last > table.last_compaction() &&
         std::ranges::none_of(table.data_timeline().Pending(), [&](const Instant& pending) {
           return pending.action != Action::kSavepoint && pending.requested <= last;
         });
}

Status CompactMetadata(const MetadataTable& table, const IndexLock& lock) {
  if (!CanCompactMetadata(table)) return Status::OK();
  PARKA_TRY(MergeLogs(table, lock));
  const Instant* horizon = RetentionHorizon(table, lock.target.settings);
  if (horizon == nullptr) return Status::OK();
  PARKA_TRY(CleanMetadata(table, lock, *horizon));
  return ArchiveMetadata(table, lock, *horizon);
}

Result<bool> RunMetadataServices(const MetadataTable& table, const IndexLock& lock) {
  PARKA_ASSIGN(const bool undid, UndoAbandoned(table));
  if (undid || !CanCompactMetadata(table)) return undid;
  PARKA_ASSIGN(const bool is_due, IsMetadataCompactionDue(table, lock.target.settings));
  if (!is_due) return false;
  PARKA_TRY(CompactMetadata(table, lock));
  return true;
}

}  // namespace parka
