// The CSV and JSON files of an input. They are read twice: once to find the columns, their types
// and how each file spells dates and numbers, and once for the rows. `index` tells files apart.

#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "input/input_file.h"
#include "input/json_records.h"
#include "input/row_places.h"
#include "input/text_builder.h"

namespace parka {

class TextInput {
 public:
  explicit TextInput(const InputOptions& options);

  /// The first pass. Returns whether the file has rows.
  Result<bool> Survey(const InputFile& file, size_t index);
  /// Ends the first pass, and returns the one schema of all the text.
  Result<SchemaPtr> Finish();

  /// The second pass, over one file at a time.
  Result<RowStream> Read(const InputFile& file, size_t index);

  /// Reads the file up to its zero-based `row`, to name that row's line. Thread-safe.
  Result<std::string> DescribeRow(const InputFile& file, size_t index, int64_t row) const;

 private:
  /// Empty if the file is not JSON Lines after all.
  Result<std::optional<bool>> SurveyLines(TextStream& text);
  Result<BatchPtr> NextRows(TextRowReader& rows, TextBatchBuilder& builder,
                            RowPlaces& places) const;
  Status CheckSameColumns(const InputFile& file, const TextRow& header);
  Status CheckJsonBesideCsv();

  InputOptions options_;
  /// Without warnings, which the first pass has given.
  InputOptions quiet_options_;
  TextColumn root_;
  SchemaPtr schema_;
  /// The first file with a header and rows, and its column names in lower case, sorted.
  std::string header_file_;
  std::vector<std::string> header_names_;
  std::set<size_t> json_lines_;
  /// Those with rows.
  std::vector<InputFile> json_files_;
  std::shared_ptr<Executor> executor_;
  /// Where bad records are left out: by file, the lines of its rows.
  std::map<size_t, RowPlaces> lines_;
};

}  // namespace parka
