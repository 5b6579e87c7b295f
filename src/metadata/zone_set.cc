#include "metadata/zone_set.h"

#include <algorithm>
#include <set>

#include "types/value_text.h"

namespace parka {
namespace {

constexpr int64_t kSpanDays = 8;
// No zone changes before 1800, and after 2100 each repeats its last year.
constexpr int64_t kFirstSpan = -170 * 365 / kSpanDays;
constexpr int64_t kLastSpan = 130 * 365 / kSpanDays;

}  // namespace

std::vector<spark::Zone> ZoneSet::AllZones() {
  std::vector<spark::Zone> zones;
  const auto add = [&](std::string_view name) {
    if (auto zone = spark::Zone::Find(name)) zones.push_back(*std::move(zone));
  };
  for (int64_t quarter = -12 * 4; quarter <= 14 * 4; ++quarter) {
    add(spark::OffsetText(quarter * 900 * spark::kMicrosPerSecond));
  }
  for (const std::chrono::time_zone& region : std::chrono::get_tzdb().zones) add(region.name());
  return zones;
}

std::vector<std::string> ZoneSet::Names() const {
  std::vector<std::string> names(zones_.size());
  std::ranges::transform(zones_, names.begin(), &spark::Zone::id);
  return names;
}

std::optional<spark::Zone> ZoneSet::Only() const {
  const std::lock_guard lock(mutex_);
  return zones_.size() == 1 ? std::optional(zones_[0]) : std::nullopt;
}

int64_t ZoneSet::SpanOf(int64_t time) {
  return std::clamp(FloorDivide(time, kSpanDays * spark::kMicrosPerDay), kFirstSpan, kLastSpan);
}

const ZoneSet::Clocks& ZoneSet::ClocksOf(int64_t span) const {
  const std::lock_guard lock(mutex_);
  const auto [found, is_new] = clocks_.try_emplace(span);
  if (!is_new) return found->second;
  const int64_t days = span == kLastSpan ? 400 : kSpanDays;
  std::set<int64_t> offsets;
  std::set<int64_t> jumps = {0};
  for (spark::Zone& zone : zones_) {
    std::optional<int64_t> before;
    for (int64_t day = -2; day <= days + 2; day += 4) {
      const int64_t offset = zone.OffsetAt(((span * kSpanDays) + day) * spark::kMicrosPerDay);
      offsets.insert(offset);
      if (before && offset > *before) jumps.insert(offset - *before);
      before = offset;
    }
  }
  return found->second = {{offsets.begin(), offsets.end()}, {jumps.begin(), jumps.end()}};
}

}  // namespace parka
