#include <algorithm>

#include "backends/opencl/layers/layers.hpp"
#include "base/walk.hpp"
#include "ops/gather.hpp"

namespace ulna::opencl {
namespace {

/// Together, the copies make the node's result.
void add_copies(const Node& node, const std::vector<Copy>& copies, JobBuilder& builder) {
  int width = 4;
  for (const Copy& copy : copies) {
    width = std::min(width, copy.width());
  }
  Epilogue epilogue(node.output().dtype(), width);
  if (const Operand joined = builder.joined()) {
    epilogue.store_in(joined);
  } else {
    builder.complete(epilogue);
  }
  for (const Copy& copy : copies) {
    builder.add(copy.launch(epilogue, builder.traits()));
  }
}

}  // namespace

void add_strided_copy(const Node& node, JobBuilder& builder) {
  add_copies(node, {Copy::of(builder.view(node.output()), node.output().shape())}, builder);
}

Stripes stripes_of(const Node& concat, size_t slot) {
  const Lanes lanes(concat.output().shape(), concat.op.as<op::Concat>()->axis);
  const auto run_of = [&](size_t i) { return concat.input(i).count() / lanes.outer; };
  Stripes stripes{0, run_of(slot), lanes.size * lanes.inner};
  for (size_t i = 0; i < slot; ++i) {
    stripes.start += run_of(i);
  }
  return stripes;
}

void add_concat(const Node& node, JobBuilder& builder) {
  const Dims strides = strides_of(node.output().shape());
  std::vector<Copy> copies;
  for (size_t slot = 0; slot < node.inputs.size(); ++slot) {
    if (builder.is_joined(slot)) {
      continue;
    }
    const Value input = node.input(slot);
    Copy& copy = copies.emplace_back(Copy::of(builder.view(input), input.shape()));
    for (int i = 0; i < strides.rank(); ++i) {
      copy.axes[i].to_stride = strides[i];
    }
    copy.to_start = stripes_of(node, slot).start;
  }
  add_copies(node, copies, builder);
}

void add_pad(const Node& node, JobBuilder& builder) {
  const op::Pad& pad = *node.op.as<op::Pad>();
  const Value x = node.input(0);
  Copy copy = Copy::of(builder.view(x), node.output().shape());
  for (int axis = 0; axis < x.rank(); ++axis) {
    copy.axes[axis].size = x.dim(axis);
    copy.axes[axis].before = pad.before[axis];
  }
  copy.mode = pad.mode;
  copy.fill = node.input(1) ? builder.operand(node.input(1)) : Operand();
  add_copies(node, {copy}, builder);
}

void add_gather(const Node& node, JobBuilder& builder) {
  const Shape& x = node.input(0).shape();
  const Value indices = node.input(1);
  const auto* along_axis = node.op.as<op::Gather>();
  const int batch_dims =
      along_axis ? along_axis->batch_dims : node.op.as<op::GatherNd>()->batch_dims;
  const int first = along_axis ? along_axis->axis : batch_dims;
  const int depth = along_axis ? 1 : static_cast<int>(indices.dim(-1));
  const int64_t inner = count_between(x, first + depth, x.rank());

  Epilogue epilogue(node.output().dtype(), width_for(inner));
  builder.complete(epilogue);
  Launch launch = launch_over(node.output().count(), "gather", {"status", "indices", "gather"},
                              epilogue, builder.traits());
  launch.define("DEPTH", depth)
      .reads("x", builder.operand(node.input(0)))
      .reads("indices", builder.operand(indices))
      .sizes("sizes", subrange(x, first, first + depth))
      .divisor("inner", inner)
      .divisor("picks", count_between(indices.shape(), batch_dims, indices.rank()) / depth)
      .divisor("blocks_per_batch", count_between(x, batch_dims, first));
  builder.add_index_check(launch);
  builder.add(std::move(launch));
}

}  // namespace ulna::opencl
