#include <arrow/io/interfaces.h>

#include "ingest/changes/debezium_events.h"
#include "ingest/changes/dms_files.h"
#include "ingest/sources/file_selection.h"
#include "input/common_schema.h"
#include "types/evolution.h"

namespace parka {
namespace {

struct CsvOptions {
  std::string delimiter;
  std::string encoding;
  bool has_header = true;
};

// Spark's options, of which some only say what parka does anyway.
Result<CsvOptions> ReadCsvOptions(const SourceSpec& spec) {
  CsvOptions csv{.has_header = !spec.by_class};
  for (const auto& [spelling, value] : spec.properties.Under("~csv.")) {
    const std::string key = ToLower(spelling);
    if (key == "sep" || key == "delimiter") {
      csv.delimiter = value;
    } else if (key == "encoding" || key == "charset") {
      csv.encoding = value;
    } else if (key == "header") {
      csv.has_header = EqualsIgnoreCase(value, "true");
    } else if (key != "inferschema" && key != "multiline" &&
               !((key == "quote" || key == "escape") && value == "\"") &&
               !(key == "nullvalue" && value.empty())) {
      return Unsupported("the CSV option {}={} is not supported", spelling, value);
    }
  }
  if (spec.format == "csv" && !csv.has_header && !spec.schemas) {
    return Usage("CSV needs hoodie.streamer.csv.header=true, or a schema to name its columns");
  }
  return csv;
}

// Files in a row that are read under the same options.
struct FileGroup {
  std::vector<InputFile> files;
  std::vector<std::string> column_names;
  /// For a file that has grown, which is in a group of its own.
  std::optional<InputFile> earlier;
};

// `first` is the number in `input` of the batch's first row.
Result<BatchPtr> WithFileColumn(const BatchPtr& batch, const std::string& column,
                                const Input& input, int64_t first) {
  if (column.empty()) return batch;
  PARKA_ASSIGN(const ArrayPtr names,
               arrow::MakeArrayFromScalar(arrow::StringScalar(AsUtf8(input.FileOfRow(first))),
                                          batch->num_rows()));
  return batch->AddColumn(batch->num_columns(), column, names);
}

Result<bool> EndsWithinLine(const InputFile& earlier, const InputFile& now) {
  // Half a JSON object is no row.
  if (!now.is_text() || now.format == InputFormat::kJson) return false;
  PARKA_ASSIGN(const auto start, earlier.OpenStream());
  PARKA_ASSIGN(const auto whole, now.OpenStream());
  for (std::string last;;) {
    PARKA_ASSIGN(const BufferPtr block, start->Read(1 << 20));
    PARKA_ASSIGN(const BufferPtr same, whole->Read(std::max<int64_t>(block->size(), 1)));
    if (block->size() == 0) return (last + same->ToString()).find_first_of("\r\n") == last.npos;
    last = std::string_view(*block).back();
  }
}

bool StartAlike(const arrow::RecordBatch& a, const arrow::RecordBatch& b,
                const std::vector<std::string>& columns) {
  const CellWriter first = KeyWriter(a, columns);
  const CellWriter second = KeyWriter(b, columns);
  return first && second && TextOf(first, 0) == TextOf(second, 0);
}

// `place` is the columns by which a row replaces a stored one, if it does.
Result<DescribedRows> ReadFileGroup(FileGroup group, InputOptions options,
                                    const std::vector<std::string>& place, bool keeps_halves,
                                    const std::string& file_column) {
  options.column_names = std::move(group.column_names);
  int64_t read = 0;
  // The last row that was read, if it may have come from half a line.
  BatchPtr half;
  if (group.earlier) {
    PARKA_ASSIGN(const bool is_cut, EndsWithinLine(*group.earlier, group.files[0]));
    InputOptions quiet = options;
    quiet.on_warning = nullptr;
    quiet.on_bad_record = [](const BadRecord&) { return Status::OK(); };
    PARKA_ASSIGN(const RowStream rows, OpenInputFiles({*group.earlier}, quiet));
    PARKA_TRY(VisitRows(*rows, [&](const BatchPtr& batch) {
      read += batch->num_rows();
      if (is_cut) half = batch->Slice(batch->num_rows() - 1);
      return Status::OK();
    }));
  }
  PARKA_ASSIGN(const std::shared_ptr<Input> input, OpenInputFiles(std::move(group.files), options));
  const auto skipped = std::make_shared<std::atomic<int64_t>>(read);
  const auto skip = [=, left = read](const BatchPtr& batch) mutable -> Result<BatchPtr> {
    int64_t count = std::min(left, batch->num_rows());
    left -= count;
    if (count == 0) return batch;
    const BatchPtr last = batch->Slice(count - 1, 1);
    if (left == 0 && half && !StartAlike(*half, *last, last->schema()->field_names())) {
      if (!keeps_halves && (place.empty() || !StartAlike(*half, *last, place))) {
        return Invalid(
            "{} was ingested while its line was half written, and the whole line would not replace "
            "that row; mend the table, and pass -c parka.source.half.lines=keep once",
            input->DescribeRow(read - 1));
      }
      --count;
      --*skipped;
    }
    return batch->Slice(count);
  };
  SchemaPtr schema = input->schema();
  if (!file_column.empty() && schema->num_fields() > 0) {
    if (FindColumn(*schema, file_column) >= 0)
      return Invalid("the files have a column {}; give --source-file-column another", file_column);
    PARKA_ASSIGN(schema,
                 schema->AddField(schema->num_fields(), arrow::field(file_column, arrow::utf8())));
  }
  const auto take = [input, file_column, skip = BatchMap(skip),
                     seen = int64_t{0}](const BatchPtr& batch) mutable -> Result<BatchPtr> {
    PARKA_ASSIGN(const BatchPtr rows, skip(batch));
    return WithFileColumn(rows, file_column, *input, std::exchange(seen, seen + batch->num_rows()));
  };
  return DescribedRows{MapRows(input, schema, take), [input, skipped](int64_t row) {
                         return input->DescribeRow(row + *skipped);
                       }};
}

// Joining files fills in null for a column that only some of them have.
Status CheckNoValueErased(const std::vector<FileSchema>& files, const arrow::Schema& joined,
                          const Round& round) {
  if (!round.table_schema) return Status::OK();
  for (const auto& [file, schema] : files) {
    for (const std::string& name : joined.field_names()) {
      if (FindColumn(*schema, name) >= 0 || FindColumn(*round.table_schema, name) < 0 ||
          name == "_hoodie_is_deleted") {
        continue;
      }
      return Invalid("{} lacks the table's column {}; set {}=true to write null there", file, name,
                     kNullsMissingKey);
    }
  }
  return Status::OK();
}

class FolderSource final : public FileSelector {
 public:
  FolderSource(const SourceSpec& spec, const std::string& root, CsvOptions csv)
      : FileSelector(
            root,
            {.limit = spec.limit,
             .is_wanted = [](const ListedFile& file) { return file.size > 0; },
             .is_read_before =
                 spec.changes == SourceSpec::Changes::kDms ? IsDmsFileBefore : nullptr,
             .moved_objects = spec.properties.AnyOf("parka.source.moved.objects", "skip, read"),
             .copies = spec.properties.AnyOf("parka.source.copies", "skip, read")}),
        spec_(spec),
        csv_(std::move(csv)) {
    if (spec.changes == SourceSpec::Changes::kDebezium) debezium_.emplace(spec.properties);
  }

