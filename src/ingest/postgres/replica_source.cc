#include "ingest/postgres/replica_source.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>

#include "ingest/postgres/changed_rows.h"
#include "ingest/postgres/other_writes.h"
#include "types/table_schema.h"
#include "types/type_words.h"

namespace parka::postgres {
namespace {

using ReplicaClock = std::chrono::steady_clock;

// Holds a checkpoint, and how far the log after it has nothing for the table. A slot that is ahead
// of both has skipped changes. With this file, an idle table needs no commits.
constexpr const char* kIdleUntilPath = ".hoodie/parka.postgres";

// Whether a write turns one into the other with the same value, or else refuses it.
bool IsSameFamily(const arrow::DataType& source, const arrow::DataType& stored) {
  if (source.id() == arrow::Type::LIST && stored.id() == arrow::Type::LIST)
    return IsSameFamily(*source.field(0)->type(), *stored.field(0)->type());
  const auto is_exact = [](const arrow::DataType& type) {
    return arrow::is_integer(type.id()) || arrow::is_decimal(type.id());
  };
  return source.Equals(stored) || (is_exact(source) && is_exact(stored)) ||
         (arrow::is_floating(source.id()) && arrow::is_floating(stored.id()));
}

// Why Hudi can make no key of the row's, which the database allows. Otherwise empty.
std::string FaultOfKey(const arrow::ArrayVector& parts, const std::vector<std::string>& labels,
                       int64_t row) {
  bool is_empty = true;
  for (const ArrayPtr& part : parts) {
    const bool is_text = part->type_id() == arrow::Type::STRING;
    const std::string_view text =
        is_text ? static_cast<const arrow::StringArray&>(*part).GetView(row) : "";
    is_empty &= is_text && text.empty();
    if (parts.size() == 1) break;
    if (text == "__null__" || text == "__empty__") return fmt::format("Hudi reserves '{}'", text);
    for (const std::string& label : labels) {
      if (text.find(label) != std::string_view::npos)
        return fmt::format("with '{}' in it, Hudi's text of it is also that of another key", label);
    }
  }
  return is_empty ? "Hudi has no empty key" : "";
}

// The write would refuse these too, but could name neither the key nor a way on.
Status CheckKeys(const arrow::RecordBatch& rows, const std::vector<std::string>& key,
                 const std::string& table) {
  arrow::ArrayVector parts;
  std::vector<std::string> labels;
  for (const std::string& name : key) {
    if (!parts.empty()) labels.push_back("," + name + ":");
    parts.push_back(rows.column(FindColumn(*rows.schema(), name)));
  }
  const auto is_text = [](const ArrayPtr& part) { return part->type_id() == arrow::Type::STRING; };
  if (std::ranges::none_of(parts, is_text)) return Status::OK();
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    const std::string fault = FaultOfKey(parts, labels, row);
    if (fault.empty()) continue;
    std::vector<std::string> values;
    values.reserve(key.size());
    for (size_t i = 0; i < key.size(); ++i)
      values.push_back(key[i] + " " + TextOf(JsonCellWriter(parts[i]), row));
    return Invalid(
        "{0}: the key ({1}) cannot be stored: {2}; change or delete that row and pass "
        "--ignore-checkpoint with any new text, since the log keeps it, or add {0} to {3}",
        table, fmt::join(values, ", "), fault, kExcludeSetting);
  }
  return Status::OK();
}

class ReplicaSource final : public Source {
 public:
  ReplicaSource(std::shared_ptr<SlotFeed> feed, SlotFeed::Member& member, ReplicaOptions options)
      : feed_(std::move(feed)),
        member_(member),
        table_(member.table),
        options_(std::move(options)) {}

  Result<Fetched> Fetch(const SourcePosition& from, Round& round) override {
    round.result.lag_unit = "bytes";
    Result<Fetched> fetched = from.text.empty() ? CopyFirst(round) : Follow(from, round);
    if (!fetched.ok()) feed_->Disconnect();
    if (fetched.ok() && options_.exclusions) PARKA_TRY(options_.exclusions->Remember());
    return fetched;
  }

  Result<Recognition> Recognise(const SourcePosition& /*unnamed*/,
                                const Round& /*round*/) const override {
    return Recognition::kNo;
  }

