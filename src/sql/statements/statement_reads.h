// What a writing statement takes its rows or values from, found without running it.

#pragma once

#include "sql/statements/statements.h"

namespace parka::sql {

struct StatementReads {
  std::vector<MetaClientPtr> tables;
  /// False if one of its sources is gone, or not made yet.
  bool is_known = true;
  bool has_clock = false;
  /// Plain files, which keep no record of their changes.
  bool has_files = false;
  /// It has translated them.
  std::unique_ptr<Evaluation> evaluation;

  bool Has(const MetaClient& table) const;
};

/// Of an UPDATE or a DELETE, only the subqueries count, and the clock only in an assignment.
StatementReads ReadsOf(const Statement& statement, const Execution& run);

}  // namespace parka::sql
