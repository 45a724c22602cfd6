#include "embedding/models.hpp"

#include <cstring>

namespace ulna::test {

Model dense_model(const ModelOptions& options) {
  Random random(1);
  GraphBuilder graph(options);
  auto x = graph.input("x", {DataType::float32, {3, 16}}, {}, {0});
  graph.set_layer_name("dense");
  x = graph.op("MatMul", {x, graph.constant(random.tensor({DataType::float32, {16, 24}}))});
  graph.set_layer_name("bias");
  x = graph.op("Add", {x, graph.constant(random.tensor({DataType::float32, {24}}))});
  graph.set_layer_name("relu");
  x = graph.op("Relu", {x});
  graph.set_layer_name("softmax");
  graph.output("y", graph.softmax(x));
  return graph.build();
}

Tensor dense_input(int64_t rows) { return Random(2).tensor({DataType::float32, {rows, 16}}); }

Model model_that_calls(const std::function<void(float)>& callback) {
  const auto infer = [](std::span<const TensorType> inputs, const AttributeMap&) {
    return std::vector{inputs[0]};
  };
  const auto run = [callback](std::span<const TensorView> inputs,
                              std::span<const MutableTensorView> outputs, const AttributeMap&) {
    callback(*static_cast<const float*>(inputs[0].data));
    std::memcpy(outputs[0].data, inputs[0].data, inputs[0].shape.count() * sizeof(float));
  };
  GraphBuilder graph({.custom_operators = {{"test.Call", {infer, run}}}});
  const auto x = graph.input("x", {DataType::float32, {3, 16}});
  graph.set_layer_name("call");
  const auto called = graph.op("test.Call", {x});
  graph.set_layer_name("negate");
  graph.output("y", graph.op("Neg", {called}));
  return graph.build();
}

Model cnn_model(const ModelOptions& options) {
  Random random(5);
  GraphBuilder graph(options);
  const auto weights = [&](const Shape& shape) {
    return graph.constant(random.tensor({DataType::float32, shape}));
  };
  auto x = graph.input("image", {DataType::float32, {1, 28, 28, 1}}, {}, {0});
  for (const int64_t channels : {8, 16, 24}) {
    x = graph.conv(x, weights({channels, 3, 3, x.type()->shape[3]}), weights({channels}));
    x = graph.pool(x, Pooling::average, {.size = {2, 2}, .strides = {2, 2}});
  }
  graph.output("scores", graph.fully_connected(x, weights({10, 24}), {}));
  return graph.build();
}

Tensor cnn_input(int64_t count) {
  return Random(3).tensor({DataType::float32, {count, 28, 28, 1}});
}

std::optional<ErrorKind> kind_of_error(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

}  // namespace ulna::test
