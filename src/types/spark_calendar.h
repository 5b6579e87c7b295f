// Java's calendar and time zones, and the texts that Spark casts times to and from. A time counts
// microseconds from 1970: an instant in UTC, and a local time on the wall clock.

#pragma once

#include <optional>
#include <string>

#include "types/time_zone.h"

namespace parka::spark {

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

struct CivilDate {
  int64_t year = 1970;
  int64_t month = 1;
  int64_t day = 1;

  static CivilDate Of(int64_t days);
  /// Empty if there is no such day.
  std::optional<int64_t> Days() const;
};

struct CivilTime {
  CivilDate date;
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t micros = 0;

  static CivilTime Of(int64_t local);
  /// Empty if there is no such time.
  std::optional<int64_t> Local() const;
  /// The number for a letter that the date patterns of Java and Joda share. Monday is 1.
  int64_t Field(char letter) const;
};

/// Each thread needs its own copy.
class Zone {
 public:
  /// A region, an offset or one of Java's abbreviations. Empty if Spark knows no such zone.
  static std::optional<Zone> Find(std::string_view name);
  /// This thread's copy, until the next call. Throws if there is no such zone.
  static Zone& Named(std::string_view name);

  /// As Java normalises it.
  const std::string& id() const { return id_; }
  int64_t OffsetAt(int64_t instant);
  int64_t LocalOf(int64_t instant);
  /// The earlier of two instants where clocks go back. A time that they skip moves on by the gap.
  int64_t InstantOf(int64_t local);
  /// The same, but with the offset of `near` where that is possible.
  int64_t InstantOf(int64_t local, int64_t near);

 private:
  std::string id_;
  std::optional<TimeZone> region_;
  int64_t fixed_offset_ = 0;
};

/// Throws on overflow.
int64_t AddMicros(int64_t time, int64_t micros);

/// As in "+05:30", with seconds if it has any.
std::string OffsetText(int64_t offset);
std::string DateText(int64_t days);
std::string TimeText(int64_t local);

std::optional<int32_t> ParseDate(std::string_view text);

struct WrittenTime {
  CivilTime time;
  bool has_date = true;
  std::optional<Zone> zone;
};
std::optional<WrittenTime> ParseTime(std::string_view text);

}  // namespace parka::spark
