// Long lists of literals after IN and VALUES. DuckDB takes kilobytes and microseconds to plan each
// expression, so they reach it as rows of text.

#include <algorithm>

#include "sql/translate/casts.h"
#include "sql/translate/translator.h"

namespace parka::sql {
namespace {

constexpr size_t kMinLongList = 1000;
// Beyond this, looking the values up in an index costs more than a scan.
constexpr size_t kMaxFilteredListBytes = 1 << 20;

// The type of a literal, and the type that it is cast to. Mostly a column has only one such form.
struct LiteralForm {
  Type written;
  Type cast;

  bool operator==(const LiteralForm&) const = default;
};

struct LiteralColumn {
  std::vector<LiteralForm> forms;
  /// For each form, the texts of the rows that have it.
  std::vector<std::vector<const std::string*>> texts;
  Type type;

  bool Add(const Expr& item, size_t row, size_t rows) {
    constexpr size_t kMaxForms = 8;
    const bool is_cast = item.form == Expr::Form::kCast && item.text == "cast";
    const Expr& literal = is_cast ? *item.args[0] : item;
    const auto common = CommonType(type, item.type);
    if (literal.form != Expr::Form::kLiteral || literal.type.is_interval() || !common) return false;
    type = *common;
    if (literal.type.kind == Kind::kNull) return true;
    // The digits of a decimal only count toward the column's type.
    const bool is_decimal = literal.type.kind == Kind::kDecimal && !is_cast;
    const LiteralForm form = is_decimal ? LiteralForm{} : LiteralForm{literal.type, item.type};
    const size_t index = std::ranges::find(forms, form) - forms.begin();
    if (index == forms.size()) {
      forms.push_back(form);
      texts.emplace_back(rows);
    }
    texts[index][row] = &literal.text;
    return forms.size() <= kMaxForms;
  }

  Value Converted(const Value& text, const LiteralForm& form, Position at) const {
    if (form == LiteralForm{}) return Cast(text, type, at);
    const Value written = form.written.kind == Kind::kBinary ? Apply("unhex", at, {text})
                                                             : Cast(text, form.written, at);
    return Cast(Cast(written, form.cast, at, CastMode::kExplicit), type, at);
  }
};

bool IsRow(const Expr& expr) { return expr.form == Expr::Form::kCall && expr.text == "struct"; }

// Whether a Filter reads the literal as SQL does beside a column of this type.
bool IsPlainMember(const Expr& item, const Type& column) {
  const Type& type = item.type;
  return item.form == Expr::Form::kLiteral &&
         (type.kind == Kind::kString ? column == type : type.is_integral() && column.is_integral());
}

}  // namespace

// `with` is a row type that the columns must also hold, or kNull.
std::optional<Relation> Translator::LiteralRows(const std::vector<std::vector<ExprPtr>>& rows,
                                                const Type& with, Position at) {
  const size_t width = rows[0].size();
  if (rows.size() * width < kMinLongList) return std::nullopt;
  std::vector<LiteralColumn> columns(width);
  for (size_t i = 0; i < std::min(width, with.children.size()); ++i)
    columns[i].type = with.children[i];
  for (size_t row = 0; row < rows.size(); ++row) {
    if (rows[row].size() != width) return std::nullopt;
    for (size_t i = 0; i < width; ++i) {
      if (!columns[i].Add(*rows[row][i], row, rows.size())) return std::nullopt;
    }
  }
  // The first column counts the rows, even if all others are null.
  std::vector<std::vector<const std::string*>> texts(1, {rows.size(), nullptr});
  for (const LiteralColumn& column : columns)
    texts.insert(texts.end(), column.texts.begin(), column.texts.end());
  const Relation given = Nest(environment_.OpenTexts(texts));
  Relation relation{given.sql};
  size_t next = 1;
  for (const LiteralColumn& column : columns) {
    Values choices = {Typed("NULL", column.type)};
    for (const LiteralForm& form : column.forms)
      choices.push_back(column.Converted(given.columns[next++].value, form, at));
    relation.columns.push_back({fmt::format("col{}", relation.columns.size() + 1),
                                {"coalesce(" + JoinSql(choices) + ")", column.type}});
  }
  return relation;
}

std::optional<Value> Translator::BindLongList(const Expr& in, Scope& scope) {
  // DuckDB takes no subquery within a lambda.
  if (in.args.size() <= kMinLongList / 2 || !scope.lambda_variables.empty()) return std::nullopt;
  const bool has_rows =
      std::ranges::all_of(in.args, [](const ExprPtr& arg) { return IsRow(*arg); });
  std::vector<std::vector<ExprPtr>> rows;
  for (size_t i = 1; i < in.args.size(); ++i)
    rows.push_back(has_rows ? in.args[i]->args : std::vector{in.args[i]});
  const Value tested = BindExpr(*in.args[0], scope);
  const Type shape = has_rows ? tested.type : Type::Array(tested.type);
  if (shape.children.size() != rows[0].size()) return std::nullopt;
  const auto list = LiteralRows(rows, shape, in.at);
  if (!list) return std::nullopt;
  ++varying_parts_;
  Values fields;
  for (const Column& column : list->columns) fields.push_back(column.value);
  const Value member = has_rows ? MakeStruct(shape.field_names, fields) : fields[0];
  Value result{fmt::format("({} IN (SELECT {} FROM {}))", Cast(tested, member.type, in.at).sql,
                           member.sql, list->sql),
               Kind::kBoolean};
  if (tested.origin.scan < 0) return result;
  std::vector<Operand> members;
  size_t bytes = 0;
  for (size_t i = 1; i < in.args.size(); ++i) {
    const Expr& item = *in.args[i];
    bytes += item.text.size() + 1;
    if (!IsPlainMember(item, tested.type) || bytes > kMaxFilteredListBytes) return result;
    members.push_back(item.type.is_integral() ? Operand::Number{item.text} : Operand(item.text));
  }
  result.filters =
      BothWays(FixedFilter(tested.origin, Operand(tested.origin.path).In(std::move(members))));
  return result;
}

}  // namespace parka::sql
