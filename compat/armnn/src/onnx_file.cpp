// Only nodes are parsed here. For tensors, the engine is given two models that are cut from the
// file: one whose outputs are the constants, to run, and one whose outputs are the other nodes'
// results, for their types. So every way of storing a tensor has one reader.

#include "onnx_file.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <set>

#include <ulna/runtime.hpp>

#include "errors.hpp"
#include "protobuf_fields.hpp"

namespace ulna::compat::protobuf {
namespace {

// The numbers of onnx.proto's fields, by message.
// clang-format off
namespace model_field { enum { ir_version = 1, graph = 7, opset = 8, function = 25 }; }
namespace opset_field { enum { domain = 1, version = 2 }; }
namespace graph_field { enum { node = 1, initializer = 5, input = 11, output = 12, sparse = 15 }; }
namespace node_field { enum { input = 1, output, name, op, attribute, domain = 7 }; }
namespace attribute_field {
enum { name = 1, real, integer, text, tensor, graph, reals, integers, texts, type = 20 };
}
namespace tensor_field { enum { type = 2, name = 8 }; }
namespace sparse_field { enum { values = 1 }; }
namespace value_field { enum { name = 1 }; }
// clang-format on

bool is_onnx_domain(Message domain) { return domain.empty() || domain == "ai.onnx"; }

/// An attribute's type is one less than the number of the field that holds its value.
AttributeValue attribute_of(Message attribute, int64_t type) {
  using namespace attribute_field;
  switch (type) {
    case real - 1:
      return last_or_zero(reals_of(attribute, real));
    case integer - 1:
      return last_or_zero(integers_of(attribute, integer));
    case text - 1:
      return std::string(last_of(attribute, text));
    case reals - 1:
      return reals_of(attribute, reals);
    case integers - 1:
      return integers_of(attribute, integers);
    case texts - 1:
      return texts_of(attribute, texts);
    default:
      raise<armnn::ParseException>("its attribute '{}' is a subgraph, or has no plain type",
                                   last_of(attribute, name));
  }
}

/// Whether a node on constants is a constant. Weights that are quantised stay so, since the engine
/// multiplies them as integers.
bool is_folded(const std::string& op) {
  return !op.starts_with("Random") && op != "Bernoulli" && op != "Multinomial" &&
         !op.ends_with("DequantizeLinear");
}

class OnnxReader {
 public:
  OnnxReader(Message file, const ModelOptions& options)
      : file_(file), graph_(last_of(file, model_field::graph)), options_(options) {}

  OnnxFile read(const BoundModel& model) {
    if (!all_of(file_, model_field::function).empty()) {
      throw armnn::ParseException("it has functions");
    }
    for (const Message opset : all_of(file_, model_field::opset)) {
      if (is_onnx_domain(last_of(opset, opset_field::domain)) && result_.opset == 0) {
        result_.opset = last_or_zero(integers_of(opset, opset_field::version));
      }
    }
    for (const Message tensor : all_of(graph_, graph_field::initializer)) {
      note_initializer(tensor);
    }
    for (const Message sparse : all_of(graph_, graph_field::sparse)) {
      note_initializer(last_of(sparse, sparse_field::values));
    }
    for (const Message node : all_of(graph_, graph_field::node)) {
      read_node(node);
    }
    evaluate_constants(model);
    infer_types(model);
    return std::move(result_);
  }

 private:
  /// An attribute of a node, which the engine reads as an initialiser.
  struct TensorAttribute {
    size_t node;
    std::string name;
    Message tensor;
  };

  void note_initializer(Message tensor) {
    // Later types are small floats, or integers of fewer than 8 bits that the engine gives widened.
    constexpr int64_t bfloat16 = 16;
    if (last_or_zero(integers_of(tensor, tensor_field::type)) > bfloat16) {
      throw armnn::ParseException("it has weights of float8, or of fewer than 8 bits");
    }
    fixed_.emplace(last_of(tensor, tensor_field::name));
  }

  void read_node(Message message) {
    const Message domain = last_of(message, node_field::domain);
    const Message op = last_of(message, node_field::op);
    OnnxGraph::Node node{std::string(last_of(message, node_field::name)),
                         is_onnx_domain(domain) ? std::string(op) : format("{}.{}", domain, op),
                         texts_of(message, node_field::input),
                         texts_of(message, node_field::output)};
    for (Names* names : {&node.inputs, &node.outputs}) {
      while (!names->empty() && names->back().empty()) {
        names->pop_back();
      }
    }
    const auto is_fixed = [&](const auto& name) { return name.empty() || fixed_.contains(name); };
    if (is_folded(node.op) && std::ranges::all_of(node.inputs, is_fixed)) {
      fixed_.insert(node.outputs.begin(), node.outputs.end());
      return fixed_nodes_.push_back(message);
    }
    if (node.outputs.empty()) {
      return;
    }
    node.name = node.name.empty() ? node.outputs.back() : node.name;
    for (const Message attribute : all_of(message, node_field::attribute)) {
      const std::string name(last_of(attribute, attribute_field::name));
      const int64_t type = last_or_zero(integers_of(attribute, attribute_field::type));
      if (type == attribute_field::tensor - 1) {
        tensor_attributes_.emplace("attribute " + std::to_string(tensor_attributes_.size()),
                                   TensorAttribute{result_.nodes.size(), name,
                                                   last_of(attribute, attribute_field::tensor)});
      } else {
        node.attributes[name] = attribute_of(attribute, type);
      }
    }
    result_.nodes.push_back(std::move(node));
  }

