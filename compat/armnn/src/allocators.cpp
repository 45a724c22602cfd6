#include "allocators.hpp"

#include <algorithm>
#include <array>

#include <ulna/opencl.hpp>

#include "errors.hpp"
#include "shared_library.hpp"

namespace ulna::compat {
namespace {

using CustomAllocator = std::shared_ptr<armnn::ICustomAllocator>;

class HostAllocator final : public Allocator {
 public:
  explicit HostAllocator(CustomAllocator allocator) : allocator_(std::move(allocator)) {}

  void* allocate(size_t bytes, size_t alignment) override {
    return allocator_->allocate(bytes, alignment);
  }
  void deallocate(void* memory, size_t) noexcept override { allocator_->free(memory); }

 private:
  CustomAllocator allocator_;
};

/// Whether it is an OpenCL library with this device.
bool has_device(const SharedLibrary& library, cl_device_id device) {
  if (!library.has("clGetPlatformIDs") || !library.has("clGetDeviceIDs") ||
      !library.has("clCreateBuffer")) {
    return false;
  }
  const auto list_devices = library.function<decltype(clGetDeviceIDs)>("clGetDeviceIDs");
  // More than any machine has.
  constexpr cl_uint most = 64;
  std::array<cl_platform_id, most> platforms{};
  library.function<decltype(clGetPlatformIDs)>("clGetPlatformIDs")(most, platforms.data(), nullptr);
  return std::ranges::any_of(platforms, [&](cl_platform_id platform) {
    std::array<cl_device_id, most> devices{};
    return platform != nullptr &&
           list_devices(platform, CL_DEVICE_TYPE_ALL, most, devices.data(), nullptr) ==
               CL_SUCCESS &&
           std::ranges::count(devices, device) > 0;
  });
}

/// Linking OpenCL would make every application need it. Whichever library the engine has chosen,
/// it is loaded, and has the context's device.
SharedLibrary library_of(const opencl::Context& context) {
  const std::optional<SharedLibrary> found = SharedLibrary::find_loaded(
      [&](const SharedLibrary& library) { return has_device(library, context.device()); });
  if (!found) {
    throw armnn::RuntimeException("no library that is loaded lists the device of GpuAcc");
  }
  return *found;
}

/// Makes buffers over the application's host memory. A GPU that shares memory with the processor
/// can work in it, and the driver of any other keeps a copy.
class GpuAllocator final : public Allocator {
 public:
  explicit GpuAllocator(CustomAllocator allocator) : allocator_(std::move(allocator)) {}

  void* allocate(size_t bytes, size_t alignment) override {
    // Drivers use host memory in place only if it starts on a page.
    constexpr size_t page = 4096;
    void* memory = allocator_->allocate(bytes, std::max(alignment, page));
    if (memory == nullptr) {
      return nullptr;
    }
    cl_mem buffer = create_(context.handle(), CL_MEM_USE_HOST_PTR, bytes, memory, nullptr);
    if (buffer == nullptr) {
      allocator_->free(memory);
    }
    return buffer;
  }

  void deallocate(void* given, size_t) noexcept override {
    auto* const buffer = static_cast<cl_mem>(given);
    void* memory = nullptr;
    describe_(buffer, CL_MEM_HOST_PTR, sizeof memory, &memory, nullptr);
    finish_(context.queue());
    release_(buffer);
    allocator_->free(memory);
  }

  const opencl::Context context;

 private:
  CustomAllocator allocator_;
  SharedLibrary opencl_ = library_of(context);
  decltype(&clCreateBuffer) create_ = opencl_.function<decltype(clCreateBuffer)>("clCreateBuffer");
  decltype(&clFinish) finish_ = opencl_.function<decltype(clFinish)>("clFinish");
  decltype(&clGetMemObjectInfo) describe_ =
      opencl_.function<decltype(clGetMemObjectInfo)>("clGetMemObjectInfo");
  decltype(&clReleaseMemObject) release_ =
      opencl_.function<decltype(clReleaseMemObject)>("clReleaseMemObject");
};

void use_gpu_allocator(const CustomAllocator& allocator, RuntimeOptions& options) try {
  const auto adapted = std::make_shared<GpuAllocator>(allocator);
  options.allocators["opencl"] = adapted;
  options.opencl_context = &adapted->context;
} catch (const Error& error) {
  ARMNN_LOG(warning) << "GpuAcc is not here, so its allocator is not used: " << error.what();
}

}  // namespace

bool is_on_host(const armnn::BackendId& backend) {
  return backend == armnn::Compute::CpuRef || backend == armnn::Compute::CpuAcc;
}

void use_allocator(const armnn::BackendId& backend, const CustomAllocator& allocator,
                   RuntimeOptions& options) {
  if (allocator == nullptr) {
    raise<armnn::InvalidArgumentException>("the allocator of {} is null", backend.Get());
  }
  if (allocator->GetMemorySourceType() != armnn::MemorySource::Malloc) {
    not_covered("a custom allocator of another source than Malloc");
  }
  if (is_on_host(backend)) {
    options.allocators.try_emplace("cpu", std::make_shared<HostAllocator>(allocator));
  } else if (backend == armnn::Compute::GpuAcc) {
    use_gpu_allocator(allocator, options);
  } else {
    not_covered(format("a custom allocator for {}", backend.Get()));
  }
}

}  // namespace ulna::compat
