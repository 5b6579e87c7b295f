// CALL.

#include <array>
#include <ranges>

#include "parka/table.h"
#include "sql/session/arrow_bridge.h"
#include "sql/statements/statements.h"

namespace parka::sql {
namespace {

struct Invocation {
  OpenedTable opened;
  Table table;
  StringMap args;

  std::string Arg(std::string_view name) const { return Lookup(args, name); }

  Rows Limited(std::string_view columns, Listing rows, int64_t usual) const {
    const int64_t limit = args.contains("limit") ? ParseInt(Arg("limit")).value_or(-1) : usual;
    if (limit < 0) Must(Invalid("limit is a whole number, 0 or more"));
    rows.resize(std::min(std::ssize(rows), limit));
    return Must(ToRows(columns, rows));
  }

  /// Newest first.
  std::vector<InstantInfo> Instants(std::string_view actions, bool with_history = false) const {
    std::vector<InstantInfo> instants = Must(table.Timeline(with_history));
    std::erase_if(instants, [&](const InstantInfo& instant) {
      return std::ranges::count(SplitList(actions), instant.action) == 0;
    });
    std::ranges::reverse(instants);
    return instants;
  }

  /// The argument, or else the newest completed instant of these actions.
  std::string InstantOr(std::string_view name, std::string_view actions) const {
    if (!Arg(name).empty()) return Arg(name);
    for (const InstantInfo& instant : Instants(actions)) {
      if (!instant.completed.empty()) return instant.requested;
    }
    throw Failure(Invalid("the table has no completed {}", SplitList(actions)[0]), {});
  }
};

constexpr std::string_view kWriteActions = "commit, deltacommit, replacecommit";

Cell ActionOf(const Instant& write) {
  return std::string(ActionName(CompletedAction(write.action)));
}

ServiceStep StepOf(const Invocation& call) {
  const std::string op = ToLower(call.Arg("op"));
  if (op == "schedule") return ServiceStep::kScheduleOnly;
  if (op == "execute") return ServiceStep::kExecuteOnly;
  if (!op.empty() && op != "run" && op != "scheduleandexecute")
    Must(Invalid("op is schedule, execute or run, not '{}'", op));
  return ServiceStep::kRun;
}

Rows PlanRows(const ServiceResult& result, std::string_view columns) {
  std::set<std::string> instants(result.scheduled.begin(), result.scheduled.end());
  instants.insert(result.completed.begin(), result.completed.end());
  Listing rows;
  for (const std::string& instant : instants) {
    rows.push_back({instant, instants.size() == 1 ? Cell(std::ssize(result.items)) : Cell(),
                    std::ranges::count(result.completed, instant) > 0 ? "COMPLETED" : "REQUESTED"});
  }
  return Must(ToRows(columns, rows));
}

Rows Succeeded(const Result<ServiceResult>& result, std::string_view column) {
  Must(result);
  return Must(ToRows(fmt::format("{}_result?", column), {{true}}));
}

Rows CallCompaction(const Invocation& call) {
  return PlanRows(Must(call.table.Compact(StepOf(call))), "timestamp, operation_size#, state");
}

Rows CallClustering(const Invocation& call) {
  const ClusterOptions options{SplitList(call.Arg("order")), call.Arg("order_strategy")};
  return PlanRows(Must(call.table.Cluster(options, StepOf(call))),
                  "timestamp, input_group_size#, state");
}

Rows CallClean(const Invocation& call) {
  const bool schedules = !EqualsIgnoreCase(call.Arg("schedule_in_line"), "false");
  const ServiceResult result =
      Must(call.table.Clean(schedules ? ServiceStep::kRun : ServiceStep::kExecuteOnly));
  Listing rows;
  if (!result.completed.empty())
    rows.push_back({result.completed.back(), std::ssize(result.items)});
  return Must(ToRows("start_clean_time, total_files_deleted#", rows));
}

Rows CallArchive(const Invocation& call) {
  Must(call.table.Archive());
  return Must(ToRows("result#", {{int64_t{0}}}));
}

Rows CallCreateSavepoint(const Invocation& call) {
  return Succeeded(call.table.Savepoint(call.InstantOr("commit_time", kWriteActions)),
                   "create_savepoint");
}

Rows CallDeleteSavepoint(const Invocation& call) {
  return Succeeded(call.table.ReleaseSavepoint(call.InstantOr("instant_time", "savepoint")),
                   "delete_savepoint");
}

Rows CallRestore(const Invocation& call) {
  return Succeeded(call.table.Restore(call.InstantOr("instant_time", "savepoint")),
                   "rollback_savepoint");
}

Rows CallRollback(const Invocation& call) {
  if (call.Arg("instant_time").empty()) Must(Invalid("rollback_to_instant needs instant_time"));
  return Succeeded(call.table.Rollback(call.Arg("instant_time")), "rollback");
}

Rows CallShowSavepoints(const Invocation& call) {
  Listing rows;
  for (const InstantInfo& instant : call.Instants("savepoint")) rows.push_back({instant.requested});
  return Must(ToRows("savepoint_time", rows));
}

Rows ShowPlans(const Invocation& call, std::string_view pending_action,
               std::string_view operation) {
  const MetaClient& meta = *call.opened.target.meta;
  Listing rows;
  for (const PendingService& service : Must(meta.PendingServices(Must(meta.LoadTimeline())))) {
    if (ActionName(service.kind) == pending_action)
      rows.push_back({service.instant.requested, ToUpper(StateName(service.instant.state))});
  }
  for (const InstantInfo& instant : call.Instants(kWriteActions)) {
    if (instant.operation == operation) rows.push_back({instant.requested, "COMPLETED"});
  }
  std::ranges::sort(rows, std::greater());
  return call.Limited("timestamp, state", std::move(rows), 20);
}

Rows ShowCommits(const Invocation& call, bool archived) {
  const SnapshotPtr snapshot = Must(Snapshot::Latest(call.opened.target.meta));
  Listing rows;
  for (const Instant& write :
       std::views::reverse(archived ? *Must(snapshot->History()) : snapshot->writes())) {
    const std::string end = call.Arg("end_ts");
    if (!write.is_write() || write.requested < call.Arg("start_ts") ||
        (!end.empty() && write.requested > end))
      continue;
    int64_t bytes = 0;
    int64_t added = 0;
    int64_t written = 0;
    int64_t updated = 0;
    std::set<std::string> partitions;
    const CommitMetadataPtr commit = Must(snapshot->meta().Commit(write));
    for (const WriteStat& stat : commit->stats) {
      bytes += stat.write_bytes;
      added += stat.prev_commit == "null" ? 1 : 0;
      written += stat.writes;
      updated += stat.updates;
      partitions.insert(stat.group.partition);
    }
    rows.push_back({write.requested, write.completed, ActionOf(write), bytes, added,
                    std::ssize(commit->stats) - added, std::ssize(partitions), written, updated,
                    int64_t{0}});
  }
  return call.Limited(
      "commit_time, state_transition_time, action, total_bytes_written#, total_files_added#, "
      "total_files_updated#, total_partitions_written#, total_records_written#, "
      "total_update_records_written#, total_errors#",
      std::move(rows), 10);
}

Rows CallShowCommitFiles(const Invocation& call) {
  const SnapshotPtr snapshot = Must(Snapshot::Latest(call.opened.target.meta));
  Listing rows;
  for (size_t i = snapshot->writes().size(); i-- > 0;) {
    const Instant& write = snapshot->writes()[i];
    for (const WriteStat& stat : snapshot->commits()[i]->stats) {
      rows.push_back({write.requested, write.completed, ActionOf(write), stat.group.partition,
                      stat.group.file_id, stat.prev_commit, stat.writes, stat.inserts, stat.deletes,
                      stat.updates, stat.write_bytes});
    }
  }
  return call.Limited(
      "commit_time, state_transition_time, action, partition, file_id, previous_commit, "
      "num_writes#, num_inserts#, num_deletes#, num_update_writes#, total_bytes_written#",
      std::move(rows), 10);
}

Rows CallShowExtraMetadata(const Invocation& call) {
  const SnapshotPtr snapshot = Must(Snapshot::Latest(call.opened.target.meta));
  const std::string instant = call.InstantOr("instant_time", kWriteActions);
  const auto write = std::ranges::find(snapshot->writes(), instant, &Instant::requested);
  if (write == snapshot->writes().end())
    Must(NotFound("the active timeline has no completed write {}", instant));
  Listing rows;
  for (const auto& [key, value] : snapshot->commits()[write - snapshot->writes().begin()]->extra) {
    if (call.Arg("metadata_key").empty() || key == call.Arg("metadata_key")) {
      rows.push_back({instant, ActionOf(*write), key, value});
    }
  }
  return call.Limited("instant_time, action, metadata_key, metadata_value", std::move(rows), 100);
}

Rows CallShowProperties(const Invocation& call) {
  Listing rows;
  for (const auto& [key, value] : call.opened.target.config().properties)
    rows.push_back({key, value});
  return call.Limited("key, value", std::move(rows), 10);
}

Cell CellOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }
Cell CellOrNull(std::optional<int64_t> number) { return number ? Cell(*number) : Cell(); }

Rows CallShowJobs(const Invocation& call) {
  const std::optional<int64_t> run = ParseInt(call.Arg("run"));
  if (!run && call.args.contains("run")) Must(Invalid("run is a whole number"));
  Listing rows;
  for (const JobInfo& job : Must(call.table.Jobs(call.Arg("job"), run)))
    rows.push_back({job.job, job.run, CellOrNull(job.instant), CellOrNull(job.watermark)});
  return Must(ToRows("job, run#, commit_time, watermark", rows));
}

Rows CallShowCommit(const Invocation& call) {
  const CommitInfo commit = Must(
      call.table.Show(call.args.contains("instant_time") ? call.Arg("instant_time") : "latest"));
  const auto joined = [](const Names& items) {
    return CellOrNull(fmt::format("{}", fmt::join(items, "; ")));
  };
  return Must(ToRows(
      "commit_time, state_transition_time, action, operation, writer, statement, job, run#, "
      "watermark, inserted#, updated#, deleted#, schema_changes, source, position, details",
      {{commit.instant, CellOrNull(commit.completed), commit.action, CellOrNull(commit.operation),
        CellOrNull(commit.writer), CellOrNull(commit.statement), CellOrNull(commit.job),
        CellOrNull(commit.run), CellOrNull(commit.watermark), commit.inserted, commit.updated,
        CellOrNull(commit.deleted), joined(commit.schema_changes), CellOrNull(commit.source),
        CellOrNull(commit.position), joined(commit.details)}}));
}

struct Procedure {
  std::string_view name;
  /// In Hudi's order. A parameter that ends in "!" is refused, and "a=b" stands for the setting b.
  std::string_view parameters;
  Rows (*run)(const Invocation&);
};

constexpr auto kProcedures = std::to_array<Procedure>({
    {"run_compaction", "op, table, path, timestamp!, options, instants!, limit!", CallCompaction},
    {"run_clustering",
     "table, path, predicate!, order, show_involved_partition!, op, order_strategy, options, "
     "instants!, selected_partitions=hoodie.clustering.plan.strategy.partition.selected, "
     "partition_regex_pattern=hoodie.clustering.plan.strategy.partition.regex.pattern, limit!",
     CallClustering},
    {"run_clean",
     "table, skip_locking, schedule_in_line, clean_policy=hoodie.clean.policy, "
     "retain_commits=hoodie.clean.commits.retained, hours_retained=hoodie.clean.hours.retained, "
     "file_versions_retained=hoodie.clean.fileversions.retained, trigger_strategy!, "
     "trigger_max_commits!, options, path",
     CallClean},
    {"archive_commits",
     "table, path, min_commits=hoodie.keep.min.commits, max_commits=hoodie.keep.max.commits, "
     "retain_commits=hoodie.clean.commits.retained, enable_metadata, options",
     CallArchive},
    {"create_savepoint", "table, commit_time, user, comments, path", CallCreateSavepoint},
    {"delete_savepoint", "table, instant_time, path", CallDeleteSavepoint},
    {"rollback_to_savepoint", "table, instant_time, path", CallRestore},
    {"rollback_to_instant", "table, instant_time, path", CallRollback},
    {"show_savepoints", "table, path", CallShowSavepoints},
    {"show_compaction", "table, path, limit",
     [](const Invocation& call) { return ShowPlans(call, "compaction", "COMPACT"); }},
    {"show_clustering", "table, path, limit",
     [](const Invocation& call) { return ShowPlans(call, "clustering", "CLUSTER"); }},
    {"show_commits", "table, limit, path",
     [](const Invocation& call) { return ShowCommits(call, false); }},
    {"show_archived_commits", "table, limit, start_ts, end_ts, path",
     [](const Invocation& call) { return ShowCommits(call, true); }},
    {"show_commits_metadata", "table, limit, path", CallShowCommitFiles},
    {"show_commit_extra_metadata", "table, limit, instant_time, metadata_key, path",
     CallShowExtraMetadata},
    {"show_commit", "table, instant_time, path", CallShowCommit},
    {"show_jobs", "table, job, run, path", CallShowJobs},
    {"show_table_properties", "table, path, limit", CallShowProperties},
});

}  // namespace

