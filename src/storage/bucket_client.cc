#include "storage/bucket_client.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ranges>
#include <set>

#include "base/host.h"
#include "base/text.h"
#include "storage/back_off.h"
#include "storage/parallel_io.h"
#include "storage/range_file.h"
#include "storage/store_waits.h"
#include "storage/transport.h"

namespace parka {
namespace {

struct {
  std::atomic<int64_t> get, head, list, put, remove;
} sent;

// Some stores quote an ETag in a header but not in a listing.
std::string Unquoted(std::string etag) {
  std::erase(etag, '"');
  return etag;
}

bool IsBucketName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_';
  });
}

}  // namespace

Result<std::shared_ptr<BucketClient>> BucketClient::Open(const Location& location) {
  const std::string name(location.bucket());
  const bool is_azure = location.scheme == "abfss";
  // Not echoed: it may be the old form with a secret in it, key:secret@bucket.
  if (!is_azure && !IsBucketName(name)) {
    return Usage("write {0}://bucket/prefix; this {0}:// URI has no bucket", location.scheme);
  }
  const auto open = is_azure                  ? OpenAzureStore
                    : location.scheme == "gs" ? OpenGcsStore
                                              : OpenS3Store;
  PARKA_ASSIGN(auto store, open(name));
  return std::make_shared<BucketClient>(std::move(store));
}

std::string BucketClient::UriOf(const std::string& key) const {
  return key.empty() ? store_->habits().uri : store_->habits().uri + "/" + key;
}

void BucketClient::WatchStop(const arrow::StopToken& stop) {
  const std::scoped_lock guard(mutex_);
  stop_ = stop;
}

arrow::StopToken BucketClient::Stop() {
  const std::scoped_lock guard(mutex_);
  return stop_;
}

Status BucketClient::Retry(std::atomic<int64_t>& counter, const std::function<Status()>& call) {
  const arrow::StopToken stop = Stop();
  // Clearing up after a stop takes many requests, and one is enough to find the store down.
  if (!stop.IsStopRequested()) is_given_up_ = false;
  if (is_given_up_) return IoError("interrupted");
  const RequestWatch watch(stop);
  const StoreWait wait;
  for (int attempt = 1, lessons = 0;;) {
    ++counter;
    const Status status = call();
    const Setback setback = SetbackOf(status);
    if (setback == Setback::kAgain && ++lessons <= 2) continue;
    const bool is_last = attempt == store_->habits().max_attempts;
    if (setback == Setback::kTooSoon) {
      // Also after a stop, or the lock would stay taken.
      if (is_last || (stop.IsStopRequested() && attempt > 2)) return status;
      SystemHost()->SleepMs(1000 + static_cast<int64_t>(SystemHost()->Random() % 250));
    } else {
      if (setback != Setback::kPassing) return status;
      if (!is_last) BackOff(attempt, stop);
      if (stop.IsStopRequested()) is_given_up_ = true;
      if (is_given_up_ || is_last) return status;
    }
    ++attempt;
  }
}

template <typename Call>
auto BucketClient::Send(std::atomic<int64_t>& counter, Call call) -> decltype(call()) {
  std::optional<decltype(call())> answer;
  PARKA_TRY(Retry(counter, [&] { return answer.emplace(call()).status(); }));
  return *std::move(answer);
}

Status BucketClient::CheckConditions(const std::string& key) {
  static std::mutex mutex;
  static auto* const proven = new std::set<std::string>;
  const ObjectStore::Habits& habits = store_->habits();
  const std::string place = habits.imitation + " " + habits.uri;
  if (const std::scoped_lock guard(mutex); habits.imitation.empty() || proven->contains(place)) {
    return Status::OK();
  }
  const auto check = [&](ObjectWrite write, std::string_view header) {
    write.write_id = SystemHost()->NewUuid();
    const auto put = [&] { return store_->Put(write, "").status(); };
    Status status = Retry(sent.put, put);
    // The first writer of a table creates the object.
    if (status.ok()) status = Retry(sent.put, put);
    if (SetbackOf(status) == Setback::kCondition) return Status::OK();
    if (SetbackOf(status) != Setback::kNotImplemented) PARKA_TRY(Failure("write", key, status));
    std::ignore = Delete(key);
    return Unsupported(
        "the store at {} does not honour {} on PUT, so writers could overwrite each other's "
        "commits; parka can read its tables, but writes only to a store that does",
        habits.imitation, header);
  };
  const std::array writes = {ObjectWrite{.key = key, .if_absent = true},
                             ObjectWrite{.key = key, .if_version = habits.unused_version}};
  // Once the object is there, a sound store refuses both at the first try.
  std::array is_refused = {false, false};
  std::atomic<bool> was_written = false;
  const auto try_once = [&](size_t i) {
    ObjectWrite write = writes[i];
    write.write_id = SystemHost()->NewUuid();
    ++sent.put;
    const RequestWatch watch(Stop());
    const Status status = store_->Put(write, "").status();
    if (status.ok()) was_written = true;
    is_refused[i] = SetbackOf(status) == Setback::kCondition;
    return Status::OK();
  };
  PARKA_TRY(RunWaiting(writes.size(), try_once));
  if (was_written) PARKA_TRY(RunWaiting(writes.size(), try_once));
  if (!is_refused[0]) PARKA_TRY(check(writes[0], "If-None-Match"));
  if (!is_refused[0] || !is_refused[1]) PARKA_TRY(check(writes[1], "If-Match"));
  const std::scoped_lock guard(mutex);
  proven->insert(place);
  return Status::OK();
}

