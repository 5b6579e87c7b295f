#include "metadata_write/index_check.h"

#include <arrow/api.h>

#include "metadata/column_ranges.h"
#include "metadata/keys.h"
#include "metadata_write/expression_update.h"
#include "metadata_write/file_indexer.h"
#include "metadata_write/index_builder.h"
#include "types/field_path.h"
#include "types/legacy_calendar.h"
#include "types/schema_history.h"

namespace parka {
namespace {

class IndexChecker {
 public:
  IndexChecker(const TableState& target, const Snapshot& snapshot, MetadataTablePtr table)
      : target_(target), snapshot_(snapshot), table_(std::move(table)), expected_(table_) {}

  std::vector<std::string>& faults() { return faults_; }

  Status Run() {
    std::set<std::string> indexes = table_->catalog().ready;
    std::erase_if(indexes, [&](const std::string& index) {
      return index == kFilesIndex || index.starts_with(kExpressionIndexPrefix) ||
             !IsMaintainable(table_->catalog(), index);
    });
    PARKA_TRY(table_->CheckWhole());
    CheckActiveInstants();
    PARKA_TRY(CheckFileLists());
    PARKA_ASSIGN(schema_, snapshot_.Schema());
    PARKA_TRY(CheckExpressionIndexes(target_, snapshot_, *table_,
                                     [&](const auto& index, auto fault) { Add(index, fault); }));
    unique_keys_ = table_->HasUniqueKeys();
    PARKA_TRY(CollectIndexRecords(target_, snapshot_, table_->catalog(), indexes, {}, expected_));
    PARKA_TRY(expected_.Finish());
    std::map<FileGroupId, size_t> shard_of_group;
    for (const IndexChanges::Shard& shard : expected_.shards()) {
      if (shard.is_new) Add(shard.group.partition, "lacks file group " + shard.group.file_id);
      shard_of_group.emplace(shard.group, shard_of_group.size());
    }
    PARKA_ASSIGN(const std::vector<FileSlice> slices, table_->LatestSlices(indexes));
    return target_.runtime().RunStage("checking indexes", slices.size(), [&](size_t i) {
      const auto shard = shard_of_group.find(slices[i].group);
      return CheckShard(slices[i], shard == shard_of_group.end() ? nullptr : &shard->second);
    });
  }

 private:
  void Add(const std::string& index, std::string_view what) {
    constexpr size_t kMaxFaults = 10'000;
    const std::lock_guard lock(mutex_);
    if (faults_.size() < kMaxFaults) faults_.push_back(fmt::format("{} {}", index, what));
  }

  void CheckActiveInstants() {
    if (!table_->version().needs_active_data_instants()) return;
    const std::string compaction = table_->last_compaction();
    for (const Instant& commit : table_->timeline().Of(Action::kDeltaCommit)) {
      const std::string& time = commit.requested;
      if (commit.is_completed() && time > compaction && time.size() <= kPlainTimeDigits &&
          !time.starts_with("0000") && snapshot_.timeline().Find(time) == nullptr) {
        Add("the metadata table",
            fmt::format("has commit {}, which Hudi ignores because the timeline lacks it", time));
      }
    }
  }

  // Whether knowing only the start of a file loses rows. The logs of failed writes hold none.
  Result<bool> HidesRows(const std::vector<FileSlice>& slices, const DataFile& file,
                         int64_t known_size) const {
    if (!file.may_be_pending) return true;
    for (const FileSlice& slice : slices) {
      if (std::ranges::count(slice.logs, file.name, &DataFile::name) == 0) continue;
      PARKA_ASSIGN(const auto blocks,
                   SelectLogBlocks(target_.storage(), slice, snapshot_.visibility(), 0));
      return std::ranges::any_of(blocks, [&](const SelectedBlock& found) {
        return BaseName(found.source->path) == file.name &&
               found.block.offset + found.block.size > known_size;
      });
    }
    return true;
  }

