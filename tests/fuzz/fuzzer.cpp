// libFuzzer's entry, compiled once for each of the targets.

#include <cstddef>
#include <cstdint>

#include "fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ulna::fuzz::ULNA_FUZZ_TARGET({reinterpret_cast<const char*>(data), size});
  return 0;
}
