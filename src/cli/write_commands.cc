// The commands that create a table and write to it.

#include <arrow/type.h>
#include <fmt/ranges.h>

#include <fstream>
#include <iostream>
#include <limits>
#include <sstream>

#include "base/text.h"
#include "cli/commands.h"
#include "storage/read_ahead.h"
#include "storage/storage.h"
#include "timeline/table_settings.h"

namespace parka {

JsonLine WriteJson(const std::string& operation, const JsonLine& result) {
  JsonLine line = {{"operation", operation}};
  line.update(result);
  line.emplace("seconds", SecondsSinceStart());
  line["s3_requests"] = StoreRequestCounts().total();
  return line;
}

std::string DescribeWrite(const WriteResult& result, double seconds) {
  if (!result.repeat_of.empty())
    return "Nothing to commit: this run was committed as " + result.repeat_of;
  std::vector<std::string> parts;
  for (const auto& [rows, verb] : {std::pair{result.inserted, "inserted"},
                                   {result.updated, "updated"},
                                   {result.deleted, "deleted"},
                                   {result.ignored, "without effect"}}) {
    if (rows > 0) parts.push_back(fmt::format("{} {}", Counted(rows, "row"), verb));
  }
  if (result.duplicates > 0 && result.updated + result.deleted > 0) {
    parts.push_back(Counted(result.duplicates, "more row") + " of the same keys changed with them");
  }
  if (result.file_groups_replaced > 0) {
    parts.push_back(Counted(result.file_groups_replaced, "file group") + " replaced");
  }
  if (parts.empty()) parts.emplace_back("no rows");
  if (result.instant.empty()) return fmt::format("Nothing to commit: {}", fmt::join(parts, ", "));
  std::string line = fmt::format("Committed {}: {}; wrote {} ({}) in {:.2f} s", result.instant,
                                 fmt::join(parts, ", "), Counted(result.files_written, "file"),
                                 FormatBytes(result.bytes_written), seconds);
  for (const std::string& change : result.schema_changes) line += "; " + change;
  for (const ServiceResult& service : result.services) line += "; " + DescribeService(service);
  return line;
}

Status RunCreate(const Arguments& arguments) {
  TableCall call = arguments.call;
  if (call.files.empty()) {
    if (arguments.schema.empty()) return Usage("create needs --like FILE or --schema FILE.avsc");
    std::ostringstream text;
    if (!(text << std::ifstream(arguments.schema).rdbuf())) {
      return NotFound("{} is missing or empty", arguments.schema);
    }
    call.avro_schema = text.str();
  }
  PARKA_ASSIGN(const Table table, CreateFromCall(arguments.table, call, arguments.options));
  PARKA_ASSIGN(const TableInfo info, table.Info());
  if (arguments.json) {
    PrintJson({{"table", info.uri}, {"columns", info.schema->field_names()}});
  } else {
    PrintLine(
        fmt::format("Created {} with {}", info.uri, Counted(info.schema->num_fields(), "column")));
  }
  return Status::OK();
}

Status RunWrite(const Arguments& arguments) {
  // They are read to type the input, again to write it, and checked under the lock in any case.
  std::optional<ReadAhead> ahead;
  if (const auto storage = OpenStorage(arguments.table); storage.ok()) {
    (*storage)->WatchStop(arguments.options.stop);
    ahead.emplace(*storage, std::vector<std::string>{kPropertiesPath, kSettingsPath});
  }
  PARKA_ASSIGN(const auto result, Ask<WriteResult>(arguments, arguments.call));
  // Whatever feeds the pipe would otherwise fail.
  if (!result.repeat_of.empty() && std::ranges::count(arguments.call.files, "-") > 0)
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  if (arguments.json) {
    PrintJson(WriteJson(arguments.command, JsonOf(result)));
  } else {
    PrintLine(DescribeWrite(result, SecondsSinceStart()));
  }
  return Status::OK();
}

}  // namespace parka
