#include "timeline/meta_client.h"

#include <set>

#include "storage/parallel_io.h"
#include "timeline/history.h"

namespace parka {
namespace {

// These sort by time, so that those of archived instants can be dropped as a range.
std::string ActiveName(std::string_view file) { return fmt::format("instant/{}", file); }

std::string NameOfCommit(const Instant& write) {
  return write.archived ? "archived/" + write.requested : ActiveName(write.requested + ".commit");
}

// The cache needs only rough sizes. A path, or a file id with its partition, takes about this.
constexpr int64_t kBytesPerName = 160;

int64_t BytesOfCommit(const CommitMetadata& commit) {
  int64_t bytes = std::ssize(commit.replaced) * kBytesPerName;
  for (const WriteStat& stat : commit.stats) {
    bytes += int64_t{sizeof(stat)} + ((2 + std::ssize(stat.log_files)) * kBytesPerName);
  }
  for (const auto& [key, value] : commit.extra) bytes += std::ssize(value);
  return bytes;
}

}  // namespace

std::string MetaClient::CacheName(std::string_view name) const {
  return fmt::format("{}\n{}", storage_->root(), name);
}

void MetaClient::Remember(std::string_view name, Stamp stamp, Cache::Value value,
                          int64_t bytes) const {
  if (stamp == kNoStamp) return;
  runtime_->cache->Keep(CacheName(name), stamp, std::move(value), bytes,
                        runtime_->memory->cache_bytes());
}

Result<Timeline> MetaClient::LoadTimeline(const Timeline::Prefetch& prefetch) const {
  PARKA_ASSIGN(Timeline timeline, Timeline::Load(*storage_, config_, prefetch));
  if (!timeline.instants().empty()) {
    runtime_->cache->Drop(CacheName(ActiveName("")),
                          CacheName(ActiveName(timeline.instants()[0].requested)));
  }
  return timeline;
}

std::string MetaClient::PathOf(const Instant& instant, State state) const {
  return JoinPath(config_.timeline_folder, instant.FileName(state));
}

Result<CommitMetadataPtr> MetaClient::Commit(const Instant& write) const {
  const auto load = [&]() -> Result<CommitMetadata> {
    if (!write.archived) {
      auto active = Read(write, State::kCompleted, [](std::string_view content) {
        // Taken for a commit of nothing, it would bring back replaced rows and an older schema.
        return content.empty() ? Corrupt("it is empty") : DecodeCommitMetadata(content);
      });
      if (!Is(active.status(), ErrorKind::kNotFound)) return active;
    }
    PARKA_ASSIGN(const std::string content,
                 ReadArchivedContent(*storage_, config_, write.requested));
    return InFile(DecodeCommitMetadata(content), storage_->PathOf(config_.history_folder));
  };
  return Cached<CommitMetadata>(NameOfCommit(write), write.stamp, load, BytesOfCommit);
}

Result<std::vector<CommitMetadataPtr>> MetaClient::Commits(
    const std::vector<Instant>& writes) const {
  std::vector<CommitMetadataPtr> commits(writes.size());
  std::vector<size_t> unread;
  for (size_t i = 0; i < writes.size(); ++i) {
    commits[i] = Recall<CommitMetadata>(NameOfCommit(writes[i]), writes[i].stamp);
    if (!commits[i]) unread.push_back(i);
  }
  const auto read = [&](size_t i) { return Commit(writes[unread[i]]).Value(&commits[unread[i]]); };
  PARKA_TRY(storage_->traits().has_slow_requests ? RunWaiting(unread.size(), read)
                                                 : runtime_->executor->Run(unread.size(), read));
  return commits;
}

Result<std::shared_ptr<const std::vector<Instant>>> MetaClient::History(
    const Timeline& timeline) const {
  // Archival takes the oldest instants of an action, though it can pass savepointed writes by.
  const Instant* first = timeline.Find(timeline.first_write());
  Stamp stamp = first ? first->stamp : kNoStamp;
  std::set<Action> seen;
  for (const Instant& instant : timeline.instants()) {
    if (first && instant.is_completed() && seen.insert(instant.action).second) {
      stamp = Mixed(stamp, instant.stamp);
    }
  }
  const auto load = [&]() -> Result<std::vector<Instant>> {
    PARKA_ASSIGN(std::vector<Instant> history, LoadHistory(*storage_, config_));
    for (Instant& instant : history) instant.stamp = stamp;
    return history;
  };
  return Cached<std::vector<Instant>>("history", stamp, load, [](const auto& history) {
    return std::ssize(history) * kBytesPerName;
  });
}

Result<CleanPlan> MetaClient::ReadClean(const Instant& clean) const {
  if (!clean.is_completed()) return Read(clean, State::kRequested, DecodeClean);
  const auto size = [](const CleanPlan& plan) {
    int64_t names = 0;
    for (const auto& [partition, files] : plan.files) names += 1 + std::ssize(files);
    return names * kBytesPerName;
  };
  PARKA_ASSIGN(const auto plan,
               Cached<CleanPlan>(
                   ActiveName(clean.requested + ".clean"), clean.stamp,
                   [&] { return Read(clean, State::kCompleted, DecodeClean); }, size));
  return *plan;
}

Result<std::optional<PendingService>> MetaClient::ReadService(const Instant& instant) const {
  const bool compacts =
      instant.action == Action::kCompaction || instant.action == Action::kLogCompaction;
  if (!compacts && CompletedAction(instant.action) != Action::kReplaceCommit) return std::nullopt;
  using Plan = std::optional<std::vector<PlannedSlice>>;
  const auto plan = Cached<Plan>(
      ActiveName(instant.requested + ".plan"), instant.stamp,
      [&]() -> Result<Plan> {
        if (compacts) return Read(instant, State::kRequested, DecodeCompactionSlices);
        return Read(instant, State::kRequested, DecodeClusteringSlices);
      },
      [](const Plan& slices) { return slices ? std::ssize(*slices) * 8 * kBytesPerName : 0; });
  // It was just abandoned, or completed and archived.
  if (Is(plan.status(), ErrorKind::kNotFound)) return std::nullopt;
  PARKA_TRY(plan.status());
  const Plan& slices = **plan;
  if (!slices) return std::nullopt;
  return PendingService{instant, compacts ? instant.action : Action::kClustering, *slices};
}

Result<std::vector<PendingService>> MetaClient::PendingServices(const Timeline& timeline) const {
  std::vector<PendingService> services;
  for (const Instant& instant : timeline.Pending()) {
    PARKA_ASSIGN(std::optional<PendingService> service, ReadService(instant));
    if (service) services.push_back(*std::move(service));
  }
  return services;
}

Status MetaClient::Publish(const Instant& instant, std::string_view content) const {
  // An empty request promises nothing, and is durable once its folder is synced for the next file.
  const bool is_bare = instant.state == State::kRequested && content.empty();
  return storage_
      ->PutIfAbsent(PathOf(instant, instant.state), content,
                    is_bare ? Durability::kUnsynced : Durability::kSynced)
      .status();
}

}  // namespace parka
