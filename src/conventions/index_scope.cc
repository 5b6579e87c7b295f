#include "conventions/index_scope.h"

#include <arrow/api.h>

#include "base/key_table.h"
#include "locate/buckets.h"
#include "locate/sharded_rows.h"
#include "merge/slice_reader.h"
#include "metadata/index_catalog.h"
#include "scan/read_range.h"

namespace parka {
namespace {

constexpr std::string_view kScopeAdvice =
    "the table does not say whether its keys are unique across partitions. Run `parka adopt` with "
    "the Spark job's options, or pass -c hoodie.index.type=SIMPLE, Hudi's default, for a row in "
    "each partition, or -c hoodie.index.type=GLOBAL_SIMPLE to move the row";

bool CanChangePartition(const KeySpec& keys) {
  return !keys.key_fields.empty() &&
         std::ranges::any_of(PartitionFieldNames(keys), [&](const std::string& field) {
           return std::ranges::count(keys.key_fields, field) == 0;
         });
}

Status FindUnsetIndexType(TableDraft& target) {
  if (target.Knows(kIndexTypeSetting)) return Status::OK();
  // Spark SQL keeps some writer settings among the table's properties.
  if (const std::string type = target.config().Get(kIndexTypeSetting); !type.empty()) {
    const auto parsed = Settings::Parse({{kIndexTypeSetting, type}}, nullptr);
    if (parsed.ok()) target.Assume(kIndexTypeSetting, ToUpper(type), "hoodie.properties names it");
    return Status::OK();
  }
  if (target.stored.record_index_by_parka ||
      !IndexCatalog::ListedIn(target.config()).Has(kRecordIndex)) {
    return Status::OK();
  }
  // Damaged definitions must not keep the table from being read or repaired.
  const auto catalog = IndexCatalog::Load(target.storage(), target.config());
  if (Is(catalog.status(), ErrorKind::kCorrupt)) return Status::OK();
  PARKA_TRY(catalog.status());
  const bool is_global = !catalog->has_partitioned_record_index();
  target.Assume(kIndexTypeSetting, is_global ? "RECORD_INDEX" : "RECORD_LEVEL_INDEX",
                is_global ? "the table has a global record index"
                          : "the table has a record index for each partition");
  return Status::OK();
}

}  // namespace

Status FindIndexType(TableDraft& target) {
  PARKA_TRY(FindUnsetIndexType(target));
  // Only a row that stayed in its partition has other values than its path.
  if (!target.Knows(kPathValuesSetting) && target.has_global_index() && !target.moves_rows() &&
      !target.config().version.is_open_to_hudi_0x()) {
    target.Assume(kPathValuesSetting, "true",
                  "rows stay in their partition, and Hudi 1.x reads them so");
    target.Rebind(target.config());
  }
  return Status::OK();
}

Status WeighIndexScope(TableDraft& target, const Snapshot& snapshot) {
  if (!CanChangePartition(target.config().keys)) return Status::OK();
  if (!target.Knows(kIndexTypeSetting)) {
    PARKA_ASSIGN(const bool bucketed, IsBucketed(snapshot, target.settings));
    if (!bucketed) target.partition_doubt = kScopeAdvice;
  } else if (target.evidence.contains(kIndexTypeSetting) && target.has_global_index() &&
             !target.moves_rows() && !target.settings.Has(kMovesIndexedRows)) {
    target.partition_doubt = fmt::format(
        "the table's record index does not tell whether such a row moves. Run `parka adopt` with "
        "the Spark job's options, or pass -c {0}=false, Hudi's default, to leave it in its "
        "partition, or -c {0}=true to move it",
        kMovesIndexedRows);
  }
  return Status::OK();
}

Result<std::string> FindKeyInTwoPartitions(const MergeSpec& merge, const Snapshot& snapshot) {
  const TableConfig& config = snapshot.meta().config();
  PARKA_ASSIGN(const TableSchemaPtr schema, SchemaForReading(snapshot));
  if (!schema || !CanChangePartition(config.keys)) return "";
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot.LatestSlices());
  PARKA_ASSIGN(const auto context,
               SliceContext::Make(snapshot, schema, merge, SliceContext::KeyColumns(config)));
  const RuntimePtr& runtime = context->runtime();
  // Each key with the number of its slice, which stands in the place of a partition's.
  Shuffle keys(runtime, KeyedRowSchema(arrow::Schema({})));
  PARKA_TRY(runtime->RunStage("reading keys", slices.size(), [&](size_t i) {
    PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context, slices[i]));
    return reader->ReadAll([&](const BatchPtr& rows) {
      PARKA_ASSIGN(const ArrayPtr stored, context->KeysOf(*rows));
      const ArrayPtr slice = ToArray(std::vector(rows->num_rows(), static_cast<int32_t>(i)));
      return keys.Add(i, 0,
                      arrow::RecordBatch::Make(keys.schema(), rows->num_rows(), {stored, slice}));
    });
  }));
  PARKA_ASSIGN(const auto sharded, ShardedRows::Make(runtime, keys, /*scoped=*/false));
  for (const Shuffle::Bucket shard : sharded.rows->Buckets()) {
    PARKA_ASSIGN(const BatchPtr rows, sharded.rows->ReadWhole(shard));
    const arrow::StringArray& stored = StringsOf(*rows, 0);
    const auto slice_of_row = ValuesOf<int32_t>(*rows, 1);
    const KeyTable table(stored, {});
    std::vector<const std::string*> first_partition(table.size());
    for (int64_t row = 0; row < rows->num_rows(); ++row) {
      const std::string& partition = slices[slice_of_row[row]].group.partition;
      const std::string*& first = first_partition[table.id_of_row()[row]];
      if (first == nullptr) first = &partition;
      if (*first == partition) continue;
      return fmt::format("key {} is stored in partitions {} and {}", stored.GetView(row), *first,
                         partition);
    }
  }
  return "";
}

Result<bool> SettleIndexScope(TableDraft& target, const Status& refusal) {
  // The refusal may come from another process, which passes on no more than its text.
  if (target.partition_doubt != kScopeAdvice ||
      refusal.message().find(kScopeAdvice) == std::string::npos) {
    return false;
  }
  PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
  PARKA_ASSIGN(const std::string found, FindKeyInTwoPartitions(target.merge, *snapshot));
  if (found.empty()) return false;
  target.Learn(kIndexTypeSetting, "SIMPLE", found);
  target.partition_doubt.clear();
  return true;
}

}  // namespace parka
