#include "backends/opencl/api.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <vector>

#include "backends/opencl/buffer_users.hpp"
#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/function_ref.hpp"
#include "platform/shared_library.hpp"
#include "platform/threads.hpp"

namespace ulna::opencl {
namespace {

/// The loaders, and then the drivers that boards with a Mali GPU have in place of one.
constexpr const char* usual_libraries[] = {"libOpenCL.so.1", "libOpenCL.so", "libmali.so.1",
                                           "libmali.so",     "libMali.so",   "libGLES_mali.so"};

/// Throws if `find` gives null for any.
Api functions_from(std::string_view library, FunctionRef<void*(const char*)> find) {
  const auto require = [&](const char* name) {
    void* function = find(name);
    if (function == nullptr) {
      fail(ErrorKind::device, "{} lacks {}, which OpenCL 1.2 has", library, name);
    }
    return function;
  };
  Api functions{};
#define ULNA_FIND(name) functions.name = reinterpret_cast<decltype(functions.name)>(require(#name));
  ULNA_OPENCL_FUNCTIONS(ULNA_FIND)
#undef ULNA_FIND
  functions.process = process_id();
  return functions;
}

/// With `prefers_program`, the functions that the program has already come first: a tool such as
/// Oclgrind preloads its own.
Api open_library(const std::string& name, bool prefers_program) {
  // Mali's libraries refer to functions of window systems that need not be installed.
  SharedLibrary library(name, /*is_lazy=*/true);
  library.never_close();
  return functions_from(name, [&](const char* function) {
    void* own = prefers_program ? find_global_symbol(function) : nullptr;
    if (own == nullptr && !library) {
      fail(ErrorKind::device, "{}", library.failure());
    }
    return own != nullptr ? own : library.find(function);
  });
}

/// Mesa's drivers are platforms even on a machine where they have no device.
bool has_devices(const Api& functions) {
  cl_uint count = 0;
  if (functions.clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    return false;
  }
  std::vector<cl_platform_id> platforms(count);
  return functions.clGetPlatformIDs(count, platforms.data(), nullptr) == CL_SUCCESS &&
         std::ranges::any_of(platforms, [&](cl_platform_id platform) {
           return functions.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) ==
                      CL_SUCCESS &&
                  count > 0;
         });
}

struct Library {
  Api functions;
  std::string failures{};
};

/// The first library that has a device, or else the first that opens.
Library load() {
  if (const char* named = secure_getenv("ULNA_OPENCL_LIBRARY"); named != nullptr && *named != 0) {
    return {with_context("ULNA_OPENCL_LIBRARY", [&] { return open_library(named, false); })};
  }
  std::optional<Api> first;
  std::vector<std::string> failures;
  for (const char* name : usual_libraries) {
    try {
      const Api functions = open_library(name, /*prefers_program=*/!first);
      if (has_devices(functions)) {
        return {functions};
      }
      first = first.value_or(functions);
    } catch (const Error& error) {
      // That a library is simply not there is worth saying only of the usual loader.
      const std::string_view failure = error.what();
      if (name == usual_libraries[0] || !failure.starts_with(format("{}: cannot open", name))) {
        // The message may name only another library that this one needs.
        const bool has_name = failure.find(name) != std::string_view::npos;
        failures.push_back(has_name ? std::string(failure) : format("{}: {}", name, failure));
      }
    }
  }
  if (!first) {
    fail(ErrorKind::device, "no OpenCL library opens: {}", join(failures));
  }
  return {*first, join(failures)};
}

const Library& loaded_library() {
  static Library library = load();  // Not const, so that tests can put a failing driver in.
  return library;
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

const Api& api() { return loaded_library().functions; }

const std::string& library_failures() { return loaded_library().failures; }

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
Handle<cl_mem> own(cl_mem memory) { return tracking_users({memory, api().clReleaseMemObject}); }
Handle<cl_program> own(cl_program program) { return {program, api().clReleaseProgram}; }
Handle<cl_kernel> own(cl_kernel kernel) { return {kernel, api().clReleaseKernel}; }
Handle<cl_event> own(cl_event event) { return {event, api().clReleaseEvent}; }

}  // namespace ulna::opencl
