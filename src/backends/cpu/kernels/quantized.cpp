#include "backends/cpu/kernels/dense.hpp"
#include "backends/cpu/kernels/simd_byte_packs.hpp"
#include "backends/cpu/kernels/simd_typed.hpp"

namespace ulna::cpu {
namespace {

template <bool IsEven>
void quantize(Stretch stretch, DataType output_type, int32_t lowest, int32_t highest) {
  const auto* x = static_cast<const float*>(stretch.inputs[0]);
  const auto* scales = static_cast<const float*>(stretch.inputs[1]);
  const F32 first_scale = splat(*scales);
  const I32 first_zero = splat(load_integers(stretch.inputs[2], output_type, 0, 1)[0]);
  const auto run = [&](DataType dtype) ULNA_LAMBDA {
    for_each_vector(stretch.size, [&](int64_t i, auto count) ULNA_LAMBDA {
      const F32 steps = load(x + i, count) / (IsEven ? first_scale : load(scales + i, count));
      const I32 zero = IsEven ? first_zero : load_integers(stretch.inputs[2], dtype, i, count);
      const F32 clamped = clamp(steps, to_float(lowest - zero), to_float(highest - zero));
      const I32 rounded = round_to_int(is_number(steps) ? clamped : F32{});
      store_integers(stretch.output, dtype, i, rounded + zero, count);
    });
  };
  favouring_bytes(run, output_type);
}

void find_range(const float* x, int64_t size, float* ends) {
  F32 least{};
  F32 greatest{};
  I32 are_numbers = splat(-1);
  // Two vectors at a time, since each result waits for the one before.
  const auto take = [&](F32 a, F32 b) ULNA_LAMBDA {
    least = min(least, min(a, b));
    greatest = max(greatest, max(a, b));
    are_numbers &= is_number(a) & is_number(b);
  };
  const int64_t paired = size - size % (2 * lanes);
  for (int64_t i = 0; i < paired; i += 2 * lanes) {
    take(load(x + i), load(x + i + lanes));
  }
  for_each_vector(size - paired, [&](int64_t i, auto count)
                                     ULNA_LAMBDA { take(load(x + paired + i, count), F32{}); });
  const bool has_nan = sum_of_lanes(are_numbers) != -lanes;
  ends[0] = has_nan ? __builtin_nanf("") : -max_of_lanes(-least);
  ends[1] = has_nan ? __builtin_nanf("") : max_of_lanes(greatest);
}

void dequantize(Stretch stretch, DataType input_type) {
  const auto* scales = static_cast<const float*>(stretch.inputs[1]);
  auto* y = static_cast<float*>(stretch.output);
  const auto run = [&](DataType dtype) ULNA_LAMBDA {
    for_each_vector(stretch.size, [&](int64_t i, auto count) ULNA_LAMBDA {
      const I32 steps = load_integers(stretch.inputs[0], dtype, i, count) -
                        load_integers(stretch.inputs[2], dtype, i, count);
      store(y + i, to_float(steps) * load(scales + i, count), count);
    });
  };
  favouring_bytes(run, input_type);
}

/// `combine` where all three types are T, for as many whole vectors of bytes as there are. Returns
/// how many elements that is.
template <class T, class Op, class Function>
ULNA_INLINE int64_t combine_packed(Stretch stretch, Op op, const Function& function) {
  int64_t done = 0;
  // Huge multipliers can make a NaN, which NEON would round to zero.
  if constexpr (has_byte_packs && this_isa != Isa::neon) {
    const int32_t zero = op.output.zero_point;
    const BytePacker pack(static_cast<float>(op.output.min - zero),
                          static_cast<float>(op.output.max - zero), zero);
    const auto* a = static_cast<const T*>(stretch.inputs[0]);
    const auto* b = static_cast<const T*>(stretch.inputs[1]);
    for (; done + vector_bytes <= stretch.size; done += vector_bytes) {
      write(static_cast<T*>(stretch.output) + done, pack([&](int i) ULNA_LAMBDA {
              return function(to_float(load(a + done + i * lanes) - op.a_zero),
                              to_float(load(b + done + i * lanes) - op.b_zero));
            }));
    }
  }
  return done;
}

/// y = output(function(a - a_zero, b - b_zero))
template <class Op, class Function>
ULNA_INLINE void combine(Stretch stretch, DataType first, DataType second, Op op,
                         const Function& function) {
  const VectorRequantize requantize(op.output);
  const auto run = [&](DataType a_type, DataType b_type, DataType y_type) ULNA_LAMBDA {
    int64_t done = 0;
    if (a_type == y_type && b_type == y_type && y_type == DataType::int8) {
      done = combine_packed<int8_t>(stretch, op, function);
    } else if (a_type == y_type && b_type == y_type && y_type == DataType::uint8) {
      done = combine_packed<uint8_t>(stretch, op, function);
    }
    for_each_vector(stretch.size - done, [&](int64_t rest, auto count) ULNA_LAMBDA {
      const int64_t i = done + rest;
      const F32 a = to_float(load_integers(stretch.inputs[0], a_type, i, count) - op.a_zero);
      const F32 b = to_float(load_integers(stretch.inputs[1], b_type, i, count) - op.b_zero);
      store_integers(stretch.output, y_type, i, requantize(function(a, b)), count);
    });
  };
  favouring_bytes(run, first, second, op.output.dtype);
}

void add(Stretch stretch, DataType first, DataType second, const op::IntegerAdd& op) {
  const F32 a_multiplier = splat(op.a_multiplier);
  const F32 b_multiplier = splat(op.b_multiplier);
  combine(stretch, first, second, op,
          [&](F32 a, F32 b) ULNA_LAMBDA { return a * a_multiplier + b * b_multiplier; });
}

void multiply(Stretch stretch, DataType first, DataType second, const op::IntegerMultiply& op) {
  const F32 multiplier = splat(op.multiplier);
  // Both factors are exact, so their product is rounded just as the integer product would be.
  combine(stretch, first, second, op, [&](F32 a, F32 b) ULNA_LAMBDA { return a * b * multiplier; });
}

#if defined(ULNA_ISA_AVX512) || defined(ULNA_ISA_AVX2)

/// The entries of a 16-byte table, and zero for an index with its top bit set.
ULNA_INLINE Bytes shuffle_bytes(__m128i table, Bytes indices) {
#if defined(ULNA_ISA_AVX512)
  return bits_as<Bytes>(
      _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), bits_as<__m512i>(indices)));
#else
  return bits_as<Bytes>(
      _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), bits_as<__m256i>(indices)));
