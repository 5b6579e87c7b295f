// usage: stamp_bench TRIPS.avro NEW_TABLE
// Prints what a row costs to decode from Avro and to give its key, partition and meta columns.

#include <arrow/io/api.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <chrono>
#include <limits>

#include "engine/engine.h"
#include "format/avro/avro_container.h"
#include "write/row_preparer.h"
#include "write/stamper.h"

namespace parka {
namespace {

Status Run(const std::string& source, const std::string& table) {
  PARKA_ASSIGN(const auto file, arrow::io::ReadableFile::Open(source));
  PARKA_ASSIGN(const int64_t size, file->GetSize());
  PARKA_ASSIGN(const BufferPtr bytes, file->Read(size));
  const auto open = [&] {
    return ReadAvroContainer(std::make_shared<arrow::io::BufferReader>(bytes));
  };
  PARKA_ASSIGN(auto trips, open());

  const Options shape{.key = {"trip_id"}, .order_by = {"ts"}, .partition_by = {"day"}};
  PARKA_ASSIGN(const auto handle, Engine::OfProcess().Open(table, shape));
  PARKA_ASSIGN(const TableSchemaPtr schema, InferTableSchema(*trips->schema(), "trips"));
  PARKA_TRY(handle->Create(*schema));
  PARKA_ASSIGN(const TableState target, handle->Load());
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_ASSIGN(const WriteContextPtr context,
               WriteContext::Make({target, *snapshot, schema}, "20260301000000000"));
  PARKA_ASSIGN(const MergeRulePtr rule, MergeRule::Bind(target.merge, schema->arrow));
  PARKA_ASSIGN(const RowPreparer preparer,
               RowPreparer::Make(trips->schema(), rule, target.config().keys, false));

  int64_t rows = 0;
  double best_ns = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 15; ++run) {
    const auto began = std::chrono::steady_clock::now();
    PartitionIds partitions;
    Stamper stamper(*context, 0);
    PARKA_ASSIGN(trips, open());
    rows = 0;
    for (const Result<BatchPtr>& batch : *trips) {
      PARKA_TRY(batch.status());
      PARKA_ASSIGN(const BatchPtr keyed, preparer.Prepare(**batch, partitions));
      PARKA_ASSIGN(const BatchPtr stamped, stamper.StampRows(*keyed));
      rows += stamped->num_rows();
    }
    const std::chrono::duration<double, std::nano> ns = std::chrono::steady_clock::now() - began;
    best_ns = std::min(best_ns, ns.count());
  }
  fmt::println(R"({{"rows":{},"ns_per_row":{:.1f}}})", rows, best_ns / static_cast<double>(rows));
  return Status::OK();
}

}  // namespace
}  // namespace parka

// NOLINTNEXTLINE(bugprone-exception-escape)
int main(int argc, char** argv) {
  const arrow::Status status =
      argc == 3 ? parka::Run(argv[1], argv[2]) : parka::Usage("stamp_bench TRIPS.avro NEW_TABLE");
  if (!status.ok()) status.Warn();
  return status.ok() ? 0 : 1;
}
