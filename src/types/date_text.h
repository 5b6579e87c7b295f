// Dates and times as people and programs write them.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace parka {

/// Ends a message about a time that is finer than a microsecond.
inline constexpr std::string_view kRoundingHint = "; pass --round-timestamps to round it down";

/// A date, perhaps with a time, as read from text.
struct DateText {
  /// Days since the epoch where the day comes before the month, and where it comes after. Only a
  /// spelling such as 01/02/2024 makes them differ, or leaves one out.
  std::optional<int32_t> day_first;
  std::optional<int32_t> month_first;
  /// Since midnight.
  int64_t nanos = 0;
  /// East of UTC.
  int offset_seconds = 0;
  bool has_time = false;
  bool has_offset = false;
};

/// Reads 2024-01-31, 2024/1/31, 31.01.2024, 1/31/2024, 31 Jan 2024 or January 31, 2024, then an
/// optional time and offset.
std::optional<DateText> ReadDate(std::string_view text);

/// Reads 9:05, 09:05:30.25 or 9:05 PM as nanoseconds since midnight.
std::optional<int64_t> ReadTimeOfDay(std::string_view text);

}  // namespace parka
