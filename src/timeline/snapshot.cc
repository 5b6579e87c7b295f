#include "timeline/snapshot.h"

#include <algorithm>
#include <ranges>

#include "timeline/committed_schema.h"
#include "timeline/lost_commits.h"

namespace parka {

Result<SnapshotPtr> Snapshot::Latest(const MetaClientPtr& meta) {
  PARKA_ASSIGN(Timeline timeline, meta->LoadTimeline([&](const Timeline& listed) {
    std::ignore = meta->Commits(listed.CompletedWrites());
  }));
  PARKA_TRY(CheckNoCommitIsLost(*meta, timeline));
  return Load(meta, std::move(timeline));
}

SnapshotPtr Snapshot::Seeing(MetaClientPtr meta, Visibility visibility) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->meta_ = std::move(meta);
  snapshot->visibility_ = std::move(visibility);
  return snapshot;
}

Result<SnapshotPtr> Snapshot::Load(MetaClientPtr meta, Timeline timeline,
                                   const SnapshotBound& bound) {
  auto snapshot = std::make_shared<Snapshot>();
  snapshot->meta_ = std::move(meta);
  snapshot->timeline_ = std::move(timeline);
  PARKA_TRY(snapshot->ApplyBound(bound));
  PARKA_ASSIGN(snapshot->commits_, snapshot->meta_->Commits(snapshot->writes_));
  for (size_t i = 0; i < snapshot->writes_.size(); ++i) {
    PARKA_TRY(CheckPredecessors(*snapshot->meta_, snapshot->timeline_, *snapshot->commits_[i]));
    for (const FileGroupId& group : snapshot->commits_[i]->replaced) {
      snapshot->replaced_.emplace(group, &snapshot->writes_[i]);
    }
    std::vector<const WriteStat*>* own = nullptr;
    for (const WriteStat& stat : snapshot->commits_[i]->stats) {
      if (stat.path.empty()) continue;
      if (own == nullptr || own->back()->group.partition != stat.group.partition) {
        own = &snapshot->stats_of_partition_[stat.group.partition];
      }
      own->push_back(&stat);
    }
  }
  PARKA_ASSIGN(snapshot->pending_services_, snapshot->meta_->PendingServices(snapshot->timeline_));
  for (const PendingService& service : snapshot->pending_services_) {
    if (service.kind == Action::kLogCompaction) continue;
    for (const PlannedSlice& slice : service.slices) {
      snapshot->service_of_group_[slice.group] = &service;
    }
  }
  snapshot->TakeStamps();
  return snapshot;
}

void Snapshot::TakeStamps() {
  const Instant* first = timeline_.Find(timeline_.first_write());
  if (first == nullptr) return;
  // Archival changes the first write, and may take away writes that this process never saw.
  table_stamp_ = Mixed(first->stamp, visibility_.archived_before);
  for (const auto& [key, value] : meta_->config().properties) {
    table_stamp_ = Mixed(Mixed(table_stamp_, key), value);
  }
  for (const Instant& instant : timeline_.instants()) {
    const bool undoes = instant.action == Action::kRollback || instant.action == Action::kRestore;
    // Such a write can complete and be archived, and leave the same first write.
    const bool precedes = instant.is_write() && instant.requested < first->requested;
    // A clean spares the latest slices, so it matters only to a snapshot of the past.
    const bool shortens_past = instant.action == Action::kClean && !past_time_.empty();
    if (undoes || precedes || shortens_past) table_stamp_ = Mixed(table_stamp_, instant.stamp);
    if (instant.is_write() && instant.is_completed()) {
      stamp_ = Mixed(Mixed(stamp_, instant.stamp), visibility_.Sees(instant.requested) ? 1 : 0);
    }
  }
  // A bound can also fall among the archived writes.
  for (const std::string& time : visibility_.hidden) {
    if (time < first->requested) table_stamp_ = Mixed(table_stamp_, time);
  }
  stamp_ = Mixed(stamp_, table_stamp_);
  for (size_t i = 0; i < writes_.size(); ++i) {
    const std::string* last = nullptr;
    const auto touch = [&](const FileGroupId& group) {
      if (last != nullptr && *last == group.partition) return;
      last = &group.partition;
      Stamp& stamp = partition_stamps_[group.partition];
      stamp = Mixed(stamp, writes_[i].stamp);
    };
    for (const WriteStat& stat : commits_[i]->stats) touch(stat.group);
    for (const FileGroupId& group : commits_[i]->replaced) touch(group);
  }
}

Stamp Snapshot::StampOf(const std::string& partition) const {
  const auto own = partition_stamps_.find(partition);
  return own == partition_stamps_.end() ? table_stamp_ : Mixed(table_stamp_, own->second);
}

