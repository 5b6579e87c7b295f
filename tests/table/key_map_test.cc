// Key maps find the same rows as reading the keys would, whatever has become of them.

#include "locate/key_map.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <fmt/ranges.h>

#include <filesystem>
#include <fstream>
#include <random>
#include <ranges>
#include <set>

#include "base/batches.h"
#include "support/test_table.h"

namespace parka::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

const SchemaPtr& KeyAndValue() {
  static const SchemaPtr schema =
      arrow::schema({arrow::field("key", arrow::utf8()), arrow::field("value", arrow::int64())});
  return schema;
}

std::string MapOf(std::string_view json, int64_t most_key_bytes = 1 << 20) {
  const BatchPtr rows = Must(RowsOf(KeyAndValue(), json)->Next());
  KeyMapBuilder builder(/*seed=*/7, /*ordering=*/1, 0, most_key_bytes);
  for (int64_t first = 0; first < rows->num_rows(); first += 3) {
    const BatchPtr some = rows->Slice(first, 3);
    builder.Add(StringsOf(*some, 0), some->column_data()[1].get());
  }
  return builder.Finish(/*file=*/1);
}

// "key position value" for each hit.
Result<Lines> HitsIn(const std::string& bytes, std::string_view json) {
  const BatchPtr asked = Must(RowsOf(KeyAndValue(), json)->Next());
  PARKA_ASSIGN(const KeyMap map, KeyMap::Parse(bytes));
  arrow::io::BufferReader file(arrow::Buffer::FromString(bytes));
  PARKA_ASSIGN(const auto hits, map.Find(StringsOf(*asked, 0), file));
  Lines lines;
  for (const KeyHit& hit : hits) {
    lines.push_back(fmt::format("{} {} {}", StringsOf(*asked, 0).GetView(hit.key), hit.position,
                                hit.value ? std::to_string(*hit.value) : "null"));
  }
  std::ranges::sort(lines);
  return lines;
}

TEST(KeyMapFormat, KeepsEveryRowOfAKeyWithItsValue) {
  const std::string map =
      MapOf(R"([["a",-9223372036854775808],["",null],["a",9223372036854775807],["b",0]])");
  EXPECT_THAT(Must(HitsIn(map, R"([["a",0],["",0],["c",0]])")),
              ElementsAre(" 1 null", "a 0 -9223372036854775808", "a 2 9223372036854775807"));
  EXPECT_THAT(Must(HitsIn(MapOf(R"([["a",5],["b",5]])"), R"([["b",0]])")), ElementsAre("b 1 5"));
  EXPECT_THAT(Must(HitsIn(MapOf(R"([["a",null]])"), R"([["a",0]])")), ElementsAre("a 0 null"));
}

TEST(KeyMapFormat, FindsJustTheKeysThatItWasGiven) {
  std::mt19937 random(3);
  int exact = 0;
  for (int round = 0; round < 60; ++round) {
    const std::string letters = std::string("0123456789abcdefghijklmnopqrstuv").substr(round % 31);
    const size_t longest = round % 10 == 9 ? 300 : 1 + (random() % 70);
    Lines asked;
    Lines stored;
    Lines expected;
    std::set<std::string> seen;
    std::string key;
    for (int count = 0; count < 200; ++count) {
      // Most are the key before with one letter more, less or other.
      key.resize(count % 8 == 0 ? random() % longest : key.size() + 1 - (random() % 3 && key[0]));
      for (char& letter : key) {
        if (letter == 0 || random() % key.size() == 0) letter = letters[random() % letters.size()];
      }
      if (!seen.insert(key).second) continue;
      asked.push_back(fmt::format(R"(["{}",{}])", key, count));
      if (count % 2 == 1) continue;
      expected.push_back(fmt::format("{} {} {}", key, stored.size(), count));
      stored.push_back(asked.back());
    }
    std::ranges::sort(expected);
    const std::string map =
        MapOf(fmt::format("[{}]", fmt::join(stored, ",")), round % 7 == 0 ? 100 : 1 << 20);
    exact += Must(KeyMapHeader::Parse(map)).is_exact();
    EXPECT_EQ(Must(HitsIn(map, fmt::format("[{}]", fmt::join(asked, ",")))), expected) << round;
  }
  EXPECT_THAT(exact, testing::AllOf(testing::Gt(20), testing::Lt(50)));
}

