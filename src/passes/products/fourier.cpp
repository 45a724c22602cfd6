// Turns Fourier transforms into matrix products.
//
// A transform of length N = A * B is B transforms of length A, then A of length B with
// their twiddle factors folded in. As two matrix products that is more arithmetic than an FFT does,
// but it runs on the best kernels of every backend, and at lengths such as 400 too.

#include <cmath>
#include <numbers>

#include "builder/builder.hpp"
#include "ops/fft.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

constexpr int64_t longest_stage = 128;

/// Fewer elements take the plain evaluation, which is more exact, only microseconds.
constexpr int64_t fewest_elements = 2048;

class Stages {
 public:
  Stages(Graph& graph, int64_t length, bool inverse) : graph_(graph), length_(length) {
    std::vector<double> rotations;
    for (int64_t k = 0; k < length; ++k) {
      const double angle = (inverse ? 2 : -2) * std::numbers::pi * static_cast<double>(k) /
                           static_cast<double>(length);
      // Quarter turns are exact, so that the middle bin of a real signal is real, as its first is.
      const bool is_on_axis = 4 * k % length == 0;
      const double cos = is_on_axis ? std::round(std::cos(angle)) : std::cos(angle);
      const double sin = is_on_axis ? std::round(std::sin(angle)) : std::sin(angle);
      rotations.insert(rotations.end(), {cos, sin, -sin, cos});
    }
    rotations_ = real_constant(graph, {DataType::float32, {length, 2, 2}}, rotations);
  }

  Value indices(int64_t count) const { return iota(graph_, DataType::int64, count); }

  /// For exponents [..., J, K], the real matrices [..., J x parts, K x 2] of their rotations.
  Value matrices(Value exponents, int64_t parts) const {
    const Value turns = binary(op::BinaryKind::modulo, exponents,
                               scalar_like(exponents, static_cast<double>(length_)));
    const Value blocks = move_axis(gather(slice(rotations_, 1, 0, parts), turns, 0), -2, -3);
    const Shape batch = subrange(exponents.shape(), 0, exponents.rank() - 2);
    return reshape(blocks, concatenate(batch, {exponents.dim(-2) * parts, -1}));
  }

 private:
  Graph& graph_;
  int64_t length_;
  /// Row p of a block is what part p of a complex number adds to the rotated one.
  Value rotations_;
};

/// The largest factor that is at most the square root.
int64_t smaller_factor(int64_t length) {
  auto factor = static_cast<int64_t>(std::sqrt(static_cast<double>(length)));
  while (length % factor != 0) {
    --factor;
  }
  return factor;
}

/// x is [signals, A * B, parts].
Value transform(Value x, int64_t a, int64_t b, bool inverse) {
  const int64_t signals = x.dim(0);
  const int64_t parts = x.dim(2);
  const Stages stages(x.graph(), a * b, inverse);
  const Value along_a = stages.indices(a);
  const Value along_b = stages.indices(b);

  x = reshape(transpose(reshape(x, {signals, a, b, parts}), {0, 2, 1, 3}), {-1, a * parts});
  x = matmul(x, stages.matrices(unsqueeze(along_a, {1}) * along_a * static_cast<double>(b), parts));
  x = reshape(transpose(reshape(x, {signals, b, a, 2}), {2, 0, 1, 3}), {a, signals, -1});

  const Value frequencies = unsqueeze(along_a, {1, 2}) + along_b * static_cast<double>(a);
  const Value second = stages.matrices(unsqueeze(along_b, {1}) * frequencies, 2);
  x = matmul(x, inverse ? second / static_cast<double>(a * b) : second);
  return transpose(reshape(x, {a, signals, b, 2}), {1, 2, 0, 3});
}

Value as_products(const Node& node) {
  const auto* fft = node.op.as<op::Fft>();
  if (fft == nullptr || node.output().dtype() != DataType::float32 ||
      node.output().count() < fewest_elements) {
    return {};
  }
  const int64_t length = node.output().dim(fft->axis);
  const int64_t a = smaller_factor(length);
  if (length / a > longest_stage) {
    return {};
  }
  const Value x = move_axis(node.input(0), fft->axis, -2);
  const Value y = transform(reshape(x, {-1, length, x.dim(-1)}), a, length / a, fft->inverse);
  return move_axis(reshape(y, concatenate(subrange(x.shape(), 0, x.rank() - 1), {2})), -2,
                   fft->axis);
}

}  // namespace

void multiply_out_fourier_transforms(Graph& graph) {
  if (has_any<op::Fft>(graph)) {
    Rewriter(graph).sweep(&as_products);
  }
}

}  // namespace ulna
