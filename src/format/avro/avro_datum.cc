#include "format/avro/avro_datum.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/encodings.h"
#include "format/avro/avro_binary.h"
#include "format/avro/avro_blocks.h"

namespace parka {
namespace {

using Datum = nlohmann::json;

class DatumReader {
 public:
  // Nulls and empty records take no bytes, so a short input could stand for a vast tree.
  explicit DatumReader(std::string_view bytes, RecordHook hook = {})
      : cursor_(bytes), allowance_((4 << 20) + 512 * std::ssize(bytes)), hook_(std::move(hook)) {
    arrow::util::InitializeUTF8();
  }

  Result<Datum> ReadAll(const AvroSchema& type) {
    Datum value = Read(type);
    if (cursor_.done()) return value;
    if (!cursor_.failed()) return Corrupt("{} bytes follow an Avro value", cursor_.remaining());
    return Corrupt("the Avro value{} cannot be read",
                   failed_in_.empty() ? "" : " of " + failed_in_);
  }

 private:
  void Spend(size_t text_size) {
    allowance_ -= static_cast<int64_t>(64 + text_size);
    if (allowance_ < 0) cursor_.Fail();
  }

  // Checked here because printing a JSON tree throws on anything but UTF-8.
  std::string Text() {
    const std::string_view text = cursor_.Bytes();
    if (!text.empty() && !arrow::util::ValidateUTF8(text)) cursor_.Fail();
    return std::string(text);
  }

  static Datum Binary(std::string_view bytes) {
    return Datum::binary(std::vector<uint8_t>(bytes.begin(), bytes.end()));
  }

  Datum Read(const AvroSchema& type) {
    Spend(0);
    switch (type.kind) {
      case AvroKind::kNull:
        break;
      case AvroKind::kBoolean:
        return cursor_.Boolean();
      case AvroKind::kInt:
        return cursor_.Int();
      case AvroKind::kLong:
        return cursor_.Long();
      case AvroKind::kFloat:
        return cursor_.Raw<float>();
      case AvroKind::kDouble:
        return cursor_.Raw<double>();
      case AvroKind::kBytes:
        return Binary(cursor_.Bytes());
      case AvroKind::kFixed:
        return Binary(cursor_.Fixed(type.size));
      case AvroKind::kString:
        return Text();
      case AvroKind::kEnum: {
        const int64_t index = cursor_.Index(type.symbols.size());
        if (cursor_.failed()) break;
        Spend(type.symbols[index].size());
        return type.symbols[index];
      }
      case AvroKind::kUnion:
        return Read(*type.children[cursor_.Index(type.children.size())]);
      case AvroKind::kRecord:
        return ReadRecord(type);
      case AvroKind::kArray:
      case AvroKind::kMap:
        return ReadItems(type);
    }
    return nullptr;
  }

  Datum ReadRecord(const AvroSchema& type) {
    Datum record = Datum::object();
    for (const auto& field : type.fields) {
      Spend(field.name.size());
      record[field.name] = Read(*field.type);
      if (cursor_.failed()) {
        failed_in_ = failed_in_.empty() ? field.name : field.name + "." + failed_in_;
        break;
      }
    }
    if (hook_) hook_(type.full_name, record);
    return record;
  }

  Datum ReadItems(const AvroSchema& type) {
    Datum items = type.kind == AvroKind::kMap ? Datum::object() : Datum::array();
    while (int64_t count = cursor_.BlockCount()) {
      for (; count > 0 && !cursor_.failed(); --count) {
        Datum& item = items.is_object() ? items[Text()] : items.emplace_back();
        item = Read(*type.children[0]);
      }
    }
    return items;
  }

