#include "input/input_file.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/io/transform.h>
#include <arrow/util/compression.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "base/text.h"
#include "input/folder_columns.h"

namespace parka {
namespace {

using namespace std::string_view_literals;

std::optional<InputFormat> FormatNamed(std::string_view name) {
  using enum InputFormat;
  constexpr std::pair<std::string_view, InputFormat> kNames[] = {
      {"parquet", kParquet}, {"avro", kAvro},  {"arrow", kArrow}, {"arrows", kArrow},
      {"feather", kArrow},   {"csv", kCsv},    {"tsv", kTsv},     {"json", kJson},
      {"jsonl", kJson},      {"ndjson", kJson}};
  for (const auto& [known, format] : kNames) {
    if (EqualsIgnoreCase(name, known)) return format;
  }
  return std::nullopt;
}

std::optional<InputFormat> FormatOfExtension(std::string_view name) {
  std::filesystem::path path = ToLower(name);
  if (path.extension() == ".gz" || path.extension() == ".zst") path = path.stem();
  if (!path.has_extension()) return std::nullopt;
  return FormatNamed(path.extension().string().substr(1));
}

Result<InputFormat> FormatOfContent(const InputFile& file, const InputOptions& options) {
  PARKA_ASSIGN(auto stream, file.OpenStream());
  PARKA_ASSIGN(const BufferPtr bytes, InFile(stream->Read(8), file.name));
  const std::string_view start(*bytes);
  if (start.starts_with("PAR1\x15")) return InputFormat::kParquet;
  if (start.starts_with("Obj\x01")) return InputFormat::kAvro;
  if (start.starts_with("ARROW1\0"sv) || start.starts_with("\xFF\xFF\xFF\xFF")) {
    return InputFormat::kArrow;
  }
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xD0\xCF\x11\xE0")) {
    return Unsupported("{} is a spreadsheet or a zip file; save it as CSV, or unpack it",
                       file.name);
  }
  PARKA_ASSIGN(const auto text, file.OpenText(options.encoding));
  const std::string_view window = Trim(text->window());
  return window.starts_with('{') || window.starts_with('[') ? InputFormat::kJson
                                                            : InputFormat::kCsv;
}

Result<arrow::Compression::type> CompressionOf(arrow::io::RandomAccessFile& file, int64_t size) {
  PARKA_ASSIGN(const BufferPtr bytes, file.ReadAt(0, std::min<int64_t>(size, 4)));
  const std::string_view start(*bytes);
  if (start.starts_with("\x1F\x8B")) return arrow::Compression::GZIP;
  return start == "\x28\xB5\x2F\xFD" ? arrow::Compression::ZSTD : arrow::Compression::UNCOMPRESSED;
}

Status SystemError(std::string_view action) {
  return IoError("cannot {}: {}", action, std::generic_category().message(errno));
}

/// Copies a pipe to a file without a name, which the system frees however the process ends.
Result<RandomAccessPtr> SpoolPipe(int pipe, const std::string& name, const InputOptions& options) {
  std::error_code ignored;
  const std::string folder = options.spill_folder.empty()
                                 ? std::filesystem::temp_directory_path(ignored).string()
                                 : options.spill_folder;
  const std::string action = fmt::format("keep a copy of {} in {}", name, folder);
  std::string path = JoinPath(folder, "parka-input-XXXXXX");
  const int copy = mkostemp(path.data(), O_CLOEXEC);
  if (copy < 0) return SystemError(action);
  unlink(path.c_str());
  PARKA_ASSIGN(const auto writer, arrow::io::FileOutputStream::Open(copy));
  std::string buffer(1 << 20, '\0');
  while (true) {
    if (options.stop.IsStopRequested()) return Cancelled("interrupted");
    // A silent pipe must not hide a request to stop.
    pollfd waiting{.fd = pipe, .events = POLLIN};
    if (poll(&waiting, 1, /*timeout=*/200) <= 0) continue;
    const ssize_t count = read(pipe, buffer.data(), buffer.size());
    if (count == 0) return arrow::io::ReadableFile::Open(fcntl(copy, F_DUPFD_CLOEXEC, 0));
    if (count < 0 && errno != EINTR) return SystemError("read " + name);
    if (count > 0) PARKA_TRY(Annotate(writer->Write(buffer.data(), count), "cannot " + action));
  }
}

// One that is neither a folder nor a file is a pipe.
Result<std::vector<InputFile>> FilesOfSource(const std::string& source,
                                             const InputOptions& options) {
  std::vector<InputFile> files;
  std::error_code ignored;
  if (source != "-" && !std::filesystem::is_other(std::filesystem::status(source, ignored))) {
    PARKA_ASSIGN(const auto listed, ListFiles(source, options.stop));
    for (const ListedFile& file : listed) files.push_back(InputFileOf(file));
    return files;
  }
  const std::string name = source == "-" ? "standard input" : source;
  const int pipe = source == "-" ? STDIN_FILENO : open(source.c_str(), O_RDONLY | O_CLOEXEC);
  if (pipe < 0) return SystemError("read " + source);
  const Result<RandomAccessPtr> copy = SpoolPipe(pipe, name, options);
  if (source != "-") close(pipe);
  PARKA_TRY(copy.status());
  PARKA_ASSIGN(const int64_t size, (*copy)->GetSize());
  return std::vector<InputFile>{{.name = name, .size = size, .open = [copy] { return copy; }}};
}

}  // namespace

