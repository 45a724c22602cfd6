#include <gtest/gtest-spi.h>

#include <cstring>
#include <map>

#include <ulna/ulna.hpp>

#include "backends/opencl/opencl_backend.hpp"
#include "backends/opencl/storage.hpp"
#include "builder/builder.hpp"
#include "opencl/harness.hpp"
#include "ops/integer.hpp"

// What only mobile GPUs use, on a device that passes for one. replay_test.cpp has more.

namespace ulna::test {
namespace {

/// Lets a test replace the driver's functions, and puts them back.
class OpenclMobile : public testing::Test {
 protected:
  OpenclMobile() { real = driver; }
  ~OpenclMobile() override { driver = real; }

  static inline opencl::Api real;
  opencl::Api& driver = const_cast<opencl::Api&>(opencl::api());
};

/// Of floats there are three in a row, since only the middle one can sum in halves.
Value batched_product(Graph& graph, Random& random, DataType dtype) {
  const auto constant = [&](const TensorType& type) {
    return graph.add_constant(Constant(random.tensor(type)));
  };
  const Value x = graph.add_input({dtype, {2, 5, 32}});
  const Shape matrices{2, 32, 32};
  if (dtype == DataType::float32) {
    const auto times_weights = [&](Value y) { return matmul(y, constant({dtype, matrices})); };
    return times_weights(times_weights(times_weights(x)));
  }
  const op::Requantize output{dtype, 0, static_cast<int32_t>(lowest(dtype)),
                              static_cast<int32_t>(highest(dtype))};
  const DataType weights = dtype == DataType::uint8 ? dtype : DataType::int8;
  return ulna::apply(op::IntegerMatMul{{}, output},
                     {x,
                      constant({weights, matrices}),
                      scalar(graph, DataType::int32, weights == DataType::uint8 ? 128 : 0),
                      full(graph, {DataType::int32, {32}}, weights == DataType::uint8 ? 120 : 3),
                      {},
                      full(graph, {DataType::float32, {32}}, 1e-3)});
}

class OpenclImages : public OpenclMobile {
 protected:
  void SetUp() override {
    if (opencl::checked_info<cl_bool>(real.clGetDeviceInfo, "", test_context().device(),
                                      CL_DEVICE_IMAGE_SUPPORT) == CL_FALSE) {
      GTEST_SKIP() << "the device has no images";
    }
    made.clear();
    driver.clCreateImage = [](auto context, auto flags, auto* pixel, auto* shape, auto... rest) {
      EXPECT_NE(shape->buffer, nullptr) << "the image would be a second copy";
      cl_mem image = real.clCreateImage(context, flags, pixel, shape, rest...);
      made.push_back(image != nullptr ? format("{}x{}", shape->image_width, shape->image_height)
                                      : "refused");
      return image;
    };
  }

  /// Gives the sizes of the images.
  static std::vector<std::string> check_with(const opencl::ImageLimits& limits, DataType dtype,
                                             bool in_halves = false) {
    made.clear();
    check_kernels(
        {.all = 1,
         .for_phone = true,
         .in_halves = in_halves,
         .byte_dots = true,
         .change_phone = [&](opencl::Traits& traits) { traits.images = limits; }},
        [&](Graph& graph, Random& random) { return batched_product(graph, random, dtype); });
    return made;
  }

