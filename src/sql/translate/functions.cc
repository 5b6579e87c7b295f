#include "sql/translate/functions.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/ordering.h"

namespace parka::sql {
namespace {

using enum Kind;

constexpr auto kCastFunctions = std::to_array<Kind>(
    {kBoolean, kByte, kShort, kInt, kLong, kFloat, kDouble, kString, kBinary, kDate, kTimestamp});

std::optional<Type> TypeOfLetter(char letter) {
  constexpr auto kKinds = std::to_array<Kind>(
      {kBoolean, kInt, kLong, kDouble, kString, kBinary, kDate, kTimestamp, kTimestampNtz});
  const size_t index = std::string_view("bildsxDTL").find(letter);
  return index < kKinds.size() ? std::optional<Type>(kKinds[index]) : std::nullopt;
}

bool Convert(Value& value, const Type& type) {
  if (!CanCast(value.type, type, CastMode::kImplicit)) return false;
  value = Cast(value, type, {});
  return true;
}

bool FitArgument(char letter, Values& args, size_t index) {
  Value& arg = args[index];
  const Kind kind = arg.type.kind;
  // An offset in the text counts, and so does a day that starts after midnight.
  if (letter == 'L' && kind != kTimestampNtz) Convert(arg, kTimestamp);
  if (const auto type = TypeOfLetter(letter)) return Convert(arg, *type);
  switch (letter) {
    case 'n':
      return arg.type.is_numeric() || Convert(arg, kDouble);
    case 'N':
      return arg.type.is_numeric() || arg.type.is_datetime() || arg.type.is_interval() ||
             Convert(arg, kDouble);
    case 'F':
      return kind == kArray && Convert(arg, Type::Array(kDouble));
    case 'I':
      return arg.type.is_integral() || kind == kNull;
    case 'X':
      return kind == kBinary;
    case 'a':
      return kind == kArray || (kind == kNull && Convert(arg, Type::Array(kNull)));
    case 't':
      if (!Convert(arg, kString)) return false;
      arg.sql = MayFail(arg.sql);
      return true;
    case 'S':
      return (kind == kArray || kind == kNull) && Convert(arg, Type::Array(kString));
    case 'm':
      return kind == kMap;
    default:
      return true;
  }
}

bool FitArguments(std::string_view parameters, Values& args) {
  const bool repeats = parameters.ends_with('+');
  if (repeats) parameters.remove_suffix(1);
  if (repeats ? args.size() < parameters.size() : args.size() != parameters.size()) return false;
  const auto letter = [&](size_t i) { return parameters[std::min(i, parameters.size() - 1)]; };
  std::optional<Type> common = kNull;
  for (size_t i = 0; i < args.size() && common; ++i) {
    if (letter(i) == '=') common = CommonType(*common, args[i].type);
  }
  for (size_t i = 0; i < args.size() && common; ++i) {
    if (letter(i) == '=' && !Convert(args[i], *common)) return false;
    if (!FitArgument(letter(i), args, i)) return false;
  }
  return common.has_value();
}

Type ResultType(char letter, const Values& args) {
  if (const auto type = TypeOfLetter(letter)) return *type;
  const Type& first = args[0].type;
  switch (letter) {
    case '[':
      return Type::Array(first);
    case 'S':
      return Type::Array(kString);
    case 'F':
      return Type::Array(kDouble);
    case 'y':
      return kByte;
    case '0':
      return kNull;
    case 'v':
      return first.children.back();
    case 'K':
      return Type::Array(first.children[0]);
    case 'V':
      return Type::Array(first.children[1]);
    case 'M':
      return Type::Map(first.children[0], args[1].type.children[0]);
    case 'E':
      return Type::Array(EntryOf(first));
    case 'P':
      return Type::Map(kString, kString);
    default:
      return first;
  }
}

std::string Expand(std::string_view pattern, const Application& call, const Values& args) {
  if ((call.distinct && pattern.find("$d") == std::string_view::npos) ||
      (call.ignores_nulls && pattern.find("$n") == std::string_view::npos)) {
    Refuse(call.at,
           fmt::format("{} in {}", call.distinct ? "DISTINCT" : "IGNORE NULLS", call.name));
  }
  std::string sql;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '$') {
      sql += pattern[i];
      continue;
    }
    const char what = pattern[++i];
    if (what == 'f') sql += call.name;
    if (what == '*') sql += JoinSql(args);
    if (what == '#') sql += JoinSql({args.begin() + 1, args.end()});
    if (what == 'd' && call.distinct) sql += "DISTINCT ";
    if (what == 'n' && call.ignores_nulls) sql += " IGNORE NULLS";
    if (what == 'o') sql += call.suffix;
    if (what >= '1' && what <= '9') sql += args[what - '1'].sql;
  }
  return sql;
}

