// Cleaning, archival, savepoints, restore and rollback.

#include <filesystem>

#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

const SettingMap kShortTimeline = {{"hoodie.clean.commits.retained", "1"},
                                   {"hoodie.keep.min.commits", "2"},
                                   {"hoodie.keep.max.commits", "3"},
                                   {"hoodie.compact.inline.max.delta.commits", "1"}};

class Retention : public testing::TestWithParam<Shape> {
 protected:
  // Adds versions of row 1, each in a slice of its own, and returns the instants of those slices.
  Lines AddSlices(int count) {
    Lines instants;
    for (int i = 0; i < count; ++i) {
      instants.push_back(table.Upsert(fmt::format(R"([[1,"a",{},"x"]])", ++version)).instant);
      for (const std::string& compaction : Must(table.Open().Compact()).completed)
        instants.back() = compaction;
    }
    return instants;
  }

  int64_t BaseFiles() const {
    return std::ranges::count_if(table.DataFiles(),
                                 [](const auto& path) { return path.ends_with(".parquet"); });
  }

  TestTable table{GetParam()};
  int version = 0;
};

INSTANTIATE_TEST_SUITE_P(Shapes, Retention, testing::ValuesIn(AllShapes()),
                         testing::PrintToStringParamName());

TEST_P(Retention, CleansByCommitsAndRefusesWhatIsGone) {
  const Lines slices = AddSlices(5);
  const Table cleaner = table.Open({{"hoodie.clean.commits.retained", "1"}});
  const Lines planned = Must(cleaner.Clean(ServiceStep::kDryRun)).items;
  EXPECT_EQ(Must(cleaner.Clean(ServiceStep::kScheduleOnly)).items, planned);
  EXPECT_EQ(BaseFiles(), 5);
  EXPECT_EQ(Must(cleaner.Clean(ServiceStep::kExecuteOnly)).items, planned);
  EXPECT_EQ(BaseFiles(), 2);
  EXPECT_THAT(table.Rows({.as_of = slices[4]}), ElementsAre("1 a 5 x"));
  EXPECT_TRUE(
      Fails(table.Open().Read({.as_of = slices[1]}), ErrorKind::kInvalid, {"cleaned away"}));
}

TEST_P(Retention, CleansByHours) {
  AddSlices(3);
  table.host->AdvanceMs(int64_t{3} * 3'600'000);
  const Lines recent = AddSlices(2);
  Must(table.Open({{"hoodie.clean.hours.retained", "2"}}).Clean());
  EXPECT_EQ(BaseFiles(), 3);
  EXPECT_THAT(table.Rows({.as_of = recent[0]}), ElementsAre("1 a 4 x"));
}

TEST_P(Retention, CleansByVersionsAndNeverGivesPartOfAnOldTable) {
  AddSlices(1);
  std::string then;
  for (int v = 0; v < 5; ++v) then = table.Upsert(fmt::format(R"([[2,"b",{},"x"]])", v)).instant;
  // The commit that names the old file of row 1 leaves the active timeline.
  EXPECT_THAT(Must(table.Open(kShortTimeline).Archive()).items, testing::Not(IsEmpty()));
  AddSlices(2);
  Must(table.Open({{"hoodie.clean.fileversions.retained", "2"}}).Clean());
  EXPECT_EQ(BaseFiles(), 4);
  EXPECT_THAT(ReadLines(table.Open(), {.as_of = then}).status().message(),
              testing::HasSubstr("cleaned away"));
}

