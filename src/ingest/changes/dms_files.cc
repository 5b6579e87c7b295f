#include "ingest/changes/dms_files.h"

#include "input/csv_rows.h"
#include "input/csv_tokenizer.h"

namespace parka {

bool IsDmsFileBefore(const ListedFile& a, const ListedFile& b) {
  const auto place = [](const ListedFile& file) {
    const std::string_view name = BaseName(file.path);
    const bool is_load = name.starts_with("LOAD");
    // As in 20240101-120000000.parquet, or CDC_TXN-20240101120000000.csv.
    const bool has_time = name.starts_with("CDC") || (name.size() > 9 && name[8] == '-' &&
                                                      ParseInt(name.substr(0, 8)).has_value());
    return std::tuple(!is_load, is_load || has_time ? 0 : file.modified_ms, name,
                      std::string_view(file.path));
  };
  return place(a) < place(b);
}

Result<std::vector<std::string>> DmsColumnsOf(const InputFile& file, const InputOptions& options,
                                              std::vector<std::string> stated) {
  PARKA_ASSIGN(const auto text, file.OpenText(options.encoding));
  PARKA_ASSIGN(const char delimiter, ParseDelimiter(options.delimiter));
  CsvTokenizer tokenizer(delimiter == 0 ? ',' : delimiter);
  while (tokenizer.Read(text->window(), text->at_end()) == CsvTokenizer::Outcome::kNeedsMore &&
         text->window().size() <= kMaxRowBytes) {
    PARKA_TRY(text->Extend());
  }
  std::vector<std::string> cells;
  for (const CsvCell& cell : tokenizer.cells()) cells.emplace_back(cell.text);
  std::erase_if(stated, [](const auto& name) { return EqualsIgnoreCase(name, "Op"); });
  const auto is_cell = [&](const std::string& name) { return IsAmong(name, cells); };
  if (std::ranges::all_of(stated, is_cell)) return std::vector<std::string>();
  const bool starts_as_op = cells[0] == "I" || cells[0] == "U" || cells[0] == "D";
  // Only a full load can be without it, so a change that lacks a column is not taken for one.
  if (starts_as_op && (cells.size() > stated.size() || !BaseName(file.name).starts_with("LOAD")))
    stated.insert(stated.begin(), "Op");
  if (cells.size() == stated.size()) return stated;
  return Invalid("{} has {} cells in a row, which are not the schema's columns, with or without Op",
                 file.name, cells.size());
}

}  // namespace parka