TEST(KeyMapFormat, ACodeIsAsShortAsTheKeysAllow) {
  const auto header_of = [](const std::string& frame, int places) {
    Lines rows;
    for (const char digit : std::string_view("0123456789abcdef"))
      rows.push_back(fmt::format(R"(["{0}{1}{0}",0])", frame, std::string(places, digit)));
    return Must(KeyMapHeader::Parse(MapOf(fmt::format("[{}]", fmt::join(rows, ",")))));
  };
  EXPECT_EQ(header_of("id:", 3).code_bytes, 2);
  EXPECT_EQ(header_of("-", 32).code_bytes, 16);
  EXPECT_TRUE(header_of(std::string(95, 'x'), 64).is_exact());
  EXPECT_FALSE(header_of(std::string(96, 'x'), 63).is_exact());
  EXPECT_FALSE(header_of("", 65).is_exact());
}

TEST(KeyMapFormat, NoticesEveryChangedByteAndEveryCut) {
  Lines rows;
  for (int row = 0; row < 70; ++row) rows.push_back(fmt::format(R"(["k{}",{}])", row, row * 9));
  const std::string json = fmt::format("[{}]", fmt::join(rows, ","));
  const std::string map = MapOf(json);
  ASSERT_THAT(Must(HitsIn(map, json)), SizeIs(70));
  for (size_t at = 0; at < map.size(); ++at) {
    std::string changed = map;
    changed[at] ^= 1;
    EXPECT_FALSE(HitsIn(changed, json).ok()) << at;
    EXPECT_FALSE(HitsIn(map.substr(0, at), json).ok()) << at;
  }
}

class KeyMaps : public testing::TestWithParam<Shape> {
 protected:
  static constexpr int kRows = 600;

  // Rows whose notes make a file large enough for its map to be stored. `v` is 1000 + `id`.
  static std::string LargeRows(int first, const std::string& partition = "a",
                               const std::string& more = "") {
    std::mt19937_64 random(first);
    Lines rows;
    for (int id = first; id < first + kRows; ++id) {
      std::string note;
      while (note.size() < 4000) note += fmt::format("{:016x}", random());
      rows.push_back(fmt::format(R"([{},"{}",{},"{}"])", id, partition, 1000 + id, note));
    }
    return fmt::format("[{}{}]", fmt::join(rows, ","), more);
  }

  static int CallsTo(const Process& process, std::string_view operation, std::string_view part,
                     int64_t since = 0) {
    const auto calls = process.storage->calls();
    return static_cast<int>(
        std::ranges::count_if(calls | std::views::drop(since), [&](const StorageCall& call) {
          return call.operation == operation && call.path.find(part) != std::string::npos;
        }));
  }

