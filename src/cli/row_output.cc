#include "cli/row_output.h"

#include <arrow/ipc/writer.h>
#include <parquet/arrow/writer.h>
#include <unistd.h>

#include <filesystem>

#include "base/batches.h"
#include "base/text.h"
#include "cli/output_file.h"
#include "cli/row_writer.h"

namespace parka {
namespace {

class ParquetRowWriter final : public RowWriter {
 public:
  static Result<std::unique_ptr<RowWriter>> Open(const arrow::Schema& schema, SinkPtr sink) {
    auto writer = std::make_unique<ParquetRowWriter>();
    PARKA_ASSIGN(
        writer->file_,
        parquet::arrow::FileWriter::Open(
            schema, arrow::default_memory_pool(), std::move(sink),
            parquet::WriterProperties::Builder().compression(arrow::Compression::ZSTD)->build(),
            parquet::ArrowWriterProperties::Builder()
                .set_use_threads(true)
                ->store_schema()
                ->build()));
    return writer;
  }

  Status Write(const arrow::RecordBatch& batch) override {
    // A row group stays in memory until it ends.
    constexpr int64_t kRowGroupBytes = 128 << 20;
    if (group_bytes_ > kRowGroupBytes) {
      PARKA_TRY(file_->NewBufferedRowGroup());
      group_bytes_ = 0;
    }
    group_bytes_ += ByteSize(batch);
    return file_->WriteRecordBatch(batch);
  }

  Status Finish() override { return file_->Close(); }

 private:
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  int64_t group_bytes_ = 0;
};

class ArrowRowWriter final : public RowWriter {
 public:
  static Result<std::unique_ptr<RowWriter>> Open(const SchemaPtr& schema, const SinkPtr& sink,
                                                 bool as_stream) {
    auto writer = std::make_unique<ArrowRowWriter>();
    PARKA_ASSIGN(writer->file_, as_stream ? arrow::ipc::MakeStreamWriter(sink, schema)
                                          : arrow::ipc::MakeFileWriter(sink, schema));
    return writer;
  }

  Status Write(const arrow::RecordBatch& batch) override { return file_->WriteRecordBatch(batch); }
  Status Finish() override { return file_->Close(); }

 private:
  std::shared_ptr<arrow::ipc::RecordBatchWriter> file_;
};

std::string OutputExtension(const std::string& path) {
  return ToLower(std::filesystem::path(path).extension().string());
}

Result<std::string> OutputFormat(const std::string& format, const std::string& path) {
  const StringMap by_extension = {
      {".txt", "table"},    {".csv", "csv"},      {".jsonl", "jsonl"},
      {".ndjson", "jsonl"}, {".json", "jsonl"},   {".parquet", "parquet"},
      {".arrow", "arrow"},  {".arrows", "arrow"}, {".feather", "arrow"}};
  constexpr std::string_view kChoices = "table, csv, jsonl, parquet or arrow";
  if (!format.empty()) {
    for (const auto& [extension, known] : by_extension) {
      if (EqualsIgnoreCase(format, known)) return known;
    }
    return Usage("--format takes {}, not {:?}", kChoices, format);
  }
  if (path.empty()) return "table";
  const auto found = by_extension.find(OutputExtension(path));
  if (found != by_extension.end()) return found->second;
  return Usage("the name {} does not tell a format; pass --format {}", path, kChoices);
}

Result<std::unique_ptr<RowWriter>> MakeRowWriter(const std::string& format, const std::string& path,
                                                 const SchemaPtr& schema, const SinkPtr& sink,
                                                 TextStyle style) {
  if (auto text = MakeTextWriter(format, *schema, sink, style)) return text;
  if (style.is_terminal) return Usage("{} is not for a terminal; pass -o FILE, or pipe it", format);
  if (format == "parquet") return ParquetRowWriter::Open(*schema, sink);
  return ArrowRowWriter::Open(schema, sink, path.empty() || OutputExtension(path) == ".arrows");
}

Result<int64_t> CopyRows(arrow::RecordBatchReader& rows, RowWriter& writer) {
  int64_t count = 0;
  while (true) {
    PARKA_ASSIGN(const BatchPtr batch, rows.Next());
    if (batch == nullptr) break;
    if (batch->num_rows() > 0) PARKA_TRY(writer.Write(*batch));
    count += batch->num_rows();
  }
  PARKA_TRY(writer.Finish());
  return count;
}

}  // namespace

Result<int64_t> WriteRows(arrow::RecordBatchReader& rows, const std::string& format,
                          const std::string& path, bool exact_text) {
  const std::string target = path == "-" ? "" : path;
  PARKA_ASSIGN(const std::string chosen, OutputFormat(format, target));
  PARKA_ASSIGN(const auto file, OutputFile::Open(target));
  const bool is_terminal = target == "/dev/tty" ||
                           ((target.empty() || target == "/dev/stdout") && isatty(STDOUT_FILENO));
  PARKA_ASSIGN(const auto writer,
               MakeRowWriter(chosen, target, rows.schema(), file, {exact_text, is_terminal}));
  const Result<int64_t> count = CopyRows(rows, *writer);
  PARKA_TRY(file->Close());
  PARKA_TRY(count.status());
  PARKA_TRY(file->Publish());
  return count;
}

}  // namespace parka
