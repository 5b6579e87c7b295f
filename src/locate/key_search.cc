#include "locate/key_search.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include "format/hudi/bloom_filter.h"
#include "format/parquet/parquet_reader.h"
#include "job/job.h"
#include "locate/key_map_files.h"
#include "locate/mapped_search.h"
#include "merge/merge_rule.h"
#include "metadata/metadata_table.h"

namespace parka {
namespace {

// A larger batch reaches nearly every file, and pays for reading their keys.
constexpr int64_t kMaxIndexedKeys = 1 << 20;

using Shards = std::span<const Shuffle::Bucket>;

struct Hits {
  int64_t rows = 0;
  /// One of them deletes or moves its stored row.
  bool needs_rows = false;
};

struct WantedKey {
  std::string_view key;
  int32_t partition = 0;
  bool is_record = true;
};

struct SortedKeys {
  /// By scope, sorted by key. The keys lie in `held`.
  std::map<int32_t, std::vector<WantedKey>> by_scope;
  arrow::ArrayVector held;
};

// The write's keys, and what the three stages below have in common.
struct KeySource {
  ShardedRows rows;
  /// Otherwise every row passes for a record.
  bool tells_deletes = false;
  MergeRulePtr rule;
  /// On threads, where each stage has all shards, they sort them once.
  std::shared_ptr<SortedKeys> sorted;

  auto Fields() { return std::tie(rows, tells_deletes); }
  auto Shuffles() { return std::array{&rows.rows}; }
  std::vector<ShuffleRead> Reads(Shards shards) const { return {{rows.rows, RangeOver(shards)}}; }
  int32_t ScopeOf(int32_t partition) const { return rows.scoped ? partition : 0; }

  Status Bind(const JobTable& table) {
    if (rule) return Status::OK();
    return MergeRule::Bind(table.state.merge, table.schema->arrow).Value(&rule);
  }

  Status Visit(Shards shards, const std::function<void(const WantedKey&)>& visit,
               arrow::ArrayVector* held = nullptr) const {
    for (const Shuffle::Bucket shard : shards) {
      PARKA_TRY(rows.rows->Read(shard, [&](const BatchPtr& batch) {
        const ArrayPtr column = batch->column(KeyColumnOf(*batch));
        if (held != nullptr) held->push_back(column);
        const auto& keys = static_cast<const arrow::StringArray&>(*column);
        const auto partitions = ValuesOf<int32_t>(*batch, PartitionColumnOf(*batch));
        std::vector<ChangeKind> kinds(partitions.size(), ChangeKind::kRecord);
        if (tells_deletes) {
          PARKA_ASSIGN(kinds, rule->KindsOf(*batch));
        }
        for (int64_t row = 0; row < keys.length(); ++row) {
          visit({keys.GetView(row), partitions[row], kinds[row] == ChangeKind::kRecord});
        }
        return Status::OK();
      }));
    }
    return Status::OK();
  }

  Result<std::shared_ptr<SortedKeys>> Sort(Shards shards) const {
    const auto keys = sorted ? sorted : std::make_shared<SortedKeys>();
    if (!keys->by_scope.empty()) return keys;
    const auto add = [&](const WantedKey& row) {
      keys->by_scope[ScopeOf(row.partition)].push_back(row);
    };
    PARKA_TRY(Visit(shards, add, &keys->held));
    for (auto& [scope, wanted] : keys->by_scope) std::ranges::sort(wanted, {}, &WantedKey::key);
    return keys;
  }
};

// A job calls a stage by its own type, so these may hide the methods of KeySource.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)
struct CountingByBucket : KeySource {
  static constexpr std::string_view kName = "counting by bucket";
  using Task = Shuffle::Bucket;
  /// By scope and bucket.
  using Report = std::map<std::pair<int32_t, int32_t>, Hits>;

  BucketSpec buckets;

  auto Fields() { return std::tie(rows, tells_deletes, buckets); }

