#pragma once

#include <utility>

#include "backends/cpu/kernels/gemm.hpp"
#include "backends/cpu/kernels/simd_halves.hpp"

// NEON multiplies by one lane of a register for free, while a broadcast would take a slot in the
// same pipes. So a load brings in four k-groups of a row. The multiplies are in assembly: g++
// copies registers around the intrinsics, and nothing else in the file can come to need more than
// ARMv8.0.

namespace ulna::cpu {
inline namespace ULNA_ISA {

/// Calls `body` with 0, 1, ... as constants, since a lane number is part of the instruction.
template <int Count, class Body>
ULNA_INLINE void for_each_lane(const Body& body) {
  [&]<int... lane>(std::integer_sequence<int, lane...>) ULNA_LAMBDA {
    (body(std::integral_constant<int, lane>()), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

/// `Self::multiply<Lane>(sum, columns, row, vector, vectors)` adds one k-group's products to one
/// vector.
template <class Self, class SumType>
struct LaneDot {
  using Sum = SumType;
  static constexpr int least_k_groups = 1;
  static constexpr int most_k_groups = 4;

  /// 24 sums and six rows leave two registers, so the columns are loaded a vector at a time.
  template <int KGroups, int Rows, int Vectors>
  ULNA_INLINE static void add(Sum (&sums)[Rows][Vectors], RowPointers<Rows> rows, int64_t offset,
                              const std::byte* weights) {
    I32 row_k_groups[Rows];
    ULNA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      row_k_groups[r] =
          KGroups == 1 ? splat(read<int32_t>(rows[r] + offset)) : read<I32>(rows[r] + offset);
    }
    for_each_lane<KGroups>([&](auto k) ULNA_LAMBDA {
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const I32 columns = read<I32>(weights + (k * Vectors + v) * vector_bytes);
        ULNA_UNROLL
        for (int r = 0; r < Rows; ++r) {
          Self::template multiply<k()>(sums[r][v], columns, row_k_groups[r], v, Vectors);
        }
      }
    });
  }
};

struct FloatDot : LaneDot<FloatDot, F32> {
  template <int Lane>
  ULNA_INLINE static void multiply(F32& sum, I32 columns, I32 row, int, int) {
    asm("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(columns), "w"(row), "i"(Lane));
  }
};

struct WordDot : LaneDot<WordDot, I32> {
  /// Each vector gets its columns' first words in its low half, and their second in its high half.
  static void arrange(std::byte* panel, int64_t k_groups, int64_t vectors) {
    for (int64_t i = 0; i < k_groups * vectors; ++i, panel += vector_bytes) {
      const auto words = read<I16>(panel);
      write(panel, __builtin_shufflevector(words, words, 0, 2, 4, 6, 1, 3, 5, 7));
    }
  }

  template <int Lane>
  ULNA_INLINE static void multiply(I32& sum, I32 columns, I32 row, int, int) {
    asm("smlal %0.4s, %1.4h, %2.h[%3]\n\tsmlal2 %0.4s, %1.8h, %2.h[%4]"
        : "+&w"(sum)
        : "w"(columns), "x"(row), "i"(2 * Lane), "i"(2 * Lane + 1));
  }
};

struct ByteDot : LaneDot<ByteDot, I32> {
  template <int Lane>
  ULNA_INLINE static void multiply(I32& sum, I32 columns, I32 row, int, int) {
    asm(ULNA_LATER_ARM "sdot %0.4s, %1.16b, %2.4b[%3]"
        : "+w"(sum)
        : "w"(columns), "w"(row), "i"(Lane));
  }
};

/// The sums are halves, with a k-group's first and second products kept apart until the end. Two
/// vectors hold eight columns: one has the first products and one the second. A vector left over
/// has both, in turn.
struct HalfDot : LaneDot<HalfDot, F32> {
  static void arrange(std::byte* panel, int64_t k_groups, int64_t vectors) {
    for (int64_t k = 0; k < k_groups; ++k) {
      for (int64_t v = 0; v + 1 < vectors; v += 2) {
        auto* halves = reinterpret_cast<int16_t*>(panel + (k * vectors + v) * vector_bytes);
        vst1q_s16_x2(halves, vld2q_s16(halves));
      }
    }
  }

  template <int Lane>
  ULNA_INLINE static void multiply(F32& sum, I32 columns, I32 row, int vector, int vectors) {
    if (vector % 2 == 1) {
      multiply_add<2 * Lane + 1>(sum, columns, row);
    } else if (vector + 1 < vectors) {
      multiply_add<2 * Lane>(sum, columns, row);
    } else {
      asm(ULNA_LATER_ARM "fmla %0.8h, %1.8h, %2.8h"
          : "+w"(sum)
          : "w"(columns), "w"(vdupq_laneq_s32(row, Lane)));
    }
  }

  template <int Rows, int Vectors>
  ULNA_INLINE static void settle(F32 (&sums)[Rows][Vectors]) {
    ULNA_UNROLL
    for (auto& row : sums) {
      ULNA_UNROLL
      for (int v = 0; v + 1 < Vectors; v += 2) {
        const F32 first_columns = low(row[v]) + low(row[v + 1]);
        row[v + 1] = high(row[v]) + high(row[v + 1]);
        row[v] = first_columns;
      }
      if constexpr (Vectors % 2 == 1) {
        row[Vectors - 1] = vpaddq_f32(low(row[Vectors - 1]), high(row[Vectors - 1]));
      }
    }
  }

  template <int Rows, int Vectors>
  ULNA_INLINE static void finish(const F32 (&sums)[Rows][Vectors], const TileEpilogue& epilogue,
                                 const TilePlace& place) {
    finish_in_halves(sums, epilogue, place);
  }

 private:
  template <int Lane>
  ULNA_INLINE static void multiply_add(F32& sum, I32 columns, I32 row) {
    asm(ULNA_LATER_ARM "fmla %0.8h, %1.8h, %2.h[%3]"
        : "+w"(sum)
        : "w"(columns), "x"(row), "i"(Lane));
  }

  ULNA_INLINE static F32 low(F32 x) { return first_floats(bits_as<F16>(x)); }
  ULNA_INLINE static F32 high(F32 x) { return second_floats(bits_as<F16>(x)); }
};

/// One instruction multiplies two rows by two columns over two k-groups. So a vector of sums is a
/// square until the end: rows r and r + 1 hold those of a vector's first and last two columns.
/// `Self::multiply(sum, row_pair, column_pair)` is that instruction.
template <class Self, class SumType>
struct SquareDot {
  using Sum = SumType;
  static constexpr int least_k_groups = 2;
  static constexpr int most_k_groups = 2;

  static void arrange(std::byte* panel, int64_t k_groups, int64_t vectors) {
    const int64_t k_stride = vectors * vector_bytes;
    for (int64_t k = 0; k < k_groups; k += 2) {
      for (int64_t v = 0; v < vectors; ++v) {
        std::byte* first = panel + k * k_stride + v * vector_bytes;
        const int32x4x2_t zipped = vzipq_s32(read<I32>(first), read<I32>(first + k_stride));
        write(first, zipped.val[0]);
        write(first + k_stride, zipped.val[1]);
      }
    }
  }

  template <int KGroups, int Rows, int Vectors>
  ULNA_INLINE static void add(Sum (&sums)[Rows][Vectors], RowPointers<Rows> rows, int64_t offset,
                              const std::byte* weights, int64_t padding = 0) {
    const auto real_bytes = bits_as<I32>(vdupq_n_u64(UINT64_MAX >> 8 * padding));
    I32 row_pairs[Rows / 2];
    ULNA_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      row_pairs[r / 2] =
          vcombine_s32(read<int32x2_t>(rows[r] + offset), read<int32x2_t>(rows[r + 1] + offset));
      if (padding != 0) {
        row_pairs[r / 2] &= real_bytes;
      }
    }
    ULNA_UNROLL
    for (int i = 0; i < 2 * Vectors; ++i) {
      const I32 column_pair = read<I32>(weights + i * vector_bytes);
      ULNA_UNROLL
      for (int r = 0; r < Rows; r += 2) {
        Self::multiply(sums[r + i / Vectors][i % Vectors], row_pairs[r / 2], column_pair);
      }
    }
  }

  template <int Rows, int Vectors>
  ULNA_INLINE static void settle(Sum (&sums)[Rows][Vectors]) {
    ULNA_UNROLL
    for (int r = 0; r < Rows; r += 2) {
      ULNA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const Sum left = sums[r][v];
        const Sum right = sums[r + 1][v];
        sums[r][v] = __builtin_shufflevector(left, right, 0, 1, 4, 5);
        sums[r + 1][v] = __builtin_shufflevector(left, right, 2, 3, 6, 7);
      }
    }
  }
};

struct ByteSquareDot : SquareDot<ByteSquareDot, I32> {
  ULNA_INLINE static void multiply(I32& sum, I32 rows, I32 columns) {
    asm(ULNA_LATER_ARM "smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(rows), "w"(columns));
  }
};

struct BfloatDot : SquareDot<BfloatDot, F32> {
  static constexpr bool masks_padding = true;

  ULNA_INLINE static void multiply(F32& sum, I32 rows, I32 columns) {
    asm(ULNA_LATER_ARM "bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sum) : "w"(rows), "w"(columns));
  }
};

}  // namespace ULNA_ISA
}  // namespace ulna::cpu
