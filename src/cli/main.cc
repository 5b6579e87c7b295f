#include <malloc.h>

#include <map>

#include "cli/commands.h"

namespace parka {
namespace {

Status Dispatch(const Arguments& arguments) {
  const std::map<std::string_view, Status (*)(const Arguments&)> commands = {
      {"create", RunCreate},   {"upsert", RunWrite},
      {"insert", RunWrite},    {"bulk-insert", RunWrite},
      {"delete", RunWrite},    {"overwrite", RunWrite},
      {"read", RunRead},       {"drop-partition", RunWrite},
      {"info", RunInfo},       {"timeline", RunTimeline},
      {"show", RunShow},       {"job", RunJob},
      {"files", RunFiles},     {"verify", RunVerify},
      {"report", RunReport},   {"compact", RunService},
      {"cluster", RunService}, {"clean", RunService},
      {"archive", RunService}, {"savepoint", RunService},
      {"restore", RunService}, {"rollback", RunService},
      {"index", RunIndex},     {"sql", RunSql},
      {"ingest", RunIngest},   {"checkpoint", RunCheckpoint},
      {"search", RunSearch},   {"upgrade", RunUpgrade},
      {"adopt", RunAdopt},     {"config", RunConfig},
      {"sync", RunSync},       {"revert", RunRevert},
      {"erase", RunErase},     {"slot", RunSlot}};
  return commands.at(arguments.command)(arguments);
}

int Main(int argc, char** argv) {
  // Otherwise each page's codec state goes back to the kernel, which clears it for the next.
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
  Arguments arguments;
  std::optional<int> exit_code;
  Status status = Guarded([&] {
    exit_code = ParseArguments(argc, argv, arguments);
    if (exit_code) return Status::OK();
    AttachConsole(arguments.options);
    return Dispatch(arguments);
  });
  if (exit_code) return *exit_code;
  // A signal also breaks whatever system call it meets, which is not the cause to report.
  if (!status.ok() && arguments.options.stop.IsStopRequested() &&
      !Is(status, ErrorKind::kOutcomeUnknown) && !Is(status, ErrorKind::kSyncFailed)) {
    status = Cancelled("interrupted");
  }
  if (!status.ok()) PrintLine("parka: " + status.message(), stderr);
  return ExitCodeOf(status);
}

}  // namespace
}  // namespace parka

// NOLINTNEXTLINE(bugprone-exception-escape): only a failure to print an error is not caught.
int main(int argc, char** argv) { return parka::Main(argc, argv); }