  Status CheckFileLists() {
    PARKA_ASSIGN(const auto partitions, table_->Partitions());
    PARKA_ASSIGN(const PartitionListing listed, table_->List(partitions));
    PARKA_ASSIGN(const PartitionListing stored, snapshot_.ListAll());
    std::map<std::string, int64_t> sizes;
    for (const auto& [partition, files] : listed) {
      for (const FileInfo& file : files) sizes[JoinPath(partition, file.name)] = file.size;
    }
    for (const auto& [partition, files] : stored) {
      PARKA_ASSIGN(const auto groups, snapshot_.FileGroups(partition, files));
      for (const auto& slices : groups) {
        for (const IndexedFile& file : FilesOf(slices)) {
          const std::string path = JoinPath(partition, file.file.name);
          const auto size = sizes.find(path);
          const int64_t listed_size = size == sizes.end() ? 0 : size->second;
          if (file.file.size < 0 || (size != sizes.end() && listed_size == file.file.size))
            continue;
          PARKA_ASSIGN(const bool matters, HidesRows(slices, file.file, listed_size));
          if (matters) {
            Add(kFilesIndex, (size == sizes.end() ? "lacks " : "has the wrong size of ") + path);
          }
        }
      }
      for (const FileInfo& file : files) sizes.erase(JoinPath(partition, file.name));
    }
    for (const Instant& clean : snapshot_.timeline().Of(Action::kClean)) {
      if (clean.is_completed()) continue;
      PARKA_ASSIGN(const CleanPlan plan, target_.meta->ReadClean(clean));
      for (const std::string& path : PathsOf(plan.files)) sizes.erase(path);
    }
    for (const auto& [path, size] : sizes) {
      if (size == kSizeOfFailedLog && table_->version().names_logs_by_slice()) continue;
      Add(kFilesIndex, fmt::format("lists {}, which is gone", path));
    }
    return Status::OK();
  }

  // Hudi's own ALTER TABLE indexes no file anew, and no read here relies on such a column.
  bool WasAltered(const std::string& column) const {
    return schema_ && schema_->history && !schema_->history->IsSteady(column);
  }

  // Nor on the numbers that Hudi copies from a file in Spark's legacy calendar.
  bool IsAncient(const ColumnStats& stats) const {
    const auto* least = std::get_if<int64_t>(&stats.range.min);
    if (!schema_ || least == nullptr) return false;
    const auto field = ResolveField(*schema_->stored_arrow, SplitList(stats.column, '.'));
    const auto value =
        field.ok() ? arrow::MakeScalar(field->type, *least).ValueOr(nullptr) : nullptr;
    return value && LegacyCalendar::IsAncient(*value);
  }

  // `stored` is empty if the record is missing.
  Status CheckStats(const std::string& index, std::string_view expected, std::string_view stored) {
    PARKA_ASSIGN(const ColumnStats truth, DecodeColumnStats(expected));
    const std::string subject = fmt::format("column {} in {}", truth.column, truth.file);
    if (stored.empty()) {
      // Without a definition, each writer chooses the columns.
      if (truth.range.has_bounds() && table_->version().defines_indexes() &&
          !WasAltered(truth.column)) {
        Add(index, "lacks " + subject);
      }
      return Status::OK();
    }
    PARKA_ASSIGN(const ColumnStats found, DecodeColumnStats(stored));
    // Bounds of an older type are never used.
    if (found.range.has_bounds() && !HasBoundsOf(found, truth.type)) return Status::OK();
    if (IsAncient(truth)) return Status::OK();
    // Bounds that are unknown rule nothing out.
    const bool is_unknown = !found.range.has_bounds() && found.range.values > found.range.nulls;
    if ((!is_unknown && HasPlainOrder(found.range) && !Encloses(found.range, truth.range)) ||
        (truth.range.nulls > 0 && found.range.nulls == 0 && !truth.of_partition)) {
      Add(index, "has wrong bounds of " + subject);
    }
    return Status::OK();
  }

