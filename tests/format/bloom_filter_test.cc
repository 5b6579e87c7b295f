#include "format/hudi/bloom_filter.h"

#include <arrow/api.h>
#include <arrow/util/base64.h>

#include <random>

#include "format/bytes.h"
#include "format/hudi/bloom_hash.h"
#include "support/check.h"

namespace parka::test {
namespace {

std::vector<uint32_t> BloomPositions(BloomHash hash, std::string_view key) {
  std::vector<uint32_t> positions(hash.hash_count);
  hash.Positions(key, positions.data(), 1);
  return positions;
}

std::shared_ptr<arrow::StringArray> NumberedKeys(int first, int count) {
  arrow::StringBuilder builder;
  for (int i = first; i < first + count; ++i) Must(builder.Append("key-" + std::to_string(i)));
  return std::static_pointer_cast<arrow::StringArray>(Must(builder.Finish()));
}

TEST(BloomFilter, PositionsAreHudis) {
  using testing::ElementsAre;
  EXPECT_THAT(BloomPositions({3, 2587966}, "TXN-001"), ElementsAre(762789, 591431, 1893349));
  EXPECT_THAT(BloomPositions({3, 431328}, "region=apac"), ElementsAre(213643, 203294, 388620));
  EXPECT_THAT(BloomPositions({3, 2587966}, "clé-日本"), ElementsAre(2119455, 233115, 2423747));
}

TEST(BloomFilter, HashingInLanesMatchesHashingOneByOne) {
  std::mt19937 random(3);
  for (const int32_t bits : {1, 2, 3, 49, 431328, 2587966, 2147483647}) {
    for (const int count : {1, 37, BloomHash::kLanes}) {
      std::vector<std::string> keys(count);
      for (auto& key : keys) {
        key.resize(random() % (random() % 4 == 0 ? 300 : 12));
        for (char& byte : key) byte = static_cast<char>(random());
      }
      const BloomHash hash{30, bits};
      std::vector<uint32_t> positions(30 * BloomHash::kLanes);
      hash.Positions(std::vector<std::string_view>(keys.begin(), keys.end()), positions.data());
      for (int lane = 0; lane < count; ++lane) {
        const auto expected = BloomPositions(hash, keys[lane]);
        for (int i = 0; i < 30; ++i)
          ASSERT_EQ(positions[i * BloomHash::kLanes + lane], expected[i]);
      }
    }
  }
}

TEST(BloomFilter, IsSizedAsHudis) {
  const std::string bytes = Must(arrow::util::base64_decode(BloomFilter(60000, 1e-9).Serialize()));
  EXPECT_EQ(bytes.substr(0, 25),
            FromHex("ffffffff 0000001e 01 00277d3e 0000ea60 00000000 00000001"));
}

TEST(BloomFilter, GrowsByRowsAndKeepsEveryKeyThroughItsText) {
  BloomFilter filter(100, 1e-9);
  filter.Add(*NumberedKeys(0, 130));
  filter.Add(*NumberedKeys(130, 170));
  EXPECT_EQ(filter.row_count(), 3);
  const auto parsed = Must(BloomFilter::Parse(filter.Serialize(), BloomFilter::kTypeCode));
  EXPECT_EQ(parsed.Serialize(), filter.Serialize());
  for (int i = 0; i < 1000; ++i) EXPECT_EQ(parsed.MayContain("key-" + std::to_string(i)), i < 300);
  EXPECT_EQ(parsed.Probe(*NumberedKeys(0, 1000)).size(), 300);
  EXPECT_THAT(parsed.Probe(*NumberedKeys(298, 5)), testing::ElementsAre(0, 1));

  // A row, after the 25 bytes that describe them all, is a whole filter of type SIMPLE.
  const std::string rows = Must(arrow::util::base64_decode(filter.Serialize())).substr(25);
  const auto simple = Must(
      BloomFilter::Parse(arrow::util::base64_encode(rows.substr(0, rows.size() / 3)), "SIMPLE"));
  EXPECT_EQ(simple.row_count(), 1);
  EXPECT_EQ(simple.Probe(*NumberedKeys(0, 300)).size(), 100);
}

TEST(BloomFilter, DamageIsRefused) {
  const std::string text = BloomFilter(2, 0.01).Serialize();
  for (size_t size = 0; size < text.size() - 3; ++size) {
    EXPECT_TRUE(Fails(BloomFilter::Parse(text.substr(0, size), "DYNAMIC_V0"), ErrorKind::kCorrupt));
  }
  EXPECT_TRUE(Fails(BloomFilter::Parse(text, "SIMPLE"), ErrorKind::kCorrupt));
  EXPECT_TRUE(Fails(BloomFilter::Parse(text, "V9"), ErrorKind::kUnsupported, {"V9"}));
}

}  // namespace
}  // namespace parka::test