  static inline std::vector<std::string> made;
  opencl::ImageLimits limits = device_of(test_context())->traits().images;
};

TEST_F(OpenclImages, HoldWeightsOfEachTypeInOneRow) {
  using testing::ElementsAre;
  EXPECT_THAT(check_with(limits, DataType::float32, true), ElementsAre("512x0", "512x0", "512x0"));
  EXPECT_THAT(check_with(limits, DataType::uint8), ElementsAre("128x0"));
  if (runs_all()) {
    EXPECT_THAT(check_with(limits, DataType::float32), ElementsAre("512x0", "512x0", "512x0"));
    EXPECT_THAT(check_with(limits, DataType::int8), ElementsAre("128x0"));
    EXPECT_THAT(check_with(limits, DataType::int16), ElementsAre("512x0"));
  }
}

TEST_F(OpenclImages, TakeSeveralRowsWhereOneIsTooShort) {
  if (!has_extension("cl_khr_image2d_from_buffer") || limits.row_alignment > 64) {
    GTEST_SKIP() << "the device makes no such images from buffers";
  }
  using testing::ElementsAre;
  limits.longest_line = 127;
  limits.widest = 100;
  for (const bool in_halves : {false, true}) {
    EXPECT_THAT(check_with(limits, DataType::float32, in_halves),
                ElementsAre("64x8", "64x8", "64x8"));
  }
  EXPECT_THAT(check_with(limits, DataType::int8), ElementsAre("64x2"));
  EXPECT_THAT(check_with(limits, DataType::int16), ElementsAre("64x8"));
}

TEST_F(OpenclImages, GiveWayToBuffersBeyondTheLimitsOrIfRefused) {
  for (const opencl::ImageLimits& tight : {opencl::ImageLimits{},
                                           {.longest_line = 127},
                                           {127, /*widest=*/64, /*tallest=*/1, 1},
                                           {127, 1024, 1024, /*row_alignment=*/256}}) {
    EXPECT_THAT(check_with(tight, DataType::uint8), testing::IsEmpty());
  }
  driver.clCreateImage = [](auto...) -> cl_mem {
    made.emplace_back("refused");
    return nullptr;
  };
  EXPECT_THAT(check_with(limits, DataType::uint8), testing::ElementsAre("refused"));
}

TEST_F(OpenclImages, AreWhatEachInnerLoopReads) {
  const std::vector<std::byte> bytes(16 << 10);
  const opencl::Buffer zeros = device_of(test_context())->allocate(bytes.size(), bytes.data());
  static cl_mem wrong_buffer = nullptr;
  static size_t victim = 0;
  wrong_buffer = zeros.get();
  driver.clCreateImage = [](auto context, auto flags, auto* pixel, auto* shape, auto... rest) {
    cl_image_desc changed = *shape;
    changed.buffer = made.size() == victim ? wrong_buffer : shape->buffer;
    made.emplace_back();
    return real.clCreateImage(context, flags, pixel, &changed, rest...);
  };
  const auto notices_zeros_in = [&](size_t product, DataType dtype) {
    victim = product;
    testing::TestPartResultArray failures;
    {
      const testing::ScopedFakeTestPartResultReporter catcher(&failures);
      check_with(limits, dtype, dtype == DataType::float32);
    }
    return failures.size() > 0;
  };
  EXPECT_TRUE(notices_zeros_in(0, DataType::float32));
  EXPECT_TRUE(notices_zeros_in(1, DataType::float32));
  EXPECT_TRUE(notices_zeros_in(0, DataType::uint8));
  EXPECT_FALSE(notices_zeros_in(3, DataType::float32));
}

TEST_F(OpenclMobile, ArmsDotProductIsCalledAsItsExtensionDeclaresIt) {
  static int programs = 0;
  driver.clCreateProgramWithSource = [](auto context, auto, auto** source, auto, auto* status) {
    programs += std::strstr(*source, "#define ARM_DOTS 1") != nullptr ? 1 : 0;
    const char* sources[] = {R"(
      #ifndef cl_arm_integer_dot_product_int8
      #define STAND_IN(Sum, Bytes) __attribute__((overloadable)) Sum arm_dot(Bytes a, Bytes b) { \
        return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
      STAND_IN(int, char4) STAND_IN(uint, uchar4)
      #endif
    )",
                             *source};
    return real.clCreateProgramWithSource(context, 2, sources, nullptr, status);
  };
  const auto as_mali = [](opencl::Traits& traits) { traits.byte_dots = opencl::ByteDots::arm; };
  for (const DataType dtype : {DataType::int8, DataType::uint8}) {
    check_kernels(
        {.all = 1, .for_phone = true, .change_phone = as_mali},
        [&](Graph& graph, Random& random) { return batched_product(graph, random, dtype); });
  }
  EXPECT_GE(programs, 2);
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

TEST_F(OpenclMobile, AMaliListsWhatItUsesAndOnlyKnownRevisionsOfCommandBuffers) {
  constexpr cl_device_info half_fp_config = 0x1033;
  constexpr cl_device_info extensions_with_version = 0x1060;
  constexpr cl_device_info required_queue_properties = 0x12aa;
  static std::map<cl_device_info, std::string> answers;
  answers = {{CL_DEVICE_NAME, bytes_of("Mali-G610 r0p0")},
             {CL_DEVICE_VERSION, bytes_of("OpenCL 3.0 v1.r48p0")},
             {CL_DRIVER_VERSION, bytes_of("3.0")},
             {CL_DEVICE_TYPE, bytes_of<cl_device_type>(CL_DEVICE_TYPE_GPU)},
             {CL_DEVICE_LOCAL_MEM_TYPE, bytes_of<cl_device_local_mem_type>(CL_LOCAL)},
             {CL_DEVICE_EXTENSIONS, bytes_of("cl_khr_fp16 cl_arm_integer_dot_product_int8")},
             {CL_DEVICE_IMAGE_SUPPORT, bytes_of<cl_bool>(CL_TRUE)},
             {CL_DEVICE_IMAGE_MAX_BUFFER_SIZE, bytes_of<size_t>(65536)},
             {half_fp_config,
              bytes_of<cl_device_fp_config>(CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST)},
             {required_queue_properties, bytes_of<cl_command_queue_properties>(0)}};
  driver.clGetDeviceInfo = [](auto device, auto what, size_t room, void* value, size_t* size) {
    if (!answers.contains(what)) {
      return real.clGetDeviceInfo(device, what, room, value, size);
    }
    if (size != nullptr) {
      *size = answers[what].size();
    }
    answers[what].copy(static_cast<char*>(value), room);
    return CL_SUCCESS;
  };
  const auto features_at = [&](cl_uint major, cl_uint minor, cl_uint patch) {
    const char name[64] = "cl_khr_command_buffer";
    answers[extensions_with_version] = bytes_of(major << 22 | minor << 12 | patch) + bytes_of(name);
    const opencl::Context context(test_context().handle(), test_context().queue());
    return opencl::starter(&context, "")()->info().instruction_set;
  };
  const std::string without =
      "OpenCL 3.0 v1.r48p0, driver 3.0, half arithmetic, byte dot products, images";
  EXPECT_EQ(features_at(0, 9, 0), without + ", command buffers");
  EXPECT_EQ(features_at(0, 9, 8), without + ", command buffers");
  EXPECT_EQ(features_at(1, 0, 0), without + ", command buffers");
  EXPECT_EQ(features_at(0, 8, 0), without);
  EXPECT_EQ(features_at(0, 9, 9), without);
  EXPECT_EQ(features_at(2, 0, 0), without);
  answers[required_queue_properties] =
      bytes_of<cl_command_queue_properties>(CL_QUEUE_PROFILING_ENABLE);
  EXPECT_EQ(features_at(1, 0, 0), without);
}

class OpenclMobileModels : public testing::TestWithParam<const char*> {};

TEST_P(OpenclMobileModels, AgreeWithCpuInEachRun) {
  const char* data = std::getenv("ULNA_TEST_DATA");
  if (data == nullptr || !runs_all()) {
    GTEST_SKIP() << "it needs ULNA_TEST_DATA, and ULNA_TEST_OPENCL=all";
  }
  const Model model = Model::from_file(format("{}/models/{}", data, GetParam()));
  static const auto& runtime = *new Runtime({.opencl_context = &phone_context()});
  Session on_cpu = runtime.load(model);
  TensorInfo input = on_cpu.inputs()[0];
  input.shape[0] = 1;
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::fp32, 1e-4), {Precision::fp16, 1e-2}}) {
    SessionOptions options{.backends = {"opencl"}, .fallback = false, .cache_dir = ""};
    options.precision = precision;
    Session session = runtime.load(model, options);
    for (unsigned seed = 0; seed < 3; ++seed) {
      const Tensor x = Random(seed).tensor({input.dtype, input.shape});
      EXPECT_TRUE(
          agree(session.run({{input.name, x}})[0], on_cpu.run({{input.name, x}})[0], tolerance));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , OpenclMobileModels,
    testing::Values("blazeface_short_range_fp16.tflite", "mlperf_tiny_kws_dscnn_int8.tflite",
                    "mlperf_tiny_resnet8_cifar10_float.tflite", "mobilenet_v1_025_128_uint8.tflite",
                    "mobilenet_v2_100_224_int8.tflite", "mnist_cnn_float.onnx"));

}  // namespace
}  // namespace ulna::test
