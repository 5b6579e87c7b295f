// Functions that DuckDB calls for each row, for what Spark computes and DuckDB's own cannot.

#pragma once

#include <arrow/util/cancel.h>

#include <optional>
#include <span>
#include <vector>

#include "sql/engine/duckdb_api.h"
#include "types/spark_values.h"

namespace parka::sql {

/// What a function may know of the session. It changes only between queries.
struct FunctionContext {
  std::string time_zone = "UTC";
  arrow::StopToken stop;
};

using spark::FailQuery, spark::Remembered, spark::TrimControls;

template <typename T>
T OrFailQuery(Result<T> result) {
  if (!result.ok()) FailQuery("{}", result.status().message());
  return result.MoveValueUnsafe();
}

/// One row's arguments, none of which is null, and the place for its result. Dates are days, and
/// timestamps microseconds.
class RowCall {
 public:
  RowCall(const FunctionContext& context, Handle input, Handle output);

  const FunctionContext& context() const { return context_; }

  /// Also for binary.
  std::string_view Text(size_t index) const;
  int32_t Int(size_t index) const { return At<int32_t>(index); }
  int64_t Long(size_t index) const { return At<int64_t>(index); }
  template <typename T>
  const T& At(size_t index) const {
    return static_cast<const T*>(inputs_[index].values)[row_];
  }

  template <typename T>
    requires std::is_arithmetic_v<T>
  void Give(T value) {
    static_cast<T*>(results_)[row_] = value;
  }
  void Give(std::string_view text);
  void Give(const std::vector<std::string>& texts);
  void GiveNull();
  template <typename T>
  void Give(const std::optional<T>& value) {
    value ? Give(*value) : GiveNull();
  }

  /// For a conversion of argument 0, whose last argument names the type. Text that did not convert
  /// is an error, or null if that name is empty.
  template <typename T>
  void GiveConverted(const std::optional<T>& value) {
    if (const std::string_view type = Text(inputs_.size() - 1); !value && !type.empty())
      FailQuery("cannot cast '{:.200}' to {}", Text(0), type);
    Give(value);
  }

  /// Calls `run` for each row without a null argument, and gives null for the others.
  void ForEachRow(void (*run)(RowCall&));

 private:
  struct Input {
    const void* values;
    const uint64_t* validity;
  };

  const FunctionContext& context_;
  std::vector<Input> inputs_;
  Handle output_;
  void* results_;
  uint64_t rows_;
  uint64_t row_ = 0;
};

struct ScalarFunction {
  /// Without the prefix "parka_".
  const char* name;
  /// A letter for each type: b boolean, i int, l bigint, f float, d double, s string, x binary,
  /// D date, T timestamp, L zoneless timestamp, and as a result S, an array of strings.
  std::string_view parameters;
  char result;
  void (*run)(RowCall& call);
};

std::span<const ScalarFunction> NumberFunctions();
std::span<const ScalarFunction> MathFunctions();
std::span<const ScalarFunction> StringFunctions();
std::span<const ScalarFunction> UrlFunctions();
std::span<const ScalarFunction> TimeFunctions();
std::span<const ScalarFunction> JsonFunctions();
std::span<const ScalarFunction> HashFunctions();
std::span<const ScalarFunction> AesFunctions();

/// Adds them all. `context` must outlive the database.
Status RegisterScalarFunctions(Handle connection, const FunctionContext& context);

}  // namespace parka::sql
