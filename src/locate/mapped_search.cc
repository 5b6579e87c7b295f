#include "locate/mapped_search.h"

#include <arrow/api.h>

#include <algorithm>

#include "locate/key_map_files.h"
#include "merge/change_folder.h"
#include "merge/logged_changes.h"
#include "merge/slice_reader.h"
#include "storage/parallel_io.h"

namespace parka {
namespace {

template <typename Builder>
Result<ArrayPtr> MappedValues(std::span<const KeyHit> hits, const TypePtr& type) {
  Builder builder;
  PARKA_TRY(builder.Reserve(std::ssize(hits)));
  for (const KeyHit& hit : hits) {
    if (hit.value) {
      builder.UnsafeAppend(static_cast<Builder::value_type>(*hit.value));
    } else {
      builder.UnsafeAppendNull();
    }
  }
  PARKA_ASSIGN(const ArrayPtr bits, builder.Finish());
  const auto values = bits->data()->Copy();
  values->type = type;
  return arrow::MakeArray(values);
}

class MappedSearch {
 public:
  MappedSearch(const SliceContextPtr& context, const FileSlice& slice, const ScopeKeys& wanted)
      : context_(context), slice_(slice), wanted_(wanted) {}

  Result<bool> Run(bool needs_values, const MappedVisitor& visit) {
    std::shared_ptr<const LoggedChanges> logged;
    const auto load_logs = [&] {
      if (slice_.logs.empty()) return Status::OK();
      const bool is_stored = slice_.base_size() >= kLeastBytesWithStoredMap && !needs_values;
      return LoggedChanges::Load(*context_, slice_, is_stored ? LogDigestPath(slice_.group) : "")
          .Value(&logged);
    };
    bool is_mapped = false;
    const Status status =
        Together(context_->storage(), {[&] { return FindInBase().Value(&is_mapped); }, load_logs});
    // Reading the slice finds the same fault, and says what it means.
    if (Is(status, ErrorKind::kNotFound)) return false;
    PARKA_TRY(status);
    if (!is_mapped || (!slice_.logs.empty() && !logged)) return false;
    std::ranges::sort(hits_, {}, &KeyHit::position);
    if (logged) {
      PARKA_ASSIGN(const bool matched, MatchLogs(*logged));
      if (!matched) return false;
    }
    const bool map_tells = rule_.ordering_fields().empty() || ordering_.column >= 0;
    PARKA_TRY(map_tells && !needs_values ? VisitFromMap(visit) : VisitFromBase(visit));
    return true;
  }

 private:
  Status OpenBase() {
    if (base_) return Status::OK();
    const FileSlice without_logs{slice_.group, slice_.base_instant, slice_.base};
    return SliceReader::Open(context_, without_logs).Value(&base_);
  }

  // Visits the base file's rows from `begin` on, with the payload columns that `reads` names.
  Status ReadBase(int64_t begin, const std::function<bool(int)>& reads,
                  const SliceReader::Visitor& visit) const {
    std::vector<bool> skipped(rule_.width());
    for (int column = 0; column < rule_.width(); ++column) skipped[column] = !reads(column);
    for (SliceReader::Split split : base_->splits()) {
      const int64_t last = split.first_position + split.rows;
      split.first_position = std::max(begin, split.first_position);
      split.rows = last - split.first_position;
      if (split.rows > 0) PARKA_TRY(base_->Read(split, visit, skipped));
    }
    return Status::OK();
  }

  // Copy-on-write nearly always needs the footer next, and meets a failure to read it again then.
  HeldKeyMapPtr LoadMap() {
    const Storage& storage = context_->storage();
    const bool opens = copies_ && storage.traits().has_slow_requests;
    HeldKeyMapPtr held;
    const auto load = [&] {
      held = LoadKeyMap(context_->meta(), slice_, wanted_.keys.length());
      return Status::OK();
    };
    std::ignore = Together(storage, {load, [&] { return opens ? OpenBase() : Status::OK(); }});
    return held;
  }

