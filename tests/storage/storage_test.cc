#include "storage/storage.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>
#include <random>
#include <set>

#include "base/host.h"
#include "storage/local_file.h"
#include "storage/places.h"

namespace parka::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class StorageContract : public InEachPlace {
 protected:
  std::vector<std::string> Names(const std::string& folder) {
    std::vector<std::string> names;
    for (const FileInfo& entry : Must(storage_->List(folder))) {
      names.push_back(entry.is_folder ? entry.name + "/"
                                      : fmt::format("{}:{}", entry.name, entry.size));
    }
    return names;
  }

  std::string Content(const std::string& path) { return Must(storage_->Read(path)).content; }

  Status Stream(const std::string& path, std::string_view content, size_t piece) {
    PARKA_ASSIGN(const auto stream, storage_->Create(path));
    for (size_t at = 0; at < content.size(); at += piece) {
      PARKA_TRY(stream->Write(content.substr(at, piece)));
    }
    EXPECT_EQ(Must(stream->Tell()), std::ssize(content));
    return stream->Close();
  }
};
PARKA_IN(StorageContract, Places());

TEST_P(StorageContract, MissingThingsAreEmptyOrNotFound) {
  EXPECT_THAT(Names(""), IsEmpty());
  EXPECT_FALSE(Must(storage_->Stat("")));
  EXPECT_FALSE(Must(storage_->Stat("a/b")));
  EXPECT_TRUE(Fails(storage_->Read("a/b"), ErrorKind::kNotFound, {uri_ + "/a/b"}));
  const auto file = storage_->Open("a/b", 4);
  EXPECT_TRUE(Fails(file.ok() ? (*file)->Read(4).status() : file.status(), ErrorKind::kNotFound));
  Must(storage_->Delete("a/b", kSynced));
  Must(storage_->DeleteFolder("a"));
}

