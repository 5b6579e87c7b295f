// The framing of an Avro container file: a header, then blocks of records.

#pragma once

#include <arrow/io/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "types/avro_schema.h"

namespace parka {

class AvroBlockReader {
 public:
  struct Block {
    int64_t record_count = 0;
    std::string bytes;  ///< Uncompressed.
  };
  /// A compressed block that would grow past this is refused.
  static constexpr int64_t kMaxInflatedBytes = 256 << 20;

  static Result<AvroBlockReader> Open(std::shared_ptr<arrow::io::InputStream> input);

  const AvroSchemaPtr& schema() const { return schema_; }
  const StringMap& metadata() const { return metadata_; }

  /// Empty at the end of the file.
  Result<std::optional<Block>> Next();

 private:
  AvroBlockReader() = default;

  Status ReadHeader();
  /// Appends to `bytes` until it has `size`, or the input ends.
  Status ReadUpTo(int64_t size, std::string& bytes);
  /// Buffers `size` bytes, or all that are left, and returns everything buffered.
  Result<std::string_view> Peek(int64_t size);
  Result<std::string> Take(int64_t size);
  Result<int64_t> TakeLong();

  std::shared_ptr<arrow::io::InputStream> input_;
  std::string buffer_;
  size_t taken_ = 0;
  StringMap metadata_;
  AvroSchemaPtr schema_;
  std::string codec_;
  std::string sync_;
};

/// An uncompressed container file of one block.
std::string FrameAvroFile(const AvroSchema& schema, int64_t record_count, std::string_view records);

}  // namespace parka
