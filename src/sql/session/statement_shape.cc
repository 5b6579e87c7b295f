#include "sql/session/statement_shape.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/text.h"
#include "sql/session/errors.h"
#include "sql/syntax/lexer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace parka::sql {
namespace {

constexpr size_t kMaxStoredStatementBytes = 4000;

// A token of a statement without its literals.
struct ShapePiece {
  std::string text;
  /// In upper case, for comparing.
  std::string word;
  bool is_spaced = false;
  /// It ends a list in brackets, of which more followed.
  bool is_repeated = false;
};
using Shape = std::vector<ShapePiece>;

// Counted from the end, from 1.
std::string_view WordBack(const Shape& shape, size_t back) {
  return back > shape.size() ? std::string_view() : shape[shape.size() - back].word;
}

bool IsLiteralAfter(const Shape& shape, const Token& token) {
  if (token.is != Token::Class::kWord)
    return token.is != Token::Class::kSymbol && token.is != Token::Class::kQuotedName;
  const std::string word = ToUpper(token.text);
  const std::string_view before = WordBack(shape, 1);
  return (word == "TRUE" || word == "FALSE" || word == "NULL") && before != "IS" && before != "NOT";
}

void AddLiteral(Shape& shape, bool is_spaced, bool folds_lists) {
  const std::string_view operand = WordBack(shape, 2);
  const bool is_sign = WordBack(shape, 1) == "-" && !operand.empty() &&
                       operand.find_first_not_of("(,=<>!") == operand.npos;
  if (is_sign) {
    is_spaced = shape.back().is_spaced;
    shape.pop_back();
  }
  if (folds_lists && WordBack(shape, 1) == "," && WordBack(shape, 2) == "?") {
    shape.pop_back();
  } else {
    shape.push_back({"?", "?", is_spaced});
  }
}

// Drops the list that has just closed if it repeats the one before, as the rows of VALUES do.
void FoldRepeat(Shape& shape, size_t open) {
  const size_t length = shape.size() - open;
  if (open <= length || shape[open - 1].word != ",") return;
  const std::span all(shape);
  if (!std::ranges::equal(all.subspan(open), all.subspan(open - 1 - length, length), {},
                          &ShapePiece::word, &ShapePiece::word)) {
    return;
  }
  shape.resize(open - 1);
  shape.back().is_repeated = true;
}

// With `folds_lists`, a list of literals counts as one.
Shape ShapeOf(std::string_view text, bool folds_lists) {
  Shape shape;
  std::vector<size_t> opens;
  Lexer lexer({text});
  const auto next = [&] {
    try {
      return lexer.Next();
    } catch (const Fault&) {
      // That statement reports it when its turn comes.
      return Token();
    }
  };
  for (Token token; (token = next()).is != Token::Class::kEnd;) {
    const bool is_spaced =
        token.offset > 0 && (static_cast<uint8_t>(text[token.offset - 1]) <= ' ' ||
                             text.substr(0, token.offset).ends_with("*/"));
    if (IsLiteralAfter(shape, token)) {
      AddLiteral(shape, is_spaced, folds_lists);
      continue;
    }
    if (token.is == Token::Class::kQuotedName) token.text = "`" + token.text + "`";
    if (token.text == "(") opens.push_back(shape.size());
    shape.push_back({token.text, ToUpper(token.text), is_spaced});
    if (token.text != ")" || opens.empty()) continue;
    FoldRepeat(shape, opens.back());
    opens.pop_back();
  }
  return shape;
}

}  // namespace

std::string WithoutLiterals(std::string_view statement) {
  arrow::util::InitializeUTF8();
  std::string text;
  for (const ShapePiece& piece : ShapeOf(statement, /*folds_lists=*/false)) {
    if (text.size() + piece.text.size() > kMaxStoredStatementBytes) return text + " ...";
    if (piece.is_spaced && !text.empty()) text += ' ';
    text += arrow::util::ValidateUTF8(piece.text) ? piece.text : "?";
    if (piece.is_repeated) text += ", ...";
  }
  return text;
}

uint64_t DigestOfTokens(std::string_view text, uint64_t digest) {
  Lexer lexer({text});
  for (Token token; (token = lexer.Next()).is != Token::Class::kEnd;) {
    if (token.is == Token::Class::kWord) token.text = ToUpper(token.text);
    token.text.push_back(static_cast<char>(token.is));
    digest = XXH3_64bits_withSeed(token.text.data(), token.text.size(), digest);
  }
  return digest;
}

std::string WordsOf(std::string_view text) {
  std::string words;
  for (const ShapePiece& piece : ShapeOf(text, /*folds_lists=*/true))
    words.append(piece.word).push_back(' ');
  return words;
}

}  // namespace parka::sql
