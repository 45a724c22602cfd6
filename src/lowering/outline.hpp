#pragma once

#include <span>

#include <ulna/outline.hpp>

#include "lowering/program.hpp"

namespace ulna {

/// The main routine's instructions, for inputs of these shapes. Where it cannot be lowered without
/// a run, or at all, tensors have the types that the file declares.
Outline outline_of(const Program& program, std::span<const Shape> shapes);

}  // namespace ulna
