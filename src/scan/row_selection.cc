#include "scan/row_selection.h"

#include <arrow/api.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "types/field_path.h"

namespace parka {

void AddRange(RowRange range, std::vector<RowRange>& ranges) {
  if (ranges.empty() || ranges.back().end < range.begin) ranges.push_back(range);
  ranges.back().end = range.end;
}

Result<std::vector<RowRange>> RowsInMatchingPages(
    const ParquetReader& file, int row_group, const arrow::Schema& schema,
    const std::function<bool(const BoundsOf&)>& may_match) {
  using Pages = std::vector<ParquetReader::BoundedRows>;
  const int64_t rows = file.rows(row_group);
  const Pages unknown = {{.end = rows}};
  std::map<std::string, Pages> columns;
  Status status;
  std::vector<RowRange> ranges;
  // An answer holds until the first of the pages that it rests on ends.
  for (RowRange step{0, rows}; step.begin < rows; step = {step.end, rows}) {
    const bool matches = may_match([&](const std::string& path) {
      const auto [entry, is_new] = columns.try_emplace(path, unknown);
      if (is_new && status.ok()) {
        const auto field = ResolveField(schema, SplitList(path, '.'));
        if (field.ok())
          status = file.BoundsByPage(row_group, path, field->type).Value(&entry->second);
      }
      const auto page =
          std::ranges::upper_bound(entry->second, step.begin, {}, &ParquetReader::BoundedRows::end);
      step.end = std::min(step.end, page->end);
      return page->bounds;
    });
    PARKA_TRY(status);
    if (matches) AddRange(step, ranges);
  }
  return ranges;
}

Result<std::vector<RowRange>> RowsThatPass(const SliceContext& context, const ParquetReader& file,
                                           int row_group, const std::vector<RowRange>& ranges,
                                           const Predicate& predicate) {
  arrow::FieldVector tested;
  for (const std::string& name : predicate.columns()) {
    tested.push_back(context.payload()->GetFieldByName(name));
  }
  std::vector<RowRange> passed;
  auto range = ranges.begin();
  int64_t next = range->begin;
  const auto test = [&](const BatchPtr& batch) {
    std::vector<int64_t> rows(batch->num_rows());
    for (int64_t& row : rows) {
      if (next == range->end) next = (++range)->begin;
      row = next++;
    }
    const int column = batch->num_columns();
    PARKA_ASSIGN(BatchPtr numbered, batch->AddColumn(column, "#row", ToArray(std::move(rows))));
    PARKA_ASSIGN(numbered, predicate.Filter(numbered));
    for (const int64_t row : ValuesOf<int64_t>(*numbered, column)) AddRange({row, row + 1}, passed);
    return Status::OK();
  };
  PARKA_TRY(ReadRanges(context, file, row_group, arrow::schema(std::move(tested)), ranges, test));
  return passed;
}

Status ReadRanges(const SliceContext& context, const ParquetReader& file, int row_group,
                  const SchemaPtr& columns, const std::vector<RowRange>& ranges,
                  const BatchVisitor& visit) {
  PARKA_ASSIGN(const auto selection, context.Select(file, columns));
  auto limits = file.LimitsFor(row_group, selection, context.task_bytes(),
                               context.storage().traits().has_slow_requests);
  limits.ranges = ranges;
  return file.Read(row_group, selection, limits, [&](const BatchPtr& batch) {
    PARKA_TRY(context.runtime()->CheckStop());
    return visit(batch);
  });
}

}  // namespace parka
