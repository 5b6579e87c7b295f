// Conversions of stored columns whose type has changed since.

#include <arrow/api.h>

#include "types/conversion.h"
#include "types/number_text.h"
#include "types/spark_calendar.h"
#include "types/text_cursor.h"

namespace parka {
namespace {

using arrow::Type;

// Java's HALF_UP.
std::optional<arrow::Decimal128> RoundedDecimal(std::string_view text,
                                                const arrow::DecimalType& type) {
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const auto number = ParseScaled(text, type.scale());
  const Int128 limit = PowerOfTen(type.precision());
  if (!number || number->floor < 0 || number->floor >= limit) return std::nullopt;
  Int128 value = number->floor;
  if (!number->exact) {
    if (value >= PowerOfTen(37)) return std::nullopt;
    value = (ParseScaled(text, type.scale() + 1)->floor + 5) / 10;
  }
  if (value >= limit) return std::nullopt;
  return AsDecimal128(negative ? -value : value);
}

// As java.sql.Date takes it: 2024-01-31, or 2024-1-31.
std::optional<int32_t> DayOfText(std::string_view text) {
  TextCursor in(text);
  spark::CivilDate date;
  const bool fits = in.TakeNumber(4, 4, date.year) && in.Take('-') &&
                    in.TakeNumber(1, 2, date.month) && in.Take('-') &&
                    in.TakeNumber(1, 2, date.day);
  return fits && in.done() ? date.Days() : std::nullopt;
}

template <typename Builder, typename Parse>
Result<DataPtr> ParseEach(const DataPtr& text, const ConversionSpec& spec, Parse parse) {
  return FromEachText<Builder>(text, spec, [&](std::string_view value, Builder& builder) {
    if (const auto parsed = parse(value)) return builder.Append(*parsed);
    return Invalid("{:?} is no {}", value.substr(0, 60), spec.to->ToString());
  });
}

bool GoesThroughText(const arrow::DataType& from, const arrow::DataType& to) {
  const bool is_text = arrow::is_binary_like(from.id());
  if (to.id() == Type::DATE32) return is_text;
  if (!is_text && JavaTextWriter(from) == nullptr) return false;
  if (to.id() == Type::BINARY) return !is_text;
  if (to.id() != Type::DECIMAL128) return false;
  if (from.id() != Type::DECIMAL128) return is_text || arrow::is_floating(from.id());
  return ScaleOf(from) > ScaleOf(to);
}

}  // namespace

Conversion RetypedConversion(const ConversionSpec& spec) {
  if (spec.is_input() || !GoesThroughText(*spec.from, *spec.to)) return {};
  const ValueWriter writer =
      spec.from->id() == Type::DECIMAL128 ? WritePlainDecimal : JavaTextWriter(*spec.from);
  return [spec, writer](const DataPtr& data) -> Result<DataPtr> {
    DataPtr text = data;
    if (!arrow::is_binary_like(data->type->id())) {
      PARKA_ASSIGN(text, WriteValues(*data, writer));
    }
    if (spec.to->id() == Type::BINARY) return Retype(text, spec.to);
    if (spec.to->id() == Type::DATE32) {
      return ParseEach<arrow::Date32Builder>(text, spec, DayOfText);
    }
    return ParseEach<arrow::Decimal128Builder>(text, spec, [&](std::string_view digits) {
      return RoundedDecimal(digits, static_cast<const arrow::DecimalType&>(*spec.to));
    });
  };
}

}  // namespace parka
