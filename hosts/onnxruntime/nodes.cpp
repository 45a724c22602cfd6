#include "hosts/onnxruntime/nodes.hpp"

#include <algorithm>
#include <utility>

#include "hosts/onnxruntime/tensors.hpp"

namespace ulna::ort {
namespace {

template <class Element>
std::vector<Element> elements_of(const Host& host, const OrtOpAttr* attribute, OrtOpAttrType type) {
  // A call with too little room fails, and says how much it needs.
  size_t size = 0;
  host.own(host[ReadOpAttr](attribute, type, nullptr, 0, &size), ReleaseStatus);
  std::vector<Element> elements(size / sizeof(Element));
  if (size > 0) {
    host.call(ReadOpAttr, attribute, type, elements.data(), size, &size);
  }
  return elements;
}

/// Each ends in a zero.
std::vector<std::string> split_strings(const std::vector<char>& bytes) {
  std::vector<std::string> strings;
  for (auto start = bytes.begin(); start != bytes.end();) {
    const auto end = std::find(start, bytes.end(), '\0');
    strings.emplace_back(start, end);
    start = end == bytes.end() ? end : end + 1;
  }
  return strings;
}

Tensor tensor_of(const Host& host, const OrtOpAttr* attribute) {
  const auto value =
      host.own(host.get(OpAttr_GetTensorAttributeAsOrtValue, attribute), ReleaseValue);
  const TensorView view = view_of(host, value.get());
  Tensor copy(view.dtype, view.shape);
  std::copy_n(static_cast<const char*>(view.data), copy.byte_size(),
              static_cast<char*>(copy.data()));
  return copy;
}

AttributeValue value_of(const Host& host, const OrtOpAttr* attribute) {
  switch (const OrtOpAttrType type = host.get(OpAttr_GetType, attribute)) {
    case ORT_OP_ATTR_INT:
      return elements_of<int64_t>(host, attribute, type).at(0);
    case ORT_OP_ATTR_INTS:
      return elements_of<int64_t>(host, attribute, type);
    case ORT_OP_ATTR_FLOAT:
      return double{elements_of<float>(host, attribute, type).at(0)};
    case ORT_OP_ATTR_FLOATS: {
      const std::vector<float> reals = elements_of<float>(host, attribute, type);
      return std::vector<double>(reals.begin(), reals.end());
    }
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = elements_of<char>(host, attribute, type);
      return std::string(text.begin(), text.end());
    }
    case ORT_OP_ATTR_STRINGS:
      return split_strings(elements_of<char>(host, attribute, type));
    case ORT_OP_ATTR_TENSOR:
      return tensor_of(host, attribute);
  }
  throw Error(ErrorKind::unsupported, "an attribute holds neither numbers, text nor a tensor");
}

std::vector<std::string> names_of(const Host& host, const HostValues& values) {
  std::vector<std::string> names;
  for (const OrtValueInfo* value : values) {
    names.push_back(name_of(host, value));
  }
  return names;
}

std::string domain_of(const Host& host, const OrtNode* node) {
  const std::string domain = host.get(Node_GetDomain, node);
  return domain == "ai.onnx" ? "" : domain;
}

}  // namespace

HostNodes nodes_of(const Host& host, const OrtGraph* graph) {
  return host.list(Graph_GetNumNodes, Graph_GetNodes, graph);
}

HostValues inputs_of(const Host& host, const OrtNode* node) {
  return host.list(Node_GetNumInputs, Node_GetInputs, node);
}

HostValues outputs_of(const Host& host, const OrtNode* node) {
  return host.list(Node_GetNumOutputs, Node_GetOutputs, node);
}

std::string name_of(const Host& host, const OrtNode* node) {
  const std::string name = host.get(Node_GetName, node);
  const HostValues outputs = outputs_of(host, node);
  return name.empty() && !outputs.empty() ? name_of(host, outputs[0]) : name;
}

std::string op_of(const Host& host, const OrtNode* node) {
  const std::string domain = domain_of(host, node);
  return (domain.empty() ? "" : domain + '.') + host.get(Node_GetOperatorType, node);
}

void add_node(const Host& host, const OrtNode* node, OnnxGraph& graph) {
  // Going by when each operator last changed, and not by the model's opset, lets Ulna take the
  // unchanged ones from a model that is newer than it knows.
  const int version = host.get(Node_GetSinceVersion, node);
  if (domain_of(host, node).empty() && version > 0) {
    graph.opset = std::max<int64_t>(graph.opset, version);
  } else if (version != 1) {
    throw Error(ErrorKind::unsupported, "the operator is not supported in this version");
  }
  OnnxGraph::Node added{name_of(host, node), op_of(host, node),
                        names_of(host, inputs_of(host, node)),
                        names_of(host, outputs_of(host, node))};
  for (const OrtOpAttr* attribute : host.list(Node_GetNumAttributes, Node_GetAttributes, node)) {
    added.attributes.emplace(host.get(OpAttr_GetName, attribute), value_of(host, attribute));
  }
  graph.nodes.push_back(std::move(added));
}

ModelOptions model_options() {
  // The host has no such limits, and what runs there must run here. This is the most that
  // `tensor_bytes` may be.
  constexpr int64_t terabyte = int64_t{1} << 40;
  return {.limits = {.tensor_bytes = terabyte,
                     .total_bytes = terabyte,
                     .folding_work = INT64_MAX,
                     .run_work = INT64_MAX}};
}

std::shared_ptr<const void> owned_by_host() { return std::make_shared<int>(); }

}  // namespace ulna::ort
