#include "metadata/column_ranges.h"

#include <arrow/api.h>

#include <cmath>

#include "types/table_schema.h"
#include "types/value_text.h"

namespace parka {
namespace {

using arrow::Type;

constexpr int kUntypedDecimalScale = 15;

template <typename Stored, typename Get>
void FindExtremes(const arrow::Array& values, ColumnRange& range, Get get) {
  int64_t row = 0;
  while (values.IsNull(row)) ++row;
  auto min = get(row);
  auto max = min;
  const bool has_nulls = range.nulls > 0;
  for (const int64_t rows = values.length(); row < rows; ++row) {
    if (has_nulls && values.IsNull(row)) continue;
    const auto value = get(row);
    if constexpr (std::is_floating_point_v<Stored>) {
      if (value < min || std::isnan(min)) min = value;
      if (value > max || std::isnan(value)) max = value;
    } else if constexpr (std::is_same_v<Stored, std::string>) {
      // The first byte nearly always decides, without a call.
      if (!value.empty() && !min.empty() &&
          static_cast<uint8_t>(value[0]) > static_cast<uint8_t>(min[0]) &&
          static_cast<uint8_t>(value[0]) < static_cast<uint8_t>(max[0])) {
        continue;
      }
      if (value > max) {
        max = value;
      } else if (value < min) {
        min = value;
      }
    } else {
      min = std::min(min, value);
      max = std::max(max, value);
    }
  }
  range.min = Stored(min);
  range.max = Stored(max);
}

template <typename Stored, typename T>
void FindFixedExtremes(const arrow::Array& values, ColumnRange& range) {
  const auto* bytes = values.data()->GetValues<uint8_t>(1, values.offset() * sizeof(T));
  FindExtremes<Stored>(values, range, [bytes](int64_t row) {
    return arrow::util::SafeLoadAs<T>(bytes + (row * sizeof(T)));
  });
}

// Cuts only beside an ASCII character, so that text stays valid.
void Shorten(std::string& bound, bool upward) {
  constexpr size_t kMaxBoundBytes = 256;
  if (bound.size() <= kMaxBoundBytes) return;
  for (size_t size = kMaxBoundBytes; size > 0; --size) {
    if (static_cast<uint8_t>(bound[size - 1]) >= 0x7F) continue;
    bound.resize(size);
    if (upward) ++bound.back();
    return;
  }
}

BoundType TimestampBoundType(const arrow::TimestampType& type, bool is_typed) {
  const bool is_local = type.timezone().empty();
  if (!is_typed) {
    const bool in_micros = !is_local && type.unit() != arrow::TimeUnit::NANO;
    return {in_micros ? BoundType::kTimestampMicros : BoundType::kLong};
  }
  return {BoundType::kLong, (is_local ? 18 : 15) + type.unit() - arrow::TimeUnit::MILLI};
}

// Hudi orders a log's text as Java does, which differs from the order of bytes only above U+DFFF.
bool SortsAlikeInJava(const Bound& bound) {
  const auto* text = std::get_if<std::string>(&bound);
  return text == nullptr ||
         std::ranges::none_of(*text, [](char byte) { return static_cast<uint8_t>(byte) >= 0xEE; });
}

std::shared_ptr<arrow::Scalar> ScalarOf(const Bound& bound, const TypePtr& type) {
  if (const auto* whole = std::get_if<int64_t>(&bound)) {
    return arrow::MakeScalar(type, *whole).ValueOr(nullptr);
  }
  if (const auto* real = std::get_if<double>(&bound)) {
    return arrow::MakeScalar(type, *real).ValueOr(nullptr);
  }
  if (const auto* decimal = std::get_if<__int128_t>(&bound)) {
    return std::make_shared<arrow::Decimal128Scalar>(AsDecimal128(*decimal), type);
  }
  return std::make_shared<arrow::StringScalar>(std::get<std::string>(bound));
}

}  // namespace

ColumnRange RangeOf(const arrow::Array& values) {
  ColumnRange range{.values = values.length(), .nulls = values.null_count()};
  if (range.values == range.nulls) return range;
  const auto of_views = [&](const auto& array) {
    FindExtremes<std::string>(array, range, [&](int64_t row) { return array.GetView(row); });
    Shorten(std::get<std::string>(range.min), /*upward=*/false);
    Shorten(std::get<std::string>(range.max), /*upward=*/true);
  };
  switch (values.type_id()) {
    case Type::BOOL:
      FindExtremes<int64_t>(values, range, [&](int64_t row) {
        return static_cast<const arrow::BooleanArray&>(values).Value(row);
      });
      break;
    case Type::INT32:
    case Type::DATE32:
    case Type::TIME32:
      FindFixedExtremes<int64_t, int32_t>(values, range);
      break;
    case Type::INT64:
    case Type::TIME64:
    case Type::TIMESTAMP:
      FindFixedExtremes<int64_t, int64_t>(values, range);
      break;
    case Type::FLOAT:
      FindFixedExtremes<double, float>(values, range);
      break;
    case Type::DOUBLE:
      FindFixedExtremes<double, double>(values, range);
      break;
    case Type::DECIMAL128:
      FindFixedExtremes<__int128_t, __int128_t>(values, range);
      break;
    case Type::STRING:
    case Type::BINARY:
      of_views(static_cast<const arrow::BinaryArray&>(values));
      break;
    case Type::FIXED_SIZE_BINARY:
      of_views(static_cast<const arrow::FixedSizeBinaryArray&>(values));
      break;
    default:
      break;
  }
  return range;
}

void FileSummary::Add(const arrow::RecordBatch& stored_rows) {
  int left = kDefaultStatsColumns;
  for (int column = 0; column < stored_rows.num_columns() && left > 0; ++column) {
    const ArrayPtr values = stored_rows.column(column);
    if (column == kCommitSeqno || column == kFileName || !BoundTypeOf(*values->type(), 2)) continue;
    if (column >= kMetaColumnCount) --left;
    columns[stored_rows.column_name(column)].Add(RangeOf(*values));
  }
}

std::optional<BoundType> BoundTypeOf(const arrow::DataType& type, int index_version) {
  const bool is_typed = index_version >= 2;
  const auto plain = [&](BoundType::Wrapper wrapper, int ordinal) {
    return BoundType{wrapper, is_typed ? ordinal : 0};
  };
  switch (type.id()) {
    case Type::BOOL:
      return plain(BoundType::kBoolean, 2);
    case Type::INT32:
      return plain(BoundType::kInt, 3);
    case Type::INT64:
      return plain(BoundType::kLong, 4);
    case Type::FLOAT:
      return plain(BoundType::kFloat, 5);
    case Type::DOUBLE:
      return plain(BoundType::kDouble, 6);
    case Type::STRING:
      return plain(BoundType::kString, 7);
    case Type::BINARY:
      return plain(BoundType::kBytes, 8);
    case Type::FIXED_SIZE_BINARY:
      return plain(BoundType::kBytes, 9);
    case Type::DATE32:
      return plain(is_typed ? BoundType::kInt : BoundType::kDate, 12);
    case Type::TIME32:
      return plain(BoundType::kInt, 13);
    case Type::TIME64:
      return plain(BoundType::kLong, 14);
    case Type::TIMESTAMP:
      return TimestampBoundType(static_cast<const arrow::TimestampType&>(type), is_typed);
    case Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(type);
      if (is_typed) {
        return BoundType{BoundType::kBytes, BoundType::kDecimalOrdinal,
                         fmt::format("{},{}", decimal.precision(), decimal.scale())};
      }
      const bool fits = decimal.scale() <= kUntypedDecimalScale &&
                        decimal.precision() - decimal.scale() <= kUntypedDecimalScale;
      return fits ? std::optional(BoundType{BoundType::kDecimal}) : std::nullopt;
    }
    default:
      return std::nullopt;
  }
}

