// HFile version 3: keys in unsigned byte order, with an index of their blocks.

#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"
#include "base/text.h"

namespace parka {

struct HFileIndexEntry {
  int64_t offset = 0;
  int32_t size = 0;
  /// No greater than the block's first key, and greater than every key before it.
  std::string key;
};

/// Writes uncompressed, checksummed blocks, small enough for a look-up to cost little.
class HFileWriter {
 public:
  static constexpr size_t kMaxKeyBytes = INT16_MAX;

  explicit HFileWriter(arrow::io::OutputStream& out, size_t block_bytes = 16 << 10)
      : out_(out), block_bytes_(block_bytes) {}

  /// Keys must rise strictly.
  Status Add(std::string_view key, std::string_view value);
  /// The caller closes the stream.
  Status Finish(StringMap info, const StringMap& meta_blocks = {});

  int64_t entries() const { return entries_; }
  int64_t size() const { return size_; }

 private:
  Result<HFileIndexEntry> WriteBlock(std::string_view magic, std::string_view payload);
  Status FlushData();

  arrow::io::OutputStream& out_;
  const size_t block_bytes_;
  std::string block_;
  std::string first_key_;
  std::string last_key_;
  std::vector<HFileIndexEntry> index_;
  std::map<std::string_view, int64_t> previous_block_;
  int64_t entries_ = 0;
  int64_t key_bytes_ = 0;
  int64_t value_bytes_ = 0;
  int64_t size_ = 0;
};

/// Reads the files of Hudi's own writer and of HBase's. Thread-safe.
class HFileReader {
 public:
  /// The HFile is the `size` bytes of `file` from `offset`.
  static Result<std::shared_ptr<const HFileReader>> Open(
      std::shared_ptr<arrow::io::RandomAccessFile> file, int64_t offset, int64_t size);

  int64_t entries() const { return entries_; }
  const StringMap& info() const { return info_; }

 private:
  friend class HFileCursor;

  Status LoadIndexes();
  /// Sets `stored_size`, if given, to what the block takes in `bytes`.
  Result<BufferPtr> Unpack(const BufferPtr& bytes, std::string_view magic,
                           int64_t* stored_size = nullptr) const;
  Result<BufferPtr> Fetch(int64_t offset, int64_t size) const;

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  int64_t offset_ = 0;
  int64_t size_ = 0;
  bool gzipped_ = false;
  int64_t entries_ = 0;
  std::vector<HFileIndexEntry> data_blocks_;
  StringMap info_;
};
using HFileReaderPtr = std::shared_ptr<const HFileReader>;

/// Moves forward through a file's entries. Views last until it next moves.
class HFileCursor {
 public:
  explicit HFileCursor(HFileReaderPtr file) : file_(std::move(file)) {}

  /// To the first entry at or after `key`, but never back. Must come first.
  Status Seek(std::string_view key);
  Status Next();

  bool valid() const { return valid_; }
  std::string_view key() const { return key_; }
  std::string_view value() const { return value_; }

 private:
  Result<BufferPtr> NextBlock();

  HFileReaderPtr file_;
  size_t next_block_ = 0;
  BufferPtr block_;
  std::string_view rest_;
  /// Stored bytes from `ahead_offset_`. They grow while blocks are read in sequence.
  BufferPtr ahead_;
  int64_t ahead_offset_ = 0;
  bool valid_ = false;
  std::string_view key_;
  std::string_view value_;
};

}  // namespace parka