Result<arrow::Compression::type> InputFile::Compression() const {
  PARKA_ASSIGN(const RandomAccessPtr file, open());
  return CompressionOf(*file, size);
}

Result<std::shared_ptr<arrow::io::InputStream>> InputFile::OpenStream(
    arrow::MemoryPool* pool) const {
  PARKA_ASSIGN(const RandomAccessPtr file, open());
  PARKA_ASSIGN(const auto compression, CompressionOf(*file, size));
  PARKA_ASSIGN(auto stream, arrow::io::RandomAccessFile::GetStream(file, 0, size));
  if (compression == arrow::Compression::UNCOMPRESSED) return stream;
  // The stream uses the codec only here, to make a decompressor of its own.
  PARKA_ASSIGN(const auto codec, arrow::util::Codec::Create(compression));
  PARKA_ASSIGN(stream, arrow::io::CompressedInputStream::Make(codec.get(), stream, pool));
  if (inflated_size == 0) return stream;
  return std::make_shared<arrow::io::TransformInputStream>(
      stream, [left = inflated_size](const BufferPtr& block) mutable {
        const int64_t kept = std::min(left, block->size());
        left -= kept;
        return arrow::SliceBuffer(block, 0, kept);
      });
}

Result<std::unique_ptr<TextStream>> InputFile::OpenText(const std::string& encoding) const {
  PARKA_ASSIGN(auto bytes, OpenStream());
  return TextStream::Open(std::move(bytes), name, encoding);
}

InputFile InputFileOf(std::string name, InputFormat format, std::string bytes) {
  const BufferPtr buffer = arrow::Buffer::FromString(std::move(bytes));
  return {std::move(name), format, buffer->size(),
          [buffer] { return std::make_shared<arrow::io::BufferReader>(buffer); }};
}

InputFile InputFileOf(const ListedFile& listed) {
  return {.name = listed.name,
          .size = listed.size,
          .open = listed.open,
          .folders = ParseFolderValues(listed.folders),
          .folders_above = ParseFolderValues(ParentPath(listed.name))};
}

Result<InputFormat> FormatOf(const InputFile& file, const InputOptions& options) {
  const auto format =
      options.format.empty() ? FormatOfExtension(file.name) : FormatNamed(options.format);
  return format ? *format : FormatOfContent(file, options);
}

Result<std::vector<InputFile>> ListInputFiles(const std::vector<std::string>& sources,
                                              const InputOptions& options) {
  if (!options.format.empty() && !FormatNamed(options.format)) {
    return Usage("--input-format takes parquet, csv, json, jsonl, avro or arrow, not {:?}",
                 options.format);
  }
  std::vector<InputFile> files;
  for (const std::string& source : sources) {
    PARKA_ASSIGN(auto found, FilesOfSource(source, options));
    for (InputFile& file : found) {
      if (file.size == 0) {
        options.Warn(file.name + " is empty");
        continue;
      }
      PARKA_ASSIGN(file.format, FormatOf(file, options));
      files.push_back(std::move(file));
    }
  }
  return files;
}

}  // namespace parka
