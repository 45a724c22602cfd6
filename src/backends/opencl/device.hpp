#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "backends/opencl/api.hpp"

namespace ulna::opencl {

/// Whose extension gives the dot product of four bytes. Tests have it `spelled_out` on any device.
enum class ByteDots { none, arm, khronos, spelled_out };

/// Of images that lie in a buffer, in pixels. They are 0 where the device has no such images.
struct ImageLimits {
  /// With one dimension.
  size_t longest_line = 0;
  /// With two.
  size_t widest = 0;
  size_t tallest = 0;
  size_t row_alignment = 1;
};

/// All that kernels and plans are chosen by.
struct Traits {
  std::string name;
  /// Of OpenCL and of the driver.
  std::string version;
  /// Changes whenever a compiled program might no longer fit.
  std::string identity;
  size_t memory_bytes;
  size_t largest_buffer;
  size_t alignment;
  size_t local_bytes;
  /// The most work-items in a group: a power of two.
  int group_size;
  int compute_units;
  /// The most terms that one work-item may go through.
  int64_t longest_loop;
  bool is_gpu;
  /// Whether staging tiles in local memory pays.
  bool has_fast_local;
  /// Whether it computes in halves, and rounds them to the nearest.
  bool has_half_arithmetic;
  /// Otherwise a product of halves that is below 6e-5 counts as zero.
  bool keeps_half_subnormals;
  ByteDots byte_dots;
  ImageLimits images;
  bool has_command_buffers;
  /// Whether they can take a kernel that reads an image. PoCL 3 can, but PoCL 6 crashes.
  bool records_images;
  /// NVIDIA from Ampere on: tensor cores and asynchronous copies.
  bool has_inline_ptx;
  /// NVIDIA's Hopper, to which the finer cost rules are fitted.
  bool is_hopper;
  /// Whether its own instructions can be used; see hopper.hpp.
  bool has_warpgroups;
  /// Every driver should, but not every one survives it. NVIDIA's is known to.
  bool compiles_in_parallel;
  /// Whether clFinish fails if a kernel has, as on NVIDIA, where an event slows each launch.
  bool finish_reports_failures;
  /// Whether a kernel is given a buffer once for all its tensors there; see kernels/common.cl.
  bool shares_buffer_arguments;
  /// Whether a command may lie in the queue until a flush.
  bool needs_flushes;

  /// Such as Mali and Adreno. Only they use the features below, which processors emulate.
  bool is_mobile_gpu() const { return is_gpu && !has_fast_local; }
  bool sums_in_halves() const {
    return is_mobile_gpu() && has_half_arithmetic && keeps_half_subnormals;
  }
  bool uses_byte_dots() const { return is_mobile_gpu() && byte_dots != ByteDots::none; }
  bool uses_images() const { return is_mobile_gpu() && images.longest_line > 0; }
  bool uses_command_buffers() const {
    return is_mobile_gpu() && has_command_buffers && (records_images || !uses_images());
  }

  /// For kernels that any size suits: a few warps, so that a compute unit holds several groups.
  int usual_group_size() const { return std::min(128, group_size); }
};

struct Buffer {
  Handle<cl_mem> memory;
  size_t size = 0;
  /// In `memory`. It is 0 but for constants; see constants.hpp.
  size_t start = 0;

  cl_mem get() const { return memory.get(); }
  size_t byte_size() const { return size; }
};

/// The names of the devices of all platforms.
std::vector<std::string> device_names();

/// A context, and an in-order queue on one of its devices. It is safe from many threads.
class Device {
 public:
  /// `choice` is as `RuntimeOptions::opencl_device`.
  explicit Device(std::string_view choice);
  Device(cl_context context, cl_command_queue queue);

  cl_device_id id() const { return id_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue queue() const { return queue_.get(); }
  const Traits& traits() const { return traits_; }

  /// Copies `data`, unless that is null.
  Buffer allocate(size_t bytes, const void* data = nullptr) const;

  /// Another queue, whose events have times.
  Handle<cl_command_queue> create_timing_queue() const;

 private:
  cl_device_id id_;
  Traits traits_;
  Handle<cl_context> context_;
  Handle<cl_command_queue> queue_;
};

}  // namespace ulna::opencl