 private:
  Status CheckTableFits(const Round& round) const {
    PARKA_TRY(table_.refusal);
    PARKA_TRY(CheckStillExcluded(table_, member_.choices, round.before.position.state));
    const std::string name = table_.name.Dotted();
    const std::vector<std::string> key = table_.KeyNames();
    if (!std::ranges::is_permutation(key, round.key, EqualsIgnoreCase)) {
      return Invalid(
          "the log names the rows of {} by ({}), but the table's key is ({}); copy it "
          "into a new table, without --key",
          name, fmt::join(key, ", "), fmt::join(round.key, ", "));
    }
    const MergeSpec& merge = round.target.merge;
    if (!round.ordering.empty() || merge.combines() || !merge.delete_field.empty() ||
        !merge.batch_ordering_fields.empty()) {
      return Invalid(
          "in a copy of {} the later change must win, but the table has an ordering "
          "field or a merge rule; copy it into a new table without them",
          name);
    }
    for (const Column& column : table_.columns) {
      const int place =
          round.table_schema ? FindColumn(*round.table_schema, column.field->name()) : -1;
      if (place < 0) continue;
      const arrow::DataType& type = *column.field->type();
      const arrow::DataType& stored = *round.table_schema->field(place)->type();
      const bool promotes = type.id() == arrow::Type::STRING &&
                            (arrow::is_numeric(stored.id()) || arrow::is_decimal(stored.id()) ||
                             stored.id() == arrow::Type::DATE32);
      if (IsSameFamily(type, stored) || (promotes && options_.evolves)) continue;
      return Invalid("column {} of {} is now {}, but the table holds {}; {}", column.name, name,
                     TypeWord(type), TypeWord(stored),
                     promotes ? "pass --evolve" : "copy it into a new table");
    }
    return Status::OK();
  }

  // The table's columns that the database has dropped are null.
  Fetched Deliver(RowStream rows, Operation operation, Lsn position, Round& round,
                  const OtherWrites& others = {}) {
    rows = MapRows(
        rows, rows->schema(),
        [key = round.key, name = table_.name.Dotted()](const BatchPtr& batch) -> Result<BatchPtr> {
          PARKA_TRY(CheckKeys(*batch, key, name));
          return batch;
        });
    arrow::FieldVector fields = rows->schema()->fields();
    for (const FieldPtr& field :
         round.table_schema ? round.table_schema->fields() : arrow::FieldVector()) {
      if (FindColumn(*rows->schema(), field->name()) < 0)
        fields.push_back(field->WithNullable(true));
    }
    if (std::ssize(fields) > rows->schema()->num_fields())
      rows = PadRows(std::move(rows), arrow::schema(std::move(fields)));
    round.before_commit.emplace_back([this] {
      feed_->KeepSlot();
      return Status::OK();
    });
    round.after_commit.emplace_back([this, position] {
      checkpoint_ = LsnText(position);
      read_until_ = position;
      const Status released = feed_->Release(member_, position);
      if (!released.ok()) feed_->Disconnect();
      return released;
    });
    Fetched fetched{.next = {.text = LsnText(position), .state = State()}, .operation = operation};
    NoteOtherWrites(others, round, fetched.next.state);
    fetched.read = {std::move(rows), [name = table_.name.Dotted(), operation](int64_t row) {
                      return fmt::format("{}, {} {}", name,
                                         operation == Operation::kUpsert ? "change" : "row",
                                         row + 1);
                    }};
    return fetched;
  }

  StringMap State() const {
    StringMap state = table_.Definition();
    state[kSlotState] = feed_->slot();
    return state;
  }

  Result<Fetched> Copy(Round& round) {
    PARKA_TRY(feed_->Describe(member_));
    PARKA_TRY(CheckTableFits(round));
    PARKA_ASSIGN(SlotFeed::Copy copy, feed_->CopyTable(member_, *round.runtime));
    PARKA_TRY(CheckTableFits(round));
    RowStream rows = MapRows(copy.rows, copy.rows->schema(), [&round](const BatchPtr& batch) {
      round.result.rows += batch->num_rows();
      return batch;
    });
    PARKA_ASSIGN(const bool replaces, HasFiles(round));
    return Deliver(std::move(rows), replaces ? Operation::kOverwriteTable : Operation::kBulkInsert,
                   copy.position, round);
  }

  static Result<bool> HasFiles(const Round& round) {
    if (!round.snapshot) return false;
    PARKA_ASSIGN(const auto slices, round.snapshot->LatestSlices());
    return !slices.empty();
  }

  Result<Fetched> CopyFirst(Round& round) {
    PARKA_ASSIGN(const bool has_files, HasFiles(round));
    if (!has_files || options_.may_replace) return Copy(round);
    return Invalid(
        "{} holds rows that did not come from {}; to replace them, pass --ignore-checkpoint with "
        "any text",
        round.storage->root(), table_.name.Dotted());
  }

  Result<Fetched> CopyAgain(const std::string& reason, Round& round) {
    PARKA_ASSIGN(const StoredSources sources, StoredSources::Find(round.snapshot));
    if (sources.records().size() > 1) {
      return Invalid(
          "{} must be copied again, since {}; that also removes the rows of the table's other "
          "sources, so pass --ignore-checkpoint with any new text",
          table_.name.Dotted(), reason);
    }
    PARKA_TRY(CheckStillExcluded(table_, member_.choices, round.before.position.state));
    round.runtime->Warn(fmt::format("copying {} again, since {}", table_.name.Dotted(), reason));
    return Copy(round);
  }

