// The change log that goes with a base file on a table that captures changes.

#pragma once

#include "merge/merged_rows.h"
#include "timeline/commit_metadata.h"
#include "write/write_context.h"

namespace parka {

/// Records what a write changed in a base file, in the table's CDC logging mode.
class CdcWriter {
 public:
  /// The name of the log that goes with a base file.
  static DataFileName NameFor(DataFileName base);
  static Result<std::unique_ptr<CdcWriter>> Create(const WriteContext& context, std::string path);

  /// Applies `changes` to `rows`, and records the rows that they altered.
  Status Apply(MergedRows& rows, const BatchPtr& changes);
  Status RecordInserts(const arrow::RecordBatch& carried);
  /// Carried rows, and what became of each. Without `after`, they were deleted.
  Status RecordChanges(const BatchPtr& before, const BatchPtr& after);
  /// Names the log in the base file's `stat`.
  Status Finish(WriteStat& stat);

 private:
  /// A carried batch, and which of its rows exist. Empty for none.
  struct Image {
    BatchPtr rows;
    std::vector<uint8_t> exists;
  };

  Result<ArrayPtr> ImageColumn(const Image& image, int64_t rows) const;
  Status Record(const Image& before, const Image& after, const ArrayPtr& keys);
  Status Flush();

  const WriteContext* context_ = nullptr;
  std::string path_;
  std::string schema_json_;
  SchemaPtr schema_;
  AvroEncoderPtr encoder_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::string records_;
  int32_t record_count_ = 0;
};

}  // namespace parka
