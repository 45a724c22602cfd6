#pragma once

#include <deque>
#include <string>

#include "formats/onnx/call.hpp"
#include "formats/onnx/proto.hpp"
#include "formats/onnx/sequences.hpp"
#include "lowering/program.hpp"

namespace ulna::onnx {

/// All that the instructions of a program point into.
struct Storage {
  ModelProto model;
  std::deque<BoundNode> nodes{};
  /// Names that are not in the file as they are.
  std::deque<std::string> names{};
};

/// Adds a routine for the model's graph and for each subgraph, with calls of functions expanded in
/// place. Returns the first. Its inputs are those of the graph that have no initializer.
Routine& add_routines(Storage& storage, Program& program, const ModelOptions& options);

/// The same for a part of a model, which may take and give sequences. It is told which of the
/// graph's inputs are such, and returns which of its outputs are.
Positions add_routines_of_part(Storage& storage, Program& program, const ModelOptions& options,
                               const Positions& sequences);

}  // namespace ulna::onnx
