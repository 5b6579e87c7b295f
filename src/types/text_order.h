// Noticing text that would make a bad ordering field.

#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/arrow_types.h"

namespace parka {

/// A few of a column's values, which show whether all of them sort as text by their meaning.
struct TextSamples {
  /// With more, the values are ids rather than counters, and further shapes are not kept.
  static constexpr size_t kMaxShapes = 256;

  /// By the text around their numbers, one value for each width of those numbers.
  std::map<std::string, std::set<std::string>> by_shape;

  void Add(const arrow::StringArray& values);
  void Add(std::string_view value);
  /// Values that sort wrongly, as in `"9"` or `"batch10" beside "batch9"`, or empty. Padded
  /// numbers, long counters and ISO times in UTC sort rightly.
  std::string Misordered() const;
};

}  // namespace parka
