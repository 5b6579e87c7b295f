#include "services/verification.h"

#include <arrow/api.h>

#include "base/key_table.h"
#include "conventions/key_text.h"
#include "conventions/row_check.h"
#include "locate/partition_ids.h"
#include "locate/sharded_rows.h"
#include "merge/slice_reader.h"
#include "metadata/metadata_table.h"
#include "metadata_write/index_check.h"
#include "scan/read_range.h"
#include "services/erasure.h"
#include "txn/transaction.h"

namespace parka {
namespace {

constexpr int64_t kMaxFaultsOfAKind = 100;

class Verifier {
 public:
  Verifier(const TableDraft& target, SnapshotPtr snapshot)
      : target_(target), snapshot_(std::move(snapshot)) {}

  Result<Verification> Run() {
    PARKA_ASSIGN(result_.faults, FindStuckInstants(target_, *snapshot_));
    PARKA_ASSIGN(const PartitionListing listing, snapshot_->ListIntact());
    PARKA_TRY(FindOrphans(listing));
    for (const auto& [partition, files] : listing) PARKA_TRY(CollectSlices(partition, files));
    PARKA_TRY(ReadSlices());
    // Indexes can be judged only against data that can be read.
    if (!counts_.contains("missing file") && !counts_.contains("damaged file")) {
      PARKA_TRY(CheckIndexes(target_, *snapshot_,
                             [&](std::string message) { Add("wrong index", std::move(message)); }));
    }
    for (const auto& [kind, count] : counts_) {
      if (count <= kMaxFaultsOfAKind) continue;
      result_.faults.push_back(
          {kind, fmt::format("{} more are not listed", count - kMaxFaultsOfAKind)});
    }
    return std::move(result_);
  }

 private:
  void Add(const std::string& kind, std::string message) {
    const std::lock_guard lock(mutex_);
    if (++counts_[kind] <= kMaxFaultsOfAKind) result_.faults.push_back({kind, std::move(message)});
  }

  Status FindOrphans(const PartitionListing& listing) {
    // Loaded after the listing, so that it knows the writer of every file in it.
    PARKA_ASSIGN(const SnapshotPtr now, Snapshot::Latest(target_.meta));
    std::set<std::string> committed;
    for (const CommitMetadataPtr& commit : now->commits()) {
      for (const WriteStat& stat : commit->stats) {
        committed.insert(stat.path);
        for (const auto& [path, size] : stat.cdc_files) committed.insert(path);
      }
    }
    for (const auto& [partition, files] : listing) {
      for (const FileInfo& file : files) {
        const std::string path = JoinPath(partition, file.name);
        if (file.is_folder || file.size < 0 || committed.contains(path)) continue;
        const auto name = ParseDataFileName(file.name);
        if (!name && !file.name.ends_with(".parquet")) continue;
        if (file.name.starts_with(kPartitionMetadataName)) continue;
        if (name) {
          const Visibility& visibility = now->visibility();
          const bool names_its_slice =
              name->kind != DataFileName::Kind::kBase && target_.config().may_name_logs_by_slice();
          const bool is_active = visibility.visible.contains(name->instant);
          if (visibility.hidden.contains(name->instant) ||
              (is_active ? names_its_slice : visibility.Sees(name->instant))) {
            continue;
          }
        }
        PARKA_ASSIGN(const auto still_there, target_.storage().Stat(path));
        if (still_there) Add("orphaned file", path + " belongs to no commit");
      }
    }
    return Status::OK();
  }

  bool IsWhole(const FileSlice& slice, const DataFile& file) {
    ++result_.files;
    if (file.size < 0) Add("missing file", slice.PathOf(file) + " was committed, and is gone");
    return file.size >= 0;
  }

  Status CollectSlices(const std::string& partition, const std::vector<FileInfo>& files) {
    PARKA_ASSIGN(auto groups, snapshot_->FileGroups(partition, files));
    // A reader also knows the groups whose replacecommit was archived before their last write.
    const auto read = snapshot_->LatestSlices({{partition, files}});
    std::set<FileGroupId> live;
    for (const FileSlice& slice : read.ValueOr(std::vector<FileSlice>())) live.insert(slice.group);
    std::erase_if(groups, [&](const auto& slices) {
      const FileGroupId& group = slices[0].group;
      return read.ok() ? !live.contains(group) : snapshot_->ReplacedBy(group) != nullptr;
    });
    if (!groups.empty() && !IsPartition(files)) {
      Add("missing file", JoinPath(partition, kPartitionMetadataName) +
                              " is gone, so Hudi does not see the partition");
    }
    for (std::vector<FileSlice>& slices : groups) {
      FileSlice& slice = slices.back();
      bool whole = !slice.base || IsWhole(slice, *slice.base);
      for (const DataFile& log : slice.logs) whole &= IsWhole(slice, log);
      if (whole) slices_.push_back(std::move(slice));
    }
    return Status::OK();
  }

