#include "write/base_file_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <fmt/ranges.h>

#include "types/avro_types.h"

namespace parka {
namespace {

// As in "embedding:VECTOR(2),codes:VECTOR(2, INT8)".
std::string VectorColumnsOf(const arrow::Schema& schema) {
  std::vector<std::string> columns;
  for (const FieldPtr& field : schema.fields()) {
    if (field->type()->id() != arrow::Type::FIXED_SIZE_LIST) continue;
    std::string type = field->metadata()->Get(kHudiTypeKey).ValueOr("");
    if (const size_t at = type.find(", FLOAT"); at != std::string::npos) type.erase(at, 7);
    columns.push_back(field->name() + ":" + type);
  }
  return fmt::format("{}", fmt::join(columns, ","));
}

}  // namespace

Result<std::unique_ptr<BaseFileWriter>> BaseFileWriter::Create(const WriteContext& context,
                                                               std::string partition,
                                                               DataFileName name,
                                                               int64_t expected_rows) {
  PARKA_ASSIGN(auto out, context.create(JoinPath(partition, name.ToString())));
  return std::make_unique<BaseFileWriter>(context, std::move(partition), std::move(name),
                                          expected_rows, std::move(out));
}

BaseFileWriter::BaseFileWriter(const WriteContext& context, std::string partition,
                               DataFileName name, int64_t expected_rows,
                               std::shared_ptr<arrow::io::OutputStream> out)
    : context_(context),
      partition_(std::move(partition)),
      name_(std::move(name)),
      out_(std::move(out)),
      parquet_(context.parquet, out_),
      buffer_(context.row_group_bytes, kMaxRowGroupRows,
              [this](const std::vector<BatchPtr>& batches) { return WriteBuffered(batches); }) {
  if (context.config().populate_meta_fields) keys_.emplace(context, expected_rows);
}

bool BaseFileWriter::InheritKeys(const ParquetReader& file) {
  return !keys_ || keys_->Inherit(file);
}

void BaseFileWriter::AddKeys(const arrow::StringArray& keys) {
  if (keys_) keys_->Add(keys);
}

Status BaseFileWriter::Append(const BatchPtr& rows, bool keys_known) {
  if (!keys_known) AddKeys(StringsOf(*rows, kRecordKey));
  rows_ += rows->num_rows();
  return buffer_.Add(rows);
}

Status BaseFileWriter::AppendRowGroup(int64_t rows, std::vector<EncodedColumn> columns,
                                      const std::vector<arrow::ArrayVector>& parts) {
  PARKA_TRY(buffer_.Flush());
  rows_ += rows;
  return WriteRowGroup(rows, std::move(columns), parts);
}

Status BaseFileWriter::WriteBuffered(const std::vector<BatchPtr>& batches) {
  std::vector<arrow::ArrayVector> parts(context_.carried()->num_fields());
  int64_t rows = 0;
  for (const BatchPtr& batch : batches) {
    rows += batch->num_rows();
    for (size_t column = 0; column < parts.size(); ++column) {
      parts[column].push_back(batch->column(static_cast<int>(column)));
    }
  }
  return WriteRowGroup(rows, std::vector<EncodedColumn>(parts.size()), parts);
}

bool BaseFileWriter::KeyEqualsItsField(const std::vector<arrow::ArrayVector>& parts) const {
  const int column = context_.key_field_column;
  return column >= 0 && context_.carried()->field(column)->nullable() && !parts[column].empty() &&
         std::ranges::equal(parts[kRecordKey], parts[column], [](const auto& a, const auto& b) {
           return a->data() == b->data() || a->Equals(*b);
         });
}

Status BaseFileWriter::WriteRowGroup(int64_t rows, std::vector<EncodedColumn> columns,
                                     const std::vector<arrow::ArrayVector>& parts) {
  columns.resize(context_.written_width());
  // Keys compress poorly, so encoding them once for both columns saves the most.
  const bool shares_key = columns[kRecordKey].empty() && KeyEqualsItsField(parts);
  std::vector<int> missing;
  for (int column = 0; column < std::ssize(columns); ++column) {
    if (columns[column].empty() && (column != kRecordKey || !shares_key)) missing.push_back(column);
  }
  const ColumnEncoder& encoder = *context_.parquet;
  PARKA_TRY(context_.runtime().RunStage("", missing.size(), [&](size_t i) {
    return encoder.Encode(StoredColumnOf(missing[i]), parts[missing[i]])
        .Value(&columns[missing[i]]);
  }));
  if (shares_key) columns[kRecordKey] = columns[context_.key_field_column];

  std::vector<EncodedColumn> constants(2);
  if (keys_) {
    PARKA_ASSIGN(constants[0], encoder.EncodeConstant(kPartitionPath, partition_, rows));
  } else {
    PARKA_ASSIGN(const ArrayPtr nulls, arrow::MakeArrayOfNull(arrow::utf8(), rows));
    PARKA_ASSIGN(constants[0], encoder.Encode(kPartitionPath, {nulls}));
  }
  PARKA_ASSIGN(constants[1], encoder.EncodeConstant(kFileName, name_.ToString(), rows));
  columns.insert(columns.begin() + kCarriedMetaColumns, constants.begin(), constants.end());
  return parquet_.WriteRowGroup(rows, columns);
}

Result<WriteStat> BaseFileWriter::Finish() {
  PARKA_TRY(buffer_.Flush());
  StringMap footer = keys_ ? keys_->FooterEntries() : StringMap();
  footer.merge(footer_);
  footer["parquet.avro.schema"] = context_.schema->in_files().stored_json;
  if (std::string vectors = VectorColumnsOf(*context_.schema->arrow); !vectors.empty()) {
    footer["hoodie.vector.columns"] = std::move(vectors);
  }
  PARKA_TRY(parquet_.WriteFooter(std::move(footer)));
  PARKA_TRY(out_->Close());
  return WriteStat{.group = {partition_, name_.file_id},
                   .path = JoinPath(partition_, name_.ToString()),
                   .writes = rows_,
                   .write_bytes = size(),
                   .file_size = size()};
}

}  // namespace parka
