// Knowing Debezium's stand-in for a value again, and keeping transformers from computing with it.

#include "ingest/changes/missing_values.h"

namespace parka {
namespace {

bool IsUnsentText(std::string_view text) {
  // Bytes in an event without a schema, and an hstore.
  return text == kUnsentValue || text == "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==" ||
         text == R"({"__debezium_unavailable_value":"__debezium_unavailable_value"})";
}

// Numbers stand in with one item for each of the text's bytes.
RowTest UnsentListTest(const std::shared_ptr<arrow::ListArray>& lists) {
  const ArrayPtr items = lists->values();
  const arrow::Type::type id = items->type_id();
  if (arrow::is_binary_like(id)) {
    return [lists, texts = std::static_pointer_cast<arrow::BinaryArray>(items)](int64_t row) {
      if (lists->IsNull(row) || lists->value_length(row) != 1) return false;
      const std::string_view text = texts->GetView(lists->value_offset(row));
      return IsUnsentText(text) || text == "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
    };
  }
  if (!arrow::is_numeric(id) && !arrow::is_temporal(id) && !arrow::is_decimal(id)) return nullptr;
  const TypePtr ticks = items->type()->bit_width() == 32 ? arrow::int32() : arrow::int64();
  const CellWriter write =
      TextCellWriter(arrow::is_temporal(id) ? items->View(ticks).ValueOr(items) : items);
  return [lists, write](int64_t row) {
    if (lists->IsNull(row) || std::cmp_not_equal(lists->value_length(row), kUnsentValue.size()))
      return false;
    return std::ranges::all_of(kUnsentValue, [&, at = lists->value_offset(row)](char c) mutable {
      const std::string text = lists->values()->IsValid(at) ? TextOf(write, at) : "";
      ++at;
      return ParseAs<double>(text) == c;
    });
  };
}

Result<BatchPtr> TransformRow(const BatchPtr& row,
                              const std::function<Result<RowStream>(RowStream)>& transform) {
  PARKA_ASSIGN(const RowStream given, arrow::RecordBatchReader::Make({row}));
  PARKA_ASSIGN(const RowStream result, transform(given));
  if (!result) return nullptr;
  PARKA_ASSIGN(const auto batches, result->ToRecordBatches());
  return ConcatRows(result->schema(), batches);
}

// Whether the column's value is only passed on or dropped: with null in its place, nothing else
// comes out otherwise.
Result<bool> IsOnlyPassedOn(const BatchPtr& row, int column,
                            const std::function<Result<RowStream>(RowStream)>& transform) {
  const FieldPtr field = row->schema()->field(column);
  PARKA_ASSIGN(const ArrayPtr null, arrow::MakeArrayOfNull(field->type(), 1));
  PARKA_ASSIGN(const BatchPtr blank, row->SetColumn(column, field, null));
  PARKA_ASSIGN(const BatchPtr with, TransformRow(row, transform));
  const Result<BatchPtr> without = TransformRow(blank, transform);
  if (Is(without.status(), ErrorKind::kCancelled)) return without.status();
  if (!without.ok() || !with || !*without) return without.ok() && with == *without;
  if (with->num_rows() != (*without)->num_rows()) return false;
  // A clock differs from one run to the next.
  PARKA_ASSIGN(const BatchPtr again, TransformRow(row, transform));
  for (const std::string& name : with->schema()->field_names()) {
    const ArrayPtr values = with->GetColumnByName(name);
    const auto is_same_in = [&](const BatchPtr& other) {
      const ArrayPtr others = other ? other->GetColumnByName(name) : nullptr;
      return others && values->Equals(others, arrow::EqualOptions().nans_equal(true));
    };
    const RowTest is_unsent = UnsentTest(values);
    const bool is_passed = is_unsent && is_unsent(0);
    if (!is_passed && !is_same_in(*without) && is_same_in(again)) return false;
  }
  return true;
}

}  // namespace

RowTest UnsentTest(const ArrayPtr& values) {
  if (arrow::is_binary_like(values->type_id())) {
    return [texts = std::static_pointer_cast<arrow::BinaryArray>(values)](int64_t row) {
      return IsUnsentText(texts->GetView(row)) && texts->IsValid(row);
    };
  }
  if (values->type_id() == arrow::Type::LIST)
    return UnsentListTest(std::static_pointer_cast<arrow::ListArray>(values));
  if (values->type_id() == arrow::Type::STRUCT) {
    // A map, in an event without a schema.
    const auto& fields = static_cast<const arrow::StructArray&>(*values);
    const ArrayPtr inner = fields.GetFieldByName(std::string(kUnsentValue));
    return inner ? UnsentTest(inner) : nullptr;
  }
  if (values->type_id() != arrow::Type::MAP) return nullptr;
  const auto maps = std::static_pointer_cast<arrow::MapArray>(values);
  return [maps, keys = UnsentTest(maps->keys())](int64_t row) {
    return keys && maps->IsValid(row) && maps->value_length(row) == 1 &&
           keys(maps->value_offset(row));
  };
}

Result<RowStream> GuardMissingValues(const RowStream& rows, Round& round,
                                     const std::function<Result<RowStream>(RowStream)>& transform) {
  const auto sound = round.NewBuffer(rows->schema());
  RowSieve sieve(round);
  std::map<int, bool> is_safe;
  PARKA_TRY(VisitRows(*rows, [&](const BatchPtr& batch) {
    std::vector<std::optional<std::string>> faults(batch->num_rows());
    for (int column = 0; column < batch->num_columns(); ++column) {
      const RowTest is_unsent = UnsentTest(batch->column(column));
      for (const int32_t row : PositionsWhere(is_unsent ? batch->num_rows() : 0, is_unsent)) {
        if (!is_safe.contains(column)) {
          PARKA_ASSIGN(is_safe[column], IsOnlyPassedOn(batch->Slice(row, 1), column, transform));
        }
        if (is_safe[column]) break;
        faults[row] = fmt::format(
            "column {}: the event lacks this value, which a transformer computes with; set the "
            "source table's REPLICA IDENTITY to FULL",
            batch->column_name(column));
      }
    }
    return sound->Add(sieve.Sift(batch, [&](int64_t row) { return faults[row]; }));
  }));
  return sound->Drain();
}

}  // namespace parka
