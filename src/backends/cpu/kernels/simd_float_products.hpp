#pragma once

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/kernels/simd_slivers.hpp"

// Compact weights in float32 arithmetic. One row, or a tile of a few, widens them in registers.
// For more, a sliver is widened into a panel of the ordinary GEMM.

namespace ulna::cpu {
inline namespace ULNA_ISA {

ULNA_INLINE F32 look_up(const float* table, I32 indices) {
  if constexpr (this_isa == Isa::portable) {
    return F32{table[indices[0]], table[indices[1]], table[indices[2]], table[indices[3]]};
  }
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
  if constexpr (F == Field::bfloat16) {
    return widen_bfloats(words + k * vector_bytes / 2);
  }
  const U32 word = read<U32>(words + k / per_word * vector_bytes);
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
constexpr int elements_per_turn = bits_of(F) >= 8 ? 4 : 32 / bits_of(F);

template <Field F>
constexpr int bytes_per_turn = elements_per_turn<F>* bits_of(F) / 32 * vector_bytes;

/// Only 16-bit floats are widened so fast that they wait for memory. Where widening is slowest, one
/// sliver keeps the core busy.
template <Field F>
constexpr int float_row_ways = this_isa == Isa::portable || F == Field::table_indices ||
                                       F == Field::two_bits
                                   ? 1
                                   : (bits_of(F) == 16 ? 4 : 2);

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

/// The sums are [row][sliver]. Meanwhile it prefetches as much from `next` as one sliver has.
template <Field F, int Rows>
[[gnu::noinline]] void multiply_widening_tile(const float* x, int64_t depth, const Slivers& weights,
                                              const SliverStarts<slivers_per_panel>& starts,
                                              F32* results, const std::byte* next) {
  constexpr int width = slivers_per_panel;
  constexpr int step = F == Field::eight_bits ? k_group_bytes : 1;
  ParameterReader<width> zero_points(weights.zero_points, starts.blocks);
  ParameterReader<width> scales(weights.scales, starts.blocks);
  if constexpr (F == Field::eight_bits) {
    zero_points.advance();
    scales.advance();
  }
  F32 sums[Rows][width] = {};
  const auto add = [&](int64_t k, int i) ULNA_LAMBDA {
    F32 columns[width];
    ULNA_UNROLL
    for (int v = 0; v < width; ++v) {
      const std::byte* words = starts.words[v] + k * lanes * (bits_of(F) / 8);
      if constexpr (F == Field::eight_bits) {
        // The multiply-add units have no time left for a shift.
        columns[v] =
            to_float(bits_as<I32>(read<U32>(words) >> 8 * i & 0xff)) - zero_points.values[v];
      } else {
        columns[v] = centred_element<F>(words, i, F32{}, nullptr);
      }
    }
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      const F32 element = splat(x[r * depth + k + i]);
      ULNA_UNROLL
      for (int v = 0; v < width; ++v) {
        sums[r][v] = fma(element, columns[v], sums[r][v]);
      }
    }
  };
  for (int64_t k = 0; k < depth; k += step) {
    __builtin_prefetch(next + k * lanes * (bits_of(F) / 8), 0, 2);
    ULNA_UNROLL
    for (int i = 0; i < step; ++i) {
      add(k, i);
    }
  }
  ULNA_UNROLL
  for (int i = 0; i < Rows * width; ++i) {
    const F32 sum = sums[i / width][i % width];
    results[i] = F == Field::eight_bits ? sum * scales.values[i % width] : sum;
  }
}

/// Tiles of `Rows` while most of one is left, and then lower ones. A last tile that is too tall
/// starts earlier, and its first rows are dropped.
template <Field F, int Rows>
void multiply_rows_by(const float* x, int64_t row, int64_t rows, int64_t depth,
                      const Slivers& weights, const SliverResults& y) {
  const int64_t first = y.first_column / lanes;
  const SliverStarts<slivers_per_panel> starts(weights, first, 1,
                                               (y.first_column + y.columns - 1) / lanes);
  for (; rows >= Rows && rows - row > Rows - 2; row += Rows) {
    const int64_t next = first + slivers_per_panel + row / Rows % slivers_per_panel;
    const int64_t dropped = row + Rows > rows ? 1 : 0;
    F32 sums[Rows * slivers_per_panel];
    multiply_widening_tile<F, Rows>(x + (row - dropped) * depth, depth, weights, starts, sums,
                                    weights.words + next * weights.sliver_bytes);
    finish_slivers(sums + dropped * slivers_per_panel, slivers_per_panel, y, row, Rows - dropped, 0,
                   lanes);
  }
  if constexpr (Rows > 2) {
    multiply_rows_by<F, Rows - 2>(x, row, rows, depth, weights, y);
  }
}

}  // namespace ULNA_ISA
}  // namespace ulna::cpu
