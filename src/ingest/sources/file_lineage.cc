#include "ingest/sources/file_lineage.h"

#include <arrow/io/interfaces.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "ingest/digest.h"

namespace parka {
namespace {

// What HashContent gives for the decompressed bytes so far.
class PlainHash {
 public:
  PlainHash(const ListedFile& file, const Runtime& runtime) : file_(file), runtime_(runtime) {}

  /// False if the file ends, or is damaged, before it has that size.
  Result<bool> ReadUpTo(int64_t size) {
    constexpr int64_t kPartBytes = 16 << 20;
    if (!stream_) PARKA_TRY(InputFileOf(file_).OpenStream().Value(&stream_));
    while (size_ < size) {
      PARKA_TRY(runtime_.CheckStop());
      const int64_t room = kPartBytes - size_ % kPartBytes;
      const auto block = stream_->Read(std::min<int64_t>({size - size_, room, 256 << 10}));
      if (!block.ok() && !file_.storage->changes_in_place && Is(block.status(), ErrorKind::kIo))
        return block.status();
      // Damage is reported when the rows are read.
      is_damaged_ = !block.ok();
      if (is_damaged_ || (*block)->size() == 0) return false;
      if (room == kPartBytes) {
        parts_.emplace_back();
        XXH3_64bits_reset(&state_);
      }
      XXH3_64bits_update(&state_, (*block)->data(), (*block)->size());
      parts_.back() = XXH3_64bits_digest(&state_);
      size_ += (*block)->size();
    }
    return true;
  }

  bool is_damaged() const { return is_damaged_; }
  PlainText text() const {
    return {XXH3_64bits(parts_.data(), parts_.size() * sizeof(uint64_t)), size_};
  }

 private:
  XXH3_state_t state_{};
  const ListedFile& file_;
  const Runtime& runtime_;
  std::shared_ptr<arrow::io::InputStream> stream_;
  std::vector<uint64_t> parts_;
  int64_t size_ = 0;
  bool is_damaged_ = false;
};

}  // namespace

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
  PlainHash hash(file, runtime);
  std::optional<ReadStart> found;
  bool has_more = true;
  for (const FileVersion& version : versions) {
    PARKA_ASSIGN(has_more, hash.ReadUpTo(version.size));
    if (!has_more) break;
    if (hash.text().content == version.content) found = ReadStart{version};
  }
  if (!found) return found;
  if (has_more) PARKA_TRY(hash.ReadUpTo(found->version.size + 1));
  found->is_whole = !hash.is_damaged() && hash.text().size == found->version.size;
  return found;
}

Result<PlainText> PlainTextOf(const ListedFile& file, int64_t limit, const Runtime& runtime) {
  PlainHash hash(file, runtime);
  PARKA_TRY(hash.ReadUpTo(limit));
  return hash.is_damaged() ? PlainText() : hash.text();
}

}  // namespace parka