#endif
}

/// Returns how many elements it did. Each half of the table is eight rows of 16 entries. An index
/// meets all rows up to its own, so with each row stored as its XOR with the one before, the others
/// cancel.
int64_t look_up_vectors(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t size) {
  __m128i changes[16];
  ULNA_UNROLL
  for (int row = 0; row < 16; ++row) {
    const __m128i before = row % 8 == 0 ? __m128i{} : read<__m128i>(table + 16 * (row - 1));
    changes[row] = read<__m128i>(table + 16 * row) ^ before;
  }
  const auto entries = [&](Bytes indices) ULNA_LAMBDA {
    Bytes within = indices & 0x7f;
    Bytes lower{};
    Bytes upper{};
    ULNA_UNROLL
    for (int row = 0; row < 8; ++row) {
      lower ^= shuffle_bytes(changes[row], within);
      upper ^= shuffle_bytes(changes[row + 8], within);
      within -= 16;
    }
    return bits_as<I32>(indices < 0x80 ? lower : upper);
  };
  int64_t i = 0;
  for (; i + vector_bytes <= size; i += vector_bytes) {
    write(y + i, entries(read<Bytes>(x + i)));
  }
  // Without masks for bytes, a part of a vector takes longer than its elements one by one.
  if (this_isa == Isa::avx512 && i < size) {
    const auto rest = static_cast<int>(size - i);
    store_bytes(y + i, entries(bits_as<Bytes>(load_bytes(x + i, rest))), rest);
    return size;
  }
  return i;
}

#elif defined(ULNA_ISA_NEON)

/// Returns how many elements it did. A look-up leaves alone the lanes that are beyond its quarter.
int64_t look_up_vectors(const uint8_t* x, const uint8_t* table, uint8_t* y, int64_t size) {
  const uint8x16x4_t quarters[] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64),
                                   vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)};
  int64_t i = 0;
  for (; i + vector_bytes <= size; i += vector_bytes) {
    uint8x16_t indices = vld1q_u8(x + i);
    uint8x16_t entries = indices;
    ULNA_UNROLL
    for (const uint8x16x4_t& quarter : quarters) {
      entries = vqtbx4q_u8(entries, quarter, indices);
      indices = vsubq_u8(indices, vdupq_n_u8(64));
    }
    vst1q_u8(y + i, entries);
  }
  return i;
}

#endif

template <class T>
void look_up(Stretch stretch) {
  const auto* x = static_cast<const uint8_t*>(stretch.inputs[0]);
  const auto* table = static_cast<const T*>(stretch.inputs[1]);
  auto* y = static_cast<T*>(stretch.output);
  const int64_t size = stretch.size;
  int64_t done = 0;
  if constexpr (sizeof(T) == 1 && this_isa != Isa::portable) {
    done = look_up_vectors(x, table, y, size);
  }
#pragma GCC unroll 4
  for (int64_t i = done; i < size; ++i) {
    y[i] = table[x[i]];
  }
}

DenseKernel table_kernel(size_t entry_size) {
  if (entry_size == 1) {
    return look_up<uint8_t>;
  }
  return entry_size == 4 ? look_up<uint32_t> : nullptr;
}

}  // namespace

template <Isa>
const QuantizedKernels& QuantizedKernels::of() {
  static constexpr QuantizedKernels kernels{
      cpu::quantize<false>, cpu::quantize<true>, cpu::find_range, cpu::dequantize, cpu::add,
      cpu::multiply,        table_kernel};
  return kernels;
}

template const QuantizedKernels& QuantizedKernels::of<this_isa>();

}  // namespace ulna::cpu