  Status CheckRecord(const std::string& index, std::span<const IndexChanges::Change> expected,
                     std::string_view stored) {
    const std::string_view key = expected[0].key;
    if (index == kColumnStatsIndex || index == kPartitionStatsIndex) {
      return CheckStats(index, expected[0].body, stored);
    }
    if (stored.empty()) {
      Add(index, fmt::format("lacks key {}", key));
    } else if (index == kBloomFiltersIndex) {
      PARKA_ASSIGN(const auto truth, DecodeBloomFilter(expected[0].body));
      PARKA_ASSIGN(const auto found, DecodeBloomFilter(stored));
      if (truth.base64 != found.base64) Add(index, fmt::format("has a wrong filter at {}", key));
    } else if (index == kRecordIndex) {
      PARKA_ASSIGN(const FileGroupId found, DecodeRecordLocation(stored));
      bool is_right = false;
      for (const IndexChanges::Change& place : expected) {
        PARKA_ASSIGN(const FileGroupId group, DecodeRecordLocation(place.body));
        is_right |= group == found;
      }
      if (!is_right) Add(index, fmt::format("has key {} in the wrong file group", key));
      if (expected.size() > 1 && unique_keys_)
        Add(index, fmt::format("takes key {} for unique", key));
    }
    return Status::OK();
  }

  Status CheckShard(const FileSlice& slice, const size_t* shard) {
    const std::string& index = slice.group.partition;
    PARKA_ASSIGN(const auto scanner, table_->OpenSlice(slice));
    int64_t surplus = 0;
    PARKA_TRY(scanner.ScanAll([&](std::string_view, std::string_view) {
      ++surplus;
      return Status::OK();
    }));
    const auto check_run = [&](std::span<const IndexChanges::Change> run) {
      std::vector<std::string_view> keys;
      for (const IndexChanges::Change& change : run) {
        if (keys.empty() || keys.back() != change.key) keys.push_back(change.key);
      }
      const auto check_next = [&](std::string_view stored) {
        size_t count = 1;
        while (count < run.size() && run[count].key == run[0].key) ++count;
        return CheckRecord(index, std::exchange(run, run.subspan(count)).first(count), stored);
      };
      PARKA_TRY(scanner.Find(keys, [&](std::string_view key, std::string_view body) {
        while (run[0].key != key) PARKA_TRY(check_next(""));
        --surplus;
        return check_next(body);
      }));
      while (!run.empty()) PARKA_TRY(check_next(""));
      return Status::OK();
    };
    if (shard != nullptr) {
      PARKA_TRY(IndexChanges::Read(*expected_.records(), *shard, index, table_->meta().runtime(),
                                   check_run));
    }
    // The other indexes also describe older files, until these are cleaned.
    if (surplus > 0 && IsIndexOfRows(index)) {
      Add(index, fmt::format("holds {} keys of no row in {}", surplus, slice.group.file_id));
    }
    return Status::OK();
  }

  const TableState& target_;
  const Snapshot& snapshot_;
  const MetadataTablePtr table_;
  IndexChanges expected_;
  TableSchemaPtr schema_;
  bool unique_keys_ = false;
  std::mutex mutex_;
  std::vector<std::string> faults_;
};

}  // namespace

Status CheckIndexes(const TableState& target, const Snapshot& snapshot,
                    const std::function<void(std::string message)>& report) {
  PARKA_ASSIGN(const IndexCatalog catalog, IndexCatalog::Load(target.storage(), target.config()));
  if (!catalog.Has(kFilesIndex)) return Status::OK();
  // An unfinished restore is a fault of its own, and the indexes lag behind it.
  if (snapshot.writes() != snapshot.timeline().CompletedWrites()) return Status::OK();
  const auto table = MetadataTable::Open(target.meta, snapshot.timeline(), catalog);
  std::vector<std::string> faults;
  Status status = table.status();
  if (table.ok()) {
    IndexChecker checker(target, snapshot, *table);
    status = checker.Run();
    faults = std::move(checker.faults());
  }
  if (!IsDamage(status)) PARKA_TRY(status);
  if (!status.ok()) faults.push_back(status.message());
  if (faults.empty()) return Status::OK();
  PARKA_ASSIGN(const bool is_current, table.ok() ? (*table)->IsCurrent() : Result<bool>(true));
  PARKA_ASSIGN(const Timeline now, target.meta->LoadTimeline());
  if (!is_current || now.Of(Action::kClean) != snapshot.timeline().Of(Action::kClean)) {
    target.runtime().Warn("the table changed while its indexes were checked; verify it again");
    return Status::OK();
  }
  std::ranges::sort(faults);
  for (std::string& fault : faults) report(std::move(fault));
  return Status::OK();
}

}  // namespace parka