ColumnStats StatsOf(std::string file, std::string column, ColumnRange range,
                    const arrow::DataType& type, int index_version) {
  ColumnStats stats{std::move(file), std::move(column),
                    BoundTypeOf(type, index_version).value_or(BoundType()), std::move(range)};
  if (!stats.range.has_bounds()) return stats;
  for (Bound* bound : {&stats.range.min, &stats.range.max}) {
    if (stats.type.wrapper == BoundType::kDecimal) {
      std::get<__int128_t>(*bound) *= PowerOfTen(kUntypedDecimalScale - ScaleOf(type));
    } else if (stats.type.wrapper == BoundType::kTimestampMicros &&
               static_cast<const arrow::TimestampType&>(type).unit() == arrow::TimeUnit::MILLI) {
      *bound = std::clamp(std::get<int64_t>(*bound), INT64_MIN / 1000, INT64_MAX / 1000) * 1000;
    }
  }
  return stats;
}

bool HasBoundsOf(const ColumnStats& stats, const BoundType& expected) {
  if (!stats.range.has_bounds()) return stats.range.values <= stats.range.nulls;
  BoundType type = stats.type;
  if (type.wrapper == BoundType::kLocalDate) type.wrapper = BoundType::kDate;
  // Hudi 0.x loses a date's wrapper when it compacts.
  if (type.wrapper == BoundType::kInt && expected.wrapper == BoundType::kDate) {
    type.wrapper = BoundType::kDate;
  }
  const bool is_promoted =
      type.wrapper == BoundType::kInt && expected.wrapper == BoundType::kLong &&
      (expected.ordinal == 0 ? type.ordinal == 0 : type.ordinal == 3 && expected.ordinal == 4);
  return type == expected || is_promoted;
}

