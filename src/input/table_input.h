// Fitting the reading of an input to the table that it goes into.

#pragma once

#include "input/input.h"
#include "parka/table.h"

namespace parka {

/// Opens files for a write to `table`, whose columns and shape then guide the reading of text. With
/// null, or a table that is yet to be created, the shape in `options` does.
Result<std::shared_ptr<Input>> OpenInputFor(const Table* table,
                                            const std::vector<std::string>& files,
                                            InputOptions input, const Options& options);

/// Rows that come from no file, under the options' `sanitize_names` and `column_types`.
Result<RowStream> AdaptRows(RowStream rows, const InputOptions& options);

}  // namespace parka
