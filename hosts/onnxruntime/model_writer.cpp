#include "hosts/onnxruntime/model_writer.hpp"

#include <protozero/pbf_writer.hpp>
#include <set>
#include <variant>

#include "hosts/onnxruntime/tensors.hpp"

// The numbers of fields and of types are those of onnx.proto.

namespace ulna::ort {
namespace {

using protozero::pbf_writer;

/// Every host that has the provider reads it.
constexpr int64_t ir_version = 10;

/// Writes the value of an AttributeProto, and gives its AttributeType.
struct AttributeWriter {
  pbf_writer& out;

  int operator()(double value) const {
    out.add_float(2, static_cast<float>(value));
    return 1;
  }
  int operator()(int64_t value) const {
    out.add_int64(3, value);
    return 2;
  }
  int operator()(const std::string& value) const {
    out.add_string(4, value);
    return 3;
  }
  int operator()(const Tensor& value) const {
    pbf_writer tensor(out, 5);
    tensor.add_packed_int64(1, value.shape().begin(), value.shape().end());
    tensor.add_int32(2, element_code_of(value.dtype()));
    if (value.byte_size() > 0) {
      tensor.add_bytes(9, static_cast<const char*>(value.data()), value.byte_size());
    }
    return 4;
  }
  int operator()(const std::vector<double>& values) const {
    for (const double value : values) {
      out.add_float(7, static_cast<float>(value));
    }
    return 6;
  }
  int operator()(const std::vector<int64_t>& values) const {
    out.add_packed_int64(8, values.begin(), values.end());
    return 7;
  }
  int operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) {
      out.add_string(9, value);
    }
    return 8;
  }
};

/// Empty for ONNX's own.
std::string domain_in(const std::string& op) {
  const size_t dot = op.rfind('.');
  return dot == std::string::npos ? "" : op.substr(0, dot);
}

void write_node(pbf_writer out, const OnnxGraph::Node& node) {
  for (const std::string& input : node.inputs) {
    out.add_string(1, input);
  }
  for (const std::string& output : node.outputs) {
    out.add_string(2, output);
  }
  const std::string domain = domain_in(node.op);
  out.add_string(4, node.op.substr(domain.empty() ? 0 : domain.size() + 1));
  out.add_string(7, domain);
  for (const auto& [name, value] : node.attributes) {
    pbf_writer attribute(out, 5);
    attribute.add_string(1, name);
    attribute.add_enum(20, std::visit(AttributeWriter{attribute}, value));
  }
}

void write_port(pbf_writer out, const std::string& name, int element_code) {
  out.add_string(1, name);
  pbf_writer type(out, 2);
  pbf_writer(type, 1).add_int32(1, element_code);
}

void write_graph(pbf_writer out, const OnnxGraph& graph, std::span<const TypedName> inputs) {
  for (const OnnxGraph::Node& node : graph.nodes) {
    write_node({out, 1}, node);
  }
  out.add_string(2, "group");
  for (const auto& [name, element_code] : inputs) {
    write_port({out, 11}, name, element_code);
  }
  for (const OnnxGraph::Port& output : graph.outputs) {
    write_port({out, 12}, output.name, element_code_of(output.dtype));
  }
}

}  // namespace

std::string write_model(const OnnxGraph& graph, std::span<const TypedName> inputs) {
  std::string bytes;
  pbf_writer out(bytes);
  out.add_int64(1, ir_version);
  write_graph({out, 7}, graph, inputs);
  std::set<std::string> domains;
  for (const OnnxGraph::Node& node : graph.nodes) {
    domains.insert(domain_in(node.op));
  }
  for (const std::string& domain : domains) {
    pbf_writer opset(out, 8);
    opset.add_string(1, domain);
    opset.add_int64(2, domain.empty() ? graph.opset : 1);
  }
  return bytes;
}

}  // namespace ulna::ort
