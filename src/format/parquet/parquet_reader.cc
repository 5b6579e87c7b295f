#include "format/parquet/parquet_reader.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "base/text.h"
#include "format/parquet/page_patcher.h"
#include "format/parquet/page_rows.h"
#include "format/parquet/picked_pages.h"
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

std::unique_ptr<parquet::ParquetFileReader> OpenWholeChunks(
    const FilePtr& file, const std::shared_ptr<parquet::FileMetaData>& footer, bool stream,
    bool coalesce) {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  if (stream) {
    properties.enable_buffered_stream();
    properties.set_buffer_size(coalesce ? 1 << 20 : 1 << 16);
  }
  return parquet::ParquetFileReader::Open(file, properties, footer);
}

Result<std::unique_ptr<parquet::arrow::FileReader>> OpenArrowReader(
    std::unique_ptr<parquet::ParquetFileReader> pages) {
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  properties.set_arrow_extensions_enabled(false);
  return parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(pages),
                                          properties);
}

// The rows that lie in `ranges`, of a batch that starts at `first`. Drops the ranges that it
// passes.
Result<BatchPtr> RowsWithin(BatchPtr batch, int64_t first, std::span<const RowRange>& ranges) {
  const int64_t end = first + batch->num_rows();
  if (ranges[0].begin <= first && ranges[0].end >= end) return batch;
  std::vector<int32_t> rows;
  for (; !ranges.empty() && ranges[0].begin < end; ranges = ranges.subspan(1)) {
    for (int64_t row = std::max(first, ranges[0].begin); row < std::min(end, ranges[0].end);
         ++row) {
      rows.push_back(static_cast<int32_t>(row - first));
    }
    if (ranges[0].end > end) break;
  }
  return TakeRows(*batch, rows);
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

// `values` counts nulls too.
Result<ColumnBounds> BoundsFrom(const parquet::Statistics& statistics, int64_t values,
                                const TypePtr& type, bool has_legacy_calendar) {
  ColumnBounds bounds;
  if (statistics.HasNullCount()) {
    bounds.nulls = statistics.null_count();
    bounds.may_have_nulls = statistics.null_count() > 0;
    bounds.may_have_values = statistics.null_count() < values;
  }
  if (!statistics.HasMinMax()) return bounds;
  std::shared_ptr<arrow::Scalar> min;
  std::shared_ptr<arrow::Scalar> max;
  PARKA_TRY(parquet::arrow::StatisticsAsScalars(statistics, &min, &max));
  if (!KeepsOrder(*min->type, *type) || (has_legacy_calendar && LegacyCalendar::IsAncient(*min))) {
    return bounds;
  }
  PARKA_ASSIGN(bounds.min, PromoteBound(min, type));
  PARKA_ASSIGN(bounds.max, PromoteBound(max, type));
  return bounds;
}

}  // namespace

class ParquetReader::LazyIndex {
 public:
  LazyIndex(FilePtr file, std::shared_ptr<const parquet::FileMetaData> footer)
      : file_(std::move(file)), footer_(std::move(footer)) {}

  Result<const PageIndex*> Get() {
    const std::lock_guard lock(mutex_);
    if (!index_) {
      PARKA_ASSIGN(index_, PageIndex::Load(file_, footer_));
    }
    return index_.get();
  }

 private:
  const FilePtr file_;
  const std::shared_ptr<const parquet::FileMetaData> footer_;
  std::mutex mutex_;
  std::shared_ptr<const PageIndex> index_;
};

