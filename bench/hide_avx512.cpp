// Preloaded into the benchmark's own process, this makes the processor look as if it had nothing
// wider than AVX2, which holds engines that have no switch for it to that instruction set.
//
// Linux can make the CPUID instruction fault. The handler here runs it for real, clears the bits
// of the newer extensions and resumes. Threads inherit the setting.

#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <initializer_list>

namespace {

constexpr unsigned bits(std::initializer_list<int> positions) {
  unsigned mask = 0;
  for (const int position : positions) {
    mask |= 1U << position;
  }
  return mask;
}

struct Registers {
  unsigned eax, ebx, ecx, edx;
};

/// In leaf 7. Subleaf 0 has AVX-512 and AMX; subleaf 1 has later additions to those, AVX-VNNI and
/// AVX10.
constexpr Registers hidden[] = {{0, bits({16, 17, 21, 26, 27, 28, 30, 31}),
                                 bits({1, 6, 11, 12, 14}), bits({2, 3, 8, 22, 23, 24, 25})},
                                {bits({4, 5, 21, 23}), 0, 0, ~0U}};

bool allow_cpuid(bool allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, long{allowed}) == 0;
}

Registers narrowed_cpuid(unsigned leaf, unsigned subleaf) {
  Registers real{};
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, real.eax, real.ebx, real.ecx, real.edx);
  allow_cpuid(false);
  if (leaf != 7 || subleaf > 1) {
    return real;
  }
  const Registers& mask = hidden[subleaf];
  return {real.eax & ~mask.eax, real.ebx & ~mask.ebx, real.ecx & ~mask.ecx, real.edx & ~mask.edx};
}

void on_fault(int signal, siginfo_t* info, void* context) {
  greg_t* state = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the register holds an address.
  const auto* code = reinterpret_cast<const unsigned char*>(state[REG_RIP]);
  if (info->si_code != SI_KERNEL || code[0] != 0x0f || code[1] != 0xa2) {
    // A real fault, which now happens again and ends the process.
    std::signal(signal, SIG_DFL);
    return;
  }
  const Registers answer = narrowed_cpuid(state[REG_RAX], state[REG_RCX]);
  state[REG_RAX] = answer.eax;
  state[REG_RBX] = answer.ebx;
  state[REG_RCX] = answer.ecx;
  state[REG_RDX] = answer.edx;
  state[REG_RIP] += 2;
}

[[gnu::constructor]] void start() {
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) != 0 || !allow_cpuid(false)) {
    std::perror("The peers cannot be held to AVX2, as this machine has no CPUID faulting");
    _exit(1);
  }
}

}  // namespace
