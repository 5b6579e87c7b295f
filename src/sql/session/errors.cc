#include "sql/session/errors.h"

#include "base/executor.h"
#include "sql/session/sql_words.h"

namespace parka::sql {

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