TEST_P(StorageContract, ListsOneLevelByNameWithoutChecksumFiles) {
  for (const char* path : {"b", "a/x/y", "a.txt", ".log", ".b.crc", "plain.crc"}) {
    Must(storage_->Put(path, "123", kSynced));
  }
  Must(storage_->CreateFolder("empty/inner"));
  EXPECT_THAT(Names(""), ElementsAre(".log:3", "a/", "a.txt:3", "b:3", "empty/", "plain.crc:3"));
  EXPECT_THAT(Names("empty"), ElementsAre("inner/"));
  EXPECT_THAT(Names("empty/inner"), IsEmpty());
  for (const char* path : {"", "a", "empty/inner"}) {
    EXPECT_TRUE(Must(storage_->Stat(path)).value().is_folder) << path;
  }
  const FileInfo file = Must(storage_->Stat("a/x/y")).value();
  EXPECT_EQ(file.name, "y");
  EXPECT_EQ(file.size, 3);
  EXPECT_NEAR(file.modified_ms, SystemHost()->NowMs(), 600'000);
}

TEST_P(StorageContract, KeepsUnusualNamesAsTheyAre) {
  for (const std::string name : {"city=São Paulo", "a%2Fb", "a+b&c?d#e", "t=10:30", "<x>'y\""}) {
    const std::string path = fmt::format("p/{0}/{0}", name);
    Must(storage_->Put(path, name, kSynced));
    EXPECT_THAT(Names("p"), ElementsAre(name + "/"));
    EXPECT_THAT(Names("p/" + name), ElementsAre(fmt::format("{}:{}", name, name.size())));
    EXPECT_EQ(Content(path), name);
    Must(storage_->DeleteFolder("p"));
  }
}

TEST_P(StorageContract, RefusesPathsThatLeaveTheRoot) {
  EXPECT_TRUE(Fails(storage_->Put("../x", "", kSynced), ErrorKind::kInvalid, {"../x"}));
  EXPECT_TRUE(Fails(storage_->Read("a/../../x"), ErrorKind::kInvalid));
  EXPECT_TRUE(Fails(storage_->Stat(std::string("a\0b", 3)), ErrorKind::kInvalid, {"NUL"}));
  Must(storage_->Put("a..b/..c", "", kSynced));
}

TEST_P(StorageContract, PutReplacesAndPutIfAbsentDoesNot) {
  Must(storage_->PutIfAbsent("f", "", kSynced));
  EXPECT_TRUE(Fails(storage_->PutIfAbsent("f", "", kSynced), ErrorKind::kAlreadyExists, {uri_}));
  EXPECT_EQ(Content("f"), "");
  Must(storage_->Put("f", "new", kSynced));
  EXPECT_EQ(Content("f"), "new");
}

TEST_P(StorageContract, ConditionalWritesNeedTheCurrentVersion) {
  const std::string first = Must(storage_->PutIfAbsent("d/f", "1", kSynced));
  EXPECT_EQ(Must(storage_->Read("d/f")).version, first);
  const std::string second = Must(storage_->PutIfMatch("d/f", "2", first));
  EXPECT_TRUE(Fails(storage_->PutIfMatch("d/f", "3", first), ErrorKind::kConflict, {uri_}));
  EXPECT_TRUE(Fails(storage_->DeleteIfMatch("d/f", first), ErrorKind::kConflict));
  EXPECT_EQ(Content("d/f"), "2");
  Must(storage_->DeleteIfMatch("d/f", second));
  EXPECT_TRUE(Fails(storage_->PutIfMatch("d/f", "4", second), ErrorKind::kConflict));
  EXPECT_TRUE(Fails(storage_->DeleteIfMatch("d/f", second), ErrorKind::kConflict));
  EXPECT_THAT(Names("d"), IsEmpty());
}

TEST_P(StorageContract, OneOfManyCreatorsWins) {
  for (int round = 0; round < 5; ++round) {
    const std::string path = fmt::format("{}/commit", round);
    std::atomic<int> winners = 0;
    OnThreads(8, [&](int thread) {
      const std::string content(5000, static_cast<char>('a' + thread));
      const auto created = storage_->PutIfAbsent(path, content, Durability::kUnsynced);
      winners += created.ok() ? 1 : 0;
      EXPECT_TRUE(created.ok() || Fails(created, ErrorKind::kAlreadyExists));
      EXPECT_EQ(Content(path) == content, created.ok());
    });
    EXPECT_EQ(winners, 1);
  }
}

TEST_P(StorageContract, CompareAndSwapLosesNoUpdate) {
  const int each = storage_->traits().is_file_system ? 100 : 5;
  Must(storage_->Put("n", "0", kSynced));
  OnThreads(4, [&](int) {
    for (int done = 0; done < each;) {
      const VersionedFile file = Must(storage_->Read("n"));
      const auto swapped =
          storage_->PutIfMatch("n", std::to_string(std::stoi(file.content) + 1), file.version);
      if (Is(swapped.status(), ErrorKind::kConflict)) continue;
      Must(swapped);
      ++done;
    }
  });
  EXPECT_EQ(Content("n"), std::to_string(4 * each));
}

TEST_P(StorageContract, StreamsFilesOfAnySizeButNeverOverOthers) {
  for (const size_t size : {0, 1, 70'000, 8 << 20, (16 << 20) + 1}) {
    const std::string path = fmt::format("p/{}", size);
    const std::string bytes = Pattern(size);
    Must(Stream(path, bytes, size < 100'000 ? 999 : 3'000'001));
    EXPECT_TRUE(Fails(Stream(path, std::string(size, 'x'), 1 << 20), ErrorKind::kAlreadyExists));
    const auto file = Must(storage_->Open(path, static_cast<int64_t>(size)));
    EXPECT_TRUE(std::string_view(*Must(file->Read(1 << 30))) == bytes) << size;
  }
}

TEST_P(StorageContract, AnAbortedStreamNeverClosesCleanly) {
  const auto stream = Must(storage_->Create("f"));
  Must(stream->Write("abc"));
  Must(stream->Abort());
  EXPECT_TRUE(Fails(stream->Write("d"), ErrorKind::kIo, {"closed"}));
  EXPECT_TRUE(Fails(stream->Close(), ErrorKind::kIo, {"aborted"}));
}

TEST_P(StorageContract, ReadsRangesFromManyThreads) {
  const std::string bytes = Pattern(12 << 20);
  Must(storage_->Put("f", bytes, Durability::kUnsynced));
  const auto file = Must(storage_->Open("f", std::ssize(bytes)));
  OnThreads(4, [&](int thread) {
    std::mt19937 random(thread);
    for (int i = 0; i < 15; ++i) {
      const int64_t offset = random() % bytes.size();
      const int64_t length = random() % (i % 5 == 0 ? 2 << 20 : 500);
      EXPECT_TRUE(Must(file->ReadAt(offset, length))->ToString() == bytes.substr(offset, length));
    }
  });
  EXPECT_EQ(Must(file->ReadAt(std::ssize(bytes) - 2, INT64_MAX))->size(), 2);
  EXPECT_TRUE(Fails(file->ReadAt(-1, 1), ErrorKind::kCorrupt, {uri_}));
  EXPECT_TRUE(Fails(file->ReadAt(std::ssize(bytes) - 2, 3, false), ErrorKind::kCorrupt));
}

TEST_P(StorageContract, AFileShorterThanRecordedIsDamaged) {
  Must(storage_->Put("f", "abc", kSynced));
  const auto file = Must(storage_->Open("f", 5 << 20));
  for (const int64_t offset : {0, 4 << 20}) {
    EXPECT_TRUE(Fails(file->ReadAt(offset, 10), ErrorKind::kCorrupt, {uri_ + "/f", "shorter"}));
  }
}

TEST_P(StorageContract, DeleteFolderSparesNeighbours) {
  for (const char* path : {"a/1", "a/b/2", "a/.1.crc", "ab/3"})
    Must(storage_->Put(path, "", kSynced));
  Must(storage_->CreateFolder("a/empty"));
  Must(storage_->DeleteFolder("a"));
  EXPECT_THAT(Names(""), ElementsAre("ab/"));
}

TEST_P(StorageContract, StoredUrisLeadBack) {
  const std::string stored = storage_->StoredUri("p=a%2Fb/f");
  const std::string root = GetParam() == "Disk" ? "file:" + uri_
                           : GetParam() == "S3" ? "s3a" + uri_.substr(2)
                                                : uri_;
  EXPECT_EQ(stored, root + "/p=a%2Fb/f");
  EXPECT_EQ(storage_->RelativePath(stored), "p=a%2Fb/f");
  EXPECT_EQ(storage_->RelativePath(uri_ + "//f"), "f");
  EXPECT_EQ(storage_->RelativePath(uri_ + "/"), "");
  EXPECT_EQ(storage_->RelativePath(uri_ + "2/f"), std::nullopt);
  EXPECT_EQ(storage_->RelativePath(uri_ + "/../f"), std::nullopt);
  EXPECT_EQ(Must(OpenStorage(storage_->StoredUri("") + "/"))->root(), uri_);
}

TEST(StorageUri, LocalSpellingsGiveOneRoot) {
  for (const char* uri : {"/a/b", "/a//b/", "/a/./c/../b", "file:/a/b", "FILE:///a/b"}) {
    EXPECT_EQ(Must(OpenStorage(uri))->root(), "/a/b") << uri;
  }
  EXPECT_EQ(Must(OpenStorage("t:1"))->root(), (std::filesystem::current_path() / "t:1").string());
}

TEST(StorageUri, OthersAreRefusedByName) {
  EXPECT_TRUE(Fails(OpenStorage("hdfs:/t"), ErrorKind::kUnsupported, {"hdfs://", "s3://"}));
  EXPECT_TRUE(Fails(OpenStorage("gs://"), ErrorKind::kUsage, {"gs://bucket"}));
  EXPECT_TRUE(Fails(OpenStorage("gs:lake/t"), ErrorKind::kUsage, {"gs://", "./gs:"}));
  EXPECT_TRUE(Fails(OpenStorage("file://data/t"), ErrorKind::kUsage, {"file:///"}));
  EXPECT_TRUE(Fails(OpenStorage("s3://"), ErrorKind::kUsage, {"bucket"}));
  EXPECT_TRUE(Fails(OpenStorage(""), ErrorKind::kUsage, {"empty"}));
}

class LocalDisk : public testing::Test {
 protected:
  // With the files that List hides.
  std::set<std::string> OnDisk() const {
    std::set<std::string> names;
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
      names.insert(entry.path().filename());
    }
    return names;
  }

  TempFolder folder_;
  const StoragePtr storage_ = Must(OpenStorage(folder_.path()));
};

TEST_F(LocalDisk, HadoopChecksumsGoWithTheContentTheyDescribe) {
  const auto version = [&] { return Must(storage_->Read("f")).version; };
  const std::function<Status()> changes[] = {
      [&] { return storage_->PutIfAbsent("f", "1", kSynced).status(); },
      [&] { return storage_->Put("f", "2", kSynced); },
      [&] { return storage_->PutIfMatch("f", "3", version()).status(); },
      [&] { return storage_->DeleteIfMatch("f", version()); },
      [&] { return Must(storage_->Create("f"))->Close(); },
      [&] { return storage_->Delete("f", kSynced); }};
  for (const auto& change : changes) {
    WriteFile(folder_ / ".f.crc", "crc");
    Must(change());
    EXPECT_FALSE(OnDisk().contains(".f.crc")) << &change - changes;
  }
}

TEST_F(LocalDisk, ARefusedWriteLeavesNoTrace) {
  WriteFile(folder_ / "f", "Hudi's");
  WriteFile(folder_ / ".f.crc", "crc");
  EXPECT_FALSE(storage_->PutIfAbsent("f", "", kSynced).ok());
  EXPECT_FALSE(storage_->PutIfMatch("f", "", "stale").ok());
  EXPECT_TRUE(Fails(storage_->Put("f/g", "", kSynced), ErrorKind::kIo, {folder_ / "f"}));
  EXPECT_THAT(OnDisk(), ElementsAre(".f.crc", "f"));
}

TEST_F(LocalDisk, AWriteThatDoesNotFitKeepsTheOldFile) {
  Must(storage_->Put("f", "old", kSynced));
  const pid_t child = InChild([&] {
    const rlimit limit{1000, 1000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    const std::string bytes = Pattern(2000);
    const bool refused =
        Fails(storage_->Put("f", bytes, kSynced), ErrorKind::kIo, {folder_ / "f"}) &&
        Fails(storage_->PutIfAbsent("g", bytes, kSynced), ErrorKind::kIo);
    _exit(refused ? 0 : 1);
  });
  EXPECT_EQ(WaitFor(child), 0);
  EXPECT_EQ(ReadFile(folder_ / "f"), "old");
  EXPECT_THAT(OnDisk(), ElementsAre("f"));
}

TEST_F(LocalDisk, AFullDiskIsNamedAndFailsTheClose) {
  const auto stream =
      LocalOutput(Must(LocalFile::Open("/dev/full", O_WRONLY)), [] { return Status::OK(); });
  EXPECT_TRUE(
      Fails(stream->Write(Pattern(1 << 20)), ErrorKind::kIo, {"/dev/full", "disk is full"}));
  EXPECT_TRUE(Fails(stream->Close(), ErrorKind::kIo, {"disk is full"}));
}

}  // namespace
}  // namespace parka::test
