// A table's rows as a stream, by COPY in binary form.

#pragma once

#include <functional>
#include <string>

#include "base/runtime.h"
#include "ingest/postgres/source_table.h"
#include "input/input.h"

namespace parka::postgres {

/// How many bytes of rows make a batch.
int64_t BatchBytes(const Runtime& runtime);

/// `clauses` follow the query's FROM. The stream closes the connection at its end.
RowStream CopyRows(ConnectionPtr database, const SourceTable& table, const std::string& clauses,
                   const Runtime& runtime);

/// All rows, roughly in their stored order. `database` is in a transaction that has locked the
/// table. For a large one, a few more connections share its snapshot.
Result<RowStream> CopyAllRows(ConnectionPtr database, const SourceTable& table,
                              const std::function<Result<ConnectionPtr>()>& connect,
                              const Runtime& runtime);

}  // namespace parka::postgres
