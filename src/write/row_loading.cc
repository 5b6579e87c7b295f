#include "write/row_loading.h"

#include <arrow/api.h>

namespace parka {
namespace {

constexpr int64_t kMaxBufferedBatchRows = 1 << 17;
// Joining such a batch to others would cost a copy, and save little.
constexpr int64_t kRowsWorthAGroup = 1 << 15;

Status LocateRowError(const Status& status, int64_t first_row, const WriteOptions& options) {
  const auto row = RowOf(status);
  if (!row) return status;
  const int64_t at = first_row + *row;
  return Invalid("{}, {}",
                 options.describe_row ? options.describe_row(at) : fmt::format("row {}", at + 1),
                 status.message());
}

// Appends the prepared rows to `parts`, without those that the request takes as rejects.
Status PrepareRows(const RowPreparer& preparer, const RowChecks& checks, const BatchPtr& input,
                   int64_t first_row, const WriteRequest& request, PartitionIds& ids,
                   std::vector<BatchPtr>& parts) {
  auto part = preparer.Prepare(*input, ids);
  if (const Status fault = checks.Check(part); !fault.ok()) part = fault;
  if (!request.reject || !RowOf(part.status())) {
    PARKA_TRY(LocateRowError(part.status(), first_row, request.options));
    parts.push_back(*std::move(part));
    return Status::OK();
  }
  if (input->num_rows() == 1) return request.reject(*input, first_row, part.status().message());
  const int64_t half = input->num_rows() / 2;
  PARKA_TRY(PrepareRows(preparer, checks, input->Slice(0, half), first_row, request, ids, parts));
  return PrepareRows(preparer, checks, input->Slice(half), first_row + half, request, ids, parts);
}

}  // namespace

Status LoadingRows::Bind(const JobTable& table) {
  meta = table.state.meta;
  return MergeRule::Bind(table.state.merge, table.schema->arrow).Value(&rule);
}

Result<LoadingRows::Report> LoadingRows::Run(std::span<const Task> files) const {
  PartitionIds ids(known_paths);
  Report report;
  for (const Task& file : files) {
    PARKA_ASSIGN(const auto rows, file.Open(meta->storage()));
    PARKA_ASSIGN(const RowPreparer preparer,
                 RowPreparer::Make(rows->schema(), rule, meta->config().keys, deletes));
    if (preparer.knows_partitions() != knows_partitions ||
        preparer.row_schema()->num_fields() != width) {
      return Invalid("the parts of the input differ in their columns");
    }
    const auto feed = [&](const BatchVisitor& visit) {
      for (const Result<BatchPtr>& batch : *rows) {
        PARKA_TRY(batch.ok() ? visit(*batch) : batch.status());
      }
      return Status::OK();
    };
    PARKA_ASSIGN(Report loaded, Load(preparer, feed, file.first_row, {}, ids));
    AddTo(report, loaded);
  }
  for (const auto& [path, id] : ids.All()) {
    if (!known_paths.contains(path)) report.paths.insert(path);
  }
  return report;
}

Result<LoadingRows::Report> LoadingRows::Load(
    const RowPreparer& preparer, const std::function<Status(const BatchVisitor&)>& feed,
    int64_t first_row, const WriteRequest& request, PartitionIds& ids) const {
  const auto store = [&](int64_t order, const std::vector<BatchPtr>& group, Report& report) {
    std::vector<BatchPtr> parts;
    for (const BatchPtr& input : group) {
      PARKA_TRY(
          PrepareRows(preparer, checks, input, order + report.size.rows, request, ids, parts));
      report.size.rows += input->num_rows();
    }
    if (parts.empty()) return Status::OK();
    PARKA_ASSIGN(const BatchPtr rows, ConcatRows(preparer.row_schema(), parts));
    PARKA_ASSIGN(report.found, checks.Survey(*rows));
    if (loader != nullptr) return loader->Add(order, rows);
    if (sharded.rows) return sharded.Add(order, rows);
    if (!buffered) {
      report.size.bytes = ByteSize(*rows);
      return Status::OK();
    }
    PARKA_ASSIGN(auto partitions, PartitionsToAppend(*rule, *rows));
    report.marked_deleted = std::ranges::count(partitions, -1);
    return placement.Scatter(order, rows, std::move(partitions), *buffered);
  };

  const Runtime& runtime = meta->runtime();
  Report total;
  std::vector<std::pair<int64_t, std::vector<BatchPtr>>> waiting;
  const auto drain = [&] {
    const auto groups = std::exchange(waiting, {});
    std::vector<Report> reports(groups.size());
    PARKA_TRY(runtime.RunStage("", groups.size(), [&](size_t i) {
      return store(groups[i].first, groups[i].second, reports[i]);
    }));
    for (const Report& report : reports) AddTo(total, report);
    if (runtime.on_progress) runtime.on_progress(std::string(kName), total.size.rows, 0);
    return Status::OK();
  };
  Rebatcher batches(runtime.memory->task_bytes() / 2, kMaxBufferedBatchRows,
                    [&](const std::vector<BatchPtr>& group) {
                      waiting.emplace_back(first_row, group);
                      for (const BatchPtr& batch : group) first_row += batch->num_rows();
                      const bool full = std::ssize(waiting) >= runtime.executor->threads();
                      return full ? drain() : Status::OK();
                    });
  PARKA_TRY(feed([&](const BatchPtr& batch) {
    if (batch->num_rows() < kRowsWorthAGroup) return batches.Add(batch);
    PARKA_TRY(batches.Flush());
    PARKA_TRY(batches.Add(batch));
    return batches.Flush();
  }));
  PARKA_TRY(batches.Flush());
  PARKA_TRY(drain());
  return total;
}

}  // namespace parka
