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
  // The operands may not fit one type, although the remainder does.
  const std::string sql =
      call.name == "%" && more + scale > kMaxPrecision
          ? fmt::format("parka_remainder({}, {})", Typed(a.sql, kString).sql,
                        Typed(b.sql, kString).sql)
          : fmt::format("{} {} {}", Typed(a.sql, common).sql, call.name, Typed(b.sql, common).sql);
  if (call.name == "%")
    return Typed(UnlessByZero(a, b, sql), FittedDecimal(std::max(1, fewer + scale), scale));
  return Typed(sql, FittedDecimal(more + scale + 1, scale));
}

// By way of text, because DuckDB does not check a cast to the type that a value has already.
Value NullUnlessFits(const std::string& sql, const Type& type) {
  return {fmt::format("TRY_CAST({} AS {})", type.kind == kDecimal ? Typed(sql, kString).sql : sql,
                      DuckType(type)),
          type};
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
  if (adds && call.args[1].type.is_datetime()) std::swap(call.args[0], call.args[1]);
  Value a = call.args[0];
  const Value& b = call.args[1];
  const auto infix = [&](std::string_view right) {
    return fmt::format("{} {} {}", a.sql, call.name, right);
  };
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

// Also bround, and ceil and floor with a scale, which take every number for a decimal.
Value Round(const Application& call) {
  const bool is_nearest = call.name.ends_with("round");
  const Value value = is_nearest ? NumericArgument(call, 2) : DecimalArgument(call, 0);
  const Type& type = value.type;
  const int digits = call.args.size() == 2 ? call.IntegerLiteral(1) : 0;
  if (digits < -kMaxPrecision || digits > kMaxPrecision) call.Mismatch();
  if (type.is_floating()) {
    return Cast({fmt::format("parka_round({}, {}, {})", Typed(value.sql, kDouble).sql, digits,
                             call.name == "bround"),
                 kDouble},
                type, call.at);
  }
  const std::string text = Typed(value.sql, kString).sql;
  const std::string rounded =
      call.name != "round" ? fmt::format("parka_round_decimal({}, {}, '{}')", text,
                                         std::min(digits, type.scale), call.name)
      : digits >= 0        ? fmt::format("round({}, {})", value.sql, digits)
                           : fmt::format("parka_to_decimal({}, {}, '')", text, digits);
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
  const bool sums = call.name.ends_with("sum");
  const auto fitted = [&](const std::string& sql, const Type& to) {
    return call.name.starts_with("try_") ? NullUnlessFits(sql, to) : Typed(sql, to);
  };
  if (type.kind != kDecimal && !(sums && type.is_integral()))
    return Typed(aggregate(sums ? "sum" : "avg").sql, kDouble);
  const Value sum =
      fitted(aggregate("sum").sql,
             type.is_integral() ? Type(kLong) : CappedDecimal(type.precision + 10, type.scale));
  if (sums) return sum;
  const Type mean = CappedDecimal(type.precision + 4, type.scale + 4);
  return fitted(Quotient(sum, aggregate("count"), mean.scale), mean);
}

// try_add and its kin. An error within an argument is still an error.
Value TriedArithmetic(Application call) {
  call.name = call.name == "try_add" ? "+" : call.name == "try_subtract" ? "-" : "*";
  const Value plain = Apply(call);
  const Type& type = plain.type;
  const Values& args = call.args;
  if (type.is_integral()) {
    return NullUnlessFits(fmt::format("CAST({} AS HUGEINT) {} {}", call.As(0, type).sql, call.name,
                                      call.As(1, type).sql),
                          type);
  }
  if (type.kind == kDecimal) {
    const Value right = call.name == "-" ? Value{"-(" + args[1].sql + ")"} : args[1];
    return NullUnlessFits(
        fmt::format("parka_{}({}, {}, {})", call.name == "*" ? "multiply" : "add",
                    Typed(args[0].sql, kString).sql, Typed(right.sql, kString).sql, type.scale),
        type);
  }
  if (type.kind != kMonths) return plain;
  const auto months = [](const Value& arg) {
    return arg.type.is_interval() ? CountOfInterval(arg).sql : arg.sql;
  };
  const std::string count = fmt::format("CAST({} AS DOUBLE) {} CAST({} AS DOUBLE)", months(args[0]),
                                        call.name, months(args[1]));
  return {fmt::format("CASE WHEN {} IS NOT NULL THEN {} END",
                      NullUnlessFits("round(" + count + ")", kInt).sql, plain.sql),
          type};
}

Value BitFunction(const Application& call) {
  call.RequireCount(2, 2);
  const Kind given = call.args[0].type.kind;
  const std::string distance = call.As(1, kInt).sql;
  if (call.name == "bit_get") {
    if (!call.args[0].type.is_integral()) call.Mismatch();
    const int bits = given == kByte ? 8 : given == kShort ? 16 : given == kInt ? 32 : 64;
    return Typed(fmt::format("CASE WHEN {0} IS NOT NULL AND {1} NOT BETWEEN 0 AND {2} THEN "
                             "error('there is no bit ' || {1}) ELSE parka_shift({0}, {1}, 64, 1) & "
                             "1 END",
                             call.As(0, kLong).sql, distance, bits - 1),
                 kByte);
  }
  const Kind kind = given == kLong ? kLong : kInt;
  const int direction = call.name == "shiftleft" ? 0 : call.name == "shiftright" ? 1 : 2;
  return Typed(fmt::format("parka_shift({}, {}, {}, {})", call.As(0, kind).sql, distance,
                           kind == kLong ? 64 : 32, direction),
               kind);
}

}  // namespace

Value DecimalArgument(const Application& call, size_t index) {
  const Type& type = call.args[index].type;
  if (type.is_numeric() && !type.is_floating()) return call.As(index, AsDecimal(type));
  return call.As(index, type.kind == kFloat    ? Type::Decimal(14, 7)
                        : type.kind == kDouble ? Type::Decimal(30, 15)
                                               : Type::Decimal(kMaxPrecision, 18));
}

std::optional<Value> ApplyArithmetic(Application& call) {
  std::string& name = call.name;
  if (IsAmong(name, "+ - * / % div")) return Arithmetic(call);
  if (IsAmong(name, "round bround") || (IsAmong(name, "ceil floor") && call.args.size() == 2))
    return Round(call);
  if (IsAmong(name, "sum avg try_sum try_avg")) return Total(call);
  if (IsAmong(name, "try_add try_subtract try_multiply")) return TriedArithmetic(call);
  if (IsAmong(name, "bit_get shiftleft shiftright shiftrightunsigned")) return BitFunction(call);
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
