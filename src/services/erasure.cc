#include "services/erasure.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "merge/slice_reader.h"
#include "services/cleaning.h"
#include "services/erasure_search.h"
#include "services/erasure_traces.h"
#include "services/slice_replacement.h"
#include "services/table_stats.h"
#include "timeline/committed_schema.h"
#include "timeline/history.h"

namespace parka {
namespace {

// Empty. Once the matching rows are gone, only this tells that older versions of them may be left.
constexpr const char* kErasingPath = ".hoodie/.aux/.erasing";
constexpr const char* kEraseOperation = "DELETE";

// Every row is decoded and encoded anew, so that no dictionary, bound or filter is carried over.
Result<WriteStat> RewriteWithout(const WriteContext& context, const NextBaseFile& file,
                                 const ErasedRows& test) {
  PARKA_ASSIGN(const SliceReaderPtr reader, SliceReader::Open(context.slices, file.slice));
  PARKA_ASSIGN(const auto writer, BaseFileWriter::Create(context, file.slice.group.partition,
                                                         file.name, reader->rows()));
  int64_t deletes = 0;
  PARKA_TRY(reader->ReadAll([&](const BatchPtr& rows) {
    BatchPtr tested = rows;
    // It is the same throughout a file, and so is not carried.
    if (const std::string name(kMetaColumnNames[kPartitionPath]);
        std::ranges::count(test.columns, name) > 0) {
      PARKA_ASSIGN(const ArrayPtr values,
                   RepeatString(file.slice.group.partition, rows->num_rows()));
      PARKA_ASSIGN(tested, tested->AddColumn(0, name, values));
    }
    PARKA_ASSIGN(const std::vector<int32_t> erased, test.find(*tested));
    if (erased.empty()) return writer->Append(rows);
    deletes += std::ssize(erased);
    std::vector<int32_t> all(rows->num_rows());
    std::iota(all.begin(), all.end(), 0);
    std::vector<int32_t> kept;
    std::ranges::set_difference(all, erased, std::back_inserter(kept));
    if (kept.empty()) return Status::OK();
    PARKA_ASSIGN(const BatchPtr others, TakeRows(*rows, kept));
    return writer->Append(others);
  }));
  PARKA_ASSIGN(WriteStat stat, file.Finish(*writer));
  stat.deletes = deletes;
  return stat;
}

// It logs no change data, which would hold the rows.
Result<CommitMetadata> WriteWithout(const TableState& target, const Snapshot& snapshot,
                                    const ErasureFindings& found, Transaction& transaction) {
  const std::string& instant = transaction.instant().requested;
  PARKA_ASSIGN(const auto context, WriteContext::Make({target, snapshot, found.schema}, instant));
  std::vector<NextBaseFile> files;
  std::vector<Marker> markers;
  markers.reserve(found.to_rewrite.size());
  for (const FileSlice& slice : found.to_rewrite) {
    markers.push_back(files.emplace_back(slice, instant, std::ssize(files)).marker());
  }
  PARKA_TRY(StartReplacing(transaction, kEraseOperation, found.to_rewrite));
  PARKA_TRY(transaction.markers().Announce(markers));
  CommitMetadata metadata{.operation = kEraseOperation, .extra = {{kOwnOperationKey, "erase"}}};
  PARKA_ASSIGN(metadata.stats, (RunEach<WriteStat, NextBaseFile>(
                                   target.runtime(), "erasing", files, [&](const auto& file) {
                                     return RewriteWithout(*context, file, found.test);
                                   })));
  int64_t deletes = 0;
  for (const WriteStat& stat : metadata.stats) deletes += stat.deletes;
  if (deletes != found.rows) return InternalError("the erased rows are not those that were found");
  if (deletes > 0) metadata.extra[kErasedKey] = "true";
  RecordSchema(found.schema, instant, metadata);
  return metadata;
}

Result<EraseResult> CostOfErasing(const Snapshot& snapshot, const ErasureFindings& found,
                                  bool drops_history) {
  EraseResult result{.rows = found.rows,
                     .files_holding = std::ssize(found.holding),
                     .files_written = std::ssize(found.to_rewrite),
                     .savepoints = found.savepoints};
  if (!drops_history) return result;
  PARKA_ASSIGN(const PartitionListing listing, snapshot.ListAll());
  PARKA_ASSIGN(std::vector<FileSlice> live, snapshot.LatestSlices(listing));
  std::set<FileGroupId> rewritten;
  for (const FileSlice& slice : found.to_rewrite) rewritten.insert(slice.group);
  std::erase_if(live, [&](const FileSlice& slice) { return rewritten.contains(slice.group); });
  PARKA_ASSIGN(const auto history, FilesOfHistory(snapshot, listing, live));
  result.files_deleted = std::ssize(PathsOf(history.first));
  result.bytes_deleted = history.second;

  PARKA_ASSIGN(const std::string earliest, EarliestReadableTime(snapshot));
  PARKA_ASSIGN(const auto* archived, snapshot.History());
  std::set<std::string> lost;
  for (const std::vector<Instant>* instants : {archived, &snapshot.writes()}) {
    for (const Instant& write : *instants) {
      if (write.is_write() && write.requested >= earliest) lost.insert(write.requested);
    }
  }
  if (rewritten.empty() && !lost.empty()) lost.erase(std::prev(lost.end()));
  for (const Instant& kept : snapshot.timeline().Of(Action::kSavepoint)) {
    if (std::ranges::count(found.savepoints, kept.requested) == 0) lost.erase(kept.requested);
  }
  result.commits_lost = {lost.begin(), lost.end()};
  return result;
}

Status RefuseSavepoints(const TableState& target, const std::vector<std::string>& savepoints) {
  if (savepoints.empty()) return Status::OK();
  return Invalid(
      "the rows are kept by savepoint {}; release it with `parka savepoint {} {} --release`",
      fmt::join(savepoints, " and "), target.storage().root(), savepoints[0]);
}

// Readers learn from the clean that the past is gone. No running read holds it back.
Status DeleteHistory(const TableState& target, const std::vector<Instant>& savepoints,
                     EraseResult& result) {
  PARKA_ASSIGN(LockPtr locked, LockWithoutPlans(target, /*waits_for_writes=*/true));
  for (const Instant& savepoint : locked->timeline().Of(Action::kSavepoint)) {
    if (std::ranges::count(savepoints, savepoint) > 0) continue;
    return Conflict("savepoint {} was made during the erase; run it again", savepoint.requested);
  }
  PARKA_ASSIGN(const SnapshotPtr snapshot, locked->TakeSnapshot());
  PARKA_ASSIGN(const PartitionListing listing, snapshot->ListAll());
  PARKA_ASSIGN(const std::vector<FileSlice> live, snapshot->LatestSlices(listing));
  PARKA_ASSIGN(auto history, FilesOfHistory(*snapshot, listing, live));
  result.bytes_deleted = history.second;
  result.files_deleted = std::ssize(PathsOf(history.first));
  if (history.first.empty()) return Status::OK();
  CleanPlan plan{.policy = "KEEP_LATEST_COMMITS",
                 .files = std::move(history.first),
                 .extra = {{kErasedKey, "true"}}};
  if (!snapshot->writes().empty()) {
    plan.last_commit = plan.earliest_retained = snapshot->writes().back().requested;
    plan.retained_action = CompletedAction(snapshot->writes().back().action);
  }
  return CleanByPlan(std::move(locked), std::move(plan));
}

}  // namespace

Result<bool> IsEraseUnfinished(Storage& storage) {
  PARKA_ASSIGN(const auto mark, storage.Stat(kErasingPath));
  return mark.has_value();
}

Result<EraseResult> EraseRows(const TableState& target, const ErasedRowsBinder& rows,
                              bool dry_run) {
  Storage& storage = target.storage();
  PARKA_ASSIGN(bool drops_history, IsEraseUnfinished(storage));
  EraseResult result;
  std::vector<Instant> savepoints;
  const auto search = [&](const Snapshot& snapshot) -> Result<ErasureFindings> {
    PARKA_ASSIGN(ErasureFindings found, SearchForErasure(target, snapshot, rows));
    if (std::ranges::count(found.test.columns, kMetaColumnNames[kFileName]) > 0) {
      return Invalid("{} changes when a file is rewritten; name the rows by their values",
                     kMetaColumnNames[kFileName]);
    }
    drops_history |= !found.holding.empty();
    savepoints = snapshot.timeline().Of(Action::kSavepoint);
    PARKA_ASSIGN(result, CostOfErasing(snapshot, found, drops_history));
    return found;
  };
  if (dry_run) {
    PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
    PARKA_TRY(CheckWritable(*snapshot));
    PARKA_TRY(search(*snapshot));
    return result;
  }
  const auto write = [&](const SnapshotPtr& snapshot,
                         Transaction& transaction) -> Result<CommitMetadata> {
    PARKA_ASSIGN(const ErasureFindings found, search(*snapshot));
    PARKA_TRY(RefuseSavepoints(target, found.savepoints));
    if (drops_history) PARKA_TRY(storage.Put(kErasingPath, "", Durability::kSynced));
    if (found.to_rewrite.empty()) return CommitMetadata();
    return WriteWithout(target, *snapshot, found, transaction);
  };
  PARKA_ASSIGN(const WriteResult committed, CommitNewSlices(target, write));
  result.instant = committed.instant;
  const auto finish = [&] {
    if (drops_history) PARKA_TRY(DeleteHistory(target, savepoints, result));
    PARKA_ASSIGN(const LockPtr locked, LockWithoutPlans(target, /*waits_for_writes=*/true));
    PARKA_TRY(RemoveTraces(*locked));
    // Without one of its own, the mark is that of an erase which has begun since.
    return drops_history ? storage.Delete(kErasingPath, Durability::kSynced) : Status::OK();
  };
  PARKA_TRY(Annotate(finish(), "the erase is unfinished, so run it again"));
  return result;
}

Result<std::vector<std::string>> ErrorTablesOf(const Snapshot& snapshot) {
  std::set<std::string> tables;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    tables.insert(Lookup(commit->extra, kErrorTableKey));
  }
  Status decoded;
  PARKA_TRY(VisitHistory(snapshot.meta().storage(), snapshot.meta().config(), "", "~",
                         [&](const Instant& instant, std::string_view content) {
                           if (!instant.is_write() || content.find(kErrorTableKey) == content.npos)
                             return;
                           CommitMetadata commit;
                           decoded &= DecodeCommitMetadata(content).Value(&commit);
                           tables.insert(Lookup(commit.extra, kErrorTableKey));
                         }));
  PARKA_TRY(decoded);
  tables.erase("");
  return std::vector(tables.begin(), tables.end());
}

}  // namespace parka
