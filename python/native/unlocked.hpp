#pragma once

// Calls into the library, which are made without the GIL, and the way back into Python from there.

#include <nanobind/nanobind.h>

#include <exception>
#include <memory>

#include <ulna/runtime.hpp>

namespace ulna::python {

namespace nb = nanobind;

/// A log sink for any thread. Python's `logging` gets the messages when the next call returns.
void queue_log_message(LogLevel level, std::string_view message);

/// Spans one call into the library, on a Python thread.
class LibraryCall {
 public:
  LibraryCall();
  LibraryCall(const LibraryCall&) = delete;
  ~LibraryCall();

  /// Keeps the current exception for the call that this thread is in, if it is in one.
  static void keep_callback_error();

  /// The library reports Ctrl-C, or a callback's exception, as an Error. Python wants its own.
  void rethrow_python_error() const;

 private:
  LibraryCall* outer_;
  std::exception_ptr callback_error_;
};

/// Python, as it shuts down, ends a daemon thread that wants the GIL by unwinding its stack. The
/// callers would then drop their objects without the GIL, so the thread calls this instead.
[[noreturn]] void sleep_until_exit();

/// Releases the GIL. Unlike nanobind's, it does not abort a process that exits meanwhile.
class GilRelease {
 public:
  GilRelease() : thread_(PyEval_SaveThread()) {}
  GilRelease(const GilRelease&) = delete;
  ~GilRelease();

 private:
  PyThreadState* thread_;
};

/// Holds the GIL, on any thread. Unlike nanobind's, it does not abort a process that is exiting.
class GilAcquire {
 public:
  GilAcquire();
  GilAcquire(const GilAcquire&) = delete;
  ~GilAcquire() { PyGILState_Release(state_); }

 private:
  PyGILState_STATE state_;
};

/// Any call into a session may wait for a run on another thread.
template <class Function>
auto without_gil(const Function& function) {
  const LibraryCall call;
  try {
    const GilRelease unlocked;
    return function();
  } catch (const std::exception&) {
    call.rethrow_python_error();
    throw;
  }
}

/// A Python function that the library can copy, call and drop on any thread.
class Callback {
 public:
  explicit Callback(nb::handle function);

  /// `use` gets the function, with the GIL held.
  template <class Use>
  auto operator()(const Use& use) const {
    const GilAcquire locked;
    try {
      return use(nb::handle(function_.get()));
    } catch (const std::exception&) {
      LibraryCall::keep_callback_error();
      throw;
    } catch (...) {
      sleep_until_exit();
    }
  }

 private:
  std::shared_ptr<PyObject> function_;
};

}  // namespace ulna::python