  // A table whose keys cannot be computed is refused for writing, and has nothing to check here.
  Status PlanRowChecks(const arrow::Schema& columns) {
    const TableConfig& config = target_.config();
    if (!config.keys_refusal.ok()) return Status::OK();
    TableDraft target = target_;
    target.settings.Set(kKeysCheckedSetting, std::nullopt);
    const Status fitted = CheckKeyText(target, *snapshot_, /*adopting=*/false);
    if (Is(fitted, ErrorKind::kIo) || Is(fitted, ErrorKind::kCancelled)) return fitted;
    const KeySpec& keys = target.config().keys;
    const auto buckets = ResolveBuckets(*snapshot_, target.settings).ValueOr(std::nullopt);
    std::vector<StringMap> readings = keys.rivals;
    readings.emplace(readings.begin());
    for (const StringMap& reading : readings) {
      auto check = RowCheck::Make(config, keys.With(reading), columns, buckets);
      if (check.ok()) row_checks_.push_back(*std::move(check));
    }
    return Status::OK();
  }

  void CheckPlaces(const FileGroupId& group, const arrow::RecordBatch& rows) {
    constexpr auto kKinds = std::to_array({"wrong key", "wrong partition", "wrong bucket"});
    const bool rows_stay = target_.has_global_index() && !target_.moves_rows();
    std::optional<std::vector<Misfit>> fewest;
    for (const RowCheck& check : row_checks_) {
      RowReport report;
      check.Check(group, rows, report);
      std::erase_if(report.misfits, [&](const Misfit& misfit) {
        return rows_stay && misfit.kind == Misfit::Kind::kPartition;
      });
      if (!fewest || report.misfits.size() < fewest->size()) fewest = std::move(report.misfits);
      if (fewest->empty()) return;
    }
    for (Misfit& misfit : fewest.value_or(std::vector<Misfit>())) {
      Add(kKinds[static_cast<size_t>(misfit.kind)], std::move(misfit.message));
    }
  }

  // Notes each row as its slice, key and partition.
  Status ReadSlice(const SliceContextPtr& context, int32_t index, int32_t partition,
                   Shuffle& keys) {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context, slices_[index]));
    const TableConfig& config = target_.config();
    return reader->ReadAll([&](const BatchPtr& rows) {
      const int64_t count = rows->num_rows();
      rows_ += count;
      CheckPlaces(slices_[index].group, *rows);
      if (!config.populate_meta_fields && config.keys.key_fields.empty()) return Status::OK();
      PARKA_ASSIGN(ArrayPtr row_keys, context->KeysOf(*rows));
      return keys.Add(
          index, 0,
          arrow::RecordBatch::Make(keys.schema(), count,
                                   {ToArray(std::vector(count, index)), std::move(row_keys),
                                    ToArray(std::vector(count, partition))}));
    });
  }

  Status ReadSlices() {
    PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(*snapshot_));
    if (!schema) return Status::OK();
    PARKA_ASSIGN(const auto context, SliceContext::Make(*snapshot_, schema, target_.merge,
                                                        schema->stored_arrow->field_names()));
    PARKA_TRY(PlanRowChecks(*context->payload()));
    const RuntimePtr& runtime = target_.meta->shared_runtime();
    Shuffle keys(runtime, KeyedRowSchema(*arrow::schema({arrow::field("slice", arrow::int32())})));
    PartitionIds partitions;
    PARKA_TRY(runtime->RunStage("reading files", slices_.size(), [&](size_t i) {
      Status status = ReadSlice(context, static_cast<int32_t>(i),
                                partitions.IdOf(slices_[i].group.partition), keys);
      if (!IsDamage(status)) return status;
      Add(Is(status, ErrorKind::kCorrupt) ? "damaged file" : "missing file", status.message());
      return Status::OK();
    }));
    result_.rows = rows_;
    PARKA_ASSIGN(const auto sharded, ShardedRows::Make(runtime, keys, !target_.has_global_index()));
    for (const Shuffle::Bucket shard : sharded.rows->Buckets()) {
      PARKA_TRY(FindDuplicates(sharded, shard));
    }
    return Status::OK();
  }

  Status FindDuplicates(const ShardedRows& sharded, Shuffle::Bucket shard) {
    PARKA_ASSIGN(const BatchPtr rows, sharded.rows->ReadWhole(shard));
    const arrow::StringArray& keys = StringsOf(*rows, KeyColumnOf(*rows));
    const KeyTable table(keys, sharded.ScopesOf(*rows));
    const auto slice_of_row = ValuesOf<int32_t>(*rows, 0);
    std::vector<int32_t> first_slice;
    std::vector<bool> reported(table.size());
    for (int32_t row = 0; row < keys.length(); ++row) {
      const int32_t id = table.id_of_row()[row];
      if (id == std::ssize(first_slice)) {
        first_slice.push_back(slice_of_row[row]);
      } else if (!reported[id]) {
        reported[id] = true;
        const auto group = [&](int32_t slice) {
          return JoinPath(slices_[slice].group.partition, slices_[slice].group.file_id);
        };
        Add("duplicate key",
            fmt::format("{} is in file group {}, and again in {}", keys.GetView(row),
                        group(first_slice[id]), group(slice_of_row[row])));
      }
    }
    return Status::OK();
  }

  const TableDraft& target_;
  const SnapshotPtr snapshot_;
  std::vector<FileSlice> slices_;
  /// One for each reading of the table's conventions that its rows leave open.
  std::vector<RowCheck> row_checks_;
  std::atomic<int64_t> rows_ = 0;
  std::mutex mutex_;
  std::map<std::string, int64_t> counts_;
  Verification result_;
};

