#include "ingest/stages.h"
#include "sql/statements/statements.h"
#include "sql/syntax/lexer.h"
#include "sql/translate/functions.h"
#include "types/avro_types.h"
#include "types/type_words.h"

namespace parka {
namespace {

// As long as "<SRC>", so that errors point at the right column.
constexpr std::string_view kSourceView = "_src_";

// SQL's types do not tell a VECTOR from an array, or a BLOB from a struct.
SchemaPtr WithMarkersOf(const arrow::Schema& input, const arrow::Schema& output) {
  arrow::FieldVector fields = output.fields();
  for (FieldPtr& field : fields) {
    const FieldPtr same = input.GetFieldByName(field->name());
    if (same && same->HasMetadata() && same->metadata()->Contains(kHudiTypeKey) &&
        field->type()->num_fields() == same->type()->num_fields()) {
      field = field->WithMetadata(same->metadata());
    }
  }
  return arrow::schema(std::move(fields));
}

// A source is read without the table's types, so a cell 1.10 is by now the number 1.1.
Status CheckTextIsKept(const sql::Columns& output, const Round& round) {
  for (const auto& [name, value, qualifier, hidden] : output) {
    if (value.respelled_cells.empty()) continue;
    bool is_text = value.type.kind == sql::Kind::kString;
    if (!is_text && round.table_schema && !value.type.is_nested()) {
      PARKA_ASSIGN(const TableSchemaPtr schema, round.snapshot->Schema());
      PARKA_ASSIGN(const SchemaPtr table, ToArrowSchema(*schema->avro, AvroOrigin::kTarget));
      const int column = FindColumn(*table, name);
      is_text = column >= 0 && table->field(column)->type()->id() == arrow::Type::STRING;
    }
    if (!is_text) continue;
    return Invalid(
        "column {0} is a string, but the transformer's SQL makes it from {1}, which was not read "
        "as "
        "text and may be spelled otherwise; pass --column-type {1}=string to keep the text, or "
        "CAST it to STRING",
        name, *(**value.respelled_cells.begin())());
  }
  return Status::OK();
}

}  // namespace

bool CombinesRows(const std::string& script) {
  if (script.find("<SRC>") != script.rfind("<SRC>")) return true;
  int sources = 0;
  sql::Lexer lexer({script});
  std::string last;
  try {
    for (sql::Token token = lexer.Next(); token.is != sql::Token::Class::kEnd;
         token = lexer.Next()) {
      const std::string word = token.is == sql::Token::Class::kString ? "" : ToLower(token.text);
      sources += word == "from";
      if (sources > 1 || (word == "(" && sql::SpansRows(sql::ClassOf(last))) ||
          IsAmong(word, {"distinct", "group", "join", "limit", "offset"}))
        return true;
      last = word;
    }
  } catch (const sql::Fault&) {
    // Running it reports that.
    return true;
  }
  return false;
}

Result<Stage> SqlStage(const std::string& script, const Options& options) {
  std::string text = script;
  for (size_t at = 0; (at = text.find("<SRC>", at)) != text.npos;)
    text.replace(at, kSourceView.size(), kSourceView);
  const std::vector<SqlStatement> statements = SplitSql(text);
  if (text == script || statements.empty())
    return Usage("the transformer's SQL must read from <SRC>");
  PARKA_ASSIGN(const RuntimePtr runtime, Engine::OfProcess().RuntimeFor(options));
  // One thread keeps the rows in order, and of two with one key, the later must win.
  Options running = RunningOptions(options);
  running.threads = 1;
  running.memory_bytes = runtime->memory->limit() / 2;
  PARKA_ASSIGN(const StoragePtr warehouse, OpenStorage("."));
  std::shared_ptr<sql::Session> session;
  PARKA_TRY(sql::Caught({}, [&] { session = std::make_shared<sql::Session>(warehouse, running); }));
  return [=](RowStream rows, Round& round) -> Result<RowStream> {
    // A query may read it several times.
    PARKA_ASSIGN(const auto buffer, RowBuffer::Of(*rows, round.runtime));
    session->views().clear();
    session->inferred_inputs.clear();
    for (const FieldPtr& field : rows->schema()->fields()) {
      if (round.infers_types && !IsDeclared(*field))
        session->inferred_inputs.push_back(field->name());
    }
    session->inputs()[std::string(kSourceView)] = {
        rows->schema(), buffer->rows(),
        [weak = std::weak_ptr(buffer)](const auto&) -> Result<RowStream> {
          const auto alive = weak.lock();
          if (!alive) return Invalid("the round has ended");
          return alive->Read();
        }};
    SqlResult result;
    for (const SqlStatement& statement : statements) {
      PARKA_TRY(
          Annotate(sql::RunStatement(*session, statement).Value(&result), "the transformer's SQL"));
    }
    if (!result.rows) return Usage("the transformer's SQL must end in a query");
    PARKA_TRY(CheckTextIsKept(session->transformed, round));
    const SchemaPtr schema = WithMarkersOf(*rows->schema(), *result.rows->schema());
    return MakeRows(schema, [buffer, schema, query = result.rows]() -> Result<BatchPtr> {
      BatchPtr batch;
      PARKA_TRY(Annotate(query->ReadNext(&batch), "the transformer's SQL"));
      return batch ? arrow::RecordBatch::Make(schema, batch->num_rows(), batch->columns()) : batch;
    });
  };
}

}  // namespace parka
