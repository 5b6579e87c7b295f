#include "format/parquet/page_patcher.h"

#include <arrow/buffer.h>
#include <parquet/column_page.h>
#include <parquet/schema.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "format/parquet/page_rows.h"

namespace parka {
namespace {

using Cursor = PageRows::Cursor;
using ValueViews = std::vector<std::string_view>;

class LeafPatcher {
 public:
  LeafPatcher(const parquet::ColumnDescriptor& column, const ParquetOptions& options,
              const EncodedLeafPtr& stored)
      : column_(column),
        options_(options),
        stored_(stored),
        order_(column),
        width_(PlainWidth(column)),
        leaf_(*stored),
        states_(stored->pages.size()),
        changes_(column, /*indexed=*/false) {}

  Result<EncodedLeafPtr> Run(std::span<const int64_t> rows, const EncodedLeaf& values) {
    if (!order_.is_known()) return nullptr;
    PARKA_TRY(LoadChanges(values));
    PARKA_TRY(LoadDictionary());
    for (size_t page = 0; page < states_.size() && !gives_up_; ++page) {
      const auto end = std::ranges::lower_bound(rows, leaf_.EndOf(page));
      if (end != rows.begin()) PARKA_TRY(PatchPage(page, {rows.begin(), end}));
      rows = {end, rows.end()};
    }
    if (gives_up_) return nullptr;
    if (std::ranges::none_of(states_, &PageState::is_changed)) return stored_;
    PARKA_TRY(FindBounds());
    PARKA_TRY(FinishDictionary());
    if (gives_up_) return nullptr;
    leaf_.uncompressed_bytes += maker_->uncompressed_bytes();
    return std::make_shared<EncodedLeaf>(std::move(leaf_));
  }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  struct PageState {
    /// Indexed pages are kept once they are open, since the dictionary may yet change.
    std::optional<PageRows> rows;
    parquet::Encoding::type encoding = parquet::Encoding::PLAIN;
    /// Of the stored page, without its header.
    int64_t uncompressed_bytes = 0;
    bool is_plain = false;
    bool is_changed = false;
    /// Whether its bounds are values that it holds, which stored bounds of text need not be.
    bool has_exact_bounds = false;
  };

  Status LoadChanges(const EncodedLeaf& values) {
    for (size_t i = 0; i < values.pages.size(); ++i) {
      PARKA_ASSIGN(const auto page,
                   OpenPage(column_, arrow::Compression::UNCOMPRESSED, values.pages[i].bytes));
      PARKA_ASSIGN(const PageRows rows,
                   PageRows::Parse(column_, *page, values.EndOf(i) - values.pages[i].first_row, 0));
      changes_.Append(rows, {}, rows.end());
    }
    return SplitPlain(changes_.Plain({}, changes_.end()), width_, changes_.end().value)
        .Value(&new_values_);
  }

  Status LoadDictionary() {
    if (!leaf_.dictionary) return Status::OK();
    PARKA_ASSIGN(dictionary_page_, OpenPage(column_, options_.codec, leaf_.dictionary));
    if (dictionary_page_->type() != parquet::PageType::DICTIONARY_PAGE) return DamagedPage();
    stored_entries_ = static_cast<parquet::DictionaryPage&>(*dictionary_page_).num_values();
    return SplitPlain(std::string_view(*dictionary_page_->buffer()), width_, stored_entries_)
        .Value(&entries_);
  }

  // Adds the value to the dictionary if need be. The changes are few, so it is they that are
  // hashed.
  uint32_t IndexOf(std::string_view value) {
    if (index_of_.empty()) {
      index_of_.reserve(4 * new_values_.size());
      for (const std::string_view each : new_values_) index_of_.emplace(each, kAbsent);
      for (uint32_t index = 0; index < entries_.size(); ++index) {
        const auto found = index_of_.find(entries_[index]);
        if (found != index_of_.end()) found->second = index;
      }
    }
    uint32_t& index = index_of_[value];
    if (index == kAbsent) {
      index = entries_.size();
      entries_.push_back(value);
    }
    return index;
  }

