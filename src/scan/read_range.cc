#include "scan/read_range.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include "format/parquet/parquet_reader.h"
#include "scan/read_position.h"
#include "timeline/committed_schema.h"
#include "timeline/lost_commits.h"

namespace parka {
namespace {

Result<std::vector<Instant>> WritesSince(const Snapshot& snapshot, const std::string& since) {
  const bool by_completion = snapshot.meta().config().version.has_completion_times();
  const auto time_of = [&](const Instant& write) -> const std::string& {
    return by_completion ? write.completed : write.requested;
  };
  std::vector<Instant> writes = snapshot.writes();
  if (writes.empty() || since < time_of(writes.front())) {
    PARKA_ASSIGN(const auto* history, snapshot.History());
    std::ranges::copy_if(*history, std::back_inserter(writes), [&](const Instant& instant) {
      return instant.is_write() && snapshot.visibility().Sees(instant.requested) &&
             !snapshot.visibility().visible.contains(instant.requested);
    });
  }
  std::erase_if(writes, [&](const Instant& write) { return time_of(write) <= since; });
  std::ranges::sort(writes, {}, time_of);
  return writes;
}

}  // namespace

Result<ReadRange> ResolveReadRange(const MetaClientPtr& meta, const ReadOptions& options) {
  const bool is_range = !options.since.empty() || options.cdc;
  if (!options.as_of.empty() && is_range) {
    return Usage("--as-of goes with neither --since nor --cdc; end a range with --until");
  }
  if (!options.until.empty() && !is_range) return Usage("--until needs --since");
  const TableConfig& config = meta->config();
  const bool by_completion = config.version.has_completion_times();
  const TimeOrder order = by_completion ? TimeOrder::kCompleted : TimeOrder::kRequested;
  PARKA_ASSIGN(Timeline timeline, meta->LoadTimeline([&](const Timeline& listed) {
    if (options.as_of.empty()) std::ignore = meta->Commits(listed.CompletedWrites());
  }));
  SnapshotBound bound;
  if (!options.as_of.empty()) {
    PARKA_ASSIGN(bound.requested,
                 ResolveUserTime(*meta, timeline, options.as_of, TimeOrder::kRequested));
  }
  if (!options.until.empty()) {
    PARKA_ASSIGN((by_completion ? bound.completed : bound.requested),
                 ResolveUserTime(*meta, timeline, options.until, order));
  }
  PARKA_TRY(CheckNoCommitIsLost(*meta, timeline, std::max(bound.requested, bound.completed)));
  ReadRange range;
  PARKA_ASSIGN(range.snapshot, Snapshot::Load(meta, std::move(timeline), bound));
  if (const std::string end = options.as_of + options.until; !end.empty()) {
    PARKA_TRY(CheckTableHadBegun(*range.snapshot, end));
  }
  if (!is_range) return range;

  std::string since;
  if (!EqualsIgnoreCase(options.since, "earliest") &&
      options.since.find_first_not_of('0') != std::string::npos) {
    PARKA_ASSIGN(since, ResolveUserTime(*meta, range.snapshot->timeline(), options.since, order));
  }
  PARKA_TRY(CheckNotUndone(*range.snapshot, since, Trim(options.since) == since));
  PARKA_ASSIGN(range.writes, WritesSince(*range.snapshot, since));
  return range;
}

Result<TableSchemaPtr> SchemaForReading(const Snapshot& snapshot) {
  PARKA_ASSIGN(TableSchemaPtr schema, snapshot.Schema());
  if (schema) return schema;
  Storage& storage = snapshot.meta().storage();
  PARKA_ASSIGN(const std::vector<FileSlice> slices, snapshot.LatestSlices());
  const FileSlice* newest = nullptr;
  for (const FileSlice& slice : slices) {
    if (slice.base && (newest == nullptr || slice.base_instant > newest->base_instant)) {
      newest = &slice;
    }
  }
  if (newest == nullptr) return schema;
  const std::string path = newest->PathOf(*newest->base);
  PARKA_ASSIGN(auto file, storage.Open(path, newest->base->size));
  PARKA_ASSIGN(const auto reader, ParquetReader::Open(std::move(file), storage.PathOf(path)));
  const TableConfig& config = snapshot.meta().config();
  PARKA_ASSIGN(schema, InferTableSchema(*reader->schema(), config.name));
  return SchemaOfTable(config, schema->avro, nullptr);
}

}  // namespace parka
