#include "scan/slice_selection.h"

#include <arrow/api.h>

#include "metadata/column_ranges.h"
#include "metadata/keys.h"
#include "metadata/metadata_table.h"
#include "timeline/committed_schema.h"
#include "types/field_path.h"
#include "types/legacy_calendar.h"

namespace parka {
namespace {

class IndexedSelection {
 public:
  IndexedSelection(const Snapshot& snapshot, const SliceQuery& query, MetadataTablePtr table)
      : snapshot_(snapshot), query_(query), table_(std::move(table)) {
    // What the index has done on its own: builds, compactions, and writes that the snapshot missed.
    for (const Instant& own : table_->timeline().CompletedWrites()) {
      if (!snapshot.timeline().Find(own.requested)) index_stamp_ = Mixed(index_stamp_, own.stamp);
    }
  }

  Result<SelectedSlices> Run(bool skips) {
    if (const Instant* missed = table_->MissedWrite()) {
      return Corrupt("{} lacks commit {}", table_->meta().storage().root(), missed->requested);
    }
    skips &= query_.predicate != nullptr;
    if (skips) PARKA_TRY(ChooseColumns());
    PARKA_ASSIGN(std::vector<std::string> partitions, Partitions());
    if (query_.keep) std::erase_if(partitions, std::not_fn(query_.keep));
    if (skips) PARKA_TRY(NarrowByLatestState(partitions));

    PARKA_ASSIGN(PartitionListing listing, List(partitions));
    PARKA_TRY(snapshot_.AddCleanedFiles(listing, [&](const std::string& partition) {
      return (!query_.keep || query_.keep(partition)) && !skipped_.contains(partition);
    }));
    SelectedSlices selected{.by_key = groups_.has_value()};
    PARKA_ASSIGN(selected.slices, snapshot_.LatestSlices(listing));
    if (table_->version().names_logs_by_slice() && IsLatest()) ExpectListedLogs(selected.slices);
    if (groups_) {
      std::erase_if(selected.slices,
                    [&](const FileSlice& slice) { return !groups_->contains(slice.group); });
    } else if (!columns_.empty() && !selected.slices.empty()) {
      PARKA_TRY(SkipFiles(partitions, selected.slices));
    }
    return selected;
  }

 private:
  const IndexCatalog& catalog() const { return table_->catalog(); }

  bool IsLatest() const { return snapshot_.writes() == snapshot_.timeline().CompletedWrites(); }

  Stamp OfIndex(Stamp stamp) const {
    return stamp == kNoStamp ? stamp : Mixed(stamp, index_stamp_);
  }

  Result<std::vector<std::string>> Partitions() const {
    PARKA_ASSIGN(
        const auto partitions,
        snapshot_.meta().Cached<std::vector<std::string>>(
            "indexed partitions", OfIndex(snapshot_.stamp()), [&] { return table_->Partitions(); },
            [](const auto& paths) { return std::ssize(paths) * kBytesPerListedFile; }));
    return *partitions;
  }

  // Asks the index only about the partitions that have been written since it last was.
  Result<PartitionListing> List(const std::vector<std::string>& partitions) const {
    const MetaClient& meta = snapshot_.meta();
    PartitionListing listing;
    std::vector<std::string> unknown;
    for (const std::string& path : partitions) {
      const Stamp stamp = OfIndex(snapshot_.StampOf(path));
      if (const auto files = meta.Recall<std::vector<FileInfo>>("indexed/" + path, stamp)) {
        listing[path] = *files;
      } else {
        unknown.push_back(path);
      }
    }
    if (unknown.empty()) return listing;
    PARKA_ASSIGN(PartitionListing loaded, table_->List(unknown));
    for (const auto& [path, files] : loaded) {
      meta.Remember("indexed/" + path, OfIndex(snapshot_.StampOf(path)),
                    std::make_shared<std::vector<FileInfo>>(files),
                    std::ssize(files) * kBytesPerListedFile);
    }
    listing.merge(loaded);
    return listing;
  }

