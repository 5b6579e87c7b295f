// The clauses of ALTER TABLE that add, drop and change columns.

#include <arrow/api.h>

#include "services/schema_change.h"
#include "sql/statements/definitions.h"
#include "sql/statements/statements.h"

namespace parka::sql {
namespace {

ColumnChange ChangeOf(const ColumnClause& clause) {
  ColumnChange change = clause.change;
  if (!clause.typed) return change;
  if (!clause.typed->nullable && change.kind == ColumnChange::Kind::kAdd) {
    Fail(clause.at, "the stored rows have no {}, so it cannot be NOT NULL", change.dotted());
  }
  if (!clause.typed->nullable) Fail(clause.at, "Hudi cannot make a column NOT NULL");
  change.typed = FieldFor(*clause.typed);
  return change;
}

// CREATE TABLE keeps its comments in the warehouse, by name.
void FollowComments(const ColumnChange& change, StringMap& comments) {
  if (change.path.size() > 1) return;
  auto comment = comments.extract(ToLower(change.path[0]));
  if (!comment || change.kind != ColumnChange::Kind::kAlter || change.comment) return;
  if (!change.new_name.empty()) comment.key() = ToLower(change.new_name);
  comments.insert(std::move(comment));
}

}  // namespace

void AlterColumns(const AlterTable& alter, const OpenedTable& table, Execution& run) {
  std::vector<ColumnChange> changes;
  TableEntry entry = table.entry;
  for (const ColumnClause& clause : alter.columns) {
    FollowComments(changes.emplace_back(ChangeOf(clause)), entry.column_comments);
  }
  Must(ChangeColumns(Must(table.handle->LoadForWriting()), changes, run.step.Label({})),
       alter.columns[0].at);
  Must(table.handle->Sync());
  if (entry.registered && entry.column_comments != table.entry.column_comments) {
    run.session.warehouse().Save(entry);
  }
}

StringMap ColumnCommentsOf(const OpenedTable& table) {
  StringMap comments = table.entry.column_comments;
  const TableSchemaPtr schema = Must(Must(Snapshot::Latest(table.target.meta))->Schema());
  if (!schema) return comments;
  for (const AvroField& field : schema->avro->fields) {
    if (std::string own = DocOf(field).value_or(""); !own.empty()) {
      comments[ToLower(field.name)] = std::move(own);
    }
  }
  return comments;
}

}  // namespace parka::sql
