// Building filters, and showing them.

#include <arrow/api.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "expr/condition.h"
#include "types/conversion.h"
#include "types/number_text.h"

namespace parka {
namespace {

constexpr int64_t kNanosInSecond = 1'000'000'000;

// Terms of the same kind give up their own, so that a long chain stays shallow.
Filter Junction(Condition::Kind kind, const std::vector<Filter>& terms) {
  Condition list{kind};
  for (const Filter& term : terms) {
    const Condition& part = term.condition();
    if (part.kind == kind && part.fault.ok()) {
      list.children.insert(list.children.end(), part.children.begin(), part.children.end());
    } else {
      list.children.push_back(term);
    }
  }
  return list.children.size() == 1 ? list.children[0] : Filter(std::move(list));
}

std::string ClockText(int64_t seconds, int64_t nanos) {
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:09}", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, nanos);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string Quoted(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::string Spelled(const Operand& operand) {
  if (const auto* path = std::get_if<Operand::Path>(&operand.value)) {
    std::vector<std::string> names = path->names;
    for (std::string& name : names) name = Quoted(name, '"');
    return fmt::format("{}", fmt::join(names, "."));
  }
  const std::string text = OperandText(operand);
  const bool is_bare = Holds<Operand::Number>(operand)
                           ? ParseScaled(text, 0).has_value()
                           : Holds<bool>(operand) || Holds<std::monostate>(operand);
  return is_bare ? text : Quoted(text, '\'');
}

std::string Spelled(const Condition& condition, bool negated, bool is_term) {
  using enum Condition::Kind;
  if (condition.kind == kNot) return Spelled(condition.children[0].condition(), !negated, is_term);
  std::vector<std::string> parts;
  parts.reserve(condition.operands.size() + condition.children.size());
  for (const Operand& operand : condition.operands) parts.push_back(Spelled(operand));
  for (const Filter& child : condition.children) {
    parts.push_back(Spelled(child.condition(), /*negated=*/false, /*is_term=*/true));
  }
  const char* no = negated ? "NOT " : "";
  const auto compare = [&](const char* is, const char* is_not) {
    return fmt::format("{} {} {}", parts[0], negated ? is_not : is, parts[1]);
  };
  switch (condition.kind) {
    case kLiteral:
      return no + parts[0];
    case kIsNull:
      return fmt::format("{} IS {}NULL", parts[0], no);
    case kLess:
      return compare("<", ">=");
    case kGreater:
      return compare(">", "<=");
    case kLike:
      return compare("LIKE", "NOT LIKE") + (parts.size() > 2 ? " ESCAPE " + parts[2] : "");
    case kIn:
      if (parts.size() == 1) return negated ? "true" : "false";
      if (parts.size() == 2) return compare("=", "<>");
      return fmt::format("{} {}IN ({})", parts[0], no,
                         fmt::join(parts.begin() + 1, parts.end(), ", "));
    default:
      if (parts.empty()) return (condition.kind == kAnd) != negated ? "true" : "false";
      const auto list = fmt::to_string(fmt::join(parts, condition.kind == kAnd ? " AND " : " OR "));
      return negated || is_term ? fmt::format("{}({})", no, list) : list;
  }
}

}  // namespace

Filter::Filter(const std::string& text) {
  if (text.empty()) return;
  const Result<Filter> parsed = ParseFilter(text);
  *this = parsed.ok() ? *parsed : Filter(Condition{.fault = parsed.status()});
}

Filter::Filter(Condition condition) {
  for (const Filter& child : condition.children) {
    condition.fault &= child.status();
    condition.depth = std::max(condition.depth, child.condition().depth + 1);
  }
  if (condition.depth > kMaxFilterDepth) {
    condition.fault &= Usage("predicate: nested deeper than {} levels", kMaxFilterDepth);
  }
  if (!condition.fault.ok()) condition = {.fault = condition.fault};
  condition_ = std::make_shared<const Condition>(std::move(condition));
}

const Condition& Filter::condition() const {
  static const Condition always;
  return condition_ ? *condition_ : always;
}

Filter Filter::AllOf(const std::vector<Filter>& terms) {
  return Junction(Condition::Kind::kAnd, terms);
}

Filter Filter::AnyOf(const std::vector<Filter>& terms) {
  return Junction(Condition::Kind::kOr, terms);
}

