#include <arrow/io/interfaces.h>

#include "ingest/digest.h"
#include "ingest/sources/document_text.h"
#include "ingest/sources/file_selection.h"
#include "ingest/sources/source.h"
#include "types/avro_types.h"

namespace parka {
namespace {

constexpr size_t kDocumentsInBatch = 256;
// Its name starts the key of each row.
constexpr const char* kFolderState = "folder";

struct DocumentLimits {
  int64_t inline_bytes = 0;
  int64_t parsed_bytes = 0;
  int64_t text_units = 0;
  ChunkSizes chunks;
  bool parses = true;
};

struct Document {
  std::optional<std::string> content;
  DocumentText parsed;
  std::vector<TextChunk> chunks;
  std::string status;
  std::optional<std::string> error;
};

SchemaPtr DocumentSchema() {
  using arrow::field;
  const TypePtr reference = arrow::struct_({{"external_path", arrow::utf8()},
                                            {"offset", arrow::int64()},
                                            {"length", arrow::int64()},
                                            {"managed", arrow::boolean()}});
  const TypePtr blob = arrow::struct_(
      {{"type", arrow::utf8()}, {"data", arrow::binary()}, {"reference", reference}});
  const TypePtr chunk = arrow::struct_(
      {{"chunk_id", arrow::int32()}, {"text", arrow::utf8()}, {"char_start", arrow::int32()}});
  return arrow::schema({field("path", arrow::utf8()), field("file_name", arrow::utf8()),
                        field("extension", arrow::utf8()), field("size", arrow::int64()),
                        field("modification_time", arrow::int64()),
                        field("content", blob, true,
                              arrow::key_value_metadata({std::string(kHudiTypeKey)}, {"BLOB"})),
                        field("extracted_text", arrow::utf8()),
                        field("doc_metadata", arrow::map(arrow::utf8(), arrow::utf8())),
                        field("chunks", arrow::list(field("element", chunk))),
                        field("parse_status", arrow::utf8()), field("parse_error", arrow::utf8())});
}

Result<Document> ReadDocument(const ListedFile& file, const DocumentLimits& limits,
                              const Runtime& runtime) {
  Document document{.status = "SKIPPED"};
  if (file.size > limits.parsed_bytes)
    document.error = fmt::format("the file is over {}", FormatBytes(limits.parsed_bytes));
  if (!limits.parses) document.error = "parsing is turned off";
  if (document.error && file.size > limits.inline_bytes) return document;
  PARKA_ASSIGN(const auto opened, file.open());
  PARKA_ASSIGN(const BufferPtr bytes, opened->ReadAt(0, file.size));
  if (file.size <= limits.inline_bytes) document.content = bytes->ToString();
  if (document.error) return document;

  const Status status =
      ExtractText(std::string_view(*bytes), ExtensionOf(file.name), 4 * limits.text_units, runtime)
          .Value(&document.parsed);
  if (Is(status, ErrorKind::kInvalid)) {
    document.status = "FAILED";
    document.error = AsUtf8(status.message());
    return document;
  }
  PARKA_TRY(status);
  const std::string_view whole = Trim(document.parsed.text);
  const std::string_view kept = FirstUnits(whole, limits.text_units);
  document.status = whole.empty() ? "EMPTY" : kept.size() < whole.size() ? "TRUNCATED" : "SUCCESS";
  document.parsed.text = AsUtf8(Trim(kept));
  PARKA_ASSIGN(document.chunks,
               CutIntoChunks(document.parsed.text, limits.chunks.size, limits.chunks.overlap));
  return document;
}

Status AppendDocument(const std::string& uri, const ListedFile& file, const Document& document,
                      arrow::ArrayBuilder& rows) {
  const auto reference = [&](arrow::ArrayBuilder& field) {
    return document.content ? field.AppendNull()
                            : AppendRecord(field, uri, int64_t{0}, file.size, false);
  };
  const auto blob = [&](arrow::ArrayBuilder& field) {
    return AppendRecord(field, document.content ? "INLINE" : "OUT_OF_LINE", document.content,
                        reference);
  };
  const auto metadata = [&](arrow::ArrayBuilder& field) {
    auto& maps = static_cast<arrow::MapBuilder&>(field);
    Status status = maps.Append();
    for (const auto& [key, value] : document.parsed.metadata) {
      status &= static_cast<arrow::StringBuilder*>(maps.key_builder())->Append(key);
      status &= static_cast<arrow::StringBuilder*>(maps.item_builder())->Append(value);
    }
    return status;
  };
  const auto chunks = [&](arrow::ArrayBuilder& field) {
    auto& lists = static_cast<arrow::ListBuilder&>(field);
    Status status = lists.Append();
    for (int32_t id = 0; const TextChunk& chunk : document.chunks)
      status &= AppendRecord(*lists.value_builder(), id++, chunk.text, chunk.start);
    return status;
  };
  return AppendRecord(rows, uri, AsUtf8(BaseName(file.name)), AsUtf8(ExtensionOf(file.name)),
                      file.size, file.modified_ms, blob, document.parsed.text, metadata, chunks,
                      document.status, document.error);
}

// A name that is not UTF-8 must still give a key of its own.
std::string UriOfDocument(const std::string& folder, const ListedFile& file) {
  const std::string uri = folder + file.path;
  return AsUtf8(uri) == uri ? uri : AsUtf8(uri) + "#" + Digest::Of(uri).Hex();
}

// Takes a batch's worth off the front of `files`. A small file may hold much text.
Result<BatchPtr> ReadDocuments(const std::string& folder, std::span<const SelectedFile>& files,
                               const DocumentLimits& limits, const Runtime& runtime) {
  PARKA_ASSIGN(const auto builder, arrow::MakeBuilder(arrow::struct_(DocumentSchema()->fields())));
  for (int64_t bytes = 0; !files.empty() && bytes < kInputBatchBytes / 2 &&
                          std::cmp_less(builder->length(), kDocumentsInBatch);) {
    size_t count = 0;
    for (const size_t most = std::min<size_t>(files.size(), 8 * runtime.executor->threads());
         count < most && bytes < kInputBatchBytes / 2; ++count) {
      bytes += files[count].size;
    }
    std::vector<Document> documents(count);
    PARKA_TRY(runtime.RunStage("", count, [&](size_t i) {
      return ReadDocument(files[i], limits, runtime).Value(&documents[i]);
    }));
    for (size_t i = 0; i < count; ++i) {
      PARKA_TRY(AppendDocument(UriOfDocument(folder, files[i]), files[i], documents[i], *builder));
      if (documents[i].status == "FAILED")
        runtime.Warn(fmt::format("{}: {}", files[i].name, *documents[i].error));
      bytes += std::ssize(documents[i].parsed.text);
    }
    files = files.subspan(count);
  }
  return FinishRecords(*builder);
}

Result<DocumentLimits> ReadDocumentLimits(const Properties& properties) {
  const std::string prefix = "~source.unstructured.";
  PARKA_ASSIGN(const ChunkSizes chunks, ReadChunkSizes(properties));
  const DocumentLimits limits{
      .inline_bytes = properties.Number(prefix + "blob.inline.max.bytes", 1 << 20, 0),
      .parsed_bytes =
          std::min<int64_t>(properties.Number(prefix + "parse.max.bytes", 128 << 20), 1 << 30),
      .text_units =
          std::min<int64_t>(properties.Number(prefix + "parse.max.text.chars", 1'000'000), 1 << 26),
      .chunks = chunks,
      .parses = properties.Bool(prefix + "parse.enabled", true)};
  if (ToUpper(properties.Text(prefix + "document.parser", "TIKA")) != "TIKA") {
    return Unsupported("a custom document parser is not supported; use a transformer");
  }
  return limits;
}

// The rows of this folder, or of the place that it was moved from, whose files are not there now.
Status RemoveLostDocuments(const std::vector<std::string>& folders, const FileSelection& selection,
                           Round& round) {
  const FieldPtr column = round.table_schema->GetFieldByName("path");
  const Status untold = Invalid(
      "documents have been deleted, and the table has no column path that tells their rows; keep "
      "that column as it is, or set parka.source.deletes=skip");
  if (!column || column->type()->id() != arrow::Type::STRING || round.key.empty()) {
    if (selection.has_lost_files) PARKA_TRY(round.TakesDeletes());
    return selection.has_lost_files ? untold : Status::OK();
  }
  const auto present = std::make_shared<std::set<std::string, std::less<>>>();
  for (const ListedFile& file : selection.listed) present->insert(UriOfDocument(folders[0], file));
  // How many rows have a path that is of these folders, and how many have another.
  const auto counts = std::make_shared<std::array<int64_t, 2>>();
  const auto picks = [=](const arrow::RecordBatch& rows) {
    return [=, &paths = StringsOf(rows, 0)](int64_t row) {
      const std::string_view path = paths.GetView(row);
      const bool is_own =
          std::ranges::any_of(folders, [&](const auto& f) { return path.starts_with(f); });
      ++(*counts)[is_own ? 0 : 1];
      return is_own && !present->contains(path);
    };
  };
  round.removals.push_back({.columns = {"path"}, .picks = picks});
  round.before_commit.emplace_back([=, is_lost = selection.has_lost_files] {
    return is_lost && (*counts)[0] == 0 && (*counts)[1] > 0 ? untold : Status::OK();
  });
  return Status::OK();
}

class DocumentSource final : public FileSelector {
 public:
  DocumentSource(const Storage& folder, Rules rules, const DocumentLimits& limits)
      : FileSelector(folder.root(), std::move(rules)),
        folder_(std::string(ParentPath(folder.StoredUri("file"))) + "/"),
        limits_(limits) {}

