#pragma once

#include <optional>

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// For `Instruction::signature`: covers all that an operator's function can see of a node but its
/// inputs. Nothing for one with a subgraph, which may draw random numbers.
std::optional<Hash> signature_of(const BoundNode& node, const Instruction& instruction);

}  // namespace ulna::onnx