  AvroCursor cursor_;
  int64_t allowance_;
  RecordHook hook_;
  std::string failed_in_;
};

Status WriteDatum(const AvroSchema& type, const Datum& value, bool is_default, std::string& out);

/// A schema's defaults spell bytes as text, with a character from U+0000 to U+00FF for each.
std::optional<std::string> BytesOfDatum(const Datum& value, bool is_default) {
  if (value.is_binary()) return std::string(value.get_binary().begin(), value.get_binary().end());
  if (!is_default || !value.is_string()) return std::nullopt;
  std::u16string units;
  ToUtf16(value.get_ref<const std::string&>(), units);
  if (std::ranges::any_of(units, [](char16_t unit) { return unit > 0xFF; })) return std::nullopt;
  return std::string(units.begin(), units.end());
}

std::optional<double> NumberOfDatum(const Datum& value, bool is_default) {
  if (value.is_number()) return value.get<double>();
  if (is_default && (value == "NaN" || value == "Infinity" || value == "-Infinity")) {
    return std::stod(value.get<std::string>());
  }
  return std::nullopt;
}

Status WriteDefault(const AvroField& field, std::string& out) {
  if (!field.default_json && !IsNullable(*field.type)) return Invalid("it is missing");
  return WriteDatum(*field.type, Datum::parse(field.default_json.value_or("null"), nullptr, false),
                    true, out);
}

Status WriteUnionDatum(const AvroSchema& type, const Datum& value, bool is_default,
                       std::string& out) {
  const size_t start = out.size();
  Status status;
  for (int64_t i = 0; i < std::ssize(type.children); ++i) {
    if ((type.children[i]->kind == AvroKind::kNull) != value.is_null()) continue;
    AppendAvroLong(i, out);
    status = WriteDatum(*type.children[i], value, is_default, out);
    if (status.ok()) return status;
    out.resize(start);
  }
  return status.ok() ? Invalid("no branch of the union takes {}", value.type_name()) : status;
}

Status WriteDatum(const AvroSchema& type, const Datum& value, bool is_default, std::string& out) {
  switch (type.kind) {
    case AvroKind::kNull:
      if (!value.is_null()) break;
      return Status::OK();
    case AvroKind::kBoolean:
      if (!value.is_boolean()) break;
      out += static_cast<char>(value.get<bool>());
      return Status::OK();
    case AvroKind::kInt:
    case AvroKind::kLong: {
      if (!value.is_number_integer()) break;
      const auto number = value.get<int64_t>();
      if (value.is_number_unsigned() && number < 0) break;
      if (type.kind == AvroKind::kInt && number != static_cast<int32_t>(number)) break;
      AppendAvroLong(number, out);
      return Status::OK();
    }
    case AvroKind::kFloat:
    case AvroKind::kDouble: {
      const auto number = NumberOfDatum(value, is_default);
      if (!number) break;
      type.kind == AvroKind::kFloat ? AppendAvroRaw(static_cast<float>(*number), out)
                                    : AppendAvroRaw(*number, out);
      return Status::OK();
    }
    case AvroKind::kBytes:
    case AvroKind::kFixed: {
      const auto bytes = BytesOfDatum(value, is_default);
      if (!bytes || (type.kind == AvroKind::kFixed && std::ssize(*bytes) != type.size)) break;
      if (type.kind == AvroKind::kBytes) AppendAvroLong(std::ssize(*bytes), out);
      out += *bytes;
      return Status::OK();
    }
    case AvroKind::kString:
      if (!value.is_string()) break;
      AppendAvroBytes(value.get_ref<const std::string&>(), out);
      return Status::OK();
    case AvroKind::kEnum: {
      if (!value.is_string()) break;
      const auto symbol = std::ranges::find(type.symbols, value.get_ref<const std::string&>());
      if (symbol == type.symbols.end()) break;
      AppendAvroLong(symbol - type.symbols.begin(), out);
      return Status::OK();
    }
    case AvroKind::kUnion:
      return WriteUnionDatum(type, value, is_default, out);
    case AvroKind::kRecord:
      if (value.is_binary()) {
        out.append(value.get_binary().begin(), value.get_binary().end());
        return Status::OK();
      }
      if (!value.is_object()) break;
      for (const auto& field : type.fields) {
        const auto found = value.find(field.name);
        const Status status = found == value.end()
                                  ? WriteDefault(field, out)
                                  : WriteDatum(*field.type, *found, is_default, out);
        if (!status.ok()) return Annotate(status, "field " + field.name);
      }
      return Status::OK();
    case AvroKind::kArray:
    case AvroKind::kMap:
      if (!(type.kind == AvroKind::kMap ? value.is_object() : value.is_array())) break;
      if (!value.empty()) AppendAvroLong(std::ssize(value), out);
      for (auto item = value.begin(); item != value.end(); ++item) {
        if (value.is_object()) AppendAvroBytes(item.key(), out);
        PARKA_TRY(WriteDatum(*type.children[0], *item, is_default, out));
      }
      AppendAvroLong(0, out);
      return Status::OK();
  }
  return Invalid("this {} does not fit Avro's {}", value.type_name(), KindName(type.kind));
}

}  // namespace

Result<nlohmann::json> DecodeAvroDatum(const AvroSchema& schema, std::string_view bytes) {
  return DatumReader(bytes).ReadAll(schema);
}

Result<std::string> EncodeAvroDatum(const AvroSchema& schema, const nlohmann::json& value) {
  std::string out;
  PARKA_TRY(WriteDatum(schema, value, false, out));
  return out;
}

Result<std::string> EncodeAvroDefault(const AvroField& field) {
  std::string out;
  PARKA_TRY(Annotate(WriteDefault(field, out), "the default of " + field.name));
  return out;
}

Result<nlohmann::json> DecodeAvroFile(std::string_view file, const RecordHook& hook) {
  auto input = std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(file));
  PARKA_ASSIGN(auto reader, AvroBlockReader::Open(std::move(input)));
  std::optional<std::string> record;
  while (true) {
    PARKA_ASSIGN(auto block, reader.Next());
    if (!block) break;
    if (block->record_count == 0) continue;
    if (record || block->record_count > 1) return Corrupt("the Avro file holds several records");
    record = std::move(block->bytes);
  }
  if (!record) return Corrupt("the Avro file holds no record");
  return DatumReader(*record, hook).ReadAll(*reader.schema());
}

Result<std::string> EncodeAvroFile(const AvroSchema& schema, const nlohmann::json& value) {
  PARKA_ASSIGN(const std::string record, EncodeAvroDatum(schema, value));
  return FrameAvroFile(schema, 1, record);
}

}  // namespace parka
