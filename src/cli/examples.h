// The examples in each command's help.

#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>

namespace parka {

/// Ends each command's help with its examples. The tests run them, in a folder with `examples/`.
inline void AddExamples(CLI::App& app) {
  const std::map<std::string, std::vector<std::string>> examples = {
      {"create", {"rides --like examples/trips.csv --key id --order-by ts --type mor"}},
      {"upsert",
       {"trips examples/trips.csv --key id --order-by ts --partition-by city",
        "trips examples/changes.csv"}},
      {"insert", {"events examples/trips.csv --partition-by city"}},
      {"bulk-insert", {"rides examples/trips.csv --key id --order-by ts --memory 2G"}},
      {"delete", {"trips examples/changes.csv"}},
      {"overwrite", {"trips examples/trips.csv", "trips examples/changes.csv --dynamic"}},
      {"drop-partition", {"trips faro porto"}},
      {"read",
       {"trips --columns id,fare --where \"city = 'faro' and fare > 10\"",
        "trips --since 2026-03-01 -o changed.parquet"}},
      {"info", {"trips --json"}},
      {"timeline", {"trips --archived"}},
      {"show", {"trips latest", "trips 20260301120000000 --json"}},
      {"job", {"trips", "trips nightly --watermark"}},
      {"files", {"trips --json"}},
      {"verify", {"trips"}},
      {"report", {"trips -o health.html"}},
      {"sql", {"-e \"SELECT city, sum(fare) FROM trips GROUP BY city\""}},
      {"ingest",
       {"articles --source examples/handbook --format documents --per-chunk",
        "copies --source trips --key id --sql \"SELECT id, fare FROM <SRC>\""}},
      {"checkpoint", {"articles", "articles --set 0"}},
      {"slot", {"--source \"$DATABASE_URL\""}},
      {"search", {"notes \"how do I claim expenses?\" --limit 3"}},
      {"adopt", {"trips --props examples/job.properties --dry-run"}},
      {"config", {"trips", "trips hoodie.clean.commits.retained=100"}},
      {"compact", {"trips --dry-run"}},
      {"cluster", {"trips --sort-by ts,fare --layout z-order"}},
      {"clean", {"trips -c hoodie.clean.commits.retained=2"}},
      {"archive", {"trips --dry-run"}},
      {"index", {"trips --add record_index", "trips --add by_rider --on rider"}},
      {"sync", {"trips --ddl --catalog glue --database lake"}},
      {"savepoint", {"trips 20260301120000000"}},
      {"restore", {"trips 20260301120000000 --yes"}},
      {"rollback", {"trips 20260301120000000 --yes"}},
      {"revert", {"trips --to 20260301120000000 --yes"}},
      {"erase", {"trips --where \"rider = 'gus'\" --dry-run", "trips --where \"id = 3\" --yes"}},
      {"upgrade", {"trips --to 9"}},
      {"completion", {"bash > parka.bash && source parka.bash"}},
  };
  for (const auto& [name, lines] : examples) {
    CLI::App& command = *app.get_subcommand(name);
    std::string footer = command.get_footer().empty() ? "" : command.get_footer() + "\n\n";
    footer += lines.size() == 1 ? "Example:" : "Examples:";
    for (const std::string& line : lines)
      footer.append("\n  parka ").append(name + " ").append(line);
    command.footer(footer);
    // A command that is wrapped cannot be copied.
    command.get_formatter()->enable_footer_formatting(false);
  }
}

}  // namespace parka
