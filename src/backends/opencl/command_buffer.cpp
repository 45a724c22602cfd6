#include "backends/opencl/command_buffer.hpp"

#include <utility>

#include "base/error.hpp"

namespace ulna::opencl {
namespace {

// From OpenCL 3.0 and cl_ext.h.
constexpr cl_device_info extensions_with_version = 0x1060;
constexpr cl_device_info required_queue_properties = 0x12aa;

struct VersionedExtension {
  cl_uint version;
  char name[64];
};

constexpr cl_uint revision(cl_uint major, cl_uint minor, cl_uint patch) {
  return major << 22 | minor << 12 | patch;
}

/// Any provisional revision could change signatures, and 0.9.5 did. But those of the five functions
/// here are the same from 0.9.0 to 0.9.8, which became the final 1.0.0.
bool is_known_revision(cl_uint version) {
  return (version >= revision(0, 9, 0) && version <= revision(0, 9, 8)) ||
         (version >= revision(1, 0, 0) && version < revision(2, 0, 0));
}

}  // namespace

bool has_command_buffers(cl_device_id device) {
  // Before OpenCL 3.0, a driver need not tell its revisions.
  size_t bytes = 0;
  if (api().clGetDeviceInfo(device, extensions_with_version, 0, nullptr, &bytes) != CL_SUCCESS) {
    return false;
  }
  std::vector<VersionedExtension> extensions(bytes / sizeof(VersionedExtension) + 1);
  api().clGetDeviceInfo(device, extensions_with_version, bytes, extensions.data(), nullptr);
  const auto is_usable = [](const VersionedExtension& extension) {
    return std::string_view(extension.name) == "cl_khr_command_buffer" &&
           is_known_revision(extension.version);
  };
  cl_command_queue_properties required = 0;
  return std::ranges::any_of(extensions, is_usable) &&
         api().clGetDeviceInfo(device, required_queue_properties, sizeof(required), &required,
                               nullptr) == CL_SUCCESS &&
         required == 0;
}

CommandBuffer::CommandBuffer(const Device& device) {
  const auto platform =
      ULNA_CL_INFO(cl_platform_id, clGetDeviceInfo, device.id(), CL_DEVICE_PLATFORM);
  const auto require = [platform](const char* name) {
    void* function = api().clGetExtensionFunctionAddressForPlatform(platform, name);
    if (function == nullptr) {
      fail(ErrorKind::device, "the driver lacks {}", name);
    }
    return function;
  };
#define ULNA_FIND(name) name = reinterpret_cast<decltype(name)>(require(#name))
  ULNA_FIND(clCreateCommandBufferKHR);
  ULNA_FIND(clCommandNDRangeKernelKHR);
  ULNA_FIND(clFinalizeCommandBufferKHR);
  ULNA_FIND(clEnqueueCommandBufferKHR);
  ULNA_FIND(clReleaseCommandBufferKHR);
#undef ULNA_FIND
  cl_command_queue queue = device.queue();
  id_ = checked_result(clCreateCommandBufferKHR, "clCreateCommandBufferKHR", 1, &queue, nullptr);
}

/// The queue runs in order, and so the launches do.
void CommandBuffer::add(cl_kernel kernel, size_t items, size_t group_size) {
  check(clCommandNDRangeKernelKHR(id_, nullptr, nullptr, kernel, 1, nullptr, &items, &group_size, 0,
                                  nullptr, nullptr, nullptr),
        "clCommandNDRangeKernelKHR");
}

void CommandBuffer::finalize() {
  check(clFinalizeCommandBufferKHR(id_), "clFinalizeCommandBufferKHR");
}

bool CommandBuffer::enqueue(cl_event* event) const {
  const cl_int status = clEnqueueCommandBufferKHR(0, nullptr, id_, 0, nullptr, event);
  // Before 0.9.8 it is refused while it is "pending", which on PoCL can outlast clFinish.
  if (status == CL_INVALID_OPERATION) {
    return false;
  }
  check(status, "clEnqueueCommandBufferKHR");
  return true;
}

void CommandBuffer::release() noexcept {
  const std::lock_guard lock(releasing_);
  if (id_ != nullptr) {
    clReleaseCommandBufferKHR(std::exchange(id_, nullptr));
  }
}

}  // namespace ulna::opencl
