#pragma once

#include <stop_token>

namespace ulna::python {

/// A token that Ctrl-C stops. It is never stopped off the main thread, or where the application
/// has a handler of its own, which then runs when the call returns. The GIL must be held.
std::stop_token interrupt_token();

}  // namespace ulna::python
