// What a run through ulna::armnn costs beyond a native one: ulna_armnn_cost MODEL

#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <cstdio>

#include <ulna/ulna.hpp>

#include "turns.hpp"

namespace {

ulna::Shape with_batch_of_one(ulna::Shape shape) {
  shape[0] = shape[0] == ulna::Shape::open ? 1 : shape[0];
  return shape;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: ulna_armnn_cost MODEL, which has one input and one output\n", stderr);
    return 2;
  }
  ulna::Session session = ulna::Runtime().load(ulna::Model::from_file(argv[1]));
  const ulna::TensorInfo x = session.inputs().at(0);
  const ulna::TensorInfo y = session.outputs().at(0);

  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  const armnn::IRuntimePtr runtime = armnn::IRuntime::Create({});
  armnn::NetworkId id = 0;
  runtime->LoadNetwork(id, armnn::Optimize(*parser->CreateNetworkFromBinaryFile(argv[1]),
                                           {"CpuAcc"}, runtime->GetDeviceSpec()));
  const auto [x_id, x_info] = parser->GetNetworkInputBindingInfo(0, x.name);
  const auto [y_id, y_info] = parser->GetNetworkOutputBindingInfo(0, y.name);

  std::vector<char> input(x_info.GetNumBytes());
  std::vector<char> output(y_info.GetNumBytes());
  const armnn::InputTensors inputs{{x_id, {x_info, input.data()}}};
  const armnn::OutputTensors outputs{{y_id, {y_info, output.data()}}};
  const ulna::Input native_input(x.name, {x.dtype, with_batch_of_one(x.shape), input.data()});
  const ulna::Output native_output(y.name, {y.dtype, with_batch_of_one(y.shape), output.data()});

  constexpr int bursts = 50;
  const auto [native, more] = ulna::bench::take_turns(
      bursts, [&] { session.run({native_input}, {native_output}); },
      [&] { runtime->EnqueueWorkload(id, inputs, outputs); });
  std::printf("%.3f us natively, and %.3f us more through Arm NN's API\n", native, more);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