  Result<bool> FindInBase() {
    const MetaClient& meta = context_->meta();
    // The second try also meets a map that another process has stored since this one looked.
    for (const bool recalls : {true, false}) {
      const HeldKeyMapPtr held = recalls ? RecallKeyMap(meta, slice_.group) : LoadMap();
      PARKA_ASSIGN(const bool fits, held ? Fits(held->map.header()) : false);
      if (!fits) continue;
      auto hits = held->Find(context_->storage(), slice_.group, wanted_.keys);
      if (!hits.ok()) continue;
      hits_ = *std::move(hits);
      PARKA_TRY(ConfirmHits(held->map.header()));
      PARKA_TRY(FindInAppendedRows(held->map.header().rows));
      return true;
    }
    PARKA_ASSIGN(const HeldKeyMapPtr made, MakeMap());
    if (!made) return false;
    PARKA_ASSIGN(hits_, made->Find(context_->storage(), slice_.group, wanted_.keys));
    PARKA_TRY(ConfirmHits(made->map.header()));
    return true;
  }

  // Drops the hits of a map of hashes whose rows have other keys.
  Status ConfirmHits(const KeyMapHeader& header) {
    if (header.is_exact() || hits_.empty()) return Status::OK();
    std::ranges::sort(hits_, {}, &KeyHit::position);
    std::vector<int64_t> positions(hits_.size());
    std::ranges::transform(hits_, positions.begin(), &KeyHit::position);
    positions.erase(std::ranges::unique(positions).begin(), positions.end());
    PARKA_TRY(OpenBase());
    const ParquetReader& file = *base_->base();
    PARKA_ASSIGN(const auto selection,
                 context_->Select(file, arrow::schema({rule_.payload()->field(key_column_)})));
    PARKA_ASSIGN(const BatchPtr stored,
                 file.Take(selection, positions, context_->storage().traits().has_slow_requests));
    std::erase_if(hits_, [&](const KeyHit& hit) {
      const int64_t row = std::ranges::lower_bound(positions, hit.position) - positions.begin();
      return StringsOf(*stored, 0).GetView(row) != wanted_.keys.GetView(hit.key);
    });
    return Status::OK();
  }

  Result<bool> Fits(const KeyMapHeader& header) {
    if (header.ordering != ordering_.id) return false;
    if (header.file == BaseFileIdOf(slice_)) return true;
    if (!copies_) return false;
    PARKA_TRY(OpenBase());
    const auto order = KeyOrder::Of(slice_, *base_->base());
    const int64_t appended = base_->rows() - header.rows;
    return order && std::ranges::count(order->files, header.file) > 0 && appended >= 0 &&
           appended <= header.rows / 8;
  }

  Status FindInAppendedRows(int64_t first) {
    if (!base_) return Status::OK();
    const auto is_key = [&](int column) { return column == key_column_; };
    return ReadBase(first, is_key, [&](MergedRows& rows) {
      PARKA_ASSIGN(const ArrayPtr keys, context_->KeysOf(*rows.stored()));
      const auto found = wanted_.table.Find(static_cast<const arrow::StringArray&>(*keys), {});
      for (int64_t row = 0; row < rows.size(); ++row) {
        if (found[row] >= 0) hits_.push_back({rows.first_position() + row, found[row]});
      }
      return Status::OK();
    });
  }

  // Null where it would not pay.
  Result<HeldKeyMapPtr> MakeMap() {
    PARKA_TRY(OpenBase());
    if (!KeyMapMaker::Suits(*context_, base_->rows(), slice_.base_size())) return nullptr;
    if (copies_) {
      // Where the last rewrite dropped rows, this one is likely to, and so to outdate the map.
      const auto order = KeyOrder::Of(slice_, *base_->base());
      if (order && order->files.empty()) return nullptr;
    }
    KeyMapMaker maker(*context_, slice_.group, base_->rows());
    const auto reads = [&](int column) { return maker.Reads(column); };
    PARKA_TRY(ReadBase(0, reads, [&](MergedRows& rows) {
      PARKA_TRY(context_->KeysOf(*rows.stored()));
      maker.Add(*rows.stored());
      return Status::OK();
    }));
    return maker.Finish(slice_);
  }

