#pragma once

#include <deque>
#include <string>

#include "formats/onnx/call.hpp"
#include "formats/onnx/proto.hpp"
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

}  // namespace ulna::onnx
