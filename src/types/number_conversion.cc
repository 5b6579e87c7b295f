// Conversions of fixed-width values: numbers, decimals, dates and times.

#include <arrow/api.h>
#include <arrow/compute/cast.h>

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "types/conversion.h"
#include "types/date_text.h"
#include "types/number_text.h"

namespace parka {
namespace {

using arrow::Type;

Status DoesNotFit(const ConversionSpec& spec, const DataPtr& data, int64_t row) {
  PARKA_ASSIGN(const auto value, arrow::MakeArray(data)->GetScalar(row));
  const bool rounding_helps = NanosPerTick(*spec.from) == 1 && NanosPerTick(*spec.to) == 1000;
  return RowError(
      row, fmt::format("column {}: {} does not fit {} exactly{}", spec.path, value->ToString(),
                       spec.to->ToString(), rounding_helps ? kRoundingHint : ""));
}

/// `convert(value, out)` says whether the value fits. It also sees the bytes under nulls.
template <typename From, typename To, typename Convert>
Conversion EachValue(const ConversionSpec& spec, Convert convert) {
  return [=](const DataPtr& data) -> Result<DataPtr> {
    const int64_t length = data->length;
    PARKA_ASSIGN(BufferPtr buffer, arrow::AllocateBuffer(length * sizeof(To)));
    const auto* in = data->GetValues<uint8_t>(1, data->offset * sizeof(From));
    auto* out = buffer->mutable_data_as<To>();
    for (int64_t row = 0; row < length; ++row) {
      if (convert(arrow::util::SafeLoadAs<From>(in + (row * sizeof(From))), out[row])) continue;
      if (data->IsValid(row)) return DoesNotFit(spec, data, row);
      out[row] = {};
    }
    return WithNullsOf(*data, spec.to, {std::move(buffer)});
  };
}

/// A less common number reaches its target through a common type, to which `first` converts it.
Conversion ByWayOf(const ConversionSpec& spec, const TypePtr& common,
                   Conversion (*first)(const ConversionSpec&)) {
  if (common->id() == spec.to->id()) return first(spec);
  const Conversion to_common = first({spec.from, common, spec.source, spec.path});
  const Conversion onward = NumberConversion({common, spec.to, spec.source, spec.path});
  if (!to_common || !onward) return {};
  return [=](const DataPtr& data) { return to_common(data).Map(onward); };
}

Conversion Sharing(const TypePtr& type) {
  return [type](const DataPtr& data) -> Result<DataPtr> { return Retype(data, type); };
}

/// `may_round` allows Hudi's promotion of whole numbers to floating point.
template <typename From, typename To>
bool CastNumber(From value, To& out, bool may_round) {
  if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
    out = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number.
    return std::in_range<To>(value);
  } else if constexpr (std::is_integral_v<From>) {
    out = static_cast<To>(value);
    return may_round || static_cast<long double>(out) == static_cast<long double>(value);
  } else if constexpr (std::is_integral_v<To>) {
    constexpr auto kLeast = static_cast<From>(std::numeric_limits<To>::min());
    // From here on, it stands for several whole numbers, and may have been any of them.
    constexpr auto kSparse = static_cast<From>(uint64_t{1} << std::numeric_limits<From>::digits);
    if (!(value >= kLeast && value < -kLeast) || std::abs(value) >= kSparse) return false;
    out = static_cast<To>(value);
    return static_cast<From>(out) == value;
  } else if constexpr (sizeof(From) < sizeof(To)) {
    out = WidenFloat(value);
    return true;
  } else {
    out = static_cast<To>(value);
    return out == value || std::isnan(value) || WidenFloat(static_cast<float>(out)) == value;
  }
}

template <typename From, typename To>
Conversion NumberToNumber(const ConversionSpec& spec) {
  return EachValue<From, To>(spec, [may_round = !spec.is_input()](From value, To& out) {
    return CastNumber(value, out, may_round);
  });
}

int PrecisionOf(const arrow::DataType& type) {
  return static_cast<const arrow::DecimalType&>(type).precision();
}

/// From whole numbers or decimals to a decimal128 or a long.
template <typename From, typename To>
Conversion Rescaled(const ConversionSpec& spec) {
  const int64_t shift = int64_t{ScaleOf(*spec.to)} - ScaleOf(*spec.from);
  if (std::abs(shift) > 38) return {};
  const Int128 factor = PowerOfTen(static_cast<int>(std::abs(shift)));
  constexpr bool kToDecimal = std::is_same_v<To, Int128>;
  const Int128 most = kToDecimal ? PowerOfTen(PrecisionOf(*spec.to)) - 1 : INT64_MAX;
  const Int128 least = kToDecimal ? -most : INT64_MIN;
  return EachValue<From, To>(spec, [=](From value, To& out) {
    Int128 scaled = value;
    if (shift < 0) {
      if (scaled % factor != 0) return false;
      scaled /= factor;
    } else if (__builtin_mul_overflow(scaled, factor, &scaled)) {
      return false;
    }
    out = static_cast<To>(scaled);
    return scaled >= least && scaled <= most;
  });
}

/// Whether the shortest digits of `value` are a whole number at `scale`, which goes to `out`.
template <typename T>
bool ScaleDigits(T value, int scale, Int128& out) {
  char text[32];
  const char* end = std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr;
  const auto number = ParseScaled({text, end}, scale);
  if (number) out = number->floor;
  return number && number->exact;
}

template <typename From>
Conversion FloatingToDecimal(const ConversionSpec& spec) {
  const Int128 limit = PowerOfTen(PrecisionOf(*spec.to));
  return EachValue<From, Int128>(spec, [limit, scale = ScaleOf(*spec.to)](From value, Int128& out) {
    return ScaleDigits(value, scale, out) && out > -limit && out < limit;
  });
}

template <typename To>
Conversion DecimalToFloating(const ConversionSpec& spec) {
  const int scale = ScaleOf(*spec.from);
  return EachValue<Int128, To>(spec, [scale, may_round = !spec.is_input()](Int128 value, To& out) {
    char text[64];
    const char* end = fmt::format_to(text, "{}e{}", value, -scale).out;
    Int128 back = 0;
    return std::from_chars(text, end, out).ec == std::errc() &&
           (may_round || (ScaleDigits(out, scale, back) && back == value));
  });
}

Conversion Writing(ValueWriter writer) {
  return [writer](const DataPtr& data) { return WriteValues(*data, writer); };
}

template <typename From>
Conversion FromNumber(const ConversionSpec& spec) {
  switch (spec.to->id()) {
    case Type::STRING:
      return Writing(JavaTextWriter(*spec.from));
    case Type::INT8:  // A VECTOR's elements.
      return NumberToNumber<From, int8_t>(spec);
    case Type::INT32:
      return NumberToNumber<From, int32_t>(spec);
    case Type::INT64:
      return NumberToNumber<From, int64_t>(spec);
    case Type::FLOAT:
      return NumberToNumber<From, float>(spec);
    case Type::DOUBLE:
      return NumberToNumber<From, double>(spec);
    case Type::DECIMAL128:
      if constexpr (std::is_integral_v<From>) {
        return Rescaled<From, Int128>(spec);
      } else {
        return FloatingToDecimal<From>(spec);
      }
    default:
      return {};
  }
}

/// Arrow does not hold decimals to their precision, and files keep only the bytes that it needs.
Conversion SharedDecimal(const ConversionSpec& spec) {
  if (!spec.is_input() && PrecisionOf(*spec.from) <= PrecisionOf(*spec.to)) return Sharing(spec.to);
  const Int128 limit = PowerOfTen(PrecisionOf(*spec.to));
  return [=](const DataPtr& data) -> Result<DataPtr> {
    const auto* values = data->GetValues<uint8_t>(1, data->offset * sizeof(Int128));
    for (int64_t row = 0; row < data->length; ++row) {
      const auto value = arrow::util::SafeLoadAs<Int128>(values + (row * sizeof(Int128)));
      if ((value <= -limit || value >= limit) && data->IsValid(row)) {
        return DoesNotFit(spec, data, row);
      }
    }
    return Retype(data, spec.to);
  };
}

Conversion FromDecimal128(const ConversionSpec& spec) {
  switch (spec.to->id()) {
    case Type::DECIMAL128:
      return ScaleOf(*spec.from) == ScaleOf(*spec.to) ? SharedDecimal(spec)
                                                      : Rescaled<Int128, Int128>(spec);
    case Type::INT64:
      return Rescaled<Int128, int64_t>(spec);
    case Type::INT32:
      return ByWayOf(spec, arrow::int64(), Rescaled<Int128, int64_t>);
    case Type::STRING:
      return Writing(WritePlainDecimal);
    case Type::FLOAT:
      return DecimalToFloating<float>(spec);
    case Type::DOUBLE:
      return DecimalToFloating<double>(spec);
    default:
      return {};
  }
}

Conversion FromDecimal256(const ConversionSpec& spec) {
  const int from = ScaleOf(*spec.from);
  const int to = ScaleOf(*spec.to);
  if (std::abs(int64_t{to} - from) > 76) return {};
  const int precision = PrecisionOf(*spec.to);
  using Words = std::array<uint64_t, 4>;
  return EachValue<Words, Int128>(spec, [=](const Words& words, Int128& out) {
    const arrow::BasicDecimal256 value(words);
    arrow::BasicDecimal256 scaled;
    if (value.Rescale(from, to, &scaled) != arrow::DecimalStatus::kSuccess) return false;
    // Arrow misses some overflows on the way up, so the way back is checked too.
    if (to > from && scaled.ReduceScaleBy(to - from, /*round=*/false) != value) return false;
    std::memcpy(&out, scaled.native_endian_bytes(), sizeof(out));
    return scaled.FitsInPrecision(precision);
  });
}

template <typename From, typename To>
Conversion RescaledTicks(const ConversionSpec& spec, int64_t from, int64_t to) {
  if (from >= to) {
    return EachValue<From, To>(spec, [factor = from / to](From value, To& out) {
      return !__builtin_mul_overflow(value, factor, &out);
    });
  }
  return EachValue<From, To>(
      spec, [divisor = to / from, may_round = !spec.is_input()](int64_t value, To& out) {
        const int64_t ticks = FloorDivide(value, divisor);
        out = static_cast<To>(ticks);
        return std::in_range<To>(ticks) && (may_round || value % divisor == 0);
      });
}

}  // namespace

