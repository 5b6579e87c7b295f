#include "txn/rollback_planner.h"

#include <set>

#include "metadata_write/index_undo.h"
#include "timeline/markers.h"

namespace parka {
namespace {

Result<std::set<std::string>> LogsOfOtherPlans(const TableState& target, const Timeline& timeline,
                                               const std::map<std::string, RollbackPlan*>& undone) {
  std::set<std::string> paths;
  if (!target.config().version.names_logs_by_slice()) return paths;
  PARKA_ASSIGN(const auto services, target.meta->PendingServices(timeline));
  for (const PendingService& service : services) {
    if (undone.contains(service.instant.requested)) continue;
    for (const PlannedSlice& slice : service.slices) {
      for (const std::string& log : slice.log_files)
        paths.insert(JoinPath(slice.group.partition, log));
    }
  }
  return paths;
}

void RequestRollbackBlock(RollbackPlan& plan, const FileGroupId& group, const DataFileName& name,
                          const FileInfo& file) {
  auto request = std::ranges::find_if(plan.logs, [&](const RollbackPlan::LogRequest& other) {
    return other.group == group && other.base_instant == name.instant;
  });
  if (request == plan.logs.end()) request = plan.logs.insert(request, {group, name.instant});
  request->log_sizes[file.name] = file.size;
}

}  // namespace

Result<std::vector<RollbackPlan>> PlanRollbacks(const TableState& target, const Timeline& timeline,
                                                const std::vector<Instant>& writes,
                                                const PartitionListing& listing,
                                                const std::set<std::string>& announced) {
  std::vector<RollbackPlan> plans(writes.size());
  std::map<std::string, RollbackPlan*> undone;
  for (size_t i = 0; i < writes.size(); ++i) {
    const Instant& write = writes[i];
    plans[i] = {write.requested,
                write.is_completed() ? CompletedAction(write.action) : write.action};
    undone[write.requested] = &plans[i];
  }
  // A completed write may be from before an upgrade, which leaves none pending.
  const bool looks_into_logs = target.config().version.names_logs_by_slice() ||
                               (target.config().may_name_logs_by_slice() &&
                                std::ranges::any_of(writes, &Instant::is_completed));
  PARKA_ASSIGN(const auto pinned, LogsOfOtherPlans(target, timeline, undone));
  for (const auto& [partition, files] : listing) {
    for (const FileInfo& file : files) {
      const auto name = file.is_folder ? std::nullopt : ParseDataFileName(file.name);
      if (!name) continue;
      const std::string path = JoinPath(partition, file.name);
      if (const auto plan = undone.find(name->instant); plan != undone.end()) {
        plan->second->files.push_back(path);
        continue;
      }
      if (!looks_into_logs || name->kind != DataFileName::Kind::kLog) continue;
      PARKA_ASSIGN(const auto blocks, BlocksOfLog(target.storage(), path, file.size));
      std::set<std::string> writers;
      for (const LogBlock& block : blocks) writers.emplace(block.header(LogHeader::kInstantTime));
      writers.erase("");
      if (writers.empty() && announced.contains(path)) writers.insert(writes[0].requested);
      const bool is_shared = std::erase_if(writers, [&](const std::string& time) {
                               return !undone.contains(time);
                             }) > 0;
      if (writers.empty()) continue;
      if (!is_shared && !pinned.contains(path)) {
        undone.at(*writers.begin())->files.push_back(path);
        continue;
      }
      for (const std::string& writer : writers) {
        RequestRollbackBlock(*undone.at(writer), {partition, name->file_id}, *name, file);
      }
    }
  }
  return plans;
}

Result<RollbackPlan> PlanRollbackOfPending(const TableState& target, const Timeline& timeline,
                                           const Instant& write) {
  Storage& storage = target.storage();
  PARKA_ASSIGN(const std::vector<Marker> markers, ReadMarkers(storage, write.requested));
  std::set<std::string> announced;
  std::set<FileGroupId> groups;
  PartitionListing listing;
  for (const Marker& marker : markers) {
    const auto name = ParseDataFileName(BaseName(marker.path));
    if (!name) continue;
    announced.insert(marker.path);
    const std::string partition(ParentPath(marker.path));
    groups.insert({partition, name->file_id});
    listing[partition];
  }
  for (auto& [partition, files] : listing) {
    PARKA_ASSIGN(files, storage.List(partition));
    std::erase_if(files, [&](const FileInfo& file) {
      const auto name = ParseDataFileName(file.name);
      return !name || !groups.contains({partition, name->file_id});
    });
  }
  if (markers.empty() && write.state == State::kInflight) {
    PARKA_ASSIGN(listing, ListPartitions(storage, target.runtime()));
  }
  PARKA_ASSIGN(auto plans, PlanRollbacks(target, timeline, {write}, listing, announced));
  RollbackPlan& plan = plans[0];
  // A writer that was only stalled may still create these. Archival deletes the plan's files again.
  const std::set<std::string> found(plan.files.begin(), plan.files.end());
  for (const std::string& path : announced) {
    const bool is_own = ParseDataFileName(BaseName(path))->instant == write.requested;
    const auto& files = listing[std::string(ParentPath(path))];
    const bool exists = std::ranges::find(files, BaseName(path), &FileInfo::name) != files.end();
    if (!found.contains(path) && (is_own || !exists)) plan.files.push_back(path);
  }
  return std::move(plan);
}

}  // namespace parka
