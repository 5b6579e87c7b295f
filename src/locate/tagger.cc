#include "locate/tagger.h"

#include <arrow/api.h>

#include <numeric>

#include "base/key_table.h"
#include "job/job.h"
#include "locate/kept_columns.h"
#include "locate/named_rows.h"
#include "merge/change_folder.h"
#include "merge/row_merger.h"

namespace parka {
namespace {

struct TagJob : TagRequest {
  const RuntimePtr& runtime;
  PartitionIds& partitions;
  Routes& routes;
  SchemaPtr change_schema;
  /// Rows that name their file group are scoped by its slice rather than by their partition.
  bool by_slice = false;
  bool means_one_row = false;
  /// Not null if the rows have a kStoredRowColumn.
  const std::vector<FileSlice>* named_slices = nullptr;
  std::map<std::pair<int32_t, std::string_view>, int32_t> slice_of_group = {};
  std::mutex mutex = {};
};

class ShardTagger {
 public:
  ShardTagger(TagJob& job, Shuffle::Bucket shard) : job_(job), rule_(*job.rule), shard_(shard) {}

  Status Run() {
    PARKA_TRY(FoldRows());
    PARKA_TRY(MatchStoredRows());
    insert_partitions_.assign(changes_->num_rows(), -1);
    first_.Resize(changes_->num_rows());
    if (!job_.policy.kept.empty()) first_.stored.resize(changes_->num_rows());
    for (int32_t row = 0; row < changes_->num_rows(); ++row) PARKA_TRY(Route(row));
    if (!moves_.empty() && rule_.spec().combines()) PARKA_TRY(CombineMovedRows());
    return Send();
  }

 private:
  struct Updates {
    std::vector<int8_t> kinds;
    std::vector<int32_t> slices;
    std::vector<int64_t> positions;
    /// Only where columns are kept: the hit that gives them.
    std::vector<RowRef> stored;

    void Resize(size_t size) {
      kinds.resize(size);
      slices.resize(size);
      positions.resize(size, -1);
    }
  };

  const arrow::StringArray& KeysOf(const arrow::RecordBatch& changes) const {
    return StringsOf(changes, rule_.key_column());
  }

  // What tells the changes of one key apart. `held` may have to keep it.
  std::span<const int32_t> FoldScopes(const arrow::RecordBatch& changes,
                                      std::vector<int32_t>& held) const {
    if (job_.named_slices == nullptr || job_.rows.scoped) return job_.rows.ScopesOf(changes);
    for (const int32_t scope : ValuesOf<int32_t>(changes, rule_.extra_column()))
      held.push_back(std::min(scope, 0));
    return held;
  }

  Result<ArrayPtr> ScopesOf(const arrow::RecordBatch& rows) {
    if (job_.named_slices != nullptr) return ToArray(named_.ScopesOf(rows));
    if (!job_.by_slice) return rows.column(PartitionColumnOf(rows));
    const auto partitions = ValuesOf<int32_t>(rows, PartitionColumnOf(rows));
    const arrow::StringArray& groups = StringsOf(rows, rule_.width());
    std::vector<int32_t> slices;
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      const auto found = job_.slice_of_group.find({partitions[row], groups.GetView(row)});
      if (found == job_.slice_of_group.end())
        return Misplaced(StringsOf(rows, KeyColumnOf(rows)).GetView(row));
      slices.push_back(found->second);
    }
    return ToArray(std::move(slices));
  }

  static Status Misplaced(std::string_view key) {
    return Invalid("the meta columns of key {} do not name the file that holds it", key);
  }

  Status InTwoPartitions(std::string_view key, std::string_view how) const {
    return Invalid("key {} {}, and {}", key, how, job_.policy.partition_doubt);
  }

  Status CheckOnePartitionEach(const arrow::RecordBatch& changes,
                               std::span<const int32_t> id_of_row) const {
    const auto partitions = ValuesOf<int32_t>(changes, rule_.extra_column());
    std::vector<int32_t> partition_of_id;
    for (size_t row = 0; row < id_of_row.size(); ++row) {
      if (id_of_row[row] == std::ssize(partition_of_id)) partition_of_id.push_back(partitions[row]);
      if (partition_of_id[id_of_row[row]] == partitions[row]) continue;
      return InTwoPartitions(KeysOf(changes).GetView(row), "comes for two partitions");
    }
    return Status::OK();
  }

