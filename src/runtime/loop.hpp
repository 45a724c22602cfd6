#pragma once

#include "runtime/context.hpp"

namespace ulna {

/// Runs the body's plans until the loop ends. Gives the carried values, then the scanned ones.
Registers run_loop(const NeedLoop& loop, const Registers& outer, Context& context);

}  // namespace ulna
