#include <bit>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/depthwise.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/products/layer.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// A float holds integers up to 2^24 exactly, and a product of centred bytes is under 2^16.
constexpr int64_t exact_limit = int64_t{1} << 24;
constexpr int64_t largest_product = 255 * 255;
constexpr int64_t most_integer_taps = 256;

/// The arrays by channel are padded to whole vectors.
struct DepthwiseWeights {
  Tensor taps;
  std::vector<float> bias;
  std::vector<float> late_bias{};
  std::vector<float> multipliers{};

  size_t byte_size() const {
    return taps.byte_size() + (bias.size() + late_bias.size() + multipliers.size()) * sizeof(float);
  }
};

/// A bias too large to start an exact sum with is split: its nearest float is added last, which
/// rounds once, as converting the integer sum would.
void split_integer_bias(const std::vector<double>& bias, int64_t taps, DepthwiseWeights& packed) {
  const auto room = static_cast<double>(exact_limit - taps * largest_product);
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    if (std::abs(bias[channel]) > room) {
      packed.late_bias.resize(packed.bias.size());
      packed.late_bias[channel] = static_cast<float>(bias[channel]);
      packed.bias[channel] = static_cast<float>(bias[channel] - packed.late_bias[channel]);
    }
  }
}

DepthwiseWeights pack(const Product& product, int lanes) {
  const int64_t channels = product.geometry.output_channels;
  const int64_t padded = round_up(channels, lanes);
  const int64_t group = product.geometry.group_size();
  const int64_t width = product.geometry.x.window;
  const int64_t taps = product.geometry.depth();
  const auto by_channel = [&](const Constant& constant) {
    std::vector<double> values = constant ? constant.reals() : std::vector<double>();
    values.resize(padded);
    return values;
  };
  const std::vector<double> weights = product.weights.reals();
  const std::vector<double> zeros = by_channel(product.weight_zeros);
  const std::vector<double> bias = by_channel(product.bias);

  DepthwiseWeights packed{Tensor(DataType::float32, {padded, taps}), {bias.begin(), bias.end()}};
  auto* next = static_cast<float*>(packed.taps.data());
  for (int64_t first = 0; first < padded; first += lanes) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t position = tap / (width * group) * width + tap % width;
      const int64_t j = tap / width % group;
      for (int64_t channel = first; channel < first + lanes; ++channel) {
        const int64_t partner = (channel ^ j) & (group - 1);
        const double weight =
            channel < channels ? weights[channel * taps + position * group + partner] : 0;
        *next++ = static_cast<float>(weight - zeros[channel]);
      }
    }
  }
  if (product.is_integer()) {
    const std::vector<double> multipliers = by_channel(product.multipliers);
    packed.multipliers.assign(multipliers.begin(), multipliers.end());
    split_integer_bias(bias, taps, packed);
  }
  return packed;
}

bool is_exact_in_floats(const LayerSpec& spec) {
  const Product& product = spec.product;
  const auto within = [](DataType dtype, int64_t zero) {
    return is_8_bit(dtype) && zero >= lowest(dtype) && zero <= highest(dtype);
  };
  if (!product.multipliers || !product.input_zero.constant() ||
      product.geometry.depth() > most_integer_taps ||
      (product.bias && product.bias.type().dtype != DataType::int32)) {
    return false;
  }
  const std::vector<int64_t> zeros = product.weight_zeros.integers();
  const auto [low, high] = std::minmax_element(zeros.begin(), zeros.end());
  return within(product.input.dtype(), spec.natural_input().zero_point) &&
         within(product.weights.type().dtype, *low) && within(product.weights.type().dtype, *high);
}

bool has_narrow_groups(const Product& product, const Target& target) {
  const Geometry& shape = product.geometry;
  // A byte dot does four times the work of a float multiply, in whatever lanes it fills.
  const int lanes = target.kernels<DepthwiseKernels>().lanes;
  const int widest = lanes / (product.is_integer() && has_byte_dot(target.isa) ? 4 : 2);
  return shape.groups > 1 && shape.input_channels == shape.output_channels &&
         std::has_single_bit(static_cast<uint64_t>(shape.group_size())) &&
         shape.group_size() <= widest && shape.x.window == 3 && shape.x.stride <= 2 &&
         shape.x.dilation == 1 && shape.depth() <= most_float_products;
}