Result<std::optional<StoredObject>> BucketClient::Head(const std::string& key) {
  auto object = Send(sent.head, [&] { return store_->Head(key); });
  if (SetbackOf(object.status()) == Setback::kMissing) return std::nullopt;
  PARKA_TRY(Failure("read", key, object.status()));
  return *std::move(object);
}

Result<VersionedFile> BucketClient::Get(const std::string& key) {
  auto file = Send(sent.get, [&] { return store_->Get(key); });
  if (SetbackOf(file.status()) == Setback::kMissing) {
    return NotFound("{} does not exist", UriOf(key));
  }
  PARKA_TRY(Failure("read", key, file.status()));
  return file;
}

Status BucketClient::GetRange(const std::string& key, const std::string& version,
                              const ObjectRange& range) {
  // An answer is buffered whole, and a failure repeats all of it.
  constexpr int64_t kLongestRange = 16 << 20;
  for (int64_t done = 0; done < range.length; done += kLongestRange) {
    const ObjectRange piece{range.offset + done, std::min(kLongestRange, range.length - done),
                            range.out + done};
    const auto object = Send(sent.get, [&] { return store_->GetRange(key, piece); });
    const Setback setback = SetbackOf(object.status());
    if (setback == Setback::kMissing) return NotFound("{} does not exist", UriOf(key));
    if (setback == Setback::kBadRange) return Truncated(UriOf(key), piece.offset + piece.length);
    PARKA_TRY(Failure("read", key, object.status()));
    if (!version.empty() && Unquoted(object->version) != Unquoted(version)) {
      return Conflict("{} was replaced while it was being read", UriOf(key));
    }
    if (object->size > piece.length) {
      return IoError("cannot read {}: the server ignored the byte range", UriOf(key));
    }
    if (object->size < piece.length) return Truncated(UriOf(key), range.offset + range.length);
  }
  return Status::OK();
}

Status BucketClient::List(ObjectQuery query,
                          const std::function<Result<bool>(const ObjectPage&)>& visit) {
  while (true) {
    const auto page = Send(sent.list, [&] { return store_->List(query); });
    PARKA_TRY(Failure("list", query.prefix, page.status()));
    if (!page->next.empty() && page->next == query.after) {
      return IoError("cannot list {}: the server cut the listing short", UriOf(query.prefix));
    }
    PARKA_ASSIGN(const bool goes_on, visit(*page));
    if (!goes_on || page->next.empty()) return Status::OK();
    query.after = page->next;
  }
}

Result<std::string> BucketClient::Put(ObjectWrite write, std::string_view content) {
  if (!write.may_be_missing) PARKA_TRY(CheckVersion(write.key, write.if_version));
  write.write_id = SystemHost()->NewUuid();
  auto version = Send(sent.put, [&] { return store_->Put(write, content); });
  return version.ok() ? version : Settle(write, version.status());
}

Status BucketClient::Delete(const std::string& key, const std::optional<std::string>& if_version) {
  PARKA_TRY(CheckVersion(key, if_version));
  const Status status = Retry(sent.remove, [&] { return store_->Delete(key, if_version); });
  if (SetbackOf(status) == Setback::kMissing) return if_version ? Changed(key) : Status::OK();
  if (SetbackOf(status) == Setback::kCondition) return Changed(key);
  return Failure("delete", key, status);
}

Status BucketClient::CreateFolder(const std::string& key) {
  if (key.empty()) return Status::OK();
  if (!store_->habits().has_real_folders) return Put({.key = AsPrefix(key)}, "").status();
  const Status status = Put({.key = key, .if_absent = true, .is_folder = true}, "").status();
  if (status.ok() || Is(status, ErrorKind::kAlreadyExists)) return Status::OK();
  // ADLS has more ways than one to refuse a write to a directory.
  const auto found = Head(key).ValueOr(std::nullopt);
  return found && found->is_folder ? Status::OK() : status;
}

