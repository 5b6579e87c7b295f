#include <arrow/type.h>
#include <fmt/ranges.h>
#include <malloc.h>
#include <sys/prctl.h>

#include <map>

#include "cli/commands.h"
#include "cli/row_output.h"

namespace parka {
namespace {

std::string DescribeRound(const RoundResult& round) {
  std::string line =
      round.write.instant.empty() ? "Nothing new" : DescribeWrite(round.write, round.seconds);
  if (round.errors > 0)
    line += fmt::format("; {} to the error table", Counted(round.errors, "bad record"));
  if (round.embedded + round.reused > 0) {
    line += fmt::format("; embedded {}, reused {}", Counted(round.embedded, "text"),
                        Counted(round.reused, "vector"));
  }
  const std::string_view unit = round.lag_unit;
  return line + "; lag " + Counted(round.lag, unit.substr(0, unit.size() - 1));
}

// What fits a terminal: the key and the text of documents and chunks.
Result<std::vector<std::string>> ColumnsToShow(const Arguments& arguments) {
  if (!arguments.read.columns.empty() || arguments.json || !arguments.output.empty() ||
      (!arguments.format.empty() && arguments.format != "table")) {
    return arguments.read.columns;
  }
  PARKA_ASSIGN(const auto info, Ask<TableInfo>(arguments, {"info"}));
  std::vector<std::string> columns;
  if (!info.schema || !info.schema->GetFieldByName("parse_status")) return columns;
  for (const char* name : {"file_name", "chunk_id", "text", "extracted_text"}) {
    if (info.schema->GetFieldByName(name)) columns.emplace_back(name);
  }
  return columns;
}

}  // namespace

Status RunIngest(const Arguments& arguments) {
  IngestOptions options = arguments.ingest;
  options.table = arguments.table;
  options.options = arguments.options;
  const InputOptions& input = arguments.call.input;
  const auto set = [&](const std::string& key, const std::string& value) {
    if (!value.empty()) options.options.settings["hoodie.streamer." + key] = value;
  };
  set("schemaprovider.source.schema.file", arguments.schema);
  set("source.sanitize.invalid.schema.field.names", input.sanitize_names ? "true" : "");
  set("csv.sep", input.delimiter);
  set("csv.encoding", input.encoding);
  CopyTextOptions(input, options);
  PARKA_TRY(options.ApplyStreamerArguments(arguments.streamer));
  if (options.continuous) {
    // Otherwise it stays near the peak of its first compaction: each thread keeps 64 MiB that it
    // has freed, and each small buffer of Arrow's brings a huge page back.
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
  }
  std::map<std::string, bool> was_idle;
  options.on_round = [&](const RoundResult& round) {
    const bool is_idle = round.write.instant.empty();
    if (std::exchange(was_idle[round.table], is_idle) && is_idle) return;
    if (arguments.json) {
      PrintJson(WriteJson("ingest", JsonOf(round)));
    } else {
      PrintLine((round.table == options.table ? "" : round.table + ": ") + DescribeRound(round));
    }
    std::fflush(stdout);
  };
  PARKA_ASSIGN(Ingestion ingestion, Ingestion::Open(options));
  return ingestion.Run();
}

Status RunCheckpoint(const Arguments& arguments) {
  const std::string& source = arguments.ingest.source;
  std::vector<Checkpoint> found;
  if (arguments.position) {
    PARKA_ASSIGN(found.emplace_back(),
                 SetCheckpoint(arguments.table, *arguments.position, arguments.options, source));
  } else if (source.empty()) {
    PARKA_ASSIGN(found, ListCheckpoints(arguments.table, arguments.options));
  } else {
    PARKA_ASSIGN(const auto one, ReadCheckpoint(arguments.table, arguments.options, source));
    if (one) found.push_back(*one);
  }
  for (const Checkpoint& checkpoint : found) {
    const std::string& name = checkpoint.source;
    if (arguments.json) {
      PrintJson(JsonOf(checkpoint));
    } else {
      const std::string label = (name.empty() ? "An unnamed source" : name) + ": ";
      PrintLine(fmt::format("{}{} (commit {})", found.size() > 1 ? label : "", checkpoint.position,
                            checkpoint.instant));
    }
  }
  if (!found.empty()) return Status::OK();
  if (arguments.json) {
    PrintJson({{"checkpoint", nullptr}, {"instant", nullptr}, {"source", nullptr}});
  } else {
    PrintLine(source.empty() ? "The table has no checkpoint"
                             : "The table has no checkpoint of that source");
  }
  return Status::OK();
}

Status RunSlot(const Arguments& arguments) {
  const IngestOptions& given = arguments.ingest;
  if (!given.slot.empty()) {
    PARKA_TRY(DropSlot(given.source, given.slot, arguments.options));
    if (arguments.json) {
      PrintJson({{"dropped", given.slot}});
    } else {
      PrintLine(fmt::format("Dropped the slot and publication {}", given.slot));
    }
    return Status::OK();
  }
  PARKA_ASSIGN(const auto slots, ListSlots(given.source, arguments.options));
  if (slots.empty() && !arguments.json) PrintLine("The database has no slot of parka's");
  for (const ReplicationSlot& slot : slots) {
    if (arguments.json) {
      PrintJson(JsonOf(slot));
    } else {
      PrintLine(fmt::format(
          "{}: {}; holds back {} of log, {} of it unread; for {}", slot.name, slot.state,
          FormatBytes(slot.held_bytes), FormatBytes(slot.unread_bytes),
          slot.tables.empty() ? "no table" : fmt::format("{}", fmt::join(slot.tables, ", "))));
    }
  }
  return Status::OK();
}

Status RunSearch(const Arguments& arguments) {
  SearchOptions search = arguments.search;
  search.embedding = arguments.ingest.embedding;
  search.where = arguments.read.where;
  PARKA_ASSIGN(search.columns, ColumnsToShow(arguments));
  PARKA_ASSIGN(const BatchPtr nearest,
               Search(arguments.table, arguments.operands[0], search, arguments.options));
  PARKA_ASSIGN(const auto rows, arrow::RecordBatchReader::Make({nearest}));
  return WriteRows(*rows, arguments.json ? "jsonl" : arguments.format, arguments.output,
                   arguments.call.input.exact_text)
      .status();
}

}  // namespace parka
