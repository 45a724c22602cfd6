#pragma once

#include <chrono>
#include <stop_token>

#include <ulna/session.hpp>

namespace ulna::python {

/// A token that Ctrl-C stops. It is never stopped off the main thread, or where the application
/// has a handler of its own, which then runs when the call returns. The GIL must be held.
/// A brief call is spared the system call that checks on the handler.
std::stop_token interrupt_token(bool is_brief = false);

/// Tells the runs of a session that will be over before anyone could want to stop them.
class Pace {
 public:
  /// Whether the last run had as many inputs' elements, and began only a moment ago.
  bool is_brief(ListView<Input> inputs);

 private:
  std::chrono::steady_clock::time_point last_start_;
  int64_t last_elements_ = -1;
};

}  // namespace ulna::python
