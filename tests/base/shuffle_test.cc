#include "base/shuffle.h"

#include <arrow/api.h>

#include <numeric>
#include <random>

#include "support/test_table.h"

namespace parka::test {
namespace {

constexpr int64_t kBuckets = 500;

RuntimePtr RuntimeOf(int64_t memory_bytes,
                     const arrow::StopToken& stop = arrow::StopToken::Unstoppable()) {
  Options options;
  options.threads = 2;
  options.memory_bytes = memory_bytes;
  options.stop = stop;
  return Must(MakeRuntime(options, SystemHost()));
}

class ShuffledNumbers {
 public:
  explicit ShuffledNumbers(const RuntimePtr& runtime) : shuffle(runtime, schema_) {}

  /// Sends new numbers to random buckets below `buckets`.
  void Scatter(int64_t order, int64_t rows, int64_t buckets, std::mt19937& random) {
    std::vector<int64_t> numbers(rows);
    std::iota(numbers.begin(), numbers.end(), std::exchange(next_, next_ + rows));
    std::vector<Shuffle::Bucket> places;
    for (const int64_t number : numbers) {
      places.push_back(static_cast<int64_t>(random() % buckets));
      sent_[places.back()].emplace(order, number);
    }
    const BatchPtr batch = arrow::RecordBatch::Make(schema_, rows, {ToArray(std::move(numbers))});
    Must(shuffle.Scatter(order, batch, places));
  }

  /// Returns in how many pieces the bucket came.
  int64_t ExpectInOrder(Shuffle::Bucket bucket) const {
    std::vector<int64_t> expected, found;
    for (const auto& [order, number] : sent_[bucket]) expected.push_back(number);
    int64_t pieces = 0;
    Must(shuffle.Read(bucket, [&](const BatchPtr& rows) {
      std::ranges::copy(ValuesOf<int64_t>(*rows, 0), std::back_inserter(found));
      ++pieces;
      return Status::OK();
    }));
    EXPECT_EQ(found, expected) << "bucket " << bucket;
    EXPECT_EQ(shuffle.SizeOf(bucket).rows, std::ssize(expected));
    return pieces;
  }

 private:
  const SchemaPtr schema_ = arrow::schema({arrow::field("n", arrow::int64())});
  std::vector<std::set<std::pair<int64_t, int64_t>>> sent_{kBuckets};
  int64_t next_ = 0;

