#include <algorithm>

#include "backends/cpu/cost_model.hpp"
#include "backends/cpu/kernels/axis.hpp"
#include "backends/cpu/products/channel_reader.hpp"
#include "backends/cpu/products/gemm_weights.hpp"
#include "base/arithmetic.hpp"
#include "base/elements.hpp"

namespace ulna::cpu {
namespace {

/// Packs integer weights, so that the kernel gives the sum of (x - x_zero) * (w - w_zero).
///
/// As words, both operands simply have their zero points taken off. As bytes they cannot, so the
/// product is multiplied out: x_zero times a column's sum joins its bias here, and w_zero times a
/// row's sum is a term that each run computes, unless the weights are centred already.
class IntegerPacker {
 public:
  IntegerPacker(const LayerSpec& spec, const Target& target)
      : product_(spec.product),
        target_(target),
        input_(spec.natural_input()),
        runs_(product_.geometry),
        depth_(runs_.count * runs_.elements),
        channels_(product_.geometry.output_channels),
        dtype_(product_.weights.type().dtype),
        weights_(product_),
        zeros_(product_.weight_zeros.integers()),
        bias_(product_.bias ? product_.bias.integers() : std::vector<int64_t>(channels_)),
        has_one_zero_(std::equal(zeros_.begin() + 1, zeros_.end(), zeros_.begin())),
        key_(product_.weights_key().add("panels").add(runs_.count)) {}

  GemmWeights pack() {
    GemmWeights packed(choose_dot(), product_.geometry, target_);
    if (!is_exact()) {
      return packed;
    }
    const bool bytes = takes_bytes(packed.dot);
    const auto uncentred = static_cast<int32_t>(byte_offset() - zeros_[0]);
    if (bytes) {
      packed.row_sum_factor = uncentred;
    } else if (has_one_zero_ && is_8_bit(dtype_) && narrowing_pays(packed.layout)) {
      packed.narrowing_offset = uncentred;
    }
    packed.panels = shared_panels(packed);
    std::vector<int32_t> sums(channels_);
    std::memcpy(sums.data(), packed.panel(0, 0) + packed.panels_bytes(), sums_bytes());

    if (packed.dot == Dot::small_bytes) {
      find_joins(packed);
    }

    // Unsigned, since only the final sums are known to fit.
    const uint32_t input_zero =
        operand_format(packed.dot, input_, target_.kernels<GemmKernels>()).zero_point;
    std::vector<int32_t> bias(channels_);
    for (int64_t channel = 0; channel < channels_; ++channel) {
      bias[channel] = static_cast<int32_t>(bias_[channel] - input_zero * sums[channel]);
    }
    packed.bias = packed.by_padded_column(bias.data());
    if (bytes && !product_.input_zero.constant()) {
      packed.column_sums = packed.by_padded_column(sums.data());
    }
    if (product_.multipliers) {
      packed.multipliers = packed.by_padded_column(product_.multipliers.read().as<float>());
    }
    return packed;
  }

 private:
  size_t sums_bytes() const { return channels_ * sizeof(int32_t); }

  /// A lone row widens as it goes, in less time than it would take to read words. But a form that a
  /// saved model has is taken for any shape.
  bool narrowing_pays(const PanelLayout& layout) const {
    const bool has_narrow = target_.has_saved(key_for(Dot::words, true));
    if (has_narrow != target_.has_saved(key_for(Dot::words))) {
      return has_narrow;
    }
    const Geometry& shape = product_.geometry;
    return layout.bytes() >= cost::least_narrowed_bytes ||
           (shape.is_pointwise() && shape.batch * shape.output_pixels() == 1);
  }

  /// The panels, and after them each column's sum, so that a saved model's own weights need not be
  /// read. Like the panels the sums may then be anything, and are only added into results.
  ///
  /// They are an entry of their own in the cache, since the steps of an unrolled recurrent layer
  /// have the same weights, but each its own multipliers.
  std::shared_ptr<const void> shared_panels(const GemmWeights& packed) {
    const size_t size = packed.panels_bytes() + sums_bytes();
    const auto fill = [&](std::byte* panels) {
      std::memcpy(panels + packed.panels_bytes(), pack_panels(packed, panels).data(), sums_bytes());
    };
    const Hash key = key_for(packed.dot, packed.narrowing_offset.has_value());
    return target_.shared_packed(key, product_.weights, size, fill);
  }

  void find_joins(GemmWeights& packed) const {
    const PanelLayout& layout = packed.layout;
    const auto& kernels = target_.kernels<GemmKernels>();
    packed.joins.resize(packed.joins_offset(packed.groups, 0) + 1);
    for (int64_t group = 0; group < packed.groups; ++group) {
      for (int64_t column = 0; column < layout.columns(); column += layout.panel_columns()) {
        kernels.find_joins(packed.panel(group, column), layout.k_groups(),
                           layout.width_at(column) / kernels.lanes,
                           &packed.joins[packed.joins_offset(group, column)]);
      }
    }
  }