  // The page as it now is. A plain one goes to `plain`.
  Result<const PageRows*> Open(size_t page, std::optional<PageRows>& plain) {
    PageState& state = states_[page];
    if (state.rows) return &*state.rows;
    PARKA_ASSIGN(const auto opened, OpenPage(column_, options_.codec, leaf_.pages[page].bytes));
    PARKA_ASSIGN(PageRows rows,
                 PageRows::Parse(column_, *opened, leaf_.EndOf(page) - leaf_.pages[page].first_row,
                                 stored_entries_));
    gives_up_ |= opened->type() != parquet::PageType::DATA_PAGE;
    state.encoding = static_cast<const parquet::DataPage&>(*opened).encoding();
    state.uncompressed_bytes = opened->size();
    state.is_plain = !rows.indexed();
    return &(state.is_plain ? plain : state.rows).emplace(std::move(rows));
  }

  Result<ValueViews> ValuesIn(const PageRows& rows, Cursor begin, Cursor end) const {
    if (!rows.indexed()) return SplitPlain(rows.Plain(begin, end), width_, end.value - begin.value);
    ValueViews values;
    for (const uint32_t index : rows.Indexes(begin, end)) values.push_back(entries_[index]);
    return values;
  }

  bool IsSame(const PageRows& rows, Cursor begin, Cursor end, Cursor from, Cursor to) const {
    if (!rows.HasSameLevels(begin, end, changes_, from, to)) return false;
    if (!rows.indexed()) return rows.Plain(begin, end) == changes_.Plain(from, to);
    return std::ranges::equal(rows.Indexes(begin, end), NewValues(from, to), {},
                              [&](uint32_t index) { return entries_[index]; });
  }

  std::span<const std::string_view> NewValues(Cursor from, Cursor to) const {
    return std::span(new_values_).subspan(from.value, to.value - from.value);
  }

  Status PatchPage(size_t page, std::span<const int64_t> rows) {
    std::optional<PageRows> plain;
    PARKA_ASSIGN(const PageRows* old, Open(page, plain));
    PageRows patched(column_, old->indexed());
    ValueViews removed;
    ValueViews added;
    std::vector<uint32_t> indexes;
    Cursor copied;
    Cursor end;
    for (const int64_t row : rows) {
      const Cursor begin = old->Seek(end, row - leaf_.pages[page].first_row);
      end = old->Seek(begin, begin.row + 1);
      const Cursor from = next_change_;
      next_change_ = changes_.Seek(from, from.row + 1);
      if (IsSame(*old, begin, end, from, next_change_)) continue;
      if (copied.row == 0) patched.Reserve(*old);
      PARKA_ASSIGN(const ValueViews values, ValuesIn(*old, begin, end));
      removed.insert(removed.end(), values.begin(), values.end());
      indexes.clear();
      for (const std::string_view value : NewValues(from, next_change_)) {
        added.push_back(value);
        if (old->indexed()) indexes.push_back(IndexOf(value));
      }
      if (old->indexed())
        std::ranges::copy(old->Indexes(begin, end), std::back_inserter(replaced_));
      patched.Append(*old, std::exchange(copied, end), begin);
      patched.Append(changes_, from, next_change_, indexes);
    }
    if (copied.row == 0) return Status::OK();
    patched.Append(*old, copied, old->end());
    constexpr int64_t kLargePage = 2 << 20;
    gives_up_ |=
        patched.end().byte > std::max({old->end().byte, 2 * options_.page_bytes, kLargePage});
    if (gives_up_) return Status::OK();
    leaf_.places += patched.end().place - old->end().place;
    states_[page].is_changed = true;
    PARKA_TRY(UpdateBounds(page, patched, removed, added));
    if (!patched.indexed()) return Store(page, patched);
    states_[page].rows = std::move(patched);
    return Status::OK();
  }

