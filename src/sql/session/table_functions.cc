// hudi_query, hudi_table_changes and their kin.

#include <arrow/api.h>

#include <charconv>

#include "parka/table.h"
#include "scan/change_scan.h"
#include "scan/nearest_rows.h"
#include "scan/table_scan.h"
#include "sql/session/arrow_bridge.h"
#include "sql/session/evaluation.h"

namespace parka::sql {

Name TableNamedBy(const std::string& text, Position at) {
  if (Trim(text).find_first_not_of('.') == std::string_view::npos)
    Fail(at, "this needs a table's name or path");
  return {text.find('/') == std::string::npos ? SplitList(text, '.') : Names{"hudi", text}, at};
}

Selection Evaluation::ScanBatch(const BatchPtr& batch) {
  const std::string call =
      database().scans().Add({batch->schema(), batch->num_rows(), [batch](const Names&) {
                                return arrow::RecordBatchReader::Make({batch});
                              }});
  return SelectFrom(call + " s", *batch->schema());
}

Selection Evaluation::ScanChangeData(const TableEntry& entry, const ReadOptions& options) {
  const OpenedTable table = OpenWhole(entry);
  tables_read_.push_back(table.target.meta);
  const auto open = [table, range = RangeOf(table, options), options](const Names&) {
    return ScanChanges(table.target, range, options);
  };
  const SchemaPtr schema = Must(open({}))->schema();
  const std::string item = database().scans().Add({schema, 1000, open}) + " s";
  Columns columns = SelectFrom(item, *schema).columns;
  // Hudi gives the rows before and after as JSON text.
  for (Column& column : columns) {
    if (column.value.type.is_nested())
      column.value = Typed("to_json(" + column.value.sql + ")", Kind::kString);
  }
  return SelectColumns(std::move(columns), "FROM " + item);
}

Selection Evaluation::ScanNearest(const TableEntry& entry, const Names& args, Position at) {
  VectorQuery query{.column = args[1], .limit = ParseInt(args[3]).value_or(0)};
  if (args.size() > 4) query.metric = args[4];
  for (const std::string& item : SplitList(args[2].substr(1, args[2].size() - 2))) {
    const char* end = item.data() + item.size();
    if (std::from_chars(item.data(), end, query.vector.emplace_back()).ptr != end)
      Fail(at, "the query vector holds {}, which is no number", item);
  }
  const OpenedTable table = OpenWhole(entry);
  tables_read_.push_back(table.target.meta);
  const Rows rows = Must(ScanTable(table.target, RangeOf(table, {}), {.meta = true}));
  return ScanBatch(Must(NearestRows(*rows, query), at));
}

Selection Evaluation::ScanTimeline(const TableEntry& entry, bool with_history) {
  Listing rows;
  for (const InstantInfo& instant :
       Must(OpenWhole(entry).handle->AsTable().Timeline(with_history))) {
    rows.push_back({instant.requested, instant.action, ToUpper(instant.state),
                    instant.completed.empty() ? Cell() : instant.completed,
                    instant.operation.empty() ? Cell() : instant.operation,
                    instant.inserted + instant.updated, instant.updated, instant.deleted});
  }
  return ScanBatch(
      Must(ToBatch("Timestamp, Action, State, Completion_Time, Operation, Total_Records_Written#, "
                   "Total_Updated_Records_Written#, Total_Records_Deleted#",
                   rows)));
}

Selection Evaluation::ScanFileSlices(const TableEntry& entry, const std::string& folder) {
  Listing rows;
  for (const FileSliceInfo& slice : Must(OpenWhole(entry).handle->AsTable().Files())) {
    if (!slice.partition.starts_with(folder.substr(0, folder.find('*')))) continue;
    rows.push_back({slice.file_id, slice.partition, slice.base_instant, slice.base_file,
                    slice.base_size, std::ssize(slice.log_files), slice.log_size});
  }
  return ScanBatch(
      Must(ToBatch("File_ID, Partition_Path, Base_Instant_Time, Base_File_Path, Base_File_Size#, "
                   "Log_File_Count#, Log_File_Size#",
                   rows)));
}

Selection Evaluation::OpenFunction(const Name& function, const Names& args) {
  const std::string name = ToLower(function.text());
  const auto table = [&](size_t least, size_t most, bool is_valid, std::string_view usage) {
    if (args.size() < least || args.size() > most || !is_valid)
      Fail(function.at, "write {}({})", name, usage);
    return session_.warehouse().Get(TableNamedBy(args[0], function.at));
  };
  const std::string second = args.size() > 1 ? args[1] : "";
  if (name == "hudi_query") {
    const bool optimized = second == "read_optimized";
    return Scan(
        table(2, 2, optimized || second == "snapshot", "table, 'snapshot' | 'read_optimized'"),
        {.read_optimized = optimized}, function.at);
  }
  if (name == "hudi_table_changes") {
    const bool cdc = second == "cdc";
    const TableEntry entry =
        table(3, 4, (cdc || second == "latest_state") && std::ranges::count(args, "") == 0,
              "table, 'latest_state' | 'cdc', 'earliest' | start[, end]");
    const ReadOptions options{.since = WithOffset(args[2]),
                              .until = args.size() > 3 ? WithOffset(args[3]) : "",
                              .cdc = cdc};
    return cdc ? ScanChangeData(entry, options) : Scan(entry, options, function.at);
  }
  if (name == "hudi_vector_search") {
    const bool is_valid = args.size() > 2 && args[2].starts_with('[') &&
                          (args.size() < 6 || EqualsIgnoreCase(args[5], "brute_force"));
    return ScanNearest(table(4, 6, is_valid,
                             "table, column, array(...), k[, 'cosine' | 'l2' | 'dot_product'[, "
                             "'brute_force']]"),
                       args, function.at);
  }
  if (name == "hudi_query_timeline")
    return ScanTimeline(table(1, 2, true, "table[, 'true']"), EqualsIgnoreCase(second, "true"));
  if (name == "hudi_filesystem_view")
    return ScanFileSlices(table(1, 2, true, "table[, partition]"), second);
  Refuse(function.at, fmt::format("the table function {}", name));
}

}  // namespace parka::sql
