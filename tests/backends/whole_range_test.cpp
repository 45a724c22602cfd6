// Elementwise kernels on values from all over their types' ranges, element by element.

#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/harness.hpp"
#include "base/elements.hpp"
#include "builder/builder.hpp"

namespace ulna::test {
namespace {

/// Every exponent and sign, the floats nearest to multiples of pi / 2, and the odd values.
std::vector<float> floats_of_every_size() {
  std::vector<float> values{0.0F, -0.0F, 1, -1, INFINITY, -INFINITY, NAN, 0x1p24F, 0x1p-149F};
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 100003) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int turns = 1; turns < 1 << 25; turns += 1 + turns / 500) {
    values.push_back(static_cast<float>(turns * std::numbers::pi / 2));
  }
  return values;
}

testing::AssertionResult is_within(float actual, float expected, double tolerance) {
  const bool is_near = std::fabs(actual - expected) <= tolerance * std::fabs(expected);
  const bool is_same = actual == expected || (std::isfinite(expected) && is_near);
  if (std::isnan(expected) ? std::isnan(actual)
                           : is_same && std::signbit(actual) == std::signbit(expected)) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << actual << " is not " << expected;
}

std::vector<double> plain_results(const Op& op, const std::vector<std::vector<float>>& operands) {
  Graph graph;
  std::vector<Tensor> inputs;
  Values values;
  for (const std::vector<float>& operand : operands) {
    const TensorType type{DataType::float32, {std::ssize(operand)}};
    inputs.push_back(tensor_of(type, {operand.begin(), operand.end()}));
    values.push_back(graph.add_input(type));
  }
  graph.outputs = graph.add(op, values);
  return reals_of(evaluate(graph, inputs)[0]);
}

TEST(CpuWholeRange, FunctionsKeepTheirDigits) {
  using enum op::UnaryKind;
  const std::vector<float> x = floats_of_every_size();
  std::vector<float> y(x.size());
  for (const auto kind :
       {sign, log, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh}) {
    const std::vector<double> expected = plain_results(op::Unary{kind}, {x});
    for (const cpu::Isa isa : cpu::available_isas()) {
      cpu::kernels<cpu::ElementwiseKernels>(isa).unary(kind)(x.data(), y.data(), std::ssize(x), 0,
                                                             0);
      for (size_t i = 0; i < x.size(); ++i) {
        ASSERT_TRUE(is_within(y[i], static_cast<float>(expected[i]), 3e-7))
            << to_string(kind) << " of " << x[i] << " on " << to_string(isa);
      }
    }
  }
}

TEST(CpuWholeRange, FloatRemaindersAreExact) {
  using enum op::BinaryKind;
  const std::vector<float> a = floats_of_every_size();
  std::vector<float> y(a.size());
  for (const float b : {0.1F, -3.0F, 0.0F, 1e-40F, INFINITY, NAN}) {
    for (const auto kind : {remainder, modulo, floor_divide, atan2}) {
      const std::vector<double> expected = plain_results(op::Binary{kind}, {a, {b}});
      const auto kernel = cpu::kernels<cpu::ElementwiseKernels>(cpu::chosen_isa()).binary(kind);
      kernel({a.data(), 0}, {&b, 0, true}, y.data(), 0, 1, std::ssize(a));
      for (size_t i = 0; i < a.size(); ++i) {
        ASSERT_TRUE(is_within(y[i], static_cast<float>(expected[i]), kind == atan2 ? 3e-7 : 0))
            << to_string(kind) << " of " << a[i] << " and " << b;
      }
    }
  }
}

/// Random bits, small numbers and the ends of the range, but no zero to divide by.
Tensor any_bits(const TensorType& type, Random& random) {
  Tensor tensor = random.tensor(type);
  const MutableTensorView view(type.dtype, type.shape, tensor.data());
  for (int64_t i = 0; i < type.shape.count(); ++i) {
    if (is_float(type.dtype)) {
      set_real(view, i,
               random.pick<double>({NAN, -INFINITY, 0x1p31, -0x1p31, 0x1p63, 255.5,
                                    random.real(-300, 300), random.real(-7e4, 7e4)}));
      continue;
    }
    set_integer(
        view, i,
        random.pick<int64_t>({random.integer(INT64_MIN, INT64_MAX), -1, random.integer(1, 70),
                              lowest(type.dtype), highest(type.dtype)}));
    if (type.dtype != DataType::boolean && integer_at(view, i) == 0) {
      set_integer(view, i, 2);
    }
  }
  return tensor;
}

TEST(CpuWholeRange, IntegersWrapRound) {
  using enum op::BinaryKind;
  unsigned seed = 0;
  for (const DataType dtype : {DataType::int8, DataType::uint8, DataType::int32, DataType::int64}) {
    const auto build = [&](Graph& graph, Random& random) {
      const Value a = graph.add_input({dtype, {random.integer(300, 400)}});
      const Value b = graph.add_input(a.type());
      for (const auto kind : {add, subtract, multiply, divide, floor_divide, modulo, remainder,
                              minimum, maximum, bitwise_and, bitwise_or, bitwise_xor, shift_left,
                              shift_right, equal, not_equal, less, less_equal}) {
        graph.outputs.push_back(binary(kind, a, b));
      }
      if (size_of(dtype) > 1) {
        for (const auto kind : {op::UnaryKind::abs, op::UnaryKind::negate, op::UnaryKind::sign}) {
          graph.outputs.push_back(unary(kind, a));
        }
      }
    };
    EXPECT_TRUE(cpu_agrees(++seed, build, &any_bits));
  }
}

TEST(CpuWholeRange, CastsSaturateOrWrapRound) {
  using enum DataType;
  unsigned seed = 0;
  for (const DataType other : {boolean, int8, uint8, int16, int32, int64, float16, float64}) {
    const auto build = [&](Graph& graph, Random& random) {
      const Shape shape{random.integer(300, 400)};
      graph.outputs = {cast(graph.add_input({float32, shape}), other),
                       cast(graph.add_input({other, shape}), float32)};
    };
    EXPECT_TRUE(cpu_agrees(++seed, build, &any_bits, 0));
  }
}

}  // namespace
}  // namespace ulna::test