  Status Store(size_t page, const PageRows& rows) {
    BufferPtr& bytes = leaf_.pages[page].bytes;
    leaf_.uncompressed_bytes -= PageHeaderBytes(column_, bytes) + states_[page].uncompressed_bytes;
    if (!maker_) maker_.emplace(column_, options_.codec);
    return maker_->Data(rows.Body(std::ssize(entries_)), rows.end().place, states_[page].encoding)
        .Value(&bytes);
  }

  // Bounds only widen unless a value that they may stem from has gone.
  Status UpdateBounds(size_t page, const PageRows& rows, const ValueViews& removed,
                      const ValueViews& added) {
    PageBounds& bounds = leaf_.pages[page].bounds;
    const auto gave_bound = [&](std::string_view value) {
      if (!order_.Less(bounds.min, value) || !order_.Less(value, bounds.max)) return true;
      // Cutting text short keeps the beginning of a minimum, and all but the end of a maximum's.
      constexpr size_t kLongestCharacter = 4;
      const auto is_cut_to = [&](std::string_view bound, size_t changed) {
        return value.size() > bound.size() &&
               value.starts_with(bound.substr(0, bound.size() - std::min(changed, bound.size())));
      };
      return order_.is_text() &&
             (is_cut_to(bounds.min, 0) || is_cut_to(bounds.max, kLongestCharacter));
    };
    if (!stored_->has_bounds || !bounds.has_extremes || std::ranges::any_of(removed, gave_bound)) {
      return MeasureBounds(page, rows);
    }
    bounds.nulls = rows.end().place - rows.end().value;
    order_.Widen(bounds, added);
    return Status::OK();
  }

  Status MeasureBounds(size_t page, const PageRows& rows) {
    ValueViews values;
    if (rows.indexed()) {
      std::vector<uint8_t> seen(entries_.size());
      for (const uint32_t index : rows.Indexes({}, rows.end())) {
        if (seen[index] != 0) continue;
        seen[index] = 1;
        values.push_back(entries_[index]);
      }
    } else {
      PARKA_ASSIGN(values, ValuesIn(rows, {}, rows.end()));
    }
    PageBounds& bounds = leaf_.pages[page].bounds = {.nulls = rows.end().place - rows.end().value};
    order_.Widen(bounds, values);
    states_[page].has_exact_bounds = true;
    return Status::OK();
  }

  Status MakeBoundsExact(size_t page) {
    if (states_[page].has_exact_bounds) return Status::OK();
    std::optional<PageRows> plain;
    PARKA_ASSIGN(const PageRows* rows, Open(page, plain));
    return MeasureBounds(page, *rows);
  }

  // The page whose bound comes first in an order, and among equals an exact one.
  std::optional<size_t> Foremost(std::string PageBounds::* bound, bool lowest) const {
    std::optional<size_t> best;
    for (size_t page = 0; page < states_.size(); ++page) {
      if (!leaf_.pages[page].bounds.has_extremes) continue;
      const std::string& own = leaf_.pages[page].bounds.*bound;
      const std::string& other = leaf_.pages[best.value_or(page)].bounds.*bound;
      if (!best || (own == other ? states_[page].has_exact_bounds : (own < other) == lowest)) {
        best = page;
      }
    }
    return best;
  }

  // The footer's statistics must be exact, since readers answer queries from them.
  Status FindBounds() {
    for (size_t page = 0; page < states_.size() && !stored_->has_bounds; ++page) {
      PARKA_TRY(MakeBoundsExact(page));
    }
    for (const bool lowest : {true, false}) {
      while (order_.is_text()) {
        const auto page = Foremost(lowest ? &PageBounds::min : &PageBounds::max, lowest);
        if (!page || states_[*page].has_exact_bounds) break;
        PARKA_TRY(MakeBoundsExact(*page));
      }
    }
    PageBounds whole;
    for (EncodedPage& page : leaf_.pages) {
      whole.nulls += page.bounds.nulls;
      if (page.bounds.has_extremes) {
        order_.Widen(whole, std::array<std::string_view, 2>{page.bounds.min, page.bounds.max});
      }
      order_.Shorten(page.bounds);
    }
    leaf_.has_bounds = true;
    leaf_.statistics = order_.Statistics(whole);
    return Status::OK();
  }

