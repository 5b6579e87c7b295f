#include "types/value_text.h"

#include <arrow/api.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "types/conversion.h"
#include "types/spark_calendar.h"

namespace parka {
namespace {

template <typename T>
void WriteInteger(const arrow::ArrayData& values, int64_t row, std::string& out) {
  const fmt::format_int digits(values.GetValues<T>(1)[row]);
  out.append(digits.data(), digits.size());
}

void WriteBoolean(const arrow::ArrayData& values, int64_t row, std::string& out) {
  out += BooleanValueAt(values, row) ? "true" : "false";
}

void WriteString(const arrow::ArrayData& values, int64_t row, std::string& out) {
  out += BytesValueAt(values, row);
}

/// Appends `digits` with the last `scale` of them after the point.
void AppendWithPoint(std::string_view digits, int scale, std::string& out) {
  const int whole = static_cast<int>(digits.size()) - scale;
  if (scale <= 0) {
    out.append(digits).append(-scale, '0');
  } else if (whole > 0) {
    out.append(digits.substr(0, whole)).append(".").append(digits.substr(whole));
  } else {
    out.append("0.").append(-whole, '0').append(digits);
  }
}

template <typename T>
void WriteFloating(const arrow::ArrayData& values, int64_t row, std::string& out) {
  const T value = values.GetValues<T>(1)[row];
  if (std::signbit(value) && !std::isnan(value)) out += '-';
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "NaN" : "Infinity";
    return;
  }
  char text[32];
  constexpr auto kScientific = std::chars_format::scientific;
  char* end = std::to_chars(text, std::end(text), std::abs(value), kScientific).ptr;
  // Java gives at least two digits, and the nearest two: 4.9E-324.
  if (text[1] == 'e')
    end = std::to_chars(text, std::end(text), std::abs(value), kScientific, 1).ptr;
  const char* mark = std::find(text, end, 'e');
  int exponent = 0;
  std::from_chars(mark + (mark[1] == '+' ? 2 : 1), end, exponent);
  if (exponent < -3 || exponent >= 7) {
    fmt::format_to(std::back_inserter(out), "{}E{}", std::string_view(text, mark), exponent);
    return;
  }
  text[1] = text[0];
  std::string_view digits(text + 1, mark);
  if (digits.ends_with('0')) digits.remove_suffix(1);
  const int scale = static_cast<int>(digits.size()) - 1 - exponent;
  AppendWithPoint(digits, scale, out);
  if (scale <= 0) out += ".0";
}

void AppendDecimal(const arrow::ArrayData& values, int64_t row, bool plain, std::string& out) {
  const auto value = FixedValueAt<Int128>(values, row);
  if (value < 0) out += '-';
  const auto bits = static_cast<__uint128_t>(value);
  char text[40];
  const std::string_view digits(text, fmt::format_to(text, "{}", value < 0 ? -bits : bits).out);
  const int scale = ScaleOf(*values.type);
  const int exponent = static_cast<int>(digits.size()) - 1 - scale;
  if (plain || (scale >= 0 && exponent >= -6)) {
    AppendWithPoint(digits, scale, out);
    return;
  }
  AppendWithPoint(digits, static_cast<int>(digits.size()) - 1, out);
  fmt::format_to(std::back_inserter(out), "E{:+}", exponent);
}

void WriteDecimal(const arrow::ArrayData& values, int64_t row, std::string& out) {
  AppendDecimal(values, row, /*plain=*/false, out);
}

void WriteDate(const arrow::ArrayData& values, int64_t row, std::string& out) {
  out += spark::DateText(values.GetValues<int32_t>(1)[row]);
}

}  // namespace

Int128 PowerOfTen(int exponent) {
  static constexpr auto kPowers = [] {
    std::array<Int128, 39> powers{1};
    for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  return kPowers[exponent];
}

ValueWriter JavaTextWriter(const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return WriteBoolean;
    case arrow::Type::INT32:
    case arrow::Type::TIME32:
      return WriteInteger<int32_t>;
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return WriteInteger<int64_t>;
    case arrow::Type::FLOAT:
      return WriteFloating<float>;
    case arrow::Type::DOUBLE:
      return WriteFloating<double>;
    case arrow::Type::DECIMAL128:
      return WriteDecimal;
    case arrow::Type::DATE32:
      return WriteDate;
    case arrow::Type::STRING:
      return WriteString;
    default:
      return nullptr;
  }
}

void WritePlainDecimal(const arrow::ArrayData& values, int64_t row, std::string& out) {
  AppendDecimal(values, row, /*plain=*/true, out);
}

Result<std::shared_ptr<arrow::ArrayData>> WriteValues(const arrow::ArrayData& values,
                                                      ValueWriter writer) {
  std::string texts;
  texts.reserve(values.length * 8);
  std::vector<int32_t> offsets(values.length + 1);
  const bool has_nulls = values.GetNullCount() != 0;
  for (int64_t row = 0; row < values.length; ++row) {
    if (!has_nulls || values.IsValid(row)) writer(values, row, texts);
    offsets[row + 1] = static_cast<int32_t>(texts.size());
  }
  if (texts.size() > INT32_MAX) return Invalid("the text of one batch's column exceeds 2 GiB");
  return WithNullsOf(
      values, arrow::utf8(),
      {arrow::Buffer::FromVector(std::move(offsets)), arrow::Buffer::FromString(std::move(texts))});
}

double WidenFloat(float value) {
  double wide = value;
  if (!std::isfinite(value)) return wide;
  char text[32];
  std::from_chars(
      text, std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr, wide);
  return wide;
}

}  // namespace parka
