// The parser of Spark SQL. Its files divide the grammar among them.

#pragma once

#include <deque>

#include "sql/syntax/statement.h"

namespace parka::sql {

/// Recursive descent over one statement of Spark SQL. `words` are upper-case keywords or symbols,
/// separated by blanks.
class Parser {
 public:
  explicit Parser(const StatementText& text) : text_(text.text), lexer_(text) {}

  Statement ReadStatement();
  /// All of the text as a type, or as a list of columns, which gives a struct.
  Type ReadSchema();

 private:
  /// Keeps recursion, here and in whatever walks the tree, within the stack.
  class Nesting {
   public:
    explicit Nesting(Parser& parser) : parser_(parser), outer_(parser.depth_) { Deepen(); }
    ~Nesting() { parser_.depth_ = outer_; }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    void Deepen();

   private:
    Parser& parser_;
    const int outer_;
  };

  // parser.cc
  const Token& Peek(size_t ahead = 0);
  Token Take();
  bool At(std::string_view words, size_t ahead = 0);
  bool AtAny(std::string_view choices, size_t ahead = 0);
  bool AtIdentifier(size_t ahead = 0);
  bool Accept(std::string_view words);
  /// The choice that was there, or "".
  std::string AcceptAny(std::string_view choices);
  void Expect(std::string_view words);
  [[noreturn]] void Unexpected(std::string_view wanted);
  /// What `read` gives for each item of a list with commas.
  auto ReadList(const auto& read) {
    std::vector<decltype(read())> items;
    do items.push_back(read());
    while (Accept(","));
    return items;
  }
  auto InParentheses(const auto& read) {
    Expect("(");
    auto inner = read();
    Expect(")");
    return inner;
  }
  auto ReadTuple(const auto& read) {
    return InParentheses([&] { return ReadList(read); });
  }
  std::string ReadIdentifier();
  Name ReadName();
  Names ReadIdentifierList();
  std::vector<Name> ReadNameList();
  std::string ReadString();
  std::string ReadAlias();
  int ReadSmallInteger();
  Type ReadType();
  Type ReadFields();

  // expression_parser.cc
  ExprPtr ReadExpr();
  std::vector<ExprPtr> ReadExprs();
  std::vector<ExprPtr> ReadExprTuple();
  ExprPtr ReadLogical(bool is_or);
  ExprPtr ReadPredicate();
  ExprPtr ReadTest(const ExprPtr& value, Position at);
  ExprPtr ReadOperators(size_t level = 0);
  ExprPtr ReadUnary();
  ExprPtr ReadPrimary();
  ExprPtr ReadStar(Expr star);
  ExprPtr ReadCase();
  ExprPtr ReadArgument();
  ExprPtr ReadCall();
  bool ReadKeywordArguments(Expr& call);
  Window ReadWindow();
  Window::Bound ReadFrameBound();
  std::vector<SortKey> ReadSortKeys();

  // literal_parser.cc
  /// Null if there is none.
  ExprPtr ReadLiteral();
  ExprPtr ReadNumber();
  ExprPtr ReadInterval();

  // query_parser.cc
  bool AtQuery(size_t ahead = 0);
  std::vector<CommonTable> ReadWith();
  QueryPtr ReadQuery(std::vector<CommonTable> with = {});
  QueryPtr ReadSubquery();
  Query ReadSetOperations(bool intersections);
  Query ReadQueryPrimary();
  Query ReadValues();
  Query ReadSelect();
  void ReadGroupBy(Query& query);
  SourcePtr ReadFrom();
  SourcePtr ReadJoins();
  SourcePtr ReadSource();
  SourcePtr ReadLateralView(SourcePtr left);
  SelectItem ReadSelectItem();
  bool AtPivot();
  SourcePtr ReadPivot(SourcePtr left);

  // column_parser.cc
  std::vector<ColumnClause> ReadColumnClauses();
  void ReadColumnDefinition(ColumnClause& clause);
  /// Empty if there is none, and "" for FIRST.
  std::optional<std::string> ReadColumnPlace();
  void ReadColumnAlterations(ColumnClause& clause);

  // statement_parser.cc
  void ReadBody(Statement& statement);
  StringMap ReadProperties();
  ColumnDefinition ReadColumn();
  ColumnDefinition ReadColumnNamed(const Name& name);
  Assignments ReadPartition();
  Assignments ReadAssignments();
  SourcePtr ReadTarget();
  void ReadCreate(Statement& statement);
  CreateTable ReadCreateTable();
  CreateView ReadCreateView(bool replaces, bool is_temporary);
  /// CACHE, ANALYZE and the other statements that tend what parka does not keep.
  bool ReadUpkeep(Statement& statement);
  IndexChange ReadIndexChange(bool drops);
  Insert ReadInsert(std::vector<CommonTable> with);
  Merge ReadMerge();
  MergeClause ReadMergeClause();
  void ReadAlter(Statement& statement);
  AlterTable ReadAlterTable();
  CreateDatabase ReadCreateDatabase();
  Describe ReadDescribe();
  Show ReadShow();
  Set ReadSet();
  Call ReadProcedureCall();

  std::string_view text_;
  Lexer lexer_;
  std::deque<Token> ahead_;
  int depth_ = 0;
  /// Whether the SELECT that is being read calls input_file_name.
  bool names_files_ = false;
  int char_types_ = 0;
};

/// Checks its height.
ExprPtr Finished(Expr expr);
ExprPtr MakeCall(Position at, std::string name, std::vector<ExprPtr> args);
ExprPtr MakeLiteral(Position at, Type type, std::string text);

}  // namespace parka::sql
