// Rows on their way to Python, and Ctrl-C.

#include <arrow/c/bridge.h>
#include <unistd.h>

#include "call.h"

namespace parka::python {

struct Rows::State {
  SchemaPtr schema;
  StopSourcePtr stop;
  std::shared_ptr<const std::string> scratch;
  /// Until a stream takes it.
  Table::Rows reader;
  /// In place of that. It is never read itself.
  OrderedStreamPtr pinned;
  Status failure;
  std::mutex mutex;
};

namespace {

// Only the main thread changes these. The last source stays alive, since another thread may still
// be running the handler.
struct sigaction usual_handler;
StopSourcePtr guarded_source;
StopSourcePtr last_source;
std::atomic<arrow::StopSource*> source_to_stop;

void OnInterrupt(int signal, siginfo_t* info, void* context) {
  if (arrow::StopSource* source = source_to_stop) source->RequestStopFromSignal(signal);
  if ((usual_handler.sa_flags & SA_SIGINFO) != 0) {
    usual_handler.sa_sigaction(signal, info, context);
  } else {
    usual_handler.sa_handler(signal);
  }
}

class ExportedRows final : public arrow::RecordBatchReader {
 public:
  ExportedRows(std::shared_ptr<Rows::State> state, bool (*interrupted)())
      : state_(std::move(state)), interrupted_(interrupted) {}

  SchemaPtr schema() const override { return state_->schema; }

  Status ReadNext(BatchPtr* batch) override {
    const Status status = Guarded([&] { return Next(batch); });
    if (status.ok()) return status;
    const std::lock_guard lock(state_->mutex);
    state_->failure = status;
    return {status.code(), status.message()};
  }

 private:
  Status Next(BatchPtr* batch) {
    if (!reader_) {
      const std::lock_guard lock(state_->mutex);
      reader_ = std::move(state_->reader);
      if (state_->pinned) {
        // What ended an earlier stream does not bear on this one.
        state_->stop->Reset();
        state_->failure = Status::OK();
        reader_ = state_->pinned->Again();
      }
    }
    if (!reader_) return Usage("these rows have been read already");
    const InterruptGuard guard(state_->stop);
    if (guard.is_active() && interrupted_()) return Cancelled("interrupted");
    return reader_->ReadNext(batch);
  }

  const std::shared_ptr<Rows::State> state_;
  bool (*const interrupted_)();
  Table::Rows reader_;
};

}  // namespace

InterruptGuard::InterruptGuard(const StopSourcePtr& stop) {
  if (gettid() != getpid()) return;
  if (!guarded_source) {
    sigaction(SIGINT, nullptr, &usual_handler);
    if (usual_handler.sa_handler == SIG_DFL || usual_handler.sa_handler == SIG_IGN) return;
    struct sigaction action = usual_handler;
    action.sa_sigaction = OnInterrupt;
    action.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &action, nullptr);
  }
  is_active_ = true;
  outer_ = std::exchange(guarded_source, stop);
  source_to_stop = stop.get();
}

InterruptGuard::~InterruptGuard() {
  if (!is_active_) return;
  source_to_stop = outer_.get();
  last_source = std::exchange(guarded_source, outer_);
  if (!outer_) sigaction(SIGINT, &usual_handler, nullptr);
}

Rows MakePinnedRows(OrderedStreamPtr rows, const Session::State& session) {
  return Rows(
      std::make_shared<Rows::State>(rows->schema(), session.stop, session.scratch, nullptr, rows));
}

Rows MakeRows(Table::Rows reader, const Session::State& session) {
  return Rows(
      std::make_shared<Rows::State>(reader->schema(), session.stop, session.scratch, reader));
}

void Rows::ExportSchema(ArrowSchema* out) const {
  Raise(arrow::ExportSchema(*state_->schema, out));
}

void Rows::Export(ArrowArrayStream* out, bool (*interrupted)()) const {
  Raise(arrow::ExportRecordBatchReader(std::make_shared<ExportedRows>(state_, interrupted), out));
}

void Rows::Check() const {
  const std::lock_guard lock(state_->mutex);
  Raise(state_->failure);
}

}  // namespace parka::python
