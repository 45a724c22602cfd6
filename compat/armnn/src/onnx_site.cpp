#include "onnx_site.hpp"

#include <algorithm>

namespace ulna::compat {
namespace {

armnn::TensorInfo required_info(const TensorType& type) {
  const std::optional<armnn::TensorInfo> info = plain_info(type);
  if (!info) {
    raise<armnn::ParseException>("Arm NN has no such tensor as {}", to_string(type));
  }
  return *info;
}

armnn::IOutputSlot& constant_layer(Network& network, const TensorView& tensor, const char* name) {
  armnn::TensorInfo info = required_info({tensor.dtype, tensor.shape});
  info.SetConstant();
  armnn::IOutputSlot& slot = network.AddConstantLayer({info, tensor.data}, name)->GetOutputSlot(0);
  slot.SetTensorInfo(info);
  return slot;
}

}  // namespace

std::optional<armnn::TensorInfo> plain_info(const TensorType& type) {
  using enum DataType;
  const auto is_usable = [](int64_t size) { return size > 0 && std::in_range<int32_t>(size); };
  if ((type.dtype != float32 && type.dtype != int32 && type.dtype != int64) ||
      std::cmp_greater(type.shape.rank(), armnn::MaxNumOfTensorDimensions) ||
      !std::ranges::all_of(type.shape, is_usable)) {
    return std::nullopt;
  }
  armnn::TensorInfo info = to_armnn(type, std::nullopt);
  if (type.shape.rank() == 0) {
    info.SetShape(armnn::TensorShape(armnn::Dimensionality::Scalar));
  }
  return info;
}

armnn::IOutputSlot& OnnxTensors::source(const std::string& name) {
  if (!slots.contains(name)) {
    const auto constant = file.constants.find(name);
    if (constant == file.constants.end()) {
      raise<armnn::ParseException>("it reads '{}' before the node that gives it", name);
    }
    slots[name] = &constant_layer(network, constant->second, name.c_str());
  }
  return *slots[name];
}

const Tensor* OnnxSite::constant(size_t index) const {
  const std::map<std::string, Tensor>& all = tensors_.file.constants;
  const auto found = has_input(index) ? all.find(node_.inputs[index]) : all.end();
  return found != all.end() ? &found->second : nullptr;
}

armnn::IOutputSlot* OnnxSite::operand(size_t index, const Shape& wanted) const {
  if (shape(index) == wanted) {
    return operand(index);
  }
  if (shape(index).count() != wanted.count()) {
    raise<armnn::ParseException>("an operand of '{}' has the wrong size", name());
  }
  const Tensor* fixed = constant(index);
  return fixed != nullptr ? add_constant({fixed->dtype(), wanted, fixed->data()})
                          : reshape(operand(index), wanted, name("reshape"));
}

armnn::IOutputSlot* OnnxSite::add_constant(const TensorView& tensor) const {
  return &constant_layer(network_, tensor, name("constant").c_str());
}

armnn::IOutputSlot* OnnxSite::reshape(Slot* source, const Shape& wanted,
                                      const std::string& layer_name) const {
  return wire(network_.AddReshapeLayer(to_armnn(wanted), layer_name.c_str()), {source}, wanted);
}

armnn::IOutputSlot* OnnxSite::wire(IConnectableLayer* layer, const std::vector<Slot*>& sources,
                                   const Shape& shape) const {
  for (unsigned int i = 0; i < layer->GetNumInputSlots(); ++i) {
    sources.at(i)->Connect(layer->GetInputSlot(i));
  }
  layer->GetOutputSlot(0).SetTensorInfo(required_info({result().dtype, shape}));
  return &layer->GetOutputSlot(0);
}

}  // namespace ulna::compat
