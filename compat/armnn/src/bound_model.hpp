#pragma once

#include <armnn/Tensor.hpp>
#include <map>

#include <ulna/model.hpp>

namespace ulna::compat {

/// An input or output, as each side knows it.
struct Port {
  armnn::LayerBindingId id;
  armnn::TensorInfo info;
  std::string name;
  TensorType type;
};

/// What the debug callback is told of a layer's first result.
struct SlotId {
  armnn::LayerGuid guid;
  unsigned int slot;
};

/// A network as a model of Ulna's.
struct BoundModel {
  Model model;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  /// By the model's layer.
  std::map<std::string, SlotId, std::less<>> probes{};
};

}  // namespace ulna::compat