  Lines Maps() const {
    Lines paths;
    std::error_code missing;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(
             table.path + "/.hoodie/parka/keys", missing)) {
      if (entry.is_regular_file()) paths.push_back(entry.path());
    }
    return paths;
  }

  static std::string ContentOf(const std::string& path) {
    std::ifstream in(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  static void Replace(const std::string& path, const std::string& content) {
    std::ofstream(path, std::ios::binary) << content;
  }

  Lines Changed() {
    return table.Rows({.columns = {"id", "v", "note"}, .where = "note like 'n%'"});
  }
  size_t RowCount() { return table.Rows({.columns = {"id"}}).size(); }
  bool Copies() const { return GetParam().type == TableType::kCopyOnWrite; }

  TestTable table{GetParam(), {{"hoodie.metadata.enable", "false"}}};
};

TEST_P(KeyMaps, ALoadMakesThemAndUpsertsReuseThem) {
  table.Upsert(LargeRows(0));
  ASSERT_THAT(Maps(), SizeIs(1));
  for (int round = 1; round <= 3; ++round) {
    const Process process = table.Start();
    // One that is newer, one that ties, one that is stale, one that is new, and the last new one.
    const WriteResult result = Must(process.table.Upsert(table.Of(fmt::format(
        R"([[5,"a",200{0},"new"],[6,"a",1006,"n{0}"],[7,"a",1006,"no"],[70{0},"a",1,"new"],
            [70{1},"a",2,"newer"]])",
        round, round - 1))));
    EXPECT_EQ(result.inserted, round == 1 ? 2 : 1);
    EXPECT_EQ(result.ignored, 1);
    EXPECT_EQ(CallsTo(process, "Put", ".keys"), 0);
    EXPECT_GT(CallsTo(process, "ReadAt", ".keys"), 0);
    const std::string large = std::filesystem::path(Maps()[0]).stem();
    EXPECT_EQ(CallsTo(process, "Open", "a/" + large + "_") > 0, Copies());
  }
  EXPECT_THAT(Changed(), ElementsAre("5 2003 new", "6 1006 n3", "700 2 newer", "701 2 newer",
                                     "702 2 newer", "703 1 new"));
  EXPECT_EQ(RowCount(), kRows + 4);
  EXPECT_THAT(table.Faults(), IsEmpty());
}

TEST_P(KeyMaps, LostCutChangedAndForeignOnesAreMadeAnew) {
  table.Upsert(LargeRows(0));
  const std::string path = Maps().at(0);
  const std::string whole = ContentOf(path);
  table.Upsert(LargeRows(3, "b"));
  const std::string foreign = ContentOf(Maps()[0] == path ? Maps()[1] : Maps()[0]);
  std::string zeroed = whole;
  std::fill(zeroed.begin() + 200, zeroed.end(), '\0');
  std::string flipped = whole;
  flipped[41] ^= 1;
  const std::vector<std::optional<std::string>> faults = {
      std::nullopt, "", whole.substr(0, 150), zeroed, flipped, foreign};
  int value = 2000;
  for (const auto& content : faults) {
    if (content) Replace(path, *content);
    if (!content) std::filesystem::remove(path);
    const Process process = table.Start();
    const WriteResult result = Must(process.table.Upsert(
        table.Of(fmt::format(R"([[1,"a",{0},"new"],[9,"a",{0},"new"],[7,"a",1,"no"]])", ++value))));
    EXPECT_EQ(result.updated, 2);
    EXPECT_EQ(result.inserted, 0);
    EXPECT_EQ(CallsTo(process, "Put", ".keys"), 1);
  }
  EXPECT_THAT(Changed(), ElementsAre("1 2006 new", "9 2006 new"));
  EXPECT_EQ(RowCount(), 2 * kRows);
}

TEST_P(KeyMaps, AHashOfAnotherKeyMisleadsNoOne) {
  table.Upsert(LargeRows(0));
  const std::string path = Maps().at(0);
  const KeyMapHeader header = Must(KeyMapHeader::Parse(ContentOf(path)));
  ASSERT_TRUE(header.is_exact());
  // As if the key 700 had the hash of the key 5.
  Lines rows;
  for (int id = 0; id < kRows; ++id)
    rows.push_back(fmt::format(R"(["{}",{}])", id == 5 ? 700 : id, 1000 + id));
  const BatchPtr keys =
      Must(RowsOf(KeyAndValue(), fmt::format("[{}]", fmt::join(rows, ",")))->Next());
  KeyMapBuilder builder(header.seed, header.ordering, 0, /*most_key_bytes=*/0);
  builder.Add(StringsOf(*keys, 0), Copies() ? nullptr : keys->column_data()[1].get());
  Replace(path, builder.Finish(header.file));

  const Process process = table.Start();
  const WriteResult result =
      Must(process.table.Upsert(table.Of(R"([[700,"a",2000,"new"],[9,"a",2000,"new"]])")));
  EXPECT_EQ(CallsTo(process, "Put", ".keys"), 0);
  EXPECT_EQ(result.inserted, 1);
  EXPECT_THAT(Changed(), ElementsAre("700 2000 new", "9 2000 new"));
  EXPECT_EQ(RowCount(), kRows + 1);
}

