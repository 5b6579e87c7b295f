#include "engine/due_syncs.h"

#include "catalog/sync_settings.h"
#include "engine/table_handle.h"

namespace parka {

Status TableHandle::Sync(const SyncRequest& request) const {
  if (!may_sync_) return Status::OK();
  const auto due = due_.lock();
  if (!due) return SyncNow(request);
  due->Add(shared_from_this(), request);
  return Status::OK();
}

Status TableHandle::SyncNow(const SyncRequest& request) const {
  if (!may_sync_) return Status::OK();
  const auto target = GuardedResult([&] { return Load(); });
  if (Is(target.status(), ErrorKind::kNotFound)) return Status::OK();
  const Status status = target.ok() ? SyncCatalogs(*target, request).status() : target.status();
  if (status.ok()) return status;
  const Status failed = SyncFailed(
      "{} stands, but the catalog is behind until the next commit or `parka sync`: {}",
      request.commit.empty() ? "what was written" : "commit " + request.commit, status.message());
  if (!target.ok() || !target->settings.Bool(kSyncForgives)) return failed;
  runtime_->Warn(failed.message());
  return Status::OK();
}

void DueSyncs::Add(const std::shared_ptr<const TableHandle>& table, const SyncRequest& request) {
  auto& [handle, due] = due_[table->storage()->root()];
  handle = table;
  // Only one commit is looked for among the archived.
  due.full |= request.full || (pause_ms_ > 0 && !request.commit.empty());
  if (!request.commit.empty()) due.commit = request.commit;
}

Status DueSyncs::Run() {
  Status status;
  std::erase_if(due_, [&](const auto& due) {
    const Status synced = due.second.first->SyncNow(due.second.second);
    status &= synced;
    return synced.ok();
  });
  return status;
}

void DueSyncs::RunOrWarn(const Runtime& runtime) {
  constexpr int64_t kShortestPauseMs = 1'000;
  constexpr int64_t kLongestPauseMs = 300'000;
  if (runtime.host->NowMs() < resume_ms_) return;
  const int64_t start = runtime.host->NowMs();
  const Status status = Run();
  // A catalog that hangs must not take up most of the loop's time.
  const int64_t now = runtime.host->NowMs();
  pause_ms_ = status.ok() ? 0
                          : std::clamp(std::max(2 * pause_ms_, 4 * (now - start)), kShortestPauseMs,
                                       kLongestPauseMs);
  resume_ms_ = now + pause_ms_;
  if (!status.ok()) runtime.Warn(status.message());
}

}  // namespace parka
