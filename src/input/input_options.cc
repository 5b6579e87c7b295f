#include <arrow/type.h>

#include "input/csv_rows.h"
#include "input/input.h"
#include "types/column_names.h"
#include "types/spelling.h"
#include "types/table_schema.h"
#include "types/type_words.h"

namespace parka {
namespace {

std::string_view NameOfEntry(std::string_view entry) {
  return Trim(entry.substr(0, entry.rfind('=')));
}

Result<TypePtr> TypeOfEntry(std::string_view entry) {
  if (entry.find('=') == entry.npos || NameOfEntry(entry).empty()) {
    return Usage("--column-type takes NAME=TYPE, such as zip=string, not {}", Excerpt(entry));
  }
  return ParseTypeWord(entry.substr(entry.rfind('=') + 1));
}

}  // namespace

Status InputOptions::Reject(const std::string& origin, std::string_view record,
                            const Status& fault) const {
  const bool of_data = Is(fault, ErrorKind::kInvalid) || Is(fault, ErrorKind::kCorrupt) ||
                       Is(fault, ErrorKind::kUnsupported);
  if (!on_bad_record || !of_data) return fault;
  std::string_view reason = fault.message();
  if (reason.starts_with(origin + ", ") || reason.starts_with(origin + ": ")) {
    reason.remove_prefix(origin.size() + 2);
  }
  return on_bad_record({origin, std::string(Trim(record)), std::string(reason)});
}

void InputOptions::Warn(const std::string& message) const {
  if (on_warning) on_warning(message);
}

std::string InputOptions::NameFor(const std::string& name) const {
  if (!sanitize_names) return name;
  return SanitizeNames(arrow::Schema({arrow::field(name, arrow::null())}))->field(0)->name();
}

Status InputOptions::Check() const {
  if (!date_order.empty() && date_order != "dmy" && date_order != "mdy") {
    return Usage("--date-order takes dmy or mdy, not {:?}", date_order);
  }
  if (!decimal_mark.empty() && decimal_mark != "." && decimal_mark != ",") {
    return Usage("--decimal-mark takes . or , not {:?}", decimal_mark);
  }
  for (const std::string& entry : column_types) PARKA_TRY(TypeOfEntry(entry));
  return ParseDelimiter(delimiter).status();
}

TypePtr InputOptions::DeclaredType(std::string_view path) const {
  for (const std::string& entry : column_types) {
    if (EqualsIgnoreCase(NameOfEntry(entry), path)) return TypeOfEntry(entry).ValueOr(nullptr);
  }
  return nullptr;
}

Status InputOptions::CheckTypedColumnsExist(const arrow::Schema& input) const {
  if (!checks_column_types || input.num_fields() == 0) return Status::OK();
  for (const std::string& entry : column_types) {
    const std::string_view path = NameOfEntry(entry);
    if (FindColumn(input, path) < 0 && FindColumn(input, path.substr(0, path.find('.'))) < 0) {
      return Invalid("--column-type names {}, which the input lacks", Excerpt(path));
    }
  }
  return Status::OK();
}

}  // namespace parka