  Result<Report> Run(Shards shards) const {
    Report counts;
    PARKA_TRY(Visit(shards, [&](const WantedKey& row) {
      AddTo(counts[{ScopeOf(row.partition), buckets.BucketOf(row.key)}], {1, !row.is_record});
    }));
    return counts;
  }
};

// The index may be rebuilt or dropped at any time, and the files still tell.
struct LookingUpKeys : KeySource {
  static constexpr std::string_view kName = "looking keys up";
  using Task = Shuffle::Bucket;
  struct Report {
    bool is_index_lost = false;
    /// Some row will be new to its partition.
    bool inserts = false;
    std::vector<std::pair<FileGroupId, Hits>> groups;
    /// Into `groups`. Keys do not travel to a driver.
    NumbersByKey found;

    auto Fields() { return std::tie(is_index_lost, inserts, groups); }
  };

  bool moves_rows = false;
  IdsByPath partitions;
  MetadataTablePtr index;
  /// That of the driver's `index`.
  Visibility visibility;

  auto Fields() {
    return std::tie(rows, tells_deletes, moves_rows, partitions, visibility.visible);
  }

  // A worker does without an index that holds other writes than the driver's. The driver's
  // IsCurrent would not tell, if those are rolled back before it asks.
  Status Bind(const JobTable& table) {
    const auto open = [&] {
      PARKA_ASSIGN(Timeline timeline, table.state.meta->LoadTimeline());
      PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(table.state.storage()));
      if (!catalog.Has(kRecordIndex)) return Status::OK();
      PARKA_ASSIGN(index,
                   MetadataTable::Open(table.state.meta, std::move(timeline), std::move(catalog)));
      if (index->visibility().visible != visibility.visible) index = nullptr;
      return Status::OK();
    };
    const Status opened = index ? Status::OK() : open();
    return opened.ok() || IsDamage(opened) ? KeySource::Bind(table) : opened;
  }

  Result<Report> Run(Shards shards) const {
    PARKA_ASSIGN(const auto wanted, Sort(shards));
    Report report;
    const Status status = index ? Find(*wanted, report) : NotFound("there is no record index");
    if (IsDamage(status)) return Report{.is_index_lost = true};
    PARKA_TRY(status);
    for (const auto& [scope, rows] : wanted->by_scope) {
      for (const WantedKey& row : rows) {
        const auto found = report.found.find({scope, std::string(row.key)});
        if (found == report.found.end()) {
          report.inserts = true;
          continue;
        }
        auto& [group, hits] = report.groups[found->second];
        const bool moves = moves_rows && partitions.at(group.partition) != row.partition;
        report.inserts |= moves;
        AddTo(hits, {1, moves || !row.is_record});
      }
    }
    return report;
  }

  Status Find(const SortedKeys& wanted, Report& report) const {
    std::map<FileGroupId, int32_t> number_of_group;
    const auto note = [&](std::string_view key, std::string_view body) {
      PARKA_ASSIGN(const FileGroupId group, DecodeRecordLocation(body));
      const auto partition = partitions.find(group.partition);
      if (partition == partitions.end()) return Status::OK();
      const auto [number, is_new] = number_of_group.try_emplace(group, report.groups.size());
      if (is_new) report.groups.emplace_back(group, Hits());
      report.found[{ScopeOf(partition->second), std::string(key)}] = number->second;
      return Status::OK();
    };
    const bool partitioned = index->catalog().has_partitioned_record_index();
    std::vector<const std::string*> paths(partitions.size());
    for (const auto& [path, id] : partitions) paths[id] = &path;
    std::vector<std::string_view> asked;
    for (const auto& [scope, rows] : wanted.by_scope) {
      for (const WantedKey& row : rows) asked.push_back(row.key);
      if (!partitioned) continue;
      PARKA_TRY(index->Find(kRecordIndex, std::exchange(asked, {}), note, paths[scope]));
    }
    return partitioned ? Status::OK() : index->Find(kRecordIndex, std::move(asked), note);
  }
};

struct ReadingFooters : KeySource {
  static constexpr std::string_view kName = "reading footers";
  /// Each share reads all of the write's keys.
  static constexpr int64_t kLeastShare = 32;
  struct Task {
    /// Empty if the base file does not have all of the slice's keys.
    std::string path;
    int64_t size = 0;
    int32_t scope = 0;
    /// For more keys than this within its range, the filter is not worth asking.
    int64_t most_keys = 0;
  };
  using Report = std::vector<SliceRole>;

