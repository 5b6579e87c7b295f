#include "format/parquet/held_ranges.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "storage/range_file.h"

namespace parka {
namespace {

class HeldFile final : public RangeFile {
 public:
  HeldFile(FilePtr file, int64_t size, std::map<int64_t, BufferPtr> held)
      : RangeFile("the file", size), file_(std::move(file)), held_(std::move(held)) {}

  using RangeFile::ReadAt;
  Result<BufferPtr> ReadAt(int64_t offset, int64_t length, bool allow_short) override {
    if (BufferPtr bytes = Find({offset, length})) return bytes;
    return file_->ReadAt(offset, length, allow_short);
  }

  Status WillNeed(const std::vector<arrow::io::ReadRange>& ranges) override {
    std::vector<arrow::io::ReadRange> absent = ranges;
    std::erase_if(absent, [&](const auto& range) { return Find({range.offset, range.length}); });
    return absent.empty() ? Status::OK() : file_->WillNeed(absent);
  }

 private:
  Status ReadRange(int64_t offset, int64_t length, uint8_t* out) override {
    PARKA_ASSIGN(const BufferPtr bytes, ReadAt(offset, length, /*allow_short=*/false));
    std::memcpy(out, bytes->data(), length);
    return Status::OK();
  }

  BufferPtr Find(ByteRange range) const {
    const auto after = held_.upper_bound(range.offset);
    if (after == held_.begin() || range.size < 0) return nullptr;
    const auto& [offset, bytes] = *std::prev(after);
    if (range.size > bytes->size() - (range.offset - offset)) return nullptr;
    return arrow::SliceBuffer(bytes, range.offset - offset, range.size);
  }

  const FilePtr file_;
  const std::map<int64_t, BufferPtr> held_;
};

Status CheckWithin(int64_t file_size, ByteRange range) {
  const bool fits = range.offset >= 0 && range.size >= 0 && range.size <= file_size - range.offset;
  return fits ? Status::OK() : Corrupt("a column lies outside the file");
}

}  // namespace

Result<BufferPtr> ReadWholeRange(arrow::io::RandomAccessFile& file, ByteRange range) {
  PARKA_ASSIGN(const int64_t file_size, file.GetSize());
  PARKA_TRY(CheckWithin(file_size, range));
  PARKA_ASSIGN(BufferPtr bytes, file.ReadAt(range.offset, range.size));
  if (bytes->size() != range.size) return Corrupt("it ends early");
  return bytes;
}

Result<FilePtr> HoldRanges(FilePtr file, std::vector<ByteRange> ranges, int64_t max_hole) {
  PARKA_ASSIGN(const int64_t file_size, file->GetSize());
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  std::vector<arrow::io::ReadRange> joined;
  for (const ByteRange& range : ranges) {
    PARKA_TRY(CheckWithin(file_size, range));
    if (joined.empty() || range.offset - joined.back().offset - joined.back().length > max_hole) {
      joined.push_back({range.offset, 0});
    }
    arrow::io::ReadRange& last = joined.back();
    last.length = std::max(last.length, range.offset + range.size - last.offset);
  }
  if (joined.size() > 1) PARKA_TRY(file->WillNeed(joined));
  std::map<int64_t, BufferPtr> held;
  for (const auto& [offset, length] : joined) {
    PARKA_ASSIGN(held[offset], ReadWholeRange(*file, {offset, length}));
  }
  return std::make_shared<HeldFile>(std::move(file), file_size, std::move(held));
}

}  // namespace parka
