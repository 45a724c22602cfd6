#include <algorithm>
#include <array>
#include <memory_resource>

#include <ulna/error.hpp>

#include "handles.hpp"

using namespace ulna::c;

namespace {

/// A list of so many tensors or fewer is converted on the stack. Few models have more.
constexpr size_t usual_tensor_count = 16;

/// A caller's views as `ulna::Input`s or `ulna::Output`s.
template <class T>
class Converted {
 public:
  template <class View>
  explicit Converted(std::span<const View> views) {
    items_.reserve(views.size());
    for (const View& view : views) {
      items_.push_back(from_c(view));
    }
  }

  ulna::ListView<T> list() const { return {items_.data(), items_.size()}; }

 private:
  alignas(T) std::array<std::byte, usual_tensor_count * sizeof(T)> room_;
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<T> items_{&memory_};
};

UlnaTensorView result_at(const UlnaResults& results, size_t index) {
  const std::string& name = item(*results.names, index);
  return view_for_c(name, results.tensors[index]);
}

size_t index_of(const std::string& name, const std::vector<std::string>& names) {
  if (const auto found = std::ranges::find(names, name); found != names.end()) {
    return found - names.begin();
  }
  std::string known;
  for (const std::string& other : names) {
    known.append(known.empty() ? "'" : ", '").append(other).append("'");
  }
  throw ulna::Error(
      ulna::ErrorKind::invalid_input,
      "there is no output '" + name + "'; the results have: " + (known.empty() ? "none" : known));
}

}  // namespace

UlnaError* ulna_session_run(UlnaSession* session, const UlnaTensorView* inputs, size_t input_count,
                            const UlnaRunOptions* options, UlnaResults** results) {
  return give(results, "results", [&] {
    UlnaSession& handle = checked(session, "session");
    const Converted<ulna::Input> given(array_of(inputs, input_count, "inputs"));
    const ulna::Results made = handle.value.run(given.list(), settings_or_defaults(options));
    return new UlnaResults{{}, {made.begin(), made.end()}, handle.output_names};
  });
}

UlnaError* ulna_session_run_into(UlnaSession* session, const UlnaTensorView* inputs,
                                 size_t input_count, const UlnaMutableTensorView* outputs,
                                 size_t output_count, const UlnaRunOptions* options) {
  return guarded([&] {
    UlnaSession& handle = checked(session, "session");
    const Converted<ulna::Input> given(array_of(inputs, input_count, "inputs"));
    const Converted<ulna::Output> wanted(array_of(outputs, output_count, "outputs"));
    handle.value.run(given.list(), wanted.list(), settings_or_defaults(options));
  });
}

UlnaError* ulna_session_state(const UlnaSession* session, UlnaResults** state) {
  return give(state, "state", [&] {
    const auto names = std::make_shared<std::vector<std::string>>();
    std::vector<ulna::Tensor> tensors;
    for (const auto& [name, tensor] : checked(session, "session").value.state()) {
      names->push_back(name);
      tensors.push_back(tensor);
    }
    return new UlnaResults{{}, std::move(tensors), names};
  });
}

UlnaError* ulna_results_count(const UlnaResults* results, size_t* count) {
  return give(count, "count", [&] { return checked(results, "results").tensors.size(); });
}

UlnaError* ulna_results_get(const UlnaResults* results, size_t index, UlnaTensorView* tensor) {
  return give(tensor, "tensor", [&] { return result_at(checked(results, "results"), index); });
}

UlnaError* ulna_results_find(const UlnaResults* results, const char* name, UlnaTensorView* tensor) {
  return give(tensor, "tensor", [&] {
    const UlnaResults& handle = checked(results, "results");
    return result_at(handle, index_of(not_null(name, "name"), *handle.names));
  });
}

void ulna_results_free(UlnaResults* results) { destroy(results); }
