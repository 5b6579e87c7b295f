// A request from Python while it is being answered.

#pragma once

#include <arrow/record_batch.h>

#include <csignal>
#include <mutex>

#include "base/arrow_types.h"
#include "bridge.h"
#include "cli/result_json.h"
#include "engine/table_handle.h"
#include "input/input.h"
#include "parka/sql.h"
#include "scan/ordered_stream.h"
#include "timeline/model.h"

namespace parka::python {

using StopSourcePtr = std::shared_ptr<arrow::StopSource>;
class KeptRows;

struct Session::State {
  StopSourcePtr stop = std::make_shared<arrow::StopSource>();
  Options options;
  /// A temporary folder, which goes once the session and all its rows have.
  std::shared_ptr<const std::string> scratch;
  std::optional<SqlSession> sql;
  std::weak_ptr<KeptRows> last_rows;
  /// The session's read of a table, which later requests narrow.
  TableHandle::PinnedRead read;
  ReadOptions read_options;
  SchemaPtr read_schema;
  Table::Rows taken_in_parts;

  std::string SpillFolder() const;

  /// Streams outlive their call, and may then still have something to tell.
  struct Listener {
    std::mutex mutex;
    Hooks* hooks = nullptr;
    std::chrono::steady_clock::time_point next_progress;
  };
  std::shared_ptr<Listener> listener = std::make_shared<Listener>();
};

/// One request being answered.
struct Request {
  Session::State& session;
  const Json& fields;
  /// Null unless rows came with it.
  Table::Rows rows;
  Hooks& hooks;
  Reply reply = {};

  std::string Text(std::string_view field) const { return TextOf(fields, field); }
  std::vector<std::string> Texts(std::string_view field) const {
    return TextsOf(Child(fields, field));
  }
  bool Flag(std::string_view field) const { return Child(fields, field) == true; }

  void Answer(const JsonLine& json) { reply.json = JsonText(json); }
  /// They can be read again.
  Status AnswerRows(const Result<Table::Rows>& result);
};

InputOptions InputOptionsOf(const Request& request);
JobRun JobRunOf(const Request& request);

/// Answers what is asked of a table.
Status AnswerTable(Request& request);
Status AnswerNarrow(Request& request);
Status AnswerHead(Request& request);
Status AnswerNext(Request& request);
Status AnswerCount(Request& request);
Status AnswerPreview(Request& request);
Status AnswerMetadata(Request& request);
Status AnswerIngest(Request& request);
Status AnswerCheckpoint(Request& request);
Status AnswerSlot(Request& request);
Status AnswerSearch(Request& request);

/// Reads the last answer's rows to their end if Python still has them, as a statement ends those
/// of the one before.
void KeepLastRows(Session::State& session);

/// Throws a failed status as a Failure.
void Raise(const Status& status);
/// The inverse, around a hook.
Status Catch(const std::function<void()>& hook);

/// These can be read once.
Rows MakeRows(Table::Rows reader, const Session::State& session);
/// These can be read any number of times.
Rows MakePinnedRows(OrderedStreamPtr rows, const Session::State& session);

/// While it lives on the main thread, SIGINT requests a stop, and then goes to its usual handler.
class InterruptGuard {
 public:
  explicit InterruptGuard(const StopSourcePtr& stop);
  ~InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;

  bool is_active() const { return is_active_; }

 private:
  StopSourcePtr outer_;
  bool is_active_ = false;
};

}  // namespace parka::python
