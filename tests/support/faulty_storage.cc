#include "support/faulty_storage.h"

#include "storage/range_file.h"

namespace parka::test {

bool StorageCall::changes_storage() const {
  return operation != "List" && operation != "Stat" && operation != "Open" &&
         !operation.starts_with("Read");
}

template <typename Action>
auto FaultyStorage::Run(const char* operation, const std::string& path, Action action)
    -> decltype(action()) {
  const auto fault = Enter({operation, path});
  if (!fault) return action();
  if (fault == Fault::kFailAfter) std::ignore = action();
  return IoError("injected failure in {} of {}", operation, PathOf(path));
}

class FaultyStorage::Input final : public RangeFile {
 public:
  Input(std::shared_ptr<FaultyStorage> storage, const std::string& path, int64_t size,
        std::shared_ptr<arrow::io::RandomAccessFile> inner)
      : RangeFile(storage->PathOf(path), size),
        storage_(std::move(storage)),
        relative_path_(path),
        inner_(std::move(inner)) {}

  Status WillNeed(const std::vector<arrow::io::ReadRange>& ranges) override {
    return inner_->WillNeed(ranges);
  }

 private:
  Status ReadRange(int64_t offset, int64_t length, uint8_t* out) override {
    return storage_->Run("ReadAt", relative_path_,
                         [&] { return inner_->ReadAt(offset, length, false, out).status(); });
  }

  const std::shared_ptr<FaultyStorage> storage_;
  const std::string relative_path_;
  const std::shared_ptr<arrow::io::RandomAccessFile> inner_;
};

class FaultyStorage::Output final : public arrow::io::OutputStream {
 public:
  Output(std::shared_ptr<FaultyStorage> storage, std::string path,
         std::shared_ptr<arrow::io::OutputStream> inner)
      : storage_(std::move(storage)), path_(std::move(path)), inner_(std::move(inner)) {}

  bool closed() const override { return inner_->closed(); }
  Result<int64_t> Tell() const override { return inner_->Tell(); }
  Status Abort() override { return inner_->Abort(); }

  // Flushes, so that a crash leaves a torn file and not merely an empty one.
  Status Write(const void* data, int64_t length) override {
    return storage_->Run("Write", path_, [&] {
      PARKA_TRY(inner_->Write(data, length));
      return inner_->Flush();
    });
  }

  Status Close() override {
    if (closed()) return inner_->Close();
    Status status = storage_->Run("Close", path_, [&] { return inner_->Close(); });
    if (!closed()) PARKA_TRY(inner_->Abort());
    return status;
  }

