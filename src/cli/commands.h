// The commands, each of which runs its operation and prints the outcome.

#pragma once

#include "cli/arguments.h"
#include "cli/console.h"

namespace parka {

/// Runs a call on the command's table. T is what the operation gives.
template <typename T>
Result<T> Ask(const Arguments& arguments, const TableCall& call) {
  PARKA_ASSIGN(const Table table, Table::OpenOrCreate(arguments.table, arguments.options));
  PARKA_ASSIGN(Outcome outcome, RunOperation(table, call, arguments.options));
  return std::get<T>(std::move(outcome));
}

inline Status Printed(const Outcome& outcome) {
  PrintJson(JsonOf(outcome));
  return Status::OK();
}

Status RunCreate(const Arguments& arguments);
/// upsert, insert, bulk-insert, delete, overwrite and drop-partition.
Status RunWrite(const Arguments& arguments);

Status RunRead(const Arguments& arguments);
Status RunInfo(const Arguments& arguments);
Status RunTimeline(const Arguments& arguments);
Status RunShow(const Arguments& arguments);
Status RunJob(const Arguments& arguments);
Status RunFiles(const Arguments& arguments);
Status RunVerify(const Arguments& arguments);
Status RunReport(const Arguments& arguments);

/// compact, cluster, clean, archive, savepoint, restore and rollback.
Status RunService(const Arguments& arguments);
Status RunRevert(const Arguments& arguments);
Status RunErase(const Arguments& arguments);
Status RunUpgrade(const Arguments& arguments);
Status RunIndex(const Arguments& arguments);
Status RunSync(const Arguments& arguments);

Status RunAdopt(const Arguments& arguments);
Status RunConfig(const Arguments& arguments);

Status RunSql(const Arguments& arguments);

Status RunIngest(const Arguments& arguments);
Status RunCheckpoint(const Arguments& arguments);
Status RunSlot(const Arguments& arguments);
Status RunSearch(const Arguments& arguments);

std::string DescribeWrite(const WriteResult& result, double seconds);
/// The JSON of a write or a round, with what only the command line knows.
JsonLine WriteJson(const std::string& operation, const JsonLine& result);
std::string DescribeService(const ServiceResult& result);

}  // namespace parka
