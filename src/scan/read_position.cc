#include "scan/read_position.h"

#include <arrow/util/value_parsing.h>

#include <algorithm>
#include <ctime>

#include "timeline/history.h"
#include "timeline/model.h"

namespace parka {
namespace {

// Python's datetime.now() and date(1) give this machine's time, while the timeline has its own.
Status CheckHasOneMeaning(const std::string& text, const std::string& time,
                          const TableConfig& config) {
  const std::string_view trimmed = Trim(text);
  int64_t micros = 0;
  bool has_zone = false;
  if (!arrow::internal::ParseTimestampISO8601(trimmed.data(), trimmed.size(),
                                              arrow::TimeUnit::MICRO, &micros, &has_zone) ||
      has_zone) {
    return Status::OK();
  }
  const time_t seconds = micros / 1'000'000;
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  fields.tm_isdst = -1;
  std::ignore = mktime(&fields);
  const int64_t minutes = std::abs(fields.tm_gmtoff) / 60;
  const std::string whole = fmt::format("{}{}", trimmed, trimmed.size() == 10 ? " 00:00:00" : "");
  const std::string local = fmt::format("{}{}{:02}:{:02}", whole, fields.tm_gmtoff < 0 ? '-' : '+',
                                        minutes / 60, minutes % 60);
  PARKA_ASSIGN(const std::string by_this_machine, ParseUserTime(local, config.zone));
  if (by_this_machine == time) return Status::OK();
  return Invalid(
      "'{}' has no time zone, and this machine's is not the timeline's; write '{}' for this "
      "machine's time or '{}Z' for UTC (in Python, a datetime with a tzinfo)",
      trimmed, local, whole);
}

// A time that is one write's start and another's end is taken for the end. A table service's name
// stays a plain time: writes complete while it is pending, and its end would pass over their rows.
Result<std::optional<std::string>> CompletionOfNamedWrite(const MetaClient& meta,
                                                          const std::vector<Instant>& instants,
                                                          const std::string& name) {
  const Instant* named = nullptr;
  for (const Instant& write : instants) {
    if (!write.is_write() || !write.is_completed()) continue;
    if (write.completed == name) return name;
    if (write.requested == name) named = &write;
  }
  if (named == nullptr) return std::nullopt;
  PARKA_ASSIGN(const CommitMetadataPtr commit, meta.Commit(*named));
  return commit->changes_rows() ? named->completed : name;
}

enum class Seen { kNo, kPerhaps, kYes };

class UndoCheck {
 public:
  UndoCheck(const Snapshot& snapshot, const std::string& since, bool is_instant)
      : snapshot_(snapshot), meta_(snapshot.meta()), since_(since), names_lost_one_(is_instant) {}

  Status Run() {
    std::vector<Instant> instants = snapshot_.timeline().instants();
    if (since_ < snapshot_.timeline().first_write()) {
      PARKA_ASSIGN(const auto* history, snapshot_.History());
      instants.insert(instants.end(), history->begin(), history->end());
    }
    for (const Instant& instant : instants) {
      if (!instant.is_completed()) continue;
      if (instant.requested == since_ || instant.completed == since_) names_lost_one_ = false;
      if (!instant.is_write()) continue;
      // What an unfinished restore undoes is still on the timeline, but hidden.
      if (TimeOf(instant) == since_ && snapshot_.visibility().Sees(instant.requested)) {
        return Status::OK();
      }
      if (TimeOf(instant) < since_) last_seen_ = std::max(last_seen_, instant.requested);
    }
    for (const Instant& undoing : instants) {
      const bool restores = undoing.action == Action::kRestore;
      if (undoing.requested <= since_ || (!restores && undoing.action != Action::kRollback))
        continue;
      // Whatever it undid followed the last write that it left.
      if (undoing.archived && LeavesLaterWrite(undoing, instants)) continue;
      PARKA_ASSIGN(const Seen seen, restores ? RestoreWasSeen(undoing) : RollbackWasSeen(undoing));
      if (seen == Seen::kNo) continue;
      return Invalid(
          "{} {} of {} {} changes that a reader at {} has seen; read the table again from the "
          "start",
          ActionName(undoing.action), undoing.requested, meta_.storage().root(),
          seen == Seen::kYes ? "undid" : "may have undone", since_);
    }
    return Status::OK();
  }

 private:
  const std::string& TimeOf(const Instant& write) const {
    return meta_.config().version.has_completion_times() ? write.completed : write.requested;
  }

  bool LeavesLaterWrite(const Instant& undoing, const std::vector<Instant>& all) const {
    return std::ranges::any_of(all, [&](const Instant& write) {
      return write.is_write() && write.is_completed() && write.requested > since_ &&
             write.requested < undoing.requested;
    });
  }

