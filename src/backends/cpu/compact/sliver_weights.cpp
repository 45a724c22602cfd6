// Packing compact weights. A file has the levels of each column in a row, so that is a transpose of
// 32-bit words, and then a few shifts within each word. No element is touched on its own.

#include "backends/cpu/compact/sliver_weights.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/panels.hpp"
#include "base/arithmetic.hpp"
#include "ops/movement.hpp"

namespace ulna::cpu {
namespace {

using Storage = CompactWeights::Storage;

Field field_of(const CompactWeights& weights) {
  if (weights.storage != Storage::levels) {
    return weights.storage == Storage::float16 ? Field::float16 : Field::bfloat16;
  }
  if (weights.table) {
    return Field::table_indices;
  }
  if (weights.bits == 2) {
    return Field::two_bits;
  }
  return weights.bits == 4 ? Field::four_bits : Field::eight_bits;
}

bool has_one_block(const CompactWeights& weights) {
  return weights.blocks.block >= weights.blocks.depth;
}

/// Without any data yet.
Slivers sliver_layout(const CompactWeights& weights, int lanes) {
  const bool has_whole_groups =
      has_one_block(weights) || weights.blocks.block % RoundedGroup::size == 0;
  const int64_t depth =
      round_up(weights.blocks.depth, has_whole_groups ? RoundedGroup::size : compact_granule);
  const int64_t block = has_one_block(weights) ? depth : weights.blocks.block;
  const Field field = field_of(weights);
  return {field, depth, block, ceil_div(depth, block), depth * bits_of(field) / 8 * lanes};
}

/// The scales or the zero points, on their way into slivers.
class ParameterPacker {
 public:
  /// `shift` is added to each. `shared` stands in if there are none.
  ParameterPacker(const Constant& values, float shared, float shift, const Target& target)
      : kernels_(target.kernels<CompactKernels>()),
        operands_(target.kernels<OperandKernels>()),
        packed_{.shared = shared + shift} {
    if (!values) {
      return;
    }
    Graph graph;
    values_ = (cast(graph.add_constant(values), DataType::float32) + shift).constant().read();
    const std::span<const float> all(values_.as<float>(), values_.shape.count());
    if (std::ranges::all_of(all, [&](float value) { return value == all[0]; })) {
      packed_.shared = all[0];
      values_ = {};
    } else {
      packed_.format = kernels_.exact_format(all.data(), std::ssize(all));
    }
  }

  /// Of this many vectors.
  int64_t bytes(int64_t vectors) const {
    const int64_t each = packed_.format == FloatFormat::float32 ? float_bytes : float_bytes / 2;
    return values_.data != nullptr ? vectors * kernels_.lanes * each : 0;
  }

  void pack(int64_t columns, int64_t blocks, std::byte* target) const {
    const int64_t lanes = kernels_.lanes;
    std::vector<float> sliver(blocks * lanes);
    for (int64_t first = 0; values_.data != nullptr && first < columns; first += lanes) {
      operands_.pack_panel(values_.as<std::byte>() + first * blocks * float_bytes, float_bytes,
                           blocks * float_bytes, blocks, std::min(lanes, columns - first),
                           reinterpret_cast<std::byte*>(sliver.data()));
      kernels_.store_as(sliver.data(), blocks * lanes, packed_.format,
                        target + bytes(first / lanes * blocks));
    }
  }

  BlockParameters at(const std::byte* data) const {
    return {values_.data != nullptr ? data : nullptr, packed_.format, packed_.shared};
  }

