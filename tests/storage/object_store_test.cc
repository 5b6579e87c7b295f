#include <arrow/table.h>
#include <sys/socket.h>

#include <cstdlib>
#include <deque>

#include "base/text.h"
#include "engine/engine.h"
#include "job/cluster.h"
#include "job/worker.h"
#include "storage/azure_connection.h"
#include "storage/background.h"
#include "storage/file_listing.h"
#include "storage/kept_footers.h"
#include "storage/places.h"
#include "storage/read_ahead.h"
#include "support/loopback.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

enum class Mishap {
  kNone,
  kAnswerLost,
  kAnswerCutShort,
  kForbidden = 403,
  kTooSoon = 429,
  kSlowDown = 503
};

// Stands between the client and an emulator, one request at a time, and spoils chosen requests.
class FlakyProxy {
 public:
  explicit FlakyProxy(int server_port) : server_port_(server_port), thread_([this] { Serve(); }) {}
  ~FlakyProxy() {
    shutdown(listener_.socket, SHUT_RDWR);
    thread_.join();
    close(listener_.socket);
  }

  std::string url() const { return fmt::format("http://127.0.0.1:{}", listener_.port); }

  /// What happens to the next requests, in order.
  void Plan(std::deque<Mishap> mishaps) {
    const std::scoped_lock guard(mutex_);
    plan_ = std::move(mishaps);
  }

  /// The first line of each request so far.
  std::vector<std::string> Seen() {
    const std::scoped_lock guard(mutex_);
    return seen_;
  }

 private:
  static bool Receive(int socket, std::string& into) {
    char chunk[1 << 16];
    const ssize_t count = recv(socket, chunk, sizeof chunk, 0);
    if (count > 0) into.append(chunk, count);
    return count > 0;
  }

  static std::string ReceiveRequest(int socket) {
    std::string request;
    while (request.find("\r\n\r\n") == std::string::npos) {
      if (!Receive(socket, request)) return "";
    }
    const std::string head = ToLower(request.substr(0, request.find("\r\n\r\n") + 4));
    const std::string_view field = "\ncontent-length:";
    const size_t at = head.find(field);
    const size_t body = at == std::string::npos ? 0 : std::stoul(head.substr(at + field.size()));
    while (request.size() < head.size() + body) {
      if (!Receive(socket, request)) return "";
    }
    return request.insert(head.size() - 2, "Connection: close\r\n");
  }

  std::string Answer(const std::string& request) {
    const std::scoped_lock guard(mutex_);
    seen_.push_back(request.substr(0, request.find(" HTTP/")));
    const Mishap mishap = plan_.empty() ? Mishap::kNone : plan_.front();
    if (!plan_.empty()) plan_.pop_front();
    if (mishap >= Mishap::kForbidden) {
      return fmt::format("HTTP/1.1 {} No\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
                         static_cast<int>(mishap));
    }
    const int server = ConnectToLoopback(server_port_);
    send(server, request.data(), request.size(), MSG_NOSIGNAL);
    std::string answer;
    while (Receive(server, answer)) {
    }
    close(server);
    if (mishap == Mishap::kAnswerCutShort) answer.pop_back();
    return mishap == Mishap::kAnswerLost ? "" : answer;
  }

  void Serve() {
    for (int client = 0; (client = accept(listener_.socket, nullptr, nullptr)) >= 0;
         close(client)) {
      const std::string request = ReceiveRequest(client);
      const std::string answer = request.empty() ? "" : Answer(request);
      send(client, answer.data(), answer.size(), MSG_NOSIGNAL);
    }
  }

  const int server_port_;
  const Listener listener_ = ListenOnLoopback();
  std::mutex mutex_;
  std::deque<Mishap> plan_;
  std::vector<std::string> seen_;
  std::thread thread_;
};

auto With(const StringMap& environment, const auto& work) {
  StringMap before;
  for (const auto& [name, value] : environment) {
    if (const char* old = std::getenv(name.c_str())) before[name] = old;
    setenv(name.c_str(), value.c_str(), 1);
  }
  auto result = work();
  for (const auto& [name, value] : environment) unsetenv(name.c_str());
  for (const auto& [name, value] : before) setenv(name.c_str(), value.c_str(), 1);
  return result;
}

Result<StoragePtr> OpenWith(const std::string& uri, const StringMap& environment) {
  return With(environment, [&] { return OpenStorage(uri); });
}