  Status FindPosition(const SourcePosition& from, const Round& round) {
    const std::optional<Lsn> position = ParseLsn(from.text);
    const std::string slot = Lookup(from.state, kSlotState);
    if (!position || slot.empty()) {
      return Invalid(
          "a position in PostgreSQL's log cannot be set by hand; to copy {} again, pass "
          "--ignore-checkpoint with any new text, and no --checkpoint",
          table_.name.Dotted());
    }
    if (slot != feed_->slot()) {
      return Invalid(
          "the copy of {} follows the slot {}, not {}; to copy it again through that "
          "one, pass --ignore-checkpoint with any new text",
          table_.name.Dotted(), slot, feed_->slot());
    }
    if (from.text == checkpoint_) return Status::OK();
    PARKA_ASSIGN(const auto idle, round.storage->ReadIfPresent(kIdleUntilPath));
    const std::vector<std::string> words = SplitList(idle ? idle->content : "", ' ');
    const bool is_idle = words.size() == 2 && words[0] == from.text;
    read_until_ = std::max(*position, is_idle ? ParseLsn(words[1]).value_or(0) : 0);
    member_.released = read_until_;
    checkpoint_ = from.text;
    return Status::OK();
  }

  Result<Fetched> Follow(const SourcePosition& from, Round& round) {
    PARKA_TRY(FindPosition(from, round));
    PARKA_ASSIGN(const OtherWrites others, FindOtherWrites(round));
    if (!others.revert.empty()) {
      return Invalid(
          "commit {} has reverted the copy of {}, so the log no longer applies to it; to copy the "
          "table again, pass --ignore-checkpoint with any new text",
          others.revert, table_.name.Dotted());
    }
    PARKA_ASSIGN(const Stretch* const stretch,
                 feed_->StretchFor(member_, read_until_, round.runtime));
    round.result.lag = feed_->backlog_bytes();
    const Lsn end = std::max(read_until_, stretch->end);
    // The catalog is read after the log, so that it is never the older of the two.
    const auto pause = std::chrono::milliseconds(100) * (feed_->size() - 1);
    if (OldestChange(*stretch) || !described_at_ ||
        (end > described_until_ && ReplicaClock::now() >= *described_at_ + pause)) {
      PARKA_TRY(feed_->Describe(member_));
      described_at_ = ReplicaClock::now();
      described_until_ = end;
    }
    PARKA_ASSIGN(std::string reason, feed_->WhatChangedUnlogged(member_, from.state));
    if (reason.empty() && table_.is_partitioned && feed_->last_stray() >= read_until_)
      reason = "the log has rows of a partition that is gone";
    if (!reason.empty()) return CopyAgain(reason, round);
    PARKA_TRY(CheckTableFits(round));

    const std::optional<int64_t> oldest = OldestChange(*stretch);
    if (!oldest && State() == WithoutOtherWrites(from.state)) {
      PARKA_TRY(PassIdleLog(end, round));
      return Fetched{.next = from};
    }
    PARKA_ASSIGN(ChangedRows changed,
                 ReadChanges(*stretch, read_until_, table_, others.changed_rows, round));
    if (!changed.obstacle.empty()) return CopyAgain(changed.obstacle, round);
    round.result.rows = changed.changes;
    if (changed.truncates) round.removals.push_back({.scope = Removal::Scope::kNotOtherSources});
    // A delete has only its key, and an update does not say where the row was.
    round.spans_partitions = !std::ranges::all_of(
        round.partitions, [&](const std::string& field) { return IsAmong(field, round.key); });
    round.after_commit.emplace_back([this, oldest, &round] {
      if (oldest) round.result.lag_seconds = feed_->SecondsSince(*oldest);
      return Status::OK();
    });
    return Deliver(std::move(changed.rows), Operation::kUpsert, end, round, others);
  }

  // When the first of the table's transactions committed, if it has any that are new.
  std::optional<int64_t> OldestChange(const Stretch& stretch) const {
    std::optional<int64_t> oldest;
    for (const auto& [relation, activity] : stretch.by_relation) {
      if (activity.last >= read_until_ && table_.relations.contains(relation))
        oldest = std::min(oldest.value_or(INT64_MAX), activity.first_time);
    }
    return oldest;
  }

  Status PassIdleLog(Lsn end, const Round& round) {
    read_until_ = end;
    const std::chrono::seconds pause(round.storage->traits().is_file_system ? 2 : 30);
    if (end > member_.released && (!noted_at_ || ReplicaClock::now() >= *noted_at_ + pause)) {
      PARKA_TRY(round.storage->Put(kIdleUntilPath, checkpoint_ + " " + LsnText(end),
                                   Durability::kSynced));
      noted_at_ = ReplicaClock::now();
      member_.released = end;
    }
    return feed_->Release(member_, member_.released);
  }

  const std::shared_ptr<SlotFeed> feed_;
  SlotFeed::Member& member_;
  const SourceTable& table_;
  const ReplicaOptions options_;
  /// The stored checkpoint, and how far the table is known to be complete with it.
  std::string checkpoint_;
  Lsn read_until_ = 0;
  Lsn described_until_ = 0;
  std::optional<ReplicaClock::time_point> described_at_;
  std::optional<ReplicaClock::time_point> noted_at_;
};

}  // namespace

SourcePtr MakeReplicaSource(std::shared_ptr<SlotFeed> feed, SlotFeed::Member& member,
                            ReplicaOptions options) {
  return std::make_shared<ReplicaSource>(std::move(feed), member, std::move(options));
}

}  // namespace parka::postgres
