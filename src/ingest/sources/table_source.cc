#include "engine/engine.h"
#include "ingest/sources/source.h"
#include "ingest/sources/table_difference.h"
#include "scan/table_scan.h"
#include "timeline/history.h"

namespace parka {
namespace {

constexpr std::string_view kFromRequestedTime = "resumeFromInstantRequestTime:";
constexpr std::string_view kFromCompletionTime = "resumeFromInstantCompletionTime:";

// In the position's state: the write that was requested last among those that have been read.
constexpr const char* kLastWriteState = "last_write";

struct SourceWrite {
  Instant instant;
  CommitMetadataPtr commit;
};

// Completion times order a table's writes from version 8, and requested times before.
class SourceTimeline {
 public:
  explicit SourceTimeline(const Snapshot& snapshot)
      : snapshot_(snapshot),
        by_completion_(snapshot.meta().config().version.has_completion_times()) {}

  bool by_completion() const { return by_completion_; }
  const std::string& TimeOf(const Instant& write) const {
    return by_completion_ ? write.completed : write.requested;
  }

  /// The time that a position stands for. Empty for the start.
  Result<std::string> TimeAt(const SourcePosition& position) const {
    std::string_view text = position.text;
    const bool is_requested =
        text.starts_with(kFromRequestedTime) ||
        (!position.is_completion_time && !text.starts_with(kFromCompletionTime));
    if (text.starts_with("resumeFrom")) text.remove_prefix(text.find(':') + 1);
    if (text.find_first_not_of('0') == text.npos) return "";
    const auto time = ParseUserTime(text, snapshot_.meta().config().zone);
    PARKA_TRY(Annotate(time.status(), "the checkpoint is not an instant of the source table"));
    // Whatever was requested later also completed later, so this may repeat rows but skips none.
    if (!is_requested || !by_completion_) return *time;
    const Instant* write = snapshot_.timeline().Find(*time);
    if (write == nullptr || !write->is_completed()) return *time;
    const bool overlaps = std::ranges::any_of(snapshot_.writes(), [&](const Instant& other) {
      return other.requested > *time && other.completed <= write->completed;
    });
    return overlaps ? *time : write->completed;
  }

  /// The writes after `since`, in order, up to the last that changes rows. By requested time, those
  /// after a pending write must wait for it. From the start, archived ones are left out.
  Result<std::vector<SourceWrite>> WritesAfter(const std::string& since,
                                               bool to_the_end = false) const {
    std::string pending = "~";
    for (const Instant& instant : snapshot_.timeline().Pending()) {
      const bool is_service =
          std::ranges::any_of(snapshot_.pending_services(),
                              [&](const auto& service) { return service.instant == instant; });
      if (!by_completion_ && instant.is_write() && !is_service) {
        pending = std::min(pending, instant.requested);
      }
    }
    std::vector<SourceWrite> writes;
    writes.reserve(snapshot_.writes().size());
    for (size_t i = 0; i < snapshot_.writes().size(); ++i)
      writes.push_back({snapshot_.writes()[i], snapshot_.commits()[i]});
    const bool has_rows = std::ranges::any_of(snapshot_.commits(), &CommitMetadata::changes_rows);
    if (!writes.empty() && since < TimeOf(writes[0].instant) && (!since.empty() || !has_rows))
      PARKA_TRY(AddArchivedWrites(since, writes));
    std::erase_if(writes, [&](const SourceWrite& write) {
      return TimeOf(write.instant) <= since || (!to_the_end && TimeOf(write.instant) >= pending);
    });
    std::ranges::sort(writes, {}, [&](const SourceWrite& write) { return TimeOf(write.instant); });
    while (!to_the_end && !writes.empty() && !writes.back().commit->changes_rows())
      writes.pop_back();
    return writes;
  }

  /// The last instant, active or else archived, that passes the test. Null if none does.
  Result<const Instant*> Last(const std::function<bool(const Instant&)>& test) const {
    const std::vector<Instant>& active = snapshot_.timeline().instants();
    PARKA_ASSIGN(const auto* instants,
                 std::ranges::any_of(active, test) ? &active : snapshot_.History());
    const auto last = std::find_if(instants->rbegin(), instants->rend(), test);
    return last == instants->rend() ? nullptr : &*last;
  }

