#include "services/revert_columns.h"

#include <algorithm>

#include "timeline/committed_schema.h"
#include "types/schema_history.h"

namespace parka {
namespace {

Status CheckNoFieldIsLost(const NumberedColumn& then, const NumberedColumn& now,
                          const std::string& path) {
  for (const NumberedColumn& child : then.children) {
    const std::string own = path + "." + child.name;
    const NumberedColumn* kept = now.ChildWithId(child.id);
    if (kept == nullptr) {
      return Unsupported(
          "the nested field {} has been dropped since, and a revert cannot bring it back; save the "
          "rows with `parka read --as-of`, and write them with `parka overwrite --evolve`",
          own);
    }
    PARKA_TRY(CheckNoFieldIsLost(child, *kept, own));
  }
  return Status::OK();
}

}  // namespace

Result<RevertColumns> ColumnsForRevert(const TableConfig& config, const TableSchema& then,
                                       const TableSchemaPtr& now) {
  // Without schema-on-read, names tell the columns.
  const SchemaVersion today =
      now->history ? now->history->current : SchemaVersion().Following(*now->stored_avro);
  SchemaVersion past = today.Following(*then.stored_avro);
  if (then.history) {
    past = then.history->current;
  } else if (now->history) {
    past = now->history->versions.begin()->second.Following(*then.stored_avro);
  }
  RevertColumns columns{now, now};
  auto record = std::make_shared<AvroSchema>(*WithoutNull(now->avro));
  for (AvroField field : WithoutNull(then.avro)->fields) {
    const NumberedColumn& old = *past.record.Child(field.name);
    if (const NumberedColumn* kept = today.record.ChildWithId(old.id)) {
      PARKA_TRY(CheckNoFieldIsLost(old, *kept, kept->name));
      continue;
    }
    if (today.record.Child(field.name) != nullptr) {
      return Invalid(
          "column {} has been dropped since, and another has its name now; rename that one first",
          field.name);
    }
    columns.restored.push_back(field.name);
    field.type = WithNull(WithoutNull(field.type));
    field.default_json = "null";
    record->fields.push_back(std::move(field));
  }
  if (columns.restored.empty()) return columns;

  // To Hudi and to readers of changes, each is a new column that the revert fills.
  PARKA_ASSIGN(const AvroSchemaPtr parsed, ParseAvroSchema(ToJson(*record)));
  PARKA_ASSIGN(columns.written, SchemaOfTable(config, parsed, now->history));
  PARKA_TRY(CheckCanRecord(*now, *columns.written));
  columns.of_old_files = columns.written;
  if (!now->history) return columns;
  auto history = std::make_shared<SchemaHistory>(*columns.written->history);
  for (NumberedColumn& column : history->current.record.children) {
    if (std::ranges::count(columns.restored, column.name) > 0) {
      column = *past.record.Child(column.name);
    }
  }
  auto reading = std::make_shared<TableSchema>(*columns.written);
  reading->history = std::move(history);
  columns.of_old_files = std::move(reading);
  return columns;
}

}  // namespace parka
