#include "backends/cpu/isa.hpp"

#include <cstdlib>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/error.hpp"
#include "platform/host.hpp"

namespace ulna::cpu {

std::string_view to_string(Isa isa) {
  constexpr std::string_view names[] = {"portable",   "avx2", "avx2vnni", "avx512",
                                        "avx512vnni", "neon", "neondot",  "neoni8mm"};
  return names[static_cast<int>(isa)];
}

std::vector<Isa> available_isas() {
  std::vector<Isa> isas{Isa::portable};
#if defined(__x86_64__)
  if (unsigned a, b, c, d; !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
                           !__get_cpuid(1, &a, &b, &c, &d) || (c & bit_F16C) == 0) {
    return isas;
  }
  isas.push_back(Isa::avx2);
  if (unsigned a, b, c, d; __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & bit_AVXVNNI) != 0) {
    isas.push_back(Isa::avx2_vnni);
  }
  if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
      !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
    return isas;
  }
  isas.push_back(Isa::avx512);
  if (__builtin_cpu_supports("avx512vnni")) {
    isas.push_back(Isa::avx512_vnni);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::neon);
  // HWCAP_ASIMDDP, HWCAP_ASIMDHP and HWCAP2_I8MM, which older C libraries do not name.
  constexpr uint64_t dot_and_halves = 1 << 20 | 1 << 10;
  constexpr uint64_t byte_matrices = 1 << 13;
  const Capabilities capabilities = hardware_capabilities();
  if ((capabilities.first & dot_and_halves) != dot_and_halves) {
    return isas;
  }
  isas.push_back(Isa::neon_dot);
  if ((capabilities.second & byte_matrices) != 0) {
    isas.push_back(Isa::neon_i8mm);
  }
#endif
  return isas;
}

bool has_bfloat_dot(Isa isa) {
#if defined(__x86_64__)
  return isa == Isa::avx512_vnni && __builtin_cpu_supports("avx512bf16");
#else
  constexpr uint64_t bfloats = 1 << 14;  // HWCAP2_BF16
  return isa == Isa::neon_i8mm && (hardware_capabilities().second & bfloats) != 0;
#endif
}

Isa chosen_isa() {
  const std::vector<Isa> available = available_isas();
  const char* wanted = std::getenv("ULNA_CPU_ISA");
  if (wanted == nullptr || *wanted == '\0') {
    return available.back();
  }
  for (const Isa isa : available) {
    if (to_string(isa) == wanted) {
      return isa;
    }
  }
  fail(ErrorKind::invalid_option, "ULNA_CPU_ISA is '{}', but this processor offers: {}", wanted,
       join(available));
}

}  // namespace ulna::cpu
