// Supplies an operator that Ulna lacks. A model from a file finds it by the same name.

#include <algorithm>
#include <iostream>

#include <ulna/ulna.hpp>

namespace {

std::vector<ulna::TensorType> infer_sort(std::span<const ulna::TensorType> inputs,
                                         const ulna::AttributeMap&) {
  if (inputs.size() != 1 || inputs[0].dtype != ulna::DataType::float32) {
    throw ulna::Error(ulna::ErrorKind::unsupported, "it takes one float32 tensor");
  }
  return {inputs[0]};
}

void run_sort(std::span<const ulna::TensorView> inputs,
              std::span<const ulna::MutableTensorView> outputs, const ulna::AttributeMap&) {
  const int64_t count = inputs[0].shape.count();
  auto* sorted = static_cast<float*>(outputs[0].data);
  std::copy_n(static_cast<const float*>(inputs[0].data), count, sorted);
  std::stable_sort(sorted, sorted + count);
}

}  // namespace

int main() try {
  ulna::ModelOptions options;
  options.custom_operators["example.Sort"] = {infer_sort, run_sort};

  ulna::GraphBuilder graph(options);
  const auto x = graph.input("x", {ulna::DataType::float32, {3}});
  graph.output("sorted", graph.op("example.Sort", {x}));

  const float values[] = {3, 1, 2};
  ulna::Session session = ulna::Runtime().load(graph.build());
  const ulna::Results results = session.run({{"x", {values, {3}}}});
  for (const float value : results["sorted"].values<float>()) {
    std::cout << value << ' ';
  }
  std::cout << '\n';
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