class EachStore : public testing::TestWithParam<std::string> {
 protected:
  // Since the last call.
  StoreRequests Sent() {
    const StoreRequests now = StoreRequestCounts();
    const StoreRequests old = std::exchange(counted_, now);
    return {now.get - old.get, now.head - old.head, now.list - old.list, now.put - old.put,
            now.remove - old.remove};
  }

  const std::string uri_ = FreshUri(GetParam());
  const StoragePtr direct_ = Must(OpenStorage(uri_));
  FlakyProxy proxy_{PortOf(GetParam())};
  // GCS is addressed as the real one is, so that no check is made that only imitations need.
  const StoragePtr flaky_ = Must(
      OpenWith(uri_, {{"AWS_ENDPOINT_URL_S3", proxy_.url()},
                      {"AWS_MAX_ATTEMPTS", "3"},
                      {"AZURE_STORAGE_SERVICE_ENDPOINT", proxy_.url() + "/test"},
                      {"STORAGE_EMULATOR_HOST", ""},
                      {"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", proxy_.url() + "/storage/v1/"},
                      {"CLOUDSDK_AUTH_ACCESS_TOKEN", "test"}}));
  StoreRequests counted_ = StoreRequestCounts();
};
PARKA_IN(EachStore, Stores());

class OnlyS3 : public EachStore {};
PARKA_IN(OnlyS3, {std::string("S3")});
class OnlyAzure : public EachStore {};
PARKA_IN(OnlyAzure, {std::string("Azure")});

TEST_P(EachStore, RetriesPassingFailuresOnly) {
  proxy_.Plan({Mishap::kSlowDown, Mishap::kSlowDown});
  Must(flaky_->Put("f", "content", kSynced));
  EXPECT_EQ(Sent().put, 3);

  proxy_.Plan({Mishap::kAnswerCutShort, Mishap::kAnswerLost});
  EXPECT_EQ(Must(flaky_->Read("f")).content, "content");
  EXPECT_EQ(Sent().get, 3);

  proxy_.Plan({Mishap::kForbidden});
  EXPECT_TRUE(Fails(flaky_->Stat("f"), ErrorKind::kIo, {uri_ + "/f", "credentials"}));
  EXPECT_EQ(Sent().total(), 1);
  EXPECT_EQ(proxy_.Seen().size(), 7) << "no SDK sends a request of its own";
}

TEST_P(OnlyS3, GivesUpAfterItsAttempts) {
  proxy_.Plan({Mishap::kSlowDown, Mishap::kSlowDown, Mishap::kSlowDown});
  EXPECT_TRUE(Fails(flaky_->List(""), ErrorKind::kIo, {uri_, "503"}));
  EXPECT_EQ(Sent().list, 3);
}

TEST_P(EachStore, AConditionalPutThatLandedUnansweredSucceeds) {
  proxy_.Plan({Mishap::kAnswerLost});
  const std::string first = Must(flaky_->PutIfAbsent("f", "1", kSynced));
  EXPECT_EQ(Sent().put, 2);
  proxy_.Plan({Mishap::kAnswerLost});
  if (GetParam() == "S3") proxy_.Plan({Mishap::kNone, Mishap::kAnswerLost});
  const std::string second = Must(flaky_->PutIfMatch("f", "2", first));
  EXPECT_EQ(Sent().put, 2);
  EXPECT_EQ(Must(direct_->Read("f")).version, second);
  EXPECT_TRUE(Fails(flaky_->PutIfMatch("f", "3", first), ErrorKind::kConflict));
}

TEST_P(EachStore, AnotherWritersEqualContentIsNotTakenForOurs) {
  Must(direct_->PutIfAbsent("f", "", kSynced));
  proxy_.Plan({Mishap::kAnswerLost});
  EXPECT_TRUE(Fails(flaky_->PutIfAbsent("f", "", kSynced), ErrorKind::kAlreadyExists));
}

TEST_P(OnlyS3, APutThatCannotBeSettledIsNoConflict) {
  proxy_.Plan({Mishap::kAnswerLost, Mishap::kNone, Mishap::kAnswerLost, Mishap::kAnswerLost,
               Mishap::kAnswerLost});
  EXPECT_TRUE(Fails(flaky_->PutIfAbsent("f", "1", kSynced), ErrorKind::kIo, {proxy_.url()}));
  EXPECT_EQ(Must(direct_->Read("f")).content, "1");
}

