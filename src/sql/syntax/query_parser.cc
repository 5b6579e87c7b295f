#include <utility>

#include "sql/syntax/parser.h"

namespace parka::sql {
namespace {

QueryPtr Shared(Query query) { return std::make_shared<const Query>(std::move(query)); }
SourcePtr Shared(Source source) { return std::make_shared<const Source>(std::move(source)); }

}  // namespace

bool Parser::AtQuery(size_t ahead) { return AtAny("SELECT WITH VALUES", ahead); }

std::vector<CommonTable> Parser::ReadWith() {
  if (At("WITH RECURSIVE")) Refuse(Peek().at, "WITH RECURSIVE");
  if (!Accept("WITH")) return {};
  return ReadList([&] {
    CommonTable table{ReadName()};
    if (At("(") && !AtQuery(1)) table.columns = ReadIdentifierList();
    Accept("AS");
    table.query = ReadSubquery();
    return table;
  });
}

QueryPtr Parser::ReadSubquery() {
  return InParentheses([&] { return ReadQuery(); });
}

QueryPtr Parser::ReadQuery(std::vector<CommonTable> with) {
  const Nesting nesting(*this);
  for (CommonTable& table : ReadWith()) with.push_back(std::move(table));
  Query query = ReadSetOperations(/*intersections=*/false);
  query.with = std::move(with);
  if (Accept("ORDER BY")) query.order_by = ReadSortKeys();
  // These promise an order only within Spark's partitions, which a total order gives.
  if (Accept("DISTRIBUTE BY")) ReadExprs();
  if (Accept("SORT BY") || Accept("CLUSTER BY")) query.order_by = ReadSortKeys();
  if (Accept("LIMIT") && !Accept("ALL")) query.limit = ReadExpr();
  if (Accept("OFFSET")) query.offset = ReadExpr();
  return Shared(std::move(query));
}

Query Parser::ReadSetOperations(bool intersections) {
  Nesting nesting(*this);
  const auto read_operand = [&] {
    return intersections ? ReadQueryPrimary() : ReadSetOperations(true);
  };
  Query query = read_operand();
  while (AtAny(intersections ? "INTERSECT" : "UNION EXCEPT MINUS")) {
    const Token word = Take();
    std::string operation = EqualsIgnoreCase(word.text, "MINUS") ? "EXCEPT" : ToUpper(word.text);
    if (AcceptAny("ALL DISTINCT") == "ALL") operation += " ALL";
    if (query.operation != operation) {
      nesting.Deepen();
      query = {.form = Query::Form::kSet,
               .at = word.at,
               .operation = operation,
               .operands = {Shared(std::move(query))}};
    }
    query.operands.push_back(Shared(read_operand()));
  }
  return query;
}

Query Parser::ReadQueryPrimary() {
  if (At("SELECT")) return ReadSelect();
  Query query{.at = Peek().at};
  if (At("(")) return {.form = Query::Form::kSet, .at = query.at, .operands = {ReadSubquery()}};
  if (!At("VALUES") && !Accept("TABLE")) Unexpected("a query");
  query.items = {{Finished({.form = Expr::Form::kStar, .at = query.at})}};
  query.from = ReadSource();
  return query;
}

Query Parser::ReadValues() {
  Query query{.form = Query::Form::kValues, .at = Take().at};
  query.rows =
      ReadList([&] { return At("(") && !AtQuery(1) ? ReadExprTuple() : std::vector{ReadExpr()}; });
  return query;
}

Query Parser::ReadSelect() {
  Query query{.at = Take().at};
  query.distinct = AcceptAny("DISTINCT ALL") == "DISTINCT";
  const bool outer_names_files = std::exchange(names_files_, false);
  query.items = ReadList([&] { return ReadSelectItem(); });
  if (Accept("FROM")) query.from = ReadFrom();
  if (Accept("WHERE")) query.where = ReadExpr();
  if (Accept("GROUP BY")) ReadGroupBy(query);
  if (Accept("HAVING")) query.having = ReadExpr();
  if (Accept("QUALIFY")) query.qualify = ReadExpr();
  if (Accept("WINDOW")) {
    query.windows = ReadList([&] {
      const std::string name = ReadIdentifier();
      Expect("AS");
      return std::pair(name, ReadWindow());
    });
  }
  if (!query.qualify && Accept("QUALIFY")) query.qualify = ReadExpr();
  query.names_files = std::exchange(names_files_, outer_names_files);
  return query;
}

SelectItem Parser::ReadSelectItem() {
  SelectItem item{ReadExpr()};
  if (At("AS (") && Accept("AS")) {
    item.aliases = ReadIdentifierList();
  } else {
    item.alias = ReadAlias();
  }
  return item;
}

bool Parser::AtPivot() { return At("PIVOT (") || At("UNPIVOT"); }

SourcePtr Parser::ReadPivot(SourcePtr left) {
  Source source{.name = {.at = Peek().at}, .left = std::move(left)};
  const auto read_items = [&] {
    return ReadList([&] { return SelectItem{ReadExpr(), At("FOR") ? "" : ReadAlias()}; });
  };
  const auto read_column = [&] {
    const Name name = ReadName();
    return Finished({.form = Expr::Form::kColumn, .at = name.at, .names = name.parts});
  };
  if (Accept("PIVOT (")) {
    source.form = Source::Form::kPivot;
    source.measures = read_items();
    Expect("FOR");
    source.args = At("(") ? ReadTuple(read_column) : std::vector{read_column()};
  } else {
    Take();
    source.form = Source::Form::kUnpivot;
    source.keeps_nulls = Accept("INCLUDE NULLS");
    if (!source.keeps_nulls) Accept("EXCLUDE NULLS");
    Expect("(");
    source.column_aliases = At("(") ? ReadIdentifierList() : Names{ReadIdentifier()};
    Expect("FOR");
    source.column_aliases.insert(source.column_aliases.begin(), ReadIdentifier());
  }
  Expect("IN");
  source.cases = InParentheses(read_items);
  Expect(")");
  source.alias = ReadAlias();
  return Shared(std::move(source));
}

void Parser::ReadGroupBy(Query& query) {
  if (Accept("ALL")) {
    query.grouping = "ALL";
  } else if (AtAny("ROLLUP CUBE") && At("(", 1)) {
    query.grouping = ToUpper(Take().text);
    query.group_by = ReadExprTuple();
  } else if (!At("GROUPING SETS")) {
    query.group_by = ReadExprs();
    if (At("WITH") && AtAny("ROLLUP CUBE", 1) && Accept("WITH")) {
      query.grouping = ToUpper(Take().text);
    }
  }
  if (!Accept("GROUPING SETS (")) return;
  query.grouping = "GROUPING SETS";
  do {
    std::vector<size_t>& set = query.grouping_sets.emplace_back();
    if (Accept("( )")) continue;
    for (const ExprPtr& key : At("(") ? ReadExprTuple() : std::vector{ReadExpr()}) {
      set.push_back(query.group_by.size());
      query.group_by.push_back(key);
    }
  } while (Accept(","));
  Expect(")");
}

SourcePtr Parser::ReadFrom() {
  Nesting nesting(*this);
  SourcePtr from = ReadJoins();
  while (At(",") || At("LATERAL VIEW") || AtPivot()) {
    nesting.Deepen();
    if (!At(",")) {
      from = AtPivot() ? ReadPivot(from) : ReadLateralView(from);
      continue;
    }
    const Position at = Take().at;
    from = Shared(Source{.form = Source::Form::kJoin,
                         .name = {.at = at},
                         .join = "INNER",
                         .left = from,
                         .right = ReadJoins()});
  }
  if (At("TABLESAMPLE")) Refuse(Peek().at, "TABLESAMPLE");
  return from;
}

SourcePtr Parser::ReadLateralView(SourcePtr left) {
  Expect("LATERAL VIEW");
  Source view{.form = Source::Form::kLateralView,
              .join = Accept("OUTER") ? "LEFT" : "INNER",
              .left = std::move(left)};
  view.name = ReadName();
  view.args = ReadTuple([&] { return ReadArgument(); });
  if (!At("AS")) view.alias = ReadAlias();
  if (Accept("AS")) view.column_aliases = ReadList([&] { return ReadIdentifier(); });
  return Shared(std::move(view));
}

SourcePtr Parser::ReadJoins() {
  Nesting nesting(*this);
  SourcePtr left = ReadSource();
  while (AtAny("JOIN NATURAL INNER CROSS LEFT RIGHT FULL SEMI ANTI") || AtPivot()) {
    nesting.Deepen();
    if (AtPivot()) {
      left = ReadPivot(left);
      continue;
    }
    Source join{.form = Source::Form::kJoin, .name = {.at = Peek().at}, .left = left};
    join.natural = Accept("NATURAL");
    join.join = AcceptAny("INNER CROSS LEFT RIGHT FULL SEMI ANTI");
    if (join.join == "LEFT" && AtAny("SEMI ANTI")) join.join = ToUpper(Take().text);
    if (join.join.empty() || join.join == "CROSS") join.join = "INNER";
    Accept("OUTER");
    Expect("JOIN");
    join.right = ReadSource();
    if (Accept("ON")) {
      join.on = ReadExpr();
    } else if (Accept("USING")) {
      join.using_columns = ReadIdentifierList();
    }
    left = Shared(std::move(join));
  }
  return left;
}

SourcePtr Parser::ReadSource() {
  const Nesting nesting(*this);
  Source source{.form = Source::Form::kQuery, .name = {.at = Peek().at}};
  source.lateral = Accept("LATERAL");
  if (source.lateral && !(At("(") ? AtQuery(1) : At("(", 1)))
    Unexpected("a subquery or a table function");
  if (At("VALUES")) {
    source.query = Shared(ReadValues());
  } else if (At("(")) {
    if (!AtQuery(1) && !At("(", 1)) return InParentheses([&] { return ReadJoins(); });
    source.query = ReadSubquery();
  } else {
    source.form = Source::Form::kTable;
    source.name = ReadName();
    if (At("(")) {
      source.form = Source::Form::kFunction;
      if (!Accept("( )")) source.args = ReadTuple([&] { return ReadArgument(); });
    } else if (Accept("TIMESTAMP AS OF") || Accept("FOR TIMESTAMP AS OF") ||
               Accept("SYSTEM_TIME AS OF") || Accept("FOR SYSTEM_TIME AS OF")) {
      source.as_of = ReadOperators();
    } else if (At("VERSION AS OF") || At("SYSTEM_VERSION AS OF") || At("FOR VERSION") ||
               At("FOR SYSTEM_VERSION")) {
      Refuse(Peek().at, "VERSION AS OF");
    }
  }
  source.alias = ReadAlias();
  if (!source.alias.empty() && At("(")) source.column_aliases = ReadIdentifierList();
  return Shared(std::move(source));
}

}  // namespace parka::sql
