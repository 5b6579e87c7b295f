#include "sql/session/errors.h"

#include "base/executor.h"

namespace parka::sql {
namespace {

// The engine names the flags and commands of the command line.
std::string InSqlWords(std::string message) {
  constexpr std::pair<std::string_view, std::string_view> kSpellings[] = {
      {"pass -c ", "run SET "},
      {" -c hoodie.", " SET hoodie."},
      {" --null-value", " the option nullValue"},
      {" --column-type", " the option columnType"},
      {" --date-order", " the option dateOrder"},
      {" --decimal-mark", " the option decimalMark"},
      {" --delimiter", " the option sep"},
      {" --encoding", " the option encoding"},
      {" --round-timestamps", " the option roundTimestamps true"},
      {"pass --evolve to allow", "run ALTER TABLE to allow"},
      {" --evolve", " ALTER TABLE"},
      {"this the option", "this option"},
      {"`parka config`", "ALTER TABLE … SET TBLPROPERTIES"},
      {"`parka index`", "SHOW INDEXES"},
      {"`parka compact`", "CALL run_compaction"},
      {"`parka savepoint`", "CALL create_savepoint"},
      {"`parka restore`", "CALL rollback_to_savepoint"}};
  for (const auto& [flag, words] : kSpellings) {
    for (size_t at = 0; (at = message.find(flag, at)) != message.npos; at += words.size()) {
      message.replace(at, flag.size(), words);
    }
  }
  return message;
}

}  // namespace

Status Located(const Status& status, Position at) {
  if (status.ok() || status.message().starts_with("line ")) return status;
  return Annotate(status.WithMessage(InSqlWords(status.message())),
                  fmt::format("line {}, column {}", at.line, at.column));
}

Status Caught(Position at, const std::function<void()>& work) {
  const Status status = Guarded([&] {
    try {
      work();
      return Status::OK();
    } catch (const Fault& fault) {
      return Located(
          fault.unsupported ? Unsupported("{}", fault.what()) : Invalid("{}", fault.what()),
          fault.at);
    } catch (const Failure& failure) {
      return Located(failure.status, failure.at.value_or(at));
    }
  });
  return Located(status, at);
}

}  // namespace parka::sql
