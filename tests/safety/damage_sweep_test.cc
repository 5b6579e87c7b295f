// Empties, cuts and removes each file of a table in turn. Reads and writes must then give the right
// rows, or an error that names the file.

#include <filesystem>
#include <fstream>
#include <regex>
#include <set>

#include "base/text.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

namespace fs = std::filesystem;

struct DamagedShape {
  Shape shape;
  bool has_metadata_table = true;
};

void PrintTo(const DamagedShape& table, std::ostream* out) {
  PrintTo(table.shape, out);
  *out << (table.has_metadata_table ? "" : "_listed");
}

class DamageSweep : public testing::TestWithParam<DamagedShape> {
 protected:
  static SettingMap SettingsOfSweep() {
    const bool indexed = GetParam().has_metadata_table;
    return {{"hoodie.metadata.enable", indexed ? "true" : "false"},
            {"hoodie.index.type", indexed ? "RECORD_INDEX" : "GLOBAL_SIMPLE"},
            {"hoodie.clean.commits.retained", "1"},
            {"hoodie.compact.inline.max.delta.commits", "1"},
            {"hoodie.keep.min.commits", "4"},
            {"hoodie.keep.max.commits", "5"}};
  }

  // Partition a has only archived commits, b a superseded slice, c a replaced group, d nothing.
  void SetUp() override {
    whole_.Upsert(R"([[1,"a",1,"x"],[2,"b",1,"x"],[3,"c",1,"x"],[4,"b",1,"x"],[7,"d",1,"x"]])");
    whole_.Upsert(R"([[2,"b",2,"y"]])");
    Must(whole_.Open().Compact());
    whole_.Upsert(R"([[1,"a",3,"y"]])");
    whole_.Upsert(R"([[2,"b",4,"y"]])");
    Must(whole_.Open().Clean());
    Must(whole_.Open().OverwritePartitions(whole_.Of(R"([[5,"c",5,"z"]])")));
    whole_.Delete(R"([[4,"b",6,"x"]])");
    whole_.Upsert(R"([[2,"b",7,"z"]])");
    ASSERT_FALSE(Must(whole_.Open().Archive()).items.empty());
    Must(whole_.Open().DropPartitions({"d"}));
    whole_.Upsert(R"([[6,"b",8,"z"],[2,"b",8,"z"]])");
    // A later writer knows only what the table tells it.
    table_.options.settings.erase("hoodie.index.type");
    table_.host = whole_.host;
  }

  // The short form takes the newest of the metadata table's files that differ only in their times.
  Lines FilesToDamage() const {
    const std::regex time("[0-9]{17}");
    std::map<std::string, std::string> chosen;
    for (const auto& entry : fs::recursive_directory_iterator(whole_.path)) {
      if (!entry.is_regular_file()) continue;
      const std::string path = entry.path().lexically_relative(whole_.path);
      const bool is_sampled =
          !IsLongRun() && (path.starts_with(".hoodie/metadata/") || path.ends_with("requested") ||
                           path.ends_with("inflight"));
      std::string& kept = chosen[is_sampled ? std::regex_replace(path, time, "") : path];
      kept = std::max(kept, path);
    }
    Lines files;
    for (const auto& [kind, path] : chosen) files.push_back(path);
    return files;
  }

  // Nothing else holds the completion time in the name of a lost commit's file.
  static void ExpectNamed(const Status& status, const std::string& file) {
    const std::string name(BaseName(file));
    const bool is_instant = name.size() > 17 && ParseInt(name.substr(0, 17));
    const std::string wanted = is_instant ? JoinPath(ParentPath(file), name.substr(0, 17)) : file;
    EXPECT_THAT(status.message(), testing::HasSubstr(wanted));
  }

  void ExpectRows(const std::string& file, const Lines& expected, const std::string& where = "") {
    const Result<Lines> rows = SortedLines(table_.Open(), {.where = where});
    if (!rows.ok()) return ExpectNamed(rows.status(), file);
    EXPECT_EQ(*rows, expected) << where;
  }

  void CheckDamaged(const std::string& file) {
    ExpectRows(file, {"1 a 3 y", "2 b 8 z", "5 c 5 z", "6 b 8 z"});
    ExpectRows(file, {"2 b 8 z"}, "id = 2");
    // 1 is stale, 5 moves, 6 changes and 8 is new.
    const auto written = table_.Open().Upsert(
        table_.Of(R"([[1,"a",2,"stale"],[5,"b",9,"w"],[6,"b",9,"w"],[8,"a",9,"w"]])"));
    if (!written.ok()) {
      ExpectNamed(written.status(), file);
      return;
    }
    const Lines after = {"1 a 3 y", "2 b 8 z", "5 b 9 w", "6 b 9 w", "8 a 9 w"};
    ExpectRows(file, after);
    if (!IsLongRun()) return;
    const Table table = table_.Open();
    for (const Status& status :
         {table.Compact().status(), table.Clean().status(), table.Archive().status()}) {
      if (!status.ok()) ExpectNamed(status, file);
    }
    ExpectRows(file, after);
  }

  TestTable whole_{GetParam().shape, SettingsOfSweep()};
  TestTable table_{GetParam().shape, SettingsOfSweep()};
};

TEST_P(DamageSweep, GivesTheRightRowsOrNamesTheFile) {
  for (const std::string& file : FilesToDamage()) {
    const auto size = static_cast<int64_t>(fs::file_size(whole_.path + "/" + file));
    constexpr int64_t kRemoved = -1;
    std::set<int64_t> cuts{kRemoved, 0, size / 2};
    if (file.ends_with("parka.properties")) {
      std::ifstream text(whole_.path + "/" + file);
      for (std::string line; std::getline(text, line);) cuts.insert(text.tellg());
    }
    for (const int64_t left : cuts) {
      if (left == size) continue;
      SCOPED_TRACE(fmt::format("{} with {} of {} bytes", file, left, size));
      table_.CopyFrom(whole_);
      if (left == kRemoved) {
        fs::remove(table_.path + "/" + file);
      } else {
        fs::resize_file(table_.path + "/" + file, left);
      }
      CheckDamaged(file);
    }
  }
}

std::vector<DamagedShape> DamagedShapes() {
  std::vector<DamagedShape> shapes;
  for (const Shape& shape : AllShapes()) {
    const bool copies = shape.type == TableType::kCopyOnWrite;
    for (const bool indexed : {true, false}) {
      if (IsLongRun() || indexed == (copies == (shape.version == 8)))
        shapes.push_back({shape, indexed});
    }
  }
  return shapes;
}

INSTANTIATE_TEST_SUITE_P(, DamageSweep, testing::ValuesIn(DamagedShapes()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace parka::test
