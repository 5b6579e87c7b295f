#include "input/folder_columns.h"

#include <arrow/api.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "keys/partition_path.h"
#include "types/table_schema.h"

namespace parka {
namespace {

std::string AsQuotedCell(const std::optional<std::string>& text) {
  if (!text) return "";
  std::string cell = "\"";
  for (const char c : *text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// One-row arrays of one type, by their text. A text that does not fit has an error instead.
using TypedValues = std::map<std::optional<std::string>, Result<ArrayPtr>>;

// The values are read as the cells of a CSV file, so that both follow one set of rules.
Result<TypedValues> TypeFolderValues(const FolderValues& values, const InputOptions& options) {
  const FolderValue& first = values.front();
  std::set<std::optional<std::string>> distinct;
  for (const FolderValue& value : values) distinct.insert(value.text);
  const std::vector texts(distinct.begin(), distinct.end());
  const std::string position = first.column + "_position";
  std::string csv;
  for (size_t i = 0; i < texts.size(); ++i)
    csv += fmt::format("{},{}\n", i, AsQuotedCell(texts[i]));

  TypedValues typed;
  InputOptions reading = options;
  if (first.type) {
    reading.table_schema = arrow::schema({arrow::field(first.column, first.type)});
    reading.evolve = false;
  }
  reading.delimiter = ",";
  reading.encoding.clear();
  reading.threads = 1;
  reading.column_names = {position, first.column};
  reading.on_warning = nullptr;
  reading.on_bad_record = [&](const BadRecord& bad) {
    const auto row = ParseInt(bad.record.substr(0, bad.record.find(',')));
    if (!row) return Invalid("the folders of the column {}: {}", first.column, bad.reason);
    typed.emplace(texts.at(*row), Invalid("{}", bad.reason));
    return Status::OK();
  };
  PARKA_ASSIGN(
      const auto rows,
      OpenInputFiles({InputFileOf("folders", InputFormat::kCsv, std::move(csv))}, reading));
  auto text = texts.begin();
  for (const Result<BatchPtr>& next : *rows) {
    PARKA_ASSIGN(const BatchPtr batch, next);
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      while (typed.contains(*text)) ++text;
      typed.emplace(*text, batch->column(1)->Slice(row, 1));
    }
  }
  if (typed.size() == texts.size()) return typed;
  return Invalid("the folders of the column {} cannot be read", first.column);
}

Result<ArrayPtr> Repeated(const arrow::Array& value, int64_t rows) {
  PARKA_ASSIGN(const auto scalar, value.GetScalar(0));
  return arrow::MakeArrayFromScalar(*scalar, rows);
}

std::set<std::string> ColumnsThatTellApart(const std::vector<InputFile>& files) {
  std::map<std::string, std::optional<std::string>> first;
  std::set<std::string> telling;
  for (const InputFile& file : files) {
    for (const FolderValue& value : file.folders_above) {
      if (first.emplace(value.column, value.text).first->second != value.text) {
        telling.insert(value.column);
      }
    }
  }
  return telling;
}

}  // namespace

FolderValues ParseFolderValues(std::string_view folders) {
  FolderValues values;
  while (!folders.empty()) {
    const std::string_view name = folders.substr(0, folders.find('/'));
    folders.remove_prefix(std::min(name.size() + 1, folders.size()));
    const size_t equals = name.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    FolderValue value{.column = UnescapePathText(name.substr(0, equals))};
    const std::string_view text = name.substr(equals + 1);
    if (!text.empty() && text != kDefaultPartition) value.text = UnescapePathText(text);
    std::erase_if(values, [&](const FolderValue& outer) {
      return EqualsIgnoreCase(outer.column, value.column);
    });
    values.push_back(std::move(value));
  }
  return values;
}

Result<FolderColumns> FolderColumns::Make(const std::vector<InputFile>& files,
                                          const std::vector<SchemaPtr>& schemas,
                                          const InputOptions& options) {
  FolderColumns columns;
  columns.options_ = options;
  columns.added_.resize(files.size());
  columns.maybe_lacking_.resize(files.size());
  const std::set<std::string> telling = ColumnsThatTellApart(files);
  std::map<std::string, FolderValues> by_column;
  std::set<std::string> left_out;
  for (size_t i = 0; i < files.size(); ++i) {
    columns.names_.push_back(files[i].name);
    if (schemas[i] == nullptr) continue;
    const FolderValues& below = files[i].folders;
    const auto is_below = [&](const FolderValue& value) {
      return FindNamed(below, value.column, &FolderValue::column) != below.end();
    };
    FolderValues all = files[i].folders_above;
    std::erase_if(all, is_below);
    all.insert(all.end(), below.begin(), below.end());
    for (FolderValue& value : all) {
      // Even if the table has no such column.
      const bool counts = is_below(value) || telling.contains(value.column);
      value.column = options.NameFor(value.column);
      // A table takes no new column unasked, and a folder's name is no reason to refuse its files.
      const SchemaPtr& table = options.table_schema;
      const bool is_taken = (table && FindColumn(*table, value.column) >= 0) ||
                            IsAmong(value.column, options.expected_columns) ||
                            (counts && (!table || options.evolve));
      if (FindColumn(*schemas[i], value.column) >= 0) {
        if (counts && files[i].is_text() && value.text) columns.maybe_lacking_[i].push_back(value);
      } else if (is_taken) {
        by_column[ToLower(value.column)].push_back(value);
        columns.added_[i].push_back({value});
      } else if (left_out.insert(value.column).second) {
        options.Warn(fmt::format(
            "the folder of {} names a column {}, which is left out; {} to take it", files[i].name,
            value.column, counts ? "pass --evolve" : "give the folder above it"));
      }
    }
  }
  std::map<std::string, TypedValues> typed;
  for (const auto& [column, values] : by_column) {
    PARKA_ASSIGN(typed[column], TypeFolderValues(values, options));
  }
  for (auto& constants : columns.added_) {
    for (Constant& constant : constants) {
      constant.value = typed[ToLower(constant.from.column)].at(constant.from.text);
    }
  }
  return columns;
}

Result<SchemaPtr> FolderColumns::Extend(size_t file, SchemaPtr schema) const {
  for (const auto& [from, value] : added_[file]) {
    PARKA_TRY(Annotate(value.status(), names_[file] + ": in its folder's name"));
    PARKA_ASSIGN(schema, schema->AddField(schema->num_fields(),
                                          arrow::field(from.column, (*value)->type())));
  }
  return schema;
}

Result<BatchPtr> FolderColumns::Extend(size_t file, BatchPtr batch) const {
  for (const FolderValue& folder : maybe_lacking_[file]) {
    PARKA_TRY(Annotate(FillNulls(folder, batch), names_[file] + ": in its folder's name"));
  }
  for (const auto& [from, value] : added_[file]) {
    PARKA_ASSIGN(const ArrayPtr column, Repeated(**value, batch->num_rows()));
    PARKA_ASSIGN(batch, batch->AddColumn(batch->num_columns(), from.column, column));
  }
  return batch;
}

Status FolderColumns::FillNulls(const FolderValue& folder, BatchPtr& batch) const {
  const int at = FindColumn(*batch->schema(), folder.column);
  if (batch->column(at)->null_count() < batch->num_rows()) return Status::OK();
  const FieldPtr field = batch->schema()->field(at);
  if (field->type()->id() == arrow::Type::NA) return Status::OK();
  PARKA_ASSIGN(const TypedValues typed,
               TypeFolderValues({{folder.column, folder.text, field->type()}}, options_));
  PARKA_ASSIGN(const ArrayPtr value, typed.at(folder.text));
  PARKA_ASSIGN(const ArrayPtr column, Repeated(*value, batch->num_rows()));
  return batch->SetColumn(at, field, column).Value(&batch);
}

}  // namespace parka
