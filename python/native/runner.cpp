#include "runner.hpp"

#include <string>
#include <utility>

#include "numpy.hpp"
#include "records.hpp"

namespace ulna::python {
namespace {

/// Inputs or outputs, with references that keep their names and elements alive while other
/// Python threads run.
template <class Argument>
struct Arguments {
  Arguments(const Names& known, const nb::dict& values, auto make_dense) {
    for (auto [key, value] : values) {
      const nb::bytes& bytes = names.emplace_back(known.bytes_of(key));
      const std::string_view name(bytes.c_str(), bytes.size());
      list.push_back({name, arrays.emplace_back(make_dense(name, value)).view()});
    }
  }

  std::vector<nb::bytes> names;
  std::vector<DenseArray> arrays;
  std::vector<Argument> list;
};

}  // namespace

Names::Names(const char* role, const std::vector<TensorInfo>& infos) : role_(role) {
  for (const TensorInfo& info : infos) {
    texts_.push_back(to_text(info.name));
    bytes_[texts_.back()] = nb::bytes(info.name.data(), info.name.size());
  }
}

nb::bytes Names::bytes_of(nb::handle name) const {
  if (!nb::isinstance<nb::str>(name)) {
    throw Error(ErrorKind::invalid_input,
                std::string("an ") + role_ + "'s name is a str, not " + nb::repr(name).c_str());
  }
  if (PyObject* known = PyDict_GetItem(bytes_.ptr(), name.ptr())) {
    return nb::borrow<nb::bytes>(known);
  }
  return nb::bytes(name.attr("encode")("utf-8", "backslashreplace"));
}

nb::dict Names::by_name(nb::handle arrays) const {
  if (nb::isinstance<nb::dict>(arrays)) {
    return nb::borrow<nb::dict>(arrays);
  }
  nb::dict named;
  if (nb::hasattr(arrays, "keys")) {
    named.update(arrays);
  } else if (size() == 1) {
    named[texts_[0]] = arrays;
  } else {
    throw Error(ErrorKind::invalid_input, "the model has " + std::to_string(size()) + " " + role_ +
                                              "s, so give a dict with the keys " +
                                              nb::repr(bytes_.keys()).c_str());
  }
  return named;
}

Runner::Runner(Session session)
    : session_(std::move(session)),
      input_names_("input", session_.inputs()),
      output_names_("output", session_.outputs()) {}

nb::dict Runner::run(nb::handle inputs, nb::handle outputs) {
  const Arguments<Input> given(input_names_, input_names_.by_name(inputs), DenseArray::for_input);
  if (outputs.is_none()) {
    return run_to_new_arrays(given.list);
  }
  return run_into(given.list, output_names_.by_name(outputs));
}

nb::dict Runner::run_to_new_arrays(ListView<Input> inputs) {
  const Results results = [&] {
    const nb::gil_scoped_release unlocked;
    return session_.run(inputs);
  }();
  nb::dict arrays;
  for (size_t i = 0; i < results.size(); ++i) {
    arrays[output_names_[i]] = to_array(results[i]);
  }
  return arrays;
}

nb::dict Runner::run_into(ListView<Input> inputs, const nb::dict& outputs) {
  const Arguments<Output> given(output_names_, outputs, DenseArray::for_output);
  {
    const nb::gil_scoped_release unlocked;
    session_.run(inputs, given.list);
  }
  for (const DenseArray& array : given.arrays) {
    array.write_back();
  }
  nb::dict ordered;
  for (size_t i = 0; i < output_names_.size(); ++i) {
    ordered[output_names_[i]] = nb::object(outputs[output_names_[i]]);
  }
  return ordered;
}

}  // namespace ulna::python
