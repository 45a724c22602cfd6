// Python's own handler only sets a flag, which nothing reads during a run. So ours comes before it.

#include "interrupt.hpp"

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <utility>

namespace ulna::python {
namespace {

/// One that has been stopped is replaced but never freed, since a handler may still be at it.
std::atomic<std::stop_source*> interrupt_source = nullptr;
std::atomic<void (*)(int)> python_handler = nullptr;

void on_interrupt(int number) {
  python_handler.load()(number);
  interrupt_source.load()->request_stop();
}

bool raises_keyboard_interrupt() {
  // The interpreter has this part of `signal` loaded. The rest would cost a run a millisecond.
  const nanobind::module_ signal = nanobind::module_::import_("_signal");
  return signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"));
}

/// `signal.signal` puts Python's handler back, so this is checked again and again.
void install_handler() {
  struct sigaction action {};
  sigaction(SIGINT, nullptr, &action);
  if (action.sa_handler == on_interrupt) {
    return;
  }
  // A library's handler, such as that of the LLVM in an OpenCL driver, calls ours in turn.
  const bool is_pythons = python_handler == nullptr || action.sa_handler == python_handler;
  if (!is_pythons || (action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_DFL ||
      action.sa_handler == SIG_IGN || !raises_keyboard_interrupt()) {
    return;
  }
  python_handler = action.sa_handler;
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
}

/// Asking the system would take a fifth of a small model's run.
bool is_main_thread() {
  // glibc has a gettid() only from 2.30.
  thread_local bool is_main = syscall(SYS_gettid) == getpid();
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { is_main = true; });
  return is_main;
}

}  // namespace

std::stop_token interrupt_token(bool is_brief) {
  if (!is_main_thread()) {
    return {};
  }
  if (interrupt_source == nullptr || interrupt_source.load()->stop_requested()) {
    interrupt_source = new std::stop_source();
    if (PyErr_CheckSignals() != 0) {
      throw nanobind::python_error();
    }
  }
  if (!is_brief) {
    install_handler();
  }
  return interrupt_source.load()->get_token();
}

bool Pace::is_brief(ListView<Input> inputs) {
  // Beside a longer run, the system call is under 1%.
  constexpr std::chrono::microseconds moment(50);
  int64_t elements = 0;
  for (const Input& input : inputs) {
    const int64_t count = input.tensor.shape.count();
    elements += count;
    // A few integers may be a shape or a loop's count, which says nothing of the next run's time.
    const DataType dtype = input.tensor.dtype;
    if (count <= Shape::max_rank &&
        (dtype == DataType::int64 || dtype == DataType::int32 || dtype == DataType::boolean)) {
      return false;
    }
  }
  const auto now = std::chrono::steady_clock::now();
  const bool is_alike = std::exchange(last_elements_, elements) == elements;
  return now - std::exchange(last_start_, now) < moment && is_alike;
}

}  // namespace ulna::python
