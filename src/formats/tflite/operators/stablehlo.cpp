// The StableHLO operators that converters leave in a model where TFLite has no builtin of its own.
// Those that are elementwise, or that call subgraphs, are with their kind.

#include <algorithm>

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"
#include "formats/tflite/linker.hpp"
#include "ops/window.hpp"

namespace ulna::tflite {
namespace {

Dims wide_dims(const flatbuffers::Vector<int64_t>* list) { return Dims(integers_in(list)); }

void stablehlo_pad(const Call& call) {
  const auto& options = call.options<schema::StablehloPadOptions>();
  const Value filler = reshape(call.rescaled(1), {});
  Dims steps;
  for (const int64_t gap : integers_in(options.interior_padding())) {
    steps.push_back(checked_add(gap, 1));
  }
  call.set_stored(pad(spread(call.stored(0), steps, filler), wide_dims(options.edge_padding_low()),
                      wide_dims(options.edge_padding_high()), op::PadMode::constant, filler));
}

/// The axes of a rank that are not in a list, which must be of distinct axes in ascending order.
Dims other_axes(const Dims& axes, int rank) {
  Dims others;
  for (const int64_t axis : all_axes(rank)) {
    if (!contains(axes, axis)) {
      others.push_back(axis);
    }
  }
  require(others.rank() + axes.rank() == rank && std::is_sorted(axes.begin(), axes.end()),
          "{} are not ascending axes of a tensor of rank {}", axes, rank);
  return others;
}

/// A gather and a scatter both pair windows of an operand with a tensor that holds all the windows.
class Windows {
 public:
  /// `window_axes` are the axes of that tensor that run within a window, and `start_axes` those of
  /// the operand that a vector of the indices has a start for.
  Windows(Value indices, int64_t vector_axis, const Dims& window_axes, const Dims& start_axes)
      : window_axes_(window_axes), start_axes_(start_axes) {
    indices = vector_axis == indices.rank() ? unsqueeze(indices, {-1}) : indices;
    starts_ = move_axis(cast(indices, DataType::int64), vector_axis, 0);
    require(starts_.dim(0) == start_axes.rank(), "the indices have {} starts for the axes {}",
            starts_.dim(0), start_axes);
    batch_axes_ = other_axes(window_axes, starts_.rank() - 1 + window_axes.rank());
  }

  int rank() const { return batch_axes_.rank() + window_axes_.rank(); }

  /// The shape of the tensor of all windows.
  Shape shape(const Dims& window) const {
    const Shape batch = subrange(starts_.shape(), 1, starts_.rank());
    return permute(concatenate(batch, window),
                   inverse_permutation(concatenate(batch_axes_, window_axes_)));
  }

  /// Where each window starts along an axis of the operand. It broadcasts to `shape`.
  Value start(int64_t axis) const {
    const auto* found = std::find(start_axes_.begin(), start_axes_.end(), axis);
    if (found == start_axes_.end()) {
      return scalar_like(starts_, 0);
    }
    return reshape(slice(starts_, 0, found - start_axes_.begin(), 1),
                   shape(filled(window_axes_.rank(), 1)));
  }

  /// The position within its window of each element, along an axis of the operand. `kept` lists the
  /// axes that windows have.
  Value offset(int64_t axis, const Dims& kept, const Dims& window) const {
    const auto index = static_cast<int>(std::find(kept.begin(), kept.end(), axis) - kept.begin());
    if (index == kept.rank()) {
      return scalar_like(starts_, 0);
    }
    return along_axis(iota(starts_.graph(), DataType::int64, window[index]), window_axes_[index],
                      rank());
  }