  /// The write that a position stands for, or null if the source no longer has it.
  Result<const Instant*> WriteAt(const SourcePosition& position) const {
    const std::string last = Lookup(position.state, kLastWriteState);
    return Last([&](const Instant& write) {
      const bool is_named =
          last.empty() ? write.requested == position.text || write.completed == position.text
                       : write.requested == last;
      return is_named && write.is_write() && write.is_completed() &&
             (write.archived || snapshot_.visibility().Sees(write.requested));
    });
  }

  /// Names the restore or rollback after a position, or is empty.
  Result<std::string> UndoingAfter(const SourcePosition& position) const {
    for (const Action action : {Action::kRestore, Action::kRollback}) {
      const auto undoes = [&](const Instant& instant) {
        return instant.action == action && instant.requested > position.text;
      };
      PARKA_ASSIGN(const Instant* undoing, Last(undoes));
      if (undoing != nullptr) return fmt::format("{} {}", ActionName(action), undoing->requested);
    }
    return "";
  }

  Result<SnapshotPtr> SnapshotAt(const std::string& time) const {
    SnapshotBound bound;
    (by_completion_ ? bound.completed : bound.requested) = time;
    return Snapshot::Load(snapshot_.shared_meta(), snapshot_.timeline(), bound);
  }

 private:
  Status AddArchivedWrites(const std::string& since, std::vector<SourceWrite>& writes) const {
    PARKA_ASSIGN(const auto* history, snapshot_.History());
    std::map<std::string, Instant> wanted;
    for (const Instant& write : *history) {
      if (write.is_write() && TimeOf(write) > since &&
          snapshot_.timeline().Find(write.requested) == nullptr)
        wanted[write.requested] = write;
    }
    if (wanted.empty()) return Status::OK();
    Status decoded;
    const std::string first = wanted.begin()->first;
    const std::string last = wanted.rbegin()->first;
    PARKA_TRY(VisitHistory(
        snapshot_.meta().storage(), snapshot_.meta().config(), first, last,
        [&](const Instant& instant, std::string_view content) {
          if (!instant.is_write()) return;
          const auto write = wanted.extract(instant.requested);
          CommitMetadata commit;
          if (write) decoded &= DecodeCommitMetadata(content).Value(&commit);
          if (write)
            writes.push_back({write.mapped(), std::make_shared<CommitMetadata>(std::move(commit))});
        }));
    return decoded;
  }

  const Snapshot& snapshot_;
  const bool by_completion_;
};

bool RemovesRows(const SourceWrite& write) {
  const CommitMetadata& commit = *write.commit;
  return commit.changes_rows() && (!commit.replaced.empty() || commit.extra.contains(kErasedKey) ||
                                   std::ranges::any_of(commit.stats, [](const WriteStat& stat) {
                                     return stat.deletes > 0;
                                   }));
}

// Its rows must win even where their ordering values have gone back.
bool RevertsRows(const SourceWrite& write) { return write.commit->extra.contains(kRevertedToKey); }

// A log may hold updates that its writer took for inserts.
bool MayUpdateRows(const SourceWrite& write) {
  return write.commit->changes_rows() &&
         std::ranges::any_of(write.commit->stats,
                             [](const auto& stat) { return stat.updates > 0 || stat.is_log(); });
}

bool IsAboutTheData(const Status& status) {
  return !status.ok() && !Is(status, ErrorKind::kIo) && !Is(status, ErrorKind::kCancelled);
}

bool HasEveryField(const std::vector<std::string>& fields, const std::vector<std::string>& wanted) {
  return std::ranges::all_of(wanted, [&](const auto& name) { return IsAmong(name, fields); });
}

struct TableReading {
  int64_t limit = 0;
  bool skips_backlog = false;
  bool is_reshaped = false;
  /// The user has said whether a key may be in several partitions.
  bool has_key_scope = false;
  /// Under another key than the source's: "delete", "keep", or empty to refuse a doubtful one.
  std::string old_versions;
};

// One round's read of the source.
class TableRead {
 public:
  TableRead(const TableReading& reading, const TableState& source, SnapshotPtr snapshot,
            Round& round)
      : reading_(reading),
        source_(source),
        snapshot_(std::move(snapshot)),
        timeline_(*snapshot_),
        round_(round),
        key_(round.RowKey()) {}

