// Users' files that carry their own types.

#pragma once

#include "input/input_file.h"

namespace parka {

/// The batches of a Parquet, Avro or Arrow file, in the file's own types. `use_threads` decodes
/// Parquet columns in parallel.
Result<RowStream> ReadTypedFile(const InputFile& file, bool use_threads,
                                const InputOptions& options);

}  // namespace parka