 public:
  Shuffle shuffle;
};

TEST(Shuffle, KeepsTheOrderHoweverRowsAreStored) {
  for (const int64_t memory : {1 << 10, 1 << 18, 1 << 20, 1 << 30}) {
    std::mt19937 random(memory);
    const RuntimePtr runtime = RuntimeOf(memory);
    ShuffledNumbers numbers(runtime);
    for (int i = 0; i < 120; ++i) {
      const auto order = static_cast<int64_t>(random() % 40);
      numbers.Scatter(order, 1000, random() % 4 == 0 ? 20 : kBuckets, random);
    }
    numbers.shuffle.Drop(kBuckets - 1);
    Must(runtime->RunStage("", kBuckets - 1, [&](size_t bucket) {
      numbers.ExpectInOrder(static_cast<int64_t>(bucket));
      return Status::OK();
    }));
    EXPECT_EQ(numbers.shuffle.Buckets().size(), kBuckets - 1);
  }
}

TEST(Shuffle, JoinsTinyPiecesThatSpill) {
  const RuntimePtr runtime = RuntimeOf(16 << 20);
  while (runtime->memory->TryReserve(1024)) continue;
  std::mt19937 random(1);
  ShuffledNumbers numbers(runtime);
  for (int order = 0; order < 100; ++order) numbers.Scatter(order, 2000, kBuckets, random);
  for (int64_t bucket = 0; bucket < kBuckets; ++bucket) EXPECT_EQ(numbers.ExpectInOrder(bucket), 1);
}

TEST(Shuffle, GathersBatchesInRunsAndPutsLateOnesBetweenThem) {
  for (const bool is_late : {false, true}) {
    const RuntimePtr runtime = RuntimeOf(4 << 20);
    std::mt19937 random(1);
    ShuffledNumbers numbers(runtime);
    for (int i = 0; i < 60; ++i) {
      numbers.Scatter(is_late ? static_cast<int64_t>(random() % 60) : i, 8000, kBuckets, random);
    }
    for (int64_t bucket = 0; bucket < kBuckets; ++bucket) {
      const int64_t pieces = numbers.ExpectInOrder(bucket);
      if (!is_late) EXPECT_LT(pieces, 20);
    }
    const BatchPtr whole = Must(numbers.shuffle.ReadWhole(7));
    std::vector<BatchPtr> parts;
    const auto keep = [&](const BatchPtr& rows) {
      parts.push_back(rows);
      return Status::OK();
    };
    Must(numbers.shuffle.Read(7, keep, 300, 700));
    EXPECT_TRUE(Must(ConcatRows(whole->schema(), parts))->Equals(*whole->Slice(300, 400)));
  }
}

TEST(Shuffle, KeepsTheOrderOfThreadsThatShareRunsAndReadsWidenedBuckets) {
  constexpr int64_t kRows = 5000;
  constexpr int64_t kBatches = 100;
  const RuntimePtr runtime = RuntimeOf(4 << 20);
  const SchemaPtr schema = arrow::schema({arrow::field("n", arrow::int64())});
  Shuffle shuffle(runtime, schema);
  Must(runtime->RunStage("", kBatches, [&](size_t order) {
    std::vector<int64_t> numbers(kRows);
    std::iota(numbers.begin(), numbers.end(), static_cast<int64_t>(order) * kRows);
    std::vector<Shuffle::Bucket> places = numbers;
    for (Shuffle::Bucket& place : places) place %= kBuckets;
    return shuffle.Scatter(static_cast<int64_t>(order),
                           arrow::RecordBatch::Make(schema, kRows, {ToArray(std::move(numbers))}),
                           places);
  }));
  shuffle.Widen(4);
  shuffle.Drop(0);
  EXPECT_EQ(shuffle.Buckets().size(), (kBuckets / 4) - 1);
  for (const Shuffle::Bucket wide : shuffle.Buckets()) {
    std::vector<int64_t> expected;
    for (int64_t bucket = 4 * wide; bucket < 4 * (wide + 1); ++bucket) {
      for (int64_t n = bucket; n < kRows * kBatches; n += kBuckets) expected.push_back(n);
    }
    const BatchPtr rows = Must(shuffle.ReadWhole(wide));
    EXPECT_TRUE(std::ranges::equal(ValuesOf<int64_t>(*rows, 0), expected)) << wide;
    EXPECT_EQ(shuffle.SizeOf(wide).rows, std::ssize(expected));
  }
}

TEST(Shuffle, PacksALargeInputInMemory) {
  const RuntimePtr runtime = RuntimeOf(int64_t{2} << 30);
  const SchemaPtr schema = arrow::schema({arrow::field("n", arrow::int64())});
  Shuffle shuffle(runtime, schema);
  std::vector<int64_t> numbers(1 << 20);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = static_cast<int64_t>(i % 200);
  const BatchPtr rows = arrow::RecordBatch::Make(schema, 1 << 20, {ToArray(std::move(numbers))});
  for (int64_t bucket = 0; bucket < 12; ++bucket) Must(shuffle.Add(bucket, 0, rows));
  // Two fifths of the limit are for such rows, and these are 96 MiB.
  EXPECT_TRUE(runtime->memory->TryReserve((runtime->memory->limit() / 5 * 2) - (70 << 20)));
  EXPECT_TRUE(Must(shuffle.ReadWhole(11))->Equals(*rows));
}

TEST(Shuffle, NeverGivesPartOfABucketAfterAFailedRead) {
  arrow::StopSource stop;
  std::mt19937 random(1);
  ShuffledNumbers numbers(RuntimeOf(1024, stop.token()));
  numbers.Scatter(0, 2000, kBuckets, random);
  stop.RequestStop();
  EXPECT_FALSE(numbers.shuffle.ReadWhole(0).ok());
  stop.Reset();
  EXPECT_FALSE(numbers.shuffle.ReadWhole(0).ok());
}

}  // namespace
}  // namespace parka::test
