#include <algorithm>

#include "backends/opencl/layers/layers.hpp"
#include "base/arithmetic.hpp"
#include "base/walk.hpp"
#include "ops/normalize.hpp"

// Reductions, scans, softmax and normalisation, whose lines are shared among teams; see
// kernels/team.cl.

namespace ulna::opencl {
namespace {

struct Lines {
  std::string_view kernel;
  std::string_view file;
  int64_t count;
  /// The loads in one line.
  int64_t length;
  bool across;
  /// The floats that are added up in one line, if any are.
  int64_t terms = 0;
  /// Whether the kernel takes the macro HELD.
  bool can_be_held = false;
  Parameters parameters{};
};

/// Each size is another program, so there are few.
constexpr int team_sizes[] = {1, 8, 32, 128};

/// So many work-items on each compute unit hide the time that their loads take.
constexpr int64_t items_per_unit = 512;
/// The neighbouring work-items whose loads a GPU joins up.
constexpr int joined_loads = 32;

/// The most vectors of a line that a work-item keeps in registers.
constexpr int64_t most_held = 16;

/// With more lines than this for each compute unit, they hide each other's waits.
constexpr int64_t most_prefetching_lines = 16;

/// Large enough to fill the device and, along a line, to load whole cache lines.
int default_team_size(const Lines& lines, const Traits& traits) {
  const int64_t wanted_items = traits.compute_units * items_per_unit;
  int chosen = 1;
  for (const int size : team_sizes) {
    const bool helps =
        lines.count * chosen < wanted_items || (!lines.across && size <= joined_loads);
    const bool is_needed = ceil_div(lines.length, chosen) > traits.longest_loop;
    if (((traits.is_gpu && helps) || is_needed) && size <= traits.group_size &&
        2 * size <= lines.length) {
      chosen = size;
    }
  }
  return chosen;
}

Launch launch_for(const Lines& lines, int parts, int group_size, const Epilogue& epilogue) {
  Launch launch(lines.kernel, {"team", lines.file}, ceil_div(lines.count, group_size / parts),
                group_size);
  launch.append(lines.parameters)
      .define("PARTS", parts)
      .define("ACROSS", lines.across)
      .define("LONG_SUMS", lines.terms > parts * longest_plain_sum)
      .size("lines", lines.count);
  if (lines.can_be_held && lines.length <= parts * most_held) {
    launch.define("HELD", ceil_div(lines.length, parts));
  }
  epilogue.attach_to(launch);
  return launch;
}

void add_lines(const Lines& lines, const Epilogue& epilogue, JobBuilder& builder,
               std::optional<Feeder> feeder = std::nullopt) {
  const int group_size = builder.traits().usual_group_size();
  const int preferred = default_team_size(lines, builder.traits());
  builder.require_loop(ceil_div(lines.length, preferred));
  std::vector<Variant> variants;
  for (const int parts : team_sizes) {
    if (parts > group_size || (parts > 1 && parts >= 2 * lines.length) ||
        ceil_div(lines.length, parts) > builder.traits().longest_loop) {
      continue;
    }
    const auto launches = [=](const Epilogue& end) {
      return Launches{launch_for(lines, parts, group_size, end)};
    };
    variants.insert(parts == preferred ? variants.begin() : variants.end(),
                    {format("teams of {}", parts), launches});
  }
  builder.add(format("{} {} x {}{}", lines.kernel, lines.count, lines.length,
                     lines.across ? " across" : ""),
              epilogue, std::move(variants), std::move(feeder));
}

/// The axes of x that are among `axes`, or else those that are not, merged where they adjoin.
Walk walk_of(const Shape& x, const Dims& axes, bool among) {
  Shape shape = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = contains(axes, axis) == among ? x[axis] : 1;
  }
  return Walk(shape, {strides_of(x)});
}

void define_combination(Parameters& parameters, op::ReduceKind kind, DataType dtype) {
  switch (kind) {
    case op::ReduceKind::max:
      parameters.define("COMBINE", "LARGER").define("IDENTITY", bottom_of(dtype));
      break;
    case op::ReduceKind::min:
      parameters.define("COMBINE", "SMALLER").define("IDENTITY", top_of(dtype));
      break;
    case op::ReduceKind::product:
      parameters.define("COMBINE", "TIMES").define("IDENTITY", 1);
      break;
    default:
      parameters.define("COMBINE", "PLUS").define("IDENTITY", 0);
  }
}

}  // namespace

