#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <ulna/operator.hpp>

// Writes the messages of onnx.proto. Each `add_` function appends a field to a GraphProto.

namespace ulna::onnx {

struct NewNode {
  std::string name;
  /// With its domain in front, unless that is ONNX's own.
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  const AttributeMap& attributes;

  std::string domain() const;
};

void add_node(std::string& graph, const NewNode& node);
void add_initializer(std::string& graph, const std::string& name, const TensorView& tensor);

/// A shape may have open dimensions. Without a type, nothing is declared but the name.
void add_input(std::string& graph, const std::string& name, const TensorType& type);
void add_output(std::string& graph, const std::string& name, const std::optional<TensorType>& type);

/// Names the initialisers that say how a tensor is quantised.
void add_annotation(std::string& graph, const std::string& tensor, const std::string& scale,
                    const std::string& zero_point);

/// A ModelProto, which imports the domains beside ONNX's own.
std::string model_of(const std::string& graph, const std::set<std::string>& domains);

}  // namespace ulna::onnx
