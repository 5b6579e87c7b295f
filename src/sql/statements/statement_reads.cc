#include "sql/statements/statement_reads.h"

#include <algorithm>

namespace parka::sql {

bool StatementReads::Has(const MetaClient& table) const {
  return std::ranges::any_of(tables,
                             [&](const MetaClientPtr& read) { return MayBeSame(*read, table); });
}

StatementReads ReadsOf(const Statement& statement, const Execution& run) {
  const auto* insert = std::get_if<Insert>(&statement.body);
  const auto* create = std::get_if<CreateTable>(&statement.body);
  const auto* merge = std::get_if<Merge>(&statement.body);
  const auto* change = std::get_if<Change>(&statement.body);
  Evaluation evaluation(run.session);
  Translator& translator = evaluation.translator();
  const Status status = Caught(run.at, [&] {
    if (insert != nullptr) translator.Translate(*insert->query);
    if (create != nullptr && create->query) translator.Translate(*create->query);
    if (merge != nullptr) translator.From(*merge->source);
    if (change == nullptr || change->assignments.empty()) return;
    Query values{.at = run.at, .from = change->table};
    for (const Assignment& one : change->assignments) values.items.push_back({one.value});
    translator.Translate(values);
  });
  StatementReads reads{evaluation.tables_read(), status.ok(), evaluation.reads_clock(),
                       evaluation.reads_files()};
  if (change != nullptr && !reads.tables.empty()) reads.tables.erase(reads.tables.begin());
  return reads;
}

}  // namespace parka::sql
