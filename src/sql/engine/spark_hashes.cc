// Spark's hash functions and its estimate of distinct values, bit for bit.

#include <arrow/util/crc32.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <string>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/encodings.h"
#include "base/text.h"
#include "format/avro/avro_binary.h"
#include "sql/engine/scalar_function.h"
#include "types/number_text.h"

namespace parka::sql {
namespace {

constexpr int kSparkSeed = 42;

template <typename Number>
std::string BytesOfNumber(std::string_view text) {
  Number number = ParseAs<Number>(text).value_or(0);
  // Spark has one zero and one NaN.
  if (number == 0) number = 0;
  if (std::isnan(number)) number = std::numeric_limits<Number>::quiet_NaN();
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

// As Java's BigInteger.toByteArray: the fewest bytes of two's complement, the highest first.
std::string BytesOfWide(std::string_view text) {
  const Int128 number = ParseScaled(text, 0).value().floor;
  char bytes[sizeof(number)];
  return {bytes, StoreAvroDecimal(number, AvroDecimalSize(number), bytes)};
}

std::string BytesOfPart(char letter, std::string_view text) {
  if (letter == 'w') return BytesOfWide(text);
  if (letter == 'i') return BytesOfNumber<int32_t>(text);
  if (letter == 'l') return BytesOfNumber<int64_t>(text);
  if (letter == 'f') return BytesOfNumber<float>(text);
  return letter == 'd' ? BytesOfNumber<double>(text) : BytesOfHex(text).value();
}

// MurmurHash3, except that Spark mixes each byte of the tail as a signed word of its own.
uint32_t SparkMurmur(const char* bytes, size_t size, uint32_t hash) {
  for (size_t at = 0; at < size;) {
    uint32_t word = 0;
    if (size - at >= sizeof(word)) {
      std::memcpy(&word, bytes + at, sizeof(word));
      at += sizeof(word);
    } else {
      word = static_cast<uint32_t>(int32_t{static_cast<int8_t>(bytes[at++])});
    }
    hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
    hash = (std::rotl(hash, 13) * 5) + 0xe6546b64;
  }
  hash ^= static_cast<uint32_t>(size);
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

// `parts` lists the values that are not null, each the seed of the next. A part is a letter, a
// text and a comma: i an int, l a long, f a float, d a double, x bytes in hexadecimal,
// w the digits of a wide decimal.
template <typename Word, typename Hash>
Word ChainHashes(std::string_view parts, const Hash& next) {
  Word hash = kSparkSeed;
  for (size_t end = 0; (end = parts.find(',')) != std::string_view::npos;
       parts.remove_prefix(end + 1)) {
    const std::string bytes = BytesOfPart(parts[0], parts.substr(1, end - 1));
    hash = next(bytes.data(), bytes.size(), hash);
  }
  return hash;
}

// approx_count_distinct is HyperLogLog++ with 512 registers.
constexpr int kRegisterBits = 9;
constexpr int kRegisters = 1 << kRegisterBits;

// The mean raw estimates that the authors of HyperLogLog++ measured, and the true counts.
constexpr auto kRawEstimates = std::to_array(
    {1216.3286, 1226.2146, 1239.6684, 1251.9946, 1262.123,  1275.4338, 1285.7378, 1296.076,
     1308.9692, 1320.4964, 1333.0998, 1343.9864, 1357.7754, 1368.3208, 1380.4838, 1392.7388,
     1406.0758, 1416.9098, 1428.9728, 1440.9228, 1453.9292, 1462.617,  1476.05,   1490.2996,
     1500.6128, 1513.7392, 1524.5174, 1536.6322, 1548.2584, 1562.3766, 1572.423,  1587.1232,
     1596.5164, 1610.5938, 1622.5972, 1633.1222, 1647.7674, 1658.5044, 1671.57,   1683.7044,
     1695.4142, 1708.7102, 1720.6094, 1732.6522, 1747.841,  1756.4072, 1769.9786, 1782.3276,
     1797.5216, 1808.3186, 1819.0694, 1834.354,  1844.575,  1856.2808, 1871.1288, 1880.7852,
     1893.9622, 1906.3418, 1920.6548, 1932.9302, 1945.8584, 1955.473,  1968.8248, 1980.6446,
     1995.9598, 2008.349,  2019.8556, 2033.0334, 2044.0206, 2059.3956, 2069.9174, 2082.6084,
     2093.7036, 2106.6108, 2118.9124, 2132.301,  2144.7628, 2159.8422, 2171.0212, 2183.101,
     2193.5112, 2208.052,  2221.3194, 2233.3282, 2247.295,  2257.7222, 2273.342,  2286.5638,
     2299.6786, 2310.8114, 2322.3312, 2335.516,  2349.874,  2363.5968, 2373.865,  2387.1918,
     2401.8328, 2414.8496, 2424.544,  2436.7592, 2447.1682, 2464.1958, 2474.3438, 2489.0006,
     2497.4526, 2513.6586, 2527.19,   2540.7028, 2553.768});
constexpr auto kTrueCounts = std::to_array(
    {1178, 1190, 1203, 1216, 1229, 1242, 1254, 1267, 1280, 1293, 1306, 1318, 1331, 1344, 1357, 1370,
     1382, 1395, 1408, 1421, 1434, 1446, 1459, 1472, 1485, 1498, 1510, 1523, 1536, 1549, 1561, 1574,
     1587, 1600, 1613, 1625, 1638, 1651, 1664, 1677, 1689, 1702, 1715, 1728, 1741, 1753, 1766, 1779,
     1792, 1805, 1817, 1830, 1843, 1856, 1869, 1881, 1894, 1907, 1920, 1933, 1945, 1958, 1971, 1984,
     1997, 2009, 2022, 2035, 2048, 2060, 2073, 2086, 2099, 2112, 2124, 2137, 2150, 2163, 2176, 2188,
     2201, 2214, 2227, 2240, 2252, 2265, 2278, 2291, 2304, 2316, 2329, 2342, 2355, 2368, 2380, 2393,
     2406, 2419, 2432, 2444, 2457, 2470, 2483, 2496, 2508, 2521, 2534, 2547, 2560});

// The mean error of the six nearest raw estimates.
double BiasOf(double estimate) {
  constexpr int kNearest = 6;
  std::array<size_t, kRawEstimates.size()> samples{};
  std::iota(samples.begin(), samples.end(), 0);
  std::ranges::stable_sort(samples, {},
                           [&](size_t i) { return std::abs(kRawEstimates[i] - estimate); });
  double sum = 0;
  for (const size_t i : std::span(samples).first(kNearest))
    sum += kRawEstimates[i] - kTrueCounts[i];
  return sum / kNearest;
}

// The register that a value's xxhash64 falls in, and what it sets it to, as one number.
int32_t RegisterEntry(int64_t hash) {
  const auto bits = static_cast<uint64_t>(hash);
  const int rank = std::countl_zero((bits << kRegisterBits) | (kRegisters / 2)) + 1;
  return (rank * kRegisters) + static_cast<int32_t>(bits >> (64 - kRegisterBits));
}

// `entries` are such numbers, separated by commas.
int64_t EstimateDistinct(std::string_view entries) {
  std::array<int, kRegisters> ranks{};
  for (const std::string& text : SplitList(entries)) {
    const auto entry = static_cast<int>(ParseInt(text).value());
    ranks[entry % kRegisters] = std::max(ranks[entry % kRegisters], entry / kRegisters);
  }
  double sum = 0;
  for (const int rank : ranks) sum += std::ldexp(1.0, -rank);
  constexpr double kSize = kRegisters;
  const double raw = 0.7213 / (1 + (1.079 / kSize)) * kSize * kSize / sum;
  const auto empty = static_cast<double>(std::ranges::count(ranks, 0));
  if (empty > 0 && raw <= 2.5 * kSize) return std::llround(kSize * std::log(kSize / empty));
  return std::llround(raw < 5 * kSize ? raw - BiasOf(raw) : raw);
}

constexpr auto kHashFunctions = std::to_array<ScalarFunction>({
    {"crc32", "x", 'l',
     [](RowCall& call) {
       call.Give<int64_t>(arrow::internal::crc32(0, call.Text(0).data(), call.Text(0).size()));
     }},
    {"hash", "s", 'i',
     [](RowCall& call) { call.Give(ChainHashes<uint32_t>(call.Text(0), SparkMurmur)); }},
    {"xxhash64", "s", 'l',
     [](RowCall& call) { call.Give(ChainHashes<uint64_t>(call.Text(0), XXH64)); }},
    {"register_entry", "l", 'i', [](RowCall& call) { call.Give(RegisterEntry(call.Long(0))); }},
    {"estimate_distinct", "s", 'l',
     [](RowCall& call) { call.Give(EstimateDistinct(call.Text(0))); }},
});

}  // namespace

std::span<const ScalarFunction> HashFunctions() { return kHashFunctions; }

}  // namespace parka::sql
