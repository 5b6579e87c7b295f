#include "storage/file_listing.h"

#include "storage/places.h"

namespace parka::test {
namespace {

using testing::ElementsAre;

class FileListing : public InEachPlace {
 protected:
  void Put(const std::string& path, std::string_view content = "x") {
    Must(storage_->Put(path, content, Durability::kUnsynced));
  }

  std::vector<std::string> Paths(const std::string& below) {
    std::vector<std::string> paths;
    for (const ListedFile& file : Must(ListFiles(uri_ + below))) {
      paths.push_back(file.path + " in " + file.folders);
    }
    return paths;
  }
};
PARKA_IN(FileListing, Places());

TEST_P(FileListing, WalksInNameOrderPastHiddenFiles) {
  for (const char* path : {"a.csv", "a/b.csv", "_d=1/c.csv", "_temporary/0/a.csv", ".a.csv",
                           "a/_SUCCESS", "~$a.docx", "b.csv._COPYING_"}) {
    Put(path);
  }
  EXPECT_THAT(Paths(""), ElementsAre("_d=1/c.csv in _d=1", "a/b.csv in a", "a.csv in "));
  EXPECT_THAT(Paths("//a/"), ElementsAre("b.csv in "));
  EXPECT_THAT(Paths("/.a.csv"), ElementsAre(".a.csv in "));
  EXPECT_TRUE(Fails(ListFiles(uri_ + "/b"), ErrorKind::kNotFound, {"/b"}));
}

TEST_P(FileListing, TriesANameAsAPatternOnlyIfNothingHasIt) {
  for (const char* path : {"a[1].csv", "a1.csv", "d=1/e=2/a1.csv"}) Put(path);
  EXPECT_THAT(Paths("/a[1].csv"), ElementsAre("a[1].csv in "));
  EXPECT_THAT(Paths("/a[0-9].csv"), ElementsAre("a1.csv in "));
  EXPECT_THAT(Paths("/d=*"), ElementsAre("d=1/e=2/a1.csv in e=2"));
  EXPECT_THAT(Paths("/**/a?.csv"), ElementsAre("a1.csv in ", "d=1/e=2/a1.csv in "));
  EXPECT_TRUE(Fails(ListFiles(uri_ + "/*.json"), ErrorKind::kNotFound));
}

TEST_P(FileListing, ReadsANamedFileThatAStreamHasNotCommitted) {
  Put("_spark_metadata/0", "v1");
  Put("d=1/part-0");
  EXPECT_THAT(Paths("/d=1"), testing::IsEmpty());
  EXPECT_EQ(Must(ListFiles(storage_->StoredUri("d=1/part-0"))).size(), 1);
}

TEST_P(FileListing, RefusesTables) {
  for (const char* path : {"hudi/.hoodie/hoodie.properties", "hudi/p/.hoodie_partition_metadata",
                           "delta/_delta_log/0.json", "ice/metadata/v1.metadata.json", "a.csv"}) {
    Put(path);
  }
  for (const char* below : {"", "/hudi", "/hudi/p", "/hudi/p/*.parquet", "/delta", "/ice"}) {
    EXPECT_TRUE(Fails(ListFiles(uri_ + below), ErrorKind::kInvalid, {"is a table"})) << below;
  }
  EXPECT_THAT(Paths("/*.csv"), ElementsAre("a.csv in "));
}

TEST_P(FileListing, TellsVersionsApartAndReadsOnlyTheListedOne) {
  Put("a.csv", "one");
  const ListedFile first = Must(ListFiles(uri_)).at(0);
  EXPECT_EQ(first.size, 3);
  EXPECT_GT(first.modified_ms, 0);
  EXPECT_EQ(first.version, Must(ListFiles(first.name)).at(0).version);
  const auto read = [&]() -> Result<BufferPtr> {
    PARKA_ASSIGN(const auto file, first.open());
    return file->ReadAt(0, 3);
  };
  EXPECT_EQ(Must(read())->ToString(), "one");
  if (!storage_->traits().is_file_system) {
    Put("a.csv", "one");
    EXPECT_EQ(first.version, Must(ListFiles(uri_)).at(0).version);
  }
  Put("a.csv", "two");
  EXPECT_NE(first.version, Must(ListFiles(uri_)).at(0).version);
  EXPECT_TRUE(Fails(read(), ErrorKind::kConflict, {"a.csv"}));
}

}  // namespace
}  // namespace parka::test
