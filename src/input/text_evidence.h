// Inferring a column's type and spelling from its text.

#pragma once

#include <cstdint>
#include <string>

#include "input/input.h"
#include "input/text_row.h"
#include "types/date_text.h"
#include "types/number_text.h"

namespace parka {

/// What the columns of one file show of its spelling, for a column that shows nothing itself.
struct SpellingVotes {
  bool day_first = false;
  bool month_first = false;
  bool point = false;
  bool comma = false;
};

/// What a type needs to hold a set of numbers exactly.
struct NumberRange {
  int whole_digits = 0;
  int scale = 0;
  bool spelled_as_integers = true;
  bool non_finite = false;
  bool fits_int = true;
  bool fits_long = true;
  /// Tracked only for a float column.
  bool fits_float = true;
  bool fits_double = true;

  void Add(const NumberText& number, bool track_float);
  void Add(const NumberRange& other);
};

/// What the scalar values of a column say about its type and spelling.
class TextEvidence {
 public:
  /// `known` is the table's type for the column, or null.
  TextEvidence(TypePtr known, const InputOptions& options);

  void Observe(const TextValue& value, const TextRow& row);
  /// Takes in what a copy of this has observed.
  void Absorb(const TextEvidence& copy);
  /// Adds what this column shows, if it is one of dates or numbers.
  void Vote(SpellingVotes& file) const;
  /// Ends a file. The options outrank what its values show, and they the file's other columns.
  Spelling FinishFile(const SpellingVotes& others);

  /// The table's type, widened if the options allow it, or else the narrowest type that loses
  /// nothing. Sets `doubt` where text was chosen for values that mostly look like something else.
  /// Null for a key that could be numbers as well as text.
  TypePtr Type(bool is_key, std::string& doubt) const;

 private:
  /// The values that could be of one type.
  struct Tally {
    int64_t matches = 0;
    /// Where the first other value is, and that value. Empty if there is none.
    std::string exception;
  };

  static void Count(Tally& tally, bool matches, const TextValue& value, const TextRow& row);
  bool ObserveNumber(std::string_view text, bool is_json_number);
  bool ObserveDate(std::string_view text, bool iso_only);
  TypePtr WidenedType() const;
  TypePtr NumberType() const;
  TypePtr KeyType() const;
  bool IsNull(std::string_view text) const;

  TypePtr known_;
  const InputOptions& options_;
  NumberReader reader_;

  int64_t values_ = 0;
  Tally booleans_;
  Tally numbers_;
  Tally dates_;
  NumberRange range_;
  bool has_finite_ = false;
  bool has_cells_ = false;
  /// Empty cells, and words such as NA. Beside numbers, dates or booleans they make no text.
  bool has_blanks_ = false;
  /// Values such as 007 and +15550100, whose spelling is part of them.
  bool has_codes_ = false;
  /// A number that is not spelled as programs do, and the decimals that vouch for such numbers.
  std::string local_number_;
  bool has_decimals_ = false;
  /// As in the versions 1.10 and 1.9, where a zero at the end is part of the value.
  bool has_last_zero_ = false;
  size_t shortest_fraction_ = SIZE_MAX;
  size_t longest_fraction_ = 0;
  bool has_exponent_ = false;
  bool has_time_ = false;
  bool has_nanos_ = false;

  /// Of the current file.
  struct FileVotes : SpellingVotes {
    /// As in 1.234,5.
    bool grouped_comma = false;
    bool comma_decimals = false;
    bool ambiguous_comma = false;
    bool semicolons = false;
    /// The numbers that have two values, under each mark.
    NumberRange if_point;
    NumberRange if_comma;
  } file_;
};

}  // namespace parka
