#include "ops/determinant.hpp"

#include <algorithm>
#include <cmath>

#include "base/elements.hpp"
#include "base/error.hpp"

namespace ulna::op {
namespace {

/// Gaussian elimination in place, with the largest element of each column as its pivot.
double eliminate(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + index * size; };
  double product = 1;
  for (int64_t column = 0; column < size && product != 0; ++column) {
    int64_t best = column;
    for (int64_t i = column + 1; i < size; ++i) {
      best = std::abs(row(i)[column]) > std::abs(row(best)[column]) ? i : best;
    }
    if (best != column) {
      std::swap_ranges(row(best), row(best + 1), row(column));
      product = -product;
    }
    const double pivot = row(column)[column];
    product *= pivot;
    for (int64_t i = column + 1; i < size && pivot != 0; ++i) {
      const double factor = row(i)[column] / pivot;
      for (int64_t j = column; j < size; ++j) {
        row(i)[j] -= factor * row(column)[j];
      }
    }
  }
  return product;
}

}  // namespace

OutputTypes Determinant::infer(InputTypes in) const {
  const Shape& shape = in[0].shape;
  require(is_float(in[0].dtype) && shape.rank() >= 2 && last(shape) == shape[shape.rank() - 2],
          "the input {} must hold square matrices of floats", in[0]);
  return {{in[0].dtype, subrange(shape, 0, shape.rank() - 2)}};
}

void Determinant::evaluate(Inputs in, Outputs out) const {
  std::vector<double> matrices = reals_of(in[0]);
  const int64_t size = last(in[0].shape);
  for (int64_t i = 0; i < out[0].shape.count(); ++i) {
    set_real(out[0], i, eliminate(matrices.data() + i * size * size, size));
  }
}

}  // namespace ulna::op
