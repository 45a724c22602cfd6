#include "unlocked.hpp"

#include <unistd.h>

#include <atomic>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "records.hpp"

namespace ulna::python {
namespace {

thread_local LibraryCall* current_call = nullptr;

/// A loop can plan, and so log, a million times in one call. Later messages are dropped.
constexpr size_t most_log_messages = 10'000;

std::mutex log_mutex;
std::vector<std::pair<LogLevel, std::string>> log_messages;
std::atomic<bool> has_log_messages = false;

void flush_log() noexcept {
  std::unique_lock lock(log_mutex);
  const auto messages = std::exchange(log_messages, {});
  has_log_messages = false;
  lock.unlock();
  try {
    const nb::object logger = nb::module_::import_("logging").attr("getLogger")("ulna");
    for (const auto& [level, message] : messages) {
      logger.attr(level == LogLevel::warning ? "warning" : "info")(to_text(message));
    }
  } catch (const nb::python_error& error) {
    // A Ctrl-C that came too late to stop the call is raised by the first Python code after it.
    if (error.matches(PyExc_KeyboardInterrupt)) {
      PyErr_SetInterrupt();
    }
  } catch (const std::exception&) {
    // A broken log handler is no reason to lose a result.
  }
}

}  // namespace

void queue_log_message(LogLevel level, std::string_view message) {
  const std::lock_guard lock(log_mutex);
  if (log_messages.size() == most_log_messages) {
    return;
  }
  log_messages.emplace_back(level, message);
  has_log_messages = true;
}

LibraryCall::LibraryCall() : outer_(std::exchange(current_call, this)) {}

LibraryCall::~LibraryCall() {
  current_call = outer_;
  if (has_log_messages) {
    flush_log();
  }
}

void LibraryCall::keep_callback_error() {
  if (current_call != nullptr) {
    current_call->callback_error_ = std::current_exception();
  }
}

void LibraryCall::rethrow_python_error() const {
  if (PyErr_CheckSignals() != 0) {
    throw nb::python_error();
  }
  if (callback_error_) {
    std::rethrow_exception(callback_error_);
  }
}

void sleep_until_exit() {
  while (true) {
    pause();
  }
}

GilRelease::~GilRelease() {
  try {
    PyEval_RestoreThread(thread_);
  } catch (...) {
    sleep_until_exit();
  }
}

GilAcquire::GilAcquire() {
  // Only the thread that is shutting Python down may still need it, and that one has a state.
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) {
    sleep_until_exit();
  }
  try {
    state_ = PyGILState_Ensure();
  } catch (...) {
    sleep_until_exit();
  }
}

Callback::Callback(nb::handle function)
    : function_(function.inc_ref().ptr(), [](PyObject* object) {
        const GilAcquire locked;
        Py_DECREF(object);
      }) {}

}  // namespace ulna::python
