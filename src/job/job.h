// The one way to run a stage of a write or a service: on this process's threads, or on a cluster.
//
// A stage is a struct that holds what its tasks share, and has these members:
//
//   kName        what progress reports call it, and what workers know it by
//   Task, Report plain data
//   Bind(table)  builds what it lacks of those others, once in each process
//   Run(tasks)   does a share of the tasks on the runtime's threads, and reports on them together
//
// and where it needs them:
//
//   Fields()     its members that travel, if not all. Others come from Bind, or serve threads
//   alone. Shuffles()   those that it reads or adds to. A worker has its own for each share.
//   Reads(tasks) the rows of them that a share reads
//   Weight(task) for making even shares
//   kLeastShare  the fewest tasks that are worth a share
//   kWritesFiles its tasks write announced files of its `instant`, and each is a share by itself
//   name()       in place of kName, for people
//
// In this process all tasks are one share: nothing is serialized, and the shuffles are the stage's
// own.

#pragma once

#include "base/shuffle.h"
#include "job/cluster.h"
#include "job/job_folder.h"
#include "job/message.h"
#include "merge/table_state.h"

namespace parka {

/// The table as a stage's tasks see it. A worker's snapshot knows only what is visible.
struct JobTable {
  const TableState& state;
  const Snapshot& snapshot;
  /// Null for a stage of the metadata table.
  TableSchemaPtr schema;
  /// On a worker, where attempts at a task may race, this is AttemptFiles.
  FileCreator create = PlainFiles(state.meta->shared_storage());
  /// On a worker of a stage that writes files: a folder that goes with the stage.
  std::string scratch = {};
};

struct ShuffleRead {
  ShufflePtr shuffle;
  Shuffle::Range range;
};

/// What a task weighs that reads the slice: opening a file costs about as much as a megabyte.
inline int64_t WeightOf(const FileSlice& slice) {
  return (1 << 20) + slice.base_size() + slice.log_size();
}

/// Cuts a list into at most `shares` runs of about equal weight, and returns where each ends.
std::vector<size_t> EvenShares(std::span<const int64_t> weights, int64_t shares);

/// A stage on a worker. One that gives rows rather than a report is scanned.
struct BoundStage {
  std::function<Result<Json>(const Json& tasks, std::span<const ShufflePtr> shuffles)> run;
  std::function<Result<std::shared_ptr<arrow::RecordBatchReader>>(const Json& tasks)> scan;
};
using StageBinder = Result<BoundStage> (*)(const JobTable& table, const Json& fields);
/// Every stage that the library can send enters itself here, as the library loads.
std::map<std::string_view, StageBinder>& StageBinders();

/// Stages that pass rows to one another. On a cluster those lie in a folder that goes with the job.
class Job {
 public:
  /// Without a cluster, it runs on the table's threads.
  explicit Job(ClusterPtr cluster = nullptr) : cluster_(std::move(cluster)) {}

  bool is_local() const { return !cluster_; }
  /// These two are a cluster's. The second is as in MemoryBudget.
  int64_t parallelism() const { return cluster_->parallelism; }
  int64_t task_bytes() const { return std::min<int64_t>(cluster_->task_memory / 10, 128 << 20); }

  /// Returns the report of each share. Reports, and the rows that shares add to a bucket, are in
  /// the order of the tasks. Once it has returned, a task that still runs can add no file.
  template <typename Stage>
  Result<std::vector<typename Stage::Report>> Run(const JobTable& table, Stage stage,
                                                  std::span<const typename Stage::Task> tasks) {
    std::vector<typename Stage::Report> reports;
    if (tasks.empty()) return reports;
    if (is_local()) {
      PARKA_TRY(stage.Bind(table));
      PARKA_ASSIGN(reports.emplace_back(), stage.Run(tasks));
      return reports;
    }
    Shipment shipment = ShipmentOf(stage);
    size_t begin = 0;
    for (const size_t end : ShareEnds<Stage>(tasks)) {
      const auto share = tasks.subspan(begin, end - begin);
      std::vector<ShuffleRead> reads;
      if constexpr (requires { &Stage::Reads; }) reads = stage.Reads(share);
      shipment.Add(ToMessage(share), reads);
      begin = end;
    }
    PARKA_TRY(Ship(table, std::move(shipment), [&](const Json& report) {
      reports.push_back(FromMessage<typename Stage::Report>(report));
    }));
    return reports;
  }

  /// For a stage that the cluster runs later by itself, through Worker::Scan.
  template <typename Stage>
  Result<std::string> ContextOf(const JobTable& table, Stage stage) const {
    return PackContext(table, ShipmentOf(stage), "");
  }

