// The AWS Glue Data Catalog.

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "catalog/catalog.h"
#include "catalog/glue_client.h"

namespace parka {
namespace {

using GlueJson = nlohmann::json;

constexpr size_t kMostRead = 1000;
constexpr size_t kMostWritten = 100;
constexpr size_t kMostDeleted = 25;

// A member that is absent or null reads as empty.
template <typename T = GlueJson>
T MemberOf(const GlueJson& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? T() : found->get<T>();
}

// Glue refuses an input with the members that only it sets.
GlueJson InputFrom(const std::any& stored, std::string_view members) {
  GlueJson input = GlueJson::object();
  const auto* given = std::any_cast<GlueJson>(&stored);
  for (const std::string& name : SplitList(members)) {
    if (given != nullptr && given->contains(name)) input[name] = given->at(name);
  }
  return input;
}

GlueJson GlueColumns(const std::vector<CatalogColumn>& columns, const GlueJson& stored) {
  std::map<std::string, GlueJson> known;
  for (const GlueJson& column : stored) known[ToLower(column.value("Name", ""))] = column;
  GlueJson list = GlueJson::array();
  for (const auto& [name, type, comment] : columns) {
    list.emplace_back(known[name]).update({{"Name", name}, {"Type", type}, {"Comment", comment}});
  }
  return list;
}

std::vector<CatalogColumn> ColumnsOfGlue(const GlueJson& list) {
  std::vector<CatalogColumn> columns;
  for (const GlueJson& column : list) {
    columns.push_back({ToLower(column.value("Name", "")), ToLower(column.value("Type", "")),
                       MemberOf<std::string>(column, "Comment")});
  }
  return columns;
}

void DescribeStorage(const CatalogTable& table, const std::string& location, GlueJson& input) {
  GlueJson& storage = input["StorageDescriptor"];
  storage.update({{"Columns", GlueColumns(table.columns, MemberOf(storage, "Columns"))},
                  {"Location", location},
                  {"InputFormat", table.input_format},
                  {"OutputFormat", table.output_format}});
  storage["SerdeInfo"].update(
      {{"SerializationLibrary", table.serde}, {"Parameters", table.serde_properties}});
}

GlueJson TableInput(const CatalogTable& table) {
  GlueJson input = InputFrom(table.stored,
                             "Description, Owner, LastAccessTime, LastAnalyzedTime, Retention, "
                             "StorageDescriptor, PartitionKeys, TableType, TargetTable");
  input.emplace("TableType", "EXTERNAL_TABLE");
  // Athena needs the partition keys even where there are none.
  input.update(
      {{"Name", table.name},
       {"Parameters", table.properties},
       {"PartitionKeys", GlueColumns(table.partition_keys, MemberOf(input, "PartitionKeys"))}});
  DescribeStorage(table, table.location, input);
  return input;
}

GlueJson PartitionInput(const CatalogTable& table, const CatalogPartition& partition) {
  GlueJson input = InputFrom(partition.stored,
                             "LastAccessTime, LastAnalyzedTime, Parameters, StorageDescriptor");
  input["Values"] = partition.values;
  DescribeStorage(table, partition.location, input);
  return input;
}

CatalogTable TableOfGlue(const std::string& database, const GlueJson& table) {
  const GlueJson storage = MemberOf(table, "StorageDescriptor");
  const GlueJson serde = MemberOf(storage, "SerdeInfo");
  return {database,
          MemberOf<std::string>(table, "Name"),
          MemberOf<std::string>(storage, "Location"),
          MemberOf<std::string>(storage, "InputFormat"),
          MemberOf<std::string>(storage, "OutputFormat"),
          MemberOf<std::string>(serde, "SerializationLibrary"),
          MemberOf<StringMap>(serde, "Parameters"),
          MemberOf<StringMap>(table, "Parameters"),
          ColumnsOfGlue(MemberOf(storage, "Columns")),
          ColumnsOfGlue(MemberOf(table, "PartitionKeys")),
          std::make_any<GlueJson>(table)};
}

CatalogPartition PartitionOfGlue(const GlueJson& partition) {
  return {MemberOf<PartitionValues>(partition, "Values"),
          MemberOf<std::string>(MemberOf(partition, "StorageDescriptor"), "Location"),
          std::make_any<GlueJson>(partition)};
}

class Glue final : public Catalog {
 public:
  Glue(GlueClient client, const Settings& settings)
      : client_(std::move(client)),
        skips_archive_(settings.Bool("hoodie.datasource.meta.sync.glue.skip_table_archive")) {}

