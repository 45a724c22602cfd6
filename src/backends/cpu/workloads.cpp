#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

using Factory = WorkloadPtr (*)(const Node& node, const Target& target);

template <Factory first, Factory second>
WorkloadPtr either(const Node& node, const Target& target) {
  WorkloadPtr workload = first(node, target);
  return workload ? workload : second(node, target);
}

Factory factory_for(const Op& op) {
  using enum OpId;
  switch (op.id()) {
    case binary:
      return either<make_float_binary, make_mask_or_index_binary>;
    case unary:
      return either<make_float_unary, make_mask_unary>;
    case reshape:
      return make_view;
    case append:
      return make_append;
    case arg_reduce:
      return either<make_arg_reduce, make_integer_arg_reduce>;
    case cast:
      return make_cast;
    case dequantize:
      return make_dequantize;
    case dynamic_encoding:
      return make_dynamic_encoding;
    case gather:
      return make_gather;
    case gather_nd:
      return make_gather_nd;
    case integer_add:
      return make_integer_add;
    case integer_matmul:
      return make_integer_matmul;
    case integer_multiply:
      return make_integer_multiply;
    case integer_pool:
      return make_integer_pool;
    case integer_reduce:
      return make_integer_reduce;
    case integer_resize:
      return make_integer_resize;
    case integer_softmax:
      return make_integer_softmax;
    case non_max_suppression:
      return make_suppression;
    case nonzero:
      return make_nonzero;
    case linear_attention:
      return make_linear_attention;
    case normalize:
      return make_normalize;
    case pad:
      return make_pad;
    case pool:
      return make_pool;
    case quantize:
      return make_quantize;
    case random:
      return make_random;
    case reduce:
      return make_reduce;
    case resize:
      return make_resize;
    case roi_align:
      return make_roi_align;
    case scan:
      return make_scan;
    case scatter:
      return make_scatter;
    case select:
      return make_select;
    case softmax:
      return make_softmax;
    case strided_copy:
      return make_strided_copy;
    case table:
      return make_table;
    case top_k:
      return make_top_k;
    case unique:
      return make_unique_rows;
    // Compiled with their neighbours; see fusion.hpp.
    case attention:
    case bounded_attention:
    case concat:
    case conv:
    case integer_conv:
    case matmul:
    case recurrent:
    // Left to other backends.
    case bitcast:
    case conv_transpose:
    case custom:
    case dequantize_blocks:
    case determinant:
    case fft:
    case precompiled:
      break;
  }
  return nullptr;
}

}  // namespace

WorkloadPtr make_workload(const Node& node, const Target& target) {
  const Factory factory = factory_for(node.op);
  return factory != nullptr ? factory(node, target) : nullptr;
}

}  // namespace ulna::cpu
