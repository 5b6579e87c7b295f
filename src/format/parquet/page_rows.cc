#include "format/parquet/page_rows.h"

#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <parquet/column_page.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "format/parquet/encoded_leaf.h"
#include "format/parquet/parquet_runs.h"

namespace parka {
namespace {

// The bytes of `count` plain values, or -1 if there are fewer.
int64_t PlainBytes(std::string_view plain, int width, int64_t count) {
  int64_t at = count * width;
  for (int64_t left = width == 0 ? count : 0; left > 0; --left) {
    if (at + 4 > std::ssize(plain)) return -1;
    uint32_t size = 0;
    std::memcpy(&size, plain.data() + at, 4);
    at += 4 + int64_t{size};
  }
  return at > std::ssize(plain) ? -1 : at;
}

bool ReadLevels(std::string_view runs, uint32_t most, int64_t count, std::vector<uint32_t>& out) {
  if (most == 0) return true;
  out.resize(count);
  return RunReader(runs, std::bit_width(most)).Read(out) && LargestOf(out) <= most;
}

}  // namespace

bool HasSimplePages(const parquet::ColumnDescriptor& leaf,
                    const parquet::ColumnChunkMetaData& chunk) {
  using parquet::Encoding;
  const auto is_simple = [](Encoding::type encoding) {
    return encoding == Encoding::PLAIN || encoding == Encoding::PLAIN_DICTIONARY ||
           encoding == Encoding::RLE_DICTIONARY;
  };
  const auto& encodings = chunk.encodings();
  const bool are_known = std::ranges::all_of(encodings, [&](Encoding::type encoding) {
    return is_simple(encoding) || encoding == Encoding::RLE || encoding == Encoding::BIT_PACKED;
  });
  // The list does not tell runs of booleans from those of levels.
  if (leaf.physical_type() == parquet::Type::BOOLEAN &&
      (chunk.encoding_stats().empty() ||
       !std::ranges::all_of(chunk.encoding_stats(), is_simple,
                            &parquet::PageEncodingStats::encoding))) {
    return false;
  }
  // Java names BIT_PACKED for the levels that a leaf does not have.
  const bool has_old_levels =
      leaf.max_repetition_level() > 0
          ? std::ranges::count(encodings, Encoding::BIT_PACKED) > 0
          : leaf.max_definition_level() > 0 && std::ranges::count(encodings, Encoding::RLE) == 0;
  return are_known && !encodings.empty() && !has_old_levels;
}

Result<PageParts> PageParts::Of(const parquet::ColumnDescriptor& leaf, const parquet::Page& page) {
  using parquet::Encoding;
  if (page.type() == parquet::PageType::DICTIONARY_PAGE) return DamagedPage();
  const auto& data = static_cast<const parquet::DataPage&>(page);
  PageParts parts{.places = data.num_values()};
  std::string_view rest(*page.buffer());
  bool is_sound = parts.places >= 0;
  const auto cut = [&](int64_t size) {
    is_sound &= size >= 0 && size <= std::ssize(rest);
    const std::string_view part = rest.substr(0, is_sound ? size : 0);
    rest.remove_prefix(part.size());
    return part;
  };
  const auto cut_sized = [&](Encoding::type encoding) {
    int32_t size = 0;
    is_sound &= encoding == Encoding::RLE;
    std::ranges::copy(cut(4), reinterpret_cast<char*>(&size));
    return cut(size);
  };
  if (page.type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& sized = static_cast<const parquet::DataPageV2&>(page);
    parts.repetition = cut(sized.repetition_levels_byte_length());
    parts.definition = cut(sized.definition_levels_byte_length());
  } else {
    const auto& first = static_cast<const parquet::DataPageV1&>(page);
    if (leaf.max_repetition_level() > 0) {
      parts.repetition = cut_sized(first.repetition_level_encoding());
    }
    if (leaf.max_definition_level() > 0) {
      parts.definition = cut_sized(first.definition_level_encoding());
    }
  }
  parts.indexed =
      data.encoding() == Encoding::RLE_DICTIONARY || data.encoding() == Encoding::PLAIN_DICTIONARY;
  // A page of nulls may lack even the width.
  if (parts.indexed && is_sound && !rest.empty()) parts.bit_width = static_cast<uint8_t>(cut(1)[0]);
  parts.values = rest;
  if (!is_sound || parts.bit_width > 32 || (!parts.indexed && data.encoding() != Encoding::PLAIN)) {
    return DamagedPage();
  }
  return parts;
}

Result<std::vector<std::string_view>> SplitPlain(std::string_view plain, int width, int64_t count) {
  if (count < 0 || PlainBytes(plain, width, count) < 0) return DamagedPage();
  std::vector<std::string_view> values(count);
  const char* at = plain.data();
  for (std::string_view& value : values) {
    auto size = static_cast<uint32_t>(width);
    if (width == 0) std::memcpy(&size, std::exchange(at, at + 4), 4);
    value = {std::exchange(at, at + size), size};
  }
  return values;
}

void AppendPlainValue(std::string_view value, int width, std::string& plain) {
  const auto size = static_cast<uint32_t>(value.size());
  if (width == 0) plain.append(reinterpret_cast<const char*>(&size), 4);
  plain += value;
}

PageRows::PageRows(const parquet::ColumnDescriptor& leaf, bool indexed)
    : max_definition_(leaf.max_definition_level()),
      max_repetition_(leaf.max_repetition_level()),
      width_(PlainWidth(leaf)),
      is_boolean_(leaf.physical_type() == parquet::Type::BOOLEAN),
      indexed_(indexed) {}

Result<PageRows> PageRows::Parse(const parquet::ColumnDescriptor& leaf, const parquet::Page& page,
                                 int64_t rows, int64_t dictionary_size) {
  PARKA_ASSIGN(const PageParts parts, PageParts::Of(leaf, page));
  PageRows parsed(leaf, parts.indexed);
  PARKA_TRY(parsed.ParseLevels(parts, rows));
  if (!parts.indexed) {
    PARKA_TRY(parsed.ParsePlain(page, parts.values));
  } else if (parsed.end_.value > 0) {
    parsed.indexes_.resize(parsed.end_.value);
    if (!RunReader(parts.values, parts.bit_width).Read(parsed.indexes_) ||
        LargestOf(parsed.indexes_) >= dictionary_size) {
      return DamagedPage();
    }
  }
  return parsed;
}

Status PageRows::ParseLevels(const PageParts& parts, int64_t rows) {
  if (rows <= 0 || parts.places < rows || (max_repetition_ == 0 && parts.places > rows) ||
      !ReadLevels(parts.repetition, max_repetition_, parts.places, repetition_) ||
      !ReadLevels(parts.definition, max_definition_, parts.places, definition_) ||
      (max_repetition_ > 0 && (repetition_[0] != 0 || CountOf(repetition_, 0) != rows))) {
    return DamagedPage();
  }
  end_ = {rows, parts.places, max_definition_ == 0 ? rows : CountOf(definition_, max_definition_)};
  return Status::OK();
}

Status PageRows::ParsePlain(const parquet::Page& page, std::string_view values) {
  if (is_boolean_) {
    if (end_.value > 8 * std::ssize(values)) return DamagedPage();
    for (; end_.byte < end_.value; ++end_.byte) {
      own_plain_ += static_cast<char>((values[end_.byte / 8] >> (end_.byte % 8)) & 1);
    }
    return Status::OK();
  }
  end_.byte = PlainBytes(values, width_, end_.value);
  if (end_.byte < 0) return DamagedPage();
  page_ = page.buffer();
  stored_plain_ = values.substr(0, end_.byte);
  return Status::OK();
}

PageRows::Cursor PageRows::Seek(Cursor from, int64_t row) const {
  if (row == end_.row) return end_;
  Cursor to{.row = row, .place = from.place + row - from.row, .byte = from.byte};
  if (max_repetition_ > 0) {
    // Each row takes a place at least, so none of these steps goes too far.
    int64_t begun = CountOf(std::span(repetition_).subspan(from.place, row - from.row), 0);
    for (int64_t left = row - from.row - begun; left > 0; left -= begun) {
      begun = CountOf(std::span(repetition_).subspan(to.place, left), 0);
      to.place += left;
    }
    while (repetition_[to.place] != 0) ++to.place;
  }
  const int64_t places = to.place - from.place;
  const int64_t values =
      end_.value == end_.place
          ? places
          : CountOf(std::span(definition_).subspan(from.place, places), max_definition_);
  to.value = from.value + values;
  if (!indexed_) to.byte += PlainBytes(plain().substr(from.byte), width_, values);
  return to;
}

bool PageRows::HasSameLevels(Cursor begin, Cursor end, const PageRows& other, Cursor other_begin,
                             Cursor other_end) const {
  const auto are_same = [&](const std::vector<uint32_t>& own, const std::vector<uint32_t>& others) {
    return own.empty() ||
           std::equal(own.begin() + begin.place, own.begin() + end.place,
                      others.begin() + other_begin.place, others.begin() + other_end.place);
  };
  return are_same(definition_, other.definition_) && are_same(repetition_, other.repetition_);
}

void PageRows::Renumber(std::span<const uint32_t> indexes) {
  for (uint32_t& index : indexes_) index = indexes[index];
}

void PageRows::Reserve(const PageRows& like) {
  const auto with_room = [](size_t size) { return size + (size / 8); };
  definition_.reserve(with_room(like.definition_.size()));
  repetition_.reserve(with_room(like.repetition_.size()));
  indexes_.reserve(with_room(like.indexes_.size()));
  own_plain_.reserve(with_room(like.plain().size()));
}

void PageRows::Append(const PageRows& from, Cursor begin, Cursor end,
                      std::span<const uint32_t> indexes) {
  const auto add_levels = [&](std::vector<uint32_t>& own, const std::vector<uint32_t>& others) {
    if (others.empty()) return;
    own.insert(own.end(), others.begin() + begin.place, others.begin() + end.place);
  };
  add_levels(definition_, from.definition_);
  add_levels(repetition_, from.repetition_);
  if (indexed_) {
    if (from.indexed_) indexes = from.Indexes(begin, end);
    indexes_.insert(indexes_.end(), indexes.begin(), indexes.end());
  } else {
    own_plain_ += from.Plain(begin, end);
  }
  end_ = {end_.row + end.row - begin.row, end_.place + end.place - begin.place,
          end_.value + end.value - begin.value, std::ssize(own_plain_)};
}

std::string PageRows::Body(int64_t dictionary_size) const {
  std::string body;
  body.reserve(plain().size() + end_.place + (2 * indexes_.size()));
  if (max_repetition_ > 0) AppendSizedLevels(repetition_, max_repetition_, body);
  if (max_definition_ > 0) AppendSizedLevels(definition_, max_definition_, body);
  if (indexed_) {
    body += static_cast<char>(IndexWidth(dictionary_size));
    AppendRuns(indexes_, IndexWidth(dictionary_size), body);
  } else if (is_boolean_) {
    const size_t start = body.size();
    body.resize(start + arrow::bit_util::BytesForBits(end_.value));
    for (int64_t i = 0; i < end_.value; ++i) {
      arrow::bit_util::SetBitTo(reinterpret_cast<uint8_t*>(&body[start]), i, own_plain_[i] != 0);
    }
  } else {
    body += plain();
  }
  return body;
}

}  // namespace parka
