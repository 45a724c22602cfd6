// One row times packed weights that lie in the cache. Each weight is used once, so the loads of
// weights set the pace. Several panels go side by side: they share the load of each element of x,
// and have enough sums between them to cover the latency.

#include "backends/cpu/kernels/matvec.hpp"

#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
namespace {

/// Two multiply-add units with a latency of four cycles.
constexpr int matvec_sums = 8;
/// Each is a stream for the prefetcher to follow.
constexpr int most_matvec_panels = 4;
/// Of the widest panel on any instruction set.
constexpr int most_matvec_vectors = 4;

/// `Panels` panels of `Vectors` each, of whose columns the first `columns` are stored.
template <int Panels, int Vectors>
void multiply_side_by_side(const float* x, const float* weights, int64_t depth, float* y,
                           int64_t columns) {
  constexpr int width = Vectors * lanes;
  F32 sums[Panels * Vectors] = {};
  for (int64_t k = 0; k < depth; ++k) {
    const F32 element = splat(x[k]);
    ULNA_UNROLL
    for (int i = 0; i < Panels * Vectors; ++i) {
      const float* panel = weights + i / Vectors * depth * width;
      sums[i] = fma(element, load(panel + k * width + i % Vectors * lanes), sums[i]);
    }
  }
  constexpr int last = Panels * Vectors - 1;
  ULNA_UNROLL
  for (int i = 0; i < last; ++i) {
    store(y + i * lanes, sums[i]);
  }
  store(y + last * lanes, sums[last], static_cast<int>(columns - last * lanes));
}

/// Any number of columns, in panels of `Vectors` but for a narrower last one.
template <int Panels, int Vectors>
void multiply_columns(const float* x, const float* weights, int64_t depth, float* y,
                      int64_t columns) {
  constexpr int64_t width = int64_t{Panels} * Vectors * lanes;
  for (; columns > width - lanes; columns -= width, weights += width * depth, y += width) {
    multiply_side_by_side<Panels, Vectors>(x, weights, depth, y, columns < width ? columns : width);
  }
  if constexpr (Panels > 1) {
    multiply_columns<Panels / 2, Vectors>(x, weights, depth, y, columns);
  } else if constexpr (Vectors > 1) {
    multiply_columns<1, Vectors - 1>(x, weights, depth, y, columns);
  }
}

template <int Vectors = most_matvec_vectors>
void multiply_vector(const float* x, const GemmPanels& panels, float* y, bool is_reversed) {
  if constexpr (Vectors > 1) {
    if (panels.panel_columns < int64_t{Vectors} * lanes) {
      return multiply_vector<Vectors - 1>(x, panels, y, is_reversed);
    }
  }
  constexpr int together = Vectors == 1 ? most_matvec_panels : matvec_sums / Vectors;
  constexpr int64_t width = int64_t{together} * Vectors * lanes;
  const auto* weights = reinterpret_cast<const float*>(panels.data);
  const int64_t groups = (panels.columns + width - 1) / width;
  for (int64_t i = 0; i < groups; ++i) {
    const int64_t column = (is_reversed ? groups - 1 - i : i) * width;
    const int64_t left = panels.columns - column;
    multiply_columns<together, Vectors>(x, weights + column * panels.k_groups, panels.k_groups,
                                        y + column, left < width ? left : width);
  }
}

}  // namespace

template <Isa>
const MatVecKernels& MatVecKernels::of() {
  static constexpr MatVecKernels kernels{multiply_vector<>};
  return kernels;
}

template const MatVecKernels& MatVecKernels::of<this_isa>();

}  // namespace ulna::cpu
