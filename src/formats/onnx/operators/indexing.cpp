#include "base/error.hpp"
#include "builder/composites.hpp"
#include "formats/onnx/operators/elementwise.hpp"
#include "formats/onnx/table.hpp"
#include "lowering/selections.hpp"

namespace ulna::onnx {
namespace {

Value lower_gather(const Call& call) {
  return gather(call.input(0), call.input(1), call.node.integer("axis", 0));
}

Value lower_gather_elements(const Call& call) {
  return gather_elements(call.input(0), call.input(1), call.node.integer("axis", 0));
}

Value lower_gather_nd(const Call& call) {
  const int batch_dims = normalize_axis(call.node.integer("batch_dims", 0), call.input(0).rank());
  return apply(op::GatherNd{batch_dims}, {call.input(0), call.input(1)});
}

op::ScatterKind scatter_kind(const Call& call) {
  const std::string_view name = call.node.text("reduction", "none");
  if (name == "add" || name == "mul") {
    return name == "add" ? op::ScatterKind::add : op::ScatterKind::multiply;
  }
  if (name == "min" || name == "max") {
    return name == "min" ? op::ScatterKind::min : op::ScatterKind::max;
  }
  return op::ScatterKind::replace;
}

Value lower_scatter_elements(const Call& call) {
  return scatter_elements(call.input(0), call.input(1), call.input(2), call.node.integer("axis", 0),
                          scatter_kind(call));
}

Value lower_scatter_nd(const Call& call) {
  return apply(op::Scatter{scatter_kind(call)}, {call.input(0), call.input(1), call.input(2)});
}

/// Writes each batch's update into its cache, from its own position along the axis.
Value lower_tensor_scatter(const Call& call) {
  const Value cache = call.input(0);
  const Value update = call.input(1);
  const int axis = normalize_axis(call.node.integer("axis", -2), cache.rank());
  require(axis > 0, "the axis must not be that of the batch");
  Value positions =
      along_axis(iota(call.graph(), DataType::int64, update.dim(axis)), axis, cache.rank());
  if (call.input(2)) {
    positions = positions + along_axis(call.input(2), 0, cache.rank());
  }
  if (call.node.text("mode", "linear") == "circular") {
    positions = binary(op::BinaryKind::modulo, positions, scalar_like(positions, cache.dim(axis)));
  }
  return scatter_elements(cache, broadcast_to(positions, update.shape()), update, axis,
                          op::ScatterKind::replace);
}

Value lower_one_hot(const Call& call) {
  const int64_t depth = call.known_integer(call.input(1));
  Value indices = cast(call.input(0), DataType::int64);
  if (call.node.opset >= 11) {
    indices = select(less(indices, scalar_like(indices, 0)), indices + depth, indices);
  }
  const Value values = reshape(call.input(2), {2});
  const auto element = [&](int index) { return reshape(slice(values, 0, index, 1), {}); };
  return one_hot(indices, depth, element(1), element(0), call.node.integer("axis", -1));
}

Value lower_unique(const Call& call) {
  const Value x =
      call.node.has("axis") ? call.input(0) : reshape(call.input(0), {call.input(0).count()});
  const int64_t axis = call.node.integer("axis", 0);
  const Value moved = move_axis(x, axis, 0);
  const Value rows = reshape(moved, {moved.dim(0), count_between(moved.shape(), 1, moved.rank())});
  const auto [firsts, places, counts] =
      distinct_rows(call.lowering, rows, call.node.flag("sorted", true));
  return call.set_outputs({gather(x, firsts, axis), firsts, places, counts});
}

Value lower_nonzero(const Call& call) {
  return transpose(nonzero(call.lowering, call.input(0)), {1, 0});
}

Value lower_compress(const Call& call) {
  const Value x =
      call.node.has("axis") ? call.input(0) : reshape(call.input(0), {call.input(0).count()});
  require(call.input(1).rank() == 1, "the condition {} must be a vector", call.input(1).type());
  const int64_t axis = call.node.integer("axis", 0);
  // As in ONNX Runtime, flags past the end of the axis choose nothing.
  const Value flags = slice_between(call.input(1), 0, 0, x.dim(axis), 1);
  return gather(x, squeeze(nonzero(call.lowering, flags), {1}), axis);
}

Value lower_trilu(const Call& call) {
  const Value x = call.input(0);
  const Value rows = unsqueeze(iota(call.graph(), DataType::int64, x.dim(-2)), {1});
  const Value diagonals = iota(call.graph(), DataType::int64, x.dim(-1)) - rows;
  const Value k = call.input(1) ? reshape(call.input(1), {}) : scalar_like(rows, 0);
  return select_or(call.node.flag("upper", true) ? at_most(k, diagonals) : at_most(diagonals, k), x,
                   0);
}

Value lower_reverse_sequence(const Call& call) {
  return reverse_sequence(call.input(0), call.input(1), call.node.integer("time_axis", 0),
                          call.node.integer("batch_axis", 1));
}

constexpr Operator indexing_table[] = {
    {"Compress", lower_compress, "axis"},
    {"Gather", lower_gather, "axis"},
    {"GatherElements", lower_gather_elements, "axis"},
    {"GatherND", lower_gather_nd, "batch_dims"},
    {"NonZero", lower_nonzero},
    {"OneHot", lower_one_hot, "axis"},
    {"ReverseSequence", lower_reverse_sequence, "batch_axis time_axis"},
    {"Scatter", lower_scatter_elements, "axis"},
    {"ScatterElements", lower_scatter_elements, "axis reduction=none|add|mul|min|max"},
    {"ScatterND", lower_scatter_nd, "reduction=none|add|mul|min|max"},
    {"TensorScatter", lower_tensor_scatter, "axis mode=linear|circular"},
    {"Trilu", lower_trilu, "upper"},
    {"Unique", lower_unique, "axis sorted"},
};

}  // namespace

Operators indexing_operators() { return indexing_table; }

}  // namespace ulna::onnx
