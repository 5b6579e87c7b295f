#include "merge/slice_context.h"

#include <arrow/api.h>
#include <arrow/io/memory.h>

#include <set>

#include "base/job_counters.h"
#include "types/column_names.h"

namespace parka {
namespace {

constexpr const char* kOperationColumn = "_hoodie_operation";

SchemaPtr SelectStored(const arrow::Schema& stored, const std::vector<std::string>& names) {
  std::set<int> columns;
  for (const std::string& name : names) columns.insert(FindColumn(stored, name));
  columns.erase(-1);
  arrow::FieldVector fields;
  for (const int column : columns) fields.push_back(stored.field(column));
  return arrow::schema(std::move(fields));
}

// What the writer calls the wanted columns.
std::vector<std::string> WrittenNames(const AvroSchema& writer, const ColumnView& view,
                                      const arrow::Schema& wanted) {
  if (!view.renames()) return wanted.field_names();
  std::vector<std::string> names;
  for (const AvroField& field : writer.fields) {
    const FieldPtr current = view.CurrentNames({arrow::field(field.name, arrow::null())})[0];
    if (FindColumn(wanted, current->name()) >= 0) names.push_back(field.name);
  }
  return names;
}

Result<BufferPtr> ReadContent(arrow::io::RandomAccessFile& file, const LogBlock& block) {
  PARKA_ASSIGN(BufferPtr content, file.ReadAt(block.content_offset, block.content_size));
  if (content->size() != block.content_size) return Corrupt("it ends early");
  return content;
}

}  // namespace

std::vector<std::string> SliceContext::KeyColumns(const TableConfig& config) {
  if (config.populate_meta_fields) return {std::string(kMetaColumnNames[kRecordKey])};
  std::vector<std::string> names = PartitionFieldNames(config.keys);
  names.insert(names.end(), config.keys.key_fields.begin(), config.keys.key_fields.end());
  for (std::string& name : names) name = name.substr(0, name.find('.'));
  return names;
}

Result<SliceContextPtr> SliceContext::Make(const Snapshot& snapshot, TableSchemaPtr schema,
                                           const MergeSpec& spec,
                                           std::vector<std::string> columns) {
  auto context = std::make_shared<SliceContext>();
  const TableConfig& config = snapshot.meta().config();
  ++job_counters.contexts;
  for (std::string& name : MergeRule::ColumnsNeeded(spec, *schema->arrow)) {
    columns.push_back(std::move(name));
  }
  PARKA_ASSIGN(context->rule_, MergeRule::Bind(spec, SelectStored(*schema->stored_arrow, columns)));
  context->key_schema_ = SelectStored(*schema->stored_arrow, KeyColumns(config));
  if (!config.populate_meta_fields) {
    context->key_refusal_ = config.keys_refusal;
    context->key_refusal_ &=
        KeyGenerator::Compile(config.keys, *context->key_schema_).Value(&context->key_generator_);
    if (config.keys.key_fields.empty()) {
      context->key_refusal_ = Invalid("the table has neither key fields nor meta columns");
    }
  }
  arrow::FieldVector logged = context->payload()->fields();
  for (const FieldPtr& field : context->key_schema_->fields()) {
    if (context->payload()->GetFieldIndex(field->name()) < 0) logged.push_back(field);
  }
  logged.push_back(arrow::field(kOperationColumn, arrow::utf8()));
  context->log_schema_ = arrow::schema(std::move(logged));
  context->meta_ = snapshot.shared_meta();
  context->visibility_ = snapshot.visibility();
  context->schema_ = std::move(schema);
  return context;
}

Result<ParquetReaderPtr> SliceContext::OpenBase(const std::string& partition,
                                                const DataFile& file) const {
  const std::string path = JoinPath(partition, file.name);
  PARKA_ASSIGN(auto opened, storage().Open(path, file.size));
  const std::string instant = ParseDataFileName(file.name).value_or(DataFileName()).instant;
  return ParquetReader::Open(std::move(opened), storage().PathOf(path),
                             ColumnView(*schema_, config().keys, partition, instant));
}

Result<ArrayPtr> SliceContext::KeysOf(const arrow::RecordBatch& rows) const {
  PARKA_TRY(key_refusal_);
  arrow::ArrayVector columns;
  for (const FieldPtr& field : key_schema_->fields()) {
    columns.push_back(rows.GetColumnByName(field->name()));
  }
  if (key_generator_) {
    return key_generator_->Keys(*arrow::RecordBatch::Make(key_schema_, rows.num_rows(), columns));
  }
  if (columns[0]->null_count() > 0) return Corrupt("a stored row has no _hoodie_record_key");
  return columns[0];
}

Result<const SliceContext::BlockPlan*> SliceContext::PlanFor(std::string_view schema_json,
                                                             const ColumnView& view) const {
  const std::lock_guard lock(mutex_);
  auto& plans = plans_[view.version()];
  if (const auto found = plans.find(schema_json); found != plans.end()) return &found->second;
  BlockPlan plan;
  PARKA_ASSIGN(const AvroSchemaPtr writer, ParseAvroSchema(schema_json));
  PARKA_ASSIGN(plan.decoder,
               AvroDecoder::Compile(writer, WrittenNames(*writer, view, *log_schema_)));
  plan.renamed = arrow::schema(view.CurrentNames(plan.decoder->schema()->fields()));
  PARKA_ASSIGN(plan.projection,
               Projection::Compile(plan.renamed, log_schema_, Projection::Source::kStored));
  for (const FieldPtr& field : payload()->fields()) {
    plan.present += FindColumn(*plan.renamed, field->name()) < 0 ? '0' : '1';
  }
  return &plans.emplace(schema_json, std::move(plan)).first->second;
}

Result<BatchPtr> SliceContext::ChangesOf(const arrow::RecordBatch& rows,
                                         const BlockPlan* partial) const {
  PARKA_ASSIGN(std::vector<ChangeKind> kinds, rule_->KindsOf(rows));
  // Flink's changelog tables mark deletes, and the old half of an update, in this column.
  const arrow::StringArray& operations = StringsOf(rows, rows.num_columns() - 1);
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    if (operations.GetView(row) == "D" || operations.GetView(row) == "-U") {
      kinds[row] = ChangeKind::kDelete;
    }
  }
  PARKA_ASSIGN(ArrayPtr keys, KeysOf(rows));
  ArrayPtr present;
  if (partial != nullptr) {
    PARKA_ASSIGN(present, RepeatString(partial->present, rows.num_rows()));
  }
  return rule_->ToChanges(rows, std::move(kinds), std::move(keys), std::move(present));
}

