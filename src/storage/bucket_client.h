// What all object stores share: retries, stopping, paging, and settling a write whose answer was
// lost.

#pragma once

#include <arrow/util/cancel.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/object_store.h"
#include "storage/paths.h"

namespace parka {

/// Errors name the object. Thread-safe.
class BucketClient {
 public:
  /// The bucket that `location` lies in. Sends nothing.
  static Result<std::shared_ptr<BucketClient>> Open(const Location& location);
  explicit BucketClient(std::unique_ptr<ObjectStore> store) : store_(std::move(store)) {}

  const StorageTraits& traits() const { return *store_->habits().traits; }
  std::string UriOf(const std::string& key) const;

  /// As Storage::WatchStop.
  void WatchStop(const arrow::StopToken& stop);
  /// Tries both conditions of a write on an empty object at `key`, once in a process.
  Status CheckConditions(const std::string& key);

  Result<std::optional<StoredObject>> Head(const std::string& key);
  Result<VersionedFile> Get(const std::string& key);
  /// kConflict if `version` is not empty and the object has another.
  Status GetRange(const std::string& key, const std::string& version, const ObjectRange& range);
  /// Goes on while `visit` returns true.
  Status List(ObjectQuery query, const std::function<Result<bool>(const ObjectPage&)>& visit);

  /// Returns the version. A failed condition is kAlreadyExists or kConflict, unless it failed only
  /// because an earlier attempt of this very call had landed.
  Result<std::string> Put(ObjectWrite write, std::string_view content);
  Status Delete(const std::string& key, const std::optional<std::string>& if_version = {});
  Status CreateFolder(const std::string& key);
  Status DeleteFolder(const std::string& key);

  Status StartUpload(ObjectWrite& write);
  /// Whether a part may be sent before the one before it has arrived.
  bool takes_parts_at_once() const { return !store_->habits().last_part_completes; }
  /// This or the next is kAlreadyExists if another object has the key.
  Status UploadPart(ObjectWrite& write, std::string_view bytes, bool is_last);
  /// Follows the arrival of all parts.
  Status CompleteUpload(const ObjectWrite& write);
  Status AbortUpload(const ObjectWrite& write);

 private:
  template <typename Call>
  auto Send(std::atomic<int64_t>& counter, Call call) -> decltype(call());
  arrow::StopToken Stop();
  Status Retry(std::atomic<int64_t>& counter, const std::function<Status()>& call);
  Status CheckVersion(const std::string& key, const std::optional<std::string>& version);
  Result<std::string> Settle(const ObjectWrite& write, const Status& error);
  Status DeleteAll(std::vector<std::string> keys);
  Status Changed(const std::string& key) const;
  Status Failure(std::string_view action, const std::string& key, const Status& error) const;

  const std::unique_ptr<ObjectStore> store_;
  std::mutex mutex_;
  arrow::StopToken stop_;
  std::atomic<bool> is_given_up_ = false;
};

/// What the keys in a folder start with.
inline std::string AsPrefix(const std::string& key) { return key.empty() ? key : key + "/"; }

}  // namespace parka
