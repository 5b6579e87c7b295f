#include "keys/key_evolution.h"

#include <arrow/api.h>

#include "keys/partition_path.h"
#include "types/type_words.h"
#include "types/value_text.h"

namespace parka {
namespace {

/// Whether every value of `from` has the same key text as a `to`.
bool KeepsKeyText(const arrow::DataType& from, const arrow::DataType& to) {
  if (from.Equals(to)) return true;
  if (from.id() == arrow::Type::DATE32) return to.id() == arrow::Type::STRING;
  const bool exact = arrow::is_integer(from.id()) || from.id() == arrow::Type::DECIMAL128;
  if (!exact) return false;
  if (to.id() == arrow::Type::DECIMAL128) return ScaleOf(from) == ScaleOf(to);
  return from.id() != arrow::Type::DECIMAL128 &&
         (to.id() == arrow::Type::INT64 || to.id() == arrow::Type::STRING);
}

}  // namespace

Status CheckKeysSurvive(const KeySpec& spec, std::string_view path, const arrow::DataType& from,
                        const arrow::DataType& to) {
  std::vector<PartitionField> fields = PartitionFields(spec);
  for (const std::string& name : spec.key_fields) {
    fields.push_back({name, PartitionField::Kind::kSimple});
  }
  // Hudi takes no count of time from a string.
  const bool becomes_text = to.id() == arrow::Type::STRING && from.id() != arrow::Type::STRING;
  for (const PartitionField& field : fields) {
    if (!EqualsIgnoreCase(field.name, path)) continue;
    if (!KeepsKeyText(from, to) || (becomes_text && field.kind != PartitionField::Kind::kSimple)) {
      return Invalid(
          "column {} cannot change from {} to {}: stored rows would no longer match their keys and "
          "partitions",
          path, TypeWord(from), TypeWord(to));
    }
  }
  return Status::OK();
}

}  // namespace parka