// Brings the forms that DuckDB lacks into those of the table.
void Simplify(Application& call) {
  Values& args = call.args;
  if (call.name == "count" && args.size() > 1) {
    Values present;
    for (const Value& arg : args) present.push_back({arg.sql + " IS NOT NULL"});
    args = {
        {fmt::format("CASE WHEN {} THEN row({}) END", JoinSql(present, " AND "), JoinSql(args))}};
  } else if (call.name == "first" || call.name == "last") {
    if (args.size() == 2) {
      call.ignores_nulls = call.Literal(1) == "true";
      args.pop_back();
    }
    // DuckDB skips nulls only in a window.
    if (call.ignores_nulls && args.size() == 1 && call.suffix.empty()) {
      call.suffix = " FILTER (WHERE " + args[0].sql + " IS NOT NULL)";
      call.ignores_nulls = false;
    } else if (call.ignores_nulls && args.size() == 1 &&
               call.suffix.find(") OVER (") == std::string::npos &&
               call.suffix.starts_with(" FILTER")) {
      call.suffix.insert(call.suffix.size() - 1, " AND " + args[0].sql + " IS NOT NULL");
      call.ignores_nulls = false;
    }
  } else if (call.name == "percentile_approx" && args.size() == 3) {
    // The answer is exact, whatever accuracy is asked for.
    if (call.IntegerLiteral(2) < 1) call.Mismatch();
    args.pop_back();
  } else if (call.name == "bit_count" && args.size() == 1 && args[0].type.kind == kBoolean) {
    args[0] = Typed(args[0].sql, kInt);
  } else if (call.name == "array_join" && args.size() == 3) {
    const std::string filler = call.As(2, kString).sql;
    args[0] = {fmt::format("CASE WHEN {1} IS NOT NULL THEN list_transform({0}, lambda e: "
                           "coalesce(e, {1})) END",
                           call.As(0, Type::Array(kString)).sql, filler),
               Type::Array(kString)};
    args.pop_back();
  } else if (call.name == "decode" && args.size() > 2) {
    Values branches;
    for (size_t i = 1; i + 1 < args.size(); i += 2)
      branches.insert(branches.end(), {Apply("<=>", call.at, {args[0], args[i]}), args[i + 1]});
    branches.push_back(args.size() % 2 == 0 ? args.back() : Typed("NULL", kString));
    call.name = "case";
    args = std::move(branches);
  } else if (call.name == "str_to_map" && !args.empty()) {
    if (args.size() == 1) args.push_back(TextValue(","));
    if (args.size() == 2) args.push_back(TextValue(":"));
  } else if (call.name == "nvl2" && args.size() == 3) {
    call.name = "if";
    args[0] = Apply("isnotnull", call.at, {args[0]});
  } else if (call.name == "nullif" && args.size() == 2) {
    call.name = "if";
    args = {Apply("=", call.at, args), {"NULL", kNull, true}, args[0]};
  }
}

Value ApplyRow(const Application& call) {
  bool is_known = false;
  for (const auto rows : {ScalarFunctions(), AggregateFunctions(), WindowFunctions()}) {
    for (const FunctionRow& row : rows) {
      if (!IsAmong(call.name, row.names)) continue;
      is_known = true;
      Values args = call.args;
      if (FitArguments(row.parameters, args)) {
        return Typed(Expand(row.sql, call, args), ResultType(row.result[0], args));
      }
    }
  }
  if (IsAmong(call.name, "rand randn shuffle") && call.args.size() == (call.name[0] == 'r' ? 1 : 2))
    Refuse(call.at, fmt::format("a seed in {}", call.name));
  if (is_known) call.Mismatch();
  for (const Kind kind : kCastFunctions) {
    if (SparkName(kind) != call.name) continue;
    call.RequireCount(1, 1);
    return Cast(call.args[0], kind, call.at, CastMode::kExplicit);
  }
  if (IsGenerator(call.name)) Fail(call.at, "{} must be a whole item of a SELECT list", call.name);
  Refuse(call.at, fmt::format("the function {}", call.name));
}

