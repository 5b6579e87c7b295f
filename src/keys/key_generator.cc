#include "keys/key_generator.h"

#include <arrow/api.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "keys/partition_path.h"
#include "keys/record_key.h"
#include "keys/timestamp_partition.h"
#include "types/number_text.h"

namespace parka {
namespace {

struct GeneratorNames {
  std::string_view type;
  std::string_view spark_class;
};

/// In the order of KeyGeneratorType. Each has a twin for Avro records, which gives the same keys.
constexpr std::array<GeneratorNames, 5> kGeneratorNames = {{
    {"SIMPLE", "org.apache.hudi.keygen.SimpleKeyGenerator"},
    {"COMPLEX", "org.apache.hudi.keygen.ComplexKeyGenerator"},
    {"NON_PARTITION", "org.apache.hudi.keygen.NonpartitionedKeyGenerator"},
    {"TIMESTAMP", "org.apache.hudi.keygen.TimestampBasedKeyGenerator"},
    {"CUSTOM", "org.apache.hudi.keygen.CustomKeyGenerator"},
}};

/// Rows with equal values, numbered in order of appearance.
struct EqualRows {
  std::vector<int32_t> group_of_row;
  std::vector<int64_t> first_rows;
};

/// `bytes_at(row)` gives a view that lasts for the call.
template <typename BytesAt>
EqualRows GroupEqualRows(int64_t rows, BytesAt bytes_at) {
  EqualRows groups{std::vector<int32_t>(rows)};
  std::vector<std::string_view> distinct;
  std::vector<int32_t> slots(64, -1);
  const auto slot_of = [&](std::string_view bytes) -> int32_t& {
    for (size_t at = XXH3_64bits(bytes.data(), bytes.size());; ++at) {
      int32_t& slot = slots[at & (slots.size() - 1)];
      if (slot < 0 || distinct[slot] == bytes) return slot;
    }
  };
  for (int64_t row = 0; row < rows; ++row) {
    const std::string_view bytes = bytes_at(row);
    int32_t& slot = slot_of(bytes);
    if (slot < 0) {
      slot = static_cast<int32_t>(distinct.size());
      distinct.push_back(bytes);
      groups.first_rows.push_back(row);
    }
    groups.group_of_row[row] = slot;
    if (distinct.size() * 8 > slots.size()) {
      slots.assign(slots.size() * 4, -1);
      for (int32_t i = 0; i < std::ssize(distinct); ++i) slot_of(distinct[i]) = i;
    }
  }
  return groups;
}

template <typename T>
EqualRows GroupEqualItems(const std::vector<T>& items) {
  static_assert(std::has_unique_object_representations_v<T>);
  return GroupEqualRows(std::ssize(items), [&](int64_t row) {
    return std::string_view(reinterpret_cast<const char*>(&items[row]), sizeof(T));
  });
}

/// Nulls go with empty strings.
EqualRows GroupEqualValues(const arrow::Array& values) {
  const bool has_nulls = values.null_count() != 0;
  const auto group = [&](auto bytes_at) {
    return GroupEqualRows(values.length(), [&](int64_t row) -> std::string_view {
      return has_nulls && values.IsNull(row) ? "" : bytes_at(row);
    });
  };
  if (values.type_id() == arrow::Type::STRING) {
    const auto& strings = static_cast<const arrow::StringArray&>(values);
    return group([&](int64_t row) { return strings.GetView(row); });
  }
  if (values.type_id() == arrow::Type::BOOL) {
    const auto& flags = static_cast<const arrow::BooleanArray&>(values);
    return group([&](int64_t row) { return std::string_view(flags.Value(row) ? "1" : "0"); });
  }
  const int64_t width = values.type()->byte_width();
  const char* bytes = values.data()->GetValues<char>(1, values.offset() * width);
  return group([=](int64_t row) { return std::string_view(bytes + row * width, width); });
}

/// Each row's path in `outer`, followed by its path in `inner`.
PartitionedRows JoinLevels(const PartitionedRows& outer, const PartitionedRows& inner) {
  std::vector<std::array<int32_t, 2>> pairs(outer.path_of_row.size());
  for (size_t row = 0; row < pairs.size(); ++row) {
    pairs[row] = {outer.path_of_row[row], inner.path_of_row[row]};
  }
  EqualRows groups = GroupEqualItems(pairs);
  PartitionedRows joined{.path_of_row = std::move(groups.group_of_row)};
  for (const int64_t row : groups.first_rows) {
    joined.paths.push_back(JoinPath(outer.paths[pairs[row][0]], inner.paths[pairs[row][1]]));
  }
  return joined;
}

/// Different values can have one path, as the days of a month do.
void MergeEqualPaths(PartitionedRows& rows) {
  const EqualRows groups = GroupEqualRows(
      std::ssize(rows.paths), [&](int64_t i) { return std::string_view(rows.paths[i]); });
  if (groups.first_rows.size() == rows.paths.size()) return;
  std::vector<std::string> paths;
  paths.reserve(groups.first_rows.size());
  for (const int64_t i : groups.first_rows) paths.push_back(std::move(rows.paths[i]));
  rows.paths = std::move(paths);
  for (int32_t& path : rows.path_of_row) path = groups.group_of_row[path];
}

/// One partition field.
struct PathLevel {
  PartitionField field;
  KeyField column;
  std::optional<TimestampPartition> timestamp;

