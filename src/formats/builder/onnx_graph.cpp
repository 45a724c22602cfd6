#include <ulna/onnx_graph.hpp>

#include <algorithm>

#include <ulna/graph_builder.hpp>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/limits.hpp"
#include "base/meter.hpp"
#include "formats/builder/draft.hpp"
#include "formats/onnx/data_type.hpp"
#include "formats/onnx/reader.hpp"

namespace ulna {
namespace {

onnx::ValueInfoProto declare_port(const OnnxGraph::Port& port, onnx::Draft& draft) {
  onnx::ValueInfoProto info;
  info.name = draft.keep(port.name);
  info.type_code = onnx::type_code(port.dtype);
  if (port.shape) {
    info.dims.emplace(port.shape->begin(), port.shape->end());
  }
  return info;
}

void add_initializer(const OnnxGraph::Initializer& initializer,
                     const std::shared_ptr<const void>& owner, onnx::Draft& draft) {
  const auto& [name, tensor, bits] = initializer;
  require(bits == 0 || ((bits == 2 || bits == 4) &&
                        (tensor.dtype == DataType::int8 || tensor.dtype == DataType::uint8)),
          "initializer '{}' cannot have {} elements of {} bits", name, tensor.dtype, bits);
  const TensorView stored =
      bits == 0
          ? tensor
          : TensorView(DataType::uint8, {ceil_div(tensor.shape.count(), 8 / bits)}, tensor.data);
  const size_t size = type_of(stored).byte_size();
  require(tensor.data != nullptr || size == 0, "initializer '{}' has a null pointer for its data",
          name);
  const SharedBytes bytes =
      owner ? SharedBytes{{owner, tensor.data}, size} : onnx::copy_elements(stored);
  if (bits == 0) {
    draft.add_initializer(draft.keep(name), type_of(tensor), bytes);
  } else {
    draft.add_packed_initializer(draft.keep(name), type_of(tensor), bits, bytes);
  }
}

void add_node(const OnnxGraph::Node& given, onnx::Draft& draft) {
  onnx::NodeProto node = draft.make_node(draft.keep(given.name), given.op, given.attributes);
  for (const std::string& name : given.inputs) {
    node.inputs.push_back(draft.keep(name));
  }
  for (const std::string& name : given.outputs) {
    node.outputs.push_back(draft.keep(name));
  }
  draft.add_node(std::move(node));
}

std::shared_ptr<const Program> program_of(const OnnxGraph& graph, const ModelOptions& options) {
  validate(options.limits);
  onnx::refuse_signature(options.signature);
  onnx::Draft draft(graph.opset);
  for (const OnnxGraph::Port& input : graph.inputs) {
    draft.add_input(declare_port(input, draft));
  }
  for (const OnnxGraph::Port& output : graph.outputs) {
    draft.add_output(declare_port(output, draft));
  }
  for (const OnnxGraph::Initializer& initializer : graph.initializers) {
    add_initializer(initializer, graph.owner, draft);
  }
  for (const OnnxGraph::Node& node : graph.nodes) {
    add_node(node, draft);
  }
  return draft.to_program(options);
}

}  // namespace

Model GraphBuilder::from_onnx(const OnnxGraph& graph, const ModelOptions& options) {
  return Model(with_one_error_type([&] { return program_of(graph, options); }));
}

void GraphBuilder::check(const OnnxGraph& graph, const ModelOptions& options) {
  with_one_error_type([&] {
    const std::shared_ptr<const Program> program = program_of(graph, options);
    const Meter meter(options.limits);
    if (std::ranges::all_of(program->inputs, &TensorInfo::has_rank)) {
      lower_main(*program, program->default_shapes);
    } else {
      check_refusals(*program, std::nullopt, initial_state_types(*program));
    }
  });
}

}  // namespace ulna