/// Hands the kernel a pointer to each input line, so that it can read from a ring, and skips
/// padding with no staged copy.
class DepthwiseLayer final : public StripLayer {
 public:
  DepthwiseLayer(const LayerSpec& spec, const Target& target)
      : kernels_(target.kernels<DepthwiseKernels>()),
        weights_(target.weights.get<DepthwiseWeights>(
            spec.product.key().add("depthwise"), spec.product.weights,
            [&] { return pack(spec.product, kernels_.lanes); })),
        output_(spec) {
    const Geometry& shape = spec.product.geometry;
    const int64_t vectors = shape.output_pixels() * ceil_div(shape.output_channels, kernels_.lanes);
    const int64_t line_bytes = shape.x.input * shape.input_channels * int64_t{sizeof(float)};
    const double cycles_per_vector =
        static_cast<double>(shape.depth()) * cost::cycles_per_depthwise_tap +
        cost::cycles_per_result;
    facts_ = {.geometry = shape,
              .input = {},
              .output = output_.format(),
              .channelwise = true,
              .channel_granule = kernels_.lanes,
              .best_lines = std::max(cost::least_depthwise_lines,
                                     cost::strip_data.of(target.cache_bytes) / line_bytes),
              .weight_bytes = static_cast<int64_t>(weights_->byte_size()),
              .cycles = static_cast<double>(vectors) * cycles_per_vector};
  }

  int64_t scratch_bytes(int64_t lines) const override {
    return checked_multiply(facts_.geometry.y.reach({0, lines}).size(), sizeof(float*));
  }

  void compute(const Strip& strip) const override {
    const WindowAxis& y = facts_.geometry.y;
    const WindowAxis& x = facts_.geometry.x;
    const Range reach = y.reach(strip.lines);
    auto* lines = reinterpret_cast<const float**>(strip.scratch);
    for (int64_t line = reach.begin; line < reach.end; ++line) {
      const bool real = line >= 0 && line < y.input;
      lines[line - reach.begin] =
          real ? reinterpret_cast<const float*>(strip.input[line]) : nullptr;
    }
    const int64_t first = strip.output.columns.begin;
    const auto from_first = [first](const std::vector<float>& values) {
      return values.empty() ? nullptr : &values[first];
    };
    DepthwiseArgs args{.input_lines = lines,
                       .input_width = x.input,
                       .pixel_stride = strip.input.pixel_stride / int64_t{sizeof(float)},
                       .channels = strip.output.columns.size(),
                       .output_lines = strip.lines.size(),
                       .output_width = x.output,
                       .window_height = y.window,
                       .window_width = x.window,
                       .stride_y = y.stride,
                       .stride_x = x.stride,
                       .dilation_y = y.dilation,
                       .dilation_x = x.dilation,
                       .pad_left = x.pad,
                       .group_size = facts_.geometry.group_size(),
                       .weights = static_cast<const float*>(weights_->taps.data()) +
                                  first * facts_.geometry.depth(),
                       .late_bias = from_first(weights_->late_bias),
                       .epilogue = output_.tile_epilogue(strip.output, strip.call)};
    args.epilogue.bias = from_first(weights_->bias);
    args.epilogue.multipliers = from_first(weights_->multipliers);
    kernels_.convolve(args);
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  const DepthwiseKernels& kernels_;
  std::shared_ptr<const DepthwiseWeights> weights_;
  LayerOutput output_;
};

}  // namespace

LayerPtr make_depthwise_layer(const LayerSpec& spec, const Target& target) {
  const Product& product = spec.product;
  const bool suits = product.geometry.is_depthwise() || has_narrow_groups(product, target);
  if (!suits || (product.is_integer() && !is_exact_in_floats(spec))) {
    return nullptr;
  }
  return std::make_unique<DepthwiseLayer>(spec, target);
}

}  // namespace ulna::cpu
