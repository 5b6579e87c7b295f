// The wait between two attempts at a request.

#pragma once

#include <arrow/util/cancel.h>

#include <algorithm>
#include <cstdint>

#include "base/host.h"

namespace parka {

/// It doubles with each attempt until the eighth, with jitter. A stop ends it.
inline void BackOff(int attempt, const arrow::StopToken& stop, int64_t limit_ms = 5'000) {
  constexpr int64_t kStepMs = 50;
  const int64_t longest_ms = std::min((limit_ms / 200) << std::min(attempt, 10), limit_ms);
  const auto host = SystemHost();
  int64_t left_ms = longest_ms - static_cast<int64_t>(host->Random() % (longest_ms / 2));
  for (; left_ms > 0 && !stop.IsStopRequested(); left_ms -= kStepMs) {
    host->SleepMs(std::min(left_ms, kStepMs));
  }
}

}  // namespace parka
