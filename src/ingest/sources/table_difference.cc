#include "ingest/sources/table_difference.h"

#include "scan/table_scan.h"

namespace parka {
namespace {

struct TouchedSlices {
  SliceScanner scan;
  std::map<std::string, std::vector<FileSlice>> by_partition;
};

Result<TouchedSlices> FindTouchedSlices(const TableState& table, const SnapshotPtr& snapshot,
                                        const TableDifference& difference,
                                        const ReadOptions& options) {
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*difference.after));
  PARKA_ASSIGN(ScanPlan plan, PlanScan(table, {snapshot}, {}));
  TouchedSlices touched;
  PARKA_ASSIGN(touched.scan, MakeSliceScanner({snapshot}, schema, table.merge, options));
  for (FileSlice& slice : plan.slices) {
    if (difference.groups.contains(slice.group))
      touched.by_partition[slice.group.partition].push_back(std::move(slice));
  }
  return touched;
}

}  // namespace

Result<RowStream> LostRows(const TableState& table, const TableDifference& difference) {
  const RuntimePtr& runtime = table.meta->shared_runtime();
  const ReadOptions keys{.columns = {std::string(kMetaColumnNames[kCommitTime]),
                                     std::string(kMetaColumnNames[kRecordKey])}};
  PARKA_ASSIGN(const TouchedSlices before,
               FindTouchedSlices(table, difference.before, difference, {.meta = true}));
  PARKA_ASSIGN(TouchedSlices after, FindTouchedSlices(table, difference.after, difference, keys));
  const auto lost = std::make_shared<RowBuffer>(runtime, before.scan({})->schema());
  const auto is_sought = [&](const BatchPtr& rows) {
    return RowsWhere(rows, [&, &times = StringsOf(*rows, 0)](int64_t row) {
      return difference.replacing.contains(times.GetView(row)) == difference.only_replaced;
    });
  };
  const auto keys_of = [](const arrow::RecordBatch& rows) {
    return rows.GetColumnByName(std::string(kMetaColumnNames[kRecordKey]));
  };
  // Clustering moves rows between file groups, so a whole partition is compared by key.
  for (const auto& [partition, slices] : before.by_partition) {
    const RowStream later = after.scan(after.by_partition[partition]);
    PARKA_ASSIGN(const auto rows,
                 MatchRows(before.scan(slices), difference.only_replaced,
                           MapRows(later, later->schema(), is_sought), keys_of, runtime));
    PARKA_TRY(lost->AddAll(*rows->Read(true)));
  }
  return lost->Drain();
}

}  // namespace parka