Status BucketClient::DeleteFolder(const std::string& key) {
  std::set<std::string> folders;
  const auto delete_files = [&](const ObjectPage& page) -> Result<bool> {
    std::vector<std::string> files;
    for (const StoredObject& object : page.objects) {
      if (object.is_folder) folders.insert(object.key);
      if (!object.is_folder) files.push_back(object.key);
    }
    PARKA_TRY(DeleteAll(std::move(files)));
    return true;
  };
  PARKA_TRY(List({.prefix = AsPrefix(key), .recursive = true}, delete_files));
  if (store_->habits().has_real_folders && !key.empty()) {
    PARKA_ASSIGN(const auto object, Head(key));
    if (object && object->is_folder) folders.insert(key);
  }
  // Only an empty directory can be deleted.
  for (const std::string& folder : std::views::reverse(folders)) PARKA_TRY(Delete(folder));
  return Status::OK();
}

Status BucketClient::DeleteAll(std::vector<std::string> keys) {
  if (store_->habits().deletes_in_batches && !keys.empty()) {
    auto left = Send(sent.remove, [&] { return store_->DeleteBatch(keys); });
    if (SetbackOf(left.status()) == Setback::kPassing) {
      return Failure("delete", keys.front(), left.status());
    }
    // Some S3-compatible stores have no batch delete, or want another checksum with it.
    if (left.ok()) keys = *std::move(left);
  }
  return RunWaiting(keys.size(), [&](size_t i) { return Delete(keys[i]); });
}

Status BucketClient::StartUpload(ObjectWrite& write) {
  write.write_id = SystemHost()->NewUuid();
  if (store_->habits().stages_blocks) return Status::OK();
  const Status status =
      Send(sent.put, [&] { return store_->StartUpload(write); }).Value(&write.upload_id);
  return status.ok() ? status : Settle(write, status).status();
}

Status BucketClient::UploadPart(ObjectWrite& write, std::string_view bytes, bool is_last) {
  auto part = Send(sent.put, [&] { return store_->UploadPart(write, bytes, is_last); });
  if (!part.ok()) return Settle(write, part.status()).status();
  write.parts.push_back(*std::move(part));
  write.uploaded_bytes += std::ssize(bytes);
  return Status::OK();
}

Status BucketClient::CompleteUpload(const ObjectWrite& write) {
  if (store_->habits().last_part_completes) return Status::OK();
  const Status status = Retry(sent.put, [&] { return store_->CompleteUpload(write); });
  return status.ok() ? status : Settle(write, status).status();
}

Status BucketClient::AbortUpload(const ObjectWrite& write) {
  const Status status = Retry(sent.remove, [&] { return store_->AbortUpload(write); });
  if (SetbackOf(status) == Setback::kMissing) return Status::OK();
  return Failure("abort the upload of", write.key, status);
}

// MinIO and GCS's emulator ignore the version on a delete, and MinIO on a write when the object is
// missing.
Status BucketClient::CheckVersion(const std::string& key,
                                  const std::optional<std::string>& version) {
  if (!version || store_->habits().imitation.empty()) return Status::OK();
  PARKA_ASSIGN(const auto object, Head(key));
  return object && object->version == *version ? Status::OK() : Changed(key);
}

// A write whose answer was lost fails its own condition when it is sent again. The id that
// each write stores with the object tells that from losing to another writer.
Result<std::string> BucketClient::Settle(const ObjectWrite& write, const Status& error) {
  const bool is_missing = SetbackOf(error) == Setback::kMissing;
  if (SetbackOf(error) != Setback::kCondition && !is_missing) {
    return Failure("write", write.key, error);
  }
  PARKA_ASSIGN(const auto object, Head(write.key));
  if (object && object->write_id == write.write_id) return object->version;
  if (write.if_version) return Changed(write.key);
  if (!write.if_absent || (is_missing && !object)) return Failure("write", write.key, error);
  return AlreadyExists("{} already exists", UriOf(write.key));
}

Status BucketClient::Changed(const std::string& key) const {
  return Conflict("{} has been changed or deleted", UriOf(key));
}

Status BucketClient::Failure(std::string_view action, const std::string& key,
                             const Status& error) const {
  if (error.ok()) return error;
  const std::string what = fmt::format("cannot {} {}", action, UriOf(key));
  return error.IsIOError() ? IoError("{}: {}", what, error.message()) : Annotate(error, what);
}

StoreRequests StoreRequestCounts() {
  return {sent.get, sent.head, sent.list, sent.put, sent.remove};
}

}  // namespace parka
