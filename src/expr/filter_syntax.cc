// The text of a filter, as --where takes it.

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "base/text.h"
#include "expr/condition.h"
#include "types/number_text.h"

namespace parka {
namespace {

bool IsWordByte(char c) {
  return IsAsciiDigit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         static_cast<unsigned char>(c) >= 0x80;
}

Filter NegateIf(bool negate, const Filter& filter) { return negate ? !filter : filter; }

/// Recursive descent straight over the text. Between calls, `at_` is at the start of a token.
/// Throws std::invalid_argument.
class ConditionParser {
 public:
  explicit ConditionParser(std::string_view text) : text_(text) { Advance(0); }

  Filter ParseAll() {
    Filter filter = ParseList(Kind::kOr, 0);
    if (at_ < text_.size()) Expected("AND, OR or the end");
    return filter;
  }

 private:
  using Kind = Condition::Kind;

  char Peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : 0; }

  void Advance(size_t bytes) {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_ + bytes), text_.size());
  }

  std::string_view PeekWord() const {
    size_t size = 0;
    while (IsWordByte(Peek(size))) ++size;
    return text_.substr(at_, size);
  }

  /// Moves past a keyword or a symbol, if it is next.
  bool Take(std::string_view token) {
    const bool found = IsWordByte(token[0]) ? EqualsIgnoreCase(PeekWord(), token)
                                            : text_.substr(at_).starts_with(token);
    if (found) Advance(token.size());
    return found;
  }

  void Require(std::string_view token) {
    if (!Take(token)) Expected(token);
  }

  [[noreturn]] void Expected(std::string_view what) const {
    const auto starts_character = [](char c) { return (c & 0xC0) != 0x80; };
    const auto place = std::ranges::count_if(text_.substr(0, at_), starts_character) + 1;
    throw std::invalid_argument(
        at_ == text_.size()
            ? fmt::format("expected {} at the end", what)
            : fmt::format("expected {} at character {}: {:.30}", what, place, text_.substr(at_)));
  }

  /// A doubled quote stands for itself.
  std::string ParseQuoted() {
    const char quote = Peek();
    std::string value;
    for (size_t size = 1; at_ + size < text_.size(); ++size) {
      const bool is_quote = Peek(size) == quote;
      if (is_quote) ++size;
      if (is_quote && Peek(size) != quote) {
        Advance(size);
        return value;
      }
      value += Peek(size);
    }
    Expected("a closing quote for the one");
  }

  Operand ParseNumber() {
    size_t size = 1;
    while (IsWordByte(Peek(size)) || Peek(size) == '.' ||
           ((Peek(size) == '+' || Peek(size) == '-') && (Peek(size - 1) | 0x20) == 'e')) {
      ++size;
    }
    const std::string_view digits = text_.substr(at_, size);
    if (!ParseScaled(digits, 0)) Expected("a number");
    Advance(size);
    if (Peek() == '-') Expected("single quotes around the date that continues");
    return Operand::Number{std::string(digits)};
  }

  std::string ParseName() {
    if (Peek() == '"' || Peek() == '`') return ParseQuoted();
    const std::string_view word = PeekWord();
    if (word.empty() || EqualsIgnoreCase(word, "AND") || EqualsIgnoreCase(word, "OR")) {
      Expected("a column or a value");
    }
    Advance(word.size());
    return std::string(word);
  }

  Operand ParseOperand() {
    if (Take("NULL")) return {};
    if (Take("TRUE")) return true;
    if (Take("FALSE")) return false;
    if (IsAsciiDigit(Peek()) || Peek() == '-' || Peek() == '+' || Peek() == '.')
      return ParseNumber();
    // The column decides how text is read, and these words are also common column names.
    const size_t start = at_;
    if ((Take("DATE") || Take("TIME") || Take("TIMESTAMP")) && Peek() != '\'') at_ = start;
    if (Peek() == '\'') return ParseQuoted();
    Operand::Path column{{ParseName()}};
    while (Take(".")) column.names.push_back(ParseName());
    return column;
  }

  Filter ParseIs(const Operand& left) {
    if (Take("NULL")) return left.IsNull();
    if (Take("TRUE")) return !left.IsNull() && left.In({true});
    if (Take("FALSE")) return !left.IsNull() && left.In({false});
    Expected("NULL, TRUE or FALSE");
  }

  Filter ParseIn(const Operand& left) {
    Require("(");
    std::vector<Operand> values = {ParseOperand()};
    while (Take(",")) values.push_back(ParseOperand());
    Require(")");
    return left.In(std::move(values));
  }

  Filter ParseBetween(const Operand& left) {
    const Operand low = ParseOperand();
    Require("AND");
    return left.Between(low, ParseOperand());
  }

  Filter ParseLike(const Operand& left) {
    if (Peek() != '\'') Expected("a pattern in single quotes");
    std::string pattern = ParseQuoted();
    if (!Take("ESCAPE")) return left.Like(std::move(pattern));
    if (Peek() != '\'' || Peek(2) != '\'') Expected("one character in single quotes");
    const char escape = Peek(1);
    Advance(3);
    return left.Like(std::move(pattern), escape);
  }

  Filter ParseTest() {
    const Operand left = ParseOperand();
    if (Take("<>") || Take("!=")) return left != ParseOperand();
    if (Take("<=")) return left <= ParseOperand();
    if (Take(">=")) return left >= ParseOperand();
    if (Take("==") || Take("=")) return left == ParseOperand();
    if (Take("<")) return left < ParseOperand();
    if (Take(">")) return left > ParseOperand();
    if (Take("IS")) return Take("NOT") ? !ParseIs(left) : ParseIs(left);
    const bool negate = Take("NOT");
    if (Take("IN")) return NegateIf(negate, ParseIn(left));
    if (Take("BETWEEN")) return NegateIf(negate, ParseBetween(left));
    if (Take("LIKE")) return NegateIf(negate, ParseLike(left));
    if (negate) Expected("IN, BETWEEN or LIKE");
    if (Holds<bool>(left) || Holds<std::monostate>(left)) {
      return Filter(Condition{Kind::kLiteral, {left}});
    }
    if (!Holds<Operand::Path>(left)) Expected("a comparison");
    if (Peek() == '(') Expected("a comparison (there are no functions)");
    return left.In({true});
  }

  Filter ParseFactor(int depth) {
    if (depth > kMaxPredicateNesting) {
      throw std::invalid_argument(
          fmt::format("nested deeper than {} levels", kMaxPredicateNesting));
    }
    if (Take("NOT")) return !ParseFactor(depth + 1);
    if (!Take("(")) return ParseTest();
    Filter inner = ParseList(Kind::kOr, depth + 1);
    Require(")");
    return inner;
  }

  Filter ParseList(Kind kind, int depth) {
    std::vector<Filter> terms;
    do {
      terms.push_back(kind == Kind::kOr ? ParseList(Kind::kAnd, depth) : ParseFactor(depth));
    } while (Take(kind == Kind::kOr ? "OR" : "AND"));
    return kind == Kind::kOr ? Filter::AnyOf(terms) : Filter::AllOf(terms);
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

Result<Filter> ParseFilter(std::string_view text) {
  if (text.size() > kMaxPredicateBytes) {
    return Usage("predicate: longer than {} bytes", kMaxPredicateBytes);
  }
  try {
    return ConditionParser(text).ParseAll();
  } catch (const std::invalid_argument& error) {
    return Usage("predicate: {}", error.what());
  }
}

}  // namespace parka
