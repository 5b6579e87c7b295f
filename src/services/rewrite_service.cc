#include "services/rewrite_service.h"

#include <algorithm>
#include <ranges>

#include "base/java_regex.h"
#include "base/system_memory.h"
#include "timeline/committed_schema.h"
#include "txn/conflicts.h"
#include "txn/rollback.h"
#include "txn/transaction.h"

namespace parka {
namespace {

void AddGroup(const FileGroupId& group, ServiceResult& result) {
  result.items.push_back(JoinPath(group.partition, group.file_id));
}

// A process that took the plan for abandoned may have deleted or doubled the files.
Status CheckOutputIsOwn(Storage& storage, const std::string& instant,
                        const CommitMetadata& metadata) {
  PARKA_ASSIGN(auto found, BaseFilesOf(storage, instant, PartitionsOf(metadata.stats)));
  std::vector<std::string_view> written(metadata.stats.size());
  std::ranges::transform(metadata.stats, written.begin(), &WriteStat::path);
  std::ranges::sort(written);
  std::ranges::sort(found);
  if (std::ranges::equal(written, found)) return Status::OK();
  return Conflict("another process is also running {}", instant);
}

// Writers should keep away from a pending clustering. One that did not would lose its rows.
Status CheckInputUnchanged(const Snapshot& before, LockedTimeline& locked,
                           const std::string& instant, const CommitMetadata& metadata) {
  // A snapshot would decode the plan again, which may name thousands of groups.
  const auto others =
      std::views::filter([&](const Instant& one) { return one.requested != instant; });
  if (std::ranges::equal(before.timeline().instants() | others,
                         locked.timeline().instants() | others))
    return Status::OK();
  PARKA_ASSIGN(const SnapshotPtr latest, locked.TakeSnapshot());
  const Snapshot& now = *latest;
  PARKA_TRY(CheckNoneUndone(before, now));
  const std::set<FileGroupId> replaced(metadata.replaced.begin(), metadata.replaced.end());
  for (size_t i = 0; i < now.writes().size(); ++i) {
    const std::string& other = now.writes()[i].requested;
    if (before.visibility().Sees(other)) continue;
    if (other < instant && now.commits()[i]->operation == kAlterSchemaOperation) {
      return Conflict("{} changed the columns that {} must write", other, instant);
    }
    std::vector<FileGroupId> changed = now.commits()[i]->replaced;
    for (const WriteStat& stat : now.commits()[i]->stats) changed.push_back(stat.group);
    for (const FileGroupId& group : changed) {
      if (replaced.contains(group)) {
        return Conflict("{} changed file group {} while it was being clustered", other,
                        JoinPath(group.partition, group.file_id));
      }
    }
  }
  return Status::OK();
}

Result<CommitMetadata> WriteOutput(const TableState& target, const RewriteService& service,
                                   Transaction& transaction, const Snapshot& snapshot) {
  const Instant& instant = transaction.instant();
  PARKA_ASSIGN(const TableSchemaPtr schema, snapshot.SchemaOfService(instant.requested));
  if (!schema) return Invalid("the table has no schema");
  const JobTable table{target, snapshot, schema};
  PARKA_ASSIGN(const RewriteWork work, service.tasks(table, instant));
  return Rewrite(table, instant.requested, work, transaction.markers());
}

Status RunTransaction(const TableState& target, LockPtr& locked, const RewriteService& service,
                      Transaction& transaction, const Snapshot& snapshot, ServiceResult& result) {
  const Instant& instant = transaction.instant();
  PARKA_TRY(transaction.Start());
  locked.reset();
  const auto executed = WriteOutput(target, service, transaction, snapshot);
  // Whoever took over from a stalled attempt may have had its input cleaned away by now.
  if (!executed.ok() && Is(transaction.ConfirmAlive(), ErrorKind::kConflict)) {
    return Conflict("{} {} stalled, and lost its heartbeat", result.service, instant.requested);
  }
  PARKA_TRY(executed.status());
  const CommitMetadata& metadata = *executed;
  // Each of the next steps briefly holds kilobytes for every file.
  const auto end_step = [&] {
    constexpr size_t kManyFiles = 256;
    if (metadata.stats.size() >= kManyFiles) ReturnFreedMemory();
  };
  end_step();
  PARKA_TRY(transaction.GatherIndexUpdate(snapshot.timeline(), metadata));
  end_step();
  // It goes before the transaction, which then clears up.
  LockPtr again;
  for (std::optional<Instant> completed; !completed;) {
    PARKA_TRY(transaction.Lock(again));
    PARKA_TRY(CheckInputUnchanged(snapshot, *again, instant.requested, metadata));
    PARKA_TRY(CheckOutputIsOwn(target.storage(), instant.requested, metadata));
    end_step();
    PARKA_ASSIGN(completed, transaction.Commit(again, metadata));
  }

  result.completed.push_back(instant.requested);
  for (const FileGroupId& group : metadata.replaced) AddGroup(group, result);
  for (const WriteStat& stat : metadata.stats) {
    if (service.kind == Action::kCompaction) AddGroup(stat.group, result);
    ++result.files_written;
    result.bytes_written += stat.write_bytes;
  }
  return Status::OK();
}

Status ScheduleAndRun(const TableState& target, const RewriteService& service, bool executes,
                      ServiceResult& result) {
  PARKA_ASSIGN(auto locked, LockAndRollBack(target));
  PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
  PARKA_ASSIGN(std::optional<RewritePlan> plan, service.plan(target, *snapshot));
  if (!plan) return Status::OK();
  const bool clusters = service.kind == Action::kClustering;
  const Action action = clusters && !target.config().version.has_clustering_action()
                            ? Action::kReplaceCommit
                            : service.kind;

  std::unique_ptr<Transaction> transaction;
  if (executes && clusters) {
    // A failed clustering takes its plan along, which would otherwise hold writers up.
    PARKA_ASSIGN(transaction, Transaction::Begin(*locked, action, plan->content));
    result.scheduled.push_back(transaction->instant().requested);
  } else {
    PARKA_ASSIGN(const Instant instant, locked->Request(action, plan->content));
    result.scheduled.push_back(instant.requested);
    if (executes) {
      PARKA_ASSIGN(transaction, Transaction::Resume(*locked, instant));
    }
  }
  if (!transaction) {
    for (const FileGroupId& group : plan->groups) AddGroup(group, result);
    return Status::OK();
  }
  plan.reset();
  return RunTransaction(target, locked, service, *transaction, *snapshot, result);
}

}  // namespace

Result<bool> ExecutePlan(const TableState& target, const RewriteService& service,
                         const std::string& instant, bool spares_unseen, ServiceResult& result) {
  PARKA_ASSIGN(auto locked, LockAndRollBack(target));
  const Instant* plan = locked->timeline().Find(instant);
  if (plan == nullptr || plan->is_completed()) return true;
  if (spares_unseen && plan->state == State::kInflight) {
    PARKA_ASSIGN(const bool had_heartbeat, HasHeartbeat(target.storage(), instant));
    if (!had_heartbeat) return false;
  }
  PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
  PARKA_ASSIGN(const auto transaction, Transaction::Resume(*locked, *plan));
  if (!transaction) return false;
  PARKA_TRY(RunTransaction(target, locked, service, *transaction, *snapshot, result));
  return true;
}

Result<ServiceResult> RunRewriteService(const TableState& target, const RewriteService& service,
                                        ServiceStep step, bool automatic) {
  ServiceResult result{std::string(ActionName(service.kind))};
  PARKA_ASSIGN(SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_TRY(CheckWritable(*snapshot));
  for (const PendingService& pending : snapshot->pending_services()) {
    if (pending.kind != service.kind || step == ServiceStep::kScheduleOnly) continue;
    if (step == ServiceStep::kDryRun) {
      for (const PlannedSlice& slice : pending.slices) AddGroup(slice.group, result);
      continue;
    }
    const std::string& instant = pending.instant.requested;
    const bool spares_unseen = step != ServiceStep::kExecuteOnly;
    PARKA_ASSIGN(const bool done, ExecutePlan(target, service, instant, spares_unseen, result));
    if (!done && !automatic) {
      target.runtime().Warn(
          fmt::format("another process is running {} {}; if that is a Spark job that has stopped, "
                      "pass --execute-only",
                      result.service, instant));
    }
  }
  if (step == ServiceStep::kDryRun) {
    PARKA_ASSIGN(const auto plan, service.plan(target, *snapshot));
    if (!plan) return result;
    for (const FileGroupId& group : plan->groups) AddGroup(group, result);
    return result;
  }
  snapshot.reset();
  // What an old clustering plan has just written should not be rewritten at once, unasked.
  if (step == ServiceStep::kExecuteOnly || (automatic && !result.completed.empty())) return result;
  PARKA_TRY(ScheduleAndRun(target, service, step == ServiceStep::kRun, result));
  return result;
}

std::set<FileGroupId> BusyGroups(const Snapshot& snapshot) {
  std::set<FileGroupId> busy;
  for (const PendingService& service : snapshot.pending_services()) {
    for (const PlannedSlice& slice : service.slices) busy.insert(slice.group);
  }
  return busy;
}

std::string SimpleClassName(std::string_view name) {
  return std::string(name.substr(name.rfind('.') + 1));
}

Result<std::set<std::string>> PartitionsMatching(const std::vector<std::string>& partitions,
                                                 const Settings& settings, std::string_view key) {
  Result<JavaRegex> pattern = JavaRegex::Compile(settings.Text(key));
  if (!pattern.ok())
    return Usage("{} is no regular expression: {}", key, pattern.status().message());
  std::set<std::string> matching;
  for (const std::string& path : partitions) {
    PARKA_ASSIGN(const bool matches, pattern->Matches(path));
    if (matches) matching.insert(path);
  }
  return matching;
}

}  // namespace parka
