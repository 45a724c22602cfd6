#include "backends/opencl/constants.hpp"

#include "backends/opencl/commands.hpp"
#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

/// Between these, a slab is as large as all before it, so that a small part wastes little.
constexpr size_t smallest_slab = size_t{64} << 10;
constexpr size_t largest_slab = size_t{16} << 20;
/// A larger constant has a buffer of its own, so that no slab is left with much unused.
constexpr size_t least_constants_in_a_slab = 4;

}  // namespace

Buffer ConstantMemory::allocate(size_t bytes, const void* data) {
  if (!traits_.shares_buffer_arguments || bytes == 0) {
    return device_.allocate(bytes, data);
  }
  const size_t taken = round_up(bytes, traits_.alignment);
  total_ += taken;
  if (taken > rest_.size) {
    const size_t slab = std::clamp(total_, smallest_slab, largest_slab);
    if (taken > slab / least_constants_in_a_slab) {
      return device_.allocate(bytes, data);
    }
    rest_ = device_.allocate(slab);
  }
  Buffer constant{rest_.memory, bytes, rest_.start};
  rest_.start += taken;
  rest_.size -= taken;
  if (data != nullptr) {
    Commands commands(device_);
    commands.write(constant, constant.start, bytes, data);
    commands.finish();
  }
  return constant;
}

}  // namespace ulna::opencl
