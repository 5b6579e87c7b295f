// Chooses the schema that a write leaves, and what its rows must be checked for.

#pragma once

#include "merge/table_state.h"
#include "types/evolution.h"

namespace parka {

struct WriteRequest;

/// What rows show that can be judged only once all have been seen.
struct RowFindings {
  /// The untyped columns that hold a value.
  std::set<std::string> filled;
  /// Ordering columns of text, each with its TextSamples.
  std::set<std::pair<std::string, std::string>> orderings;
};

/// What Arrow's types cannot say of rows that have the chosen ones. Columns go by dotted paths.
struct RowChecks {
  std::vector<std::string> text_orderings;
  std::map<std::string, std::set<std::string, std::less<>>> enums;
  /// Why a column was not widened.
  StringMap advice;
  /// The untyped columns for which the input has strings.
  std::set<std::string> untyped;

  auto Fields() { return std::tie(text_orderings, enums, advice, untyped); }
  /// Checks converted rows, or adds any advice to the RowError of converting them.
  Status Check(const Result<BatchPtr>& rows) const;
  Result<RowFindings> Survey(const arrow::RecordBatch& rows) const;
};

/// A column changes its type only if its stored values, keys and
/// order stay as they are; otherwise the input's values must fit it one by one.
class SchemaChoice {
 public:
  static Result<std::unique_ptr<SchemaChoice>> Make(const TableState& target,
                                                    const Snapshot& snapshot,
                                                    const TableSchemaPtr& table, SchemaPtr input,
                                                    const WriteRequest& request);

  const Evolution& evolution() const { return evolution_; }
  /// False if the choice rests on stored values, and `now` may hold others.
  bool HoldsFor(const Snapshot& now) const;

  const RowChecks& checks() const { return checks_; }
  /// Once every row is checked: a column of strings that held no value gives no type, and text that
  /// orders rows must sort by its meaning, also beside the stored values.
  Status Finish(const RowFindings& found, const TableState& target, const Snapshot& snapshot);

 private:
  Status Evolve();
  Result<std::string> Obstacle(const Promotion& promotion, const TableState& target,
                               const Snapshot& snapshot);
  Status CheckKeyTypes(const KeySpec& keys) const;
  Status PlanChecks(const TableState& target, const Snapshot& snapshot);

  TableSchemaPtr table_;
  SchemaPtr input_;
  bool evolve_ = false;
  bool keeps_rows_ = true;
  EvolutionLimits limits_;
  Evolution evolution_;
  RowChecks checks_;
  /// The writes whose values were read.
  std::optional<std::vector<std::string>> writes_read_;
};

/// The columns of `schema` whose types the user chose, where others were inferred from values.
std::vector<std::string> DeclaredColumns(const TableState& target, const TableSchema& schema);

}  // namespace parka
