#include "expr/value_set.h"

#include <arrow/api.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "types/conversion.h"
#include "types/number_text.h"

namespace parka {
namespace {

using arrow::Type;

// Values that are not bytes compare by rank: a whole number in the same order as they are.
constexpr int64_t kRankOfNan = INT64_MAX;

bool ComparesAsBytes(const arrow::DataType& type) {
  return arrow::is_binary_like(type.id()) || type.id() == Type::FIXED_SIZE_BINARY;
}

bool ComparesByRank(const arrow::DataType& type) {
  return type.id() != Type::STRING && JavaTextWriter(type) != nullptr;
}

int64_t RankOfFloating(double value) {
  if (std::isnan(value)) return kRankOfNan;
  const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
  return value < 0 ? -magnitude : magnitude;
}

template <typename T, typename Visit>
void VisitRanksOf(const arrow::Array& values, Visit& visit) {
  const auto* bytes = values.data()->GetValues<uint8_t>(1, values.offset() * sizeof(T));
  for (int64_t row = 0, rows = values.length(); row < rows; ++row) {
    T value;
    std::memcpy(&value, bytes + row * sizeof(T), sizeof(T));
    if constexpr (std::is_floating_point_v<T>) {
      visit(row, RankOfFloating(value));
    } else {
      visit(row, value);
    }
  }
}

template <typename Visit>
void VisitTexts(const arrow::Array& values, Visit visit) {
  values.type_id() == Type::FIXED_SIZE_BINARY
      ? visit(static_cast<const arrow::FixedSizeBinaryArray&>(values))
      : visit(static_cast<const arrow::BinaryArray&>(values));
}

/// Calls `visit(row, key)` for every row, null or not. A Key is Int128 or std::string_view.
template <typename Key, typename Visit>
void VisitKeys(const arrow::Array& values, Visit visit) {
  const auto each = [&](const auto& array) {
    for (int64_t row = 0, rows = array.length(); row < rows; ++row) visit(row, array.GetView(row));
  };
  const Type::type id = values.type_id();
  if constexpr (std::is_same_v<Key, std::string_view>) {
    VisitTexts(values, each);
  } else if (id == Type::BOOL) {
    each(static_cast<const arrow::BooleanArray&>(values));
  } else if (arrow::is_floating(id)) {
    id == Type::FLOAT ? VisitRanksOf<float>(values, visit) : VisitRanksOf<double>(values, visit);
  } else if (id == Type::DECIMAL128) {
    VisitRanksOf<Int128>(values, visit);
  } else {
    values.type()->byte_width() == 4 ? VisitRanksOf<int32_t>(values, visit)
                                     : VisitRanksOf<int64_t>(values, visit);
  }
}

/// The nanoseconds since the epoch, or for a time since midnight.
std::optional<Int128> ParseNanos(std::string text, const arrow::DataType& type) {
  if (arrow::is_time(type.id())) text.insert(0, "1970-01-01 ");
  Int128 fraction = 0;
  if (const size_t point = text.find('.'); point != std::string::npos) {
    const size_t size =
        std::min(text.find_first_not_of("0123456789", point + 1), text.size()) - point;
    const auto nanos = ParseScaled(std::string_view(text).substr(point, size), 9);
    if (point != std::strlen("1970-01-01 00:00:00") || !nanos || !nanos->exact) return std::nullopt;
    fraction = nanos->floor;
    text.erase(point, size);
  }
  const auto seconds = arrow::Scalar::Parse(arrow::timestamp(arrow::TimeUnit::SECOND), text);
  if (!seconds.ok()) return std::nullopt;
  return static_cast<const arrow::TimestampScalar&>(**seconds).value * PowerOfTen(9) + fraction;
}

std::optional<Int128> NanosOf(const Operand& literal, const arrow::DataType& type) {
  if (const auto* text = std::get_if<std::string>(&literal.value)) return ParseNanos(*text, type);
  if (arrow::is_time(type.id())) {
    const auto* time = std::get_if<std::chrono::nanoseconds>(&literal.value);
    return time == nullptr ? std::nullopt : std::optional<Int128>(time->count());
  }
  const auto* time = std::get_if<Operand::Timestamp>(&literal.value);
  return time == nullptr ? std::nullopt
                         : std::optional(time->seconds * PowerOfTen(9) + time->nanos);
}

/// The literal is the nearest T, so that 0.1 finds a stored 0.1.
template <typename T>
std::optional<ScaledNumber> ParseFloatingRank(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto value = ParseAs<T>(text);
  return value ? std::optional(ScaledNumber{RankOfFloating(*value)}) : std::nullopt;
}

/// The highest rank of `type` that is not above the literal.
std::optional<ScaledNumber> RankOfLiteral(const Operand& literal, const arrow::DataType& type) {
  if (const Int128 tick = NanosPerTick(type); tick != 0) {
    const auto nanos = NanosOf(literal, type);
    if (!nanos) return std::nullopt;
    return ScaledNumber{FloorDivide(*nanos, tick), *nanos % tick == 0};
  }
  const std::string text = OperandText(literal);
  if (type.id() == Type::BOOL) {
    if (EqualsIgnoreCase(text, "true")) return ScaledNumber{1};
    return EqualsIgnoreCase(text, "false") ? std::optional(ScaledNumber{0}) : std::nullopt;
  }
  if (type.id() == Type::FLOAT) return ParseFloatingRank<float>(text);
  if (type.id() == Type::DOUBLE) return ParseFloatingRank<double>(text);
  return ParseScaled(text, ScaleOf(type));
}

Status LiteralDoesNotFit(const FieldPath& column, const Operand& literal) {
  std::string_view hint;
  if (ComparesAsBytes(*column.type)) hint = "; put text in single quotes";
  if (NanosPerTick(*column.type) != 0) hint = "; write it as '2024-01-31' or '2024-01-31 09:30:00'";
  if (arrow::is_time(column.type->id())) hint = "; write it as '09:30:00'";
  return Invalid("column {} is {} and cannot be compared with {:.100}{}", column.dotted,
                 column.type->ToString(), OperandText(literal), hint);
}

// Lengths are compared first, without the branches that a mix of values would mispredict.
void TestEquality(const arrow::Array& values, std::string_view only, bool complement,
                  std::span<uint8_t> flags) {
  std::ranges::fill(flags, complement);
  std::vector<int32_t> candidates(flags.size());
  int32_t* end = candidates.data();
  VisitKeys<std::string_view>(values, [&end, size = only.size()](int64_t row, auto key) {
    *end = static_cast<int32_t>(row);
    end += key.size() == size ? 1 : 0;
  });
  VisitTexts(values, [&](const auto& array) {
    for (const int32_t row : std::span(candidates.data(), end)) {
      flags[row] = (array.GetView(row) == only) != complement;
    }
  });
}

/// A set as the sorted places where membership flips. A Cut is Int128 or std::string.
template <typename Cut>
class CutSet final : public ValueSet {
 public:
  using Key = std::conditional_t<std::is_same_v<Cut, std::string>, std::string_view, Cut>;

