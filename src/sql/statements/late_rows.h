// Keeps the retry of a script that copies rows and then removes them from removing other ones,
// and that of a script that notes how far it came from passing over any.

#pragma once

#include <functional>

#include "sql/statements/job_survey.h"

namespace parka::sql {

/// For a statement that is left out because an earlier try has committed it.
void NoteEarlierReads(const Statement& statement, const Execution& run, RunSurvey& survey);

/// For a statement that is about to change `target`. Throws if it could store a mark beyond rows
/// that an earlier try did not see.
void CheckPassesNoLateRows(const Statement& statement, const Name& target, const Execution& run);

/// The DuckDB condition for the rows of `target` that a statement changes.
using RowCondition = std::function<std::string(Translator& translator, const Relation& target)>;

/// Where an earlier try has read the table, throws if others have since written one of those rows,
/// or another table that both that try and the condition read, or if time has made it take more
/// rows. Without `changed`, any row counts.
void CheckSparesLateRows(const OpenedTable& table, const Source& target, const Execution& run,
                         const RowCondition& changed = nullptr);

RowCondition InPartitions(Names paths);

}  // namespace parka::sql
