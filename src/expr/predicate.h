// A filter bound to a schema: it tests rows, and tells what statistics and indexes rule out.

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"
#include "parka/filter.h"
#include "types/column_bounds.h"

namespace parka {

/// Thread-safe.
class Predicate {
 public:
  /// The filter's own fault, or kInvalid for an unknown column or a value that does not fit its
  /// column.
  static Result<std::shared_ptr<const Predicate>> Bind(const parka::Filter& filter,
                                                       const arrow::Schema& schema);
  virtual ~Predicate() = default;

  /// The top-level columns that it reads, as the schema spells them.
  virtual const std::vector<std::string>& columns() const = 0;

  /// The rows for which it is true. `batch` holds at least columns(), in any order.
  virtual Result<BatchPtr> Filter(const BatchPtr& batch) const = 0;

  /// False only if no row within the bounds can pass.
  virtual bool MayMatch(const BoundsOf& bounds) const = 0;

  /// The few values, as ValueSet::Members gives them, of which every passing row has one at this
  /// dotted path. Empty if there is no such list.
  virtual std::optional<std::vector<std::string>> RequiredValues(const std::string& path) const = 0;
};
using PredicatePtr = std::shared_ptr<const Predicate>;

}  // namespace parka
