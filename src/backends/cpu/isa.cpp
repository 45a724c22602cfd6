#include "backends/cpu/isa.hpp"

#include <cstdlib>

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "core/error.hpp"

namespace ulna::cpu {

std::string_view to_string(Isa isa) {
  constexpr std::string_view names[] = {"portable",   "avx2", "avx512",
                                        "avx512vnni", "neon", "neondot"};
  return names[static_cast<int>(isa)];
}

std::vector<Isa> available_isas() {
  std::vector<Isa> isas{Isa::portable};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
    return isas;
  }
  isas.push_back(Isa::avx2);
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
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    isas.push_back(Isa::neon_dot);
  }
#endif
  return isas;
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
