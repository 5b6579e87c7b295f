// The commands that maintain a table.

#include <fmt/ranges.h>

#include <map>

#include "base/text.h"
#include "cli/commands.h"

namespace parka {
namespace {

struct Wording {
  std::string_view verb;
  std::string_view done;
  std::string_view item;
};

const Wording& WordingOf(const ServiceResult& result) {
  static const std::map<std::string_view, Wording> wordings = {
      {"compaction", {"compact", "compacted", "file group"}},
      {"clustering", {"cluster", "clustered", "file group"}},
      {"clean", {"clean", "cleaned", "file"}},
      {"archive", {"archive", "archived", "instant"}},
      {"savepoint", {"keep", "made a savepoint of", "file"}},
      {"release", {"release", "released", "savepoint"}},
      {"restore", {"undo", "undid", "write"}},
      {"rollback", {"undo", "undid", "write"}}};
  return wordings.at(result.service);
}

Status PrintServiceJson(const ServiceResult& result, bool dry_run) {
  JsonLine line = JsonOf(result);
  line.update({{"dry_run", dry_run}, {"seconds", SecondsSinceStart()}});
  PrintJson(line);
  return Status::OK();
}

Status PrintIndexes(const Arguments& arguments) {
  PARKA_ASSIGN(const auto indexes, Ask<std::vector<IndexInfo>>(arguments, {"indexes"}));
  if (arguments.json) return Printed(indexes);
  size_t width = 0;
  for (const IndexInfo& index : indexes) width = std::max(width, index.name.size());
  for (const IndexInfo& index : indexes) {
    PrintLine(Trim(fmt::format("{:{}}  {:11}  {}", index.name, width, index.state,
                               fmt::join(index.columns, ", "))));
  }
  if (indexes.empty()) PrintLine("The table has no metadata table");
  return Status::OK();
}

void PrintService(const ServiceResult& result, bool dry_run, bool lists_items) {
  const Wording& wording = WordingOf(result);
  if (result.items.empty() && result.completed.empty()) {
    PrintLine(fmt::format("Nothing to {}", wording.verb));
    return;
  }
  std::string line =
      fmt::format("would {} {}:", wording.verb, Counted(std::ssize(result.items), wording.item));
  if (!dry_run) line = fmt::format("{} in {:.2f} s", DescribeService(result), SecondsSinceStart());
  PrintLine(ToUpper(line.substr(0, 1)) + line.substr(1));
  if (!dry_run && !lists_items) return;
  for (const std::string& item : result.items) PrintLine("  " + item);
}

}  // namespace

std::string DescribeService(const ServiceResult& result) {
  const Wording& wording = WordingOf(result);
  const std::string items = Counted(std::ssize(result.items), wording.item);
  if (result.completed.empty() && !result.scheduled.empty()) {
    return fmt::format("scheduled {} {} of {}", result.service, result.scheduled[0], items);
  }
  std::string line = fmt::format("{} {}", wording.done, items);
  if (result.files_written > 0) {
    line += fmt::format(" into {} ({})", Counted(result.files_written, "file"),
                        FormatBytes(result.bytes_written));
  }
  return line;
}

Status RunService(const Arguments& arguments) {
  TableCall call = arguments.call;
  const bool destroys = call.operation == "restore" || call.operation == "rollback";
  const bool unconfirmed = destroys && !arguments.confirmed && call.step != ServiceStep::kDryRun;
  if (unconfirmed) call.step = ServiceStep::kDryRun;
  PARKA_ASSIGN(const auto result, Ask<ServiceResult>(arguments, call));
  if (arguments.json) {
    PARKA_TRY(PrintServiceJson(result, call.step == ServiceStep::kDryRun));
  } else {
    PrintService(result, call.step == ServiceStep::kDryRun, destroys);
  }
  if (!unconfirmed || result.items.empty()) return Status::OK();
  return Invalid("this deletes {} for good; pass --yes to go ahead",
                 Counted(result.files_deleted, "file"));
}

Status RunIndex(const Arguments& arguments) {
  if (arguments.call.index.empty()) return PrintIndexes(arguments);
  PARKA_ASSIGN(const auto result, Ask<ServiceResult>(arguments, arguments.call));
  if (arguments.json) return Printed(result);
  const char* done = arguments.call.operation == "create-index" ? "Built" : "Dropped";
  PrintLine(result.items.empty() ? "Nothing to drop"
                                 : fmt::format("{} {} in {:.2f} s", done,
                                               fmt::join(result.items, ", "), SecondsSinceStart()));
  return Status::OK();
}

Status RunSync(const Arguments& arguments) {
  if (arguments.call.operation == "sync-statements") {
    PARKA_ASSIGN(const auto statements, Ask<std::vector<std::string>>(arguments, arguments.call));
    if (arguments.json) return Printed(statements);
    for (const std::string& statement : statements) PrintLine(statement + ";");
    return Status::OK();
  }
  PARKA_ASSIGN(const auto changes, Ask<std::vector<CatalogChange>>(arguments, arguments.call));
  if (arguments.json) return Printed(changes);
  for (const auto& [name, action, detail] : changes) {
    PrintLine(Trim(fmt::format("{}: {} {}", name, action, detail)));
  }
  const char* verb = arguments.call.step == ServiceStep::kDryRun ? "Would make " : "Made ";
  PrintLine(changes.empty() ? "The catalog is up to date"
                            : verb + Counted(std::ssize(changes), "change"));
  return Status::OK();
}

Status RunUpgrade(const Arguments& arguments) {
  const bool dry_run = arguments.call.step == ServiceStep::kDryRun;
  const int version = arguments.call.version;
  PARKA_ASSIGN(const auto result, Ask<ServiceResult>(arguments, arguments.call));
  if (arguments.json) return PrintServiceJson(result, dry_run);
  if (result.items.empty()) {
    PrintLine(fmt::format("The table already has version {}", version));
  } else if (result.items[0] == result.items[1]) {
    PrintLine(fmt::format("{} an interrupted upgrade; the table has version {}",
                          dry_run ? "Would tidy up after" : "Tidied up after", version));
  } else if (dry_run) {
    PrintLine(fmt::format("Would upgrade from version {} to {}", result.items[0], version));
  } else {
    PrintLine(fmt::format("Upgraded from version {} to {} in {:.2f} s", result.items[0], version,
                          SecondsSinceStart()));
  }
  return Status::OK();
}

}  // namespace parka