  // Unlike a folder, the index lists no log of a pending write, so one that is gone was lost.
  static void ExpectListedLogs(std::vector<FileSlice>& slices) {
    for (FileSlice& slice : slices) {
      for (DataFile& log : slice.logs) log.may_be_pending &= log.size == kSizeOfFailedLog;
    }
  }

  // Indexes know a column by its name, which may have been another's since `instant`.
  bool IsSteady(const std::string& column, std::string_view instant = "0") const {
    return !history_ || history_->IsSteady(column, instant);
  }

  Status ChooseColumns() {
    history_ = query_.schema.history;
    if (!catalog().Has(kColumnStatsIndex)) return Status::OK();
    // The statistics of old files may have been rebuilt under later names.
    if (!history_ && !IsLatest()) {
      PARKA_ASSIGN(history_, LoadSchemaHistory(snapshot_));
    }
    const arrow::Schema& stored = *query_.schema.in_files().stored_arrow;
    const std::vector<std::string>& names = table_->version().defines_indexes()
                                                ? catalog().DefinitionOf(kColumnStatsIndex).columns
                                                : query_.predicate->columns();
    for (const std::string& name : names) {
      const auto field = ResolveField(stored, SplitList(name, '.'));
      if (field.ok() && std::ranges::count(query_.predicate->columns(),
                                           stored.field(field->positions[0])->name()) > 0) {
        columns_[field->dotted] = field->type;
      }
    }
    return Status::OK();
  }

  // These indexes describe only the latest state of the table.
  Status NarrowByLatestState(std::vector<std::string>& partitions) {
    if (!IsLatest()) return Status::OK();
    if (query_.looks_keys_up && !query_.read_optimized) PARKA_TRY(FindGroups(partitions));
    if (groups_) {
      skipped_.insert(partitions.begin(), partitions.end());
      for (const FileGroupId& group : *groups_) skipped_.erase(group.partition);
    } else if (catalog().Has(kPartitionStatsIndex) && !query_.computes_values) {
      PARKA_TRY(SkipPartitions(partitions));
    }
    if (!groups_ && skipped_.empty()) return Status::OK();
    PARKA_ASSIGN(const bool is_current, table_->IsCurrent());
    if (!is_current) {
      groups_.reset();
      skipped_.clear();
    }
    std::erase_if(partitions, [&](const std::string& path) { return skipped_.contains(path); });
    return Status::OK();
  }

  // Hudi's indexes see nulls in a partition column that the files lack.
  bool IsDropped(const std::string& column) const {
    return query_.schema.without_partition_columns &&
           !ResolveField(*query_.schema.in_files().stored_arrow, SplitList(column, '.')).ok();
  }

  std::optional<std::vector<std::string>> ValuesOf(const std::string& column) const {
    const auto field = ResolveField(*query_.schema.stored_arrow, SplitList(column, '.'));
    return field.ok() ? query_.predicate->RequiredValues(field->dotted) : std::nullopt;
  }

  std::optional<std::vector<std::string>> NamedKeys() const {
    const TableConfig& config = snapshot_.meta().config();
    auto keys = ValuesOf(std::string(kMetaColumnNames[kRecordKey]));
    if (keys && config.populate_meta_fields) return keys;
    if (config.keys.key_fields.size() != 1 || !config.keys_refusal.ok()) return std::nullopt;
    const std::string& name = config.keys.key_fields[0];
    const auto field = ResolveField(*query_.schema.stored_arrow, SplitList(name, '.'));
    if (!field.ok() || field->type->id() == arrow::Type::DATE32) return std::nullopt;
    keys = ValuesOf(name);
    if (!keys || std::ranges::count(*keys, "") > 0) return std::nullopt;
    // Releases differ on whether a complex key of one field names it.
    for (size_t i = keys->size(); i-- > 0 && config.keys.type == KeyGeneratorType::kComplex;) {
      keys->push_back(fmt::format("{}:{}", name, (*keys)[i]));
    }
    return keys;
  }

