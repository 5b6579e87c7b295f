#include "storage/store_waits.h"

#include <arrow/api.h>

#include <latch>
#include <numeric>
#include <vector>

#include "base/process_limits.h"
#include "scan/ordered_stream.h"
#include "support/check.h"

namespace parka::test {
namespace {

// The last part ends only if those before it, which outnumber the cores, leave it their turn.
TEST(StoreWaits, LeaveTheCoreToALaterPartOfAStream) {
  constexpr int kBatches = 3;
  const int count = AvailableResources().cores + 2;
  const RuntimePtr runtime =
      Must(MakeRuntime({.threads = count, .memory_bytes = int64_t{1} << 40}, SystemHost()));
  const SchemaPtr schema = arrow::schema({});
  std::latch last_has_ended(1);
  std::vector<StreamPart> parts;
  parts.reserve(count);
  for (int part = 0; part < count; ++part) {
    parts.push_back({[&, part](const BatchVisitor& emit) -> Result<std::vector<StreamPart>> {
      for (int batch = 1; batch <= kBatches; ++batch) {
        PARKA_TRY(emit(
            arrow::RecordBatch::Make(schema, (part * kBatches) + batch, arrow::ArrayVector())));
        if (part == count - 1) continue;
        const StoreWait wait;
        last_has_ended.wait();
      }
      if (part == count - 1) last_has_ended.count_down();
      return std::vector<StreamPart>();
    }});
  }
  std::vector<int64_t> sizes;
  for (const BatchPtr& batch : Must(MakeOrderedStream(runtime, schema, parts)->ToRecordBatches())) {
    sizes.push_back(batch->num_rows());
  }
  std::vector<int64_t> expected(static_cast<size_t>(count) * kBatches);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(sizes, expected);
}

}  // namespace
}  // namespace parka::test
