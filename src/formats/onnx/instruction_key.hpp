#pragma once

#include <optional>

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// For `Instruction::key`: covers all that an operator's function can see of a node but its
/// inputs. Nothing for one that draws random numbers, or has a subgraph that may.
std::optional<Hash> instruction_key(const BoundNode& node, const Instruction& instruction);

}  // namespace ulna::onnx
