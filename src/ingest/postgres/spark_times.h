// Times without a zone as Spark's JDBC reader takes them: by the clock of its JVM.

#pragma once

#include <string>

#include "ingest/postgres/columns.h"
#include "ingest/postgres/connection.h"
#include "ingest/round.h"

namespace parka::postgres {

/// Spark stores a `timestamp` as an instant. Where it has, the rows' local times become instants in
/// the same way. Refused if the table does not know the JVM's zone.
Result<RowStream> WithTimesAsInSpark(RowStream rows, const Round& round);

/// The checkpoint as a value of the incremental column. Streamer spells a time in the zone of its
/// Spark session, without saying which, so its checkpoint must agree with the table's rows.
Result<std::string> CheckpointAsValue(const SourcePosition& from, const Column& column,
                                      Connection& database, const Round& round);

}  // namespace parka::postgres
