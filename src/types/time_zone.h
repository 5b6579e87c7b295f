// Time zones under Java's names, and the calendar's constants.

#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace parka {

inline constexpr int64_t kMillisPerMinute = 60'000;
inline constexpr int64_t kMillisPerHour = 60 * kMillisPerMinute;
inline constexpr int64_t kMillisPerDay = 24 * kMillisPerHour;

inline constexpr std::array<std::string_view, 12> kMonthNames = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> kWeekdayNames = {
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

/// What a wall clock shows, and how far that is ahead of UTC.
struct ZonedTime {
  int64_t local_millis = 0;
  int64_t offset_millis = 0;

  bool operator==(const ZonedTime&) const = default;
};

/// UTC by default. It remembers its look-ups, so each thread needs its own copy.
class TimeZone {
 public:
  /// Java's names: "UTC", "GMT+8:00", "Asia/Kolkata". Java takes any other for GMT; this refuses.
  static Result<TimeZone> Find(std::string_view name);

  ZonedTime At(int64_t utc_millis);

  /// The earlier instant where clocks go back; none where they skip `local_millis`.
  std::optional<int64_t> ToUtc(int64_t local_millis);
  /// As in Java, a time that the clocks skip has the offset from before, and so moves forward.
  int64_t ToUtcLeniently(int64_t local_millis);

 private:
  const std::chrono::time_zone* rules_ = nullptr;
  int64_t fixed_offset_millis_ = 0;
  std::vector<std::chrono::sys_info> seen_periods_;  ///< In order of time.
};

}  // namespace parka