  /// The file's initialisers, with other nodes, inputs and outputs.
  Model cut_model(const Messages& nodes, const Messages& inputs, const Names& outputs) const {
    std::string bytes;
    protozero::pbf_writer model(bytes);
    const auto copy = [](protozero::pbf_writer& to, uint32_t number, const Messages& messages) {
      for (const Message message : messages) {
        to.add_message(number, message.data(), message.size());
      }
    };
    // The engine tells the format by this field, and has no other use for it.
    model.add_int64(model_field::ir_version, 1);
    copy(model, model_field::opset, all_of(file_, model_field::opset));
    protozero::pbf_writer graph(model, model_field::graph);
    copy(graph, graph_field::node, nodes);
    copy(graph, graph_field::input, inputs);
    copy(graph, graph_field::initializer, all_of(graph_, graph_field::initializer));
    copy(graph, graph_field::sparse, all_of(graph_, graph_field::sparse));
    for (const auto& [name, attribute] : tensor_attributes_) {
      std::string renamed(attribute.tensor);
      protozero::pbf_writer(renamed).add_string(tensor_field::name, name);
      graph.add_message(graph_field::initializer, renamed);
    }
    for (const std::string& name : outputs) {
      protozero::pbf_writer(graph, graph_field::output).add_string(value_field::name, name);
    }
    graph.commit();
    return Model::from_bytes(std::as_bytes(std::span(bytes)), options_);
  }

  void evaluate_constants(const BoundModel& model) {
    std::set<std::string> wanted;
    for (const OnnxGraph::Node& node : result_.nodes) {
      wanted.insert(node.inputs.begin(), node.inputs.end());
    }
    for (const Port& port : model.outputs) {
      wanted.insert(port.name);
    }
    std::erase_if(wanted, [&](const auto& name) { return name.empty() || !fixed_.contains(name); });
    for (const auto& [name, attribute] : tensor_attributes_) {
      wanted.insert(name);
    }
    if (wanted.empty()) {
      return;
    }
    const Names names(wanted.begin(), wanted.end());
    const Results values =
        Runtime()
            .load(cut_model(fixed_nodes_, {}, names), {.backends = {"reference"}, .threads = 1})
            .run({});
    for (size_t i = 0; i < names.size(); ++i) {
      if (const auto found = tensor_attributes_.find(names[i]); found != tensor_attributes_.end()) {
        result_.nodes[found->second.node].attributes[found->second.name] = values[i];
      } else {
        result_.constants[names[i]] = values[i];
        result_.types[names[i]] = {values[i].dtype(), values[i].shape()};
      }
    }
  }

  void infer_types(const BoundModel& model) {
    std::map<std::string, Shape> shapes;
    for (const Port& port : model.inputs) {
      shapes[port.name] = port.type.shape;
      result_.types[port.name] = port.type;
    }
    Names names;
    for (const OnnxGraph::Node& node : result_.nodes) {
      std::ranges::remove_copy(node.outputs, std::back_inserter(names), "");
    }
    if (names.empty()) {
      return;
    }
    const Outline outline =
        cut_model(all_of(graph_, graph_field::node), all_of(graph_, graph_field::input), names)
            .outline(shapes);
    for (size_t i = 0; i < names.size() && outline.outputs.size() == names.size(); ++i) {
      if (const std::optional<TensorType>& type = outline.tensors[outline.outputs[i]].type) {
        result_.types[names[i]] = *type;
      }
    }
  }

  Message file_;
  Message graph_;
  const ModelOptions& options_;
  OnnxFile result_;
  /// The tensors that depend on no input, and the nodes that give them.
  std::set<std::string> fixed_;
  Messages fixed_nodes_;
  /// By the names that they have as initialisers.
  std::map<std::string, TensorAttribute> tensor_attributes_;
};

}  // namespace
}  // namespace ulna::compat::protobuf

namespace ulna::compat {

OnnxFile read_onnx_file(std::string_view file, const BoundModel& model,
                        const ModelOptions& options) {
  return protobuf::OnnxReader(file, options).read(model);
}

}  // namespace ulna::compat
