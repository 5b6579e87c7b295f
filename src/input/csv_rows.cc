#include "input/csv_rows.h"

#include <arrow/type.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "input/csv_layout.h"
#include "input/csv_tokenizer.h"
#include "input/formula_guard.h"
#include "types/column_names.h"
#include "types/number_text.h"

namespace parka {
namespace {

/// Consumes Excel's first line "sep=;" and returns its delimiter, or 0 without one.
char ReadSepLine(TextStream& stream) {
  const std::string_view text = stream.window();
  const size_t end = std::min(text.find_first_of("\r\n"), text.size());
  std::string_view line = text.substr(0, end);
  if (line.size() == 7 && line.front() == '"' && line.back() == '"') line = line.substr(1, 5);
  if (line.size() != 5 || !EqualsIgnoreCase(line.substr(0, 4), "sep=")) return 0;
  stream.Consume(end, 0);
  return line[4];
}

class CsvRowReader final : public TextRowReader {
 public:
  CsvRowReader(std::unique_ptr<TextStream> stream, const CsvLayout& layout,
               const InputOptions& options)
      : stream_(std::move(stream)),
        layout_(layout),
        tokenizer_(layout.delimiter),
        options_(options) {
    row_.file = stream_->name();
    row_.semicolons = layout.delimiter == ';';
  }

  void NameColumns(const std::vector<std::string>& names) {
    spelled_names_ = names_ = names;
    header_width_ = names_.size();
    MakeValues();
  }

  Status ReadHeader() {
    for (int i = 0; i <= layout_.title_rows; ++i) {
      PARKA_ASSIGN(const bool found, ReadCells());
      if (!found) return Status::OK();
      if (i == layout_.data_above_header) {
        return Invalid("{}: {} looks like data, but the header comes after it; move or remove it",
                       row_.Where(), Excerpt(Trim(row_.text)));
      }
    }
    if (layout_.title_rows > 0) {
      options_.Warn(fmt::format("{}: took this row as the header and skipped the text above it",
                                row_.Where()));
    }
    if (row_.text.find('\0') != row_.text.npos) return NotUtf8(row_.Where());
    const auto& cells = tokenizer_.cells();
    for (const CsvCell& cell : cells) names_.emplace_back(Unguarded(TrimPadding(cell.text)));
    has_bare_header_ = std::ranges::none_of(cells, &CsvCell::quoted);
    header_width_ = names_.size();
    padded_ =
        cells.size() > 1 &&
        std::all_of(cells.begin() + 1, cells.end(),
                    [](const auto& cell) { return cell.quoted || cell.text.starts_with(' '); }) &&
        std::any_of(cells.begin() + 1, cells.end(), [](const auto& cell) { return !cell.quoted; });
    while (!names_.empty() && names_.back().empty()) names_.pop_back();
    PARKA_TRY(CheckIsHeader());
    spelled_names_ = names_;
    if (options_.sanitize_names) SanitizeHeader();
    MakeValues();
    return Status::OK();
  }

  const TextRow* BadRow() const override { return is_past_row_ ? &row_ : nullptr; }

  const TextRow* Header() const override { return row_.object != nullptr ? &row_ : nullptr; }

  Result<const TextRow*> Next() override {
    PARKA_ASSIGN(const bool found, ReadCells());
    if (!found) return nullptr;
    const auto& cells = tokenizer_.cells();
    PARKA_TRY(CheckRow(cells));
    TextValue* value = &values_[1];
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string_view text =
          padded_ && !cells[i].quoted ? TrimPadding(cells[i].text) : cells[i].text;
      if (i < names_.size() && !names_[i].empty()) {
        value->text = Unguarded(text);
        const bool is_null =
            (text.empty() || IsNullValue(text)) && (!cells[i].quoted || layout_.quotes_all);
        value->kind = is_null ? TextValue::Kind::kNull : TextValue::Kind::kCell;
        ++value;
        if (!cells[i].quoted && !text.empty() && (text.front() == ' ' || text.back() == ' ')) {
          WarnOfPadding(i);
        }
      } else if (!TrimPadding(text).empty()) {
        return Invalid("{}, column {}: {} has no column name above it; add one to the header",
                       row_.Where(), i + 1, Excerpt(text));
      }
    }
    PARKA_TRY(CheckNotTotals(cells));
    row_.same_keys = std::exchange(has_rows_, true);
    return &row_;
  }

 private:
  /// So much text after a row is in view, to tell whether it is the last.
  static constexpr size_t kLookAhead = 16 << 10;

  std::string_view Unguarded(std::string_view text) const {
    const bool is_guarded = text.starts_with('\'') && !options_.exact_text && NeedsGuard(text);
    return is_guarded ? text.substr(1) : text;
  }