Conversion ArrowCast(const ConversionSpec& spec) {
  return [to = spec.to](const DataPtr& data) -> Result<DataPtr> {
    // The casts are part of Arrow's core library.
    PARKA_ASSIGN(const arrow::Datum cast, arrow::compute::Cast(data, to));
    return cast.array();
  };
}

Conversion NumberConversion(const ConversionSpec& spec) {
  const Type::type from = spec.from->id();
  const Type::type to = spec.to->id();
  if (!arrow::is_numeric(from) && !arrow::is_decimal(from)) return {};
  if (from == to && to != Type::DECIMAL128 && spec.from->Equals(*spec.to)) return Sharing(spec.to);
  const TypePtr wide_decimal = arrow::decimal128(38, std::clamp(ScaleOf(*spec.from), 0, 38));
  switch (from) {
    case Type::INT8:
    case Type::INT16:
    case Type::UINT8:
    case Type::UINT16:
      return ByWayOf(spec, arrow::int32(), ArrowCast);
    case Type::UINT32:
      return ByWayOf(spec, arrow::int64(), ArrowCast);
    case Type::UINT64:
      return ByWayOf(spec, wide_decimal, Rescaled<uint64_t, Int128>);
    case Type::HALF_FLOAT:
      return ByWayOf(spec, arrow::float32(), ArrowCast);
    case Type::INT32:
      return FromNumber<int32_t>(spec);
    case Type::INT64:
      return FromNumber<int64_t>(spec);
    case Type::FLOAT:
      return FromNumber<float>(spec);
    case Type::DOUBLE:
      return FromNumber<double>(spec);
    case Type::DECIMAL32:
      return ByWayOf(spec, wide_decimal, Rescaled<int32_t, Int128>);
    case Type::DECIMAL64:
      return ByWayOf(spec, wide_decimal, Rescaled<int64_t, Int128>);
    case Type::DECIMAL128:
      return FromDecimal128(spec);
    default:
      return ByWayOf(spec, wide_decimal, FromDecimal256);
  }
}

