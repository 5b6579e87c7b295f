#include "format/parquet/parquet_reader.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "format/parquet/row_group_reader.h"
#include "types/column_names.h"
#include "types/field_path.h"
#include "types/table_schema.h"

namespace parka {
namespace {

// Small enough that a batch is still in the cache when the next step reads it.
constexpr int64_t kMaxBatchRows = 16384;

// Parquet's lower layers throw; a storage error travels inside the exception.
Status CatchParquet(const std::function<Status()>& work) {
  try {
    return work();
  } catch (const parquet::ParquetStatusException& error) {
    return error.status();
  } catch (const std::exception& error) {
    return Corrupt("{}", error.what());
  }
}

Result<std::unique_ptr<parquet::arrow::FileReader>> OpenArrowReader(
    const std::shared_ptr<arrow::io::RandomAccessFile>& file,
    const std::shared_ptr<parquet::FileMetaData>& footer, bool stream, bool coalesce) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  if (stream) {
    properties.enable_buffered_stream();
    properties.set_buffer_size(coalesce ? 1 << 20 : 1 << 16);
  }
  parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  arrow_properties.set_arrow_extensions_enabled(false);
  return parquet::arrow::FileReader::Make(
      arrow::default_memory_pool(), parquet::ParquetFileReader::Open(file, properties, footer),
      arrow_properties);
}

// Whether values keep their order when read as `to`.
bool KeepsOrder(const arrow::DataType& from, const arrow::DataType& to) {
  return from.id() == to.id() || (arrow::is_numeric(from.id()) && arrow::is_numeric(to.id()));
}

bool HoldsLegacyValues(const LegacyCalendar& calendar, const arrow::DataType& type) {
  return calendar.Covers(type, /*is_int96=*/false) ||
         std::ranges::any_of(type.fields(), [&](const FieldPtr& field) {
           return HoldsLegacyValues(calendar, *field->type());
         });
}

Result<std::shared_ptr<arrow::Scalar>> PromoteBound(const std::shared_ptr<arrow::Scalar>& value,
                                                    const TypePtr& type) {
  if (value->type->Equals(*type)) return value;
  PARKA_ASSIGN(ArrayPtr array, arrow::MakeArrayFromScalar(*value, 1));
  PARKA_ASSIGN(array, ConvertArray(array, type, Projection::Source::kStored, "bound"));
  return array->GetScalar(0);
}

}  // namespace

Result<ParquetReaderPtr> ParquetReader::Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                             std::string name, ColumnView view) {
  auto reader = std::make_shared<ParquetReader>();
  const Status status = CatchParquet([&] {
    PARKA_ASSIGN(const auto arrow_reader, OpenArrowReader(file, nullptr, false, false));
    const auto footer = reader->footer_ = arrow_reader->parquet_reader()->metadata();
    PARKA_TRY(arrow_reader->GetSchema(&reader->schema_));
    reader->own_schema_ = reader->schema_->RemoveMetadata();
    reader->schema_ = view.renames() ? arrow::schema(view.CurrentNames(reader->schema_->fields()))
                                     : reader->own_schema_;
    reader->calendar_ = LegacyCalendar::Of(footer->key_value_metadata().get());
    reader->first_rows_ = {0};
    for (int group = 0; group < footer->num_row_groups(); ++group) {
      const auto metadata = footer->RowGroup(group);
      if (metadata->num_rows() < 0 || metadata->num_rows() > INT32_MAX ||
          metadata->num_columns() != footer->num_columns()) {
        return Corrupt("row group {} has an impossible shape", group);
      }
      reader->first_rows_.push_back(reader->first_rows_.back() + metadata->num_rows());
    }
    if (reader->rows() != footer->num_rows()) return Corrupt("its row counts disagree");
    const parquet::SchemaDescriptor& schema = *footer->schema();
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      if (leaf == 0 || schema.GetColumnRoot(leaf) != schema.GetColumnRoot(leaf - 1)) {
        reader->first_leaves_.push_back(leaf);
      }
    }
    if (std::ssize(reader->first_leaves_) != reader->schema_->num_fields()) {
      return Corrupt("a column has no values");
    }
    reader->first_leaves_.push_back(schema.num_columns());
    return Status::OK();
  });
  PARKA_TRY(InFile(status, name));
  reader->file_ = std::move(file);
  reader->name_ = std::move(name);
  reader->view_ = std::move(view);
  return reader;
}

std::string_view ParquetReader::Metadata(std::string_view key) const {
  const auto& entries = footer_->key_value_metadata();
  const int index = entries ? entries->FindKey(key) : -1;
  return index < 0 ? std::string_view() : entries->value(index);
}