  Result<std::string> ValueText(const arrow::Array& values, int64_t row) const {
    if (values.IsNull(row)) return "";
    const auto texts = column.Texts(values.Slice(row, 1));
    if (!texts.ok()) return RowError(row, texts.status().message());
    return (*texts)->GetString(0);
  }

  Result<PartitionedRows> Segments(const KeySpec& spec, const arrow::RecordBatch& batch) const {
    PARKA_ASSIGN(const ArrayPtr values, column.Values(batch));
    std::vector<ZonedTime> times;
    if (timestamp) {
      PARKA_ASSIGN(times, timestamp->Times(*values));
    }
    EqualRows groups = timestamp ? GroupEqualItems(times) : GroupEqualValues(*values);
    PartitionedRows rows{.path_of_row = std::move(groups.group_of_row)};
    for (const int64_t row : groups.first_rows) {
      PARKA_ASSIGN(const std::string text,
                   timestamp ? timestamp->Format(times[row]) : ValueText(*values, row));
      auto segment = PartitionSegment(spec, field, text);
      if (!segment.ok()) return RowError(row, segment.status().message());
      rows.paths.push_back(segment.MoveValueUnsafe());
    }
    return rows;
  }
};

/// Gives keys and paths only where all readings of a table's conventions agree on them.
struct CompiledKeyGenerator final : KeyGenerator {
  struct Rival {
    StringMap options;
    KeyGeneratorPtr generator;
  };

  Result<ArrayPtr> Keys(const arrow::RecordBatch& batch) const override {
    PARKA_ASSIGN(ArrayPtr keys, writer.Keys(batch));
    for (const Rival& rival : rivals) {
      PARKA_ASSIGN(const ArrayPtr others, rival.generator->Keys(batch));
      for (int64_t row = 0; row < keys->length(); ++row) {
        PARKA_TRY(CheckSame(rival, "key", static_cast<arrow::StringArray&>(*keys).GetView(row),
                            static_cast<arrow::StringArray&>(*others).GetView(row)));
      }
    }
    return keys;
  }

  Result<PartitionedRows> Partitions(const arrow::RecordBatch& batch) const override {
    if (batch.num_rows() == 0) return PartitionedRows();
    if (levels.empty()) return PartitionedRows{{""}, std::vector<int32_t>(batch.num_rows())};
    PARKA_ASSIGN(PartitionedRows rows, levels[0].Segments(spec, batch));
    for (size_t i = 1; i < levels.size(); ++i) {
      PARKA_ASSIGN(const PartitionedRows inner, levels[i].Segments(spec, batch));
      rows = JoinLevels(rows, inner);
    }
    MergeEqualPaths(rows);
    PARKA_TRY(CheckPartitionNesting(rows.paths));
    for (const Rival& rival : rivals) {
      PARKA_ASSIGN(const PartitionedRows others, rival.generator->Partitions(batch));
      for (size_t row = 0; row < rows.path_of_row.size(); ++row) {
        PARKA_TRY(CheckSame(rival, "partition", rows.paths[rows.path_of_row[row]],
                            others.paths[others.path_of_row[row]]));
      }
    }
    return rows;
  }

  // Not a RowError: the row is sound, and must not be set aside as a bad record.
  Status CheckSame(const Rival& rival, std::string_view what, std::string_view text,
                   std::string_view other) const {
    if (text == other) return Status::OK();
    std::array<std::string, 2> flags;
    for (const auto& [key, value] : rival.options) {
      if (Lookup(spec.options, key) == value) continue;
      flags[0] += fmt::format(" -c {}={}", key, Lookup(spec.options, key));
      flags[1] += fmt::format(" -c {}={}", key, value);
    }
    return Invalid(
        "a row's {} is {} with{}, but {} with{}, and the stored rows fit both. Pass what holds for "
        "the table's other writers, here or to `parka adopt`",
        what, text, flags[0], other, flags[1]);
  }

