#include "sql/syntax/lexer.h"

#include <cstdint>
#include <optional>

#include "base/encodings.h"
#include "base/text.h"

namespace parka::sql {
namespace {

bool IsQuote(char c) { return c == '\'' || c == '"'; }

bool IsWordPart(char c) {
  return IsAsciiDigit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c & 0x80) != 0;
}

void AppendUtf8(uint32_t code, std::string& text) {
  if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) code = '?';
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(tail == 0 ? code : (0xff80 >> tail) | (code >> (6 * tail)));
  for (int i = tail; i-- > 0;) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

// The length of the comment that starts `text`, which may hold others. 0 if it is never closed.
size_t BlockCommentLength(std::string_view text) {
  int depth = 0;
  for (size_t at = 0; at + 1 < text.size(); ++at) {
    const std::string_view pair = text.substr(at, 2);
    if (pair != "/*" && pair != "*/") continue;
    depth += pair == "/*" ? 1 : -1;
    if (depth == 0) return at + 2;
    ++at;
  }
  return 0;
}

}  // namespace

char Lexer::Peek(size_t ahead) const {
  return offset_ + ahead < text_.size() ? text_[offset_ + ahead] : '\0';
}

char Lexer::Advance() {
  const char c = text_[offset_++];
  if (c == '\n') {
    at_ = {at_.line + 1, 1};
  } else if ((c & 0xc0) != 0x80) {
    ++at_.column;
  }
  return c;
}

void Lexer::SkipBlanks() {
  while (!done()) {
    const std::string_view rest = text_.substr(offset_);
    size_t length = rest[0] == ' ' || (rest[0] >= '\t' && rest[0] <= '\r') ? 1 : 0;
    if (rest.starts_with("\xef\xbb\xbf")) length = 3;
    if (rest.starts_with("--")) length = std::min(rest.find('\n'), rest.size());
    if (rest.starts_with("/*")) length = BlockCommentLength(rest);
    if (length == 0) return;
    while (length-- > 0) Advance();
  }
}

bool Lexer::AtQuote() const {
  const char prefix = static_cast<char>(Peek() | 0x20);
  return IsQuote(Peek()) || Peek() == '`' || ((prefix == 'r' || prefix == 'x') && IsQuote(Peek(1)));
}

void Lexer::ReadEscape(std::string& text) {
  const std::string_view rest = text_.substr(offset_);
  std::optional<char32_t> code;
  size_t length = 0;
  if (rest[0] == 'u' || rest[0] == 'U') {
    length = rest[0] == 'u' ? 5 : 9;
    code = CodeAt(rest.substr(1), length - 1);
    if (code >= 0xd800 && code < 0xdc00 && rest.substr(length).starts_with("\\u")) {
      if (const auto low = CodeAt(rest.substr(length + 2), 4); low >= 0xdc00 && low < 0xe000) {
        code = 0x10000 + ((*code - 0xd800) << 10) + (*low - 0xdc00);
        length += 6;
      }
    }
  } else if (rest[0] == '0' || rest[0] == '1') {
    length = 3;
    code = CodeAt(rest, length, 8);
  }
  if (code) {
    AppendUtf8(*code, text);
    while (length-- > 0) Advance();
    return;
  }
  const char c = Advance();
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1a", 6);
  const size_t known = std::string_view("0bnrtZ").find(c);
  // LIKE needs these two to stay escaped.
  if (c == '%' || c == '_') text += '\\';
  text += known == std::string_view::npos ? c : kMeanings[known];
}

bool Lexer::ReadQuoted(std::string& text) {
  const bool has_escapes = IsQuote(Peek());
  if (IsWordPart(Peek())) Advance();
  const char quote = Advance();
  while (!done()) {
    const char c = Advance();
    if (c == '`' && quote == c && Peek() == c) {
      text += Advance();
    } else if (c == quote) {
      return true;
    } else if (c == '\\' && has_escapes && !done()) {
      ReadEscape(text);
    } else {
      text += c;
    }
  }
  return false;
}

void Lexer::ReadWord(std::string& text) {
  while (IsWordPart(Peek())) text += Advance();
}

void Lexer::ReadNumber(Token& token) {
  token.is = Token::Class::kNumber;
  while (IsAsciiDigit(Peek())) token.text += Advance();
  if (Peek() == '.') token.text += Advance();
  while (IsAsciiDigit(Peek())) token.text += Advance();
  const bool is_signed = Peek(1) == '+' || Peek(1) == '-';
  if ((Peek() | 0x20) == 'e' && is_signed && IsAsciiDigit(Peek(2))) {
    token.text += Advance();
    token.text += Advance();
  }
  ReadWord(token.text);
}

Token Lexer::Next() {
  SkipBlanks();
  Token token{.at = at_, .offset = offset_};
  if (done()) return token;
  const char first = Peek();
  if (AtQuote()) {
    token.is = first == '`' ? Token::Class::kQuotedName : Token::Class::kString;
    if ((first | 0x20) == 'x') token.is = Token::Class::kBinary;
    if (!ReadQuoted(token.text)) Fail(token.at, "this quote is never closed");
  } else if (IsAsciiDigit(first) || (first == '.' && IsAsciiDigit(Peek(1)))) {
    ReadNumber(token);
  } else if (IsWordPart(first)) {
    token.is = Token::Class::kWord;
    ReadWord(token.text);
  } else {
    if (first == '/' && Peek(1) == '*') Fail(token.at, "this comment is never closed");
    token.is = Token::Class::kSymbol;
    size_t length = 1;
    for (const std::string_view symbol :
         {"<=", ">=", "<>", "!=", "==", "||", "=>", "->", "::", "<=>"}) {
      if (text_.substr(offset_).starts_with(symbol)) length = symbol.size();
    }
    while (length-- > 0) token.text += Advance();
  }
  return token;
}

std::vector<StatementText> SplitScript(std::string_view script) {
  std::vector<StatementText> statements;
  Lexer lexer({script});
  for (lexer.SkipBlanks(); !lexer.done(); lexer.SkipBlanks()) {
    const Position at = lexer.at_;
    const size_t begin = lexer.offset_;
    size_t end = begin;
    for (; !lexer.done() && lexer.Peek() != ';'; lexer.SkipBlanks()) {
      std::string ignored;
      if (lexer.AtQuote()) {
        lexer.ReadQuoted(ignored);
      } else if (IsWordPart(lexer.Peek())) {
        lexer.ReadWord(ignored);
      } else if (lexer.Advance() == '/' && lexer.Peek() == '*') {
        lexer.offset_ = script.size();
      }
      end = lexer.offset_;
    }
    const bool has_semicolon = !lexer.done();
    if (has_semicolon) lexer.Advance();
    if (end > begin) statements.push_back({script.substr(begin, end - begin), at, has_semicolon});
  }
  return statements;
}

}  // namespace parka::sql
