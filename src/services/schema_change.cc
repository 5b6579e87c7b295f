#include "services/schema_change.h"

#include <arrow/api.h>

#include <algorithm>

#include <fmt/ranges.h>
#include "merge/slice_reader.h"
#include "metadata/index_catalog.h"
#include "scan/read_range.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "timeline/committed_schema.h"
#include "txn/job_runs.h"
#include "txn/rollback.h"
#include "txn/transaction.h"

namespace parka {
namespace {

constexpr std::string_view kSchemaOnRead = "hoodie.schema.on.read.enable";

bool IsWithin(std::string_view path, std::string_view outer) {
  return ToLower(fmt::format("{}.", path)).starts_with(ToLower(outer) + ".");
}

void RenameNumbered(NumberedColumn& column, std::span<const std::string> path,
                    const std::string& name) {
  if (path.empty()) {
    column.name = name;
  } else if (const NumberedColumn* child = column.Child(path[0])) {
    RenameNumbered(column.children[child - column.children.data()], path.subspan(1), name);
  }
}

// The table's next schema, or the reason why it cannot have it.
class SchemaChange {
 public:
  SchemaChange(const TableState& target, const Snapshot& snapshot)
      : target_(target), snapshot_(snapshot) {}

  const TableSchemaPtr& schema() const { return schema_; }
  bool changes_nothing() const { return IsSameSchema(schema_, before_); }
  bool starts_history() const { return schema_->history && !before_->history; }
  /// Whether files written in the old schema would be indexed under the wrong names or types.
  bool outdates_plans() const { return outdates_plans_; }

  /// No log may be left that gives a name another meaning.
  Result<bool> NeedsCompaction() const {
    const TableConfig& config = target_.config();
    if (!frees_names_ || config.type != TableType::kMergeOnRead ||
        !config.version.reads_logs_by_column_name())
      return false;
    PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot_.LatestSlices());
    return std::ranges::any_of(slices, [](const FileSlice& slice) { return !slice.logs.empty(); });
  }

  Status Plan(const std::vector<ColumnChange>& changes) {
    PARKA_ASSIGN(before_, SchemaForReading(snapshot_));
    if (!before_) return Invalid("the table has no columns yet");
    PARKA_ASSIGN(indexes_, IndexCatalog::Load(target_.storage()));
    auto history = std::make_shared<SchemaHistory>();
    if (before_->history) {
      *history = *before_->history;
    } else {
      history->current = SchemaVersion().Following(*before_->stored_avro);
      history->current.id = 0;
      history->versions[0] = history->current;
    }

    AvroSchemaPtr record = before_->avro;
    bool needs_history = false;
    for (const ColumnChange& change : changes) {
      PARKA_ASSIGN(const ChangedRecord changed, ApplyColumnChange(record, change));
      PARKA_TRY(CheckIsFree(change, changed));
      frees_names_ |= changed.renames || changed.drops;
      if (changed.renames) {
        PARKA_TRY(CheckNestedNameIsNew(change, *history));
        RenameNumbered(history->current.record, change.path, change.new_name);
        history->current.id = SchemaVersion::kUncommitted;
      }
      // Through the text, so that no schema is committed that could not be read back.
      PARKA_ASSIGN(record, ParseAvroSchema(ToJson(*changed.record)));
      PARKA_ASSIGN(schema_, SchemaOfTable(target_.config(), record, history));
      *history = *schema_->history;
      if (changed.retypes) retyped_.push_back(TopNameAfter(change));
      needs_history |= changed.needs_history();
      outdates_plans_ |= changed.renames || changed.drops || changed.retypes ||
                         (before_->history && change.kind == ColumnChange::Kind::kAdd);
    }
    if (before_->history) return CheckCanRecord(*before_, *schema_);
    if (!needs_history) return SchemaOfTable(target_.config(), record, nullptr).Value(&schema_);
    if (target_.settings.Has(kSchemaOnRead) && !target_.settings.Bool(kSchemaOnRead)) {
      return Invalid("this change needs schema-on-read, which {}=false turns off", kSchemaOnRead);
    }
    return history->versions[0].CheckTypesSince({}) & history->current.CheckTypesSince({});
  }

