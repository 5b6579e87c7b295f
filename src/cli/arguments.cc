#include "cli/arguments.h"

#include <CLI/CLI.hpp>

#include "base/text.h"
#include "cli/completion.h"
#include "cli/console.h"
#include "cli/examples.h"
#include "ingest/streamer_flags.h"

namespace parka {
namespace {

constexpr int kUsageExitCode = 2;
constexpr const char* kSyncHelp = ". The table remembers it, and every commit syncs";

class Grammar {
 public:
  explicit Grammar(Arguments& arguments) : arguments_(arguments) {
    app_.set_version_flag("--version", "parka " PARKA_VERSION);
    app_.require_subcommand(1);
    app_.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
      return Printable(error.what()) + "\nRun with --help for more information.\n";
    });
    app_.footer(
        "TABLE is a path, or an s3://, gs://, az:// or abfss:// URI.\n"
        "`parka COMMAND --help` lists a command's flags.\n"
        "Exit codes: 0 done, 1 refused or failed, 2 wrong usage, 3 conflict (safe to retry),\n"
        "5 committed, but the catalog is behind.");
    AddWrites();
    AddReads();
    AddSql();
    AddIngestion();
    AddServices();
    AddSettings();
    Text(*app_.add_subcommand("completion", "Print a script that completes commands and flags")
              ->group("Shell"),
         "SHELL", "", "", shell_)
        ->required()
        ->transform(OneOf({"bash", "zsh", "fish"}));
    AddExamples(app_);
  }

