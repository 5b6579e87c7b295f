#include "keys/record_key.h"

#include <arrow/api.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "keys/joda_pattern.h"
#include "keys/timestamp_partition.h"
#include "types/conversion.h"

namespace parka {
namespace {

constexpr std::string_view kNullKeyPart = "__null__";
constexpr std::string_view kEmptyKeyPart = "__empty__";

/// From where a type no longer holds every whole number, Java before 19 prints other digits than
/// later releases, so Hudi's own text is not fixed.
template <typename Array>
Status CheckJavaAgrees(const arrow::Array& values, std::string_view column) {
  constexpr auto kLimit = int64_t{1} << std::numeric_limits<typename Array::value_type>::digits;
  for (int64_t row = 0; row < values.length(); ++row) {
    const double value = static_cast<const Array&>(values).Value(row);
    if (std::abs(value) > kLimit && std::isfinite(value) && values.IsValid(row)) {
      return RowError(row, fmt::format("column {}: Hudi's text of a {} beyond {} depends on the "
                                       "Java version, so it cannot be a key or partition value",
                                       column, values.type()->ToString(), kLimit));
    }
  }
  return Status::OK();
}

}  // namespace

Result<KeyField> KeyField::Compile(const KeySpec& spec, const arrow::Schema& schema,
                                   const std::string& name) {
  KeyField field;
  PARKA_ASSIGN(field.path_, ResolveField(schema, SplitList(name, '.')));
  field.writer_ = JavaTextWriter(*field.path_.type);
  if (field.writer_ == nullptr) {
    return Invalid("column {} is {}, which cannot be a key or partition field", field.path_.dotted,
                   field.path_.type->ToString());
  }
  if (field.path_.type->id() == arrow::Type::TIMESTAMP) {
    PARKA_TRY(field.CompileTimeText(spec.options));
  } else if (field.path_.type->id() == arrow::Type::DATE32 &&
             Lookup(spec.options, kKeyStyleSetting) == "FLINK") {
    field.writer_ = JavaTextWriter(*arrow::int32());
  }
  return field;
}

Status KeyField::CompileTimeText(const StringMap& options) {
  const std::string style = Lookup(options, kKeyStyleSetting);
  const bool logical = HasLogicalTimestamps(options);
  if (style == "FLINK") {
    time_text_ = logical ? TimeText::kFlinkIso : TimeText::kFlinkMillis;
  } else if (static_cast<const arrow::TimestampType&>(*path_.type).timezone().empty()) {
    return Status::OK();
  } else if (style == "SPARK_BULK_INSERT" || logical) {
    time_text_ = style == "SPARK_BULK_INSERT" ? TimeText::kSqlMicros : TimeText::kSqlMillis;
  }
  if (time_text_ == TimeText::kStoredNumber || time_text_ == TimeText::kFlinkIso) {
    return Status::OK();
  }
  std::string zone = Lookup(options, kJvmZoneSetting);
  if (zone.empty()) zone = TimeOption(options, "timezone");
  return TimeZone::Find(zone.empty() ? "UTC" : zone).Value(&zone_);
}

Result<ArrayPtr> KeyField::TimeTexts(const arrow::TimestampArray& values) const {
  // Java prints earlier times by the Julian calendar or by other offsets.
  constexpr int64_t kStartOf1901 = -25'202 * kMillisPerDay;
  constexpr int64_t kStartOf10000 = 2'932'897 * kMillisPerDay;
  const bool is_iso = time_text_ == TimeText::kFlinkIso;
  PARKA_ASSIGN(const auto pattern, JodaPattern::Compile(is_iso ? "yyyy-MM-dd'T'HH:mm:ss.SSS"
                                                               : "yyyy-MM-dd HH:mm:ss.SSS",
                                                        JodaPattern::Use::kFormat));
  const int64_t ticks_per_milli = std::max<int64_t>(1'000'000 / NanosPerTick(*values.type()), 1);
  TimeZone zone = zone_;
  const auto text_of = [&](int64_t millis, int64_t rest) {
    if (time_text_ == TimeText::kFlinkMillis) return std::to_string(zone.ToUtcLeniently(millis));
    std::string text = pattern.Format(zone.At(millis));
    if (rest != 0) text += fmt::format("{:03}", rest * 1000 / ticks_per_milli);
    if (is_iso && rest == 0 && text.ends_with(".000")) {
      text.resize(text.size() - (text.ends_with(":00.000") ? 7 : 4));
    }
    while (!is_iso && text.ends_with('0') && !text.ends_with(".0")) text.pop_back();
    return text;
  };
  arrow::StringBuilder texts;
  for (const auto value : values) {
    if (!value) {
      PARKA_TRY(texts.AppendNull());
      continue;
    }
    // Hudi's logical timestamps round towards zero.
    const bool cuts = time_text_ == TimeText::kSqlMillis;
    const int64_t millis = cuts ? *value / ticks_per_milli : FloorDivide(*value, ticks_per_milli);
    if (millis < kStartOf1901 || millis >= kStartOf10000) {
      return RowError(
          texts.length(),
          fmt::format("column {}: the time is not in the years 1901 to 9999", path_.dotted));
    }
    PARKA_TRY(texts.Append(text_of(millis, cuts ? 0 : *value - (millis * ticks_per_milli))));
  }
  return texts.Finish();
}

Result<ArrayPtr> KeyField::Values(const arrow::RecordBatch& batch) const {
  return FieldValues(path_, batch.GetColumnByName(path_.column));
}

Result<std::shared_ptr<arrow::StringArray>> KeyField::Texts(const ArrayPtr& values) const {
  if (values->type_id() == arrow::Type::FLOAT) {
    PARKA_TRY(CheckJavaAgrees<arrow::FloatArray>(*values, path_.dotted));
  } else if (values->type_id() == arrow::Type::DOUBLE) {
    PARKA_TRY(CheckJavaAgrees<arrow::DoubleArray>(*values, path_.dotted));
  }
  ArrayPtr texts = values;
  if (time_text_ != TimeText::kStoredNumber) {
    PARKA_ASSIGN(texts, TimeTexts(static_cast<const arrow::TimestampArray&>(*values)));
  } else if (values->type_id() != arrow::Type::STRING) {
    PARKA_ASSIGN(const DataPtr data, WriteValues(*values->data(), writer_));
    texts = arrow::MakeArray(data);
  }
  return std::static_pointer_cast<arrow::StringArray>(texts);
}

Result<RecordKeyWriter> RecordKeyWriter::Compile(const KeySpec& spec, const arrow::Schema& schema) {
  // One key field with two partition fields makes a COMPLEX table, whose key can be "id:1".
  const bool labelled = spec.key_fields.size() > 1 ||
                        (spec.type == KeyGeneratorType::kComplex && spec.prefix_single_field);
  RecordKeyWriter writer;
  for (const std::string& name : spec.key_fields) {
    if (labelled) writer.labels_.push_back((writer.fields_.empty() ? "" : ",") + name + ":");
    PARKA_ASSIGN(writer.fields_.emplace_back(), KeyField::Compile(spec, schema, name));
  }
  return writer;
}

Result<ArrayPtr> RecordKeyWriter::Keys(const arrow::RecordBatch& batch) const {
  if (fields_.empty()) return Invalid("the table has no key fields; its keys are generated");
  TextColumns parts;
  for (const KeyField& field : fields_) {
    PARKA_ASSIGN(const ArrayPtr values, field.Values(batch));
    PARKA_ASSIGN(parts.emplace_back(), field.Texts(values));
  }
  if (!labels_.empty()) return JoinParts(parts);
  const arrow::StringArray& keys = *parts[0];
  const bool has_nulls = keys.null_count() != 0;
  for (int64_t row = 0; row < keys.length(); ++row) {
    if (keys.value_length(row) == 0 || (has_nulls && keys.IsNull(row))) return NoKey(row);
  }
  return parts[0];
}

Result<ArrayPtr> RecordKeyWriter::JoinParts(const TextColumns& parts) const {
  const int64_t rows = parts[0]->length();
  if (rows == 0) return parts[0];
  int64_t most_bytes = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    PARKA_TRY(CheckUnambiguous(i, *parts[i]));
    most_bytes += parts[i]->total_values_length() +
                  rows * static_cast<int64_t>(labels_[i].size() + kEmptyKeyPart.size());
  }
  if (most_bytes > INT32_MAX) return Invalid("the keys of one batch exceed 2 GiB");
  PARKA_ASSIGN(const BufferPtr offsets, arrow::AllocateBuffer((rows + 1) * sizeof(int32_t)));
  PARKA_ASSIGN(auto bytes, arrow::AllocateResizableBuffer(most_bytes));
  auto* const ends = offsets->mutable_data_as<int32_t>();
  char* const begin = bytes->mutable_data_as<char>();
  char* out = begin;
  ends[0] = 0;
  for (int64_t row = 0; row < rows; ++row) {
    bool has_value = false;
    for (size_t i = 0; i < parts.size(); ++i) {
      const bool is_null = parts[i]->IsNull(row);
      std::string_view text = is_null ? "" : parts[i]->GetView(row);
      has_value = has_value || !text.empty();
      if (text.empty()) text = is_null ? kNullKeyPart : kEmptyKeyPart;
      out = std::ranges::copy(text, std::ranges::copy(labels_[i], out).out).out;
    }
    if (!has_value) return NoKey(row);
    ends[row + 1] = static_cast<int32_t>(out - begin);
  }
  PARKA_TRY(bytes->Resize(out - begin));
  return std::make_shared<arrow::StringArray>(rows, offsets, std::move(bytes));
}

