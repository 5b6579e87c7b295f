#include "metadata_write/indexing_stage.h"

namespace parka {

void IndexingFiles::Report::Widen(const std::string& index, const std::string& partition,
                                  std::vector<ColumnStats> stats) {
  std::vector<ColumnStats>& own = bounds[index][partition];
  for (size_t i = 0; i < own.size(); ++i) parka::Widen(own[i], stats[i]);
  if (own.empty()) own = std::move(stats);
}

int64_t IndexingFiles::Weight(const Task& task) {
  return WeightOf(task.after.value_or(FileSlice())) + (task.before ? WeightOf(*task.before) : 0);
}

Status IndexingFiles::Bind(const JobTable& table) {
  if (std::exchange(runtime, table.state.meta->shared_runtime())) return Status::OK();
  for (const auto& [name, own] : zones) {
    PARKA_ASSIGN(
        expressions.emplace_back(),
        ExpressionIndex::Make(table.snapshot, table.schema, name, catalog.DefinitionOf(name)));
    PARKA_TRY(expressions.back().TakeZones(own));
  }
  PARKA_ASSIGN(files, FileIndexer::Make(table.snapshot, table.schema, column_stats));
  return RowIndexer::Make(table.state, table.snapshot, table.schema, catalog).Value(&rows);
}

Result<IndexingFiles::Report> IndexingFiles::Run(std::span<const Task> tasks) const {
  IndexChanges on_worker(routes, records);
  IndexChanges& out = changes != nullptr ? *changes : on_worker;
  Report report;
  std::mutex mutex;
  const auto widen = [&](const std::string& index, const IndexedFile& file, auto stats) {
    const std::lock_guard lock(mutex);
    if (stats.ok() && !stats->empty() && catalog.ready.contains(index)) {
      report.Widen(index, file.group.partition, std::move(*stats));
    }
    return stats.status();
  };
  PARKA_TRY(runtime->RunStage(std::string(kName), tasks.size(), [&](size_t i) {
    const auto& [new_files, before, after, instant_ms] = tasks[i];
    for (const IndexedFile& file : new_files) {
      PARKA_TRY(widen(kPartitionStatsIndex, file, files.Index(file, catalog.ready, out)));
      for (const ExpressionIndex& index : expressions)
        PARKA_TRY(widen(index.name(), file, index.Index(file, out)));
    }
    if (!before && !after) return Status::OK();
    PARKA_ASSIGN(const bool is_unique, rows.Index(before ? &*before : nullptr,
                                                  after ? &*after : nullptr, instant_ms, out));
    const std::lock_guard lock(mutex);
    report.repeats_keys |= !is_unique;
    return Status::OK();
  }));
  PARKA_TRY(on_worker.Finish());
  return report;
}

Result<IndexingFiles::Report> IndexingFiles::RunAll(const JobTable& table,
                                                    std::span<const Task> tasks) {
  if (!changes->job().is_local()) {
    for (const std::string& index : catalog.ready) {
      const bool is_scoped = index == kRecordIndex && catalog.has_partitioned_record_index();
      if (!is_scoped) PARKA_TRY(changes->Touch(index));
      for (size_t i = 0; is_scoped && i < tasks.size(); ++i) {
        const auto& slice = tasks[i].after ? tasks[i].after : tasks[i].before;
        if (slice) PARKA_TRY(changes->Touch(index, &slice->group.partition));
      }
    }
    for (const ExpressionIndex& index : expressions) zones[index.name()] = index.zones();
    routes = changes->routes();
    records = changes->records();
  }
  PARKA_ASSIGN(auto reports, changes->job().Run(table, *this, tasks));
  Report all;
  for (Report& report : reports) {
    all.repeats_keys |= report.repeats_keys;
    for (auto& [index, bounds] : report.bounds) {
      for (auto& [partition, stats] : bounds) all.Widen(index, partition, std::move(stats));
    }
  }
  return all;
}

}  // namespace parka