Result<ParquetReader::Selection> ParquetReader::Select(const SchemaPtr& target,
                                                       ProjectionCache* cache) const {
  std::set<int> columns;
  for (const FieldPtr& field : target->fields())
    columns.insert(FindColumn(*schema_, field->name()));
  columns.erase(-1);
  Selection selection{.columns = {columns.begin(), columns.end()}};
  arrow::FieldVector fields;
  for (const int column : columns) {
    fields.push_back(schema_->field(column));
    for (int leaf = first_leaves_[column]; leaf < first_leaves_[column + 1]; ++leaf) {
      selection.leaves.push_back(leaf);
    }
  }
  if (std::ranges::any_of(columns, [&](int column) { return IsRenamed(column); })) {
    selection.renamed = arrow::schema(fields);
  }
  ProjectionCache unshared;
  auto projection = (cache != nullptr ? *cache : unshared).Get(arrow::schema(fields), target);
  PARKA_TRY(Annotate(projection.status(), name_));
  selection.projection = *projection;
  return selection;
}

int64_t ParquetReader::DecodedBytes(int row_group, const Selection& selection) const {
  const auto group = footer_->RowGroup(row_group);
  int64_t bytes = 0;
  for (const int leaf : selection.leaves) {
    const auto chunk = group->ColumnChunk(leaf);
    // A dictionary hides the length of its values; the bounds hint at it.
    int64_t width = 8;
    if (const auto statistics = chunk->encoded_statistics()) {
      width += std::ssize(statistics->min()) / 2 + std::ssize(statistics->max()) / 2;
    }
    bytes += std::max(chunk->total_uncompressed_size(),
                      std::min<int64_t>(chunk->num_values(), INT32_MAX) * width);
  }
  return bytes;
}

ParquetReader::ReadLimits ParquetReader::LimitsFor(int row_group, const Selection& selection,
                                                   int64_t task_bytes, bool coalesce) const {
  const int64_t row_bytes = (DecodedBytes(row_group, selection) / (rows(row_group) + 1)) + 1;
  return {std::clamp<int64_t>(task_bytes / 4 / row_bytes, 1, kMaxBatchRows), task_bytes, coalesce};
}

Status ParquetReader::Read(int row_group, const Selection& selection, const ReadLimits& limits,
                           const BatchVisitor& visit) const {
  Status visited;
  const Status status = CatchParquet([&] {
    return ReadUnnamed(row_group, selection, limits,
                       [&](const BatchPtr& batch) { return visited = visit(batch); });
  });
  return visited.ok() ? InFile(status, name_) : visited;
}

Status ParquetReader::ReadUnnamed(int row_group, const Selection& selection,
                                  const ReadLimits& limits, const BatchVisitor& visit) const {
  if (rows(row_group) == 0) return Status::OK();
  int64_t stored_bytes = 0;
  for (const int leaf : selection.leaves) {
    stored_bytes += ChunkRange(*footer_, row_group, leaf).size;
  }
  const bool streams = stored_bytes > limits.buffer_bytes;
  PARKA_ASSIGN(const auto file, OpenArrowReader(file_, footer_, streams, limits.coalesce));
  if (limits.coalesce && !streams) {
    file->parquet_reader()->PreBuffer({row_group}, selection.leaves, {},
                                      arrow::io::CacheOptions::LazyDefaults());
  }
  PARKA_ASSIGN(RowGroupReader reader,
               RowGroupReader::Open(*file, row_group, selection.columns, limits.begin));
  for (int64_t left = std::min(limits.end, rows(row_group)) - limits.begin; left > 0;) {
    PARKA_ASSIGN(BatchPtr batch,
                 reader.Next(std::min(left, limits.batch_rows),
                             std::clamp<int64_t>(limits.buffer_bytes, 1 << 20, 256 << 20)));
    left -= batch->num_rows();
    if (selection.renamed) {
      PARKA_ASSIGN(batch, RenameColumns(*batch, selection.renamed));
    }
    PARKA_ASSIGN(batch, selection.projection->Apply(*batch));
    PARKA_ASSIGN(batch, view_.WithPartitionValues(std::move(batch)));
    PARKA_TRY(visit(batch));
  }
  return Status::OK();
}

bool ParquetReader::IsRenamed(int column) const {
  return schema_ != own_schema_ && !schema_->field(column)->Equals(own_schema_->field(column));
}

int ParquetReader::LeafAt(const std::string& path) const {
  if (schema_ == own_schema_) return footer_->schema()->ColumnIndex(path);
  const auto field = ResolveField(*schema_, SplitList(path, '.'));
  if (!field.ok()) return -1;
  std::string own;
  const arrow::FieldVector* fields = &own_schema_->fields();
  for (const int position : field->positions) {
    own = ChildPath(own, (*fields)[position]->name());
    fields = &(*fields)[position]->type()->fields();
  }
  return footer_->schema()->ColumnIndex(own);
}

