// Operators that read or change a shape, or join, repeat and pad elements.

#include <cmath>

#include "base/arithmetic.hpp"
#include "builder/composites.hpp"
#include "formats/tflite/definition.hpp"
#include "ops/bitcast.hpp"

namespace ulna::tflite {
namespace {

bool is_complex(const Call& call) { return call.source.input(0).meaning == Meaning::complex; }

/// The first input's shape as the model sees it: without the last axis of complex numbers.
Shape logical_shape(const Call& call) {
  const Shape shape = call.stored(0).shape();
  return is_complex(call) ? subrange(shape, 0, shape.rank() - 1) : shape;
}

void set_reshaped(const Call& call, const Shape& shape) {
  call.set_stored(reshape(call.stored(0), is_complex(call) ? concatenate(shape, {2}) : shape));
}

void reshape_to(const Call& call) {
  const Value given = call.stored(1);
  if (given && given.rank() == 1) {
    set_reshaped(call, call.dims(1));
    return;
  }
  // Early models have the shape in the options, and write [0] for that of a scalar.
  const Shape shape = dims_of(call.options<schema::ReshapeOptions>().new_shape());
  set_reshaped(call, shape == Shape{0} ? Shape() : shape);
}

void squeeze_dims(const Call& call) {
  const Shape shape = logical_shape(call);
  Dims listed;
  for (const int64_t axis : dims_of(call.options<schema::SqueezeOptions>().squeeze_dims())) {
    listed.push_back(normalize_axis(axis, shape.rank()));
  }
  Shape kept;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (listed.rank() == 0 ? shape[axis] == 1 : contains(listed, axis)) {
      require(shape[axis] == 1, "axis {} of {} cannot be squeezed, as it is not 1", axis, shape);
    } else {
      kept.push_back(shape[axis]);
    }
  }
  set_reshaped(call, kept);
}

void expand_dims(const Call& call) {
  const int axis = normalize_axis(call.integer(1), logical_shape(call).rank() + 1);
  call.set_stored(unsqueeze(call.stored(0), {axis}));
}

void transpose_axes(const Call& call) {
  const int rank = logical_shape(call).rank();
  Dims order;
  for (const int64_t axis : call.dims(1)) {
    order.push_back(normalize_axis(axis, rank));
  }
  call.set_stored(transpose(call.stored(0), is_complex(call) ? concatenate(order, {rank}) : order));
}

void set_dims(const Call& call, const Dims& dims) {
  call.set_stored(integer_constant(call.graph(), {call.output_type(), {dims.rank()}},
                                   {dims.begin(), dims.end()}));
}

void shape_of(const Call& call) { set_dims(call, logical_shape(call)); }

void broadcast_args(const Call& call) {
  const Shape first = call.dims(0);
  set_dims(call, broadcast_shapes(first, call.dims(1)));
}

void rank_of(const Call& call) {
  call.set_stored(scalar(call.graph(), call.output_type(), logical_shape(call).rank()));
}

/// The weights were made dense when they were read.
void densify(const Call& call) { call.set_stored(call.stored(0)); }

void zeros_like(const Call& call) {
  const Value zero = stored_zero(call.graph(), call.source.output(0));
  call.set_stored(broadcast_to(zero, call.stored(0).shape()));
}

void fill(const Call& call) {
  call.set_stored(broadcast_to(reshape(call.rescaled(1), {}), call.dims(0)));
}

void range(const Call& call) {
  double bounds[3];
  for (size_t i = 0; i < 3; ++i) {
    bounds[i] = call.lowering.known(reshape(call.stored(i), {})).reals()[0];
  }
  const auto [start, limit, delta] = bounds;
  const DataType dtype = call.output_type();
  // LiteRT divides in the tensor's own type, and the rounding can change the count.
  const double steps = dtype == DataType::float32
                           ? static_cast<float>(limit - start) / static_cast<float>(delta)
                           : (limit - start) / delta;
  require(steps >= 0 && steps <= INT32_MAX, "steps of {} do not lead from {} to {}", delta, start,
          limit);
  const Value counter = iota(call.graph(), dtype, static_cast<int64_t>(std::ceil(steps)));
  call.set_stored(counter * reshape(call.stored(2), {}) + reshape(call.stored(0), {}));
}

void broadcast(const Call& call) { call.set_stored(broadcast_to(call.stored(0), call.dims(1))); }

void tile_by(const Call& call) { call.set_stored(tile(call.stored(0), call.dims(1))); }

void reverse_axes(const Call& call) {
  Value x = call.stored(0);
  for (const int64_t axis : call.dims(1)) {
    x = reverse(x, axis);
  }
  call.set_stored(x);
}

Values all_rescaled(const Call& call) {
  Values parts{call.rescaled(0)};
  for (size_t i = 1; i < call.source.inputs.size(); ++i) {
    parts.push_back(call.rescaled(i));
  }
  return parts;
}

void concatenation(const Call& call) {
  const auto& options = call.options<schema::ConcatenationOptions>();
  const Value joined = concat(all_rescaled(call), options.axis());
  if (options.fused_activation_function() == Activation::NONE) {
    call.set_stored(joined);
  } else {
    call.set_activated<schema::ConcatenationOptions>(to_real(joined, call.source.output(0)));
  }
}

void pack(const Call& call) {
  const auto& options = call.options<schema::PackOptions>();
  require(std::cmp_equal(options.values_count(), call.source.inputs.size()),
          "values_count is {}, but there are {} inputs", options.values_count(),
          call.source.inputs.size());
  call.set_stored(stack(all_rescaled(call), options.axis()));
}

void set_padded(const Call& call, op::PadMode mode, Value filler) {
  const Value x = call.stored(0);
  const std::vector<int64_t> amounts = call.integers(1);
  require(std::cmp_equal(amounts.size(), 2 * x.rank()),
          "the paddings are {}, but need a pair for each axis of {}", call.stored(1).shape(),
          x.shape());
  Dims before;
  Dims after;
  for (size_t i = 0; i < amounts.size(); i += 2) {
    before.push_back(amounts[i]);
    after.push_back(amounts[i + 1]);
  }
  call.set_stored(pad(x, before, after, mode, filler));
}

void pad_with_constant(const Call& call) {
  Value filler;
  if (call.source.has_input(2)) {
    filler = reshape(call.rescaled(2), {});
  } else if (call.source.output(0).zero_point() != 0) {
    filler = stored_zero(call.graph(), call.source.output(0));
  }
  set_padded(call, op::PadMode::constant, filler);
}

void check_mirror_pad(const Operator& source) {
  const schema::MirrorPadMode mode = source.options<schema::MirrorPadOptions>().mode();
  require(mode == schema::MirrorPadMode::REFLECT || mode == schema::MirrorPadMode::SYMMETRIC,
          "the mode is number {}, but must be REFLECT or SYMMETRIC", static_cast<int>(mode));
}

void mirror_pad(const Call& call) {
  const bool reflect =
      call.options<schema::MirrorPadOptions>().mode() == schema::MirrorPadMode::REFLECT;
  set_padded(call, reflect ? op::PadMode::reflect : op::PadMode::symmetric, {});
}

void dilate(const Call& call) {
  call.set_stored(spread(call.stored(0), call.dims(1), reshape(call.rescaled(2), {})));
}

void bitcast(const Call& call) {
  call.set_stored(apply(op::Bitcast{call.output_type()}, {call.stored(0)}));
}

constexpr Definition movement_table[] = {
    {"BITCAST", bitcast},
    {"BROADCAST_ARGS", broadcast_args},
    {"BROADCAST_TO", broadcast},
    {"CONCATENATION", concatenation, check_fused<schema::ConcatenationOptions>},
    {"DENSIFY", densify},
    {"DILATE", dilate},
    {.name = "EXPAND_DIMS", .lower = expand_dims, .takes_complex = true},
    {"FILL", fill},
    {"MIRROR_PAD", mirror_pad, check_mirror_pad},
    {"PACK", pack},
    {"PAD", pad_with_constant},
    {"PADV2", pad_with_constant},
    {"RANGE", range},
    {.name = "RANK", .lower = rank_of, .takes_complex = true},
    {.name = "RESHAPE", .lower = reshape_to, .takes_complex = true},
    {"REVERSE_V2", reverse_axes},
    {.name = "SHAPE", .lower = shape_of, .takes_complex = true},
    {.name = "SQUEEZE", .lower = squeeze_dims, .takes_complex = true},
    {"TILE", tile_by},
    {.name = "TRANSPOSE", .lower = transpose_axes, .takes_complex = true},
    {"ZEROS_LIKE", zeros_like},
};

}  // namespace

Family movement_operators() { return movement_table; }

}  // namespace ulna::tflite