  Status FoldRows() {
    Status checked;
    ChangeFolder folder(job_.rule, job_.change_schema, job_.runtime->memory->task_bytes(),
                        [&](const arrow::RecordBatch& all) {
                          std::vector<int32_t> held;
                          auto ids = KeyTable(KeysOf(all), FoldScopes(all, held)).id_of_row();
                          if (!job_.policy.partition_doubt.empty() && job_.policy.moves_rows) {
                            checked &= CheckOnePartitionEach(all, ids);
                          }
                          return ids;
                        });
    folder.OrderAsBatch();
    PARKA_TRY(job_.rows.rows->Read(shard_, [&](const BatchPtr& rows) {
      std::vector<ChangeKind> kinds(rows->num_rows(), ChangeKind::kPurge);
      if (job_.policy.on_stored != OnStoredKey::kDelete) {
        PARKA_ASSIGN(kinds, rule_.KindsOf(*rows));
      }
      if (const ArrayPtr purged =
              rows->GetColumnByName(job_.means_one_row ? kPurgeOneColumn : kPurgeColumn)) {
        for (size_t row = 0; row < kinds.size(); ++row) {
          if (static_cast<arrow::BooleanArray&>(*purged).Value(row))
            kinds[row] = ChangeKind::kPurge;
        }
      }
      if (job_.named_slices != nullptr) NamedRows::MarkDeletes(*rows, kinds);
      PARKA_ASSIGN(const BatchPtr changes,
                   rule_.ToChanges(*rows, std::move(kinds), rows->column(KeyColumnOf(*rows))));
      PARKA_ASSIGN(ArrayPtr scopes, ScopesOf(*rows));
      return folder.Add(WithColumn(job_.change_schema, *changes, std::move(scopes)));
    }));
    PARKA_ASSIGN(changes_, folder.Finish());
    PARKA_TRY(checked);
    return RefreshPartitions();
  }

  // Under a global index, a combined row may take its partition value from another row.
  Status RefreshPartitions() {
    if (job_.rows.scoped || job_.named_slices != nullptr || !rule_.spec().combines() ||
        !job_.policy.keys)
      return Status::OK();
    PARKA_ASSIGN(PartitionedRows paths, job_.policy.keys->Partitions(*changes_));
    changes_ =
        WithColumn(job_.change_schema, *changes_, ToArray(job_.partitions.IdsOf(std::move(paths))));
    return Status::OK();
  }

  Status MatchStoredRows() {
    std::vector<int32_t> held;
    const KeyTable table(KeysOf(*changes_), FoldScopes(*changes_, held));
    std::vector<BatchPtr> batches;
    std::vector<int32_t> row_of_hit;
    const auto keep = [&](const BatchPtr& stored, const std::vector<int32_t>& found) {
      std::vector<int32_t> matched;
      for (int32_t i = 0; i < std::ssize(found); ++i) {
        if (found[i] < 0) continue;
        matched.push_back(i);
        row_of_hit.push_back(found[i]);
      }
      if (matched.size() == found.size()) {
        batches.push_back(stored);
      } else if (!matched.empty()) {
        PARKA_ASSIGN(batches.emplace_back(), TakeRows(*stored, matched));
      }
      return Status::OK();
    };
    if (job_.named_slices != nullptr) {
      PARKA_ASSIGN(const auto named,
                   named_.Match(job_.stored, shard_, table, *job_.named_slices, job_.rows.scoped));
      PARKA_TRY(keep(named.stored, named.changes));
    } else {
      PARKA_TRY(job_.stored.shuffle()->Read(shard_, [&](const BatchPtr& stored) {
        return keep(stored, table.Find(job_.stored.Keys(*stored),
                                       job_.by_slice ? job_.stored.Slices(*stored)
                                                     : job_.rows.ScopesOf(*stored)));
      }));
    }
    PARKA_ASSIGN(hits_, ConcatRows(job_.stored.shuffle()->schema(), batches));
    first_hit_.assign(changes_->num_rows(), -1);
    next_hit_.resize(row_of_hit.size());
    for (auto hit = static_cast<int32_t>(row_of_hit.size()); hit-- > 0;) {
      next_hit_[hit] = std::exchange(first_hit_[row_of_hit[hit]], hit);
    }
    kinds_ = rule_.Kinds(*changes_);
    partitions_ = ValuesOf<int32_t>(*changes_, rule_.extra_column());
    hit_slices_ = job_.stored.Slices(*hits_);
    hit_positions_ = job_.stored.Positions(*hits_);
    hit_states_ = job_.stored.States(*hits_);
    hit_partitions_ = job_.stored.Partitions(*hits_);
    ordering_ = rule_.OrderingOf(*changes_);
    hit_ordering_ = job_.stored.rule().OrderingOf(*hits_);
    tallies_.resize(hits_->num_rows() > 0 ? job_.routes.slices.size() : 0);
    return Status::OK();
  }

