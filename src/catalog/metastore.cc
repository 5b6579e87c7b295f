// A Hive Metastore, by the calls that 2.3, 3.1 and 4.0 have in common. Numbers are those of the
// fields in hive_metastore.thrift.

#include "catalog/catalog.h"
#include "catalog/thrift.h"

namespace parka {
namespace {

Thrift AsStored(const std::any& stored, const Thrift& blank) {
  const auto* given = std::any_cast<Thrift>(&stored);
  return given != nullptr ? *given : blank;
}

Thrift FieldSchemas(const std::vector<CatalogColumn>& columns) {
  Thrift list = Thrift::Structs({});
  for (const auto& [name, type, comment] : columns) {
    list.items.push_back(
        Thrift::Struct({Thrift::Text(name), Thrift::Text(type), Thrift::Text(comment)}));
  }
  return list;
}

std::vector<CatalogColumn> ColumnsIn(const Thrift& list) {
  std::vector<CatalogColumn> columns;
  columns.reserve(list.items.size());
  for (const Thrift& field : list.items) {
    columns.push_back({ToLower(field[1].text), ToLower(field[2].text), field[3].text});
  }
  return columns;
}

Thrift StorageDescriptor(Thrift stored, const CatalogTable& table, const std::string& location) {
  Thrift serde = stored[7];
  serde.Set(2, Thrift::Text(table.serde)).Set(3, Thrift::Map(table.serde_properties));
  return stored.Set(1, FieldSchemas(table.columns))
      .Set(2, Thrift::Text(location))
      .Set(3, Thrift::Text(table.input_format))
      .Set(4, Thrift::Text(table.output_format))
      .Set(7, std::move(serde));
}

Thrift TableStruct(const CatalogTable& table) {
  const std::string user = EnvironmentText("USER");
  Thrift stored = AsStored(table.stored, Thrift()
                                             .Set(3, Thrift::Text(user.empty() ? "parka" : user))
                                             .Set(8, FieldSchemas(table.partition_keys))
                                             .Set(12, Thrift::Text("EXTERNAL_TABLE")));
  return stored.Set(1, Thrift::Text(table.name))
      .Set(2, Thrift::Text(table.database))
      .Set(7, StorageDescriptor(stored[7], table, table.location))
      .Set(9, Thrift::Map(table.properties));
}

Thrift PartitionStructs(const CatalogTable& table, std::span<const CatalogPartition> partitions) {
  const Thrift blank = Thrift().Set(7, Thrift::Map({}));
  Thrift list = Thrift::Structs({});
  for (const auto& [values, location, given] : partitions) {
    Thrift stored = AsStored(given, blank);
    list.items.push_back(stored.Set(1, Thrift::Texts(values))
                             .Set(2, Thrift::Text(table.database))
                             .Set(3, Thrift::Text(table.name))
                             .Set(6, StorageDescriptor(stored[6], table, location)));
  }
  return list;
}

std::string HivePartitionName(const CatalogTable& table, const PartitionValues& values) {
  std::string name;
  const auto append = [&](std::string_view text, char end) {
    for (const char c : text) {
      const bool is_special = (c >= 0 && c < ' ') ||
                              std::string_view("\"#%'*/:=?\\\x7f{[]^").find(c) != std::string::npos;
      name += is_special ? fmt::format("%{:02X}", c) : std::string(1, c);
    }
    name += end;
  };
  for (size_t i = 0; i < values.size(); ++i) {
    append(table.partition_keys[i].name, '=');
    append(values[i], '/');
  }
  return name.substr(0, name.size() - 1);
}

class Metastore final : public Catalog {
 public:
  Metastore(std::vector<ThriftAddress> servers, const Settings& settings, RuntimePtr runtime)
      : uris_(settings.Text(kMetastoreUris)),
        batch_(std::max<int64_t>(1, settings.Integer("hoodie.datasource.hive_sync.batch_num"))),
        client_(std::move(servers), std::move(runtime)) {}

  std::string name() const override { return uris_; }
  CatalogKind kind() const override { return CatalogKind::kMetastore; }

  Result<std::vector<std::string>> Databases() override {
    return Call("get_all_databases", {}).Map(std::mem_fn(&Thrift::AsTexts));
  }

  Result<std::string> DatabaseLocation(const std::string& database) override {
    PARKA_ASSIGN(const Thrift found, Call("get_database", {Text(database)}, {.missing = 1}));
    return found[3].text;
  }

  Status CreateDatabase(const std::string& database) override {
    return Call("create_database", {Thrift::Struct({Text(database)})}, {.taken = 1}).status();
  }

  Status DropDatabase(const std::string& database) override {
    return Call("drop_database", {Text(database), No(), No()}).status();
  }

  Result<std::vector<std::string>> Tables(const std::string& database) override {
    return Call("get_all_tables", {Text(database)}).Map(std::mem_fn(&Thrift::AsTexts));
  }

  Result<std::vector<CatalogTable>> GetTables(const std::string& database,
                                              const std::vector<std::string>& names) override {
    const auto found =
        Call("get_table_objects_by_name_req",
             {Thrift::Struct({Text(database), Thrift::Texts(names)})}, {.missing = 3});
    std::vector<CatalogTable> tables;
    if (Is(found.status(), ErrorKind::kNotFound)) return tables;
    PARKA_TRY(found.status());
    for (const Thrift& table : (*found)[1].items) {
      const Thrift& storage = table[7];
      tables.push_back({database, table[1].text, storage[2].text, storage[3].text, storage[4].text,
                        storage[7][2].text, storage[7][3].AsMap(), table[9].AsMap(),
                        ColumnsIn(storage[1]), ColumnsIn(table[8]), table});
    }
    return tables;
  }

