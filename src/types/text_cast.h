// Casting users' text to a column's type.

#pragma once

#include <arrow/array/builder_base.h>

#include <optional>
#include <string>
#include <vector>

#include "types/date_text.h"
#include "types/number_text.h"
#include "types/spelling.h"
#include "types/time_zone.h"

namespace parka {

/// What is known of a column's text beyond its type.
struct TextRules {
  Spelling spelling;
  /// The user chose the type, so 007 is a number, and floating point may round.
  bool is_declared = false;
  /// The type comes from these very values.
  bool is_inferred = false;
  /// In a key, 12E3 and (7) are more likely codes than numbers.
  bool is_key = false;
  /// A JSON number in a column of dates or times counts days or ticks, as in Avro.
  bool counts_time = false;
  bool rounds_times = false;
  /// For messages that name the flags for reading files. Empty if the text comes from no file.
  std::string column;
  std::vector<std::string> null_values;
  /// Of instants without an offset. Empty means UTC.
  std::optional<TimeZone> zone;
};

/// Decides whether text fits a column, be it a CSV cell, a JSON value or an Arrow string. It casts
/// exactly or not at all.
class TextCast {
 public:
  TextCast(TypePtr type, TextRules rules);

  /// An error's message goes on from the value: "is not a date".
  Status Append(std::string_view text, bool is_json_number, arrow::ArrayBuilder& builder);

 private:
  Result<const NumberText*> ReadNumber(std::string_view text, bool is_json_number);
  Result<int32_t> ReadDay(const DateText& date) const;
  Status AppendBoolean(std::string_view text, arrow::ArrayBuilder& builder) const;
  Status AppendNumber(std::string_view text, bool is_json_number, arrow::ArrayBuilder& builder);
  Status AppendDate(std::string_view text, arrow::ArrayBuilder& builder);
  Status AppendTime(std::string_view text, arrow::ArrayBuilder& builder) const;
  Status AppendTicks(std::string_view text, arrow::ArrayBuilder& builder) const;
  Status AppendBytes(std::string_view text, arrow::ArrayBuilder& builder) const;
  Status IsNot(std::string_view wanted, std::string_view text) const;
  Status NeedsDeclaring(std::string_view fault) const;
  Status DoesNotFit() const;
  Status CheckPrecision(int64_t nanos) const;

  TypePtr type_;
  TextRules rules_;
  NumberReader reader_;
};

}  // namespace parka