  bool IsNullValue(std::string_view text) const {
    return std::ranges::find(options_.null_values, text) != options_.null_values.end();
  }

  /// A spreadsheet's last row often sums up the others. Its label is data where other rows have it
  /// too, or where it is in quotes though the header is not.
  Status CheckNotTotals(const std::vector<CsvCell>& cells) {
    const auto label =
        std::ranges::find_if(cells, [](const CsvCell& cell) { return !cell.text.empty(); });
    if (label == cells.end() || !IsTotalsLabel(label->text)) return Status::OK();
    const bool is_category = !labels_seen_.emplace(label->text).second;
    const std::string blanks = std::string(" \t\r\n") + layout_.delimiter;
    const size_t column = label - cells.begin();
    if (is_category || !has_rows_ || !stream_->at_end() ||
        stream_->window().find_first_not_of(blanks) != std::string_view::npos ||
        (label->quoted && has_bare_header_) || column >= names_.size() ||
        options_.DeclaredType(names_[column]) != nullptr) {
      return Status::OK();
    }
    bool has_number = false;
    for (auto cell = label + 1; cell != cells.end(); ++cell) {
      const std::string_view text = TrimPadding(cell->text);
      const bool is_number = std::ranges::any_of(text, IsAsciiDigit);
      if (!is_number && !text.empty() && !IsLikelyNull(text)) return Status::OK();
      has_number |= is_number;
    }
    if (!has_number) return Status::OK();
    return Invalid(
        "{}: {} looks like a row of totals; remove it, or if it is data, pass --column-type "
        "{}=string",
        row_.Where(), Excerpt(Trim(row_.text)), names_[column]);
  }

  void MakeValues() {
    values_.push_back({.kind = TextValue::Kind::kObject});
    for (const std::string& name : names_) {
      if (!name.empty()) values_.push_back({.key = name});
    }
    values_[0].inside = values_.size() - 1;
    row_.object = values_.data();
  }

  void SanitizeHeader() {
    arrow::FieldVector fields;
    for (const std::string& name : names_) {
      fields.push_back(arrow::field(
          name.empty() ? fmt::format("column_{}", fields.size() + 1) : name, arrow::null()));
    }
    names_ = SanitizeNames(arrow::Schema(fields))->field_names();
  }

  /// A first row of data would otherwise be lost, and a file of one row would pass as empty.
  Status CheckIsHeader() const {
    const bool has_number = std::ranges::any_of(names_, [](const std::string& name) {
      NumberText number;
      return ReadPlainNumber(name, number);
    });
    const auto is_named = [&](const FieldPtr& field) { return IsAmong(field->name(), names_); };
    const bool is_foreign =
        options_.table_schema && std::ranges::none_of(options_.table_schema->fields(), is_named);
    if (!names_.empty() && (options_.sanitize_names || (!has_number && !is_foreign))) {
      return Status::OK();
    }
    return Invalid(
        "{}: {} is taken as the header but {}; the first row must name the columns{}", row_.Where(),
        Excerpt(Trim(row_.text)), has_number ? "holds a number" : "names no column of the table",
        has_number ? " (if it does, pass --sanitize-names)" : " (if it does, check --delimiter)");
  }

  Status CheckRow(const std::vector<CsvCell>& cells) const {
    // A stray delimiter shifts cells, so surplus empty ones pass only where they are the rule.
    const size_t width = cells.size();
    if (width < names_.size() || (width > header_width_ && width != layout_.row_width) ||
        values_.size() == 1) {
      return Invalid(
          "{}: {} has {} cells but the header has {}; quote values that hold {:?}, or pass "
          "--delimiter",
          row_.Where(), Excerpt(Trim(row_.text)), width, names_.size(), layout_.delimiter);
    }
    if (names_.size() > 1 &&
        std::equal(spelled_names_.begin(), spelled_names_.end(), cells.begin(),
                   [](const auto& name, const auto& cell) { return name == cell.text; })) {
      return Invalid("{}: the header is repeated; remove the row, or pass the files one by one",
                     row_.Where());
    }
    return Status::OK();
  }

  void WarnOfPadding(size_t column) {
    if (std::exchange(warned_of_padding_, true)) return;
    options_.Warn(fmt::format("{}, column {}: {} has spaces around it, which a text column keeps",
                              row_.Where(), Excerpt(names_[column]),
                              Excerpt(tokenizer_.cells()[column].text)));
  }

