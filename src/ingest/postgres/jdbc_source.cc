#include "ingest/postgres/jdbc_source.h"

#include <arrow/util/uri.h>

#include <algorithm>
#include <array>

#include "ingest/postgres/exclusions.h"
#include "ingest/postgres/spark_times.h"
#include "ingest/postgres/table_copy.h"
#include "ingest/recipe.h"

namespace parka::postgres {
namespace {

// The driver's options, in lower case, with libpq's keywords.
constexpr auto kDriverOptions = std::to_array<std::pair<std::string_view, const char*>>({
    {"user", "user"},
    {"password", "password"},
    {"sslmode", "sslmode"},
    {"sslcert", "sslcert"},
    {"sslkey", "sslkey"},
    {"sslpassword", "sslpassword"},
    {"sslrootcert", "sslrootcert"},
    {"options", "options"},
    {"applicationname", "application_name"},
    {"connecttimeout", "connect_timeout"},
    {"channelbinding", "channel_binding"},
    {"gssencmode", "gssencmode"},
});

// These only decide how Spark and the driver go about their work.
constexpr auto kTuningOptions = std::to_array<std::string_view>(
    {"fetchsize", "defaultrowfetchsize", "numpartitions", "partitioncolumn", "lowerbound",
     "upperbound", "querytimeout", "sockettimeout", "logintimeout", "tcpkeepalive",
     "preparethreshold", "pushdownpredicate", "readonly", "stringtype", "rewritebatchedinserts"});

struct JdbcSettings {
  Address address;
  std::string search_path;
  TableName table;
  ColumnChoices choices;
  /// Empty if every round reads all rows.
  std::string incremental_column;
  bool falls_back = false;
  int64_t limit = 0;
};

Result<StringMap> DriverOptions(std::string_view query, const Properties& properties) {
  StringMap options;
  for (const char* key : {"user", "password"}) {
    if (std::string value = properties.Text(std::string("~jdbc.") + key); !value.empty())
      options[key] = std::move(value);
  }
  if (const std::string file = properties.Text("~jdbc.password.file");
      !file.empty() && !options.contains("password")) {
    PARKA_ASSIGN(std::string password, ReadSmallFile(file));
    while (password.ends_with('\n') || password.ends_with('\r')) password.pop_back();
    options["password"] = std::move(password);
  }
  for (const auto& [key, value] : properties.Under("~jdbc.extra.options."))
    options[ToLower(key)] = value;
  for (std::string entry : SplitList(query, '&')) {
    const size_t at = entry.find('=');
    if (at == std::string::npos && ToLower(entry) != "ssl")
      return Usage("an option in the JDBC URL has no value; percent-encode any & in a value");
    std::ranges::replace(entry, '+', ' ');
    options[ToLower(entry.substr(0, at))] =
        at == std::string::npos ? "true" : arrow::util::UriUnescape(entry.substr(at + 1));
  }
  return options;
}

Status ReadAddress(std::string url, const Properties& properties, JdbcSettings& settings) {
  if (url.empty()) PARKA_TRY(properties.Required("~jdbc.url").Value(&url));
  if (url.starts_with("jdbc:")) url.erase(0, 5);
  if (!IsPostgresUri(url))
    return Unsupported("JdbcSource reads only from jdbc:postgresql://HOST:PORT/DATABASE");
  const size_t query = std::min(url.find('?'), url.size());
  PARKA_ASSIGN(settings.address, ParseAddress(url.substr(0, query)));
  PARKA_ASSIGN(const StringMap options,
               DriverOptions(url.substr(std::min(query + 1, url.size())), properties));
  for (const auto& [key, value] : options) {
    const auto* known =
        std::ranges::find(kDriverOptions, key, [](const auto& entry) { return entry.first; });
    if (known != kDriverOptions.end()) {
      settings.address[known->second] = value;
    } else if (key == "ssl") {
      if (ToLower(value) != "false") settings.address.emplace("sslmode", "verify-full");
    } else if (key == "currentschema") {
      settings.search_path = value;
    } else if (std::ranges::count(kTuningOptions, key) == 0) {
      return Unsupported("the JDBC option {} is not supported", key);
    }
  }
  return Status::OK();
}

class ColumnPoller final : public JdbcSource, public std::enable_shared_from_this<ColumnPoller> {
 public:
  ColumnPoller(JdbcSettings settings, ConnectionPtr database)
      : settings_(std::move(settings)),
        name_(fmt::format("jdbc:{}/{}", database->PublicName(), settings_.table.Dotted())),
        first_connection_(std::move(database)) {}

