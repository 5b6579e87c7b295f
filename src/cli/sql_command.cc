#include <unistd.h>

#include <fstream>
#include <iostream>
#include <sstream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/line_editor.h"
#include "cli/row_output.h"
#include "parka/sql.h"

namespace parka {
namespace {

// Only rows go to stdout, so that a script's output can be piped.
Status RunStatement(SqlSession& session, const SqlStatement& statement,
                    const Arguments& arguments) {
  const double began = SecondsSinceStart();
  PARKA_ASSIGN(const SqlResult result, session.Execute(statement, arguments.call.job));
  JsonLine line = {{"statement", result.statement}, {"line", statement.line}};
  if (result.rows) {
    PARKA_ASSIGN(const int64_t count, WriteRows(*result.rows, arguments.format, arguments.output,
                                                arguments.call.input.exact_text));
    line["rows"] = count;
    if (!arguments.json && !arguments.output.empty()) {
      PrintLine(fmt::format("Wrote {} to {}", Counted(count, "row"), arguments.output), stderr);
    }
  }
  if (arguments.json) {
    if (result.write) line.update(WriteJson(result.operation, JsonOf(*result.write)));
    line["seconds"] = SecondsSinceStart() - began;
    PrintJson(line, stderr);
  } else if (result.write && !result.write->repeat_of.empty()) {
    PrintLine(fmt::format("Left out the {} on line {}: an earlier try of this run got past it ({})",
                          result.statement, statement.line, result.write->repeat_of),
              stderr);
  } else if (result.write) {
    PrintLine(DescribeWrite(*result.write, SecondsSinceStart() - began), stderr);
  }
  return Status::OK();
}

Status RunScript(SqlSession& session, std::string_view script, const Arguments& arguments) {
  int64_t failures = 0;
  int64_t unsynced = 0;
  for (const SqlStatement& statement : SplitSql(script)) {
    if (arguments.options.stop.IsStopRequested()) return Cancelled("interrupted");
    const Status status = RunStatement(session, statement, arguments);
    if (status.ok()) continue;
    if (!arguments.keep_going || Is(status, ErrorKind::kOutcomeUnknown) ||
        Is(status, ErrorKind::kInternal))
      return status;
    ++(Is(status, ErrorKind::kSyncFailed) ? unsynced : failures);
    PrintLine("parka: " + status.message(), stderr);
  }
  if (failures == 0 && unsynced > 0) {
    return SyncFailed("every statement ran, but {} not synced",
                      Counted(unsynced, "statement") + (unsynced == 1 ? " was" : " were"));
  }
  return failures == 0 ? Status::OK() : Invalid("{} failed", Counted(failures, "statement"));
}

Status RunShell(SqlSession& session, const Arguments& arguments) {
  const char* home = std::getenv("HOME");
  const LineEditor editor(home == nullptr ? "" : JoinPath(home, ".parka_history"));
  PrintLine("End each statement with a semicolon. Leave with exit or Ctrl-D.", stderr);
  std::string entry;
  while (const auto line = editor.Read(entry.empty() ? "parka> " : "    -> ")) {
    entry += (entry.empty() ? "" : "\n") + *line;
    const std::vector<SqlStatement> statements = SplitSql(entry);
    const std::string first = statements.size() == 1 ? ToLower(statements[0].text) : "";
    if (first == "exit" || first == "quit") break;
    if (!statements.empty() && !statements.back().has_semicolon) continue;
    if (!statements.empty()) editor.Remember(entry);
    const Status status = RunScript(session, std::exchange(entry, ""), arguments);
    if (arguments.options.stop.IsStopRequested()) return status;
    if (!status.ok()) PrintLine("parka: " + status.message(), stderr);
  }
  return Status::OK();
}

}  // namespace

Status RunSql(const Arguments& arguments) {
  PARKA_ASSIGN(SqlSession session, SqlSession::Open(arguments.warehouse, arguments.options));
  if (arguments.sql) return RunScript(session, *arguments.sql, arguments);
  const bool has_file = !arguments.script.empty() && arguments.script != "-";
  if (!has_file && isatty(STDIN_FILENO) != 0) return RunShell(session, arguments);
  std::ifstream file(arguments.script);
  if (has_file && file.peek() == EOF && !file.eof())
    return NotFound("cannot read {}", arguments.script);
  std::ostringstream script;
  script << (has_file ? file.rdbuf() : std::cin.rdbuf());
  return RunScript(session, script.str(), arguments);
}

}  // namespace parka
