#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <ulna/ulna.hpp>

#include "heap.hpp"
#include "helpers/testing.hpp"

namespace ulna::test {
namespace {

using testing::ElementsAre;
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
  EXPECT_THAT(message({values, {Shape::open, 10}}), HasSubstr("'probabilities' has the shape [-1"));
  EXPECT_THAT(message({DataType::float32, {1, 10}, image.data()}), HasSubstr("overlaps an input"));
  EXPECT_THAT(error_of([&] {
                session.run({{"image", image}}, ListView<Output>());
              }),
              HasSubstr("is missing"));
  EXPECT_EQ(message({values, {1, 10}}), "no error");
  EXPECT_TRUE(agree({values, {1, 10}}, expected, 0));
}

/// The places of the elements that are not zero, and the elements in reverse.
Model model_of_two_outputs() {
  return GraphBuilder::from_onnx(
      {.opset = 13,
       .inputs = {{"x", DataType::float32, Shape{4}}, {"order", DataType::int64, Shape{4}}},
       .outputs = {{"places", DataType::int64}, {"reversed"}},
       .nodes = {{"", "NonZero", {"x"}, {"places"}},
                 {"", "Gather", {"x", "order"}, {"reversed"}}}});
}

class Allocators : public testing::Test {
 protected:
  /// Gives the types that were asked for.
  std::vector<TensorType> run_into(void* first, void* second) {
    std::vector<TensorType> types;
    const auto allocate = [&](size_t index, const TensorType& type) {
      EXPECT_EQ(index, types.size());
      types.push_back(type);
      return index == 0 ? first : second;
    };
    session.run_allocating({{"x", {x, {4}}}, {"order", {order, {4}}}}, allocate,
                           {.profile = &profile});
    return types;
  }

  Session session = Runtime().load(model_of_two_outputs());
  Profile profile;
  float x[4] = {0, 1, 0, 3};
  int64_t order[4] = {3, 2, 1, 0};
  int64_t places[4] = {};
  float reversed[4] = {};
};

TEST_F(Allocators, AreToldShapesThatDependOnValues) {
  EXPECT_THAT(run_into(places, reversed),
              ElementsAre(TensorType{DataType::int64, {1, 2}}, TensorType{DataType::float32, {4}}));
  EXPECT_THAT(places, ElementsAre(1, 3, 0, 0));
  EXPECT_THAT(reversed, ElementsAre(3, 0, 1, 0));
  x[1] = x[3] = 0;
  EXPECT_EQ(run_into(nullptr, reversed)[0].shape, Shape({1, 0}));
}

TEST_F(Allocators, MayGiveAnInputsMemoryOrUnalignedMemory) {
  alignas(int64_t) std::byte bytes[1 + sizeof places] = {};
  run_into(bytes + 1, x);
  std::memcpy(places, bytes + 1, sizeof places);
  EXPECT_THAT(places, ElementsAre(1, 3, 0, 0));
  EXPECT_THAT(x, ElementsAre(3, 0, 1, 0));
  EXPECT_TRUE(std::ranges::any_of(
      profile.copies, [](const auto& copy) { return copy.reason == "it overlaps an input"; }));
}

TEST_F(Allocators, HaveTheirFaultsNamed) {
  EXPECT_THAT(error_of([&] { run_into(places, nullptr); }), HasSubstr("'reversed' has a null"));
  EXPECT_THAT(error_of([&] { run_into(places, places); }), HasSubstr("overlaps output 'places'"));
  const auto message = [&](const OutputAllocator& allocate) {
    return error_of([&] {
      session.run_allocating({{"x", {x, {4}}}, {"order", {order, {4}}}}, allocate);
    });
  };
  EXPECT_THAT(message(nullptr), HasSubstr("is empty"));
  EXPECT_THAT(
      message([](size_t, const TensorType&) -> void* { throw Error(ErrorKind::limit, "full"); }),
      HasSubstr("full"));
  EXPECT_EQ(run_into(places, reversed).size(), 2);
}

TEST_F(Sessions, AWarmRunWithAnAllocatorAllocatesNothing) {
  Tensor output(expected.dtype(), expected.shape());
  const OutputAllocator allocate = [&](size_t, const TensorType&) { return output.data(); };
  const std::vector<Input> inputs{{"image", image}};
  session.run_allocating(inputs, allocate);
  const size_t before = allocation_count();
  session.run_allocating(inputs, allocate);
  EXPECT_EQ(allocation_count(), before);
  EXPECT_TRUE(agree(output, expected, 0));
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
