#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <ulna/memory.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

/// A graph as plain data, for tools to show: a model's own layers, or a session's steps.
struct Outline {
  struct Tensor {
    /// Absent where only a run can tell.
    std::optional<TensorType> type;
    bool is_constant = false;
  };

  struct Node {
    /// As the model names them.
    std::string layer;
    std::string op;
    /// Indices of tensors. A step's packed weights are not among them.
    std::vector<size_t> inputs{};
    std::vector<size_t> outputs{};
    /// Those of convolutions, matrix products and attention.
    int64_t multiply_adds = 0;
    /// For a step: where it runs, and the other layers that it computes.
    std::string backend{};
    std::vector<std::string> fused_layers{};
  };

  /// A part of the host's arena. Its steps are indices of nodes.
  struct PlacedBlock {
    MemoryBlock block;
    size_t offset;
  };

  std::vector<Tensor> tensors;
  /// In the order in which they run.
  std::vector<Node> nodes;
  /// The tensor of each of the model's inputs and outputs. Empty for a session whose shapes or
  /// branches depend on run-time values: its steps then fall into unconnected stretches.
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  std::vector<PlacedBlock> arena;
};

}  // namespace ulna
