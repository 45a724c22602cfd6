// A frame goes through two models on an OpenCL device, and only the last result reaches the host.

#include <algorithm>
#include <iostream>

#include <ulna/opencl.hpp>
#include <ulna/ulna.hpp>

namespace {

ulna::Model model_of(const char* input, const char* op, const char* output) {
  ulna::GraphBuilder graph;
  graph.output(output, graph.op(op, {graph.input(input, {ulna::DataType::float32, {64, 64}})}));
  return graph.build();
}

/// Stands in for a camera, whose buffer `frame.allocator().import_memory` would take.
void capture(ulna::opencl::Tensor& frame) {
  frame.allocator().allocate();
  const ulna::opencl::ScopedMapping mapping(frame);
  std::fill_n(static_cast<float*>(mapping.view().data), frame.info().shape.count(), 4.0F);
}

}  // namespace

int main() try {
  const ulna::Model encoder_model = model_of("image", "Sqrt", "features");
  const ulna::Model decoder_model = model_of("features", "Neg", "result");

  const ulna::opencl::Context context;  // Or Context(my_context, my_queue).
  const ulna::Runtime runtime({.opencl_context = &context});
  ulna::Session encoder = runtime.load(encoder_model, {.backends = {"opencl"}});
  ulna::Session decoder = runtime.load(decoder_model, {.backends = {"opencl"}});

  ulna::opencl::Tensor frame(context, encoder.inputs()[0]);
  capture(frame);
  ulna::opencl::Tensor features(context);  // It takes its type and memory from the run.

  encoder.run({{"image", frame}}, {{"features", features}});
  const ulna::Results results = decoder.run({{"features", features}});
  std::cout << results[0].values<float>()[0] << '\n';
} catch (const ulna::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
