#include "input/text_input.h"

#include <arrow/api.h>

#include <algorithm>

#include "base/text.h"
#include "engine/engine.h"
#include "input/common_schema.h"
#include "input/csv_rows.h"
#include "input/json_rows.h"
#include "input/text_survey.h"

namespace parka {
namespace {

Result<std::unique_ptr<TextRowReader>> OpenTextRows(const InputFile& file,
                                                    const InputOptions& options) {
  PARKA_ASSIGN(auto text, file.OpenText(options.encoding));
  if (file.format == InputFormat::kJson) return ReadJsonRows(std::move(text));
  return ReadCsvRows(std::move(text), options, file.format == InputFormat::kTsv);
}

}  // namespace

Result<BatchPtr> TextInput::NextRows(TextRowReader& rows, TextBatchBuilder& builder,
                                     RowPlaces& places) const {
  std::vector<int64_t> lines;
  for (int64_t bytes = 0; std::ssize(lines) < kInputBatchRows && bytes < kInputBatchBytes;) {
    const Result<const TextRow*> next = rows.Next();
    if (const TextRow* bad = next.ok() ? nullptr : rows.BadRow()) {
      PARKA_TRY(options_.Reject(bad->Where(), bad->text, next.status()));
      continue;
    }
    PARKA_ASSIGN(const TextRow* row, next);
    if (row == nullptr) break;
    PARKA_ASSIGN(const bool appended, builder.Append(*row));
    if (!appended) continue;
    lines.push_back(row->line);
    bytes += std::ssize(row->text) + builder.TakeNullBytes();
  }
  if (lines.empty()) return nullptr;
  if (options_.on_bad_record) places.Add("", lines);
  PARKA_ASSIGN(auto columns, builder.Finish());
  return arrow::RecordBatch::Make(schema_, std::ssize(lines), std::move(columns));
}

TextInput::TextInput(const InputOptions& options)
    : options_(options), quiet_options_(options), root_(options_) {
  quiet_options_.on_warning = nullptr;
}

Result<std::optional<bool>> TextInput::SurveyLines(TextStream& text) {
  if (!LooksLikeJsonLines(text.window())) return std::nullopt;
  if (!executor_) {
    PARKA_ASSIGN(const RuntimePtr runtime,
                 Engine::OfProcess().RuntimeFor({.threads = options_.threads}));
    executor_ = runtime->executor;
  }
  for (bool has_rows = false;; has_rows = true) {
    const auto chunks = ReadJsonLines(text, executor_->threads());
    if (!chunks.ok()) return std::nullopt;
    if (chunks->empty()) return has_rows;
    PARKA_ASSIGN(const bool parsed, SurveyJson(*chunks, root_, options_, *executor_));
    if (!parsed) return std::nullopt;
  }
}

Result<bool> TextInput::Survey(const InputFile& file, size_t index) {
  lines_.try_emplace(index);
  TextSurvey survey(root_, index);
  if (file.format == InputFormat::kJson) {
    PARKA_ASSIGN(const auto text, file.OpenText(options_.encoding));
    PARKA_ASSIGN(const std::optional<bool> has_rows, SurveyLines(*text));
    if (has_rows) {
      json_lines_.insert(index);
      if (*has_rows) json_files_.push_back(file);
      survey.Finish();
      return *has_rows;
    }
  }
  PARKA_ASSIGN(const auto rows, OpenTextRows(file, options_));
  const TextRow* header = rows->Header();
  if (header != nullptr) PARKA_TRY(survey.Observe(*header, InputOptions()));
  for (int64_t count = 0;; ++count) {
    const Result<const TextRow*> next = rows->Next();
    if (!next.ok() && options_.on_bad_record && rows->BadRow() != nullptr) continue;
    PARKA_ASSIGN(const TextRow* row, next);
    if (row == nullptr) {
      survey.Finish();
      if (count > 0 && file.format == InputFormat::kJson) json_files_.push_back(file);
      return count > 0;
    }
    if (count == 0 && header != nullptr) PARKA_TRY(CheckSameColumns(file, *row));
    if (count % 4096 == 0 && options_.stop.IsStopRequested()) return Cancelled("interrupted");
    PARKA_TRY(survey.Observe(*row, options_));
  }
}

Status TextInput::CheckSameColumns(const InputFile& file, const TextRow& header) {
  std::vector<std::string> names;
  for (const TextValue* cell = header.object->first(); cell != header.object->next(); ++cell) {
    names.push_back(ToLower(cell->key));
  }
  std::ranges::sort(names);
  if (header_file_.empty()) {
    header_file_ = file.name;
    header_names_ = names;
  }
  std::vector<std::string> odd;
  std::ranges::set_symmetric_difference(names, header_names_, std::back_inserter(odd));
  for (const std::string& name : odd) {
    const std::string remedy = RemedyForAbsent(name, options_);
    if (remedy.empty()) continue;
    return Invalid("only one of {} and {} has the column {}; {}", header_file_, file.name, name,
                   remedy);
  }
  return Status::OK();
}

// All text shares one schema, which hides that one of the two formats lacks a column.
Status TextInput::CheckJsonBesideCsv() {
  if (header_file_.empty() || json_files_.empty()) return Status::OK();
  std::set<int> in_csv;
  for (const std::string& name : header_names_) in_csv.insert(root_.FindMember(name, 0));
  TextInput json(quiet_options_);
  for (size_t i = 0; options_.replaces_rows && i < json_files_.size(); ++i) {
    PARKA_TRY(json.Survey(json_files_[i], i));
  }
  for (int i = 0; i < std::ssize(root_.members); ++i) {
    const TextColumn& column = *root_.members[i];
    const auto is_same = [&](const auto& key) { return EqualsIgnoreCase(key->name, column.name); };
    const bool json_erases =
        options_.replaces_rows && column.known && std::ranges::none_of(json.root_.members, is_same);
    if (in_csv.contains(i) && !json_erases) continue;
    if (const std::string remedy = RemedyForAbsent(column.name, options_); !remedy.empty()) {
      return Invalid("{} lacks the column {}, which another input file has; {}",
                     json_erases ? json_files_[0].name : header_file_, column.name, remedy);
    }
  }
  return Status::OK();
}

Result<SchemaPtr> TextInput::Finish() {
  PARKA_TRY(CheckJsonBesideCsv());
  PARKA_TRY(SettleTypes(root_, options_));
  schema_ = arrow::schema(root_.field->type()->fields());
  return schema_;
}

Result<RowStream> TextInput::Read(const InputFile& file, size_t index) {
  RowPlaces& places = lines_.at(index);
  if (!json_lines_.contains(index)) {
    PARKA_ASSIGN(const std::shared_ptr rows, OpenTextRows(file, quiet_options_));
    PARKA_ASSIGN(const std::shared_ptr builder, TextBatchBuilder::Make(root_, index, options_));
    return MakeRows(schema_, [=, this, &places] { return NextRows(*rows, *builder, places); });
  }
  PARKA_ASSIGN(const std::shared_ptr text, file.OpenText(options_.encoding));
  return MakeRows(schema_,
                  [=, this, &places, batches = std::vector<JsonBatch>(),
                   next = size_t{0}]() mutable -> Result<BatchPtr> {
                    if (next < batches.size()) return std::move(batches[next++].rows);
                    PARKA_ASSIGN(const auto chunks, ReadJsonLines(*text, executor_->threads()));
                    PARKA_ASSIGN(batches, ConvertJson(chunks, root_, index, options_, *executor_));
                    for (size_t i = 0; options_.on_bad_record && i < chunks.size(); ++i)
                      places.Add("", chunks[i].NumbersOf(batches[i].records));
                    next = 1;
                    return batches.empty() ? nullptr : std::move(batches[0].rows);
                  });
}

Result<std::string> TextInput::DescribeRow(const InputFile& file, size_t index, int64_t row) const {
  if (options_.on_bad_record) return file.name + ", row " + lines_.at(index).Describe(row);
  PARKA_ASSIGN(const auto rows, OpenTextRows(file, quiet_options_));
  while (true) {
    PARKA_ASSIGN(const TextRow* found, rows->Next());
    if (found == nullptr) return NotFound("{} has fewer rows than before", file.name);
    if (row-- == 0) return found->Where();
  }
}

}  // namespace parka
