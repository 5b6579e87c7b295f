// A cluster's input, evaluated once into Arrow files in a job's folder.

#pragma once

#include <arrow/record_batch.h>

#include "job/cluster.h"
#include "job/job_folder.h"

namespace parka {

/// Only the files of the attempts that the cluster chose count, so later stages see the same rows
/// however often they run.
struct StoredInput {
  struct File {
    std::string path;
    int64_t size = 0;
    int64_t rows = 0;
    /// Among all rows of the input.
    int64_t first_row = 0;

    Result<std::shared_ptr<arrow::RecordBatchReader>> Open(Storage& storage) const;
  };

  /// Takes the input of the runtime's cluster.
  static Result<std::shared_ptr<const StoredInput>> Make(const StoragePtr& storage,
                                                         const RuntimePtr& runtime,
                                                         const Settings& settings);

  std::unique_ptr<JobFolder> folder;
  /// One that fits all files, whose own may differ.
  SchemaPtr schema;
  std::vector<File> files;
};

/// The workers' side of that.
Result<std::string> StoreInputPart(Storage& storage, const std::string& folder, int64_t file_bytes,
                                   arrow::RecordBatchReader& rows);

}  // namespace parka
