#pragma once

// Networks of one layer, in C++14 and the API that Arm NN 20.08 has.

#include <algorithm>
#include <armnn/ArmNN.hpp>
#include <cstring>
#include <functional>
#include <vector>

namespace one_layer {

using namespace armnn;

using Numbers = std::vector<float>;

/// Calls the function with a null pointer to the type's elements.
template <class Function>
void with_element(DataType type, const Function& function) {
  switch (type) {
    case DataType::Float32:
      return function(static_cast<float*>(nullptr));
    case DataType::Signed32:
      return function(static_cast<int32_t*>(nullptr));
    case DataType::QSymmS16:
      return function(static_cast<int16_t*>(nullptr));
    case DataType::QAsymmS8:
    case DataType::QSymmS8:
      return function(static_cast<int8_t*>(nullptr));
    default:
      return function(static_cast<uint8_t*>(nullptr));
  }
}

/// A tensor with memory of its own. Its numbers are the stored ones.
struct Array {
  Array(const TensorInfo& info, const Numbers& numbers = {})
      : info(info), bytes(info.GetNumBytes()) {
    with_element(info.GetDataType(), [&](auto* type) {
      std::copy(numbers.begin(), numbers.end(), reinterpret_cast<decltype(type)>(bytes.data()));
    });
  }

  Numbers numbers() const {
    Numbers result(info.GetNumElements());
    with_element(info.GetDataType(), [&](const auto* type) {
      std::copy_n(reinterpret_cast<decltype(type)>(bytes.data()), result.size(), result.begin());
    });
    return result;
  }

  ConstTensor tensor() const {
    TensorInfo described = info;
#if ARMNN_MAJOR_VERSION >= 33
    described.SetConstant();
#endif
    return {described, bytes.data()};
  }

  TensorInfo info;
  std::vector<uint8_t> bytes;
};

inline TensorInfo floats(const TensorShape& shape) { return {shape, DataType::Float32}; }
inline TensorInfo ints(const TensorShape& shape) { return {shape, DataType::Signed32}; }

using AddLayer = std::function<IConnectableLayer*(INetwork&)>;

#define LAYER(call) [&](INetwork& network) { return network.call; }

/// Feeds the layer's slots 1 and 2 from Constant layers.
inline IConnectableLayer* with_weights(INetwork& network, IConnectableLayer* layer,
                                       const ConstTensor& weights,
                                       const Optional<ConstTensor>& bias) {
  for (unsigned int slot = 1; slot < layer->GetNumInputSlots(); ++slot) {
    const ConstTensor& tensor = slot == 1 ? weights : bias.value();
    IOutputSlot& source = network.AddConstantLayer(tensor)->GetOutputSlot(0);
    source.SetTensorInfo(tensor.GetInfo());
    source.Connect(layer->GetInputSlot(slot));
  }
  return layer;
}

inline INetworkPtr build(const AddLayer& add, const std::vector<Array>& inputs,
                         const std::vector<TensorInfo>& outputs) {
  INetworkPtr network = INetwork::Create();
  IConnectableLayer* layer = add(*network);
  for (unsigned int i = 0; i < inputs.size(); ++i) {
    IOutputSlot& slot = network->AddInputLayer(i)->GetOutputSlot(0);
    slot.SetTensorInfo(inputs[i].info);
    slot.Connect(layer->GetInputSlot(i));
  }
  for (unsigned int i = 0; i < outputs.size(); ++i) {
    layer->GetOutputSlot(i).SetTensorInfo(outputs[i]);
    layer->GetOutputSlot(i).Connect(network->AddOutputLayer(i)->GetInputSlot(0));
  }
  return network;
}

inline std::vector<Array> run(const BackendId& backend, const INetwork& network,
                              const std::vector<Array>& inputs,
                              const std::vector<TensorInfo>& outputs) {
  const IRuntimePtr runtime = IRuntime::Create(IRuntime::CreationOptions());
  NetworkId id = 0;
  std::string message;
  IOptimizedNetworkPtr optimized = Optimize(network, {backend}, runtime->GetDeviceSpec());
  if (runtime->LoadNetwork(id, std::move(optimized), message) != Status::Success) {
    throw Exception(message);
  }
  std::vector<Array> results(outputs.begin(), outputs.end());
  InputTensors given;
  OutputTensors wanted;
  for (const Array& input : inputs) {
    given.emplace_back(given.size(), input.tensor());
  }
  for (Array& result : results) {
    wanted.emplace_back(wanted.size(), Tensor(result.info, result.bytes.data()));
  }
  if (runtime->EnqueueWorkload(id, given, wanted) != Status::Success) {
    throw Exception("the run failed");
  }
  return results;
}

inline std::vector<Array> run(const BackendId& backend, const AddLayer& add,
                              const std::vector<Array>& inputs,
                              const std::vector<TensorInfo>& outputs) {
  return run(backend, *build(add, inputs, outputs), inputs, outputs);
}

}  // namespace one_layer
