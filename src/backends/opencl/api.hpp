#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

// OpenCL's C interface. The loader is opened at run time, so Ulna also runs where there is none.

namespace ulna::opencl {

// clang-format off
#define ULNA_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) \
  X(clCreateKernel) X(clCreateProgramWithBinary) X(clCreateProgramWithSource) \
  X(clEnqueueCopyBufferRect) \
  X(clCreateSubBuffer) X(clEnqueueFillBuffer) X(clEnqueueMapBuffer) X(clEnqueueNDRangeKernel) \
  X(clEnqueueReadBuffer) X(clEnqueueUnmapMemObject) X(clEnqueueWriteBuffer) X(clFinish) \
  X(clFlush) X(clGetCommandQueueInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
  X(clGetEventInfo) X(clGetEventProfilingInfo) X(clGetKernelWorkGroupInfo) X(clGetMemObjectInfo) \
  X(clGetPlatformIDs) X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue) \
  X(clReleaseContext) X(clReleaseEvent) X(clReleaseKernel) X(clReleaseMemObject) \
  X(clReleaseProgram) X(clRetainCommandQueue) X(clRetainContext) X(clRetainMemObject) \
  X(clSetKernelArg) X(clWaitForEvents) X(clCreateImage) X(clGetExtensionFunctionAddressForPlatform)
// clang-format on

struct Api {
#define ULNA_DECLARE(name) decltype(&::name) name;  // NOLINT(bugprone-macro-parentheses)
  ULNA_OPENCL_FUNCTIONS(ULNA_DECLARE)
#undef ULNA_DECLARE
  /// The one that opened the loader.
  int process;
};

/// Throws if no library opens. $ULNA_OPENCL_LIBRARY can name one.
const Api& api();

/// If the library of `api` has no device: why the others that are installed did not open.
const std::string& library_failures();

/// Throws in a process that was forked after OpenCL started, where a driver would hang.
void refuse_forked_child();

/// "error -5 (the device is out of resources)"
std::string describe_error(cl_int status);

/// Throws an Error of the kind `device`, unless the status is CL_SUCCESS.
void check(cl_int status, std::string_view function);

/// Holds a reference on an OpenCL object.
template <class T>
using Handle = std::shared_ptr<std::remove_pointer_t<T>>;

/// Each takes a reference over.
Handle<cl_context> own(cl_context context);
Handle<cl_command_queue> own(cl_command_queue queue);
Handle<cl_mem> own(cl_mem memory);
Handle<cl_program> own(cl_program program);
Handle<cl_kernel> own(cl_kernel kernel);
Handle<cl_event> own(cl_event event);

template <class Function, class... Args>
auto checked_result(Function function, std::string_view name, Args... args) {
  cl_int status = CL_SUCCESS;
  const auto result = function(args..., &status);
  check(status, name);
  return result;
}

template <class T, class Function, class... Args>
T checked_info(Function function, std::string_view name, Args... args) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are handles.
  check(function(args..., sizeof(T), &value, nullptr), name);
  return value;
}

/// Checked calls: of a function that returns its status, that makes an object, or that is a query.
#define ULNA_CL(function, ...) check(api().function(__VA_ARGS__), #function)
#define ULNA_CL_CREATE(function, ...) own(checked_result(api().function, #function, __VA_ARGS__))
#define ULNA_CL_INFO(T, function, ...) checked_info<T>(api().function, #function, __VA_ARGS__)

}  // namespace ulna::opencl