ColumnBounds ParquetReader::Bounds(int row_group, const std::string& path,
                                   const TypePtr& type) const {
  if (auto of_path = view_.PartitionBounds(path)) return *std::move(of_path);
  if (FindColumn(*schema_, path.substr(0, path.find('.'))) < 0) return {.may_have_values = false};
  ColumnBounds bounds;
  const int leaf = LeafAt(path);
  if (leaf < 0 || footer_->schema()->Column(leaf)->max_repetition_level() > 0) return bounds;
  const Status unusable = CatchParquet([&] {
    const auto statistics = footer_->RowGroup(row_group)->ColumnChunk(leaf)->statistics();
    if (!statistics) return Status::OK();
    if (statistics->HasNullCount()) {
      bounds.nulls = statistics->null_count();
      bounds.may_have_nulls = statistics->null_count() > 0;
      bounds.may_have_values = statistics->null_count() < rows(row_group);
    }
    if (!statistics->HasMinMax()) return Status::OK();
    std::shared_ptr<arrow::Scalar> min;
    std::shared_ptr<arrow::Scalar> max;
    PARKA_TRY(parquet::arrow::StatisticsAsScalars(*statistics, &min, &max));
    if (!KeepsOrder(*min->type, *type) || (calendar_ && LegacyCalendar::IsAncient(*min))) {
      return Status::OK();
    }
    PARKA_ASSIGN(bounds.min, PromoteBound(min, type));
    PARKA_ASSIGN(bounds.max, PromoteBound(max, type));
    return Status::OK();
  });
  return unusable.ok() ? bounds : ColumnBounds();
}

bool ParquetReader::CanCopy(int row_group, const ColumnEncoder& target, int column) const {
  const int own = schema_->GetFieldIndex(target.schema()->field(column)->name());
  if (own < 0 || !footer_->schema()->group_node()->field(own)->Equals(
                     target.parquet_schema().group_node()->field(column).get())) {
    return false;
  }
  // The same layout may hold other fields, or days of another calendar.
  if (IsRenamed(own) ||
      (calendar_ && HoldsLegacyValues(*calendar_, *schema_->field(own)->type()))) {
    return false;
  }
  const auto group = footer_->RowGroup(row_group);
  for (int leaf = first_leaves_[own]; leaf < first_leaves_[own + 1]; ++leaf) {
    const auto chunk = group->ColumnChunk(leaf);
    // A new footer is built from the page counts, and must be able to point at the dictionary.
    const bool has_dictionary = std::ranges::any_of(chunk->encoding_stats(), [](const auto& pages) {
      return pages.page_type == parquet::PageType::DICTIONARY_PAGE;
    });
    if (chunk->compression() != target.options().codec || chunk->encoding_stats().empty() ||
        has_dictionary !=
            (ChunkRange(*footer_, row_group, leaf).offset < chunk->data_page_offset())) {
      return false;
    }
  }
  return true;
}

Result<std::vector<EncodedColumn>> ParquetReader::Copy(int row_group, const ColumnEncoder& target,
                                                       const std::vector<int>& columns) const {
  std::vector<EncodedColumn> copied(columns.size());
  std::vector<std::pair<ByteRange, ColumnChunk*>> wanted;
  for (size_t i = 0; i < columns.size(); ++i) {
    const int own = schema_->GetFieldIndex(target.schema()->field(columns[i])->name());
    for (int leaf = first_leaves_[own]; leaf < first_leaves_[own + 1]; ++leaf) {
      copied[i].push_back({footer_, row_group, leaf});
    }
    for (ColumnChunk& chunk : copied[i]) {
      wanted.emplace_back(ChunkRange(*footer_, row_group, chunk.leaf), &chunk);
    }
  }
  std::ranges::sort(wanted, {}, [](const auto& entry) { return entry.first.offset; });
  constexpr int64_t kMaxHole = 64 << 10;
  PARKA_ASSIGN(const int64_t file_size, file_->GetSize());
  for (size_t first = 0, last = 0; first < wanted.size(); first = last) {
    const int64_t begin = wanted[first].first.offset;
    int64_t end = begin;
    for (; last < wanted.size() && wanted[last].first.offset - kMaxHole <= end; ++last) {
      const ByteRange range = wanted[last].first;
      if (range.offset < 0 || range.size < 0 || range.size > file_size - range.offset) {
        return InFile(Corrupt("a column lies outside the file"), name_);
      }
      end = std::max(end, range.offset + range.size);
    }
    PARKA_ASSIGN(const BufferPtr bytes, InFile(file_->ReadAt(begin, end - begin), name_));
    if (bytes->size() != end - begin) return InFile(Corrupt("it ends early"), name_);
    for (const auto& [range, chunk] : std::span(wanted).subspan(first, last - first)) {
      chunk->bytes = arrow::SliceBuffer(bytes, range.offset - begin, range.size);
    }
  }
  return copied;
}

}  // namespace parka
