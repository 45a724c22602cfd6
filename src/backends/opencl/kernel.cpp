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

}  // namespace

GroupTooLarge::GroupTooLarge(const Launch& launch, size_t allowed)
    : Error(ErrorKind::device, format("the kernel {} needs groups of {}, and the device allows {}",
                                      launch.kernel, launch.group_size, allowed)) {}

Kernel::Kernel(const Launch& launch, const Built& built, const Device& device)
    : global_size_(launch.groups * launch.group_size), group_size_(launch.group_size) {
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
  cl_uint index = 0;
  for (auto& [operand, bound] : buffer_arguments_) {
    const Place place = operand.buffer ? Place{operand.buffer.get()} : places[operand.tensor];
    const Handle<cl_mem>& memory = place.buffer->memory;
    if (bound.owner_before(memory) || memory.owner_before(bound)) {
      cl_mem handle = memory.get();
      ULNA_CL(clSetKernelArg, kernel_.get(), index, sizeof(void*), &handle);
      bound = memory;
    }
    const cl_ulong offset = place.offset / size_of(operand.storage) + operand.start;
    numbers_are_set_ &= std::exchange(numbers_[index++], offset) == offset;
  }
  if (!numbers_are_set_) {
    ULNA_CL(clSetKernelArg, kernel_.get(), index, numbers_.size() * sizeof(cl_ulong),
            numbers_.data());
    numbers_are_set_ = true;
  }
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
