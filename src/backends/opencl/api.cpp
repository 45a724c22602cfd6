#include "backends/opencl/api.hpp"

#include "base/error.hpp"
#include "platform/shared_library.hpp"
#include "platform/threads.hpp"

namespace ulna::opencl {
namespace {

void* find_function(const SharedLibrary& library, const char* name) {
  // A tool such as Oclgrind preloads its own functions.
  void* function = find_global_symbol(name);
  if (function == nullptr) {
    function = library.find(name);
  }
  if (function == nullptr && !library) {
    fail(ErrorKind::device, "OpenCL is not installed: there is no libOpenCL.so");
  }
  if (function == nullptr) {
    fail(ErrorKind::device, "the OpenCL library lacks {}; version 1.2 is needed", name);
  }
  return function;
}

Api load() {
  SharedLibrary library("libOpenCL.so.1");
  if (!library) {
    library = SharedLibrary("libOpenCL.so");
  }
  library.never_close();
  Api functions{};
#define ULNA_FIND(name) \
  functions.name = reinterpret_cast<decltype(functions.name)>(find_function(library, #name));
  ULNA_OPENCL_FUNCTIONS(ULNA_FIND)
#undef ULNA_FIND
  functions.process = process_id();
  return functions;
}

std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_INVALID_BUFFER_SIZE:
      return " (the device is out of memory)";
    case CL_OUT_OF_RESOURCES:
      return " (the device is out of resources)";
    case CL_OUT_OF_HOST_MEMORY:
      return " (the driver is out of host memory)";
    case CL_DEVICE_NOT_AVAILABLE:
      return " (the device is not available)";
    case CL_COMPILER_NOT_AVAILABLE:
      return " (the driver has no compiler)";
    default:
      return "";
  }
}

}  // namespace

const Api& api() {
  static Api functions = load();  // Not const, so that tests can put a failing driver in.
  return functions;
}

void refuse_forked_child() {
  if (api().process != process_id()) {
    fail(ErrorKind::device,
         "OpenCL does not work in a process that was forked after it started; fork first, or "
         "start the process afresh (\"spawn\" in Python's multiprocessing)");
  }
}

std::string describe_error(cl_int status) {
  return format("error {}{}", status, meaning_of(status));
}

void check(cl_int status, std::string_view function) {
  if (status != CL_SUCCESS) {
    fail(ErrorKind::device, "{} failed with {}", function, describe_error(status));
  }
}

Handle<cl_context> own(cl_context context) { return {context, api().clReleaseContext}; }
Handle<cl_command_queue> own(cl_command_queue queue) {
  return {queue, api().clReleaseCommandQueue};
}
Handle<cl_mem> own(cl_mem memory) { return {memory, api().clReleaseMemObject}; }
Handle<cl_program> own(cl_program program) { return {program, api().clReleaseProgram}; }
Handle<cl_kernel> own(cl_kernel kernel) { return {kernel, api().clReleaseKernel}; }
Handle<cl_event> own(cl_event event) { return {event, api().clReleaseEvent}; }

}  // namespace ulna::opencl
