// What a run through ulna::armnn costs beyond a native one: ulna_armnn_cost MODEL

#include <algorithm>
#include <armnn/ArmNN.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>
#include <chrono>
#include <cstdio>

#include <ulna/ulna.hpp>

namespace {

template <class Run>
double microseconds_of(const Run& run) {
  constexpr int runs = 1000;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < runs; ++i) {
    run();
  }
  const auto time = std::chrono::steady_clock::now() - start;
  return std::chrono::duration<double, std::micro>(time).count() / runs;
}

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

  double native = INFINITY;
  double through = INFINITY;
  for (int burst = 0; burst < 50; ++burst) {
    native =
        std::min(native, microseconds_of([&] { session.run({native_input}, {native_output}); }));
    through =
        std::min(through, microseconds_of([&] { runtime->EnqueueWorkload(id, inputs, outputs); }));
  }
  std::printf("%.3f us natively, and %.3f us more through Arm NN's API\n", native,
              through - native);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
