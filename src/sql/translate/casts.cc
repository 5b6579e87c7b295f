#include "sql/translate/casts.h"

#include <algorithm>

#include "base/text.h"
#include "sql/translate/functions.h"

namespace parka::sql {
namespace {

using enum Kind;

class Caster {
 public:
  explicit Caster(bool tries) : tries_(tries) {}

  std::string Convert(const Value& value, const Type& to) const {
    const Type& from = value.type;
    if (from == to) return value.sql;
    if (from.kind == kNull) {
      const std::string null = Typed("NULL", to).sql;
      return value.constant ? null
                            : fmt::format("CASE WHEN {} IS NULL THEN {} END", value.sql, null);
    }
    if (to.kind == kString) return ToText(value);
    if (from.kind == kString) return FromText(value, to);
    if (to.is_nested()) {
      const auto convert = [&](const Values& members, size_t i) {
        return Value{Convert(members[i], to.children[i])};
      };
      return WithMembers(value, convert, to.field_names).sql;
    }
    if (to.is_interval()) return value.sql;
    if (from.kind == kTimestamp) return FromInstant(value.sql, to);
    if (to.kind == kTimestamp) return ToInstant(value);
    if (from.is_floating()) return FromFloating(value, to);
    if (from.kind == kDecimal && to.is_integral()) return Native("trunc(" + value.sql + ")", to);
    if (from.kind == kDecimal && to.is_floating()) return DecimalToFloating(value, to);
    return Native(value.sql, to);
  }

 private:
  std::string Native(std::string_view sql, const Type& to) const {
    return fmt::format("{}CAST({} AS {})", tries_ ? "TRY_" : "", sql, DuckType(to));
  }

  std::string FromInstant(const std::string& sql, const Type& to) const {
    if (to.is_datetime()) return Native("parka_local(" + sql + ")", to);
    if (to.is_integral())
      return Native(fmt::format("parka_floor_divide(epoch_us({}), 1000000)", sql), to);
    return Convert({fmt::format("(epoch_us({}) / 1e6)", sql), kDouble}, to);
  }

  std::string ToInstant(const Value& value) const {
    if (value.type.is_datetime())
      return "parka_instant(" + Typed(value.sql, kTimestampNtz).sql + ")";
    const Type wide = value.type.is_floating()   ? Type(kDouble)
                      : value.type.is_integral() ? Type(kLong)
                                                 : Type::Decimal(kMaxPrecision, value.type.scale);
    // Spark never gives null for a finite number, so one that is too large must fail.
    const std::string micros = Let(Typed(value.sql, wide), [&](const Value& seconds) {
      const std::string whole =
          Caster(false).Convert({"(" + seconds.sql + " * 1000000)", wide}, kLong);
      return tries_ && wide.is_floating()
                 ? fmt::format("CASE WHEN isfinite({}) THEN {} END", seconds.sql, whole)
                 : whole;
    });
    return "make_timestamptz(" + micros + ")";
  }

  std::string FromFloating(const Value& value, const Type& to) const {
    const Value wide = Typed(value.sql, kDouble);
    if (to.kind == kFloat) return "parka_narrowed(" + value.sql + ")";
    if (to.is_integral() && to.kind != kLong) return Native("trunc(" + wide.sql + ")", to);
    if (to.kind != kLong && to.kind != kDecimal) return Native(value.sql, to);
    return Let(wide, [&](const Value& number) {
      // Spark rounds the digits that it would print, not the binary value.
      if (to.kind == kDecimal) {
        return fmt::format("CASE WHEN isfinite({}) THEN {} END", number.sql,
                           FromText({ToText(number)}, to));
      }
      return fmt::format("CASE WHEN {} = 9223372036854775808e0 THEN {} ELSE {} END", number.sql,
                         INT64_MAX, Native("trunc(" + number.sql + ")", to));
    });
  }

  // DuckDB divides by a power of ten, which rounds rightly only while both numbers are exact.
  std::string DecimalToFloating(const Value& value, const Type& to) const {
    const int exact_digits = to.kind == kFloat ? 7 : 15;
    if (value.type.precision <= exact_digits) return Native(value.sql, to);
    return Let(value, [&](const Value& number) {
      const std::string by_text = FromText(Typed(number.sql, kString), to);
      if (value.type.scale > exact_digits) return by_text;
      return fmt::format("CASE WHEN abs({}) < 1e{} THEN {} ELSE {} END",
                         Native(number.sql, kDouble), exact_digits - value.type.scale,
                         Native(number.sql, to), by_text);
    });
  }

  std::string FromText(const Value& value, const Type& to) const {
    if (to.kind == kBinary) return "encode(" + value.sql + ")";
    const std::string text = tries_ ? value.sql : MayFail(value.sql);
    const std::string target = QuoteText(tries_ ? "" : SparkName(to));
    if (to.kind == kDecimal)
      return Native(fmt::format("parka_to_decimal({}, {}, {})", text, to.scale, target), to);
    if (to.kind == kTime) return Native(value.sql, to);
    const std::string name = to.is_integral()           ? "long"
                             : to.kind == kTimestamp    ? "instant"
                             : to.kind == kTimestampNtz ? "local"
                                                        : SparkName(to);
    return Native(fmt::format("parka_to_{}({}, {})", name, text, target), to);
  }

