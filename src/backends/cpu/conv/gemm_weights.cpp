#include "backends/cpu/conv/gemm_weights.hpp"

#include <cstring>

#include "core/arithmetic.hpp"
#include "core/elements.hpp"
#include "core/strided_copy.hpp"

namespace ulna::cpu {
namespace {

/// Spreads one value for each output channel over the padded columns of each group.
template <class T>
std::vector<T> by_padded_column(const T* values, const GemmWeights& packed) {
  const PanelLayout& layout = packed.layout;
  std::vector<T> padded(packed.groups * layout.padded_columns());
  for (int64_t group = 0; values != nullptr && group < packed.groups; ++group) {
    std::memcpy(&padded[group * layout.padded_columns()], values + group * layout.columns(),
                layout.columns() * sizeof(T));
  }
  return padded;
}

GemmWeights pack_floats(const Product& product, const Target& target) {
  const WindowRuns runs(product.geometry);
  const int64_t groups = product.geometry.groups;
  const int64_t depth = runs.count * runs.elements;
  const int64_t columns = product.geometry.output_channels / groups;
  GemmWeights packed{.dot = Dot::floats, .layout = {depth, columns, target.isa}, .groups = groups};
  packed.panels = allocate(groups * packed.layout.bytes());

  const ConstantData weights = product.weights.read();
  const int64_t step_stride = (product.depth_major ? columns : 1) * step_bytes;
  const int64_t column_stride = (product.depth_major ? 1 : depth) * step_bytes;
  for (int64_t group = 0; group < groups; ++group) {
    packed.layout.pack(weights.as<std::byte>() + group * columns * depth * step_bytes, step_stride,
                       column_stride, {0, columns}, const_cast<std::byte*>(packed.group(group)));
  }
  const ConstantData bias = product.bias ? product.bias.read() : ConstantData();
  packed.bias = by_padded_column(bias.as<int32_t>(), packed);
  return packed;
}

class IntegerPacker {
 public:
  IntegerPacker(const LayerSpec& spec, const Target& target)
      : product_(spec.product),
        target_(target),
        input_(spec.natural_input()),
        runs_(product_.geometry),
        depth_(runs_.count * runs_.elements),
        channels_(product_.geometry.output_channels),
        weights_(product_.weights.read()),
        zeros_(product_.weight_zeros.integers()),
        bias_(product_.bias ? product_.bias.integers() : std::vector<int64_t>(channels_)) {
    if (product_.depth_major) {
      transposed_ = Tensor(weights_.dtype, {channels_, depth_});
      StridedCopier({channels_, depth_}, size_of(weights_.dtype), {1, channels_}, {depth_, 1})(
          weights_.data, transposed_.data());
      weights_.data = transposed_.data();
    }
  }

  GemmWeights pack() const {
    const Dot dot = choose_dot();
    const int64_t groups = product_.geometry.groups;
    const int64_t element_bytes = dot == Dot::bytes ? 1 : 2;
    const int64_t run_steps = ceil_div(runs_.elements * element_bytes, step_bytes);
    GemmWeights packed{.dot = dot,
                       .layout = {runs_.count * run_steps, channels_ / groups, target_.isa},
                       .groups = groups};
    if (!is_exact()) {
      return packed;
    }
    packed.panels = allocate(groups * packed.layout.bytes());
    packed.row_sum_factor = dot == Dot::bytes ? static_cast<int32_t>(byte_offset() - zeros_[0]) : 0;
    const std::vector<int32_t> sums = pack_panels(packed, run_steps * step_bytes);

    // Unsigned, since only the final sums are known to fit.
    const uint32_t input_zero =
        operand_encoding(dot, input_, target_.kernels<GemmKernels>()).zero_point;
    std::vector<int32_t> bias(channels_);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      bias[channel] = static_cast<int32_t>(bias_[channel] - input_zero * sums[channel]);
    }
    packed.bias = by_padded_column(bias.data(), packed);
    if (dot == Dot::bytes && !product_.input_zero.constant()) {
      packed.column_sums = by_padded_column(sums.data(), packed);
    }
    if (product_.multipliers) {
      packed.multipliers = by_padded_column(product_.multipliers.read().as<float>(), packed);
    }
    return packed;
  }

 private:
  /// What to take off a weight to make it an int8.
  int32_t byte_offset() const { return weights_.dtype == DataType::uint8 ? 128 : 0; }

  /// Bytes correct for the weights' zero point by row, so all channels must share one.
  Dot choose_dot() const {
    const bool one_zero = std::equal(zeros_.begin() + 1, zeros_.end(), zeros_.begin());
    const bool all_bytes = is_8_bit(input_.dtype) && is_8_bit(weights_.dtype);
    return has_byte_dot(target_.isa) && all_bytes && one_zero ? Dot::bytes : Dot::words;
  }

  static bool centres_into_word(DataType dtype, int64_t zero) {
    return dtype == DataType::int16 ? zero == 0 : zero >= lowest(dtype) && zero <= highest(dtype);
  }