  Status CreateTable(const CatalogTable& table) override {
    return Call("create_table", {TableStruct(table)}, {.taken = 1}).status();
  }

  Status UpdateTable(const CatalogTable& before, const CatalogTable& table) override {
    StringMap context;
    if (before.columns != table.columns && !table.partition_keys.empty()) {
      context["CASCADE"] = "true";
    }
    const Status status = Call("alter_table_with_environment_context",
                               {Text(table.database), Text(table.name), TableStruct(table),
                                Thrift::Struct({Thrift::Map(context)})})
                              .status();
    if (status.message().find("incompatible") == std::string::npos) return status;
    return Invalid(
        "{} (the metastore compares columns by position, unless it runs with "
        "hive.metastore.disallow.incompatible.col.type.changes=false)",
        status.message());
  }

  Status DropTable(const CatalogTable& table) override {
    return Call("drop_table", {Text(table.database), Text(table.name), No()}).status();
  }

  Result<CatalogPartitions> ListPartitions(const CatalogTable& table) override {
    PARKA_ASSIGN(
        const Thrift names,
        Call("get_partition_names", {Text(table.database), Text(table.name), {Thrift::kI16, -1}}));
    return PartitionsNamed(table, names.AsTexts());
  }

  Result<CatalogPartitions> GetPartitions(const CatalogTable& table,
                                          const std::vector<PartitionValues>& values) override {
    std::vector<std::string> names;
    names.reserve(values.size());
    for (const PartitionValues& one : values) names.push_back(HivePartitionName(table, one));
    return PartitionsNamed(table, names);
  }

  Status AddPartitions(const CatalogTable& table, const CatalogPartitions& partitions) override {
    for (const auto batch : InBatches(partitions, batch_)) {
      PARKA_TRY(Call("add_partitions_req",
                     {Thrift::Struct({Text(table.database), Text(table.name),
                                      PartitionStructs(table, batch), Thrift::Bool(true), No()})},
                     {.taken = 2}));
    }
    return Status::OK();
  }

  Status UpdatePartitions(const CatalogTable& table, const CatalogPartitions& partitions) override {
    for (const auto batch : InBatches(partitions, batch_)) {
      PARKA_TRY(Call("alter_partitions",
                     {Text(table.database), Text(table.name), PartitionStructs(table, batch)}));
    }
    return Status::OK();
  }

  Status DropPartitions(const CatalogTable& table, const CatalogPartitions& partitions) override {
    for (const CatalogPartition& partition : partitions) {
      const Status status =
          Call("drop_partition",
               {Text(table.database), Text(table.name), Thrift::Texts(partition.values), No()},
               {.missing = 1})
              .status();
      if (!Is(status, ErrorKind::kNotFound)) PARKA_TRY(status);
    }
    return Status::OK();
  }

 private:
  /// Which of a call's exceptions say that the object is missing, or already there.
  struct Throws {
    int missing;
    int taken;
  };

  static Thrift Text(const std::string& text) { return Thrift::Text(text); }
  static Thrift No() { return Thrift::Bool(false); }

  Result<Thrift> Call(const std::string& method, std::vector<Thrift> arguments,
                      Throws throws = {}) {
    // A change of columns rewrites every partition within one call.
    const int64_t patience_ms = method.starts_with("get_") ? 60'000 : 600'000;
    PARKA_ASSIGN(Thrift reply,
                 client_.Call(method, Thrift::Struct(std::move(arguments)), patience_ms));
    if (reply.items.empty()) return reply;
    Thrift& outcome = reply.items[0];
    if (outcome.id == 0) return std::move(outcome);
    std::string message = fmt::format("{}: {}", method, Trim(outcome[1].text));
    std::ranges::replace(message, '\n', ' ');
    if (outcome.id == throws.missing) return NotFound("{}", message);
    // Of two clients that make one object at once, the loser may only hear of a duplicate key.
    const bool lost = throws.taken > 0 && ToLower(message).find("duplicate") != std::string::npos;
    return outcome.id == throws.taken || lost ? Conflict("{}", message) : IoError("{}", message);
  }

  Result<CatalogPartitions> PartitionsNamed(const CatalogTable& table,
                                            const std::vector<std::string>& names) {
    CatalogPartitions partitions;
    for (const auto batch : InBatches(names, batch_)) {
      PARKA_ASSIGN(Thrift found,
                   Call("get_partitions_by_names",
                        {Text(table.database), Text(table.name), Thrift::Texts(batch)}));
      for (Thrift& partition : found.items) {
        // The columns are most of its size, and an update sets them anew.
        partition.Set(6, Thrift(partition[6]).Set(1, Thrift::Structs({})));
        partitions.push_back({partition[1].AsTexts(), partition[6][2].text, partition});
      }
    }
    return partitions;
  }

  const std::string uris_;
  const size_t batch_;
  ThriftClient client_;
};

}  // namespace

Result<CatalogPtr> OpenMetastore(const Settings& settings, RuntimePtr runtime) {
  PARKA_ASSIGN(auto servers, ParseThriftUris(settings.Text(kMetastoreUris)));
  return std::make_unique<Metastore>(std::move(servers), settings, std::move(runtime));
}

}  // namespace parka