Filter Filter::operator!() const {
  return Filter(Condition{.kind = Condition::Kind::kNot, .children = {*this}});
}

bool Filter::empty() const {
  return condition().kind == Condition::Kind::kAnd && condition().children.empty() && status().ok();
}

Status Filter::status() const { return condition().fault; }

std::string Filter::ToString() const {
  return status().ok() ? Spelled(condition(), /*negated=*/false, /*is_term=*/false)
                       : status().message();
}

Operand::Operand(double number) : value(Number{fmt::to_string(number)}) {}
Operand::Operand(float number) : value(Number{fmt::to_string(number)}) {}

Result<Operand> Operand::Of(const arrow::Scalar& scalar) {
  if (!scalar.is_valid) return Operand();
  const arrow::Type::type id = scalar.type->id();
  if (id == arrow::Type::BOOL) return static_cast<const arrow::BooleanScalar&>(scalar).value;
  if (id == arrow::Type::FLOAT) return static_cast<const arrow::FloatScalar&>(scalar).value;
  if (id == arrow::Type::DOUBLE) return static_cast<const arrow::DoubleScalar&>(scalar).value;
  if (arrow::is_integer(id) || arrow::is_decimal(id)) return Number{scalar.ToString()};
  if (const auto* bytes = dynamic_cast<const arrow::BaseBinaryScalar*>(&scalar)) {
    return bytes->view();
  }
  const Int128 tick = NanosPerTick(*scalar.type);
  if (tick == 0) return Invalid("a filter cannot compare {}", scalar.type->ToString());
  const void* ticks = static_cast<const arrow::internal::PrimitiveScalarBase&>(scalar).data();
  const Int128 nanos =
      tick * (scalar.type->byte_width() == 4 ? *static_cast<const int32_t*>(ticks)
                                             : *static_cast<const int64_t*>(ticks));
  if (arrow::is_time(id)) return std::chrono::nanoseconds(static_cast<int64_t>(nanos));
  const auto seconds = FloorDivide<Int128>(nanos, kNanosInSecond);
  return Timestamp{static_cast<int64_t>(seconds),
                   static_cast<int64_t>(nanos - (seconds * kNanosInSecond))};
}

Filter Operand::In(std::vector<Operand> values) const {
  values.insert(values.begin(), *this);
  return Filter(Condition{Condition::Kind::kIn, std::move(values)});
}

Filter Operand::Between(const Operand& low, const Operand& high) const {
  return *this >= low && *this <= high;
}

Filter Operand::Like(std::string pattern, std::optional<char> escape) const {
  Condition like{Condition::Kind::kLike, {*this, std::move(pattern)}};
  if (escape) like.operands.emplace_back(std::string(1, *escape));
  return Filter(std::move(like));
}

Filter Operand::IsNull() const { return Filter(Condition{Condition::Kind::kIsNull, {*this}}); }

Filter Operand::Below(const Operand& other) const {
  return Filter(Condition{Condition::Kind::kLess, {*this, other}});
}

Filter Operand::Above(const Operand& other) const {
  return Filter(Condition{Condition::Kind::kGreater, {*this, other}});
}

Operand Col(std::string_view dotted) { return Operand::Path{SplitList(dotted, '.')}; }

std::string OperandText(const Operand& operand) {
  const Operand::Value& value = operand.value;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<Operand::Number>(&value)) return number->digits;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* path = std::get_if<Operand::Path>(&value)) {
    return fmt::to_string(fmt::join(path->names, "."));
  }
  if (const auto* time = std::get_if<std::chrono::nanoseconds>(&value)) {
    return ClockText(time->count() / kNanosInSecond, time->count() % kNanosInSecond);
  }
  const auto* time = std::get_if<Operand::Timestamp>(&value);
  if (time == nullptr) return "NULL";
  constexpr int64_t kSecondsInDay = 86'400;
  const int64_t days = FloorDivide(time->seconds, kSecondsInDay);
  const int64_t seconds = (time->seconds % kSecondsInDay + kSecondsInDay) % kSecondsInDay;
  const std::string date =
      arrow::Date32Scalar(static_cast<int32_t>(std::clamp<int64_t>(days, INT32_MIN, INT32_MAX)))
          .ToString();
  return seconds == 0 && time->nanos == 0 ? date : date + " " + ClockText(seconds, time->nanos);
}

}  // namespace parka
