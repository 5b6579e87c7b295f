// Where the rows of a stream came from, for naming one in an error.

#pragma once

#include <map>
#include <mutex>
#include <ranges>
#include <string>

namespace parka {

/// Keeps only the places that do not follow the one before. Thread-safe.
class RowPlaces {
 public:
  /// The next rows have these numbers, after a label such as "orders.csv, row ".
  void Add(const std::string& label, std::ranges::input_range auto&& numbers) {
    const std::lock_guard lock(mutex_);
    if (!runs_.empty() && runs_.rbegin()->second.first != label) expected_ = -1;
    for (const int64_t number : numbers) {
      if (number != expected_) runs_[count_] = {label, number};
      expected_ = number + 1;
      ++count_;
    }
  }

  std::pair<std::string, int64_t> At(int64_t row) const {
    const std::lock_guard lock(mutex_);
    if (runs_.empty()) return {"", row};
    const auto& [first, place] = *std::prev(runs_.upper_bound(row));
    return {place.first, place.second + row - first};
  }

  std::string Describe(int64_t row) const {
    const auto [label, number] = At(row);
    return label + std::to_string(number);
  }

 private:
  mutable std::mutex mutex_;
  std::map<int64_t, std::pair<std::string, int64_t>> runs_;
  int64_t count_ = 0;
  int64_t expected_ = -1;
};

}  // namespace parka
