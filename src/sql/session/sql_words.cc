#include "sql/session/sql_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace parka::sql {
namespace {

// The first that fits. A * stands for any text, which {} repeats; {2} is the last word of the
// first. A phrase takes in the words around a flag, so that a path or a name that looks like one
// stays.
constexpr std::pair<std::string_view, std::string_view> kSqlPhrases[] = {
    // Settings and a table's shape
    {"create the table with -c *=true", "create the table with TBLPROPERTIES ('{}' = 'true')"},
    {"BUCKET -c hoodie.", "BUCKET and SET hoodie."},
    {"pass -c hoodie.", "run SET hoodie."},
    {"pass -c parka.", "run SET parka."},
    {" -c hoodie.", " SET hoodie."},
    {" -c parka.", " SET parka."},
    {"--key is given as", "primaryKey is given as"},
    {"--order-by is given as", "orderingFields is given as"},
    {"--partition-by is given as", "PARTITIONED BY is given as"},
    {"--type is given as", "type is given as"},
    {"--table-version is given as", "hoodie.write.table.version is given as"},
    {"--table-version chooses", "the property hoodie.write.table.version chooses"},
    {"pass --key for a new", "give primaryKey in TBLPROPERTIES for a new"},
    {"name with --database or ", "name with "},

    // Writes
    {"pass --evolve to allow", "run ALTER TABLE to allow"},
    {"--evolve promotes the column", "ALTER TABLE … ALTER COLUMN promotes the column"},
    {"--evolve widens a column", "ALTER TABLE … ALTER COLUMN widens a column"},
    {"as with --evolve --column-type '*'", "as with CAST, and the column too with ALTER TABLE"},
    {"strings, as with --column-type *=string", "strings, as with CAST"},
    {"as with --column-type *=timestamp. To compare it as text, pass --column-type *=string, or ",
     "as with CAST. To compare it as text, "},
    {", or outside SQL pass --sanitize-names to do so", ""},
    {"pass --allow-empty to do", "run TRUNCATE TABLE to do"},

    // Reading files
    {"pass --evolve to read", "pass the option mergeSchema 'true' to read"},
    {"does, pass --sanitize-names", "does, pass the option sanitizeNames 'true'"},
    {", or pass --sanitize-names", ", or pass the option sanitizeNames 'true'"},
    {"pass --round-timestamps", "pass the option roundTimestamps 'true'"},
    {"pass --null-value '", "pass the option nullValue '"},
    {"pass --column-type *=string or --column-type '*'",
     "pass the option columnType '{}=string' or columnType '{}'"},
    {"meant, pass --column-type '*'", "meant, pass the option columnType '{}'"},
    {"data, pass --column-type *=string", "data, pass the option columnType '{}=string'"},
    {"text, --column-type *=string", "text, columnType '{}=string'"},
    {"--column-type takes NAME", "the option columnType takes NAME"},
    {"--column-type names *, which", "the option columnType names {}, which"},
    {"pass --date-order dmy", "pass the option dateOrder 'dmy'"},
    {"under this --date-order", "under this dateOrder"},
    {"--date-order takes dmy", "the option dateOrder takes dmy"},
    {"pass --decimal-mark . to read *, or --decimal-mark , to",
     "pass the option decimalMark '.' to read {}, or decimalMark ',' to"},
    {"is, pass --decimal-mark", "is, pass the option decimalMark"},
    {"under this --decimal-mark", "under this decimalMark"},
    {"--decimal-mark takes .", "the option decimalMark takes ."},
    {"does, check --delimiter", "does, check the option sep"},
    {", or pass --delimiter", ", or pass the option sep"},
    {"--delimiter takes one", "the option sep takes one"},
    {"encoding with --encoding", "encoding with the option encoding"},
    {"--encoding * is unknown", "the encoding {} is unknown"},
    {"--input-format takes parquet", "USING takes parquet"},
    {"with `parka read --format arrow`, or in SQL as", "as"},

    // Reading tables
    {"--since alone reads", "'latest_state' in place of 'cdc' reads"},
    {"`parka timeline --archived` lists", "CALL show_commits and CALL show_archived_commits list"},
    {"`parka timeline`", "CALL show_commits"},
    {"`parka files`", "SHOW PARTITIONS"},

    // Services
    {"`parka config`", "ALTER TABLE … SET TBLPROPERTIES"},
    {"`parka index`", "SHOW INDEXES"},
    {"`--drop all`", "`parka index --drop all`"},
    {"`parka index --drop all`", "`parka index --drop all`"},
    {"`parka index*--drop *`", "DROP INDEX {1} ON …"},
    {"`parka compact` or `parka cluster` and --execute-only",
     "CALL run_compaction or CALL run_clustering and op => 'execute'"},
    {"`parka compact --execute-only`", "CALL run_compaction(op => 'execute', table => …)"},
    {"`parka cluster --execute-only`", "CALL run_clustering(op => 'execute', table => …)"},
    {"stopped, pass --execute-only", "stopped, pass op => 'execute'"},
    {"clustering needs --sort-by", "clustering needs order => 'COLUMN'"},
    {"`parka compact`", "CALL run_compaction"},
    {"`parka savepoint TABLE * --release`",
     "CALL delete_savepoint(table => …, instant_time => '{}')"},
    {"`parka savepoint`", "CALL create_savepoint"},
    {"`parka restore`", "CALL rollback_to_savepoint"},
    {"`parka rollback`", "CALL rollback_to_instant"},
    {"`parka rollback * --yes`", "CALL rollback_to_instant(table => …, instant_time => '{2}')"}};

using StarTexts = std::array<std::string_view, 2>;

// How much of the start of `text` the phrase covers, or 0.
size_t PhraseLength(std::string_view text, std::string_view phrase, StarTexts& stars) {
  size_t at = 0;
  for (size_t part = 0; !phrase.empty(); ++part) {
    const std::string_view words = phrase.substr(0, phrase.find('*'));
    phrase.remove_prefix(std::min(words.size() + 1, phrase.size()));
    if (part == 0 && !text.starts_with(words)) return 0;
    const size_t found = text.find(words, at);
    if (found == std::string_view::npos) return 0;
    if (part > 0) stars.at(part - 1) = text.substr(at, found - at);
    at = found + words.size();
  }
  return at;
}

// That of the quotation which starts at `at`, or 1. An apostrophe within a word is no quote.
size_t QuotationLength(std::string_view text, size_t at) {
  const auto is_word = [&](size_t i) {
    return i < text.size() && std::isalnum(static_cast<unsigned char>(text[i])) != 0;
  };
  const char quote = text[at];
  if ((quote != '"' && quote != '\'' && quote != '`') || (at > 0 && is_word(at - 1))) return 1;
  for (size_t end = at + 1; end < text.size(); ++end) {
    if (text[end] == quote && !is_word(end + 1)) return end + 1 - at;
    if (text[end] == '\\' && quote == '"') ++end;
  }
  return 1;
}

}  // namespace

std::string InSqlWords(std::string_view message) {
  std::string text;
  for (size_t at = 0, length = 0; at < message.size(); at += length) {
    for (const auto& [phrase, words] : kSqlPhrases) {
      StarTexts stars;
      length = PhraseLength(message.substr(at), phrase, stars);
      if (length == 0) continue;
      const std::string_view last_word = stars[0].substr(stars[0].rfind(' ') + 1);
      text += fmt::format(fmt::runtime(words), stars[0], stars[1], last_word);
      break;
    }
    if (length > 0) continue;
    length = QuotationLength(message, at);
    text += message.substr(at, length);
  }
  return text;
}

}  // namespace parka::sql