  // Hudi takes the new type on trust, and then fails every read of a value that does not fit it.
  Status CheckValuesConvert() const {
    if (retyped_.empty()) return Status::OK();
    const bool merges = target_.config().type == TableType::kMergeOnRead;
    PARKA_ASSIGN(
        const auto context,
        SliceContext::Make(snapshot_, schema_, merges ? target_.merge : MergeSpec(), retyped_));
    PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot_.LatestSlices());
    const Status status =
        target_.runtime().RunStage("checking values", slices.size(), [&](size_t i) {
          PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context, slices[i]));
          return reader->ReadAll([&](const BatchPtr& rows) {
            if (rows->ValidateFull().ok()) return Status::OK();
            return Invalid("column {} holds bytes that are not UTF-8", retyped_[0]);
          });
        });
    if (!Is(status, ErrorKind::kCorrupt) && !Is(status, ErrorKind::kInvalid)) return status;
    // The reader takes such a value for damage to its file.
    const std::string& reason = status.message();
    const size_t column = reason.find(": column ");
    if (column == std::string::npos) return status;
    return Invalid("a stored value cannot take the new type{}{}", reason.substr(column),
                   merges ? "; a value that has been replaced counts until `parka compact`" : "");
  }

 private:
  static std::string TopNameAfter(const ColumnChange& change) {
    return change.path.size() == 1 && !change.new_name.empty() ? change.new_name : change.path[0];
  }

  Status CheckNestedNameIsNew(const ColumnChange& change, const SchemaHistory& history) const {
    if (change.path.size() == 1 || !target_.config().version.confuses_nested_names())
      return Status::OK();
    const NumberedColumn* renamed = history.current.record.At(change.path);
    std::vector<std::string> path = change.path;
    path.back() = change.new_name;
    for (const auto& [id, version] : history.versions) {
      const NumberedColumn* earlier = version.record.At(path);
      if (earlier == nullptr || renamed == nullptr || earlier->id == renamed->id) continue;
      return Invalid(
          "{} was another field's name, and Hudi before 1.1 would bring that field's values back; "
          "choose a new name, or run `parka upgrade --to 9` first",
          fmt::join(path, "."));
    }
    return Status::OK();
  }

  // The table's properties and indexes know columns by name.
  Status CheckIsFree(const ColumnChange& change, const ChangedRecord& changed) const {
    if (!changed.renames && !changed.drops && !changed.retypes) return Status::OK();
    const TableConfig& config = target_.config();
    std::vector<std::string> paths = {change.dotted()};
    if (changed.renames) {
      paths.push_back(paths[0].substr(0, paths[0].size() - change.path.back().size()) +
                      change.new_name);
    }
    const auto touches = [&](const std::string& field) {
      return std::ranges::any_of(paths, [&](const auto& path) { return IsWithin(field, path); });
    };
    const std::pair<const char*, std::vector<std::string>> roles[] = {
        {"is part of the record key", config.keys.key_fields},
        {"is a partition field", PartitionFieldNames(config.keys)},
        {"is an ordering field", config.ordering_fields},
        {"is an ordering field", target_.merge.ordering_fields},
        {"marks deletes", {"_hoodie_is_deleted", target_.merge.delete_field}}};
    for (const auto& [role, fields] : roles) {
      if (const auto field = std::ranges::find_if(fields, touches); field != fields.end()) {
        return Invalid("{} {}, so it cannot be renamed, dropped or retyped", *field, role);
      }
    }
    for (const std::string& index : indexes_.All()) {
      if (index == kColumnStatsIndex || index == kPartitionStatsIndex ||
          std::ranges::none_of(indexes_.DefinitionOf(index).columns, touches)) {
        continue;
      }
      return Invalid("{0} is built on {1}; drop it first, with `parka index {2} --drop {0}`", index,
                     paths[0], target_.storage().root());
    }
    return Status::OK();
  }

  const TableState& target_;
  const Snapshot& snapshot_;
  IndexCatalog indexes_;
  TableSchemaPtr before_;
  TableSchemaPtr schema_;
  /// Top-level columns.
  std::vector<std::string> retyped_;
  bool outdates_plans_ = false;
  bool frees_names_ = false;
};

Status CommitSchema(LockPtr& locked, const TableSchemaPtr& schema, const WriteRequest& request) {
  PARKA_ASSIGN(const auto transaction, Transaction::BeginPlainWrite(*locked));
  CommitMetadata metadata{.operation = std::string(kAlterSchemaOperation)};
  PARKA_TRY(transaction->Start(metadata));
  RecordSchema(schema, transaction->instant().requested, metadata);
  PARKA_TRY(locked->Reload());
  PARKA_ASSIGN(const SnapshotPtr now, locked->TakeSnapshot());
  PARKA_TRY(NoteRequest(*now, request, metadata.extra));
  return transaction->Commit(locked, metadata).status();
}

Status FinishPlan(const TableState& target, const PendingService& service) {
  ServiceResult ignored{std::string(ActionName(service.kind))};
  if (service.kind != Action::kLogCompaction) {
    PARKA_ASSIGN(
        const bool done,
        ExecutePlan(target, service.kind == Action::kCompaction ? kCompaction : kClustering,
                    service.instant.requested, /*spares_unseen=*/true, ignored));
    if (done) return Status::OK();
  }
  return Conflict(
      "{} {} is under way, and writes the columns as they are now; let it finish, or finish it "
      "with `parka compact` or `parka cluster` and --execute-only",
      ignored.service, service.instant.requested);
}

}  // namespace

// The lock is held from the request to the commit, so that no instant falls between the two.
Status ChangeColumns(const TableState& target, const std::vector<ColumnChange>& changes,
                     const WriteRequest& request) {
  constexpr int kMaxCompactions = 3;
  for (int compactions = 0;;) {
    PARKA_ASSIGN(LockPtr locked, LockAndRollBack(target));
    PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
    PARKA_TRY(CheckWritable(*snapshot));
    PARKA_ASSIGN(const std::string repeat_of, FindCommitOfRun(*snapshot, request));
    if (!repeat_of.empty()) return Status::OK();
    SchemaChange change(target, *snapshot);
    PARKA_TRY(change.Plan(changes));
    if (change.changes_nothing()) return Status::OK();
    if (change.outdates_plans() && !snapshot->pending_services().empty()) {
      locked.reset();
      PARKA_TRY(FinishPlan(target, snapshot->pending_services().front()));
      continue;
    }
    PARKA_ASSIGN(const bool has_logs, change.NeedsCompaction());
    if (has_logs) {
      if (++compactions > kMaxCompactions) {
        return Conflict("the table must be compacted first, and still has logs");
      }
      locked.reset();
      TableState everything = target;
      everything.settings.Set("hoodie.compaction.strategy", "UnBoundedCompactionStrategy");
      PARKA_TRY(RunRewriteService(everything, kCompaction, ServiceStep::kRun));
      continue;
    }
    PARKA_TRY(change.CheckValuesConvert());
    PARKA_TRY(CommitSchema(locked, change.schema(), request));
    if (change.starts_history()) {
      target.runtime().Warn(fmt::format(
          "the table now uses schema-on-read: every Spark job that reads or writes it must set "
          "{}=true, or it will match columns by their old names",
          kSchemaOnRead));
    }
    return Status::OK();
  }
}

}  // namespace parka
