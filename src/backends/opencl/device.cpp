#include "backends/opencl/device.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <mutex>
#include <optional>

#include "backends/opencl/command_buffer.hpp"
#include "base/allocation.hpp"
#include "base/error.hpp"

namespace ulna::opencl {
namespace {

// From cl_ext.h, which older headers lack.
constexpr cl_int platform_not_found = -1001;
constexpr cl_device_info nvidia_compute_capability = 0x4000;
constexpr cl_device_info half_fp_config = 0x1033;
constexpr cl_device_info image_pitch_alignment = 0x104a;

/// Compute capabilities.
constexpr cl_uint ampere = 8;
constexpr cl_uint hopper = 9;

/// PCI's numbers for AMD, NVIDIA and Intel.
constexpr cl_uint desktop_vendors[] = {0x1002, 0x10de, 0x8086};

/// Mesa's driver for processors silently leaves a work-item's loops after 65,535 turns in all, and
/// a kernel may have several.
constexpr int64_t longest_llvmpipe_loop = 16384;

/// Larger groups gain nothing, and NVIDIA's driver promises no more for any kernel.
constexpr size_t largest_group = 256;

template <class T>
T info(cl_device_id device, cl_device_info what) {
  return ULNA_CL_INFO(T, clGetDeviceInfo, device, what);
}

/// For a query that the driver may refuse.
template <class T>
T info_or_zero(cl_device_id device, cl_device_info what) {
  T value{};
  return api().clGetDeviceInfo(device, what, sizeof(T), &value, nullptr) == CL_SUCCESS ? value : 0;
}

template <class T>
std::vector<T> list_info(cl_device_id device, cl_device_info what) {
  size_t bytes = 0;
  ULNA_CL(clGetDeviceInfo, device, what, 0, nullptr, &bytes);
  std::vector<T> items(bytes / sizeof(T) + 1);
  ULNA_CL(clGetDeviceInfo, device, what, bytes, items.data(), nullptr);
  return items;
}

std::string text_info(cl_device_id device, cl_device_info what) {
  return list_info<char>(device, what).data();
}

bool has_extension(cl_device_id device, std::string_view name) {
  return text_info(device, CL_DEVICE_EXTENSIONS).find(name) != std::string::npos;
}

bool is_gpu(cl_device_id device) {
  return (info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

/// Those that can build programs. One broken driver does not hide the others' devices.
std::vector<cl_device_id> all_devices() {
  refuse_forked_child();
  // Some drivers give a second thread no device while the first is still starting them.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);

  cl_uint count = 0;
  const cl_int status = api().clGetPlatformIDs(0, nullptr, &count);
  if (status == platform_not_found || (status == CL_SUCCESS && count == 0)) {
    return {};
  }
  check(status, "clGetPlatformIDs");
  std::vector<cl_platform_id> platforms(count);
  ULNA_CL(clGetPlatformIDs, count, platforms.data(), nullptr);

  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : platforms) {
    if (api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) == CL_SUCCESS &&
        count > 0) {
      devices.resize(devices.size() + count);
      ULNA_CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, count,
              devices.data() + devices.size() - count, nullptr);
    }
  }
  std::erase_if(devices, [](cl_device_id device) {
    return info_or_zero<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE ||
           info_or_zero<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE;
  });
  return devices;
}

bool contains_ignoring_case(std::string_view text, std::string_view part) {
  const auto same = [](unsigned char a, unsigned char b) { return tolower(a) == tolower(b); };
  return std::search(text.begin(), text.end(), part.begin(), part.end(), same) != text.end();
}

/// Why the kernels cannot run on a device; nothing if they can.
std::optional<std::string> shortcoming_of(cl_device_id device) {
  const std::string version = text_info(device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    return format("has {}; version 1.2 is needed", version);
  }
  if (text_info(device, CL_DEVICE_PROFILE) == "EMBEDDED_PROFILE" &&
      !has_extension(device, "cles_khr_int64")) {
    return "has no 64-bit integers";
  }
  return std::nullopt;
}

/// Whether local memory is faster than the caches.
bool has_fast_local(cl_device_id device) {
  // Mali's drivers differ in the vendor's number that they give, so phones go by their names.
  const std::string name = text_info(device, CL_DEVICE_NAME) + text_info(device, CL_DEVICE_VENDOR);
  for (const std::string_view phone : {"Mali", "Immortalis", "Adreno", "Qualcomm"}) {
    if (contains_ignoring_case(name, phone)) {
      return false;
    }
  }
  // Mesa's Rusticl calls every device's local memory global.
  return is_gpu(device) &&
         (info<cl_device_local_mem_type>(device, CL_DEVICE_LOCAL_MEM_TYPE) == CL_LOCAL ||
          std::ranges::count(desktop_vendors, info<cl_uint>(device, CL_DEVICE_VENDOR_ID)) > 0);
}

bool halves_have(cl_device_id device, cl_device_fp_config needed) {
  return has_extension(device, "cl_khr_fp16") &&
         (info_or_zero<cl_device_fp_config>(device, half_fp_config) & needed) == needed;
}

ByteDots byte_dots_of(cl_device_id device) {
  if (has_extension(device, "cl_arm_integer_dot_product_int8")) {
    return ByteDots::arm;
  }
  // Intel's compiler declares Khronos's functions only in OpenCL C 3.0.
  return has_extension(device, "cl_khr_integer_dot_product") &&
                 text_info(device, CL_DEVICE_VERSION).starts_with("OpenCL 3.")
             ? ByteDots::khronos
             : ByteDots::none;
}

ImageLimits image_limits_of(cl_device_id device) {
  ImageLimits limits;
  if (info_or_zero<cl_bool>(device, CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE) {
    return limits;
  }
  limits.longest_line = info_or_zero<size_t>(device, CL_DEVICE_IMAGE_MAX_BUFFER_SIZE);
  // Only a device that makes images of two dimensions from buffers has this alignment.
  if (const auto alignment = info_or_zero<cl_uint>(device, image_pitch_alignment); alignment > 0) {
    limits.widest = info_or_zero<size_t>(device, CL_DEVICE_IMAGE2D_MAX_WIDTH);
    limits.tallest = info_or_zero<size_t>(device, CL_DEVICE_IMAGE2D_MAX_HEIGHT);
    limits.row_alignment = alignment;
  }
  return limits;
}

/// Of several, a usable one, and of those a GPU.
cl_device_id best_of(const std::vector<cl_device_id>& devices) {
  return *std::ranges::min_element(devices, {}, [](cl_device_id device) {
    return std::pair(shortcoming_of(device).has_value(), !is_gpu(device));
  });
}

cl_device_id choose_device(std::string_view choice) {
  const std::vector<cl_device_id> devices = all_devices();
  if (devices.empty()) {
    fail(ErrorKind::device, "no OpenCL driver offers a device{}{}",
         library_failures().empty() ? "" : "; ", library_failures());
  }
  if (choice.empty()) {
    return best_of(devices);
  }
  size_t index = 0;
  const auto [end, error] = std::from_chars(choice.begin(), choice.end(), index);
  const bool is_number = error == std::errc() && end == choice.end();
  if (is_number && index < devices.size()) {
    return devices[index];
  }
  std::vector<std::string> listed;
  // Two drivers may offer one GPU, as Mesa's Clover and Rusticl do.
  std::vector<cl_device_id> named;
  for (cl_device_id device : devices) {
    const std::string name = text_info(device, CL_DEVICE_NAME);
    // A long number may be a part of a name, as in "4090".
    if ((!is_number || choice.size() > 2) && contains_ignoring_case(name, choice)) {
      named.push_back(device);
    }
    listed.push_back(format("{} ({})", listed.size(), name));
  }
  if (!named.empty()) {
    return best_of(named);
  }
  fail(ErrorKind::invalid_option, "there is no OpenCL device '{}'; there are: {}", choice,
       join(listed));
}

Traits traits_of(cl_device_id device) {
  const std::string name = text_info(device, CL_DEVICE_NAME);
  const std::string version = text_info(device, CL_DEVICE_VERSION);
  if (const std::optional<std::string> shortcoming = shortcoming_of(device)) {
    fail(ErrorKind::device, "{} {}", name, *shortcoming);
  }
  const std::string driver = text_info(device, CL_DRIVER_VERSION);
  const size_t group_size =
      std::min({largest_group, info<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                list_info<size_t>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0]});
  const bool is_nvidia = version.find("CUDA") != std::string::npos &&
                         has_extension(device, "cl_nv_device_attribute_query");
  const cl_uint generation = is_nvidia ? info<cl_uint>(device, nvidia_compute_capability) : 0;
  return {
      .name = name,
      .version =
          format("{}, driver {}", version.substr(0, version.find_last_not_of(' ') + 1), driver),
      .identity = format("{}; {}; {}", name, version, driver),
      .memory_bytes = info<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .largest_buffer = info<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .alignment = std::max<size_t>(info<cl_uint>(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8,
                                    default_alignment),
      .local_bytes = info<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE),
      .group_size = static_cast<int>(std::bit_floor(group_size)),
      .compute_units = static_cast<int>(info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
      .longest_loop = name.starts_with("llvmpipe") ? longest_llvmpipe_loop
                                                   : std::numeric_limits<int64_t>::max(),
      .is_gpu = is_gpu(device),
      .has_fast_local = has_fast_local(device),
      .has_half_arithmetic = halves_have(device, CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST),
      .keeps_half_subnormals = halves_have(device, CL_FP_DENORM),
      .byte_dots = byte_dots_of(device),
      .images = image_limits_of(device),
      .has_command_buffers = has_command_buffers(device),
      .records_images = !contains_ignoring_case(version, "PoCL") || driver.starts_with("3."),
      .has_inline_ptx = generation >= ampere,
      .is_hopper = generation == hopper,
      .has_warpgroups = generation == hopper,
      .compiles_in_parallel = is_nvidia,
      .finish_reports_failures = is_nvidia,
      .shares_buffer_arguments = is_nvidia,
      .needs_flushes = !is_nvidia,
  };
}

cl_device_id checked_device_of(cl_context context, cl_command_queue queue) {
  if (context == nullptr || queue == nullptr) {
    fail(ErrorKind::invalid_option, "the OpenCL context and queue may not be null");
  }
  if (ULNA_CL_INFO(cl_context, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) != context) {
    fail(ErrorKind::invalid_option, "the OpenCL queue belongs to another context");
  }
  const auto properties =
      ULNA_CL_INFO(cl_command_queue_properties, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
    fail(ErrorKind::invalid_option, "the OpenCL queue runs out of order; it must run in order");
  }
  return ULNA_CL_INFO(cl_device_id, clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE);
}

}  // namespace

std::vector<std::string> device_names() {
  std::vector<std::string> names;
  for (cl_device_id device : all_devices()) {
    names.push_back(text_info(device, CL_DEVICE_NAME));
  }
  return names;
}

Device::Device(std::string_view choice) : id_(choose_device(choice)), traits_(traits_of(id_)) {
  const cl_context_properties properties[] = {
      CL_CONTEXT_PLATFORM,
      reinterpret_cast<cl_context_properties>(info<cl_platform_id>(id_, CL_DEVICE_PLATFORM)), 0};
  context_ = ULNA_CL_CREATE(clCreateContext, properties, 1, &id_, nullptr, nullptr);
  queue_ = ULNA_CL_CREATE(clCreateCommandQueue, context(), id_, 0);
}

Device::Device(cl_context context, cl_command_queue queue)
    : id_(checked_device_of(context, queue)), traits_(traits_of(id_)) {
  ULNA_CL(clRetainContext, context);
  context_ = own(context);
  ULNA_CL(clRetainCommandQueue, queue);
  queue_ = own(queue);
}

Buffer Device::allocate(size_t bytes, const void* data) const {
  if (bytes > traits_.largest_buffer) {
    fail(ErrorKind::device, "{} bytes are needed in one buffer, and the device allows {}", bytes,
         traits_.largest_buffer);
  }
  // OpenCL has no empty buffers.
  void* copied = bytes > 0 ? const_cast<void*>(data) : nullptr;
  const cl_mem_flags flags = CL_MEM_READ_WRITE | (copied != nullptr ? CL_MEM_COPY_HOST_PTR : 0);
  return {ULNA_CL_CREATE(clCreateBuffer, context(), flags, std::max<size_t>(bytes, 1), copied),
          bytes};
}

Handle<cl_command_queue> Device::create_timing_queue() const {
  return ULNA_CL_CREATE(clCreateCommandQueue, context(), id_, CL_QUEUE_PROFILING_ENABLE);
}

}  // namespace ulna::opencl