Status Snapshot::ApplyBound(const SnapshotBound& bound) {
  // An unfinished restore has taken effect, so that no reader meets its intermediate states.
  std::set<std::string> undone;
  for (const Instant& restore : timeline_.Of(Action::kRestore)) {
    if (restore.is_completed()) continue;
    PARKA_ASSIGN(const RestorePlan plan,
                 meta_->Read(restore, State::kRequested, DecodeRestorePlan));
    undone.insert(plan.writes.begin(), plan.writes.end());
  }
  const auto within = [&](const Instant& write) {
    return !undone.contains(write.requested) &&
           (bound.requested.empty() || write.requested <= bound.requested) &&
           (bound.completed.empty() || write.completed <= bound.completed);
  };
  bool cut = false;
  for (const Instant& instant : timeline_.instants()) {
    if (!instant.is_write()) continue;
    if (instant.is_completed() && within(instant)) {
      visibility_.visible.insert(instant.requested);
      writes_.push_back(instant);
    } else {
      visibility_.hidden.insert(instant.requested);
      cut |= instant.is_completed() && !undone.contains(instant.requested);
    }
  }
  if (!bound.assumed.empty()) {
    visibility_.hidden.erase(bound.assumed);
    visibility_.visible.insert(bound.assumed);
  }
  visibility_.archived_before = timeline_.first_write();
  if (!cut) return Status::OK();

  std::string last_seen = writes_.empty() ? "" : writes_.back().requested;
  if (writes_.empty() || !bound.completed.empty()) {
    PARKA_ASSIGN(const auto* history, History());
    for (const Instant& instant : *history) {
      if (!instant.is_write()) continue;
      if (within(instant)) {
        last_seen = std::max(last_seen, instant.requested);
      } else {
        visibility_.hidden.insert(instant.requested);
      }
    }
  }
  if (last_seen < visibility_.archived_before) {
    visibility_.archived_before = last_seen.empty() ? "" : NextInstantTime(last_seen);
  }
  past_time_ = last_seen;
  return last_seen.empty() ? Status::OK() : CheckNotCleaned(last_seen);
}

Status Snapshot::CheckNotCleaned(const std::string& time) const {
  const std::vector<Instant> savepoints = timeline_.Of(Action::kSavepoint);
  if (std::ranges::count(savepoints, time, &Instant::requested) > 0) return Status::OK();
  std::vector<Instant> cleans = timeline_.Of(Action::kClean);
  for (const Instant& clean : std::views::reverse(cleans)) {
    if (clean.requested < time) break;
    PARKA_ASSIGN(const CleanPlan plan, meta_->ReadClean(clean));
    if (time < plan.earliest_retained) {
      return Invalid("the table as of {} has been cleaned away; the earliest time left is {}", time,
                     plan.earliest_retained);
    }
  }
  // ListIntact knows what the active cleans deleted, but not the archived ones.
  if (time >= timeline_.first_write()) return Status::OK();
  PARKA_ASSIGN(const auto* history, History());
  for (const Instant& old : *history) {
    if (old.action != Action::kClean || old.requested < time) continue;
    return Invalid("the table as of {} may have been cleaned away; the earliest safe time is {}",
                   time, timeline_.first_write());
  }
  return Status::OK();
}

Result<const std::vector<Instant>*> Snapshot::History() const {
  const std::lock_guard lock(history_mutex_);
  if (!history_) {
    PARKA_ASSIGN(history_, meta_->History(timeline_));
  }
  return history_.get();
}

Result<TableSchemaPtr> Snapshot::Schema() const {
  // A caller's settings can name the partition fields, which decide the order of the columns.
  Stamp stamp = stamp_;
  for (const std::string& name : PartitionFieldNames(meta_->config().keys)) {
    if (stamp != kNoStamp) stamp = Mixed(stamp, name);
  }
  if (auto known = meta_->Recall<TableSchema>("schema", stamp)) return known;
  PARKA_ASSIGN(TableSchemaPtr schema, SchemaBefore(""));
  constexpr int64_t kBytesPerCharacter = 20;
  if (schema) {
    const int64_t versions = 1 + (schema->history ? std::ssize(schema->history->versions) : 0);
    meta_->Remember("schema", stamp, schema,
                    std::ssize(schema->json) * versions * kBytesPerCharacter);
  }
  return schema;
}

Result<TableSchemaPtr> Snapshot::SchemaOfService(const std::string& instant) const {
  PARKA_ASSIGN(TableSchemaPtr latest, Schema());
  return latest && latest->history ? SchemaBefore(instant) : latest;
}

Result<TableSchemaPtr> Snapshot::SchemaBefore(const std::string& end) const {
  const auto counts = [&](const Instant& write) { return end.empty() || write.requested < end; };
  const auto has_schema = [](const CommitMetadata& commit) {
    return commit.changes_rows() && Lookup(commit.extra, "schema").starts_with('{');
  };
  CommitMetadataPtr source;
  const Instant* writer = nullptr;
  for (size_t i = 0; i < writes_.size(); ++i) {
    const bool later = writer == nullptr || !meta_->config().version.has_completion_times() ||
                       writes_[i].completed >= writer->completed;
    if (later && counts(writes_[i]) && has_schema(*commits_[i])) {
      source = commits_[i];
      writer = &writes_[i];
    }
  }
  if (!source && !visibility_.archived_before.empty()) {
    PARKA_ASSIGN(const auto* history, History());
    for (const Instant& instant : std::views::reverse(*history)) {
      if (!instant.is_write() || !visibility_.Sees(instant.requested) || !counts(instant)) continue;
      PARKA_ASSIGN(const CommitMetadataPtr commit, meta_->Commit(instant));
      if (!has_schema(*commit)) continue;
      source = commit;
      writer = &instant;
      break;
    }
  }
  const auto read = [&]() -> Result<TableSchemaPtr> {
    if (source) return SchemaOfCommit(*this, writer->requested, *source);
    const std::string json = meta_->config().Get("hoodie.table.create.schema");
    if (json.empty()) return TableSchemaPtr();
    PARKA_ASSIGN(const AvroSchemaPtr record, ParseAvroSchema(json));
    return SchemaOfTable(meta_->config(), record, nullptr);
  };
  auto schema = read();
  PARKA_TRY(Annotate(schema.status(), "the schema of " + meta_->storage().root()));
  return schema;
}

const Instant* Snapshot::ReplacedBy(const FileGroupId& group) const {
  const auto found = replaced_.find(group);
  return found == replaced_.end() ? nullptr : found->second;
}

}  // namespace parka