  std::string name() const override { return "Glue in " + client_.region(); }
  CatalogKind kind() const override { return CatalogKind::kGlue; }

  Result<std::vector<std::string>> Databases() override {
    return NamesIn("GetDatabases", GlueJson::object(), "DatabaseList");
  }

  Result<std::string> DatabaseLocation(const std::string& database) override {
    PARKA_ASSIGN(const GlueJson found, client_.Call("GetDatabase", {{"Name", database}}));
    return MemberOf<std::string>(MemberOf(found, "Database"), "LocationUri");
  }

  Status CreateDatabase(const std::string& database) override {
    return client_.Call("CreateDatabase", {{"DatabaseInput", {{"Name", database}}}}).status();
  }

  Status DropDatabase(const std::string& database) override {
    return client_.Call("DeleteDatabase", {{"Name", database}}).status();
  }

  Result<std::vector<std::string>> Tables(const std::string& database) override {
    return NamesIn("GetTables", {{"DatabaseName", database}}, "TableList");
  }

  Result<std::vector<CatalogTable>> GetTables(const std::string& database,
                                              const std::vector<std::string>& names) override {
    // This only saves calls. A policy may forbid it, and a large database may take many pages.
    GlueJson listed;
    if (names.size() > 1) {
      const auto page = client_.Call(
          "GetTables",
          {{"DatabaseName", database}, {"Expression", fmt::format("{}", fmt::join(names, "|"))}});
      if (page.ok()) listed = MemberOf(*page, "TableList");
    }
    std::vector<CatalogTable> tables;
    for (const std::string& name : names) {
      const auto known = std::find_if(listed.begin(), listed.end(), [&](const GlueJson& table) {
        return table.value("Name", "") == name;
      });
      if (known != listed.end()) {
        tables.push_back(TableOfGlue(database, *known));
        continue;
      }
      const auto found = client_.Call("GetTable", {{"DatabaseName", database}, {"Name", name}});
      if (Is(found.status(), ErrorKind::kNotFound)) continue;
      PARKA_TRY(found.status());
      tables.push_back(TableOfGlue(database, MemberOf(*found, "Table")));
    }
    return tables;
  }

  Status CreateTable(const CatalogTable& table) override {
    return client_
        .Call("CreateTable", {{"DatabaseName", table.database}, {"TableInput", TableInput(table)}})
        .status();
  }

  Status UpdateTable(const CatalogTable& before, const CatalogTable& table) override {
    // Athena refuses a partition that has a column in another type than its table. They go first,
    // so that a failure is repeated.
    const bool retypes = std::ranges::any_of(before.columns, [&](const CatalogColumn& old) {
      const auto now = std::ranges::find(table.columns, old.name, &CatalogColumn::name);
      return now != table.columns.end() && now->type != old.type;
    });
    if (retypes && !table.partition_keys.empty()) {
      PARKA_ASSIGN(const CatalogPartitions all, ListPartitions(table));
      PARKA_TRY(UpdatePartitions(table, all));
    }
    GlueJson request = InputFrom(table.stored, "VersionId");
    request.update({{"DatabaseName", table.database},
                    {"TableInput", TableInput(table)},
                    {"SkipArchive", skips_archive_}});
    return client_.Call("UpdateTable", request).status();
  }

  Status DropTable(const CatalogTable& table) override {
    return client_.Call("DeleteTable", {{"DatabaseName", table.database}, {"Name", table.name}})
        .status();
  }

  Result<CatalogPartitions> ListPartitions(const CatalogTable& table) override {
    GlueJson request = About(table, "MaxResults", kMostRead);
    request["ExcludeColumnSchema"] = true;
    CatalogPartitions partitions;
    PARKA_TRY(VisitPages("GetPartitions", request, "Partitions", [&](const GlueJson& partition) {
      partitions.push_back(PartitionOfGlue(partition));
    }));
    return partitions;
  }