  bool NamesItsRow(int32_t row) const {
    return job_.named_slices != nullptr && partitions_[row] < 0;
  }

  bool Outranks(int32_t row, int32_t hit) const {
    return kinds_[row] == ChangeKind::kPurge || rule_.Outranks(ordering_, row, hit_ordering_, hit);
  }

  bool Wins(int32_t row, int32_t hit) const {
    const bool meets_log_record =
        hit_states_[hit] == StoredState::kLogged || hit_states_[hit] == StoredState::kLogOnly;
    return (rule_.spec().orders_changes_only && !meets_log_record) || Outranks(row, hit);
  }

  // The readings that the table leaves open must agree on what becomes of the stored row.
  Status CheckUndisputed(int32_t row, int32_t hit) const {
    const bool would_move = job_.policy.on_stored == OnStoredKey::kMerge &&
                            kinds_[row] == ChangeKind::kRecord && Wins(row, hit);
    if (!job_.policy.partition_doubt.empty() && (job_.policy.moves_rows || would_move) &&
        !NamesItsRow(row) && hit_partitions_[hit] != partitions_[row]) {
      return InTwoPartitions(KeysOf(*changes_).GetView(row), "is stored in another partition");
    }
    if (!rule_.spec().is_rule_in_doubt || job_.policy.on_stored != OnStoredKey::kMerge ||
        Outranks(row, hit)) {
      return Status::OK();
    }
    return Invalid(
        "key {0} comes with a lower {1} than is stored, and the table does not say which wins. Run "
        "`parka adopt` with the Spark job's options, or pass -c {2}={3}.OverwriteWithLatestAvro"
        "Payload, Hudi 0.x's default, for the later write, or -c "
        "{2}={3}.DefaultHoodieRecordPayload "
        "for the greater {1}",
        KeysOf(*changes_).GetView(row), rule_.ordering_fields()[0].dotted, kPayloadSetting,
        "org.apache.hudi.common.model");
  }

  // Readers fold the logs before they meet the base row, and merge only a key's first base row.
  bool LogSuffices(int32_t row, int32_t hit, ChangeKind kind) const {
    if (job_.named_slices != nullptr && named_.IsShared(hit_slices_[hit], hit_positions_[hit]))
      return false;
    for (int32_t other = first_hit_[row]; other >= 0; other = next_hit_[other]) {
      if (other != hit && hit_slices_[other] == hit_slices_[hit]) return false;
    }
    if (kind != ChangeKind::kRecord) return true;
    const bool fills_in = rule_.spec().partial != PartialUpdates::kNone;
    switch (hit_states_[hit]) {
      case StoredState::kUnlogged:
      case StoredState::kLogOnly:
        return true;
      case StoredState::kLogged:
        return !fills_in || Wins(row, hit);
      case StoredState::kLogLost:
        return !fills_in;
      case StoredState::kDeleted:
        return !rule_.spec().combines() && Wins(row, hit);
    }
    return false;
  }

  void Update(int32_t row, int32_t hit, ChangeKind kind) {
    SliceTally& tally = tallies_[hit_slices_[hit]];
    const bool revives = hit_states_[hit] == StoredState::kDeleted;
    ++(kind != ChangeKind::kRecord ? tally.deletes : revives ? tally.revivals : tally.updates);
    tally.needs_base_file |= !LogSuffices(row, hit, kind);
    tally.has_log_only_keys |= hit_states_[hit] == StoredState::kLogOnly;
    Updates* updates = &first_;
    size_t at = row;
    if (first_.positions[row] >= 0) {
      updates = &further_;
      at = further_rows_.size();
      further_rows_.push_back(row);
      further_.Resize(at + 1);
    }
    updates->kinds[at] = static_cast<int8_t>(kind);
    updates->slices[at] = hit_slices_[hit];
    updates->positions[at] = hit_positions_[hit];
    if (job_.policy.kept.empty()) return;
    updates->stored.resize(updates->kinds.size());
    // A row that moves back to a slice whose logs deleted it takes along what it has now.
    updates->stored[at] = revives ? first_.stored[row] : RowRef{0, static_cast<uint32_t>(hit)};
  }

