#include "timeline/plan_uris.h"

#include <ranges>

#include "base/text.h"
#include "storage/paths.h"
#include "timeline/meta_client.h"

namespace parka {

Result<PlanUris> PlanUris::Of(const MetaClient& meta, const Timeline& timeline) {
  Storage& storage = meta.storage();
  if (!storage.traits().has_two_schemes) return PlanUris(storage);
  const std::vector<std::string> spellings = BucketSpellings(ParseLocation(storage.root()));
  for (const Instant& instant : std::views::reverse(timeline.instants())) {
    const Action action = CompletedAction(instant.action);
    const bool has_plan =
        action == Action::kClean || action == Action::kRollback || action == Action::kReplaceCommit;
    if (!has_plan && (action != Action::kRestore || !instant.is_completed())) continue;
    PARKA_ASSIGN(const auto file, storage.ReadIfPresent(meta.PathOf(
                                      instant, has_plan ? State::kRequested : State::kCompleted)));
    if (!file) continue;
    // These files are not compressed.
    for (const std::string& bucket : std::views::reverse(spellings)) {
      const PlanUris uris(storage, bucket);
      if (file->content.find(uris("")) != std::string::npos) return uris;
    }
  }
  return PlanUris(storage);
}

std::string PlanUris::operator()(std::string_view path) const {
  if (bucket_.empty()) return storage_->StoredUri(path);
  return JoinPath(bucket_, ParseLocation(storage_->PathOf(path)).key());
}

}  // namespace parka
