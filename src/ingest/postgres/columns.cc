#include "ingest/postgres/columns.h"

#include <arrow/api.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>

#include "base/big_endian.h"
#include "base/encodings.h"
#include "base/text.h"
#include "input/cell_text.h"
#include "types/spelling.h"
#include "types/type_words.h"

namespace parka::postgres {
namespace {

// The fixed numbers of built-in types.
enum TypeId : uint32_t {
  kBool = 16,
  kBytea = 17,
  kInt8 = 20,
  kInt2 = 21,
  kInt4 = 23,
  kText = 25,
  kOid = 26,
  kJson = 114,
  kFloat4 = 700,
  kFloat8 = 701,
  kChars = 1042,
  kVarchar = 1043,
  kDate = 1082,
  kTimestamp = 1114,
  kTimestampTz = 1184,
  kNumeric = 1700,
  kUuid = 2950,
  kJsonb = 3802,
};

using Wide = __int128_t;

constexpr int kMaxDigits = 38;
constexpr int64_t kDayMicros = 86'400'000'000;
constexpr auto kPowersOfTen = [] {
  std::array<Wide, kMaxDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

TypePtr NumericType(int32_t modifier, const TypePtr& any_numeric) {
  if (modifier < 4) return any_numeric ? any_numeric : arrow::utf8();
  // The scale has 11 bits and a sign.
  const int scale = (((modifier - 4) & 0x7ff) ^ 1024) - 1024;
  const int precision = std::max(((modifier - 4) >> 16) - std::min(scale, 0), scale);
  return precision > kMaxDigits ? arrow::utf8() : arrow::decimal128(precision, std::max(scale, 0));
}

// A time of day is text, since Spark 3.5 cannot read Parquet's times.
TypePtr ItemType(const Column& column, const TypePtr& any_numeric) {
  switch (column.base_id) {
    case kBool:
      return arrow::boolean();
    case kBytea:
      return arrow::binary();
    case kInt2:
    case kInt4:
      return arrow::int32();
    case kInt8:
    case kOid:
      return arrow::int64();
    case kFloat4:
      return arrow::float32();
    case kFloat8:
      return arrow::float64();
    case kDate:
      return arrow::date32();
    case kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case kTimestampTz:
      return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    case kNumeric:
      return NumericType(column.modifier, any_numeric);
    default:
      return arrow::utf8();
  }
}

template <typename Builder, typename T>
bool Put(arrow::ArrayBuilder& out, const std::optional<T>& value) {
  return value && static_cast<Builder&>(out).Append(*value).ok();
}

template <typename Builder, typename T>
bool Put(arrow::ArrayBuilder& out, const T& value) {
  return static_cast<Builder&>(out).Append(value).ok();
}

bool PutDecimal(arrow::ArrayBuilder& out, Wide value) {
  return Put<arrow::Decimal128Builder>(
      out, arrow::Decimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)));
}

// As the first or last moment of the years 1 to 9999.
bool PutInfinity(const Column& column, bool is_past, arrow::ArrayBuilder& out) {
  if (!column.bounds_infinity) return false;
  const int32_t day = is_past ? -719'162 : 2'932'896;
  if (out.type()->id() == arrow::Type::DATE32) return Put<arrow::Date32Builder>(out, day);
  return Put<arrow::TimestampBuilder>(out, (day * kDayMicros) + (is_past ? 0 : kDayMicros - 1));
}

// The number before `end`, or the whole text. Both leave the text.
std::optional<int64_t> TakeNumber(std::string_view& text, char end) {
  const size_t size = std::min(text.find(end), text.size());
  const std::optional<int64_t> number = ParseInt(text.substr(0, size));
  text.remove_prefix(std::min(size + 1, text.size()));
  return number;
}

bool TakeSuffix(std::string_view& text, std::string_view suffix) {
  const bool has_it = text.ends_with(suffix);
  if (has_it) text.remove_suffix(suffix.size());
  return has_it;
}

// Takes "2024-01-15" and a space.
std::optional<int32_t> TakeDays(std::string_view& text, bool is_bc) {
  const auto written_year = TakeNumber(text, '-');
  const auto month = TakeNumber(text, '-');
  const auto day = TakeNumber(text, ' ');
  if (!written_year || !month || !day) return std::nullopt;
  // The calendar repeats after 400 years, and PostgreSQL's years outrun std::chrono's.
  const int64_t year = is_bc ? 1 - *written_year : *written_year;
  const std::chrono::sys_days date = std::chrono::year(static_cast<int>(year % 400)) /
                                     static_cast<int>(*month) / static_cast<int>(*day);
  return static_cast<int32_t>(date.time_since_epoch().count() + (year / 400 * 146'097));
}

std::optional<int64_t> MicrosOfTime(std::string_view text) {
  const auto hours = TakeNumber(text, ':');
  const auto minutes = TakeNumber(text, ':');
  const auto seconds = TakeNumber(text, '.');
  const auto fraction = text.empty() ? 0 : ParseInt(text);
  if (!hours || !minutes || !seconds || !fraction || text.size() > 6) return std::nullopt;
  return (((*hours * 3600) + (*minutes * 60) + *seconds) * 1'000'000) +
         (*fraction * static_cast<int64_t>(kPowersOfTen[6 - text.size()]));
}

std::optional<int64_t> MicrosOfTimestamp(std::string_view text) {
  const bool is_bc = TakeSuffix(text, " BC");
  // The session is in UTC.
  TakeSuffix(text, "+00");
  const auto days = TakeDays(text, is_bc);
  const auto time = MicrosOfTime(text);
  if (!days || !time) return std::nullopt;
  const Wide micros = (Wide{*days} * kDayMicros) + *time;
  return micros > INT64_MAX ? std::nullopt : std::optional(static_cast<int64_t>(micros));
}

bool AppendDecimalText(std::string_view text, arrow::ArrayBuilder& out) {
  const auto& type = static_cast<const arrow::Decimal128Type&>(*out.type());
  const bool is_negative = text.starts_with('-');
  if (is_negative) text.remove_prefix(1);
  std::string_view whole = text.substr(0, text.find('.'));
  std::string_view fraction = text.substr(std::min(whole.size() + 1, text.size()));
  if (!IsAllDigits(whole)) return false;
  if (whole == "0") whole = "";
  while (fraction.ends_with('0')) fraction.remove_suffix(1);
  if (std::ssize(whole) > type.precision() - type.scale() || std::ssize(fraction) > type.scale())
    return false;
  Wide value = 0;
  for (const std::string_view digits : {whole, fraction}) {
    for (const char digit : digits) value = (value * 10) + (digit - '0');
  }
  value *= kPowersOfTen[type.scale() - fraction.size()];
  return PutDecimal(out, is_negative ? -value : value);
}

bool AppendText(const Column& column, std::string_view text, arrow::ArrayBuilder& out);

// An array of several dimensions, or one that does not start at 1, is no list.
bool AppendArrayText(const Column& column, std::string_view text, arrow::ListBuilder& out) {
  if (!text.starts_with('{') || text.starts_with("{{") || !out.Append().ok()) return false;
  arrow::ArrayBuilder& items = *out.value_builder();
  std::string item;
  for (size_t at = 1; at + 1 < text.size(); ++at, item.clear()) {
    const bool is_quoted = text[at] == '"';
    if (is_quoted) {
      for (++at; at + 1 < text.size() && text[at] != '"'; ++at) {
        if (text[at] == '\\') ++at;
        item += text[at];
      }
      ++at;
    } else {
      for (; at + 1 < text.size() && text[at] != column.delimiter; ++at) item += text[at];
    }
    const bool is_null = !is_quoted && item == "NULL";
    if (!(is_null ? items.AppendNull().ok() : AppendText(column, item, items))) return false;
  }
  return true;
}

bool AppendText(const Column& column, std::string_view text, arrow::ArrayBuilder& out) {
  switch (out.type()->id()) {
    case arrow::Type::BOOL:
      return Put<arrow::BooleanBuilder>(out, text == "t");
    case arrow::Type::INT32:
      return Put<arrow::Int32Builder>(out, ParseAs<int32_t>(text));
    case arrow::Type::INT64:
      return Put<arrow::Int64Builder>(out, ParseInt(text));
    case arrow::Type::FLOAT:
      return Put<arrow::FloatBuilder>(out, ParseAs<float>(text));
    case arrow::Type::DOUBLE:
      return Put<arrow::DoubleBuilder>(out, ParseAs<double>(text));
    case arrow::Type::DECIMAL128:
      return AppendDecimalText(text, out);
    case arrow::Type::DATE32: {
      if (text.ends_with("infinity")) return PutInfinity(column, text.starts_with('-'), out);
      const bool is_bc = TakeSuffix(text, " BC");
      return Put<arrow::Date32Builder>(out, TakeDays(text, is_bc));
    }
    case arrow::Type::TIMESTAMP:
      if (text.ends_with("infinity")) return PutInfinity(column, text.starts_with('-'), out);
      return Put<arrow::TimestampBuilder>(out, MicrosOfTimestamp(text));
    case arrow::Type::BINARY:
      return text.starts_with("\\x") && Put<arrow::BinaryBuilder>(out, BytesOfHex(text.substr(2)));
    case arrow::Type::LIST:
      return AppendArrayText(column, text, static_cast<arrow::ListBuilder&>(out));
    default:
      return Put<arrow::BinaryBuilder>(out, text);
  }
}

template <typename Builder, typename Sent>
bool AppendFixed(const Column& /*column*/, std::string_view value, arrow::ArrayBuilder& out) {
  if (value.size() != sizeof(Sent)) return false;
  const Sent bits = LoadBigEndian<Sent>(value.data());
  if constexpr (std::is_floating_point_v<typename Builder::value_type>) {
    return Put<Builder>(out, std::bit_cast<typename Builder::value_type>(bits));
  } else {
    return Put<Builder>(out, bits);
  }
}

// The least and the greatest number stand for the infinities.
template <typename Builder, typename Sent, Sent kEpoch>
bool AppendSince2000(const Column& column, std::string_view value, arrow::ArrayBuilder& out) {
  if (value.size() != sizeof(Sent)) return false;
  const Sent ticks = LoadBigEndian<Sent>(value.data());
  if (ticks == std::numeric_limits<Sent>::min() || ticks == std::numeric_limits<Sent>::max())
    return PutInfinity(column, ticks < 0, out);
  return ticks <= std::numeric_limits<Sent>::max() - kEpoch && Put<Builder>(out, ticks + kEpoch);
}

// Four 16-bit numbers (count, weight, sign, scale), and then digits in base 10000.
bool AppendNumeric(const Column& column, std::string_view value, arrow::ArrayBuilder& out) {
  if (value.size() < 8) return false;
  const auto sign = LoadBigEndian<uint16_t>(value.data() + 4);
  if (sign != 0 && sign != 0x4000) return false;
  int exponent = (4 * LoadBigEndian<int16_t>(value.data() + 2)) +
                 static_cast<const arrow::Decimal128Type&>(*column.field->type()).scale();
  Wide sum = 0;
  for (size_t at = 8; at + 1 < value.size(); at += 2, exponent -= 4) {
    if (exponent >= kMaxDigits || exponent < -3) return false;
    const int64_t digit = LoadBigEndian<int16_t>(value.data() + at);
    sum += exponent >= 0 ? digit * kPowersOfTen[exponent]
                         : digit / static_cast<int64_t>(kPowersOfTen[-exponent]);
  }
  return PutDecimal(out, sign == 0 ? sum : -sum);
}

bool AppendUuid(const Column& /*column*/, std::string_view value, arrow::ArrayBuilder& out) {
  if (value.size() != 16) return false;
  std::array<char, 36> text{};
  size_t size = 0;
  for (const char byte : value) {
    if (size == 8 || size == 13 || size == 18 || size == 23) text[size++] = '-';
    text[size++] = "0123456789abcdef"[static_cast<uint8_t>(byte) >> 4];
    text[size++] = "0123456789abcdef"[byte & 15];
  }
  return Put<arrow::BinaryBuilder>(out, std::string_view(text.data(), size));
}

bool AppendBytes(const Column& /*column*/, std::string_view value, arrow::ArrayBuilder& out) {
  return Put<arrow::BinaryBuilder>(out, value);
}

bool AppendJsonb(const Column& column, std::string_view value, arrow::ArrayBuilder& out) {
  return value.starts_with('\1') && AppendBytes(column, value.substr(1), out);
}

bool AppendBool(const Column& /*column*/, std::string_view value, arrow::ArrayBuilder& out) {
  return Put<arrow::BooleanBuilder>(out, value == "\1");
}

using Appender = bool (*)(const Column&, std::string_view, arrow::ArrayBuilder&);

// Null if the column is to come as text.
Appender BinaryAppender(const Column& column) {
  const arrow::DataType& type = *column.field->type();
  if (column.is_array || !type.Equals(*NaturalType(column))) return nullptr;
  switch (column.base_id) {
    case kBool:
      return AppendBool;
    case kInt2:
      return AppendFixed<arrow::Int32Builder, int16_t>;
    case kInt4:
      return AppendFixed<arrow::Int32Builder, int32_t>;
    case kInt8:
      return AppendFixed<arrow::Int64Builder, int64_t>;
    case kFloat4:
      return AppendFixed<arrow::FloatBuilder, uint32_t>;
    case kFloat8:
      return AppendFixed<arrow::DoubleBuilder, uint64_t>;
    case kDate:
      return AppendSince2000<arrow::Date32Builder, int32_t, kEpochMicros / kDayMicros>;
    case kTimestamp:
    case kTimestampTz:
      return AppendSince2000<arrow::TimestampBuilder, int64_t, kEpochMicros>;
    case kNumeric:
      return type.id() == arrow::Type::DECIMAL128 ? AppendNumeric : nullptr;
    case kUuid:
      return AppendUuid;
    case kJsonb:
      return AppendJsonb;
    case kBytea:
    case kText:
    case kJson:
    case kChars:
    case kVarchar:
      return AppendBytes;
    default:
      return nullptr;
  }
}

}  // namespace

TypePtr NaturalType(const Column& column, const TypePtr& any_numeric) {
  const TypePtr item = ItemType(column, any_numeric);
  return column.is_array ? arrow::list(item) : item;
}

bool CanReadAs(const Column& column, const arrow::DataType& type) {
  if (type.id() == arrow::Type::STRING || type.Equals(*NaturalType(column))) return true;
  const bool is_exact = std::ranges::count(std::array{kInt2, kInt4, kInt8, kNumeric},
                                           static_cast<TypeId>(column.base_id)) > 0;
  return is_exact && !column.is_array &&
         (type.id() == arrow::Type::DECIMAL128 || type.id() == arrow::Type::DOUBLE ||
          type.id() == arrow::Type::INT64);
}

bool HasBinaryForm(const Column& column) { return BinaryAppender(column) != nullptr; }

RowBuilder::RowBuilder(std::vector<Column> columns, std::vector<int> key, Form form)
    : columns_(std::move(columns)), key_(std::move(key)), form_(form) {
  for (const Column& column : columns_) {
    const Appender binary = form == Form::kBinary ? BinaryAppender(column) : nullptr;
    appends_.push_back(binary != nullptr ? binary : AppendText);
    builders_.push_back(*arrow::MakeBuilder(column.field->type()));
  }
}

Status RowBuilder::Add(std::span<const Cell> cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    const Cell& cell = cells[i];
    if (!cell) {
      PARKA_TRY(builders_[i]->AppendNull());
    } else if (!appends_[i](columns_[i], *cell, *builders_[i])) {
      return Refuse(cells, i);
    }
    bytes_ += 8 + (cell ? std::ssize(*cell) : 0);
  }
  ++rows_;
  return Status::OK();
}

Status RowBuilder::Refuse(std::span<const Cell> cells, size_t column) const {
  std::string row;
  for (const int part : key_) {
    const auto builder = *arrow::MakeBuilder(columns_[part].field->type());
    const Cell& cell = cells[part];
    if (!cell || !appends_[part](columns_[part], *cell, *builder)) continue;
    PARKA_ASSIGN(const ArrayPtr value, builder->Finish());
    row += fmt::format("{} {}, ", columns_[part].name, TextOf(JsonCellWriter(value), 0));
  }
  const Column& refused = columns_[column];
  const arrow::DataType& type = *refused.field->type();
  std::string value = Excerpt(cells[column].value_or(""));
  if (form_ == Form::kBinary && HasBinaryForm(refused))
    value = refused.base_id == kNumeric ? "NaN" : "an infinite or too distant value";
  const bool is_moment =
      refused.base_id == kDate || refused.base_id == kTimestamp || refused.base_id == kTimestampTz;
  return Invalid(
      "{}column {}: {} does not fit {}; {}copy into a new table with --column-type {}=string, or "
      "correct the value and pass --ignore-checkpoint TEXT",
      row, refused.name, value,
      type.id() == arrow::Type::LIST ? "a list of " + TypeWord(*type.field(0)->type())
                                     : "the type " + TypeWord(type),
      is_moment && !refused.bounds_infinity ? "set parka.postgres.infinity=nearest, or " : "",
      refused.field->name());
}

Result<arrow::ArrayVector> RowBuilder::Finish() {
  arrow::ArrayVector arrays;
  for (const auto& builder : builders_) PARKA_TRY(builder->Finish(&arrays.emplace_back()));
  rows_ = bytes_ = 0;
  return arrays;
}

}  // namespace parka::postgres