  // A key that a slice's logs deleted goes back to that slice. Hudi's indexes read only base files,
  // and would find it twice if it went anywhere else.
  void Insert(int32_t row) {
    for (int32_t hit = first_hit_[row]; hit >= 0; hit = next_hit_[hit]) {
      if (hit_states_[hit] != StoredState::kDeleted) continue;
      if (hit_partitions_[hit] == partitions_[row]) return Update(row, hit, ChangeKind::kRecord);
      tallies_[hit_slices_[hit]].needs_base_file |= !job_.policy.moves_rows;
    }
    insert_partitions_[row] = partitions_[row];
  }

  Status Route(int32_t row) {
    const ChangeKind kind = kinds_[row];
    const bool is_record = kind == ChangeKind::kRecord;
    bool is_stored = false;
    bool stays = false;
    int32_t moved_from = -1;
    for (int32_t hit = first_hit_[row]; hit >= 0; hit = next_hit_[hit]) {
      tallies_[hit_slices_[hit]].consulted = true;
      if (hit_states_[hit] == StoredState::kDeleted) continue;
      if (std::exchange(is_stored, true) && job_.means_one_row)
        return Invalid("{} {}", kSharedKeyError, KeysOf(*changes_).GetView(row));
      PARKA_TRY(CheckUndisputed(row, hit));
      if (job_.policy.on_stored == OnStoredKey::kDrop) continue;
      if (job_.policy.on_stored == OnStoredKey::kFail) {
        return Invalid(
            "key {} is already in the table, and hoodie.datasource.insert.dup.policy "
            "is fail",
            KeysOf(*changes_).GetView(row));
      }
      const bool wins = Wins(row, hit) || (is_record && rule_.spec().custom);
      const bool moves = job_.policy.moves_rows && !job_.by_slice && !NamesItsRow(row);
      if (wins && is_record && moves && hit_partitions_[hit] != partitions_[row]) {
        Update(row, hit, ChangeKind::kPurge);
        moved_from = hit;
      } else if (wins || (is_record && rule_.spec().combines())) {
        Update(row, hit, kind);
        stays = true;
      }
    }
    if ((job_.by_slice || NamesItsRow(row)) && !is_stored)
      return Misplaced(KeysOf(*changes_).GetView(row));
    if (moved_from >= 0 && !stays) {
      moves_.emplace_back(row, moved_from);
      if (!rule_.spec().combines()) Insert(row);
    }
    if (!is_stored && is_record) {
      Insert(row);
      ++counts_.inserted;
    }
    if (stays || moved_from >= 0) ++(is_record ? counts_.updated : counts_.deleted);
    return Status::OK();
  }

  // The stored rows hold every column in this case.
  Status CombineMovedRows() {
    const auto user_columns = hits_->columns().begin() + job_.stored.rule().meta_columns();
    PARKA_ASSIGN(
        BatchPtr stored,
        rule_.ToChanges(*arrow::RecordBatch::Make(
                            rule_.payload(), hits_->num_rows(),
                            arrow::ArrayVector(user_columns, user_columns + rule_.width())),
                        std::vector<ChangeKind>(hits_->num_rows()),
                        hits_->column(job_.stored.rule().key_column())));
    RowMerger merger(job_.rule);
    const uint32_t earlier = merger.AddStoredSource(std::move(stored));
    std::vector<Version> versions(changes_->num_rows());
    for (const auto& [row, hit] : moves_) versions[row] = merger.At(earlier, hit);
    std::vector<int32_t> slots(versions.size());
    std::iota(slots.begin(), slots.end(), 0);
    PARKA_TRY(merger.Fold(merger.AddSource(changes_), slots, versions));
    PARKA_ASSIGN(const BatchPtr combined, merger.Changes(versions));
    const BatchPtr uncombined = std::exchange(
        changes_, WithColumn(job_.change_schema, *combined, changes_->columns().back()));
    PARKA_TRY(RefreshPartitions());
    partitions_ = ValuesOf<int32_t>(*changes_, rule_.extra_column());
    for (const auto& [row, hit] : moves_) {
      if (!versions[row].is_live()) continue;
      // The merger may have kept the stored partition value.
      if (partitions_[row] == hit_partitions_[hit]) {
        tallies_[hit_slices_[hit]].needs_base_file = true;
      }
      Insert(row);
    }
    return Status::OK();
  }

