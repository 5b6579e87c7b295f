#include <arrow/array/builder_primitive.h>
#include <parka/table.h>

#include <iostream>

// The test appends these from the manual.
arrow::Status Load(std::shared_ptr<arrow::RecordBatchReader> rows);
arrow::Status IngestOnce();
void Register();
arrow::Result<int64_t> CountSince(const std::string& uri, int64_t ts);

arrow::Status Run() {
  arrow::Int64Builder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues({1, 2}));
  ARROW_ASSIGN_OR_RAISE(auto ids, builder.Finish());
  const auto schema = arrow::schema({{"id", ids->type()}, {"ts", ids->type()}});
  const auto rows = arrow::RecordBatch::Make(schema, 2, {ids, ids});
  ARROW_RETURN_NOT_OK(Load(*arrow::RecordBatchReader::Make({rows})));
  ARROW_RETURN_NOT_OK(Load(*arrow::RecordBatchReader::Make({rows})));
  ARROW_ASSIGN_OR_RAISE(const int64_t count, CountSince("trips", 2));
  if (count != 1) return arrow::Status::Invalid("counted ", count, " rows");
  return IngestOnce();
}

int main() {
  Register();
  const arrow::Status status = Run();
  std::cout << (status.ok() ? "loaded twice, and ingested" : status.message()) << '\n';
}
