#include <cstring>
#include <thread>

#include <ulna/ulna.hpp>

#include "backends/cpu/cpu_backend.hpp"
#include "backends/opencl/opencl_backend.hpp"
#include "backends/opencl/storage.hpp"
#include "builder/builder.hpp"
#include "helpers/recurrent_cases.hpp"
#include "opencl/harness.hpp"
#include "planner/plan.hpp"

// Device tensors, sessions on the device, and falling back from it.

namespace ulna::test {
namespace {

using opencl::api;
using opencl::check;
using opencl::checked_result;
using opencl::own;
using testing::HasSubstr;

TensorInfo info_of(const Shape& shape, DataType dtype = DataType::float32) {
  return {"t", dtype, shape, true, {}};
}

opencl::Tensor allocated(const Shape& shape, const opencl::Context& context = test_context()) {
  opencl::Tensor tensor(context, info_of(shape));
  tensor.allocator().allocate();
  return tensor;
}

opencl::Tensor uploaded(const Tensor& elements, const opencl::Context& context = test_context()) {
  opencl::Tensor tensor = allocated(elements.shape(), context);
  std::memcpy(opencl::ScopedMapping(tensor).view().data, elements.data(), elements.byte_size());
  return tensor;
}

Tensor downloaded(opencl::Tensor& tensor) { return copy_of(opencl::ScopedMapping(tensor).view()); }

opencl::Handle<cl_command_queue> new_queue(const opencl::Context& context) {
  return ULNA_CL_CREATE(clCreateCommandQueue, context.handle(), context.device(), 0);
}

const opencl::Context& second_context() {
  static const opencl::Context context(device_of(test_context())->traits().name);
  return context;
}

TEST(OpenclTensors, MapOnAnyQueueWithOrWithoutWaiting) {
  const Tensor elements = Random(0).tensor({DataType::float32, {3, 5}});
  opencl::Image image = allocated({3, 5});
  const auto queue = new_queue(test_context());
  const opencl::Mapping mapping = image.map(queue.get(), false);
  ASSERT_NE(mapping.event(), nullptr);
  std::memcpy(mapping.wait(), elements.data(), elements.byte_size());
  image.unmap(queue.get());
  EXPECT_TRUE(agree(downloaded(image), elements, 0));
  EXPECT_EQ(image.context(), test_context());

  image.allocator().free();
  EXPECT_EQ(image.buffer(), nullptr);
  opencl::Tensor empty = allocated({0, 2});
  EXPECT_EQ(downloaded(empty).shape(), Shape({0, 2}));
}

TEST(OpenclTensors, MisuseIsAnError) {
  opencl::Tensor tensor(test_context(), info_of({8}));
  EXPECT_THAT(error_of([&] { tensor.map(); }), HasSubstr("it has no memory"));
  tensor.allocator().allocate();
  EXPECT_THAT(error_of([&] { tensor.allocator().allocate(); }), HasSubstr("has memory already"));
  EXPECT_THAT(error_of([&] { tensor.unmap(); }), HasSubstr("it is not mapped"));
  EXPECT_THAT(error_of([&] { tensor.map(second_context().queue()); }),
              HasSubstr("not of its context"));
  tensor.map();
  EXPECT_THAT(error_of([&] { tensor.map(); }),
              HasSubstr("cannot map the tensor 't': it is mapped"));
  EXPECT_THAT(error_of([&] { tensor.allocator().free(); }), HasSubstr("it is mapped"));
  EXPECT_THAT(error_of([&] { opencl::Tensor(test_context(), info_of({Shape::open})); }),
              HasSubstr("no open dimension"));
  EXPECT_THAT(error_of([&] { allocated({int64_t{1} << 50}); }), HasSubstr("the device allows"));
}

TEST(OpenclTensors, AnImportIsCheckedAndHasItsQuantization) {
  TensorInfo info = info_of({2, 16}, DataType::int8);
  info.quantization = {{0.5F, 0.25F}, {3, -4}, 0};
  opencl::Tensor tensor(test_context(), info);
  const auto import_error = [&](cl_mem buffer) {
    return error_of([&] { tensor.allocator().import_memory(buffer); });
  };
  EXPECT_THAT(import_error(nullptr), HasSubstr("not a buffer"));
  EXPECT_THAT(import_error(allocated({7}).buffer()),
              HasSubstr("has 28 bytes, and int8[2, 16] needs 32"));
  EXPECT_THAT(import_error(allocated({8}, second_context()).buffer()),
              HasSubstr("another context"));
  const auto write_only =
      ULNA_CL_CREATE(clCreateBuffer, test_context().handle(), CL_MEM_WRITE_ONLY, 32, nullptr);
  EXPECT_THAT(import_error(write_only.get()), HasSubstr("write-only"));
  ASSERT_EQ(import_error(allocated({8}).buffer()), "no error");
  EXPECT_EQ(downloaded(tensor).byte_size(), 32);  // It has outlived the tensor that made it.

  opencl::Tensor scales(test_context(), info_of({2}));
  opencl::Tensor zeros(test_context(), info_of({2}, DataType::int32));
  scales.allocator().import_memory(tensor.quantization().scales);
  zeros.allocator().import_memory(tensor.quantization().zero_points);
  EXPECT_TRUE(agree(downloaded(scales), tensor_of({DataType::float32, {2}}, {0.5, 0.25}), 0));
  EXPECT_TRUE(agree(downloaded(zeros), tensor_of({DataType::int32, {2}}, {3, -4})));
  EXPECT_EQ(scales.quantization().scales, nullptr);
}

TEST(OpenclTensors, AGroupSharesMemoryByLifetime) {
  opencl::MemoryGroup group(test_context());
  opencl::Tensor a(test_context(), info_of({1024}));
  opencl::Tensor b(test_context(), info_of({1024}));
  opencl::Tensor c(test_context(), info_of({1024}));
  group.manage(a);
  group.manage(b);
  a.allocator().allocate();
  group.manage(c);
  b.allocator().allocate();
  EXPECT_THAT(error_of([&] { group.acquire(); }), HasSubstr("lifetime has not been ended"));
  EXPECT_THAT(error_of([&] { group.manage(a); }), HasSubstr("belongs to a memory group"));
  c.allocator().allocate();
  EXPECT_EQ(group.pool_bytes(), 2 * 4096);
  EXPECT_EQ(a.buffer(), nullptr);

  group.acquire();
  *static_cast<float*>(opencl::ScopedMapping(a).view().data) = 1;
  *static_cast<float*>(opencl::ScopedMapping(b).view().data) = 2;
  EXPECT_EQ(downloaded(c).values<float>()[0], 1);
  b.map();
  EXPECT_THAT(error_of([&] { group.release(); }), HasSubstr("it is mapped"));
  b.unmap();
  group.release();
  EXPECT_EQ(c.buffer(), nullptr);
  EXPECT_THAT(error_of([&] { group.release(); }), HasSubstr("not acquired"));
}

class OpenclSessions : public testing::Test {
 protected:
  static Session load(const opencl::Context& context) {
    return Runtime({.opencl_context = &context})
        .load(model(), {.backends = {"opencl"}, .fallback = false, .cache_dir = ""});
  }
  static Model model() { return Model::from_file(ULNA_EXAMPLES "/digits/digits.onnx"); }
  static Session& session() {
    static Session shared = load(test_context());
    return shared;
  }

