#include "formats/builder/draft.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/error.hpp"
#include "base/error_context.hpp"
#include "base/meter.hpp"
#include "base/source_file.hpp"
#include "formats/builder/onnx_writer.hpp"
#include "formats/formats.hpp"
#include "formats/input_shapes.hpp"
#include "formats/onnx/data_type.hpp"
#include "formats/onnx/reader.hpp"
#include "formats/onnx/routines.hpp"

namespace ulna::onnx {
namespace {

ValueInfoProto declaration_of(std::string_view name, const std::optional<TensorType>& type) {
  ValueInfoProto info;
  info.name = name;
  if (type) {
    info.type_code = type_code(type->dtype);
    info.dims.emplace(type->shape.begin(), type->shape.end());
  }
  return info;
}

std::vector<KnownValue> results_of(const Segment& segment, size_t count,
                                   const Positions& sequences) {
  std::vector<KnownValue> results(count);
  auto next = segment.graph->outputs.begin();
  for (size_t i = 0; i < count && !segment.links.snapshot; ++i) {
    for (int left = std::ranges::binary_search(sequences, i) ? 2 : 1; left > 0; --left, ++next) {
      results[i].push_back({next->type(), next->constant()});
    }
  }
  return results;
}

}  // namespace

/// Each stores a value in the attribute, and returns its type.
struct Draft::AttributeFiller {
  int64_t operator()(double value) const {
    return fill(std::span(&value, 1), attribute_type::real);
  }
  int64_t operator()(int64_t value) const {
    return fill(std::span(&value, 1), attribute_type::integer);
  }
  int64_t operator()(const std::string& value) const {
    return fill(std::span(&value, 1), attribute_type::text);
  }
  int64_t operator()(const std::vector<double>& values) const {
    return fill(values, attribute_type::reals);
  }
  int64_t operator()(const std::vector<int64_t>& values) const {
    return fill(values, attribute_type::integers);
  }
  int64_t operator()(const std::vector<std::string>& values) const {
    return fill(values, attribute_type::texts);
  }
  int64_t operator()(const Tensor& tensor) const {
    attribute.tensor = {"", draft.place(type_of(tensor), copy_elements(tensor))};
    return attribute_type::tensor;
  }

  template <class List>
  int64_t fill(const List& values, int64_t type) const {
    for (const auto& value : values) {
      add(value);
    }
    return type;
  }
  /// A file holds float32, and the saved model must be the same one.
  void add(double value) const { attribute.reals.push_back(static_cast<float>(value)); }
  void add(int64_t value) const { attribute.integers.push_back(value); }
  void add(const std::string& value) const { attribute.texts.push_back(draft.keep(value)); }

  Draft& draft;
  AttributeProto& attribute;
};

std::string_view Draft::keep(std::string text) { return text_->emplace_back(std::move(text)); }

Constant Draft::place(const TensorType& type, const SharedBytes& bytes) {
  // The model's own file has the number 0.
  const size_t number = weights_.size() + 1;
  const SharedBytes file = SourceFile::open(bytes, number);
  Constant constant = Constant::stored(type, file);
  // A small one has been copied, and is keyed by its contents. It is saved in the model's own file.
  if (constant.stored_bytes().file == file.file) {
    weights_.push_back({format("constant_{}", number), file});
  }
  return constant;
}

Constant Draft::add_initializer(std::string_view name, const TensorType& type,
                                const SharedBytes& bytes) {
  graph_.initializers.push_back({name, place(type, bytes)});
  return graph_.initializers.back().constant;
}

void Draft::add_packed_initializer(std::string_view name, const TensorType& type, int bits,
                                   const SharedBytes& bytes) {
  const Constant packed = place({DataType::uint8, {static_cast<int64_t>(bytes.size)}}, bytes);
  graph_.initializers.push_back(
      {name, Constant::unpacked(type, packed, bits, packed.stored_bytes()), bits, packed});
}

void Draft::add_input(std::string_view name, const TensorType& type) {
  graph_.inputs.push_back(declaration_of(name, type));
}

void Draft::add_output(std::string_view name, const std::optional<TensorType>& type) {
  graph_.outputs.push_back(declaration_of(name, type));
}

void Draft::add_annotation(const TensorAnnotation& annotation) {
  graph_.annotations.push_back(annotation);
}

NodeProto Draft::make_node(std::string_view name, const std::string& op,
                           const AttributeMap& attributes) {
  NodeProto node;
  node.name = name;
  node.op_type = keep(op);
  if (const size_t dot = op.rfind('.'); dot != op.npos) {
    node.domain = canonical_domain(node.op_type.substr(0, dot));
    node.op_type.remove_prefix(dot + 1);
  }
  node.attributes.reserve(attributes.size());
  for (const auto& [key, value] : attributes) {
    AttributeProto& attribute = node.attributes.emplace_back();
    attribute.name = keep(key);
    attribute.type = std::visit(AttributeFiller{*this, attribute}, value);
  }
  return node;
}

std::vector<KnownValue> Draft::try_node(const NodeProto& node, std::span<const KnownValue> operands,
                                        const ModelOptions& options) const {
  const Meter meter(options.limits);
  Storage storage;
  storage.model.opsets = opsets_for({node.domain});
  GraphProto& graph = storage.model.graph;
  graph.nodes.push_back(node);
  std::vector<Argument> arguments;
  Positions input_sequences;
  std::set<std::string_view> declared;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].empty() && declared.insert(node.inputs[i]).second) {
      if (operands[i].size() > 1) {
        input_sequences.push_back(graph.inputs.size());
      }
      graph.inputs.push_back(declaration_of(node.inputs[i], std::nullopt));
      arguments.insert(arguments.end(), operands[i].begin(), operands[i].end());
    }
  }
  for (const std::string_view name : node.outputs) {
    graph.outputs.push_back(declaration_of(name, std::nullopt));
  }

  Program program;
  program.limits = options.limits;
  const Positions sequences = add_routines_of_part(storage, program, options, input_sequences);
  program.main = &program.routines.front();
  const auto states = initial_state_types(program);
  check_refusals(program, arguments, states);
  return results_of(lower(program, *program.main, arguments, states), node.outputs.size(),
                    sequences);
}

void Draft::add_node(NodeProto node) {
  domains_.insert(node.domain);
  graph_.nodes.push_back(std::move(node));
}

std::vector<OpsetProto> Draft::opsets_for(const std::set<std::string_view>& domains) const {
  std::vector<OpsetProto> opsets{{"", opset_}};
  for (const std::string_view domain : domains) {
    if (!domain.empty()) {
      opsets.push_back({domain, 1});
    }
  }
  return opsets;
}

std::shared_ptr<const Program> Draft::to_program(const ModelOptions& options) const {
  ModelProto model{.opsets = opsets_for(domains_), .graph = graph_, .text = text_};
  auto program = std::make_shared<Program>();
  program->name = name_in_memory;
  program->limits = options.limits;
  program->source.external_files = weights_;
  // It needs a copy of its own, since arranging makes nodes that ONNX does not have.
  program->source.write_model = [model, weights = weights_] { return write_model(model, weights); };
  with_context(program->name, [&] {
    const Meter meter(options.limits);
    arrange_nodes(model.graph);
    read(*program, std::move(model), options);
    override_input_shapes(*program, options.input_shapes);
  });
  return program;
}

SharedBytes copy_elements(const TensorView& tensor) {
  return copy_bytes({static_cast<const char*>(tensor.data), type_of(tensor).byte_size()});
}

}  // namespace ulna::onnx
