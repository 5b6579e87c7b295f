// Rows as text: a table, CSV or JSON lines.

#pragma once

#include <arrow/io/type_fwd.h>

#include <memory>
#include <string_view>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parka {

/// Writes batches in one output format.
class RowWriter {
 public:
  virtual ~RowWriter() = default;
  virtual Status Write(const arrow::RecordBatch& batch) = 0;
  virtual Status Finish() = 0;
};

using SinkPtr = std::shared_ptr<arrow::io::OutputStream>;

struct TextStyle {
  /// Leaves text that a spreadsheet would run as it is.
  bool exact_text = false;
  /// Escapes what would drive the terminal.
  bool is_terminal = false;
};

/// Null unless `format` is table, csv or jsonl.
std::unique_ptr<RowWriter> MakeTextWriter(std::string_view format, const arrow::Schema& schema,
                                          const SinkPtr& sink, TextStyle style);

}  // namespace parka