  const std::string& name() const override { return name_; }

  Result<SourcePtr> Prepare(const Properties& properties, const IngestOptions& options,
                            std::vector<std::string>& key) override {
    settings_.choices = ChoicesOf(options, properties);
    // As in Spark, so that a table which Streamer has fed goes on.
    settings_.choices.any_numeric = arrow::decimal128(38, 18);
    const ConnectionPtr database = std::move(first_connection_);
    PARKA_ASSIGN(settings_.choices.excluded,
                 ResolveExclusions(*database, properties.Text(kExcludeSetting), {settings_.table}));
    if (std::ranges::count(settings_.choices.excluded, "", &Exclusion::column) > 0)
      return Usage("{} leaves no table to copy", kExcludeSetting);
    PARKA_ASSIGN(const SourceTable table,
                 DescribeTable(*database, settings_.table, settings_.choices, ""));
    PARKA_TRY(CheckChosenColumnsExist(table, settings_.choices));
    if (options.sql.empty() && options.transformers.empty() &&
        options.transformer_classes.empty() &&
        (options.operation.empty() || OperationOf(options) == "upsert")) {
      key = table.KeyNames();
    }
    return shared_from_this();
  }

  Result<Fetched> Fetch(const SourcePosition& from, Round& round) override {
    round.result.lag_unit = "rows";
    Result<Fetched> fetched = Read(from, round);
    if (!settings_.falls_back || from.text.empty() || !Is(fetched.status(), ErrorKind::kInvalid))
      return fetched;
    round.runtime->Warn(fetched.status().message() + "; reading from the table's start");
    return Read({}, round);
  }

  Result<Recognition> Recognise(const SourcePosition& /*unnamed*/,
                                const Round& /*round*/) const override {
    return Recognition::kPerhaps;
  }

 private:
  Result<const Column*> IncrementalColumn(const SourceTable& table) const {
    std::string_view name = settings_.incremental_column;
    if (name.size() > 2 && name.starts_with('"') && name.ends_with('"'))
      name = name.substr(1, name.size() - 2);
    const auto found = FindNamed(table.columns, name, &Column::name);
    if (found == table.columns.end())
      return Usage("{} has no column {}", table.name.Dotted(), name);
    return &*found;
  }

