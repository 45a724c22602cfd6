#include "allocators.hpp"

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

/// Linking OpenCL would make every application need it. The driver that made the context is loaded
/// already, under one of these names.
SharedLibrary loaded_opencl() {
  for (const char* name : {"libOpenCL.so.1", "libOpenCL.so", "libmali.so.1", "libmali.so",
                           "libMali.so", "libGLES_mali.so"}) {
    if (SharedLibrary::is_loaded(name)) {
      return SharedLibrary(name, RTLD_LAZY);
    }
  }
  not_covered("a custom allocator for an OpenCL library of an unusual name");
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
  SharedLibrary opencl_ = loaded_opencl();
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
