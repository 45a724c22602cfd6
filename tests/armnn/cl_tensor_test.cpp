#include <arm_compute/runtime/BlobLifetimeManager.h>
#include <arm_compute/runtime/CL/CLTensor.h>
#include <arm_compute/runtime/MemoryGroup.h>
#include <gmock/gmock.h>

#include <ulna/ulna.hpp>

namespace arm_compute {
namespace {

template <class T>
std::vector<T> read(CLScheduler& scheduler, const cl::Buffer& buffer, size_t count) {
  std::vector<T> values(count);
  scheduler.queue().enqueueReadBuffer(buffer, CL_TRUE, 0, count * sizeof(T), values.data());
  return values;
}

TEST(CLTensors, AreMappedWrittenAndCleared) {
  CLScheduler& scheduler = CLScheduler::get();
  CLImage image;
  image.allocator()->init(TensorInfo(2, 2, Format::U8));
  EXPECT_THROW(image.map(), std::runtime_error);
  image.allocator()->allocate();
  EXPECT_FALSE(image.info()->is_resizable());
  EXPECT_EQ(image.buffer(), nullptr);
  image.map(false);
  std::memset(image.buffer(), 9, image.info()->total_size());
  EXPECT_THROW(image.map(), std::runtime_error);
  image.unmap();
  EXPECT_THAT(read<uint8_t>(scheduler, image.cl_buffer(), 4), testing::Each(9));
  image.clear(scheduler.queue());
  EXPECT_THAT(read<uint8_t>(scheduler, image.cl_buffer(), 4), testing::Each(0));
  image.allocator()->free();
  EXPECT_EQ(image.cl_buffer().get(), nullptr);
}

TEST(CLTensors, ImportBuffersOfTheirOwnContext) {
  CLRuntimeContext context;
  CLScheduler& scheduler = *context.gpu_scheduler();
  CLTensor weights(&context);
  weights.allocator()->init(TensorInfo(TensorShape(8, 2), 1, DataType::QSYMM8_PER_CHANNEL,
                                       QuantizationInfo(std::vector{0.5F, 0.25F})));
  CLTensorAllocator& allocator = *weights.allocator();
  EXPECT_FALSE(allocator.import_memory({scheduler.context(), CL_MEM_READ_WRITE, 15}));
  EXPECT_FALSE(allocator.import_memory({CLScheduler::get().context(), CL_MEM_READ_WRITE, 16}));
  const cl::Buffer buffer(scheduler.context(), CL_MEM_READ_WRITE, 16);
  EXPECT_TRUE(allocator.import_memory(buffer));
  EXPECT_EQ(weights.cl_buffer().get(), buffer.get());
  const ICLFloatArray& scales = *weights.quantization().scale;
  EXPECT_THAT(read<float>(scheduler, scales.cl_buffer(), scales.num_values()),
              testing::ElementsAre(0.5F, 0.25F));
}

TEST(CLTensors, KeepABatchOfOneForASession) {
  CLTensor x;
  x.allocator()->init(TensorInfo(TensorShape(2, 1), 1, DataType::F32));
  EXPECT_EQ(x.info()->tensor_shape(), TensorShape(2));
  x.allocator()->allocate();
  x.clear(CLScheduler::get().queue());

  ulna::GraphBuilder graph;
  graph.output("y", graph.op("Exp", {graph.input("x", {ulna::DataType::float32, {1, 2}})}));
  const ulna::Runtime runtime({.opencl_context = &CLScheduler::get().ulna_context()});
  const ulna::Results results =
      runtime.load(graph.build()).run({{"x", x.allocator()->ulna_tensor()}});
  EXPECT_FLOAT_EQ(results[0].values<float>()[1], 1);
}

TEST(CLTensors, ShareAGroupsMemoryByLifetime) {
  MemoryGroup group(std::make_shared<MemoryManagerOnDemand>(std::make_shared<BlobLifetimeManager>(),
                                                            std::make_shared<PoolManager>()));
  CLTensor tensors[2];
  for (CLTensor& tensor : tensors) {
    tensor.allocator()->init(TensorInfo(TensorShape(4), 1, DataType::U8));
    group.manage(&tensor);
    tensor.allocator()->allocate();
  }
  {
    const MemoryGroupResourceScope scope(group);
    tensors[0].map();
    std::memset(tensors[0].buffer(), 5, 4);
    tensors[0].unmap();
    EXPECT_THAT(read<uint8_t>(CLScheduler::get(), tensors[1].cl_buffer(), 4), testing::Each(5));
  }
  EXPECT_EQ(tensors[0].cl_buffer().get(), nullptr);
}

}  // namespace
}  // namespace arm_compute
