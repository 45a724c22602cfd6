#include <cstdlib>
#include <thread>

#include <ulna/ulna.hpp>

#include "heap.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

using testing::HasSubstr;

Tensor sample_for(const Session& session) {
  Shape shape;
  for (const int64_t dim : session.inputs()[0].shape) {
    shape.push_back(std::abs(dim));
  }
  return Random(0).tensor({session.inputs()[0].dtype, shape});
}

size_t warm_allocations(Session& session) {
  const Tensor input = sample_for(session);
  const std::vector<Input> inputs{{session.inputs()[0].name, input}};
  const Results results = session.run(inputs);
  std::vector<Tensor> tensors(results.begin(), results.end());
  std::vector<Output> outputs;
  for (size_t i = 0; i < tensors.size(); ++i) {
    outputs.push_back({session.outputs()[i].name, tensors[i]});
  }
  session.run(inputs, outputs);
  const size_t before = allocation_count();
  session.run(inputs, outputs);
  return allocation_count() - before;
}

class Sessions : public testing::Test {
 protected:
  bool runs_right(Session& other) { return agree(other.run({{"image", image}})[0], expected, 0); }

  Model model = Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx");
  Runtime runtime;
  Session session = runtime.load(model, {.threads = 2});
  Tensor image = sample_for(session);
  Tensor expected = session.run({{"image", image}})["probabilities"];
};

TEST_F(Sessions, TheDeviceSpecListsWhatStarted) {
  const DeviceSpec& spec = runtime.device_spec();
  ASSERT_NE(spec.find("cpu"), nullptr);
  EXPECT_NE(spec.find("reference"), nullptr);
  EXPECT_EQ(spec.find("npu"), nullptr);
  EXPECT_GT(spec.find("cpu")->memory_bytes, 0);
  EXPECT_THAT(error_of([&] { runtime.load(model, {.backends = {"npu"}}); }),
              HasSubstr("no backend 'npu'; there are: cpu, reference"));
}

TEST_F(Sessions, AWarmRunIntoCallerOwnedOutputsAllocatesNothing) {
  EXPECT_EQ(warm_allocations(session), 0);
}

TEST_F(Sessions, WarmRunsOfRealModelsAllocateNothing) {
  const char* data = std::getenv("ULNA_TEST_DATA");
  if (data == nullptr) {
    GTEST_SKIP() << "ULNA_TEST_DATA is not set";
  }
  for (const char* name : {"mobilenet_v2_100_224_int8.tflite", "blazeface_short_range_fp16.tflite",
                           "tflm_mnist_lstm_float.tflite", "fastestdet_coco_float.onnx"}) {
    Session real = runtime.load(Model::from_file(std::string(data) + "/models/" + name));
    EXPECT_EQ(warm_allocations(real), 0) << name;
  }
}

TEST_F(Sessions, MemoryIsTakenOnAcquireAndAgainAfterARelease) {
  const size_t arena = session.memory().arena_bytes;
  const auto bytes_taken_by_acquire = [&] {
    const size_t before = allocated_bytes();
    session.acquire();
    return allocated_bytes() - before;
  };
  EXPECT_LT(bytes_taken_by_acquire(), arena);
  session.release();
  EXPECT_GE(bytes_taken_by_acquire(), arena);
  session.release();
  session.release();
  EXPECT_TRUE(runs_right(session));
}

TEST_F(Sessions, WrongInputsAreNamed) {
  const auto message = [&](ListView<Input> inputs) {
    return error_of([&] { session.run(inputs); });
  };
  const TensorView swapped(DataType::float32, {1, 28, 28, 1}, image.data());
  EXPECT_THAT(message({}), HasSubstr("input 'image'"));
  EXPECT_THAT(message({{"imago", image}}), HasSubstr("no input 'imago'; the model has: 'image'"));
  EXPECT_THAT(message({{"image", image}, {"image", image}}), HasSubstr("given twice"));
  EXPECT_THAT(message({{"image", swapped}}), HasSubstr("looks channels-last"));
  EXPECT_THAT(message({{"image", {DataType::int32, image.shape(), image.data()}}}),
              HasSubstr("is int32"));
  EXPECT_THAT(message({{"image", {DataType::float32, image.shape(), nullptr}}}), HasSubstr("null"));
  EXPECT_TRUE(runs_right(session));
}

TEST_F(Sessions, WrongOutputsAreNamed) {
  const auto message = [&](const MutableTensorView& output) {
    return error_of([&] { session.run({{"image", image}}, {{"probabilities", output}}); });
  };
  float values[10];
  EXPECT_THAT(message({values, {10}}), HasSubstr("but the result is float32[1, 10]"));
  EXPECT_THAT(message({DataType::float32, {1, 10}, image.data()}), HasSubstr("overlaps an input"));
  EXPECT_THAT(error_of([&] {
                session.run({{"image", image}}, ListView<Output>());
              }),
              HasSubstr("is missing"));
  EXPECT_EQ(message({values, {1, 10}}), "no error");
  EXPECT_TRUE(agree({values, {1, 10}}, expected, 0));
}

TEST_F(Sessions, OutliveTheirRuntimeModelAndOriginal) {
  Session clone =
      Runtime().load(Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx"), {.threads = 2}).clone();
  EXPECT_TRUE(runs_right(clone));
}

TEST_F(Sessions, RunFromManyThreadsWhileOthersComeAndGo) {
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&] {
      Session own = Runtime().load(model, {.threads = 2});
      for (int run = 0; run < 10; ++run) {
        EXPECT_TRUE(runs_right(session));
        EXPECT_TRUE(runs_right(own));
        session.release();
      }
    });
  }
}

}  // namespace
}  // namespace ulna::test
