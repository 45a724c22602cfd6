#include "ops/matmul.hpp"

#include "base/strided_copy.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"
#include "ops/products.hpp"

namespace ulna::op {
namespace {

Shape batch_of(const Shape& shape) { return subrange(shape, 0, shape.rank() - 2); }

int64_t rows_of(const Shape& shape) { return shape[shape.rank() - 2]; }

template <class T>
std::vector<T> transposed(const Factor<T>& b) {
  const int64_t rows = rows_of(b.shape);
  const int64_t columns = last(b.shape);
  const Shape shape{batch_of(b.shape).count(), columns, rows};
  std::vector<T> result(b.values.size());
  StridedCopier(shape, sizeof(T), {rows * columns, 1, columns}, strides_of(shape))(b.values.data(),
                                                                                   result.data());
  return result;
}

}  // namespace

Shape product_shape(const MatMul& matmul, const Shape& a, const Shape& b) {
  require(a.rank() >= 2 && b.rank() >= 2, "the matrices {} and {} need rank 2 or more", a, b);
  const int64_t depth = matmul.transpose_b ? last(b) : rows_of(b);
  const int64_t columns = matmul.transpose_b ? rows_of(b) : last(b);
  require(last(a) == depth, "cannot multiply {} by {}{}: the inner sizes {} and {} differ", a, b,
          matmul.transpose_b ? " transposed" : "", last(a), depth);
  return concatenate(broadcast_shapes(batch_of(a), batch_of(b)), {rows_of(a), columns});
}

template <class T>
std::vector<T> product_sums(const MatMul& matmul, const Factor<T>& a, const Factor<T>& b) {
  const Shape y = product_shape(matmul, a.shape, b.shape);
  const int64_t m = rows_of(y);
  const int64_t n = last(y);
  const int64_t k = last(a.shape);
  const std::vector<T> turned = matmul.transpose_b ? std::vector<T>() : transposed(b);
  const T* columns = matmul.transpose_b ? b.values.data() : turned.data();
  std::vector<T> sums(y.count());
  const Walk batches = Walk::broadcast(batch_of(y), {batch_of(a.shape), batch_of(b.shape)});
  batches.for_each([&](const Walk::Offsets& at) {
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < m; ++i) {
        sums[(at[0] * m + i) * n + j] =
            dot(a.values.data() + (at[1] * m + i) * k, columns + (at[2] * n + j) * k, k);
      }
    }
  });
  return sums;
}

template std::vector<int64_t> product_sums(const MatMul&, const Factor<int64_t>&,
                                           const Factor<int64_t>&);

OutputTypes MatMul::infer(InputTypes in) const {
  const DataType dtype = in[0].dtype;
  require(dtype != DataType::boolean, "matrices of bool cannot be multiplied");
  require_dtype(in[1], dtype, "the second matrix");
  const Shape shape = product_shape(*this, in[0].shape, in[1].shape);
  require_per_channel(in, 2, dtype, shape, "the bias");
  return {{dtype, shape}};
}

void MatMul::evaluate(Inputs in, Outputs out) const {
  const auto multiply = [&]<class T>(std::vector<T> (*read)(const TensorView&)) {
    const Factor<T> a{in[0].shape, read(in[0])};
    const Factor<T> b{in[1].shape, read(in[1])};
    store_with_bias(product_sums(*this, a, b), in, out[0]);
  };
  if (is_float(out[0].dtype)) {
    multiply(reals_of);
  } else {
    multiply(integers_of);
  }
}

}  // namespace ulna::op
