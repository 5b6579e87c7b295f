// Finding the files of an input, and telling their formats.

#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "input/input.h"
#include "input/text_stream.h"
#include "storage/file_listing.h"

namespace parka {

enum class InputFormat { kParquet, kAvro, kArrow, kCsv, kTsv, kJson };

using RandomAccessPtr = std::shared_ptr<arrow::io::RandomAccessFile>;

/// What a folder such as day=2024-01-31 says of the rows in it.
struct FolderValue {
  std::string column;
  std::optional<std::string> text;
  /// Null: the table's type for the column, or else one inferred as for CSV.
  TypePtr type;
};
using FolderValues = std::vector<FolderValue>;

/// One file of the input. It can be opened any number of times, from any thread.
struct InputFile {
  /// As the user would spell it.
  std::string name;
  InputFormat format = InputFormat::kCsv;
  int64_t size = 0;
  std::function<Result<RandomAccessPtr>()> open;
  /// Of the folders below the source, and of the rest of the path. Outermost first.
  FolderValues folders;
  FolderValues folders_above;
  /// Of a compressed file, only so many decompressed bytes are read. 0 means all.
  int64_t inflated_size = 0;

  bool is_text() const {
    return format == InputFormat::kCsv || format == InputFormat::kTsv ||
           format == InputFormat::kJson;
  }
  /// The bytes from the start, decompressed if the file is gzip or zstd.
  Result<std::shared_ptr<arrow::io::InputStream>> OpenStream(
      arrow::MemoryPool* pool = arrow::default_memory_pool()) const;
  Result<std::unique_ptr<TextStream>> OpenText(const std::string& encoding) const;
  Result<arrow::Compression::type> Compression() const;
};

/// Leaves the format to FormatOf.
InputFile InputFileOf(const ListedFile& listed);
InputFile InputFileOf(std::string name, InputFormat format, std::string bytes);

/// From the options, the file's name or its content.
Result<InputFormat> FormatOf(const InputFile& file, const InputOptions& options);

/// OpenInput for files that are listed already.
Result<std::shared_ptr<Input>> OpenInputFiles(std::vector<InputFile> files,
                                              const InputOptions& options);

/// The files that the sources name, as ListFiles finds them, without the empty ones. Pipes
/// are copied to a temporary file.
Result<std::vector<InputFile>> ListInputFiles(const std::vector<std::string>& sources,
                                              const InputOptions& options);

}  // namespace parka
