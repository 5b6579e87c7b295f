#include "services/erased_rows.h"

#include <arrow/api.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/batches.h"
#include "expr/predicate.h"
#include "timeline/model.h"

namespace parka {
namespace {

Result<std::vector<int32_t>> RowsPassing(const Predicate& predicate,
                                         const arrow::RecordBatch& rows) {
  std::vector<int32_t> numbers(rows.num_rows());
  std::iota(numbers.begin(), numbers.end(), 0);
  arrow::FieldVector fields = {arrow::field("#row", arrow::int32())};
  arrow::ArrayVector columns = {ToArray(std::move(numbers))};
  for (const std::string& name : predicate.columns()) {
    const int column = rows.schema()->GetFieldIndex(name);
    fields.push_back(rows.schema()->field(column));
    columns.push_back(rows.column(column));
  }
  PARKA_ASSIGN(const BatchPtr passed, predicate.Filter(arrow::RecordBatch::Make(
                                          arrow::schema(fields), rows.num_rows(), columns)));
  const auto found = ValuesOf<int32_t>(*passed, 0);
  return std::vector(found.begin(), found.end());
}

bool HasWholeWord(std::string_view text, std::string_view word) {
  const auto joins = [&](size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (size_t at = 0; !word.empty() && (at = text.find(word, at)) != text.npos; ++at) {
    if ((at == 0 || !joins(at - 1)) && !joins(at + word.size())) return true;
  }
  return false;
}

bool HasMember(const Json& record, const std::string& name,
               const std::vector<std::string>& values) {
  std::vector<const Json*> open = {&record};
  while (!open.empty()) {
    const Json& node = *open.back();
    open.pop_back();
    for (auto item = node.begin(); item != node.end(); ++item) {
      if (item->is_structured()) {
        open.push_back(&*item);
      } else if (node.is_object() && EqualsIgnoreCase(item.key(), name)) {
        const std::string text = item->is_string() ? item->get<std::string>() : item->dump();
        if (std::ranges::count(values, text) > 0) return true;
      }
    }
  }
  return false;
}

bool RecordHolds(std::string_view text, const NamedValues& named) {
  const Json record = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  return std::ranges::all_of(named, [&](const auto& column) {
    if (record.is_object()) return HasMember(record, column.first, column.second);
    return std::ranges::any_of(column.second,
                               [&](const auto& value) { return HasWholeWord(text, value); });
  });
}

}  // namespace

ErasedRowsBinder RowsMatching(const Filter& where, const TableConfig& config) {
  return [where, keys = config.keys](const TableSchema& schema) -> Result<ErasedRows> {
    PARKA_ASSIGN(const PredicatePtr predicate, Predicate::Bind(where, *schema.stored_arrow));
    ErasedRows test{predicate->columns(), [predicate](const arrow::RecordBatch& rows) {
                      return RowsPassing(*predicate, rows);
                    }};
    if (test.columns.size() != 1) return test;
    const std::string& column = test.columns[0];
    const bool is_key_field =
        keys.key_fields.size() == 1 && EqualsIgnoreCase(keys.key_fields[0], column);
    if (!is_key_field && column != kMetaColumnNames[kRecordKey]) return test;
    for (const std::string& value : predicate->RequiredValues(column).value_or(test.keys)) {
      test.keys.push_back(value);
      if (is_key_field && keys.type == KeyGeneratorType::kComplex) {
        test.keys.push_back(fmt::format("{}:{}", keys.key_fields[0], value));
      }
    }
    return test;
  };
}

Result<NamedValues> ValuesNamedBy(const Filter& where, const TableSchema& schema) {
  PARKA_ASSIGN(const PredicatePtr predicate, Predicate::Bind(where, *schema.stored_arrow));
  NamedValues named;
  for (const std::string& column : predicate->columns()) {
    const TypePtr type = schema.stored_arrow->GetFieldByName(column)->type();
    const auto values = predicate->RequiredValues(column);
    // With a condition left out, records of other rows would match too.
    if (!values || IsMetaColumn(column) || type->id() == arrow::Type::DATE32) return NamedValues();
    named[column] = *values;
  }
  return named;
}

ErasedRowsBinder BadRecordsHolding(NamedValues values) {
  return [values = std::move(values)](const TableSchema& schema) -> Result<ErasedRows> {
    const std::vector<std::string> columns = {"record", "record_bytes"};
    for (const std::string& name : columns) {
      const FieldPtr field = schema.arrow->GetFieldByName(name);
      if (!field || !arrow::is_binary_like(field->type()->id())) {
        return Invalid("it is no error table, for it lacks the column {}", name);
      }
    }
    const auto find = [=](const arrow::RecordBatch& rows) -> Result<std::vector<int32_t>> {
      const auto text =
          std::static_pointer_cast<arrow::BinaryArray>(rows.GetColumnByName(columns[0]));
      const auto bytes =
          std::static_pointer_cast<arrow::BinaryArray>(rows.GetColumnByName(columns[1]));
      std::vector<int32_t> found;
      for (int32_t row = 0; row < rows.num_rows(); ++row) {
        if (RecordHolds((text->IsValid(row) ? text : bytes)->GetView(row), values)) {
          found.push_back(row);
        }
      }
      return found;
    };
    return ErasedRows{columns, find};
  };
}

}  // namespace parka
