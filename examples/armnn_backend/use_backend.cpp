// Runs a network on the example backend. It builds against Arm NN 23.08 and against Ulna.
//
//   use_backend FOLDER          -(relu(x * weights + bias) + x), whose negation falls to CpuRef
//   use_backend FOLDER MODEL    a .tflite model of floats, with one input and one output

#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <iostream>

namespace {

using namespace armnn;

/// Connects its inputs, and gives its output.
IOutputSlot* wire(IConnectableLayer* layer, const std::vector<IOutputSlot*>& sources,
                  const TensorInfo& result) {
  for (unsigned int i = 0; i < sources.size(); ++i) {
    sources[i]->Connect(layer->GetInputSlot(i));
  }
  layer->GetOutputSlot(0).SetTensorInfo(result);
  return &layer->GetOutputSlot(0);
}

INetworkPtr build_network() {
  INetworkPtr network = INetwork::Create();
  const auto constant = [&](const TensorShape& shape, const std::vector<float>& values) {
    const TensorInfo info(shape, DataType::Float32, 1, 0, true);
    return wire(network->AddConstantLayer(ConstTensor(info, values)), {}, info);
  };
  FullyConnectedDescriptor dense;
  dense.m_BiasEnabled = dense.m_TransposeWeightMatrix = true;
  const TensorInfo row({1, 2}, DataType::Float32);
  IOutputSlot* x = wire(network->AddInputLayer(0), {}, row);
  IOutputSlot* y = wire(network->AddFullyConnectedLayer(dense, "dense"),
                        {x, constant({2, 2}, {1, 2, -3, -4}), constant({2}, {10, 1})}, row);
  y = wire(network->AddActivationLayer(ActivationFunction::ReLu, "relu"), {y}, row);
  y = wire(network->AddElementwiseBinaryLayer(BinaryOperation::Add, "sum"), {y, x}, row);
  y = wire(network->AddElementwiseUnaryLayer(UnaryOperation::Neg, "negate"), {y}, row);
  y->Connect(network->AddOutputLayer(0)->GetInputSlot(0));
  return network;
}

void run(IRuntime& runtime, const INetwork& network, LayerBindingId in, LayerBindingId out) {
  NetworkId id = 0;
  std::string message;
  IOptimizedNetworkPtr optimized =
      Optimize(network, {"Example", "CpuRef"}, runtime.GetDeviceSpec());
  if (runtime.LoadNetwork(id, std::move(optimized), message) != Status::Success) {
    throw Exception(message);
  }
  std::cout << "loaded\n";
  TensorInfo input = runtime.GetInputTensorInfo(id, in);
  input.SetConstant();
  const TensorInfo output = runtime.GetOutputTensorInfo(id, out);
  for (const float value : {1, 2}) {
    const std::vector<float> x(input.GetNumElements(), value);
    std::vector<float> y(output.GetNumElements());
    runtime.EnqueueWorkload(id, {{in, ConstTensor(input, x)}}, {{out, Tensor(output, y.data())}});
    std::cout << "result " << y.front() << ' ' << y.back() << '\n';
  }
  runtime.UnloadNetwork(id);
  std::cout << "unloaded\n";
}

}  // namespace

int main(int argc, char** argv) try {
  IRuntime::CreationOptions options;
  options.m_DynamicBackendsPath = argc > 1 ? argv[1] : ".";
  const IRuntimePtr runtime = IRuntime::Create(options);
  if (runtime->GetDeviceSpec().GetSupportedBackends().count("Example") == 0) {
    throw Exception("the folder has no backend Example");
  }
  std::cout.precision(4);
  if (argc < 3) {
    run(*runtime, *build_network(), 0, 0);
    return 0;
  }
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  const INetworkPtr network = parser->CreateNetworkFromBinaryFile(argv[2]);
  run(*runtime, *network,
      parser->GetNetworkInputBindingInfo(0, parser->GetSubgraphInputTensorNames(0)[0]).first,
      parser->GetNetworkOutputBindingInfo(0, parser->GetSubgraphOutputTensorNames(0)[0]).first);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
