// The entry to each kind of statement.

#pragma once

#include "parka/sql.h"
#include "sql/session/evaluation.h"

namespace parka::sql {

/// One statement being run.
struct Execution {
  Session& session;
  Position at;
  /// Tell what it would do, and change nothing.
  bool explains = false;
  SqlResult result;
  JobStep step;
  /// Under a job, the table that must hold a commit of the statement once it has run.
  std::optional<Name> recorded_in;
  /// As in SqlStatement.
  Filter where;
};

/// `text` has its variables filled in. Throws, also if it is too large for the session.
Statement ParseWithinLimit(const StatementText& text, Session& session);

Result<SqlResult> RunStatement(Session& session, const SqlStatement& statement,
                               const JobRun& job = {});

// Each throws on failure.
void Execute(const Select& select, Execution& run);
void Execute(const Insert& insert, Execution& run);
void Execute(const Change& change, Execution& run);
void Execute(const Merge& merge, Execution& run);
void Execute(const Truncate& truncate, Execution& run);
void Execute(const CreateTable& create, Execution& run);
void Execute(const CreateView& create, Execution& run);
void Execute(const CreateDatabase& create, Execution& run);
void Execute(const Drop& drop, Execution& run);
void Execute(const AlterTable& alter, Execution& run);
void Execute(const IndexChange& change, Execution& run);
void Execute(const Show& show, Execution& run);
void Execute(const Describe& describe, Execution& run);
void Execute(const Set& set, Execution& run);
void Execute(const Use& use, Execution& run);
void Execute(const Refresh& refresh, Execution& run);
void Execute(const Call& call, Execution& run);

/// The result of EXPLAIN: `first`, and then a line for each scan.
void Explain(const std::string& first, const Evaluation& evaluation, Execution& run);

}  // namespace parka::sql