  CutSet(TypePtr type, std::vector<Cut> cuts, bool has_lowest)
      : type_(std::move(type)), cuts_(std::move(cuts)), has_lowest_(has_lowest) {}

  void Test(const arrow::Array& values, std::span<uint8_t> flags) const override {
    if constexpr (std::is_same_v<Cut, std::string>) {
      if (cuts_.size() == 2 && cuts_[1] == cuts_[0] + '\0') {
        return TestEquality(values, cuts_[0], has_lowest_, flags);
      }
    } else if (cuts_.size() == 1 || cuts_.size() == 2) {
      // Copies stay in registers, whereas a store to a flag might change any member.
      return VisitKeys<Key>(
          values, [out = flags.data(), low = cuts_[0], high = cuts_.back(),
                   is_open = cuts_.size() == 1, outside = has_lowest_](int64_t row, Key key) {
            out[row] = ((key >= low) & (is_open | (key < high))) != outside;
          });
    }
    VisitKeys<Key>(values, [&](int64_t row, Key key) { flags[row] = IsMember(CutsUpTo(key)); });
  }

  bool Overlaps(const ColumnBounds& bounds) const override {
    if constexpr (std::is_same_v<Key, Int128>) {
      if (arrow::is_floating(type_->id()) && IsMember(CutsUpTo(kRankOfNan))) return true;
    }
    const size_t first = CutsUpTo(bounds.min).value_or(0);
    return IsMember(first) || CutsUpTo(bounds.max).value_or(cuts_.size()) != first;
  }