Value ApplyAsWritten(Application& call) {
  Simplify(call);
  MatchElements(call);
  for (const auto family :
       {ApplyOperator, ApplyIntervalFunction, ApplyArithmetic, ApplyStatistic, ApplyConstructor,
        ApplyTextFunction, ApplyDateFunction, ApplyHashFunction, ApplyJsonFunction}) {
    if (auto value = family(call)) return *std::move(value);
  }
  if (auto value = ApplyToSortKeys(call, ApplyRow)) return *std::move(value);
  return ApplyRow(call);
}

// Whether the result may hold the argument itself or its text, rather than what follows from it.
bool MayShow(const Application& call, size_t index, const Type& result) {
  const std::string& name = call.name;
  const bool is_test =
      (name == "if" || name == "case") && index % 2 == 0 && index + 1 < call.args.size();
  const bool only_picks = index == 1 ? name.ends_with("_by") : index == 0 && name == "nvl2";
  const bool tells_little =
      (result.kind == kBoolean || result.is_integral()) && result != call.args[index].type;
  constexpr auto kComputing = std::to_array<std::string_view>(
      {"+", "-", "*", "/", "avg", "date_format", "format_number", "from_unixtime", "round",
       "string", "sum", "typeof", "bround", "to_char", "try_add", "try_avg", "try_multiply",
       "try_subtract", "try_sum"});
  return !is_test && !only_picks && !tells_little && std::ranges::count(kComputing, name) == 0;
}

}  // namespace

Value Application::As(size_t index, const Type& type) const { return Cast(args[index], type, at); }

const std::string& Application::Literal(size_t index) const {
  if (!args[index].literal)
    Refuse(at, fmt::format("anything but a literal as argument {} of {}", index + 1, name));
  return *args[index].literal;
}

int Application::IntegerLiteral(size_t index) const {
  const auto value = ParseInt(Literal(index));
  if (!value || *value != static_cast<int>(*value)) Mismatch();
  return static_cast<int>(*value);
}

void Application::RequireCount(size_t least, size_t most) const {
  if (args.size() < least || args.size() > most) Mismatch();
}

void Application::Mismatch() const {
  Values types;
  for (const Value& arg : args) types.push_back({SparkName(arg.type)});
  Fail(at, "{} does not take ({})", name, JoinSql(types));
}

FunctionClass ClassOf(std::string_view name) {
  name = CanonicalName(name);
  if (IsAmong(name, "rand randn shuffle uuid raise_error assert_true aes_encrypt"))
    return FunctionClass::kVolatile;
  const auto is_in = [&](std::span<const FunctionRow> rows) {
    return std::ranges::any_of(rows,
                               [&](const FunctionRow& row) { return IsAmong(name, row.names); });
  };
  if (IsAmong(
          name,
          "sum avg try_sum try_avg regr_avgx regr_avgy skewness kurtosis approx_count_distinct") ||
      is_in(AggregateFunctions()))
    return FunctionClass::kAggregate;
  return is_in(WindowFunctions()) ? FunctionClass::kWindow : FunctionClass::kScalar;
}

Value Apply(Application call) {
  call.name = std::string(CanonicalName(call.name));
  const auto has_cells = [](const Value& arg) { return !arg.respelled_cells.empty(); };
  const Application given = std::ranges::any_of(call.args, has_cells) ? call : Application();
  const auto apply = [&](const Values& args) {
    call.args = args;
    return ApplyAsWritten(call);
  };
  // These repeat no argument, and some must leave one unevaluated or within an aggregate.
  const bool is_direct = IsOperator(call.name) || call.name == "coalesce" || call.name == "nvl2" ||
                         SpansRows(ClassOf(call.name));
  const bool negates = !is_direct && call.name == "not" && call.args.size() == 1;
  std::vector<ScanFilter> negated = negates ? call.args[0].filters : std::vector<ScanFilter>();
  Value result = is_direct ? ApplyAsWritten(call) : Once(call.args, apply);
  for (ScanFilter& filter : negated) filter.when = !filter.when;
  if (negates) result.filters = std::move(negated);
  result.respelled_cells.clear();
  for (size_t i = 0; i < given.args.size(); ++i) {
    const auto& cells = given.args[i].respelled_cells;
    if (MayShow(given, i, result.type)) result.respelled_cells.insert(cells.begin(), cells.end());
  }
  return result;
}

Value Apply(std::string name, Position at, Values args) {
  return Apply({std::move(name), at, std::move(args)});
}

}  // namespace parka::sql
