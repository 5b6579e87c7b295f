// Gives new rows their commit time, sequence number and key.

#pragma once

#include "write/write_context.h"

namespace parka {

/// Puts the carried meta columns in front of one task's new rows. No user data is copied.
class Stamper {
 public:
  Stamper(const WriteContext& context, int64_t task);

  /// From keyed rows to carried rows. Missing keys are generated.
  Result<BatchPtr> StampRows(const arrow::RecordBatch& rows);
  /// Makes carried rows new again. They keep their keys.
  Result<BatchPtr> Restamp(const arrow::RecordBatch& carried);
  /// From positioned changes of the table's columns to those of the carried ones.
  Result<BatchPtr> StampChanges(const arrow::RecordBatch& changes);

 private:
  Result<arrow::ArrayVector> MetaColumns(const ArrayPtr& keys);
  Result<ArrayPtr> SequenceNumbers(int64_t rows);

  const WriteContext& context_;
  const std::string prefix_;
  const SchemaPtr change_schema_;
  int64_t next_ = 0;
  ArrayPtr instants_;
};

}  // namespace parka
