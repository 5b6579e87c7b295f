#include "format/parquet/page_index.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/size_statistics.h>

#include <algorithm>

namespace parka {
namespace {

bool LiesWithin(const std::optional<parquet::IndexLocation>& location, int64_t file_size) {
  return location && location->offset > 0 && location->length > 0 &&
         location->length <= file_size - location->offset;
}

template <typename Parse>
auto ParsedOrNull(Parse parse) -> decltype(parse()) {
  try {
    return parse();
  } catch (const parquet::ParquetException&) {
    return nullptr;
  }
}

bool FitsColumnIndex(const PageBounds& bounds) {
  return !bounds.has_values ||
         (bounds.has_extremes && !bounds.has_nan &&
          std::max(bounds.min.size(), bounds.max.size()) <= ValueOrder::kLongestBound);
}

}  // namespace

Result<std::shared_ptr<const PageIndex>> PageIndex::Load(
    const FilePtr& file, std::shared_ptr<const parquet::FileMetaData> footer) {
  auto index = std::make_shared<PageIndex>();
  PARKA_ASSIGN(index->file_size_, file->GetSize());
  std::vector<ByteRange> ranges;
  for (int row_group = 0; row_group < footer->num_row_groups(); ++row_group) {
    const auto group = footer->RowGroup(row_group);
    for (int leaf = 0; leaf < group->num_columns(); ++leaf) {
      const auto chunk = group->ColumnChunk(leaf);
      for (const auto& at : {chunk->GetColumnIndexLocation(), chunk->GetOffsetIndexLocation()}) {
        if (at && LiesWithin(at, index->file_size_)) ranges.push_back({at->offset, at->length});
      }
    }
  }
  PARKA_ASSIGN(index->file_, HoldRanges(file, std::move(ranges), kHoleWorthARequest / 16));
  index->footer_ = std::move(footer);
  return index;
}

Result<BufferPtr> PageIndex::Entry(const std::optional<parquet::IndexLocation>& location) const {
  if (!location || !LiesWithin(location, file_size_)) return nullptr;
  return ReadWholeRange(*file_, {location->offset, location->length});
}

Result<std::vector<PagePlace>> PageIndex::Places(int row_group, int leaf) const {
  const auto group = footer_->RowGroup(row_group);
  PARKA_ASSIGN(const BufferPtr bytes, Entry(group->ColumnChunk(leaf)->GetOffsetIndexLocation()));
  const ByteRange chunk = ChunkRange(*footer_, row_group, leaf);
  std::vector<PagePlace> places;
  if (!bytes || chunk.offset < 0 || chunk.size > file_size_ - chunk.offset) return places;
  const auto index = ParsedOrNull([&] {
    return parquet::OffsetIndex::Make(bytes->data(), bytes->size(),
                                      parquet::default_reader_properties());
  });
  if (!index) return places;
  int64_t end = 0;
  for (const auto& [offset, size, row] : index->page_locations()) {
    const bool follows = places.empty() ? offset >= chunk.offset && row == 0
                                        : offset == end && row > places.back().first_row;
    if (!follows || size <= 0 || offset > file_size_ || row >= group->num_rows()) {
      return std::vector<PagePlace>();
    }
    places.push_back({{offset, size}, row});
    end = offset + size;
  }
  if (end != chunk.offset + chunk.size) places.clear();
  return places;
}

Result<std::vector<PageBounds>> PageIndex::Bounds(int row_group, int leaf, size_t pages) const {
  const auto chunk = footer_->RowGroup(row_group)->ColumnChunk(leaf);
  const parquet::ColumnDescriptor& column = *footer_->schema()->Column(leaf);
  const ValueOrder order(column);
  std::vector<PageBounds> all;
  if (!order.is_known()) return all;
  PARKA_ASSIGN(const BufferPtr bytes, Entry(chunk->GetColumnIndexLocation()));
  if (!bytes) return all;
  const auto index = ParsedOrNull([&] {
    return parquet::ColumnIndex::Make(column, bytes->data(), bytes->size(),
                                      parquet::default_reader_properties());
  });
  if (!index || !index->has_null_counts() || index->null_pages().size() != pages ||
      index->null_counts().size() != pages) {
    return all;
  }
  for (size_t page = 0; page < pages; ++page) {
    PageBounds bounds{.nulls = index->null_counts()[page]};
    bounds.has_values = bounds.has_extremes = !index->null_pages()[page];
    // Without statistics, some releases of parquet-java mark every page as null, with no count.
    bool is_sound = bounds.nulls >= (bounds.has_values ? 0 : 1) && bounds.nulls <= INT32_MAX;
    if (bounds.has_values) {
      const std::array<std::string_view, 2> ends = {index->encoded_min_values()[page],
                                                    index->encoded_max_values()[page]};
      is_sound &= order.Fits(ends[0]) && order.Fits(ends[1]) && !order.Less(ends[1], ends[0]);
      bounds.has_extremes = false;
      if (is_sound) order.Widen(bounds, ends);
      order.Shorten(bounds);
    }
    if (!is_sound || bounds.has_nan) return std::vector<PageBounds>();
    all.push_back(std::move(bounds));
  }
  return all;
}

Status PageIndexWriter::Entries::Add(parquet::ColumnChunkId id, const auto& builder) {
  PARKA_ASSIGN(const auto sink, arrow::io::BufferOutputStream::Create());
  builder.WriteTo(sink.get());
  PARKA_ASSIGN(const BufferPtr entry, sink->Finish());
  if (entry->size() == 0) return Status::OK();
  locations.push_back({id, {std::ssize(bytes), static_cast<int32_t>(entry->size())}});
  bytes += std::string_view(*entry);
  return Status::OK();
}

Status PageIndexWriter::Add(parquet::ColumnChunkId id, const parquet::ColumnDescriptor& column,
                            const EncodedLeaf& leaf, int64_t offset) {
  const auto places = parquet::OffsetIndexBuilder::Make();
  for (const EncodedPage& page : leaf.pages) {
    places->AddPage(offset, static_cast<int32_t>(page.bytes->size()), page.first_row);
    offset += page.bytes->size();
  }
  places->Finish(0);
  PARKA_TRY(places_.Add(id, *places));
  if (!leaf.has_bounds || !std::ranges::all_of(leaf.pages, FitsColumnIndex, &EncodedPage::bounds)) {
    return Status::OK();
  }
  const auto bounds = parquet::ColumnIndexBuilder::Make(&column);
  for (const EncodedPage& page : leaf.pages) {
    parquet::EncodedStatistics statistics;
    statistics.set_null_count(page.bounds.nulls);
    statistics.all_null_value = !page.bounds.has_values;
    if (page.bounds.has_values) statistics.set_min(page.bounds.min).set_max(page.bounds.max);
    bounds->AddPage(statistics, {});
  }
  bounds->Finish();
  return bounds_.Add(id, *bounds);
}

std::string PageIndexWriter::Finish(int64_t offset, parquet::FileMetaDataBuilder& footer) {
  for (auto& [id, at] : bounds_.locations) at.offset += offset;
  for (auto& [id, at] : places_.locations) at.offset += offset + std::ssize(bounds_.bytes);
  footer.SetIndexLocations(parquet::IndexKind::kColumnIndex, bounds_.locations);
  footer.SetIndexLocations(parquet::IndexKind::kOffsetIndex, places_.locations);
  return bounds_.bytes + places_.bytes;
}

}  // namespace parka
