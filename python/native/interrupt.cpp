// Python's own handler only sets a flag, which nothing reads during a run. So ours comes before it.

#include "interrupt.hpp"

#include <nanobind/nanobind.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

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

/// `signal.signal` puts Python's handler back, so this is checked for each run.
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

}  // namespace

std::stop_token interrupt_token() {
  // glibc has a gettid() only from 2.30.
  if (syscall(SYS_gettid) != getpid()) {
    return {};
  }
  if (interrupt_source == nullptr || interrupt_source.load()->stop_requested()) {
    interrupt_source = new std::stop_source();
    if (PyErr_CheckSignals() != 0) {
      throw nanobind::python_error();
    }
  }
  install_handler();
  return interrupt_source.load()->get_token();
}

}  // namespace ulna::python