  Result<Fetched> Fetch(const SourcePosition& from, Round& round) override {
    PARKA_ASSIGN(FileSelection selection, Select(from, round));
    Fetched fetched{.next = selection.next};
    if (selection.files.empty()) return fetched;
    PARKA_ASSIGN(const InputOptions options, OptionsFor(round));
    std::optional<DebeziumEvents> events;
    if (debezium_) PARKA_TRY(events.emplace(*debezium_, round).Describe(spec_.schemas.get()));
    std::vector<FileGroup> groups;
    for (SelectedFile& file : selection.files) {
      if (file.earlier && grown_files_.empty() && !round.whole_files_reason.empty()) {
        return Invalid(
            "{} has grown since it was read, and {}; set parka.source.grown.files to tail for its "
            "new rows alone, or to whole for all, which undoes later changes of the old ones",
            file.name, round.whole_files_reason);
      }
      if (grown_files_ == "whole") file.earlier.reset();
      PARKA_TRY(options.Reject(file.name, "", Place(file, options, events, groups)));
    }

    const auto place =
        options.replaces_rows ? round.KeyAndPartitions() : std::vector<std::string>();
    std::vector<DescribedRows> parts;
    if (events) PARKA_TRY(events->Finish(fetched).Value(&parts.emplace_back()));
    std::vector<FileSchema> fixed;
    for (FileGroup& group : groups) {
      const std::string name = group.files[0].name;
      const auto jsons = std::ranges::count(group.files, InputFormat::kJson, &InputFile::format);
      const bool is_json = jsons == std::ssize(group.files);
      fetched.is_text |= std::ranges::any_of(group.files, &InputFile::is_text);
      fetched.omits_nulls |= is_json;
      PARKA_ASSIGN(parts.emplace_back(), ReadFileGroup(std::move(group), options, place,
                                                       keeps_halves_, spec_.file_column));
      const RowStream& read = parts.back().rows;
      if (!is_json && read && read->schema()->num_fields() > 0) {
        fixed.push_back({name, read->schema()});
      }
    }
    PARKA_ASSIGN(fetched.read, JoinRows(std::move(parts)));
    // A full load of DMS lacks the columns that describe a change.
    if (!fixed.empty() && !is_dms() && !round.target.settings.Bool(kNullsMissingKey)) {
      fetched.omits_nulls = false;
      PARKA_TRY(CheckNoValueErased(fixed, *fetched.read.rows->schema(), round));
    }
    return fetched;
  }

