// Keeps a run from starting on what an earlier run of its job has left half done.

#pragma once

#include "sql/statements/script_tables.h"

namespace parka::sql {

/// For a run that has committed nothing. Throws if the job's last run is unfinished, and this one
/// could copy that run's rows again or drop their only copy.
void CheckFollowsNoFailedRun(const ScriptTables& script, const Execution& run);

}  // namespace parka::sql
