// The commands that tell what a commit did, and which runs of jobs have committed.

#include <fmt/ranges.h>
#include <unistd.h>

#include "cli/commands.h"

namespace parka {
namespace {

std::string DescribeRowsOf(const CommitInfo& commit) {
  return fmt::format("{} added, {} changed, {} removed", commit.inserted, commit.updated,
                     commit.deleted ? std::to_string(*commit.deleted) : "an unknown number");
}

std::string DescribeFilesOf(const CommitInfo& commit) {
  std::vector<std::string> parts;
  if (commit.files_written > 0) {
    parts.push_back(fmt::format("wrote {} ({})", Counted(commit.files_written, "file"),
                                FormatBytes(commit.bytes_written)));
  }
  if (commit.file_groups_replaced > 0)
    parts.push_back("replaced " + Counted(commit.file_groups_replaced, "file group"));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

Status RunShow(const Arguments& arguments) {
  PARKA_ASSIGN(const auto commit, Ask<CommitInfo>(arguments, arguments.call));
  if (arguments.json) return Printed(commit);
  const bool has_rows = commit.action.ends_with("commit") && !commit.completed.empty();
  std::vector<std::vector<std::string>> lines = {
      {"Instant", fmt::format("{} ({}, {})", commit.instant, commit.action,
                              commit.archived ? "archived" : commit.state)},
      {"Completed", commit.completed},
      {"Operation", commit.operation},
      {"Writer", commit.writer},
      {"Statement", commit.statement},
      {"Job", commit.run ? fmt::format("{}, run {}", commit.job, *commit.run) : ""},
      {"Watermark", commit.watermark},
      {"Rows", has_rows ? DescribeRowsOf(commit) : ""},
      {"Files", DescribeFilesOf(commit)},
      {"Schema", fmt::format("{}", fmt::join(commit.schema_changes, "; "))},
      {"Source", commit.source},
      {"Position", commit.position},
      {"Details", fmt::format("{}", fmt::join(commit.details, "; "))}};
  std::erase_if(lines, [](const auto& line) { return line[1].empty(); });
  PrintColumns(lines);
  return Status::OK();
}

Status RunJob(const Arguments& arguments) {
  if (arguments.only_watermark && arguments.call.job.name.empty())
    return Usage("--watermark needs the job's name");
  TableCall call = arguments.call;
  call.operation = "jobs";
  PARKA_ASSIGN(const auto jobs, Ask<std::vector<JobInfo>>(arguments, call));
  if (arguments.json) return Printed(jobs);
  if (arguments.only_watermark) {
    // A script must get back the very text that it stored.
    const std::string watermark = jobs.empty() ? "" : jobs[0].watermark;
    fmt::print("{}\n", isatty(STDOUT_FILENO) != 0 ? Printable(watermark) : watermark);
    return Status::OK();
  }
  std::vector<std::vector<std::string>> rows = {{"job", "run", "instant", "watermark"}};
  for (const JobInfo& job : jobs) {
    const std::string instant = job.instant.empty() ? "not finished in this table" : job.instant;
    rows.push_back({job.job, std::to_string(job.run), instant, job.watermark});
  }
  PrintColumns(rows);
  return Status::OK();
}

}  // namespace parka
