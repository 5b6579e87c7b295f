// Random writes, services, competing writers and crashes, against a model.
// PARKA_SEED=N replays one seed, and with PARKA_SEEDS=M starts that many there.

#include <arrow/api.h>

#include <nlohmann/json.hpp>
#include <regex>

#include <fmt/ranges.h>
#include "safety/history_model.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

struct HistoryStep {
  std::string name;
  /// Whether it committed rows.
  std::function<Result<bool>(const Table&)> run;
  std::function<void(HistoryModel&)> apply = [](HistoryModel&) {};
};

class RandomHistory {
 public:
  RandomHistory(Shape shape, uint64_t seed)
      : random_(seed),
        global_keys_(Chance(4)),
        event_time_(!Chance(4)),
        table_(shape, {}, seed),
        model_(global_keys_, event_time_) {
    table_.schema =
        Must(table_.schema->AddField(4, arrow::field("_hoodie_is_deleted", arrow::boolean())));
    if (!event_time_) table_.options.order_by = {};
    if (Chance(4)) table_.options.memory_bytes = 4096;
    const auto flag = [&] { return Chance(2) ? "true" : "false"; };
    table_.options.settings = {
        {"hoodie.index.type", global_keys_ ? "GLOBAL_SIMPLE" : "SIMPLE"},
        {"hoodie.table.cdc.enabled", "true"},
        {"hoodie.table.cdc.supplemental.logging.mode",
         Chance(2) ? "DATA_BEFORE_AFTER" : "OP_KEY_ONLY"},
        {"hoodie.parquet.small.file.limit", Chance(2) ? "0" : "1M"},
        {"hoodie.logfile.data.block.format", Chance(3) ? "parquet" : "avro"},
        {"hoodie.write.record.positions", flag()},
        {"hoodie.compact.inline", flag()},
        {"hoodie.compact.inline.max.delta.commits", "3"},
        {"hoodie.clean.automatic", flag()},
        {"hoodie.archive.automatic", flag()},
        {Chance(3) ? "hoodie.clean.fileversions.retained" : "hoodie.clean.commits.retained",
         std::to_string(1 + Below(3))},
        {"hoodie.keep.min.commits", "3"},
        {"hoodie.keep.max.commits", "5"},
        {"hoodie.timeline.compaction.batch.size", "2"}};
    // Tables of version 6 are often kept without a metadata table.
    if (shape.version == 6 && seed % 4 == 0) {
      table_.options.settings["hoodie.metadata.enable"] = "false";
      return;
    }
    const bool by_partition = !global_keys_ && shape.version == 9;
    table_.options.settings.insert(
        {{"hoodie.metadata.compact.max.delta.commits", "4"},
         {"hoodie.metadata.index.column.stats.enable", "true"},
         {"hoodie.metadata.index.partition.stats.enable", "true"},
         {"hoodie.metadata.index.bloom.filter.enable", "true"},
         {"hoodie.metadata.record.index.min.filegroup.count", "2"},
         {"hoodie.metadata.record.level.index.enable", by_partition ? "true" : "false"},
         {"hoodie.metadata.record.index.enable", global_keys_ ? "true" : "false"}});
    has_secondary_index_ = global_keys_ && shape.version > 6;
  }

  const Lines& log() const { return log_; }

  void Run(int steps) {
    lasting_ = table_.Open();
    table_.Upsert(R"([[0,"a",0,"0",false]])");
    model_.Upsert({{0, "a"}});
    if (has_secondary_index_) Must(table_.Open().CreateIndex("by_note", {"note"}));
    while (step_ < steps && !testing::Test::HasFailure()) {
      const int kind = Below(20);
      if (kind < 4) {
        Compete();
      } else if (kind < 8) {
        Crash();
      } else if (kind < 10) {
        Undo();
      } else {
        Perform(NextStep());
      }
      Check();
    }
    Must(table_.Open().Compact());
    Must(table_.Open().Cluster());
    Must(table_.Open().Clean());
    EXPECT_THAT(table_.Faults(), testing::IsEmpty());
    Check();
  }

 private:
  struct Moment {
    std::string time;
    int step;
    HistoryModel model;
  };

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  bool Chance(int one_in) { return Below(one_in) == 0; }
  std::string AnyPartition() { return {static_cast<char>('a' + Below(3))}; }

  // Appended rows get ids that nothing else uses at the time, as nothing merges them.
  std::vector<ModelRow> AnyRows(bool fresh, bool with_deletes) {
    std::vector<ModelRow> rows(1 + Below(5));
    for (ModelRow& row : rows) {
      row = {fresh ? next_id_++ : Below(8), AnyPartition(), Below(6), step_,
             with_deletes && Chance(5)};
    }
    return rows;
  }