  std::string TextOrNull(const Value& value) const {
    return fmt::format("coalesce({}, 'null')", Convert(value, kString));
  }

  std::string NestedToText(const Value& value) const {
    return Bracketed(value, ", ", [&](const Value& member, size_t) {
      if (value.type.kind != kMap) return TextOrNull(member);
      return TextOrNull(FieldOf(member, 0)) + " || ' -> ' || " + TextOrNull(FieldOf(member, 1));
    });
  }

  std::string ToText(const Value& value) const {
    const Type& type = value.type;
    if (type.is_nested()) return NestedToText(value);
    if (type.kind == kBinary) return "decode(" + value.sql + ")";
    if (type.is_floating() || type.kind == kDate)
      return fmt::format("parka_{}_text({})", SparkName(type), value.sql);
    if (type.is_datetime()) return "parka_time_text(" + Convert(value, kTimestampNtz) + ")";
    if (type.kind == kDecimal && type.precision == type.scale) {
      return fmt::format(R"(regexp_replace({}, '^(-?)\.', '\10.'))", Typed(value.sql, kString).sql);
    }
    if (!type.is_interval()) return Typed(value.sql, kString).sql;
    return fmt::format("parka_interval_text({}, {}, {})", CountOfInterval(value).sql,
                       type.precision, type.scale);
  }

