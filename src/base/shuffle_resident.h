// A shuffle's rows in memory, with their share of the budget.

#pragma once

#include <memory>
#include <utility>

#include "base/shuffle.h"

namespace parka {

struct Shuffle::Resident {
  Resident(BatchPtr batch, BufferPtr packed, int64_t bytes, std::shared_ptr<MemoryBudget> budget)
      : batch(std::move(batch)),
        packed(std::move(packed)),
        bytes(bytes),
        budget(std::move(budget)) {}
  ~Resident() { budget->Release(bytes); }

  /// One of the two.
  BatchPtr batch;
  BufferPtr packed;
  int64_t bytes;
  std::shared_ptr<MemoryBudget> budget;
};

}  // namespace parka
