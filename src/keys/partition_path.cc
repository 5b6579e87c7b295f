#include "keys/partition_path.h"

#include <arrow/api.h>
#include <arrow/util/string.h>

#include <algorithm>
#include <unordered_set>

#include "base/encodings.h"
#include "keys/timestamp_partition.h"
#include "types/field_path.h"

namespace parka {
namespace {

constexpr std::string_view kUrlEncodeSetting = "hoodie.datasource.write.partitionpath.urlencode";
constexpr size_t kMaxFolderNameBytes = 255;

bool IsControlByte(char c) { return (c >= 0 && c < 0x20) || c == 0x7F; }

/// Hive's escaping, which leaves spaces and non-ASCII text alone.
std::string EscapePathText(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (IsControlByte(c) ||
        std::string_view("\"#%'*/:=?\\{[]^").find(c) != std::string_view::npos) {
      escaped += fmt::format("%{:02X}", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

/// Keeps empty names.
std::vector<std::string_view> FolderNames(std::string_view path) {
  return arrow::internal::SplitString(path, '/');
}

/// Why `text` cannot stand in a path without escaping; "" if it can.
std::string_view WhyTextNeedsEscaping(const KeySpec& spec, const PartitionField& field,
                                      std::string_view text) {
  if (std::ranges::any_of(text, IsControlByte)) return "it holds a control character";
  if (text.find(':') != std::string_view::npos) return "a colon breaks Hadoop's paths";
  if (UnescapePathText(text) != text) return "Hudi would read its % as an escape";
  if (field.kind == PartitionField::Kind::kSimple && spec.partition_fields.size() > 1 &&
      !spec.hive_style && text.find('/') != std::string_view::npos) {
    return "its slash would pass for the start of the next partition field";
  }
  return "";
}

/// Why `segment` is no run of usable folder names; "" if it is.
std::string_view WhyFoldersAreUnsafe(std::string_view segment) {
  for (const std::string_view name : FolderNames(segment)) {
    if (name.empty()) return "a folder's name would be empty";
    if (name == "." || name == "..") return "a folder cannot be named . or ..";
    if (EqualsIgnoreCase(name.substr(0, 7), ".hoodie")) return "names like .hoodie are Hudi's own";
    if (name.size() > kMaxFolderNameBytes) return "a folder's name would exceed 255 bytes";
  }
  return "";
}

std::string JoinSegment(const KeySpec& spec, const PartitionField& field, std::string_view text,
                        bool escape) {
  std::string value = escape ? EscapePathText(text) : std::string(text);
  if (spec.slash_separated_dates && spec.partition_fields.size() == 1 &&
      field.kind == PartitionField::Kind::kSimple && !value.starts_with('-')) {
    std::ranges::replace(value, '-', '/');
  }
  return spec.hive_style ? fmt::format("{}={}", field.name, value) : value;
}

std::optional<PartitionValue> ParseSegment(const KeySpec& spec, const std::string& field,
                                           std::string_view segment) {
  const bool named = EqualsIgnoreCase(segment.substr(0, field.size() + 1), field + "=");
  // Where the path belies the table's settings, its writer had others.
  if (named != spec.hive_style) return std::nullopt;
  if (named) segment.remove_prefix(field.size() + 1);
  if (segment == kDefaultPartition) return PartitionValue{field, std::nullopt};
  if (spec.slash_separated_dates && segment.find('/') != std::string_view::npos)
    return std::nullopt;
  std::string text = UnescapePathText(segment);
  if (text.empty() || (!spec.url_encode && text != segment)) return std::nullopt;
  return PartitionValue{field, std::move(text)};
}

}  // namespace

std::string UnescapePathText(std::string_view text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto code = text[at] == '%' ? CodeAt(text.substr(at + 1), 2) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text[at];
    if (code) at += 2;
  }
  return plain;
}

std::vector<PartitionField> PartitionFields(const KeySpec& spec) {
  using Kind = PartitionField::Kind;
  std::vector<PartitionField> fields;
  if (spec.type == KeyGeneratorType::kNonPartition) return fields;
  for (const std::string_view entry : spec.partition_fields) {
    const size_t colon = std::min(entry.find(':'), entry.size());
    Kind kind = spec.type == KeyGeneratorType::kTimestamp ? Kind::kTimestamp : Kind::kSimple;
    if (spec.type == KeyGeneratorType::kCustom || colon < entry.size()) {
      const std::string suffix = ToLower(entry.substr(colon));
      kind = suffix == ":timestamp" ? Kind::kTimestamp : Kind::kUnknown;
      if (suffix == ":simple") kind = Kind::kSimple;
    }
    fields.push_back({std::string(entry.substr(0, colon)), kind});
  }
  return fields;
}

std::vector<std::string> PartitionFieldNames(const KeySpec& spec) {
  std::vector<std::string> names;
  for (PartitionField& field : PartitionFields(spec)) names.push_back(std::move(field.name));
  return names;
}

void AdoptPartitionKinds(KeySpec& spec, std::string_view with_kinds) {
  const std::vector<std::string> given = SplitList(with_kinds);
  const auto names = [](const std::string& entry, const std::string& field) {
    return ToLower(entry).starts_with(ToLower(field) + ":");
  };
  if (spec.type != KeyGeneratorType::kCustom ||
      !std::ranges::equal(given, spec.partition_fields, names)) {
    return;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    spec.partition_fields[i] += given[i].substr(given[i].find(':'));
  }
}

Result<std::string> PartitionSegment(const KeySpec& spec, const PartitionField& field,
                                     std::string_view text) {
  if (text == kDefaultPartition) {
    return Invalid("column {}: {} is the name of the partition of nulls", field.name, text);
  }
  if (text.empty()) text = kDefaultPartition;
  std::string segment = JoinSegment(spec, field, text, spec.url_encode);
  std::string_view fault = WhyFoldersAreUnsafe(segment);
  if (fault.empty() && !spec.url_encode) fault = WhyTextNeedsEscaping(spec, field, text);
  if (fault.empty()) return segment;
  const bool escaping_helps = WhyFoldersAreUnsafe(JoinSegment(spec, field, text, true)).empty();
  return Invalid("column {}: {:?} cannot be a partition: {}; {} with {}=true", field.name,
                 text.substr(0, 100), fault,
                 escaping_helps ? "it can in a table created" : "nor can it", kUrlEncodeSetting);
}

Status CheckPartitionNesting(const std::vector<std::string>& paths) {
  const std::unordered_set<std::string_view> all(paths.begin(), paths.end());
  for (const std::string_view path : paths) {
    for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string_view::npos;) {
      if (!all.contains(path.substr(0, slash))) continue;
      return Invalid(
          "partition {} would lie within partition {}, where Hudi does not look; a table created "
          "with {}=true can hold both",
          path, path.substr(0, slash), kUrlEncodeSetting);
    }
  }
  return Status::OK();
}

std::vector<PartitionValue> ParsePartitionPath(const KeySpec& spec, std::string_view path) {
  const std::vector<PartitionField> fields = PartitionFields(spec);
  const std::vector<std::string_view> names =
      fields.size() == 1 ? std::vector{path} : FolderNames(path);
  const size_t time_depth =
      spec.url_encode ? 1 : FolderNames(TimeOption(spec.options, "output.dateformat")).size();
  std::vector<PartitionValue> values;
  size_t at = 0;
  for (const PartitionField& field : fields) {
    if (at >= names.size()) return {};
    if (field.kind == PartitionField::Kind::kSimple) {
      if (auto value = ParseSegment(spec, field.name, names[at])) values.push_back(*value);
    }
    at += field.kind == PartitionField::Kind::kTimestamp ? time_depth : 1;
  }
  if (at != names.size()) return {};
  return values;
}

BoundsOf PartitionBounds(const KeySpec& spec, const arrow::Schema& schema, std::string_view path) {
  return [&schema, values = ParsePartitionPath(spec, path)](const std::string& column) {
    ColumnBounds bounds;
    const auto field = ResolveField(schema, SplitList(column, '.'));
    for (const PartitionValue& value : values) {
      if (!field.ok() || !value.text || !EqualsIgnoreCase(value.field, column)) continue;
      bounds.min = bounds.max = ParseKeyText(*value.text, field->type);
      // The text of a value that holds a slash goes on in the folders below.
      if (bounds.max && field->type->id() == arrow::Type::STRING) {
        bounds.max = ParseKeyText(*value.text + "0", field->type);
      }
      bounds.may_have_nulls = !bounds.min;
    }
    return bounds;
  };
}

}  // namespace parka