  Result<Fetched> Read(const SourcePosition& from, Round& round) const {
    PARKA_ASSIGN(ConnectionPtr database, Connection::Open(settings_.address, round.runtime->stop));
    const std::string name = settings_.table.Quoted(*database);
    // The lock precedes the snapshot, to which a table that is rewritten later would look empty.
    PARKA_TRY(
        database->Query("BEGIN READ ONLY ISOLATION LEVEL REPEATABLE READ; SAVEPOINT unlocked"));
    if (!database->Query(fmt::format("LOCK TABLE {} IN ACCESS SHARE MODE", name)).ok()) {
      // Materialized views and foreign tables take no such lock.
      PARKA_TRY(database->Query("ROLLBACK TO unlocked"));
    }
    PARKA_ASSIGN(const SourceTable table,
                 DescribeTable(*database, settings_.table, settings_.choices, ""));
    Fetched fetched;
    std::string clauses;
    if (!settings_.incremental_column.empty()) {
      PARKA_ASSIGN(const Column* const column, IncrementalColumn(table));
      PARKA_ASSIGN(const std::string start, CheckpointAsValue(from, *column, *database, round));
      const std::string value = "source." + database->Identifier(column->name);
      const std::string is_new =
          from.text.empty() ? value + " IS NOT NULL" : value + " > " + database->Literal(start);
      const std::string first_rows =
          settings_.limit > 0 ? fmt::format("ORDER BY 1 LIMIT {}", settings_.limit) : "";
      PARKA_ASSIGN(const Answer last,
                   database->Query(fmt::format("SELECT v FROM (SELECT {} FROM {} source WHERE {} "
                                               "{}) taken (v) ORDER BY 1 DESC LIMIT 1",
                                               value, name, is_new, first_rows)));
      fetched.next.text = last.empty() ? start : last[0][0];
      // Rows without a value are read once, with the first that have one.
      if (last.empty()) return fetched;
      // All rows of the last value are taken, even beyond the limit: no later round would.
      const std::string bound = database->Literal(fetched.next.text);
      clauses = fmt::format("WHERE {0} AND {1} <= {2} {3} ORDER BY {1} NULLS FIRST", is_new, value,
                            bound, from.text.empty() ? "OR " + value + " IS NULL" : "");
      if (settings_.limit > 0) {
        PARKA_ASSIGN(
            const std::string more,
            database->Value(fmt::format(
                "SELECT count(*) FROM (SELECT FROM {} source WHERE {} > {} LIMIT {}) later", name,
                value, bound, settings_.limit)));
        round.result.lag = ParseInt(more).value_or(0);
      }
    }
    RowStream rows = CopyRows(std::move(database), table, clauses, *round.runtime);
    PARKA_ASSIGN(fetched.read.rows, WithTimesAsInSpark(std::move(rows), round));
    fetched.read.describe = [dotted = table.name.Dotted()](int64_t row) {
      return fmt::format("{}, row {}", dotted, row + 1);
    };
    return fetched;
  }

  JdbcSettings settings_;
  const std::string name_;
  ConnectionPtr first_connection_;
};

}  // namespace

Result<std::shared_ptr<JdbcSource>> JdbcSource::Open(const SourceSpec& spec,
                                                     const IngestOptions& options) {
  const Properties& properties = spec.properties;
  JdbcSettings settings{.falls_back = properties.Bool("~jdbc.incr.fallback.to.full.fetch"),
                        .limit = spec.limit};
  PARKA_TRY(ReadAddress(spec.location, properties, settings));
  for (const char* ignored : {"~jdbc.driver.class", "~jdbc.storage.level"})
    properties.Text(ignored);
  const std::string column = properties.Text("~jdbc.table.incr.column.name");
  if (properties.Bool("~jdbc.incr.pull", !column.empty())) {
    PARKA_ASSIGN(settings.incremental_column, properties.Required("~jdbc.table.incr.column.name"));
  }
  if (options.source_tables.size() > 1) return Usage("JdbcSource reads one table");
  PARKA_ASSIGN(const std::string name, options.source_tables.empty()
                                           ? properties.Required("~jdbc.table.name")
                                           : Result<std::string>(options.source_tables[0]));
  if (Trim(name).starts_with('('))
    return Unsupported("JdbcSource takes the name of a table or view; make that query a view");

  PARKA_ASSIGN(ConnectionPtr database, Connection::Open(settings.address, options.options.stop));
  if (!settings.search_path.empty()) {
    PARKA_TRY(database->Query(fmt::format("SELECT set_config('search_path', {}, false)",
                                          database->Literal(settings.search_path))));
  }
  PARKA_ASSIGN(settings.table, FindTable(*database, name));
  return std::make_shared<ColumnPoller>(std::move(settings), std::move(database));
}

}  // namespace parka::postgres