TEST_P(EachStore, AnUploadInPartsSurvivesLostAnswers) {
  const std::string bytes = Pattern(9 << 20);
  const auto stream = Must(flaky_->Create("f"));
  const bool is_gcs = GetParam() == "GCS";
  // GCS's emulator would store a repeated part twice.
  std::deque plan = {Mishap::kNone, is_gcs ? Mishap::kSlowDown : Mishap::kAnswerLost};
  if (GetParam() == "Azure") plan.pop_front();
  proxy_.Plan(plan);
  Must(stream->Write(bytes));
  Must(stream->Flush());
  EXPECT_EQ(Sent().put, plan.size() + 1) << "the first part goes out before Close";
  proxy_.Plan({is_gcs ? Mishap::kSlowDown : Mishap::kNone, Mishap::kAnswerLost});
  Must(stream->Close());
  EXPECT_TRUE(Must(direct_->Read("f")).content == bytes);
}

TEST_P(EachStore, OfTwoUploadsToOneNameTheFirstToCloseWins) {
  const std::string bytes = Pattern(9 << 20);
  const auto loser = Must(direct_->Create("f"));
  const auto winner = Must(direct_->Create("f"));
  Must(winner->Write(bytes));
  Must(loser->Write(std::string(bytes.size(), 'x')));
  Must(winner->Close());
  EXPECT_TRUE(Fails(loser->Close(), ErrorKind::kAlreadyExists));
  EXPECT_TRUE(Must(direct_->Read("f")).content == bytes);
}

TEST_P(OnlyS3, AFailedOrDroppedUploadIsAborted) {
  const int before = UnfinishedUploads();
  for (const bool fails : {true, false}) {
    auto stream = Must(flaky_->Create("f"));
    Must(stream->Write(Pattern(9 << 20)));
    EXPECT_EQ(UnfinishedUploads(), before + 1);
    if (fails) {
      proxy_.Plan({Mishap::kForbidden});
      EXPECT_TRUE(Fails(stream->Close(), ErrorKind::kIo, {uri_ + "/f"}));
    } else {
      stream.reset();
    }
    EXPECT_EQ(UnfinishedUploads(), before);
    EXPECT_FALSE(Must(direct_->Stat("f")));
  }
}

