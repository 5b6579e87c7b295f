#include "input/input.h"

#include <arrow/api.h>
#include <arrow/util/async_generator.h>
#include <arrow/util/thread_pool.h>

#include <set>

#include "base/process_limits.h"
#include "input/cell_text.h"
#include "input/common_schema.h"
#include "input/folder_columns.h"
#include "input/rounding.h"
#include "input/text_input.h"
#include "input/typed_input.h"
#include "types/column_names.h"
#include "types/projection.h"

namespace parka {
namespace {

constexpr int kReadyBatches = 4;

class FileInput final : public Input {
 public:
  FileInput(std::vector<InputFile> files, const InputOptions& options)
      : files_(std::move(files)), options_(options), text_(options) {}

  /// Reads every file's schema, and all of the text, to settle the stream's schema.
  Status Survey() {
    // Null for a file without rows.
    std::vector<SchemaPtr> own(files_.size());
    std::vector<size_t> text_files;
    for (size_t i = 0; i < files_.size(); ++i) {
      PARKA_TRY(RejectFile(i, SurveyFile(i, own, text_files)));
    }
    PARKA_ASSIGN(const SchemaPtr text_schema, text_.Finish());
    for (const size_t i : text_files) own[i] = text_schema;
    PARKA_ASSIGN(folders_, FolderColumns::Make(files_, own, options_));
    std::vector<FileSchema> schemas;
    for (size_t i = 0; i < files_.size(); ++i) {
      if (own[i] == nullptr) continue;
      const Result<SchemaPtr> schema = folders_.Extend(i, own[i]);
      PARKA_TRY(RejectFile(i, schema.status()));
      if (schema.ok() && (schemas.empty() || !schemas.back().schema->Equals(**schema))) {
        schemas.push_back({files_[i].name, *schema});
      }
    }
    if (schemas.empty()) schemas.push_back({"", text_schema});
    PARKA_ASSIGN(schema_, CommonSchema(schemas, options_));
    return options_.CheckTypedColumnsExist(*schema_);
  }

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* out) override {
    *out = nullptr;
    if (ending_) return *ending_;
    if (!batches_) {
      batches_ =
          arrow::MakeFunctionIterator([this] { return GuardedResult([&] { return Read(); }); });
      if (options_.threads != 1) {
        PARKA_ASSIGN(batches_, arrow::MakeReadaheadIterator(std::move(batches_), kReadyBatches));
      }
    }
    Status status = batches_.Next().Value(out);
    if (*out == nullptr) ending_ = status;
    if (status.ok() && options_.round_timestamps) return RoundedToMicroseconds(*out).Value(out);
    return status;
  }

  std::string DescribeRow(int64_t row) const override {
    const auto [file, own] = places_.At(row);
    return file.empty() ? fmt::format("row {}", row + 1) : Describe(std::stoul(file), own);
  }

  std::string FileOfRow(int64_t row) const override {
    return files_[std::stoul(places_.At(row).first)].name;
  }

 private:
  std::string Describe(size_t index, int64_t row) const {
    const InputFile& file = files_[index];
    const std::string counted = fmt::format("{}, row {}", file.name, row + 1);
    return file.is_text() ? text_.DescribeRow(file, index, row).ValueOr(counted) : counted;
  }

  Status RejectFile(size_t index, const Status& fault) {
    if (fault.ok()) return fault;
    rejected_.insert(index);
    return options_.Reject(files_[index].name, "", fault);
  }

  Status SurveyFile(size_t index, std::vector<SchemaPtr>& own, std::vector<size_t>& text_files) {
    const InputFile& file = files_[index];
    if (file.is_text()) {
      PARKA_ASSIGN(const bool has_rows, text_.Survey(file, index));
      if (has_rows) text_files.push_back(index);
      return Status::OK();
    }
    PARKA_ASSIGN(const auto reader, ReadTypedFile(file, /*use_threads=*/false, options_));
    own[index] = OwnSchema(*reader);
    if (index > 0 && own[index - 1] && own[index - 1]->Equals(*own[index])) {
      own[index] = own[index - 1];
    }
    return Status::OK();
  }

  SchemaPtr OwnSchema(const arrow::RecordBatchReader& reader) const {
    const SchemaPtr schema = reader.schema()->RemoveMetadata();
    return options_.sanitize_names ? SanitizeNames(*schema) : schema;
  }

  Result<BatchPtr> Read() {
    for (; index_ < files_.size(); ++index_, reader_ = nullptr) {
      if (rejected_.contains(index_)) continue;
      if (reader_ == nullptr) PARKA_TRY(OpenFile());
      const std::string& name = files_[index_].name;
      while (true) {
        BatchPtr batch;
        const Status status = InFile(reader_->Next(), name).Value(&batch);
        PARKA_TRY(options_.Reject(fmt::format("{}, after {} rows", name, rows_read_), "", status));
        if (batch == nullptr) break;
        PARKA_ASSIGN(batch, ToCommonSchema(batch));
        if (batch->num_rows() > 0) return batch;
      }
    }
    return nullptr;
  }

