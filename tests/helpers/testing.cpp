#include "helpers/testing.hpp"

#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace ulna::test {

int64_t Random::integer(int64_t low, int64_t high) {
  return std::uniform_int_distribution<int64_t>(low, high)(engine_);
}

double Random::real(double low, double high) {
  return std::uniform_real_distribution<double>(low, high)(engine_);
}

Tensor Random::tensor(const TensorType& type, double low, double high) {
  Tensor result(type.dtype, type.shape);
  const MutableTensorView view = result;
  const int64_t count = type.shape.count();
  for (int64_t i = 0; i < count; ++i) {
    if (is_float(type.dtype)) {
      set_real(view, i, real(low, high));
    } else {
      set_integer(view, i, integer(static_cast<int64_t>(low), static_cast<int64_t>(high)));
    }
  }
  return result;
}

Tensor Random::tensor(const TensorType& type) {
  if (is_float(type.dtype)) {
    return tensor(type, -1, 1);
  }
  if (size_of(type.dtype) <= 2) {
    return tensor(type, static_cast<double>(lowest(type.dtype)),
                  static_cast<double>(highest(type.dtype)));
  }
  return tensor(type, lowest(type.dtype) < 0 ? -1000 : 0, 1000);
}

Tensor tensor_of(const TensorType& type, const std::vector<double>& values) {
  require(type.shape.count() == std::ssize(values), "{} values for {}", values.size(), type);
  Tensor result(type.dtype, type.shape);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    set_real(result, i, values[i]);
  }
  return result;
}

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> tensors(graph.value_count());
  const auto tensor = [&](Value value) {
    return value.constant() ? copy_of(value.constant().read()) : tensors[value.id()];
  };
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    tensors[graph.inputs[i].id()] = inputs.at(i);
  }
  for (const Node* node : graph.nodes) {
    std::vector<Tensor> held(node->inputs.size());
    std::vector<TensorView> views(node->inputs.size());
    std::vector<const TensorView*> operands(node->inputs.size());
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i]) {
        held[i] = tensor(node->inputs[i]);
        views[i] = held[i].operator TensorView();
        operands[i] = &views[i];
      }
    }
    std::vector<MutableTensorView> results;
    for (const Value output : node->outputs) {
      tensors[output.id()] = Tensor(output.dtype(), output.shape());
      results.push_back(tensors[output.id()]);
    }
    node->op.evaluate(Inputs(operands), results);
  }
  std::vector<Tensor> outputs;
  for (const Value output : graph.outputs) {
    outputs.push_back(tensor(output));
  }
  return outputs;
}

testing::AssertionResult agree(const TensorView& actual, const TensorView& expected,
                               double tolerance) {
  if (type_of(actual) != type_of(expected)) {
    return testing::AssertionFailure()
           << format("{} is not {}", type_of(actual), type_of(expected));
  }
  double squared_error = 0;
  double squared_norm = 0;
  const int64_t count = actual.shape.count();
  for (int64_t i = 0; i < count; ++i) {
    const double got = real_at(actual, i);
    const double wanted = real_at(expected, i);
    if (is_float(actual.dtype) && std::isfinite(got) && std::isfinite(wanted)) {
      squared_error += (got - wanted) * (got - wanted);
      squared_norm += wanted * wanted;
    } else if (is_float(actual.dtype) ? got != wanted && !(std::isnan(got) && std::isnan(wanted))
                                      : integer_at(actual, i) != integer_at(expected, i)) {
      return testing::AssertionFailure() << format("element {} is {}, not {}", i, got, wanted);
    }
  }
  if (squared_error > tolerance * tolerance * squared_norm) {
    return testing::AssertionFailure()
           << format("the relative error is {}", std::sqrt(squared_error / squared_norm));
  }
  return testing::AssertionSuccess();
}

std::string error_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace ulna::test
