// Rows that can be read again, though their source cannot.

#include "base/spill_file.h"
#include "call.h"

namespace parka::python {

class KeptRows {
 public:
  KeptRows(Table::Rows source, std::string spill_folder)
      : schema_(source->schema()), source_(std::move(source)), folder_(std::move(spill_folder)) {}

  const SchemaPtr& schema() const { return schema_; }

  Result<BatchPtr> At(int64_t number) {
    const std::lock_guard lock(mutex_);
    if (number == taken_) return Take();
    if (number < std::ssize(held_)) return held_[number];
    const size_t spilled = number - held_.size();
    if (spilled < extents_.size()) return file_->Read(extents_[spilled], schema_);
    return Usage("a result of over {} can be read only once; run the statement again",
                 FormatBytes(kMostBytes));
  }

  void TakeRest() {
    const std::lock_guard lock(mutex_);
    while (source_ && bytes_ <= kMostBytes) std::ignore = Take();
  }

 private:
  static constexpr int64_t kHeldBytes = 16 << 20;
  static constexpr int64_t kMostBytes = 1 << 30;

  Result<BatchPtr> Take() {
    BatchPtr batch;
    if (source_) end_ = Guarded([&] { return TakeAndKeep(batch); });
    if (!batch || !end_.ok()) source_ = nullptr;
    PARKA_TRY(end_);
    return batch;
  }

  Status TakeAndKeep(BatchPtr& batch) {
    PARKA_TRY(source_->ReadNext(&batch));
    if (!batch) return Status::OK();
    bytes_ += HeldBytes(*batch);
    if (bytes_ <= kHeldBytes) {
      held_.push_back(batch);
    } else if (bytes_ <= kMostBytes) {
      if (!file_) {
        PARKA_ASSIGN(file_, SpillFile::Create(folder_));
      }
      PARKA_ASSIGN(const SpillFile::Extent extent, file_->Write(*batch));
      extents_.push_back(extent);
    }
    ++taken_;
    return Status::OK();
  }

  const SchemaPtr schema_;
  std::mutex mutex_;
  /// Null once it has ended, with `end_`.
  Table::Rows source_;
  Status end_;
  int64_t taken_ = 0;
  int64_t bytes_ = 0;
  std::vector<BatchPtr> held_;
  const std::string folder_;
  std::unique_ptr<SpillFile> file_;
  std::vector<SpillFile::Extent> extents_;
};

namespace {

class KeptStream final : public OrderedStream {
 public:
  explicit KeptStream(std::shared_ptr<KeptRows> rows) : rows_(std::move(rows)) {}

  SchemaPtr schema() const override { return rows_->schema(); }
  OrderedStreamPtr Again() const override { return std::make_shared<KeptStream>(rows_); }

  Status ReadNext(BatchPtr* batch) override {
    PARKA_ASSIGN(*batch, rows_->At(next_));
    next_ += *batch ? 1 : 0;
    return Status::OK();
  }

 private:
  const std::shared_ptr<KeptRows> rows_;
  int64_t next_ = 0;
};

}  // namespace

Status Request::AnswerRows(const Result<Table::Rows>& result) {
  PARKA_TRY(result.status());
  const auto kept = std::make_shared<KeptRows>(*result, session.SpillFolder());
  session.last_rows = kept;
  reply.rows = MakePinnedRows(std::make_shared<KeptStream>(kept), session);
  return Status::OK();
}

void KeepLastRows(Session::State& session) {
  if (const auto rows = session.last_rows.lock()) rows->TakeRest();
}

}  // namespace parka::python