  MetaClientPtr meta;

  std::vector<ShuffleRead> Reads(std::span<const Task> /*tasks*/) const {
    return {{rows.rows, {}}};
  }
  Status Bind(const JobTable& table) {
    meta = table.state.meta;
    return KeySource::Bind(table);
  }

  Result<Report> Run(std::span<const Task> tasks) const {
    PARKA_ASSIGN(const auto wanted, Sort(rows.rows->Buckets()));
    return RunEach<SliceRole>(
        meta->runtime(), "", tasks, [&](const Task& task) -> Result<SliceRole> {
          const auto own = wanted->by_scope.find(task.scope);
          PARKA_ASSIGN(const bool may_hold,
                       own == wanted->by_scope.end() ? false : MayHold(task, own->second));
          return may_hold ? SliceRole::kSearched : SliceRole::kUnrelated;
        });
  }

  Result<bool> MayHold(const Task& task, std::span<const WantedKey> rows) const {
    if (task.path.empty()) return true;
    Storage& storage = meta->storage();
    PARKA_ASSIGN(auto file, storage.Open(task.path, task.size));
    PARKA_ASSIGN(const auto base, ParquetReader::Open(std::move(file), storage.PathOf(task.path)));
    const std::string_view min = base->Metadata("hoodie_min_record_key");
    const std::string_view max = base->Metadata("hoodie_max_record_key");
    // The range is in Java's order, which differs from that of bytes only above U+DFFF.
    const auto is_high = [](char byte) { return static_cast<uint8_t>(byte) >= 0xEE; };
    if (!max.empty() && std::ranges::none_of(min, is_high) && std::ranges::none_of(max, is_high)) {
      rows = {std::ranges::lower_bound(rows, min, {}, &WantedKey::key),
              std::ranges::upper_bound(rows, std::max(min, max), {}, &WantedKey::key)};
    }
    if (rows.empty() || std::ssize(rows) > task.most_keys) return !rows.empty();
    const auto filter = BloomFilter::Parse(base->Metadata("org.apache.hudi.bloomfilter"),
                                           base->Metadata("hoodie_bloom_filter_type_code"));
    return !filter.ok() || std::ranges::any_of(rows, [&](const WantedKey& row) {
      return filter->MayContain(row.key);
    });
  }
};

class KeySearcher {
 public:
  KeySearcher(Job& job, const JobTable& table, const std::vector<FileSlice>& slices,
              const KeyQuery& query)
      : job_(job),
        table_(table),
        slices_(slices),
        query_(query),
        keys_{query.rows, query.may_append_unread, query.rule, std::make_shared<SortedKeys>()} {
    search_.roles.assign(slices.size(), SliceRole::kSearched);
    for (const FileSlice& slice : slices) {
      scope_of_slice_.push_back(keys_.ScopeOf(query.partitions.IdOf(slice.group.partition)));
      ++slices_in_scope_[scope_of_slice_.back()];
    }
  }

  Result<KeySearch> Run() {
    if (slices_.empty()) return std::move(search_);
    if (query_.buckets) {
      PARKA_TRY(ByBuckets());
    } else if (query_.rows.size().rows <= kMaxIndexedKeys) {
      const Result<bool> done = ByRecordIndex();
      if (!IsDamage(done.status())) PARKA_TRY(done.status());
      if (!done.ValueOr(false)) PARKA_TRY(ByFooters());
    }
    return std::move(search_);
  }

 private:
  bool LogsMayHold(const FileSlice& slice, int64_t WriteStat::* count) const {
    if (slice.logs.empty()) return false;
    // A version 6 log may also hold the blocks of archived commits.
    if (table_.state.config().version.names_logs_by_slice()) return true;
    if (!log_stats_) {
      log_stats_.emplace();
      for (const CommitMetadataPtr& commit : table_.snapshot.commits()) {
        for (const WriteStat& stat : commit->stats) {
          if (stat.is_log()) (*log_stats_)[stat.path] = &stat;
        }
      }
    }
    return std::ranges::any_of(slice.logs, [&](const DataFile& log) {
      const auto stat = log_stats_->find(slice.PathOf(log));
      return stat == log_stats_->end() || stat->second->*count > 0;
    });
  }

