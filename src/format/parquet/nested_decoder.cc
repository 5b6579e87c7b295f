#include "format/parquet/nested_decoder.h"

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/simd.h"
#include "format/parquet/encoded_leaf.h"
#include "format/parquet/value_decoder.h"

namespace parka {

// Which places of a leaf are elements of a field's array, and which of those are not null.
struct FieldSlots {
  uint32_t least_definition = 0;
  uint32_t most_repetition = 0;
  uint32_t valid_from = 0;
};

namespace {

using Levels = std::span<const uint32_t>;

PARKA_X86_CLONES("avx2")
void MarkAtLeast(Levels levels, uint32_t least, uint8_t* __restrict flags) {
  for (size_t i = 0; i < levels.size(); ++i) flags[i] = levels[i] >= least ? 1 : 0;
}

// Each of these loops writes for every place, and moves on only after a slot. So its output needs
// room for all places, and it has no branch to mispredict.
int64_t MarkSlots(Levels definition, Levels repetition, FieldSlots slots,
                  uint8_t* __restrict valid) {
  int64_t count = 0;
  for (size_t i = 0; i < definition.size(); ++i) {
    valid[count] = definition[i] >= slots.valid_from ? 1 : 0;
    count += static_cast<int>(definition[i] >= slots.least_definition) &
             static_cast<int>(repetition[i] <= slots.most_repetition);
  }
  return count;
}

int64_t MarkLists(Levels definition, Levels repetition, FieldSlots slots, uint8_t* __restrict valid,
                  int32_t* __restrict offsets) {
  int64_t count = 0;
  int32_t items = 0;
  for (size_t i = 0; i < definition.size(); ++i) {
    valid[count] = definition[i] >= slots.valid_from ? 1 : 0;
    offsets[count] = items;
    count += static_cast<int>(definition[i] >= slots.least_definition) &
             static_cast<int>(repetition[i] <= slots.most_repetition);
    items += static_cast<int>(definition[i] > slots.valid_from) &
             static_cast<int>(repetition[i] <= slots.most_repetition + 1);
  }
  offsets[count] = items;
  return count;
}

// From bytes of 0 and 1, of which there are 8 to spare. The bits that follow in the word are 0.
Result<BufferPtr> PackFlags(uint8_t* flags, int64_t count) {
  PARKA_ASSIGN(BufferPtr bits, arrow::AllocateEmptyBitmap(count + 64));
  std::memset(flags + count, 0, 8);
  uint8_t* const out = bits->mutable_data();
  for (int64_t i = 0; 8 * i < count; ++i) {
    uint64_t eight = 0;
    std::memcpy(&eight, flags + (8 * i), 8);
    out[i] = static_cast<uint8_t>((eight * 0x0102040810204080) >> 56);
  }
  return bits;
}

template <typename T>
void ScatterValues(const uint8_t* dense, const uint8_t* valid, int64_t count, uint8_t* out) {
  std::memset(out, 0, count * sizeof(T));
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t word = 0;
    std::memcpy(&word, valid + (first / 8), 8);
    for (; word != 0; word &= word - 1, dense += sizeof(T)) {
      std::memcpy(out + ((first + std::countr_zero(word)) * sizeof(T)), dense, sizeof(T));
    }
  }
}

bool IsListOrMap(const arrow::DataType& type) {
  return type.id() == arrow::Type::LIST || type.id() == arrow::Type::MAP;
}

}  // namespace

struct NestedDecoder::Node {
  // `outer` are the slots of a required field in this one's stead.
  Node(const arrow::Field& field, FieldSlots outer, size_t& next_leaf)
      : type(field.type()), is_nullable(field.nullable()), slots(outer), first_leaf(next_leaf) {
    slots.valid_from += is_nullable ? 1 : 0;
    FieldSlots inner = slots;
    if (IsListOrMap(*type)) {
      inner = {slots.valid_from + 1, slots.most_repetition + 1, slots.valid_from + 1};
    } else if (type->id() != arrow::Type::STRUCT || type->num_fields() == 0) {
      ++next_leaf;
      return;
    }
    for (const FieldPtr& child : type->fields()) children.emplace_back(*child, inner, next_leaf);
  }

