#include <algorithm>
#include <set>

#include "backends/opencl/layers/product.hpp"
#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

struct Patch {
  int height;
  int width;
};

/// The larger ones load less for each result, and the smaller ones fill a device sooner.
constexpr Patch patches[] = {{4, 2}, {2, 4}, {1, 4}, {4, 1}, {2, 2}, {1, 2}, {1, 1}};

/// Under a larger window a patch needs too many registers, and at larger strides it shares little.
constexpr int64_t most_taps_for_patches = 25;
constexpr int64_t most_strides_for_patches = 4;

/// With fewer vectors for each compute unit, patches would leave the device short of work-items.
constexpr int64_t least_vectors_for_patches = 2048;

/// Gives a list for one spatial axis a height.
Dims as_image(const Dims& dims, int64_t height) {
  return dims.rank() == 2 ? dims : concatenate({height}, dims);
}

}  // namespace

void add_depthwise(const Node& node, const op::Window& window, JobBuilder& builder) {
  const Value x = node.input(0);
  const Value y = node.output();
  const int64_t channels = y.dim(-1);
  const int64_t multiplier = channels / x.dim(-1);
  const int64_t taps = window.size.count();
  const Dims input = as_image(op::spatial_dims(x.shape()), 1);
  const Dims output = as_image(op::spatial_dims(y.shape()), 1);
  const Dims size = as_image(window.size, 1);
  const Dims strides = as_image(window.strides, 1);
  const Dims dilations = as_image(window.dilations, 1);
  const Dims pads = as_image(window.pad_before, 0);

  const Product product(node, taps, builder);
  Copy filters;
  filters.axes = {{taps, 1}, {round_up(channels, 4), taps, channels, 0, 1}};
  // The weights are few, so halves would only add conversions.
  const DataType storage = product.is_integer() ? product.weight_storage() : DataType::float32;
  const Operand source = builder.operand(x);
  const Operand weights = product.pack_weights(filters, storage, has_padding(window));
  Parameters parameters = product.parameters();
  if (has_padding(window) && product.must_skip_padding(weights)) {
    parameters.define("SKIPS_PADDING");
  }
  parameters.define("WINDOW_Y", size[0])
      .define("WINDOW_X", size[1])
      .define("STRIDE_Y", strides[0])
      .define("STRIDE_X", strides[1])
      .reads("x", source)
      .reads("w", weights)
      .size("x_stride", x.dim(-1))
      .size("w_stride", round_up(channels, 4))
      .size("height", input[0])
      .size("width", input[1])
      .size("new_height", output[0])
      .size("new_width", output[1])
      .size("pad_y", pads[0])
      .size("pad_x", pads[1])
      .size("dilation_y", dilations[0])
      .size("dilation_x", dilations[1]);
  if (multiplier > 1) {
    parameters.define("MULTIPLIED").divisor("multiplier", multiplier);
  }
  const Epilogue epilogue = product.complete_epilogue(multiplier > 1 ? 1 : width_for(channels));
  const int64_t vectors = channels / epilogue.width();

  const auto launch_for = [=, images = x.dim(0)](Patch patch, int group_size, const Epilogue& end) {
    const Dims counts{ceil_div(output[0], patch.height), ceil_div(output[1], patch.width)};
    const int64_t items = images * counts.count() * vectors;
    Launch launch("depthwise", {"sums", "depthwise"}, ceil_div(items, group_size), group_size);
    launch.append(parameters)
        .define("PATCH_Y", patch.height)
        .define("PATCH_X", patch.width)
        .size("count", items)
        .divisor("channel_groups", vectors)
        .divisor("patches_y", counts[0])
        .divisor("patches_x", counts[1]);
    end.attach_to(launch);
    return launch;
  };

  const Traits& traits = builder.traits();
  const bool shares_pixels = dilations == Dims{1, 1} && taps <= most_taps_for_patches &&
                             strides.count() <= most_strides_for_patches;
  const bool is_large =
      y.count() / epilogue.width() >= int64_t{traits.compute_units} * least_vectors_for_patches;
  const int preferred_side =
      shares_pixels && is_large && std::min(output[0], output[1]) > 1 ? 2 : 1;
  const int preferred_group = traits.usual_group_size();
  std::vector<Variant> variants;
  for (const Patch patch : patches) {
    for (const int group_size : std::set{preferred_group, traits.group_size}) {
      const bool suits = patch.height <= output[0] && patch.width <= output[1] &&
                         (shares_pixels || patch.height * patch.width == 1);
      const auto launches = [=](const Epilogue& end) {
        return Launches{launch_for(patch, group_size, end)};
      };
      const bool is_default = patch.height == preferred_side && patch.width == preferred_side &&
                              group_size == preferred_group;
      if (suits) {
        variants.insert(is_default ? variants.begin() : variants.end(),
                        {format("{}x{} in {}", patch.height, patch.width, group_size), launches});
      }
    }
  }
  const auto feed = [=](int, int group_size) { return launch_for({1, 1}, group_size, epilogue); };
  builder.add(format("depthwise {} {} window {} by {}", source.storage, y.shape(), size, strides),
              epilogue, std::move(variants), Feeder{channels, feed, 0, true});
}

}  // namespace ulna::opencl
