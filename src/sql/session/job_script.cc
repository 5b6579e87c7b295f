#include "sql/session/job_script.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <initializer_list>
#include <span>
#include <utility>

#include "sql/session/errors.h"
#include "sql/syntax/lexer.h"
#include "txn/job_runs.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace parka::sql {
namespace {

constexpr size_t kMaxStoredStatementBytes = 4000;

// A token of a statement without its literals.
struct ShapePiece {
  std::string text;
  /// In upper case, for comparing.
  std::string word;
  bool is_spaced = false;
  /// It ends a list in brackets, of which more followed.
  bool is_repeated = false;
};
using Shape = std::vector<ShapePiece>;

// Counted from the end, from 1.
std::string_view WordBack(const Shape& shape, size_t back) {
  return back > shape.size() ? std::string_view() : shape[shape.size() - back].word;
}

bool IsLiteralAfter(const Shape& shape, const Token& token) {
  if (token.is != Token::Class::kWord)
    return token.is != Token::Class::kSymbol && token.is != Token::Class::kQuotedName;
  const std::string word = ToUpper(token.text);
  const std::string_view before = WordBack(shape, 1);
  return (word == "TRUE" || word == "FALSE" || word == "NULL") && before != "IS" && before != "NOT";
}

void AddLiteral(Shape& shape, bool is_spaced, bool folds_lists) {
  const std::string_view operand = WordBack(shape, 2);
  const bool is_sign = WordBack(shape, 1) == "-" && !operand.empty() &&
                       operand.find_first_not_of("(,=<>!") == operand.npos;
  if (is_sign) {
    is_spaced = shape.back().is_spaced;
    shape.pop_back();
  }
  if (folds_lists && WordBack(shape, 1) == "," && WordBack(shape, 2) == "?") {
    shape.pop_back();
  } else {
    shape.push_back({"?", "?", is_spaced});
  }
}

// Drops the list that has just closed if it repeats the one before, as the rows of VALUES do.
void FoldRepeat(Shape& shape, size_t open) {
  const size_t length = shape.size() - open;
  if (open <= length || shape[open - 1].word != ",") return;
  const std::span all(shape);
  if (!std::ranges::equal(all.subspan(open), all.subspan(open - 1 - length, length), {},
                          &ShapePiece::word, &ShapePiece::word)) {
    return;
  }
  shape.resize(open - 1);
  shape.back().is_repeated = true;
}

// With `folds_lists`, a list of literals counts as one.
Shape ShapeOf(std::string_view text, bool folds_lists) {
  Shape shape;
  std::vector<size_t> opens;
  Lexer lexer({text});
  const auto next = [&] {
    try {
      return lexer.Next();
    } catch (const Fault&) {
      // That statement reports it when its turn comes.
      return Token();
    }
  };
  for (Token token; (token = next()).is != Token::Class::kEnd;) {
    const bool is_spaced =
        token.offset > 0 && (static_cast<uint8_t>(text[token.offset - 1]) <= ' ' ||
                             text.substr(0, token.offset).ends_with("*/"));
    if (IsLiteralAfter(shape, token)) {
      AddLiteral(shape, is_spaced, folds_lists);
      continue;
    }
    if (token.is == Token::Class::kQuotedName) token.text = "`" + token.text + "`";
    if (token.text == "(") opens.push_back(shape.size());
    shape.push_back({token.text, ToUpper(token.text), is_spaced});
    if (token.text != ")" || opens.empty()) continue;
    FoldRepeat(shape, opens.back());
    opens.pop_back();
  }
  return shape;
}

std::string WithoutLiterals(std::string_view statement) {
  arrow::util::InitializeUTF8();
  std::string text;
  for (const ShapePiece& piece : ShapeOf(statement, /*folds_lists=*/false)) {
    if (text.size() + piece.text.size() > kMaxStoredStatementBytes) return text + " ...";
    if (piece.is_spaced && !text.empty()) text += ' ';
    text += arrow::util::ValidateUTF8(piece.text) ? piece.text : "?";
    if (piece.is_repeated) text += ", ...";
  }
  return text;
}

// Of a statement that has been parsed. Spacing, comments and the case of words do not count.
uint64_t DigestOfTokens(std::string_view text, uint64_t digest) {
  Lexer lexer({text});
  for (Token token; (token = lexer.Next()).is != Token::Class::kEnd;) {
    if (token.is == Token::Class::kWord) token.text = ToUpper(token.text);
    token.text.push_back(static_cast<char>(token.is));
    digest = XXH3_64bits_withSeed(token.text.data(), token.text.size(), digest);
  }
  return digest;
}

std::string WordsOf(const Shape& shape) {
  std::string words;
  for (const ShapePiece& piece : shape) words.append(piece.word).push_back(' ');
  return words;
}

bool WritesRows(std::string_view words) {
  const std::string_view verb = words.substr(0, words.find(' '));
  const auto has = [&](std::string_view part) { return words.find(part) != words.npos; };
  if (verb == "WITH") return has(" INSERT INTO ") || has(" INSERT OVERWRITE ");
  if (words.starts_with("CREATE TABLE ") || words.starts_with("CREATE OR REPLACE TABLE "))
    return !has(" IF NOT EXISTS ") && (has(" SELECT ") || has(" VALUES "));
  return std::ranges::count(SplitList("INSERT, UPDATE, DELETE, MERGE, TRUNCATE"), verb) > 0;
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

// What is not recognised writes, so that a statement keeps its place when its verb is mended.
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
  return is_conditional || StartsWithAny(words, {"DROP ", "CALL "}) ? Effect::kChanges
                                                                    : Effect::kWrites;
}

// `drop` is a DROP TABLE.
bool CreatesTableOf(std::string_view words, std::string_view drop) {
  for (const std::string_view before : {"DROP TABLE ", "IF EXISTS "}) {
    if (drop.starts_with(before)) drop.remove_prefix(before.size());
  }
  if (drop.ends_with(" PURGE ")) drop.remove_suffix(std::string_view("PURGE ").size());
  if (!words.starts_with("CREATE ")) return false;
  for (const std::string_view before : {"CREATE ", "OR REPLACE ", "TABLE ", "IF NOT EXISTS "}) {
    if (words.starts_with(before)) words.remove_prefix(before.size());
  }
  return words.starts_with(drop);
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

JobRun JobInForce(JobRun given, const StringMap& settings) {
  const auto set = [&](std::string_view name) {
    return JobSettingText(Lookup(settings, std::string(kJobSettings).append(name)));
  };
  if (given.name.empty()) given.name = set("name");
  if (!given.run) given.run = ParseInt(set("run"));
  if (given.watermark.empty()) given.watermark = set("watermark");
  return given;
}

}  // namespace

void CheckJobSetting(const std::string& key, const std::string& value) {
  if (!key.starts_with(kJobSettings)) return;
  const std::string name = key.substr(kJobSettings.size());
  if (name != "name" && name != "run" && name != "watermark")
    Must(Invalid("there is no setting {}; a job has a name, a run and a watermark", key));
  if (name == "run" && ParseInt(JobSettingText(value)).value_or(-1) < 0)
    Must(Invalid("{} is a whole number, 0 or more, not '{}'", key, value));
}

// Names the steps of one run. A writing statement is known by its place, by how many there are, and
// by the shapes up to it. So its name stays when literals change between tries, as those from a
// watermark do, and when a later statement is mended, but not when one is added, removed or moved.
void JobScript::NameSteps(const std::vector<std::string>& shapes, size_t begin, size_t end,
                          std::vector<std::string>& steps) {
  const int64_t count =
      std::ranges::count(std::span(shapes).subspan(begin, end - begin), Effect::kWrites, EffectOf);
  std::map<std::string_view, int64_t> last_of_shape;
  std::map<std::string_view, int> others;
  int64_t place = 0;
  uint64_t digest = 0;
  for (size_t i = begin; i < end; ++i) {
    const std::string& words = shapes[i];
    if (place == 0 && words.starts_with("DROP TABLE ")) {
      entries_[i].is_lone_drop = std::ranges::none_of(
          std::span(shapes).subspan(i, end - i),
          [&](const std::string& later) { return CreatesTableOf(later, words); });
    }
    if (EffectOf(words) != Effect::kWrites) {
      steps.push_back(
          fmt::format("{:016x}-{}", XXH3_64bits(words.data(), words.size()), ++others[words]));
      continue;
    }
    digest = XXH3_64bits_withSeed(words.data(), words.size(), digest);
    steps.push_back(NameOfStep(++place, count, digest));
  }
  bool has_more = false;
  for (size_t i = end; i-- > begin;) {
    entries_[i].has_more = has_more;
    const Effect effect = EffectOf(shapes[i]);
    has_more = has_more || effect != Effect::kNone;
    if (effect != Effect::kWrites) continue;
    const auto [last, is_last] = last_of_shape.try_emplace(shapes[i], place--);
    if (!is_last) entries_[i].last_twin = last->second;
  }
}

void JobScript::Analyse(const SqlStatement& statement, const JobRun& given) {
  if (statement.script && statement.script == script_) return;
  script_ = statement.script;
  const std::vector<StatementText> all =
      script_ ? SplitScript(*script_)
              : std::vector<StatementText>{{statement.text, {statement.line, statement.column}}};
  std::vector<std::string> shapes;
  std::vector<std::string> steps;
  numbers_.clear();
  entries_.assign(all.size(), {});
  for (const StatementText& one : all) {
    const size_t number = shapes.size();
    numbers_[{one.at.line, one.at.column}] = number;
    const std::string& words = shapes.emplace_back(WordsOf(ShapeOf(one.text, true)));
    // A SET that the given job outranks starts no other run.
    if ((given.name.empty() && SetsJob(words, "NAME")) || (!given.run && SetsJob(words, "RUN")))
      NameSteps(shapes, steps.size(), number, steps);
  }
  NameSteps(shapes, steps.size(), all.size(), steps);
  steps_ = std::make_shared<const std::vector<std::string>>(std::move(steps));
  size_t next_drop = all.size();
  bool is_followed = false;
  for (size_t i = all.size(); i-- > 0;) {
    const std::string& words = shapes[i];
    if (words.starts_with("DROP TABLE ") || words.starts_with("CREATE OR REPLACE TABLE "))
      next_drop = i;
    entries_[i].next_drop = next_drop;
    entries_[i].is_followed = is_followed;
    is_followed = WritesRows(words) || (is_followed && !SetsJob(words));
  }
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
  const auto number = numbers_.find(place);
  if (number == numbers_.end()) Must(Invalid("the statement is not at that place of its script"));
  const Entry& entry = entries_[number->second];
  step.last_twin = entry.last_twin;
  step.is_lone_drop = entry.is_lone_drop;
  step.note.step = EncodeStep((*steps_)[number->second], {entry.has_more, entry.last_twin});
  if (entry.has_more) step.note.literals = fmt::format("{:016x}", so_far_.digest);
  step.follows_drop = so_far_.has_drop;
  step.repeated_ms = so_far_.repeated_ms;
  step.note.steps = steps_;
  step.after_drop.assign(steps_->begin() + static_cast<int64_t>(entry.next_drop), steps_->end());
  // A retry must read back the same watermark for as long as a write is left to do.
  if (entry.is_followed) step.job.watermark.clear();
  return step;
}

void JobScript::NoteText(const SqlStatement& statement, std::string_view text, const JobRun& given,
                         const StringMap& settings) {
  if (!statement.script || so_far_.script != statement.script) so_far_ = {statement.script};
  if (JobInForce(given, settings).name.empty()) return;
  const std::string words = WordsOf(ShapeOf(text, true));
  so_far_.has_drop |= words.starts_with("DROP TABLE ");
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
