#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "builder/resize.hpp"
#include "formats/onnx/table.hpp"

namespace ulna::onnx {
namespace {

/// Keeps tables of positions, and the float32 arithmetic on them, within reason.
constexpr float longest_axis = 1 << 24;

/// How one axis is resized. Positions are worked out in float32, as the frameworks that export
/// models do, since a position that lands on a whole number picks another nearest neighbour.
struct AxisPlan {
  int axis;
  float input;
  float scale = 1;
  /// Before it is rounded down.
  float output = 0;
  /// The region of interest, as fractions of the axis.
  float begin = 0;
  float end = 1;
};

float source_position(std::string_view rule, const AxisPlan& plan, float index) {
  const float centred = (index + 0.5F) / plan.scale;
  if (rule == "half_pixel") {
    return centred - 0.5F;
  }
  if (rule == "asymmetric") {
    return index / plan.scale;
  }
  if (rule == "tf_half_pixel_for_nn") {
    return centred;
  }
  const float length = std::floor(plan.output);
  if (rule == "half_pixel_symmetric") {
    return plan.input / 2 * (1 - length / plan.output) + centred - 0.5F;
  }
  if (rule == "pytorch_half_pixel") {
    return length > 1 ? centred - 0.5F : 0;
  }
  if (rule == "align_corners") {
    return length > 1 ? index * (plan.input - 1) / (plan.output - 1) : 0;
  }
  const float last = plan.input - 1;
  return length > 1 ? plan.begin * last + index * (plan.end - plan.begin) * last / (plan.output - 1)
                    : (plan.begin + plan.end) * last / 2;
}

ResizeMode mode_of(const BoundNode& node, const AxisPlan& plan) {
  ResizeMode mode;
  const std::string_view name = node.text("mode", "nearest");
  if (name != "linear") {
    mode.interpolation = name == "cubic" ? Interpolation::cubic : Interpolation::nearest;
  }
  const std::string_view early_rule = plan.scale < 1 ? "ceil" : "floor";
  const std::string_view rule =
      node.text("nearest_mode", node.opset < 11 ? early_rule : "round_prefer_floor");
  if (rule.starts_with("round")) {
    mode.nearest = rule.ends_with("ceil") ? NearestRule::half_up : NearestRule::half_down;
  } else {
    mode.nearest = rule == "ceil" ? NearestRule::ceil : NearestRule::floor;
  }
  mode.cubic_coefficient = node.real("cubic_coeff_a", -0.75F);
  mode.exclude_outside = node.flag("exclude_outside");
  mode.kernel_scale = node.flag("antialias") ? std::max(1.0, 1.0 / plan.scale) : 1;
  return mode;
}

std::string_view coordinate_rule(const BoundNode& node) {
  return node.text("coordinate_transformation_mode", node.opset < 11 ? "asymmetric" : "half_pixel");
}

/// Puts `extrapolation_value` where a position lies outside the input.
Value extrapolate(const BoundNode& node, Value x, const AxisPlan& plan,
                  const std::vector<double>& positions) {
  std::vector<int64_t> outside;
  outside.reserve(positions.size());
  for (const double position : positions) {
    outside.push_back(position < 0 || position > plan.input - 1 ? 1 : 0);
  }
  const Value mask =
      integer_constant(x.graph(), {DataType::boolean, {std::ssize(outside)}}, outside);
  return select(along_axis(mask, plan.axis, x.rank()),
                scalar_like(x, node.real("extrapolation_value", 0)), x);
}

Value resize_axis(const BoundNode& node, Value x, const AxisPlan& plan) {
  const std::string_view rule = coordinate_rule(node);
  const bool crops = rule == "tf_crop_and_resize";
  if (plan.scale == 1 && plan.begin == 0 && plan.end == 1) {
    return x;
  }
  require(plan.scale > 0 && plan.output >= 0 && plan.output <= longest_axis,
          "axis {} would be resized from {} to {}; 1 to {} is accepted", plan.axis, plan.input,
          plan.output, longest_axis);
  std::vector<double> positions(static_cast<size_t>(plan.output));
  for (size_t i = 0; i < positions.size(); ++i) {
    positions[i] = source_position(rule, plan, static_cast<float>(i));
  }
  x = resize(x, plan.axis, positions, mode_of(node, plan));
  return crops ? extrapolate(node, x, plan, positions) : x;
}

void apply_scales(std::vector<AxisPlan>& plans, std::span<const double> scales) {
  require(scales.size() == plans.size(), "it has {} scales for {} axes", scales.size(),
          plans.size());
  for (size_t i = 0; i < plans.size(); ++i) {
    plans[i].scale = static_cast<float>(scales[i]);
    plans[i].output = plans[i].input * plans[i].scale;
  }
}

void apply_sizes(std::vector<AxisPlan>& plans, const Dims& sizes, std::string_view policy) {
  require(sizes.rank() == std::ssize(plans), "it has {} sizes for {} axes", sizes.rank(),
          plans.size());
  float smallest = INFINITY;
  float largest = 0;
  for (int i = 0; i < sizes.rank(); ++i) {
    plans[i].output = static_cast<float>(sizes[i]);
    plans[i].scale = plans[i].output == plans[i].input ? 1 : plans[i].output / plans[i].input;
    smallest = std::min(smallest, plans[i].scale);
    largest = std::max(largest, plans[i].scale);
  }
  if (policy != "stretch") {
    for (AxisPlan& plan : plans) {
      plan.scale = policy == "not_larger" ? smallest : largest;
      plan.output = std::round(plan.input * plan.scale);
    }
  }
}

void apply_region(std::vector<AxisPlan>& plans, const std::vector<double>& region) {
  require(region.size() == 2 * plans.size(), "roi has {} values for {} axes; each needs two",
          region.size(), plans.size());
  for (size_t i = 0; i < plans.size(); ++i) {
    plans[i].begin = static_cast<float>(region[i]);
    plans[i].end = static_cast<float>(region[plans.size() + i]);
  }
}

/// One for each axis, innermost first.
std::vector<AxisPlan> plan_axes(const Call& call) {
  const BoundNode& node = call.node;
  const Value x = call.input(0);
  std::vector<AxisPlan> plans;
  for (const int64_t axis : node.dims("axes", all_axes(x.rank()))) {
    plans.push_back({normalize_axis(axis, x.rank()), static_cast<float>(x.dim(axis))});
  }
  const auto is_given = [&](size_t index) {
    return call.input(index) && call.input(index).count() > 0;
  };
  if (node.has("scales")) {
    apply_scales(plans, node.reals("scales"));
  } else if (node.opset < 11) {
    apply_scales(plans, call.known_reals(1));
  } else if (is_given(3)) {
    require(!is_given(2), "it has both scales and sizes; only one may be given");
    apply_sizes(plans, call.known_dims(3), node.text("keep_aspect_ratio_policy", "stretch"));
  } else {
    apply_scales(plans, call.known_reals(2));
  }
  if (coordinate_rule(node) == "tf_crop_and_resize" && is_given(1)) {
    apply_region(plans, call.known_reals(1));
  }
  std::sort(plans.begin(), plans.end(),
            [](const AxisPlan& a, const AxisPlan& b) { return a.axis > b.axis; });
  return plans;
}

Value lower_resize(const Call& call) {
  const DataType dtype = call.input(0).dtype();
  const bool blends_integers = !is_float(dtype) && call.node.text("mode", "nearest") != "nearest";
  const DataType real = size_of(dtype) <= 2 ? DataType::float32 : DataType::float64;
  Value x = blends_integers ? cast(call.input(0), real) : call.input(0);
  for (const AxisPlan& plan : plan_axes(call)) {
    x = resize_axis(call.node, x, plan);
  }
  return blends_integers ? cast(unary(op::UnaryKind::round, x), dtype) : x;
}

constexpr Operator resize_table[] = {
    {"Resize", lower_resize,
     "antialias axes coordinate_transformation_mode=half_pixel|half_pixel_symmetric|"
     "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
     "cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|cubic "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil",
     "Where a scale gives no whole size, `align_corners` uses the fraction, as ONNX's own tests "
     "do. ONNX Runtime and PyTorch round it down; `sizes` gives their result."},
    {.name = "Upsample",
     .lower = lower_resize,
     .attributes = "mode=nearest|linear scales",
     .oldest_opset = 7},
};

}  // namespace

Operators resize_operators() { return resize_table; }

}  // namespace ulna::onnx
