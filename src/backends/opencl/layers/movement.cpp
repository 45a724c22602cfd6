#include <algorithm>

#include "backends/opencl/layers/layers.hpp"
#include "ops/gather.hpp"

namespace ulna::opencl {
namespace {

/// Together, the copies make the node's result.
void add_copies(const Node& node, const std::vector<Copy>& copies, Lowering& lowering) {
  int width = 4;
  for (const Copy& copy : copies) {
    width = std::min(width, copy.width());
  }
  Tail tail(node.output().dtype(), width);
  lowering.complete(tail);
  for (const Copy& copy : copies) {
    lowering.add(copy.launch(tail, lowering.traits()));
  }
}

}  // namespace

void lower_strided_copy(const Node& node, Lowering& lowering) {
  add_copies(node, {Copy::of(lowering.view(node.output()), node.output().shape())}, lowering);
}

void lower_concat(const Node& node, Lowering& lowering) {
  const int axis = node.op.as<op::Concat>()->axis;
  const Dims strides = strides_of(node.output().shape());
  std::vector<Copy> copies;
  int64_t start = 0;
  for (const Value input : node.inputs) {
    Copy& copy = copies.emplace_back(Copy::of(lowering.view(input), input.shape()));
    for (int i = 0; i < strides.rank(); ++i) {
      copy.axes[i].to_stride = strides[i];
    }
    copy.to_start = start;
    start += input.dim(axis) * strides[axis];
  }
  add_copies(node, copies, lowering);
}

void lower_pad(const Node& node, Lowering& lowering) {
  const op::Pad& pad = *node.op.as<op::Pad>();
  const Value x = node.input(0);
  Copy copy = Copy::of(lowering.view(x), node.output().shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    copy.axes[axis].size = x.dim(axis);
    copy.axes[axis].before = pad.before[axis];
  }
  copy.mode = pad.mode;
  copy.fill = node.input(1) ? lowering.operand(node.input(1)) : Operand();
  add_copies(node, {copy}, lowering);
}

void lower_gather(const Node& node, Lowering& lowering) {
  const Shape& x = node.input(0).shape();
  const Value indices = node.input(1);
  const auto* along_axis = node.op.as<op::Gather>();
  const int batch_dims =
      along_axis ? along_axis->batch_dims : node.op.as<op::GatherNd>()->batch_dims;
  const int first = along_axis ? along_axis->axis : batch_dims;
  const int depth = along_axis ? 1 : static_cast<int>(indices.dim(-1));
  const int64_t inner = count_between(x, first + depth, x.rank());

  Tail tail(node.output().dtype(), width_for(inner));
  lowering.complete(tail);
  Launch launch = launch_over(node.output().count(), "gather", {"gather"}, tail, lowering.traits());
  launch.define("DEPTH", depth)
      .reads("x", lowering.operand(node.input(0)))
      .reads("indices", lowering.operand(indices))
      .sizes("sizes", subrange(x, first, first + depth))
      .divisor("inner", inner)
      .divisor("picks", count_between(indices.shape(), batch_dims, indices.rank()) / depth)
      .divisor("blocks_per_batch", count_between(x, batch_dims, first));
  lowering.add_index_check(launch);
  lowering.add(std::move(launch));
}

}  // namespace ulna::opencl
