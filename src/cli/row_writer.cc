#include "cli/row_writer.h"

#include <arrow/api.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <span>

#include "cli/console.h"
#include "input/cell_text.h"
#include "input/csv_rows.h"
#include "input/formula_guard.h"

namespace parka {
namespace {

class LineWriter : public RowWriter {
 public:
  explicit LineWriter(SinkPtr sink) : sink_(std::move(sink)) {}

  Status Finish() override {
    PARKA_TRY(sink_->Write(text_));
    text_.clear();
    return Status::OK();
  }

 protected:
  Status EndLine() {
    constexpr size_t kBufferBytes = 256 << 10;
    text_ += '\n';
    return text_.size() < kBufferBytes ? Status::OK() : LineWriter::Finish();
  }

  std::string text_;

 private:
  SinkPtr sink_;
};

std::vector<CellWriter> TextCellWriters(const arrow::ArrayVector& columns) {
  std::vector<CellWriter> writers;
  std::ranges::transform(columns, std::back_inserter(writers), TextCellWriter);
  return writers;
}

class JsonLinesWriter final : public LineWriter {
 public:
  JsonLinesWriter(SinkPtr sink, TextStyle style) : LineWriter(std::move(sink)), style_(style) {}

  Status Write(const arrow::RecordBatch& batch) override {
    const CellWriter write = JsonObjectWriter(batch.schema()->fields(), batch.columns());
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      const size_t start = text_.size();
      write(row, text_);
      if (style_.is_terminal) text_.replace(start, text_.npos, PrintableJson(text_.substr(start)));
      PARKA_TRY(EndLine());
    }
    return Status::OK();
  }

 private:
  const TextStyle style_;
};

// Null is an empty cell, and the empty string is "".
class CsvWriter final : public LineWriter {
 public:
  CsvWriter(const arrow::Schema& schema, SinkPtr sink, TextStyle style)
      : LineWriter(std::move(sink)), style_(style) {
    for (const FieldPtr& field : schema.fields()) {
      const size_t start = text_.size();
      text_ += field->name();
      QuoteFrom(start, /*may_be_label=*/false);
      text_ += ',';
    }
    if (!text_.empty()) text_.back() = '\n';
  }

  Status Write(const arrow::RecordBatch& batch) override {
    const arrow::ArrayVector& columns = batch.columns();
    const std::vector<CellWriter> writers = TextCellWriters(columns);
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      const size_t line = text_.size();
      for (size_t i = 0; i < columns.size(); ++i) {
        if (i > 0) text_ += ',';
        if (columns[i]->IsNull(row)) continue;
        const size_t start = text_.size();
        writers[i](row, text_);
        if (!arrow::is_primitive(columns[i]->type_id())) QuoteFrom(start, start == line + i);
      }
      PARKA_TRY(EndLine());
    }
    return Status::OK();
  }

 private:
  void QuoteFrom(size_t start, bool may_be_label) {
    if (!style_.exact_text && NeedsGuard(std::string_view(text_).substr(start))) {
      text_.insert(start, 1, '\'');
    }
    if (style_.is_terminal) text_.replace(start, text_.npos, Printable(text_.substr(start)));
    const std::string_view cell = std::string_view(text_).substr(start);
    // Without quotes, the reader could take these for blank, or for a row of totals.
    bool needed = cell.empty() || TrimPadding(cell).size() != cell.size() ||
                  (may_be_label && IsTotalsLabel(cell));
    for (const uint8_t c : cell) needed |= c == ',' || c == '"' || c < ' ';
    if (!needed) return;
    unquoted_ = cell;
    text_.resize(start);
    text_ += '"';
    for (const char c : unquoted_) text_.append(c == '"' ? 2 : 1, c);
    text_ += '"';
  }

  const TextStyle style_;
  std::string unquoted_;
};

// Aligned columns for people, as wide as the first rows need.
class TableWriter final : public LineWriter {
 public:
  TableWriter(const arrow::Schema& schema, SinkPtr sink) : LineWriter(std::move(sink)) {
    for (const FieldPtr& field : schema.fields()) {
      const arrow::Type::type id = field->type()->id();
      columns_.push_back({.is_number = arrow::is_numeric(id) || arrow::is_decimal(id)});
      Show(field->name(), held_.emplace_back());
    }
  }