  Result<std::optional<std::vector<std::string>>> KeysOfSecondaryValues() const {
    constexpr size_t kMaxKeys = 100'000;
    for (const std::string& index : IndexesStartingWith(kSecondaryIndexPrefix, catalog().ready)) {
      if (!IsMaintainable(catalog(), index)) continue;
      const std::string& column = catalog().DefinitionOf(index).columns[0];
      auto prefixes = ValuesOf(column);
      if (!prefixes || !IsSteady(column) || IsDropped(column)) continue;
      for (std::string& prefix : *prefixes) {
        AppendSecondaryPart(std::exchange(prefix, ""), prefix);
        prefix += '$';
      }
      std::vector<std::string> keys;
      const Status status = table_->Scan(
          index, {prefixes->begin(), prefixes->end()}, [&](std::string_view key, std::string_view) {
            keys.push_back(RecordKeyOfSecondary(key));
            return keys.size() > kMaxKeys ? Cancelled("scanning is cheaper") : Status::OK();
          });
      if (keys.size() > kMaxKeys) continue;
      PARKA_TRY(status);
      return keys;
    }
    return std::nullopt;
  }

  Status FindGroups(const std::vector<std::string>& partitions) {
    if (!table_->HasUniqueKeys()) return Status::OK();
    auto keys = NamedKeys();
    if (!keys) {
      PARKA_ASSIGN(keys, KeysOfSecondaryValues());
    }
    if (!keys) return Status::OK();
    groups_.emplace();
    const auto find = [&](const std::string* scope) {
      const auto note = [&](std::string_view, std::string_view body) {
        PARKA_ASSIGN(FileGroupId group, DecodeRecordLocation(body));
        groups_->insert(std::move(group));
        return Status::OK();
      };
      return table_->Find(kRecordIndex, {keys->begin(), keys->end()}, note, scope);
    };
    if (!catalog().has_partitioned_record_index()) return find(nullptr);
    for (const std::string& partition : partitions) PARKA_TRY(find(&partition));
    return Status::OK();
  }

  // The keys of the partitions' statistics, with which those of their files start.
  std::vector<std::string> StatsKeys(const std::vector<std::string>& partitions) const {
    std::vector<std::string> keys;
    for (const auto& [column, type] : columns_) {
      for (const std::string& path : partitions) {
        keys.push_back(ColumnId(column) + PartitionId(path));
      }
    }
    return keys;
  }

  Status SkipPartitions(const std::vector<std::string>& partitions) {
    if (columns_.empty()) return Status::OK();
    const std::vector<std::string> keys = StatsKeys(partitions);
    PARKA_TRY(table_->Find(kPartitionStatsIndex, {keys.begin(), keys.end()}, Keeper()));
    for (const std::string& partition : partitions) {
      if (!MayMatch({PartitionId(partition)}, "0")) skipped_.insert(partition);
    }
    stats_.clear();
    return Status::OK();
  }

  Status SkipFiles(const std::vector<std::string>& partitions, std::vector<FileSlice>& slices) {
    const std::vector<std::string> prefixes = StatsKeys(partitions);
    PARKA_TRY(table_->Scan(kColumnStatsIndex, {prefixes.begin(), prefixes.end()}, Keeper()));
    std::erase_if(slices, [&](const FileSlice& slice) {
      const std::string partition = PartitionId(slice.group.partition);
      std::vector<std::string> files;
      if (slice.base) files.push_back(partition + FileNameId(slice.base->name));
      for (const DataFile& log : slice.logs) {
        if (query_.read_optimized) break;
        // On version 6, statistics may cover only a part of a log.
        if (query_.computes_values || table_->version().names_logs_by_slice()) return false;
        files.push_back(partition + FileNameId(log.name));
      }
      return !files.empty() && !MayMatch(files, OldestInstantOf(slice));
    });
    return Status::OK();
  }