 private:
  Dims window_axes_;
  Dims start_axes_;
  Dims batch_axes_;
  /// [start, batch...]
  Value starts_;
};

/// A window that would cross the operand's edge is moved inside.
void stablehlo_gather(const Call& call) {
  const auto& options = call.options<schema::StablehloGatherOptions>();
  const Value x = call.rescaled(0);
  const Dims sizes = wide_dims(options.slice_sizes());
  const Dims window_axes = wide_dims(options.offset_dims());
  const Dims kept = other_axes(wide_dims(options.collapsed_slice_dims()), x.rank());
  require(sizes.rank() == x.rank() && kept.rank() == window_axes.rank(),
          "slice_sizes {} and offset_dims {} do not fit {}", sizes, window_axes, x.type());
  const Windows windows(call.stored(1), options.index_vector_dim(), window_axes,
                        wide_dims(options.start_index_map()));
  const Dims window = permute(sizes, kept);

  Value places = scalar(call.graph(), DataType::int64, 0);
  for (int axis = 0; axis < x.rank(); ++axis) {
    require(sizes[axis] >= 0 && sizes[axis] <= x.dim(axis), "slice_sizes {} do not fit {}", sizes,
            x.type());
    const Value latest = scalar_like(places, static_cast<double>(x.dim(axis) - sizes[axis]));
    const Value start = minimum(maximum(windows.start(axis), scalar_like(places, 0)), latest);
    places = places * static_cast<double>(x.dim(axis)) + start + windows.offset(axis, kept, window);
  }
  call.set_stored(gather(reshape(x, {x.count()}), broadcast_to(places, windows.shape(window)), 0));
}

template <class Options, int32_t (Options::*index)() const>
void link_combiner(Operator& source, Linker& linker) {
  source.routines = {linker.subgraph((source.options<Options>().*index)()).routine};
}

/// How a subgraph combines two elements.
op::ScatterKind combiner(const Call& call) {
  using enum op::ScatterKind;
  constexpr std::pair<std::string_view, op::ScatterKind> kinds[] = {
      {"STABLEHLO_ADD", add},
      {"STABLEHLO_MULTIPLY", multiply},
      {"STABLEHLO_MAXIMUM", max},
      {"STABLEHLO_MINIMUM", min}};
  const Routine& body = *call.source.routines[0];
  if (body.instructions.empty() && body.inputs.size() == 2 &&
      body.outputs == std::vector{body.inputs[1]}) {
    return replace;
  }
  if (body.instructions.size() == 1 && body.instructions[0].outputs == body.outputs &&
      std::ranges::is_permutation(body.instructions[0].inputs, body.inputs)) {
    for (const auto& [name, kind] : kinds) {
      if (body.instructions[0].layer.op == name) {
        return kind;
      }
    }
  }
  unsupported("its subgraph must be one StableHLO add, multiply, maximum or minimum");
}

/// Updates that fall outside the operand go to a spare element, which is then dropped.
void stablehlo_scatter(const Call& call) {
  const auto& options = call.options<schema::StablehloScatterOptions>();
  const Value x = call.input(0);
  const Value updates = call.input(2);
  const Dims window_axes = wide_dims(options.update_window_dims());
  const Dims kept = other_axes(wide_dims(options.inserted_window_dims()), x.rank());
  const Windows windows(call.stored(1), options.index_vector_dim(), window_axes,
                        wide_dims(options.scatter_dims_to_operand_dims()));
  require(updates.rank() == windows.rank() && kept.rank() == window_axes.rank(),
          "the updates {} and update_window_dims {} do not fit {}", updates.type(), window_axes,
          x.type());
  const Dims window = permute(updates.shape(), window_axes);
  require(updates.shape() == windows.shape(window), "the updates are {}, but must be {}",
          updates.shape(), windows.shape(window));

  Value places = scalar(call.graph(), DataType::int64, 0);
  Value inside = scalar(call.graph(), DataType::boolean, 1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Value position = windows.start(axis) + windows.offset(axis, kept, window);
    inside = both(inside, is_within(position, x.dim(axis)));
    places = places * static_cast<double>(x.dim(axis)) + position;
  }
  places = broadcast_to(select_or(inside, places, -1), updates.shape());
  const Value y = apply(op::Scatter{combiner(call)},
                        {pad(reshape(x, {x.count()}), {0}, {1}),
                         reshape(places, {places.count(), 1}), reshape(updates, {places.count()})});
  call.set_output(reshape(slice(y, 0, 0, x.count()), x.shape()));
}

/// The reduction that a subgraph stands for, and the same for two tensors.
std::pair<op::ReduceKind, op::BinaryKind> reduction_by(const Call& call) {
  switch (combiner(call)) {
    case op::ScatterKind::add:
      return {op::ReduceKind::sum, op::BinaryKind::add};
    case op::ScatterKind::multiply:
      return {op::ReduceKind::product, op::BinaryKind::multiply};
    case op::ScatterKind::min:
      return {op::ReduceKind::min, op::BinaryKind::minimum};
    case op::ScatterKind::max:
      return {op::ReduceKind::max, op::BinaryKind::maximum};
    default:
      unsupported("its subgraph must combine the elements of a window");
  }
}

/// One axis at a time, since each of the reductions is separable.
void stablehlo_reduce_window(const Call& call) {
  const auto& options = call.options<schema::StablehloReduceWindowOptions>();
  Value x = call.input(0);
  const Value first = reshape(call.input(1), {});
  const auto per_axis = [&](const flatbuffers::Vector<int64_t>* list, int count, int64_t absent) {
    std::vector<int64_t> values = integers_in(list);
    values.resize(values.empty() ? count * x.rank() : values.size(), absent);
    require(std::ssize(values) == count * x.rank(), "an option has {} entries for {}",
            values.size(), x.type());
    return values;
  };
  const std::vector<int64_t> sizes = per_axis(options.window_dimensions(), 1, 1);
  const std::vector<int64_t> strides = per_axis(options.window_strides(), 1, 1);
  const std::vector<int64_t> dilations = per_axis(options.window_dilations(), 1, 1);
  const std::vector<int64_t> padding = per_axis(options.padding(), 2, 0);
  Dims before;
  Dims after;
  for (int axis = 0; axis < x.rank(); ++axis) {
    before.push_back(padding[2 * axis]);
    after.push_back(padding[2 * axis + 1]);
  }
  x = spread(x, Dims(per_axis(options.base_dilations(), 1, 1)), first);
  x = pad(x, before, after, op::PadMode::constant, first);

  const auto [reduction, pairwise] = reduction_by(call);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const op::Window window{{sizes[axis]}, {strides[axis]}, {dilations[axis]}, {0}, {0}};
    const Value starts = iota(call.graph(), DataType::int64, window.output_size({x.dim(axis)})[0]);
    const Value taps = iota(call.graph(), DataType::int64, sizes[axis]);
    const Value places = unsqueeze(starts * static_cast<double>(strides[axis]), {1}) +
                         taps * static_cast<double>(dilations[axis]);
    if (sizes[axis] > 1 || strides[axis] > 1) {
      x = reduce(reduction, gather(x, places, axis), {axis + 1}, false);
    }
  }
  call.set_output(binary(pairwise, x, first));
}

using ReduceWindowOptions = schema::StablehloReduceWindowOptions;
using ScatterOptions = schema::StablehloScatterOptions;

constexpr Definition stablehlo_table[] = {
    {"STABLEHLO_GATHER", stablehlo_gather},
    {"STABLEHLO_PAD", stablehlo_pad},
    {"STABLEHLO_REDUCE_WINDOW", stablehlo_reduce_window, nullptr,
     "By one add, multiply, maximum or minimum.",
     link_combiner<ReduceWindowOptions, &ReduceWindowOptions::body_subgraph_index>},
    {"STABLEHLO_SCATTER", stablehlo_scatter, nullptr,
     "By replacing, or by one add, multiply, maximum or minimum.",
     link_combiner<ScatterOptions, &ScatterOptions::update_computation_subgraph_index>},
};

}  // namespace

Family stablehlo_operators() { return stablehlo_table; }

}  // namespace ulna::tflite
