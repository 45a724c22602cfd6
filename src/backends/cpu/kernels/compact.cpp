// What prepares the operands of products with compact weights. The products themselves are in
// simd_float_products.hpp and simd_byte_products.hpp.

#include "backends/cpu/kernels/compact.hpp"

#include "backends/cpu/kernels/simd_byte_products.hpp"
#include "backends/cpu/kernels/simd_float_products.hpp"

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
    if (bits_of(field) == 16) {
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
  const auto all_hold = [&](const auto& loses_bits) ULNA_LAMBDA {
    // Nearly all that fail do so at once.
    constexpr int64_t stretch = 1024;
    for (int64_t first = 0; first < count; first += stretch) {
      I32 lost{};
      for_each_vector(count - first < stretch ? count - first : stretch,
                      [&](int64_t i, int length)
                          ULNA_LAMBDA { lost |= loses_bits(load(values + first + i, length)); });
      if (sum_of_lanes(lost) != 0) {
        return false;
      }
    }
    return true;
  };
  if (all_hold([](F32 x) ULNA_LAMBDA { return bits_as<I32>(x) & 0xffff; })) {
    return FloatFormat::bfloat16;
  }
  const auto changes_as_half = [](F32 x) ULNA_LAMBDA {
    uint16_t halves[lanes];
    narrow_to_halves(halves, x);
    return widen_halves(halves) != x;
  };
  return all_hold(changes_as_half) ? FloatFormat::float16 : FloatFormat::float32;
}

void store_in_format(const float* values, int64_t count, FloatFormat format, std::byte* target) {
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

/// Levels take registers for their zero points, and so have a lower tile.
void multiply_float_rows(const float* x, int64_t rows, int64_t depth, const Slivers& weights,
                         const SliverResults& y) {
  switch (weights.field) {
    case Field::float16:
      return multiply_rows_by<Field::float16, 6>(x, 0, rows, depth, weights, y);
    case Field::bfloat16:
      return multiply_rows_by<Field::bfloat16, 6>(x, 0, rows, depth, weights, y);
    default:
      return multiply_rows_by<Field::eight_bits, 4>(x, 0, rows, depth, weights, y);
  }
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
  static constexpr CompactKernels kernels{
      .lanes = cpu::lanes,
      .panel_slivers = slivers_per_panel,
      .arrange = arrange_words,
      .exact_format = exact_float_format,
      .store_as = store_in_format,
      .multiply_row = multiply_float_row,
      .multiply_rows = this_isa == Isa::portable ? nullptr : multiply_float_rows,
      .widen = widen_any_sliver,
      .round_row = round_row_to_bytes,
      .byte_products = byte_products_for};
  return kernels;
}

template const CompactKernels& CompactKernels::of<this_isa>();

}  // namespace ulna::cpu
