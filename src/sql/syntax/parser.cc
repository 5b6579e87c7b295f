// Tokens, names and types.

#include "sql/syntax/parser.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace parka::sql {
namespace {

constexpr int kMaxDepth = 120;

// Spark reserves almost nothing, but these cannot be an alias without AS.
constexpr std::string_view kClauseWords =
    "AND ANTI CLUSTER CROSS DISTRIBUTE ELSE END EXCEPT FROM FULL GROUP HAVING INNER INTERSECT "
    "JOIN LATERAL LEFT LIMIT MINUS NATURAL OFFSET ON OR ORDER PIVOT QUALIFY RIGHT SELECT SEMI SET "
    "SORT TABLESAMPLE THEN UNION UNPIVOT USING WHEN WHERE WINDOW";

std::string_view TakeWord(std::string_view& words) {
  const std::string_view word = words.substr(0, words.find(' '));
  words.remove_prefix(std::min(word.size() + 1, words.size()));
  return word;
}

bool Spells(const Token& token, std::string_view word) {
  return (token.is == Token::Class::kWord || token.is == Token::Class::kSymbol) &&
         EqualsIgnoreCase(token.text, word);
}

}  // namespace

std::string Name::text() const { return fmt::format("{}", fmt::join(parts, ".")); }

void Parser::Nesting::Deepen() {
  if (++parser_.depth_ > kMaxDepth) Fail(parser_.Peek().at, "the statement is nested too deeply");
}

const Token& Parser::Peek(size_t ahead) {
  while (ahead_.size() <= ahead) ahead_.push_back(lexer_.Next());
  return ahead_[ahead];
}

Token Parser::Take() {
  Peek();
  Token token = std::move(ahead_.front());
  ahead_.pop_front();
  return token;
}

bool Parser::At(std::string_view words, size_t ahead) {
  while (!words.empty()) {
    if (!Spells(Peek(ahead++), TakeWord(words))) return false;
  }
  return true;
}

bool Parser::AtAny(std::string_view choices, size_t ahead) {
  const Token& token = Peek(ahead);
  while (!choices.empty()) {
    if (Spells(token, TakeWord(choices))) return true;
  }
  return false;
}

bool Parser::AtIdentifier(size_t ahead) {
  return Peek(ahead).is == Token::Class::kWord || Peek(ahead).is == Token::Class::kQuotedName;
}

bool Parser::Accept(std::string_view words) {
  if (!At(words)) return false;
  for (; !words.empty(); TakeWord(words)) Take();
  return true;
}

std::string Parser::AcceptAny(std::string_view choices) {
  return AtAny(choices) ? ToUpper(Take().text) : "";
}

void Parser::Expect(std::string_view words) {
  while (!words.empty()) {
    const std::string_view word = TakeWord(words);
    if (!Accept(word)) Unexpected(word[0] < 'A' ? fmt::format("'{}'", word) : word);
  }
}

void Parser::Unexpected(std::string_view wanted) {
  const Token& token = Peek();
  if (token.is == Token::Class::kEnd) Fail(token.at, "expected {}, but the statement ends", wanted);
  Fail(token.at, "expected {}, not '{:.40}'", wanted, token.text);
}

std::string Parser::ReadIdentifier() {
  if (!AtIdentifier() || Peek().text.empty() || Peek().text.find('\0') != std::string::npos) {
    Unexpected("a name");
  }
  return Take().text;
}

Name Parser::ReadName() {
  Name name{.at = Peek().at};
  name.parts.push_back(ReadIdentifier());
  while (At(".") && AtIdentifier(1)) {
    Take();
    name.parts.push_back(ReadIdentifier());
  }
  return name;
}

Names Parser::ReadIdentifierList() {
  return ReadTuple([&] { return ReadIdentifier(); });
}

std::vector<Name> Parser::ReadNameList() {
  return ReadTuple([&] { return ReadName(); });
}

std::string Parser::ReadString() {
  if (Peek().is != Token::Class::kString) Unexpected("a quoted string");
  std::string text;
  while (Peek().is == Token::Class::kString) text += Take().text;
  return text;
}

std::string Parser::ReadAlias() {
  return Accept("AS") || (AtIdentifier() && !AtAny(kClauseWords)) ? ReadIdentifier() : "";
}

int Parser::ReadSmallInteger() {
  const auto value = ParseInt(Peek().text);
  if (Peek().is != Token::Class::kNumber || !value || value > INT32_MAX) Unexpected("a number");
  Take();
  return static_cast<int>(*value);
}

Type Parser::ReadFields() {
  Type type = Kind::kStruct;
  do {
    type.field_names.push_back(ReadIdentifier());
    Accept(":");
    type.children.push_back(ReadType());
    Accept("NOT NULL");
    if (Accept("COMMENT")) ReadString();
  } while (Accept(","));
  return type;
}

Type Parser::ReadSchema() {
  Type type = At("<", 1) ? ReadType() : ReadFields();
  if (Peek().is != Token::Class::kEnd) Unexpected("the end of the schema");
  return type;
}

Type Parser::ReadType() {
  using enum Kind;
  constexpr auto kPlain = std::to_array<std::pair<std::string_view, Kind>>({
      {"BOOLEAN", kBoolean},
      {"BYTE TINYINT", kByte},
      {"SHORT SMALLINT", kShort},
      {"INT INTEGER", kInt},
      {"LONG BIGINT", kLong},
      {"FLOAT REAL", kFloat},
      {"DOUBLE", kDouble},
      {"STRING", kString},
      {"BINARY", kBinary},
      {"DATE", kDate},
      {"TIMESTAMP TIMESTAMP_LTZ", kTimestamp},
      {"TIMESTAMP_NTZ", kTimestampNtz},
  });
  const Nesting nesting(*this);
  const Position at = Peek().at;
  for (const auto& [names, kind] : kPlain) {
    if (!AcceptAny(names).empty()) return kind;
  }
  if (AtAny("VARCHAR CHAR CHARACTER")) {
    if (!EqualsIgnoreCase(Take().text, "VARCHAR")) ++char_types_;
    InParentheses([&] { return ReadSmallInteger(); });
    return kString;
  }
  Type type;
  if (!AcceptAny("DECIMAL DEC NUMERIC").empty()) {
    type = Type::Decimal(10, 0);
    if (!Accept("(")) return type;
    type.precision = ReadSmallInteger();
    if (Accept(",")) type.scale = ReadSmallInteger();
    Expect(")");
    if (type.precision < 1 || type.precision > kMaxPrecision || type.scale > type.precision) {
      Fail(at, "a decimal has 1 to {} digits, and no more than those after the point",
           kMaxPrecision);
    }
    return type;
  }
  if (Accept("ARRAY <")) {
    type = Type::Array(ReadType());
  } else if (Accept("MAP <")) {
    Type key = ReadType();
    Expect(",");
    type = Type::Map(std::move(key), ReadType());
  } else if (Accept("STRUCT <")) {
    type = ReadFields();
  } else if (AtAny("VECTOR BLOB VARIANT INTERVAL")) {
    Refuse(at, fmt::format("declaring the type {}", ToUpper(Peek().text)));
  } else {
    Unexpected("a type");
  }
  Expect(">");
  return type;
}

}  // namespace parka::sql
