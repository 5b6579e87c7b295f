#include "locate/key_locator.h"

#include <arrow/api.h>

#include <numeric>

#include "base/key_table.h"
#include "job/job.h"
#include "locate/mapped_search.h"
#include "merge/slice_reader.h"

namespace parka {
namespace {

SchemaPtr StoredRowSchema(const MergeRule& rule) {
  arrow::FieldVector fields = rule.change_schema()->fields();
  fields.push_back(arrow::field("#slice", arrow::int32()));
  fields.push_back(arrow::field("#position", arrow::int64()));
  fields.push_back(arrow::field("#state", arrow::int8()));
  fields.push_back(arrow::field("#partition", arrow::int32()));
  return arrow::schema(std::move(fields));
}

StoredState StateOf(const MergedRows& rows, int32_t row) {
  if (!rows.is_changed() || !rows.touched()[row]) return StoredState::kUnlogged;
  if (!rows.versions()[row].is_live()) return StoredState::kDeleted;
  return rows.versions()[row].row.source == 0 ? StoredState::kLogLost : StoredState::kLogged;
}

Result<BatchPtr> CurrentRows(const MergeRule& rule, const MergedRows& rows,
                             std::span<const int32_t> picked) {
  if (!rows.is_changed()) {
    PARKA_ASSIGN(const BatchPtr stored, TakeRows(*rows.stored(), picked));
    return rule.ToChanges(*stored, std::vector<ChangeKind>(picked.size()), nullptr);
  }
  std::vector<Version> versions;
  versions.reserve(picked.size());
  for (const int32_t row : picked) {
    // A record displaces an unconditional delete, and then meets the base row again.
    const bool purged = rows.versions()[row].kind == ChangeKind::kPurge;
    versions.push_back(purged ? rows.merger().At(0, row) : rows.versions()[row]);
  }
  return rows.merger().Changes(versions);
}

}  // namespace

struct StoredRows::Finding {
  static constexpr std::string_view kName = "finding keys";
  struct Task {
    FileSlice slice;
    int32_t number = 0;
    int32_t partition = 0;
  };
  using Report = std::monostate;

  StoredRows found;
  ShardedRows wanted;

  auto Shuffles() { return std::array{&found.shuffle_}; }
  static int64_t Weight(const Task& task) { return WeightOf(task.slice); }
  Status Bind(const JobTable& table) { return found.Bind(table); }

  Result<Report> Run(std::span<const Task> tasks) const {
    const Runtime& runtime = *found.context_->runtime();
    KeysByScope keys;
    if (MayUseKeyMaps(found.context_->meta(), wanted)) {
      PARKA_ASSIGN(keys, GatherKeys(wanted));
    }
    const bool needs_values = !found.kept_.empty() || found.rule_->spec().combines();
    PARKA_TRY(runtime.RunStage(std::string(kName), tasks.size(), [&](size_t i) {
      if (const auto own = keys.find(wanted.scoped ? tasks[i].partition : 0); own != keys.end()) {
        const auto probe = [&](const MergedRows& rows, std::span<const int64_t> positions) {
          return Probe(tasks[i], rows, /*log_only=*/false, positions);
        };
        PARKA_ASSIGN(const bool is_done, SearchByKeyMap(found.context_, tasks[i].slice, own->second,
                                                        needs_values, probe));
        if (is_done) return Status::OK();
      }
      PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(found.context_, tasks[i].slice));
      return runtime.RunStage("", reader->splits().size(), [&](size_t split) {
        return reader->Read(reader->splits()[split], [&](MergedRows& rows) {
          return Probe(tasks[i], rows, /*log_only=*/reader->splits()[split].row_group < 0);
        });
      });
    }));
    return Report();
  }

  // Rows that are not neighbours come with their `places`.
  Status Probe(const Task& task, const MergedRows& rows, bool log_only,
               std::span<const int64_t> places = {}) const {
    PARKA_ASSIGN(const ArrayPtr keys, found.context_->KeysOf(*rows.stored()));
    const std::vector<int32_t> scopes(wanted.scoped ? rows.size() : 0, task.partition);
    const auto hashes = HashKeys(static_cast<const arrow::StringArray&>(*keys), scopes);
    std::vector<int32_t> picked;
    if (wanted.filter) {
      picked = wanted.filter->Probe(hashes);
    } else {
      picked.resize(hashes.size());
      std::iota(picked.begin(), picked.end(), 0);
    }
    if (picked.empty()) return Status::OK();

    std::vector<Shuffle::Bucket> shards;
    shards.reserve(picked.size());
    std::vector<int64_t> positions;
    std::vector<int8_t> states;
    for (const int32_t row : picked) {
      shards.push_back(ShardOf(hashes[row], wanted.shards));
      positions.push_back(places.empty() ? rows.first_position() + row : places[row]);
      states.push_back(static_cast<int8_t>(log_only ? StoredState::kLogOnly : StateOf(rows, row)));
    }
    PARKA_ASSIGN(const BatchPtr current, CurrentRows(*found.rule_, rows, picked));
    arrow::ArrayVector columns = current->columns();
    if (found.context_->config().populate_meta_fields && !rows.is_changed()) {
      columns.back() = current->GetColumnByName(std::string(kMetaColumnNames[kRecordKey]));
    } else {
      const auto only_keys = arrow::schema({arrow::field("key", arrow::utf8())});
      PARKA_ASSIGN(const BatchPtr taken,
                   TakeRows(*arrow::RecordBatch::Make(only_keys, rows.size(), {keys}), picked));
      columns.back() = taken->column(0);
    }
    columns.push_back(ToArray(std::vector<int32_t>(picked.size(), task.number)));
    columns.push_back(ToArray(std::move(positions)));
    columns.push_back(ToArray(std::move(states)));
    columns.push_back(ToArray(std::vector<int32_t>(picked.size(), task.partition)));
    Shuffle& shuffle = *found.shuffle_;
    return shuffle.Scatter(
        (int64_t{task.number} << 40) + rows.first_position(),
        arrow::RecordBatch::Make(shuffle.schema(), std::ssize(picked), std::move(columns)), shards);
  }
};

