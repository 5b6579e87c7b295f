// CREATE INDEX and DROP INDEX.

#include "metadata/index_catalog.h"
#include "services/index_service.h"
#include "sql/statements/writing.h"

namespace parka::sql {
namespace {

// The metadata partition that a statement's index name stands for.
std::optional<std::string> StoredIndexNamed(const std::string& name, const TableState& target) {
  const std::set<std::string> all = IndexCatalog::ListedIn(target.config()).All();
  for (const std::string& full :
       {name, kSecondaryIndexPrefix + name, kExpressionIndexPrefix + name}) {
    if (all.contains(full)) return full;
  }
  return std::nullopt;
}

}  // namespace

void Execute(const IndexChange& change, Execution& run) {
  const OpenedTable table = run.session.OpenForWriting(TargetNamed(change.table, run.session));
  const std::optional<std::string> stored = StoredIndexNamed(change.index, table.target);
  if (change.is_conditional && stored.has_value() != change.drops) return;
  if (change.drops) {
    if (!stored) Fail(run.at, "{} has no index {}", change.table.text(), change.index);
    Must(DropIndex(table.target, *stored), run.at);
    return;
  }
  Names columns;
  for (const Name& column : change.columns) columns.push_back(column.text());
  if (change.kind == kColumnStatsIndex || change.kind == kBloomFiltersIndex) {
    const std::string function =
        change.options.contains("expr") ? Lookup(change.options, "expr") : "identity";
    if (function == "identity" && change.kind == kColumnStatsIndex) {
      Fail(run.at, "USING column_stats needs a function, as in OPTIONS (expr = 'lower')");
    }
    Must(CreateExpressionIndex(table.target, change.index,
                               {change.kind, function, columns, change.options}),
         run.at);
    return;
  }
  if (!change.kind.empty() && change.kind != "secondary_index") {
    Refuse(run.at, fmt::format("an index USING {}", change.kind));
  }
  if (change.index != kRecordIndex) {
    Must(CreateIndex(table.target, kSecondaryIndexPrefix + change.index, columns), run.at);
    return;
  }
  const Names& key = table.target.config().keys.key_fields;
  if (!std::ranges::is_permutation(columns, key, EqualsIgnoreCase))
    Fail(change.columns.front().at, "record_index must be on the key ({})", fmt::join(key, ", "));
  Must(CreateIndex(table.target, kRecordIndex, {}), run.at);
}

}  // namespace parka::sql
