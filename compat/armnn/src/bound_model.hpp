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

/// An output slot, as the debug callback is told of it.
struct SlotId {
  armnn::LayerGuid guid;
  unsigned int slot;
};

/// A network as a model of Ulna's.
struct BoundModel {
  Model model;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  /// The model's layers whose results go to the debug callback, each with its first result's slot.
  std::map<std::string, SlotId, std::less<>> probes{};
};

/// A parsed model, with these shapes for its inputs. A binding's id is its position.
BoundModel with_bindings(const Model& model, const std::map<std::string, Shape>& shapes);

}  // namespace ulna::compat
