#include "sql/session/job_script.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "sql/session/errors.h"
#include "sql/session/statement_shape.h"
#include "txn/job_runs.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace parka::sql {
namespace {

bool WritesRows(std::string_view words) {
  const std::string_view verb = words.substr(0, words.find(' '));
  const auto has = [&](std::string_view part) { return words.find(part) != words.npos; };
  if (verb == "WITH" || verb == "FROM") return has(" INSERT INTO ") || has(" INSERT OVERWRITE ");
  if (words.starts_with("CREATE TABLE ") || words.starts_with("CREATE OR REPLACE TABLE "))
    return !has(" IF NOT EXISTS ") && (has(" SELECT ") || has(" VALUES "));
  // Emptying a table takes no values, and so leaves the watermark to the write before it.
  if (verb == "TRUNCATE") return has(" PARTITION ");
  if (verb == "DELETE")
    return has(" WHERE ") && !words.ends_with(" WHERE ? ") && !words.ends_with(" WHERE ? = ? ");
  return verb == "INSERT" || verb == "UPDATE" || verb == "MERGE";
}

enum class Effect : uint8_t {
  kNone,
  /// It may change a table, but a repeat can run it again, or it holds no literal.
  kChanges,
  kWrites,
};

bool StartsWithAny(std::string_view words, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](auto start) { return words.starts_with(start); });
}

// It changes nothing, not even in the session.
bool IsQuery(std::string_view words) {
  if (StartsWithAny(words, {"WITH ", "FROM "})) return words.find(" INSERT ") == words.npos;
  return StartsWithAny(words, {"SELECT ", "VALUES ", "TABLE ", "( ", "SHOW ", "DESC ", "DESCRIBE ",
                               "EXPLAIN ", "REFRESH ", "CALL SHOW_"});
}

Effect EffectOf(std::string_view words) {
  if (IsQuery(words) ||
      StartsWithAny(words,
                    {"SET ", "RESET ", "USE ", "CACHE ", "UNCACHE ", "DROP VIEW ", "CREATE VIEW ",
                     "CREATE TEMP", "CREATE GLOBAL ", "CREATE OR REPLACE VIEW ",
                     "CREATE OR REPLACE TEMP", "CREATE OR REPLACE GLOBAL "})) {
    return Effect::kNone;
  }
  const bool is_conditional =
      words.starts_with("CREATE ") && words.find(" IF NOT EXISTS ") != words.npos;
  return is_conditional || StartsWithAny(words, {"DROP ", "CALL ", "ALTER VIEW "})
             ? Effect::kChanges
             : Effect::kWrites;
}

bool SetsJob(std::string_view words, std::string_view key = "") {
  const std::string name = fmt::format("PARKA . JOB . {}", key);
  return words.starts_with("SET " + name) || words.starts_with("RESET " + name);
}

// SET keeps the quotes around a value.
std::string JobSettingText(std::string_view value) {
  value = Trim(value);
  const bool is_quoted =
      value.size() > 1 && value.front() == value.back() && (value[0] == '\'' || value[0] == '"');
  return std::string(is_quoted ? value.substr(1, value.size() - 2) : value);
}

std::string JobSetting(const StringMap& settings, std::string_view name) {
  return JobSettingText(Lookup(settings, std::string(kJobSettings).append(name)));
}

JobRun JobInForce(JobRun given, const StringMap& settings) {
  if (given.name.empty()) given.name = JobSetting(settings, "name");
  if (!given.run) given.run = ParseInt(JobSetting(settings, "run"));
  if (given.watermark.empty()) given.watermark = JobSetting(settings, "watermark");
  return given;
}

}  // namespace

void CheckJobSetting(const std::string& key, const std::string& value) {
  if (!key.starts_with(kJobSettings)) return;
  const std::string name = key.substr(kJobSettings.size());
  if (name != "name" && name != "run" && name != "watermark" && name != "independent") {
    Must(Invalid("there is no setting {}; a job has name, run, watermark and independent", key));
  }
  const std::string word = ToLower(JobSettingText(value));
  if (name == "independent" && word != "true" && word != "false")
    Must(Invalid("{} is true or false, not '{}'", key, value));
  if (name == "run" && ParseInt(JobSettingText(value)).value_or(-1) < 0)
    Must(Invalid("{} is a whole number, 0 or more, not '{}'", key, value));
}

