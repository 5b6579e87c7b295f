// How a table's plans spell the full paths of its files. Hudi opens them with the file system of
// its own base path, which takes only one scheme: s3:// or s3a://, abfs:// or abfss://.

#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "storage/storage.h"

namespace parka {

class MetaClient;
class Timeline;

class PlanUris {
 public:
  /// `bucket` is one of BucketSpellings, or empty for the usual one.
  explicit PlanUris(const Storage& storage, std::string bucket = "")
      : storage_(&storage), bucket_(std::move(bucket)) {}

  /// Follows the newest plan that names a file, and without one takes s3a:// or abfss://.
  static Result<PlanUris> Of(const MetaClient& meta, const Timeline& timeline);

  /// The same spelling for another root, such as the metadata table's.
  PlanUris Below(const Storage& storage) const { return PlanUris(storage, bucket_); }
  std::string operator()(std::string_view path) const;

 private:
  const Storage* storage_;
  std::string bucket_;
};

}  // namespace parka