  /// Whether the centred operands fit words, and every sum fits int32.
  bool is_exact() const {
    const bool zero_known = static_cast<bool>(product_.input_zero.constant());
    if (!centres_into_word(input_.dtype, zero_known ? input_.zero_point : 1)) {
      return false;
    }
    const int64_t largest_input = is_8_bit(input_.dtype) ? 255 : 32768;
    const int64_t largest_weight = is_8_bit(weights_.dtype) ? 255 : 32768;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      if (!centres_into_word(weights_.dtype, zeros_[channel]) || bias_[channel] > INT32_MAX ||
          bias_[channel] < -INT32_MAX) {
        return false;
      }
      const int64_t room = (INT32_MAX - std::abs(bias_[channel])) / largest_input;
      if (depth_ * largest_weight > room && magnitude_of(channel) > room) {
        return false;
      }
    }
    return true;
  }

  int64_t magnitude_of(int64_t channel) const {
    int64_t sum = 0;
    for (int64_t i = 0; i < depth_; ++i) {
      sum += std::abs(integer_at(weights_, channel * depth_ + i) - zeros_[channel]);
    }
    return sum;
  }

  /// Recodes a panel's columns into whole steps, then packs those. Returns the sums of the centred
  /// columns, which only bytes need.
  std::vector<int32_t> pack_panels(GemmWeights& packed, int64_t run_bytes) const {
    const auto& kernels = target_.kernels<OperandKernels>();
    const bool bytes = packed.dot == Dot::bytes;
    const auto recode = kernels.recode(weights_.dtype, bytes ? DataType::int8 : DataType::int16);
    const PanelLayout& layout = packed.layout;
    const int64_t column_bytes = runs_.count * run_bytes;
    const int64_t source_run_bytes = runs_.elements * static_cast<int64_t>(size_of(weights_.dtype));
    std::vector<std::byte> recoded(layout.panel_columns() * column_bytes);
    std::vector<int32_t> sums(channels_);

    const auto* source = weights_.as<std::byte>();
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const int64_t column = channel % layout.columns();
      const int64_t in_panel = column % layout.panel_columns();
      std::byte* target = &recoded[in_panel * column_bytes];
      const auto offset = bytes ? byte_offset() : static_cast<int32_t>(zeros_[channel]);
      for (int64_t run = 0; run < runs_.count; ++run, source += source_run_bytes) {
        recode(source, target + run * run_bytes, runs_.elements, offset);
      }
      if (bytes) {
        const int64_t stored = kernels.sum_bytes(reinterpret_cast<int8_t*>(target), column_bytes);
        sums[channel] = static_cast<int32_t>(stored + depth_ * packed.row_sum_factor);
      }
      if (in_panel == layout.panel_columns() - 1 || column == layout.columns() - 1) {
        layout.pack(recoded.data(), step_bytes, column_bytes, {column - in_panel, column + 1},
                    const_cast<std::byte*>(packed.group(channel / layout.columns())));
      }
    }
    return sums;
  }

  const Product& product_;
  const Target& target_;
  Encoding input_;
  WindowRuns runs_;
  int64_t depth_;
  int64_t channels_;
  /// [channel][depth]
  ConstantData weights_;
  Tensor transposed_;
  std::vector<int64_t> zeros_;
  std::vector<int64_t> bias_;
};

}  // namespace

WindowRuns::WindowRuns(const Geometry& geometry) {
  // A line of one pixel makes the rows of the window adjacent too, but that would tie the packing
  // to the input's size.
  taps_per_run = geometry.groups == 1 && geometry.x.dilation == 1 ? geometry.x.window : 1;
  count = geometry.taps() / taps_per_run;
  elements = taps_per_run * geometry.input_channels / geometry.groups;
}

size_t GemmWeights::byte_size() const {
  return groups * layout.bytes() + (bias.size() + multipliers.size() + column_sums.size()) * 4;
}

std::shared_ptr<const GemmWeights> gemm_weights(const LayerSpec& spec, const Target& target) {
  const Product& product = spec.product;
  Hash key = product.key().add("gemm");
  if (product.is_integer()) {
    key.add(WindowRuns(product.geometry).count);
  }
  return target.weights.get<GemmWeights>(key, [&] {
    GemmWeights packed =
        product.is_integer() ? IntegerPacker(spec, target).pack() : pack_floats(product, target);
    product.weights.drop_pages();
    return packed;
  });
}

Encoding operand_encoding(Dot dot, const Encoding& natural, const GemmKernels& kernels) {
  if (dot != Dot::bytes) {
    return {dot == Dot::words ? DataType::int16 : DataType::float32};
  }
  const DataType dtype = kernels.signed_bytes ? DataType::int8 : DataType::uint8;
  return {dtype, static_cast<int32_t>(natural.zero_point + lowest(dtype) - lowest(natural.dtype))};
}

}  // namespace ulna::cpu
