#include "write/cdc_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/bitmap_builders.h>
#include <fmt/ranges.h>

#include "format/hudi/log_block.h"
#include "types/avro_types.h"

namespace parka {
namespace {

std::string CdcSchemaJson(const TableSchema& table, std::string_view mode) {
  if (mode == "OP_KEY_ONLY") {
    return R"({"type":"record","name":"Record","fields":[{"name":"op","type":["string","null"]},)"
           R"({"name":"record_key","type":["string","null"]}]})";
  }
  const auto field = [](std::string_view name, std::string_view type) {
    return fmt::format(R"({{"name":"{}","type":["null",{}],"default":null}})", name, type);
  };
  const std::string& full_name = table.avro->full_name;
  const bool has_after = mode != "DATA_BEFORE";
  std::vector<std::string> fields = {field("op", R"("string")"),
                                     field(has_after ? "ts_ms" : "record_key", R"("string")"),
                                     field("before", table.json)};
  if (has_after) fields.push_back(field("after", '"' + full_name + '"'));
  return fmt::format(R"({{"type":"record","name":"{}CDC","fields":[{}]}})",
                     full_name.substr(0, full_name.rfind('.') + 1), fmt::join(fields, ","));
}

}  // namespace

DataFileName CdcWriter::NameFor(DataFileName base) {
  base.kind = DataFileName::Kind::kCdcLog;
  base.log_version = 1;
  return base;
}

Result<std::unique_ptr<CdcWriter>> CdcWriter::Create(const WriteContext& context,
                                                     std::string path) {
  auto writer = std::make_unique<CdcWriter>();
  writer->context_ = &context;
  writer->path_ = std::move(path);
  writer->schema_json_ = CdcSchemaJson(*context.schema, context.config().cdc_mode);
  PARKA_ASSIGN(const AvroSchemaPtr schema, ParseAvroSchema(writer->schema_json_));
  PARKA_ASSIGN(writer->schema_, ToArrowSchema(*schema));
  PARKA_ASSIGN(writer->encoder_, AvroEncoder::Compile(schema));
  PARKA_ASSIGN(writer->out_, context.create(writer->path_));
  return writer;
}

Status CdcWriter::Apply(MergedRows& rows, const BatchPtr& changes) {
  if (changes->num_rows() == 0) return Status::OK();
  const MergeRule& rule = *context_->slices->rule();
  const auto positions = ValuesOf<int64_t>(*changes, rule.extra_column());
  const auto live_at = [&](int64_t position) {
    const Version& version = rows.versions()[position - rows.first_position()];
    return version.is_live() ? version : Version();
  };
  PARKA_TRY(rows.Track());
  std::vector<Version> earlier;
  for (const int64_t position : positions) earlier.push_back(live_at(position));
  PARKA_TRY(rows.Apply(changes));

  std::vector<int32_t> altered;
  std::array<std::vector<Version>, 2> versions;
  for (int32_t row = 0; row < std::ssize(positions); ++row) {
    if (earlier[row] == live_at(positions[row])) continue;
    altered.push_back(row);
    versions[0].push_back(earlier[row]);
    versions[1].push_back(live_at(positions[row]));
  }
  if (altered.empty()) return Status::OK();
  std::array<Image, 2> images;
  for (size_t side = 0; side < 2; ++side) {
    PARKA_ASSIGN(images[side].rows, rows.merger().Payload(versions[side]));
    for (const Version& version : versions[side])
      images[side].exists.push_back(version.row ? 1 : 0);
  }
  PARKA_ASSIGN(const BatchPtr keys, changes->SelectColumns({rule.key_column()}));
  PARKA_ASSIGN(const BatchPtr altered_keys, TakeRows(*keys, altered));
  return Record(images[0], images[1], altered_keys->column(0));
}

Status CdcWriter::RecordInserts(const arrow::RecordBatch& carried) {
  PARKA_ASSIGN(const ArrayPtr keys, context_->slices->KeysOf(carried));
  return Record({}, {carried.Slice(0), std::vector<uint8_t>(carried.num_rows(), 1)}, keys);
}

Status CdcWriter::RecordChanges(const BatchPtr& before, const BatchPtr& after) {
  PARKA_ASSIGN(const ArrayPtr keys, context_->slices->KeysOf(*before));
  return Record({before, std::vector<uint8_t>(keys->length(), 1)},
                {after, std::vector<uint8_t>(keys->length(), after ? 1 : 0)}, keys);
}

Result<ArrayPtr> CdcWriter::ImageColumn(const Image& image, int64_t rows) const {
  const TypePtr type = schema_->GetFieldByName("before")->type();
  if (!image.rows) return arrow::MakeArrayOfNull(type, rows);
  PARKA_ASSIGN(BufferPtr validity, arrow::internal::BytesToBits(image.exists));
  const arrow::ArrayVector columns(image.rows->columns().begin() + kCarriedMetaColumns,
                                   image.rows->columns().end());
  return std::make_shared<arrow::StructArray>(type, rows, columns, std::move(validity));
}

Status CdcWriter::Record(const Image& before, const Image& after, const ArrayPtr& keys) {
  const int64_t rows = keys->length();
  arrow::StringBuilder operations;
  for (int64_t row = 0; row < rows; ++row) {
    const bool existed = before.rows && before.exists[row] != 0;
    const char* if_existed = after.exists[row] != 0 ? "u" : "d";
    PARKA_TRY(operations.Append(existed ? if_existed : "i"));
  }
  arrow::ArrayVector columns;
  for (const std::string& name : schema_->field_names()) {
    Result<ArrayPtr> column = keys;
    if (name == "op") column = operations.Finish();
    if (name == "ts_ms") column = RepeatString(context_->instant, rows);
    if (name == "before") column = ImageColumn(before, rows);
    if (name == "after") column = ImageColumn(after, rows);
    PARKA_ASSIGN(columns.emplace_back(), std::move(column));
  }
  PARKA_TRY(encoder_->AppendFramed(*arrow::RecordBatch::Make(schema_, rows, columns), records_));
  record_count_ += static_cast<int32_t>(rows);
  return std::ssize(records_) < context_->log_block_bytes ? Status::OK() : Flush();
}

Status CdcWriter::Flush() {
  const std::string prefix = AvroBlockPrefix(std::exchange(record_count_, 0));
  const std::string records = std::exchange(records_, {});
  return WriteLogBlock(
      *out_, LogBlockType::kCdcData,
      {{LogHeader::kInstantTime, context_->instant}, {LogHeader::kSchema, schema_json_}},
      std::array<std::string_view, 2>{prefix, records});
}

Status CdcWriter::Finish(WriteStat& stat) {
  PARKA_ASSIGN(const int64_t written, out_->Tell());
  if (record_count_ > 0 || written == 0) PARKA_TRY(Flush());
  PARKA_ASSIGN(stat.cdc_files[path_], out_->Tell());
  return out_->Close();
}

}  // namespace parka
