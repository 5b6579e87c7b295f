// Arithmetic on numbers, times and intervals, with Spark's result types.

#include <algorithm>

#include "sql/translate/casts.h"
#include "sql/translate/function_table.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

// A result that needs more than 38 digits gives up those after the point, down to six.
Type FittedDecimal(int precision, int scale) {
  if (precision <= kMaxPrecision) return Type::Decimal(precision, scale);
  return Type::Decimal(kMaxPrecision,
                       std::max(kMaxPrecision - (precision - scale), std::min(scale, 6)));
}

Type CappedDecimal(int precision, int scale) {
  return Type::Decimal(std::min(precision, kMaxPrecision), std::min(scale, kMaxPrecision));
}

// Beside a decimal, an integer literal has only the digits that it is written with.
Type DecimalOperand(const Value& value) {
  if (!value.type.is_integral() || !value.literal) return AsDecimal(value.type);
  const size_t first = std::min(value.literal->find_first_not_of("-0"), value.literal->size() - 1);
  return Type::Decimal(static_cast<int>(value.literal->size() - first), 0);
}

std::string UnlessByZero(const Value& a, const Value& b, const std::string& sql) {
  if (b.literal && b.literal->find_first_of("123456789") < b.literal->find('E')) return sql;
  return fmt::format("CASE WHEN {} = 0 AND {} IS NOT NULL THEN {} ELSE {} END", b.sql, a.sql,
                     Raise("division by zero"), sql);
}

std::string Quotient(const Value& a, const Value& b, int scale) {
  return fmt::format("parka_divide({}, {}, {})", Typed(a.sql, kString).sql,
                     Typed(b.sql, kString).sql, scale + 1);
}

Value DecimalArithmetic(const Application& call) {
  const Value& a = call.args[0];
  const Value& b = call.args[1];
  const Type x = DecimalOperand(a);
  const Type y = DecimalOperand(b);
  const int scale = std::max(x.scale, y.scale);
  const auto [fewer, more] = std::minmax({x.precision - x.scale, y.precision - y.scale});
  if (call.name == "/") {
    const int digits = std::max(6, x.scale + y.precision + 1);
    const Type type = FittedDecimal(x.precision - x.scale + y.scale + digits, digits);
    return Typed(UnlessByZero(a, b, Quotient(a, b, type.scale)), type);
  }
  if (call.name == "div") {
    return Typed(UnlessByZero(a, b, "split_part(" + Quotient(a, b, 0) + ", '.', 1)"), kLong);
  }
  if (call.name == "*") {
    const int precision = x.precision + y.precision + 1;
    const Type type = FittedDecimal(precision, x.scale + y.scale);
    // DuckDB would overflow on the digits that Spark rounds away.
    if (type.scale < x.scale + y.scale) {
      return Typed(fmt::format("parka_multiply({}, {}, {})", Typed(a.sql, kString).sql,
                               Typed(b.sql, kString).sql, type.scale),
                   type);
    }
    // It widens a product beyond 18 digits only if a factor is that wide.
    const Type wide = precision > 18 ? Type::Decimal(kMaxPrecision, x.scale) : x;
    return Typed(Typed(a.sql, wide).sql + " * " + Typed(b.sql, y).sql, type);
  }
  const Type common = CappedDecimal(more + scale + 1, scale);
  const std::string sql =
      fmt::format("{} {} {}", Typed(a.sql, common).sql, call.name, Typed(b.sql, common).sql);
  if (call.name == "%")
    return Typed(UnlessByZero(a, b, sql), FittedDecimal(std::max(1, fewer + scale), scale));
  return Typed(sql, FittedDecimal(more + scale + 1, scale));
}

// `sign` is "+" or "-".
Value MovedTime(const Value& time, std::string_view sign, const Value& interval) {
  if (time.type.kind != kTimestamp)
    return Typed(fmt::format("{} {} {}", time.sql, sign, interval.sql), time.type);
  if (interval.type.kind == kMonths) {
    return {fmt::format("parka_instant_near(parka_local({0}) {1} {2}, {0})", time.sql, sign,
                        interval.sql),
            kTimestamp};
  }
  return {fmt::format("parka_add_day_time({}, {}epoch_us({}))", time.sql, sign, interval.sql),
          kTimestamp};
}

Value TimeArithmetic(Application& call) {
  const bool adds = call.name == "+";
  if ((adds && call.args[1].type.is_datetime()) ||
      (call.name == "*" && call.args[1].type.is_interval())) {
    std::swap(call.args[0], call.args[1]);
  }
  Value a = call.args[0];
  const Value& b = call.args[1];
  const auto infix = [&](std::string_view right) {
    return fmt::format("{} {} {}", a.sql, call.name, right);
  };
  if (call.name == "*" && a.type.is_interval() && b.type.is_integral()) {
    return Typed(infix(b.sql),
                 a.type.kind == kMonths ? Type::Interval(0, 1) : Type::Interval(2, 5));
  }
  if (!adds && call.name != "-") call.Mismatch();
  if (a.type.is_interval() && b.type.is_interval())
    return Typed(infix(b.sql), Unify(call.args, call.at));
  if (a.type.kind == kDate && (b.type.is_integral() || b.type.kind == kNull)) {
    return Typed(infix(Typed(b.sql, kInt).sql), kDate);
  }
  if (b.type.is_interval() && (a.type.is_datetime() || a.type.kind == kString)) {
    const bool is_text = a.type.kind == kString;
    if (is_text && b.type.kind == kMonths) call.Mismatch();
    if (is_text || (a.type.kind == kDate && b.type.kind == kDayTime))
      a = Cast(a, kTimestamp, call.at);
    const Value moved = MovedTime(a, call.name, b);
    return is_text ? Cast(moved, kString, call.at) : moved;
  }
  if (adds || !Unify(call.args, call.at).is_datetime()) call.Mismatch();
  a = call.args[0];
  if (a.type.kind == kDate)
    return Typed("to_days(" + Typed(infix(b.sql), kInt).sql + ")", Type::Interval(2, 2));
  return Typed(Cast(a, kTimestampNtz, call.at).sql + " - " + Cast(b, kTimestampNtz, call.at).sql,
               Type::Interval(2, 5));
}

