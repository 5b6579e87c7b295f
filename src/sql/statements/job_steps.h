// What comes before and after a statement that is a step of a job's run. Calls throw.

#pragma once

#include "sql/statements/statements.h"

namespace parka::sql {

bool MayCommit(const Statement& statement);

/// Whether an earlier try of the run has committed the statement, which the result then says.
bool SkipRepeat(const Statement& statement, Execution& run);

/// Commits the step of a statement that has run without doing that itself, such as CREATE TABLE.
void RecordStep(Execution& run);

}  // namespace parka::sql
