#include "ingest/sources/file_lineage.h"

#include <arrow/io/interfaces.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "ingest/digest.h"

namespace parka {
uint32_t IdentityOf(const ListedFile& file) {
  struct statx info{};
  if (!file.storage->is_file_system ||
      statx(AT_FDCWD, file.name.c_str(), 0, STATX_INO | STATX_BTIME, &info) != 0)
    return 0;
  // A new file often gets the inode of one that was just deleted.
  if ((info.stx_mask & STATX_BTIME) == 0) info.stx_btime = {};
  const std::string text = fmt::format("{} {} {}", uint64_t{info.stx_ino},
                                       int64_t{info.stx_btime.tv_sec}, info.stx_btime.tv_nsec);
  return static_cast<uint32_t>(Digest::Of(text).low) | 1U;
}

Result<std::optional<ReadStart>> FindReadStart(const ListedFile& file,
                                               std::vector<FileVersion> versions,
                                               const Runtime& runtime) {
  std::ranges::sort(versions, {}, &FileVersion::size);
  PARKA_ASSIGN(const auto stream, InputFileOf(file).OpenStream());
  // What HashContent gives for the bytes so far.
  constexpr int64_t kPartBytes = 16 << 20;
  XXH3_state_t state{};
  std::vector<uint64_t> parts;
  int64_t size = 0;
  std::optional<ReadStart> found;
  for (auto version = versions.begin(); version != versions.end() || found;) {
    if (version != versions.end() && version->size == size) {
      if (XXH3_64bits(parts.data(), parts.size() * sizeof(uint64_t)) == version->content)
        found = ReadStart{*version};
      ++version;
      continue;
    }
    PARKA_TRY(runtime.CheckStop());
    const int64_t room = kPartBytes - size % kPartBytes;
    const int64_t wanted = version == versions.end() ? 1 : version->size - size;
    const Result<BufferPtr> block = stream->Read(std::min<int64_t>({wanted, room, 256 << 10}));
    // Damage is reported when the rows are read.
    if (!block.ok() && !file.storage->changes_in_place && Is(block.status(), ErrorKind::kIo))
      return block.status();
    if (!block.ok()) break;
    if ((*block)->size() == 0 && found) found->is_whole = found->version.size == size;
    if ((*block)->size() == 0 || version == versions.end()) break;
    if (room == kPartBytes) {
      parts.emplace_back();
      XXH3_64bits_reset(&state);
    }
    XXH3_64bits_update(&state, (*block)->data(), (*block)->size());
    parts.back() = XXH3_64bits_digest(&state);
    size += (*block)->size();
  }
  return found;
}

}  // namespace parka
