// Shows the layers that a model becomes, and what they compute.
//
//   parsed MODEL          a line for each computing layer of a .tflite, .onnx or .armnn file
//   parsed MODEL FOLDER   how far the results of the layers are from those of the model, first on
//                         Ulna alone and then with the example backend, which is in the folder

#include <armnn/ArmNN.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>

#include "compat/armnn/src/network.hpp"
#include "support/values.hpp"

namespace {

using namespace armnn;
using ulna::compat::Layer;
using ulna::compat::network_of;
using ulna::compat::Port;

template <class... Fields>
void print(const Fields&... fields) {
  ((std::cout << ' ' << fields), ...);
}

const char* name_of(DataLayout layout) { return layout == DataLayout::NCHW ? "NCHW" : "NHWC"; }

template <class Descriptor>
void print_window(const Descriptor& d) {
  print("pads", d.m_PadTop, d.m_PadLeft, d.m_PadBottom, d.m_PadRight, "strides", d.m_StrideY,
        d.m_StrideX, name_of(d.m_DataLayout));
}

/// Of the layers that Arm NN's ONNX parser makes. Enums go by their numbers.
void print_descriptor(const Layer& layer) {
  const BaseDescriptor* given = &layer.GetParameters();
  if (const auto* d = dynamic_cast<const ActivationDescriptor*>(given)) {
    print(static_cast<int>(d->m_Function), d->m_A, d->m_B);
  } else if (const auto* d = dynamic_cast<const BatchNormalizationDescriptor*>(given)) {
    print(d->m_Eps, name_of(d->m_DataLayout));
  } else if (const auto* d = dynamic_cast<const Convolution2dDescriptor*>(given)) {
    print_window(*d);
    print("dilations", d->m_DilationY, d->m_DilationX);
  } else if (const auto* d = dynamic_cast<const ElementwiseBinaryDescriptor*>(given)) {
    print(static_cast<int>(d->m_Operation));
  } else if (const auto* d = dynamic_cast<const FullyConnectedDescriptor*>(given)) {
    print(d->m_TransposeWeightMatrix ? "transposed" : "plain");
  } else if (const auto* d = dynamic_cast<const GatherDescriptor*>(given)) {
    print(d->m_Axis);
  } else if (const auto* d = dynamic_cast<const OriginsDescriptor*>(given)) {
    print(d->GetConcatAxis());
  } else if (const auto* d = dynamic_cast<const Pooling2dDescriptor*>(given)) {
    print(static_cast<int>(d->m_PoolType), d->m_PoolHeight, d->m_PoolWidth);
    print_window(*d);
    print(d->m_PaddingMethod == PaddingMethod::Exclude ? "Exclude" : "IgnoreValue");
  }
}

/// Arm NN's optimiser folds a Permute layer into its constant before any backend sees it.
bool is_constant(const Layer& layer) {
  return layer.is(LayerType::Constant) ||
         (layer.is(LayerType::Permute) && is_constant(layer.inputs[0].source->owner));
}

/// After those that it reads.
void print_layer(const Layer& layer, std::set<const Layer*>& shown) {
  if (is_constant(layer) || !shown.insert(&layer).second) {
    return;
  }
  for (const auto& slot : layer.inputs) {
    print_layer(slot.source->owner, shown);
  }
  if (!layer.binding) {
    std::cout << GetLayerTypeAsCString(layer.GetType());
    print_descriptor(layer);
    for (const auto& slot : layer.inputs) {
      std::cout << (is_constant(slot.source->owner) ? " const" : " ")
                << slot.GetTensorInfo().GetShape();
    }
    print("->", layer.outputs[0].GetTensorInfo().GetShape());
    std::cout << '\n';
  }
}

/// All outputs end to end, for seeded inputs. Integers are 0 or 1, which are valid indices.
std::vector<double> run(const INetwork& network, const ulna::compat::BoundModel& ports,
                        const std::vector<BackendId>& backends, IRuntime& runtime) {
  std::mt19937 generator;
  std::vector<ulna::Tensor> tensors;
  InputTensors inputs;
  OutputTensors outputs;
  for (const Port& port : ports.inputs) {
    const auto [dtype, shape] = port.type;
    const bool is_real = port.info.IsQuantized() || ulna::support::is_float(dtype);
    std::vector<double> values(shape.count());
    for (double& value : values) {
      value = is_real ? static_cast<double>(generator() % 1000) / 500 - 1 : generator() % 2;
      value *= port.info.IsQuantized() ? 100 : 1;
    }
    tensors.push_back(ulna::support::tensor_of(values, dtype, shape, std::nullopt));
    inputs.emplace_back(port.id, Tensor(port.info, tensors.back().data()));
  }
  for (const Port& port : ports.outputs) {
    tensors.emplace_back(port.type.dtype, port.type.shape);
    outputs.emplace_back(port.id, Tensor(port.info, tensors.back().data()));
  }
  NetworkId id = 0;
  std::string message;
  if (runtime.LoadNetwork(id, Optimize(network, backends, runtime.GetDeviceSpec()), message) !=
      Status::Success) {
    throw Exception(message);
  }
  runtime.EnqueueWorkload(id, inputs, outputs);
  std::vector<double> results;
  for (const ulna::Tensor& result : std::span(tensors).subspan(inputs.size())) {
    const std::vector<double> values = ulna::support::real_values(result, std::nullopt);
    results.insert(results.end(), values.begin(), values.end());
  }
  return results;
}

/// The largest, relative to results above 1.
double difference(const std::vector<double>& results, const std::vector<double>& expected) {
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (results[i] != expected[i] && !(std::isnan(results[i]) && std::isnan(expected[i]))) {
      const double error =
          std::abs(results[i] - expected[i]) / std::max(std::abs(expected[i]), 1.0);
      largest = std::isnan(error) ? HUGE_VAL : std::max(largest, error);
    }
  }
  return largest;
}

INetworkPtr read(const std::string& path) {
  if (path.ends_with(".armnn")) {
    std::ifstream file(path, std::ios::binary);
    return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinary(file);
  }
  // Either parser reads both formats.
  return armnnOnnxParser::IOnnxParser::Create()->CreateNetworkFromBinaryFile(path.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  const INetworkPtr network = read(argc > 1 ? argv[1] : "");
  std::string reason;
  const ulna::compat::Layers* layers = network_of(*network).detailed_layers(reason);
  if (layers == nullptr) {
    throw Exception("it has no layers: " + reason);
  }
  if (argc == 2) {
    std::set<const Layer*> shown;
    for (const Layer& layer : *layers) {
      if (layer.is(LayerType::Output)) {
        print_layer(layer, shown);
      }
    }
    return 0;
  }
  IRuntime::CreationOptions options;
  options.m_DynamicBackendsPath = argv[2];
  const IRuntimePtr runtime = IRuntime::Create(options);
  const INetworkPtr copy = INetwork::Create();
  network_of(copy.get()).layers = ulna::compat::copy_of(*layers);
  const ulna::compat::BoundModel& ports = network_of(*network).parsed.value();
  const std::vector<double> expected = run(*network, ports, {"CpuAcc"}, *runtime);
  const double alone = difference(run(*copy, ports, {"CpuAcc"}, *runtime), expected);
  const double hosted = difference(run(*network, ports, {"Example", "CpuAcc"}, *runtime), expected);
  std::cout << "differences " << alone << ' ' << hosted << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