  void ListLeaves(std::vector<const Node*>& leaves) const {
    if (children.empty()) leaves.push_back(this);
    for (const Node& child : children) child.ListLeaves(leaves);
  }

  TypePtr type;
  bool is_nullable;
  FieldSlots slots;
  size_t first_leaf;
  std::vector<Node> children;
};

// One leaf's share of a batch.
struct NestedDecoder::Places {
  // Sets `array`'s nulls, and a list's offsets. The flags of its slots stay in `valid`.
  Status Shape(const Node& node, arrow::ArrayData& array) {
    const bool is_list = IsListOrMap(*node.type);
    if (!is_list && !node.is_nullable && !node.children.empty()) return Status::OK();
    const int64_t count = std::ssize(definition);
    valid.resize(count + 9);
    int64_t slots = count;
    if (is_list) {
      PARKA_ASSIGN(auto offsets, arrow::AllocateResizableBuffer(4 * (count + 1)));
      slots = MarkLists(definition, repetition, node.slots, valid.data(),
                        offsets->mutable_data_as<int32_t>());
      PARKA_TRY(offsets->Resize(4 * (slots + 1), /*shrink_to_fit=*/slots < count / 2));
      array.buffers.push_back(std::move(offsets));
    } else if (repetition.empty()) {
      MarkAtLeast(definition, node.slots.valid_from, valid.data());
    } else {
      slots = MarkSlots(definition, repetition, node.slots, valid.data());
    }
    if (slots != array.length) return DamagedPage();
    PARKA_ASSIGN(array.buffers[0], PackFlags(valid.data(), slots));
    array.null_count = slots - arrow::internal::CountSetBits(array.buffers[0]->data(), 0, slots);
    return Status::OK();
  }

  // Gives a leaf's array its values.
  Status Fill(const Node& node, int width, arrow::ArrayData& array) {
    const int64_t length = array.length;
    if (values != length) PARKA_TRY(Shape(node, array));
    if (values != length - array.null_count) return DamagedPage();
    constexpr int64_t kSpare = 8;
    PARKA_TRY(dense.Reserve(kSpare));
    PARKA_ASSIGN(BufferPtr found, dense.Finish(/*shrink_to_fit=*/false));
    if (values != length) {
      PARKA_ASSIGN(BufferPtr spread,
                   arrow::AllocateBuffer((length * (width == 0 ? 4 : width)) + kSpare));
      if (width == 0) {
        const auto* end = found->data_as<int32_t>();
        auto* const out = spread->mutable_data_as<int32_t>();
        const uint8_t* const flags = valid.data();
        out[0] = 0;
        for (int64_t i = 0; i < length; ++i) out[i + 1] = *(end += flags[i]);
      } else {
        WithWidth(width, [&]<typename T>(T) {
          ScatterValues<T>(found->data(), array.buffers[0]->data(), length, spread->mutable_data());
        });
      }
      found = std::move(spread);
    }
    if (width == 1) {
      PARKA_ASSIGN(found, PackFlags(found->mutable_data(), length));
    }
    array.buffers.push_back(std::move(found));
    return width == 0 ? text.Finish().Value(&array.buffers.emplace_back()) : Status::OK();
  }

  /// Whose they are.
  size_t leaf = SIZE_MAX;
  std::vector<uint32_t> definition;
  /// Empty outside lists and maps.
  std::vector<uint32_t> repetition;
  int64_t values = 0;
  /// The values that are not null, or for text, 0 and where each ends.
  arrow::BufferBuilder dense;
  arrow::BufferBuilder text;
  std::vector<uint8_t> valid;
};