  Status Write(const arrow::RecordBatch& batch) override {
    if (columns_.empty()) return Status::OK();
    const arrow::ArrayVector& columns = batch.columns();
    const std::vector<CellWriter> writers = TextCellWriters(columns);
    std::vector<std::string> cells(columns.size());
    std::string value;
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      for (size_t i = 0; i < columns.size(); ++i) {
        value = columns[i]->IsNull(row) ? "NULL" : "";
        if (value.empty()) writers[i](row, value);
        Show(value, cells[i]);
      }
      if (held_.empty()) {
        PARKA_TRY(WriteLine(cells));
        continue;
      }
      held_.insert(held_.end(), cells.begin(), cells.end());
      if (held_.size() > kMeasuredRows * columns_.size()) PARKA_TRY(WriteHeld());
    }
    return Status::OK();
  }

  Status Finish() override {
    if (!held_.empty()) PARKA_TRY(WriteHeld());
    return LineWriter::Finish();
  }

 private:
  static constexpr size_t kMeasuredRows = 1000;
  /// A longer value is shown whole, but does not widen its column.
  static constexpr size_t kMaxWidth = 120;

  struct Column {
    bool is_number = false;
    size_t width = 0;
  };

  /// Control characters would break the layout or drive the terminal.
  static void Show(std::string_view value, std::string& cell) {
    cell.clear();
    for (size_t at = 0; !value.empty(); value.remove_prefix(std::min(at + 1, value.size()))) {
      at = std::min(value.find_first_of("\n\r\t"), value.size());
      cell += Printable(value.substr(0, at));
      if (at < value.size()) cell += value[at] == '\n' ? "\\n" : value[at] == '\r' ? "\\r" : "\\t";
    }
  }

  /// In terminal cells, which fmt counts when it pads.
  static size_t WidthOf(std::string_view cell) {
    if (std::ranges::all_of(cell, [](uint8_t c) { return c < 0x80; })) return cell.size();
    return kMaxWidth - (fmt::formatted_size("{:{}}", cell, kMaxWidth) - cell.size());
  }

  Status WriteHeld() {
    const size_t count = columns_.size();
    const std::vector<std::string> cells = std::exchange(held_, {});
    for (size_t i = 0; i < cells.size(); ++i) {
      size_t& width = columns_[i % count].width;
      width = std::clamp(WidthOf(cells[i]), width, kMaxWidth);
    }
    std::vector<std::string> rules(count);
    for (size_t i = 0; i < count; ++i) rules[i].assign(columns_[i].width, '-');
    for (size_t first = 0; first < cells.size(); first += count) {
      PARKA_TRY(WriteLine(std::span(cells).subspan(first, count)));
      if (first == 0) PARKA_TRY(WriteLine(rules));
    }
    return Status::OK();
  }

  Status WriteLine(std::span<const std::string> cells) {
    size_t gap = 0;
    for (size_t i = 0; i < cells.size(); ++i) {
      const auto [is_number, width] = columns_[i];
      const size_t padding = width - std::min(width, WidthOf(cells[i]));
      gap += is_number ? padding : 0;
      if (!cells[i].empty()) text_.append(std::exchange(gap, 0), ' ').append(cells[i]);
      gap += 2 + (is_number ? 0 : padding);
    }
    return EndLine();
  }

  std::vector<Column> columns_;
  /// The header and the first rows, until the widths are settled.
  std::vector<std::string> held_;
};

}  // namespace

std::unique_ptr<RowWriter> MakeTextWriter(std::string_view format, const arrow::Schema& schema,
                                          const SinkPtr& sink, TextStyle style) {
  if (format == "table") return std::make_unique<TableWriter>(schema, sink);
  if (format == "csv") return std::make_unique<CsvWriter>(schema, sink, style);
  if (format == "jsonl") return std::make_unique<JsonLinesWriter>(sink, style);
  return nullptr;
}

}  // namespace parka
