#include "format/avro/avro_blocks.h"

#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>
#include <arrow/util/crc32.h>
#include <lzma.h>

#include <algorithm>

#include "base/big_endian.h"
#include "format/avro/avro_binary.h"

namespace parka {
namespace {

constexpr int64_t kAvroReadBytes = 64 << 10;
constexpr std::string_view kAvroMagic = "Obj\x01";
// Markers serve to split a file between blocks, so a file of one block needs no random one.
constexpr std::string_view kAvroSync = "parka.avro.sync.";

const uint8_t* UnsignedBytes(std::string_view bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

Status BlockTooLarge() {
  return Unsupported("an Avro block holds over {} once uncompressed",
                     FormatBytes(AvroBlockReader::kMaxInflatedBytes));
}

Result<std::string> InflateSnappyBlock(std::string_view bytes) {
  constexpr size_t kBestRatio = 32;
  if (bytes.size() < 5) return Corrupt("it is too short");
  const auto checksum = LoadBigEndian<uint32_t>(bytes.data() + bytes.size() - 4);
  bytes.remove_suffix(4);
  uint64_t size = 0;
  for (size_t i = 0; i < std::min<size_t>(5, bytes.size()); ++i) {
    size |= static_cast<uint64_t>(bytes[i] & 0x7F) << (7 * i);
    if ((bytes[i] & 0x80) == 0) break;
  }
  if (size > kBestRatio * bytes.size()) return Corrupt("its length is impossible");
  if (size > AvroBlockReader::kMaxInflatedBytes) return BlockTooLarge();
  std::string out(size, '\0');
  PARKA_ASSIGN(const auto codec, arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  PARKA_TRY(codec->Decompress(std::ssize(bytes), UnsignedBytes(bytes), std::ssize(out),
                              reinterpret_cast<uint8_t*>(out.data())));
  if (arrow::internal::crc32(0, out.data(), out.size()) != checksum) {
    return Corrupt("its checksum is wrong");
  }
  return out;
}

Result<std::string> InflateXzBlock(std::string_view bytes) {
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> end(&stream, lzma_end);
  lzma_ret result = lzma_stream_decoder(&stream, AvroBlockReader::kMaxInflatedBytes, 0);
  stream.next_in = UnsignedBytes(bytes);
  stream.avail_in = bytes.size();
  std::string out;
  while (result == LZMA_OK) {
    const size_t size = stream.total_out;
    if (size > AvroBlockReader::kMaxInflatedBytes) return BlockTooLarge();
    out.resize(size + std::clamp<size_t>(size, 16 << 10, 1 << 20));
    stream.next_out = reinterpret_cast<uint8_t*>(out.data()) + size;
    stream.avail_out = out.size() - size;
    result = lzma_code(&stream, LZMA_FINISH);
  }
  if (result != LZMA_STREAM_END) return Corrupt("it is damaged, or ends early");
  out.resize(stream.total_out);
  return out;
}

Result<std::string> InflateStreamBlock(std::string_view codec_name, std::string_view bytes) {
  if (codec_name == "xz") return InflateXzBlock(bytes);
  using arrow::util::Codec;
  arrow::util::GZipCodecOptions raw;
  raw.gzip_format = arrow::util::GZipFormat::DEFLATE;
  PARKA_ASSIGN(const auto codec, codec_name == "deflate"
                                     ? Codec::Create(arrow::Compression::GZIP, raw)
                                 : codec_name == "bzip2" ? Codec::Create(arrow::Compression::BZ2)
                                                         : Codec::Create(arrow::Compression::ZSTD));
  PARKA_ASSIGN(const auto stream, codec->MakeDecompressor());
  std::string out;
  int64_t size = 0;
  while (!stream->IsFinished()) {
    if (size > AvroBlockReader::kMaxInflatedBytes) return BlockTooLarge();
    if (size == std::ssize(out)) out.resize(size + std::clamp<int64_t>(size, 16 << 10, 1 << 20));
    PARKA_ASSIGN(const auto step,
                 stream->Decompress(std::ssize(bytes), UnsignedBytes(bytes), std::ssize(out) - size,
                                    reinterpret_cast<uint8_t*>(out.data()) + size));
    if (step.bytes_read == 0 && step.bytes_written == 0 && !stream->IsFinished()) {
      return Corrupt("it ends early");
    }
    bytes.remove_prefix(step.bytes_read);
    size += step.bytes_written;
  }
  out.resize(size);
  return out;
}

}  // namespace

Result<AvroBlockReader> AvroBlockReader::Open(std::shared_ptr<arrow::io::InputStream> input) {
  AvroBlockReader reader;
  reader.input_ = std::move(input);
  PARKA_TRY(reader.ReadHeader());
  return reader;
}

Status AvroBlockReader::ReadHeader() {
  PARKA_ASSIGN(const std::string_view start, Peek(kAvroMagic.size()));
  if (!start.starts_with(kAvroMagic)) return Corrupt("it is not an Avro container file");
  taken_ += kAvroMagic.size();
  while (true) {
    PARKA_ASSIGN(int64_t count, TakeLong());
    if (count == 0) break;
    if (count < 0) PARKA_TRY(TakeLong());
    for (; count != 0; count += count < 0 ? 1 : -1) {
      PARKA_ASSIGN(const int64_t key_size, TakeLong());
      PARKA_ASSIGN(const std::string key, Take(key_size));
      PARKA_ASSIGN(const int64_t value_size, TakeLong());
      PARKA_ASSIGN(metadata_[key], Take(value_size));
    }
  }
  PARKA_ASSIGN(sync_, Take(kAvroSync.size()));
  codec_ = Lookup(metadata_, "avro.codec");
  if (codec_.empty()) codec_ = "null";
  if (codec_ != "null" && codec_ != "deflate" && codec_ != "snappy" && codec_ != "zstandard" &&
      codec_ != "bzip2" && codec_ != "xz") {
    return Unsupported("the Avro codec {:.40} is not supported", codec_);
  }
  // Files come in runs of one schema, and that of a small commit takes longer than its record.
  static thread_local std::pair<std::string, AvroSchemaPtr> last;
  if (std::string text = Lookup(metadata_, "avro.schema"); !last.second || text != last.first) {
    auto schema = ParseAvroSchema(text);
    if (Is(schema.status(), ErrorKind::kInvalid)) return Corrupt("{}", schema.status().message());
    PARKA_TRY(schema.status());
    last = {std::move(text), *std::move(schema)};
  }
  schema_ = last.second;
  return Status::OK();
}

Result<std::optional<AvroBlockReader::Block>> AvroBlockReader::Next() {
  PARKA_ASSIGN(const std::string_view rest, Peek(1));
  if (rest.empty()) return std::nullopt;
  Block block;
  PARKA_ASSIGN(block.record_count, TakeLong());
  if (block.record_count < 0) return Corrupt("an Avro block has a negative count");
  PARKA_ASSIGN(const int64_t size, TakeLong());
  PARKA_ASSIGN(block.bytes, Take(size));
  PARKA_ASSIGN(const std::string sync, Take(kAvroSync.size()));
  if (sync != sync_) return Corrupt("an Avro block does not end in the file's sync marker");
  if (codec_ == "null") return block;

  auto inflated = codec_ == "snappy" ? InflateSnappyBlock(block.bytes)
                                     : InflateStreamBlock(codec_, block.bytes);
  if (Is(inflated.status(), ErrorKind::kUnsupported)) return inflated.status();
  if (!inflated.ok())
    return Corrupt("an Avro block in {}: {}", codec_, inflated.status().message());
  block.bytes = std::move(*inflated);
  return block;
}

// Reads in pieces, so that a damaged length allocates little more than the file holds.
Status AvroBlockReader::ReadUpTo(int64_t size, std::string& bytes) {
  while (std::ssize(bytes) < size) {
    const int64_t held = std::ssize(bytes);
    const int64_t piece = std::min(size - held, std::max(kAvroReadBytes, 7 * held));
    bytes.resize(held + piece);
    const auto got = input_->Read(piece, bytes.data() + held);
    bytes.resize(held + got.ValueOr(0));
    PARKA_TRY(got);
    if (*got == 0) break;
  }
  return Status::OK();
}

Result<std::string_view> AvroBlockReader::Peek(int64_t size) {
  if (static_cast<int64_t>(buffer_.size() - taken_) < size) {
    buffer_.erase(0, std::exchange(taken_, 0));
    PARKA_TRY(ReadUpTo(std::max(size, kAvroReadBytes), buffer_));
  }
  return std::string_view(buffer_).substr(taken_);
}

Result<std::string> AvroBlockReader::Take(int64_t size) {
  if (size < 0) return Corrupt("the Avro file holds a negative length");
  std::string bytes = buffer_.substr(taken_, size);
  taken_ += bytes.size();
  PARKA_TRY(ReadUpTo(size, bytes));
  if (std::ssize(bytes) < size) return Corrupt("the Avro file ends early");
  return bytes;
}

Result<int64_t> AvroBlockReader::TakeLong() {
  PARKA_ASSIGN(const std::string_view bytes, Peek(kMaxAvroLongBytes));
  AvroCursor cursor(bytes);
  const int64_t value = cursor.Long();
  if (cursor.failed()) return Corrupt("the Avro file ends early, or holds an overlong number");
  taken_ += bytes.size() - cursor.remaining();
  return value;
}

std::string FrameAvroFile(const AvroSchema& schema, int64_t record_count,
                          std::string_view records) {
  std::string out(kAvroMagic);
  AppendAvroLong(2, out);
  AppendAvroBytes("avro.schema", out);
  AppendAvroBytes(ToJson(schema), out);
  AppendAvroBytes("avro.codec", out);
  AppendAvroBytes("null", out);
  AppendAvroLong(0, out);
  out += kAvroSync;
  AppendAvroLong(record_count, out);
  // Or the last marker would move a large commit once more.
  constexpr size_t kLongestLength = 10;
  out.reserve(out.size() + kLongestLength + records.size() + kAvroSync.size());
  AppendAvroBytes(records, out);
  out += kAvroSync;
  return out;
}

}  // namespace parka