  Status SendUpdates(const arrow::RecordBatch& changes, Updates updates) const {
    arrow::ArrayVector columns = changes.columns();
    columns[rule_.kind_column()] = ToArray(std::move(updates.kinds));
    const BatchPtr rows =
        arrow::RecordBatch::Make(changes.schema(), changes.num_rows(), std::move(columns));
    const Routes& routes = job_.routes;
    if (routes.updates) {
      return routes.updates->Add(shard_, *rows, std::move(updates.positions), updates.slices);
    }
    std::vector<Shuffle::Bucket> slices(updates.slices.begin(), updates.slices.end());
    for (size_t row = 0; row < slices.size(); ++row) {
      if (updates.positions[row] < 0) slices[row] = -1;
    }
    return routes.changes->Scatter(
        shard_, WithColumn(routes.changes->schema(), *rows, ToArray(std::move(updates.positions))),
        slices);
  }

  Status Send() {
    if (!further_rows_.empty()) {
      PARKA_ASSIGN(BatchPtr further, TakeRows(*changes_, further_rows_));
      PARKA_ASSIGN(further, WithStoredValues(further, job_.policy.kept, *hits_, further_.stored));
      PARKA_TRY(SendUpdates(*further, std::move(further_)));
    }
    PARKA_ASSIGN(changes_, WithStoredValues(changes_, job_.policy.kept, *hits_, first_.stored));
    PARKA_TRY(SendUpdates(*changes_, std::move(first_)));
    arrow::ArrayVector columns(changes_->columns().begin(),
                               changes_->columns().begin() + rule_.width());
    columns.push_back(changes_->column(rule_.key_column()));
    columns.push_back(changes_->columns().back());
    Routes& routes = job_.routes;
    PARKA_TRY(job_.placement.Scatter(
        shard_, arrow::RecordBatch::Make(routes.inserts->schema(), changes_->num_rows(), columns),
        std::move(insert_partitions_), *routes.inserts));

    const std::lock_guard lock(job_.mutex);
    AddTo(routes.counts, counts_);
    for (size_t slice = 0; slice < tallies_.size(); ++slice)
      AddTo(routes.slices[slice], tallies_[slice]);
    return Status::OK();
  }

  TagJob& job_;
  const MergeRule& rule_;
  const Shuffle::Bucket shard_;

  NamedRows named_;
  BatchPtr changes_;
  std::span<const ChangeKind> kinds_;
  std::span<const int32_t> partitions_;
  Ordering ordering_;

  /// The stored rows of the shard's keys, as a list for each change.
  BatchPtr hits_;
  std::vector<int32_t> first_hit_;
  std::vector<int32_t> next_hit_;
  std::span<const int32_t> hit_slices_;
  std::span<const int64_t> hit_positions_;
  std::span<const StoredState> hit_states_;
  std::span<const int32_t> hit_partitions_;
  Ordering hit_ordering_;

  /// Nearly every change has one destination, so only the further ones need their rows copied.
  Updates first_;
  Updates further_;
  std::vector<int32_t> further_rows_;
  std::vector<Shuffle::Bucket> insert_partitions_;
  std::vector<std::pair<int32_t, int32_t>> moves_;
  std::vector<SliceTally> tallies_;
  KeyCounts counts_;
};

struct RoutingRows {
  static constexpr std::string_view kName = "routing rows";
  /// A shard.
  using Task = Shuffle::Bucket;
  struct Report {
    std::vector<std::pair<size_t, SliceTally>> tallies;
    KeyCounts counts;
    /// Those that a worker had no id for.
    std::vector<std::string> new_paths;
  };

  TagRequest request;
  size_t slice_count = 0;
  /// Only if a row's partition may have to be computed again.
  std::optional<IdsByPath> known_paths;
  Routes routes;
  RuntimePtr runtime;
  /// On threads alone, where a statement's rows may name their slices.
  const std::vector<FileSlice>* slices = nullptr;
  PartitionIds* partitions = nullptr;

  auto Fields() { return std::tie(request, slice_count, known_paths); }
  auto Shuffles() {
    return std::array{&request.rows.rows, &request.stored.shuffle(), &routes.changes,
                      &routes.inserts};
  }
  std::vector<ShuffleRead> Reads(std::span<const Task> shards) const {
    return {{request.rows.rows, RangeOver(shards)}, {request.stored.shuffle(), RangeOver(shards)}};
  }

  Status Bind(const JobTable& table) {
    runtime = table.state.meta->shared_runtime();
    if (request.rule) return Status::OK();
    PARKA_ASSIGN(request.rule, MergeRule::Bind(table.state.merge, table.schema->arrow));
    if (known_paths) {
      PARKA_ASSIGN(request.policy.keys,
                   KeyGenerator::Compile(table.state.config().keys, *table.schema->arrow));
    }
    return request.stored.Bind(table);
  }

