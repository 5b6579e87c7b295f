// What the tables of a script say of earlier tries of its run, read before the first change.
//
// A dropped table takes its commits with it. So a DROP TABLE is recorded in a table that the script
// keeps, and a commit of one step shows that all steps before it have run.

#pragma once

#include "sql/statements/statements.h"

namespace parka::sql {

struct RunSurvey {
  struct Step {
    /// It ran on a table that has been dropped since, and must not touch the one that is there now.
    bool is_past = false;
    /// For a DROP TABLE or a conditional CREATE TABLE, the table that is to hold its commit.
    std::optional<Name> recorded_in;
  };

  /// As in ScriptRun.
  std::vector<Step> steps;
  /// The commit of the furthest step, or "".
  std::string instant;
  /// The highest place of a writing statement that has committed.
  int64_t furthest_place = 0;

  /// What it is of, and the first and the last statement that it has served.
  std::shared_ptr<const ScriptRun> script;
  JobRun job;
  size_t first = 0;
  size_t last = 0;
};

/// The table that a statement changes. Null also where it says itself what a repeat is to do.
const Name* TableOfStep(const Statement& statement);

/// Null unless there is a Hudi table. Throws.
SnapshotPtr LatestOf(const std::optional<TableEntry>& entry, Session& session);

/// For the statement that is about to run. Throws if the run cannot safely start or go on.
const RunSurvey& SurveyRun(const Statement& statement, Execution& run);

}  // namespace parka::sql