Result<ParquetReaderPtr> ParquetReader::Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                             std::string name, ColumnView view) {
  auto reader = std::make_shared<ParquetReader>();
  const Status status = CatchParquet([&] {
    PARKA_ASSIGN(const auto arrow_reader,
                 OpenArrowReader(OpenWholeChunks(file, nullptr, false, false)));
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
  reader->page_index_ = std::make_shared<LazyIndex>(file, reader->footer_);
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
  Selection selection{.columns = {columns.begin(), columns.end()}, .target = target};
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
  const RowRange one{limits.begin, std::min(limits.end, rows(row_group))};
  std::span<const RowRange> ranges = limits.ranges.empty() ? std::span(&one, 1) : limits.ranges;
  int64_t wanted = 0;
  for (const RowRange& range : ranges) wanted += range.end - range.begin;
  if (wanted <= 0) return Status::OK();
  if (ranges.front().begin < 0 || ranges.back().end > rows(row_group)) {
    return InternalError("rows beyond a row group were asked for");
  }
  std::unique_ptr<parquet::ParquetFileReader> pages;
  if (wanted < rows(row_group)) {
    PARKA_ASSIGN(const PageIndex* index, page_index_->Get());
    PARKA_ASSIGN(pages, OpenPickedRows(file_, footer_, *index,
                                       {row_group, selection.leaves, ranges,
                                        limits.coalesce ? limits.buffer_bytes : 0}));
  }
  // Picked pages hold the wanted rows alone.
  const RowRange picked{0, wanted};
  if (pages) {
    ranges = {&picked, 1};
  } else {
    int64_t stored_bytes = 0;
    for (const int leaf : selection.leaves) {
      stored_bytes += ChunkRange(*footer_, row_group, leaf).size;
    }
    const bool streams = stored_bytes > limits.buffer_bytes;
    pages = OpenWholeChunks(file_, footer_, streams, limits.coalesce);
    if (limits.coalesce && !streams) {
      pages->PreBuffer({row_group}, selection.leaves, {}, arrow::io::CacheOptions::LazyDefaults());
    }
  }
  PARKA_ASSIGN(const auto file, OpenArrowReader(std::move(pages)));
  const int64_t end = ranges.back().end;
  int64_t row = ranges.front().begin;
  PARKA_ASSIGN(RowGroupReader reader,
               RowGroupReader::Open(*file, row_group, selection.columns, row));
  while (row < end) {
    PARKA_ASSIGN(BatchPtr batch,
                 reader.Next(std::min(end - row, limits.batch_rows),
                             std::clamp<int64_t>(limits.buffer_bytes, 1 << 20, 256 << 20)));
    const int64_t first = std::exchange(row, row + batch->num_rows());
    PARKA_ASSIGN(batch, RowsWithin(std::move(batch), first, ranges));
    if (batch->num_rows() == 0) continue;
    if (selection.renamed) {
      PARKA_ASSIGN(batch, RenameColumns(*batch, selection.renamed));
    }
    PARKA_ASSIGN(batch, selection.projection->Apply(*batch));
    PARKA_ASSIGN(batch, view_.WithPartitionValues(std::move(batch)));
    PARKA_TRY(visit(batch));
  }
  return Status::OK();
}

Result<BatchPtr> ParquetReader::Take(const Selection& selection, std::span<const int64_t> rows,
                                     bool coalesce) const {
  constexpr int64_t kBufferBytes = 32 << 20;
  std::vector<BatchPtr> batches;
  for (int group = 0; group < row_groups(); ++group) {
    std::vector<RowRange> ranges;
    for (; !rows.empty() && rows[0] < first_row(group + 1); rows = rows.subspan(1)) {
      const int64_t row = rows[0] - first_row(group);
      if (!ranges.empty() && row < ranges.back().end) return InternalError("rows must ascend");
      if (ranges.empty() || row > ranges.back().end) ranges.push_back({row, row});
      ++ranges.back().end;
    }
    if (ranges.empty()) continue;
    ReadLimits limits = LimitsFor(group, selection, kBufferBytes, coalesce);
    limits.ranges = ranges;
    PARKA_TRY(Read(group, selection, limits, [&](const BatchPtr& batch) {
      batches.push_back(batch);
      return Status::OK();
    }));
  }
  if (!rows.empty()) return InFile(Corrupt("it has no row {}", rows[0]), name_);
  return ConcatRows(selection.target, batches);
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
    return BoundsFrom(*statistics, rows(row_group), type, calendar_.has_value()).Value(&bounds);
  });
  return unusable.ok() ? bounds : ColumnBounds();
}