TEST_P(Retention, KeepsATableSmallByDefault) {
  table.options.settings.clear();
  table.Upsert(R"([[0,"old",0,"x"]])");
  const WriteResult first = table.Upsert(R"([[0,"dropped",0,"x"]])");
  Must(table.Open().DropPartitions({"dropped"}));
  for (int v = 0; v < 150; ++v) table.Upsert(fmt::format(R"([[1,"a",{},"x"]])", v));
  // A file for each of 100 commits, and the slice that the first of them builds on.
  EXPECT_LT(table.DataFiles().size(), 140);
  EXPECT_LT(table.Instants().size(), 125);
  EXPECT_FALSE(std::filesystem::exists(table.path + "/dropped"));
  EXPECT_THAT(*table.warnings, IsEmpty());
  const auto all = Must(table.Open().Timeline(/*include_archived=*/true));
  EXPECT_EQ(
      std::ranges::count(all, GetParam().type == TableType::kCopyOnWrite ? "commit" : "deltacommit",
                         &InstantInfo::action),
      152);
  EXPECT_THAT(table.Rows(), ElementsAre("0 old 0 x", "1 a 149 x"));
  EXPECT_THAT(table.Rows({.since = first.completed}), ElementsAre("1 a 149 x"));
  EXPECT_TRUE(
      Fails(table.Open().Read({.as_of = first.instant}), ErrorKind::kInvalid, {"cleaned away"}));
}

TEST_P(Retention, ArchivesAClusteringOnlyOnceItsInputIsGone) {
  for (int id = 1; id <= 3; ++id) table.BulkInsert(fmt::format(R"([[{},"mon",1,"x"]])", id));
  Must(table.Open().Cluster());
  for (int id = 10; id < 40; ++id) {
    table.Upsert(fmt::format(R"([[{},"tue",1,"x"]])", id));
    Must(table.Open(kShortTimeline).Archive());
    ASSERT_THAT(table.Rows({.where = "p = 'mon'"}), SizeIs(3));
  }
  EXPECT_EQ(table.Instants()[0], "replacecommit completed");
  Must(table.Open(kShortTimeline).Clean());
  Must(table.Open(kShortTimeline).Archive());
  EXPECT_THAT(table.Instants(), Contains("replacecommit completed").Times(0));
  EXPECT_THAT(table.Rows({.where = "p = 'mon'"}), SizeIs(3));
}

TEST_P(Retention, ArchivesAnOverwriteOnlyOnceTheCleanOfItsOldFilesIsComplete) {
  table.Upsert(R"([[1,"a",1,"old"]])");
  Must(table.Open().Overwrite(table.Of(R"([[2,"a",1,"new"]])")));
  for (int v = 0; v < 6; ++v) table.Upsert(fmt::format(R"([[3,"b",{},"x"]])", v));
  const Process cleaner = table.Start(kShortTimeline);
  cleaner.storage->Before(FaultyStorage::Call("Delete", ".parquet"), [&] {
    cleaner.storage->FailAt(FaultyStorage::Call("PutIfAbsent"), Fault::kCrash);
  });
  EXPECT_FALSE(cleaner.table.Clean().ok());
  cleaner.host->Kill();

  Must(table.Open(kShortTimeline).Archive());
  EXPECT_THAT(table.Rows(), ElementsAre("2 a 1 new", "3 b 5 x"));
  Must(table.Open(kShortTimeline).Clean());
  Must(table.Open(kShortTimeline).Archive());
  EXPECT_THAT(table.Instants(), Contains("replacecommit completed").Times(0));
  EXPECT_THAT(table.Rows(), ElementsAre("2 a 1 new", "3 b 5 x"));
}