  std::optional<int> Parse(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && app_.get_subcommand_no_throw(argv[1]) == nullptr) {
      fmt::print(stderr, "parka: there is no command '{}'; `parka --help` lists them\n",
                 Printable(argv[1]));
      return kUsageExitCode;
    }
    if (argc == 1) {
      fmt::print(stderr, "{}", app_.help());
      return kUsageExitCode;
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kUsageExitCode;
    }
    arguments_.command = app_.get_subcommands().front()->get_name();
    if (call_.operation.empty()) call_.operation = arguments_.command;
    if (shell_.empty()) return std::nullopt;
    fmt::print("{}", CompletionScript(app_, shell_));
    return 0;
  }

 private:
  using Handler = std::function<void(const std::string&)>;

  static CLI::Option* Text(CLI::App& command, const std::string& name, const std::string& kind,
                           const std::string& help, const Handler& handle) {
    return command.add_option(name)->description(help)->type_name(kind)->each(handle);
  }

  template <std::constructible_from<std::string> T>
  static CLI::Option* Text(CLI::App& command, const std::string& name, const std::string& kind,
                           const std::string& help, T& value) {
    return Text(command, name, kind, help, [&value](const std::string& text) { value = text; });
  }

  static CLI::Option* List(CLI::App& command, const std::string& name, const std::string& help,
                           std::vector<std::string>& items) {
    return Text(command, name, "A,B", help,
                [&items](const std::string& text) { items = SplitList(text); });
  }

  static CLI::Option* Repeated(CLI::App& command, const std::string& name, const std::string& kind,
                               const std::string& help, std::vector<std::string>& items) {
    const auto add = [&items](const std::string& item) { items.push_back(item); };
    return Text(command, name, kind, help, Handler(add))->take_all();
  }

  static CLI::Validator OneOf(const std::vector<std::string>& choices) {
    return CLI::IsMember(choices, CLI::ignore_case);
  }

  CLI::App& Command(const std::string& group, const std::string& name, const std::string& help) {
    CLI::App& command = *app_.add_subcommand(name, help)->group(group);
    Text(command, "TABLE", "", "A path, or a URI in S3, Azure or GCS", arguments_.table)
        ->required();
    return WithRunningFlags(command);
  }

  CLI::App& WithRunningFlags(CLI::App& command) {
    Options& options = arguments_.options;
    const auto running = [](CLI::Option* option) { return option->group("Running"); };
    running(Text(command, "-c,--conf", "KEY=VALUE", "A setting, under Hudi's name",
                 [&options](const std::string& entry) {
                   const size_t at = entry.find('=');
                   if (at == std::string::npos) throw CLI::ValidationError("needs KEY=VALUE");
                   options.settings[std::string(Trim(entry.substr(0, at)))] = entry.substr(at + 1);
                 }))
        ->take_all();
    running(command.add_option("--threads", options.threads, "Default: all cores"))
        ->check(CLI::Range(1, 4096).description(""));
    running(Text(command, "--memory", "SIZE", "Such as 2G. Default: half of what is available",
                 [&options](const std::string& text) {
                   options.memory_bytes = ParseBytes(text).value_or(0);
                   if (options.memory_bytes < 1 << 20) {
                     throw CLI::ValidationError("needs a size of at least 1M, such as 512M or 2G");
                   }
                 }));
    running(Text(command, "--spill-dir", "DIR", "For rows beyond --memory. Default: $TMPDIR",
                 options.spill_folder));
    running(command.add_flag("--json", arguments_.json, "Print the outcome as JSON"));
    return command;
  }

  static CLI::Option* Operands(CLI::App& command, const std::string& name, const std::string& help,
                               std::vector<std::string>& values) {
    return command.add_option(name, values, help)->type_name("")->required();
  }

  /// Makes the option choose another operation than the command's own.
  CLI::Option* Choosing(const char* operation, CLI::Option* option) {
    return option->each([this, operation](const std::string&) { call_.operation = operation; });
  }

  CLI::App& WithCatalog(CLI::App& command, const std::string& help) {
    Options& options = arguments_.options;
    Text(command, "--catalog", "URI", "glue or thrift://HOST:PORT" + help, options.catalog)
        ->group("Catalog");
    Text(command, "--database", "NAME", "A database in it", options.database)->group("Catalog");
    return command;
  }

  CLI::App& Writing(const std::string& name, const std::string& help) {
    CLI::App& command = Command("Writing", name, help);
    Options& options = arguments_.options;
    for (CLI::Option* option :
         {List(command, "--key", "The columns that identify a row", options.key),
          List(command, "--order-by", "Of two rows with one key, the greater wins",
               options.order_by),
          List(command, "--partition-by", "The columns that name a row's folder",
               options.partition_by),
          Text(command, "--type", "NAME", "Copy-on-write (the default) or merge-on-read",
               [&options](const std::string& type) {
                 options.type =
                     ToLower(type) == "cow" ? TableType::kCopyOnWrite : TableType::kMergeOnRead;
               })
              ->transform(OneOf({"cow", "mor"})),
          Text(command, "--table-version", "N", "Default: 9",
               [&options](const std::string& version) { options.table_version = version[0] - '0'; })
              ->transform(OneOf({"6", "8", "9"}))}) {
      option->group("Shape of a new table");
    }
    return WithCatalog(command, kSyncHelp);
  }

  CLI::Option* RunNumber(CLI::App& command, const std::string& help) {
    return Text(command, "--run", "N", help, [this](const std::string& text) {
      call_.job.run = ParseInt(text);
      if (!call_.job.run) throw CLI::ValidationError("needs a whole number");
    });
  }

  CLI::App& WithJob(CLI::App& command) {
    for (CLI::Option* option :
         {Text(command, "--job", "NAME", "The job that this is a run of", call_.job.name),
          RunNumber(command, "A repeat of a run that has committed does nothing"),
          Text(command, "--watermark", "TEXT", "Stored with the commit, for `parka job`",
               call_.job.watermark)}) {
      option->group("Retrying");
    }
    return command;
  }

  void AddInputFlags(CLI::App& command) {
    InputOptions& input = call_.input;
    for (CLI::Option* option :
         {Text(command, "--input-format", "", "Default: by extension, else by content",
               input.format)
              ->transform(OneOf({"parquet", "csv", "json", "jsonl", "avro", "arrow"})),
          command.add_flag("--sanitize-names", input.sanitize_names,
                           "Rename columns that Hudi does not allow")}) {
      option->group("Input");
    }
    AddValueFlags(command);
  }

  void AddValueFlags(CLI::App& command) {
    InputOptions& input = call_.input;
    for (CLI::Option* option :
         {Text(command, "--delimiter", "CHAR", "Of CSV. Default: detected", input.delimiter),
          Text(command, "--encoding", "NAME", "Of text. Default: UTF-8", input.encoding),
          Text(command, "--date-order", "NAME", "Settles dates such as 01/02/2026",
               input.date_order)
              ->transform(OneOf({"dmy", "mdy"})),
          Text(command, "--decimal-mark", "CHAR", "Settles numbers such as 1,234",
               input.decimal_mark),
          Repeated(command, "--null-value", "TEXT", "Stands for null, as NA may; may be repeated",
                   input.null_values),
          Repeated(command, "--column-type", "NAME=TYPE", "Such as zip=string; may be repeated",
                   input.column_types),
          command.add_flag("--round-timestamps", input.round_timestamps,
                           "Drop what is finer than a microsecond"),
          command.add_flag("--exact-text", input.exact_text,
                           "Keep the apostrophe before a formula in CSV")}) {
      option->group("Input");
    }
  }

  void AddOutputFlags(CLI::App& command, const std::string& output_help) {
    Text(command, "--format", "NAME", "Default: table, or by the extension of -o",
         arguments_.format)
        ->transform(OneOf({"table", "csv", "jsonl", "parquet", "arrow"}));
    Text(command, "-o,--output", "FILE", output_help, arguments_.output);
    command.add_flag("--exact-text", call_.input.exact_text,
                     "Put no apostrophe before a formula in CSV");
  }

  CLI::App& WritingFiles(const std::string& name, const std::string& help) {
    CLI::App& command = Writing(name, help);
    Operands(command, "FILE", "Parquet, CSV, JSON, Avro or Arrow; a folder; or - for stdin",
             call_.files);
    command.add_flag("--evolve", call_.input.evolve, "Let this write change the schema");
    AddInputFlags(command);
    return WithJob(command);
  }

  void AddWrites() {
    CLI::App& create = Writing("create", "Create an empty table");
    Text(create, "--like", "FILE", "Take the columns of this file",
         [this](const std::string& file) { call_.files = {file}; })
        ->excludes(Text(create, "--schema", "FILE", "An Avro schema", arguments_.schema));
    AddInputFlags(create);
    WritingFiles("upsert", "Update rows by key, and insert the others");
    WritingFiles("insert", "Append rows, filling small files");
    WritingFiles("bulk-insert", "Append rows in new files");
    WritingFiles("delete", "Delete the rows with these keys");
    CLI::App& overwrite = WritingFiles("overwrite", "Replace the table, or some partitions");
    Choosing("overwrite-partitions",
             Repeated(overwrite, "--partition", "PATH",
                      "Replace only this partition; may be repeated", call_.partitions))
        ->excludes(overwrite.add_flag_callback(
            "--dynamic", [this] { call_.operation = "overwrite-partitions"; },
            "Replace only the partitions that the rows fall in"));
    overwrite.add_flag("--allow-empty", call_.allow_empty,
                       "Let an input with no rows remove all rows");
    Operands(WithJob(Writing("drop-partition", "Delete whole partitions")), "PARTITION",
             "A path, as `parka files` shows it", call_.partitions);
  }

  void AddReads() {
    ReadOptions& options = arguments_.read;
    CLI::App& read = Command("Reading", "read", "Print rows, or save them to a file");
    List(read, "--columns", "Default: all", options.columns);
    Text(read, "--where", "PREDICATE", "Such as \"city = 'faro' and fare > 10\"", options.where);
    Text(read, "--as-of", "TIME", "The table as it was then", options.as_of);
    Text(read, "--since", "TIME", "Only rows changed after this, or `earliest`", options.since);
    Text(read, "--until", "TIME", "The end of that range", options.until);
    read.add_option("--limit", options.limit, "At most this many rows")->type_name("N");
    read.add_flag("--cdc", options.cdc, "Each change, with the row before and after");
    read.add_flag("--read-optimized", options.read_optimized, "Base files only, without logs");
    read.add_flag("--meta", options.meta, "Include the _hoodie_* columns");
    AddOutputFlags(read, "Default: stdout");

    Command("Reading", "info", "Show the table's shape, schema and size");
    Command("Reading", "timeline", "List commits and other instants")
        .add_flag("--archived", call_.archived, "Include the history");
    Text(Command("Reading", "show", "Tell what one commit did"), "INSTANT", "",
         "As `parka timeline` shows it, or `latest`", call_.instant)
        ->required();
    CLI::App& job = Command("Reading", "job", "Show each job's last run and watermark");
    CLI::Option* name = Text(job, "NAME", "", "Only this job", call_.job.name);
    RunNumber(job, "Only this run, if it has finished in this table")->needs(name);
    job.add_flag("--watermark", arguments_.only_watermark, "Print only that, or an empty line")
        ->needs(name);
    Text(Command("Reading", "files", "List the live file slices"), "--as-of", "TIME",
         "As they were then", call_.as_of);
    Command("Reading", "verify", "Look for duplicate keys, damaged files and wrong indexes")
        .add_flag("--repair", arguments_.repair,
                  "Rebuild the metadata table and its indexes first");
    Text(Command("Reading", "report", "Write an HTML page on the table's health"), "-o,--output",
         "FILE", "Default: stdout", arguments_.output);
  }

  void AddSql() {
    CLI::App& sql = *app_.add_subcommand("sql", "Run Hudi's Spark SQL")->group("SQL");
    sql.footer("With neither -e nor -f, statements come from stdin: on a terminal, a shell.");
    Text(sql, "--warehouse", "DIR", "Holds the tables without a LOCATION. Default: .",
         arguments_.warehouse);
    Text(sql, "-e,--execute", "SQL", "Statements, separated by semicolons", arguments_.sql)
        ->excludes(Text(sql, "-f,--file", "FILE", "A script", arguments_.script));
    Text(sql, "-d,--define,--hivevar", "NAME=VALUE", "A variable, for ${NAME}",
         [this](const std::string& entry) {
           const size_t at = entry.find('=');
           if (at == std::string::npos) throw CLI::ValidationError("needs NAME=VALUE");
           arguments_.options.settings[entry.substr(0, at)] = entry.substr(at + 1);
         })
        ->take_all();
    sql.add_flag("--keep-going", arguments_.keep_going, "Go on after a statement fails");
    AddOutputFlags(sql, "Takes the last query's rows. Default: stdout");
    WithRunningFlags(WithCatalog(WithJob(sql), ", which then holds the tables' names"));
  }

  void AddModelFlags(CLI::App& command, const std::string& fallback) {
    EmbeddingOptions& model = arguments_.ingest.embedding;
    for (CLI::Option* option :
         {Text(command, "--embed-model", "NAME", "The embedding model" + fallback, model.model),
          Text(command, "--embed-url", "URL", "Its OpenAI-compatible endpoint" + fallback,
               model.url),
          Text(command, "--embed-key-env", "NAME",
               "The environment variable with the service's key", model.key_variable)}) {
      option->group("Embedding");
    }
    command
        .add_option("--embed-dimensions", model.dimension,
                    "The length of vector to ask for" + fallback)
        ->check(CLI::Range(1, INT32_MAX).description(""))
        ->group("Embedding");
  }

  void AddStreamerFlags(CLI::App& command) {
    std::vector<std::string>& words = arguments_.streamer;
    for (const StreamerFlag& flag : StreamerFlags()) {
      const std::string name(flag.name);
      const std::string help(flag.help);
      CLI::Option* option = flag.value.empty()
                                ? command.add_flag_callback(
                                      name, [&words, name] { words.push_back(name); }, help)
                                : Text(command, name, std::string(flag.value), help,
                                       [&words, name](const std::string& value) {
                                         words.insert(words.end(), {name, value});
                                       })
                                      ->take_all();
      option->group(help.empty() ? "" : "As in Hudi Streamer, whose other flags it also takes");
    }
  }

  void AddIngestion() {
    IngestOptions& options = arguments_.ingest;
    CLI::App& ingest =
        Writing("ingest", "Take in what is new in a folder, topic, table or database");
    ingest.group("Ingestion")->get_option("TABLE")->required(false);
    Text(ingest, "--source", "URI",
         "A folder, another table, kafka://HOST:PORT/TOPIC or postgresql://USER@HOST:PORT/DB",
         options.source);
    Repeated(ingest, "--source-table", "NAME",
             "SCHEMA.NAME in the database. With several, or 'SCHEMA.*', TABLE is their folder",
             options.source_tables);
    Text(ingest, "--slot", "NAME", "The replication slot and publication. Default: one of parka's",
         options.slot);
    Text(ingest, "--format", "NAME",
         "json, csv, parquet, avro, documents, dms, debezium-postgres or debezium-mysql. Default: "
         "by the files' names, or json",
         options.format);
    Text(ingest, "--schema", "FILE", "The source's Avro schema. Default: inferred",
         arguments_.schema);
    ingest.add_flag("--sanitize-names", call_.input.sanitize_names,
                    "Rename columns that Hudi does not allow");
    ingest.add_flag("--evolve", call_.input.evolve, "Let a column become a string or binary");
    AddValueFlags(ingest);
    Text(ingest, "--sql", "QUERY", "Transforms the new rows, which it reads from <SRC>",
         options.sql);
    Text(ingest, "--error-table", "TABLE", "Takes bad records. Default: one fails the round",
         options.error_table);
    Text(ingest, "--max-bad-share", "SHARE", "Such as 0.05 or 5%. A round with more fails",
         [&options](const std::string& text) {
           const bool is_percent = text.ends_with('%');
           const auto number = ParseAs<double>(text.substr(0, text.size() - (is_percent ? 1 : 0)));
           if (!number) throw CLI::ValidationError("needs a share such as 0.05 or 5%");
           options.max_bad_share = *number / (is_percent ? 100 : 1);
         });
    Text(ingest, "--source-file-column", "NAME", "Adds a column with each row's file",
         options.source_file_column);
    Text(ingest, "--chunk-column", "NAME", "A row for each chunk of this column's text",
         options.chunk_column);
    Text(ingest, "--metrics-address", "HOST:PORT", "Serves /metrics to Prometheus there",
         options.metrics_address);
    ingest.add_flag("--per-chunk", options.per_chunk, "A row for each chunk of a document");
    ingest.add_flag("--reconfigure", options.reconfigure,
                    "Take the format, transformers and model as given, not as remembered");
    AddModelFlags(ingest, "");
    Text(ingest, "--embed-column", "NAME", "Default: a document's text, or `text`",
         options.text_column)
        ->group("Embedding");
    AddStreamerFlags(ingest);

    CLI::App& checkpoint =
        Command("Ingestion", "checkpoint", "Show or set how far each source has been read");
    Text(checkpoint, "--source", "URI", "Only this one", options.source);
    Text(checkpoint, "--set", "POSITION", "A time in milliseconds, TOPIC,0:17,1:5 or an instant",
         arguments_.position);

    CLI::App& slot = *app_.add_subcommand("slot", "Show or drop PostgreSQL's replication slots")
                          ->group("Ingestion");
    Text(slot, "--source", "URI", "postgresql://USER@HOST:PORT/DB", options.source)->required();
    Text(slot, "--drop", "NAME", "Drop this slot and its publication", options.slot);
    slot.add_flag("--json", arguments_.json, "Print the outcome as JSON");

    SearchOptions& nearest = arguments_.search;
    CLI::App& search =
        Command("Ingestion", "search", "Print the rows nearest in meaning to a question");
    Operands(search, "QUESTION", "Some text", arguments_.operands)->expected(1);
    search.add_option("-k,--limit", nearest.limit, "Default: 5")
        ->check(CLI::Range(1, INT32_MAX).description(""));
    Text(search, "--metric", "NAME", "Default: cosine", nearest.metric)
        ->transform(OneOf({"cosine", "l2", "dot_product"}));
    Text(search, "--vector-column", "NAME", "Default: the only VECTOR", nearest.vector_column);
    List(search, "--columns", "Default: all but the vector", arguments_.read.columns);
    Text(search, "--where", "PREDICATE", "Searches only these rows", arguments_.read.where);
    AddOutputFlags(search, "Default: stdout");
    AddModelFlags(search, ". Default: as ingested");
  }

  CLI::Option* Step(CLI::App& command, const std::string& name, ServiceStep step,
                    const std::string& help) {
    return command.add_flag_callback(name, [this, step] { call_.step = step; }, help);
  }

  CLI::App& Service(const std::string& name, const std::string& help, bool has_plan) {
    CLI::App& command = Command("Table services", name, help);
    CLI::Option* dry =
        Step(command, "--dry-run", ServiceStep::kDryRun, "Only tell what it would do");
    if (has_plan) {
      CLI::Option* schedule = Step(command, "--schedule-only", ServiceStep::kScheduleOnly,
                                   "Leave the plan on the timeline");
      Step(command, "--execute-only", ServiceStep::kExecuteOnly, "Run the pending plans")
          ->excludes(schedule->excludes(dry), dry);
    }
    return command;
  }

  void AddServices() {
    Service("compact", "Merge logs into base files", true);
    CLI::App& cluster = Service("cluster", "Join small files, and sort rows", true);
    List(cluster, "--sort-by", "Default: rows keep their order", call_.cluster.sort_by);
    Text(cluster, "--layout", "NAME", "How several sort columns combine", call_.cluster.layout)
        ->transform(OneOf({"linear", "z-order", "hilbert"}));
    Service("clean", "Delete file versions that are no longer kept", true);
    Service("archive", "Move old instants to the history", false);

    CLI::App& index = Command("Table services", "index", "List, build or drop indexes");
    CLI::Option* add =
        Text(index, "--add", "NAME",
             "files, column_stats, partition_stats, bloom_filters, record_index, or a name for a "
             "secondary index",
             call_.index);
    List(index, "--on", "The columns of column_stats, or the one of a secondary index",
         call_.index_columns)
        ->needs(add);
    Choosing("drop-index", Text(index, "--drop", "NAME",
                                "An index, or `all` for the metadata table", call_.index))
        ->excludes(Choosing("create-index", add));

    CLI::App& sync =
        Service("sync", "Bring Glue or a Hive Metastore in line with the table", false);
    WithCatalog(sync, kSyncHelp)
        .add_flag_callback(
            "--ddl", [this] { call_.operation = "sync-statements"; },
            "Only print statements to run by hand");

    CLI::App& savepoint = Service("savepoint", "Keep the table as of a commit restorable", false);
    savepoint.add_flag_callback(
        "--release", [this] { call_.operation = "release"; }, "Remove the savepoint instead");
    CLI::App& restore = Service("restore", "Undo every write after a savepoint", false);
    CLI::App& rollback = Service("rollback", "Undo the latest write, or a pending one", false);
    for (CLI::App* command : {&savepoint, &restore, &rollback}) {
      Text(*command, "INSTANT", "", "As `parka timeline` shows it", call_.instant)->required();
      if (command != &savepoint) command->add_flag("--yes", arguments_.confirmed, "Really do it");
    }
    CLI::App& revert = Service("revert", "Make the table as it was, by a new commit", false);
    Text(WithJob(revert), "--to", "TIME", "An instant, or a date and time", call_.instant)
        ->required();
    CLI::App& erase = Service("erase", "Remove rows from every file, history included", false);
    Text(erase, "--where", "PREDICATE", "Such as \"rider = 'ada'\"", call_.where)->required();
    Repeated(erase, "--error-table", "TABLE", "Search its bad records too; may be repeated",
             call_.erase.error_tables)
        ->excludes(erase.add_flag("--keep-bad-records", call_.erase.keeps_bad_records,
                                  "Leave the table's error tables alone"));
    for (CLI::App* command : {&revert, &erase}) {
      command->add_flag("--yes", arguments_.confirmed, "Really do it");
    }
    Text(Service("upgrade", "Take the table to a later table version, for good", false), "--to",
         "N", "The version",
         [this](const std::string& version) { call_.version = version[0] - '0'; })
        ->transform(OneOf({"6", "8", "9"}))
        ->required();
  }

  void AddSettings() {
    CLI::App& adopt = Command("Settings", "adopt",
                              "Check a Spark job's options against its table, and keep them");
    Text(adopt, "--props", "FILE", "The job's options. What they leave out has Hudi's default",
         arguments_.props);
    Step(adopt, "--dry-run", ServiceStep::kDryRun, "Only print what it finds");
    WithCatalog(adopt, kSyncHelp);

    CLI::App& config = Command("Settings", "config", "Show the table's settings, or change them");
    Operands(config, "SETTING", "KEY=VALUE", arguments_.operands)->required(false);
    Repeated(config, "--unset", "KEY", "Go back to the default", call_.unset);
  }

  Arguments& arguments_;
  TableCall& call_ = arguments_.call;
  std::string shell_;
  CLI::App app_{"parka reads, writes and maintains Apache Hudi tables.", "parka"};
};

}  // namespace

std::optional<int> ParseArguments(int argc, char** argv, Arguments& arguments) {
  return Grammar(arguments).Parse(argc, argv);
}

}  // namespace parka