struct StoredRows::Comparing {
  static constexpr std::string_view kName = "comparing keys";
  /// A shard.
  using Task = Shuffle::Bucket;
  using Report = std::vector<Shared>;

  StoredRows found;
  ShardedRows wanted;

  auto Shuffles() { return std::array{&found.shuffle_, &wanted.rows}; }
  std::vector<ShuffleRead> Reads(std::span<const Task> shards) const {
    return {{found.shuffle_, RangeOver(shards)}, {wanted.rows, RangeOver(shards)}};
  }
  Status Bind(const JobTable& table) { return found.Bind(table); }

  Result<Report> Run(std::span<const Task> shards) const {
    return RunEach<Shared>(*found.context_->runtime(), "", shards,
                           [&](Task shard) { return CompareShard(shard); });
  }

  Result<Shared> CompareShard(Task shard) const {
    // One key may come any number of times, so only the last two columns are held.
    std::vector<BatchPtr> parts;
    PARKA_TRY(wanted.rows->Read(shard, [&](const BatchPtr& rows) {
      return rows->SelectColumns({KeyColumnOf(*rows), PartitionColumnOf(*rows)})
          .Value(&parts.emplace_back());
    }));
    PARKA_ASSIGN(const BatchPtr rows, ConcatRows(KeyedRowSchema(arrow::Schema({})), parts));
    const KeyTable table(StringsOf(*rows, KeyColumnOf(*rows)), wanted.ScopesOf(*rows));
    Shared shared;
    std::vector<bool> is_live(table.size());
    PARKA_TRY(found.shuffle_->Read(shard, [&](const BatchPtr& stored) {
      const std::vector<int32_t> ids = table.Find(found.Keys(*stored), wanted.ScopesOf(*stored));
      const auto states = found.States(*stored);
      for (int64_t i = 0; i < std::ssize(ids); ++i) {
        if (ids[i] >= 0 && !shared.key) shared.key = found.Keys(*stored).GetString(i);
        if (ids[i] >= 0 && states[i] != StoredState::kDeleted) is_live[ids[i]] = true;
      }
      return Status::OK();
    }));
    shared.live_rows =
        std::ranges::count_if(table.id_of_row(), [&](int32_t id) { return is_live[id]; });
    return shared;
  }
};

Status StoredRows::Bind(const JobTable& table) {
  if (context_) return Status::OK();
  const TableState& state = table.state;
  std::vector<std::string> columns = SliceContext::KeyColumns(state.config());
  for (const std::string& path : kept_) columns.push_back(path.substr(0, path.find('.')));
  // A row that moves to another partition takes the stored row's values along.
  if (state.has_global_index() && state.merge.combines()) {
    for (const FieldPtr& field : table.schema->arrow->fields()) columns.push_back(field->name());
  }
  PARKA_ASSIGN(context_,
               SliceContext::Make(table.snapshot, table.schema, state.merge, std::move(columns)));
  rule_ = context_->rule();
  return Status::OK();
}

Result<StoredRows> StoredRows::Find(Job& job, const JobTable& table, std::vector<std::string> kept,
                                    const std::vector<FileSlice>& slices, const ShardedRows& wanted,
                                    PartitionIds& partitions, std::span<const SliceRole> roles) {
  StoredRows found;
  found.kept_ = std::move(kept);
  PARKA_TRY(found.Bind(table));
  found.shuffle_ =
      std::make_shared<Shuffle>(found.context_->runtime(), StoredRowSchema(*found.rule_));
  std::vector<Finding::Task> tasks;
  for (int32_t i = 0; i < std::ssize(slices); ++i) {
    if (!roles.empty() && roles[i] != SliceRole::kSearched) continue;
    tasks.push_back({slices[i], i, partitions.IdOf(slices[i].group.partition)});
  }
  PARKA_TRY(job.Run(table, Finding{found, wanted}, tasks));
  return found;
}

Result<StoredRows::Shared> StoredRows::Compare(Job& job, const JobTable& table,
                                               const std::vector<FileSlice>& slices,
                                               const ShardedRows& wanted,
                                               PartitionIds& partitions) {
  PARKA_ASSIGN(const StoredRows found, Find(job, table, {}, slices, wanted, partitions));
  PARKA_ASSIGN(const auto parts,
               Joined(job.Run(table, Comparing{found, wanted}, found.shuffle_->Buckets())));
  Shared all;
  for (const Shared& part : parts)
    all = {all.key ? all.key : part.key, all.live_rows + part.live_rows};
  return all;
}

}  // namespace parka
