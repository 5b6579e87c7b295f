// What the rest of a run's script would do to tables and views, read without running it.

#pragma once

#include <map>
#include <set>

#include "sql/statements/statements.h"

namespace parka::sql {

/// A statement that changes a table or a permanent view.
struct TableUse {
  enum class Does : uint8_t {
    kWrite,
    kOverwrite,
    kEmpty,
    kCreate,
    kCreateIfAbsent,
    kReplace,
    kDrop
  };

  Does does = Does::kWrite;
  /// With the database that is in use there.
  Name name;
  bool is_of_hudi = true;
  /// It makes or drops a view, or a name for Parquet files that lie elsewhere.
  bool defines = false;
  /// It writes what a query gives.
  bool copies = false;
  /// As in JobStep.
  int64_t number = 0;

  bool commits() const {
    return is_of_hudi && does != Does::kDrop && does != Does::kCreateIfAbsent;
  }
  /// After it, the table holds only what the run has put there.
  bool resets() const { return commits() && does != Does::kWrite; }
};

/// The uses of one table from its start or creation until it is dropped or replaced.
struct TableLife {
  static constexpr int64_t kNoEnd = INT64_MAX;

  std::vector<TableUse> uses;
  /// The statement that ends it. A DROP is its last use, and an OR REPLACE the next life's first.
  int64_t end = kNoEnd;

  bool is_created() const;
  bool is_dropped() const { return !uses.empty() && uses.back().does == TableUse::Does::kDrop; }
};

struct ScriptTable {
  /// What has its name now.
  std::optional<TableEntry> entry;
  /// Otherwise, the LOCATION that the script gives it, whose commits outlast the name.
  std::optional<TableEntry> folder;
  /// Of either, if it is a Hudi table. The survey loads it.
  SnapshotPtr snapshot;
  std::vector<TableLife> lives{1};

  /// Of all its lives.
  std::vector<const TableUse*> uses() const;
  /// The script has made, dropped, overwritten or emptied it once that statement has run.
  bool IsResetBy(int64_t number) const;
  const Name& name() const { return (lives[0].uses.empty() ? lives[1] : lives[0]).uses[0].name; }
  /// It holds no rows of its own, so dropping and making it again loses nothing.
  bool is_definition() const;
};

struct ScriptTables {
  /// By location, so that two names of one folder give one table.
  std::map<std::string, ScriptTable> tables;
  /// The other statements that may read tables.
  std::set<int64_t> readers;
  /// Of the statements that copy, with their variables filled in.
  std::map<int64_t, std::string> texts;
};

/// The table that a statement changes. Null also where it says itself what a repeat is to do.
const Name* TableOfStep(const Statement& statement);

/// From `first`, the statement that `run` is about to execute. Throws, also for a later
/// statement that does not parse.
ScriptTables FollowScript(const Statement& first, const Execution& run);

}  // namespace parka::sql
