#include "ops/random.hpp"

#include <algorithm>
#include <numbers>
#include <random>

#include "backends/cpu/function_workload.hpp"
#include "backends/cpu/kernels/elementwise.hpp"
#include "backends/cpu/workloads.hpp"

// The draws are those of the plain evaluation. Only Box and Muller's transform goes by vectors.

namespace ulna::cpu {
namespace {

float draw_fraction(std::mt19937_64& engine) {
  return static_cast<float>(static_cast<int32_t>(engine() >> 40)) * 0x1p-24F;
}

void draw_normals(std::mt19937_64& engine, const ElementwiseKernels& kernels, float* y,
                  int64_t count) {
  constexpr int64_t tile = 512;
  for (int64_t begin = 0; begin < count; begin += tile) {
    const int64_t size = std::min(tile, count - begin);
    float* radii = y + begin;
    float angles[tile];
    for (int64_t i = 0; i < size; ++i) {
      radii[i] = 1 - draw_fraction(engine);
      angles[i] = 2 * std::numbers::pi_v<float> * draw_fraction(engine);
    }
    const float factor = -2;
    const auto multiply = kernels.binary(op::BinaryKind::multiply);
    kernels.unary(op::UnaryKind::log)(radii, radii, size, 0, 0);
    multiply({radii, 0}, {&factor, 0, true}, radii, 0, 1, size);
    kernels.unary(op::UnaryKind::sqrt)(radii, radii, size, 0, 0);
    kernels.unary(op::UnaryKind::cos)(angles, angles, size, 0, 0);
    multiply({radii, 0}, {angles, 0}, radii, 0, 1, size);
  }
}

}  // namespace

WorkloadPtr make_random(const Node& node, const Target& target) {
  return workload_of([op = *node.op.as<op::Random>(),
                      &kernels = target.kernels<ElementwiseKernels>()](const Invocation& call) {
    std::mt19937_64 engine(*call.input<int64_t>(0));
    if (op.distribution == op::Distribution::normal) {
      draw_normals(engine, kernels, call.output<float>(), op.shape.count());
    } else {
      std::generate_n(call.output<float>(), op.shape.count(),
                      [&] { return draw_fraction(engine); });
    }
  });
}

}  // namespace ulna::cpu