  Result<Fetched> Run(const SourcePosition& from) {
    PARKA_TRY(CheckHistory(from));
    PARKA_ASSIGN(since_, timeline_.TimeAt(from));
    PARKA_ASSIGN(const std::vector<SourceWrite> all, timeline_.WritesAfter(since_));
    std::vector<size_t> ends;
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].commit->changes_rows()) ends.push_back(i + 1);
    }
    round_.result.lag_unit = "commits";
    if (ends.empty()) return Fetched{.next = from};
    size_t count = since_.empty() ? ends.size() : std::min<size_t>(reading_.limit, ends.size());
    writes_ = std::span(all).first(ends[count - 1]);
    if (from.text.empty() && reading_.skips_backlog && count > 1) {
      since_ = timeline_.TimeOf(all[ends[count - 2] - 1].instant);
      writes_ = writes_.subspan(ends[count - 2]);
    }
    Status status = ReadChanges();
    if (IsAboutTheData(status) && count < ends.size()) {
      // The cleaner has taken that state, but a later one holds the same rows, or newer ones.
      count = ends.size();
      writes_ = all;
      status = ReadChanges();
    }
    PARKA_TRY(status);
    PARKA_TRY(since_.empty() ? StartAnew() : FindLostRows());
    NoteLeftRows();
    round_.has_latest_rows = HasSameKey();
    round_.result.lag = std::ssize(ends) - count;
    if (count < ends.size()) {
      const auto time =
          ParseInstantTime(timeline_.TimeOf(all[ends[count] - 1].instant), source_.config().zone);
      if (time && source_.config().zone.is_certain) round_.NoteOldestUnread(*time);
    }
    fetched_.read.describe = [root = source_.storage().root(), since = since_](int64_t row) {
      return fmt::format("{}, row {} of the changes since {}", root, row + 1,
                         since.empty() ? "its start" : since);
    };
    fetched_.next = {timeline_.TimeOf(writes_.back().instant), timeline_.by_completion()};
    std::string& last = fetched_.next.state[kLastWriteState] = Lookup(from.state, kLastWriteState);
    for (const SourceWrite& write : writes_) {
      if (write.commit->changes_rows()) last = std::max(last, write.instant.requested);
    }
    return std::move(fetched_);
  }

 private:
  // Otherwise the table would keep rows that the source has taken back.
  Status CheckHistory(const SourcePosition& from) const {
    const bool is_unnamed = from.state.contains(kUnnamedState);
    if (!is_unnamed && !from.state.contains(kLastWriteState)) return Status::OK();
    PARKA_ASSIGN(const Instant* held, timeline_.WriteAt(from));
    if (held) return Status::OK();
    PARKA_ASSIGN(const std::string undoing, timeline_.UndoingAfter(from));
    const std::string& root = source_.storage().root();
    if (undoing.empty() && is_unnamed) {
      return Invalid(
          "the checkpoint {0} names no source, and is no commit of {1}; pass --checkpoint {0} to "
          "go on from it, or --ignore-checkpoint TEXT to read this source from its start",
          from.text, root);
    }
    return Invalid(
        "{} has lost commits that were ingested up to {}, {}; pass --ignore-checkpoint TEXT to "
        "bring the table in line with it",
        root, from.text, undoing.empty() ? "as if it had been made anew" : "through " + undoing);
  }

  Status ReadChanges() {
    const std::string& until = timeline_.TimeOf(writes_.back().instant);
    // Only services may have followed, which change no row.
    const bool is_latest =
        std::ranges::none_of(snapshot_->writes(), [&, i = 0](const Instant& write) mutable {
          return snapshot_->commits()[i++]->changes_rows() && timeline_.TimeOf(write) > until;
        });
    range_ = {snapshot_};
    if (!is_latest) PARKA_TRY(timeline_.SnapshotAt(until).Value(&range_.snapshot));
    // Everything so far is the snapshot, which needs no history.
    if (!since_.empty()) range_.writes.emplace();
    for (const SourceWrite& write : since_.empty() ? writes_.first(0) : writes_)
      range_.writes->push_back(write.instant);
    return ScanTable(source_, range_, {.meta = true}).Value(&fetched_.read.rows);
  }

  bool HasSameKey() const {
    const std::vector<std::string>& key = source_.config().keys.key_fields;
    return !key.empty() && HasEveryField(key, key_) && HasEveryField(key_, key);
  }

  // The rows that this source gave before make way for those that it has now.
  void ReplaceOwnRows() const { round_.removals.push_back({.scope = Removal::Scope::kThisSource}); }

  Status StartAnew() {
    if (!round_.source_number || !round_.takes_deletes || round_.key.empty()) return Status::OK();
    const SourcePosition& before = round_.before.position;
    if (!before.state.contains(kLastWriteState) && !before.state.contains(kUnnamedState))
      return Status::OK();
    PARKA_ASSIGN(const Instant* held, timeline_.WriteAt(before));
    if (!held || HasSameKey()) ReplaceOwnRows();
    round_.removals_outrank = !held || HasSameOrdering();
    return Status::OK();
  }

  bool HasSameOrdering() const { return round_.ordering == source_.merge.ordering_fields; }

  // An update can take a row out of a filter, or change any of the table's fields but these.
  bool UpdatesMayChange(const std::vector<std::string>& fields,
                        std::vector<std::string> fixed) const {
    std::ranges::copy(PartitionFieldNames(source_.config().keys), std::back_inserter(fixed));
    return (reading_.is_reshaped || !HasEveryField(fixed, fields)) &&
           std::ranges::any_of(writes_, MayUpdateRows);
  }

  // Such a row is in no history that a later round reads, and its key may yet come back.
  void NoteLeftRows() {
    if (!round_.upserts || !round_.table_schema) return;
    const bool updates_leave = UpdatesMayChange(key_, source_.config().keys.key_fields);
    const bool leaves = round_.takes_deletes
                            ? updates_leave && !HasSameKey() && reading_.old_versions == "keep"
                            : updates_leave || std::ranges::any_of(writes_, RemovesRows) ||
                                  (since_.empty() && round_.source_number);
    if (!leaves && !round_.before.position.state.contains(kLeftRowsState)) return;
    round_.state[kLeftRowsState] = "true";
    fetched_.read_all = [source = source_, snapshot = range_.snapshot]() -> Result<RowStream> {
      return ScanTable(source, {snapshot}, {.meta = true});
    };
  }

  Status FindLostRows() {
    if (!round_.upserts || !round_.table_schema) return Status::OK();
    const bool takes = round_.takes_deletes;
    const bool has_deletes = std::ranges::any_of(writes_, RemovesRows);
    const bool removes = takes && has_deletes;
    if (removes) PARKA_TRY(round_.TakesDeletes());
    if (round_.key.empty()) return Status::OK();
    const bool goes_back = !round_.ordering.empty() && std::ranges::any_of(writes_, RevertsRows);
    if (goes_back && !takes) {
      return Invalid(
          "{} has been reverted, and without its deletes the newer rows here would stay; run a "
          "round with parka.source.deletes=pass, or rebuild the table with --ignore-checkpoint "
          "TEXT --op "
          "insert_overwrite_table",
          source_.storage().root());
    }
    round_.removals_outrank =
        goes_back || (removes && HasSameOrdering() && !round_.ordering.empty());
    const std::vector<std::string>& key = source_.config().keys.key_fields;
    const bool may_move = UpdatesMayChange(round_.partitions, key_);
    const bool may_rekey = !HasSameKey() && UpdatesMayChange(key_, key);
    const bool follows = takes && (HasSameKey() || reading_.old_versions == "delete");
    const bool retracts_updates = follows && (round_.removals_outrank || may_move || may_rekey);
    // A row whose delete was left out is in no history that a later round reads. Other sources and
    // transformers may give one key to rows of several partitions.
    if (!takes && HasSameKey() && !reading_.is_reshaped && !reading_.has_key_scope &&
        (PartitionFieldNames(source_.config().keys).empty() || source_.has_global_index())) {
      PARKA_ASSIGN(const StoredSources known, StoredSources::Find(round_.snapshot));
      round_.spans_partitions = known.records().size() == 1;
      if (round_.spans_partitions) return Status::OK();
    }
    // The source moves a row between its own partitions with a delete.
    fetched_.moves_rows = !follows && !round_.partitions.empty() && !reading_.has_key_scope &&
                          !round_.target.has_global_index() &&
                          (may_move || (has_deletes && !takes));
    // Under a key that adds to the source's, an old version is a row of a table of history.
    fetched_.refuses_leftovers = takes && may_rekey && reading_.old_versions.empty() &&
                                 (key.empty() || !HasEveryField(key_, key));
    const bool supersedes = fetched_.moves_rows || fetched_.refuses_leftovers;
    if (!removes && !retracts_updates && !supersedes) return Status::OK();
    TableDifference difference{.after = range_.snapshot};
    for (const SourceWrite& write : writes_) {
      if (retracts_updates) difference.replacing.insert(write.instant.requested);
    }
    // Services after the last write have moved rows, too.
    PARKA_ASSIGN(const std::vector<SourceWrite> touching, timeline_.WritesAfter(since_, true));
    for (const SourceWrite& write : touching) {
      difference.groups.insert(write.commit->replaced.begin(), write.commit->replaced.end());
      for (const WriteStat& stat : write.commit->stats) difference.groups.insert(stat.group);
    }
    Status status = timeline_.SnapshotAt(since_).Value(&difference.before);
    if (status.ok() && (removes || retracts_updates))
      status = LostRows(source_, difference).Value(&fetched_.retracted);
    if (status.ok() && supersedes) {
      for (const SourceWrite& write : writes_) difference.replacing.insert(write.instant.requested);
      difference.only_replaced = takes;
      status = LostRows(source_, difference).Value(&fetched_.superseded);
    }
    if (!IsAboutTheData(status)) return status;
    if (!takes || !HasSameKey() || !round_.source_number) {
      return Invalid(
          "{} has {} rows, and has since cleaned away what they were; rebuild the table with "
          "--ignore-checkpoint TEXT --op insert_overwrite_table, or set {}",
          source_.storage().root(), has_deletes ? "deleted" : "updated",
          removes || retracts_updates  ? "parka.source.deletes=skip"
          : fetched_.refuses_leftovers ? "parka.source.old.versions=keep"
                                       : "parka.source.key.scope to table if a key is in only one "
                                         "partition, or else to partition");
    }
    since_.clear();
    ReplaceOwnRows();
    return ReadChanges();
  }

  const TableReading& reading_;
  const TableState& source_;
  const SnapshotPtr snapshot_;
  const SourceTimeline timeline_;
  Round& round_;
  const std::vector<std::string> key_;
  std::string since_;
  std::span<const SourceWrite> writes_;
  ReadRange range_;
  Fetched fetched_;
};

