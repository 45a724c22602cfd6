#pragma once

#include <nanobind/nanobind.h>

namespace ulna::python {

/// Takes the memory that this thread needs to call the library and to throw, or raises MemoryError.
/// It does so without a C++ exception, by returning no object.
///
/// Python loads this module and libstdc++ by dlopen. glibc then allocates their thread-local data
/// when a thread first uses it, as for its first throw, and ends the process if it cannot.
nanobind::object prepare_thread();

}  // namespace ulna::python
