#include "parka/table.h"
#include "storage/places.h"
#include "support/test_table.h"
#include "timeline/retention_plans.h"

namespace parka::test {
namespace {

// The URIs' schemes in the files of the instants after `time`.
std::set<std::string> SchemesAfter(Storage& storage, const std::string& time) {
  std::set<std::string> found;
  for (const FileInfo& file : Must(storage.List(".hoodie/timeline"))) {
    if (file.is_folder || file.name < time) continue;
    const std::string content = Must(storage.Read(".hoodie/timeline/" + file.name)).content;
    for (const char* scheme : {"s3://", "s3a://", "abfs://", "abfss://"}) {
      if (content.find(scheme) == std::string::npos) continue;
      found.insert(fmt::format("{} {}", SplitList(file.name, '.')[1], scheme));
    }
  }
  return found;
}

TEST(PlanUris, FollowTheSchemeOfTheTablesOwnPlans) {
  const std::array<std::string, 3> cases[] = {
      {"S3", "", " s3a://"},
      {"S3", "s3://parka", " s3://"},
      {"Azure", "abfs://parka@test.dfs.core.windows.net", " abfs://"}};
  for (const auto& [store, spelling, scheme] : cases) {
    const std::string uri = FreshUri(store);
    const StoragePtr storage = Must(OpenStorage(uri));
    Options options{.key = {"id"}};
    options.settings = {{"hoodie.clean.automatic", "false"},
                        {"hoodie.clean.commits.retained", "1"}};
    const Table table = Must(Table::OpenOrCreate(uri, options));
    const auto upsert = [&] {
      return Must(table.Upsert(RowsOf(PlainSchema(), R"([[1,"a",1,"x"]])"))).instant;
    };
    for (int i = 0; i < 4; ++i) upsert();
    const std::string clean = Must(table.Clean()).completed.at(0);
    if (!spelling.empty()) {
      const std::string path = ".hoodie/timeline/" + clean + ".clean.requested";
      const CleanPlan plan = Must(DecodeClean(Must(storage->Read(path)).content));
      Must(storage->Put(path, Must(EncodeCleanPlan(plan, PlanUris(*storage, spelling))), kSynced));
    }
    const std::string kept = upsert();
    Must(table.Clean());
    Must(table.Rollback(upsert()));
    Must(table.Savepoint(kept));
    Must(table.Cluster({.sort_by = {"v"}}));
    Must(table.Restore(kept));
    EXPECT_THAT(SchemesAfter(*storage, kept),
                testing::ElementsAre("clean" + scheme, "restore" + scheme, "rollback" + scheme));
    Must(table.Cluster({.sort_by = {"v"}}, ServiceStep::kScheduleOnly));
    EXPECT_THAT(SchemesAfter(*storage, kept), testing::Contains("clustering" + scheme));
  }
}

}  // namespace
}  // namespace parka::test
