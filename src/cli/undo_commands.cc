// The commands that revert a table and erase rows.

#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/commands.h"

namespace parka {
namespace {

void PrintUndoJson(const Outcome& outcome, const Arguments& arguments, bool dry_run) {
  JsonLine line = WriteJson(arguments.command, JsonOf(outcome));
  line["dry_run"] = dry_run;
  PrintJson(line);
}

void PrintCostOfErasing(const EraseResult& plan) {
  PrintLine(fmt::format("To erase: {}. Versions of matching rows are in {}.",
                        Counted(plan.rows, "live row"), Counted(plan.files_holding, "file")));
  const std::vector<std::string>& lost = plan.commits_lost;
  if (lost.empty() && plan.files_deleted == 0) {
    PrintLine("  No history is lost.");
  } else {
    PrintLine(fmt::format("  Rewrites {}, and deletes {} ({}) with all change data.",
                          Counted(plan.files_written, "file"), Counted(plan.files_deleted, "file"),
                          FormatBytes(plan.bytes_deleted)));
  }
  if (!lost.empty()) {
    PrintLine(fmt::format("  The table can no longer be read or reverted as of {}, {} to {}.",
                          Counted(std::ssize(lost), "commit"), lost.front(), lost.back()));
  }
  PrintLine("  Rebuilds the indexes, and removes empty partitions and saved embeddings.");
  if (!plan.error_tables.empty()) {
    PrintLine(fmt::format("  Erases {} from {}, with that table's history.",
                          Counted(plan.bad_records, "bad record"),
                          fmt::join(plan.error_tables, " and ")));
  }
  for (const std::string& savepoint : plan.savepoints) {
    PrintLine(fmt::format("  Savepoint {} is in the way.", savepoint));
  }
}

}  // namespace

Status RunRevert(const Arguments& arguments) {
  TableCall call = arguments.call;
  const bool unconfirmed = !arguments.confirmed && call.step != ServiceStep::kDryRun;
  if (unconfirmed) call.step = ServiceStep::kDryRun;
  const bool dry_run = call.step == ServiceStep::kDryRun;
  PARKA_ASSIGN(const auto result, Ask<WriteResult>(arguments, call));
  const bool changes = result.files_written > 0 || !result.schema_changes.empty();
  if (arguments.json) {
    PrintUndoJson(result, arguments, dry_run);
  } else if (!changes && result.instant.empty() && result.repeat_of.empty()) {
    PrintLine("Nothing to revert: the table has the rows that it had then");
  } else if (dry_run && changes) {
    std::string line = fmt::format("Would insert {}, update {} and delete {}",
                                   Counted(result.inserted, "row"), result.updated, result.deleted);
    for (const std::string& change : result.schema_changes) line += "; " + change;
    PrintLine(line);
  } else {
    PrintLine(DescribeWrite(result, SecondsSinceStart()));
  }
  return unconfirmed && changes ? Invalid("pass --yes to go ahead") : Status::OK();
}

Status RunErase(const Arguments& arguments) {
  TableCall call = arguments.call;
  const bool goes_ahead = arguments.confirmed && call.step != ServiceStep::kDryRun;
  if (!goes_ahead || !arguments.json) {
    call.step = ServiceStep::kDryRun;
    PARKA_ASSIGN(const auto plan, Ask<EraseResult>(arguments, call));
    if (arguments.json) PrintUndoJson(plan, arguments, /*dry_run=*/true);
    if (!arguments.json) PrintCostOfErasing(plan);
    if (arguments.call.step == ServiceStep::kDryRun) return Status::OK();
    if (!plan.savepoints.empty()) {
      return Invalid("release savepoint {} first, with `parka savepoint TABLE INSTANT --release`",
                     fmt::join(plan.savepoints, " and "));
    }
    if (!goes_ahead) return Invalid("this cannot be undone; pass --yes to go ahead");
  }
  PARKA_ASSIGN(const auto result, Ask<EraseResult>(arguments, arguments.call));
  if (arguments.json) {
    PrintUndoJson(result, arguments, /*dry_run=*/false);
  } else {
    PrintLine(fmt::format("Erased {} and deleted {} in {:.2f} s", Counted(result.rows, "row"),
                          Counted(result.files_deleted, "file"), SecondsSinceStart()));
  }
  return Status::OK();
}

}  // namespace parka
