#pragma once

#include "backends/opencl/commands.hpp"
#include "backends/opencl/programs.hpp"

namespace ulna::opencl {

/// Where one of a part's tensors lies during a run.
struct Place {
  const Buffer* buffer = nullptr;
  size_t offset = 0;
};

/// The device cannot run a kernel in groups as large as its own limit promised.
class GroupTooLarge : public Error {
 public:
  GroupTooLarge(const Launch& launch, size_t allowed);
};

/// A launch with its arguments bound. One thread may use it at a time.
class Kernel {
 public:
  Kernel(const Launch& launch, const Built& built, const Device& device);

  /// Sets the arguments only if a tensor has moved. `places` is by tensor.
  void bind(std::span<const Place> places);

  /// See `Commands::launch`.
  cl_event enqueue(Commands& commands, bool is_timed = false) const;
  void add_to(CommandBuffer& to) const { to.add(kernel_.get(), global_size_, group_size_); }

 private:
  struct BufferArgument {
    Operand operand;
    /// It keeps no memory alive, and yet is never mistaken for a later buffer.
    std::weak_ptr<_cl_mem> memory{};
    /// In elements.
    cl_ulong offset = 0;
  };

  void set_arguments();

  Handle<cl_kernel> kernel_;
  size_t global_size_;
  size_t group_size_;
  std::vector<BufferArgument> buffer_arguments_;
  /// The argument after the buffers; see `Parameters::words`.
  std::vector<cl_ulong> numbers_;
  /// See kernels/common.cl.
  bool shares_buffers_;
  bool is_bound_ = false;
};

/// Times kernels on the device, through a queue of its own.
class Stopwatch {
 public:
  Stopwatch(const Device& device, Programs& programs, const DiskCache& cache);

  /// Runs the kernels once, and gives each one's microseconds.
  std::vector<double> time(std::span<const Kernel> kernels) const;

 private:
  const Device& device_;
  Handle<cl_command_queue> queue_;
  Kernel delay_;
};

/// What each launch takes, even if its kernel does nothing.
double measure_launch_microseconds(const Device& device, Programs& programs,
                                   const DiskCache& cache);

}  // namespace ulna::opencl
