#include "timeline/rollback_plan.h"

#include "timeline/model.h"

namespace parka {
namespace {

Json InstantInfoOf(const RollbackPlan& plan) {
  return {{"commitTime", plan.target}, {"action", ActionName(plan.target_action)}};
}

Json RollbackRecord(const std::string& instant, const RollbackPlan& plan,
                    const std::map<std::string, int64_t>& command_logs, const PlanUris& uris) {
  Json partitions = Json::object();
  const auto partition_of = [&](const std::string& path) -> Json& {
    const std::string partition(ParentPath(path));
    const Json blank = {{"partitionPath", partition},
                        {"successDeleteFiles", Json::array()},
                        {"failedDeleteFiles", Json::array()},
                        {"rollbackLogFiles", Json::object()},
                        {"logFilesFromFailedCommit", Json::object()}};
    return *partitions.emplace(partition, blank).first;
  };
  for (const std::string& path : plan.files) {
    partition_of(path)["successDeleteFiles"].push_back(uris(path));
  }
  for (const auto& [path, size] : command_logs) {
    partition_of(path)["rollbackLogFiles"][uris(path)] = size;
  }
  return {{"startRollbackTime", instant},
          {"timeTakenInMillis", 0},
          {"totalFilesDeleted", std::ssize(plan.files)},
          {"commitsRollback", Json::array({plan.target})},
          {"partitionMetadata", partitions},
          {"instantsRollback", Json::array({InstantInfoOf(plan)})}};
}

}  // namespace

Result<std::string> EncodeRollbackPlan(const RollbackPlan& plan, const PlanUris& uris) {
  Json requests = Json::array();
  for (const std::string& path : plan.files) {
    requests.push_back({{"partitionPath", ParentPath(path)},
                        {"fileId", ""},
                        {"latestBaseInstant", ""},
                        {"filesToBeDeleted", Json::array({uris(path)})},
                        {"logBlocksToBeDeleted", Json::object()}});
  }
  for (const auto& log : plan.logs) {
    requests.push_back({{"partitionPath", log.group.partition},
                        {"fileId", log.group.file_id},
                        {"latestBaseInstant", log.base_instant},
                        {"filesToBeDeleted", Json::array()},
                        {"logBlocksToBeDeleted", log.log_sizes}});
  }
  return EncodeModel("RollbackPlan",
                     {{"instantToRollback", InstantInfoOf(plan)}, {"RollbackRequests", requests}});
}

Result<RollbackPlan> DecodeRollbackPlan(std::string_view content, const Storage& storage) {
  PARKA_ASSIGN(const Json record, DecodeModel(content));
  const Json& target = Child(record, "instantToRollback");
  RollbackPlan plan{TextOf(target, "commitTime"),
                    ParseAction(TextOf(target, "action")).value_or(Action::kCommit)};
  for (const Json& request : Child(record, "RollbackRequests")) {
    for (const std::string& uri : TextsOf(Child(request, "filesToBeDeleted"))) {
      if (auto path = storage.RelativePath(uri)) plan.files.push_back(*std::move(path));
    }
    const Json& logs = Child(request, "logBlocksToBeDeleted");
    if (logs.empty()) continue;
    auto& log = plan.logs.emplace_back(
        FileGroupId{TextOf(request, "partitionPath"), TextOf(request, "fileId")},
        TextOf(request, "latestBaseInstant"));
    for (const auto& entry : logs.items()) log.log_sizes[entry.key()] = NumberOf(logs, entry.key());
  }
  return plan;
}

Result<std::string> EncodeRollbackMetadata(const std::string& instant, const RollbackPlan& plan,
                                           const std::map<std::string, int64_t>& command_logs,
                                           const PlanUris& uris) {
  return EncodeModel("RollbackMetadata", RollbackRecord(instant, plan, command_logs, uris));
}

Result<std::string> EncodeRestorePlan(const std::string& savepoint,
                                      const std::vector<RollbackPlan>& undone) {
  Json instants = Json::array();
  for (const RollbackPlan& plan : undone) instants.push_back(InstantInfoOf(plan));
  return EncodeModel("RestorePlan", {{"instantsToRollback", instants},
                                     {"savepointToRestoreTimestamp", savepoint}});
}

Result<RestorePlan> DecodeRestorePlan(std::string_view content) {
  PARKA_ASSIGN(const Json record, DecodeModel(content));
  RestorePlan plan{TextOf(record, "savepointToRestoreTimestamp")};
  for (const Json& instant : Child(record, "instantsToRollback")) {
    plan.writes.push_back(TextOf(instant, "commitTime"));
  }
  return plan;
}

Result<std::string> EncodeRestoreMetadata(
    const std::string& instant, const std::vector<RollbackPlan>& undone,
    const std::vector<std::map<std::string, int64_t>>& command_logs, const PlanUris& uris) {
  Json record = {{"startRestoreTime", instant},
                 {"timeTakenInMillis", 0},
                 {"instantsToRollback", Json::array()},
                 {"hoodieRestoreMetadata", Json::object()},
                 {"restoreInstantInfo", Json::array()}};
  for (size_t i = 0; i < undone.size(); ++i) {
    record["instantsToRollback"].push_back(undone[i].target);
    record["hoodieRestoreMetadata"][undone[i].target].push_back(
        RollbackRecord(instant, undone[i], command_logs[i], uris));
    record["restoreInstantInfo"].push_back(InstantInfoOf(undone[i]));
  }
  return EncodeModel("RestoreMetadata", record);
}

}  // namespace parka