void Widen(ColumnStats& into, const ColumnStats& stats) {
  if (HasBoundsOf(stats, into.type)) {
    into.range.Add(stats.range);
  } else {
    into.range.Add({.values = std::max(stats.range.values, stats.range.nulls + 1),
                    .nulls = stats.range.nulls});
  }
  into.stored_bytes += stats.stored_bytes;
  into.plain_bytes += stats.plain_bytes;
}

bool HasPlainOrder(const ColumnRange& range) {
  return !range.has_bounds() || (SortsAlikeInJava(range.min) && SortsAlikeInJava(range.max));
}

bool Encloses(const ColumnRange& outer, const ColumnRange& inner) {
  if (!inner.has_bounds()) return true;
  ColumnRange both = outer;
  both.Add(inner);
  const auto same = [](const Bound& a, const Bound& b) {
    const auto* text = std::get_if<std::string>(&a);
    const auto is_nan = [](const Bound& bound) {
      return bound.index() == 2 && std::isnan(std::get<2>(bound));
    };
    // Long text is cut in different places, and NaN is unequal to itself.
    return a == b || (is_nan(a) && is_nan(b)) || (text != nullptr && text->size() > 200);
  };
  return outer.has_bounds() && same(both.min, outer.min) && same(both.max, outer.max);
}

ColumnBounds DependableBounds(std::span<const ColumnStats> parts, const TypePtr& type) {
  const bool is_typed = parts[0].type.ordinal != 0;
  const auto expected = BoundTypeOf(*type, is_typed ? 2 : 1);
  if (!expected) return {};
  ColumnStats all{.type = *expected};
  for (const ColumnStats& part : parts) {
    const ColumnRange& own = part.range;
    // A footer has no bounds for a row group with a NaN or very long text. Hudi then records zeros,
    // or counts the rows as nulls.
    if (part.stored_bytes > 0 && (arrow::is_floating(type->id()) || !own.has_bounds() ||
                                  (type->id() == Type::STRING && own.nulls > 0))) {
      return {};
    }
    if (!HasPlainOrder(own)) return {};
    Widen(all, part);
  }
  const ColumnRange& range = all.range;
  ColumnBounds bounds{.may_have_nulls = range.nulls > 0,
                      .may_have_values = range.has_bounds() || range.values > range.nulls};
  if (!range.has_bounds()) return bounds;
  const bool is_exact =
      type->id() != Type::BINARY && type->id() != Type::FIXED_SIZE_BINARY &&
      (is_typed || (type->id() != Type::TIMESTAMP && type->id() != Type::DECIMAL128));
  if (is_exact) {
    bounds.min = ScalarOf(range.min, type);
    bounds.max = ScalarOf(range.max, type);
  }
  return bounds;
}

}  // namespace parka
