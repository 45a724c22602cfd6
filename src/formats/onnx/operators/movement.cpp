#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

Value lower_transpose(const Call& call) {
  const Value x = call.input(0);
  Dims reversed;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    reversed.push_back(axis);
  }
  return transpose(x, call.node.dims("perm", reversed));
}

Value lower_expand(const Call& call) {
  const Value x = call.input(0);
  return broadcast_to(x, broadcast_shapes(x.shape(), call.known_dims(1)));
}

Value lower_tile(const Call& call) { return tile(call.input(0), call.known_dims(1)); }

Value lower_concat(const Call& call) { return concat(call.inputs(), call.node.integer("axis")); }

Value lower_split(const Call& call) {
  const Value x = call.input(0);
  const int64_t axis = call.node.integer("axis", 0);
  const auto parts = static_cast<int64_t>(call.node.output_count);
  std::vector<int64_t> sizes = call.list("split", 1).value_or(std::vector<int64_t>());
  require(parts > 0 && call.node.integer("num_outputs", parts) == parts,
          "num_outputs is {}, but it has {} outputs", call.node.integer("num_outputs", parts),
          parts);
  if (sizes.empty()) {
    require(call.node.opset >= 18 || x.dim(axis) % parts == 0,
            "{} elements do not split into {} equal parts", x.dim(axis), parts);
    sizes.assign(parts, ceil_div(x.dim(axis), parts));
    sizes.back() = x.dim(axis) - (parts - 1) * sizes[0];
  }
  require(std::ssize(sizes) == parts, "it has {} sizes for {} outputs", sizes.size(), parts);
  return call.set_outputs(split(x, axis, sizes));
}

/// Slices by steps of 1 with bounds that only the run gives. Just the lengths are asked for, so a
/// window that moves along a tensor needs one plan.
Value slice_at_run_time(const Call& call, const Dims& axes) {
  Value x = call.input(0);
  std::vector<int64_t> dims;
  for (const int64_t axis : axes) {
    dims.push_back(x.dim(axis));
  }
  const Value sizes = integer_constant(call.graph(), {DataType::int64, {axes.rank()}}, dims);
  const Value zero = scalar_like(sizes, 0);
  const auto bounded = [&](Value given) {
    const Value index = cast(reshape(given, sizes.shape()), DataType::int64);
    return minimum(maximum(select(less(index, zero), index + sizes, index), zero), sizes);
  };
  const Value starts = bounded(call.input(1));
  const Value lengths = maximum(bounded(call.input(2)) - starts, zero);
  const std::vector<int64_t> counts = call.lowering.known(lengths).integers();
  for (int i = 0; i < axes.rank(); ++i) {
    x = counts[i] == dims[i] ? x : dynamic_slice(x, axes[i], slice(starts, 0, i, 1), counts[i]);
  }
  return x;
}

Value lower_slice(const Call& call) {
  Value x = call.input(0);
  const Value given_starts = call.input(1);
  const int64_t count = given_starts ? given_starts.count() : call.node.integers("starts").size();
  require(count <= x.rank(), "it has {} starts for a tensor of rank {}", count, x.rank());
  const auto given_axes = call.list("axes", 3);
  const Dims axes = given_axes ? Dims(*given_axes) : all_axes(count);
  const Dims steps = call.input(4) ? call.known_dims(4) : filled(count, 1);
  if (given_starts && !given_starts.constant() && steps == filled(axes.rank(), 1)) {
    return slice_at_run_time(call, axes);
  }
  const Dims starts(call.required_list("starts", 1));
  const Dims ends(call.required_list("ends", 2));
  require(ends.rank() == count && axes.rank() == count && steps.rank() == count,
          "starts {}, ends {}, axes {} and steps {} must be equally long", starts, ends, axes,
          steps);
  for (int i = 0; i < count; ++i) {
    // Unlike Python, ONNX starts a backward slice that begins too far back at the first element.
    const int64_t start = std::max(starts[i], -x.dim(axes[i]));
    x = slice_between(x, axes[i], start, ends[i], steps[i]);
  }
  return x;
}

op::PadMode pad_mode(std::string_view name) {
  if (name == "reflect") {
    return op::PadMode::reflect;
  }
  if (name == "edge") {
    return op::PadMode::edge;
  }
  return name == "wrap" ? op::PadMode::wrap : op::PadMode::constant;
}

Value lower_pad(const Call& call) {
  const Value x = call.input(0);
  const std::vector<int64_t> pads = call.required_list("pads", 1);
  const Dims axes = call.input(3) ? call.known_dims(3) : all_axes(x.rank());
  require(std::ssize(pads) == 2 * axes.rank(), "it has {} pads for {} axes; each needs two",
          pads.size(), axes.rank());
  Dims before = filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    const int axis = normalize_axis(axes[i], x.rank());
    before[axis] = pads[i];
    after[axis] = pads[axes.rank() + i];
  }
  Value fill = call.node.has("value") ? scalar_like(x, call.node.real("value")) : call.input(2);
  fill = fill && fill.count() > 0 ? reshape(fill, {}) : Value();
  return pad(x, before, after, pad_mode(call.node.text("mode", "constant")), fill);
}

Value lower_center_crop_pad(const Call& call) {
  const Value x = call.input(0);
  const Dims sizes = call.known_dims(1);
  const Dims axes = call.node.dims("axes", all_axes(x.rank()));
  require(sizes.rank() == axes.rank(), "the shape {} does not fit the axes {}", sizes, axes);
  Dims before = filled(x.rank(), 0);
  Dims after = before;
  for (int i = 0; i < axes.rank(); ++i) {
    require(sizes[i] >= 0, "the shape {} has a negative size", sizes);
    const int axis = normalize_axis(axes[i], x.rank());
    const int64_t growth = sizes[i] - x.dim(axis);
    before[axis] = growth / 2;
    after[axis] = growth - growth / 2;
  }
  return pad(x, before, after);
}

Value lower_depth_to_space(const Call& call) {
  const bool by_channel = call.node.text("mode", "DCR") == "CRD";
  return channels_first(
      depth_to_space(channels_last(call.input(0)), call.node.integer("blocksize"),
                     by_channel ? BlockOrder::channel_major : BlockOrder::block_major));
}

Value lower_space_to_depth(const Call& call) {
  return channels_first(
      space_to_depth(channels_last(call.input(0)), call.node.integer("blocksize")));
}

constexpr Operator movement_table[] = {
    {"CenterCropPad", lower_center_crop_pad, "axes"},
    {"Concat", lower_concat, "axis"},
    {"DepthToSpace", lower_depth_to_space, "blocksize mode=DCR|CRD"},
    {"Expand", lower_expand},
    {"Pad", lower_pad, "mode=constant|reflect|edge|wrap pads value"},
    {"Slice", lower_slice, "axes ends starts"},
    {"SpaceToDepth", lower_space_to_depth, "blocksize"},
    {"Split", lower_split, "axis num_outputs split"},
    {.name = "Tile", .lower = lower_tile, .oldest_opset = 6},
    {"Transpose", lower_transpose, "perm"},
};

}  // namespace

Operators movement_operators() { return movement_table; }

}  // namespace ulna::onnx
