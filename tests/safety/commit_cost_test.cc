// What a commit costs in syncs, requests and waits, and that none of the savings costs safety.

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <latch>
#include <mutex>
#include <set>
#include <thread>

#include "storage/background.h"
#include "storage/parallel_io.h"
#include "support/stores.h"
#include "support/test_table.h"
#include "timeline/instant_time.h"

namespace parka::test {
namespace {

namespace fs = std::filesystem;

// Keeps what a power cut would leave of a folder: the files whose bytes have been synced, and the
// names that each folder held when it was.
class SyncedState {
 public:
  static inline std::atomic<SyncedState*> watching = nullptr;

  explicit SyncedState(fs::path root) : root_(std::move(root)) {
    for (const auto& entry : fs::recursive_directory_iterator(root_)) {
      names_.insert(entry.path());
      contents_.insert(IdOf(entry.path()));
    }
    watching = this;
  }
  ~SyncedState() { watching = nullptr; }

  void Note(int descriptor) {
    const fs::path path = fs::read_symlink(fmt::format("/proc/self/fd/{}", descriptor));
    if (!path.string().starts_with(root_.string())) return;
    const std::scoped_lock guard(mutex_);
    ++syncs;
    if (!fs::is_directory(path)) contents_.insert(IdOf(path));
    if (!fs::is_directory(path)) return;
    for (const auto& entry : fs::directory_iterator(path)) names_.insert(entry.path());
  }

  /// The files that hold bytes and are at risk. A lock need not outlast its holder.
  Lines AtRisk() {
    const std::scoped_lock guard(mutex_);
    Lines paths;
    for (const auto& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_directory() || entry.file_size() == 0 || entry.path().filename() == "lock") {
        continue;
      }
      bool is_safe = contents_.contains(IdOf(entry.path()));
      for (fs::path path = entry.path(); path != root_; path = path.parent_path()) {
        is_safe &= names_.contains(path);
      }
      if (!is_safe) paths.push_back(entry.path());
    }
    return paths;
  }

  int syncs = 0;

 private:
  // It survives a rename. Inode numbers alone are used again.
  using Id = std::tuple<ino_t, off_t, int64_t>;
  static Id IdOf(const fs::path& path) {
    struct stat info{};
    stat(path.c_str(), &info);
    return {info.st_ino, info.st_size, info.st_mtim.tv_nsec};
  }

