#include "locate/buckets.h"

#include "merge/index_type.h"
#include "metadata/keys.h"

namespace parka {
namespace {

constexpr int kBucketDigits = 8;

// A value may hold both separators: it ends at the last comma before the next colon that has one.
size_t EndOfKeyValue(std::string_view key, size_t start) {
  for (size_t colon = key.find(':', start); colon != std::string::npos;
       colon = key.find(':', colon + 1)) {
    const size_t comma = key.rfind(',', colon);
    if (comma != std::string::npos && comma >= start) return comma;
  }
  return key.size();
}

// Spark SQL keeps some writer settings among the table's properties.
std::string BucketSetting(const TableConfig& config, const Settings& settings,
                          std::string_view key) {
  return settings.Has(key) ? settings.Text(key) : config.Get(key);
}

bool NamesBuckets(const TableConfig& config, const Settings& settings) {
  return IndexType(settings).is_bucket() ||
         IndexType(ToUpper(config.Get(kIndexTypeSetting))).is_bucket() ||
         !config.Get(kBucketCount).empty();
}

Status CheckSimpleBuckets(const Snapshot& snapshot, const Settings& settings) {
  Storage& storage = snapshot.meta().storage();
  PARKA_ASSIGN(const auto folders, storage.List(kBucketIndexFolder));
  const auto has = [&](std::string_view name) {
    return std::ranges::count(folders, name, &FileInfo::name) > 0;
  };
  if (has("consistent_hashing_metadata") ||
      EqualsIgnoreCase(
          BucketSetting(snapshot.meta().config(), settings, "hoodie.index.bucket.engine"),
          "CONSISTENT_HASHING")) {
    return Unsupported("{} uses consistent-hashing buckets, which parka reads but does not write",
                       storage.root());
  }
  if (!has("partition_bucket_index_meta")) return Status::OK();
  return Unsupported("{} has a bucket count for each partition, which parka does not write",
                     storage.root());
}

Status CheckBucketsFit(const Snapshot& snapshot, const BucketSpec& spec) {
  const TableConfig& config = snapshot.meta().config();
  if (config.keys.key_fields.empty()) return Invalid("the bucket index needs a key");
  for (const std::string& field : spec.hash_fields) {
    if (std::ranges::count(config.keys.key_fields, field) == 0) {
      return Invalid("{} names {}, which is no key column", kHashFields, field);
    }
  }
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    for (const WriteStat& stat : commit->stats) {
      if (BucketOfFileId(stat.group.file_id).value_or(spec.count) < spec.count) continue;
      return Invalid("file group {} is none of {} buckets; a table's buckets cannot change",
                     JoinPath(stat.group.partition, stat.group.file_id), spec.count);
    }
  }
  return Status::OK();
}

}  // namespace

int32_t BucketSpec::BucketOf(std::string_view record_key) const {
  uint32_t hash = 1;
  bool has_input = false;
  const auto mix = [&](std::string_view input) {
    hash = (31 * hash) + static_cast<uint32_t>(JavaStringHash(input));
    has_input = true;
  };
  const auto mix_field = [&](std::string_view part, size_t colon) {
    if (!hash_fields.empty() && std::ranges::count(hash_fields, part.substr(0, colon)) == 0) return;
    const std::string_view value = part.substr(colon + 1);
    mix(value == "__null__" || value == "__empty__" ? "" : value);
  };
  const bool has_colon = record_key.find(':') != std::string::npos;
  if (has_colon && hashes_like_0x) {
    // Java's split drops empty parts at the end. With no part left, the list's hash is 1.
    while (record_key.ends_with(',')) record_key.remove_suffix(1);
    for (size_t at = 0, end = 0; at < record_key.size(); at = end + 1) {
      end = std::min(record_key.find(',', at), record_key.size());
      const std::string_view part = record_key.substr(at, end - at);
      const size_t colon = part.find(':');
      colon == std::string::npos ? mix(part) : mix_field(part, colon);
    }
    has_input = true;
  } else if (has_colon && record_key.find(',') != std::string::npos) {
    for (size_t at = 0, end = 0; at < record_key.size(); at = end + 1) {
      const size_t colon = record_key.find(':', at);
      if (colon == std::string::npos) break;
      end = EndOfKeyValue(record_key, colon + 1);
      mix_field(record_key.substr(at, end - at), colon - at);
    }
  }
  if (!has_input) mix(record_key);
  return static_cast<int32_t>(hash & 0x7FFFFFFF) % count;
}

