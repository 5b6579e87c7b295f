// The commands that show a table.

#include <arrow/type.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output_file.h"
#include "cli/row_output.h"

namespace parka {
namespace {

std::string ListOr(const std::vector<std::string>& items, const char* none) {
  return items.empty() ? none : fmt::format("{}", fmt::join(items, ", "));
}

std::string CountOrBlank(int64_t count) { return count == 0 ? "" : std::to_string(count); }

}  // namespace

Status RunRead(const Arguments& arguments) {
  // Read creates nothing, and fails as Open would, which is not worth its own requests.
  PARKA_ASSIGN(const Table table, Table::OpenOrCreate(arguments.table, arguments.options));
  PARKA_ASSIGN(const Table::Rows rows, table.Read(arguments.read));
  PARKA_ASSIGN(const int64_t count, WriteRows(*rows, arguments.format, arguments.output,
                                              arguments.call.input.exact_text));
  if (arguments.json) {
    PrintJson({{"rows", count}, {"seconds", SecondsSinceStart()}}, stderr);
  } else if (!arguments.output.empty()) {
    PrintLine(fmt::format("Wrote {} to {}", Counted(count, "row"), arguments.output), stderr);
  }
  return Status::OK();
}

Status RunInfo(const Arguments& arguments) {
  PARKA_ASSIGN(const auto summary, Ask<TableSummary>(arguments, {"summary"}));
  if (arguments.json) return Printed(summary);
  const auto& [info, latest, partitions, file_groups, base_size, log_size, stats] = summary;
  const arrow::FieldVector fields = info.schema ? info.schema->fields() : arrow::FieldVector();
  const bool copies = info.type == TableType::kCopyOnWrite;
  PrintColumns(
      {{"Table", fmt::format("{} at {}", info.name, info.uri)},
       {"Type", fmt::format("{}, version {}", copies ? "copy-on-write" : "merge-on-read",
                            info.table_version)},
       {"Key", ListOr(info.key, "generated")},
       {"Order by", ListOr(info.order_by, "none")},
       {"Partition by", ListOr(info.partition_by, "none")},
       {"Merge mode", info.merge_mode},
       {"Latest commit", latest.empty() ? "none" : latest},
       {"Readable from", stats.earliest_readable.empty() ? "none" : stats.earliest_readable},
       {"Retention", stats.retention},
       {"Rows", stats.rows < 0 ? "unknown" : std::to_string(stats.rows)},
       {"Files", fmt::format("{} in {}: {} of base files, {} of logs",
                             Counted(file_groups, "file group"), Counted(partitions, "partition"),
                             FormatBytes(base_size), FormatBytes(log_size))},
       {"Columns"}});
  std::vector<std::vector<std::string>> columns;
  for (const FieldPtr& field : fields) {
    columns.push_back(
        {"", field->name(), field->type()->ToString() + (field->nullable() ? "" : " not null")});
  }
  PrintColumns(columns);
  return Status::OK();
}

Status RunTimeline(const Arguments& arguments) {
  PARKA_ASSIGN(const auto timeline, Ask<std::vector<InstantInfo>>(arguments, arguments.call));
  if (arguments.json) return Printed(timeline);
  std::vector<std::vector<std::string>> rows = {
      {"instant", "completed", "action", "state", "operation", "inserted", "updated", "deleted"}};
  for (const InstantInfo& instant : timeline) {
    rows.push_back({instant.requested, instant.completed, instant.action,
                    instant.archived ? "archived" : instant.state, ToLower(instant.operation),
                    CountOrBlank(instant.inserted), CountOrBlank(instant.updated),
                    CountOrBlank(instant.deleted)});
  }
  PrintColumns(rows);
  return Status::OK();
}

Status RunFiles(const Arguments& arguments) {
  PARKA_ASSIGN(const auto slices, Ask<std::vector<FileSliceInfo>>(arguments, arguments.call));
  if (arguments.json) return Printed(slices);
  std::vector<std::vector<std::string>> rows = {
      {"partition", "file group", "base instant", "base size", "logs", "log size"}};
  for (const FileSliceInfo& slice : slices) {
    rows.push_back({slice.partition, slice.file_id, slice.base_instant,
                    slice.base_file.empty() ? "" : FormatBytes(slice.base_size),
                    CountOrBlank(std::ssize(slice.log_files)),
                    slice.log_files.empty() ? "" : FormatBytes(slice.log_size)});
  }
  PrintColumns(rows);
  return Status::OK();
}

Status RunVerify(const Arguments& arguments) {
  if (arguments.repair) {
    PARKA_ASSIGN(const auto rebuilt, Ask<ServiceResult>(arguments, {"rebuild-indexes"}));
    if (!arguments.json && !rebuilt.items.empty()) {
      PrintLine(fmt::format("Rebuilt {}", fmt::join(rebuilt.items, ", ")));
    }
  }
  PARKA_ASSIGN(const auto result, Ask<Verification>(arguments, arguments.call));
  const std::vector<Fault>& faults = result.faults;
  for (const Fault& fault : faults) {
    if (!arguments.json) PrintLine(fmt::format("{}: {}", fault.kind, fault.message));
  }
  if (arguments.json) {
    PrintJson(JsonOf(result));
  } else if (faults.empty()) {
    PrintLine(fmt::format("No faults in {} and {}", Counted(result.rows, "row"),
                          Counted(result.files, "file")));
  }
  return faults.empty()
             ? Status::OK()
             : Corrupt("{} has {}", arguments.table, Counted(std::ssize(faults), "fault"));
}

Status RunReport(const Arguments& arguments) {
  if (arguments.json) {
    PARKA_ASSIGN(const auto findings, Ask<std::string>(arguments, {"findings"}));
    PrintJson(JsonLine::parse(findings));
    if (arguments.output.empty()) return Status::OK();
  }
  PARKA_ASSIGN(const auto page, Ask<std::string>(arguments, arguments.call));
  ClearProgress();
  PARKA_ASSIGN(const auto file, OutputFile::Open(arguments.output));
  PARKA_TRY(file->Write(page));
  PARKA_TRY(file->Publish());
  if (arguments.json) {
    PrintJson({{"output", arguments.output}}, stderr);
  } else if (!arguments.output.empty()) {
    PrintLine("Wrote " + arguments.output, stderr);
  }
  return Status::OK();
}

}  // namespace parka