  HistoryStep NextStep() {
    ++step_;
    const int kind = Below(20);
    if (kind >= 14) return NextService();
    const std::vector<ModelRow> rows = AnyRows(kind >= 9, kind < 7);
    Lines items(rows.size());
    std::ranges::transform(rows, items.begin(), &ModelRow::Json);
    const std::string json = fmt::format("[{}]", fmt::join(items, ","));
    std::set<std::string> replaced;
    if (kind == 11) replaced = {"a", "b", "c"};
    if (kind == 13) replaced = {rows[0].partition};
    for (const ModelRow& row : rows) {
      if (kind == 12) replaced.insert(row.partition);
    }
    const auto write = [this, kind, json, replaced](const Table& table) {
      if (kind < 7) return table.Upsert(table_.Of(json));
      if (kind < 9) return table.Delete(table_.Of(json));
      if (kind == 9) return table.Insert(table_.Of(json));
      if (kind == 10) return table.BulkInsert(table_.Of(json));
      if (kind == 11) return table.Overwrite(table_.Of(json));
      if (kind == 12) return table.OverwritePartitions(table_.Of(json));
      return table.DropPartitions({*replaced.begin()});
    };
    return {fmt::format("write {} {}", kind, json),
            [write](const Table& table) {
              return write(table).Map([](const auto& result) { return !result.instant.empty(); });
            },
            [=](HistoryModel& model) {
              model.Drop(replaced);
              if (kind == 7 || kind == 8) {
                model.Delete(rows);
              } else if (kind != 13) {
                model.Upsert(rows);
              }
            }};
  }

  HistoryStep NextService() {
    const int service = Below(5);
    const auto step = static_cast<ServiceStep>(Below(3));
    return {fmt::format("service {} step {}", service, static_cast<int>(step)),
            [=](const Table& table) -> Result<bool> {
              Status status;
              if (service == 0) status = table.Compact(step).status();
              if (service == 1) status = table.Cluster({}, step).status();
              if (service == 2) status = table.Cluster({.sort_by = {"v", "id"}}, step).status();
              if (service == 3) status = table.Clean(step).status();
              if (service == 4) status = table.Archive().status();
              if (!Is(status, ErrorKind::kConflict)) PARKA_TRY(status);
              return false;
            }};
  }

  void Perform(const HistoryStep& step) {
    log_.push_back(step.name);
    Must(step.run(step_ % 2 == 0 ? *lasting_ : table_.Open()));
    step.apply(model_);
  }

  void Crash() {
    const HistoryStep step = NextStep();
    const Process process = table_.Start();
    const int call = Below(table_.options.table_version > 6 ? 250 : 90);
    const auto fault = static_cast<Fault>(Below(3));
    log_.push_back(fmt::format("fault {} at {}: {}", static_cast<int>(fault), call, step.name));
    process.storage->FailAt(call, fault);
    const Status status = step.run(process.table).status();
    process.host->Kill();
    if (!process.storage->fired()) Must(status);
    if (status.ok() ||
        (Is(status, ErrorKind::kOutcomeUnknown) && table_.Rows() != model_.Lines())) {
      step.apply(model_);
    }
  }

  // One process stands still at a random point outside the lock while others do their work.
  void Compete() {
    const HistoryStep slow = NextStep();
    const Process process = table_.Start();
    const HistoryModel before = model_;
    const int pause_at = Below(table_.options.table_version > 6 ? 120 : 60);
    std::vector<HistoryStep> others;
    bool slow_was_first = false;
    log_.push_back(fmt::format("pausing at {}: {}", pause_at, slow.name));
    process.storage->Before(
        [&, calls = 0](const StorageCall& call) mutable {
          // Files are read on threads whose timing would make the seed useless.
          return calls++ >= pause_at && call.operation != "ReadAt" &&
                 !std::filesystem::exists(table_.path + "/.hoodie/lock");
        },
        [&] {
          slow_was_first = Must(SortedLines(*lasting_)) != model_.Lines();
          for (int count = 1 + Below(3); count > 0; --count) {
            others.push_back(NextStep());
            log_.push_back("  meanwhile " + others.back().name);
            const auto done = others.back().run(table_.Open());
            // It may meet a clustering that the paused process is running.
            if (Is(done.status(), ErrorKind::kConflict)) others.pop_back();
            if (!Is(done.status(), ErrorKind::kConflict)) Must(done);
          }
        });
    const bool committed = Must(slow.run(process.table));
    const auto in_order = [&](bool slow_first) {
      HistoryModel model = before;
      if (slow_first) slow.apply(model);
      for (const HistoryStep& other : others) other.apply(model);
      if (!slow_first) slow.apply(model);
      return model;
    };
    // A write that changed nothing visible may have come at either end.
    model_ = in_order(slow_was_first);
    HistoryModel alone = before;
    slow.apply(alone);
    if ((!committed || alone.Lines() == before.Lines()) && table_.Rows() != model_.Lines())
      model_ = in_order(true);
  }

