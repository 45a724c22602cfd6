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

/// The numbers of std::mt19937_64, whose constants these are. In libstdc++ each step branches on a
/// random bit, which takes most of its time.
class Twister {
 public:
  explicit Twister(uint64_t seed) {
    state_[0] = seed;
    for (size_t i = 1; i < size; ++i) {
      const uint64_t before = state_[i - 1];
      state_[i] = Standard::initialization_multiplier * (before ^ before >> 62) + i;
    }
  }

  uint64_t operator()() {
    if (next_ == size) {
      twist();
    }
    uint64_t bits = state_[next_++];
    bits ^= bits >> Standard::tempering_u & Standard::tempering_d;
    bits ^= bits << Standard::tempering_s & Standard::tempering_b;
    bits ^= bits << Standard::tempering_t & Standard::tempering_c;
    return bits ^ bits >> Standard::tempering_l;
  }

 private:
  using Standard = std::mt19937_64;
  static constexpr size_t size = Standard::state_size;

  void twist() {
    constexpr uint64_t upper = ~uint64_t{0} << Standard::mask_bits;
    const auto wrapped = [&](size_t i) { return state_[i < size ? i : i - size]; };
    for (size_t i = 0; i < size; ++i) {
      const uint64_t joined = (state_[i] & upper) | (wrapped(i + 1) & ~upper);
      state_[i] =
          wrapped(i + Standard::shift_size) ^ joined >> 1 ^ (-(joined & 1) & Standard::xor_mask);
    }
    next_ = 0;
  }

  uint64_t state_[size];
  size_t next_ = size;
};

float draw_fraction(Twister& engine) {
  return static_cast<float>(static_cast<int32_t>(engine() >> 40)) * 0x1p-24F;
}

void draw_normals(Twister& engine, const ElementwiseKernels& kernels, float* y, int64_t count) {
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
    Twister engine(*call.input<int64_t>(0));
    if (op.distribution == op::Distribution::normal) {
      draw_normals(engine, kernels, call.output<float>(), op.shape.count());
    } else {
      std::generate_n(call.output<float>(), op.shape.count(),
                      [&] { return draw_fraction(engine); });
    }
  });
}

}  // namespace ulna::cpu
