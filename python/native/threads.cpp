#include "threads.hpp"

#include <unistd.h>

#include <cstdlib>
#include <exception>

namespace ulna::python {
namespace {

/// Not a `thread_local`, since it tells whether one may be touched.
Py_tss_t* const thread_is_prepared = PyThread_tss_alloc();

/// A module's thread-local data is one block, so touching this brings in all of it.
thread_local volatile int any_thread_local = 0;

/// On a thread that could get no heap of its own, each of glibc's few small blocks takes a page.
bool has_room_for_thread_data() {
  constexpr size_t pages = 8;
  void* volatile room = std::malloc(pages * getpagesize());
  const bool has_room = room != nullptr;
  std::free(room);
  return has_room;
}

}  // namespace

nanobind::object prepare_thread() {
  if (thread_is_prepared == nullptr || PyThread_tss_create(thread_is_prepared) != 0) {
    return nanobind::steal(PyErr_NoMemory());
  }
  if (PyThread_tss_get(thread_is_prepared) == nullptr) {
    if (!has_room_for_thread_data()) {
      return nanobind::steal(PyErr_NoMemory());
    }
    any_thread_local = std::uncaught_exceptions();
    PyThread_tss_set(thread_is_prepared, thread_is_prepared);
  }
  return nanobind::none();
}

}  // namespace ulna::python