  Status OpenFile() {
    const InputFile& file = files_[index_];
    PARKA_ASSIGN(reader_, file.is_text() ? text_.Read(file, index_)
                                         : ReadTypedFile(file, options_.threads != 1, options_));
    own_schema_ = OwnSchema(*reader_);
    PARKA_ASSIGN(extended_schema_, folders_.Extend(index_, own_schema_));
    projection_ = nullptr;
    rows_read_ = 0;
    return Status::OK();
  }

  Result<BatchPtr> ToCommonSchema(BatchPtr batch) {
    if (batch->num_rows() == 0) return batch;
    if (options_.sanitize_names) PARKA_TRY(RenameColumns(*batch, own_schema_).Value(&batch));
    PARKA_ASSIGN(batch, folders_.Extend(index_, std::move(batch)));
    if (extended_schema_->Equals(*schema_)) {
      Count(*batch);
      return arrow::RecordBatch::Make(schema_, batch->num_rows(), batch->columns());
    }
    if (projection_ == nullptr) {
      auto compiled = Projection::Compile(extended_schema_, schema_, Projection::Source::kInput);
      PARKA_TRY(Annotate(std::move(compiled).Value(&projection_), files_[index_].name));
    }
    std::vector<BatchPtr> parts;
    PARKA_TRY(Project(batch, parts));
    return ConcatRows(schema_, parts);
  }

  void Count(const arrow::RecordBatch& kept) {
    places_.Add(std::to_string(index_), std::views::iota(rows_read_, rows_read_ + kept.num_rows()));
    rows_read_ += kept.num_rows();
  }

  /// Halves a batch down to the rows that do not fit.
  Status Project(const BatchPtr& batch, std::vector<BatchPtr>& parts) {
    Result<BatchPtr> projected = projection_->Apply(*batch);
    const auto row = RowOf(projected.status());
    if (!row) {
      Count(*batch);
      return std::move(projected).Value(&parts.emplace_back());
    }
    if (const int64_t half = batch->num_rows() / 2; half > 0 && options_.on_bad_record) {
      PARKA_TRY(Project(batch->Slice(0, half), parts));
      return Project(batch->Slice(half), parts);
    }
    const std::string origin = Describe(index_, rows_read_++ + *row);
    return options_.Reject(origin, JsonOfRow(*batch, *row),
                           Invalid("{}, {}", origin, projected.status().message()));
  }

  const std::vector<InputFile> files_;
  const InputOptions options_;
  TextInput text_;
  FolderColumns folders_;
  SchemaPtr schema_;
  std::set<size_t> rejected_;

  /// Labelled with the file's index.
  RowPlaces places_;
  /// Of the file that is being read.
  size_t index_ = 0;
  RowStream reader_;
  SchemaPtr own_schema_;
  /// With the columns of its folders.
  SchemaPtr extended_schema_;
  ProjectionPtr projection_;
  int64_t rows_read_ = 0;

  std::optional<Status> ending_;
  /// Last, so that its thread ends before the rest is destroyed.
  arrow::Iterator<BatchPtr> batches_;
};

}  // namespace

RowStream MakeRows(SchemaPtr schema, std::function<Result<BatchPtr>()> next) {
  auto batches =
      arrow::MakeFunctionIterator([next = std::move(next)]() mutable -> Result<BatchPtr> {
        while (next) {
          PARKA_ASSIGN(BatchPtr batch, next());
          if (batch && batch->num_rows() > 0) return batch;
          if (!batch) next = nullptr;
        }
        return nullptr;
      });
  return *arrow::RecordBatchReader::MakeFromIterator(std::move(batches), std::move(schema));
}

Status VisitRows(arrow::RecordBatchReader& rows, const BatchVisitor& visit) {
  for (const Result<BatchPtr>& batch : rows) PARKA_TRY(batch.ok() ? visit(*batch) : batch.status());
  return Status::OK();
}

Result<std::shared_ptr<Input>> OpenInput(const std::vector<std::string>& sources,
                                         const InputOptions& options) {
  PARKA_TRY(options.Check());
  PARKA_ASSIGN(auto files, ListInputFiles(sources, options));
  return OpenInputFiles(std::move(files), options);
}

Result<std::shared_ptr<Input>> OpenInputFiles(std::vector<InputFile> files,
                                              const InputOptions& options) {
  PARKA_TRY(options.Check());
  if (options.threads != 1) {
    PARKA_TRY(arrow::SetCpuThreadPoolCapacity(options.threads > 1 ? options.threads
                                                                  : AvailableResources().cores));
  }
  auto input = std::make_shared<FileInput>(std::move(files), options);
  PARKA_TRY(Guarded([&] { return input->Survey(); }));
  return input;
}

}  // namespace parka