  /// The time and action of each write that it undoes. Empty if the history does not say.
  Result<Json> TargetsOf(const Instant& undoing) const {
    const auto decode = [](std::string_view content) { return DecodeModel(content); };
    Result<Json> plan = undoing.archived ? NotFound("its plan is gone")
                                         : meta_.Read(undoing, State::kRequested, decode);
    if (plan.ok()) {
      return undoing.action == Action::kRestore ? Child(*plan, "instantsToRollback")
                                                : Json::array({Child(*plan, "instantToRollback")});
    }
    if (!Is(plan.status(), ErrorKind::kNotFound)) return plan;
    const auto content = ReadArchivedContent(meta_.storage(), meta_.config(), undoing.requested);
    if (Is(content.status(), ErrorKind::kNotFound)) return Json();
    PARKA_TRY(content.status());
    PARKA_ASSIGN(const Json done, decode(*content));
    return Child(done,
                 done.contains("restoreInstantInfo") ? "restoreInstantInfo" : "instantsRollback");
  }

  Result<Seen> RestoreWasSeen(const Instant& restore) const {
    PARKA_ASSIGN(const Json targets, TargetsOf(restore));
    if (targets.is_null()) return Seen::kPerhaps;
    const bool commits_compact = meta_.config().type == TableType::kMergeOnRead;
    const bool was_seen = std::ranges::any_of(targets, [&](const Json& write) {
      const std::string action = TextOf(write, "action");
      const bool only_moved_rows = action.ends_with("compaction") || action == "clustering" ||
                                   (action == "commit" && commits_compact);
      return TextOf(write, "commitTime") <= since_ && !only_moved_rows;
    });
    return was_seen ? Seen::kYes : Seen::kNo;
  }

  // Most rollbacks undo a failed write, which no reader has seen. parka's tell in their inflight
  // file, until they are archived. Otherwise the sign is a reader at an instant that is gone.
  Result<Seen> RollbackWasSeen(const Instant& rollback) const {
    PARKA_ASSIGN(const Json targets, TargetsOf(rollback));
    const std::string target = targets.empty() ? since_ : TextOf(targets[0], "commitTime");
    if (target > since_) return Seen::kNo;
    PARKA_ASSIGN(const auto note,
                 meta_.storage().ReadIfPresent(meta_.PathOf(rollback, State::kInflight)));
    if (!note || note->content.empty()) {
      return names_lost_one_ && target > last_seen_ ? Seen::kPerhaps : Seen::kNo;
    }
    const bool was_seen = ParseInt(note->content) && (target == since_ || note->content <= since_);
    return was_seen ? Seen::kYes : Seen::kNo;
  }

  const Snapshot& snapshot_;
  const MetaClient& meta_;
  const std::string& since_;
  /// Whether the reader named an instant that neither the timeline nor the history has.
  bool names_lost_one_;
  /// The newest write that the reader has seen and that still stands.
  std::string last_seen_;
};

}  // namespace

Result<std::string> ResolveUserTime(const MetaClient& meta, const Timeline& timeline,
                                    const std::string& text, TimeOrder order) {
  const TableConfig& config = meta.config();
  PARKA_ASSIGN(std::string time, ParseUserTime(text, config.zone));
  PARKA_TRY(CheckHasOneMeaning(text, time, config));
  if (order == TimeOrder::kRequested || Trim(text) != time) return time;
  PARKA_ASSIGN(auto named, CompletionOfNamedWrite(meta, timeline.instants(), time));
  if (named || time >= timeline.first_write()) return named.value_or(time);
  PARKA_ASSIGN(const std::vector<Instant> history, LoadHistory(meta.storage(), config));
  PARKA_ASSIGN(named, CompletionOfNamedWrite(meta, history, time));
  return named.value_or(time);
}

Status CheckTableHadBegun(const Snapshot& snapshot, const std::string& text) {
  const std::string& first_active = snapshot.timeline().first_write();
  if (first_active.empty() || !snapshot.writes().empty() ||
      !snapshot.visibility().archived_before.empty()) {
    return Status::OK();
  }
  PARKA_ASSIGN(const auto* history, snapshot.History());
  const auto archived = std::ranges::find_if(*history, &Instant::is_write);
  return Invalid("{} is before the first commit of {}, which is {}", text,
                 snapshot.meta().storage().root(),
                 archived == history->end() ? first_active : archived->requested);
}

Status CheckNotUndone(const Snapshot& snapshot, const std::string& since, bool is_instant) {
  return since.empty() ? Status::OK() : UndoCheck(snapshot, since, is_instant).Run();
}

}  // namespace parka
