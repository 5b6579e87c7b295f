// The requests that parka makes of an object store. S3, Azure and GCS each implement them.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "storage/storage.h"

namespace parka {

struct StoredObject {
  std::string key;
  int64_t size = 0;
  int64_t modified_ms = 0;
  std::string version;     ///< The ETag, or on GCS the generation.
  std::string write_id;    ///< Which of parka's writes made it. A listing need not fill it.
  bool is_folder = false;  ///< A directory of ADLS, or a blob that stands for one.
  /// Of the content, if the store has one. Unlike S3's ETags, other versions change with each
  /// upload.
  std::string md5;
};

struct ObjectPage {
  std::vector<StoredObject> objects;
  std::vector<std::string> prefixes;
  std::string next;  ///< Empty on the last page.
};

struct ObjectQuery {
  std::string prefix;
  bool recursive = false;
  int limit = 1000;
  std::string after;  ///< `next` of the page before.
};

/// A write of one object, whole or in parts.
struct ObjectWrite {
  std::string key;
  /// The write goes ahead only if there is no such object, or only if it has this version.
  bool if_absent = false;
  std::optional<std::string> if_version;
  /// It does no harm if a store ignores the version because there is no such object.
  bool may_be_missing = false;
  bool is_folder = false;
  std::string write_id;  ///< To be stored with the object.

  std::string upload_id;  ///< On GCS, a secret.
  std::vector<std::string> parts;
  int64_t uploaded_bytes = 0;
};

/// A range of an object, and where its bytes go.
struct ObjectRange {
  int64_t offset = 0;
  int64_t length = 0;
  uint8_t* out = nullptr;
};

/// What a failed request means for its sender.
enum class Setback {
  kFinal,
  kPassing,  ///< Worth another attempt after a while. It may have landed.
  kTooSoon,  ///< The object was written less than a second ago.
  kAgain,    ///< The store's client has learnt something, and will do better at once.
  kMissing,
  kCondition,
  kBadRange,
  kNotImplemented,
};

Status StoreError(Setback setback, std::string message);
/// Without a `setback`, the code decides.
Status HttpError(int code, std::string_view name, std::string_view message,
                 std::optional<Setback> setback = std::nullopt);
Status NoAnswer(std::string_view server, std::string_view reason);
/// kFinal for any other status.
Setback SetbackOf(const Status& status);

/// One bucket or container. Each call sends one request and does not retry; BucketClient does the
/// rest. Thread-safe.
class ObjectStore {
 public:
  struct Habits {
    std::string uri;  ///< Of the bucket, as ParseLocation spells it.
    const StorageTraits* traits = nullptr;
    int max_attempts = 8;
    /// The endpoint of a store that only imitates the vendor's, and may ignore conditions.
    std::string imitation;
    std::string unused_version;  ///< One that no object of an imitation has.
    /// A folder is marked under its own name, not as "folder/", and outlasts its files.
    bool has_real_folders = false;
    bool deletes_in_batches = false;
    /// An upload is neither started nor aborted: the store drops the parts that stay unused.
    bool stages_blocks = false;
    bool last_part_completes = false;
  };

  explicit ObjectStore(Habits habits) : habits_(std::move(habits)) {}
  virtual ~ObjectStore() = default;
  const Habits& habits() const { return habits_; }

  virtual Result<StoredObject> Head(const std::string& key) = 0;
  virtual Result<VersionedFile> Get(const std::string& key) = 0;
  /// Returns the object's version, and as its size the length of the answer. `range.out` is only
  /// valid if that is the length asked for.
  virtual Result<StoredObject> GetRange(const std::string& key, const ObjectRange& range) = 0;
  virtual Result<ObjectPage> List(const ObjectQuery& query) = 0;

  /// Returns the new version.
  virtual Result<std::string> Put(const ObjectWrite& write, std::string_view content) = 0;
  virtual Status Delete(const std::string& key, const std::optional<std::string>& if_version) = 0;
  /// At most 1,000 keys. Returns those that are left.
  virtual Result<std::vector<std::string>> DeleteBatch(const std::vector<std::string>& keys) {
    return keys;
  }

  /// Returns the upload's id. An upload never replaces an object.
  virtual Result<std::string> StartUpload(const ObjectWrite& /*write*/) { return ""; }
  /// Returns the part's entry for `parts`. All but the last are multiples of 1 MiB.
  virtual Result<std::string> UploadPart(const ObjectWrite& write, std::string_view bytes,
                                         bool is_last) = 0;
  virtual Status CompleteUpload(const ObjectWrite& /*write*/) { return Status::OK(); }
  virtual Status AbortUpload(const ObjectWrite& /*write*/) { return Status::OK(); }

 private:
  const Habits habits_;
};

/// These read the store's settings and send nothing. Connections are shared within the process.
Result<std::unique_ptr<ObjectStore>> OpenS3Store(const std::string& bucket);
Result<std::unique_ptr<ObjectStore>> OpenGcsStore(const std::string& bucket);
/// Takes "container" or "container@account.dfs.core.windows.net".
Result<std::unique_ptr<ObjectStore>> OpenAzureStore(const std::string& container);

}  // namespace parka
