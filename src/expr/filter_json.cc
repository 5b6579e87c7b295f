// A filter as JSON. Strings go as upper-case hex, since JSON cannot hold all bytes.

#include <arrow/util/string.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/encodings.h"
#include "expr/condition.h"

namespace parka {
namespace {

using nlohmann::json;

struct KindForm {
  Condition::Kind kind;
  std::string_view name;
  bool has_children;
  /// Of its children or operands.
  size_t least;
  size_t most;
};

constexpr auto kKindForms = std::to_array<KindForm>({
    {Condition::Kind::kAnd, "and", true, 0, SIZE_MAX},
    {Condition::Kind::kOr, "or", true, 0, SIZE_MAX},
    {Condition::Kind::kNot, "not", true, 1, 1},
    {Condition::Kind::kLiteral, "literal", false, 1, 1},
    {Condition::Kind::kIsNull, "is_null", false, 1, 1},
    {Condition::Kind::kIn, "in", false, 1, SIZE_MAX},
    {Condition::Kind::kLess, "less", false, 2, 2},
    {Condition::Kind::kGreater, "greater", false, 2, 2},
    {Condition::Kind::kLike, "like", false, 2, 3},
});

struct OperandEncoder {
  json operator()(std::monostate) const { return nullptr; }
  json operator()(bool flag) const { return flag; }
  json operator()(const Operand::Path& path) const { return {{"column", path.names}}; }
  json operator()(const Operand::Number& number) const { return {{"number", number.digits}}; }
  json operator()(const std::string& bytes) const { return {{"bytes", arrow::HexEncode(bytes)}}; }
  json operator()(std::chrono::nanoseconds time) const { return {{"time", time.count()}}; }
  json operator()(Operand::Timestamp time) const {
    return {{"seconds", time.seconds}, {"nanos", time.nanos}};
  }
};

// Throws where a field is missing or has another type.
Result<Operand> DecodeOperand(const json& form) {
  if (form.is_null()) return Operand();
  if (form.is_boolean()) return form.get<bool>();
  if (form.contains("column")) return Operand::Path{form["column"].get<std::vector<std::string>>()};
  if (form.contains("number")) return Operand::Number{form["number"].get<std::string>()};
  if (form.contains("time")) return std::chrono::nanoseconds(form["time"].get<int64_t>());
  if (form.contains("seconds")) return Operand::Timestamp{form["seconds"], form.at("nanos")};
  if (const auto bytes = BytesOfHex(form.at("bytes").get<std::string>())) return *bytes;
  return Invalid("a filter's bytes are not in hex");
}

Result<Filter> DecodeFilter(const json& form, int depth) {
  if (depth > kMaxFilterDepth) {
    return Usage("predicate: nested deeper than {} levels", kMaxFilterDepth);
  }
  const auto known = std::ranges::find(kKindForms, form.at(0).get<std::string>(), &KindForm::name);
  if (known == kKindForms.end() || form.size() <= known->least || form.size() - 1 > known->most) {
    return Invalid("a filter has no {} of {} parts", form[0].get<std::string>(), form.size() - 1);
  }
  Condition condition{known->kind};
  for (size_t i = 1; i < form.size(); ++i) {
    if (known->has_children) {
      PARKA_ASSIGN(condition.children.emplace_back(), DecodeFilter(form[i], depth + 1));
    } else {
      PARKA_ASSIGN(condition.operands.emplace_back(), DecodeOperand(form[i]));
    }
  }
  return Filter(std::move(condition));
}

}  // namespace

json FilterToJson(const Filter& filter) {
  // No reader takes this, whereas the empty condition of a faulty filter would keep every row.
  if (!filter.status().ok()) return json::array({filter.status().message()});
  const Condition& condition = filter.condition();
  json form = json::array({std::ranges::find(kKindForms, condition.kind, &KindForm::kind)->name});
  for (const Filter& child : condition.children) form.push_back(FilterToJson(child));
  for (const Operand& operand : condition.operands) {
    form.push_back(std::visit(OperandEncoder(), operand.value));
  }
  return form;
}

Filter FilterFromJson(const json& form) {
  if (form.is_null()) return {};
  if (form.is_string()) return form.get<std::string>();
  Result<Filter> filter = Filter();
  try {
    filter = DecodeFilter(form, 1);
  } catch (const json::exception& error) {
    filter = Invalid("a filter is malformed: {}", error.what());
  }
  return filter.ok() ? *filter : Filter(Condition{.fault = filter.status()});
}

}  // namespace parka