ColumnView SliceContext::ViewOf(const SelectedBlock& block) const {
  return {*schema_, config().keys, ParentPath(block.source->path),
          block.block.header(LogHeader::kInstantTime)};
}

Result<BatchPtr> SliceContext::DecodeRecords(std::span<const std::string_view> records,
                                             const BlockPlan& plan, const ColumnView& view) const {
  PARKA_ASSIGN(BatchPtr rows, plan.decoder->Decode(records));
  if (view.renames()) {
    PARKA_ASSIGN(rows, RenameColumns(*rows, plan.renamed));
  }
  PARKA_ASSIGN(rows, plan.projection->Apply(*rows));
  return view.WithPartitionValues(std::move(rows));
}

Status SliceContext::DecodeData(const SelectedBlock& selected, const BatchVisitor& visit) const {
  const LogBlock& block = selected.block;
  PARKA_ASSIGN(const auto file, selected.source->Open(storage()));
  if (block.type == LogBlockType::kDelete) {
    std::vector<TypePtr> types;
    for (const FieldPath& field : rule_->ordering_fields()) types.push_back(field.type);
    PARKA_ASSIGN(const BufferPtr content, ReadContent(*file, block));
    PARKA_ASSIGN(const DeleteEntries deletes, DecodeDeleteBlock(std::string_view(*content), types));
    PARKA_ASSIGN(const BatchPtr changes, rule_->ToChanges(deletes));
    return visit(changes);
  }
  if (block.type != LogBlockType::kAvroData && block.type != LogBlockType::kParquetData) {
    return Unsupported("HFile log blocks are not supported in a data table");
  }
  const ColumnView view = ViewOf(selected);
  PARKA_ASSIGN(const BlockPlan* plan, PlanFor(block.header(LogHeader::kSchema), view));
  const auto pass_on = [&](const BatchPtr& rows) {
    // Without this header, a column that the block lacks was added later, and is null.
    const bool partial = EqualsIgnoreCase(block.header(LogHeader::kIsPartial), "true");
    PARKA_ASSIGN(const BatchPtr changes, ChangesOf(*rows, partial ? plan : nullptr));
    return visit(changes);
  };
  if (block.type == LogBlockType::kAvroData) {
    return VisitAvroRecords(*file, block, task_bytes() / 4, [&](auto records) {
      PARKA_ASSIGN(const BatchPtr rows, DecodeRecords(records, *plan, view));
      return pass_on(rows);
    });
  }
  PARKA_ASSIGN(BufferPtr content, ReadContent(*file, block));
  PARKA_ASSIGN(const ParquetReaderPtr reader,
               ParquetReader::Open(std::make_shared<arrow::io::BufferReader>(std::move(content)),
                                   fmt::format("the block at byte {}", block.offset), view));
  PARKA_ASSIGN(const auto selection, Select(*reader, log_schema_));
  for (int group = 0; group < reader->row_groups(); ++group) {
    PARKA_TRY(reader->Read(group, selection,
                           reader->LimitsFor(group, selection, task_bytes(), false), pass_on));
  }
  return Status::OK();
}

