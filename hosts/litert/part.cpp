#include "hosts/litert/part.hpp"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <new>

#include "hosts/litert/tables.hpp"
#include "support/dot.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace ulna::litert {
namespace {

/// Ulna holds complex numbers as floats, with a last axis of 2.
bool is_complex(const host::Tensor& tensor) { return tensor.type == host::Type::complex64; }

Shape shape_of(const host::Tensor& tensor) {
  Shape shape;
  for (const int size : items(tensor.dims)) {
    shape.push_back(size);
  }
  if (is_complex(tensor)) {
    shape.push_back(2);
  }
  return shape;
}

void resize(host::Context& context, host::Tensor& tensor, const Shape& shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size > INT_MAX; })) {
    throw Error(ErrorKind::limit,
                support::format("LiteRT cannot hold a result of the shape {}", to_string(shape)));
  }
  const int rank = shape.rank() - (is_complex(tensor) ? 1 : 0);
  auto* words = static_cast<int*>(std::malloc((1 + rank) * sizeof(int)));
  if (words == nullptr) {
    throw std::bad_alloc();
  }
  words[0] = rank;
  std::copy_n(shape.begin(), rank, words + 1);
  check(context.resize_tensor(&context, &tensor, reinterpret_cast<host::IntArray*>(words)),
        "resize a result");
}

void make_dynamic(host::Tensor& tensor) {
  using enum host::Allocation;
  if (tensor.allocation != dynamic && tensor.allocation != precomputed) {
    tensor.data = nullptr;  // It lay in the host's arena.
  }
  tensor.allocation = dynamic;
}

}  // namespace

std::unique_ptr<Part::Loaded> Part::load(const host::Context& context) const {
  const Settings& settings = engine_->settings;
  Tables tables = write_tables(context, operations_, results_);
  const TfliteGraph graph = tables.read("the part that ends at " + to_string(operations_.back()));
  SessionOptions options = settings.session;
  options.threads = settings.threads.value_or(std::max(context.threads, 0));
  // A subgraph's parts run one after another, so one arena serves them all.
  options.shared_arena = std::to_string(reinterpret_cast<uintptr_t>(&context));
  Session session = engine_->runtime.load(graph.model(), options);
  return std::make_unique<Loaded>(
      Loaded{graph, std::move(session), std::move(tables.inputs), std::move(tables.outputs)});
}

/// Asking for the steps plans for the shapes in the tables, so that the first run need not.
void Part::plan() const {
  const Outline steps = loaded_->session.outline();
  if (const std::string& path = engine_->settings.dot_path; !path.empty()) {
    support::write_file(path, support::dot_of(steps, loaded_->graph.model()));
  }
}

void Part::find_output_types(const host::Context& context) {
  std::vector<Shape> shapes;
  for (const int index : loaded_->input_tensors) {
    shapes.push_back(shape_of(context.tensors[index]));
  }
  // After a node with dynamic results, the host may prepare this one in every run.
  if (shapes != input_shapes_) {
    input_shapes_.reset();
    output_types_ = loaded_->graph.output_types(shapes);
    input_shapes_ = std::move(shapes);
  }
}

void Part::prepare(host::Context& context) {
  if (operations_.empty()) {
    return;  // All of its nodes are folded into other parts.
  }
  const bool is_first = !loaded_;
  if (is_first) {
    loaded_ = load(context);
  }
  find_output_types(context);
  if (is_first) {
    plan();
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    host::Tensor& tensor = context.tensors[results_[i]];
    // The host's own kernel may have precomputed it, and later nodes would then read it too soon.
    if (!output_types_ || tensor.allocation == host::Allocation::precomputed) {
      make_dynamic(tensor);
    }
    if (output_types_) {
      resize(context, tensor, (*output_types_)[i].shape);
    }
  }
}

void Part::invoke(host::Context& context) {
  if (!loaded_) {
    return;
  }
  bind_inputs(context);
  loaded_->session.run_allocating(inputs_, [&](size_t index, const TensorType& type) {
    return place_output(context, index, type);
  });
}

void Part::bind_inputs(const host::Context& context) {
  inputs_.clear();
  for (const TensorInfo& info : loaded_->session.inputs()) {
    const host::Tensor& tensor = context.tensors[loaded_->input_tensors[inputs_.size()]];
    inputs_.emplace_back(info.name, TensorView(info.dtype, shape_of(tensor), tensor.data));
  }
}

/// A variable is an input too, so the session writes its new value last.
void* Part::place_output(host::Context& context, size_t index, const TensorType& type) const {
  host::Tensor& tensor = context.tensors[loaded_->output_tensors[index]];
  if (!output_types_ && index < results_.size()) {
    resize(context, tensor, type.shape);
  }
  if (type.byte_size() != tensor.bytes) {
    throw Error(ErrorKind::internal,
                support::format("a result has {} bytes, and LiteRT's tensor {}", type.byte_size(),
                                tensor.bytes));
  }
  return tensor.data;
}

}  // namespace ulna::litert
