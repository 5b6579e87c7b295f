// Parquet's page index: where each page lies (the offset index) and what it holds (the column
// index). Its calls may throw.

#pragma once

#include <parquet/index_location.h>

#include <memory>
#include <string>
#include <vector>

#include "format/parquet/encoded_leaf.h"
#include "format/parquet/held_ranges.h"

namespace parquet {
class FileMetaDataBuilder;
}

namespace parka {

struct PagePlace {
  ByteRange bytes;
  int64_t first_row = 0;
};

/// That of a stored file. An entry that contradicts the footer counts as absent. Thread-safe.
class PageIndex {
 public:
  /// Reads all of it, as a rule in one request.
  static Result<std::shared_ptr<const PageIndex>> Load(
      const FilePtr& file, std::shared_ptr<const parquet::FileMetaData> footer);

  /// The chunk's data pages, which follow each other up to its end. Empty if absent.
  Result<std::vector<PagePlace>> Places(int row_group, int leaf) const;
  /// Those of its `pages` pages. Empty if absent.
  Result<std::vector<PageBounds>> Bounds(int row_group, int leaf, size_t pages) const;

 private:
  /// Null if absent.
  Result<BufferPtr> Entry(const std::optional<parquet::IndexLocation>& location) const;

  FilePtr file_;
  int64_t file_size_ = 0;
  std::shared_ptr<const parquet::FileMetaData> footer_;
};

/// Collects that of a file that is being written. Every chunk gets an offset index, since some
/// readers refuse a file in which only some have one.
class PageIndexWriter {
 public:
  /// The chunk's first data page is at `offset`.
  Status Add(parquet::ColumnChunkId id, const parquet::ColumnDescriptor& column,
             const EncodedLeaf& leaf, int64_t offset);
  /// The bytes to store at `offset`.
  std::string Finish(int64_t offset, parquet::FileMetaDataBuilder& footer);

 private:
  struct Entries {
    Status Add(parquet::ColumnChunkId id, const auto& builder);

    std::string bytes;
    parquet::IndexLocations locations;
  };

  Entries bounds_;
  Entries places_;
};

}  // namespace parka
