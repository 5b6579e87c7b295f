#include "input/cell_text.h"

#include <arrow/api.h>
#include <fmt/compile.h>

#include <algorithm>
#include <cmath>

#include "types/conversion.h"
#include "types/value_text.h"

namespace parka {
namespace {

using arrow::Type;

constexpr std::string_view kHexDigits = "0123456789abcdef";

void AppendHex(std::string_view bytes, std::string& out) {
  for (const uint8_t byte : bytes) {
    out += kHexDigits[byte >> 4];
    out += kHexDigits[byte & 15];
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  constexpr std::string_view kEscaped = "\"\\\n\r\t";
  out += '"';
  size_t done = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<uint8_t>(text[i]);
    if (c >= ' ' && c != '"' && c != '\\') continue;
    out.append(text.substr(done, i - done)) += '\\';
    done = i + 1;
    if (const size_t known = kEscaped.find(text[i]); known != kEscaped.npos) {
      out += "\"\\nrt"[known];
    } else {
      AppendHex(text.substr(i, 1), out += "u00");
    }
  }
  out.append(text.substr(done)) += '"';
}

template <typename T>
CellWriter FloatingCells(const ArrayPtr& values, std::string_view quote) {
  return [data = values->data(), quote](int64_t row, std::string& out) {
    const T value = data->GetValues<T>(1)[row];
    if (!std::isfinite(value)) {
      out.append(quote).append(value < 0 ? "-" : "");
      out.append(std::isnan(value) ? "NaN" : "Infinity").append(quote);
      return;
    }
    char buffer[32];
    const std::string_view text(buffer, fmt::format_to(&buffer[0], FMT_COMPILE("{}"), value));
    out += text;
    if (std::ranges::none_of(text, [](char c) { return c == '.' || c == 'e'; })) out += ".0";
  };
}

void AppendClock(int64_t nanos, bool keep_nanos, std::string& out) {
  char text[] = "00:00:00.000000000";
  const auto put = [&](int end, int digits, int64_t value) {
    for (; digits > 0; --digits, value /= 10) text[--end] = static_cast<char>('0' + value % 10);
  };
  const int64_t seconds = nanos / 1'000'000'000;
  put(2, 2, seconds / 3600);
  put(5, 2, seconds / 60 % 60);
  put(8, 2, seconds % 60);
  put(18, 9, nanos % 1'000'000'000);
  out.append(text, keep_nanos ? 18 : 15);
}

/// Writes the day of each timestamp.
CellWriter DayCells(const arrow::ArrayData& stamps, int64_t ticks_a_day) {
  std::vector<int32_t> days(stamps.length);
  for (int64_t row = 0; row < stamps.length; ++row) {
    days[row] = std::clamp<int64_t>(FloorDivide(stamps.GetValues<int64_t>(1)[row], ticks_a_day),
                                    INT32_MIN, INT32_MAX);
  }
  return TextCellWriter(std::make_shared<arrow::Date32Array>(
      stamps.length, arrow::Buffer::FromVector(std::move(days))));
}

CellWriter ClockCells(const ArrayPtr& values) {
  const int64_t tick = NanosPerTick(*values->type());
  const int64_t ticks_a_day = NanosPerTick(*arrow::date32()) / tick;
  CellWriter day;
  if (values->type_id() == Type::TIMESTAMP) day = DayCells(*values->data(), ticks_a_day);
  return [data = values->data(), tick, ticks_a_day, day](int64_t row, std::string& out) {
    const int64_t ticks = data->type->id() == Type::TIME32 ? data->GetValues<int32_t>(1)[row]
                                                           : data->GetValues<int64_t>(1)[row];
    if (day) {
      day(row, out);
      out += 'T';
    }
    AppendClock((ticks % ticks_a_day + ticks_a_day) % ticks_a_day * tick, tick == 1, out);
  };
}

template <typename Lists>
CellWriter ListCells(const ArrayPtr& values, CellWriter item, std::string_view brackets) {
  return [values, item = std::move(item), brackets](int64_t row, std::string& out) {
    const auto& lists = static_cast<const Lists&>(*values);
    out += brackets[0];
    for (int64_t i = 0; i < lists.value_length(row); ++i) {
      if (i > 0) out += ',';
      item(lists.value_offset(row) + i, out);
    }
    out += brackets[1];
  };
}

template <typename Lists>
CellWriter ListCells(const ArrayPtr& values) {
  return ListCells<Lists>(values, JsonCellWriter(static_cast<const Lists&>(*values).values()),
                          "[]");
}

CellWriter QuotedCells(const ArrayPtr& values) {
  if (values->type_id() == Type::STRING) {
    return [values](int64_t row, std::string& out) {
      AppendJsonString(static_cast<const arrow::StringArray&>(*values).GetView(row), out);
    };
  }
  return [write = TextCellWriter(values), text = std::string()](int64_t row,
                                                                std::string& out) mutable {
    text.clear();
    write(row, text);
    AppendJsonString(text, out);
  };
}

CellWriter MapCells(const ArrayPtr& values) {
  const auto& maps = static_cast<const arrow::MapArray&>(*values);
  auto entry = [key = QuotedCells(maps.keys()), item = JsonCellWriter(maps.items())](
                   int64_t row, std::string& out) {
    key(row, out);
    item(row, out += ':');
  };
  return ListCells<arrow::MapArray>(values, std::move(entry), "{}");
}

template <typename Bytes>
CellWriter HexCells(const ArrayPtr& values) {
  return [values](int64_t row, std::string& out) {
    AppendHex(static_cast<const Bytes&>(*values).GetView(row), out);
  };
}

CellWriter JsonValues(const ArrayPtr& values) {
  const Type::type id = values->type_id();
  // JSON has no spelling for NaN and the infinities, so they are strings, as Spark writes them.
  if (id == Type::FLOAT) return FloatingCells<float>(values, "\"");
  if (id == Type::DOUBLE) return FloatingCells<double>(values, "\"");
  const bool bare = id == Type::BOOL || arrow::is_integer(id) || id == Type::STRUCT ||
                    id == Type::LIST || id == Type::FIXED_SIZE_LIST || id == Type::MAP;
  return bare ? TextCellWriter(values) : QuotedCells(values);
}

}  // namespace

CellWriter TextCellWriter(const ArrayPtr& values) {
  switch (values->type_id()) {
    case Type::FLOAT:
      return FloatingCells<float>(values, "");
    case Type::DOUBLE:
      return FloatingCells<double>(values, "");
    case Type::TIME32:
    case Type::TIME64:
    case Type::TIMESTAMP:
      return ClockCells(values);
    case Type::BINARY:
      return HexCells<arrow::BinaryArray>(values);
    case Type::FIXED_SIZE_BINARY:
      return HexCells<arrow::FixedSizeBinaryArray>(values);
    case Type::STRUCT:
      return JsonObjectWriter(values->type()->fields(),
                              static_cast<const arrow::StructArray&>(*values).fields());
    case Type::LIST:
      return ListCells<arrow::ListArray>(values);
    case Type::FIXED_SIZE_LIST:
      return ListCells<arrow::FixedSizeListArray>(values);
    case Type::MAP:
      return MapCells(values);
    default:
      break;
  }
  if (const ValueWriter write = values->type_id() == Type::DECIMAL128
                                    ? WritePlainDecimal
                                    : JavaTextWriter(*values->type())) {
    return
        [data = values->data(), write](int64_t row, std::string& out) { write(*data, row, out); };
  }
  return [values](int64_t row, std::string& out) {
    out += values->GetScalar(row).ValueOrDie()->ToString();
  };
}

CellWriter JsonCellWriter(const ArrayPtr& values) {
  CellWriter write = JsonValues(values);
  if (values->null_count() == 0) return write;
  return [values, write = std::move(write)](int64_t row, std::string& out) {
    if (values->IsNull(row)) {
      out += "null";
    } else {
      write(row, out);
    }
  };
}

CellWriter JsonObjectWriter(const arrow::FieldVector& fields, const arrow::ArrayVector& columns) {
  std::vector<std::pair<std::string, CellWriter>> members;
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string label = i == 0 ? "" : ",";
    AppendJsonString(fields[i]->name(), label);
    members.emplace_back(label + ':', JsonCellWriter(columns[i]));
  }
  return [members = std::move(members)](int64_t row, std::string& out) {
    out += '{';
    for (const auto& [label, write] : members) write(row, out += label);
    out += '}';
  };
}

std::string TextOf(const CellWriter& write, int64_t row) {
  std::string text;
  write(row, text);
  return text;
}

std::string JsonOfRow(const arrow::RecordBatch& rows, int64_t row) {
  return TextOf(JsonObjectWriter(rows.schema()->fields(), rows.Slice(row, 1)->columns()), 0);
}

}  // namespace parka
