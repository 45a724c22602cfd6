#pragma once

#include "bound_model.hpp"
#include "layer_graph.hpp"

namespace ulna::compat {

struct WriteOptions {
  ModelOptions model{};
  /// Gives each layer's results a node of their own, for the debug callback.
  bool with_probes = false;
  /// Gives inputs and outputs their layers' names where those are distinct, and not their
  /// bindings'.
  bool names_ports = false;
};

/// Writes the layers through a GraphBuilder, and checks each result against its output slot. A slot
/// that lacks a TensorInfo, or a shape, gets that of its result.
BoundModel write_model(Layers& layers, const WriteOptions& options);

}  // namespace ulna::compat