 private:
  struct Shipment {
    std::string_view kind;
    Json fields;
    std::vector<ShufflePtr> shuffles;
    /// Empty unless it writes files.
    std::string instant;
    PackedStage packed;

    void Add(Json tasks, const std::vector<ShuffleRead>& reads);
  };

  template <typename Stage>
  static Result<BoundStage> Bind(const JobTable& table, const Json& fields) {
    auto stage = FromMessage<Stage>(fields);
    PARKA_TRY(stage.Bind(table));
    using Tasks = std::vector<typename Stage::Task>;
    BoundStage bound;
    if constexpr (requires { &Stage::Scan; }) {
      bound.scan = [stage](const Json& tasks) { return stage.Scan(FromMessage<Tasks>(tasks)); };
    } else {
      bound.run = [stage](const Json& tasks,
                          [[maybe_unused]] std::span<const ShufflePtr> shuffles) -> Result<Json> {
        Stage own = stage;  // NOLINT(performance-unnecessary-copy-initialization): if it shuffles
        if constexpr (requires { &Stage::Shuffles; }) {
          size_t next = 0;
          for (ShufflePtr* shuffle : own.Shuffles()) *shuffle = shuffles[next++];
        }
        PARKA_ASSIGN(const auto report, own.Run(FromMessage<Tasks>(tasks)));
        return ToMessage(report);
      };
    }
    return bound;
  }

  template <typename Stage>
  static inline const bool kHasOwnName = StageBinders().emplace(Stage::kName, &Bind<Stage>).second;

  template <typename Stage>
  static Shipment ShipmentOf(Stage& stage) {
    if (!kHasOwnName<Stage>) throw std::logic_error("two stages have one name");
    Shipment shipment{Stage::kName, ToMessage(stage), {}, "", {std::string(Stage::kName)}};
    if constexpr (requires { &Stage::name; }) shipment.packed.name = stage.name();
    if constexpr (requires { Stage::kWritesFiles; }) shipment.instant = stage.instant;
    if constexpr (requires { &Stage::Shuffles; }) {
      for (const ShufflePtr* shuffle : stage.Shuffles()) shipment.shuffles.push_back(*shuffle);
    }
    return shipment;
  }

  template <typename Stage>
  std::vector<size_t> ShareEnds(std::span<const typename Stage::Task> tasks) const {
    // Each share leaves a parcel in each bucket, so there are only enough to keep the cluster busy.
    int64_t shares = 2 * parallelism();
    if constexpr (requires { Stage::kLeastShare; }) {
      shares = std::clamp<int64_t>(std::ssize(tasks) / Stage::kLeastShare, 1, shares);
    }
    if constexpr (requires { Stage::kWritesFiles; }) shares = std::ssize(tasks);
    std::vector<int64_t> weights(tasks.size(), 1);
    if constexpr (requires { &Stage::Weight; }) {
      std::ranges::transform(tasks, weights.begin(), &Stage::Weight);
    }
    return EvenShares(weights, shares);
  }

  Result<std::string> PackContext(const JobTable& table, const Shipment& shipment,
                                  const std::string& fence) const;
  Status Ship(const JobTable& table, Shipment shipment,
              const std::function<void(const Json& report)>& take);

  ClusterPtr cluster_;
  std::unique_ptr<JobFolder> folder_;
};

/// For a stage's Run: what `work` returns for each of the tasks, which run on the threads.
template <typename T, typename Task, typename Work>
Result<std::vector<T>> RunEach(const Runtime& runtime, std::string_view name,
                               std::span<const Task> tasks, const Work& work) {
  std::vector<T> results(tasks.size());
  PARKA_TRY(runtime.RunStage(std::string(name), tasks.size(),
                             [&](size_t i) { return work(tasks[i]).Value(&results[i]); }));
  return results;
}

/// Adds one report to another, field by field: counts add up, and flags and sets unite.
template <typename T>
void AddTo(T& total, const T& part) {
  if constexpr (std::is_same_v<T, bool>) {
    total |= part;
  } else if constexpr (std::is_arithmetic_v<T>) {
    total += part;
  } else if constexpr (std::ranges::range<T>) {
    total.insert(part.begin(), part.end());
  } else {
    std::apply(
        [&](auto&... own) {
          std::apply([&](auto&... other) { (AddTo(own, other), ...); }, FieldsOf(part));
        },
        FieldsOf(total));
  }
}

/// The reports of a stage that gives a list, as one.
template <typename T>
Result<std::vector<T>> Joined(Result<std::vector<std::vector<T>>> lists) {
  PARKA_TRY(lists.status());
  if (lists->size() == 1) return std::move(lists->front());
  std::vector<T> all;
  for (std::vector<T>& list : *lists) std::ranges::move(list, std::back_inserter(all));
  return all;
}

}  // namespace parka
