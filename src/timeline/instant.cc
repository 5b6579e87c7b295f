#include "timeline/instant.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace parka {
namespace {

constexpr auto kActionNames = std::to_array<std::string_view>(
    {"commit", "deltacommit", "replacecommit", "clustering", "compaction", "logcompaction", "clean",
     "rollback", "savepoint", "restore", "indexing"});

}  // namespace

std::string_view ActionName(Action action) { return kActionNames[static_cast<size_t>(action)]; }

std::optional<Action> ParseAction(std::string_view name) {
  const auto* found = std::ranges::find(kActionNames, name);
  if (found == kActionNames.end()) return std::nullopt;
  return static_cast<Action>(found - kActionNames.begin());
}

std::string_view StateName(State state) {
  constexpr auto kNames = std::to_array<std::string_view>({"requested", "inflight", "completed"});
  return kNames[static_cast<size_t>(state)];
}

Action CompletedAction(Action action) {
  switch (action) {
    case Action::kCompaction:
      return Action::kCommit;
    case Action::kClustering:
      return Action::kReplaceCommit;
    case Action::kLogCompaction:
      return Action::kDeltaCommit;
    default:
      return action;
  }
}

std::string Instant::FileName(State of) const {
  if (of == State::kCompleted) {
    return fmt::format("{}{}.{}", requested, completion_in_name ? "_" + completed : "",
                       ActionName(CompletedAction(action)));
  }
  // Hudi names no action in this one file.
  if (of == State::kInflight && action == Action::kCommit) return requested + ".inflight";
  return fmt::format("{}.{}.{}", requested, ActionName(action), StateName(of));
}

std::optional<Instant> ParseInstantFileName(std::string_view name) {
  // The part before the first `mark`, and if there is one, what follows it.
  const auto split = [](std::string_view text, char mark) {
    const size_t at = text.find(mark);
    return std::pair(text.substr(0, at),
                     at == text.npos ? std::nullopt : std::optional(text.substr(at + 1)));
  };
  const auto is_time = [](std::string_view text) { return !text.empty() && IsAllDigits(text); };
  const auto [times, suffix] = split(name, '.');
  const auto [requested, completed] = split(times, '_');
  if (!suffix || !is_time(requested) || (completed && !is_time(*completed))) return std::nullopt;
  Instant instant{.requested = std::string(requested)};
  if (suffix == "inflight") {
    instant.state = State::kInflight;
    return instant;
  }
  const auto [action_name, state] = split(*suffix, '.');
  const auto action = ParseAction(action_name);
  if (!action) return std::nullopt;
  instant.action = *action;
  if (!state) {
    instant.state = State::kCompleted;
    instant.completion_in_name = completed.has_value();
    instant.completed = completed.value_or("");
  } else if (state == "inflight") {
    instant.state = State::kInflight;
  } else if (state != "requested") {
    return std::nullopt;
  }
  return instant;
}

}  // namespace parka
