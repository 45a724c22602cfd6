// Compact weights in float32 arithmetic, and what prepares the operands of all their products.
// Those in integers are in simd_byte_products.hpp.

#include "backends/cpu/kernels/compact.hpp"

#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/kernels/simd_byte_products.hpp"

namespace ulna::cpu {
namespace {

/// Swaps the bits under the mask with those `distance` places above them.
ULNA_INLINE U32 swap_bits(U32 x, uint32_t mask, int distance) {
  const U32 difference = (x ^ x >> distance) & mask;
  return x ^ difference ^ difference << distance;
}

void arrange_words(std::byte* words, int64_t vectors, Field field, uint32_t flip, bool high_first) {
  for (; vectors > 0; --vectors, words += vector_bytes) {
    U32 word = read<U32>(words) ^ flip;
    if (field == Field::float16) {
      // The instruction that widens halves takes them side by side.
      auto* halves = reinterpret_cast<int16_t*>(words);
      store(halves, bits_as<I32>(word << 16) >> 16);
      store(halves + lanes, bits_as<I32>(word) >> 16);
      continue;
    }
    // Each pair of swaps transposes the word, as a small matrix of levels.
    if (bits_of(field) == 4) {
      word = high_first ? swap_bits(word, 0x0f0f0f0f, 4) : word;
      word = swap_bits(swap_bits(word, 0x0000ff00, 8), 0x00f000f0, 4);
    } else if (bits_of(field) == 2) {
      word = swap_bits(swap_bits(word, 0x00cc00cc, 6), 0x0000f0f0, 12);
    }
    write(words, word);
  }
}

FloatFormat exact_float_format(const float* values, int64_t count) {
  I32 beyond_bfloat{};
  I32 beyond_half{};
  for_each_vector(count, [&](int64_t i, int length) ULNA_LAMBDA {
    const F32 x = load(values + i, length);
    uint16_t halves[lanes];
    narrow_to_halves(halves, x);
    beyond_bfloat |= bits_as<I32>(x) & 0xffff;
    beyond_half |= widen_halves(halves) != x;
  });
  if (sum_of_lanes(beyond_bfloat) == 0) {
    return FloatFormat::bfloat16;
  }
  return sum_of_lanes(beyond_half) == 0 ? FloatFormat::float16 : FloatFormat::float32;
}

void store_block_parameters(const float* values, int64_t count, FloatFormat format,
                            std::byte* target) {
  for (int64_t i = 0; i < count; i += lanes) {
    const F32 x = load(values + i);
    if (format == FloatFormat::float32) {
      store(reinterpret_cast<float*>(target) + i, x);
    } else if (format == FloatFormat::float16) {
      narrow_to_halves(reinterpret_cast<uint16_t*>(target) + i, x);
    } else {
      store(reinterpret_cast<int16_t*>(target) + i, bits_as<I32>(x) >> 16);
    }
  }
}

ULNA_INLINE F32 look_up(const float* table, I32 indices) {
  F32 found = permute(load(table), indices & (lanes - 1));
  ULNA_UNROLL
  for (int first = lanes; first < 16; first += lanes) {
    found = indices < first ? found : permute(load(table + first), indices & (lanes - 1));
  }
  return found;
}

/// Element k from `words` on, before its scale.
template <Field F>
ULNA_INLINE F32 centred_element(const std::byte* words, int k, F32 zero_point, const float* table) {
  constexpr int bits = bits_of(F);
  constexpr int per_word = 32 / bits;
  if constexpr (F == Field::float16) {
    return widen_halves(reinterpret_cast<const uint16_t*>(words) + k * lanes);
  }
  const U32 word = read<U32>(words + k / per_word * vector_bytes);
  if constexpr (F == Field::bfloat16) {
    return bits_as<F32>(k % 2 == 0 ? word << 16 : word & 0xffff0000U);
  }
  const int shift = k % 4 * 8 + k % per_word / 4 * bits;
  constexpr uint32_t mask = (1U << bits) - 1;
  if constexpr (F == Field::table_indices) {
    return look_up(table, bits_as<I32>(word >> shift & mask)) - zero_point;
  }
  // A level is converted where it lies in its half of the word, and a multiply does the shift.
  const I32 level = bits_as<I32>(word >> (shift / 16 * 16) & mask << shift % 16);
  return fma(to_float(level), splat(1.0F / static_cast<float>(1 << shift % 16)), -zero_point);
}

/// The elements that one turn of a loop takes: whole words, and enough to pay for the turn.
template <Field F>
constexpr int elements_per_turn = F == Field::two_bits ? 16 : 8;

template <Field F>
constexpr int bytes_per_turn = elements_per_turn<F>* bits_of(F) / 32 * vector_bytes;

/// Only 16-bit floats are widened so fast that they wait for memory.
template <Field F>
constexpr int float_row_ways = bits_of(F) == 16 ? 4 : (F == Field::table_indices ? 1 : 2);

template <Field F>
void multiply_row_by(const float* x, const Slivers& weights, const SliverResults& y) {
  constexpr int ways = float_row_ways<F>;
  const auto sum = [&](const SliverStarts<ways>& starts, F32(&totals)[ways]) ULNA_LAMBDA {
    ParameterReader<ways> scales(weights.scales, starts.blocks);
    ParameterReader<ways> zero_points(weights.zero_points, starts.blocks);
    for (int64_t k = 0, offset = 0, block_end = 0; k < weights.depth;) {
      if (k == block_end) {
        if constexpr (bits_of(F) < 16) {
          scales.advance();
          zero_points.advance();
        }
        block_end = k + weights.block < weights.depth ? k + weights.block : weights.depth;
      }
      // Two for each sliver, to cover the latency.
      F32 sums[ways][2] = {};
      const int64_t end = k + most_float_terms < block_end ? k + most_float_terms : block_end;
      for (; k < end; k += elements_per_turn<F>, offset += bytes_per_turn<F>) {
        ULNA_UNROLL
        for (int i = 0; i < elements_per_turn<F>; ++i) {
          const F32 element = splat(x[k + i]);
          ULNA_UNROLL
          for (int way = 0; way < ways; ++way) {
            const F32 weight = centred_element<F>(starts.words[way] + offset, i,
                                                  zero_points.values[way], weights.table);
            sums[way][i % 2] = fma(element, weight, sums[way][i % 2]);
          }
        }
      }
      ULNA_UNROLL
      for (int way = 0; way < ways; ++way) {
        totals[way] = fma(sums[way][0] + sums[way][1], scales.values[way], totals[way]);
      }
    }
  };
  multiply_in_streams<ways>(weights, y, sum);
}

template <Field F>
void widen_sliver(const Slivers& weights, int64_t sliver, int64_t first, int64_t end, float* target,
                  int64_t stride) {
  const SliverStarts<1> start(weights, sliver, 0, sliver, first / weights.block);
  const std::byte* words = start.words[0] + first / elements_per_turn<F> * bytes_per_turn<F>;
  ParameterReader<1> scale(weights.scales, start.blocks);
  ParameterReader<1> zero_point(weights.zero_points, start.blocks);
  for (int64_t k = first, block_end = first - first % weights.block; k < end;
       k += elements_per_turn<F>, words += bytes_per_turn<F>) {
    if (bits_of(F) < 16 && k >= block_end) {
      scale.advance();
      zero_point.advance();
      block_end += weights.block;
    }
    ULNA_UNROLL
    for (int i = 0; i < elements_per_turn<F>; ++i, target += stride) {
      const F32 weight = centred_element<F>(words, i, zero_point.values[0], weights.table);
      store(target, bits_of(F) == 16 ? weight : weight * scale.values[0]);
    }
  }
}

struct FieldKernels {
  decltype(CompactKernels::multiply_row) multiply_row;
  decltype(CompactKernels::widen) widen;
};

template <Field F>
constexpr FieldKernels kernels_of{multiply_row_by<F>, widen_sliver<F>};

const FieldKernels& kernels_for(Field field) {
  using enum Field;
  static constexpr FieldKernels by_field[] = {kernels_of<two_bits>,   kernels_of<four_bits>,
                                              kernels_of<eight_bits>, kernels_of<table_indices>,
                                              kernels_of<float16>,    kernels_of<bfloat16>};
  return by_field[static_cast<int>(field)];
}

void multiply_float_row(const float* x, const Slivers& weights, const SliverResults& y) {
  kernels_for(weights.field).multiply_row(x, weights, y);
}

void widen_any_sliver(const Slivers& weights, int64_t sliver, int64_t first, int64_t end,
                      float* target, int64_t stride) {
  kernels_for(weights.field).widen(weights, sliver, first, end, target, stride);
}

ULNA_INLINE void round_group(const float* x, RoundedGroup& group) {
  constexpr int vectors = RoundedGroup::size / lanes;
  // Compared as integers, a NaN is the largest. It then reaches the results through the scale.
  // The start keeps the inverse finite.
  I32 largest = bits_as<I32>(splat(0x1p-120F));
  ULNA_UNROLL
  for (int v = 0; v < vectors; ++v) {
    largest = max(largest, bits_as<I32>(abs(load(x + v * lanes))));
  }
  const auto reach = bits_as<float>(max_of_lanes(largest));
  const float inverse = INT8_MAX / reach;
  F32 sum{};
  ULNA_UNROLL
  for (int v = 0; v < vectors; ++v) {
    const I32 levels = round_to_int(load(x + v * lanes) * inverse);
    store(group.levels + v * lanes, levels);
    sum += to_float(levels);
  }
  group.scale = reach / INT8_MAX;
  group.negated_sum = -sum_of_lanes(sum);
}

void round_row_to_bytes(const float* x, int64_t depth, RoundedGroup* groups, int64_t stride) {
  float padded[RoundedGroup::size] = {};
  for (int64_t k = 0; k < depth; k += RoundedGroup::size) {
    const bool is_whole = k + RoundedGroup::size <= depth;
    if (!is_whole) {
      __builtin_memcpy(padded, x + k, (depth - k) * sizeof(float));
    }
    round_group(is_whole ? x + k : padded, groups[k / RoundedGroup::size * stride]);
  }
}

const ByteProductKernels* byte_products_for(Isa isa, Field field) {
  switch (field) {
    case Field::two_bits:
      return byte_product_on<2>(isa);
    case Field::four_bits:
      return byte_product_on<4>(isa);
    case Field::eight_bits:
      return byte_product_on<8>(isa);
    default:
      return nullptr;
  }
}

}  // namespace

template <Isa>
const CompactKernels& CompactKernels::of() {
  static constexpr CompactKernels kernels{.lanes = cpu::lanes,
                                          .panel_slivers = slivers_per_panel,
                                          .arrange = arrange_words,
                                          .exact_format = exact_float_format,
                                          .store_parameters = store_block_parameters,
                                          .multiply_row = multiply_float_row,
                                          .widen = widen_any_sliver,
                                          .round_row = round_row_to_bytes,
                                          .byte_products = byte_products_for};
  return kernels;
}

template const CompactKernels& CompactKernels::of<this_isa>();

}  // namespace ulna::cpu