std::string_view RemedyFor(Action action, bool has_heartbeat) {
  switch (action) {
    case Action::kCompaction:
      return "run `parka compact --execute-only`";
    case Action::kClustering:
      return "run `parka cluster --execute-only`";
    case Action::kClean:
      return "run `parka clean --execute-only`";
    case Action::kSavepoint:
      return "run `parka savepoint` again";
    case Action::kRestore:
      return "run `parka restore` again";
    case Action::kLogCompaction:
    case Action::kIndexing:
      return "only Hudi can finish it";
    default:
      return has_heartbeat || action == Action::kRollback
                 ? "the next write rolls it back, and so does `parka clean`"
                 : "if its Spark job has stopped, run `parka rollback`";
  }
}

}  // namespace

Result<std::vector<Fault>> FindStuckInstants(const TableState& target, const Snapshot& snapshot) {
  constexpr int64_t kPlanPatienceMs = 24 * 3'600'000;
  const MetaClient& meta = snapshot.meta();
  const HeartbeatPolicy policy = HeartbeatPolicyOf(target.settings);
  Host& host = *meta.runtime().host;
  std::vector<std::pair<Instant, Action>> unattended;
  for (const Instant& pending : snapshot.timeline().Pending()) {
    const auto& services = snapshot.pending_services();
    const auto service = std::ranges::find(services, pending, &PendingService::instant);
    const Action kind = service == services.end() ? pending.action : service->kind;
    const bool waits =
        pending.state == State::kRequested && (service != services.end() || kind == Action::kClean);
    // Only writes have heartbeats; the others are given as long as one may lapse.
    int64_t patience = pending.is_write() ? 0 : policy.interval_ms * policy.tolerable_misses;
    if (waits) patience = kPlanPatienceMs;
    const int64_t age =
        host.NowMs() - ParseInstantTime(pending.requested, meta.config().zone).value_or(0);
    PARKA_ASSIGN(const bool alive, IsWriterAlive(meta.storage(), host, pending.requested, policy));
    if (!alive && (patience == 0 || age > patience)) unattended.emplace_back(pending, kind);
  }
  // A writer that has just finished has no heartbeat either.
  PARKA_ASSIGN(const Timeline now, meta.LoadTimeline());
  std::vector<Fault> faults;
  for (const auto& [pending, kind] : unattended) {
    if (std::ranges::count(now.instants(), pending) == 0) continue;
    PARKA_ASSIGN(const bool has_heartbeat, HasHeartbeat(meta.storage(), pending.requested));
    faults.push_back(
        {"stuck instant",
         fmt::format("{} {} is {} with no process at work; {}", ActionName(kind), pending.requested,
                     StateName(pending.state), RemedyFor(kind, has_heartbeat))});
  }
  PARKA_ASSIGN(const bool is_erasing, IsEraseUnfinished(meta.storage()));
  if (is_erasing) {
    faults.push_back(
        {"stuck instant", "an erase has not finished; unless it is still running, run it again"});
  }
  return faults;
}

Result<Verification> VerifyTable(const TableDraft& target) {
  auto snapshot = Snapshot::Latest(target.meta);
  if (Is(snapshot.status(), ErrorKind::kCorrupt)) {
    return Verification{.faults = {{"damaged file", snapshot.status().message()}}};
  }
  PARKA_TRY(snapshot.status());
  return Verifier(target, *std::move(snapshot)).Run();
}

}  // namespace parka