TEST_P(KeyMaps, AWriteNeedsNoneToBeStored) {
  const Process process = table.Start();
  process.storage->FailAt(FaultyStorage::Call("Put", ".keys"), Fault::kFailBefore);
  Must(process.table.Upsert(table.Of(LargeRows(0))));
  ASSERT_TRUE(process.storage->fired());
  EXPECT_EQ(Must(process.table.Upsert(table.Of(R"([[1,"a",2000,"new"]])"))).updated, 1);
  EXPECT_THAT(Changed(), ElementsAre("1 2000 new"));
}

TEST_P(KeyMaps, OneOfAnEarlierFileMisleadsNoOne) {
  const Process lasting = table.Start();
  Must(lasting.table.Upsert(table.Of(LargeRows(0))));
  const std::string path = Maps().at(0);
  const std::string before = ContentOf(path);
  // Every later row moves, and one has another ordering value.
  table.Upsert(R"([[8,"a",5000,"new"]])");
  table.Delete(R"([[0,"a",0,null]])");
  if (!Copies()) Must(table.Open().Compact());
  for (const Table& writer : {lasting.table, table.Open(), table.Open()}) {
    Replace(path, before);
    const WriteResult result =
        Must(writer.Upsert(table.Of(R"([[5,"a",2000,"new"],[8,"a",2000,"no"]])")));
    EXPECT_EQ(result.updated, 1);
  }
  EXPECT_EQ(table.Upsert(R"([[0,"a",1,"new"]])").inserted, 1);
  EXPECT_THAT(Changed(), ElementsAre("0 1 new", "5 2000 new", "8 5000 new"));
  EXPECT_EQ(RowCount(), kRows);
}

TEST_P(KeyMaps, OneOfAnUndoneFileMisleadsNoOne) {
  table.Upsert(LargeRows(0));
  const std::string path = Maps().at(0);
  const std::string first = table.Upsert(R"([[700,"a",1,"no"]])").instant;
  std::filesystem::remove(path);
  const std::string second = table.Upsert(R"([[1,"a",2000,"no"]])").instant;
  const std::string undone = ContentOf(path);
  Must(table.Open().Rollback(second));
  Must(table.Open().Rollback(first));
  table.Upsert(R"([[701,"a",1,"new"]])");
  Replace(path, undone);
  EXPECT_EQ(table.Upsert(R"([[700,"a",2,"new"],[701,"a",2,"new"]])").inserted, 1);
  EXPECT_THAT(Changed(), ElementsAre("700 2 new", "701 2 new"));
}

TEST_P(KeyMaps, FindEveryRowOfARepeatedKey) {
  table.BulkInsert(LargeRows(0, "a", R"(,[5,"a",3000,"newest"],[6,"a",1,"old"])"));
  ASSERT_THAT(Maps(), SizeIs(1));
  EXPECT_EQ(table.Upsert(R"([[5,"a",2000,"new"],[6,"a",2000,"new"]])").duplicates, 1);
  EXPECT_THAT(Changed(), ElementsAre("5 2000 new", "5 3000 newest", "6 2000 new", "6 2000 new"));
  table.Delete(R"([[5,"a",0,null]])");
  EXPECT_EQ(RowCount(), kRows);
}

TEST_P(KeyMaps, LeaveKeptColumnsTheirValues) {
  table.Upsert(LargeRows(0, "a", R"(,[700,"a",1,"noted"])"));
  table.Upsert(R"([[2,"a",2000,"new"]])");
  const SchemaPtr without_note = Must(table.schema->RemoveField(3));
  Must(
      table.Open().Upsert(RowsOf(without_note, R"([[2,"a",2001],[700,"a",2]])"), {.evolve = true}));
  EXPECT_THAT(Changed(), ElementsAre("2 2001 new", "700 2 noted"));
}