  /// What to take off a weight to make it an int8.
  int32_t byte_offset() const { return dtype_ == DataType::uint8 ? 128 : 0; }

  Hash key_for(Dot dot, bool is_narrow = false) const {
    return Hash(key_).add(static_cast<int>(dot)).add(is_narrow ? 1 : 0);
  }

  /// A saved model tells by the form that it has, so that its own weights need not be read.
  bool has_small_weights() {
    if (target_.has_saved(key_for(Dot::small_bytes))) {
      return true;
    }
    if (target_.has_saved(key_for(Dot::words)) || target_.has_saved(key_for(Dot::words, true))) {
      return false;
    }
    return target_.weights.finding(key_, [&] { return are_all_small() ? 1 : 0; }) != 0;
  }

  bool are_all_small() {
    const auto extreme = target_.kernels<AxisKernels>().integer_extreme;
    // A channel at a time, since ordinary weights fail in the first.
    for (int64_t channel = 0; channel < channels_; ++channel) {
      for (const bool largest : {false, true}) {
        std::byte weight{};
        extreme({1, depth_, 1}, largest, weights_[channel], dtype_, &weight);
        if (std::abs(integer_at({dtype_, {}, &weight}, 0) - byte_offset()) > most_small_weight) {
          return false;
        }
      }
    }
    return true;
  }

  /// Bytes correct for the weights' zero point by row, so all channels must share one.
  Dot choose_dot() {
    if (!has_one_zero_ || !is_8_bit(input_.dtype) || !is_8_bit(dtype_)) {
      return Dot::words;
    }
    if (!has_byte_dot(target_.isa)) {
      return target_.isa == Isa::avx2 && has_small_weights() ? Dot::small_bytes : Dot::words;
    }
    // Squares pad each run to eight bytes.
    const bool fills_squares = runs_.elements % 8 == 0 || runs_.elements > 16;
    return target_.isa == Isa::neon_i8mm && fills_squares ? Dot::byte_squares : Dot::bytes;
  }

  static bool centres_into_word(DataType dtype, int64_t zero) {
    return dtype == DataType::int16 ? zero == 0 : zero >= lowest(dtype) && zero <= highest(dtype);
  }

  /// Whether the centred operands fit words, and every sum fits int32.
  bool is_exact() {
    const bool zero_known = static_cast<bool>(product_.input_zero.constant());
    if (!centres_into_word(input_.dtype, zero_known ? input_.zero_point : 1)) {
      return false;
    }
    const int64_t largest_input = is_8_bit(input_.dtype) ? 255 : 32768;
    const int64_t largest_weight = is_8_bit(dtype_) ? 255 : 32768;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      if (!centres_into_word(dtype_, zeros_[channel]) || bias_[channel] > INT32_MAX ||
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

  int64_t magnitude_of(int64_t channel) {
    int64_t sum = 0;
    const TensorView weights(dtype_, {depth_}, weights_[channel]);
    for (int64_t i = 0; i < depth_; ++i) {
      sum += std::abs(integer_at(weights, i) - zeros_[channel]);
    }
    return sum;
  }

  /// Returns the sums of the centred columns, which only bytes need.
  std::vector<int32_t> pack_panels(const GemmWeights& packed, std::byte* panels) {
    const auto& kernels = target_.kernels<OperandKernels>();
    const bool bytes = takes_bytes(packed.dot);
    const auto recode = kernels.recode(dtype_, bytes ? DataType::int8 : DataType::int16);
    const int64_t run_bytes = runs_.elements * static_cast<int64_t>(size_of(dtype_));
    std::vector<int32_t> sums(channels_, static_cast<int32_t>(depth_ * packed.row_sum_factor));
    const auto write_run = [&](int64_t channel, int64_t run, std::byte* target) {
      recode(weights_[channel] + run * run_bytes, target, runs_.elements,
             bytes ? byte_offset() : static_cast<int32_t>(zeros_[channel]));
      if (bytes) {
        sums[channel] += kernels.sum_bytes(reinterpret_cast<int8_t*>(target), runs_.elements);
      }
    };
    packed.pack_runs(runs_.count, target_, panels, write_run);
    return sums;
  }

  const Product& product_;
  const Target& target_;
  ElementFormat input_;
  WindowRuns runs_;
  int64_t depth_;
  int64_t channels_;
  DataType dtype_;
  ChannelReader weights_;
  std::vector<int64_t> zeros_;
  std::vector<int64_t> bias_;
  bool has_one_zero_;
  Hash key_;
};

}  // namespace

GemmWeights pack_integer_weights(const LayerSpec& spec, const Target& target) {
  return IntegerPacker(spec, target).pack();
}

}  // namespace ulna::cpu