std::string BucketSpec::NewFileId(int32_t bucket, Host& host) const {
  const std::string rest =
      non_blocking ? "-0000-0000-0000-000000000000" : host.NewUuid().substr(kBucketDigits);
  return fmt::format("{:08}{}-0", bucket, rest);
}

std::optional<int32_t> BucketOfFileId(std::string_view file_id) {
  if (!file_id.starts_with("000") || file_id.find_first_not_of("0123456789") != kBucketDigits) {
    return std::nullopt;
  }
  return static_cast<int32_t>(ParseInt(file_id.substr(0, kBucketDigits)).value_or(0));
}

Result<bool> IsBucketed(const Snapshot& snapshot, const Settings& settings) {
  if (NamesBuckets(snapshot.meta().config(), settings)) return true;
  bool has_files = false;
  bool all_bucketed = true;
  for (const CommitMetadataPtr& commit : snapshot.commits()) {
    for (const WriteStat& stat : commit->stats) {
      has_files = true;
      all_bucketed &= BucketOfFileId(stat.group.file_id).has_value();
    }
  }
  if (has_files && all_bucketed) return true;
  PARKA_ASSIGN(const auto index_files, snapshot.meta().storage().List(kBucketIndexFolder));
  return !index_files.empty();
}

Result<std::optional<BucketSpec>> ResolveBuckets(const Snapshot& snapshot,
                                                 const Settings& settings) {
  constexpr int64_t kMaxBuckets = 100'000;
  const TableConfig& config = snapshot.meta().config();
  BucketSpec spec{
      .non_blocking = settings.Text("hoodie.write.concurrency.mode").starts_with("NON_BLOCKING"),
      .hashes_like_0x = settings.Text(kBucketHashSetting) == "0.X"};
  PARKA_ASSIGN(const bool bucketed, IsBucketed(snapshot, settings));
  if (spec.non_blocking && (!bucketed || config.type != TableType::kMergeOnRead ||
                            config.version.names_logs_by_slice())) {
    return Invalid(
        "non-blocking concurrency needs the bucket index, on a merge-on-read table of version 8 "
        "or 9");
  }
  if (!bucketed) {
    if (!settings.Has(kBucketCount)) return std::nullopt;
    return Usage("{} needs -c hoodie.index.type=BUCKET", kBucketCount);
  }
  PARKA_TRY(CheckSimpleBuckets(snapshot, settings));
  std::string count = BucketSetting(config, settings, kBucketCount);
  if (count.empty() && snapshot.writes().empty()) count = settings.Text(kBucketCount);
  if (count.empty() || !NamesBuckets(config, settings) ||
      (settings.Has(kIndexTypeSetting) && !IndexType(settings).is_bucket())) {
    return Invalid(
        "{} is bucketed, or is asked to be, and a wrong number of buckets would duplicate keys; "
        "run `parka adopt` with the Spark job's options, or pass -c hoodie.index.type=BUCKET -c "
        "{}=N, and any {}",
        snapshot.meta().storage().root(), kBucketCount, kHashFields);
  }
  const int64_t number = ParseInt(count).value_or(0);
  if (number < 1 || number > kMaxBuckets) {
    return Usage("{} must be from 1 to {}, not {}", kBucketCount, kMaxBuckets, count);
  }
  if (!config.Get(kBucketCount).empty() && config.Get(kBucketCount) != count) {
    return Invalid("{} is given as {}, but the table has {}", kBucketCount, count,
                   config.Get(kBucketCount));
  }
  spec.count = static_cast<int32_t>(number);
  spec.hash_fields = SplitList(BucketSetting(config, settings, kHashFields));
  if (spec.hash_fields.empty()) spec.hash_fields = config.keys.key_fields;
  PARKA_TRY(CheckBucketsFit(snapshot, spec));
  return spec;
}

}  // namespace parka
