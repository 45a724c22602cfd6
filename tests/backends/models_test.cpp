// Whole models on every instruction set. These also run under emulation, where Python does not.

#include <cstdlib>

#include <ulna/ulna.hpp>

#include "backends/cpu/isa.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

class CpuModels : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    const char* data = std::getenv("ULNA_TEST_DATA");
    if (data == nullptr) {
      GTEST_SKIP() << "ULNA_TEST_DATA is not set";
    }
    path_ = std::string(data) + "/models/" + GetParam();
  }

  void TearDown() override { unsetenv("ULNA_CPU_ISA"); }

  Tensor first_output(const SessionOptions& options) const {
    Session session = Runtime().load(Model::from_file(path_), options);
    TensorInfo input = session.inputs()[0];
    input.shape[0] = 1;
    return session.run({{input.name, Random(0).tensor({input.dtype, input.shape})}})[0];
  }

 private:
  std::string path_;
};

TEST_P(CpuModels, AgreeWithTheReference) {
  const Tensor expected = first_output({.backends = {"reference"}});
  for (const cpu::Isa isa : cpu::available_isas()) {
    setenv("ULNA_CPU_ISA", std::string(to_string(isa)).c_str(), 1);
    EXPECT_TRUE(agree(first_output({.threads = 2}), expected, 1e-4)) << to_string(isa);
    if (has_half_arithmetic(isa)) {
      EXPECT_TRUE(agree(first_output({.precision = Precision::fp16}), expected, 2e-2));
    }
    if (has_bfloat_dot(isa)) {
      EXPECT_TRUE(agree(first_output({.precision = Precision::bf16}), expected, 8e-2));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, CpuModels,
                         testing::Values("mlperf_tiny_kws_dscnn_int8.tflite",
                                         "mlperf_tiny_anomaly_toycar_int8.tflite",
                                         "mlperf_tiny_resnet8_cifar10_float.tflite",
                                         "mobilenet_v1_025_128_uint8.tflite",
                                         "mnist_cnn_float.onnx"));

}  // namespace
}  // namespace ulna::test
