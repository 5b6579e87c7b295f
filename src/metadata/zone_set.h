// The time zones that Spark may compute an expression index in. The table records none.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "types/spark_calendar.h"

namespace parka {

inline constexpr std::string_view kIndexZoneSetting = "parka.index.timezone";

/// Thread-safe.
class ZoneSet {
 public:
  /// What the zones do in the days around a time, in microseconds and rising order.
  struct Clocks {
    std::vector<int64_t> offsets;
    /// How far a clock jumps forward. Starts with 0.
    std::vector<int64_t> jumps;
  };

  explicit ZoneSet(std::vector<spark::Zone> zones) : zones_(std::move(zones)) {}
  /// Every region, and every offset in quarter hours.
  static std::vector<spark::Zone> AllZones();

  std::vector<std::string> Names() const;
  /// A copy of the zone, if only one is left.
  std::optional<spark::Zone> Only() const;
  /// Times of one span have the same clocks. A time may be local or an instant.
  static int64_t SpanOf(int64_t time);
  /// Valid while the set lives.
  const Clocks& ClocksOf(int64_t span) const;

 private:
  mutable std::mutex mutex_;
  mutable std::vector<spark::Zone> zones_;
  mutable std::map<int64_t, Clocks> clocks_;
};

}  // namespace parka
