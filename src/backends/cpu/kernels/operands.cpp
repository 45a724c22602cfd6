#include "backends/cpu/kernels/operands.hpp"

#include "backends/cpu/kernels/simd_halves.hpp"

namespace ulna::cpu {
namespace {

template <class From, class To>
void recode(const void* source, void* target, int64_t size, int32_t offset) {
  const auto* x = static_cast<const From*>(source);
  auto* y = static_cast<To*>(target);
  int64_t done = 0;
  if constexpr (sizeof(From) == 1 && sizeof(To) == 1) {
    // Whole vectors of bytes, in which wrapping round gives the same result.
    for (; done + vector_bytes <= size; done += vector_bytes) {
      write(y + done, read<Bytes>(x + done) - static_cast<uint8_t>(offset));
    }
  } else if constexpr (sizeof(From) == 1 && sizeof(To) == 2) {
#pragma GCC unroll 4
    for (; done + 2 * lanes <= size; done += 2 * lanes) {
      write(y + done, widen_to_words(x + done) - static_cast<int16_t>(offset));
    }
  } else if constexpr (sizeof(From) == 1 && std::is_same_v<To, float>) {
#pragma GCC unroll 4
    for (; done + lanes <= size; done += lanes) {
      store(y + done, to_float(load(x + done) - offset));
    }
  } else if constexpr (sizeof(From) == 2 && sizeof(To) == 1) {
    using HalfOfBytes = int8_t __attribute__((vector_size(vector_bytes / 2)));
    for (; done + 2 * lanes <= size; done += 2 * lanes) {
      const I16 words = read<I16>(x + done) - static_cast<int16_t>(offset);
      write(y + done, __builtin_convertvector(words, HalfOfBytes));
    }
  }
  for_each_vector(size - done, [&](int64_t i, auto count) ULNA_LAMBDA {
    const I32 value = load(x + done + i, count) - offset;
    if constexpr (std::is_same_v<To, float>) {
      store(y + done + i, to_float(value), count);
    } else {
      store(y + done + i, value, count);
    }
  });
}

template <class From>
OperandKernels::Recode recode_from(DataType to) {
  if (to == DataType::float32) {
    return recode<From, float>;
  }
  if (to == DataType::int16) {
    return recode<From, int16_t>;
  }
  return to == DataType::int8 ? recode<From, int8_t> : recode<From, uint8_t>;
}

#ifdef ULNA_ISA_NEON
void round_to_halves(const void* source, void* target, int64_t size, int32_t) {
  const auto* x = static_cast<const float*>(source);
  auto* y = static_cast<uint16_t*>(target);
  int64_t done = 0;
  for (; done + half_lanes <= size; done += half_lanes) {
    store_halves(y + done, to_halves(load(x + done), load(x + done + lanes)));
  }
  for_each_vector(size - done, [&](int64_t i, auto count) ULNA_LAMBDA {
    store_as_halves(y + done + i, load(x + done + i, count), count);
  });
}

void recode_from_halves(const void* source, void* target, int64_t size, int32_t) {
  const auto* x = static_cast<const uint16_t*>(source);
  auto* y = static_cast<float*>(target);
  int64_t done = 0;
  for (; done + half_lanes <= size; done += half_lanes) {
    const F16 halves = load_halves(x + done);
    store(y + done, first_floats(halves));
    store(y + done + lanes, second_floats(halves));
  }
  for_each_vector(size - done, [&](int64_t i, auto count) ULNA_LAMBDA {
    store(y + done + i, load_reals(x + done + i, count), count);
  });
}
#endif

#ifdef ULNA_HAS_BFLOAT_DOT
/// The first `count` floats, from 1 up, as far as one vector holds them. The rest are zero.
ULNA_INLINE I32 load_as_bfloats(const float* x, int64_t count) {
  if (count >= 2 * lanes) [[likely]] {
    return bits_as<I32>(round_to_bfloats(load(x), load(x + lanes)));
  }
  const auto few = static_cast<int>(count);
  return bits_as<I32>(few > lanes ? round_to_bfloats(load(x), load(x + lanes, few - lanes))
                                  : round_to_bfloats(load(x, few), F32{}));
}

void recode_to_bfloats(const void* source, void* target, int64_t size, int32_t) {
  const auto* x = static_cast<const float*>(source);
  auto* y = static_cast<uint16_t*>(target);
  int64_t i = 0;
  for (; i + 2 * lanes <= size; i += 2 * lanes) {
    write(y + i, load_as_bfloats(x + i, 2 * lanes));
  }
  if (i < size) {
    store_bytes(y + i, load_as_bfloats(x + i, size - i), 2 * static_cast<int>(size - i));
  }
}
#endif

OperandKernels::Recode recode_kernel(DataType from, DataType to) {
#ifdef ULNA_HAS_BFLOAT_DOT
  if (to == DataType::bfloat16) {
    return recode_to_bfloats;
  }
#endif
#ifdef ULNA_ISA_NEON
  if (to == DataType::float16) {
    return round_to_halves;
  }
  if (from == DataType::float16) {
    return recode_from_halves;
  }
#endif
  if (from == DataType::int16) {
    return recode_from<int16_t>(to);
  }
  return from == DataType::int8 ? recode_from<int8_t>(to) : recode_from<uint8_t>(to);
}

/// Lanes of a and b in turn, from their low or their high halves.
template <bool High>
ULNA_INLINE I32 interleave(I32 a, I32 b) {
  return [&]<int... lane>(std::integer_sequence<int, lane...>) ULNA_LAMBDA {
    return __builtin_shufflevector(a, b, (lane / 2 + lane % 2 * lanes + (High ? lanes / 2 : 0))...);
  }
  (std::make_integer_sequence<int, lanes>());
}

/// Each round of interleaving rotates the bits of an element's index by one.
ULNA_INLINE void transpose(I32 (&square)[lanes]) {
  ULNA_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    I32 next[lanes];
    ULNA_UNROLL
    for (int i = 0; i < lanes / 2; ++i) {
      next[2 * i] = interleave<false>(square[i], square[i + lanes / 2]);
      next[2 * i + 1] = interleave<true>(square[i], square[i + lanes / 2]);
    }
    ULNA_UNROLL
    for (int i = 0; i < lanes; ++i) {
      square[i] = next[i];
    }
  }
}

/// From an address of any alignment.
ULNA_INLINE I32 load_k_groups(const std::byte* source, int64_t first, int count) {
  source += first * sizeof(int32_t);
  return count == lanes ? read<I32>(source) : load_bytes(source, count * int{sizeof(int32_t)});
}

/// One vector's columns, each of which lies contiguously in the source.
void pack_transposed(const std::byte* source, int64_t column_stride, int64_t k_groups, int columns,
                     int32_t* panel, int64_t panel_width) {
  for_each_vector(k_groups, [&](int64_t k, auto count) ULNA_LAMBDA {
    I32 square[lanes];
    ULNA_UNROLL
    for (int i = 0; i < lanes; ++i) {
      square[i] = i < columns ? load_k_groups(source + i * column_stride, k, count) : I32{};
    }
    transpose(square);
    ULNA_UNROLL
    for (int i = 0; i < lanes; ++i) {
      if (i < count) {
        store(panel + (k + i) * panel_width, square[i]);
      }
    }
  });
}

void pack_panel(const std::byte* source, int64_t k_stride, int64_t column_stride, int64_t k_groups,
                int64_t columns, std::byte* target) {
  auto* panel = reinterpret_cast<int32_t*>(target);
  const int64_t width = (columns + lanes - 1) / lanes * lanes;
  if (column_stride != sizeof(int32_t)) {
    for_each_vector(columns, [&](int64_t column, int count) {
      pack_transposed(source + column * column_stride, column_stride, k_groups, count,
                      panel + column, width);
    });
    return;
  }
  for (int64_t k = 0; k < k_groups; ++k) {
    for_each_vector(columns, [&](int64_t column, auto count) ULNA_LAMBDA {
      store(panel + k * width + column, load_k_groups(source + k * k_stride, column, count));
    });
  }
}

#ifdef ULNA_HAS_BFLOAT_DOT
/// Each lane gets that of a and then that of b.
ULNA_INLINE I16 pair_as_bfloats(F32 a, F32 b) {
  const I16 apart = round_to_bfloats(a, b);
  return [&]<int... word>(std::integer_sequence<int, word...>) ULNA_LAMBDA {
    return __builtin_shufflevector(apart, apart, (word / 2 + word % 2 * lanes)...);
  }
  (std::make_integer_sequence<int, 2 * lanes>());
}

/// Rounds a stretch of each column into the first-level cache, and transposes those.
void pack_bfloat_columns(const float* source, int64_t column_stride, int64_t depth,
                         int64_t k_groups, int columns, int32_t* panel, int64_t panel_width) {
  constexpr int64_t stretch = 64;
  I32 rounded[lanes][stretch / lanes];
  for (int64_t first = 0; first < k_groups; first += stretch) {
    const int64_t count = k_groups - first < stretch ? k_groups - first : stretch;
    for (int column = 0; column < columns; ++column) {
      for (int64_t k = first; k < first + count; k += lanes) {
        rounded[column][(k - first) / lanes] =
            load_as_bfloats(source + column * column_stride + 2 * k, depth - 2 * k);
      }
    }
    pack_transposed(reinterpret_cast<const std::byte*>(rounded), sizeof rounded[0], count, columns,
                    panel + first * panel_width, panel_width);
  }
}

void pack_bfloats(const float* source, int64_t depth_stride, int64_t column_stride, int64_t depth,
                  int64_t k_groups, int64_t columns, std::byte* target) {
  auto* panel = reinterpret_cast<int32_t*>(target);
  const int64_t width = (columns + lanes - 1) / lanes * lanes;
  if (column_stride != 1) {
    for (int64_t column = 0; column < columns; column += lanes) {
      const auto count = static_cast<int>(columns - column < lanes ? columns - column : lanes);
      pack_bfloat_columns(source + column * column_stride, column_stride, depth, k_groups, count,
                          panel + column, width);
    }
    return;
  }
  for (int64_t k = 0; k < k_groups; ++k) {
    for_each_vector(columns, [&](int64_t column, auto count) ULNA_LAMBDA {
      const auto row = [&](int64_t i) ULNA_LAMBDA {
        return i < depth ? load(source + i * depth_stride + column, count) : F32{};
      };
      write(panel + k * width + column, pair_as_bfloats(row(2 * k), row(2 * k + 1)));
    });
  }
}
#endif

int32_t sum_bytes(const int8_t* x, int64_t size) {
  I32 sum{};
  for_each_vector(size, [&](int64_t i, auto count) ULNA_LAMBDA { sum += load(x + i, count); });
  return sum_of_lanes(sum);
}

}  // namespace

template <Isa>
const OperandKernels& OperandKernels::of() {
  static constexpr OperandKernels kernels{
      .recode = recode_kernel,
      .pack_panel = cpu::pack_panel,
      .sum_bytes = cpu::sum_bytes,
#ifdef ULNA_HAS_BFLOAT_DOT
      .pack_bfloats = cpu::pack_bfloats,
#endif
  };
  return kernels;
}

template const OperandKernels& OperandKernels::of<this_isa>();

}  // namespace ulna::cpu