 private:
  const CompactKernels& kernels_;
  const OperandKernels& operands_;
  BlockParameters packed_;
  ConstantData values_;
};

/// Puts levels that have a byte each back into `bits` bits.
void squeeze_levels(const std::byte* bytes, int64_t count, int bits, std::byte* target) {
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  for (int64_t k = 0, bit = 0; k < count; ++k, bit += bits) {
    target[bit >> 3] |= (bytes[k] & mask) << (bit & 7);
  }
}

void pack_words(const CompactWeights& weights, const Slivers& layout, const Target& target,
                std::byte* words) {
  const auto& kernels = target.kernels<CompactKernels>();
  const int64_t lanes = kernels.lanes;
  const int64_t depth = weights.blocks.depth;
  // Rows of whole bytes can be taken from before they were unpacked.
  const bool has_packed_rows = weights.elements.unpacked_bits() != 0 && weights.blocks.bits == 8 &&
                               depth * weights.bits % 8 == 0 &&
                               weights.elements.type().shape.count() == weights.rows * depth;
  const bool needs_squeezing = weights.bits < weights.blocks.bits && !has_packed_rows;
  const SharedBytes source =
      (has_packed_rows ? weights.elements.operands()[0] : weights.elements).bytes();
  const int64_t stride = static_cast<int64_t>(source.size) / weights.rows;
  const int64_t row_bytes = layout.sliver_bytes / lanes;
  const auto flip = static_cast<uint32_t>(UINT32_MAX / ((1U << weights.bits) - 1)) *
                    static_cast<uint32_t>(weights.level_offset());

  std::vector<std::byte> padded(needs_squeezing || stride < row_bytes ? layout.sliver_bytes : 0);
  for (int64_t first = 0; first < weights.rows; first += lanes, words += layout.sliver_bytes) {
    const int64_t count = std::min(lanes, weights.rows - first);
    const std::byte* rows = source.begin() + first * stride;
    std::ranges::fill(padded, std::byte{0});
    for (int64_t row = 0; row < count && !padded.empty(); ++row) {
      if (needs_squeezing) {
        squeeze_levels(rows + row * stride, depth, weights.bits, &padded[row * row_bytes]);
      } else {
        std::memcpy(&padded[row * row_bytes], rows + row * stride, stride);
      }
    }
    target.kernels<OperandKernels>().pack_panel(padded.empty() ? rows : padded.data(),
                                                k_group_bytes, padded.empty() ? stride : row_bytes,
                                                row_bytes / k_group_bytes, count, words);
    kernels.arrange(words, row_bytes / k_group_bytes, layout.field, flip,
                    weights.blocks.high_first);
  }
}

void pack_narrowed_floats(const CompactWeights& weights, const Slivers& layout,
                          const Target& target, std::byte* words) {
  const auto& kernels = target.kernels<CompactKernels>();
  const int64_t lanes = kernels.lanes;
  const int64_t k_stride = (weights.is_transposed ? weights.rows : 1) * float_bytes;
  const int64_t column_stride = (weights.is_transposed ? 1 : weights.blocks.depth) * float_bytes;
  const FloatFormat format =
      layout.field == Field::float16 ? FloatFormat::float16 : FloatFormat::bfloat16;
  const SharedBytes source = weights.elements.bytes();
  // A few lines of the source at a time, each from its start to its end.
  const int64_t band = weights.is_transposed ? compact_granule : layout.depth;
  std::vector<float> part(band * lanes);
  for (int64_t k = 0; k < layout.depth; k += band) {
    const int64_t count = std::clamp<int64_t>(weights.blocks.depth - k, 0, band);
    std::ranges::fill(part, 0);
    for (int64_t first = 0; first < weights.rows; first += lanes) {
      if (count > 0) {
        target.kernels<OperandKernels>().pack_panel(
            source.begin() + k * k_stride + first * column_stride, k_stride, column_stride, count,
            std::min(lanes, weights.rows - first), reinterpret_cast<std::byte*>(part.data()));
      }
      kernels.store_as(part.data(), std::ssize(part), format,
                       words + (first * layout.depth + k * lanes) * int64_t{sizeof(uint16_t)});
    }
  }
}

SliverWeights pack_slivers(const CompactWeights& weights, Hash key, const Target& target) {
  const int lanes = target.kernels<CompactKernels>().lanes;
  Slivers slivers = sliver_layout(weights, lanes);
  const ParameterPacker scales(weights.scales, 1, 0, target);
  const ParameterPacker zero_points(weights.zero_points,
                                    static_cast<float>(weights.blocks.zero_point),
                                    static_cast<float>(weights.level_offset()), target);
  const int64_t count = ceil_div(weights.rows, lanes);
  const int64_t scales_offset = count * slivers.sliver_bytes;
  const int64_t zeros_offset = scales_offset + scales.bytes(count * slivers.blocks);
  const auto bytes = static_cast<size_t>(zeros_offset + zero_points.bytes(count * slivers.blocks));
  const std::shared_ptr<const void> memory = target.packed(key, bytes, [&](std::byte* place) {
    const bool is_wide = weights.elements.type().dtype == DataType::float32;
    (is_wide ? pack_narrowed_floats : pack_words)(weights, slivers, target, place);
    scales.pack(weights.rows, slivers.blocks, place + scales_offset);
    zero_points.pack(weights.rows, slivers.blocks, place + zeros_offset);
  });

  slivers.words = static_cast<const std::byte*>(memory.get());
  slivers.scales = scales.at(slivers.words + scales_offset);
  slivers.zero_points = zero_points.at(slivers.words + zeros_offset);
  if (weights.table) {
    std::memcpy(slivers.table, weights.table.bytes().begin(), sizeof slivers.table);
  }
  for (const Constant* part : {&weights.scales, &weights.zero_points}) {
    if (*part) {
      part->release_source();
    }
  }
  return {slivers, memory, bytes};
}

Hash sliver_key(const CompactWeights& weights) { return weights.key().add("slivers"); }

/// Each block adds a term to one float.
constexpr int64_t most_compact_depth = most_float_products * compact_granule;

}  // namespace

std::optional<CompactWeights> worthwhile_compact_form(const Constant& matrix, bool transposed,
                                                      const Target& target) {
  const int64_t count = matrix.type().shape.count();
  std::optional<CompactWeights> weights =
      count >= cost::least_compact_weights ? compact_form(matrix, transposed) : std::nullopt;
  if (!weights) {
    return std::nullopt;
  }
  const bool pays =
      weights->storage == Storage::levels
          ? weights->blocks.allows_rounded_input || count >= cost::least_widened_weights
          : target.precision == Precision::fp32 && count >= cost::least_widened_weights;
  const bool fits = weights->blocks.depth <= most_compact_depth &&
                    (has_one_block(*weights) || weights->blocks.block % compact_granule == 0);
  return pays && fits ? weights : std::nullopt;
}

std::optional<CompactWeights> lossless_compact_form(const Constant& matrix, bool transposed,
                                                    const Target& target) {
  const TensorType& type = matrix.type();
  if (type.dtype != DataType::float32 || type.shape.rank() != 2 ||
      target.precision != Precision::fp32 || type.shape.count() < cost::least_widened_weights) {
    return std::nullopt;
  }
  // Any other recipe would have to be evaluated once more, only to be looked at.
  if (const Op* last = matrix.op()) {
    const auto* copy = last->as<op::StridedCopy>();
    const Constant& source = matrix.operands()[0];
    const bool turns =
        copy != nullptr && copy->is_transpose(source.type().shape) && copy->axes[0] == 1;
    return turns ? lossless_compact_form(source, !transposed, target) : std::nullopt;
  }
  const int64_t depth = type.shape[transposed ? 0 : 1];
  if (depth > most_compact_depth) {
    return std::nullopt;
  }
  const auto form = [&](FloatFormat format) {
    return CompactWeights{
        .storage = format == FloatFormat::float16 ? Storage::float16 : Storage::bfloat16,
        .rows = type.shape[transposed ? 1 : 0],
        .blocks = {.depth = depth, .block = depth},
        .elements = matrix,
        .is_transposed = transposed};
  };
  const auto find_format = [&] {
    for (const FloatFormat format : {FloatFormat::bfloat16, FloatFormat::float16}) {
      if (target.has_saved(sliver_key(form(format)))) {
        return static_cast<int>(format);
      }
    }
    const SharedBytes bytes = matrix.bytes();
    return static_cast<int>(target.kernels<CompactKernels>().exact_format(
        reinterpret_cast<const float*>(bytes.begin()), type.shape.count()));
  };
  const auto format = static_cast<FloatFormat>(
      target.weights.finding(Hash(matrix.key()).add("format"), find_format));
  return format != FloatFormat::float32 ? std::optional(form(format)) : std::nullopt;
}

std::shared_ptr<const SliverWeights> sliver_weights(const CompactWeights& weights,
                                                    const Target& target) {
  const Hash key = sliver_key(weights);
  return target.weights.get<SliverWeights>(key, weights.elements,
                                           [&] { return pack_slivers(weights, key, target); });
}

}  // namespace ulna::cpu