class TableSource final : public Source {
 public:
  TableSource(std::shared_ptr<TableHandle> table, TableReading reading)
      : table_(std::move(table)), reading_(std::move(reading)) {}

  Result<Fetched> Fetch(const SourcePosition& from, Round& round) override {
    PARKA_ASSIGN(const TableState source, table_->Load());
    PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(source.meta));
    return TableRead(reading_, source, snapshot, round).Run(from);
  }

  Result<Recognition> Recognise(const SourcePosition& unnamed,
                                const Round& /*round*/) const override {
    if (!unnamed.state.contains(kUnnamedState)) return Recognition::kPerhaps;
    PARKA_ASSIGN(const TableState source, table_->Load());
    if (!ParseInstantTime(unnamed.text, source.config().zone) &&
        !unnamed.text.starts_with("resumeFrom"))
      return Recognition::kNo;
    PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(source.meta));
    const SourceTimeline timeline(*snapshot);
    PARKA_ASSIGN(const Instant* held, timeline.WriteAt(unnamed));
    PARKA_ASSIGN(const std::string undoing, timeline.UndoingAfter(unnamed));
    return held || undoing.starts_with("restore") ? Recognition::kYes : Recognition::kPerhaps;
  }

 private:
  const std::shared_ptr<TableHandle> table_;
  const TableReading reading_;
};

}  // namespace

Result<SourcePtr> OpenTableSource(const SourceSpec& spec, const Options& options) {
  const Properties& properties = spec.properties;
  const TableReading plan{
      .limit = properties.Number("~source.hoodieincr.num_instants", spec.by_class ? 5 : INT64_MAX),
      .skips_backlog = ToUpper(properties.Text("~source.hoodieincr.missing.checkpoint.strategy")) ==
                       "READ_LATEST",
      .is_reshaped = spec.is_reshaped,
      .has_key_scope = !properties.Text("parka.source.key.scope").empty(),
      .old_versions = properties.AnyOf("parka.source.old.versions", "delete, keep")};
  properties.Text("~source.hoodieincr.drop.all.meta.fields.from.source");
  PARKA_ASSIGN(const auto table, Engine::OfProcess().Open(spec.location, RunningOptions(options)));
  return std::make_shared<TableSource>(table, plan);
}

}  // namespace parka
