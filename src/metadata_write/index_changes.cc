#include "metadata_write/index_changes.h"

#include <arrow/api.h>

#include "base/key_hash.h"
#include "metadata/keys.h"

namespace parka {
namespace {

// A file group's records are sorted this many parts at a time, or more if they fit in memory.
constexpr int64_t kPartsOfShard = 16;
// Statistics come in bulk only with thousands of files, where more log blocks cost little.
constexpr int64_t kStatsRunBytes = 256 << 10;
// The records of a file all repeat its name, so they shrink well while they wait for the commit.
constexpr int64_t kPlainRecordBytes = 1 << 20;

// They shrink only if they stay together, and their keys all end in the same hash of that name.
int64_t PartOfStats(std::string_view key) {
  constexpr size_t kSharedEnd = 12;
  int64_t sum = 0;
  for (const uint8_t byte : key.substr(key.size() - std::min(key.size(), kSharedEnd))) sum += byte;
  return sum % kPartsOfShard;
}

}  // namespace

IndexChanges::IndexChanges(MetadataTablePtr table, std::map<std::string, size_t> built)
    : table_(std::move(table)),
      job_(table_->meta().runtime().cluster),
      built_(std::move(built)),
      shuffle_(std::make_shared<Shuffle>(
          table_->meta().shared_runtime(),
          arrow::schema({arrow::field("key", arrow::utf8()), arrow::field("body", arrow::utf8()),
                         arrow::field("removes", arrow::int8())}),
          kPlainRecordBytes)) {}

Result<IndexChanges::Route> IndexChanges::RouteOf(const std::string& index,
                                                  const std::string* scope) {
  const std::lock_guard lock(mutex_);
  const Routes::key_type key(index, scope == nullptr ? std::nullopt : std::optional(*scope));
  if (const auto found = routes_.find(key); found != routes_.end()) return found->second;
  if (!table_) return InternalError("a worker was not told of an index's file groups");
  const auto built = built_.find(index);
  std::vector<FileSlice> stored;
  if (built == built_.end()) {
    PARKA_ASSIGN(stored, table_->Shards(index, scope));
  }
  const size_t first = shards_.size();
  for (const FileSlice& slice : stored) shards_.push_back({slice.group});
  const size_t added = built != built_.end() ? built->second : stored.empty() ? 1 : 0;
  for (size_t number = 0; number < added; ++number) {
    shards_.push_back(
        {{index, fmt::format("{}{:04}-0", FileIdPrefix(index, scope), number)}, true});
  }
  const bool by_value = index.starts_with(kSecondaryIndexPrefix) &&
                        table_->catalog().DefinitionOf(index).shards_by_value();
  return routes_[key] = {first, shards_.size() - first, by_value};
}

Status IndexChanges::Touch(const std::string& index, const std::string* scope) {
  return RouteOf(index, scope).status();
}

Status IndexChanges::Scatter(const std::string& index, const std::string* scope,
                             arrow::ArrayVector columns) {
  const int64_t rows = columns[0]->length();
  if (rows == 0) return Status::OK();
  PARKA_ASSIGN(const Route route, RouteOf(index, scope));
  const BatchPtr batch = arrow::RecordBatch::Make(shuffle_->schema(), rows, std::move(columns));
  const arrow::StringArray& keys = StringsOf(*batch, 0);
  std::vector<Shuffle::Bucket> buckets = ShardsOf(HashKeys(keys), kPartsOfShard);
  const bool holds_stats = index == kColumnStatsIndex || index == kPartitionStatsIndex;
  for (int64_t row = 0; row < rows; ++row) {
    const std::string_view key = keys.GetView(row);
    const size_t shard = FileGroupOf(route.by_value ? SecondaryPrefixOf(key) : key, route.count);
    if (holds_stats) buckets[row] = PartOfStats(key);
    buckets[row] += static_cast<int64_t>(route.first + shard) * kPartsOfShard;
  }
  return shuffle_->Scatter(0, batch, buckets);
}

Status IndexChanges::Add(const std::string& index, const ArrayPtr& keys, std::string_view body,
                         bool removes, const std::string* scope) {
  constexpr int64_t kRowsAtOnce = 1 << 18;
  for (int64_t first = 0; first < keys->length(); first += kRowsAtOnce) {
    const ArrayPtr part = keys->Slice(first, kRowsAtOnce);
    PARKA_ASSIGN(const ArrayPtr bodies, RepeatString(body, part->length()));
    PARKA_TRY(
        Scatter(index, scope,
                {part, bodies,
                 ToArray(std::vector<int8_t>(part->length(), static_cast<int8_t>(removes)))}));
  }
  return Status::OK();
}

Status IndexChanges::Add(const std::string& index, const RecordList& records) {
  constexpr size_t kRecordsAtOnce = 2048;
  constexpr size_t kLargeRecordBytes = 4096;
  if (records.empty()) return Status::OK();
  if (std::ranges::any_of(
          records, [](const auto& record) { return record.second.size() > kLargeRecordBytes; })) {
    return Store(index, records);
  }
  PARKA_TRY(Touch(index));
  std::unique_lock lock(mutex_);
  RecordList& waiting = waiting_[index];
  waiting.insert(waiting.end(), records.begin(), records.end());
  if (waiting.size() < kRecordsAtOnce) return Status::OK();
  const RecordList batch = std::exchange(waiting, {});
  lock.unlock();
  return Store(index, batch);
}

Status IndexChanges::Finish() {
  for (const auto& [index, records] : std::exchange(waiting_, {})) PARKA_TRY(Store(index, records));
  return Status::OK();
}

Status IndexChanges::Store(const std::string& index, const RecordList& records) {
  arrow::StringBuilder keys;
  arrow::StringBuilder bodies;
  std::vector<int8_t> removes;
  for (const auto& [key, body] : records) {
    PARKA_TRY(keys.Append(key));
    PARKA_TRY(bodies.Append(body));
    removes.push_back(static_cast<int8_t>(body.empty()));
  }
  arrow::ArrayVector columns = {nullptr, nullptr, ToArray(std::move(removes))};
  PARKA_ASSIGN(columns[0], keys.Finish());
  PARKA_ASSIGN(columns[1], bodies.Finish());
  return Scatter(index, nullptr, std::move(columns));
}

Result<bool> IndexChanges::Fits(const MetadataTable& now) const {
  for (const auto& [key, route] : routes_) {
    PARKA_ASSIGN(const auto stored, now.Shards(key.first, key.second ? &*key.second : nullptr));
    if (stored.size() != (shards_[route.first].is_new ? 0 : route.count)) return false;
    if (!stored.empty() && stored[0].group != shards_[route.first].group) return false;
  }
  return true;
}

Shuffle::Range IndexChanges::RangeOf(size_t shard) {
  const int64_t first = static_cast<int64_t>(shard) * kPartsOfShard;
  return {first, first + kPartsOfShard};
}

Status IndexChanges::Read(const Shuffle& records, size_t shard, const std::string& index,
                          const Runtime& runtime, const RunVisitor& visit) {
  std::vector<BatchPtr> held;
  std::vector<Change> run;
  int64_t bytes = 0;
  int64_t limit = runtime.memory->task_bytes();
  if (index == kColumnStatsIndex || index == kPartitionStatsIndex) {
    limit = std::min(limit, kStatsRunBytes);
  }
  const Shuffle::Range range = RangeOf(shard);
  const std::vector<Shuffle::Bucket> parts = records.Buckets(range.begin, range.end);
  for (const Shuffle::Bucket part : parts) {
    PARKA_TRY(records.Read(part, [&](const BatchPtr& batch) {
      held.push_back(batch);
      const arrow::StringArray& keys = StringsOf(*batch, 0);
      const arrow::StringArray& bodies = StringsOf(*batch, 1);
      const auto removes = ValuesOf<int8_t>(*batch, 2);
      for (int64_t row = 0; row < keys.length(); ++row) {
        run.push_back({keys.GetView(row), bodies.GetView(row), removes[row] != 0});
      }
      return Status::OK();
    }));
    bytes += records.SizeOf(part).bytes;
    if (bytes < limit && part != parts.back()) continue;
    std::ranges::sort(run, [](const Change& a, const Change& b) {
      const int order = a.key.compare(b.key);
      return order != 0 ? order < 0 : std::tie(b.removes, a.body) < std::tie(a.removes, b.body);
    });
    PARKA_TRY(visit(run));
    held.clear();
    run.clear();
    bytes = 0;
  }
  return Status::OK();
}

}  // namespace parka
