#include "ingest/postgres/other_writes.h"

#include <algorithm>

#include "timeline/history.h"

namespace parka::postgres {
namespace {

// The latest completion that a round saw. A write may land between that and its commit.
constexpr const char* kWritesUntilState = "writes_until";
constexpr const char* kOthersWroteState = "others_wrote";

}  // namespace

Result<OtherWrites> FindOtherWrites(const Round& round) {
  const StringMap& state = round.before.position.state;
  OtherWrites found{.changed_rows = state.contains(kOthersWroteState)};
  if (!round.snapshot) return found;
  const Snapshot& snapshot = *round.snapshot;
  const std::string& own = round.before.instant;
  const std::string until =
      state.contains(kWritesUntilState) ? Lookup(state, kWritesUntilState) : own;
  const auto is_new = [&](const Instant& write) {
    return write.is_write() && write.requested != own &&
           (write.requested > own || write.completed > until);
  };
  const auto note = [&](const Instant& write, const CommitMetadata& commit) {
    // An erase only takes rows away, and a round notices a row that is missing.
    if (!commit.changes_rows() || Lookup(commit.extra, kOwnOperationKey) == "erase") return;
    found.changed_rows = true;
    if (commit.extra.contains(kRevertedToKey) && Lookup(commit.extra, kRevertedToKey) < own)
      found.revert = write.requested;
  };
  for (size_t i = 0; i < snapshot.writes().size(); ++i) {
    if (is_new(snapshot.writes()[i])) note(snapshot.writes()[i], *snapshot.commits()[i]);
  }
  const std::string first = std::min(own, until);
  if (snapshot.timeline().first_write() <= first) return found;
  PARKA_TRY(VisitHistory(snapshot.meta().storage(), snapshot.meta().config(), first, "~",
                         [&](const Instant& write, std::string_view content) {
                           if (is_new(write))
                             note(write, DecodeCommitMetadata(content).ValueOr(CommitMetadata()));
                         }));
  return found;
}

void NoteOtherWrites(const OtherWrites& writes, const Round& round, StringMap& state) {
  if (writes.changed_rows) state[kOthersWroteState] = "true";
  if (!round.snapshot || round.snapshot->writes().empty()) return;
  state[kWritesUntilState] =
      std::ranges::max_element(round.snapshot->writes(), {}, &Instant::completed)->completed;
}

StringMap WithoutOtherWrites(StringMap state) {
  state.erase(kWritesUntilState);
  state.erase(kOthersWroteState);
  return state;
}

}  // namespace parka::postgres
