// Reading files that are no table.

#include <arrow/api.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <filesystem>
#include <map>

#include "base/text.h"
#include "input/input_file.h"
#include "sql/session/evaluation.h"
#include "sql/translate/casts.h"
#include "types/date_text.h"
#include "types/spark_calendar.h"
#include "types/table_schema.h"

namespace parka::sql {
namespace {

template <typename Number>
std::optional<Number> FolderNumber(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  return text.find_first_of("nN") == text.npos ? ParseAs<Number>(text) : std::nullopt;
}

// Spark's inference, which unlike that of a write takes month=01 for a number.
TypePtr FolderType(const std::vector<FolderValue*>& values) {
  const auto all = [&](const auto& fits) {
    return std::ranges::all_of(values,
                               [&](auto* value) { return !value->text || fits(*value->text); });
  };
  const auto is_dated = [](const std::string& text) {
    return text.size() >= 10 && text[4] == '-' && text[7] == '-' && ReadDate(text);
  };
  if (all([](const auto&) { return false; })) return arrow::utf8();
  if (all(FolderNumber<int32_t>)) return arrow::int32();
  if (all(FolderNumber<int64_t>)) return arrow::int64();
  if (all([](const std::string& text) { return text.size() < 17 && FolderNumber<double>(text); })) {
    return arrow::float64();
  }
  if (!all(is_dated)) return arrow::utf8();
  if (all([](const std::string& text) { return text.size() == 10; })) return arrow::date32();
  const bool has_times =
      all([](const std::string& text) { return text.size() == 10 || text[10] == ' '; });
  return has_times ? arrow::timestamp(arrow::TimeUnit::MICRO, "UTC") : arrow::utf8();
}

void TypeFoldersAsSpark(std::vector<InputFile>& files, bool keeps_text) {
  std::map<std::string, std::vector<FolderValue*>> by_column;
  for (InputFile& file : files) {
    file.folders_above.clear();
    for (FolderValue& value : file.folders) by_column[ToLower(value.column)].push_back(&value);
  }
  for (const auto& [column, values] : by_column) {
    const TypePtr type = keeps_text ? arrow::utf8() : FolderType(values);
    for (FolderValue* value : values) {
      value->type = type;
      if (!value->text || !arrow::is_numeric(type->id())) continue;
      value->text = arrow::is_integer(type->id())
                        ? std::to_string(*FolderNumber<int64_t>(*value->text))
                        : fmt::format("{}", *FolderNumber<double>(*value->text));
    }
  }
}

// As Spark spells it.
std::string UriOf(const InputFile& file) {
  std::string uri = file.name.starts_with('/') ? "file://" : "";
  for (const char c : file.name) {
    const auto byte = static_cast<uint8_t>(c);
    const bool is_escaped =
        byte <= ' ' || std::string_view(R"("#%<>?[\]^`{|})").find(c) != std::string_view::npos;
    uri += is_escaped ? fmt::format("%{:02X}", byte) : std::string(1, c);
  }
  return uri;
}

// Whether DuckDB would take from the file's path just what `folders` holds.
bool HasPlainPath(const InputFile& file, const FolderValues& like) {
  if (file.name.find_first_of("*?[\\") != std::string::npos) return false;
  if (!std::ranges::equal(file.folders, like, {}, &FolderValue::column, &FolderValue::column)) {
    return false;
  }
  if (like.empty()) return true;
  return std::ranges::count(file.name, '=') == std::ssize(like) &&
         file.name.find_first_of("%+") == std::string::npos &&
         std::ranges::all_of(file.folders, [](const FolderValue& value) {
           return value.text && !EqualsIgnoreCase(*value.text, "null") &&
                  value.type->id() != arrow::Type::TIMESTAMP;
         });
}

// DuckDB gives every file the first one's types, and knows only today's calendar.
bool AreFootersPlain(const std::vector<InputFile>& files) {
  std::shared_ptr<parquet::FileMetaData> first;
  for (const InputFile& file : files) {
    const Result<RandomAccessPtr> opened = file.open();
    std::shared_ptr<parquet::FileMetaData> footer;
    const auto read_footer = [&] {
      footer = parquet::ReadMetaData(*opened);
      return Status::OK();
    };
    if (!opened.ok() || !Guarded(read_footer).ok()) return false;
    if (first == nullptr) first = footer;
    if (!footer->schema()->Equals(*first->schema())) return false;
    const auto notes = footer->key_value_metadata();
    if (notes && (notes->Contains("org.apache.spark.legacyDateTime") ||
                  notes->Contains("org.apache.spark.legacyINT96"))) {
      return false;
    }
  }
  const parquet::schema::GroupNode& columns = *first->schema()->group_node();
  for (int i = 0; i < columns.field_count(); ++i) {
    for (const FolderValue& value : files[0].folders) {
      if (EqualsIgnoreCase(columns.field(i)->name(), value.column)) return false;
    }
  }
  return true;
}

// DuckDB reads only the columns, files and row groups that a query needs.
Selection ScanLocalParquet(Database& database, const std::vector<InputFile>& files, Position at) {
  Names paths;
  for (const InputFile& file : files) paths.push_back(QuoteText(file.name));
  const FolderValues& folders = files[0].folders;
  Names types;
  for (const FolderValue& value : folders) {
    const std::map<arrow::Type::type, std::string_view> names = {{arrow::Type::INT32, "INTEGER"},
                                                                 {arrow::Type::INT64, "BIGINT"},
                                                                 {arrow::Type::DOUBLE, "DOUBLE"},
                                                                 {arrow::Type::DATE32, "DATE"},
                                                                 {arrow::Type::STRING, "VARCHAR"}};
    types.push_back(fmt::format("{}: '{}'", QuoteText(value.column), names.at(value.type->id())));
  }
  const std::string call =
      fmt::format("read_parquet([{}], {})", fmt::join(paths, ", "),
                  folders.empty() ? "hive_partitioning = false"
                                  : fmt::format("hive_types = {{{}}}", fmt::join(types, ", ")));
  const SchemaPtr schema = Must(database.Query("SELECT * FROM " + call + " LIMIT 0"), at)->schema();
  // DuckDB sorts the folders' columns by name, while Spark keeps their order.
  arrow::FieldVector fields = schema->fields();
  Names aliases;
  for (size_t i = 0; i < fields.size(); ++i) aliases.push_back(fmt::format("c{}", i));
  for (size_t i = 0, place = fields.size() - folders.size(); i < folders.size(); ++i, ++place) {
    const int found = FindColumn(*schema, folders[i].column);
    fields[place] = schema->field(found);
    aliases[found] = fmt::format("c{}", place);
  }
  return SelectFrom(fmt::format("{} s({})", call, fmt::join(aliases, ", ")), arrow::Schema(fields));
}

// Reads the column again, as text.
std::optional<std::string> RespelledCell(Database& database, const std::vector<InputFile>& files,
                                         InputOptions input, const Column& column) {
  input.column_types = {column.name + "=string"};
  const std::string call = database.scans().Add(
      {arrow::schema({arrow::field(column.name, arrow::utf8())}), 0,
       [=](const Names&) -> Result<Rows> { return OpenInputFiles(files, input); }});
  const Value typed = Cast({"s.c0", Kind::kString}, column.value.type, {}, CastMode::kTry);
  return Must(database.QueryTexts(
      fmt::format("SELECT min(s.c0) FROM {} s WHERE s.c0 <> '' AND s.c0 IS DISTINCT FROM {}", call,
                  Cast(typed, Kind::kString, {}).sql)))[0];
}

void MarkInferred(Columns& columns, Database& database, const std::vector<InputFile>& files,
                  const InputOptions& input) {
  if (!std::ranges::all_of(files, &InputFile::is_text)) return;
  for (Column& column : columns) {
    const auto is_folder = [&](const FolderValue& value) { return value.column == column.name; };
    if (!HasManySpellings(column.value.type) || std::ranges::any_of(files[0].folders, is_folder))
      continue;
    using Cell = std::optional<std::string>;
    column.value.respelled_cells = {std::make_shared<std::function<Cell()>>(
        [&database, files, input, column, found = std::optional<Cell>()]() mutable {
          if (!found) found.emplace(RespelledCell(database, files, input, column));
          return *found;
        })};
  }
}

}  // namespace

Selection Evaluation::OpenFiles(const std::string& format, const StringMap& options, Position at,
                                FileColumns wanted) {
  reads_files_ = true;
  const Options& running = session_.options();
  InputOptions input{.format = format == "json" ? "" : format,
                     .spill_folder = running.spill_folder,
                     .threads = running.threads,
                     .stop = running.stop,
                     .on_warning = running.on_warning,
                     .fills_columns = format == "parquet"};
  input.memory_bytes = session_.memory_limit();
  input.time_zone =
      session_.time_zone().empty() ? "" : spark::Zone::Named(session_.time_zone()).id();
  // The reader names an offset as Java's older classes do.
  if (const size_t sign = input.time_zone.find_first_of("+-"); sign <= 3)
    input.time_zone.replace(0, sign, "GMT");
  if (input.time_zone == "Z" || input.time_zone == "UT") input.time_zone.clear();
  std::string path;
  bool infers_types = true;
  for (const auto& [spelling, value] : options) {
    const std::string key = ToLower(spelling);
    if (key == "path") {
      path = value;
    } else if (key == "sep" || key == "delimiter") {
      input.delimiter = value;
    } else if (key == "nullvalue") {
      input.null_values = {value};
    } else if (key == "inferschema" && format == "csv" && EqualsIgnoreCase(value, "false")) {
      infers_types = false;
    } else if (key == "dateorder") {
      input.date_order = value;
    } else if (key == "decimalmark") {
      input.decimal_mark = value;
    } else if (key == "columntype" && format != "parquet") {
      input.column_types = SplitList(value, ';');
    } else if (key == "roundtimestamps" && EqualsIgnoreCase(value, "true")) {
      input.round_timestamps = true;
    } else if (key == "mergeschema" && EqualsIgnoreCase(value, "true")) {
      input.fills_columns = true;
    } else if (key == "sanitizenames" && format != "parquet" && EqualsIgnoreCase(value, "true")) {
      input.sanitize_names = true;
    } else if (key == "encoding") {
      input.encoding = value;
    } else if ((key != "header" && key != "inferschema" && key != "multiline") ||
               !EqualsIgnoreCase(value, "true")) {
      Refuse(at, fmt::format("the option {}={}", spelling, value));
    }
  }
  if (path.empty() || path == "-") Fail(at, "the files need a path");
  if (format == "hudi") return Scan(session_.warehouse().Get({{"hudi", path}, at}), {}, at);
  if (format == "orc" || format == "text") Refuse(at, fmt::format("reading {} files", format));
  const StoragePtr storage = Must(OpenStorage(path), at);
  std::vector<InputFile> files =
      Must(ListInputFiles({storage->traits().is_file_system ? storage->root() : path}, input), at);
  TypeFoldersAsSpark(files, wanted.keeps_folder_text);
  for (InputFile& file : files) {
    if (wanted.names_files) file.folders.push_back({kInputFileColumn, UriOf(file), arrow::utf8()});
  }
  const auto is_plain = [&](const InputFile& file) {
    std::error_code ignored;
    return HasPlainPath(file, files[0].folders) &&
           std::filesystem::is_regular_file(file.name, ignored);
  };
  if (format == "parquet" && !wanted.names_files && storage->traits().is_file_system &&
      !files.empty() && !input.round_timestamps && std::ranges::all_of(files, is_plain) &&
      AreFootersPlain(files)) {
    return ScanLocalParquet(database(), files, at);
  }

  if (!infers_types) {
    input.on_warning = nullptr;
    for (const std::string& name : Must(OpenInputFiles(files, input), at)->schema()->field_names())
      input.column_types.push_back(name + "=string");
  }
  // Opening surveys text files, so the first scan takes over the stream that gave the schema.
  const auto first = std::make_shared<Rows>(Must(OpenInputFiles(files, input), at));
  const SchemaPtr schema = (*first)->schema();
  if (schema->num_fields() == 0) Fail(at, "{} has no columns", path);
  input.on_warning = nullptr;
  constexpr int64_t kGuessedRows = 100'000;
  const auto mutex = std::make_shared<std::mutex>();
  const std::string call =
      database().scans().Add({schema, kGuessedRows, [=](const Names&) -> Result<Rows> {
                                const std::lock_guard lock(*mutex);
                                if (*first) return std::exchange(*first, nullptr);
                                return OpenInputFiles(files, input);
                              }});
  Selection rows = SelectFrom(call + " s", *schema);
  MarkInferred(rows.columns, database(), files, input);
  return rows;
}

}  // namespace parka::sql
