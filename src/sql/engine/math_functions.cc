// The functions of doubles and bits that DuckDB lacks, or for which it fails where Java does not.

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "base/text.h"
#include "sql/engine/scalar_function.h"

namespace parka::sql {
namespace {

double RealAt(const RowCall& call, size_t index = 0) { return call.At<double>(index); }

// These three follow Spark's formulas, and so lose digits where they do.
void InverseCosh(RowCall& call) {
  const double x = RealAt(call);
  call.Give(std::isinf(x * x) ? std::acosh(x) : std::log(x + std::sqrt((x * x) - 1)));
}

void InverseSinh(RowCall& call) {
  const double x = RealAt(call);
  call.Give(std::isinf(x * x) ? std::asinh(x) : std::log(x + std::sqrt((x * x) + 1)));
}

void InverseTanh(RowCall& call) {
  call.Give(0.5 * (std::log1p(RealAt(call)) - std::log1p(-RealAt(call))));
}

void Factorial(RowCall& call) {
  constexpr int kLargest = 20;
  if (call.Int(0) < 0 || call.Int(0) > kLargest) return call.GiveNull();
  int64_t product = 1;
  for (int i = 2; i <= call.Int(0); ++i) product *= i;
  call.Give(product);
}

// Takes the value, both ends and the number of buckets.
void WidthBucket(RowCall& call) {
  const double value = RealAt(call);
  const double from = RealAt(call, 1);
  const double to = RealAt(call, 2);
  const int64_t count = call.Long(3);
  if (count <= 0 || count == INT64_MAX || std::isnan(value) || from == to || !std::isfinite(from) ||
      !std::isfinite(to)) {
    return call.GiveNull();
  }
  if (from < to ? value < from : value > from) return call.Give<int64_t>(0);
  if (from < to ? value >= to : value <= to) return call.Give(count + 1);
  const double place = static_cast<double>(count) * (value - from) / (to - from);
  if (place >= 0x1p63) FailQuery("width_bucket overflows for {} buckets", count);
  call.Give((std::isnan(place) ? 0 : static_cast<int64_t>(place)) + 1);
}

// The result is unsigned, unless its base is negative. Reading stops at a foreign character.
void ConvertBase(RowCall& call) {
  std::string_view text = call.Text(0);
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const int from = call.Int(1);
  const int64_t to = call.Int(2);
  if (from < 2 || from > 36 || std::abs(to) < 2 || std::abs(to) > 36 || text.empty())
    return call.GiveNull();
  bool negative = text.starts_with('-');
  uint64_t value = 0;
  if (std::from_chars(text.begin() + (negative ? 1 : 0), text.end(), value, from).ec ==
      std::errc::result_out_of_range) {
    FailQuery("conv overflows for '{:.200}'", text);
  }
  const bool is_high = value > INT64_MAX;
  if (to > 0 && negative) value = is_high ? UINT64_MAX : 0 - value;
  if (to < 0 && is_high) value = 0 - value;
  negative = to < 0 && (negative || is_high);
  std::array<char, 64> digits{};
  char* first = digits.data();
  const char* end =
      std::to_chars(first, first + digits.size(), value, static_cast<int>(std::abs(to))).ptr;
  call.Give((negative ? "-" : "") + ToUpper({first, end}));
}

// Takes the value, the distance, the value's width, and 0 for <<, 1 for >> or 2 for >>>.
void Shift(RowCall& call) {
  const int unused = 64 - call.Int(2);
  const int distance = call.Int(1) & (call.Int(2) - 1);
  const uint64_t top = static_cast<uint64_t>(call.Long(0)) << unused;
  const int64_t moved =
      call.Int(3) == 1 ? static_cast<int64_t>(top) >> distance
                       : static_cast<int64_t>(call.Int(3) == 0 ? top << distance : top >> distance);
  call.Give(moved >> unused);
}

constexpr auto kMathFunctions = std::to_array<ScalarFunction>({
    {"acosh", "d", 'd', InverseCosh},
    {"asinh", "d", 'd', InverseSinh},
    {"atanh", "d", 'd', InverseTanh},
    {"cot", "d", 'd', [](RowCall& call) { call.Give(1 / std::tan(RealAt(call))); }},
    {"csc", "d", 'd', [](RowCall& call) { call.Give(1 / std::sin(RealAt(call))); }},
    {"sec", "d", 'd', [](RowCall& call) { call.Give(1 / std::cos(RealAt(call))); }},
    {"expm1", "d", 'd', [](RowCall& call) { call.Give(std::expm1(RealAt(call))); }},
    {"log1p", "d", 'd', [](RowCall& call) { call.Give(std::log1p(RealAt(call))); }},
    {"rint", "d", 'd', [](RowCall& call) { call.Give(std::nearbyint(RealAt(call))); }},
    {"hypot", "dd", 'd',
     [](RowCall& call) { call.Give(std::hypot(RealAt(call), RealAt(call, 1))); }},
    {"factorial", "i", 'l', Factorial},
    {"width_bucket", "dddl", 'l', WidthBucket},
    {"conv", "sii", 's', ConvertBase},
    {"shift", "liii", 'l', Shift},
    {"bin", "l", 's', [](RowCall& call) { call.Give(fmt::format("{:b}", call.At<uint64_t>(0))); }},
});

}  // namespace

std::span<const ScalarFunction> MathFunctions() { return kMathFunctions; }

}  // namespace parka::sql
