#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ulna::cpu {

constexpr int64_t cache_line_bytes = 64;

/// The instruction sets that kernels exist for. Those with a suffix add only forms of GEMM, and
/// share every other kernel with their base.
enum class Isa { portable, avx2, avx2_vnni, avx512, avx512_vnni, neon, neon_dot, neon_i8mm };

/// Its name in ULNA_CPU_ISA.
std::string_view to_string(Isa isa);

/// Those that this processor has, the best last.
std::vector<Isa> available_isas();

/// The one that ULNA_CPU_ISA names, or else the best. Refuses one that is not available.
Isa chosen_isa();

inline bool has_half_arithmetic(Isa isa) { return isa == Isa::neon_dot || isa == Isa::neon_i8mm; }
inline bool has_byte_dot(Isa isa) {
  return isa == Isa::avx2_vnni || isa == Isa::avx512_vnni || has_half_arithmetic(isa);
}

/// Whether the processor multiplies bfloat16s. That counts as a part of the best instruction set of
/// each architecture, so a lesser one that ULNA_CPU_ISA names goes without.
bool has_bfloat_dot(Isa isa);

/// A family of kernels is a struct of function pointers. Its file in kernels/ is compiled once for
/// each instruction set, and each time defines `Family::of<that set>()`.
template <class Family>
const Family& kernels(Isa isa) {
  switch (isa) {
#if defined(__x86_64__)
    case Isa::avx2:
    case Isa::avx2_vnni:
      return Family::template of<Isa::avx2>();
    case Isa::avx512:
    case Isa::avx512_vnni:
      return Family::template of<Isa::avx512>();
#elif defined(__aarch64__)
    case Isa::neon:
    case Isa::neon_dot:
    case Isa::neon_i8mm:
      return Family::template of<Isa::neon>();
#endif
    default:
      return Family::template of<Isa::portable>();
  }
}

}  // namespace ulna::cpu
