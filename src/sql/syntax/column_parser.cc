// The clauses of ALTER TABLE that concern columns.

#include "base/text.h"
#include "sql/syntax/parser.h"

namespace parka::sql {

std::vector<ColumnClause> Parser::ReadColumnClauses() {
  using enum ColumnChange::Kind;
  const std::string verb = ToUpper(Take().text);
  if (verb != "ADD" && verb != "DROP") {
    Accept("COLUMN");
    ColumnClause clause{Peek().at, {.path = ReadName().parts}};
    if (verb == "RENAME") {
      Expect("TO");
      clause.change.new_name = ReadIdentifier();
    } else if (verb == "CHANGE" && (!AtAny("TYPE COMMENT FIRST AFTER SET DROP") ||
                                    EqualsIgnoreCase(Peek().text, clause.change.path.back()))) {
      // Hive's form, which gives the whole column anew.
      clause.change.new_name = ReadIdentifier();
      ReadColumnDefinition(clause);
    } else {
      ReadColumnAlterations(clause);
    }
    return {clause};
  }

  Take();
  const bool if_exists = verb == "DROP" && Accept("IF EXISTS");
  const auto read = [&] {
    ColumnClause clause{
        Peek().at,
        {.kind = verb == "ADD" ? kAdd : kDrop, .path = ReadName().parts, .if_exists = if_exists}};
    if (verb == "ADD") ReadColumnDefinition(clause);
    return clause;
  };
  return At("(") ? ReadTuple(read) : ReadList(read);
}

void Parser::ReadColumnDefinition(ColumnClause& clause) {
  clause.typed = ReadColumnNamed({clause.change.path, clause.at});
  if (!clause.typed->comment.empty()) clause.change.comment = clause.typed->comment;
  clause.change.after = ReadColumnPlace();
}

std::optional<std::string> Parser::ReadColumnPlace() {
  if (Accept("FIRST")) return "";
  return Accept("AFTER") ? std::optional(ReadIdentifier()) : std::nullopt;
}

void Parser::ReadColumnAlterations(ColumnClause& clause) {
  if (At("SET NOT NULL")) Fail(Peek().at, "Hudi cannot make a column NOT NULL");
  if (At("SET DEFAULT") || At("DROP DEFAULT")) Refuse(Peek().at, "DEFAULT on a column");
  if (Accept("TYPE")) return ReadColumnDefinition(clause);
  ColumnChange& change = clause.change;
  change.drops_not_null = Accept("DROP NOT NULL");
  if (Accept("COMMENT")) change.comment = ReadString();
  change.after = ReadColumnPlace();
  if (!change.after && !change.drops_not_null && !change.comment) {
    Unexpected("TYPE, COMMENT, FIRST, AFTER or DROP NOT NULL");
  }
}

}  // namespace parka::sql
