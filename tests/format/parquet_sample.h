// Random columns, and short ways into and out of Parquet.

#pragma once

#include <arrow/api.h>
#include <arrow/io/memory.h>
#include <fmt/ranges.h>
#include <parquet/arrow/writer.h>

#include <random>

#include "format/parquet/parquet_reader.h"
#include "support/check.h"

namespace parka::test {

// Some columns repeat a few values in runs, and some are nearly all null.
inline ArrayPtr RandomColumn(const arrow::Field& field, int64_t rows, std::mt19937_64& random) {
  const auto one_of = [&](std::vector<uint64_t> values) {
    return values[random() % values.size()];
  };
  const uint64_t distinct = one_of({1, 2, 5, 300, UINT64_MAX});
  const uint64_t run = one_of({1, 1, 7, 40});
  const uint64_t nulls = field.nullable() ? one_of({0, 0, 1, 50, 99, 100}) : 0;
  const arrow::Type::type id = field.type()->id();
  std::vector<std::string> values;
  while (std::ssize(values) < rows) {
    const uint64_t pick = random() % distinct;
    const auto mixed = static_cast<int64_t>(pick * 0x9e3779b97f4a7c15);
    std::string value = std::to_string(mixed >> (field.type()->byte_width() == 4 ? 32 : 0));
    if (arrow::is_binary_like(id))
      value = fmt::format(R"("{:é>{}}")", value.substr(0, pick % 9), pick % 45);
    if (id == arrow::Type::DECIMAL128) value = fmt::format(R"("{}.25")", mixed % 10'000);
    if (arrow::is_floating(id) && pick < 4) value = std::array{"NaN", "-0.0", "0.0", "-Inf"}[pick];
    values.insert(values.end(), 1 + (random() % run), random() % 100 < nulls ? "null" : value);
  }
  return ArrayOf(field.type(), fmt::format("[{}]", fmt::join(values, ",")))->Slice(0, rows);
}

class RandomNesting {
 public:
  explicit RandomNesting(int seed)
      : random_(seed), null_percent_(std::array{0, 10, 50, 95}[Below(4)]) {}

  int Below(int64_t end) { return static_cast<int>(random_() % end); }

  FieldPtr Field(const std::string& name, int depth) {
    const arrow::DataTypeVector leaves = {
        arrow::int32(),          arrow::int64(),
        arrow::float64(),        arrow::utf8(),
        arrow::decimal128(9, 1), Below(4) == 0 ? arrow::boolean() : arrow::float32()};
    TypePtr type = leaves[Below(std::ssize(leaves))];
    const int kind = depth == 3 ? 3 : Below(depth == 0 ? 3 : 5);
    if (kind == 0) type = arrow::list(Field("element", depth + 1));
    if (kind == 1) type = arrow::map(arrow::utf8(), Field("value", depth + 1));
    if (kind == 2) type = arrow::struct_({Field("a", depth + 1), Field("b", depth + 1)});
    return arrow::field(name, type, Below(4) != 0);
  }

  // A slice, so that no offset is 0.
  ArrayPtr Column(const arrow::Field& field, int rows) {
    return ArrayOf(field.type(), Items(rows + 3, [&] { return Value(field); }))->Slice(3);
  }

 private:
  static std::string Items(int count, const std::function<std::string()>& next) {
    std::vector<std::string> items(count);
    std::ranges::generate(items, next);
    return fmt::format("[{}]", fmt::join(items, ","));
  }

  std::string Value(const arrow::Field& field) {
    if (field.nullable() && Below(100) < null_percent_) return "null";
    const arrow::DataType& type = *field.type();
    const std::string number = std::to_string(Below(distinct_) - 2);
    switch (type.id()) {
      case arrow::Type::STRUCT: {
        int next = 0;
        return Items(2, [&] { return Value(*type.field(next++)); });
      }
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        return Items(Below(4), [&] { return Value(*type.field(0)); });
      case arrow::Type::BOOL:
        return Below(2) == 0 ? "true" : "false";
      case arrow::Type::STRING:
      case arrow::Type::DECIMAL128:
        return '"' + number + ".5\"";
      default:
        return number;
    }
  }

  std::mt19937_64 random_;
  const int null_percent_;
  const int distinct_ = Below(2) == 0 ? 5 : 1'000'000;
};

inline BufferPtr WrittenByArrow(const BatchPtr& rows,
                                parquet::WriterProperties::Builder properties) {
  const auto sink = Must(arrow::io::BufferOutputStream::Create());
  Must(parquet::arrow::WriteTable(*Must(arrow::Table::FromRecordBatches({rows})),
                                  arrow::default_memory_pool(), sink, 1 << 20, properties.build()));
  return Must(sink->Finish());
}

inline Result<BatchPtr> ReadByParka(const BufferPtr& file, const SchemaPtr& schema,
                                    const ParquetReader::ReadLimits& limits) {
  PARKA_ASSIGN(const auto reader,
               ParquetReader::Open(std::make_shared<arrow::io::BufferReader>(file), "the file"));
  PARKA_ASSIGN(const auto selection, reader->Select(schema));
  std::vector<BatchPtr> batches;
  PARKA_TRY(reader->Read(0, selection, limits, [&](const BatchPtr& batch) {
    batches.push_back(batch);
    return Status::OK();
  }));
  return ConcatRows(schema, batches);
}

inline void ExpectSameValues(const arrow::RecordBatch& found, const arrow::RecordBatch& expected) {
  Must(found.ValidateFull());
  const auto exactly = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  for (int i = 0; i < expected.num_columns(); ++i) {
    ASSERT_TRUE(found.column(i)->Equals(expected.column(i), exactly)) << expected.column_name(i);
  }
}

}  // namespace parka::test
