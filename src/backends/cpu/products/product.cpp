#include "backends/cpu/products/product.hpp"

#include "ops/movement.hpp"

namespace ulna::cpu {
namespace {

namespace slot = op::integer_operand;

WindowAxis axis_of(const Node& node, const op::Window& window, int axis) {
  return {.input = node.input(0).dim(axis + 1),
          .output = node.output().dim(axis + 1),
          .window = window.size[axis],
          .stride = window.strides[axis],
          .dilation = window.size[axis] == 1 ? 1 : window.dilations[axis],
          .pad = window.pad_before[axis]};
}

std::optional<Geometry> geometry_of(const Node& node, const op::Conv& conv) {
  if (conv.window.rank() > 2) {
    return std::nullopt;
  }
  Geometry geometry = geometry_under(conv.window, node);
  geometry.groups = conv.groups;
  // A signal can lie either way. GEMM shares out lines, and depthwise tiles run along them.
  const WindowAxis& across = geometry.is_depthwise() ? geometry.x : geometry.y;
  if (across.input == 1 && across.is_identity()) {
    std::swap(geometry.y, geometry.x);
  }
  return geometry;
}

std::optional<Geometry> geometry_of(const Node& node, const op::MatMul&) {
  const Value weights = node.input(1);
  if (count_between(weights.shape(), 0, weights.rank() - 2) != 1) {
    return std::nullopt;
  }
  const int64_t depth = node.input(0).dim(-1);
  const int64_t rows = node.input(0).count() / depth;
  return Geometry{1, {rows, rows}, {}, depth, node.output().dim(-1)};
}

bool constants_from(const Node& node, size_t first, size_t except = 0) {
  for (size_t i = first; i < node.inputs.size(); ++i) {
    if (i != except && node.inputs[i] && !node.inputs[i].constant()) {
      return false;
    }
  }
  return true;
}

Constant constant_or_none(Value value) { return value ? value.constant() : Constant(); }

bool is_depth_major(const op::Conv&) { return false; }
bool is_depth_major(const op::MatMul& matmul) { return !matmul.transpose_b; }

template <class Form>
std::optional<Product> float_product(const Node& node, const Form& form) {
  const std::optional<Geometry> geometry = geometry_of(node, form);
  if (!geometry || node.input(0).dtype() != DataType::float32 || !constants_from(node, 1)) {
    return std::nullopt;
  }
  return Product{*geometry, node.input(0), node.input(1).constant(), is_depth_major(form),
                 constant_or_none(node.input(2))};
}

template <class Form>
std::optional<Product> integer_product(const Node& node, const Form& form,
                                       const op::Requantize& output) {
  const std::optional<Geometry> geometry = geometry_of(node, form);
  if (!geometry || !constants_from(node, slot::weights, slot::input_zero)) {
    return std::nullopt;
  }
  return Product{.geometry = *geometry,
                 .input = node.input(slot::input),
                 .weights = node.input(slot::weights).constant(),
                 .depth_major = is_depth_major(form),
                 .bias = constant_or_none(node.input(slot::bias)),
                 .input_zero = node.input(slot::input_zero),
                 .weight_zeros = node.input(slot::weight_zeros).constant(),
                 .multipliers = constant_or_none(node.input(slot::multipliers)),
                 .output = output};
}

}  // namespace

void Geometry::flatten() {
  const int64_t pixels = batch * output_pixels();
  batch = 1;
  y = {pixels, pixels};
  x = {};
}

Geometry geometry_under(const op::Window& window, const Node& node) {
  return {.batch = node.input(0).dim(0),
          .y = axis_of(node, window, 0),
          .x = window.rank() == 2 ? axis_of(node, window, 1) : WindowAxis(),
          .input_channels = node.input(0).dim(-1),
          .output_channels = node.output().dim(-1)};
}

ConstantData Product::weights_by_channel() const {
  if (!depth_major) {
    return weights.read();
  }
  const int rank = weights.type().shape.rank();
  Dims axes = all_axes(rank);
  std::swap(axes[rank - 2], axes[rank - 1]);
  const TensorType type{weights.type().dtype, permute(weights.type().shape, axes)};
  op::StridedCopy transpose = op::StridedCopy::identity(type.shape);
  transpose.axes = axes;
  return weights.derived(transpose, type).read();
}

Hash Product::weights_key() const {
  Hash key = Hash().add(weights.key()).add(depth_major ? 1 : 0).add(geometry.groups);
  return key.add(weight_zeros ? weight_zeros.key() : Hash());
}

Hash Product::key() const {
  Hash key = weights_key();
  for (const Constant* constant : {&bias, &multipliers}) {
    key.add(*constant ? constant->key() : Hash());
  }
  if (input_zero && input_zero.constant()) {
    key.add(input_zero.constant().key());
  }
  return key.add(to_string(input.dtype()));
}

std::optional<Product> product_of(const Node& node) {
  if (const auto* conv = node.op.as<op::Conv>()) {
    return float_product(node, *conv);
  }
  if (const auto* matmul = node.op.as<op::MatMul>()) {
    return float_product(node, *matmul);
  }
  if (const auto* conv = node.op.as<op::IntegerConv>()) {
    return integer_product(node, conv->conv, conv->output);
  }
  if (const auto* matmul = node.op.as<op::IntegerMatMul>()) {
    return integer_product(node, matmul->matmul, matmul->output);
  }
  return std::nullopt;
}

}  // namespace ulna::cpu