  KeySpec spec;
  RecordKeyWriter writer;
  std::vector<PathLevel> levels;
  std::vector<Rival> rivals;
};

template <typename T>
std::shared_ptr<arrow::Scalar> ParseNumberText(std::string_view text, const TypePtr& type) {
  const auto value = ParseAs<T>(text);
  return value ? arrow::MakeScalar(type, *value).ValueOr(nullptr) : nullptr;
}

std::shared_ptr<arrow::Scalar> ParseDecimalText(std::string_view text, const TypePtr& type) {
  const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
  const auto number = ParseScaled(text, decimal.scale());
  const Int128 limit = PowerOfTen(decimal.precision());
  if (!number || !number->exact || number->floor <= -limit || number->floor >= limit)
    return nullptr;
  return std::make_shared<arrow::Decimal128Scalar>(AsDecimal128(number->floor), type);
}

}  // namespace

Result<KeyGeneratorType> ParseKeyGeneratorType(std::string_view name_or_class) {
  const std::string upper = ToUpper(name_or_class);
  for (size_t i = 0; i < kGeneratorNames.size(); ++i) {
    const GeneratorNames& names = kGeneratorNames[i];
    const auto avro_class =
        std::string(names.spark_class).insert(names.spark_class.rfind("KeyGenerator"), "Avro");
    if (upper == names.type || upper == fmt::format("{}_AVRO", names.type) ||
        name_or_class == names.spark_class || name_or_class == avro_class) {
      return static_cast<KeyGeneratorType>(i);
    }
  }
  return Unsupported(
      "the key generator {} is not supported; parka has SIMPLE, COMPLEX, NON_PARTITION, TIMESTAMP "
      "and CUSTOM",
      name_or_class);
}

std::string_view TypeName(KeyGeneratorType type) {
  return kGeneratorNames[static_cast<size_t>(type)].type;
}

std::string_view ClassName(KeyGeneratorType type) {
  return kGeneratorNames[static_cast<size_t>(type)].spark_class;
}

KeyGeneratorType InferKeyGeneratorType(const KeySpec& spec) {
  if (spec.partition_fields.empty()) return KeyGeneratorType::kNonPartition;
  for (const std::string& field : spec.partition_fields) {
    if (field.find(':') != std::string::npos) return KeyGeneratorType::kCustom;
  }
  return spec.partition_fields.size() == 1 && spec.key_fields.size() <= 1
             ? KeyGeneratorType::kSimple
             : KeyGeneratorType::kComplex;
}

KeySpec KeySpec::With(const StringMap& other_options) const {
  KeySpec spec = *this;
  spec.rivals.clear();
  for (const auto& [key, value] : other_options) spec.options[key] = value;
  return spec;
}

Result<KeyGeneratorPtr> KeyGenerator::Compile(const KeySpec& spec, const arrow::Schema& schema) {
  if ((spec.type == KeyGeneratorType::kSimple || spec.type == KeyGeneratorType::kTimestamp) &&
      (spec.key_fields.size() > 1 || spec.partition_fields.size() > 1)) {
    return Invalid(
        "the {} key generator takes one key field and one partition field; use COMPLEX or CUSTOM",
        TypeName(spec.type));
  }
  auto compiled = std::make_shared<CompiledKeyGenerator>();
  compiled->spec = spec;
  PARKA_ASSIGN(compiled->writer, RecordKeyWriter::Compile(spec, schema));
  for (const PartitionField& field : PartitionFields(spec)) {
    if (field.kind == PartitionField::Kind::kUnknown) {
      return Invalid("partition field {0} needs its kind: {0}:simple or {0}:timestamp", field.name);
    }
    PathLevel& level = compiled->levels.emplace_back(PathLevel{field});
    PARKA_ASSIGN(level.column, KeyField::Compile(spec, schema, field.name));
    if (field.kind == PartitionField::Kind::kTimestamp) {
      PARKA_ASSIGN(level.timestamp, TimestampPartition::Compile(spec.options, level.column.path()));
    }
  }
  for (const StringMap& options : spec.rivals) {
    PARKA_ASSIGN(compiled->rivals.emplace_back(options).generator,
                 Compile(spec.With(options), schema));
  }
  return compiled;
}

std::shared_ptr<arrow::Scalar> ParseKeyText(std::string_view text, const TypePtr& type) {
  switch (type->id()) {
    case arrow::Type::STRING:
      return std::make_shared<arrow::StringScalar>(std::string(text));
    case arrow::Type::BOOL:
      if (text != "true" && text != "false") return nullptr;
      return std::make_shared<arrow::BooleanScalar>(text == "true");
    case arrow::Type::INT32:
    case arrow::Type::TIME32:
      return ParseNumberText<int32_t>(text, type);
    case arrow::Type::INT64:
    case arrow::Type::TIME64:
    case arrow::Type::TIMESTAMP:
      return ParseNumberText<int64_t>(text, type);
    case arrow::Type::FLOAT:
      return ParseNumberText<float>(text, type);
    case arrow::Type::DOUBLE:
      return ParseNumberText<double>(text, type);
    case arrow::Type::DECIMAL128:
      return ParseDecimalText(text, type);
    case arrow::Type::DATE32:
      return arrow::Scalar::Parse(type, text).ValueOr(nullptr);
    default:
      return nullptr;
  }
}

}  // namespace parka
