#include "support/dot.hpp"

#include <map>

#include "support/json.hpp"
#include "support/text.hpp"

namespace ulna::support {
namespace {

/// A label of several lines, in which nothing of a model's text is read as an escape or an entity.
std::string dot_label(const std::vector<std::string>& lines) {
  constexpr size_t longest = 80;
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& text = escaped.emplace_back(line.size() > longest ? "..." : "");
    for (const char letter :
         to_valid_utf8(line.substr(line.size() - std::min(line.size(), longest)))) {
      if (letter == '"' || letter == '\\') {
        text += {'\\', letter};
      } else if (letter == '&') {
        text += "&amp;";
      } else {
        text += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
      }
    }
  }
  return format("label=\"{}\"", join(escaped, "\\n"));
}

std::string tensor_text(const Outline::Tensor& tensor) {
  return tensor.type ? type_text(tensor.type->dtype, tensor.type->shape) : "";
}

std::vector<std::string> node_lines(const Outline::Node& node, const Outline& outline) {
  std::vector<std::string> lines{node.backend.empty() ? node.op : node.op + " on " + node.backend,
                                 node.layer};
  for (const std::string& fused : node.fused_layers) {
    lines.push_back("+ " + fused);
  }
  for (const size_t input : node.inputs) {
    if (outline.tensors[input].is_constant) {
      lines.push_back("constant " + tensor_text(outline.tensors[input]));
    }
  }
  return lines;
}

}  // namespace

std::string dot_of(const Outline& outline, const Model& model) {
  std::vector<std::string> lines{"digraph model {", "  node [shape=box, fontname=sans];",
                                 "  edge [fontname=sans, fontsize=10];"};
  std::map<size_t, std::string> makers;
  const auto add_edge = [&](size_t tensor, const std::string& reader) {
    if (const auto maker = makers.find(tensor); maker != makers.end()) {
      lines.push_back(format("  {} -> {} [{}];", maker->second, reader,
                             dot_label({tensor_text(outline.tensors[tensor])})));
    }
  };
  for (size_t i = 0; i < outline.inputs.size(); ++i) {
    makers[outline.inputs[i]] = format("input{}", i);
    lines.push_back(format("  input{} [shape=oval, {}];", i, dot_label({model.inputs()[i].name})));
  }
  for (size_t i = 0; i < outline.nodes.size(); ++i) {
    const std::string name = format("node{}", i);
    lines.push_back(format("  {} [{}];", name, dot_label(node_lines(outline.nodes[i], outline))));
    for (const size_t input : outline.nodes[i].inputs) {
      add_edge(input, name);
    }
    for (const size_t output : outline.nodes[i].outputs) {
      makers[output] = name;
    }
  }
  for (size_t i = 0; i < outline.outputs.size(); ++i) {
    lines.push_back(
        format("  output{} [shape=oval, {}];", i, dot_label({model.outputs()[i].name})));
    add_edge(outline.outputs[i], format("output{}", i));
  }
  return join(lines, "\n") + "\n}";
}

}  // namespace ulna::support
