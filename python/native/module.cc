// parka._native. No call holds the GIL while parka works.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "bridge.h"

namespace nb = nanobind;

namespace parka::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

std::string BytesOf(nb::handle object) {
  const auto bytes = nb::cast<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

nb::bytes ToBytes(const std::string& bytes) { return nb::bytes(bytes.data(), bytes.size()); }

// Messages quote users' files, which may hold any bytes.
nb::object ToText(std::string_view text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

nb::list ToList(const Hooks::Messages& messages) {
  nb::list list;
  for (const std::string& message : messages) list.append(ToBytes(message));
  return list;
}

Hooks::Messages MessagesOf(nb::handle list) {
  Hooks::Messages messages;
  for (const nb::handle message : list) messages.push_back(BytesOf(message));
  return messages;
}

template <typename Work>
auto WithoutGil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

ArrowArrayStream* StreamIn(nb::handle capsule) {
  if (capsule.is_none()) return nullptr;
  void* stream = PyCapsule_GetPointer(capsule.ptr(), kStreamCapsule);
  if (stream == nullptr) throw nb::python_error();
  return static_cast<ArrowArrayStream*>(stream);
}

template <typename Exported, typename Fill>
nb::capsule ToCapsule(const char* name, Fill fill) {
  auto exported = std::make_unique<Exported>();
  fill(exported.get());
  return nb::capsule(exported.release(), name, [](void* pointer) noexcept {
    const std::unique_ptr<Exported> owned(static_cast<Exported*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
}

// A C stream cannot carry the exception of a signal handler, so Python raises it on its return.
bool IsInterrupted() {
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() == 0) return false;
  const auto raise = [](void* pointer) {
    std::unique_ptr<nb::python_error>(static_cast<nb::python_error*>(pointer))->restore();
    return -1;
  };
  Py_AddPendingCall(raise, new nb::python_error());
  return true;
}

class PythonHooks final : public Hooks {
  // A Python exception goes on through parka as a status, of its own kind if it is one of parka's.
  template <typename Work>
  auto Hook(Work work) {
    const nb::gil_scoped_acquire held;
    try {
      return work();
    } catch (const nb::python_error& error) {
      // KeyboardInterrupt can arise at any line of Python, and must end the call wherever it does.
      if (!error.matches(PyExc_Exception)) {
        session_.Stop();
        interruption_.emplace(error);
      }
      const nb::object told = nb::module_::import_("parka.errors").attr("_tell")(error.value());
      throw Failure(nb::cast<int>(told[0]), BytesOf(told[1]));
    }
  }

 public:
  PythonHooks(Session& session, nb::handle call) : session_(session), call_(call) {}

  void RaiseInterruption() const {
    if (interruption_) throw nb::python_error(*interruption_);
  }

  void Warn(const std::string& message) override {
    Hook([&] { call_("warn", ToText(message)); });
  }
  void Progress(const std::string& stage, int64_t done, int64_t total) override {
    Hook([&] { call_("progress", stage, done, total); });
  }
  Messages StoreInput(const std::string& context) override {
    return Hook([&] { return MessagesOf(call_("store", ToBytes(context))); });
  }
  Messages RunStage(const std::string& name, const std::string& context,
                    const Messages& tasks) override {
    return Hook([&] { return MessagesOf(call_("run", name, ToBytes(context), ToList(tasks))); });
  }
  void Transform(int number, const Rows& rows, ArrowArrayStream* result) override {
    Hook([&] {
      const nb::object capsule = call_("transform", number, Rows(rows));
      *result = std::exchange(*StreamIn(capsule), {});
    });
  }
  Messages Embed(const Messages& texts) override {
    return Hook([&] {
      nb::list list;
      for (const std::string& text : texts) list.append(ToText(text));
      return MessagesOf(call_("embed", list));
    });
  }
  void EndRound(const std::string& json) override {
    Hook([&] { call_("round", json); });
  }

 private:
  Session& session_;
  const nb::handle call_;
  std::optional<nb::python_error> interruption_;
};

nb::tuple CallSession(Session& session, const std::string& request, nb::handle rows,
                      nb::handle call_hook) {
  PythonHooks hooks(session, call_hook);
  ArrowArrayStream* stream = StreamIn(rows);
  Reply reply;
  try {
    reply = WithoutGil([&] { return session.Call(request, stream, hooks); });
  } catch (const Failure&) {
    hooks.RaiseInterruption();
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    throw;
  }
  hooks.RaiseInterruption();
  return nb::make_tuple(reply.json, reply.rows, ToList(reply.messages));
}

nb::bytes RunTask(const TaskWorker& worker, nb::handle task) {
  return ToBytes(WithoutGil([&, bytes = BytesOf(task)] { return worker.Run(bytes); }));
}

void RaiseFailure(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    try {
      const nb::object error =
          nb::module_::import_("parka.errors").attr("_make")(failure.kind, ToText(failure.what()));
      PyErr_SetObject(error.type().ptr(), error.ptr());
    } catch (nb::python_error& interruption) {
      interruption.restore();
    }
  }
}

void Define(nb::module_& module) {
  // Python need not drop every object before it exits.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(RaiseFailure);
  module.attr("version") = PARKA_VERSION;

  nb::class_<Rows>(module, "Rows")
      .def("schema",
           [](const Rows& rows) {
             return ToCapsule<ArrowSchema>("arrow_schema",
                                           [&](ArrowSchema* out) { rows.ExportSchema(out); });
           })
      .def("stream",
           [](const Rows& rows) {
             return ToCapsule<ArrowArrayStream>(
                 kStreamCapsule, [&](ArrowArrayStream* out) { rows.Export(out, IsInterrupted); });
           })
      .def("check", &Rows::Check);

  nb::class_<Session>(module, "Session")
      .def(nb::init<const std::string&>())
      .def("call", CallSession, nb::arg("request"), nb::arg("rows").none(), nb::arg("hook"))
      .def("stop", &Session::Stop);

  nb::class_<TaskWorker>(module, "Worker")
      .def("__init__",
           [](TaskWorker* self, nb::handle context) {
             WithoutGil([self, bytes = BytesOf(context)] { new (self) TaskWorker(bytes); });
           })
      .def("store",
           [](const TaskWorker& worker, nb::handle rows) {
             return ToBytes(
                 WithoutGil([&, stream = StreamIn(rows)] { return worker.Store(stream); }));
           })
      .def("run", RunTask)
      .def("scan",
           [](const TaskWorker& worker, nb::handle task) { return worker.Scan(BytesOf(task)); });
  module.def("describe", [](nb::handle message) { return TaskWorker::Describe(BytesOf(message)); });
}

}  // namespace
}  // namespace parka::python

NB_MODULE(_native, module) { parka::python::Define(module); }
