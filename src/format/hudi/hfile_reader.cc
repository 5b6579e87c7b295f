#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>
#include <arrow/util/crc32.h>

#include <algorithm>

#include "base/big_endian.h"
#include "format/hudi/hfile.h"
#include "format/hudi/hfile_layout.h"

namespace parka {
namespace {

// After a fault it gives zeros and empty views.
struct HFileBytes {
  std::string_view rest;
  bool failed = false;

  std::string_view Take(uint64_t size) {
    failed |= size > rest.size();
    if (failed) return rest = {};
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }

  template <typename T>
  T Number() {
    const std::string_view bytes = Take(sizeof(T));
    return failed ? 0 : LoadBigEndian<T>(bytes.data());
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = Number<uint8_t>();
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view Delimited() { return Take(Varint()); }
};

struct ProtoField {
  uint64_t id = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

Result<std::vector<ProtoField>> ProtoFieldsOf(std::string_view message) {
  std::vector<ProtoField> fields;
  HFileBytes in{message};
  while (!in.rest.empty()) {
    const uint64_t tag = in.Varint();
    ProtoField& field = fields.emplace_back(tag >> 3);
    if ((tag & 7) == 0) {
      field.number = in.Varint();
    } else {
      in.failed |= (tag & 7) != 2;
      field.bytes = in.Delimited();
    }
  }
  if (in.failed) return Corrupt("the HFile's trailer or file info is damaged");
  return fields;
}

std::string_view BareKey(std::string_view stored, bool& failed) {
  HFileBytes in{stored};
  const std::string_view key = in.Take(in.Number<uint16_t>());
  failed |= in.failed;
  return key;
}

// The length is a Hadoop integer, but some releases of Hudi wrote a protobuf one.
std::string_view TakeRootKey(HFileBytes& in) {
  HFileBytes hadoop = in;
  uint64_t size = hadoop.Number<uint8_t>();
  if (size < 0x80) return in.Delimited();
  if (size == 0x8f || size == 0x8e) {
    size = size == 0x8f ? hadoop.Number<uint8_t>() : hadoop.Number<uint16_t>();
    const std::string_view stored = hadoop.Take(size);
    const size_t bare = BareKey(stored, hadoop.failed).size() + 2;
    if (!hadoop.failed && (size == bare || size == bare + hfile::kKeyTail.size())) {
      in = hadoop;
      return stored;
    }
  }
  return in.Delimited();
}

Result<std::vector<HFileIndexEntry>> ParseRootIndex(std::string_view payload, uint64_t count) {
  std::vector<HFileIndexEntry> entries;
  HFileBytes in{payload};
  while (entries.size() < count && !in.failed) {
    HFileIndexEntry& entry = entries.emplace_back();
    entry.offset = in.Number<int64_t>();
    entry.size = in.Number<int32_t>();
    entry.key = BareKey(TakeRootKey(in), in.failed);
  }
  if (in.failed) return Corrupt("the HFile's root index is damaged");
  return entries;
}

Status ParseLowerIndex(std::string_view payload, std::vector<HFileIndexEntry>& entries) {
  HFileBytes in{payload};
  const uint64_t count = in.Number<uint32_t>();
  HFileBytes offsets{in.Take(4 * (count + 1))};
  auto start = offsets.Number<uint32_t>();
  for (uint64_t i = 0; i < count && !in.failed; ++i) {
    const auto end = offsets.Number<uint32_t>();
    HFileBytes fields{in.Take(end - std::exchange(start, end))};
    HFileIndexEntry& entry = entries.emplace_back();
    entry.offset = fields.Number<int64_t>();
    entry.size = fields.Number<int32_t>();
    entry.key = BareKey(fields.rest, in.failed);
  }
  return in.failed ? Corrupt("an index block of the HFile is damaged") : Status::OK();
}

Result<StringMap> ParseFileInfo(std::string_view payload) {
  HFileBytes in{payload};
  const bool has_magic = in.Take(4) == "PBUF";
  PARKA_ASSIGN(const auto entries, ProtoFieldsOf(in.Delimited()));
  if (!has_magic || in.failed) return Corrupt("the HFile's file info is damaged");
  StringMap info;
  for (const ProtoField& entry : entries) {
    PARKA_ASSIGN(const auto pair, ProtoFieldsOf(entry.bytes));
    if (pair.size() == 2) info.emplace(pair[0].bytes, pair[1].bytes);
  }
  return info;
}

bool ChecksumsMatch(std::string_view checked, HFileBytes checksums, uint32_t span) {
  if (span == 0) return false;
  for (size_t at = 0; at < checked.size(); at += span) {
    const std::string_view part = checked.substr(at, span);
    if (checksums.Number<uint32_t>() != arrow::internal::crc32(0, part.data(), part.size())) {
      return false;
    }
  }
  return true;
}

}  // namespace

Result<HFileReaderPtr> HFileReader::Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                         int64_t offset, int64_t size) {
  auto reader = std::make_shared<HFileReader>();
  reader->file_ = std::move(file);
  reader->offset_ = offset;
  reader->size_ = size;
  PARKA_TRY(reader->LoadIndexes());
  return reader;
}

Status HFileReader::LoadIndexes() {
  const int64_t trailer_offset = size_ - hfile::kTrailerBytes;
  PARKA_ASSIGN(const BufferPtr trailer, Fetch(trailer_offset, hfile::kTrailerBytes));
  HFileBytes in{std::string_view(*trailer)};
  const bool is_version_3 = in.rest.ends_with(std::string_view("\0\0\3", 3));
  if (!is_version_3 || in.Take(8) != hfile::kTrailerMagic) {
    return Corrupt("it is no HFile of version 3");
  }
  PARKA_ASSIGN(const auto fields, ProtoFieldsOf(in.Delimited()));
  const auto field = [&](uint64_t id) {
    const auto found = std::ranges::find(fields, id, &ProtoField::id);
    return found == fields.end() ? 0 : found->number;
  };
  gzipped_ = field(hfile::kCodec) == hfile::kGzip;
  if (!gzipped_ && field(hfile::kCodec) != hfile::kUncompressed) {
    return Unsupported("HFile codec {} is not supported", field(hfile::kCodec));
  }
  entries_ = static_cast<int64_t>(std::min<uint64_t>(field(hfile::kKeyCount), INT32_MAX));

  const auto start = static_cast<int64_t>(std::min<uint64_t>(field(hfile::kIndexOffset), size_));
  PARKA_ASSIGN(BufferPtr rest, Fetch(start, trailer_offset - start));
  const auto next = [&](std::string_view magic) {
    int64_t stored = 0;
    Result<BufferPtr> payload = Unpack(rest, magic, &stored);
    rest = arrow::SliceBuffer(rest, stored);
    return payload;
  };
  PARKA_ASSIGN(const BufferPtr root, next(hfile::kRootIndexMagic));
  // The index of the meta blocks, which only Hudi reads.
  PARKA_TRY(next(hfile::kRootIndexMagic));
  PARKA_ASSIGN(const BufferPtr info, next(hfile::kInfoMagic));
  PARKA_ASSIGN(data_blocks_, ParseRootIndex(std::string_view(*root), field(hfile::kRootEntries)));
  PARKA_ASSIGN(info_, ParseFileInfo(std::string_view(*info)));
  for (uint64_t level = field(hfile::kIndexLevels); level > 1 && !data_blocks_.empty(); --level) {
    for (const HFileIndexEntry& entry : std::exchange(data_blocks_, {})) {
      PARKA_ASSIGN(BufferPtr block, Fetch(entry.offset, entry.size));
      PARKA_ASSIGN(block,
                   Unpack(block, level == 2 ? hfile::kLeafIndexMagic : hfile::kInnerIndexMagic));
      PARKA_TRY(ParseLowerIndex(std::string_view(*block), data_blocks_));
      if (level > 16 || std::ssize(data_blocks_) > size_ / hfile::kHeaderBytes) {
        return Corrupt("the HFile's index is larger than its data");
      }
    }
  }
  return Status::OK();
}

Result<BufferPtr> HFileReader::Fetch(int64_t offset, int64_t size) const {
  if (offset < 0 || size < 0 || offset > size_ - size) return Corrupt("the HFile is cut short");
  PARKA_ASSIGN(BufferPtr bytes, file_->ReadAt(offset_ + offset, size));
  if (bytes->size() != size) return Corrupt("the HFile is cut short");
  return bytes;
}

Result<BufferPtr> HFileReader::Unpack(const BufferPtr& bytes, std::string_view magic,
                                      int64_t* stored_size) const {
  constexpr int64_t kMaxDeflateRatio = 1100;
  const std::string_view all(*bytes);
  HFileBytes in{all};
  const bool has_magic = in.Take(8) == magic;
  const int64_t stored = hfile::kHeaderBytes + in.Number<uint32_t>();
  const int64_t plain_size = in.Number<uint32_t>();
  in.Take(8);
  const auto checksum_type = in.Number<int8_t>();
  const auto checksum_span = in.Number<uint32_t>();
  const int64_t checked = in.Number<uint32_t>();
  const int64_t packed_size = checked - hfile::kHeaderBytes;
  if (!has_magic || in.failed || stored > bytes->size() || checked > stored || packed_size < 0 ||
      (gzipped_ ? plain_size > packed_size * kMaxDeflateRatio : plain_size != packed_size) ||
      (checksum_type == hfile::kCrc32 &&
       !ChecksumsMatch(all.substr(0, checked), {all.substr(checked)}, checksum_span))) {
    return Corrupt("a block of the HFile is damaged");
  }
  if (stored_size != nullptr) *stored_size = stored;
  BufferPtr packed = arrow::SliceBuffer(bytes, hfile::kHeaderBytes, packed_size);
  if (!gzipped_) return packed;
  PARKA_ASSIGN(const auto codec, arrow::util::Codec::Create(arrow::Compression::GZIP));
  PARKA_ASSIGN(BufferPtr plain, arrow::AllocateBuffer(plain_size));
  const auto size =
      codec->Decompress(packed_size, packed->data(), plain_size, plain->mutable_data());
  if (size.ValueOr(-1) != plain_size) return Corrupt("a block of the HFile does not inflate");
  return plain;
}

Result<BufferPtr> HFileCursor::NextBlock() {
  constexpr int64_t kMaxAheadBytes = 1 << 20;
  const HFileIndexEntry& block = file_->data_blocks_[next_block_++];
  if (block.offset < 0 || block.offset > file_->size_ || block.size < 0) {
    return Corrupt("the HFile's index is damaged");
  }
  const int64_t held = ahead_ ? ahead_->size() : 0;
  if (!ahead_ || block.offset < ahead_offset_ || block.offset + block.size > ahead_offset_ + held) {
    const bool follows = block.offset <= ahead_offset_ + held;
    const int64_t wanted =
        std::min({follows ? 2 * held : 0, kMaxAheadBytes, file_->size_ - block.offset});
    PARKA_ASSIGN(ahead_, file_->Fetch(block.offset, std::max<int64_t>(block.size, wanted)));
    ahead_offset_ = block.offset;
  }
  return file_->Unpack(arrow::SliceBuffer(ahead_, block.offset - ahead_offset_, block.size),
                       hfile::kDataMagic);
}

Status HFileCursor::Next() {
  valid_ = false;
  while (rest_.empty()) {
    if (next_block_ == file_->data_blocks_.size()) return Status::OK();
    PARKA_ASSIGN(block_, NextBlock());
    rest_ = std::string_view(*block_);
  }
  HFileBytes in{rest_};
  const auto key_size = in.Number<uint32_t>();
  const auto value_size = in.Number<uint32_t>();
  const std::string_view stored_key = in.Take(key_size);
  key_ = BareKey(stored_key, in.failed);
  value_ = in.Take(value_size);
  in.Take(1);
  if (in.failed) return Corrupt("an entry of the HFile is damaged");
  rest_ = in.rest;
  valid_ = true;
  return Status::OK();
}

Status HFileCursor::Seek(std::string_view key) {
  if (valid_ && key_ >= key) return Status::OK();
  const auto& blocks = file_->data_blocks_;
  if (next_block_ < blocks.size() && blocks[next_block_].key <= key) {
    const auto after = std::ranges::upper_bound(blocks.begin() + static_cast<int64_t>(next_block_),
                                                blocks.end(), key, {}, &HFileIndexEntry::key);
    next_block_ = after - blocks.begin() - 1;
    rest_ = {};
  }
  PARKA_TRY(Next());
  while (valid_ && key_ < key) PARKA_TRY(Next());
  return Status::OK();
}

}  // namespace parka
