// Keeps a run from starting on what an earlier run of its job has left half done, and that
// one from finishing on top of a later one.

#pragma once

#include "sql/statements/script_tables.h"

namespace parka::sql {

/// For a run that has committed nothing. Throws if the job's last run is unfinished, and this one
/// could copy that run's rows again or drop their only copy.
void CheckFollowsNoFailedRun(const ScriptTables& script, const Execution& run);

/// For an unfinished run that has committed as far as `reached`, last at `instant`. Throws if it
/// has staged rows left to write where another run of its job has written since.
void CheckIsNotOvertaken(const ScriptTables& script, int64_t reached, const std::string& instant,
                         const Execution& run);

/// The checks above come before a run's first change, so two runs can pass them together. This
/// makes the step's commit fail if another run of its job has written the table after what was
/// `seen`.
void RefuseCommitBesideAnotherRun(std::shared_ptr<const Visibility> seen, JobStep& step);

}  // namespace parka::sql