TEST_P(KeyMaps, HoldNoErasedKey) {
  table.Upsert(LargeRows(0));
  const auto hits = [&] {
    size_t count = 0;
    for (const std::string& path : Maps())
      count += Must(HitsIn(ContentOf(path), R"([["5",0]])")).size();
    return count;
  };
  ASSERT_EQ(hits(), 1);
  Must(table.Open().Erase("id = 5"));
  EXPECT_EQ(hits(), 0);
}

TEST_P(KeyMaps, GoWithTheirFiles) {
  table.options.settings["hoodie.clean.commits.retained"] = "1";
  const std::string kept = table.Upsert(LargeRows(0)).instant;
  const Lines own = Maps();
  Must(table.Open().Rollback(table.Upsert(LargeRows(0, "b")).instant));
  EXPECT_EQ(Maps(), own);

  Must(table.Open().Savepoint(kept));
  table.Upsert(LargeRows(0, "b"));
  Must(table.Open().Restore(kept));
  Must(table.Open().ReleaseSavepoint(kept));
  EXPECT_EQ(Maps(), own);

  const Process failing = table.Start();
  failing.storage->Before(FaultyStorage::Call("Put", ".keys"), [&] {
    failing.storage->FailAt(FaultyStorage::Call("List", ".hoodie"), Fault::kFailBefore);
  });
  EXPECT_FALSE(failing.table.Upsert(table.Of(LargeRows(0, "b"))).ok());
  EXPECT_EQ(Maps(), own);

  // As Hudi's cleaner leaves them: that of a group that is gone, in a partition that is gone.
  const std::string folder = table.path + "/.hoodie/parka/keys/";
  std::filesystem::create_directories(folder + "c/d");
  std::filesystem::copy(own[0], folder + "c/d/gone-0.keys");
  std::filesystem::copy(own[0], folder + "a/gone-0.keys");
  for (int round = 0; round < 3; ++round) table.Upsert(R"([[1,"a",2000,"new"]])");
  Must(table.Open().Clean());
  EXPECT_EQ(Maps(), own);
  EXPECT_FALSE(std::filesystem::exists(folder + "c"));

  Must(table.Open().DropPartitions({"a"}));
  for (int round = 0; round < 12; ++round) {
    table.Upsert(R"([[1,"b",1,"x"]])", {{"hoodie.clean.automatic", "true"}});
  }
  ASSERT_TRUE(std::ranges::none_of(table.DataFiles(), [](auto& path) { return path[0] == 'a'; }));
  EXPECT_THAT(Maps(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Shapes, KeyMaps, testing::Values(kCow9, kMor9, kMor6),
                         testing::PrintToStringParamName());

using KeyMapsInAStream = KeyMaps;

TEST_P(KeyMapsInAStream, EachLogIsReadOnceAndNoFolderIsListed) {
  const Process process = table.Start();
  Must(process.table.Upsert(table.Of(LargeRows(0))));
  for (int round = 0; round < 6; ++round) {
    const int64_t before = process.storage->call_count();
    const WriteResult result = Must(process.table.Upsert(table.Of(
        fmt::format(R"([[1,"a",200{0},"new"],[2,"a",{1},"n{0}"]])", round, 3000 - round))));
    EXPECT_EQ(result.updated, round == 0 ? 2 : 1);
    if (round == 0) continue;
    EXPECT_EQ(CallsTo(process, "Open", ".log.", before), 1);
    EXPECT_EQ(CallsTo(process, "Open", ".parquet", before), 0);
    const auto calls = process.storage->calls();
    const bool lists = std::ranges::any_of(calls | std::views::drop(before), [](const auto& call) {
      return call.operation == "List" && call.path == "a";
    });
    EXPECT_EQ(lists, GetParam().version == 6);
  }
  EXPECT_THAT(Changed(), ElementsAre("1 2005 new", "2 3000 n0"));
}

TEST_P(KeyMapsInAStream, ShortLivedWritersShareADigestOfTheLogs) {
  table.Upsert(LargeRows(0));
  const std::string digest = std::filesystem::path(Maps().at(0)).replace_extension(".logged");
  table.Delete(R"([[0,"a",0,null]])");
  std::string last;
  for (int id = 1; id <= 9; ++id) {
    last = table.Upsert(fmt::format(R"([[{},"a",3000,"new"]])", id)).instant;
  }
  const std::string whole = ContentOf(digest);
  ASSERT_FALSE(whole.empty());
  // Returns how many logs it took to find that all three lose to logged rows.
  const auto write_stale_rows = [&] {
    const Process process = table.Start();
    const auto rows = table.Of(R"([[1,"a",2000,"no"],[7,"a",2000,"no"],[9,"a",2000,"no"]])");
    EXPECT_EQ(Must(process.table.Upsert(rows)).ignored, 3);
    return CallsTo(process, "Open", ".log.");
  };
  EXPECT_EQ(write_stale_rows(), 2);
  std::string changed = whole;
  changed[whole.size() - 40] ^= 1;
  for (const std::string& content : {changed, whole.substr(0, whole.size() / 2), std::string()}) {
    Replace(digest, content);
    EXPECT_EQ(write_stale_rows(), 10);
  }
  EXPECT_EQ(write_stale_rows(), 0);

  const std::string undone = ContentOf(digest);
  Must(table.Open().Rollback(last));
  if (GetParam().version > 6) EXPECT_FALSE(std::filesystem::exists(digest));
  table.Upsert(R"([[10,"a",3000,"new"]])");
  Replace(digest, undone);
  const WriteResult result = table.Upsert(R"([[0,"a",1,"new"],[9,"a",2000,"new"]])");
  EXPECT_EQ(result.inserted, 1);
  EXPECT_EQ(result.updated, 1);
  EXPECT_EQ(RowCount(), kRows);
  Must(table.Open().Clean());
  EXPECT_FALSE(std::filesystem::exists(digest));
}

// One process remembers slices, maps and logs, while others write, undo, compact and archive.
TEST_P(KeyMapsInAStream, ALastingWriterFollowsOthers) {
  table.options.settings.insert({{"hoodie.keep.min.commits", "2"},
                                 {"hoodie.keep.max.commits", "3"},
                                 {"hoodie.clean.commits.retained", "1"}});
  const Process lasting = table.Start();
  std::mt19937 random(5);
  std::map<int, int> values;
  for (int step = 0; step < (IsLongRun() ? 2000 : 120); ++step) {
    const Table writer = random() % 3 == 0 ? table.Open() : lasting.table;
    const int id = static_cast<int>(random() % 6);
    const int value = (step / 4) + static_cast<int>(random() % 10);
    const auto rows = table.Of(fmt::format(R"([[{},"{}",{},"x"]])", id, "ab"[id % 2], value));
    const bool is_stored = values.contains(id);
    switch (step == 0 ? 9 : random() % 12) {
      case 0:
        EXPECT_EQ(Must(writer.Delete(rows)).deleted, values.erase(id)) << step;
        break;
      case 1:
        Must(writer.Compact());
        break;
      case 2:
        Must(writer.Clean());
        Must(writer.Archive());
        break;
      case 3: {
        const std::string undone =
            Must(writer.Upsert(table.Of(R"([[0,"a",9999,"x"],[1,"b",9999,"x"]])"))).instant;
        EXPECT_EQ(Must(lasting.table.Upsert(table.Of(R"([[0,"a",9998,"x"]])"))).ignored, 1) << step;
        Must(table.Open().Rollback(undone));
        break;
      }
      default:
        const WriteResult result = Must(writer.Upsert(rows));
        EXPECT_EQ(result.inserted, !is_stored) << step;
        EXPECT_EQ(result.updated, is_stored && value >= values[id]) << step;
        values[id] = std::max(values[id], value);
    }
  }
  Lines expected;
  for (const auto& [id, value] : values) expected.push_back(fmt::format("{} {}", id, value));
  EXPECT_EQ(table.Rows({.columns = {"id", "v"}}), expected);
  EXPECT_THAT(table.Faults(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Shapes, KeyMapsInAStream, testing::Values(kMor9, kMor6),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace parka::test