  Result<Fetched> Fetch(const SourcePosition& from, Round& round) override {
    std::vector<std::string> folders = {folder_};
    const std::string former = Lookup(round.before.position.state, kFolderState);
    const bool has_moved = round.takes_deletes && !former.empty() && former != AsUtf8(folder_);
    if (has_moved) folders.push_back(former);
    PARKA_ASSIGN(FileSelection selection, Select(has_moved ? SourcePosition() : from, round));
    if (round.table_schema && round.takes_deletes &&
        (selection.has_lost_files || has_moved || !FileLedger::IsIn(from))) {
      PARKA_TRY(RemoveLostDocuments(folders, selection, round));
    }
    if (!selection.files.empty() || selection.has_lost_files)
      selection.next.state[kFolderState] = AsUtf8(folder_);
    files_ = std::move(selection.files);
    const auto next = [this, &round, rest = std::span(std::as_const(files_))]() mutable {
      return rest.empty() ? BatchPtr() : ReadDocuments(folder_, rest, limits_, *round.runtime);
    };
    const auto describe = [this](int64_t row) { return files_[row].name; };
    return Fetched{{MakeRows(DocumentSchema(), next), describe}, selection.next};
  }

 private:
  const std::string folder_;
  const DocumentLimits limits_;
  /// Of the current round.
  std::vector<SelectedFile> files_;
};

}  // namespace

Result<SourcePtr> OpenDocumentSource(const SourceSpec& spec, const Storage& folder) {
  PARKA_ASSIGN(const DocumentLimits limits, ReadDocumentLimits(spec.properties));
  const std::string only = spec.properties.Text("~source.unstructured.file.extensions");
  const std::string ignored =
      spec.properties.Text("~source.unstructured.file.extensions.ignore", "parquet,orc,avro,hfile");
  std::string listed = only.empty() ? ignored : only;
  std::erase(listed, '.');
  const auto is_wanted = [extensions = SplitList(listed), keeps = !only.empty()](const auto& file) {
    return IsAmong(ExtensionOf(file.name), extensions) == keeps;
  };
  const FileSelector::Rules rules{.limit = spec.limit, .is_wanted = is_wanted, .mirrors = true};
  return std::make_shared<DocumentSource>(folder, rules, limits);
}

}  // namespace parka