  // A log without positions makes every read dearer, which is worth it only for few rows of a large
  // file. After a delete, a record with a low ordering value would bring the deleted row back.
  SliceRole RoleOf(const FileSlice& slice, const Hits& hits) const {
    constexpr int64_t kBaseBytesPerRow = 16 << 10;
    constexpr int64_t kSmallBaseBytes = 256 << 10;
    if (hits.rows == 0) return SliceRole::kUnrelated;
    const bool appends =
        query_.may_append_unread && !hits.needs_rows &&
        slice.base_size() > std::max(kSmallBaseBytes, hits.rows * kBaseBytesPerRow) &&
        !LogsMayHold(slice, &WriteStat::deletes);
    return appends ? SliceRole::kAppended : SliceRole::kSearched;
  }

  Status ByBuckets() {
    PARKA_ASSIGN(const auto reports, job_.Run(table_, CountingByBucket{keys_, *query_.buckets},
                                              query_.rows.rows->Buckets()));
    CountingByBucket::Report counts;
    for (const auto& report : reports) {
      for (const auto& [bucket, hits] : report) AddTo(counts[bucket], hits);
    }
    for (size_t i = 0; i < slices_.size(); ++i) {
      const auto bucket = BucketOfFileId(slices_[i].group.file_id);
      if (bucket) search_.roles[i] = RoleOf(slices_[i], counts[{scope_of_slice_[i], *bucket}]);
    }
    return Status::OK();
  }

  // False if the table has no record index that leads to every row.
  Result<bool> ByRecordIndex() {
    const Snapshot& snapshot = table_.snapshot;
    const MetaClient& meta = snapshot.meta();
    if (query_.prefers_filters || !IndexCatalog::ListedIn(meta.config()).Has(kRecordIndex)) {
      return false;
    }
    PARKA_ASSIGN(IndexCatalog catalog, IndexCatalog::Load(meta.storage(), meta.config()));
    if (catalog.has_partitioned_record_index() && !query_.rows.scoped) return false;
    PARKA_ASSIGN(const auto index, MetadataTable::Open(snapshot.shared_meta(), snapshot.timeline(),
                                                       std::move(catalog)));
    if (!index->HasUniqueKeys()) return false;
    LookingUpKeys stage{keys_, query_.moves_rows, query_.partitions.All(), index,
                        index->visibility()};
    PARKA_ASSIGN(auto reports, job_.Run(table_, std::move(stage), query_.rows.rows->Buckets()));
    PARKA_ASSIGN(const bool is_current, index->IsCurrent());
    if (!is_current) return false;

    std::map<FileGroupId, int32_t> slice_of_group;
    for (int32_t i = 0; i < std::ssize(slices_); ++i) slice_of_group.emplace(slices_[i].group, i);
    std::vector<Hits> hits(slices_.size());
    bool inserts = false;
    for (const LookingUpKeys::Report& report : reports) {
      if (report.is_index_lost) return false;
      inserts |= report.inserts;
      for (const auto& [group, own] : report.groups) {
        const auto slice = slice_of_group.find(group);
        inserts |= slice == slice_of_group.end() && own.rows > 0;
        if (slice != slice_of_group.end()) AddTo(hits[slice->second], own);
      }
    }
    std::vector<size_t> with_deletes;
    for (size_t i = 0; i < slices_.size(); ++i) {
      // A cluster's driver hears of no key, so only the slice can tell which rows are its own.
      hits[i].needs_rows |= !job_.is_local();
      search_.roles[i] = RoleOf(slices_[i], hits[i]);
      // A key that a log deleted is in no index, and must still go back to that slice.
      if (hits[i].rows == 0 && inserts && LogsMayHold(slices_[i], &WriteStat::deletes)) {
        with_deletes.push_back(i);
      }
    }
    PARKA_TRY(AskFooters(with_deletes));
    for (LookingUpKeys::Report& report : reports) {
      while (!report.found.empty()) {
        auto key = report.found.extract(report.found.begin());
        const auto slice = slice_of_group.find(report.groups[key.mapped()].first);
        if (slice == slice_of_group.end()) continue;
        if (search_.roles[slice->second] != SliceRole::kAppended) continue;
        key.mapped() = slice->second;
        search_.appended_keys.insert(search_.appended_keys.end(), std::move(key));
      }
    }
    return true;
  }