  Session on_cpu = Runtime().load(model());
  Tensor image = Random(0).tensor({DataType::float32, {1, 1, 28, 28}}, 0, 1);
  Tensor expected = on_cpu.run({{"image", image}})[0];
};

TEST_F(OpenclSessions, TensorsMayBeOnEitherSide) {
  for (Session* runner : {&session(), &on_cpu}) {
    for (const opencl::Context* context : {&test_context(), &second_context()}) {
      const opencl::Tensor input = uploaded(image, *context);
      EXPECT_TRUE(agree(runner->run({{"image", input}})[0], expected));
      opencl::Tensor output = allocated(expected.shape(), *context);
      runner->run({{"image", image}}, {{"probabilities", output}});
      EXPECT_TRUE(agree(downloaded(output), expected));

      opencl::Tensor made(*context);
      runner->run({{"image", input}}, {{"probabilities", made}});
      EXPECT_EQ(made.info().name, "probabilities");
      EXPECT_TRUE(agree(downloaded(made), expected));
    }
  }
}

TEST_F(OpenclSessions, TheApplicationsBuffersNeedNoHostAccess) {
  const auto queue = new_queue(test_context());
  const opencl::Context wrapped(test_context().handle(), queue.get());
  const auto sealed = [&](const Tensor& elements) {
    const auto buffer = ULNA_CL_CREATE(clCreateBuffer, wrapped.handle(),
                                       CL_MEM_HOST_NO_ACCESS | CL_MEM_COPY_HOST_PTR,
                                       elements.byte_size(), const_cast<void*>(elements.data()));
    opencl::Tensor tensor(wrapped, info_of(elements.shape()));
    tensor.allocator().import_memory(buffer.get());
    return tensor;
  };
  opencl::Tensor output(wrapped);
  Session own_session = load(wrapped);
  own_session.run({{"image", sealed(image)}}, {{"probabilities", output}});
  EXPECT_TRUE(agree(downloaded(output), expected));
  opencl::Tensor sealed_output = sealed(expected);
  EXPECT_EQ(error_of([&] {
              own_session.run({{"image", image}}, {{"probabilities", sealed_output}});
            }),
            "no error");
  EXPECT_THAT(error_of([&] { opencl::Context(second_context().handle(), queue.get()); }),
              HasSubstr("another context"));
}

TEST_F(OpenclSessions, ARunRefusesTensorsThatItCannotUse) {
  opencl::Tensor input = uploaded(image);
  const auto run_error = [&](opencl::Tensor output) {
    return error_of([&] { session().run({{"image", input}}, {{"probabilities", output}}); });
  };
  EXPECT_THAT(run_error(allocated({3})), HasSubstr("is float32[3], but the result is"));
  opencl::Tensor output(test_context(), info_of(expected.shape()));
  EXPECT_THAT(run_error(output), HasSubstr("output 'probabilities' has no memory"));
  output.allocator().import_memory(input.buffer());
  EXPECT_THAT(run_error(output), HasSubstr("overlaps an input"));
  input.map();
  EXPECT_THAT(run_error(opencl::Tensor(test_context())), HasSubstr("input 'image' is mapped"));
}

TEST_F(OpenclSessions, ThreadsShareASessionWhoseMemoryComesAndGoes) {
  Session& shared = session();
  std::vector<std::jthread> threads;
  for (unsigned seed = 0; seed < 3; ++seed) {
    threads.emplace_back([&, seed] {
      const Tensor own_image = Random(seed).tensor(type_of(image), 0, 1);
      const Tensor wanted = on_cpu.run({{"image", own_image}})[0];
      for (int run = 0; run < 4; ++run) {
        EXPECT_TRUE(agree(shared.run({{"image", own_image}})[0], wanted));
        shared.release();
        shared.acquire();
      }
    });
  }
  threads.clear();
  EXPECT_GT(shared.memory().arena_bytes, 0);
  EXPECT_GT(shared.memory().weight_bytes, 0);
}

Values a_sum(Graph& graph) {
  return {reduce(op::ReduceKind::sum, graph.add_input({DataType::float32, {1000}}), {0}, true)};
}

/// Plans a graph on a device that is described wrongly, and gives where and why.
std::string placement_with(FunctionRef<void(opencl::Traits&)> change,
                           const std::function<Values(Graph&)>& build = a_sum) {
  const std::shared_ptr<opencl::Device> device = device_of(test_context());
  opencl::Traits traits = device->traits();
  change(traits);
  const std::unique_ptr<Backend> owned[] = {opencl::make_backend(device, traits),
                                            cpu::make_backend()};
  const Backend* backends[] = {owned[0].get(), owned[1].get()};
  Graph graph;
  const Values results = build(graph);
  graph.outputs = Values(results.begin(), results.end());
  WeightCache weights;
  ThreadPool threads(1);
  const Plan plan(graph, backends, {weights, threads});
  const auto& last = plan.placements().back();
  return format("{}; {}", last.backend->info().name, last.reason);
}

TEST(OpenclFallback, SaysWhy) {
  EXPECT_THAT(placement_with([](opencl::Traits& traits) { traits.memory_bytes = 3000; }),
              HasSubstr("cpu; opencl: the device has too little memory"));
  EXPECT_THAT(placement_with([](opencl::Traits& traits) { traits.largest_buffer = 1000; }),
              HasSubstr("cpu; opencl: float32[1000] is too large"));
  EXPECT_THAT(placement_with([](opencl::Traits& traits) { traits.longest_loop = 4; }),
              HasSubstr("cpu; opencl: the driver cuts long loops short"));
}

TEST(OpenclFallback, CountsEveryStepOfARecurrenceAsALoop) {
  Random random(0);
  const auto short_loops = [](opencl::Traits& traits) { traits.longest_loop = 1000; };
  const auto long_sequence = [&](Graph& graph) {
    return random_recurrent_layer(graph, random, {op::Cell::gru, 1000, 1, 5, false});
  };
  EXPECT_THAT(placement_with(short_loops, long_sequence), HasSubstr("cuts long loops short"));
}

}  // namespace
}  // namespace ulna::test