  std::optional<std::vector<std::string>> Members() const override {
    constexpr int kLongestRun = 10'000;
    const Type::type id = type_->id();
    if (has_lowest_ || cuts_.size() % 2 != 0 ||
        (id != Type::STRING && id != Type::INT32 && id != Type::INT64 && id != Type::DATE32)) {
      return std::nullopt;
    }
    std::vector<std::string> members;
    for (size_t i = 0; i < cuts_.size(); i += 2) {
      if constexpr (std::is_same_v<Cut, std::string>) {
        if (cuts_[i + 1] != cuts_[i] + '\0') return std::nullopt;
        members.push_back(cuts_[i]);
      } else {
        if (cuts_[i + 1] > cuts_[i] + kLongestRun) return std::nullopt;
        for (Cut at = cuts_[i]; at < cuts_[i + 1]; ++at) members.push_back(fmt::to_string(at));
      }
    }
    return members;
  }

 private:
  bool IsMember(size_t cuts_passed) const { return (cuts_passed % 2 == 0) == has_lowest_; }

  size_t CutsUpTo(Key key) const {
    return std::upper_bound(cuts_.begin(), cuts_.end(), key) - cuts_.begin();
  }

  /// None for a bound that tells nothing.
  std::optional<size_t> CutsUpTo(const std::shared_ptr<arrow::Scalar>& bound) const {
    if (!bound || !bound->is_valid || !bound->type->Equals(*type_)) return std::nullopt;
    const auto array = arrow::MakeArrayFromScalar(*bound, 1);
    std::optional<size_t> count;
    if (!array.ok()) return count;
    VisitKeys<Key>(**array, [&](int64_t, Key key) {
      if constexpr (std::is_same_v<Key, Int128>) {
        if (arrow::is_floating(type_->id()) && key == kRankOfNan) return;
      }
      count = CutsUpTo(key);
    });
    return count;
  }

  TypePtr type_;
  std::vector<Cut> cuts_;
  bool has_lowest_;
};

/// Each of `spans` is the first value not below a literal, and the first above it.
template <typename Cut>
ValueSetPtr MakeCutSet(const TypePtr& type, Condition::Kind relation,
                       std::vector<std::pair<Cut, Cut>> spans, bool complement) {
  std::ranges::sort(spans);
  spans.erase(std::unique(spans.begin(), spans.end()), spans.end());
  std::vector<Cut> cuts;
  const auto flip_at = [&](Cut& cut) {
    !cuts.empty() && cuts.back() == cut ? cuts.pop_back() : cuts.push_back(std::move(cut));
  };
  for (auto& [from, above] : spans) {
    if (relation != Condition::Kind::kGreater) flip_at(from);
    if (relation != Condition::Kind::kLess) flip_at(above);
  }
  return std::make_shared<CutSet<Cut>>(type, std::move(cuts),
                                       (relation == Condition::Kind::kLess) != complement);
}

class LikeSet final : public ValueSet {
 public:
  static constexpr int kAnyRun = -1;
  static constexpr int kAnyCharacter = -2;

  /// `pattern` holds bytes and wildcards; every match is among `candidates`.
  LikeSet(std::vector<int> pattern, ValueSetPtr candidates, bool complement)
      : pattern_(std::move(pattern)), candidates_(std::move(candidates)), complement_(complement) {}

  void Test(const arrow::Array& values, std::span<uint8_t> flags) const override {
    VisitKeys<std::string_view>(values, [&](int64_t row, std::string_view text) {
      flags[row] = Matches(text) != complement_;
    });
  }

  bool Overlaps(const ColumnBounds& bounds) const override {
    return complement_ || candidates_->Overlaps(bounds);
  }

 private:
  /// Goes back only to the latest %, so no pattern takes exponential time.
  bool Matches(std::string_view text) const {
    const auto after_character = [&](size_t at) {
      do ++at;
      while (at < text.size() && (text[at] & 0xC0) == 0x80);
      return at;
    };
    size_t step = 0;
    size_t retry_step = 0;
    size_t retry_at = 0;
    for (size_t at = 0; at < text.size();) {
      const bool more = step < pattern_.size();
      if (more && pattern_[step] == kAnyRun) {
        retry_step = ++step;
        retry_at = at;
      } else if (more && pattern_[step] == kAnyCharacter) {
        ++step;
        at = after_character(at);
      } else if (more && pattern_[step] == static_cast<uint8_t>(text[at])) {
        ++step;
        ++at;
      } else if (retry_step != 0) {
        step = retry_step;
        at = retry_at = after_character(retry_at);
      } else {
        return false;
      }
    }
    while (step < pattern_.size() && pattern_[step] == kAnyRun) ++step;
    return step == pattern_.size();
  }

