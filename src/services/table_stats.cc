#include "services/table_stats.h"

#include <algorithm>
#include <atomic>
#include <map>

#include "conventions/retention.h"
#include "merge/slice_reader.h"
#include "scan/read_range.h"
#include "services/clean_window.h"
#include "services/cleaning.h"

namespace parka {
namespace {

// Commits or footers tell the rows of base files. Only slices with logs are read.
Result<int64_t> CountLiveRows(const TableState& target, const Snapshot& snapshot) {
  PARKA_ASSIGN(const PartitionListing listing, snapshot.ListForReading());
  PARKA_ASSIGN(std::vector<FileSlice> slices, snapshot.LatestSlices(listing));
  std::map<std::string_view, int64_t> written;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    for (const WriteStat& stat : commit->stats) written[stat.path] = stat.writes;
  }
  std::atomic<int64_t> rows = 0;
  std::erase_if(slices, [&](const FileSlice& slice) {
    if (!slice.base || !slice.logs.empty()) return false;
    const auto known = written.find(slice.PathOf(*slice.base));
    if (known == written.end() || known->second == 0) return false;
    rows += known->second;
    return true;
  });
  if (slices.empty()) return rows.load();
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  if (!schema) return Invalid("the table has files but no schema");
  const bool merges = std::ranges::any_of(slices, [](auto& slice) { return !slice.logs.empty(); });
  PARKA_ASSIGN(const auto context,
               SliceContext::Make(snapshot, schema, merges ? target.merge : MergeSpec(),
                                  {std::string(kMetaColumnNames[kCommitTime])}));
  PARKA_TRY(target.runtime().RunStage("counting rows", slices.size(), [&](size_t i) {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context, slices[i]));
    for (const SliceReader::Split& split : reader->splits()) {
      if (!reader->HasLogs(split)) {
        rows += split.rows;
        continue;
      }
      PARKA_TRY(reader->Read(split, [&](MergedRows& merged) {
        PARKA_ASSIGN(const BatchPtr live, merged.LiveRows());
        rows += live->num_rows();
        return Status::OK();
      }));
    }
    return Status::OK();
  }));
  return rows.load();
}

std::string DescribeRetention(const TableState& target) {
  const Settings& settings = target.settings;
  if (!KnowsRetention(target)) return "unknown, so nothing is cleaned";
  const auto amount = [&](std::string_view key, std::string_view unit) {
    const int64_t count = settings.Integer(key);
    return fmt::format("{} {}{}", count, unit, count == 1 ? "" : "s");
  };
  const std::string policy = CleanPolicyOf(settings);
  std::string text = amount("hoodie.clean.commits.retained", "commit");
  if (KeepsRecentDays(settings)) {
    text = fmt::format("{}, within {} and twice the live size or {}; at least {}",
                       amount(kRetainedDaysSetting, "day"),
                       amount("parka.clean.most.commits", "commit"),
                       FormatBytes(settings.Integer("parka.clean.size.allowance")), text);
  } else if (policy == "KEEP_LATEST_BY_HOURS") {
    text = amount(kRetentionSettings.at(policy), "hour");
  } else if (policy == "KEEP_LATEST_FILE_VERSIONS") {
    text = amount(kRetentionSettings.at(policy), "version") + " of each file";
  }
  return settings.Bool("hoodie.clean.automatic") ? text : text + " (only on `parka clean`)";
}

Result<bool> IsReadableAsOf(const Snapshot& latest, const std::string& time) {
  const auto read = [&] {
    PARKA_ASSIGN(const SnapshotPtr then,
                 Snapshot::Load(latest.shared_meta(), latest.timeline(), {.requested = time}));
    PARKA_ASSIGN(const PartitionListing listing, then->ListIntact());
    return then->LatestSlices(listing).status();
  };
  const Status status = read();
  if (!Is(status, ErrorKind::kInvalid) && !Is(status, ErrorKind::kCorrupt)) PARKA_TRY(status);
  return status.ok();
}

}  // namespace

Result<std::string> EarliestReadableTime(const Snapshot& snapshot) {
  if (snapshot.writes().empty()) return "";
  std::string bound;
  bool goes_by_versions = false;
  for (const Instant& clean : snapshot.timeline().Of(Action::kClean)) {
    PARKA_ASSIGN(const CleanPlan plan, snapshot.meta().ReadClean(clean));
    bound = std::max(bound, plan.earliest_retained);
    goes_by_versions |= plan.earliest_retained.empty();
  }
  std::vector<std::string> times;
  if (bound < snapshot.timeline().first_write()) {
    PARKA_ASSIGN(const auto* history, snapshot.History());
    for (const Instant& old : *history) {
      // Nothing tells readers any more what an archived clean left.
      if (old.action == Action::kClean) times.clear();
      if (old.is_write() && old.requested < snapshot.timeline().first_write()) {
        times.push_back(old.requested);
      }
    }
  }
  for (const Instant& write : snapshot.writes()) times.push_back(write.requested);
  size_t first = std::ranges::lower_bound(times, bound) - times.begin();
  // A clean by versions names no time, so the files must tell.
  for (size_t last = times.size() - 1; goes_by_versions && first < last;) {
    const size_t middle = (first + last) / 2;
    PARKA_ASSIGN(const bool is_readable, IsReadableAsOf(snapshot, times[middle]));
    if (is_readable) {
      last = middle;
    } else {
      first = middle + 1;
    }
  }
  return times[std::min(first, times.size() - 1)];
}

Result<TableStats> MeasureTable(const TableState& target) {
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  TableDraft draft{target, target.stored};
  PARKA_TRY(FindRetention(draft, *snapshot));
  TableStats stats{.retention = DescribeRetention(draft)};
  PARKA_ASSIGN(stats.earliest_readable, EarliestReadableTime(*snapshot));
  // A table whose logs cannot be merged here should still show the rest.
  const Result<int64_t> rows = CountLiveRows(target, *snapshot);
  if (Is(rows.status(), ErrorKind::kIo) || Is(rows.status(), ErrorKind::kCancelled)) {
    return rows.status();
  }
  if (!rows.ok()) target.runtime().Warn("cannot count the rows: " + rows.status().message());
  stats.rows = rows.ValueOr(-1);
  return stats;
}

}  // namespace parka