Value Arithmetic(Application& call) {
  call.RequireCount(2, 2);
  Value a = call.args[0];
  Value b = call.args[1];
  const auto is_temporal = [](const Value& v) {
    return v.type.is_datetime() || v.type.is_interval();
  };
  if (is_temporal(a) || is_temporal(b)) return TimeArithmetic(call);
  Type type = CommonType(a.type, b.type).value_or(kBinary);
  if (type.kind == kNull || (type.kind == kString && a.type != b.type)) type = kDouble;
  if (!type.is_numeric()) call.Mismatch();
  if (type.kind == kDecimal) return DecimalArithmetic(call);
  // Beside an integer, text must be one too.
  if (a.type.kind == kString) a = Cast(a, type, call.at);
  if (b.type.kind == kString) b = Cast(b, type, call.at);
  if (call.name == "/") type = kDouble;
  if (call.name == "div" && !type.is_integral()) call.Mismatch();
  if (call.name == "div") type = kLong;
  const std::string sql =
      fmt::format("({} {} {})", Cast(a, type, call.at).sql, call.name == "div" ? "//" : call.name,
                  Cast(b, type, call.at).sql);
  if (call.name == "+" || call.name == "-" || call.name == "*") return {sql, type};
  return {UnlessByZero(a, b, sql), type};
}

// The first of up to `most` arguments.
Value NumericArgument(const Application& call, size_t most = 1) {
  call.RequireCount(1, most);
  return call.args[0].type.is_numeric() ? call.args[0] : call.As(0, kDouble);
}

Value Round(const Application& call) {
  const Value value = NumericArgument(call, 2);
  const Type& type = value.type;
  const int digits = call.args.size() == 2 ? call.IntegerLiteral(1) : 0;
  if (digits < -kMaxPrecision || digits > kMaxPrecision) call.Mismatch();
  if (type.is_floating()) {
    return Cast(
        {fmt::format("parka_round({}, {})", Typed(value.sql, kDouble).sql, digits), kDouble}, type,
        call.at);
  }
  const std::string rounded = digits >= 0 ? fmt::format("round({}, {})", value.sql, digits)
                                          : fmt::format("parka_to_decimal({}, {}, '')",
                                                        Typed(value.sql, kString).sql, digits);
  if (type.is_integral()) return Typed(rounded, type);
  const int scale = std::clamp(digits, 0, type.scale);
  return Typed(rounded,
               CappedDecimal(std::max(type.precision - type.scale + 1 + scale, 1 - digits), scale));
}

Value Total(const Application& call) {
  const Value value = NumericArgument(call);
  const Type& type = value.type;
  const auto aggregate = [&](std::string_view name) {
    return Value{
        fmt::format("{}({}{}){}", name, call.distinct ? "DISTINCT " : "", value.sql, call.suffix)};
  };
  if (type.kind != kDecimal) {
    return Typed(aggregate(call.name).sql,
                 call.name == "sum" && type.is_integral() ? kLong : kDouble);
  }
  if (call.name == "sum")
    return Typed(aggregate("sum").sql, CappedDecimal(type.precision + 10, type.scale));
  const Type mean = CappedDecimal(type.precision + 4, type.scale + 4);
  return Typed(Quotient(aggregate("sum"), aggregate("count"), mean.scale), mean);
}

}  // namespace

std::optional<Value> ApplyArithmetic(Application& call) {
  std::string& name = call.name;
  if (IsAmong(name, "+ - * / % div")) return Arithmetic(call);
  if (name == "round") return Round(call);
  if (name == "sum" || name == "avg") return Total(call);
  if (name == "pmod") {
    const Value rest = Apply("%", call.at, call.args);
    const Value wrapped =
        Apply("%", call.at, {Apply("+", call.at, {rest, call.args[1]}), call.args[1]});
    return Typed(fmt::format("CASE WHEN {0} < 0 THEN {1} ELSE {0} END", rest.sql, wrapped.sql),
                 rest.type);
  }
  if (name == "try_divide") {
    call.RequireCount(2, 2);
    Value divisor = call.args[1];
    // Within nullif it would no longer count as a literal.
    if (call.args[0].type.kind == kDecimal && divisor.type.is_integral()) {
      divisor = Typed(divisor.sql, DecimalOperand(divisor));
    }
    const Value zero = Typed("0", divisor.type.kind == kDecimal ? divisor.type : Type(kByte));
    return Apply("/", call.at, {call.args[0], Apply("nullif", call.at, {divisor, zero})});
  }
  if (name != "floor" && name != "ceil") return std::nullopt;
  const Value value = NumericArgument(call);
  const Type& type = value.type;
  if (type.is_integral()) return Cast(value, kLong, call.at);
  if (type.is_floating())
    return Value{fmt::format("parka_saturated({}({}))", name, Typed(value.sql, kDouble).sql),
                 kLong};
  return Typed(fmt::format("{}({})", name, value.sql),
               CappedDecimal(type.precision - type.scale + (type.scale > 0 ? 1 : 0), 0));
}

}  // namespace parka::sql
