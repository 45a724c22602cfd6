#include "passes/net.hpp"

#include <cmath>

#include "base/elements.hpp"
#include "ops/conv.hpp"

namespace ulna::test {
namespace {

op::Window same_window(Value x, int64_t size) {
  op::Window window = op::Window::of_size(filled(x.rank() - 2, size));
  window.pad_to_same(op::spatial_dims(x.shape()));
  return window;
}

std::string_view name_of(const Op& op) {
  if (const auto* unary = op.as<op::Unary>()) {
    return to_string(unary->kind);
  }
  const auto* binary = op.as<op::Binary>();
  return binary != nullptr ? to_string(binary->kind) : op.name();
}

double largest_difference(const Tensor& a, const Tensor& b) {
  double largest = 0;
  for (int64_t i = 0; i < a.shape().count(); ++i) {
    const double x = real_at(a, i);
    const double y = real_at(b, i);
    const double difference = x == y || (std::isnan(x) && std::isnan(y)) ? 0 : std::abs(x - y);
    largest = std::isnan(difference) ? HUGE_VAL : std::max(largest, difference);
  }
  return largest;
}

testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected) {
  const DataType dtype = actual.dtype();
  // Where values of about 1 cancel, only their rounding is left, and no relative error is small.
  const double slack = is_integer(dtype) && size_of(dtype) <= 2 ? 1 : 1e-6;
  if (type_of(actual) == type_of(expected) && largest_difference(actual, expected) <= slack) {
    return testing::AssertionSuccess();
  }
  return agree(actual, expected, dtype == DataType::float16 ? 5e-3 : 1e-4);
}

}  // namespace

Value Net::input(const Shape& shape, DataType dtype) { return graph.add_input({dtype, shape}); }

Value Net::constant(const Shape& shape, double low, double high, DataType dtype) {
  return graph.add_constant(Constant(random.tensor({dtype, shape}, low, high)));
}

Value Net::conv(Value x, int64_t channels, int64_t size) {
  const Dims window = filled(x.rank() - 2, size);
  const Shape shape = concatenate(concatenate({channels}, window), {x.dim(-1)});
  return apply(op::Conv{op::Window::of_size(window)}, {x, constant(shape, -1, 1, x.dtype())});
}

Value Net::onnx_conv(Value x, int64_t channels) {
  const Value image = channels_last(x);
  const op::Window window = same_window(image, 2);
  const Value weights = constant(concatenate({channels, x.dim(1)}, window.size), -0.5, 0.5);
  return channels_first(apply(op::Conv{window}, {image, channels_last(weights)}));
}

Value Net::onnx_pool(Value x, op::PoolKind kind) {
  const Value image = channels_last(x);
  return channels_first(apply(op::Pool{kind, same_window(image, 2)}, {image}));
}

Value Net::dequantized(Value x, double scale, int zero) {
  return dequantize(x, scalar(graph, DataType::float32, scale), scalar(graph, x.dtype(), zero));
}

Value Net::quantized(Value x, double scale, int zero, DataType dtype) {
  return quantize(x, scalar(graph, DataType::float32, scale), scalar(graph, dtype, zero));
}

std::string rewritten(const Recipe& recipe, const std::function<void(Graph&)>& rewrite,
                      unsigned seed) {
  Net net(seed);
  net.graph.outputs = recipe(net);
  std::vector<Tensor> inputs;
  for (const Value input : net.graph.inputs) {
    Tensor& tensor = inputs.emplace_back(net.random.tensor(input.type()));
    for (int i = 0; i < net.odd_elements && is_float(input.dtype()) && input.count() > 0; ++i) {
      if (net.random.chance()) {
        const int64_t index = net.random.integer(0, input.count() - 1);
        set_real(tensor, index, net.random.pick<double>({NAN, HUGE_VAL, -HUGE_VAL}));
      }
    }
  }
  const std::vector<Tensor> expected = evaluate(net.graph, inputs);

  rewrite(net.graph);
  const std::vector<Tensor> actual = evaluate(net.graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_TRUE(is_close(actual.at(i), expected[i]))
        << "output " << i << ", seed " << seed << ", of\n"
        << to_string(net.graph);
  }
  std::string names;
  for (const Node* node : net.graph.nodes) {
    names.append(names.empty() ? "" : " ").append(name_of(node->op));
  }
  return names;
}

}  // namespace ulna::test
