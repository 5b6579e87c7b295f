#include <algorithm>
#include <array>

#include "sql/syntax/parser.h"

namespace parka::sql {
namespace {

constexpr int kMaxHeight = 250;

// From the loosest to the tightest.
constexpr auto kOperatorLevels = std::to_array<std::string_view>(
    {"= == <> != < <= > >= <=>", "|", "^", "&", "+ - ||", "* / % DIV"});

ExprPtr Negated(bool negates, const ExprPtr& test) {
  return negates ? MakeCall(test->at, "not", {test}) : test;
}

ExprPtr MakeTests(Position at, std::string name, ExprPtr subject, std::vector<ExprPtr> args) {
  return Finished({.form = Expr::Form::kCall,
                   .at = at,
                   .text = std::move(name),
                   .args = std::move(args),
                   .subject = std::move(subject)});
}

ExprPtr MakeSubquery(Position at, const std::string& kind, const QueryPtr& query,
                     const std::vector<ExprPtr>& args = {}) {
  return Finished(
      {.form = Expr::Form::kSubquery, .at = at, .text = kind, .args = args, .query = query});
}

}  // namespace

ExprPtr Finished(Expr expr) {
  for (const ExprPtr& arg : expr.args) expr.height = std::max(expr.height, arg->height + 1);
  if (expr.height > kMaxHeight) Fail(expr.at, "the expression is nested too deeply");
  return std::make_shared<const Expr>(std::move(expr));
}

ExprPtr MakeCall(Position at, std::string name, std::vector<ExprPtr> args) {
  return Finished(
      {.form = Expr::Form::kCall, .at = at, .text = std::move(name), .args = std::move(args)});
}

ExprPtr MakeLiteral(Position at, Type type, std::string text) {
  return Finished({.at = at, .text = std::move(text), .type = std::move(type)});
}

ExprPtr Parser::ReadExpr() {
  const Nesting nesting(*this);
  return ReadLogical(/*is_or=*/true);
}

std::vector<ExprPtr> Parser::ReadExprs() {
  return ReadList([&] { return ReadExpr(); });
}

std::vector<ExprPtr> Parser::ReadExprTuple() {
  return ReadTuple([&] { return ReadExpr(); });
}

ExprPtr Parser::ReadLogical(bool is_or) {
  const Position at = Peek().at;
  std::vector<ExprPtr> terms;
  do {
    terms.push_back(is_or ? ReadLogical(false) : ReadPredicate());
  } while (Accept(is_or ? "OR" : "AND"));
  return terms.size() == 1 ? terms[0] : MakeCall(at, is_or ? "or" : "and", std::move(terms));
}

ExprPtr Parser::ReadPredicate() {
  if (AtAny("NOT !")) {
    const Nesting nesting(*this);
    const Position at = Take().at;
    return MakeCall(at, "not", {ReadPredicate()});
  }
  ExprPtr value = ReadOperators();
  const Position at = Peek().at;
  if (Accept("IS")) {
    const bool negates = Accept("NOT");
    if (!AcceptAny("NULL UNKNOWN").empty()) {
      return MakeCall(at, negates ? "isnotnull" : "isnull", {value});
    }
    if (AtAny("TRUE FALSE")) return Negated(negates, MakeCall(at, "<=>", {value, ReadLiteral()}));
    Expect("DISTINCT FROM");
    return Negated(!negates, MakeCall(at, "<=>", {value, ReadOperators()}));
  }
  if (!AtAny("IN BETWEEN LIKE ILIKE RLIKE REGEXP", At("NOT") ? 1 : 0)) return value;
  const bool negates = Accept("NOT");
  return Negated(negates, ReadTest(value, at));
}

ExprPtr Parser::ReadTest(const ExprPtr& value, Position at) {
  const std::string test = ToLower(Take().text);
  if (test == "between") {
    const ExprPtr low = MakeCall(at, ">=", {value, ReadOperators()});
    Expect("AND");
    return MakeTests(at, "and", value, {low, MakeCall(at, "<=", {value, ReadOperators()})});
  }
  if (test == "in") {
    if (At("(") && AtQuery(1)) return MakeSubquery(at, test, ReadSubquery(), {value});
    std::vector<ExprPtr> args = ReadExprTuple();
    args.insert(args.begin(), value);
    return MakeCall(at, test, std::move(args));
  }
  if (AtAny("ANY SOME ALL") && At("(", 1)) {
    const char* junction = ToUpper(Take().text) == "ALL" ? "and" : "or";
    std::vector<ExprPtr> tests = ReadExprTuple();
    for (ExprPtr& pattern : tests) pattern = MakeCall(at, test, {value, pattern});
    return MakeTests(at, junction, value, std::move(tests));
  }
  std::vector<ExprPtr> args = {value, ReadOperators()};
  if (Accept("ESCAPE")) args.push_back(MakeLiteral(at, Kind::kString, ReadString()));
  return MakeCall(at, test, std::move(args));
}

ExprPtr Parser::ReadOperators(size_t level) {
  if (level == kOperatorLevels.size()) return ReadUnary();
  ExprPtr left = ReadOperators(level + 1);
  while (AtAny(kOperatorLevels[level])) {
    const Token token = Take();
    std::string name = ToLower(token.text);
    if (name == "==") name = "=";
    if (name == "!=") name = "<>";
    if (name == "||") name = "concat";
    left = MakeCall(token.at, std::move(name), {left, ReadOperators(level + 1)});
  }
  return left;
}

ExprPtr Parser::ReadUnary() {
  if (AtAny("+ ~") || (At("-") && Peek(1).is != Token::Class::kNumber)) {
    const Nesting nesting(*this);
    const Token sign = Take();
    const char* name = sign.text == "-" ? "negative" : "positive";
    return MakeCall(sign.at, sign.text == "~" ? "~" : name, {ReadUnary()});
  }
  ExprPtr value = ReadPrimary();
  while (true) {
    const Position at = Peek().at;
    if (Accept("[")) {
      value = MakeCall(at, "[]", {value, ReadExpr()});
      Expect("]");
    } else if (Accept(".")) {
      value = Finished(
          {.form = Expr::Form::kField, .at = at, .text = ReadIdentifier(), .args = {value}});
    } else if (Accept("::")) {
      value = Finished({.form = Expr::Form::kCast,
                        .at = at,
                        .text = "cast",
                        .args = {value},
                        .type = ReadType()});
    } else {
      return value;
    }
  }
}

ExprPtr Parser::ReadPrimary() {
  if (ExprPtr literal = ReadLiteral()) return literal;
  Expr expr{.at = Peek().at};
  if (At("(") && AtQuery(1)) return MakeSubquery(expr.at, "scalar", ReadSubquery());
  if (At("(")) {
    std::vector<ExprPtr> items = ReadExprTuple();
    return items.size() == 1 ? items[0] : MakeCall(expr.at, "struct", std::move(items));
  }
  if (At("CASE")) return ReadCase();
  if (At("EXISTS (") && AtQuery(2) && Accept("EXISTS"))
    return MakeSubquery(expr.at, "exists", ReadSubquery());
  if (AtAny("CAST TRY_CAST") && At("(", 1)) {
    expr.form = Expr::Form::kCast;
    expr.text = ToLower(Take().text);
    Take();
    expr.args = {ReadExpr()};
    Expect("AS");
    expr.type = ReadType();
    Expect(")");
  } else if (Accept("*")) {
    return ReadStar(std::move(expr));
  } else if (!AtIdentifier() || AtAny("FROM WHERE SELECT")) {
    Unexpected("an expression");
  } else if (At("(", 1)) {
    return ReadCall();
  } else if (AtAny("CURRENT_DATE CURRENT_TIMESTAMP")) {
    return MakeCall(expr.at, ToLower(Take().text), {});
  } else {
    expr.names = ReadName().parts;
    if (Accept(". *")) return ReadStar(std::move(expr));
    expr.form = Expr::Form::kColumn;
  }
  return Finished(std::move(expr));
}

ExprPtr Parser::ReadStar(Expr star) {
  star.form = Expr::Form::kStar;
  if (At("EXCEPT (") && !AtQuery(2) && !AtAny("( TABLE", 2) && Accept("EXCEPT")) {
    for (const Name& name : ReadNameList())
      star.args.push_back(
          Finished({.form = Expr::Form::kColumn, .at = name.at, .names = name.parts}));
  }
  return Finished(std::move(star));
}

// Its arguments are each condition and its value, and then the ELSE value.
ExprPtr Parser::ReadCase() {
  const Position at = Take().at;
  const ExprPtr subject = At("WHEN") ? nullptr : ReadExpr();
  std::vector<ExprPtr> args;
  Expect("WHEN");
  do {
    const ExprPtr test = ReadExpr();
    args.push_back(subject ? MakeCall(test->at, "=", {subject, test}) : test);
    Expect("THEN");
    args.push_back(ReadExpr());
  } while (Accept("WHEN"));
  args.push_back(Accept("ELSE") ? ReadExpr() : MakeLiteral(at, Kind::kNull, "NULL"));
  Expect("END");
  return MakeTests(at, "case", subject, std::move(args));
}

ExprPtr Parser::ReadArgument() {
  Expr lambda{.form = Expr::Form::kLambda, .at = Peek().at};
  if (At("->", 1)) {
    lambda.names = {ReadIdentifier()};
  } else if (At("(") &&
             (At(") ->", 2) || (At(",", 2) && (At(") ->", 4) || (At(",", 4) && At(") ->", 6)))))) {
    lambda.names = ReadIdentifierList();
  } else {
    // The only argument of explode has a name.
    if (!Accept("COLLECTION =>") && At("=>", 1)) Refuse(lambda.at, "an argument by name");
    return ReadExpr();
  }
  Take();
  lambda.args = {ReadExpr()};
  return Finished(std::move(lambda));
}

// The functions that the standard spells with keywords.
bool Parser::ReadKeywordArguments(Expr& call) {
  // With a unit, these are other names for timestampadd and timestampdiff.
  if (AtAny("YEAR QUARTER MONTH WEEK DAY DAYOFYEAR HOUR MINUTE SECOND MILLISECOND MICROSECOND") &&
      At(",", 1) &&
      std::ranges::count(SplitList("dateadd,date_add,datediff,date_diff"), call.text) > 0) {
    int commas = 0;
    for (int ahead = 0, depth = 0; depth >= 0 && Peek(ahead).is != Token::Class::kEnd; ++ahead) {
      depth += At("(", ahead) ? 1 : At(")", ahead) ? -1 : 0;
      commas += depth == 0 && At(",", ahead) ? 1 : 0;
    }
    if (commas == 2) call.text = call.text.ends_with("add") ? "timestampadd" : "timestampdiff";
  }
  const bool takes_unit = call.text == "timestampadd" || call.text == "timestampdiff";
  if (call.text == "extract" || takes_unit) {
    call.args = {MakeLiteral(call.at, Kind::kString, ReadIdentifier())};
    Expect(takes_unit ? "," : "FROM");
    for (const ExprPtr& arg : ReadExprs()) call.args.push_back(arg);
    return true;
  }
  if (call.text == "trim" && AtAny("BOTH LEADING TRAILING FROM")) {
    const std::string side = AcceptAny("BOTH LEADING TRAILING");
    if (side == "LEADING") call.text = "ltrim";
    if (side == "TRAILING") call.text = "rtrim";
    if (!At("FROM")) call.args.push_back(ReadExpr());
    Expect("FROM");
    call.args.push_back(ReadExpr());
    return true;
  }
  if (call.text != "position" && call.text != "trim" && call.text != "overlay" &&
      !call.text.starts_with("substr")) {
    return false;
  }
  const Nesting nesting(*this);
  do {
    call.args.push_back(ReadOperators());
  } while (!AcceptAny(", IN PLACING FROM FOR").empty());
  return true;
}

ExprPtr Parser::ReadCall() {
  const Nesting nesting(*this);
  Expr call{.form = Expr::Form::kCall, .at = Peek().at, .text = ToLower(Take().text)};
  Take();
  if (!ReadKeywordArguments(call) && !At(")")) {
    call.distinct = AcceptAny("DISTINCT ALL") == "DISTINCT";
    do {
      call.args.push_back(ReadArgument());
      if (call.text == "struct") call.names.push_back(ReadAlias());
    } while (Accept(","));
  }
  call.ignores_nulls = Accept("IGNORE NULLS");
  Expect(")");
  names_files_ |= call.text == "input_file_name";
  if (call.text == "percentile_cont" || call.text == "percentile_disc") {
    Expect("WITHIN GROUP ( ORDER BY");
    call.args.insert(call.args.begin(), ReadExpr());
    if (At("DESC")) Refuse(Peek().at, "DESC in WITHIN GROUP");
    Accept("ASC");
    Expect(")");
  }
  if (Accept("FILTER ( WHERE")) {
    call.filter = ReadExpr();
    Expect(")");
  }
  if (!Accept("RESPECT NULLS")) call.ignores_nulls |= Accept("IGNORE NULLS");
  if (Accept("OVER")) call.window = std::make_shared<const Window>(ReadWindow());
  return Finished(std::move(call));
}

Window::Bound Parser::ReadFrameBound() {
  for (const char* words : {"UNBOUNDED PRECEDING", "UNBOUNDED FOLLOWING", "CURRENT ROW"}) {
    if (Accept(words)) return {nullptr, words};
  }
  const ExprPtr offset = ReadExpr();
  if (!AtAny("PRECEDING FOLLOWING")) Unexpected("PRECEDING or FOLLOWING");
  return {offset, ToUpper(Take().text)};
}

Window Parser::ReadWindow() {
  if (!Accept("(")) return {.name = ReadIdentifier()};
  Window window;
  if (Accept("PARTITION BY")) window.partition_by = ReadExprs();
  if (Accept("ORDER BY")) window.order_by = ReadSortKeys();
  window.unit = AcceptAny("ROWS RANGE");
  if (!window.unit.empty()) {
    const bool has_end = Accept("BETWEEN");
    window.start = ReadFrameBound();
    if (has_end) Expect("AND");
    window.end = has_end ? ReadFrameBound() : Window::Bound{nullptr, "CURRENT ROW"};
  }
  Expect(")");
  return window;
}

std::vector<SortKey> Parser::ReadSortKeys() {
  return ReadList([&] {
    SortKey key{ReadExpr(), AcceptAny("ASC DESC") == "DESC"};
    key.nulls_first = Accept("NULLS FIRST") || (!Accept("NULLS LAST") && !key.descending);
    return key;
  });
}

}  // namespace parka::sql
