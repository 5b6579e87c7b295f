// parka as the Python module sees it: requests and replies in JSON, rows as Arrow's C streams. The
// module is compiled once for each Python ABI, so this header keeps Arrow's C++ headers out of it.

#pragma once

#include <arrow/c/abi.h>

#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace parka {
class Worker;
}

namespace parka::python {

/// Every call here throws this, and hooks may. `kind` is an ErrorKind.
struct Failure : std::runtime_error {
  Failure(int kind, const std::string& message) : std::runtime_error(message), kind(kind) {}
  int kind;
};

class Rows {
 public:
  struct State;
  explicit Rows(std::shared_ptr<State> state) : state_(std::move(state)) {}

  void ExportSchema(ArrowSchema* out) const;
  /// Every stream of a reply's rows gives the same ones. Of a task's or a hook's, only the first to
  /// be read does. `interrupted` is asked before each batch that the main thread reads.
  void Export(ArrowArrayStream* out, bool (*interrupted)()) const;
  /// Throws the error that ended the rows, whose kind a C stream cannot carry.
  void Check() const;

 private:
  std::shared_ptr<State> state_;
};

/// What a call needs from Python. Called without the GIL, on any thread.
class Hooks {
 public:
  using Messages = std::vector<std::string>;

  virtual ~Hooks() = default;
  virtual void Warn(const std::string& message) = 0;
  virtual void Progress(const std::string& stage, int64_t done, int64_t total) = 0;
  /// As in Cluster.
  virtual Messages StoreInput(const std::string& context) = 0;
  virtual Messages RunStage(const std::string& name, const std::string& context,
                            const Messages& tasks) = 0;
  /// As in Transformer, for the function with that number.
  virtual void Transform(int number, const Rows& rows, ArrowArrayStream* result) = 0;
  /// Each vector is packed floats.
  virtual Messages Embed(const Messages& texts) = 0;
  virtual void EndRound(const std::string& json) = 0;
};

struct Reply {
  std::string json = "null";
  std::optional<Rows> rows;
  /// Of a scan on a cluster: its context, then its tasks.
  std::vector<std::string> messages;
};

/// Options, and the SQL session that they may have opened. One call at a time.
class Session {
 public:
  struct State;
  explicit Session(const std::string& options);

  /// Takes over `rows`, which may be null. On the main thread, SIGINT stops it.
  Reply Call(const std::string& request, ArrowArrayStream* rows, Hooks& hooks);
  /// Thread-safe.
  void Stop();

 private:
  std::shared_ptr<State> state_;
};

/// As in Worker.
class TaskWorker {
 public:
  explicit TaskWorker(const std::string& context);
  std::string Store(ArrowArrayStream* rows) const;
  std::string Run(const std::string& task) const;
  Rows Scan(const std::string& task) const;
  static std::string Describe(const std::string& message);

 private:
  std::shared_ptr<const Worker> worker_;
};

}  // namespace parka::python