Result<std::vector<ParquetReader::BoundedRows>> ParquetReader::BoundsByPage(
    int row_group, const std::string& path, const TypePtr& type) const {
  std::vector<BoundedRows> whole = {{rows(row_group), Bounds(row_group, path, type)}};
  const int leaf = view_.PartitionBounds(path) ? -1 : LeafAt(path);
  // Pages are trusted only as far as their chunk is.
  if (leaf < 0 || whole[0].bounds.nulls < 0) return whole;
  std::vector<BoundedRows> pages;
  const Status status = CatchParquet([&] {
    PARKA_ASSIGN(const PageIndex* index, page_index_->Get());
    PARKA_ASSIGN(const auto places, index->Places(row_group, leaf));
    PARKA_ASSIGN(const auto stored, index->Bounds(row_group, leaf, places.size()));
    for (size_t i = 0; i < stored.size(); ++i) {
      const int64_t end = i + 1 < places.size() ? places[i + 1].first_row : rows(row_group);
      const int64_t count = end - places[i].first_row;
      const PageBounds& page = stored[i];
      const auto statistics = parquet::Statistics::Make(
          footer_->schema()->Column(leaf), page.min, page.max, count - page.nulls, page.nulls, 0,
          page.has_extremes, /*has_null_count=*/true, /*has_distinct_count=*/false);
      pages.push_back(
          {end,
           BoundsFrom(*statistics, count, type, calendar_.has_value()).ValueOr(ColumnBounds())});
    }
    return Status::OK();
  });
  PARKA_TRY(InFile(status, name_));
  return pages.empty() ? whole : pages;
}

Result<ParquetReaderPtr> ParquetReader::Holding(int row_group) const {
  std::vector<ByteRange> chunks;
  chunks.reserve(footer_->num_columns());
  for (int leaf = 0; leaf < footer_->num_columns(); ++leaf) {
    chunks.push_back(ChunkRange(*footer_, row_group, leaf));
  }
  auto holding = std::make_shared<ParquetReader>(*this);
  PARKA_ASSIGN(holding->file_,
               InFile(HoldRanges(file_, std::move(chunks), kHoleWorthARequest), name_));
  return holding;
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

Result<EncodedColumn> ParquetReader::Copy(int row_group, const ColumnEncoder& target, int column,
                                          const Replacements& replacements) const {
  // A fault of the new values is none of this file.
  EncodedColumn values;
  if (!replacements.rows.empty()) {
    PARKA_ASSIGN(values, target.EncodePlain(column, replacements.values));
  }
  const int own = schema_->GetFieldIndex(target.schema()->field(column)->name());
  EncodedColumn leaves;
  const Status status = CatchParquet([&] {
    PARKA_ASSIGN(const PageIndex* index, page_index_->Get());
    const auto group = footer_->RowGroup(row_group);
    for (int leaf = first_leaves_[own]; leaf < first_leaves_[own + 1]; ++leaf) {
      const parquet::ColumnDescriptor& stored = *footer_->schema()->Column(leaf);
      PARKA_ASSIGN(const BufferPtr bytes,
                   ReadWholeRange(*file_, ChunkRange(*footer_, row_group, leaf)));
      PARKA_ASSIGN(EncodedLeafPtr copy, StoredLeaf(*footer_, *index, row_group, leaf, bytes));
      if (copy && !values.empty()) {
        if (!HasSimplePages(stored, *group->ColumnChunk(leaf))) break;
        PARKA_ASSIGN(copy, PatchLeaf(stored, target.options(), copy, replacements.rows,
                                     *values[leaves.size()]));
      }
      if (!copy) break;
      leaves.push_back(std::move(copy));
    }
    return Status::OK();
  });
  PARKA_TRY(InFile(status, name_));
  if (std::ssize(leaves) < first_leaves_[own + 1] - first_leaves_[own]) leaves.clear();
  return leaves;
}

}  // namespace parka