  // False unless each logged key has just one base row. Otherwise its row and position depend on
  // all of the logs.
  Result<bool> MatchLogs(const LoggedChanges& logged) {
    const std::string old_rule_until = context_->config().Get(kOldRuleUntilProperty);
    if (!logged.instants().empty() &&
        (!rule_.spec().refusal.ok() || logged.instants()[0] <= old_rule_until)) {
      return false;
    }
    PARKA_ASSIGN(const std::vector<BatchPtr> batches, logged.Passing(wanted_.filter));
    if (batches.empty()) return true;
    constexpr int64_t kNone = -1;
    constexpr int64_t kSeveral = -2;
    std::vector<int64_t> hit_of_key(wanted_.keys.length(), kNone);
    for (int64_t hit = 0; hit < std::ssize(hits_); ++hit) {
      int64_t& known = hit_of_key[hits_[hit].key];
      known = known == kNone ? hit : kSeveral;
    }
    const SchemaPtr schema = rule_.ChangeSchemaWith(arrow::field("#hit", arrow::int64()));
    const auto number = [&](const arrow::RecordBatch& changes) {
      std::vector<int32_t> slot_of_hit(hits_.size(), -1);
      std::vector<int32_t> slots;
      int32_t next = 0;
      for (const int64_t hit : ValuesOf<int64_t>(changes, rule_.extra_column())) {
        if (hit >= 0 && slot_of_hit[hit] < 0) slot_of_hit[hit] = next++;
        slots.push_back(hit < 0 ? -1 : slot_of_hit[hit]);
      }
      return slots;
    };
    ChangeFolder folder(context_->rule(), schema, context_->task_bytes(), number);
    for (const BatchPtr& changes : batches) {
      std::vector<int64_t> hits;
      for (const int32_t key : wanted_.table.Find(StringsOf(*changes, rule_.key_column()), {})) {
        if (key >= 0 && hit_of_key[key] < 0) return false;
        hits.push_back(key < 0 ? kNone : hit_of_key[key]);
      }
      PARKA_TRY(folder.Add(WithColumn(schema, *changes, ToArray(std::move(hits)))));
    }
    PARKA_ASSIGN(changes_, folder.Finish());
    const auto hits = ValuesOf<int64_t>(*changes_, rule_.extra_column());
    change_of_hit_.assign(hits_.size(), -1);
    for (int32_t row = 0; row < std::ssize(hits); ++row) change_of_hit_[hits[row]] = row;
    return true;
  }

  // `columns` is the payload of some hits from `first` on, but for the key.
  Status Visit(int64_t first, int64_t count, arrow::ArrayVector columns,
               const MappedVisitor& visit) const {
    std::vector<int32_t> keys;
    std::vector<int64_t> positions;
    std::vector<int32_t> changed;
    for (int64_t hit = first; hit < first + count; ++hit) {
      keys.push_back(hits_[hit].key);
      positions.push_back(hits_[hit].position);
      if (changes_ && change_of_hit_[hit] >= 0) changed.push_back(change_of_hit_[hit]);
    }
    PARKA_ASSIGN(const BatchPtr own_keys, TakeRows(*wanted_.batch, keys));
    columns[key_column_] = own_keys->column(0);
    MergedRows rows(context_->rule(), first,
                    arrow::RecordBatch::Make(rule_.payload(), count, std::move(columns)));
    if (!changed.empty()) {
      PARKA_ASSIGN(const BatchPtr changes, TakeRows(*changes_, changed));
      PARKA_TRY(rows.Apply(changes));
    }
    return visit(rows, positions);
  }

  Status VisitFromMap(const MappedVisitor& visit) const {
    if (hits_.empty()) return Status::OK();
    arrow::ArrayVector columns(rule_.width());
    for (int column = 0; column < rule_.width(); ++column) {
      if (column == key_column_) continue;
      const TypePtr& type = rule_.payload()->field(column)->type();
      PARKA_ASSIGN(columns[column],
                   column != ordering_.column ? arrow::MakeArrayOfNull(type, std::ssize(hits_))
                   : type->byte_width() == 8  ? MappedValues<arrow::Int64Builder>(hits_, type)
                                              : MappedValues<arrow::Int32Builder>(hits_, type));
    }
    return Visit(0, std::ssize(hits_), std::move(columns), visit);
  }

