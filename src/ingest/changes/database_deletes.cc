// A database's deletes are rows with a marker, which a transformer or the table could lose.

#include "ingest/stages.h"
#include "locate/sharded_rows.h"

namespace parka {
namespace {

Result<ArrayPtr> DeletesAmong(const arrow::RecordBatch& rows, int marker) {
  const auto operations = std::dynamic_pointer_cast<arrow::StringArray>(rows.column(marker));
  arrow::BooleanBuilder deletes;
  for (int64_t row = 0; row < rows.num_rows(); ++row)
    PARKA_TRY(deletes.Append(operations && EqualsIgnoreCase(operations->GetView(row), "d")));
  return deletes.Finish();
}

Result<RowStream> WithDeletesPurged(const RowStream& rows, int marker) {
  return Reshape(rows, [=](const BatchPtr& batch) -> Result<BatchPtr> {
    PARKA_ASSIGN(const ArrayPtr marks, DeletesAmong(*batch, marker));
    return batch->AddColumn(batch->num_columns(), kPurgeColumn, marks);
  });
}

}  // namespace

Status DeletesLost(std::string_view marker) {
  return Invalid(
      "the source has deletes, and a transformer drops the column {} that marks them; keep it, or "
      "set parka.source.deletes=skip if the transformer deals with them",
      marker);
}

std::pair<Stage, Stage> DatabaseDeleteStages(const std::string& marker) {
  // Of the current round.
  const auto has_deletes = std::make_shared<bool>();
  const auto before = [=](const RowStream& rows, Round& /*round*/) -> Result<RowStream> {
    *has_deletes = false;
    const int column = FindColumn(*rows->schema(), marker);
    return MapRows(rows, rows->schema(), [=](const BatchPtr& batch) -> Result<BatchPtr> {
      PARKA_ASSIGN(const auto marks, DeletesAmong(*batch, column));
      *has_deletes |= static_cast<const arrow::BooleanArray&>(*marks).true_count() > 0;
      return batch;
    });
  };
  const auto after = [=](const RowStream& rows, Round& round) -> Result<RowStream> {
    if (!round.takes_deletes || round.key.empty() || round.is_rehearsal) return rows;
    const int column = FindColumn(*rows->schema(), marker);
    if (column >= 0) {
      const MergeSpec& merge = round.target.merge;
      const bool knows =
          !round.snapshot || merge.custom || EqualsIgnoreCase(merge.delete_field, marker);
      return knows ? rows : WithDeletesPurged(rows, column);
    }
    if (FindColumn(*rows->schema(), "_hoodie_is_deleted") >= 0) return rows;
    round.before_commit.emplace_back(
        [=] { return *has_deletes ? DeletesLost(marker) : Status::OK(); });
    return rows;
  };
  return {before, after};
}

}  // namespace parka
