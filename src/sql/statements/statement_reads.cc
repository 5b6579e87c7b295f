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
  std::vector<size_t> own_reads;
  StatementReads reads{.evaluation = std::make_unique<Evaluation>(run.session)};
  Translator& translator = reads.evaluation->translator();
  const Status status = Caught(run.at, [&] {
    if (insert != nullptr) translator.Translate(*insert->query);
    if (create != nullptr && create->query) translator.Translate(*create->query);
    if (merge != nullptr) translator.From(*merge->source);
    if (change != nullptr && !change->assignments.empty()) {
      Query values{.at = run.at, .from = change->table};
      for (const Assignment& one : change->assignments) values.items.push_back({one.value});
      translator.Translate(values);
      own_reads.push_back(0);
    }
    reads.has_clock = reads.evaluation->reads_clock();
    if (change == nullptr || !change->where) return;
    const size_t own = reads.evaluation->tables_read().size();
    const Relation rows = translator.From(*change->table);
    own_reads.push_back(own);
    translator.BindCondition(*change->where, rows.columns);
  });
  reads.is_known = status.ok();
  reads.has_files = reads.evaluation->reads_files();
  for (size_t i = 0; i < reads.evaluation->tables_read().size(); ++i) {
    if (std::ranges::count(own_reads, i) == 0)
      reads.tables.push_back(reads.evaluation->tables_read()[i]);
  }
  return reads;
}

}  // namespace parka::sql
