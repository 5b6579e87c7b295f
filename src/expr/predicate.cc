#include "expr/predicate.h"

#include <arrow/api.h>
#include <arrow/compute/api_vector.h>

#include <algorithm>
#include <utility>

#include "expr/value_set.h"
#include "types/field_path.h"

namespace parka {
namespace {

/// A condition with every NOT pushed into its tests. Unknown can then never become true, so it
/// counts as false and two truth values are enough. A kAll of nothing is true, a kAny false.
struct RowTest {
  enum class Kind { kAll, kAny, kIsNull, kInSet, kCompareColumns };

  Kind kind = Kind::kAny;
  std::vector<RowTest> children;
  std::vector<FieldPath> fields;
  ValueSetPtr set;
  Condition::Kind relation = Condition::Kind::kIn;
  bool negated = false;  ///< For kIsNull and kCompareColumns.
};

class ConditionBinder {
 public:
  /// Adds the top-level columns that it meets to `columns`.
  ConditionBinder(const arrow::Schema& schema, std::vector<std::string>& columns)
      : schema_(schema), columns_(columns) {}

  Result<RowTest> Bind(const Condition& condition, bool negated) {
    const auto& operands = condition.operands;
    switch (condition.kind) {
      case Kind::kNot:
        return Bind(condition.children[0].condition(), !negated);
      case Kind::kAnd:
      case Kind::kOr: {
        RowTest list = AllOrAny((condition.kind == Kind::kAnd) != negated);
        for (const Filter& child : condition.children) {
          PARKA_ASSIGN(list.children.emplace_back(), Bind(child.condition(), negated));
        }
        return list;
      }
      case Kind::kLiteral:
        return AllOrAny(OperandText(operands[0]) == (negated ? "false" : "true"));
      case Kind::kIsNull: {
        PARKA_ASSIGN(const FieldPath field, Resolve(operands[0]));
        return RowTest{.kind = RowTest::Kind::kIsNull, .fields = {field}, .negated = negated};
      }
      case Kind::kLike: {
        PARKA_ASSIGN(const FieldPath field, Resolve(operands[0]));
        std::optional<char> escape;
        if (operands.size() > 2) escape = OperandText(operands[2])[0];
        PARKA_ASSIGN(const ValueSetPtr set,
                     ValueSet::Like(field, OperandText(operands[1]), escape, negated));
        return RowTest{.kind = RowTest::Kind::kInSet, .fields = {field}, .set = set};
      }
      default:
        if (operands.size() == 2 && !Holds<Operand::Path>(operands[0])) {
          return BindComparison(operands[1], Mirrored(condition.kind), {operands.data(), 1},
                                negated);
        }
        return BindComparison(operands[0], condition.kind, std::span(operands).subspan(1), negated);
    }
  }

 private:
  using Kind = Condition::Kind;

  static RowTest AllOrAny(bool all) { return {all ? RowTest::Kind::kAll : RowTest::Kind::kAny}; }

  static Kind Mirrored(Kind relation) {
    if (relation == Kind::kIn) return relation;
    return relation == Kind::kLess ? Kind::kGreater : Kind::kLess;
  }

  Result<FieldPath> Resolve(const Operand& operand) {
    const auto* path = std::get_if<Operand::Path>(&operand.value);
    if (path == nullptr) {
      return Usage("predicate: expected a column in place of the value {:.100}",
                   OperandText(operand));
    }
    PARKA_ASSIGN(FieldPath field, ResolveField(schema_, path->names));
    if (std::ranges::count(columns_, field.column) == 0) columns_.push_back(field.column);
    return field;
  }

  Result<RowTest> BindColumns(const FieldPath& left, Kind relation, const Operand& other,
                              bool negated) {
    const auto right = Resolve(other);
    if (!right.ok()) {
      return Invalid("{} (text goes in single quotes)", right.status().message());
    }
    if (!AreComparable(*left.type, *right->type)) {
      return Invalid("column {} is {} and cannot be compared with column {}, which is {}",
                     left.dotted, left.type->ToString(), right->dotted, right->type->ToString());
    }
    return RowTest{.kind = RowTest::Kind::kCompareColumns,
                   .fields = {left, *right},
                   .relation = relation,
                   .negated = negated};
  }

  /// True if `column` is in `relation` to any of `others`.
  Result<RowTest> BindComparison(const Operand& column, Kind relation,
                                 std::span<const Operand> others, bool negated) {
    PARKA_ASSIGN(const FieldPath field, Resolve(column));
    RowTest list = AllOrAny(negated);
    std::vector<Operand> literals;
    for (const Operand& other : others) {
      if (Holds<std::monostate>(other)) {
        list.children.push_back(AllOrAny(false));
      } else if (Holds<Operand::Path>(other)) {
        PARKA_ASSIGN(list.children.emplace_back(), BindColumns(field, relation, other, negated));
      } else {
        literals.push_back(other);
      }
    }
    if (!literals.empty()) {
      PARKA_ASSIGN(const ValueSetPtr set, ValueSet::Compare(field, relation, literals, negated));
      list.children.push_back({.kind = RowTest::Kind::kInSet, .fields = {field}, .set = set});
    }
    if (list.children.size() == 1) return std::move(list.children[0]);
    return list;
  }