Status SliceContext::DecodeBlock(const SelectedBlock& block, const BatchVisitor& visit) const {
  Status visited;
  const Status status =
      DecodeData(block, [&](const BatchPtr& changes) { return visited = visit(changes); });
  return visited.ok() ? InFile(status, storage().PathOf(block.source->path)) : visited;
}

Result<BatchPtr> SliceContext::DecodeTogether(std::span<const SelectedBlock> blocks,
                                              std::vector<int64_t>& counts) const {
  std::vector<std::string_view> all;
  for (const auto& [source, block] : blocks) {
    // The records lie in the source's own bytes, and so outlast the visit.
    arrow::io::BufferReader file(source->content);
    int64_t& count = counts.emplace_back();
    PARKA_TRY(VisitAvroRecords(file, block, block.content_size, [&](auto records) {
      all.insert(all.end(), records.begin(), records.end());
      count += std::ssize(records);
      return Status::OK();
    }));
  }
  const ColumnView view = ViewOf(blocks[0]);
  PARKA_ASSIGN(const BlockPlan* plan, PlanFor(blocks[0].block.header(LogHeader::kSchema), view));
  PARKA_ASSIGN(const BatchPtr rows, DecodeRecords(all, *plan, view));
  return ChangesOf(*rows, nullptr);
}

Result<std::vector<int64_t>> SliceContext::DecodeFirstBlocks(std::span<const SelectedBlock> blocks,
                                                             const BatchVisitor& visit) const {
  const std::string_view schema = blocks[0].block.header(LogHeader::kSchema);
  int64_t room = task_bytes() / 4;
  const auto end = std::ranges::find_if_not(blocks, [&](const SelectedBlock& selected) {
    const LogBlock& block = selected.block;
    room -= block.content_size;
    return room >= 0 && selected.source->content && block.type == LogBlockType::kAvroData &&
           !EqualsIgnoreCase(block.header(LogHeader::kIsPartial), "true") &&
           block.header(LogHeader::kSchema) == schema &&
           (!schema_->history || ViewOf(selected).version() == ViewOf(blocks[0]).version());
  });
  const auto alike = blocks.first(std::max<int64_t>(1, end - blocks.begin()));
  std::vector<int64_t> counts;
  if (alike.size() > 1) {
    // After a fault they are decoded one by one, which names its file.
    if (const auto changes = DecodeTogether(alike, counts); changes.ok()) {
      if ((*changes)->num_rows() > 0) PARKA_TRY(visit(*changes));
      return counts;
    }
    counts.clear();
  }
  for (const SelectedBlock& block : alike) {
    int64_t& count = counts.emplace_back();
    PARKA_TRY(DecodeBlock(block, [&](const BatchPtr& changes) {
      count += changes->num_rows();
      return visit(changes);
    }));
  }
  return counts;
}

}  // namespace parka
