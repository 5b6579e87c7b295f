// The public API.

#include "sql/session/spark_settings.h"
#include "sql/statements/job_steps.h"
#include "sql/statements/statements.h"

namespace parka {
namespace {

void CheckTokenCount(const sql::StatementText& statement, int64_t most) {
  if (std::ssize(statement.text) <= most) return;
  sql::Lexer lexer(statement);
  for (int64_t count = 0; lexer.Next().is != sql::Token::Class::kEnd; ++count) {
    if (count < most) continue;
    sql::Fail(statement.at,
              "the statement has over {} words, values and symbols; read the values from a file, "
              "or pass a higher --memory",
              most);
  }
}

}  // namespace

std::vector<SqlStatement> SplitSql(std::string_view script) {
  std::vector<SqlStatement> statements;
  const auto whole = std::make_shared<const std::string>(script);
  for (const auto& [text, at, has_semicolon] : sql::SplitScript(script)) {
    statements.push_back({std::string(text), at.line, at.column, has_semicolon, whole});
  }
  return statements;
}

Result<SqlSession> SqlSession::Open(const std::string& warehouse, const Options& options) {
  SqlSession self;
  PARKA_TRY(Guarded([&] {
    try {
      self.session_ = std::make_shared<sql::Session>(
          warehouse == "." ? nullptr : sql::Must(OpenStorage(warehouse)), options);
      return Status::OK();
    } catch (const sql::Failure& failure) {
      return failure.status;
    }
  }));
  return self;
}

sql::Statement sql::ParseWithinLimit(const StatementText& text, Session& session) {
  CheckTokenCount(text, SizeLimitOf(session));
  return ParseStatement(text);
}

Result<SqlResult> sql::RunStatement(Session& session, const SqlStatement& statement,
                                    const JobRun& job) {
  sql::Execution run{session, {statement.line, statement.column}};
  const Status status = sql::Caught(run.at, [&] {
    const std::string text = sql::WithVariables({statement.text, run.at}, session.settings());
    const sql::Statement parsed = sql::ParseWithinLimit({text, run.at}, session);
    run.explains = parsed.explains;
    run.result.statement = parsed.explains ? "EXPLAIN" : parsed.verb;
    if (parsed.explains &&
        std::ranges::count(SplitList("SELECT, INSERT, UPDATE, DELETE, MERGE"), parsed.verb) == 0) {
      sql::Refuse(run.at, "EXPLAIN " + parsed.verb);
    }
    run.where = statement.where;
    if (!run.where.empty() && !std::holds_alternative<sql::Change>(parsed.body)) {
      sql::Refuse(run.at, parsed.verb + " with a filter");
    }
    session.Reset();
    session.script().NoteText(statement, text, job, session.settings());
    if (sql::MayCommit(parsed))
      run.step = session.script().StepOf(statement, text, job, session.settings());
    if (sql::SkipRepeat(parsed, run)) return;
    std::visit([&](const auto& body) { sql::Execute(body, run); }, parsed.body);
    sql::RecordStep(run);
  });
  session.script().NoteOutcome(statement, status.ok() || Is(status, ErrorKind::kSyncFailed));
  const Status synced = Is(status, ErrorKind::kSyncFailed) ? status : session.syncs().Run();
  session.syncs().Clear();
  if (!status.ok() && synced != status && !synced.ok()) session.Warn(synced.message());
  // The rows of a MERGE would otherwise stay in memory for as long as the session is idle.
  if (!status.ok() || run.result.write) std::ignore = sql::Caught(run.at, [&] { session.Reset(); });
  session.EndStatement();
  // Exit code 2 is for the command line.
  if (Is(status, ErrorKind::kUsage)) return Invalid("{}", status.message());
  PARKA_TRY(status);
  PARKA_TRY(sql::Located(synced, run.at));
  return std::move(run.result);
}

Result<SqlResult> SqlSession::Execute(const SqlStatement& statement, const JobRun& job) {
  return sql::RunStatement(*session_, statement, job);
}

Result<SqlResult> SqlSession::Run(std::string_view script, const JobRun& job) {
  SqlResult result;
  for (const SqlStatement& statement : SplitSql(script)) {
    PARKA_ASSIGN(result, Execute(statement, job));
  }
  return result;
}

}  // namespace parka