  Status VisitFromBase(const MappedVisitor& visit) {
    if (hits_.empty()) return Status::OK();
    PARKA_TRY(OpenBase());
    const ParquetReader& file = *base_->base();
    PARKA_ASSIGN(const SchemaPtr without_key, rule_.payload()->RemoveField(key_column_));
    PARKA_ASSIGN(const auto selection, context_->Select(file, without_key));
    std::vector<int64_t> positions(hits_.size());
    std::ranges::transform(hits_, positions.begin(), &KeyHit::position);
    const auto first_hit_of = [&](int group) {
      return std::ranges::lower_bound(positions, file.first_row(group)) - positions.begin();
    };
    const bool is_remote = context_->storage().traits().has_slow_requests;
    return context_->runtime()->RunStage("", file.row_groups(), [&](size_t i) {
      const auto group = static_cast<int>(i);
      const int64_t end = first_hit_of(group + 1);
      const int64_t most = std::max<int64_t>(
          1, context_->task_bytes() * file.rows(group) / (file.DecodedBytes(group, selection) + 1));
      for (int64_t first = first_hit_of(group); first < end; first += most) {
        const int64_t count = std::min(most, end - first);
        arrow::ArrayVector columns;
        if (without_key->num_fields() > 0) {
          PARKA_ASSIGN(const BatchPtr stored,
                       file.Take(selection, std::span(positions).subspan(first, count), is_remote));
          columns = stored->columns();
        }
        columns.emplace(columns.begin() + key_column_);
        PARKA_TRY(Visit(first, count, std::move(columns), visit));
      }
      return Status::OK();
    });
  }

  const SliceContextPtr& context_;
  const FileSlice& slice_;
  const ScopeKeys& wanted_;
  const MergeRule& rule_ = *context_->rule();
  const int key_column_ = rule_.payload()->GetFieldIndex(std::string(kMetaColumnNames[kRecordKey]));
  const MappedOrdering ordering_ = MappedOrdering::Of(*context_);
  const bool copies_ = context_->config().type == TableType::kCopyOnWrite;
  /// Null until it is needed.
  SliceReaderPtr base_;
  std::vector<KeyHit> hits_;
  /// What the logs make of the hits, with the hit as extra column. Null if nothing.
  BatchPtr changes_;
  std::vector<int32_t> change_of_hit_;
};

}  // namespace

ScopeKeys::ScopeKeys(BatchPtr only_keys)
    : batch(std::move(only_keys)),
      keys(StringsOf(*batch, 0)),
      table(keys, {}),
      // Sparse enough that few of many log entries pass by chance.
      filter(keys.length() + 1024, INT64_MAX) {
  filter.Add(HashKeys(keys));
}

bool MayUseKeyMaps(const MetaClient& meta, const ShardedRows& rows) {
  // A larger batch has keys in nearly every page of the files.
  constexpr int64_t kMostRows = 1 << 20;
  // Only on threads is there a filter, and a process that sees all keys.
  return rows.filter && meta.config().populate_meta_fields && rows.size().rows <= kMostRows &&
         rows.size().bytes <= 2 * meta.runtime().memory->task_bytes();
}

Result<KeysByScope> GatherKeys(const ShardedRows& rows) {
  std::vector<BatchPtr> parts;
  for (const Shuffle::Bucket shard : rows.rows->Buckets()) {
    PARKA_TRY(rows.rows->Read(shard, [&](const BatchPtr& batch) {
      return batch->SelectColumns({KeyColumnOf(*batch), PartitionColumnOf(*batch)})
          .Value(&parts.emplace_back());
    }));
  }
  PARKA_ASSIGN(const BatchPtr all, ConcatRows(KeyedRowSchema(arrow::Schema({})), parts));
  const std::span<const int32_t> scopes = rows.ScopesOf(*all);
  const KeyTable table(StringsOf(*all, 0), scopes);
  std::map<int32_t, std::vector<int32_t>> first_rows;
  for (int32_t row = 0, next = 0; row < all->num_rows(); ++row) {
    if (table.id_of_row()[row] != next) continue;
    first_rows[scopes.empty() ? 0 : scopes[row]].push_back(row);
    ++next;
  }
  PARKA_ASSIGN(const BatchPtr keys, all->SelectColumns({0}));
  KeysByScope by_scope;
  for (const auto& [scope, own] : first_rows) {
    PARKA_ASSIGN(BatchPtr taken, TakeRows(*keys, own));
    by_scope.try_emplace(scope, std::move(taken));
  }
  return by_scope;
}

Result<bool> SearchByKeyMap(const SliceContextPtr& context, const FileSlice& slice,
                            const ScopeKeys& wanted, bool needs_values,
                            const MappedVisitor& visit) {
  // With about as many keys as the file has rows, reading its keys costs no more.
  constexpr int64_t kBaseBytesPerKey = 256;
  const bool copies = context->config().type == TableType::kCopyOnWrite;
  if (slice.base_size() < wanted.keys.length() * kBaseBytesPerKey ||
      (copies && slice.base_size() < kLeastBytesWithStoredMap)) {
    return false;
  }
  return MappedSearch(context, slice, wanted).Run(needs_values, visit);
}

}  // namespace parka