TEST_P(EachStore, NeighbouringReadsShareRequests) {
  constexpr int64_t kMiB = 1 << 20;
  const std::string bytes = Pattern(20 * kMiB);
  Must(direct_->Put("f", bytes, kSynced));
  const auto file = Must(direct_->Open("f", std::ssize(bytes)));
  const auto requests = [&](const std::vector<arrow::io::ReadRange>& ranges) {
    for (const auto& [offset, length] : ranges) {
      EXPECT_TRUE(Must(file->ReadAt(offset, length))->ToString() == bytes.substr(offset, length));
    }
    return Sent().total();
  };
  Sent();
  EXPECT_EQ(requests({{20 * kMiB - 8, 8}, {20 * kMiB - 90'000, 89'992}}), 1);
  EXPECT_EQ(requests({{0, 6}, {6, 8}, {5000, 100'000}}), 1);
  const std::vector<arrow::io::ReadRange> columns = {
      {4 * kMiB, 2 * kMiB}, {2 * kMiB, kMiB + 5}, {6 * kMiB + 9, kMiB}, {15 * kMiB, 100}};
  Must(file->WillNeed(columns));
  EXPECT_EQ(requests(columns), 2);
}

TEST_P(OnlyS3, AFooterIsFetchedOnceWhileItIsKept) {
  // The footer starts in the first part and ends in the second.
  const std::string footer = Pattern(2 << 20) + "sizePAR1";
  const std::string bytes = std::string(7 << 20, 'x') + footer;
  const int64_t size = std::ssize(bytes);
  const int64_t start = size - std::ssize(footer);
  const auto write = [&](const std::string& name) {
    const auto stream = Must(direct_->Create(name));
    Must(stream->Write(bytes.substr(0, start)));
    Must(stream->Write(footer));
    Must(stream->Close());
  };
  const auto requests = [&](const std::string& name, int64_t page_index_bytes) {
    const auto file = Must(direct_->Open(name, size));
    Sent();
    for (const auto& [offset, length] : {std::pair<int64_t, int64_t>{size - 65536, 65536},
                                         {start, size - start - 8},
                                         {start - page_index_bytes, page_index_bytes + 1}}) {
      EXPECT_TRUE(Must(file->ReadAt(offset, length))->ToString() == bytes.substr(offset, length));
    }
    return Sent().total();
  };
  write("old.parquet");
  {
    const KeptFooters kept(*direct_, 5 << 20, [](auto name) { return name != "loose.parquet"; });
    for (const char* name : {"loose.parquet", "new.parquet"}) write(name);
    EXPECT_EQ(requests("new.parquet", 0), 0);
    EXPECT_EQ(requests("old.parquet", 90'000), 2);
    EXPECT_EQ(requests("old.parquet", 90'000), 0);
    EXPECT_EQ(requests("loose.parquet", 0), 2);
    write("late.parquet");
    EXPECT_EQ(requests("late.parquet", 0), 2) << "there is no room left";
  }
  EXPECT_EQ(requests("new.parquet", 0), 2);
}

TEST_P(OnlyS3, AnnouncedRangesAreFetchedAheadAsFarAsMemoryAllows) {
  constexpr int64_t kMiB = 1 << 20;
  const std::string bytes = Pattern(20 * kMiB);
  Must(direct_->Put("f", bytes, kSynced));
  for (const int64_t pieces : {0, 1, 3}) {
    LimitTransfers(pieces * 8 * kMiB);
    const auto open = [&] {
      auto file = Must(direct_->Open("f", std::ssize(bytes)));
      Sent();
      Must(file->WillNeed({{5, 19 * kMiB}}));
      return file;
    };
    open();
    EXPECT_EQ(Sent().get, pieces) << "dropping a file waits for what it has requested";
    const auto file = open();
    EXPECT_TRUE(Must(file->ReadAt(0, 20 * kMiB))->ToString() == bytes);
    EXPECT_TRUE(TryReserveTransfer(pieces * 8 * kMiB)) << "what has been read is let go";
  }
  const auto missing = Must(direct_->Open("absent", kMiB));
  Must(missing->WillNeed({{0, kMiB}}));
  EXPECT_TRUE(Fails(missing->ReadAt(0, 5), ErrorKind::kNotFound, {"absent"}));
  const StoragePtr nowhere = Must(OpenStorage("s3://absent/t"));
  EXPECT_TRUE(Fails(Must(nowhere->Open("f", kMiB))->ReadAt(0, kMiB), ErrorKind::kInvalid,
                    {" absent does not exist"}));
  EXPECT_TRUE(Fails(Must(direct_->Open("f", 21 * kMiB))->ReadAt(19 * kMiB, 2 * kMiB),
                    ErrorKind::kCorrupt, {"shorter"}));
}

TEST_P(EachStore, PartsKeepTheirOrderWhetherOrNotThereIsRoomToSendThemAtOnce) {
  const std::string bytes = Pattern(25 << 20);
  for (const int64_t parts : {1, 4}) {
    LimitTransfers(parts << 23);
    const auto stream = Must(direct_->Create(std::to_string(parts)));
    Must(stream->Write(bytes));
    Must(stream->Close());
    EXPECT_TRUE(Must(direct_->Read(std::to_string(parts))).content == bytes);
  }
}

TEST_P(OnlyS3, WhatIsReadAheadServesItsOwnThreadUntilThisProcessChangesIt) {
  Must(direct_->Put("d/f", "1", kSynced));
  Sent();
  {
    const ReadAhead ahead(direct_, {"d/f", "absent"}, {"d"});
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(Must(direct_->Read("d/f")).content, "1");
      EXPECT_EQ(Must(direct_->List("d")).size(), 1);
      EXPECT_TRUE(Fails(direct_->Read("absent"), ErrorKind::kNotFound));
      EXPECT_EQ(Sent().total(), round == 0 ? 3 : 1);
    }
    OnThreads(1, [&](int) { Must(direct_->Read("d/f")); });
    EXPECT_EQ(Sent().get, 1);
    OnThreads(1, [&](int) { Must(Must(OpenStorage(uri_ + "/d"))->Put("g", "", kSynced)); });
    EXPECT_EQ(Must(direct_->List("d")).size(), 2);
    Must(direct_->DeleteFolder("d"));
    EXPECT_TRUE(Fails(direct_->Read("d/f"), ErrorKind::kNotFound));
  }
  Sent();
  Must(direct_->List("d"));
  EXPECT_EQ(Sent().list, 1);
}

TEST_P(EachStore, ListsAndDeletesPastOnePage) {
  if (GetParam() == "Azure" && Stores().size() < 3)
    GTEST_SKIP() << "azurite is slow; set PARKA_LONG";
  constexpr int kFiles = 1004;
  OnThreads(4, [&](int thread) {
    for (int i = thread; i < kFiles; i += 4) {
      Must(direct_->Put(fmt::format("p/{:04}", i), "", kSynced));
    }
  });
  Sent();
  const auto entries = Must(direct_->List("p"));
  ASSERT_EQ(entries.size(), kFiles);
  EXPECT_EQ(entries.back().name, "1003");
  EXPECT_EQ(Sent().list, 2);
  Must(direct_->DeleteFolder("p"));
  EXPECT_EQ(Sent().remove, GetParam() == "S3" ? 2 : kFiles);
  EXPECT_TRUE(Must(direct_->List("p")).empty());
}

TEST_P(OnlyS3, DeletesOneByOneWhereBatchesAreRefused) {
  for (const char* path : {"p/a", "p/b"}) Must(direct_->Put(path, "", kSynced));
  proxy_.Plan({Mishap::kNone, Mishap::kForbidden});
  Must(flaky_->DeleteFolder("p"));
  EXPECT_TRUE(Must(direct_->List("p")).empty());
}

TEST_P(EachStore, NamesAMissingBucket) {
  const StoragePtr storage = Must(OpenStorage(uri_.substr(0, uri_.find(':')) + "://absent/t"));
  EXPECT_TRUE(Fails(storage->List(""), ErrorKind::kInvalid, {" absent does not exist"}));
  // GCS's emulator does not say what is missing.
  if (GetParam() == "GCS") return;
  EXPECT_TRUE(Fails(storage->Read("f"), ErrorKind::kInvalid, {" absent does not exist"}));
}

TEST_P(OnlyS3, NamesBadSettings) {
  EXPECT_TRUE(Fails(OpenWith(uri_, {{"AWS_MAX_ATTEMPTS", "many"}}), ErrorKind::kInvalid,
                    {"AWS_MAX_ATTEMPTS"}));
  EXPECT_TRUE(Fails(OpenWith(uri_, {{"AWS_ENDPOINT_URL", proxy_.url().substr(7)}}),
                    ErrorKind::kInvalid, {"AWS_ENDPOINT_URL", "http://"}));
}

// Its workers know only what the tasks' bytes tell them. Each task runs twice.
struct WorkersOfBytes final : Cluster {
  Result<Lines> StoreInput(const std::string& context) override {
    return Lines{Must(Must(Worker::Parse(context))->Store(*input))};
  }

  Result<Lines> Run(const PackedStage& stage) override {
    Lines results;
    for (const std::string& task : stage.tasks) {
      PARKA_TRY(Must(Worker::Parse(stage.context))->Run(task));
      PARKA_ASSIGN(results.emplace_back(), Must(Worker::Parse(stage.context))->Run(task));
    }
    return results;
  }

  Table::Rows input;
};

TEST_P(EachStore, AClustersTasksWriteATable) {
  const auto cluster = std::make_shared<WorkersOfBytes>();
  cluster->parallelism = 2;
  cluster->task_memory = 1 << 20;
  const auto engine = std::make_shared<Engine>(SystemHost());
  const Table table = Must(engine->Open(uri_, {.key = {"id"}}, true, cluster))->AsTable();
  for (const char* rows :
       {R"([[1,"a",1,"x"],[2,"a",1,"x"]])", R"([[2,"a",2,"y"],[3,"a",1,"x"]])"}) {
    cluster->input = RowsOf(PlainSchema(), rows);
    Must(table.Upsert(Table::Rows()));
  }
  EXPECT_EQ(Must(Must(Must(Table::Open(uri_)).Read())->ToTable())->num_rows(), 3);
  EXPECT_THAT(Must(direct_->List(".hoodie/.temp")), testing::IsEmpty());
}

TEST_P(OnlyAzure, DirectoriesAreNoFilesAndAreDeletedFromBelow) {
  // As ADLS lists them.
  for (const char* folder : {"d", "d/e", "d/e/empty"}) Must(direct_->CreateFolder(folder));
  Must(direct_->CreateFolder("d"));
  proxy_.Plan({Mishap::kForbidden});
  Must(flaky_->CreateFolder("d"));
  Must(direct_->Put("d/e/f", "1", kSynced));
  const std::vector<FileInfo> entries = Must(direct_->List("d"));
  ASSERT_EQ(entries.size(), 1);
  EXPECT_TRUE(entries[0].is_folder);
  EXPECT_TRUE(Fails(direct_->Read("d/e"), ErrorKind::kNotFound));
  EXPECT_EQ(Must(ListFiles(uri_ + "/d")).size(), 1);
  EXPECT_EQ(Must(ListFiles(uri_ + "/d/e/empty")).size(), 0);
  Must(flaky_->DeleteFolder("d"));
  std::vector<std::string> deleted;
  for (const std::string& line : proxy_.Seen()) {
    if (line.starts_with("DELETE")) deleted.push_back(line.substr(line.find("/table/") + 7));
  }
  EXPECT_THAT(deleted, testing::ElementsAre("d/e/f", "d/e/empty", "d/e", "d"));
}

TEST_P(OnlyAzure, RefusesNamesThatItWouldChange) {
  for (const char* path : {"firm=Acme Inc./f", "f.", "a\\b/f"}) {
    EXPECT_TRUE(Fails(direct_->Put(path, "", kSynced), ErrorKind::kInvalid, {path, "dot"}));
  }
}

TEST_P(OnlyAzure, AllSpellingsGiveOneRoot) {
  const std::string key = uri_.substr(uri_.find('/', 8));
  for (const std::string bucket :
       {"az://parka", "az://parka@test", "abfs://parka@test.dfs.core.windows.net",
        "wasbs://parka@test.blob.core.windows.net"}) {
    EXPECT_EQ(Must(OpenStorage(bucket + key))->root(), uri_);
  }
  EXPECT_EQ(direct_->RelativePath("wasb://parka@test.blob.core.windows.net" + key + "/f"), "f");
  EXPECT_EQ(direct_->RelativePath("abfss://parka@other.dfs.core.windows.net" + key), std::nullopt);
}

// Only reads settings.
TEST(AzureSettings, HoldForTheAccountThatTheyName) {
  const auto load = [](const std::string& text, const char* authority) {
    return With({{"AZURE_STORAGE_CONNECTION_STRING", text}},
                [&] { return LoadAzureSettings(authority); });
  };
  const std::string keyed =
      "AccountName=a;AccountKey=a2V5cw==;EndpointSuffix=core.chinacloudapi.cn";
  AzureSettings settings = Must(load(keyed, "c"));
  EXPECT_EQ(settings.endpoint, "https://a.blob.core.chinacloudapi.cn");
  EXPECT_EQ(settings.key, "a2V5cw==");
  settings = Must(load(keyed, "c@b.dfs.core.windows.net"));
  EXPECT_EQ(settings.endpoint, "https://b.blob.core.windows.net");
  EXPECT_EQ(settings.key, "");
  settings = Must(
      load("BlobEndpoint=https://a.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=s", "c"));
  EXPECT_EQ(settings.host, "a.dfs.core.windows.net");
  EXPECT_EQ(settings.signature, "sv=1&sig=s");
  EXPECT_TRUE(Fails(load(keyed, "c@b.dfs.example.invalid"), ErrorKind::kUsage, {"Azure's hosts"}));
  EXPECT_TRUE(Fails(load(keyed, "a.blob.core.windows.net"), ErrorKind::kUsage, {"az://container"}));
  EXPECT_TRUE(Fails(load("AccountKey=a2V5", "c"), ErrorKind::kInvalid, {"AccountName"}));
  EXPECT_TRUE(Fails(load("AccountName=a;AccountKey=a key", "c"), ErrorKind::kInvalid, {"Base64"}));
}

class OnlyGcs : public EachStore {};
PARKA_IN(OnlyGcs, std::vector(Stores().size() - 2, std::string("GCS")));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(OnlyGcs);

TEST_P(OnlyGcs, AWriteThatComesTooSoonWaitsUnlessItHasLost) {
  const std::string first = Must(direct_->PutIfAbsent("f", "1", kSynced));
  arrow::StopSource stop;
  stop.RequestStop();
  flaky_->WatchStop(stop.token());
  proxy_.Plan({Mishap::kTooSoon});
  Must(flaky_->PutIfMatch("f", "2", first));
  Sent();
  proxy_.Plan({Mishap::kTooSoon});
  EXPECT_TRUE(Fails(flaky_->PutIfMatch("f", "3", first), ErrorKind::kConflict));
  EXPECT_EQ(Sent().put, 1);
}

TEST_P(OnlyGcs, AnUploadOfTheWrongSizeDoesNotStay) {
  const auto stream = Must(flaky_->Create("f"));
  proxy_.Plan({Mishap::kNone, Mishap::kAnswerLost});
  Must(stream->Write(Pattern(9 << 20)));
  EXPECT_TRUE(Fails(stream->Close(), ErrorKind::kIo, {"the server stored"}));
  EXPECT_FALSE(Must(direct_->Stat("f")));
}

}  // namespace
}  // namespace parka::test
