#include "sql/session/job_script.h"

#include <arrow/util/utf8.h>

#include <algorithm>
#include <span>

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

// A step is a statement's shape and how often that has come up. So it stays the same when literals
// change between tries, as those from a watermark do, and when other statements are mended.
void JobScript::Analyse(const SqlStatement& statement) {
  if (statement.script && statement.script == script_) return;
  script_ = statement.script;
  const std::vector<StatementText> all =
      script_ ? SplitScript(*script_)
              : std::vector<StatementText>{{statement.text, {statement.line, statement.column}}};
  std::vector<std::string> shapes;
  std::vector<std::string> steps;
  std::map<std::string, int> counts;
  for (const StatementText& one : all) {
    const std::string& words = shapes.emplace_back(WordsOf(ShapeOf(one.text, true)));
    if (SetsJob(words, "NAME") || SetsJob(words, "RUN")) counts.clear();
    steps.push_back(
        fmt::format("{:016x}-{}", XXH3_64bits(words.data(), words.size()), ++counts[words]));
  }
  steps_ = std::make_shared<const std::vector<std::string>>(std::move(steps));
  entries_.clear();
  for (Entry entry{.number = all.size(), .next_drop = all.size()}; entry.number-- > 0;) {
    const std::string& words = shapes[entry.number];
    if (words.starts_with("DROP TABLE ") || words.starts_with("CREATE OR REPLACE TABLE "))
      entry.next_drop = entry.number;
    entries_[{all[entry.number].at.line, all[entry.number].at.column}] = entry;
    entry.is_followed = WritesRows(words) || (entry.is_followed && !SetsJob(words));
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
  Analyse(statement);
  const auto entry = entries_.find(place);
  if (entry == entries_.end()) Must(Invalid("the statement is not at that place of its script"));
  const auto& [number, is_followed, next_drop] = entry->second;
  step.note.step = (*steps_)[number];
  step.note.steps = steps_;
  step.after_drop.assign(steps_->begin() + static_cast<int64_t>(next_drop), steps_->end());
  // A retry must read back the same watermark for as long as a write is left to do.
  if (is_followed) step.job.watermark.clear();
  return step;
}

void JobScript::NoteOutcome(const SqlStatement& statement, bool succeeded) {
  const Place place{statement.line, statement.column};
  if (failed_script_ == statement.script && failed_at_ < place) return;
  if (succeeded && failed_script_ == statement.script && failed_at_ != place) return;
  failed_script_ = succeeded ? nullptr : statement.script;
  failed_at_ = place;
}

}  // namespace parka::sql
