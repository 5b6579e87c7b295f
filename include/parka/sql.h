// Hudi's Spark SQL.

#pragma once

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "parka/error.h"
#include "parka/options.h"
#include "parka/results.h"

namespace parka {

namespace sql {
class Session;
}

/// One statement of a script, and where it starts. Errors count lines and columns from there.
struct SqlStatement {
  std::string text;
  int line = 1;
  int column = 1;
  bool has_semicolon = false;
  /// The script that it is from, whose statements share a job's run. Null if it stands alone.
  std::shared_ptr<const std::string> script;
  /// An UPDATE or DELETE changes only rows that this keeps. Other statements refuse it.
  Filter where;
};

/// Splits at the semicolons outside quotes and comments.
std::vector<SqlStatement> SplitSql(std::string_view script);

struct SqlResult {
  /// The statement's leading keywords, such as "INSERT" or "CREATE TABLE".
  std::string statement;
  /// Null if it gives none. They stream, and end with an error once another statement has run.
  std::shared_ptr<arrow::RecordBatchReader> rows;
  /// For a statement that writes rows: "insert", "upsert" and so on, and what that did.
  std::string operation;
  std::optional<WriteResult> write;
};

/// Runs Hudi's Spark SQL, keeping SET values and temporary views. Not thread-safe.
class SqlSession {
 public:
  /// `warehouse` holds the tables without a LOCATION, and remembers all tables by name. The
  /// options' settings act as if SET. With the options' catalog, names are that catalog's, and
  /// the warehouse "." stands for each database's own location, if it has one.
  static arrow::Result<SqlSession> Open(const std::string& warehouse, const Options& options = {});

  /// A job, here or through `SET parka.job.name`, makes the script one run. A repeat leaves out the
  /// statements that have committed, and the watermark goes with the last that writes rows.
  arrow::Result<SqlResult> Execute(const SqlStatement& statement, const JobRun& job = {});
  /// Runs a script up to its first error, and returns the last statement's result.
  arrow::Result<SqlResult> Run(std::string_view script, const JobRun& job = {});

 private:
  std::shared_ptr<sql::Session> session_;
};

}  // namespace parka