void Execute(const Call& call, Execution& run) {
  const std::string name = ToLower(call.procedure.parts.back());
  const auto* procedure = std::ranges::find(kProcedures, name, &Procedure::name);
  if (procedure == kProcedures.end())
    Refuse(call.procedure.at, fmt::format("the procedure {}", name));
  const Names parameters = SplitList(procedure->parameters);
  const auto name_of = [](const std::string& parameter) {
    return parameter.substr(0, parameter.find_first_of("!="));
  };
  Evaluation evaluation(run.session);
  StringMap args;
  StringMap settings;
  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const auto& [label, expr] = call.arguments[i];
    const auto parameter = label.parts.empty()
                               ? parameters.begin() + std::min(i, parameters.size())
                               : std::ranges::find(parameters, ToLower(label.text()), name_of);
    if (parameter == parameters.end()) Fail(label.at, "{} has no such parameter", name);
    const auto value = evaluation.translator().Evaluate(*expr);
    if (!value) continue;
    if (parameter->ends_with('!'))
      Refuse(label.at, fmt::format("the parameter {} of {}", name_of(*parameter), name));
    if (!args.emplace(name_of(*parameter), *value).second)
      Fail(label.at, "{} is given twice", name_of(*parameter));
    if (const size_t at = parameter->find('='); at != std::string::npos)
      settings[parameter->substr(at + 1)] = *value;
  }
  for (const std::string& option : SplitList(Lookup(args, "options"))) {
    const size_t at = option.find('=');
    if (at == std::string::npos) Fail(call.procedure.at, "options is a list such as 'a=1,b=2'");
    settings.emplace(Trim(option.substr(0, at)), option.substr(at + 1));
  }
  const Position at = call.procedure.at;
  const Name table = args.contains("path") && !args.contains("table")
                         ? Name{{"hudi", args["path"]}, at}
                         : TableNamedBy(Lookup(args, "table"), at);
  const OpenedTable opened =
      run.session.OpenForWriting(run.session.warehouse().Get(table), settings);
  run.result.rows = procedure->run({opened, opened.handle->AsTable(), std::move(args)});
}

}  // namespace parka::sql
