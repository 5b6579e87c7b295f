#include "merge/log_selection.h"

#include <arrow/io/memory.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/text.h"
#include "storage/parallel_io.h"

namespace parka {
namespace {

struct InstantBlocks {
  std::string instant;
  std::vector<SelectedBlock> blocks;
};

bool IsCommitted(const DataFile& file, const LogBlock& block) {
  return std::ranges::any_of(file.committed, [&](const ByteRange& range) {
    return block.offset < range.offset + range.size && range.offset < block.offset + block.size;
  });
}

// A log compaction's blocks take the place of the last instant that they stand for.
std::vector<SelectedBlock> ApplyLogCompactions(std::vector<InstantBlocks> instants) {
  std::map<std::string, size_t> stand_in;
  for (size_t i = instants.size(); i-- > 0;) {
    const auto outer = stand_in.find(instants[i].instant);
    const size_t outermost = outer == stand_in.end() ? i : outer->second;
    for (const std::string& replaced :
         SplitList(instants[i].blocks[0].block.header(LogHeader::kCompactedBlockTimes))) {
      stand_in.emplace(replaced, outermost);
    }
  }
  std::vector<size_t> place(instants.size());
  std::iota(place.begin(), place.end(), 0);
  for (size_t i = 0; i < instants.size(); ++i) {
    const auto found = stand_in.find(instants[i].instant);
    if (found == stand_in.end()) continue;
    const bool original =
        instants[i].blocks[0].block.header(LogHeader::kCompactedBlockTimes).empty();
    if (original) place[found->second] = i;
  }
  std::map<size_t, InstantBlocks*> ordered;
  for (size_t i = 0; i < instants.size(); ++i) {
    if (!stand_in.contains(instants[i].instant)) ordered[place[i]] = &instants[i];
  }
  std::vector<SelectedBlock> blocks;
  for (const auto& [at, instant] : ordered) {
    std::ranges::move(instant->blocks, std::back_inserter(blocks));
  }
  return blocks;
}

// Hudi skips a torn block even when it was committed, which loses its rows silently.
Status CheckWhole(const DataFile& file, const LogBlock& block, const Visibility& visibility) {
  const std::string_view instant = block.header(LogHeader::kInstantTime);
  const bool known = visibility.visible.contains(instant) || visibility.hidden.contains(instant);
  if (IsCommitted(file, block) && (block.type == LogBlockType::kTorn || instant.empty() ||
                                   (!known && !visibility.Sees(instant)))) {
    return Corrupt("the committed block at byte {} is damaged", block.offset);
  }
  return Status::OK();
}

// A source for each log. One that is missing is left to the scan, which knows whether it may be.
Result<std::vector<std::shared_ptr<LogSource>>> FetchLogs(Storage& storage, const FileSlice& slice,
                                                          int64_t cache_bytes,
                                                          const Runtime* runtime) {
  constexpr int64_t kSmallLogBytes = 256 << 10;
  const bool is_remote = storage.traits().has_slow_requests;
  std::vector<std::shared_ptr<LogSource>> sources;
  std::vector<LogSource*> fetched;
  for (const DataFile& log : slice.logs) {
    sources.push_back(std::make_shared<LogSource>(LogSource{slice.PathOf(log), log.size}));
    if (log.size <= 0 || log.size > cache_bytes || (!is_remote && log.size > kSmallLogBytes)) {
      continue;
    }
    cache_bytes -= log.size;
    fetched.push_back(sources.back().get());
  }
  const auto fetch = [&](size_t i) {
    LogSource& source = *fetched[i];
    const auto file = source.Open(storage);
    const Status status =
        file.ok() ? (*file)->ReadAt(0, source.size).Value(&source.content) : file.status();
    return Is(status, ErrorKind::kNotFound) ? Status::OK()
                                            : InFile(status, storage.PathOf(source.path));
  };
  if (is_remote && runtime != nullptr) {
    PARKA_TRY(ForEachRequest(storage, *runtime, fetched.size(), fetch));
  } else {
    for (size_t i = 0; i < fetched.size(); ++i) PARKA_TRY(fetch(i));
  }
  return sources;
}

}  // namespace

Result<std::shared_ptr<arrow::io::RandomAccessFile>> LogSource::Open(Storage& storage) const {
  if (content) return std::make_shared<arrow::io::BufferReader>(content);
  return storage.Open(path, size);
}

Result<std::vector<SelectedBlock>> SelectLogBlocks(Storage& storage, const FileSlice& slice,
                                                   const Visibility& visibility,
                                                   int64_t cache_bytes, const Runtime* runtime) {
  PARKA_ASSIGN(const auto sources, FetchLogs(storage, slice, cache_bytes, runtime));
  std::vector<InstantBlocks> instants;
  std::set<std::string> met;
  const auto scan = [&](const DataFile& log, const std::shared_ptr<LogSource>& source) {
    for (const ByteRange& range : log.committed) {
      if (range.offset + range.size > log.size) {
        return Corrupt("it has {} of the {} bytes that were committed", log.size,
                       range.offset + range.size);
      }
    }
    PARKA_ASSIGN(const auto file, source->Open(storage));
    PARKA_ASSIGN(std::vector<LogBlock> blocks, ScanLogFile(*file));
    for (LogBlock& block : blocks) {
      PARKA_TRY(CheckWhole(log, block, visibility));
      if (block.type == LogBlockType::kCommand) {
        // Rollback is the only command. It cancels the target's earlier blocks in any log of the
        // slice.
        const std::string_view target = block.header(LogHeader::kTargetInstantTime);
        std::erase_if(instants, [&](const InstantBlocks& seen) { return seen.instant == target; });
        continue;
      }
      const std::string instant(block.header(LogHeader::kInstantTime));
      // On version 6 a log's name does not tell its writer, so each block is judged by its own.
      if (instant.empty() || !visibility.Sees(instant) || block.type == LogBlockType::kCdcData) {
        continue;
      }
      // An active commit tells which bytes count. For an archived one, all of them must be whole.
      if (block.type == LogBlockType::kTorn && visibility.visible.contains(instant)) continue;
      // Hudi applies blocks instant by instant, in the order in which those first appear.
      auto seen = met.insert(instant).second
                      ? instants.end()
                      : std::ranges::find(instants, instant, &InstantBlocks::instant);
      if (seen == instants.end()) seen = instants.insert(seen, {instant});
      seen->blocks.push_back({source, std::move(block)});
    }
    return Status::OK();
  };
  for (size_t i = 0; i < sources.size(); ++i) {
    const DataFile& log = slice.logs[i];
    const Status status = scan(log, sources[i]);
    if (status.ok()) continue;
    // On version 6 the slice also lists the logs of pending writes, which a rollback may delete.
    const bool rolled_back = Is(status, ErrorKind::kNotFound) && log.may_be_pending;
    if (!rolled_back) PARKA_TRY(InFile(status, storage.PathOf(slice.PathOf(log))));
  }
  std::vector<SelectedBlock> blocks = ApplyLogCompactions(std::move(instants));
  for (const auto& [source, block] : blocks) {
    if (block.type == LogBlockType::kTorn) {
      return InFile(Corrupt("the committed block at byte {} is damaged", block.offset),
                    storage.PathOf(source->path));
    }
  }
  return blocks;
}

}  // namespace parka