  // A log may have been begun before the compaction that made its base file.
  std::string OldestInstantOf(const FileSlice& slice) const {
    std::string oldest = slice.base_instant;
    for (size_t i = 0; history_ && i < slice.logs.size(); ++i) {
      oldest =
          std::min(oldest, ParseDataFileName(slice.logs[i].name).value_or(DataFileName()).instant);
    }
    return oldest;
  }

  RecordVisitor Keeper() {
    return [this](std::string_view key, std::string_view body) {
      stats_.emplace(key, body);
      return Status::OK();
    };
  }

  // `subjects` are what follows the column in the keys of some statistics. A merged row may take
  // each of its values from any of them. None is older than `instant`.
  bool MayMatch(const std::vector<std::string>& subjects, std::string_view instant) const {
    return query_.predicate->MayMatch([&](const std::string& column) {
      const auto type = columns_.find(column);
      if (type == columns_.end() || !IsSteady(column, instant)) return ColumnBounds();
      std::vector<ColumnStats> parts;
      for (const std::string& subject : subjects) {
        const auto body = stats_.find(ColumnId(column) + subject);
        if (body == stats_.end()) return ColumnBounds();
        auto stats = DecodeColumnStats(body->second);
        if (!stats.ok()) return ColumnBounds();
        parts.push_back(*std::move(stats));
      }
      ColumnBounds bounds = DependableBounds(parts, type->second);
      // Hudi copies the numbers of a file in Spark's legacy calendar as they are.
      if (bounds.min && LegacyCalendar::IsAncient(*bounds.min)) bounds.min = bounds.max = nullptr;
      return bounds;
    });
  }

  const Snapshot& snapshot_;
  const SliceQuery& query_;
  const MetadataTablePtr table_;
  SchemaHistoryPtr history_;
  /// Those of the predicate that have statistics.
  std::map<std::string, TypePtr> columns_;
  std::unordered_map<std::string, std::string> stats_;
  std::set<std::string> skipped_;
  std::optional<std::set<FileGroupId>> groups_;
  Stamp index_stamp_ = kNoStamp;
};

Result<SelectedSlices> SelectByIndexes(const Snapshot& snapshot, const Settings& settings,
                                       const SliceQuery& query) {
  const MetaClient& meta = snapshot.meta();
  const bool skips = query.predicate != nullptr && settings.Bool("hoodie.enable.data.skipping");
  IndexCatalog catalog = IndexCatalog::ListedIn(meta.config());
  if (skips) {
    PARKA_ASSIGN(catalog, IndexCatalog::Load(meta.storage(), meta.config()));
  }
  PARKA_ASSIGN(auto table, MetadataTable::Open(snapshot.shared_meta(), snapshot.timeline(),
                                               std::move(catalog)));
  return IndexedSelection(snapshot, query, std::move(table)).Run(skips);
}

}  // namespace

Result<SelectedSlices> SelectSlices(const Snapshot& snapshot, const Settings& settings,
                                    const SliceQuery& query) {
  const TableConfig& config = snapshot.meta().config();
  Status unusable;
  if (settings.Bool("hoodie.metadata.enable") && IndexCatalog::ListedIn(config).Has(kFilesIndex)) {
    Result<SelectedSlices> selected = SelectByIndexes(snapshot, settings, query);
    unusable = selected.status();
    if (selected.ok() || Is(unusable, ErrorKind::kIo) || Is(unusable, ErrorKind::kCancelled)) {
      return selected;
    }
  }
  PARKA_ASSIGN(PartitionListing listing,
               snapshot.ListForReading(query.folders_tell ? query.keep : nullptr));
  std::erase_if(listing, [&](const auto& entry) { return query.keep && !query.keep(entry.first); });
  SelectedSlices selected;
  PARKA_ASSIGN(selected.slices, snapshot.LatestSlices(listing));
  if (!unusable.ok()) {
    snapshot.meta().runtime().Warn(
        fmt::format("reading without the metadata table: {}", unusable.message()));
  }
  return selected;
}

}  // namespace parka
