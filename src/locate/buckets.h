// Hudi's bucket index: whether a table has one, and which bucket a key falls in.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"
#include "timeline/snapshot.h"

namespace parka {

inline constexpr const char* kBucketIndexFolder = ".hoodie/.bucket_index";
inline constexpr std::string_view kBucketCount = "hoodie.bucket.index.num.buckets";
inline constexpr std::string_view kHashFields = "hoodie.bucket.index.hash.field";

inline constexpr const char* kBucketHashSetting = "parka.bucket.hash";

/// Hudi's simple bucket index: in each partition, a key's hash names its file group.
struct BucketSpec {
  int32_t count = 1;
  /// Empty means all key fields.
  std::vector<std::string> hash_fields;
  /// Writers append logs to fixed file groups, and do not conflict.
  bool non_blocking = false;
  /// Hudi 0.x takes any key with a colon for a list of fields, and 1.x only one with a comma too.
  bool hashes_like_0x = false;

  int32_t BucketOf(std::string_view record_key) const;
  std::string NewFileId(int32_t bucket, Host& host) const;
  bool operator==(const BucketSpec&) const = default;
};

/// The number that starts a bucket's file id.
std::optional<int32_t> BucketOfFileId(std::string_view file_id);

/// Whether the settings, the table's properties or its files speak of buckets.
Result<bool> IsBucketed(const Snapshot& snapshot, const Settings& settings);

/// Empty for a table without buckets. Refuses, by name, buckets that parka cannot write, and never
/// guesses their number.
Result<std::optional<BucketSpec>> ResolveBuckets(const Snapshot& snapshot,
                                                 const Settings& settings);

}  // namespace parka
