#include "conventions/jvm_zone.h"

#include <arrow/util/value_parsing.h>

#include <array>
#include <ctime>
#include <numeric>
#include <ranges>

#include "types/time_zone.h"
#include "types/value_text.h"

namespace parka {
namespace {

constexpr int64_t kQuarterHourMs = 15 * kMillisPerMinute;
// How long after taking a time a writer may store its file, and how far two clocks may differ.
constexpr int64_t kStoringDelayMs = 2 * kMillisPerMinute;

/// What the other writer's clock showed at one moment.
struct ClockReading {
  int64_t utc_ms = 0;
  int64_t offset_ms = 0;
  /// Such as "PST", where known.
  std::string abbreviation;
  std::string source;

  std::string Describe() const {
    const int64_t minutes = std::abs(offset_ms) / kMillisPerMinute;
    return fmt::format("{} UTC{}{:02}:{:02}", source, offset_ms < 0 ? '-' : '+', minutes / 60,
                       minutes % 60);
  }
};

struct TimelineFile {
  int64_t named_ms = 0;
  int64_t stored_ms = 0;
  bool requests_write = false;
};

// The files that are stored right after the last time in their name is taken, in order of it.
Result<std::vector<TimelineFile>> PromptFiles(const MetaClient& meta) {
  PARKA_ASSIGN(const auto listed, meta.storage().List(meta.config().timeline_folder));
  // An upgrade copies instants long after their time, and gives each that one as completion time.
  std::set<std::string> copied;
  for (const FileInfo& file : listed) {
    const auto instant = ParseInstantFileName(file.name);
    if (instant && instant->completed == instant->requested) copied.insert(instant->requested);
  }
  std::vector<TimelineFile> files;
  for (const FileInfo& file : listed) {
    const auto instant = file.is_folder ? std::nullopt : ParseInstantFileName(file.name);
    if (!instant || copied.contains(instant->requested)) continue;
    if (instant->state != State::kRequested && !instant->completion_in_name) continue;
    const auto named = ParseInstantTime(
        instant->completion_in_name ? instant->completed : instant->requested, TimelineZone::kUtc);
    if (!named) continue;
    files.push_back({*named, file.modified_ms, instant->is_write() && !instant->is_completed()});
  }
  std::ranges::sort(files, {}, &TimelineFile::named_ms);
  return files;
}

// Zones differ from UTC by quarters of an hour, from 11 hours behind to 14 ahead.
std::optional<int64_t> OffsetBetween(int64_t local_ms, int64_t utc_ms) {
  const int64_t lead = local_ms - utc_ms;
  const int64_t offset = FloorDivide(lead + (kQuarterHourMs / 2), kQuarterHourMs) * kQuarterHourMs;
  const bool is_zone = offset >= -11 * kMillisPerHour && offset <= 14 * kMillisPerHour;
  return is_zone && std::abs(lead - offset) <= kStoringDelayMs ? std::optional(offset)
                                                               : std::nullopt;
}

// A copy stores files faster than they were named, and commits that only follow their predecessor
// are named faster than they are stored. Neither tells of a clock.
std::optional<ClockReading> ReadStorageTimes(const std::vector<TimelineFile>& files) {
  constexpr int64_t kPauseMs = 1000;
  const auto reading = [](const TimelineFile& file) -> std::optional<ClockReading> {
    const auto offset = OffsetBetween(file.named_ms, file.stored_ms);
    if (!offset) return std::nullopt;
    return ClockReading{file.stored_ms, *offset, "", "storage's times for the timeline show"};
  };
  bool has_pause = false;
  for (size_t i = files.size(); i-- > 1;) {
    const int64_t named = files[i].named_ms - files[i - 1].named_ms;
    if (named < kPauseMs) continue;
    has_pause = true;
    const int64_t stored = files[i].stored_ms - files[i - 1].stored_ms;
    if (stored < std::min(named / 10, 10 * kMillisPerMinute)) continue;
    if (auto found = reading(files[i])) return found;
  }
  if (files.empty() || has_pause) return std::nullopt;
  const int64_t named = files.back().named_ms - files[0].named_ms;
  const bool kept_pace = files.back().stored_ms - files[0].stored_ms < named + (2 * kPauseMs);
  return kept_pace ? reading(files.back()) : std::nullopt;
}

struct PropertiesHeader {
  ClockReading clock;
  /// Storage's time for the file is not the one in it.
  bool is_copy = false;
};

// Hudi's comment gives the time in UTC, and Java adds a line with it on the JVM's clock:
//   #Updated at 2024-12-31T00:22:19.677Z
//   #Mon Dec 30 16:22:19 PST 2024
Result<std::optional<PropertiesHeader>> ReadPropertiesHeader(Storage& storage) {
  PARKA_ASSIGN(const auto file, storage.ReadIfPresent(kPropertiesPath));
  if (!file) return std::nullopt;
  const std::vector<std::string> lines = SplitList(file->content, '\n');
  if (lines.size() < 2 || !lines[1].starts_with('#')) return std::nullopt;
  const std::string utc = lines[0].substr(lines[0].rfind(' ') + 1);
  const std::vector<std::string> words = SplitList(lines[1], ' ');
  if (words.size() != 6) return std::nullopt;
  const size_t month = std::string_view("JanFebMarAprMayJunJulAugSepOctNovDec").find(words[1]);
  const std::string local =
      fmt::format("{}-{:02}-{} {}", words[5], (month / 3) + 1, words[2], words[3]);
  std::array<int64_t, 2> nanos{};
  for (const auto& [text, out] : {std::pair{&utc, &nanos[0]}, {&local, &nanos[1]}}) {
    if (!arrow::internal::ParseTimestampISO8601(text->data(), text->size(), arrow::TimeUnit::NANO,
                                                out)) {
      return std::nullopt;
    }
  }
  const int64_t utc_ms = nanos[0] / 1'000'000;
  const auto offset = OffsetBetween(nanos[1] / 1'000'000, utc_ms);
  if (!offset) return std::nullopt;
  return PropertiesHeader{{utc_ms, *offset, words[4], "hoodie.properties was saved in"},
                          std::abs(file->modified_ms - utc_ms) > kStoringDelayMs};
}

std::chrono::sys_info PeriodOf(const std::chrono::time_zone& zone, int64_t utc_ms) {
  return zone.get_info(std::chrono::sys_seconds(std::chrono::seconds(utc_ms / 1000)));
}

// Zones that agree in every month of a year count as one, under the best-known name. The one whose
// clock is furthest behind over that year comes first.
std::vector<std::string> DistinctZones(const std::vector<const std::chrono::time_zone*>& zones,
                                       int64_t now_ms) {
  constexpr auto kWellKnown = std::to_array<std::string_view>(
      {"Etc/UTC", "America/New_York", "America/Chicago", "America/Denver", "America/Phoenix",
       "America/Los_Angeles", "America/Sao_Paulo", "Europe/London", "Europe/Berlin",
       "Europe/Athens", "Europe/Moscow", "Asia/Dubai", "Asia/Kolkata", "Asia/Shanghai",
       "Asia/Tokyo", "Australia/Sydney", "Pacific/Auckland"});
  std::map<std::pair<int64_t, std::vector<int64_t>>, std::string_view> by_offsets;
  for (const std::chrono::time_zone* zone : zones) {
    std::vector<int64_t> offsets(12);
    for (int month = 0; month < 12; ++month) {
      offsets[month] = PeriodOf(*zone, now_ms + (30 * kMillisPerDay * month)).offset.count();
    }
    std::string_view& name = by_offsets[{std::reduce(offsets.begin(), offsets.end()), offsets}];
    if (name.empty() || std::ranges::count(kWellKnown, zone->name()) > 0) name = zone->name();
  }
  std::vector<std::string> names;
  for (const std::string_view name : std::views::values(by_offsets)) {
    names.emplace_back(name == "Etc/UTC" ? "UTC" : name);
  }
  return names;
}

std::vector<std::string> ZonesShowing(const ClockReading& clock, int64_t now_ms) {
  if (clock.abbreviation == "UTC") return {"UTC"};
  std::vector<const std::chrono::time_zone*> with_offset;
  std::vector<const std::chrono::time_zone*> with_name;
  for (const std::chrono::time_zone& zone : std::chrono::get_tzdb().zones) {
    const std::chrono::sys_info period = PeriodOf(zone, clock.utc_ms);
    if (period.offset.count() * 1000 != clock.offset_ms) continue;
    with_offset.push_back(&zone);
    if (period.abbrev == clock.abbreviation) with_name.push_back(&zone);
  }
  return DistinctZones(with_name.empty() ? with_offset : with_name, now_ms);
}

Result<int64_t> OffsetOf(const std::string& zone, const ClockReading& at) {
  auto rules = TimeZone::Find(zone);
  PARKA_TRY(Annotate(rules.status(), kJvmZoneSetting));
  return rules->At(at.utc_ms).offset_millis;
}

struct ZoneEvidence {
  std::vector<std::string> zones;
  ClockReading clock;
  /// Whether it tells of the last writer, and not only of some earlier one.
  bool is_current = false;
};

Result<ZoneEvidence> WeighEvidence(const MetaClient& meta, const std::vector<TimelineFile>& files) {
  const int64_t now_ms = meta.runtime().host->NowMs();
  const std::optional<ClockReading> stored = ReadStorageTimes(files);
  PARKA_ASSIGN(const auto header, ReadPropertiesHeader(meta.storage()));
  ZoneEvidence evidence;
  if (header) {
    evidence = {ZonesShowing(header->clock, now_ms), header->clock};
    const int64_t saved_ms = header->clock.utc_ms + header->clock.offset_ms + 1000;
    evidence.is_current =
        meta.config().zone.is_local && std::ranges::none_of(files, [&](const TimelineFile& file) {
          return file.requests_write && file.named_ms > saved_ms;
        });
  }
  if (!stored) return evidence;
  std::vector<std::string> agreeing;
  for (const std::string& zone : evidence.zones) {
    PARKA_ASSIGN(const int64_t offset, OffsetOf(zone, *stored));
    if (offset == stored->offset_ms) agreeing.push_back(zone);
  }
  if (!agreeing.empty()) return ZoneEvidence{agreeing, *stored, true};
  // An archive keeps local times, so unpacking it elsewhere gives times that show a wrong zone.
  if (header && header->is_copy) return evidence;
  return ZoneEvidence{ZonesShowing(*stored, now_ms), *stored, true};
}

std::string ZoneOfThisProcess(int64_t now_ms) {
  const time_t seconds = now_ms / 1000;
  std::tm local{};
  localtime_r(&seconds, &local);
  const int64_t minutes = std::abs(local.tm_gmtoff) / 60;
  return fmt::format("GMT{}{:02}:{:02}", local.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                     minutes % 60);
}

// Whether a zone that is set can stand. One that is behind the evidence only makes commits lag.
Result<bool> CanStand(const std::string& zone, const ClockReading& clock, bool strict) {
  PARKA_ASSIGN(const int64_t offset, OffsetOf(zone, clock));
  return strict ? offset == clock.offset_ms : offset <= clock.offset_ms;
}

}  // namespace

Status FindTimelineZone(TableDraft& target, bool strict) {
  const std::string named = target.settings.Text(kJvmZoneSetting);
  if (!named.empty() && !target.config().zone.is_local) return OffsetOf(named, {}).status();
  if (!target.config().zone.is_local) return Status::OK();
  PARKA_ASSIGN(const std::vector<TimelineFile> files, PromptFiles(*target.meta));
  if (const auto stored = ReadStorageTimes(files); stored && !named.empty()) {
    PARKA_ASSIGN(const bool stands, CanStand(named, *stored, strict));
    if (stands) return Status::OK();
  }
  PARKA_ASSIGN(ZoneEvidence evidence, WeighEvidence(*target.meta, files));
  const bool is_certain = evidence.is_current && !evidence.zones.empty();
  if (!named.empty()) {
    PARKA_ASSIGN(const bool stands, CanStand(named, evidence.clock, strict));
    if (stands || !is_certain) return Status::OK();
    if (named != Lookup(target.stored.values, kJvmZoneSetting)) {
      return Invalid("{} is given as {}, but {}", kJvmZoneSetting, named,
                     evidence.clock.Describe());
    }
    // The job has moved west since the zone was set.
    target.Forget(kJvmZoneSetting, evidence.clock.Describe());
  }

  TableConfig config = target.config();
  config.zone = {.is_local = true, .is_certain = is_certain};
  if (is_certain || (!evidence.zones.empty() && !target.stored.has_lagging_commits)) {
    config.zone.name = evidence.zones[0];
    target.evidence[kJvmZoneSetting] = evidence.clock.Describe();
  } else if (files.empty() && target.stored.made_by_parka) {
    config.zone = {true, ZoneOfThisProcess(target.runtime().host->NowMs()), true};
  }
  // On its own tables, parka spells keys in UTC unless told otherwise.
  if (is_certain && evidence.zones.size() == 1 && !target.stored.made_by_parka) {
    target.Learn(kJvmZoneSetting, evidence.zones[0], evidence.clock.Describe());
  }
  target.next.has_lagging_commits |= !config.zone.is_certain;
  target.Rebind(std::move(config));
  return Status::OK();
}

Result<std::vector<std::string>> LikelyJvmZones(const MetaClient& meta) {
  std::vector<TimelineFile> files;
  if (meta.config().zone.is_local) PARKA_TRY(PromptFiles(meta).Value(&files));
  PARKA_ASSIGN(const ZoneEvidence evidence, WeighEvidence(meta, files));
  return evidence.zones;
}

std::vector<std::string> AllJvmZones(int64_t now_ms) {
  std::vector<const std::chrono::time_zone*> zones;
  for (const std::chrono::time_zone& zone : std::chrono::get_tzdb().zones) zones.push_back(&zone);
  return DistinctZones(zones, now_ms);
}

}  // namespace parka