  /// Tokenizes the next row that is not blank.
  Result<bool> ReadCells() {
    using Outcome = CsvTokenizer::Outcome;
    while (!stream_->window().empty() || !stream_->at_end()) {
      is_past_row_ = false;
      const std::string_view text = stream_->window();
      const Outcome outcome = tokenizer_.Read(text, stream_->at_end());
      if (outcome == Outcome::kUnclosedQuote || outcome == Outcome::kTextAfterQuote) {
        return Invalid("{}, column {}: {}; inside quotes, write a quote as \"\"", stream_->Where(),
                       tokenizer_.cells().size(),
                       outcome == Outcome::kUnclosedQuote
                           ? "the quote is not closed"
                           : "the quote is not closed, or text follows the closing one");
      }
      if ((outcome == Outcome::kRow ? tokenizer_.size() : text.size()) > kMaxRowBytes) {
        return Invalid("{}: the row is longer than the limit of {} MiB; is a quote not closed?",
                       stream_->Where(), kMaxRowBytes >> 20);
      }
      if (outcome == Outcome::kNeedsMore ||
          (text.size() - tokenizer_.size() < kLookAhead && !stream_->at_end())) {
        PARKA_TRY(stream_->Extend());
        continue;
      }
      row_.text = text.substr(0, tokenizer_.size());
      row_.line = stream_->line();
      stream_->Consume(tokenizer_.size(), tokenizer_.line_ends());
      is_past_row_ = true;
      if (tokenizer_.cells().size() > kMaxTextFields) {
        return Invalid("{}: more than the limit of {} columns", row_.Where(), kMaxTextFields);
      }
      if (!tokenizer_.IsBlank()) {
        if (!arrow::util::ValidateUTF8(row_.text)) return NotUtf8(row_.Where());
        return true;
      }
      // Such a row could also be one whose every value is null.
      if (tokenizer_.cells().size() == header_width_ && !std::exchange(warned_of_blank_, true)) {
        options_.Warn(
            fmt::format("{}: skipped this and any other rows without values", row_.Where()));
      }
    }
    return false;
  }

  std::unique_ptr<TextStream> stream_;
  CsvLayout layout_;
  CsvTokenizer tokenizer_;
  const InputOptions& options_;
  /// Up to the last column that has a name.
  std::vector<std::string> names_;
  std::vector<std::string> spelled_names_;
  size_t header_width_ = 0;
  /// The header has a space after each delimiter, so padding is layout and not data.
  bool padded_ = false;
  std::vector<TextValue> values_;
  TextRow row_;
  std::set<std::string, std::less<>> labels_seen_;
  bool has_bare_header_ = false;
  bool has_rows_ = false;
  bool is_past_row_ = false;
  bool warned_of_blank_ = false;
  bool warned_of_padding_ = false;
};

}  // namespace

bool IsTotalsLabel(std::string_view text) {
  // Most rows start with a number.
  if (text.empty() || IsAsciiDigit(text[0]) || text.size() > 20) return false;
  text = TrimPadding(text);
  if (text.ends_with(':')) text.remove_suffix(1);
  constexpr auto kLabels = std::to_array<std::string_view>(
      {"total", "totals", "grand total", "subtotal", "sum", "total sum", "summe", "gesamt",
       "gesamtergebnis", "totale", "totaal", "total général", "total general"});
  return std::ranges::any_of(kLabels, [&](auto label) {
    return label.size() == text.size() && EqualsIgnoreCase(text, label);
  });
}

Result<char> ParseDelimiter(const std::string& option) {
  if (option.empty()) return 0;
  if (option == "\\t" || EqualsIgnoreCase(option, "tab")) return '\t';
  if (option.size() == 1 && option.find_first_of("\"\r\n") == option.npos) return option[0];
  return Usage("--delimiter takes one ASCII character or \"tab\", not {}", Excerpt(option));
}

Result<std::unique_ptr<TextRowReader>> ReadCsvRows(std::unique_ptr<TextStream> stream,
                                                   const InputOptions& options, bool prefer_tabs) {
  arrow::util::InitializeUTF8();
  PARKA_ASSIGN(char delimiter, ParseDelimiter(options.delimiter));
  if (const char declared = ReadSepLine(*stream); delimiter == 0) delimiter = declared;
  std::string delimiters = prefer_tabs ? "\t,;|" : ",;\t|";
  if (delimiter != 0) delimiters = delimiter;

  std::vector<std::string> known = options.expected_columns;
  if (options.table_schema != nullptr) {
    for (const FieldPtr& field : options.table_schema->fields()) known.push_back(field->name());
  }
  const CsvLayout layout = FindCsvLayout(stream->window(), stream->at_end(), delimiters, known);
  auto reader = std::make_unique<CsvRowReader>(std::move(stream), layout, options);
  if (options.column_names.empty()) {
    PARKA_TRY(reader->ReadHeader());
  } else {
    reader->NameColumns(options.column_names);
  }
  return reader;
}

}  // namespace parka
