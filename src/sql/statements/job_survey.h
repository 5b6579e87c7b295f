// What the tables of a script say of earlier tries of its run, read before the first change.
//
// A dropped table takes its commits with it. So a DROP TABLE is recorded in a table that the script
// keeps, and a commit of one step shows that all steps before it have run.

#pragma once

#include "sql/statements/statements.h"

namespace parka::sql {

struct RunSurvey {
  struct Step {
    /// Which of the script's tables it changes, if that is known.
    std::optional<size_t> table;
    /// An earlier try has got past it.
    bool has_run = false;
    /// It must not run again, though its table, if there is one, may hold no commit of it.
    bool is_past = false;
    /// For a statement that commits nothing itself, the table that is to hold a commit for it.
    std::optional<Name> recorded_in;
    /// For one of several writes that takes its rows from a query, the commits of its table that
    /// the survey saw.
    std::shared_ptr<const Visibility> seen;
  };

  /// As in ScriptRun.
  std::vector<Step> steps;
  /// The furthest step that has committed and that commit, or -1 and "".
  int64_t reached = -1;
  std::string instant;
  /// When each step committed.
  std::map<int64_t, int64_t> ms_of_step;
  /// What that try was going to store.
  std::string watermark;
  /// The run's last step has committed.
  bool is_over = false;
  /// All that is left is to drop what the run has made, which no other values can get wrong.
  bool only_tidies = false;
  /// The tables that statements after `reached` change.
  std::vector<SnapshotPtr> tables_left;
  /// The first commit that this try has left out although its literals are not the same.
  std::optional<RunCommit> with_other_values;
  /// When the statements that this try has left out read each table, in their order, and when one
  /// ran whose tables are not known.
  std::vector<std::pair<MetaClientPtr, int64_t>> ms_of_read;
  std::optional<int64_t> ms_of_unknown_reads;
  /// Those of them that gave more than a maximum, which only fixes a bound.
  std::vector<MetaClientPtr> sources_of_rows;
  bool has_read_files = false;
  /// One of them read the clock beside several sources, as when rows are chosen up to now.
  bool has_read_clock = false;

  /// What it is of, and the first and the last statement that it has served.
  std::shared_ptr<const ScriptRun> script;
  JobRun job;
  size_t first = 0;
  size_t last = 0;
};

struct LateWrites {
  Names instants;
  /// Those between these times are archived, and so not listed.
  std::string archived_from;
  std::string archived_before;
};

/// The writes that are not the run's own, and completed at that time or later. Throws.
std::optional<LateWrites> WritesSince(const Snapshot& snapshot, int64_t ms, const JobRun& run);

/// Null unless there is a Hudi table. Throws.
SnapshotPtr LatestOf(const std::optional<TableEntry>& entry, Session& session);

/// For the statement that is about to run. Throws if the run cannot safely start or go on.
RunSurvey& SurveyRun(const Statement& statement, Execution& run);

}  // namespace parka::sql
