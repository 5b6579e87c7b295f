#include "write/write_context.h"

#include <arrow/api.h>

namespace parka {

Result<WriteContextPtr> WriteContext::Make(const JobTable& table, std::string instant) {
  const TableState& target = table.state;
  const TableSchemaPtr& schema = table.schema;
  const Settings& settings = target.settings;
  const TableConfig& config = target.config();
  auto context = std::make_shared<WriteContext>();
  context->instant = std::move(instant);
  context->create = table.create;

  std::vector<std::string> carried = schema->arrow->field_names();
  carried.insert(carried.end(), kMetaColumnNames.begin(),
                 kMetaColumnNames.begin() + kCarriedMetaColumns);
  PARKA_ASSIGN(context->slices,
               SliceContext::Make(table.snapshot, schema, target.merge, std::move(carried)));
  ParquetOptions parquet{
      .page_bytes = std::max<int64_t>(1, settings.Integer("hoodie.parquet.page.size")),
      .dictionary = settings.Bool("hoodie.parquet.dictionary.enabled")};
  PARKA_ASSIGN(parquet.codec, ParseCodec(settings.Text("hoodie.parquet.compression.codec")));
  PARKA_ASSIGN(context->parquet, ColumnEncoder::Make(schema->in_files().stored_arrow, parquet));
  if (config.type == TableType::kMergeOnRead) {
    PARKA_ASSIGN(context->avro, AvroEncoder::Compile(schema->in_files().stored_avro));
  }
  if (config.keys.key_fields.size() == 1 && config.keys.type != KeyGeneratorType::kComplex) {
    const int column = FindColumn(*context->carried(), config.keys.key_fields[0]);
    const auto type =
        column < 0 ? arrow::Type::NA : context->carried()->field(column)->type()->id();
    if (arrow::is_string(type) || arrow::is_integer(type)) context->key_field_column = column;
  }

  const int64_t task_bytes = target.runtime().memory->task_bytes();
  const auto within_task = [&](std::string_view key) {
    return std::clamp<int64_t>(settings.Integer(key), 1, task_bytes);
  };
  context->max_file_bytes = std::max<int64_t>(1, settings.Integer("hoodie.parquet.max.file.size"));
  context->row_group_bytes = within_task("hoodie.parquet.block.size");
  context->log_block_bytes = within_task("hoodie.logfile.data.block.max.size");
  context->bloom_entries = static_cast<int32_t>(
      std::clamp<int64_t>(settings.Integer("hoodie.index.bloom.num_entries"), 1, 10'000'000));
  context->bloom_error_rate = std::clamp(settings.Number("hoodie.index.bloom.fpp"), 1e-12, 0.5);
  context->parquet_logs = settings.Text("hoodie.logfile.data.block.format") == "PARQUET";
  context->record_positions =
      settings.Bool("hoodie.write.record.positions") && config.version.has_record_positions();
  context->schema = schema;
  if (context->key_field_column >= context->written_width()) context->key_field_column = -1;
  return context;
}

int WriteContext::written_width() const {
  return kCarriedMetaColumns + schema->in_files().arrow->num_fields();
}

std::string NewFileId(Host& host) {
  std::string id = host.NewUuid();
  if (id.starts_with("000")) id[0] = 'f';
  return id + "-0";
}

}  // namespace parka