// Names the steps of one run. A writing statement is known by its place, by how many there are, and
// by the shapes up to it. So its name stays when literals change between tries, as those from a
// watermark do, and when a later statement is mended, but not when one is added, removed or moved.
void JobScript::AddRun(std::span<const StatementText> statements,
                       std::span<const std::string> shapes) {
  const int64_t count = std::ranges::count(shapes, Effect::kWrites, EffectOf);
  const auto run = std::make_shared<ScriptRun>();
  run->statements.assign(statements.begin(), statements.end());
  std::map<std::string_view, int> others;
  int64_t place = 0;
  uint64_t digest = 0;
  bool has_written = false;
  for (const std::string& words : shapes) {
    const size_t number = run->steps.size();
    entries_[{statements[number].at.line, statements[number].at.column}] = {
        .run = run, .number = number, .is_afterwards = has_written && !WritesRows(words)};
    has_written = WritesRows(words) || (has_written && !SetsJob(words));
    if (EffectOf(words) != Effect::kWrites) {
      run->steps.push_back(
          fmt::format("{:016x}-{}", XXH3_64bits(words.data(), words.size()), ++others[words]));
      continue;
    }
    digest = XXH3_64bits_withSeed(words.data(), words.size(), digest);
    run->steps.push_back(NameOfStep(++place, count, digest));
  }
  bool has_more = false;
  std::optional<size_t> last_with_rows;
  for (size_t i = shapes.size(); i-- > 0;) {
    if (SetsJob(shapes[i])) last_with_rows.reset();
    if (!last_with_rows && WritesRows(shapes[i])) last_with_rows = i;
    Entry& entry = entries_[{statements[i].at.line, statements[i].at.column}];
    entry.last_with_rows = last_with_rows;
    entry.has_more = has_more;
    has_more = has_more || EffectOf(shapes[i]) != Effect::kNone;
  }
}

void JobScript::Analyse(const SqlStatement& statement, const JobRun& given) {
  if (statement.script && statement.script == script_) return;
  script_ = statement.script;
  const std::vector<StatementText> all =
      script_ ? SplitScript(*script_)
              : std::vector<StatementText>{{statement.text, {statement.line, statement.column}}};
  entries_.clear();
  std::vector<std::string> shapes;
  std::span rest(all);
  for (const StatementText& one : all) {
    std::string words = WordsOf(one.text);
    // A SET that the given job outranks starts no other run.
    if ((given.name.empty() && SetsJob(words, "NAME")) || (!given.run && SetsJob(words, "RUN"))) {
      AddRun(rest.first(shapes.size()), shapes);
      rest = rest.subspan(shapes.size());
      shapes.clear();
    }
    shapes.push_back(std::move(words));
  }
  AddRun(rest, shapes);
}

JobStep JobScript::StepOf(const SqlStatement& statement, std::string_view text, const JobRun& given,
                          const StringMap& settings) {
  JobStep step{JobInForce(given, settings), {WithoutLiterals(text)}};
  Must(CheckJobRun(step.job));
  if (step.job.name.empty()) return step;
  const Place place{statement.line, statement.column};
  if (failed_script_ && failed_script_ == statement.script && failed_at_ < place) {
    Must(Invalid("a job's run stops at its first error, which was on line {}", failed_at_.first));
  }
  Analyse(statement, given);
  const auto found = entries_.find(place);
  if (found == entries_.end()) Must(Invalid("the statement is not at that place of its script"));
  const Entry& entry = found->second;
  step.script = entry.run;
  step.number = entry.number;
  step.is_independent = EqualsIgnoreCase(JobSetting(settings, "independent"), "true");
  step.last_with_rows = entry.last_with_rows.value_or(entry.number);
  if (entry.is_afterwards && !entry.last_with_rows) step.job.watermark.clear();
  step.rest.changes_tables = entry.has_more;
  // A retry must read back the same watermark for as long as rows are left to write.
  if (step.last_with_rows > step.number) step.rest.watermark.swap(step.job.watermark);
  step.note.step = EncodeStep(entry.run->steps[entry.number], step.rest);
  if (entry.has_more) step.note.literals = fmt::format("{:016x}", so_far_.digest);
  step.note.steps = {entry.run, &entry.run->steps};
  return step;
}

void JobScript::NoteText(const SqlStatement& statement, std::string_view text, const JobRun& given,
                         const StringMap& settings) {
  if (!statement.script || so_far_.script != statement.script) so_far_ = {statement.script};
  if (JobInForce(given, settings).name.empty()) return;
  const std::string words = WordsOf(text);
  if (!IsQuery(words) && !SetsJob(words)) so_far_.digest = DigestOfTokens(text, so_far_.digest);
}

void JobScript::NoteOutcome(const SqlStatement& statement, bool succeeded) {
  const Place place{statement.line, statement.column};
  if (failed_script_ == statement.script && failed_at_ < place) return;
  if (succeeded && failed_script_ == statement.script && failed_at_ != place) return;
  failed_script_ = succeeded ? nullptr : statement.script;
  failed_at_ = place;
}

}  // namespace parka::sql
