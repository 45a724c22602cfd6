#include "formats/onnx/reader.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.hpp"
#include "formats/onnx/data_type.hpp"
#include "formats/onnx/phrases.hpp"
#include "formats/onnx/routines.hpp"
#include "lowering/segment.hpp"

namespace ulna::onnx {
namespace {

/// One that Ulna cannot hold adds a refused instruction, so that it is listed with the other
/// blockers.
TensorInfo describe(const ValueInfoProto& value, std::string_view role,
                    std::vector<Instruction>& refusals) {
  TensorInfo info;
  info.name = value.name;
  info.has_rank = false;
  try {
    if (!value.is_tensor) {
      unsupported("it is a sequence, map, optional or sparse tensor; only tensors are supported");
    }
    // An output's type follows from the graph, so it need not be declared.
    if (value.type_code != 0 || role == "input") {
      info.dtype = data_type(value.type_code);
    }
    if (value.dims && value.type_code != 0) {
      info.shape = Shape(*value.dims);
      info.has_rank = true;
      for (const auto& [axis, name] : value.dim_names) {
        info.dimension_names[axis] = name;
      }
    }
  } catch (const Error& error) {
    refusals.push_back({{value.name, role}, {}, {}, {}, error.what()});
  }
  return info;
}

Shape default_shape(Shape shape) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape[axis] = shape[axis] == Shape::open ? 1 : shape[axis];
  }
  return shape;
}

void describe_interface(const GraphProto& graph, Routine& main, Program& program) {
  std::unordered_set<std::string_view> initialized;
  for (const StoredTensor& tensor : graph.initializers) {
    initialized.insert(tensor.name);
  }
  std::vector<Instruction> refusals;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!initialized.contains(input.name)) {
      program.inputs.push_back(describe(input, "input", refusals));
      program.default_shapes.push_back(default_shape(program.inputs.back().shape));
    }
  }
  require(program.inputs.size() == main.inputs.size(), "two inputs of the graph have one name");
  require(!graph.outputs.empty(), "the graph has no outputs");
  for (const ValueInfoProto& output : graph.outputs) {
    program.outputs.push_back(describe(output, "output", refusals));
  }
  main.instructions.insert(main.instructions.begin(), refusals.begin(), refusals.end());
}

/// An annotation has no axis, so only one with a single scale says anything.
void describe_quantization(const GraphProto& graph, Program& program) {
  if (graph.annotations.empty()) {
    return;
  }
  std::unordered_map<std::string_view, Constant> scalars;
  for (const StoredTensor& tensor : graph.initializers) {
    if (tensor.constant && tensor.constant.type().shape.count() == 1) {
      scalars[tensor.name] = tensor.constant;
    }
  }
  std::unordered_map<std::string_view, Quantization> by_tensor;
  for (const auto& [tensor, scale, zero_point] : graph.annotations) {
    if (scalars.contains(scale) && scalars.contains(zero_point)) {
      by_tensor[tensor] = {{static_cast<float>(scalars[scale].reals()[0])},
                           {static_cast<int32_t>(scalars[zero_point].integers()[0])}};
    }
  }
  for (std::vector<TensorInfo>* infos : {&program.inputs, &program.outputs}) {
    for (TensorInfo& info : *infos) {
      if (by_tensor.contains(info.name) && is_integer(info.dtype)) {
        info.quantization = by_tensor[info.name];
      }
    }
  }
}

/// Fills in the types that the graph leaves out, where lowering finds them without a run.
void infer_output_types(const GraphProto& graph, Program& program) {
  const auto is_typed = [](const ValueInfoProto& output) { return output.type_code != 0; };
  if (std::all_of(graph.outputs.begin(), graph.outputs.end(), is_typed)) {
    return;
  }
  try {
    const Segment first = lower_main(program, program.default_shapes);
    for (size_t i = 0; i < graph.outputs.size() && !first.links.snapshot; ++i) {
      if (!is_typed(graph.outputs[i])) {
        program.outputs[i].dtype = first.graph->outputs[i].dtype();
      }
    }
  } catch (const Error&) {
    // A session reports the fault, unless it lay only in the default shapes.
  }
}

}  // namespace

bool is_onnx(const SharedBytes& file) {
  // ONNX has no magic number, but writers put fields in order: first ir_version, which is small,
  // then one of the producer, domain, model version, doc string, graph and opset fields.
  constexpr std::string_view second_tags = "\x12\x1a\x22\x28\x32\x3a\x42";
  const std::string_view start = file.text();
  return start.starts_with('\x08') && (start.size() < 2 || (start[1] > 0 && start[1] < ' ')) &&
         (start.size() < 3 || second_tags.find(start[2]) != std::string_view::npos);
}

void refuse_signature(const std::string& key) {
  if (!key.empty()) {
    fail(ErrorKind::invalid_option, "signature '{}' was asked for, but ONNX models have none", key);
  }
}

void read(Program& program, const ModelOptions& options) {
  read(program, parse_model(program.source, options), options);
}

void read(Program& program, ModelProto model, const ModelOptions& options) {
  const auto storage = std::make_shared<Storage>(Storage{std::move(model)});
  program.storage = storage;
  Routine& main = add_routines(*storage, program, options);
  program.main = &main;
  describe_interface(storage->model.graph, main, program);
  describe_quantization(storage->model.graph, program);
  if (!has_fixed_shapes(program)) {
    std::ranges::for_each(program.routines, find_phrases);
  }
  infer_output_types(storage->model.graph, program);
}

}  // namespace ulna::onnx