  // For each entry, whether it was replaced and no row has it any more. If one is, all indexed
  // pages are open. Empty if none is.
  Result<std::vector<uint8_t>> FindUnusedEntries() {
    std::vector<uint8_t> unused(entries_.size());
    for (const uint32_t index : replaced_) unused[index] = 1;
    for (const bool is_open : {true, false}) {
      for (size_t page = 0; page < states_.size() && !replaced_.empty(); ++page) {
        if (states_[page].is_plain || states_[page].rows.has_value() != is_open) continue;
        std::optional<PageRows> plain;
        PARKA_ASSIGN(const PageRows* rows, Open(page, plain));
        if (!rows->indexed()) continue;
        for (const uint32_t index : rows->Indexes({}, rows->end())) unused[index] = 0;
        std::erase_if(replaced_, [&](uint32_t index) { return unused[index] == 0; });
      }
    }
    if (replaced_.empty()) unused.clear();
    return unused;
  }

  Status FinishDictionary() {
    if (!leaf_.dictionary) return Status::OK();
    PARKA_ASSIGN(const std::vector<uint8_t> unused, FindUnusedEntries());
    std::vector<uint32_t> renumbered(unused.size());
    if (!unused.empty()) {
      uint32_t kept = 0;
      for (size_t index = 0; index < unused.size(); ++index) {
        renumbered[index] = kept;
        if (unused[index] == 0) entries_[kept++] = entries_[index];
      }
      entries_.resize(kept);
    }
    if (!maker_) maker_.emplace(column_, options_.codec);
    if (!unused.empty() || std::ssize(entries_) > stored_entries_) {
      std::string plain;
      for (const std::string_view entry : entries_) AppendPlainValue(entry, width_, plain);
      gives_up_ |=
          entries_.empty() ||
          std::ssize(plain) > std::max<int64_t>(dictionary_page_->size(), 2 * kMaxDictionaryBytes);
      if (gives_up_) return Status::OK();
      leaf_.uncompressed_bytes -=
          PageHeaderBytes(column_, leaf_.dictionary) + dictionary_page_->size();
      const auto encoding = static_cast<parquet::DictionaryPage&>(*dictionary_page_).encoding();
      PARKA_ASSIGN(leaf_.dictionary, maker_->Dictionary(plain, std::ssize(entries_), encoding));
    }
    for (size_t page = 0; page < states_.size(); ++page) {
      std::optional<PageRows>& rows = states_[page].rows;
      if (!rows || (unused.empty() && !states_[page].is_changed)) continue;
      if (!unused.empty()) rows->Renumber(renumbered);
      PARKA_TRY(Store(page, *rows));
    }
    return Status::OK();
  }

  const parquet::ColumnDescriptor& column_;
  const ParquetOptions& options_;
  const EncodedLeafPtr& stored_;
  const ValueOrder order_;
  const int width_;
  EncodedLeaf leaf_;
  std::vector<PageState> states_;
  std::optional<PageMaker> maker_;
  bool gives_up_ = false;

  PageRows changes_;
  ValueViews new_values_;
  Cursor next_change_;

  std::shared_ptr<parquet::Page> dictionary_page_;
  int64_t stored_entries_ = 0;
  ValueViews entries_;
  std::unordered_map<std::string_view, uint32_t> index_of_;
  /// The entries that changed rows had.
  std::vector<uint32_t> replaced_;
};

}  // namespace

Result<EncodedLeafPtr> PatchLeaf(const parquet::ColumnDescriptor& column,
                                 const ParquetOptions& options, const EncodedLeafPtr& stored,
                                 std::span<const int64_t> rows, const EncodedLeaf& values) {
  if (values.rows != std::ssize(rows)) return InternalError("a patch lacks values for its rows");
  return LeafPatcher(column, options, stored).Run(rows, values);
}

}  // namespace parka