TEST_P(Retention, ArchivesTheLastCleanWhereHudiWouldReadOldLogsAgain) {
  const Lines early = AddSlices(4);
  Must(table.Open(kShortTimeline).Clean());
  const Lines late = AddSlices(5);
  Must(table.Open(kShortTimeline).Archive());
  const bool slices_by_completion =
      GetParam().type == TableType::kMergeOnRead && GetParam().version >= 8;
  EXPECT_THAT(table.Instants(), Contains("clean completed").Times(slices_by_completion ? 0 : 1));
  EXPECT_THAT(table.Rows({.as_of = late[0]}), ElementsAre("1 a 5 x"));
  EXPECT_TRUE(Fails(table.Open().Read({.as_of = early[0]}), ErrorKind::kInvalid, {"cleaned away"}));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(Retention, RestoresASavepointAfterLaterLogsWereCleaned) {
  const std::string saved = table.Upsert(R"([[1,"a",0,"saved"]])").instant;
  Must(table.Open().Savepoint(saved));
  AddSlices(4);
  EXPECT_THAT(Must(table.Open({{"hoodie.clean.fileversions.retained", "1"}}).Clean()).items,
              testing::Not(IsEmpty()));
  EXPECT_THAT(table.Rows({.as_of = saved}), ElementsAre("1 a 0 saved"));
  Must(table.Open().Restore(saved));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 0 saved"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(Retention, RestoresASavepointAfterAnEarlierOverwriteWasCleanedAndArchived) {
  table.Upsert(R"([[1,"a",0,"old"]])");
  Must(table.Open().Overwrite(table.Of(R"([[1,"a",0,"new"]])")));
  const std::string saved = AddSlices(2).back();
  Must(table.Open().Savepoint(saved));
  AddSlices(4);
  Must(table.Open({{"hoodie.clean.fileversions.retained", "1"}}).Clean());
  Must(table.Open(kShortTimeline).Archive());
  ASSERT_THAT(table.Instants(), Contains("replacecommit completed").Times(0));
  EXPECT_THAT(table.Rows({.as_of = saved}), ElementsAre("1 a 2 x"));
  Must(table.Open().Restore(saved));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 2 x"));
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(Retention, RestoresASavepointThatOutlivedCleaning) {
  const Lines slices = AddSlices(2);
  Must(table.Open().Savepoint(slices[1]));
  const Lines later = AddSlices(3);
  Must(table.Open().Overwrite(table.Of(R"([[9,"z",1,"x"]])")));
  table.Upsert(R"([[9,"z",2,"x"]])");
  Must(table.Open(kShortTimeline).Clean());
  Must(table.Open(kShortTimeline).Archive());
  EXPECT_THAT(table.Rows({.as_of = slices[1]}), ElementsAre("1 a 2 x"));
  EXPECT_TRUE(Fails(table.Open().Savepoint(later[0]), ErrorKind::kInvalid, {"cleaned away"}));
  EXPECT_TRUE(Fails(table.Open().Restore(later[0]), ErrorKind::kInvalid, {"no savepoint"}));

  EXPECT_THAT(Must(table.Open().Restore(slices[1], /*dry_run=*/true)).items,
              Contains(StartsWith(later[0])));
  EXPECT_THAT(table.Rows(), ElementsAre("9 z 2 x"));
  Must(table.Open().Restore(slices[1]));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 2 x"));
  EXPECT_THAT(table.DataFiles(), SizeIs(1));
  Must(table.Open().ReleaseSavepoint(slices[1]));
  EXPECT_THAT(table.Instants(), Contains("savepoint completed").Times(0));
}

TEST_P(Retention, RollsBackOnlyTheLatestWriteAndOnlyWhileItsPastIsThere) {
  const WriteResult first = table.Upsert(R"([[1,"a",1,"x"]])");
  const WriteResult second = table.Upsert(R"([[1,"a",2,"y"]])");
  EXPECT_TRUE(
      Fails(table.Open().Rollback(first.instant), ErrorKind::kInvalid, {"latest", second.instant}));
  Must(table.Open().Rollback(second.instant));
  EXPECT_THAT(table.Rows(), ElementsAre("1 a 1 x"));
  EXPECT_THAT(table.DataFiles(), SizeIs(1));

  const Lines slices = AddSlices(1);
  Must(table.Open({{"hoodie.clean.fileversions.retained", "1"}}).Clean());
  EXPECT_THAT(table.Open().Rollback(slices[0]).status().message(),
              testing::HasSubstr("cleaned away"));
}

TEST_P(Retention, AnArchivedRestoreStopsOnlyTheReadersThatItConcerns) {
  const std::string saved = table.Upsert(R"([[1,"a",0,"saved"]])").instant;
  Must(table.Open().Savepoint(saved));
  const std::string undone = table.Upsert(R"([[2,"a",0,"undone"]])").instant;
  Must(table.Open().Restore(saved));
  Must(table.Open().ReleaseSavepoint(saved));
  AddSlices(6);
  Must(table.Open(kShortTimeline).Clean());
  Must(table.Open(kShortTimeline).Archive());
  ASSERT_THAT(table.Instants(), Contains("restore completed").Times(0));
  EXPECT_EQ(table.Rows({.since = std::to_string(std::stoll(undone) - 1)}), table.Rows());
  EXPECT_TRUE(
      Fails(table.Open().Read({.since = undone}), ErrorKind::kInvalid, {"restore", "undid"}));
}

TEST_P(Retention, ARollbackStopsTheReadersOfItsWriteAlsoOnceArchived) {
  const std::string kept = table.Upsert(R"([[1,"a",0,"kept"]])").instant;
  const std::string undone = table.Upsert(R"([[2,"a",0,"undone"]])").instant;
  const std::string seen =
      GetParam().version > 6 ? Must(table.Open().Timeline()).back().completed : undone;
  Must(table.Open().Rollback(undone));
  EXPECT_TRUE(
      Fails(table.Open().Read({.since = seen}), ErrorKind::kInvalid, {"rollback", "undid"}));
  for (int i = 0; i < 6; ++i)
    Must(table.Open().Rollback(table.Upsert(R"([[3,"a",0,"x"]])").instant));
  AddSlices(6);
  Must(table.Open(kShortTimeline).Clean());
  Must(table.Open(kShortTimeline).Archive());
  EXPECT_TRUE(Fails(table.Open().Read({.since = seen}), ErrorKind::kInvalid, {"may have undone"}));
  EXPECT_EQ(table.Rows({.since = kept}), table.Rows());
}

TEST(ArchivedFiles, OmitAGroupWhoseCompactionOutlastsItsReplacement) {
  TestTable table(kMor6, kShortTimeline);
  table.Upsert(R"([[1,"a",1,"x"]])");
  const std::string old_group = table.DataFiles()[0].substr(2, 36);
  table.Upsert(R"([[1,"a",2,"x"]])");
  const Process overwriter = table.Start();
  std::string compaction;
  overwriter.storage->Before(FaultyStorage::Call("Create", "a/"),
                             [&] { compaction = Must(table.Open().Compact()).completed.at(0); });
  const WriteResult overwrite = Must(overwriter.table.Overwrite(table.Of(R"([[2,"a",1,"y"]])")));
  ASSERT_LT(overwrite.instant, compaction);
  const auto archive_all_but = [&](int kept) {
    Must(table.Open().Clean());
    Must(table
             .Open({{"hoodie.keep.min.commits", std::to_string(kept)},
                    {"hoodie.keep.max.commits", std::to_string(kept)}})
             .Archive());
  };
  for (const char* rows : {R"([[3,"b",1,"y"]])", R"([[4,"c",1,"y"]])", R"([[5,"d",1,"y"]])"}) {
    table.Upsert(rows);
  }
  archive_all_but(4);
  ASSERT_EQ(Must(table.Open().Timeline())[0].requested, compaction);
  archive_all_but(3);
  ASSERT_GT(Must(table.Open().Timeline())[0].requested, compaction);
  EXPECT_THAT(ReadFile(table.path + "/.hoodie/parka/archived_files.json"),
              testing::Not(testing::HasSubstr(old_group)));
  EXPECT_THAT(table.Rows(), SizeIs(4));
}

TEST_P(Retention, VerifyFindsDuplicatesAndOrphans) {
  table.BulkInsert(R"([[1,"a",1,"x"],[1,"b",1,"x"]])");
  EXPECT_THAT(table.Faults(), IsEmpty());
  table.BulkInsert(R"([[1,"a",2,"y"]])");
  WriteFile(table.path + "/a/stray-0_1-0-1_29990101000000000.parquet", "");
  EXPECT_THAT(table.Faults(),
              ElementsAre(StartsWith("orphaned file: a/stray-0"), StartsWith("duplicate key: 1 ")));
}

}  // namespace
}  // namespace parka::test
