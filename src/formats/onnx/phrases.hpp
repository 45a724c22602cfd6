#pragma once

#include "lowering/program.hpp"

// Exporters write a normalisation or an activation out as five to ten operators. Lowering those and
// recognising them again for each new shape would be a fifth of a transformer's planning.
//
// A phrase is a run of instructions that makes one tensor of one other, and treats each row along
// the last axis alike and alone. What it simplifies to for some rows then holds for any number of
// them. So it is lowered and simplified once, by itself, and later plans take the result.

namespace ulna::onnx {

/// Gives the first instruction of each phrase its shortcut. Twins must have been found.
void find_phrases(Routine& routine);

}  // namespace ulna::onnx
