#include "formats/onnx/operators/matrix.hpp"

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "formats/onnx/operators/einsum.hpp"
#include "formats/onnx/table.hpp"
#include "ops/determinant.hpp"
#include "ops/matmul.hpp"

namespace ulna::onnx {
namespace {

/// A factor is a float even where the matrices hold integers.
Value scaled(Value x, float factor) {
  if (factor == 1) {
    return x;
  }
  return is_float(x.dtype()) ? x * factor : cast(cast(x, DataType::float64) * factor, x.dtype());
}

Value lower_matmul(const Call& call) { return matmul(call.input(0), call.input(1)); }

Value lower_einsum(const Call& call) { return einsum(call.node.text("equation"), call.inputs()); }

Value lower_det(const Call& call) { return apply(op::Determinant{}, {call.input(0)}); }

constexpr Operator matrix_table[] = {
    {"Det", lower_det},
    {"Einsum", lower_einsum, "equation", "Contracted from left to right."},
    {"Gemm", lower_gemm, "alpha beta broadcast transA transB"},
    {"MatMul", lower_matmul},
};

}  // namespace

Value gemm(const BoundNode& node, Value a, Value b, Value c) {
  require(a.rank() == 2 && b.rank() == 2, "A {} and B {} must be matrices", a.type(), b.type());
  a = node.flag("transA") ? transpose(a, {1, 0}) : a;
  const op::MatMul product{node.flag("transB")};
  const float alpha = node.real("alpha", 1);
  const int64_t columns = b.dim(product.transpose_b ? 0 : 1);
  if (c && alpha == 1 && (c.shape() == Shape{columns} || c.shape() == Shape{1, columns})) {
    return apply(product, {a, b, reshape(c, {columns})});
  }
  const Value y = scaled(apply(product, {a, b}), alpha);
  require(!c || broadcast_shapes(y.shape(), c.shape()) == y.shape(),
          "C must broadcast to the product's shape {}", y.shape());
  return c ? y + c : y;
}

Value lower_gemm(const Call& call) {
  const float beta = call.node.real("beta", 1);
  const Value c = call.input(2) && beta != 0 ? scaled(call.input(2), beta) : Value();
  return gemm(call.node, call.input(0), call.input(1), c);
}

Operators matrix_operators() { return matrix_table; }

}  // namespace ulna::onnx