  std::vector<int> pattern_;
  ValueSetPtr candidates_;
  bool complement_;
};

ValueSetPtr StringsStartingWith(const TypePtr& type, const std::string& prefix, bool complement) {
  std::vector<std::string> cuts = {prefix};
  std::string beyond = prefix.substr(0, prefix.find_last_not_of('\xFF') + 1);
  if (!beyond.empty()) {
    beyond.back() = static_cast<char>(beyond.back() + 1);
    cuts.push_back(std::move(beyond));
  }
  return std::make_shared<CutSet<std::string>>(type, std::move(cuts), complement);
}

template <typename Key>
void CompareKeys(const arrow::Array& left, Condition::Kind relation, const arrow::Array& right,
                 bool complement, std::span<uint8_t> flags) {
  std::vector<Key> others(flags.size());
  VisitKeys<Key>(right, [&](int64_t row, Key key) { others[row] = key; });
  VisitKeys<Key>(left, [&](int64_t row, Key key) {
    const auto found = key < others[row] ? Condition::Kind::kLess : Condition::Kind::kGreater;
    flags[row] = ((key == others[row] ? Condition::Kind::kIn : found) == relation) != complement;
  });
}

}  // namespace

Result<ValueSetPtr> ValueSet::Compare(const FieldPath& column, Condition::Kind relation,
                                      std::span<const Operand> literals, bool complement) {
  if (ComparesAsBytes(*column.type)) {
    std::vector<std::pair<std::string, std::string>> spans;
    for (const Operand& literal : literals) {
      const auto* text = std::get_if<std::string>(&literal.value);
      if (text == nullptr) return LiteralDoesNotFit(column, literal);
      spans.emplace_back(*text, *text + '\0');
    }
    return MakeCutSet(column.type, relation, std::move(spans), complement);
  }
  if (!ComparesByRank(*column.type)) {
    return Invalid("column {} is {}, which only IS NULL and IS NOT NULL can test", column.dotted,
                   column.type->ToString());
  }
  std::vector<std::pair<Int128, Int128>> spans;
  for (const Operand& literal : literals) {
    const auto rank = RankOfLiteral(literal, *column.type);
    if (!rank) return LiteralDoesNotFit(column, literal);
    spans.emplace_back(rank->floor + (rank->exact ? 0 : 1), rank->floor + 1);
  }
  return MakeCutSet(column.type, relation, std::move(spans), complement);
}

Result<ValueSetPtr> ValueSet::Like(const FieldPath& column, std::string_view pattern,
                                   std::optional<char> escape, bool complement) {
  if (column.type->id() != Type::STRING) {
    return Invalid("column {} is {}; LIKE takes a string", column.dotted, column.type->ToString());
  }
  std::vector<int> steps;
  std::string prefix;
  for (size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at] == escape) {
      if (++at == pattern.size()) return Usage("predicate: a LIKE pattern ends in its escape");
    } else if (pattern[at] == '%' || pattern[at] == '_') {
      steps.push_back(pattern[at] == '%' ? LikeSet::kAnyRun : LikeSet::kAnyCharacter);
      continue;
    }
    if (prefix.size() == steps.size()) prefix += pattern[at];
    steps.push_back(static_cast<uint8_t>(pattern[at]));
  }
  if (steps.size() == prefix.size() + 1 && steps.back() == LikeSet::kAnyRun) {
    return StringsStartingWith(column.type, prefix, complement);
  }
  return std::make_shared<const LikeSet>(
      std::move(steps), StringsStartingWith(column.type, prefix, /*complement=*/false), complement);
}

bool AreComparable(const arrow::DataType& left, const arrow::DataType& right) {
  if (ComparesAsBytes(left)) return ComparesAsBytes(right);
  if (!ComparesByRank(left) || !ComparesByRank(right)) return false;
  return left.Equals(right) || (arrow::is_integer(left.id()) && arrow::is_integer(right.id())) ||
         (arrow::is_floating(left.id()) && arrow::is_floating(right.id()));
}

void CompareRows(const arrow::Array& left, Condition::Kind relation, const arrow::Array& right,
                 bool complement, std::span<uint8_t> flags) {
  ComparesAsBytes(*left.type())
      ? CompareKeys<std::string_view>(left, relation, right, complement, flags)
      : CompareKeys<Int128>(left, relation, right, complement, flags);
}

}  // namespace parka