 private:
  bool is_dms() const { return spec_.changes == SourceSpec::Changes::kDms; }

  Result<InputOptions> OptionsFor(const Round& round) const {
    InputOptions options = round.input;
    options.format = spec_.format;
    options.delimiter = csv_.delimiter;
    options.encoding = csv_.encoding;
    if (!spec_.schemas) return options;
    PARKA_TRY(spec_.schemas->Describe(options));
    if (is_dms() && FindColumn(*options.table_schema, "Op") < 0) {
      PARKA_ASSIGN(options.table_schema,
                   options.table_schema->AddField(0, arrow::field("Op", arrow::utf8())));
    }
    return options;
  }

  Status Place(SelectedFile& listed, const InputOptions& options,
               std::optional<DebeziumEvents>& events, std::vector<FileGroup>& groups) const {
    InputFile file = InputFileOf(listed);
    if (options.format.empty() &&
        IsAmong(ExtensionOf(file.name), {"pdf", "docx", "md", "markdown", "html", "htm"}))
      return Invalid("{} is a document, not rows; pass --format documents", file.name);
    PARKA_ASSIGN(file.format, FormatOf(file, options));
    if (listed.earlier) listed.earlier->format = file.format;
    if (events) {
      PARKA_ASSIGN(const bool is_taken, events->AddFile(file, options.encoding, listed.earlier));
      if (is_taken) return Status::OK();
    }
    std::vector<std::string> names;
    if (spec_.schemas && file.is_text() && file.format != InputFormat::kJson) {
      if (is_dms() || !csv_.has_header) names = options.table_schema->field_names();
      if (is_dms()) PARKA_TRY(DmsColumnsOf(file, options, names).Value(&names));
    }
    if (groups.empty() || groups.back().column_names != names || groups.back().earlier ||
        listed.earlier)
      groups.push_back({.column_names = std::move(names), .earlier = listed.earlier});
    groups.back().files.push_back(std::move(file));
    return Status::OK();
  }

  const SourceSpec spec_;
  const CsvOptions csv_;
  const bool keeps_halves_ =
      spec_.properties.OneOf("parka.source.half.lines", "refuse, keep") == "keep";
  const std::string grown_files_ =
      spec_.properties.AnyOf("parka.source.grown.files", "tail, whole");
  std::optional<DebeziumSettings> debezium_;
};

}  // namespace

Result<SourcePtr> OpenFolderSource(const SourceSpec& spec, const Storage& folder) {
  PARKA_ASSIGN(CsvOptions csv, ReadCsvOptions(spec));
  return std::make_shared<FolderSource>(spec, folder.root(), std::move(csv));
}

}  // namespace parka
