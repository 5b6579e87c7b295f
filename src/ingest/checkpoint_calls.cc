// The API's calls that show and move checkpoints.

#include <ranges>

#include "engine/engine.h"
#include "ingest/checkpoint.h"
#include "parka/ingest.h"

namespace parka {
namespace {

template <typename T, typename Work>
Result<T> WithSources(const std::string& uri, const Options& options, const Work& work) {
  return GuardedResult([&]() -> Result<T> {
    PARKA_ASSIGN(const auto table, Engine::OfProcess().Open(uri, options));
    PARKA_ASSIGN(const TableState target, table->Load());
    PARKA_ASSIGN(const SnapshotPtr snapshot, Snapshot::Latest(target.meta));
    PARKA_ASSIGN(const StoredSources stored, StoredSources::Find(snapshot));
    return work(*table, stored);
  });
}

Checkpoint CheckpointOf(const SourceRecord& record) {
  return {record.position.text, record.instant, record.name};
}

}  // namespace

Result<std::vector<Checkpoint>> ListCheckpoints(const std::string& table, const Options& options) {
  return WithSources<std::vector<Checkpoint>>(table, options, [](auto&, auto& stored) {
    const auto all = stored.records() | std::views::transform(CheckpointOf);
    return std::vector(all.begin(), all.end());
  });
}

Result<std::optional<Checkpoint>> ReadCheckpoint(const std::string& table, const Options& options,
                                                 const std::string& source) {
  using Found = std::optional<Checkpoint>;
  return WithSources<Found>(table, options, [&](auto& handle, auto& stored) -> Result<Found> {
    if (stored.records().empty()) return std::nullopt;
    if (source.empty()) return CheckpointOf(stored.records()[stored.latest()]);
    PARKA_ASSIGN(const SourceRecord wanted, NameSource(source, *handle.storage()));
    const std::optional<size_t> number = stored.NumberOf(wanted);
    return number ? CheckpointOf(stored.records()[*number]) : Found();
  });
}

Result<Checkpoint> SetCheckpoint(const std::string& table, const std::string& position,
                                 const Options& options, const std::string& source) {
  if (Trim(position).empty()) return Usage("the position is empty");
  const auto set = [&](const TableHandle& handle,
                       const StoredSources& stored) -> Result<Checkpoint> {
    SourceRecord record;
    std::optional<size_t> number;
    if (!source.empty()) {
      PARKA_ASSIGN(record, NameSource(source, *handle.storage()));
      number = stored.NumberOf(record);
    } else if (stored.records().size() > 1) {
      return Usage("the table has {} sources; name one with --source", stored.records().size());
    } else if (!stored.records().empty()) {
      number = 0;
    }
    // Keeping the flags' values stops a job that still passes them from acting on them again.
    if (number) record = stored.records()[*number];
    record.position = {position, record.position.is_completion_time};
    const auto no_notes = [](const Snapshot&) { return StringMap(); };
    PARKA_ASSIGN(const auto write, stored.Advance(handle, number, record, {}, nullptr, no_notes));
    return Checkpoint{position, write.instant, record.name};
  };
  return WithSources<Checkpoint>(table, options, set);
}

}  // namespace parka