// Hudi escapes nothing, so these values would give two different rows one key.
Status RecordKeyWriter::CheckUnambiguous(size_t field, const arrow::StringArray& texts) const {
  const FieldPath& path = fields_[field].path();
  if (fields_.size() == 1 || path.type->id() != arrow::Type::STRING) return Status::OK();
  for (int64_t row = 0; row < texts.length(); ++row) {
    const std::string_view text = texts.GetView(row);
    std::string_view reserved = text == kNullKeyPart || text == kEmptyKeyPart ? text : "";
    if (text.find(',') != std::string_view::npos) {
      for (size_t i = 1; i < labels_.size(); ++i) {
        if (text.find(labels_[i]) != std::string_view::npos) reserved = labels_[i];
      }
    }
    if (!reserved.empty() && texts.IsValid(row)) {
      return RowError(row, fmt::format("column {}: with '{}' in it, Hudi's text of this key is "
                                       "also that of another key",
                                       path.dotted, reserved));
    }
  }
  return Status::OK();
}

Status RecordKeyWriter::NoKey(int64_t row) const {
  std::vector<std::string_view> names;
  names.reserve(fields_.size());
  for (const KeyField& field : fields_) names.push_back(field.path().dotted);
  return RowError(
      row, fmt::format("{} {}: the key is null or empty", names.size() == 1 ? "column" : "columns",
                       fmt::join(names, ", ")));
}

}  // namespace parka