  Result<Report> Run(std::span<const Task> shards) const {
    PartitionIds own_ids(known_paths.value_or(IdsByPath()));
    Routes routed = routes;
    routed.slices.resize(slice_count);
    const arrow::Schema& schema = *request.rows.rows->schema();
    TagJob job{request, runtime, partitions != nullptr ? *partitions : own_ids, routed,
               request.rule->ChangeSchemaWith(schema.fields().back())};
    job.by_slice = schema.GetFieldIndex(kFileGroupColumn) >= 0;
    const bool names_rows = schema.GetFieldIndex(kStoredRowColumn) >= 0;
    if ((job.by_slice || names_rows) && slices == nullptr) {
      return Unsupported("rows that name their stored row cannot be written on an executor");
    }
    if (names_rows) job.named_slices = slices;
    job.means_one_row = job.by_slice || schema.GetFieldIndex(kPurgeOneColumn) >= 0;
    for (int32_t i = 0; job.by_slice && i < std::ssize(*slices); ++i) {
      const FileGroupId& group = (*slices)[i].group;
      job.slice_of_group[{job.partitions.IdOf(group.partition), group.file_id}] = i;
    }
    PARKA_TRY(runtime->RunStage(std::string(kName), shards.size(),
                                [&](size_t i) { return ShardTagger(job, shards[i]).Run(); }));

    Report report{.counts = routed.counts};
    for (size_t i = 0; i < slice_count; ++i) {
      const SliceTally& tally = routed.slices[i];
      if (tally.consulted || tally.is_changed()) report.tallies.emplace_back(i, tally);
    }
    for (const auto& [path, id] : own_ids.All()) {
      if (!known_paths->contains(path)) report.new_paths.push_back(path);
    }
    return report;
  }
};

}  // namespace

int64_t RangeRowsFor(const Runtime& runtime, Shuffle::Size size) {
  const int64_t row_bytes = (size.bytes / (size.rows + 1)) + 1;
  return std::clamp<int64_t>(runtime.memory->task_bytes() / 4 / row_bytes, 1, 1 << 15);
}

Result<Routes> TagRows(Job& job, const JobTable& table, const TagRequest& request,
                       const std::vector<FileSlice>& slices, PartitionIds& partitions) {
  const RuntimePtr& runtime = table.state.meta->shared_runtime();
  const MergeRule& rule = *request.rule;
  RoutingRows stage{request, slices.size(), std::nullopt, {}, runtime, &slices, &partitions};
  Routes& routes = stage.routes;
  routes.inserts = std::make_shared<Shuffle>(runtime, KeyedRowSchema(*rule.payload()));
  if (job.is_local()) {
    // A log takes a slice's changes all at once if they are few, as each range has a fixed cost.
    constexpr int64_t kFewRows = 1 << 16;
    constexpr int64_t kWholeSlice = int64_t{1} << 30;
    const Shuffle::Size size = request.rows.size();
    const bool logs_few = table.state.config().type == TableType::kMergeOnRead &&
                          size.rows <= kFewRows && size.bytes <= runtime->memory->task_bytes() / 4;
    routes.updates = std::make_shared<PositionedChanges>(
        runtime, request.rule, logs_few ? kWholeSlice : RangeRowsFor(*runtime, size));
  } else {
    routes.changes = std::make_shared<Shuffle>(
        runtime, rule.ChangeSchemaWith(arrow::field("#position", arrow::int64())));
    if (!request.rows.scoped && rule.spec().combines() && request.policy.keys) {
      stage.known_paths = partitions.All();
    }
  }
  PARKA_ASSIGN(const auto reports, job.Run(table, stage, request.rows.rows->Buckets()));
  routes.slices.resize(slices.size());
  bool has_new_paths = false;
  for (const RoutingRows::Report& report : reports) {
    AddTo(routes.counts, report.counts);
    for (const auto& [slice, tally] : report.tallies) AddTo(routes.slices.at(slice), tally);
    for (const std::string& path : report.new_paths) partitions.IdOf(path);
    has_new_paths |= !report.new_paths.empty();
  }
  // Combined rows fell in partitions that no row had named, under ids of each worker's own.
  if (has_new_paths) return TagRows(job, table, request, slices, partitions);
  return std::move(routes);
}

}  // namespace parka