class NestedDecoder::LeafStream {
 public:
  LeafStream(Leaf leaf, const arrow::DataType& type)
      : column_(*leaf.column), pages_(std::move(leaf.pages)), values_(column_, type) {}

  const ValueDecoder& values() const { return values_; }

  Status Start() {
    page_ = pages_->NextPage();
    if (page_ && page_->type() == parquet::PageType::DICTIONARY_PAGE) {
      PARKA_TRY(values_.LoadDictionary(*page_));
      page_ = pages_->NextPage();
    }
    return EnterPage();
  }

  Status Read(int64_t rows, Places& out) {
    out.definition.clear();
    out.repetition.clear();
    out.values = 0;
    if (values_.width() == 0) PARKA_TRY(out.dense.Append(4, 0));
    const bool repeats = column_.max_repetition_level() > 0;
    // A row with lists ends only where the next begins, which may be in the next page.
    for (int64_t left = rows; page_;) {
      int64_t count = std::min(left, places_left_);
      if (repeats) {
        PARKA_ASSIGN(count, ReadRepetition(left, out.repetition));
      } else {
        left -= count;
      }
      PARKA_TRY(ReadPlaces(count, out));
      if (repeats ? next_row_seen_ : left == 0) break;
      page_ = pages_->NextPage();
      PARKA_TRY(EnterPage());
    }
    const bool is_whole =
        repeats ? CountOf(out.repetition, 0) == rows && out.repetition[0] == 0 &&
                      std::cmp_less_equal(LargestOf(out.repetition), column_.max_repetition_level())
                : std::ssize(out.definition) == rows;
    return is_whole ? Status::OK() : DamagedPage();
  }

 private:
  Status EnterPage() {
    if (!page_) return Status::OK();
    PARKA_ASSIGN(const PageParts parts, PageParts::Of(column_, *page_));
    const auto width_of = [](uint16_t most) { return std::bit_width(most); };
    places_left_ = parts.places;
    repetition_ = RunReader(parts.repetition, width_of(column_.max_repetition_level()));
    definition_ = RunReader(parts.definition, width_of(column_.max_definition_level()));
    values_.StartPage(parts);
    return Status::OK();
  }

  // Appends this page's levels of the row under way and `rows` more, and returns their number.
  Result<int64_t> ReadRepetition(int64_t& rows, std::vector<uint32_t>& levels) {
    const int64_t first = std::ssize(levels);
    int64_t count = 0;
    if (std::exchange(next_row_seen_, false)) {
      levels.push_back(0);
      ++count;
      --rows;
    }
    while (count < places_left_ && !next_row_seen_) {
      // Each row takes a place at least, so only the last of these can be of a row too many.
      const int64_t step = std::min(places_left_ - count, rows + 1);
      if (first + count + step > INT32_MAX) return Invalid("a batch holds too many items");
      levels.resize(first + count + step);
      const auto fresh = std::span(levels).last(step);
      if (!repetition_.Read(fresh)) return DamagedPage();
      count += step;
      rows -= CountOf(fresh, 0);
      next_row_seen_ = rows < 0;
    }
    if (next_row_seen_) levels.pop_back();
    return std::ssize(levels) - first;
  }

  Status ReadPlaces(int64_t count, Places& out) {
    const uint32_t present = column_.max_definition_level();
    out.definition.resize(out.definition.size() + count);
    const auto fresh = std::span(out.definition).last(count);
    if (present > 0 && (!definition_.Read(fresh) || LargestOf(fresh) > present)) {
      return DamagedPage();
    }
    places_left_ -= count;
    const int64_t values = CountOf(fresh, present);
    if (values == 0) return Status::OK();
    out.values += values;
    const int64_t bytes = values * (values_.width() == 0 ? 4 : values_.width());
    PARKA_TRY(out.dense.Reserve(bytes + 8));
    uint8_t* const to = out.dense.mutable_data() + out.dense.length();
    out.dense.UnsafeAdvance(bytes);
    return values_.width() == 0 ? values_.ReadText(values, reinterpret_cast<int32_t*>(to), out.text)
                                : values_.ReadFixed(values, to);
  }

