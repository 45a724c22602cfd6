#include "runner.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "interrupt.hpp"
#include "numpy.hpp"
#include "records.hpp"
#include "unlocked.hpp"

namespace ulna::python {
namespace {

/// Inputs or outputs, with references that keep their names and elements alive while other
/// Python threads run.
template <class Argument>
struct Arguments {
  Arguments(const Names& known, nb::handle values, auto make_dense) {
    const auto add = [&](nb::bytes bytes, nb::handle value) {
      const std::string_view name(bytes.c_str(), bytes.size());
      held.push_back({std::move(bytes), make_dense(name, value)});
      list.push_back({name, held.back().array.view()});
    };
    if (is_array(values) && known.lone().is_valid()) {
      add(known.lone(), values);
      return;
    }
    for (auto [key, value] : known.by_name(values)) {
      add(known.bytes_of(key), value);
    }
  }

  void note_copies(Profile& profile) const {
    for (size_t i = 0; i < list.size(); ++i) {
      if (held[i].array.is_copy()) {
        profile.copies.push_back({std::string(list[i].name),
                                  "it is not a C-contiguous, aligned array in native byte order"});
      }
    }
  }

  struct Held {
    nb::bytes name;
    DenseArray array;
  };
  std::vector<Held> held;
  std::vector<Argument> list;
};

/// A signature may lack some of the pairs.
std::set<std::string> fed_back_inputs(const Model& model,
                                      const std::map<std::string, std::string>& feedback) {
  std::set<std::string> inputs;
  for (const TensorInfo& output : model.outputs()) {
    if (const auto pair = feedback.find(output.name); pair != feedback.end()) {
      inputs.insert(pair->second);
    }
  }
  return inputs;
}

/// A dict has one array for an output that the model lists twice, but the session takes a tensor
/// for each place. So spares go first, and the array gets the last, as in a dict of new results.
std::vector<Tensor> add_spares(const std::vector<TensorInfo>& declared,
                               std::vector<Output>& outputs) {
  std::vector<Tensor> spares;
  for (auto info = declared.begin(); info != declared.end(); ++info) {
    const auto given = std::ranges::find(outputs, info->name, &Output::name);
    if (given != outputs.end() &&
        std::ranges::count(info + 1, declared.end(), info->name, &TensorInfo::name) > 0) {
      const Output spare(info->name, spares.emplace_back(given->tensor.dtype, given->tensor.shape));
      outputs.insert(outputs.begin() + std::ssize(spares) - 1, spare);
    }
  }
  return spares;
}

}  // namespace

Names::Names(const char* role, const std::vector<TensorInfo>& infos,
             const std::set<std::string>& fed_back)
    : role_(role) {
  std::vector<nb::bytes> needed;
  for (const TensorInfo& info : infos) {
    const nb::bytes bytes(info.name.data(), info.name.size());
    texts_.push_back(to_text(info.name));
    if (!bytes_.contains(texts_.back()) && (infos.size() == 1 || !fed_back.contains(info.name))) {
      needed.push_back(bytes);
    }
    bytes_[texts_.back()] = bytes;
  }
  if (needed.size() == 1) {
    lone_ = needed[0];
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
  } else if (lone_.is_valid()) {
    named[to_text({lone_.c_str(), lone_.size()})] = arrays;
  } else {
    throw Error(ErrorKind::invalid_input, "the model has " + std::to_string(size()) + " " + role_ +
                                              "s, so give a dict with the keys " +
                                              nb::repr(bytes_.keys()).c_str());
  }
  return named;
}

Runner::Runner(Session session, std::map<std::string, std::string> feedback)
    : session_(std::move(session)),
      feedback_(std::move(feedback)),
      input_names_("input", session_.inputs(), fed_back_inputs(session_.model(), feedback_)),
      output_names_("output", session_.outputs()) {}

nb::dict Runner::run(nb::handle inputs, nb::handle outputs, Profile* profile) {
  const Arguments<Input> given(input_names_, inputs, DenseArray::for_input);
  // Other Python threads may use the caller's meanwhile.
  Profile own;
  const RunOptions options{interrupt_token(pace_.is_brief(given.list)),
                           profile != nullptr ? &own : nullptr};
  nb::dict arrays = outputs.is_none()
                        ? to_arrays(without_gil([&] { return session_.run(given.list, options); }))
                        : run_into(given.list, output_names_.by_name(outputs), options);
  if (profile != nullptr) {
    given.note_copies(*profile);
    profile->events.insert(profile->events.end(), own.events.begin(), own.events.end());
    profile->copies.insert(profile->copies.end(), own.copies.begin(), own.copies.end());
  }
  return arrays;
}

QueuedRun Runner::run_async(nb::handle inputs, int priority) {
  const Arguments<Input> given(input_names_, inputs, DenseArray::for_input);
  QueuedRun run;
  const RunOptions options{run.stop.get_token(), nullptr, static_cast<Priority>(priority)};
  run.results = without_gil([&] { return session_.run_async(given.list, options); });
  return run;
}

nb::dict Runner::wait_for(const QueuedRun& run) {
  return to_arrays(without_gil([&] { return run.results.get(); }));
}

nb::dict Runner::to_arrays(const Results& results) const {
  nb::dict arrays;
  for (size_t i = 0; i < results.size(); ++i) {
    arrays[output_names_[i]] = to_array(results[i]);
  }
  return arrays;
}

nb::dict Runner::run_into(ListView<Input> inputs, const nb::dict& outputs,
                          const RunOptions& options) {
  const Arguments<Output> given(output_names_, outputs, DenseArray::for_output);
  if (output_names_.has_repeats()) {
    std::vector<Output> all = given.list;
    const std::vector<Tensor> spares = add_spares(session_.outputs(), all);
    without_gil([&] { session_.run(inputs, all, options); });
  } else {
    without_gil([&] { session_.run(inputs, given.list, options); });
  }
  if (options.profile != nullptr) {
    given.note_copies(*options.profile);
  }
  for (const auto& [name, array] : given.held) {
    array.write_back();
  }
  nb::dict ordered;
  for (size_t i = 0; i < output_names_.size(); ++i) {
    ordered[output_names_[i]] = nb::object(outputs[output_names_[i]]);
  }
  return ordered;
}

}  // namespace ulna::python
