#include "types/time_zone.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "types/value_text.h"

namespace parka {
namespace {

/// "+8", "-08:00" or "+0530".
std::optional<int64_t> ParseGmtOffset(std::string_view text) {
  if (!text.starts_with('+') && !text.starts_with('-')) return std::nullopt;
  std::string digits(text.substr(1));
  if (digits.size() > 3 && digits[digits.size() - 3] == ':') digits.erase(digits.size() - 3, 1);
  if (!IsAllDigits(digits) || digits.size() > 4) return std::nullopt;
  const int64_t clock = *ParseInt(digits) * (digits.size() <= 2 ? 100 : 1);
  if (clock / 100 > 23 || clock % 100 > 59) return std::nullopt;
  return (text[0] == '-' ? -1 : 1) * (clock / 100 * 60 + clock % 100) * kMillisPerMinute;
}

/// Joda's reading of Java's old abbreviations, which is not the zone database's.
std::string_view RegionOf(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kRegions[] = {
      {"EST", "America/New_York"},    {"CST", "America/Chicago"}, {"MST", "America/Denver"},
      {"PST", "America/Los_Angeles"}, {"IST", "Asia/Kolkata"},    {"CTT", "Asia/Shanghai"},
      {"JST", "Asia/Tokyo"}};
  for (const auto& [abbreviation, region] : kRegions) {
    if (name == abbreviation) return region;
  }
  return name;
}

}  // namespace

Result<TimeZone> TimeZone::Find(std::string_view name) {
  TimeZone zone;
  if (name == "UTC" || name == "GMT") return zone;
  if (const auto offset = name.starts_with("GMT") ? ParseGmtOffset(name.substr(3)) : std::nullopt) {
    zone.fixed_offset_millis_ = *offset;
    return zone;
  }
  try {
    zone.rules_ = std::chrono::locate_zone(RegionOf(name));
  } catch (const std::runtime_error&) {
    return Invalid("unknown time zone '{}'; write it as UTC, GMT+5:30 or Asia/Kolkata", name);
  }
  return zone;
}

ZonedTime TimeZone::At(int64_t utc_millis) {
  int64_t offset = fixed_offset_millis_;
  if (rules_ != nullptr) {
    const std::chrono::sys_seconds instant{
        std::chrono::seconds(FloorDivide<int64_t>(utc_millis, 1000))};
    auto period = std::ranges::upper_bound(seen_periods_, instant, {}, &std::chrono::sys_info::end);
    if (period == seen_periods_.end() || instant < period->begin) {
      period = seen_periods_.insert(period, rules_->get_info(instant));
    }
    offset = period->offset.count() * 1000;
  }
  return {utc_millis + offset, offset};
}

std::optional<int64_t> TimeZone::ToUtc(int64_t local_millis) {
  for (const int64_t nearby : {local_millis - kMillisPerDay, local_millis + kMillisPerDay}) {
    const int64_t instant = local_millis - At(nearby).offset_millis;
    if (At(instant).local_millis == local_millis) return instant;
  }
  return std::nullopt;
}

int64_t TimeZone::ToUtcLeniently(int64_t local_millis) {
  const auto instant = ToUtc(local_millis);
  return instant ? *instant : local_millis - At(local_millis - kMillisPerDay).offset_millis;
}

}  // namespace parka
