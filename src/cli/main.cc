#include <arrow/memory_pool.h>
#include <malloc.h>

#include <cstdlib>
#include <map>
#include <tuple>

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

// Arrow's own keeps a huge page or more for each size and thread, which a short command pays for
// in memory and in clearing them. Only this variable chooses another, and children must not see it.
void UseOneAllocator() {
  constexpr const char* kVariable = "ARROW_DEFAULT_MEMORY_POOL";
  if (std::getenv(kVariable) != nullptr) return;
  setenv(kVariable, "system", 1);
  std::ignore = arrow::default_memory_pool();
  unsetenv(kVariable);
}

int Main(int argc, char** argv) {
  // Otherwise each page's codec state goes back to the kernel, which clears it for the next.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  UseOneAllocator();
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