  const arrow::Schema& schema_;
  std::vector<std::string>& columns_;
};

// Vectorised, which takes knowing that the two do not overlap.
void Combine(bool both, const uint8_t* __restrict next, uint8_t* __restrict flags, size_t count) {
  const uint8_t either = both ? 0 : 1;
  for (size_t i = 0; i < count; ++i) {
    flags[i] = (flags[i] & next[i]) | ((flags[i] | next[i]) & either);
  }
}

class BoundPredicate final : public Predicate {
 public:
  Status Init(const Condition& condition, const arrow::Schema& schema) {
    return ConditionBinder(schema, columns_).Bind(condition, /*negated=*/false).Value(&root_);
  }

  const std::vector<std::string>& columns() const override { return columns_; }

  Result<BatchPtr> Filter(const BatchPtr& batch) const override {
    std::vector<uint8_t> flags(batch->num_rows());
    PARKA_TRY(Evaluate(root_, *batch, flags));
    const int64_t passed = std::ranges::count(flags, 1);
    if (passed == batch->num_rows()) return batch;
    if (passed == 0 || batch->num_columns() == 0) return batch->Slice(0, passed);
    arrow::BooleanBuilder builder;
    PARKA_TRY(builder.AppendValues(flags.data(), batch->num_rows()));
    PARKA_ASSIGN(const ArrayPtr mask, builder.Finish());
    // The selection kernels are part of Arrow's core library.
    PARKA_ASSIGN(const arrow::Datum rows, arrow::compute::Filter(batch, mask));
    return rows.record_batch();
  }

  bool MayMatch(const BoundsOf& bounds) const override { return MayPass(root_, bounds); }

  std::optional<std::vector<std::string>> RequiredValues(const std::string& path) const override {
    return ValuesToPass(root_, path);
  }

 private:
  static std::optional<std::vector<std::string>> ValuesToPass(const RowTest& test,
                                                              const std::string& path) {
    if (test.set) return test.fields[0].dotted == path ? test.set->Members() : std::nullopt;
    std::vector<std::string> any;
    for (const RowTest& child : test.children) {
      auto values = ValuesToPass(child, path);
      // One child's list serves a conjunction, and a disjunction needs that of each.
      if (values.has_value() == (test.kind == RowTest::Kind::kAll)) return values;
      if (values) any.insert(any.end(), values->begin(), values->end());
    }
    return test.kind == RowTest::Kind::kAny ? std::optional(std::move(any)) : std::nullopt;
  }

  static bool MayPass(const RowTest& test, const BoundsOf& bounds_of) {
    const auto may_pass = [&](const RowTest& child) { return MayPass(child, bounds_of); };
    if (test.kind == RowTest::Kind::kAll) return std::ranges::all_of(test.children, may_pass);
    if (test.kind == RowTest::Kind::kAny) return std::ranges::any_of(test.children, may_pass);
    return std::ranges::all_of(test.fields, [&](const FieldPath& field) {
      const ColumnBounds bounds = bounds_of(field.dotted);
      if (test.kind == RowTest::Kind::kIsNull && !test.negated) return bounds.may_have_nulls;
      return bounds.may_have_values && (!test.set || test.set->Overlaps(bounds));
    });
  }

  Status EvaluateList(const RowTest& test, const arrow::RecordBatch& batch,
                      std::span<uint8_t> flags) const {
    const uint8_t all = test.kind == RowTest::Kind::kAll ? 1 : 0;
    std::ranges::fill(flags, all);
    std::vector<uint8_t> next(flags.size());
    for (const RowTest& child : test.children) {
      if (std::ranges::find(flags, all) == flags.end()) break;
      PARKA_TRY(Evaluate(child, batch, next));
      Combine(all != 0, next.data(), flags.data(), flags.size());
    }
    return Status::OK();
  }

  Status Evaluate(const RowTest& test, const arrow::RecordBatch& batch,
                  std::span<uint8_t> flags) const {
    if (test.fields.empty()) return EvaluateList(test, batch, flags);
    arrow::ArrayVector inputs;
    for (const FieldPath& field : test.fields) {
      PARKA_ASSIGN(inputs.emplace_back(), FieldValues(field, batch.GetColumnByName(field.column)));
    }
    uint8_t for_nulls = 0;
    if (test.kind == RowTest::Kind::kInSet) {
      test.set->Test(*inputs[0], flags);
    } else if (test.kind == RowTest::Kind::kCompareColumns) {
      CompareRows(*inputs[0], test.relation, *inputs[1], test.negated, flags);
    } else {
      for_nulls = test.negated ? 0 : 1;
      std::ranges::fill(flags, 1 - for_nulls);
    }
    for (const ArrayPtr& values : inputs) {
      if (values->null_count() == 0) continue;
      for (int64_t row = 0; row < values->length(); ++row) {
        if (values->IsNull(row)) flags[row] = for_nulls;
      }
    }
    return Status::OK();
  }

  std::vector<std::string> columns_;
  RowTest root_;
};

}  // namespace

Result<PredicatePtr> Predicate::Bind(const parka::Filter& filter, const arrow::Schema& schema) {
  PARKA_TRY(filter.status());
  auto bound = std::make_shared<BoundPredicate>();
  PARKA_TRY(bound->Init(filter.condition(), schema));
  return bound;
}

}  // namespace parka
