// `ulna._native`: the part of the package that must be C++. The documented interface, and the
// checking of argument types, are in ulna/_session.py.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include <exception>
#include <functional>

#include <ulna/ulna.hpp>

#include "builder.hpp"
#include "interrupt.hpp"
#include "numpy.hpp"
#include "options.hpp"
#include "records.hpp"
#include "runner.hpp"
#include "threads.hpp"
#include "unlocked.hpp"

namespace ulna::python {
namespace {

using namespace nb::literals;

Model read_model(const nb::bytes& source, bool is_path, const nb::dict& given) {
  const ModelOptions options = model_options_in(given);
  const std::string_view bytes(source.c_str(), source.size());
  return without_gil([&] {
    return is_path ? Model::from_file(std::string(bytes), options)
                   : Model::from_bytes(std::as_bytes(std::span(bytes)), options);
  });
}

void start_runtime(Runtime* self, const nb::bytes& device, const nb::tuple& plugins) {
  RuntimeOptions options{.opencl_device = bytes_in(device), .log = queue_log_message};
  for (const nb::handle path : plugins) {
    options.plugins.push_back(bytes_in(path));
  }
  // Our handler must be there before that of an OpenCL driver, or it would take that for Python's.
  interrupt_token();
  without_gil([&] { new (self) Runtime(options); });
}

Runner load(const Runtime& runtime, const Model& model, const nb::dict& given) {
  SessionOptions options = session_options_in(given);
  options.stop = interrupt_token();
  return {without_gil([&] { return runtime.load(model, options); }), options.feedback};
}

nb::dict state(Runner& runner) {
  nb::dict arrays;
  for (const auto& [name, tensor] : without_gil([&] { return runner.session().state(); })) {
    arrays[to_text(name)] = to_array(tensor);
  }
  return arrays;
}

Runner for_signature(Runner& runner, const nb::dict& given) {
  const ModelOptions options = model_options_in(given);
  return runner.for_session(without_gil(
      [&] { return runner.session().for_signature(options.signature, options.input_shapes); }));
}

template <class Saved>
void save(const Saved& saved, const nb::bytes& bytes) {
  const std::string path = bytes_in(bytes);
  without_gil([&] { saved.save(path); });
}

/// A function of the session that takes no arguments, called with the GIL released.
template <auto member>
auto call(Runner& runner) {
  return without_gil([&] { return std::invoke(member, runner.session()); });
}

void bind_session(nb::module_& module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init())
      .def("events", [](const Profile& self) { return to_records(self.events); })
      .def("copies", [](const Profile& self) { return to_records(self.copies); })
      .def("chrome_trace", &Profile::chrome_trace);
  nb::class_<QueuedRun>(module, "QueuedRun").def("stop", [](QueuedRun& self) {
    self.stop.request_stop();
  });
  nb::class_<Runner>(module, "Session")
      .def("run", &Runner::run, "inputs"_a.none(), "outputs"_a.none(), "profile"_a.none())
      .def("run_async", &Runner::run_async, "inputs"_a.none(), "priority"_a)
      .def("wait_for", &Runner::wait_for)
      .def("save", [](Runner& self, const nb::bytes& path) { save(self.session(), path); })
      .def("inputs", [](Runner& self) { return to_records(self.session().inputs()); })
      .def("outputs", [](Runner& self) { return to_records(self.session().outputs()); })
      .def("reset_state", call<&Session::reset_state>)
      .def("acquire", call<&Session::acquire>)
      .def("release", call<&Session::release>)
      .def("clone", [](Runner& self) { return self.for_session(call<&Session::clone>(self)); })
      .def("state", state)
      .def("for_signature", for_signature)
      .def("model", call<&Session::model>)
      .def("placement", [](Runner& self) { return to_records(call<&Session::placement>(self)); })
      .def("memory", [](Runner& self) { return to_record(call<&Session::memory>(self)); });
}

void bind_runtime(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("read", read_model)
      .def("metadata", [](const Model& self) { return to_record(self.metadata()); })
      .def("save", save<Model>);
  nb::class_<Runtime>(module, "Runtime")
      .def("__init__", start_runtime)
      .def(
          "devices",
          [](const Runtime& self) {
            return to_records(without_gil([&] { return self.device_spec().supported_backends(); }));
          })
      .def("load", load);
}

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_python_error(error);
  }
}

}  // namespace
}  // namespace ulna::python

NB_MODULE(_native, module) {
  using namespace ulna::python;
  // A session that is still alive at exit, in a daemon thread say, is no leak.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate_error);
  import_numpy();
  bind_session(module);
  bind_runtime(module);
  bind_builder(module);
  module.def("prepare_thread", prepare_thread);
  module.def("version", ulna::version);
}
