#include "backends/opencl/layers/layers.hpp"

#include <algorithm>

#include "backends/opencl/elementwise.hpp"
#include "builder/builder.hpp"
#include "ops/attention.hpp"
#include "ops/gather.hpp"
#include "ops/normalize.hpp"
#include "ops/resize.hpp"

namespace ulna::opencl {
namespace {

/// A work-item of attention keeps a query and its result in registers.
constexpr int64_t deepest_head = 256;

std::optional<std::string> objection_to(Value value, const Traits& traits) {
  if (value.dtype() == DataType::float64 || value.dtype() == DataType::bfloat16) {
    return format("its kernels take no {}", value.dtype());
  }
  if (value.count() == 0) {
    return "its kernels take no empty tensors";
  }
  if (value.count() > largest_tensor || value.type().byte_size() > traits.largest_buffer) {
    return format("{} is too large for the device", value.type());
  }
  return std::nullopt;
}

bool has_kernel(const Node& node) {
  const Op& op = node.op;
  if (is_elementwise(node)) {
    return has_formula(node);
  }
  if (job_rule_for(op) == nullptr) {
    return false;
  }
  const Value x = node.input(0);
  if (op.as<op::MatMul>()) {
    return is_float(x.dtype());
  }
  if (op::as_bounded_attention(op)) {
    return std::max(x.dim(3), node.output().dim(3)) <= deepest_head &&
           (op.as<op::Attention>() || suits_bounded_attention(node));
  }
  if (const auto* resize = op.as<op::Resize>()) {
    return is_constant_within(node.input(1), x.dim(resize->axis));
  }
  if (op.as<op::IntegerResize>()) {
    return is_constant_within(node.input(1), x.dim(1)) &&
           is_constant_within(node.input(3), x.dim(2));
  }
  if (op.as<op::Gather>() || op.as<op::GatherNd>() || op.as<op::Scatter>()) {
    return node.input(1).dtype() != DataType::uint64;
  }
  return true;
}

}  // namespace

JobRule job_rule_for(const Op& op) {
  using enum OpId;
  switch (op.id()) {
    case conv:
    case integer_conv:
    case conv_transpose:
      return add_conv;
    case matmul:
    case integer_matmul:
      return add_matmul;
    case pool:
    case integer_pool:
      return add_pool;
    case reduce:
    case integer_reduce:
      return add_reduce;
    case normalize:
    case softmax:
    case integer_softmax:
      return add_normalize;
    case gather:
    case gather_nd:
      return add_gather;
    case attention:
      return add_attention;
    case bounded_attention:
      return add_bounded_attention;
    case append:
      return add_append;
    case linear_attention:
      return add_linear_attention;
    case recurrent:
      return add_recurrent;
    case resize:
      return add_resize;
    case integer_resize:
      return add_integer_resize;
    case arg_reduce:
      return add_arg_reduce;
    case scan:
      return add_scan;
    case top_k:
      return add_top_k;
    case scatter:
      return add_scatter;
    case strided_copy:
      return add_strided_copy;
    case concat:
      return add_concat;
    case pad:
      return add_pad;
    // Formulas in an epilogue; see elementwise.hpp.
    case binary:
    case cast:
    case dequantize:
    case integer_add:
    case integer_multiply:
    case quantize:
    case reshape:
    case select:
    case table:
    case unary:
    // Left to other backends.
    case bitcast:
    case custom:
    case dequantize_blocks:
    case determinant:
    case dynamic_encoding:
    case fft:
    case non_max_suppression:
    case nonzero:
    case precompiled:
    case random:
    case roi_align:
    case unique:
      break;
  }
  return nullptr;
}

std::optional<std::string> find_objection(const Node& node, const Traits& traits) {
  for (const Values* values : {&node.inputs, &node.outputs}) {
    for (const Value value : *values) {
      if (auto objection = value ? objection_to(value, traits) : std::nullopt) {
        return objection;
      }
    }
  }
  if (!has_kernel(node)) {
    const Value x = node.input(0);
    return format("it has no kernel for {}{}", node.op, x ? format(" on {}", x.type()) : "");
  }
  return std::nullopt;
}

std::string bottom_of(DataType dtype) {
  if (is_float(dtype)) {
    return "-INFINITY";
  }
  return dtype == DataType::int64 ? "LONG_MIN" : std::to_string(lowest(dtype));
}

std::string top_of(DataType dtype) {
  if (is_float(dtype)) {
    return "INFINITY";
  }
  return dtype == DataType::uint64 ? "ULONG_MAX" : std::to_string(highest(dtype));
}

}  // namespace ulna::opencl
