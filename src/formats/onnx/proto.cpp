#include "formats/onnx/proto.hpp"

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "formats/onnx/node_order.hpp"
#include "formats/onnx/sequences.hpp"
#include "formats/onnx/wire.hpp"

// The numbers of fields are those of onnx.proto.

namespace ulna::onnx {
namespace {

GraphProto parse_graph(std::string_view message, TensorReader& tensors, Nesting nesting);

/// Writers that follow proto3 leave out a value that is zero or empty.
void add_implied_value(AttributeProto& attribute) {
  if (attribute.type == attribute_type::real) {
    attribute.reals.resize(1);
  } else if (attribute.type == attribute_type::integer) {
    attribute.integers.resize(1);
  } else if (attribute.type == attribute_type::text) {
    attribute.texts.resize(1);
  }
}

AttributeProto parse_attribute(std::string_view message, TensorReader& tensors, Nesting nesting) {
  AttributeProto attribute;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1:
        attribute.name = fields.bytes();
        break;
      case 2:
      case 7:
        fields.for_each(NumberCoding::fixed32, [&](uint32_t bits) {
          attribute.reals.push_back(std::bit_cast<float>(bits));
        });
        break;
      case 3:
      case 8:
        fields.for_each(NumberCoding::varint, [&](int64_t i) { attribute.integers.push_back(i); });
        break;
      case 4:
      case 9:
        attribute.texts.push_back(fields.bytes());
        break;
      case 5:
        attribute.tensor = tensors.dense(fields.bytes());
        break;
      case 6:
        attribute.graph =
            std::make_shared<GraphProto>(parse_graph(fields.bytes(), tensors, nesting.deeper()));
        break;
      case 20:
        attribute.type = fields.integer();
        break;
      case 21:
        attribute.reference = fields.bytes();
        break;
      case 22:
        attribute.tensor = tensors.sparse(fields.bytes());
        break;
    }
  }
  add_implied_value(attribute);
  return attribute;
}

NodeProto parse_node(std::string_view message, TensorReader& tensors, Nesting nesting) {
  NodeProto node;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1:
        node.inputs.push_back(fields.bytes());
        break;
      case 2:
        node.outputs.push_back(fields.bytes());
        break;
      case 3:
        node.name = fields.bytes();
        break;
      case 4:
        node.op_type = fields.bytes();
        break;
      case 5:
        node.attributes.push_back(parse_attribute(fields.bytes(), tensors, nesting));
        break;
      case 7:
        node.domain = canonical_domain(fields.bytes());
        break;
      case 8:
        node.overload = fields.bytes();
        break;
    }
  }
  for (const std::string_view output : node.outputs) {
    node.name = node.name.empty() ? output : node.name;
  }
  return node;
}

void parse_shape(std::string_view message, ValueInfoProto& info) {
  std::vector<int64_t>& dims = info.dims.emplace();
  info.dim_names.clear();
  for (Fields fields(message); fields.next();) {
    if (fields.number() != 1) {
      continue;
    }
    const std::string_view dim = fields.bytes();
    const std::optional<int64_t> size = integer_field(dim, 1);
    if (const std::string_view name = bytes_field(dim, 2); !size && !name.empty()) {
      info.dim_names.emplace_back(static_cast<int>(dims.size()), name);
    }
    dims.push_back(std::max(size.value_or(Shape::open), Shape::open));
  }
}

ValueInfoProto parse_value_info(std::string_view message) {
  ValueInfoProto info;
  info.name = bytes_field(message, 1);
  const std::string_view type = bytes_field(message, 2);
  for (Fields fields(type); fields.next();) {
    const bool is_denotation = fields.number() == 6;
    info.is_tensor = info.is_tensor && (fields.number() == 1 || is_denotation);
  }
  for (Fields fields(bytes_field(type, 1)); fields.next();) {
    if (fields.number() == 1) {
      info.type_code = fields.integer();
    } else if (fields.number() == 2) {
      parse_shape(fields.bytes(), info);
    }
  }
  return info;
}

