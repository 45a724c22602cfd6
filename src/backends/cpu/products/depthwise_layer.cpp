#include <algorithm>
#include <bit>

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/products/depthwise_strips.hpp"
#include "base/arithmetic.hpp"

namespace ulna::cpu {
namespace {

/// A float holds integers up to 2^24 exactly, and a product of centred bytes is under 2^16.
constexpr int64_t exact_limit = int64_t{1} << 24;
constexpr int64_t most_integer_taps = 256;

/// The arrays by channel are padded to whole vectors.
struct DepthwiseWeights {
  /// These two are float32, or int32 for words.
  Tensor taps;
  Tensor bias;
  std::vector<float> late_bias{};
  std::vector<float> multipliers{};

  size_t byte_size() const {
    return taps.byte_size() + bias.byte_size() +
           (late_bias.size() + multipliers.size()) * sizeof(float);
  }
};

/// A bias too large to start an exact sum with is split: its nearest float is added last, which
/// rounds once, as converting the integer sum would.
void split_integer_bias(std::vector<double>& bias, int64_t taps, DepthwiseWeights& packed) {
  const auto room = static_cast<double>(exact_limit - taps * largest_byte_product);
  for (size_t channel = 0; channel < bias.size(); ++channel) {
    if (std::abs(bias[channel]) > room) {
      packed.late_bias.resize(bias.size());
      packed.late_bias[channel] = static_cast<float>(bias[channel]);
      bias[channel] -= packed.late_bias[channel];
    }
  }
}

template <class T>
DepthwiseWeights pack(const Product& product, int lanes) {
  constexpr bool in_floats = std::is_same_v<T, float>;
  constexpr DataType dtype = in_floats ? DataType::float32 : DataType::int32;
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
  std::vector<double> bias = by_channel(product.bias);

  DepthwiseWeights packed{Tensor(dtype, {padded, taps}), Tensor(dtype, {padded})};
  auto* next = static_cast<T*>(packed.taps.data());
  for (int64_t first = 0; first < padded; first += lanes) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t position = tap / (width * group) * width + tap % width;
      const int64_t j = tap / width % group;
      for (int64_t channel = first; channel < first + lanes; ++channel) {
        const int64_t partner = (channel ^ j) & (group - 1);
        const double weight =
            channel < channels ? weights[channel * taps + position * group + partner] : 0;
        *next++ = static_cast<T>(weight - zeros[channel]);
      }
    }
  }
  if (product.multipliers) {
    const std::vector<double> multipliers = by_channel(product.multipliers);
    packed.multipliers.assign(multipliers.begin(), multipliers.end());
  }
  if (product.is_integer() && in_floats) {
    split_integer_bias(bias, taps, packed);
  }
  std::ranges::transform(bias, static_cast<T*>(packed.bias.data()),
                         [](double value) { return static_cast<T>(value); });
  return packed;
}

bool is_exact_in_floats(const LayerSpec& spec) {
  const Product& product = spec.product;
  return has_byte_operands(spec) && product.geometry.depth() <= most_integer_taps &&
         (!product.bias || product.bias.type().dtype == DataType::int32);
}

/// Whether the centred inputs fit words, and every sum fits int32.
bool is_exact_in_words(const LayerSpec& spec) {
  const Product& product = spec.product;
  const ElementFormat input = spec.natural_input();
  const bool is_word = input == ElementFormat{DataType::int16} && product.input_zero.constant();
  if (!(is_word || is_byte_zero(input.dtype, input.zero_point)) || !has_byte_weights(product)) {
    return false;
  }
  const double largest_term = is_word ? 32768.0 * 255 : largest_byte_product;
  const double room = INT32_MAX - static_cast<double>(product.geometry.depth()) * largest_term;
  const std::vector<double> bias = product.bias ? product.bias.reals() : std::vector<double>{0};
  return std::ranges::all_of(bias, [&](double value) { return std::abs(value) <= room; });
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

class DepthwiseLayer final : public DepthwiseStrips {
 public:
  DepthwiseLayer(const LayerSpec& spec, bool in_words, const DepthwiseKernels& kernels,
                 const Target& target)
      : DepthwiseStrips(spec, in_words ? DataType::int16 : DataType::float32, kernels.lanes,
                        target),
        weights_(target.weights.get<DepthwiseWeights>(
            spec.product.key().add("depthwise"), spec.product.weights,
            [&] { return (in_words ? pack<int32_t> : pack<float>)(spec.product, kernels.lanes); })),
        convolve_(in_words ? kernels.convolve_words : kernels.convolve),
        zero_slot_(spec.input_zero_slot) {
    facts_.weight_bytes = static_cast<int64_t>(weights_->byte_size());
  }

  void compute(const Strip& strip) const override {
    const int64_t first = strip.output.columns.begin;
    const auto from_first = [first](const std::vector<float>& values) {
      return values.empty() ? nullptr : &values[first];
    };
    DepthwiseArgs args = args_for(strip);
    args.weights = from_element(weights_->taps, first * facts_.geometry.depth());
    args.late_bias = from_first(weights_->late_bias);
    args.input_zero = zero_slot_ < 0 ? 0 : *strip.call.input<int32_t>(zero_slot_);
    args.epilogue.bias = from_element(weights_->bias, first);
    args.epilogue.multipliers = from_first(weights_->multipliers);
    convolve_(args);
    output_.epilogue().apply(strip.output, strip.call);
  }

 private:
  static const void* from_element(const Tensor& tensor, int64_t index) {
    static_assert(sizeof(float) == sizeof(int32_t));
    return static_cast<const int32_t*>(tensor.data()) + index;
  }

  std::shared_ptr<const DepthwiseWeights> weights_;
  void (*convolve_)(const DepthwiseArgs&);
  int zero_slot_;
};

}  // namespace

LayerPtr make_depthwise_layer(const LayerSpec& spec, const Target& target) {
  const Product& product = spec.product;
  const bool suits = product.geometry.is_depthwise() || has_narrow_groups(product, target);
  if (!suits) {
    return nullptr;
  }
  const bool in_words = product.is_integer() && !is_exact_in_floats(spec);
  if (in_words && !(product.geometry.is_depthwise() && is_exact_in_words(spec))) {
    return nullptr;
  }
  return std::make_unique<DepthwiseLayer>(spec, in_words, target.kernels<DepthwiseKernels>(),
                                          target);
}

}  // namespace ulna::cpu