  const fs::path root_;
  std::mutex mutex_;
  std::set<fs::path> names_;
  std::set<Id> contents_;
};

// One row in each of ten partitions, from the `first`.
std::string TenPartitions(int version, int first = 0) {
  Lines rows;
  for (int id = first; id < first + 10; ++id) {
    rows.push_back(fmt::format(R"([{0},"p{0}",{1},"x"])", id, version));
  }
  return fmt::format("[{}]", fmt::join(rows, ","));
}

bool PublishesCommit(const StorageCall& call, bool of_metadata) {
  return call.operation == "PutIfAbsent" && call.path.ends_with("commit") &&
         call.path.starts_with(".hoodie/metadata") == of_metadata;
}

TEST(CommitOnDisk, SyncsAllThatEachStepRestsOnAndLittleElse) {
  for (const int threads : {1, 4}) {
    TestTable table(kMor9);
    table.options.threads = threads;
    table.Upsert(TenPartitions(1));
    const Process writer = table.Start();
    SyncedState disk(fs::canonical(table.path));
    int barriers = 0;
    const auto barrier = [&] {
      ++barriers;
      EXPECT_THAT(disk.AtRisk(), testing::IsEmpty());
    };
    // The last round adds partitions.
    for (const int first : {0, 0, 5}) {
      disk.syncs = barriers = 0;
      if (threads == 1) writer.storage->Before(FaultyStorage::Call("Create"), barrier);
      for (const bool of_metadata : {true, false}) {
        writer.storage->Before([=](auto& call) { return PublishesCommit(call, of_metadata); },
                               barrier);
      }
      Must(writer.table.Upsert(table.Of(TenPartitions(2, first))));
      barrier();
      EXPECT_EQ(barriers, threads == 1 ? 4 : 3);
      // Two for each of the 20 files with bytes, and a few for the names of folders.
      if (first == 0) EXPECT_LE(disk.syncs, 46);
    }
  }
}

TEST(CommitOnDisk, FailsIfAFileThatClosesInTheBackgroundDoes) {
  TestTable table(kMor9);
  table.options.threads = 4;
  table.Upsert(TenPartitions(1));
  const Lines rows = table.Rows();
  for (const char* folder : {"p0/", "p9/", ".hoodie/metadata/files/"}) {
    const Process writer = table.Start();
    writer.storage->FailAt(FaultyStorage::Call("Close", folder), Fault::kFailAfter);
    EXPECT_TRUE(Fails(writer.table.Upsert(table.Of(TenPartitions(2))), ErrorKind::kIo, {folder}));
    EXPECT_EQ(table.Rows(), rows);
    EXPECT_THAT(table.DataFiles(), testing::SizeIs(10));
    EXPECT_THAT(table.Faults(), testing::IsEmpty());
  }
}

TEST(CommitOnDisk, CreatesNoFileBeforeWhatNamesIt) {
  TestTable table(kMor9);
  table.options.threads = 4;
  table.Upsert(TenPartitions(1));
  const Lines rows = table.Rows();
  const std::vector<std::pair<std::string, std::string>> followers = {
      {".hoodie/.heartbeat/", ""},
      {".requested", ""},
      {".inflight", ""},
      {"MARKERS0", ""},
      {".hoodie/metadata/.hoodie/timeline/", ".hoodie/metadata/"}};
  for (const auto& [step, folder] : followers) {
    const Process writer = table.Start();
    const auto is_step = [&](const StorageCall& call) {
      return call.operation.starts_with("Put") && call.path.find(step) != std::string::npos;
    };
    // Whatever does not wait for the step gets the time to pass it.
    writer.storage->Before(is_step,
                           [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
    writer.storage->FailAt(is_step, Fault::kFailBefore);
    EXPECT_TRUE(Fails(writer.table.Upsert(table.Of(TenPartitions(2))), ErrorKind::kIo, {step}));
    for (const StorageCall& call : writer.storage->calls()) {
      EXPECT_FALSE(call.operation == "Create" && call.path.starts_with(folder)) << call.path;
    }
    EXPECT_EQ(table.Rows(), rows);
    EXPECT_THAT(table.Instants(), testing::SizeIs(1));
  }
}

// Overlapping calls are known by their paths, with the digits left out.
std::string KindOfCall(const StorageCall& call) {
  std::string kind = call.operation + " " + call.path;
  std::erase_if(kind, [](unsigned char c) { return std::isxdigit(c) != 0; });
  return kind;
}

FaultyStorage::Matcher CallOfKind(const std::string& kind, int earlier) {
  return
      [=](const StorageCall& call) mutable { return KindOfCall(call) == kind && earlier-- == 0; };
}

TEST(CommitOnDisk, AFaultAtAnyOverlappingChangeLeavesTheOldRowsOrTheNew) {
  TestTable start(kMor9);
  start.options.threads = 4;
  start.Upsert(R"([[1,"p",1,"x"],[2,"q",1,"x"]])");
  const std::string rows = R"([[1,"p",2,"y"],[3,"q",1,"y"]])";
  const Lines before = start.Rows();
  const Lines after = {"1 p 2 y", "2 q 1 x", "3 q 1 y"};
  const auto copy = [&] {
    auto table = std::make_unique<TestTable>(kMor9, SettingMap(), /*seed=*/2);
    table->CopyFrom(start);
    table->options.threads = 4;
    return table;
  };
  const auto sound = copy();
  const Process clean_run = sound->Start();
  Must(clean_run.table.Upsert(sound->Of(rows)));
  std::map<std::string, int> counts;
  for (const StorageCall& swept : clean_run.storage->calls()) {
    if (!swept.changes_storage()) continue;
    const std::string kind = KindOfCall(swept);
    const int earlier = counts[kind]++;
    for (const Fault fault : {Fault::kFailAfter, Fault::kCrash}) {
      SCOPED_TRACE(swept.operation + " " + swept.path);
      const auto table = copy();
      const Process dying = table->Start();
      dying.storage->FailAt(CallOfKind(kind, earlier), fault);
      const Status status = dying.table.Upsert(table->Of(rows)).status();
      dying.host->Kill();
      EXPECT_TRUE(dying.storage->fired());
      ASSERT_EQ(table->Rows(), status.ok() ? after : before) << status;
      table->Upsert(rows);
      ASSERT_EQ(table->Rows(), after);
      ASSERT_THAT(table->Faults(), testing::IsEmpty());
    }
  }
}

class StreamOfInserts : public testing::Test {
 protected:
  void SetUp() override {
    for (int i = 0; i < 3; ++i) Insert(writer.table);
  }

  void Insert(const Table& through) {
    const int id = next_id++;
    Must(through.Upsert(table.Of(fmt::format(R"([[{0},"p",1,"n{0}"]])", id))));
    expected.push_back(fmt::format("{0} p 1 n{0}", id));
  }

  TestTable table{kMor9};
  const Process writer = table.Start();
  int next_id = 10;
  Lines expected;
};

TEST_F(StreamOfInserts, NeitherListsItsPartitionNorDecodesItsFileAgain) {
  const Lines files = table.DataFiles();
  const int64_t first = writer.storage->call_count();
  Insert(writer.table);
  const std::vector<StorageCall> calls = writer.storage->calls();
  for (const StorageCall& call : std::span(calls).subspan(first)) {
    EXPECT_FALSE(call.operation == "List" && call.path == "p");
    EXPECT_FALSE(call.operation == "Open" && std::ranges::count(files, call.path) > 0);
  }
  EXPECT_EQ(table.Rows(), expected);
  EXPECT_THAT(table.Faults(), testing::IsEmpty());
}

TEST_F(StreamOfInserts, SeesWhatOthersDoToItsFile) {
  Insert(table.Open());
  Insert(writer.table);
  EXPECT_EQ(table.Rows(), expected);
  Must(table.Open().Rollback(Must(table.Open().Timeline()).back().requested));
  expected.pop_back();
  Insert(writer.table);
  EXPECT_EQ(table.Rows(), expected);
  table.Delete(R"([[10,"p",1,"x"]])");
  expected.erase(expected.begin());
  Insert(writer.table);
  Must(table.Open().Compact());
  Insert(writer.table);
  EXPECT_EQ(Must(writer.table.Upsert(table.Of(R"([[11,"p",1,"n11"],[17,"p",1,"n17"]])"))).updated,
            2);
  EXPECT_EQ(table.Rows(), expected);
  EXPECT_THAT(table.Faults(), testing::IsEmpty());
}

TEST_F(StreamOfInserts, NoticesThatItsFileIsLost) {
  for (const std::string& file : table.DataFiles()) fs::remove(fs::path(table.path) / file);
  EXPECT_TRUE(Fails(writer.table.Upsert(table.Of(R"([[1,"p",1,"x"]])")), ErrorKind::kCorrupt,
                    {".parquet"}));
}

// Each waits for all the others, so they end only if all are under way together.
TEST(Transfers, OverlapBeyondTheThreads) {
  const RuntimePtr one_thread = Must(MakeRuntime({.threads = 1}, SystemHost()));
  const auto store = std::make_shared<FaultyStorage>(Must(OpenStorage(FreshUri("S3"))));
  std::latch requests(40);
  Must(ForEachRequest(*store, *one_thread, 40, [&](size_t) {
    requests.arrive_and_wait();
    return Status::OK();
  }));

  LimitTransfers(32 << 20);
  std::latch uploads(8);
  BackgroundCloser closer(*store, *one_thread);
  const auto create = closer.Around([&](const std::string& path) { return store->Create(path); });
  for (int i = 0; i < 8; ++i) {
    store->Before(FaultyStorage::Call("Close", std::to_string(i)),
                  [&] { uploads.arrive_and_wait(); });
    Must(Must(create(std::to_string(i)))->Close());
  }
  Must(closer.Wait());
  EXPECT_THAT(Must(store->List("")), testing::SizeIs(8));
}

class CommitInStore : public testing::Test {
 protected:
  Process Start() {
    const auto own = host->NewProcess();
    const auto storage = std::make_shared<FaultyStorage>(Must(OpenStorage(uri)));
    const auto engine = std::make_shared<Engine>(own, [=](auto) { return StoragePtr(storage); });
    const Options options{
        .key = {"id"}, .order_by = {"v"}, .partition_by = {"p"}, .type = TableType::kMergeOnRead};
    return {own, storage, engine, Must(engine->Open(uri, options, /*creates=*/true))->AsTable()};
  }

  static Result<WriteResult> Upsert(const Process& writer, const std::string& rows) {
    return writer.table.Upsert(RowsOf(PlainSchema(), rows));
  }

  const std::string uri = FreshUri("S3");
  const std::shared_ptr<FakeHost> host = std::make_shared<FakeHost>();
};

TEST_F(CommitInStore, TakesFewRequests) {
  Must(Upsert(Start(), TenPartitions(1)));
  const int64_t before = StoreRequestCounts().total();
  Must(Upsert(Start(), TenPartitions(2)));
  // Three for each partition: a listing, the stored keys and the log.
  EXPECT_LE(StoreRequestCounts().total() - before, 30 + 71);
}

TEST_F(CommitInStore, KeepsTheLockUntilItsTimesHavePassedAndNoLonger) {
  Must(Upsert(Start(), TenPartitions(1)));
  for (const int64_t work_ms : {0, 150, 500}) {
    const Process writer = Start();
    std::vector<int64_t> taken_ms;
    std::vector<int64_t> released_ms;
    std::function<void()> on_lock = [&] {
      const bool takes = taken_ms.size() == released_ms.size();
      (takes ? taken_ms : released_ms).push_back(host->NowMs());
      writer.storage->Before(FaultyStorage::Call("PutIfMatch", "table_lock"), on_lock);
      if (!takes) return;
      writer.storage->Before(FaultyStorage::Call("List", ".hoodie/timeline"),
                             [&] { host->AdvanceMs(work_ms); });
    };
    writer.storage->Before(FaultyStorage::Call("PutIfMatch", "table_lock"), on_lock);
    const WriteResult written = Must(Upsert(writer, TenPartitions(2)));
    ASSERT_THAT(released_ms, testing::SizeIs(2));
    for (const size_t i : {0, 1}) {
      const int64_t time_ms =
          *ParseInstantTime(i == 0 ? written.instant : written.completed, TimelineZone::kUtc);
      EXPECT_GE(time_ms, taken_ms[i]);
      EXPECT_GE(released_ms[i], time_ms + 200);
    }
    // The metadata table's commit takes a millisecond of its own.
    EXPECT_LE(writer.host->slept_ms(), (2 * std::max<int64_t>(200 - work_ms, 0)) + 1);
  }
}

TEST_F(CommitInStore, ACrashAtAnyChangeLeavesTheOldRowsOrTheNew) {
  const auto rows_of = [](int version) { return fmt::format(R"([[1,"p",{},"x"]])", version); };
  const auto line_of = [](int version) { return Lines{fmt::format("1 p {} x", version)}; };
  Must(Upsert(Start(), rows_of(0)));
  const Process clean_run = Start();
  Must(Upsert(clean_run, rows_of(1)));
  std::map<std::string, int> counts;
  int version = 1;
  for (const StorageCall& swept : clean_run.storage->calls()) {
    if (!swept.changes_storage() || swept.operation == "Write" || swept.operation == "Create") {
      continue;
    }
    const std::string kind = KindOfCall(swept);
    SCOPED_TRACE(swept.operation + " " + swept.path);
    const Process dying = Start();
    dying.storage->FailAt(CallOfKind(kind, counts[kind]++), Fault::kCrash);
    const Status status = Upsert(dying, rows_of(version + 1)).status();
    dying.host->Kill();
    version += status.ok() ? 1 : 0;
    ASSERT_EQ(Must(SortedLines(Start().table)), line_of(version)) << status;
    Must(Upsert(Start(), rows_of(++version)));
  }
  EXPECT_EQ(Must(SortedLines(Start().table)), line_of(version));
  EXPECT_THAT(Must(Start().table.Verify()).faults, testing::IsEmpty());
}

TEST_F(CommitInStore, AFirstWriteWhoseIndexesCannotBeBuiltCommitsNothing) {
  const Process first = Start();
  first.storage->FailAt(FaultyStorage::Call("Close", ".hfile"), Fault::kFailBefore);
  EXPECT_TRUE(Fails(Upsert(first, TenPartitions(1)), ErrorKind::kIo, {".hfile"}));
  EXPECT_THAT(Must(first.table.Timeline()), testing::IsEmpty());
  EXPECT_EQ(Must(Upsert(Start(), TenPartitions(1))).inserted, 10);
  EXPECT_THAT(Must(first.table.Verify()).faults, testing::IsEmpty());
}

}  // namespace
}  // namespace parka::test

// It takes the place of the C library's in this program.
extern "C" int fsync(int descriptor) {
  if (auto* state = parka::test::SyncedState::watching.load()) state->Note(descriptor);
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}