void add_reduction(const Node& node, op::ReduceKind kind, const Dims& axes,
                   const op::IntegerReduce* integer, JobBuilder& builder) {
  const Value x = node.input(0);
  const Walk kept = walk_of(x.shape(), axes, false);
  const Walk reduced = walk_of(x.shape(), axes, true);
  const int64_t size = reduced.count();
  const bool across = last(kept.strides(0)) == 1;

  // Integer sums and products wrap round in 64 bits.
  const bool selects = kind == op::ReduceKind::min || kind == op::ReduceKind::max;
  const DataType anchor = selects || is_float(x.dtype()) ? x.dtype() : DataType::uint64;
  Epilogue epilogue(anchor, across ? width_for(last(kept.shape())) : 1);
  if (integer != nullptr) {
    const std::string zero = epilogue.integer(integer->input_zero);
    const std::string multiplier = epilogue.real(integer->multiplier);
    epilogue.requantize(
        format("(float)((long){} - (long){} * size) * {}", epilogue.value(), zero, multiplier),
        integer->output);
  } else if (kind == op::ReduceKind::mean && is_float(anchor)) {
    epilogue.append(anchor, format("exact_divide({}, size)", epilogue.value()));
  } else if (!is_float(anchor)) {
    const std::string_view type = x.dtype() == DataType::uint64 ? "ulong" : "long";
    epilogue.append(x.dtype(), format("({}){}{}", type, epilogue.value(),
                                      kind == op::ReduceKind::mean ? " / size" : ""));
  }
  builder.complete(epilogue);

  Lines lines{"reduce", "reduce", kept.count() / epilogue.width(), size, across};
  if (is_float(anchor) && !selects && kind != op::ReduceKind::product) {
    lines.terms = size;
  }
  define_combination(lines.parameters, kind, x.dtype());
  lines.parameters.define("KEPT", kept.shape().rank())
      .define("REDUCED", reduced.shape().rank())
      .reads("x", builder.operand(x))
      .size("size", size)
      .divisors("kept", kept.shape())
      .sizes("kept_strides", kept.strides(0))
      .divisors("reduced", reduced.shape())
      .sizes("reduced_strides", reduced.strides(0));
  add_lines(lines, epilogue, builder);
}

void add_reduce(const Node& node, JobBuilder& builder) {
  if (const auto* integer = node.op.as<op::IntegerReduce>()) {
    return add_reduction(node, op::ReduceKind::sum, integer->axes, integer, builder);
  }
  const op::Reduce& reduce = *node.op.as<op::Reduce>();
  add_reduction(node, reduce.kind, reduce.axes, nullptr, builder);
}

void add_arg_reduce(const Node& node, JobBuilder& builder) {
  const op::ArgReduce& reduce = *node.op.as<op::ArgReduce>();
  const Lanes lanes(node.input(0).shape(), reduce.axis);
  builder.require_loop(lanes.size);
  Epilogue epilogue(DataType::int64, 1);
  builder.complete(epilogue);
  Launch launch =
      launch_over(lanes.count(), "arg_reduce", {"arg_reduce"}, epilogue, builder.traits());
  launch.define("LARGEST", reduce.largest)
      .define("LAST_WINS", reduce.last_wins)
      .reads("x", builder.operand(node.input(0)))
      .size("size", lanes.size)
      .divisor("inner", lanes.inner);
  builder.add(std::move(launch));
}

