// The built-in steps between a source and the table.

#pragma once

#include "ingest/round.h"

namespace parka {

/// The leaves of structs become columns named a_b_c.
Result<RowStream> FlattenStructs(RowStream rows, Round& round);
/// Gives the rows of AWS DMS's full load the column `Op` that its changes have.
Result<RowStream> AddDmsOperation(RowStream rows, Round& round);

inline constexpr const char* kDmsOperation = "Op";
inline constexpr const char* kDebeziumOperation = "_change_operation_type";

/// From the events of MySQL or else PostgreSQL to the rows that they change, after Hudi's columns
/// on the change. A truncation becomes a removal of the round, and drops the changes before it.
Stage DebeziumStage(bool is_mysql);
/// For before and after the user's steps. They refuse a round whose deletes have lost their marker,
/// and have deletes applied in a table that does not know it.
std::pair<Stage, Stage> DatabaseDeleteStages(const std::string& marker);
Status DeletesLost(std::string_view marker);

Stage UserStage(std::shared_ptr<Transformer> transformer);
/// Null if none is registered.
std::shared_ptr<Transformer> FindTransformer(const std::string& class_name);
/// Makes bad records of the rows with a `_corrupt_record`, and drops that column.
Result<RowStream> SiftCorruptRecords(RowStream rows, Round& round);

/// The script's last statement is a query over `<SRC>`, which holds all of the round's rows.
Result<Stage> SqlStage(const std::string& script, const Options& options);
/// False only if what the script makes of one row cannot depend on the others.
bool CombinesRows(const std::string& script);

/// A row for each of a document's chunks, or one without text if it has none.
Result<RowStream> ExplodeChunks(RowStream rows, Round& round);
/// A row for each chunk of a column's text. An upsert keeps only the version of a row that wins,
/// and has the round remove its stored chunks. `shape` is that of a new table.
Result<Stage> ChunkStage(const std::string& column, const Properties& properties, Settings shape);
/// Has the round remove each stored chunk past the new end of its document. `rows` can be read
/// again.
Status RemoveOldChunks(RowStream& rows, Round& round);

}  // namespace parka
