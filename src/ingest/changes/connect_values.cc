#include "ingest/changes/connect_values.h"

#include <arrow/api.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>

#include "base/encodings.h"
#include "ingest/changes/missing_values.h"
#include "types/date_text.h"

namespace parka {
namespace {

using ValueKind = TextValue::Kind;

constexpr int64_t kMicrosInADay = 86'400'000'000;
// 0001-01-01 and 9999-12-31.
constexpr int64_t kFirstDay = -719'162;
constexpr int64_t kLastDay = 2'932'896;
// What Debezium makes of PostgreSQL's infinities. Those of dates have overflowed.
constexpr int64_t kInfiniteDay = -2'147'472'692;
constexpr int64_t kMinusInfiniteDay = -2'147'472'691;
constexpr int64_t kInfiniteMicros = 9'223'372'036'825'200'000;
// PostgreSQL's largest number takes 61,230.
constexpr size_t kMaxNumberLength = 64 << 10;

Status NotA(const TextValue& value, std::string_view what) {
  return Invalid("{} is not {}", Excerpt(value.text), what);
}

Result<int64_t> WholeNumberOf(const TextValue& value) {
  const auto number = value.kind == ValueKind::kNumber ? ParseInt(value.text) : std::nullopt;
  if (!number) return NotA(value, "a whole number");
  return *number;
}

Result<std::string> BytesOfText(const TextValue& value, const ConnectSpelling& spelling) {
  const std::string_view text = value.text;
  if (value.kind != ValueKind::kString) return NotA(value, "Base64");
  if (spelling.is_hex) return BytesOfHex(text).value_or("");
  const Result<std::string> bytes = arrow::util::base64_decode(text);
  const size_t digits = text.find_last_not_of('=') + 1;
  if (!bytes.ok() || bytes->size() != digits * 3 / 4) return NotA(value, "Base64");
  return bytes;
}

// From big-endian two's complement.
Result<std::string> DecimalTextOf(std::string bytes, int64_t scale) {
  if (bytes.empty() || bytes.size() > kMaxNumberLength || std::abs(scale) > 200'000)
    return Invalid("a decimal of {} bytes and scale {} is out of range", bytes.size(), scale);
  const bool is_negative = (bytes[0] & 0x80) != 0;
  constexpr uint64_t kBase = 1'000'000'000;
  std::vector<uint64_t> groups = {0};
  const auto add = [&](uint64_t factor, uint64_t carry) {
    for (uint64_t& group : groups) {
      carry += group * factor;
      group = carry % kBase;
      carry /= kBase;
    }
    if (carry > 0) groups.push_back(carry);
  };
  for (const char byte : bytes) add(256, static_cast<uint8_t>(is_negative ? ~byte : byte));
  if (is_negative) add(1, 1);
  std::string text = std::to_string(groups.back());
  for (size_t i = groups.size() - 1; i-- > 0;) text += fmt::format("{:09}", groups[i]);
  if (scale < 0 && text != "0") text.append(-scale, '0');
  if (scale > 0) {
    if (std::ssize(text) <= scale) text.insert(0, scale + 1 - text.size(), '0');
    text.insert(text.size() - scale, ".");
  }
  return is_negative ? "-" + text : text;
}

Status AppendConnectDecimal(const ConnectType& type, const TextValue& value,
                            const ConnectSpelling& spelling, arrow::ArrayBuilder& builder) {
  const TextValue* digits = &value;
  int64_t scale = type.parameter;
  if (type.meaning == ConnectType::Meaning::kVariableDecimal) {
    digits = JsonMember(value, "value");
    const TextValue* own_scale = JsonMember(value, "scale");
    if (digits == nullptr || own_scale == nullptr) return NotA(value, "a decimal with its scale");
    PARKA_ASSIGN(scale, WholeNumberOf(*own_scale));
  }
  // With decimal.format=NUMERIC, it is a number already.
  std::string text(digits->text);
  if (digits->kind != ValueKind::kNumber) {
    PARKA_ASSIGN(std::string bytes, BytesOfText(*digits, spelling));
    PARKA_ASSIGN(text, DecimalTextOf(std::move(bytes), scale));
  }
  const auto* decimal = dynamic_cast<const arrow::Decimal128Type*>(type.type.get());
  if (decimal == nullptr) return static_cast<arrow::StringBuilder&>(builder).Append(text);
  arrow::Decimal128 number;
  int32_t precision = 0;
  int32_t own_scale = 0;
  if (!arrow::Decimal128::FromString(text, &number, &precision, &own_scale).ok() ||
      precision - own_scale > decimal->precision() - decimal->scale() + (number == 0 ? 1 : 0) ||
      precision > 38 || own_scale > 38 ||
      !number.Rescale(own_scale, decimal->scale()).Value(&number).ok()) {
    return Invalid("{} does not fit {}", Excerpt(text), decimal->ToString());
  }
  return static_cast<arrow::Decimal128Builder&>(builder).Append(number);
}

// The bytes are little-endian. A column of varying length does not tell its leading zeros.
std::string BitsTextOf(std::string_view bytes, int64_t length) {
  std::string text;
  for (size_t i = bytes.size(); i-- > 0;)
    text += fmt::format("{:08b}", static_cast<uint8_t>(bytes[i]));
  text.erase(0, std::min(text.find('1'), text.size()));
  const int64_t width = length > 0 && length < (1 << 24) ? length : !bytes.empty();
  return std::string(std::max<int64_t>(0, width - std::ssize(text)), '0') + text;
}

Result<int64_t> MicrosOfTicks(const TextValue& value, int64_t nanos) {
  PARKA_ASSIGN(const int64_t ticks, WholeNumberOf(value));
  int64_t micros = ticks / 1000;
  const bool fits =
      nanos < 1000 ? ticks % 1000 == 0 : !__builtin_mul_overflow(ticks, nanos / 1000, &micros);
  if (!fits) return NotA(value, "a whole number of microseconds in range");
  return micros;
}

// As Java writes them, with a sign on a year that has more digits than four, or is before year 0.
Result<int64_t> MicrosOfIsoText(const TextValue& value) {
  std::string_view text = value.text;
  if (text.starts_with('+')) text.remove_prefix(1);
  const size_t dash = std::min(text.find('-', 1), text.size());
  const int64_t year = ParseInt(text.substr(0, dash)).value_or(INT64_MAX);
  if (year < -290'000 || year > 290'000) return NotA(value, "a date or time in range");
  // The calendar repeats every 400 years, which have this many days.
  const int64_t cycles = year / 400 - 5;
  if (text.ends_with('Z') && text.find('T') == text.npos) text.remove_suffix(1);
  const auto date = ReadDate(fmt::format("{}{}", year - 400 * cycles, text.substr(dash)));
  if (!date || !date->day_first || date->nanos % 1000 != 0)
    return NotA(value, "a date or time in whole microseconds");
  return (*date->day_first + cycles * 146'097) * kMicrosInADay + date->nanos / 1000 -
         date->offset_seconds * int64_t{1'000'000};
}

Status AppendConnectMoment(const ConnectType& type, const TextValue& value,
                           const ConnectSpelling& spelling, arrow::ArrayBuilder& builder) {
  const bool is_date = type.meaning == ConnectType::Meaning::kDate;
  int infinity = value.text == "infinity" ? 1 : value.text == "-infinity" ? -1 : 0;
  int64_t count = 0;
  if (infinity == 0 && value.kind == ValueKind::kString) {
    PARKA_ASSIGN(count, MicrosOfIsoText(value));
    if (is_date) count /= kMicrosInADay;
  } else if (infinity == 0 && is_date) {
    PARKA_ASSIGN(count, WholeNumberOf(value));
    if (!std::in_range<int32_t>(count)) return NotA(value, "a date");
    infinity = count == kInfiniteDay ? 1 : count == kMinusInfiniteDay ? -1 : 0;
  } else if (infinity == 0) {
    PARKA_ASSIGN(count, WholeNumberOf(value));
    if (count > -kInfiniteMicros && count < kInfiniteMicros)
      PARKA_TRY(MicrosOfTicks(value, type.parameter).Value(&count));
    infinity = count >= kInfiniteMicros ? 1 : count <= -kInfiniteMicros ? -1 : 0;
  }
  if (infinity != 0 && !spelling.bounds_infinity) {
    return Invalid(
        "a table has no infinite dates; parka.debezium.infinity=nearest stores the first or last "
        "of the years 1 to 9999");
  }
  if (infinity > 0) count = is_date ? kLastDay : (kLastDay + 1) * kMicrosInADay - 1;
  if (infinity < 0) count = is_date ? kFirstDay : kFirstDay * kMicrosInADay;
  if (is_date)
    return static_cast<arrow::Date32Builder&>(builder).Append(static_cast<int32_t>(count));
  return static_cast<arrow::TimestampBuilder&>(builder).Append(count);
}

// A time as "-838:59:58.500000", or a duration as "PT8814H0M3S".
std::string SpanText(int64_t micros, bool is_duration) {
  const uint64_t size = micros < 0 ? -static_cast<uint64_t>(micros) : micros;
  const uint64_t seconds = size / 1'000'000;
  std::string fraction = fmt::format(".{:06}", size % 1'000'000);
  if (is_duration) fraction.erase(fraction.find_last_not_of(".0") + 1);
  return fmt::format(fmt::runtime(is_duration ? "{}PT{}H{}M{}{}S" : "{}{:02}:{:02}:{:02}{}"),
                     micros < 0 ? "-" : "", seconds / 3600, seconds / 60 % 60, seconds % 60,
                     fraction);
}

Status AppendConnectSpan(const ConnectType& type, const TextValue& value,
                         arrow::ArrayBuilder& builder) {
  int64_t micros = 0;
  if (value.kind == ValueKind::kString) {
    const auto nanos = ReadTimeOfDay(value.text.substr(0, value.text.find('Z')));
    if (!nanos || *nanos % 1000 != 0) return NotA(value, "a time in whole microseconds");
    micros = *nanos / 1000;
  } else {
    PARKA_ASSIGN(micros, MicrosOfTicks(value, type.parameter));
  }
  if (type.type->id() == arrow::Type::STRING) {
    return static_cast<arrow::StringBuilder&>(builder).Append(
        SpanText(micros, type.meaning == ConnectType::Meaning::kDuration));
  }
  if (micros >= 0 && micros < kMicrosInADay)
    return static_cast<arrow::Time64Builder&>(builder).Append(micros);
  return Invalid("{} is no time of day; with parka.debezium.times=text, new columns take it",
                 SpanText(micros, false));
}

template <typename Builder>
Status AppendConnectNumber(const TextValue& value, arrow::ArrayBuilder& builder) {
  // NaN and the infinities come as text.
  const auto number = ParseAs<typename Builder::value_type>(value.text);
  if (!number) return NotA(value, "a number of the schema's type");
  return static_cast<Builder&>(builder).Append(*number);
}

bool StandsForUnsentArray(const TextValue& array) {
  if (array.inside == 1) return array.first()->text == kUnsentValue;
  return array.inside == kUnsentValue.size() &&
         std::ranges::equal(std::span(array.first(), array.inside), kUnsentValue,
                            [](const TextValue& item, char c) { return ParseInt(item.text) == c; });
}

// In the form that is known again later, which converting the items would not keep.
Result<bool> AppendUnsentArray(arrow::ArrayBuilder& items) {
  const arrow::Type::type id = items.type()->id();
  if (id == arrow::Type::STRING)
    PARKA_TRY(static_cast<arrow::StringBuilder&>(items).Append(kUnsentValue));
  if (id != arrow::Type::TIMESTAMP && id != arrow::Type::TIME64) return id == arrow::Type::STRING;
  for (const char c : kUnsentValue) {
    PARKA_TRY(id == arrow::Type::TIME64 ? static_cast<arrow::Time64Builder&>(items).Append(c)
                                        : static_cast<arrow::TimestampBuilder&>(items).Append(c));
  }
  return true;
}

Status AppendConnectItems(const ConnectType& type, const TextValue& value,
                          const ConnectSpelling& spelling, arrow::ArrayBuilder& builder) {
  const bool is_map = type.type->id() == arrow::Type::MAP;
  if (value.kind != (is_map ? ValueKind::kObject : ValueKind::kArray))
    return NotA(value, is_map ? "an object" : "an array");
  auto* map = dynamic_cast<arrow::MapBuilder*>(&builder);
  auto* list = dynamic_cast<arrow::ListBuilder*>(&builder);
  PARKA_TRY(is_map ? map->Append() : list->Append());
  arrow::ArrayBuilder& items = is_map ? *map->item_builder() : *list->value_builder();
  if (!is_map && StandsForUnsentArray(value)) {
    PARKA_ASSIGN(const bool is_done, AppendUnsentArray(items));
    if (is_done) return Status::OK();
  }
  for (const TextValue* item = value.first(); item != value.next(); item = item->next()) {
    if (is_map)
      PARKA_TRY(static_cast<arrow::StringBuilder*>(map->key_builder())->Append(item->key));
    PARKA_TRY(AppendConnectValue(type.children[0], item, spelling, items));
  }
  return Status::OK();
}

Status AppendConnectFields(const ConnectType& type, const TextValue& value,
                           const ConnectSpelling& spelling, arrow::StructBuilder& builder) {
  if (value.kind != ValueKind::kObject) return NotA(value, "an object");
  PARKA_TRY(builder.Append());
  const TextValue* next = value.first();
  for (int i = 0; const ConnectType& field : type.children) {
    // Members mostly come in the schema's order.
    const TextValue* member =
        next != value.next() && next->key == field.name ? next : JsonMember(value, field.name);
    if (member != nullptr) next = member->next();
    const Status status = AppendConnectValue(field, member, spelling, *builder.field_builder(i++));
    if (status.ok()) continue;
    return Invalid("column {}{}", field.name,
                   status.message().starts_with("column ") ? "." + status.message().substr(7)
                                                           : ": " + status.message());
  }
  return Status::OK();
}

Status AppendPlainConnectValue(const ConnectType& type, const TextValue& value,
                               const ConnectSpelling& spelling, arrow::ArrayBuilder& builder) {
  switch (type.type->id()) {
    case arrow::Type::BOOL:
      if (value.kind != ValueKind::kBool) return NotA(value, "true or false");
      return static_cast<arrow::BooleanBuilder&>(builder).Append(value.text == "true");
    case arrow::Type::INT32:
      return AppendConnectNumber<arrow::Int32Builder>(value, builder);
    case arrow::Type::INT64:
      return AppendConnectNumber<arrow::Int64Builder>(value, builder);
    case arrow::Type::FLOAT:
      return AppendConnectNumber<arrow::FloatBuilder>(value, builder);
    case arrow::Type::DOUBLE:
      return AppendConnectNumber<arrow::DoubleBuilder>(value, builder);
    case arrow::Type::STRUCT:
      return AppendConnectFields(type, value, spelling,
                                 static_cast<arrow::StructBuilder&>(builder));
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      return AppendConnectItems(type, value, spelling, builder);
    default:
      break;
  }
  auto& texts = static_cast<arrow::BinaryBuilder&>(builder);
  if (value.kind != ValueKind::kString) return NotA(value, "text");
  if (type.raw->id() == arrow::Type::STRING) return texts.Append(value.text);
  PARKA_ASSIGN(const std::string bytes, BytesOfText(value, spelling));
  return texts.Append(type.type->id() == arrow::Type::STRING ? arrow::util::base64_encode(bytes)
                                                             : bytes);
}

}  // namespace

const TextValue* JsonMember(const TextValue& object, std::string_view key) {
  if (object.kind != ValueKind::kObject) return nullptr;
  for (const TextValue* member = object.first(); member != object.next(); member = member->next()) {
    if (member->key == key) return member;
  }
  return nullptr;
}

Status AppendConnectValue(const ConnectType& type, const TextValue* value,
                          const ConnectSpelling& spelling, arrow::ArrayBuilder& builder) {
  if (value == nullptr || value->kind == ValueKind::kNull) return builder.AppendNull();
  using enum ConnectType::Meaning;
  switch (type.meaning) {
    case kDecimal:
    case kVariableDecimal:
      return AppendConnectDecimal(type, *value, spelling, builder);
    case kBits: {
      PARKA_ASSIGN(const std::string bytes, BytesOfText(*value, spelling));
      return static_cast<arrow::StringBuilder&>(builder).Append(
          bytes == kUnsentValue ? bytes : BitsTextOf(bytes, type.parameter));
    }
    case kDate:
    case kTimestamp:
      return AppendConnectMoment(type, *value, spelling, builder);
    case kTime:
    case kDuration:
      return AppendConnectSpan(type, *value, builder);
    case kPlain:
      break;
  }
  return AppendPlainConnectValue(type, *value, spelling, builder);
}

}  // namespace parka