  const parquet::ColumnDescriptor& column_;
  const std::unique_ptr<parquet::PageReader> pages_;
  ValueDecoder values_;
  /// Null after the last.
  std::shared_ptr<parquet::Page> page_;
  int64_t places_left_ = 0;
  RunReader repetition_;
  RunReader definition_;
  /// The repetition level of the next place has been read, and is 0.
  bool next_row_seen_ = false;
};

NestedDecoder::NestedDecoder() = default;
NestedDecoder::~NestedDecoder() = default;

bool NestedDecoder::Handles(const arrow::Field& field, const parquet::RowGroupMetaData& group,
                            std::span<const int> leaves) {
  size_t count = 0;
  const Node root(field, {}, count);
  std::vector<const Node*> nodes;
  root.ListLeaves(nodes);
  return std::ranges::equal(nodes, leaves, [&](const Node* node, int leaf) {
    const parquet::ColumnDescriptor& column = *group.schema()->Column(leaf);
    return std::cmp_equal(node->slots.valid_from, column.max_definition_level()) &&
           std::cmp_equal(node->slots.most_repetition, column.max_repetition_level()) &&
           ValueDecoder::Handles(column, *group.ColumnChunk(leaf), *node->type);
  });
}

Result<std::unique_ptr<NestedDecoder>> NestedDecoder::Open(const arrow::Field& field,
                                                           std::vector<Leaf> leaves,
                                                           int64_t first_row) {
  auto decoder = std::make_unique<NestedDecoder>();
  size_t count = 0;
  decoder->root_ = std::make_unique<Node>(field, FieldSlots(), count);
  std::vector<const Node*> nodes;
  decoder->root_->ListLeaves(nodes);
  for (size_t i = 0; i < count; ++i) {
    const int64_t places = std::clamp<int64_t>(leaves[i].places_per_row, 1, 1 << 20);
    LeafStream& stream = *decoder->leaves_.emplace_back(
        std::make_unique<LeafStream>(std::move(leaves[i]), *nodes[i]->type));
    PARKA_TRY(stream.Start());
    decoder->hidden_row_bytes_ += places * stream.values().longest_dictionary_value();
    constexpr int64_t kRowsAtOnce = 256;
    for (int64_t left = first_row; left > 0; left -= kRowsAtOnce) {
      Places skipped;
      PARKA_TRY(stream.Read(std::min(left, kRowsAtOnce), skipped));
    }
  }
  return decoder;
}

// A field takes its shape from the first leaf below it.
Result<std::shared_ptr<arrow::ArrayData>> NestedDecoder::Assemble(const Node& node, int64_t rows,
                                                                  int64_t length, Places& places) {
  LeafStream& stream = *leaves_[node.first_leaf];
  if (std::exchange(places.leaf, node.first_leaf) != node.first_leaf) {
    PARKA_TRY(stream.Read(rows, places));
  }
  auto array = arrow::ArrayData::Make(node.type, length, {nullptr}, /*null_count=*/0);
  PARKA_TRY(node.children.empty() ? places.Fill(node, stream.values().width(), *array)
                                  : places.Shape(node, *array));
  if (!node.is_nullable || array->null_count == 0) {
    array->buffers[0] = nullptr;
    array->null_count = 0;
  }
  const int64_t inner = IsListOrMap(*node.type) ? array->GetValues<int32_t>(1)[length] : length;
  for (const Node& child : node.children) {
    PARKA_ASSIGN(array->child_data.emplace_back(), Assemble(child, rows, inner, places));
  }
  return array;
}

Result<ArrayPtr> NestedDecoder::Next(int64_t rows) {
  Places places;
  places.definition.reserve(rows + (rows / 2));
  PARKA_ASSIGN(const auto array, Assemble(*root_, rows, rows, places));
  return arrow::MakeArray(array);
}

}  // namespace parka
