// The columns of a head's memory do not depend on each other, so a step takes a strip of them
// through all its stages while that is in the first-level cache.

#include "backends/cpu/kernels/linear_attention.hpp"

#include "backends/cpu/kernels/long_sums.hpp"
#include "backends/cpu/kernels/simd.hpp"

namespace ulna::cpu {
namespace {

/// Enough sums to cover most of the latency, and few enough for any instruction set's registers.
constexpr int memory_strip_vectors = 4;

/// `Vectors` vectors of columns from `first` on, each of `count` lanes.
template <int Vectors, class Count>
ULNA_INLINE void advance_strip(const MemoryStep& step, int64_t first, Count count) {
  const auto each_vector = [](const auto& body) ULNA_LAMBDA {
    ULNA_UNROLL
    for (int v = 0; v < Vectors; ++v) {
      body(v, v * lanes);
    }
  };
  float* const strip = step.memory + first;
  const int64_t depth = step.depth;
  const int64_t width = step.width;
  // sums = x @ strip, where `row(d, v, place)` gives the strip's vectors.
  const auto weigh = [&](const float* x, F32(&sums)[Vectors], const auto& row) ULNA_LAMBDA {
    for (int64_t begin = 0; begin < depth; begin += most_float_terms) {
      const int64_t end = depth - begin < most_float_terms ? depth : begin + most_float_terms;
      F32 parts[Vectors] = {};
      for (int64_t d = begin; d < end; ++d) {
        const F32 weight = splat(x[d]);
        each_vector([&](int v, int offset) ULNA_LAMBDA {
          parts[v] = fma(weight, row(d, v, strip + d * width + offset), parts[v]);
        });
      }
      each_vector([&](int v, int) ULNA_LAMBDA { sums[v] += parts[v]; });
    }
  };
  const float* const decays = step.decays;
  const auto decayed = [&](int64_t d, int, const float* place) ULNA_LAMBDA {
    return decays != nullptr ? load(place, count) * decays[d] : load(place, count);
  };

  F32 values[Vectors];
  each_vector([&](int v, int offset)
                  ULNA_LAMBDA { values[v] = load(step.value + first + offset, count); });
  const float* const key = step.key;
  if (step.rate != nullptr) {
    F32 known[Vectors] = {};
    weigh(key, known, decayed);
    each_vector([&](int v, int) ULNA_LAMBDA { values[v] = *step.rate * (values[v] - known[v]); });
  }
  for (int64_t query = 0; query < step.group; ++query) {
    F32 sums[Vectors] = {};
    if (query == 0) {
      // The first query's pass also writes the new memory.
      weigh(step.queries, sums, [&](int64_t d, int v, float* place) ULNA_LAMBDA {
        const F32 updated = fma(splat(key[d]), values[v], decayed(d, v, place));
        store(place, updated, count);
        return updated;
      });
    } else {
      weigh(step.queries + query * depth, sums,
            [&](int64_t, int, const float* place) ULNA_LAMBDA { return load(place, count); });
    }
    each_vector([&](int v, int offset) ULNA_LAMBDA {
      store(step.y + query * width + first + offset, sums[v], count);
    });
  }
}

void advance_memory(const MemoryStep& step) {
  constexpr int64_t strip = int64_t{memory_strip_vectors} * lanes;
  int64_t first = 0;
  for (; first + strip <= step.width; first += strip) {
    advance_strip<memory_strip_vectors>(step, first, std::integral_constant<int, lanes>());
  }
  for (; first < step.width; first += lanes) {
    advance_strip<1>(step, first,
                     step.width - first < lanes ? static_cast<int>(step.width - first) : lanes);
  }
}

}  // namespace

template <Isa>
const LinearAttentionKernels& LinearAttentionKernels::of() {
  static constexpr LinearAttentionKernels kernels{advance_memory};
  return kernels;
}

template const LinearAttentionKernels& LinearAttentionKernels::of<this_isa>();

}  // namespace ulna::cpu