int64_t NanosPerTick(const arrow::DataType& type) {
  constexpr int64_t kByUnit[] = {1'000'000'000, 1'000'000, 1'000, 1};
  switch (type.id()) {
    case Type::DATE32:
      return 86'400 * kByUnit[arrow::TimeUnit::SECOND];
    case Type::DATE64:
      return kByUnit[arrow::TimeUnit::MILLI];
    case Type::TIME32:
    case Type::TIME64:
      return kByUnit[static_cast<const arrow::TimeType&>(type).unit()];
    case Type::TIMESTAMP:
      return kByUnit[static_cast<const arrow::TimestampType&>(type).unit()];
    default:
      return 0;
  }
}

Conversion TimeConversion(const ConversionSpec& spec) {
  const int64_t from = NanosPerTick(*spec.from);
  const int64_t to = NanosPerTick(*spec.to);
  if (spec.from->id() == Type::DATE32 && spec.to->id() == Type::STRING) {
    return Writing(JavaTextWriter(*spec.from));
  }
  if (!spec.is_input() && spec.to->id() == Type::TIMESTAMP) {
    // Hudi before 1.1 labels milliseconds as microseconds, and local timestamps as plain longs.
    // Like later releases, believe the table.
    const bool mislabelled = spec.from->id() == Type::TIMESTAMP && from == 1'000 && to == 1'000'000;
    const bool local = static_cast<const arrow::TimestampType&>(*spec.to).timezone().empty();
    if (mislabelled || (local && spec.from->id() == Type::INT64)) return Sharing(spec.to);
  }
  if (from == 0 || to == 0 || arrow::is_time(spec.from->id()) != arrow::is_time(spec.to->id())) {
    return {};
  }
  const bool from_long = spec.from->byte_width() == 8;
  const bool to_long = spec.to->byte_width() == 8;
  if (from == to && from_long == to_long) return Sharing(spec.to);
  if (from_long) {
    return to_long ? RescaledTicks<int64_t, int64_t>(spec, from, to)
                   : RescaledTicks<int64_t, int32_t>(spec, from, to);
  }
  return to_long ? RescaledTicks<int32_t, int64_t>(spec, from, to)
                 : RescaledTicks<int32_t, int32_t>(spec, from, to);
}

}  // namespace parka
