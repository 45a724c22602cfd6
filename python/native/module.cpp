// `ulna._native`: the part of the package that must be C++. The documented interface, and the
// checking of argument types, are in ulna/_session.py.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <exception>
#include <functional>

#include <ulna/ulna.hpp>

#include "numpy.hpp"
#include "records.hpp"
#include "runner.hpp"

namespace ulna::python {
namespace {

using namespace nb::literals;

/// Any call into a session may wait for a run on another thread.
template <class Function>
auto without_gil(Function function) {
  const nb::gil_scoped_release unlocked;
  return function();
}

std::string to_string(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

Model read_model(const nb::bytes& source, bool is_path, const nb::bytes& signature,
                 const nb::bytes& external_data_dir) {
  const ModelOptions options{to_string(signature), to_string(external_data_dir)};
  const std::string_view bytes(source.c_str(), source.size());
  const nb::gil_scoped_release unlocked;
  if (is_path) {
    return Model::from_file(std::string(bytes), options);
  }
  return Model::from_bytes(std::as_bytes(std::span(bytes)), options);
}

Runner load(const Runtime& runtime, const Model& model, const std::vector<nb::bytes>& backends,
            int threads, bool fp16, bool fallback, int64_t max_loop_iterations,
            const std::optional<nb::bytes>& cache_dir, bool tune) {
  SessionOptions options{
      .backends = {},
      .threads = threads,
      .precision = fp16 ? Precision::fp16 : Precision::fp32,
      .fallback = fallback,
      .max_loop_iterations = max_loop_iterations,
      .cache_dir = cache_dir ? std::optional(to_string(*cache_dir)) : std::nullopt,
      .tune = tune};
  for (const nb::bytes& backend : backends) {
    options.backends.push_back(to_string(backend));
  }
  return Runner(without_gil([&] { return runtime.load(model, options); }));
}

/// A function of the session that takes no arguments, called with the GIL released.
template <auto member>
auto call(Runner& runner) {
  return without_gil([&] { return std::invoke(member, runner.session()); });
}

void bind_session(nb::module_& module) {
  nb::class_<Runner>(module, "Session")
      .def("run", &Runner::run, "inputs"_a.none(), "outputs"_a.none())
      .def("inputs", [](Runner& self) { return to_records(self.session().inputs()); })
      .def("outputs", [](Runner& self) { return to_records(self.session().outputs()); })
      .def("reset_state", call<&Session::reset_state>)
      .def("acquire", call<&Session::acquire>)
      .def("release", call<&Session::release>)
      .def("clone", [](Runner& self) { return Runner(call<&Session::clone>(self)); })
      .def("placement", [](Runner& self) { return to_records(call<&Session::placement>(self)); })
      .def("memory", [](Runner& self) { return to_record(call<&Session::memory>(self)); });
}

void bind_runtime(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_static("read", read_model, "source"_a, "is_path"_a, "signature"_a,
                  "external_data_dir"_a);
  nb::class_<Runtime>(module, "Runtime")
      .def("__init__",
           [](Runtime* self, const nb::bytes& device) {
             new (self) Runtime({.opencl_device = to_string(device)});
           })
      .def("devices",
           [](const Runtime& self) { return to_records(self.device_spec().supported_backends()); })
      .def("load", load, "model"_a, "backends"_a, "threads"_a, "fp16"_a, "fallback"_a,
           "max_loop_iterations"_a, "cache_dir"_a.none(), "tune"_a);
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
  module.def("version", ulna::version);
}
