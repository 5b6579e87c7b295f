// The command line's grammar, and what it parses into.

#pragma once

#include <string>
#include <vector>

#include "cli/operations.h"
#include "parka/ingest.h"
#include "parka/options.h"

namespace parka {

/// A command line, parsed.
struct Arguments {
  std::string command;
  std::string table;
  /// The settings or the question that follow the table.
  std::vector<std::string> operands;
  Options options;
  bool json = false;

  /// Its operation is the command, unless a flag has chosen another.
  TableCall call;
  std::string schema;
  bool only_watermark = false;

  ReadOptions read;
  std::string format;
  std::string output;

  std::string warehouse = ".";
  std::optional<std::string> sql;
  std::string script;
  bool keep_going = false;

  bool confirmed = false;
  bool repair = false;
  std::string props;

  IngestOptions ingest;
  /// The flags that are Hudi Streamer's, with their values.
  std::vector<std::string> streamer;
  std::optional<std::string> position;
  SearchOptions search;
};

/// Fills `arguments`. Returns the exit code if there is nothing to run, having printed the help,
/// the version or what is wrong.
std::optional<int> ParseArguments(int argc, char** argv, Arguments& arguments);

}  // namespace parka
