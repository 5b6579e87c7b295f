// Rewrites a file slice, with any changes, into a base file.

#pragma once

#include "merge/slice_reader.h"
#include "write/base_file_writer.h"
#include "write/cdc_writer.h"
#include "write/stamper.h"

namespace parka {

struct CopyOptions {
  /// A write's own changes to the slice being copied.
  const PositionedChanges* changes = nullptr;
  int32_t slice = 0;
  Stamper* stamper = nullptr;
  /// Null unless the table captures changes.
  CdcWriter* cdc = nullptr;
  /// The new file takes this slice alone, so it can take over its bloom filter.
  bool is_only_slice = true;
  /// Rows follow, so a short last row group should take them in.
  bool rows_follow = false;
  /// Some of the reader's splits. Empty means all.
  std::span<const SliceReader::Split> splits;
};

/// Copies a slice's live rows into a base file: the one path of copy-on-write, compaction and
/// joining small files. Pages in which no value changes are copied as bytes.
/// The reader's payload is the carried columns.
Status CopySlice(const WriteContext& context, const SliceReader& reader, const CopyOptions& options,
                 BaseFileWriter& writer);

}  // namespace parka
