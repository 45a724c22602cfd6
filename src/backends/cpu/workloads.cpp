#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

struct Factory {
  std::string_view op;
  WorkloadPtr (*make)(const Node& node, const Target& target);
};

constexpr Factory factories[] = {
    {"Binary", make_float_binary},
    {"Unary", make_float_unary},
    {"ArgReduce", make_arg_reduce},
    {"Binary", make_mask_or_index_binary},
    {"Cast", make_cast},
    {"Dequantize", make_dequantize},
    {"Gather", make_gather},
    {"GatherNd", make_gather_nd},
    {"IntegerAdd", make_integer_add},
    {"IntegerMatMul", make_integer_matmul},
    {"IntegerMultiply", make_integer_multiply},
    {"IntegerPool", make_integer_pool},
    {"IntegerReduce", make_integer_reduce},
    {"IntegerResize", make_integer_resize},
    {"IntegerSoftmax", make_integer_softmax},
    {"Normalize", make_normalize},
    {"Pad", make_pad},
    {"Pool", make_pool},
    {"Quantize", make_quantize},
    {"Reduce", make_reduce},
    {"Reshape", make_view},
    {"Resize", make_resize},
    {"RoiAlign", make_roi_align},
    {"Scatter", make_scatter},
    {"Select", make_select},
    {"Softmax", make_softmax},
    {"StridedCopy", make_strided_copy},
    {"Table", make_table},
    {"Unary", make_mask_unary},
};

}  // namespace

WorkloadPtr make_workload(const Node& node, const Target& target) {
  for (const Factory& factory : factories) {
    if (factory.op == node.op.name()) {
      if (WorkloadPtr workload = factory.make(node, target)) {
        return workload;
      }
    }
  }
  return nullptr;
}

}  // namespace ulna::cpu