  const bool tries_;
};

}  // namespace

bool CanCast(const Type& from, const Type& to, CastMode mode) {
  const bool is_explicit = mode == CastMode::kExplicit || mode == CastMode::kTry;
  if (from.kind == kNull || from == to) return true;
  if (to.kind == kString) return is_explicit || !from.is_nested();
  if (from.is_nested() || to.is_nested()) {
    return from.kind == to.kind &&
           std::ranges::equal(from.children, to.children,
                              [&](const Type& a, const Type& b) { return CanCast(a, b, mode); });
  }
  if (from.kind == kString)
    return mode != CastMode::kStore && !to.is_interval() && to.kind != kNull;
  if ((from.is_numeric() && to.is_numeric()) || (from.is_datetime() && to.is_datetime()) ||
      (from.is_interval() && CommonType(from, to) == to)) {
    return true;
  }
  const Kind other = from.is_numeric() ? to.kind : from.kind;
  return is_explicit && (from.is_numeric() || to.is_numeric()) &&
         (other == kBoolean || other == kTimestamp);
}

Value Cast(const Value& value, const Type& to, Position at, CastMode mode) {
  if (value.type == to) return value;
  if (!CanCast(value.type, to, mode)) {
    Fail(at, "cannot {} {} to {}", mode == CastMode::kExplicit ? "cast" : "convert",
         SparkName(value.type), SparkName(to));
  }
  // Spark reads these words in a constant, so null would be the wrong answer.
  if (mode == CastMode::kTry && to.is_datetime() && value.literal &&
      std::ranges::count(SplitList("epoch,now,today,tomorrow,yesterday"),
                         ToLower(Trim(*value.literal))) > 0) {
    Refuse(at, fmt::format("the time '{}'", *value.literal));
  }
  return {Caster(mode == CastMode::kTry).Convert(value, to), to, value.constant};
}

Value InFieldOrderOf(const Value& value, const Type& to) {
  const Type& from = value.type;
  if (!from.is_nested() || from.kind != to.kind || from.children.size() != to.children.size())
    return value;
  const bool by_name =
      from.kind == kStruct &&
      std::ranges::is_permutation(from.field_names, to.field_names, EqualsIgnoreCase);
  Names names = from.field_names;
  std::vector<size_t> order(from.children.size());
  for (size_t i = 0; i < order.size(); ++i) {
    order[i] = by_name ? FindField(from, to.field_names[i], {}) : i;
    if (by_name) names[i] = from.field_names[order[i]];
  }
  const Value ordered = WithMembers(
      value,
      [&](const Values& members, size_t i) {
        return InFieldOrderOf(members[order[i]], to.children[i]);
      },
      names);
  return ordered.type == from ? value : ordered;
}

Type AsDecimal(const Type& type) {
  if (type.kind == kDecimal) return type;
  const Kind kind = type.kind;
  return Type::Decimal(kind == kByte ? 3 : kind == kShort ? 5 : kind == kInt ? 10 : 20, 0);
}

std::optional<Type> CommonType(const Type& a, const Type& b) {
  if (a.comes_after(b)) return CommonType(b, a);
  if (a == b || a.kind == kNull) return b;
  if (b.is_nested()) {
    if (a.kind != b.kind || a.children.size() != b.children.size()) return std::nullopt;
    // Fields pair up by position, which would swap those that have the same names in another order.
    if (std::ranges::is_permutation(a.field_names, b.field_names, EqualsIgnoreCase) &&
        !std::ranges::equal(a.field_names, b.field_names, EqualsIgnoreCase)) {
      return std::nullopt;
    }
    Type common = a;
    for (size_t i = 0; i < a.children.size(); ++i) {
      const auto child = CommonType(a.children[i], b.children[i]);
      if (!child) return std::nullopt;
      common.children[i] = *child;
    }
    return common;
  }
  if (b.kind == kString) return a.is_integral() ? Type(kLong) : a.is_numeric() ? Type(kDouble) : a;
  if (a.kind == kString) return b.is_interval() ? std::nullopt : std::optional(b);
  if (a.is_datetime() && b.is_datetime()) return b;
  if (a.is_interval() && (a.kind == kMonths) == (b.kind == kMonths))
    return Type::Interval(std::min(a.precision, b.precision), std::max(a.scale, b.scale));
  if (!a.is_numeric() || !b.is_numeric()) return std::nullopt;
  if (b.is_integral()) return b;
  if (b.is_floating()) return kDouble;
  const Type decimal = AsDecimal(a);
  const int whole = std::max(decimal.precision - decimal.scale, b.precision - b.scale);
  const int scale = std::max(decimal.scale, b.scale);
  return Type::Decimal(std::min(whole + scale, kMaxPrecision), scale);
}

Type Unify(Values& values, Position at) {
  Type common;
  for (const Value& value : values) {
    const auto wider = CommonType(common, value.type);
    if (!wider) Fail(at, "{} and {} have no common type", SparkName(common), SparkName(value.type));
    common = *wider;
  }
  for (Value& value : values) value = Cast(value, common, at);
  return common;
}

Value FieldOf(const Value& value, size_t field) {
  Value result{fmt::format("struct_extract_at({}, {})", value.sql, field + 1),
               value.type.children[field], value.constant};
  result.origin = value.origin;
  result.respelled_cells = value.respelled_cells;
  if (value.origin.scan >= 0) result.origin.path.names.push_back(value.type.field_names[field]);
  return result;
}

Values FieldsOf(const Value& value) {
  Values fields;
  fields.reserve(value.type.children.size());
  for (size_t i = 0; i < value.type.children.size(); ++i) fields.push_back(FieldOf(value, i));
  return fields;
}

size_t FindField(const Type& type, const std::string& name, Position at) {
  for (size_t i = 0; i < type.field_names.size(); ++i) {
    if (EqualsIgnoreCase(type.field_names[i], name)) return i;
  }
  Fail(at, "{} has no field {}", SparkName(type), name);
}

Value MakeStruct(const Names& names, const Values& fields) {
  Value result{"struct_pack(", kStruct};
  result.type.field_names = names;
  for (const Value& field : fields)
    result.respelled_cells.insert(field.respelled_cells.begin(), field.respelled_cells.end());
  for (size_t i = 0; i < fields.size(); ++i) {
    result.sql += fmt::format("{}{} := {}", i > 0 ? ", " : "", QuoteName(names[i]), fields[i].sql);
    result.type.children.push_back(fields[i].type);
  }
  result.sql += ")";
  return result;
}

Value WithMembers(const Value& value, const MemberMap& map, const Names& names) {
  const Type& type = value.type;
  const auto mapped_struct = [&](const Value& row, const Names& field_names) {
    const Values old = FieldsOf(row);
    Values fields(old.size());
    for (size_t i = 0; i < old.size(); ++i) fields[i] = map(old, i);
    return MakeStruct(field_names, fields);
  };
  if (type.kind == kStruct) {
    return Once({value}, [&](const Values& row) {
      const Value made = mapped_struct(row[0], names.empty() ? type.field_names : names);
      return Value{fmt::format("CASE WHEN {} IS NOT NULL THEN {} END", row[0].sql, made.sql),
                   made.type};
    });
  }
  Value made;
  const std::string list = EachMember(value, [&](const Value& member) {
    made = type.kind == kMap ? mapped_struct(member, member.type.field_names) : map({member}, 0);
    return made.sql;
  });
  if (type.kind == kArray) return {list, Type::Array(made.type)};
  return {"map_from_entries(" + list + ")",
          Type::Map(made.type.children[0], made.type.children[1])};
}

std::string Bracketed(const Value& value, std::string_view separator, const MemberText& text) {
  if (value.type.kind != kStruct) {
    const std::string_view ends = value.type.kind == kArray ? "[]" : "{}";
    return fmt::format("('{}' || array_to_string({}, '{}') || '{}')", ends[0],
                       EachMember(value, [&](const Value& member) { return text(member, 0); }),
                       separator, ends[1]);
  }
  return Let(value, [&](const Value& row) {
    Values fields = FieldsOf(row);
    for (size_t i = 0; i < fields.size(); ++i) fields[i].sql = text(fields[i], i);
    return fmt::format("CASE WHEN {} IS NOT NULL THEN '{{' || concat_ws('{}', {}) || '}}' END",
                       row.sql, separator, JoinSql(fields));
  });
}

}  // namespace parka::sql
