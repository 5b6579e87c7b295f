// A stream whose parts are produced in parallel and come out in order.

#pragma once

#include <arrow/record_batch.h>

#include <functional>
#include <vector>

#include "base/batches.h"
#include "base/runtime.h"

namespace parka {

/// A piece of a stream. It emits its rows, and returns the pieces that come right after them.
struct StreamPart {
  std::function<Result<std::vector<StreamPart>>(const BatchVisitor& emit)> produce;
};

/// Yields the parts' rows in order, producing a bounded stretch ahead on threads of its own.
class OrderedStream : public arrow::RecordBatchReader {
 public:
  /// The same rows from the start: the files to read were chosen once.
  virtual std::shared_ptr<OrderedStream> Again() const = 0;
};
using OrderedStreamPtr = std::shared_ptr<OrderedStream>;

OrderedStreamPtr MakeOrderedStream(RuntimePtr runtime, SchemaPtr schema,
                                   std::vector<StreamPart> parts);

OrderedStreamPtr FirstRowsOf(OrderedStreamPtr rows, int64_t limit);

}  // namespace parka
