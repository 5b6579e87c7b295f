#include "engine/cluster_scan.h"

#include "expr/condition.h"
#include "job/job.h"
#include "scan/table_scan.h"

namespace parka {
namespace {

struct ScanningSlices {
  static constexpr std::string_view kName = "scanning";
  using Task = FileSlice;

  ReadOptions options;
  /// The form in which `options.where` travels.
  Json filter;
  /// Of an incremental read.
  std::optional<std::vector<std::string>> writes;
  SliceScanner scan;

  auto Fields() {
    return std::tie(options.columns, filter, options.read_optimized, options.meta, writes);
  }

  Status Bind(const JobTable& table) {
    options.where = FilterFromJson(filter);
    ReadRange range{Snapshot::Seeing(table.state.meta, table.snapshot.visibility())};
    if (writes) {
      range.writes.emplace();
      for (const std::string& time : *writes) range.writes->push_back({time});
    }
    return MakeSliceScanner(range, table.schema, table.state.merge, options).Value(&scan);
  }

  std::shared_ptr<arrow::RecordBatchReader> Scan(std::vector<FileSlice> slices) const {
    return scan(std::move(slices));
  }
};

}  // namespace

Result<ScanJob> PlanClusterScan(const TableHandle& table, const ReadOptions& options) {
  if (options.cdc) return Unsupported("change data cannot be read on an executor");
  if (options.limit) return Unsupported("a read on an executor takes no limit");
  PARKA_ASSIGN(const TableState target, table.Load());
  PARKA_ASSIGN(const ReadRange range, ResolveReadRange(target.meta, options));
  PARKA_ASSIGN(const ScanPlan plan, PlanScan(target, range, options));
  ScanJob scan{plan.output};
  if (!plan.schema) return scan;
  ScanningSlices stage{options};
  stage.filter = FilterToJson(options.where);
  if (range.writes) {
    stage.writes.emplace();
    for (const Instant& write : *range.writes) stage.writes->push_back(write.requested);
  }
  const Job job(table.runtime()->cluster);
  PARKA_ASSIGN(scan.context, job.ContextOf({target, *range.snapshot, plan.schema}, stage));

  std::vector<int64_t> weights;
  int64_t total = 0;
  for (const FileSlice& slice : plan.slices) total += weights.emplace_back(WeightOf(slice));
  size_t begin = 0;
  for (const size_t end :
       EvenShares(weights, std::max(job.parallelism(), total / job.task_bytes()))) {
    scan.tasks.push_back(
        PackMessage(ToMessage(std::span(plan.slices).subspan(begin, end - begin))));
    begin = end;
  }
  return scan;
}

}  // namespace parka
