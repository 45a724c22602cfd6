#pragma once

#include "lowering/program.hpp"

namespace ulna {

/// Sets each instruction's `twin`, in a routine that writes no slot twice.
///
/// Exporters repeat themselves: `scores[keep]` and `boxes[keep]` each get a NonZero. Found here,
/// once for the model, a repeat costs no shape anything, and asks the run for no second length.
void find_twins(Routine& routine);

}  // namespace ulna