  Status ByFooters() {
    search_.roles.assign(slices_.size(), SliceRole::kSearched);
    // The only file of a partition that a write goes to nearly always holds one of its keys.
    if (!query_.prefers_filters && slices_in_scope_.size() == slices_.size()) return Status::OK();
    // Asking a key map for this many keys costs less than reading a footer.
    constexpr int64_t kFewKeys = 256;
    const MetaClient& meta = table_.snapshot.meta();
    const bool prefers_maps = !query_.prefers_filters && MayUseKeyMaps(meta, query_.rows) &&
                              query_.rows.size().rows <= kFewKeys * std::ssize(slices_in_scope_);
    std::map<int32_t, int64_t> bytes_in_scope;
    for (size_t i = 0; i < slices_.size(); ++i) {
      bytes_in_scope[scope_of_slice_[i]] += slices_[i].base_size();
    }
    // The keys of so small a file cost about as much as its footer, and its map is then kept.
    constexpr int64_t kTinyFileBytes = 128 << 10;
    const bool maps_small_files = meta.config().type == TableType::kMergeOnRead;
    const auto skips_footer = [&](size_t i) {
      const int64_t size = slices_[i].base_size();
      const bool is_most_of_scope =
          size >= kLeastBytesWithStoredMap && 2 * size > bytes_in_scope[scope_of_slice_[i]];
      return is_most_of_scope || (maps_small_files && size <= kTinyFileBytes) ||
             HasKeyMapAtHand(meta, slices_[i].group, size);
    };
    std::vector<size_t> asked;
    for (size_t i = 0; i < slices_.size(); ++i) {
      if (!prefers_maps || !skips_footer(i)) asked.push_back(i);
    }
    return AskFooters(asked);
  }

  Status AskFooters(const std::vector<size_t>& asked) {
    constexpr int64_t kKeysPerFileWorthFiltering = 8;
    for (const size_t i : asked) search_.roles[i] = SliceRole::kSearched;
    // A worker holds on to the rows that its keys came with.
    if (!job_.is_local() && query_.rows.size().bytes > 4 * job_.task_bytes()) return Status::OK();
    std::vector<ReadingFooters::Task> tasks;
    for (const size_t i : asked) {
      const FileSlice& slice = slices_[i];
      const bool tells = slice.base && !LogsMayHold(slice, &WriteStat::inserts);
      const int64_t most_keys = kKeysPerFileWorthFiltering * slices_in_scope_[scope_of_slice_[i]];
      tasks.push_back({tells ? slice.PathOf(*slice.base) : "", slice.base_size(),
                       scope_of_slice_[i], query_.prefers_filters ? INT64_MAX : most_keys});
    }
    PARKA_ASSIGN(const auto roles, Joined(job_.Run(table_, ReadingFooters{keys_}, tasks)));
    for (size_t i = 0; i < asked.size(); ++i) search_.roles[asked[i]] = roles.at(i);
    return Status::OK();
  }

  Job& job_;
  const JobTable& table_;
  const std::vector<FileSlice>& slices_;
  const KeyQuery& query_;
  const KeySource keys_;
  std::vector<int32_t> scope_of_slice_;
  std::map<int32_t, int64_t> slices_in_scope_;
  /// By path, from its first use on.
  mutable std::optional<std::map<std::string_view, const WriteStat*>> log_stats_;
  KeySearch search_;
};

// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

Result<KeySearch> PlanKeySearch(Job& job, const JobTable& table,
                                const std::vector<FileSlice>& slices, const KeyQuery& query) {
  return KeySearcher(job, table, slices, query).Run();
}

}  // namespace parka