void add_scan(const Node& node, JobBuilder& builder) {
  const op::Scan& scan = *node.op.as<op::Scan>();
  const Value x = node.input(0);
  const Lanes lanes(x.shape(), scan.axis);
  Epilogue epilogue(is_float(x.dtype()) ? DataType::float32 : DataType::uint64, 1);
  if (!is_float(x.dtype())) {
    epilogue.append(x.dtype(), epilogue.value());
  }
  builder.complete(epilogue);

  Lines lines{"scan", "scan", lanes.count(), lanes.size, lanes.inner > 1};
  if (is_float(x.dtype()) && scan.kind == op::ReduceKind::sum) {
    lines.terms = lanes.size;
  } else if (is_float(x.dtype())) {
    // The product of a stretch can overflow where no running product does, so a team is one item.
    builder.require_loop(lanes.size);
    lines.length = 1;
  }
  define_combination(lines.parameters, scan.kind, x.dtype());
  lines.parameters.define("EXCLUSIVE", scan.exclusive)
      .define("SUMS_FLOATS", lines.terms > 0)
      .define("REVERSE", scan.reverse)
      .reads("x", builder.operand(x))
      .size("size", lanes.size)
      .divisor("inner", lanes.inner);
  add_lines(lines, epilogue, builder);
}

void add_normalize(const Node& node, JobBuilder& builder) {
  const auto* normalize = node.op.as<op::Normalize>();
  const auto* softmax = node.op.as<op::Softmax>();
  const Value x = node.input(0);
  const Lanes lanes(x.shape(),
                    normalize ? normalize->axis : (softmax ? softmax->axis : x.rank() - 1));
  const bool across = lanes.inner > 1;
  Epilogue epilogue(DataType::float32, across ? 1 : width_for(lanes.size), across ? 0 : lanes.size);

  Lines lines{"softmax", "normalize", lanes.count(), lanes.size / epilogue.width(),
              across,    lanes.size};
  lines.parameters.reads("x", builder.operand(x))
      .size("size", lanes.size)
      .divisor("inner", lanes.inner);
  if (normalize != nullptr) {
    lines.kernel = "normalize_lines";
    lines.can_be_held = !across && builder.traits().has_fast_local;
    const bool prefetches = lines.can_be_held && builder.traits().has_inline_ptx &&
                            lines.count <= most_prefetching_lines * builder.traits().compute_units;
    lines.parameters.define("CENTRED", normalize->centred).real("epsilon", normalize->epsilon);
    for (const auto& [factor, sign] : {std::pair(node.input(1), '*'), {node.input(2), '+'}}) {
      if (factor) {
        const std::string element =
            epilogue.element(builder.operand(factor), factor.shape(), x.shape());
        epilogue.append(DataType::float32, format("{} {} {}", epilogue.value(), sign, element));
        if (prefetches && factor.count() == lanes.size && factor.dtype() == DataType::float32) {
          lines.parameters.reads(sign == '*' ? "early_scale" : "early_shift",
                                 builder.operand(factor));
        }
      }
    }
  } else if (softmax != nullptr) {
    lines.parameters.define("LOGARITHM", softmax->logarithm);
  } else {
    const op::IntegerSoftmax& integer = *node.op.as<op::IntegerSoftmax>();
    lines.kernel = "integer_softmax";
    lines.parameters.reads("table", builder.operand(node.input(1)))
        .real("multiplier", integer.multiplier);
    epilogue.requantize(epilogue.value(), integer.output);
  }
  builder.complete(epilogue);
  const auto feed = [=](int rows, int group_size) {
    return launch_for(lines, group_size / rows, group_size, epilogue);
  };
  const bool can_feed = normalize != nullptr && !across;
  add_lines(lines, epilogue, builder,
            can_feed ? std::optional(Feeder{lanes.size, feed, lines.can_be_held ? most_held : 0})
                     : std::nullopt);
}

}  // namespace ulna::opencl
