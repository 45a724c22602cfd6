#include "backends/opencl/kernel.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <utility>

#include "base/arithmetic.hpp"

namespace ulna::opencl {
namespace {

/// About 60 microseconds on a desktop GPU.
constexpr int stopwatch_steps = 25000;

Kernel make_delay(int steps, const Device& device, Programs& programs, const DiskCache& cache) {
  Launch launch("delay", {"delay"}, 1, 1);
  launch.writes("y", {DataType::uint32, -1, std::make_shared<Buffer>(device.allocate(4))})
      .size("steps", steps);
  Kernel delay(launch, programs.build({&launch, 1}, device.traits(), cache)[0], device);
  delay.bind({});
  return delay;
}

/// Gives the buffer that the most tensors lie in, makes it null for those, and marks them in
/// `sharing`; see kernels/common.cl. The two bases are mostly the arena and a slab of constants.
cl_mem take_base(std::span<cl_mem> memories, int base, cl_ulong& sharing) {
  constexpr size_t most_marked = 32;
  memories = memories.first(std::min(memories.size(), most_marked));
  const auto commonest = std::ranges::max_element(memories, {}, [&](cl_mem memory) {
    return memory != nullptr ? std::ranges::count(memories, memory) : 0;
  });
  cl_mem taken = commonest != memories.end() ? *commonest : nullptr;
  for (size_t i = 0; i < memories.size() && taken != nullptr; ++i) {
    if (memories[i] == taken) {
      memories[i] = nullptr;
      sharing |= cl_ulong{1} << (2 * i + base);
    }
  }
  return taken;
}

}  // namespace

GroupTooLarge::GroupTooLarge(const Launch& launch, size_t allowed)
    : Error(ErrorKind::device, format("the kernel {} needs groups of {}, and the device allows {}",
                                      launch.kernel, launch.group_size, allowed)) {}

Kernel::Kernel(const Launch& launch, const Built& built, const Device& device)
    : global_size_(launch.groups * launch.group_size),
      group_size_(launch.group_size),
      shares_buffers_(built.shares_buffers) {
  if (!built.program) {
    fail(ErrorKind::device, "{}", built.failure);
  }
  kernel_ = ULNA_CL_CREATE(clCreateKernel, built.program.get(), launch.kernel.c_str());
  const auto allowed = ULNA_CL_INFO(size_t, clGetKernelWorkGroupInfo, kernel_.get(), device.id(),
                                    CL_KERNEL_WORK_GROUP_SIZE);
  if (allowed < group_size_) {
    throw GroupTooLarge(launch, allowed);
  }
  for (const Operand& operand : launch.tensors()) {
    buffer_arguments_.push_back({operand});
  }
  const std::vector<uint32_t>& words = launch.words();
  numbers_.resize(buffer_arguments_.size() + ceil_div(words.size(), 2));
  std::memcpy(&numbers_[buffer_arguments_.size()], words.data(), words.size() * sizeof(uint32_t));
}

void Kernel::bind(std::span<const Place> places) {
  for (auto& [operand, bound, bound_offset] : buffer_arguments_) {
    const Place place = operand.buffer ? Place{operand.buffer.get(), operand.buffer->start}
                                       : places[operand.tensor];
    const Handle<cl_mem>& memory = place.buffer->memory;
    const cl_ulong offset = place.offset / size_of(operand.storage) + operand.start;
    if (bound.owner_before(memory) || memory.owner_before(bound) || offset != bound_offset) {
      bound = memory;
      bound_offset = offset;
      is_bound_ = false;
    }
  }
  if (!is_bound_) {
    set_arguments();
    is_bound_ = true;
  }
}

void Kernel::set_arguments() {
  std::vector<cl_mem> memories;
  memories.reserve(buffer_arguments_.size());
  for (const auto& [operand, memory, offset] : buffer_arguments_) {
    numbers_[memories.size()] = offset * (shares_buffers_ ? size_of(operand.storage) : 1);
    memories.push_back(memory.lock().get());
  }
  cl_uint index = 0;
  const auto set_next = [&](size_t bytes, const void* value) {
    ULNA_CL(clSetKernelArg, kernel_.get(), index++, bytes, value);
  };
  if (shares_buffers_) {
    cl_ulong sharing = 0;
    for (const int base : {0, 1}) {
      cl_mem memory = take_base(memories, base, sharing);
      set_next(sizeof(void*), &memory);
    }
    set_next(sizeof(sharing), &sharing);
  }
  for (cl_mem memory : memories) {
    set_next(sizeof(void*), &memory);
  }
  set_next(numbers_.size() * sizeof(cl_ulong), numbers_.data());
}

cl_event Kernel::enqueue(Commands& commands, bool is_timed) const {
  return commands.launch(kernel_.get(), global_size_, group_size_, is_timed);
}

Stopwatch::Stopwatch(const Device& device, Programs& programs, const DiskCache& cache)
    : device_(device),
      queue_(device.create_timing_queue()),
      delay_(make_delay(stopwatch_steps, device, programs, cache)) {}

std::vector<double> Stopwatch::time(std::span<const Kernel> kernels) const {
  Commands commands(device_, queue_.get());
  // On an idle device, a kernel's time would include the host's time for launching it.
  for (size_t i = 0; i < kernels.size(); i += 2) {
    delay_.enqueue(commands);
  }
  std::vector<cl_event> events;
  events.reserve(kernels.size());
  for (const Kernel& kernel : kernels) {
    events.push_back(kernel.enqueue(commands, true));
  }
  commands.finish();
  std::vector<double> times;
  for (cl_event event : events) {
    const auto nanoseconds_at = [&](cl_profiling_info moment) {
      return ULNA_CL_INFO(cl_ulong, clGetEventProfilingInfo, event, moment);
    };
    const cl_ulong start = nanoseconds_at(CL_PROFILING_COMMAND_START);
    times.push_back(static_cast<double>(nanoseconds_at(CL_PROFILING_COMMAND_END) - start) / 1e3);
  }
  return times;
}

double measure_launch_microseconds(const Device& device, Programs& programs,
                                   const DiskCache& cache) {
  constexpr int rounds = 15;
  constexpr int launches = 64;
  const Kernel nothing = make_delay(0, device, programs, cache);
  std::array<double, rounds> times{};
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    Commands commands(device);
    for (int i = 0; i < launches; ++i) {
      nothing.enqueue(commands);
    }
    commands.finish();
    time = (std::chrono::steady_clock::now() - start) /
           std::chrono::duration<double, std::micro>(launches);
  }
  std::ranges::sort(times);
  return times[rounds / 2];
}

}  // namespace ulna::opencl
