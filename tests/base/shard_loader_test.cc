#include "locate/shard_loader.h"

#include <arrow/api.h>

#include <map>
#include <numeric>

#include "support/check.h"

namespace parka::test {
namespace {

// The inputs fit in memory; spill once; and outgrow the narrow ranges.
TEST(ShardLoader, PutsTheRowsOfAKeyInItsShardInTheirOrder) {
  constexpr int64_t kRows = 1000;
  constexpr int64_t kKeys = 1500;
  const SchemaPtr schema = KeyedRowSchema(arrow::Schema({arrow::field("n", arrow::int64())}));
  for (const auto& [batches, shards] : std::map<int64_t, int64_t>{{2, 2}, {30, 32}, {100, 77}}) {
    Options options;
    options.threads = 2;
    options.memory_bytes = 1 << 20;
    const RuntimePtr runtime = Must(MakeRuntime(options, SystemHost()));
    ShardLoader loader(runtime, schema, /*scoped=*/false);
    Must(runtime->RunStage("", batches, [&](size_t batch) {
      const int64_t first = static_cast<int64_t>(batch) * kRows;
      std::vector<int64_t> numbers(kRows);
      std::iota(numbers.begin(), numbers.end(), first);
      arrow::StringBuilder keys;
      for (const int64_t n : numbers) PARKA_TRY(keys.Append(fmt::format("{:04}", n % kKeys)));
      const arrow::ArrayVector columns = {ToArray(std::move(numbers)), Must(keys.Finish()),
                                          ToArray(std::vector<int32_t>(kRows))};
      return loader.Add(first, arrow::RecordBatch::Make(schema, kRows, columns));
    }));
    const ShardedRows sharded = Must(loader.Finish());
    EXPECT_EQ(sharded.shards, shards);
    std::vector<int64_t> next(kKeys);
    std::iota(next.begin(), next.end(), 0);
    int64_t seen = 0;
    for (const Shuffle::Bucket shard : sharded.rows->Buckets()) {
      const BatchPtr rows = Must(sharded.rows->ReadWhole(shard));
      const std::vector<uint64_t> hashes = HashKeys(StringsOf(*rows, 1));
      ASSERT_THAT(ShardsOf(hashes, sharded.shards), testing::Each(shard));
      ASSERT_EQ(sharded.filter->Probe(hashes).size(), hashes.size());
      for (const int64_t n : ValuesOf<int64_t>(*rows, 0)) {
        ASSERT_EQ(std::exchange(next[n % kKeys], n + kKeys), n);
      }
      seen += rows->num_rows();
    }
    EXPECT_EQ(seen, batches * kRows);
  }
}

}  // namespace
}  // namespace parka::test
