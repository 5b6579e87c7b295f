// Keeps the retry of a script that copies rows and then removes them from removing newer ones.

#pragma once

#include <functional>

#include "sql/statements/statements.h"

namespace parka::sql {

/// The DuckDB condition for the rows of `target` that a statement changes.
using RowCondition = std::function<std::string(Translator& translator, const Relation& target)>;

/// Throws if one of those rows is of `run.late_writes`. Without `changed`, any row counts.
void CheckSparesLateRows(const OpenedTable& table, const Source& target, const Execution& run,
                         const RowCondition& changed = nullptr);

/// A condition on a text, which may be one of none.
std::string IsOneOf(const Value& value, const Names& texts);

}  // namespace parka::sql
