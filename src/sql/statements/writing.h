// What the statements that write rows share. Calls throw.

#pragma once

#include "sql/statements/insert_choice.h"
#include "sql/statements/statements.h"

namespace parka::sql {

/// The table that a statement changes.
TableEntry TargetNamed(const Name& name, Session& session);

/// The same, for a statement that computes its changes from the stored rows.
OpenedTable OpenForChanging(const Name& name, Session& session);

/// The settings that make the table layer write as chosen.
StringMap SettingsFor(const InsertChoice& choice);

/// Gives the rows of one attempt. `instant` is the commit's.
using RowQuery = std::function<Selection(Evaluation& evaluation, const std::string& instant)>;

/// Commits rows that depend on the table, evaluating `query` anew after a conflict.
void WriteComputed(const OpenedTable& table, WriteRequest request, const RowQuery& query,
                   Execution& run);
/// The same for a statement that changes stored rows, which are mostly found by key. Where it meets
/// a key that several share, it starts again with `names_rows`, and its rows then need a
/// kStoredRowColumn.
using ChangeQuery =
    std::function<Selection(Evaluation& evaluation, const std::string& instant, bool names_rows)>;
void WriteChanges(const OpenedTable& table, const WriteRequest& request, const ChangeQuery& query,
                  Execution& run);
/// A table's rows, and then the hidden kStoredRowColumn of each.
Relation WithRowNames(Relation target, const TableConfig& config, Translator& translator);

void WriteStream(const OpenedTable& table, const WriteRequest& request, const Rows& rows,
                 Execution& run);

/// Tells of changes that the merge rule discarded.
void WarnOfDiscarded(const Execution& run);

Columns WithoutMetaColumns(Columns columns);
/// -1 if there is none.
int IndexOf(const Columns& columns, std::string_view name);
/// The value of a key, ordering or partition field, which may be nested.
Value ValueAt(const Columns& row, const std::string& path);

/// `row` after the assignments, whose values are bound to `visible`. A column's name may start with
/// its qualifier in `row`.
Columns Assigned(Columns row, const Assignments& assignments, const Columns& visible,
                 Translator& translator);

/// The paths of the table's partitions that have the clause's constant values. With `wildcards`,
/// a * in a value matches any text.
Names MatchPartitions(const OpenedTable& table, const Assignments& clause, Evaluation& evaluation,
                      bool wildcards);
/// Fails unless the clause names only partition columns, each once.
void CheckPartitionClause(const OpenedTable& table, const Assignments& clause);
bool MatchesWildcards(std::string_view text, std::string_view pattern);

}  // namespace parka::sql