TensorAnnotation parse_annotation(std::string_view message) {
  TensorAnnotation annotation{bytes_field(message, 1), {}, {}};
  for (Fields fields(message); fields.next();) {
    const std::string_view entry = fields.number() == 2 ? fields.bytes() : "";
    if (bytes_field(entry, 1) == "SCALE_TENSOR") {
      annotation.scale = bytes_field(entry, 2);
    } else if (bytes_field(entry, 1) == "ZERO_POINT_TENSOR") {
      annotation.zero_point = bytes_field(entry, 2);
    }
  }
  return annotation;
}

GraphProto parse_graph(std::string_view message, TensorReader& tensors, Nesting nesting) {
  GraphProto graph;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1:
        graph.nodes.push_back(parse_node(fields.bytes(), tensors, nesting));
        break;
      case 5:
        graph.initializers.push_back(tensors.dense(fields.bytes()));
        break;
      case 11:
        graph.inputs.push_back(parse_value_info(fields.bytes()));
        break;
      case 12:
        graph.outputs.push_back(parse_value_info(fields.bytes()));
        break;
      case 13:
        graph.value_info.push_back(parse_value_info(fields.bytes()));
        break;
      case 14:
        graph.annotations.push_back(parse_annotation(fields.bytes()));
        break;
      case 15:
        graph.initializers.push_back(tensors.sparse(fields.bytes()));
        break;
    }
  }
  arrange_nodes(graph);
  if (!nesting.is_top()) {
    graph.outer_names = outer_names(graph);
  }
  return graph;
}

OpsetProto parse_opset(std::string_view message) {
  return {canonical_domain(bytes_field(message, 1)), integer_field(message, 2).value_or(0)};
}

FunctionProto parse_function(std::string_view message, TensorReader& tensors, Nesting nesting) {
  FunctionProto function;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case 1:
        function.name = fields.bytes();
        break;
      case 4:
        function.inputs.push_back(fields.bytes());
        break;
      case 5:
        function.outputs.push_back(fields.bytes());
        break;
      case 6:
        function.attribute_names.push_back(fields.bytes());
        break;
      case 7:
        function.nodes.push_back(parse_node(fields.bytes(), tensors, nesting));
        break;
      case 9:
        function.opsets.push_back(parse_opset(fields.bytes()));
        break;
      case 10:
        function.domain = canonical_domain(fields.bytes());
        break;
      case 11:
        function.defaults.push_back(parse_attribute(fields.bytes(), tensors, nesting));
        break;
      case 13:
        function.overload = fields.bytes();
        break;
    }
  }
  sort_nodes(function.nodes);
  merge_sequences(function.nodes, function.outputs);
  return function;
}

/// Only at the top level does a field that runs past the end mean a cut, and not other damage.
void check_complete(std::string_view file) {
  bool has_graph = false;
  bool has_opset = false;
  try {
    for (Fields fields(file); fields.next();) {
      has_graph = has_graph || fields.number() == 7;
      has_opset = has_opset || fields.number() == 8;
    }
  } catch (const protozero::end_of_buffer_exception&) {
    fail(ErrorKind::invalid_model, "the ONNX file is cut off: it ends inside a field, at byte {}",
         file.size());
  }
  require(has_graph && has_opset, "the ONNX file is cut off or incomplete: it has no {}",
          has_graph ? "opset_import" : "graph");
}

}  // namespace

std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

void arrange_nodes(GraphProto& graph) {
  sort_nodes(graph.nodes);
  Names outputs;
  for (const ValueInfoProto& output : graph.outputs) {
    outputs.push_back(output.name);
  }
  merge_sequences(graph.nodes, outputs);
}

ModelProto parse_model(Source& source, const ModelOptions& options) {
  const std::string_view message = source.model.text();
  TensorReader tensors(source, options);
  const Nesting top(options.limits);
  ModelProto model;
  try {
    check_complete(message);
    model.graph = parse_graph(bytes_field(message, 7), tensors, top);
    for (Fields fields(message); fields.next();) {
      if (fields.number() == 8) {
        model.opsets.push_back(parse_opset(fields.bytes()));
      } else if (fields.number() == 25) {
        model.functions.push_back(parse_function(fields.bytes(), tensors, top));
      }
    }
  } catch (const protozero::exception& error) {
    fail(ErrorKind::invalid_model, "the ONNX file is damaged: a message is malformed ({})",
         error.what());
  }
  return model;
}

}  // namespace ulna::onnx