  Result<CatalogPartitions> GetPartitions(const CatalogTable& table,
                                          const std::vector<PartitionValues>& values) override {
    CatalogPartitions partitions;
    for (const auto batch : InBatches(values, kMostRead)) {
      GlueJson keys;
      for (const PartitionValues& one : batch) keys.push_back(KeyOf(one));
      for (int stalls = 0; !keys.empty();) {
        PARKA_ASSIGN(const GlueJson reply,
                     client_.Call("BatchGetPartition", About(table, "PartitionsToGet", keys)));
        for (const GlueJson& partition : MemberOf(reply, "Partitions")) {
          partitions.push_back(PartitionOfGlue(partition));
        }
        const size_t asked = std::exchange(keys, MemberOf(reply, "UnprocessedKeys")).size();
        if (keys.size() >= asked && !client_.WaitToRetry(++stalls)) {
          return IoError("BatchGetPartition keeps leaving {} partitions unprocessed", asked);
        }
      }
    }
    return partitions;
  }

  Status AddPartitions(const CatalogTable& table, const CatalogPartitions& partitions) override {
    return Change(table, partitions, "BatchCreatePartition", "PartitionInputList", kMostWritten,
                  "AlreadyExistsException",
                  [&](const CatalogPartition& one) { return PartitionInput(table, one); });
  }

  Status UpdatePartitions(const CatalogTable& table, const CatalogPartitions& partitions) override {
    return Change(table, partitions, "BatchUpdatePartition", "Entries", kMostWritten,
                  "EntityNotFoundException", [&](const CatalogPartition& one) {
                    return GlueJson{{"PartitionValueList", one.values},
                                    {"PartitionInput", PartitionInput(table, one)}};
                  });
  }

  Status DropPartitions(const CatalogTable& table, const CatalogPartitions& partitions) override {
    return Change(table, partitions, "BatchDeletePartition", "PartitionsToDelete", kMostDeleted,
                  "EntityNotFoundException",
                  [](const CatalogPartition& one) { return KeyOf(one.values); });
  }

 private:
  static GlueJson KeyOf(const PartitionValues& values) { return {{"Values", values}}; }

  static GlueJson About(const CatalogTable& table, const char* member, const GlueJson& value) {
    return {{"DatabaseName", table.database}, {"TableName", table.name}, {member, value}};
  }

  Status VisitPages(const char* operation, GlueJson request, const char* list,
                    const std::function<void(const GlueJson&)>& visit) const {
    for (;;) {
      PARKA_ASSIGN(const GlueJson page, client_.Call(operation, request));
      for (const GlueJson& item : MemberOf(page, list)) visit(item);
      if (MemberOf<std::string>(page, "NextToken").empty()) return Status::OK();
      request["NextToken"] = page["NextToken"];
    }
  }

  Result<std::vector<std::string>> NamesIn(const char* operation, const GlueJson& request,
                                           const char* list) const {
    std::vector<std::string> names;
    PARKA_TRY(VisitPages(operation, request, list,
                         [&](const GlueJson& item) { names.push_back(item.value("Name", "")); }));
    return names;
  }

  Status Change(const CatalogTable& table, const CatalogPartitions& partitions,
                const char* operation, const char* list, size_t most, std::string_view forgiven,
                const std::function<GlueJson(const CatalogPartition&)>& item_of) const {
    for (const auto batch : InBatches(partitions, most)) {
      GlueJson items;
      for (const CatalogPartition& partition : batch) items.push_back(item_of(partition));
      PARKA_TRY(client_.Call(operation, About(table, list, items), forgiven));
    }
    return Status::OK();
  }

  const GlueClient client_;
  const bool skips_archive_;
};

}  // namespace

Result<CatalogPtr> OpenGlue(const Settings& settings, RuntimePtr runtime) {
  PARKA_ASSIGN(GlueClient client, GlueClient::Make(settings, std::move(runtime)));
  return std::make_unique<Glue>(std::move(client), settings);
}

}  // namespace parka
