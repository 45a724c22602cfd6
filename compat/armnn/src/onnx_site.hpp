#pragma once

#include "network.hpp"
#include "onnx_file.hpp"

namespace ulna::compat {

/// An ONNX model, and the slots that its tensors have become so far.
struct OnnxTensors {
  /// A constant gets its layer when it is first read.
  armnn::IOutputSlot& source(const std::string& name);

  OnnxFile file;
  Network& network;
  std::map<std::string, armnn::IOutputSlot*> slots{};
};

/// Absent if Arm NN's layers cannot take such a tensor as it is: small integers are quantised
/// there.
std::optional<armnn::TensorInfo> plain_info(const TensorType& type);

/// One node of an ONNX model, and the means to connect the layers that it becomes.
class OnnxSite {
 public:
  OnnxSite(OnnxTensors& tensors, const OnnxGraph::Node& node)
      : tensors_(tensors), node_(node), network_(tensors.network) {}

 protected:
  using IConnectableLayer = armnn::IConnectableLayer;
  using Slot = armnn::IOutputSlot;

  const char* name() const { return node_.name.c_str(); }
  /// For a further layer of this node.
  std::string name(const char* role) const { return format("{}:{}", node_.name, role); }

  bool has_input(size_t index) const {
    return index < node_.inputs.size() && !node_.inputs[index].empty();
  }
  const TensorType& type(size_t index) const {
    return tensors_.file.types.at(node_.inputs.at(index));
  }
  const Shape& shape(size_t index) const { return type(index).shape; }
  const TensorType& result() const { return tensors_.file.types.at(node_.outputs[0]); }
  /// Null if the operand is absent, or is no constant.
  const Tensor* constant(size_t index) const;

  template <class T>
  T attribute(const char* key, const T& absent) const {
    const auto found = node_.attributes.find(key);
    return found != node_.attributes.end() ? std::get<T>(found->second) : absent;
  }
  int64_t integer(const char* key, int64_t absent) const { return attribute(key, absent); }
  float real(const char* key, double absent) const { return attribute(key, absent); }

  Slot* operand(size_t index) const { return &tensors_.source(node_.inputs.at(index)); }
  /// A constant simply has that shape, and any other operand goes through a Reshape layer.
  Slot* operand(size_t index, const Shape& wanted) const;
  Slot* add_constant(const TensorView& tensor) const;
  Slot* reshape(Slot* source, const Shape& wanted, const std::string& layer_name) const;

  /// Connects a layer whose result has the type of the node's, and this shape or else the node's.
  Slot* wire(IConnectableLayer* layer, const std::vector<Slot*>& sources) const {
    return wire(layer, sources, result().shape);
  }
  Slot* wire(IConnectableLayer* layer, const std::vector<Slot*>& sources, const Shape& shape) const;

  OnnxTensors& tensors_;
  const OnnxGraph::Node& node_;
  Network& network_;
};

/// These add a node's layers and give its result, or give null if it has no such form. Its operands
/// and its one result must have plain infos.
armnn::IOutputSlot* add_onnx_window(OnnxTensors& tensors, const OnnxGraph::Node& node);
/// `sum` is an Add that alone reads a MatMul, or null. It is set to null unless it has become the
/// layer's bias.
armnn::IOutputSlot* add_onnx_product(OnnxTensors& tensors, const OnnxGraph::Node& node,
                                     const OnnxGraph::Node*& sum);

/// Adds a node as a StandIn layer, which only Ulna runs.
void add_stand_in(OnnxTensors& tensors, const OnnxGraph::Node& node);

}  // namespace ulna::compat
