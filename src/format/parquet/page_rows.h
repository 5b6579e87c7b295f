// A data page taken apart so far that rows can be cut out of it and put into another.

#pragma once

#include <parquet/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrow_types.h"
#include "base/error.h"

namespace parquet {
class ColumnChunkMetaData;
class Page;
}  // namespace parquet

namespace parka {

/// Whether the chunk's values are all plain or in its dictionary, with levels in runs.
bool HasSimplePages(const parquet::ColumnDescriptor& leaf,
                    const parquet::ColumnChunkMetaData& chunk);

/// The bytes of a data page of either version.
struct PageParts {
  static Result<PageParts> Of(const parquet::ColumnDescriptor& leaf, const parquet::Page& page);

  int64_t places = 0;
  std::string_view repetition;
  std::string_view definition;
  /// Whether `values` are runs of indexes into the dictionary, of that width.
  bool indexed = false;
  int bit_width = 0;
  std::string_view values;
};

/// The first `count` values of `plain`, text without its length. `width` is as PlainWidth gives it.
Result<std::vector<std::string_view>> SplitPlain(std::string_view plain, int width, int64_t count);
void AppendPlainValue(std::string_view value, int width, std::string& plain);

/// Values keep their encoding, so it serves every type.
class PageRows {
 public:
  /// Where a row begins.
  struct Cursor {
    int64_t row = 0;
    int64_t place = 0;
    int64_t value = 0;
    int64_t byte = 0;
  };

  /// Without rows.
  PageRows(const parquet::ColumnDescriptor& leaf, bool indexed);
  /// kCorrupt unless the page holds just `rows` whole rows, and indexes below `dictionary_size`.
  static Result<PageRows> Parse(const parquet::ColumnDescriptor& leaf, const parquet::Page& page,
                                int64_t rows, int64_t dictionary_size);

  bool indexed() const { return indexed_; }
  const Cursor& end() const { return end_; }
  /// Where a later row begins.
  Cursor Seek(Cursor from, int64_t row) const;

  bool HasSameLevels(Cursor begin, Cursor end, const PageRows& other, Cursor other_begin,
                     Cursor other_end) const;
  /// Of a plain page.
  std::string_view Plain(Cursor begin, Cursor end) const {
    return plain().substr(begin.byte, end.byte - begin.byte);
  }
  /// Of an indexed page.
  std::span<const uint32_t> Indexes(Cursor begin, Cursor end) const {
    return std::span(indexes_).subspan(begin.value, end.value - begin.value);
  }
  /// Changes each index to `indexes[index]`.
  void Renumber(std::span<const uint32_t> indexes);

  /// Makes room for about as much as `like` holds.
  void Reserve(const PageRows& like);
  /// Adds rows of another page. If only this one is indexed, `indexes` stand for their values.
  void Append(const PageRows& from, Cursor begin, Cursor end,
              std::span<const uint32_t> indexes = {});
  /// As a page of version 1.
  std::string Body(int64_t dictionary_size) const;

 private:
  Status ParseLevels(const PageParts& parts, int64_t rows);
  Status ParsePlain(const parquet::Page& page, std::string_view values);
  std::string_view plain() const { return page_ ? stored_plain_ : own_plain_; }

  uint32_t max_definition_;
  uint32_t max_repetition_;
  int width_;
  bool is_boolean_;
  bool indexed_;
  Cursor end_;
  /// Each is empty where its highest level is 0.
  std::vector<uint32_t> definition_;
  std::vector<uint32_t> repetition_;
  std::vector<uint32_t> indexes_;
  /// Booleans take a byte each.
  std::string own_plain_;
  BufferPtr page_;
  std::string_view stored_plain_;
};

}  // namespace parka