 private:
  const std::shared_ptr<FaultyStorage> storage_;
  const std::string path_;
  const std::shared_ptr<arrow::io::OutputStream> inner_;
};

void FaultyStorage::FailAt(int64_t call, Fault fault) { Add({.call = call, .fault = fault}); }

void FaultyStorage::FailAt(Matcher matches, Fault fault) {
  Add({.matches = std::move(matches), .fault = fault});
}

void FaultyStorage::Before(int64_t call, std::function<void()> hook) {
  Add({.call = call, .hook = std::move(hook)});
}

void FaultyStorage::Before(Matcher matches, std::function<void()> hook) {
  Add({.matches = std::move(matches), .hook = std::move(hook)});
}

void FaultyStorage::Crash() {
  const std::scoped_lock guard(mutex_);
  crashed_ = true;
}

FaultyStorage::Matcher FaultyStorage::Call(std::string operation, std::string path_part) {
  return [operation = std::move(operation), part = std::move(path_part)](const StorageCall& call) {
    return call.operation == operation && call.path.find(part) != std::string::npos;
  };
}

int64_t FaultyStorage::call_count() const {
  const std::scoped_lock guard(mutex_);
  return std::ssize(calls_);
}

std::vector<StorageCall> FaultyStorage::calls() const {
  const std::scoped_lock guard(mutex_);
  return calls_;
}

bool FaultyStorage::fired() const {
  const std::scoped_lock guard(mutex_);
  return fired_;
}

void FaultyStorage::Add(Trigger trigger) {
  const std::scoped_lock guard(mutex_);
  triggers_.push_back(std::move(trigger));
}

std::optional<Fault> FaultyStorage::Enter(const StorageCall& call) {
  std::unique_lock guard(mutex_);
  const int64_t number = std::ssize(calls_);
  calls_.push_back(call);
  std::vector<Trigger> due;
  for (auto trigger = triggers_.begin(); trigger != triggers_.end();) {
    if (trigger->matches ? trigger->matches(call) : trigger->call == number) {
      due.push_back(std::move(*trigger));
      trigger = triggers_.erase(trigger);
    } else {
      ++trigger;
    }
  }
  guard.unlock();
  std::optional<Fault> fault;
  for (const Trigger& trigger : due) {
    if (trigger.hook) trigger.hook();
    if (trigger.fault) fault = trigger.fault;
  }
  guard.lock();
  crashed_ = crashed_ || fault == Fault::kCrash;
  if (crashed_) fault = Fault::kCrash;
  fired_ = fired_ || fault.has_value();
  return fault;
}

Result<std::vector<FileInfo>> FaultyStorage::List(const std::string& folder) {
  return Run("List", folder, [&] { return inner_->List(folder); });
}

Result<std::vector<FileInfo>> FaultyStorage::ListSparingly(const std::string& folder,
                                                           const NameFilter& needs_details) {
  return Run("List", folder, [&] { return inner_->ListSparingly(folder, needs_details); });
}

Result<std::optional<FileInfo>> FaultyStorage::Stat(const std::string& path) {
  return Run("Stat", path, [&] { return inner_->Stat(path); });
}

Result<VersionedFile> FaultyStorage::Read(const std::string& path) {
  return Run("Read", path, [&] { return inner_->Read(path); });
}

Result<std::shared_ptr<arrow::io::RandomAccessFile>> FaultyStorage::Open(const std::string& path,
                                                                         int64_t size) {
  PARKA_ASSIGN(auto file, Run("Open", path, [&] { return inner_->Open(path, size); }));
  return std::make_shared<Input>(shared_from_this(), path, size, std::move(file));
}

Result<std::shared_ptr<arrow::io::OutputStream>> FaultyStorage::Create(const std::string& path) {
  PARKA_ASSIGN(auto stream, Run("Create", path, [&] { return inner_->Create(path); }));
  return std::make_shared<Output>(shared_from_this(), path, std::move(stream));
}

Status FaultyStorage::Put(const std::string& path, std::string_view content,
                          Durability durability) {
  return Run("Put", path, [&] { return inner_->Put(path, content, durability); });
}

Result<std::string> FaultyStorage::PutIfAbsent(const std::string& path, std::string_view content,
                                               Durability durability) {
  return Run("PutIfAbsent", path, [&] { return inner_->PutIfAbsent(path, content, durability); });
}

Result<std::string> FaultyStorage::PutIfMatch(const std::string& path, std::string_view content,
                                              const std::string& version) {
  return Run("PutIfMatch", path, [&] { return inner_->PutIfMatch(path, content, version); });
}

Status FaultyStorage::Delete(const std::string& path, Durability durability) {
  return Run("Delete", path, [&] { return inner_->Delete(path, durability); });
}

Status FaultyStorage::DeleteIfMatch(const std::string& path, const std::string& version) {
  return Run("DeleteIfMatch", path, [&] { return inner_->DeleteIfMatch(path, version); });
}

Status FaultyStorage::DeleteFolder(const std::string& folder) {
  return Run("DeleteFolder", folder, [&] { return inner_->DeleteFolder(folder); });
}

Status FaultyStorage::CreateFolder(const std::string& folder) {
  return Run("CreateFolder", folder, [&] { return inner_->CreateFolder(folder); });
}

}  // namespace parka::test
