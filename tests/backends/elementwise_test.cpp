#include <cmath>

#include "backends/harness.hpp"
#include "builder/builder.hpp"

namespace ulna::test {
namespace {

using op::BinaryKind;
using op::UnaryKind;

constexpr UnaryKind unary_kinds[] = {
    UnaryKind::abs,        UnaryKind::negate,       UnaryKind::floor,   UnaryKind::ceil,
    UnaryKind::round,      UnaryKind::reciprocal,   UnaryKind::sqrt,    UnaryKind::rsqrt,
    UnaryKind::exp,        UnaryKind::log,          UnaryKind::erf,     UnaryKind::sin,
    UnaryKind::cos,        UnaryKind::tanh,         UnaryKind::clamp,   UnaryKind::leaky_relu,
    UnaryKind::elu,        UnaryKind::softplus,     UnaryKind::sigmoid, UnaryKind::silu,
    UnaryKind::hard_swish, UnaryKind::hard_sigmoid, UnaryKind::gelu,    UnaryKind::gelu_tanh};

TEST(CpuUnary, AgreesAtEveryMagnitude) {
  unsigned seed = 0;
  for (const UnaryKind kind : unary_kinds) {
    for (const double bound : {1e-4, 0.3, 3.0, 20.0}) {
      const auto build = [&](Graph& graph, Random& random) {
        const Value x = graph.add_input({DataType::float32, {random.integer(30, 300)}});
        graph.outputs = {unary(kind, x, 0.2F, 0.5F)};
      };
      const auto input = [&](const TensorType& type, Random& random) {
        return random.tensor(type, -bound, bound);
      };
      EXPECT_TRUE(cpu_agrees(++seed, build, input, 3e-6));
    }
  }
}

TEST(CpuUnary, AgreesOnExtremeValues) {
  for (const UnaryKind kind : unary_kinds) {
    for (const double value : {-1e30, -200.0, -2.5, 0.0, 0.5, 88.0, 200.0, 1e30, double{NAN}}) {
      const auto build = [&](Graph& graph, Random&) {
        graph.outputs = {unary(kind, graph.add_input({DataType::float32, {2}}), 0.2F, 0.5F)};
      };
      const auto input = [&](const TensorType& type, Random&) {
        return tensor_of(type, {value, 1});
      };
      EXPECT_TRUE(cpu_agrees(0, build, input)) << value;
    }
  }
}

TEST(CpuBinary, BroadcastsOnEitherSide) {
  for (unsigned seed = 0; seed < 200; seed += seed_step()) {
    EXPECT_TRUE(cpu_agrees(seed, [](Graph& graph, Random& random) {
      Shape a;
      Shape b;
      for (int64_t axes = random.integer(0, 4); axes > 0; --axes) {
        const int64_t size = random.integer(1, axes == 1 ? 70 : 14);
        a.push_back(random.chance(0.7) ? size : 1);
        if (b.rank() > 0 || random.chance(0.7)) {
          b.push_back(random.chance(0.7) ? size : 1);
        }
      }
      const BinaryKind kind = random.pick(
          {BinaryKind::add, BinaryKind::subtract, BinaryKind::multiply, BinaryKind::divide,
           BinaryKind::minimum, BinaryKind::maximum, BinaryKind::prelu, BinaryKind::power});
      // Intermediates, so that the op may run in place.
      const Value x = -graph.add_input({DataType::float32, a});
      const Value y = -graph.add_input({DataType::float32, b});
      graph.outputs = {-binary(kind, x, y)};
    }));
  }
}

}  // namespace
}  // namespace ulna::test
