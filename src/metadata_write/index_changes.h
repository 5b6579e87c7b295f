// Records on their way into the metadata table, by the file group that each falls in.

#pragma once

#include <deque>

#include "job/job.h"
#include "metadata/metadata_table.h"

namespace parka {

/// Keys with their bodies. An empty body removes the key.
using RecordList = std::vector<std::pair<std::string, std::string>>;

/// They spill. Thread-safe; read them only after Finish.
class IndexChanges {
 public:
  struct Shard {
    FileGroupId group;
    /// The file group must be created, even if it gets no record.
    bool is_new = false;
  };
  struct Change {
    std::string_view key;
    /// For a removal from the record index, the location that the key has left.
    std::string_view body;
    bool removes = false;
  };
  /// Sorted by key, each key's removals first. No two runs share a key.
  using RunVisitor = std::function<Status(std::span<const Change> run)>;

  /// The shards that an index's keys are spread over.
  struct Route {
    size_t first = 0;
    size_t count = 0;
    bool by_value = false;
  };
  /// By index and scope.
  using Routes = std::map<std::pair<std::string, std::optional<std::string>>, Route>;

  /// The indexes in `built` start afresh, with that many file groups (in each scope).
  IndexChanges(MetadataTablePtr table, std::map<std::string, size_t> built = {});
  /// For a worker, which can only add to what the driver has touched.
  IndexChanges(Routes routes, ShufflePtr records)
      : shuffle_(std::move(records)), routes_(std::move(routes)) {}

  /// `scope` is as for MetadataTable::Shards.
  Status Add(const std::string& index, const ArrayPtr& keys, std::string_view body, bool removes,
             const std::string* scope = nullptr);
  Status Add(const std::string& index, const RecordList& records);
  /// Makes the index's file groups part of the changes.
  Status Touch(const std::string& index, const std::string* scope = nullptr);

  /// Follows the last addition.
  Status Finish();

  /// Whether `now` has the file groups that the records were spread over.
  Result<bool> Fits(const MetadataTable& now) const;
  /// Spreads further records over the file groups of a later state, which fits.
  void Follow(MetadataTablePtr now) { table_ = std::move(now); }

  const std::deque<Shard>& shards() const { return shards_; }
  /// It holds the records that workers have made.
  Job& job() { return job_; }
  const Routes& routes() const { return routes_; }
  const ShufflePtr& records() const { return shuffle_; }
  /// Where a shard's lie among those.
  static Shuffle::Range RangeOf(size_t shard);
  static Status Read(const Shuffle& records, size_t shard, const std::string& index,
                     const Runtime& runtime, const RunVisitor& visit);

 private:
  Result<Route> RouteOf(const std::string& index, const std::string* scope);
  Status Store(const std::string& index, const RecordList& records);
  Status Scatter(const std::string& index, const std::string* scope, arrow::ArrayVector columns);

  MetadataTablePtr table_;
  Job job_;
  const std::map<std::string, size_t> built_;
  const ShufflePtr shuffle_;
  std::mutex mutex_;
  Routes routes_;
  std::deque<Shard> shards_;
  /// By index. A batch for the few records of each partition would take many times their size.
  std::map<std::string, RecordList> waiting_;
};

}  // namespace parka
