// Telling what one instant did, from what its files hold.

#include <arrow/api.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "engine/table_handle.h"
#include "parka/table.h"
#include "scan/table_scan.h"
#include "timeline/committed_schema.h"
#include "timeline/history.h"
#include "timeline/model.h"
#include "txn/job_runs.h"
#include "types/field_path.h"

namespace parka {
namespace {

std::string CountOf(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

// The types of columns and struct fields, by dotted path.
using TypesByPath = std::vector<std::pair<std::string, FieldPtr>>;

void AddPathsOf(const arrow::FieldVector& fields, const std::string& parent, TypesByPath& paths) {
  for (const FieldPtr& field : fields) {
    const std::string path = ChildPath(parent, field->name());
    paths.emplace_back(path, field);
    if (field->type()->id() == arrow::Type::STRUCT)
      AddPathsOf(field->type()->fields(), path, paths);
  }
}

std::string_view ParentOfField(std::string_view path) {
  const size_t dot = path.rfind('.');
  return path.substr(0, dot == path.npos ? 0 : dot);
}

void CompareFields(const std::string& path, const arrow::Field& old, const arrow::Field& now,
                   std::vector<std::string>& changes) {
  const bool are_structs =
      old.type()->id() == arrow::Type::STRUCT && now.type()->id() == arrow::Type::STRUCT;
  if (!are_structs && !old.type()->Equals(*now.type())) {
    changes.push_back(fmt::format("changes column {} from {} to {}", path, old.type()->ToString(),
                                  now.type()->ToString()));
  }
  if (old.nullable() != now.nullable())
    changes.push_back(
        fmt::format("makes column {} {}", path, now.nullable() ? "nullable" : "not null"));
}

std::vector<std::string> SchemaChanges(const TableSchema& before, const TableSchema& after,
                                       const std::string& instant) {
  // Under schema-on-read, columns have numbers, which tell a rename from a drop and an addition.
  const SchemaVersion* numbered = nullptr;
  if (after.history && after.history->current.id == ParseInt(instant)) {
    const auto own = after.history->versions.find(after.history->current.id);
    if (own != after.history->versions.begin()) numbered = &std::prev(own)->second;
  }
  TypesByPath old_paths;
  TypesByPath paths;
  AddPathsOf(before.arrow->fields(), "", old_paths);
  AddPathsOf(after.arrow->fields(), "", paths);
  std::vector<std::string> changes;
  std::set<std::string, std::less<>> kept = {""};
  std::set<std::string, std::less<>> dropped;
  std::vector<int64_t> places;
  for (const auto& [old_path, old] : old_paths) {
    const std::string path =
        numbered ? after.history->current.PathOf(*numbered, old_path).value_or("") : old_path;
    const auto now = std::ranges::find(paths, path, &TypesByPath::value_type::first);
    if (now == paths.end()) {
      if (!dropped.contains(ParentOfField(old_path))) changes.push_back("drops column " + old_path);
      dropped.insert(old_path);
      continue;
    }
    kept.insert(path);
    places.push_back(now - paths.begin());
    if (old->name() != now->second->name())
      changes.push_back(fmt::format("renames column {} to {}", old_path, path));
    CompareFields(path, *old, *now->second, changes);
  }
  for (const auto& [path, field] : paths) {
    if (!kept.contains(path) && kept.contains(ParentOfField(path)))
      changes.push_back("adds column " + path);
  }
  if (!std::ranges::is_sorted(places)) changes.emplace_back("reorders columns");
  return changes;
}

std::string WriterOf(const StringMap& entries) {
  if (entries.contains("parka.writer")) return Lookup(entries, "parka.writer");
  if (entries.contains("hudi.version")) return "Hudi " + Lookup(entries, "hudi.version");
  const auto own = entries.lower_bound("parka.");
  if (own != entries.end() && own->first.starts_with("parka.")) return "parka";
  return "Hudi, or an earlier release of parka";
}

void DescribeSource(const StringMap& entries, CommitInfo& info) {
  for (const char* key : {"deltastreamer.checkpoint.key", "streamer.checkpoint.key.v2"}) {
    if (!Lookup(entries, key).empty()) info.position = Lookup(entries, key);
  }
  const Json all = Json::parse(Lookup(entries, "parka.sources"), nullptr, false);
  const Json& sources = Child(all, "sources");
  const auto latest = static_cast<size_t>(NumberOf(all, "latest"));
  if (sources.is_array() && latest < sources.size()) info.source = TextOf(sources[latest], "name");
}

class CommitDescriber {
 public:
  CommitDescriber(const TableState& target, SnapshotPtr snapshot)
      : target_(target), meta_(*target.meta), snapshot_(std::move(snapshot)) {}

  Result<CommitInfo> Run(const std::string& wanted) {
    PARKA_ASSIGN(instant_, Find(wanted));
    const Action action =
        instant_.is_completed() ? CompletedAction(instant_.action) : instant_.action;
    info_ = {instant_.requested, instant_.completed, std::string(ActionName(action)),
             std::string(StateName(instant_.state)), instant_.archived};
    PARKA_TRY(!instant_.is_write()      ? DescribeService()
              : instant_.is_completed() ? DescribeWrite()
                                        : DescribePending());
    const std::vector<Instant> savepoints = snapshot_->timeline().Of(Action::kSavepoint);
    if (std::ranges::count(savepoints, instant_.requested, &Instant::requested) > 0)
      info_.details.emplace_back("has a savepoint");
    return std::move(info_);
  }

 private:
  Result<Instant> Find(const std::string& wanted) const {
    for (size_t i = snapshot_->writes().size(); wanted == "latest" && i-- > 0;) {
      if (snapshot_->commits()[i]->changes_rows()) return snapshot_->writes()[i];
    }
    if (const Instant* active = snapshot_->timeline().Find(wanted)) return *active;
    PARKA_ASSIGN(const auto* history, snapshot_->History());
    for (const auto time : {&Instant::requested, &Instant::completed}) {
      for (const auto* instants : {&snapshot_->timeline().instants(), history}) {
        const auto found = std::ranges::find(*instants, wanted, time);
        if (!wanted.empty() && found != instants->end()) return *found;
      }
    }
    if (wanted == "latest") return NotFound("{} has no commit yet", target_.storage().root());
    return NotFound("{} has no instant '{}'; `parka timeline --archived` lists them",
                    target_.storage().root(), wanted);
  }

  const std::string& TimeOf(const Instant& write) const {
    return target_.config().version.has_completion_times() ? write.completed : write.requested;
  }

  // The writes that took effect before the instant, newest first, until `visit` has had enough.
  Status VisitEarlier(const std::function<bool(const Instant&, const CommitMetadata&)>& visit) {
    for (const bool is_archived : {false, true}) {
      PARKA_ASSIGN(const auto* all, is_archived ? snapshot_->History() : &snapshot_->writes());
      std::vector<Instant> writes = *all;
      std::erase_if(writes, [&](const Instant& write) {
        return !write.is_write() || TimeOf(write) >= TimeOf(instant_);
      });
      std::ranges::sort(writes, {}, [&](const Instant& write) { return TimeOf(write); });
      for (const Instant& write : std::views::reverse(writes)) {
        PARKA_ASSIGN(const CommitMetadataPtr commit, meta_.Commit(write));
        if (visit(write, *commit)) return Status::OK();
      }
    }
    return Status::OK();
  }

  Status DescribeWrite() {
    PARKA_ASSIGN(const CommitMetadataPtr commit, meta_.Commit(instant_));
    const StringMap& entries = commit->extra;
    info_.operation = entries.contains(kOwnOperationKey)   ? Lookup(entries, kOwnOperationKey)
                      : entries.contains("parka.settings") ? "config"
                                                           : ToLower(commit->operation);
    info_.writer = WriterOf(entries);
    info_.file_groups_replaced = std::ssize(commit->replaced);
    for (const WriteStat& stat : commit->stats) {
      if (!stat.path.empty()) ++info_.files_written;
      info_.bytes_written += stat.write_bytes;
    }
    if (!commit->changes_rows()) return Status::OK();
    info_.statement = Lookup(entries, kStatementKey);
    PARKA_ASSIGN(const auto run, RunOfCommit(instant_.requested, *commit));
    if (run) {
      info_.job = run->job;
      info_.run = run->run;
      info_.watermark = run->watermark;
    }
    DescribeSource(entries, info_);
    if (entries.contains(kRevertedToKey))
      info_.details.push_back("goes back to " + Lookup(entries, kRevertedToKey));
    PARKA_ASSIGN(info_.deleted, ReplacedRows({commit->replaced.begin(), commit->replaced.end()}));
    for (const WriteStat& stat : commit->stats) {
      info_.inserted += stat.inserts;
      info_.updated += stat.updates;
      if (info_.deleted) *info_.deleted += stat.deletes;
    }
    return DescribeSchema(*commit);
  }

  // A commit does not count the rows of the groups that it replaces. The commits that wrote them
  // tell, unless they have logs.
  Result<std::optional<int64_t>> ReplacedRows(const std::set<FileGroupId>& groups) {
    if (groups.empty()) return 0;
    if (target_.config().type == TableType::kMergeOnRead) {
      const Result<int64_t> read = CountRowsBefore(groups);
      if (read.ok()) return *read;
      if (Is(read.status(), ErrorKind::kIo)) return read.status();
      PARKA_TRY(target_.runtime().CheckStop());
    }
    std::set<FileGroupId> left = groups;
    std::optional<int64_t> rows = 0;
    PARKA_TRY(VisitEarlier([&](const Instant&, const CommitMetadata& commit) {
      for (const WriteStat& stat : commit.stats) {
        if (stat.path.empty() || !rows || left.erase(stat.group) == 0) continue;
        const bool is_whole = !stat.is_log() && commit.operation != "COMPACT";
        rows = is_whole ? std::optional(*rows + stat.writes) : std::nullopt;
      }
      return left.empty() || !rows;
    }));
    return left.empty() ? rows : std::nullopt;
  }

  Result<int64_t> CountRowsBefore(const std::set<FileGroupId>& groups) {
    SnapshotBound bound;
    std::string& time =
        target_.config().version.has_completion_times() ? bound.completed : bound.requested;
    PARKA_TRY(VisitEarlier([&](const Instant& write, const CommitMetadata&) {
      time = TimeOf(write);
      return true;
    }));
    PARKA_ASSIGN(const SnapshotPtr before,
                 Snapshot::Load(target_.meta, snapshot_->timeline(), bound));
    PARKA_ASSIGN(ScanPlan plan, PlanScan(target_, {before}, {}));
    std::erase_if(plan.slices, [&](const FileSlice& one) { return !groups.contains(one.group); });
    if (plan.slices.size() < groups.size()) return NotFound("a file group has been cleaned away");
    PARKA_ASSIGN(const SliceScanner scan,
                 MakeSliceScanner({before}, plan.schema, target_.merge,
                                  {.columns = {plan.schema->arrow->field(0)->name()}}));
    int64_t count = 0;
    const auto rows = scan(std::move(plan.slices));
    for (const Result<BatchPtr>& batch : *rows) {
      PARKA_TRY(batch.status());
      count += (*batch)->num_rows();
    }
    return count;
  }

  Status DescribeSchema(const CommitMetadata& commit) {
    const auto has_schema = [](const CommitMetadata& one) {
      return one.changes_rows() && Lookup(one.extra, "schema").starts_with('{');
    };
    if (!has_schema(commit)) return Status::OK();
    std::string json = target_.config().Get("hoodie.table.create.schema");
    PARKA_TRY(VisitEarlier([&](const Instant&, const CommitMetadata& earlier) {
      if (has_schema(earlier)) json = Lookup(earlier.extra, "schema");
      return has_schema(earlier);
    }));
    if (json.empty()) return Status::OK();
    PARKA_ASSIGN(const AvroSchemaPtr record, ParseAvroSchema(json));
    PARKA_ASSIGN(const TableSchemaPtr before, SchemaOfTable(target_.config(), record, nullptr));
    PARKA_ASSIGN(const TableSchemaPtr after,
                 SchemaOfCommit(*snapshot_, instant_.requested, commit));
    info_.schema_changes = SchemaChanges(*before, *after, instant_.requested);
    return Status::OK();
  }

  Status DescribePending() {
    PARKA_ASSIGN(const std::optional<PendingService> service, meta_.ReadService(instant_));
    if (!service) return Status::OK();
    info_.operation = ActionName(service->kind);
    info_.details.push_back("is to rewrite " + CountOf(std::ssize(service->slices), "file slice"));
    return Status::OK();
  }

  // From its result, or while it is pending, from its plan.
  Status DescribeService() {
    info_.operation = info_.action;
    const State state = instant_.is_completed() ? State::kCompleted : State::kRequested;
    const auto copy = [](std::string_view bytes) {
      return Result<std::string>(std::string(bytes));
    };
    PARKA_ASSIGN(const std::string content,
                 instant_.archived
                     ? ReadArchivedContent(target_.storage(), target_.config(), instant_.requested)
                     : meta_.Read(instant_, state, copy));
    // The archive of version 6 gives nothing of a clean.
    if (content.empty()) return Status::OK();
    const std::string path = target_.storage().PathOf(
        instant_.archived ? target_.config().history_folder : meta_.PathOf(instant_, state));
    if (instant_.action == Action::kClean) {
      PARKA_ASSIGN(const CleanPlan clean, InFile(DecodeClean(content), path));
      info_.details.push_back("deletes " + CountOf(std::ssize(PathsOf(clean.files)), "file"));
      if (!clean.earliest_retained.empty())
        info_.details.push_back("keeps the commits from " + clean.earliest_retained);
      return Status::OK();
    }
    PARKA_ASSIGN(const Json record, InFile(DecodeModel(content), path));
    Json undone = Json::array({Child(record, "instantToRollback")});
    for (const char* field : {"commitsRollback", "instantsToRollback"}) {
      for (const Json& one : Child(record, field)) undone.push_back(one);
    }
    for (const Json& one : undone) {
      const std::string time = one.is_string() ? one.get<std::string>() : TextOf(one, "commitTime");
      if (!time.empty()) info_.details.push_back("undoes " + time);
    }
    if (const int64_t files = NumberOf(record, "totalFilesDeleted"); files > 0)
      info_.details.push_back("deletes " + CountOf(files, "file"));
    return Status::OK();
  }

  const TableState& target_;
  const MetaClient& meta_;
  const SnapshotPtr snapshot_;
  Instant instant_;
  CommitInfo info_;
};

Result<CommitInfo> DescribeCommit(const TableState& target, const std::string& instant) {
  PARKA_ASSIGN(SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  return CommitDescriber(target, std::move(snapshot)).Run(instant);
}

}  // namespace

Result<CommitInfo> Table::Show(const std::string& instant) const {
  return handle_->Run(DescribeCommit, instant);
}

}  // namespace parka
