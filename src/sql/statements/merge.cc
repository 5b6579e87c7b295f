// MERGE INTO. The clauses give ordinary rows and deletes, which then meet the table's merge rule.

#include "sql/statements/assignment.h"
#include "sql/statements/late_rows.h"
#include "sql/statements/writing.h"
#include "sql/translate/casts.h"
#include "types/spelling.h"

namespace parka::sql {
namespace {

using When = MergeClause::When;

Columns Joined(Columns a, const Columns& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

std::string RowOf(const Columns& row, const Names& fields) {
  Values values;
  for (const std::string& field : fields) values.push_back(ValueAt(row, field));
  return values.empty() ? "row(0)" : "row(" + JoinSql(values) + ")";
}

bool IsStoredField(const Value& column, const std::string& field) {
  return std::ranges::equal(column.origin.path.names, SplitList(field, '.'), EqualsIgnoreCase);
}

bool HasTwoPlainClauses(const Merge& merge) {
  const auto is_plain = [](const MergeClause& each) { return !each.condition && !each.deletes; };
  return merge.clauses.size() == 2 && std::ranges::all_of(merge.clauses, is_plain);
}

// The type that the clauses give to a column which has only been null. Their values get it too.
Type SettleUntyped(std::vector<Columns>& rows, size_t column, Position at) {
  Values values;
  for (const Columns& row : rows) values.push_back(row[column].value);
  if (std::ranges::all_of(values,
                          [](const Value& value) { return value.type.kind == Kind::kString; }))
    return Kind::kString;
  for (Value& value : values) {
    if (value.type.is_untyped) value = {"NULL", Kind::kNull, true};
    if (value.type.kind == Kind::kString)
      Fail(at,
           "the clauses give both text and another type to {}, which has no type yet; CAST them to "
           "one",
           rows[0][column].name);
  }
  Type type = Unify(values, at);
  for (size_t i = 0; i < rows.size(); ++i) rows[i][column].value = values[i];
  return type;
}

// One evaluation of a MERGE.
class MergePlanner {
 public:
  /// `staged` keeps the source's rows from one evaluation to the next.
  MergePlanner(const Merge& merge, const OpenedTable& table, Evaluation& evaluation,
               std::optional<Selection>& staged, bool names_rows)
      : merge_(merge),
        target_table_(table.target),
        config_(table.target.config()),
        partition_fields_(PartitionFieldNames(config_.keys)),
        translator_(evaluation.translator()),
        database_(evaluation.database()),
        names_rows_(names_rows) {
    Selection rows = staged ? *staged : StageSource();
    // Only a source that reads the target is out of date after a conflict.
    reads_target_ = evaluation.Reads(table);
    if (!reads_target_) staged = rows;
    source_ = translator_.Nest(rows, rows.columns[0].qualifier);
    target_ = translator_.From(*merge.target);
    if (names_rows) target_ = WithRowNames(std::move(target_), config_, translator_);
    on_ = translator_.BindCondition(*merge.on, Joined(target_.columns, source_.columns));
    FindEqualities(*merge.on);
  }

  /// Whether upserting the source's rows gives the same table, so that no join is needed.
  bool IsUpsert();
  /// A key may be stored in a partition other than its source row's.
  bool SpansPartitions() const { return !Covers(partition_fields_); }
  Selection UpsertedRows() {
    return SelectColumns(RowFor(merge_.clauses[0], target_.columns, source_.columns),
                         "FROM " + source_.sql);
  }

  void PruneTarget();
  Selection ChangedRows(const std::string& instant);
  /// Known after ChangedRows: the rows that it left out, and those that it moves.
  int64_t discarded() const { return discarded_; }
  int64_t moved() const { return moved_; }

 private:
  struct Equality {
    Value column;
    /// Of the source alone, in the column's type.
    Value value;
  };

  bool Has(When when) const {
    return std::ranges::count(merge_.clauses, when, &MergeClause::when) > 0;
  }
  Selection StageSource();
  std::optional<Value> OfSourceAlone(const Expr& expr);
  void FindEqualities(const Expr& condition);
  void CheckKeyText(const Value& column, const Value& value, Position at);
  const Equality* EqualityOn(const std::string& field) const;
  bool Covers(const Names& fields) const {
    return std::ranges::all_of(
        fields, [&](const std::string& field) { return EqualityOn(field) != nullptr; });
  }
  Columns RowFor(const MergeClause& clause, const Columns& target, const Columns& source);
  // Flink's tables may name an ordering field that they lack.
  Names AmongColumns(Names fields) const {
    std::erase_if(fields, [&](const std::string& field) {
      return IndexOf(target_.columns, field.substr(0, field.find('.'))) < 0;
    });
    return fields;
  }
  Values SourceOrdering();
  std::string SupersededTest(const std::string& row_id, const Values& ordering);
  Relation Pairs(const Values& ordering);
  void CheckChanges(const Relation& changes, const Columns& row, const Columns& old,
                    bool has_ordering);

  const Merge& merge_;
  const TableState& target_table_;
  const TableConfig& config_;
  const Names partition_fields_;
  Translator& translator_;
  Database& database_;
  const bool names_rows_;
  Relation target_;
  Relation source_;
  bool reads_target_ = false;
  Value on_;
  std::vector<Equality> equalities_;
  bool has_other_conditions_ = false;
  int64_t discarded_ = 0;
  int64_t moved_ = 0;
};

Selection MergePlanner::StageSource() {
  const Relation source = translator_.From(*merge_.source);
  Selection rows = SelectColumns(source.columns, "FROM " + source.sql);
  Must(database_.Execute("CREATE OR REPLACE TEMP TABLE merge_source AS " + rows.sql));
  rows.sql = "SELECT *, rowid AS position FROM merge_source";
  ForgetOrigins(rows.columns);
  return rows;
}

std::optional<Value> MergePlanner::OfSourceAlone(const Expr& expr) {
  try {
    return translator_.Bind(expr, source_.columns);
  } catch (const Fault&) {
    return std::nullopt;
  }
}

void MergePlanner::FindEqualities(const Expr& condition) {
  const bool is_call = condition.form == Expr::Form::kCall;
  if (is_call && condition.text == "and") {
    for (const ExprPtr& term : condition.args) FindEqualities(*term);
    return;
  }
  for (size_t side = 0; is_call && condition.text == "=" && side < 2; ++side) {
    if (condition.args[side]->form != Expr::Form::kColumn) continue;
    const Value column =
        translator_.Bind(*condition.args[side], Joined(target_.columns, source_.columns));
    const auto value = OfSourceAlone(*condition.args[1 - side]);
    if (value) CheckKeyText(column, *value, condition.at);
    if (column.origin.scan < 0 || !value || CommonType(column.type, value->type) != column.type)
      continue;
    return equalities_.push_back({column, Cast(*value, column.type, condition.at)});
  }
  has_other_conditions_ = true;
}

// As a number, the key 0870 would match the row of 870.
void MergePlanner::CheckKeyText(const Value& column, const Value& value, Position at) {
  if (!column.type.is_numeric() || value.type.kind != Kind::kString) return;
  for (const std::string& field : config_.keys.key_fields) {
    if (!IsStoredField(column, field)) continue;
    const auto code = Must(database_.QueryTexts(fmt::format(
        "SELECT {} FROM {} WHERE {} LIMIT 1", value.sql, source_.sql, CodeTest(value))))[0];
    if (code) {
      Fail(at,
           "the key {} is {}, and would match {} without its leading zero or +; CAST the value if "
           "it is a number",
           field, SparkName(column.type), Excerpt(*code));
    }
  }
}

const MergePlanner::Equality* MergePlanner::EqualityOn(const std::string& field) const {
  for (const Equality& equality : equalities_) {
    if (IsStoredField(equality.column, field)) return &equality;
  }
  return nullptr;
}

Columns MergePlanner::RowFor(const MergeClause& clause, const Columns& target,
                             const Columns& source) {
  Columns row = WithoutMetaColumns(target);
  if (clause.deletes) return row;
  for (Column& column : row) {
    if (clause.when == When::kNotMatched) column.value = Typed("NULL", column.value.type);
    if (!clause.assignments.empty()) continue;
    const int from = IndexOf(source, column.name);
    if (from < 0)
      Fail(clause.at, "* needs every column of the table, and the source has no {}", column.name);
    column.value = Assignable(source[from].value, column.value.type, column.name, clause.at);
  }
  const Columns visible = clause.when == When::kMatched      ? Joined(target, source)
                          : clause.when == When::kNotMatched ? source
                                                             : target;
  return Assigned(std::move(row), clause.assignments, visible, translator_);
}

bool MergePlanner::IsUpsert() {
  const MergeSpec& rule = target_table_.merge;
  const Names& key = config_.keys.key_fields;
  const auto& clauses = merge_.clauses;
  if (reads_target_ || has_other_conditions_ || key.empty() || !Covers(key) ||
      !HasTwoPlainClauses(merge_) || !Has(When::kMatched) || !Has(When::kNotMatched) ||
      rule.ordering_fields.empty() || rule.combines() || rule.earlier_wins_ties) {
    return false;
  }
  const Columns row = RowFor(clauses[0], target_.columns, source_.columns);
  const Columns other = RowFor(clauses[1], target_.columns, source_.columns);
  if (SelectColumns(row, "").sql != SelectColumns(other, "").sql) return false;
  // The index must look for just what ON compares.
  Names compared = key;
  const bool is_global = target_table_.has_global_index();
  if (!SpansPartitions() && !is_global)
    compared.insert(compared.end(), partition_fields_.begin(), partition_fields_.end());
  const auto is_assigned = [&](const std::string& field) {
    return ValueAt(row, field).sql == EqualityOn(field)->value.sql;
  };
  if (compared.size() != equalities_.size() || !std::ranges::all_of(compared, is_assigned))
    return false;
  if (is_global || partition_fields_.empty()) return true;
  // Several values may share the path of a formatted time.
  const KeyGeneratorType generator = config_.keys.type;
  if (!SpansPartitions())
    return generator == KeyGeneratorType::kSimple || generator == KeyGeneratorType::kComplex;
  // Such a table may hold a key once in each partition, so those source rows must all stay.
  return !Must(database_.QueryTexts(
      fmt::format("SELECT 'x' FROM {0} GROUP BY {1} HAVING min({2}) <> max({2}) LIMIT 1",
                  source_.sql, RowOf(row, key), "hash(" + RowOf(row, partition_fields_) + ")")))[0];
}

void MergePlanner::PruneTarget() {
  if (Has(When::kNotMatchedBySource)) return;
  constexpr size_t kMaxListed = 1000;
  Value condition = on_;
  for (const auto& [column, value] : equalities_) {
    if (!SuitsFilter(value.type)) continue;
    const Operand stored(column.origin.path);
    const auto values = database_.QueryOperands(
        fmt::format("SELECT DISTINCT {} FROM {} LIMIT {}", value.sql, source_.sql, kMaxListed + 1));
    if (!values.ok()) continue;
    if (values->size() <= kMaxListed) {
      condition.filters.push_back(FixedFilter(column.origin, stored.In(*values)));
      continue;
    }
    const auto ends = database_.QueryOperands(
        fmt::format("SELECT min({0}), max({0}) FROM {1}", value.sql, source_.sql));
    if (!ends.ok()) continue;
    condition.filters.push_back(
        FixedFilter(column.origin, stored.Between(ends->at(0), ends->at(1))));
  }
  translator_.Prune(condition);
}

// Empty unless the source gives every ordering field, by its assignment or by name.
Values MergePlanner::SourceOrdering() {
  Values ordering;
  for (const std::string& field : AmongColumns(config_.ordering_fields)) {
    std::optional<Value> found;
    for (const MergeClause& clause : merge_.clauses) {
      for (const auto& [name, expr] : clause.assignments) {
        if (found || !EqualsIgnoreCase(name.parts.back(), field)) continue;
        found = OfSourceAlone(*expr);
        if (found && found->constant) found.reset();
      }
    }
    if (!found && IndexOf(source_.columns, field.substr(0, field.find('.'))) >= 0)
      found = ValueAt(source_.columns, field);
    if (!found) return {};
    ordering.push_back(Cast(*found, ValueAt(target_.columns, field).type, merge_.on->at));
  }
  return ordering;
}

// Whether a later source row stands for the same target row, or for the same new key.
std::string MergePlanner::SupersededTest(const std::string& row_id, const Values& ordering) {
  if (ordering.empty()) return "false";
  const Names& key = config_.keys.key_fields;
  Values identity;
  if (!key.empty() && Covers(key)) {
    for (const Equality& equality : equalities_) identity.push_back(equality.value);
    for (const std::string& field :
         target_table_.has_global_index() ? Names() : partition_fields_) {
      const int column = IndexOf(source_.columns, field);
      if (column >= 0) identity.push_back(source_.columns[column].value);
    }
  } else {
    identity = {{"position"}};
  }
  return fmt::format(
      "row_number() OVER (PARTITION BY {0}, CASE WHEN {0} IS NULL THEN row({1}) END "
      "ORDER BY {2} DESC NULLS LAST, position DESC) > 1",
      row_id, JoinSql(identity), JoinSql(ordering, " DESC NULLS LAST, "));
}

// The target's columns, the source's, and then the target row's number, the source row's position,
// and the first clause that applies, which is -1 for a superseded row.
Relation MergePlanner::Pairs(const Values& ordering) {
  const Columns both = Joined(target_.columns, source_.columns);
  std::string chosen = "CASE WHEN " + SupersededTest("target_row", ordering) + " THEN -1";
  for (size_t i = 0; i < merge_.clauses.size(); ++i) {
    const MergeClause& clause = merge_.clauses[i];
    const bool is_matched = clause.when == When::kMatched;
    const bool is_new = clause.when == When::kNotMatched;
    const Columns& visible = is_matched ? both : is_new ? source_.columns : target_.columns;
    chosen += fmt::format(
        " WHEN CASE WHEN {} THEN {} END THEN {}",
        is_matched ? "target_row IS NOT NULL AND position IS NOT NULL"
        : is_new   ? "target_row IS NULL"
                   : "position IS NULL",
        clause.condition ? translator_.BindCondition(*clause.condition, visible).sql : "true", i);
  }
  const char* join = !Has(When::kNotMatchedBySource) ? (Has(When::kNotMatched) ? "RIGHT" : "INNER")
                     : Has(When::kNotMatched)        ? "FULL"
                                                     : "LEFT";
  const std::string alias = target_.sql.substr(target_.sql.rfind(' ') + 1);
  const Columns extra = {{"", {"target_row"}}, {"", {"position"}}, {"", {chosen + " END"}}};
  Relation pairs = translator_.Nest(SelectColumns(
      Joined(both, extra),
      fmt::format("FROM (SELECT *, row_number() OVER () AS target_row FROM {}) {} {} JOIN {} ON {}",
                  target_.sql, alias, join, source_.sql, on_.sql)));
  for (size_t i = 0; i < both.size(); ++i) pairs.columns[i].qualifier = both[i].qualifier;
  return pairs;
}

void MergePlanner::CheckChanges(const Relation& changes, const Columns& row, const Columns& old,
                                bool has_ordering) {
  const Names& key = config_.keys.key_fields;
  Values key_texts;
  for (const std::string& field : key.empty() ? Names{"_hoodie_record_key"} : key) {
    key_texts.push_back(Cast(ValueAt(old, field), Kind::kString, {}, CastMode::kExplicit));
  }
  const auto first_key = [&](const std::string& rest) {
    return Must(
        database_.QueryTexts(fmt::format("SELECT min(concat_ws(', ', {})) FROM {} WHERE {} IS NOT "
                                         "NULL AND {} >= 0 {} ORDER BY 1 LIMIT 1",
                                         JoinSql(key_texts), changes.sql, ValueAt(old, "#row").sql,
                                         ValueAt(old, "#clause").sql, rest)))[0];
  };
  if (!has_ordering) {
    if (const auto found =
            first_key("GROUP BY " + ValueAt(old, "#row").sql + " HAVING count(*) > 1")) {
      Fail(merge_.on->at,
           "several source rows match the row with key {}, and no ordering field tells which is "
           "the latest",
           *found);
    }
  }
  if (const auto found =
          first_key(fmt::format("AND {} IS DISTINCT FROM {}", RowOf(row, key), RowOf(old, key)))) {
    Fail(merge_.on->at, "MERGE would change the key {}; delete that row and insert another",
         *found);
  }
}

Selection MergePlanner::ChangedRows(const std::string& instant) {
  const Values ordering = SourceOrdering();
  const Relation pairs = Pairs(ordering);
  const auto source_begin = pairs.columns.begin() + std::ssize(target_.columns);
  const Columns target(pairs.columns.begin(), source_begin);
  const Columns source(source_begin, pairs.columns.end() - 3);
  const std::string& clause = pairs.columns.back().value.sql;

  // Each change is staged as its new row, and then what identified and ordered the stored one.
  Columns staged = WithoutMetaColumns(target);
  const auto width = std::ssize(staged);
  std::vector<Columns> rows;
  std::string deleting = "-2";
  for (const MergeClause& each : merge_.clauses) {
    if (each.deletes) deleting += fmt::format(", {}", rows.size());
    rows.push_back(RowFor(each, target, source));
  }
  for (size_t column = 0; column < staged.size(); ++column) {
    if (Type& type = staged[column].value.type; type.is_untyped)
      type = SettleUntyped(rows, column, merge_.on->at);
    std::string& sql = staged[column].value.sql = "CASE " + clause;
    for (size_t i = 0; i < rows.size(); ++i)
      sql += fmt::format(" WHEN {} THEN {}", i, rows[i][column].value.sql);
    sql += " END";
  }
  const Names& key = config_.keys.key_fields;
  const Names ordering_fields = AmongColumns(target_table_.merge.ordering_fields);
  for (const Names& fields :
       {key.empty() ? Names{"_hoodie_record_key"} : key, partition_fields_, ordering_fields}) {
    for (const std::string& field : fields)
      staged.push_back(target.at(IndexOf(target, field.substr(0, field.find('.')))));
  }
  if (names_rows_) staged.push_back(target.back());
  for (const auto& [name, from_end] : {std::pair{"#row", 3}, {"#position", 2}, {"#clause", 1}}) {
    staged.push_back({name, (pairs.columns.end() - from_end)->value});
  }
  Selection selection = SelectColumns(
      std::move(staged), fmt::format("FROM {} WHERE {} IS NOT NULL", pairs.sql, clause));
  Must(database_.Execute("CREATE TEMP TABLE merge_changes AS " + selection.sql));
  selection.sql = "SELECT *, rowid AS change FROM merge_changes";
  const Relation changes = translator_.Nest(selection);
  Columns row(changes.columns.begin(), changes.columns.begin() + width);
  const Columns old(changes.columns.begin() + width, changes.columns.end());
  CheckChanges(changes, row, old, !ordering.empty());

  // A global index moves rows itself. Otherwise a move is a delete and an insert, so the merge
  // rule never sees the two versions together.
  const std::string applies = ValueAt(old, "#clause").sql + " >= 0";
  const std::string deletes = fmt::format("{} IN ({})", ValueAt(old, "#clause").sql, deleting);
  const std::string moves =
      target_table_.has_global_index() && !(names_rows_ && target_table_.moves_rows())
          ? "false"
          : fmt::format("({} IS NOT NULL AND {} IS DISTINCT FROM {})", ValueAt(old, "#row").sql,
                        RowOf(row, partition_fields_), RowOf(old, partition_fields_));
  const std::string kept = fmt::format("({} AND NOT ({} AND {} < {}))", applies, moves,
                                       RowOf(row, ordering_fields), RowOf(old, ordering_fields));
  const auto counts = Must(database_.QueryTexts(fmt::format(
      "SELECT count(*) FILTER (NOT {0})::VARCHAR, count(*) FILTER ({0} AND {1})::VARCHAR FROM {2}",
      kept, moves, changes.sql)));
  discarded_ = std::stoll(*counts[0]);
  moved_ = std::stoll(*counts[1]);

  for (Column& column : row) {
    const int stored = IndexOf(old, column.name);
    if (stored >= 0)
      column.value.sql = fmt::format("CASE WHEN purge THEN {} ELSE {} END", old[stored].value.sql,
                                     column.value.sql);
  }
  if (key.empty())
    row.push_back(
        {old[0].name, {fmt::format("coalesce({}, '{}_0_' || change)", old[0].value.sql, instant)}});
  row.push_back({kPurgeOneColumn, {"purge"}});
  if (names_rows_) {
    row.back() = {kStoredRowColumn,
                  {fmt::format("CASE WHEN purge THEN {0} || '/' WHEN NOT {1} THEN {0} END",
                               ValueAt(old, kStoredRowColumn).sql, moves)}};
  }
  // Deletes come first, so that none takes a row that this statement writes.
  return SelectColumns(std::move(row), fmt::format("FROM {0}, (VALUES (true), (false)) p(purge) "
                                                   "WHERE {1} AND CASE WHEN purge THEN {2} OR {3} "
                                                   "ELSE NOT {2} END ORDER BY purge DESC, {4}",
                                                   changes.sql, kept, deletes, moves,
                                                   ValueAt(old, "#position").sql));
}

}  // namespace

void Execute(const Merge& merge, Execution& run) {
  const OpenedTable table = OpenForChanging(merge.target->name, run.session);
  CheckSparesLateRows(table, *merge.target, run, [&](Translator& translator, const Relation&) {
    translator.From(*merge.source);
    return "true";
  });
  std::optional<Selection> staged;
  if (HasTwoPlainClauses(merge) && !run.explains) {
    Evaluation evaluation(run.session);
    MergePlanner planner(merge, table, evaluation, staged, /*names_rows=*/false);
    if (planner.IsUpsert()) {
      const bool spans = planner.SpansPartitions() && !table.target.has_global_index();
      WriteStream(table, {.spans_partitions = spans}, evaluation.Run(planner.UpsertedRows()), run);
      return WarnOfDiscarded(run);
    }
  }
  int64_t discarded = 0;
  int64_t moved = 0;
  WriteChanges(
      table, {},
      [&](Evaluation& evaluation, const std::string& instant, bool names_rows) {
        MergePlanner planner(merge, table, evaluation, staged, names_rows);
        planner.PruneTarget();
        if (run.explains) return Selection();
        Selection rows = planner.ChangedRows(instant);
        discarded = planner.discarded();
        moved = planner.moved();
        return rows;
      },
      run);
  if (run.explains) return;
  // A move within one path is folded into an update, and any other counts twice.
  WriteResult& result = *run.result.write;
  const int64_t across = std::min({moved, result.inserted, result.deleted});
  result.inserted -= across;
  result.deleted -= across;
  result.updated += across;
  result.ignored += discarded - std::min(result.ignored, moved - across);
  WarnOfDiscarded(run);
}

}  // namespace parka::sql