  // Savepoints the latest commit, restores an earlier savepoint, or rolls a write back.
  void Undo() {
    const Table table = table_.Open();
    if (savepoint_) {
      log_.push_back("restore " + savepoint_->time);
      if (Chance(2)) {
        Must(table.Restore(savepoint_->time));
        model_ = savepoint_->model;
        std::erase_if(moments_,
                      [&](const Moment& moment) { return moment.step > savepoint_->step; });
      }
      Must(table.ReleaseSavepoint(savepoint_->time));
      savepoint_.reset();
      return;
    }
    const std::string instant =
        table_.Upsert(R"([[-1,"a",0,"0",false]])", {{"hoodie.compact.inline", "false"}}).instant;
    const bool undone = Chance(2) && table.Rollback(instant).ok();
    log_.push_back((undone ? "rolled back " : "savepoint after ") + instant);
    if (undone) return;
    const std::string deleted = table_.Delete(R"([[-1,"a",0,"0",false]])").instant;
    if (table.Savepoint(deleted).ok()) savepoint_ = {deleted, step_, model_};
  }

  void Check() {
    const Table table = step_ % 3 == 0 ? table_.Open() : *lasting_;
    ASSERT_EQ(Must(SortedLines(table)), model_.Lines());
    ASSERT_THAT(table_.Faults(), testing::Each(testing::Not(testing::StartsWith("wrong index"))));
    moments_.push_back({Now(table), step_, model_});

    const Moment& then = moments_[moments_.size() - 1 -
                                  Below(std::min<int>(Chance(3) ? 99 : 4, std::ssize(moments_)))];
    log_.push_back("  checking " + then.time);
    const auto old_rows = SortedLines(table, {.as_of = then.time});
    if (!IsCleanedAway(old_rows.status())) ASSERT_EQ(Must(old_rows), then.model.Lines());
    ASSERT_EQ(Must(SortedLines(table, {.since = then.time})), model_.Lines(then.step));
    CheckChanges(table, then);
  }

  // What a reader would keep: the last commit's instant or, if more has happened, the clock's time.
  std::string Now(const Table& table) const {
    std::string now;
    std::string last_commit;
    for (const InstantInfo& instant : Must(table.Timeline())) {
      const std::string time =
          std::max(instant.requested, table_.options.table_version > 6 ? instant.completed : "");
      now = std::max(now, time);
      if (instant.action.ends_with("commit") && !instant.completed.empty()) {
        last_commit = std::max(last_commit, time);
      }
    }
    if (now == last_commit) return now;
    return std::regex_replace(now, std::regex("(....)(..)(..)(..)(..)(..)(...)"),
                              "$1-$2-$3 $4:$5:$6.$7Z");
  }

  static bool IsCleanedAway(const Status& status) {
    return status.message().find("cleaned away") != std::string::npos;
  }

  // Replaying the changes since a moment must lead from its rows to today's.
  void CheckChanges(const Table& table, const Moment& then) const {
    const auto changes = ReadLines(table, {.since = then.time, .cdc = true});
    if (IsCleanedAway(changes.status())) return;
    std::map<std::string, int> counts;
    for (const std::string& line : then.model.Lines()) ++counts[line];
    for (const std::string& line : model_.Lines()) --counts[line];
    for (const std::string& change : Must(changes)) {
      std::istringstream cells(change.substr(2 + 17 + 1));
      for (const int sign : {-1, 1}) {
        nlohmann::json row;
        cells >> row;
        if (!row.is_null())
          counts[ModelRow{row["id"], row["p"], row["v"], std::stoi(row["note"].get<std::string>())}
                     .Line()] += sign;
      }
    }
    std::erase_if(counts, [](const auto& entry) { return entry.second == 0; });
    ASSERT_THAT(counts, testing::IsEmpty());
  }

  std::mt19937_64 random_;
  const bool global_keys_;
  const bool event_time_;
  TestTable table_;
  /// Of a process that lives through it all, and so must notice what its cache has missed.
  std::optional<Table> lasting_;
  HistoryModel model_;
  bool has_secondary_index_ = false;
  int step_ = 0;
  int next_id_ = 100;
  std::vector<Moment> moments_;
  std::optional<Moment> savepoint_;
  Lines log_;
};

class RandomHistories : public testing::TestWithParam<Shape> {};

// It drops a partition beside a compaction, and archives the drop first.
TEST(KnownHistories, AGroupReplacedLongAgoIsNotMissed) {
  RandomHistory history(kMor6, 40355);
  EXPECT_NO_THROW(history.Run(60));
}

TEST_P(RandomHistories, MatchTheModel) {
  const char* replayed = std::getenv("PARKA_SEED");
  const int first = replayed != nullptr ? std::stoi(replayed) : 1;
  int seeds = IsLongRun() ? 300 : 4;
  if (replayed != nullptr) seeds = 1;
  if (const char* count = std::getenv("PARKA_SEEDS")) seeds = std::stoi(count);
  for (int seed = first; seed < first + seeds; ++seed) {
    RandomHistory history(GetParam(), seed);
    EXPECT_NO_THROW(history.Run(60));
    ASSERT_FALSE(HasFailure()) << fmt::format("PARKA_SEED={}\n{}", seed,
                                              fmt::join(history.log(), "\n"));
  }
}

INSTANTIATE_TEST_SUITE_P(Shapes, RandomHistories, testing::ValuesIn(AllShapes()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace parka::test
