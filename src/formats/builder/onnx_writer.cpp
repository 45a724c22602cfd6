#include "formats/builder/onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>
#include <string>
#include <unordered_map>

#include "base/error.hpp"
#include "formats/onnx/data_type.hpp"

// The numbers of fields are those of onnx.proto.

namespace ulna::onnx {
namespace {

using protozero::pbf_writer;

/// That of the release of ONNX which brought opset 23.
constexpr int64_t written_ir_version = 11;

using Locations = std::unordered_map<const SourceFile*, std::string_view>;

/// Unlike a nested writer, this keeps a message that is empty.
template <class Write>
std::string message_of(const Write& write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  if (bytes.size() > INT32_MAX) {
    fail(ErrorKind::limit, "an ONNX file holds at most 2 GiB beside its weights, not {} bytes",
         bytes.size());
  }
  return bytes;
}

void add_text(pbf_writer& out, int field, std::string_view text) {
  out.add_bytes(field, text.empty() ? "" : text.data(), text.size());
}

std::string pair_message(std::string_view key, std::string_view value) {
  return message_of([&](pbf_writer& out) {
    add_text(out, 1, key);
    add_text(out, 2, value);
  });
}

std::string tensor_message(const StoredTensor& tensor, const Locations& locations) {
  return message_of([&](pbf_writer& out) {
    const auto& [dtype, shape] = tensor.constant.type();
    const Constant& stored = tensor.packed ? tensor.packed : tensor.constant;
    for (const int64_t dim : shape) {
      out.add_int64(1, dim);
    }
    out.add_int64(
        2, tensor.packed ? type_code(SubByteType{tensor.packed_bits, dtype}) : type_code(dtype));
    add_text(out, 8, tensor.name);
    if (const auto found = locations.find(stored.stored_bytes().file); found != locations.end()) {
      out.add_message(13, pair_message("location", found->second));
      out.add_enum(14, 1);  // EXTERNAL
    } else {
      add_text(out, 9, stored.bytes().text());
    }
  });
}

std::string attribute_message(const AttributeProto& attribute, const Locations& locations) {
  return message_of([&](pbf_writer& out) {
    add_text(out, 1, attribute.name);
    for (const double value : attribute.reals) {
      out.add_float(attribute.type == attribute_type::real ? 2 : 7, static_cast<float>(value));
    }
    for (const int64_t value : attribute.integers) {
      out.add_int64(attribute.type == attribute_type::integer ? 3 : 8, value);
    }
    for (const std::string_view value : attribute.texts) {
      add_text(out, attribute.type == attribute_type::text ? 4 : 9, value);
    }
    if (attribute.tensor) {
      out.add_message(5, tensor_message(*attribute.tensor, locations));
    }
    out.add_int64(20, attribute.type);
  });
}

std::string node_message(const NodeProto& node, const Locations& locations) {
  return message_of([&](pbf_writer& out) {
    for (const std::string_view input : node.inputs) {
      add_text(out, 1, input);
    }
    for (const std::string_view output : node.outputs) {
      add_text(out, 2, output);
    }
    add_text(out, 3, node.name);
    add_text(out, 4, node.op_type);
    for (const AttributeProto& attribute : node.attributes) {
      out.add_message(5, attribute_message(attribute, locations));
    }
    add_text(out, 7, node.domain);
  });
}

std::string shape_message(const std::vector<int64_t>& dims) {
  return message_of([&](pbf_writer& out) {
    for (const int64_t dim : dims) {
      const auto write_size = [&](pbf_writer& dimension) { dimension.add_int64(1, dim); };
      out.add_message(1, dim == Shape::open ? "" : message_of(write_size));
    }
  });
}

std::string value_info_message(const ValueInfoProto& value) {
  return message_of([&](pbf_writer& out) {
    add_text(out, 1, value.name);
    if (value.type_code != 0) {
      pbf_writer any_type(out, 2);
      pbf_writer tensor_type(any_type, 1);
      tensor_type.add_int64(1, value.type_code);
      if (value.dims) {
        tensor_type.add_message(2, shape_message(*value.dims));
      }
    }
  });
}

std::string annotation_message(const TensorAnnotation& annotation) {
  return message_of([&](pbf_writer& out) {
    add_text(out, 1, annotation.tensor);
    out.add_message(2, pair_message("SCALE_TENSOR", annotation.scale));
    out.add_message(2, pair_message("ZERO_POINT_TENSOR", annotation.zero_point));
  });
}

std::string graph_message(const GraphProto& graph, const Locations& locations) {
  return message_of([&](pbf_writer& out) {
    for (const NodeProto& node : graph.nodes) {
      out.add_message(1, node_message(node, locations));
    }
    for (const StoredTensor& tensor : graph.initializers) {
      out.add_message(5, tensor_message(tensor, locations));
    }
    for (const ValueInfoProto& input : graph.inputs) {
      out.add_message(11, value_info_message(input));
    }
    for (const ValueInfoProto& output : graph.outputs) {
      out.add_message(12, value_info_message(output));
    }
    for (const TensorAnnotation& annotation : graph.annotations) {
      out.add_message(14, annotation_message(annotation));
    }
  });
}

std::string opset_message(const OpsetProto& opset) {
  return message_of([&](pbf_writer& out) {
    add_text(out, 1, opset.domain);
    out.add_int64(2, opset.version);
  });
}

}  // namespace

SharedBytes write_model(const ModelProto& model, std::span<const ExternalFile> external_files) {
  Locations locations;
  for (const ExternalFile& external : external_files) {
    locations.emplace(external.bytes.file, external.location);
  }
  return copy_bytes(message_of([&](pbf_writer& out) {
    out.add_int64(1, written_ir_version);
    out.add_string(2, "ulna::GraphBuilder");
    out.add_message(7, graph_message(model.graph, locations));
    for (const OpsetProto& opset : model.opsets) {
      out.add_message(8, opset_message(opset));
    }
  }));
}

}  // namespace ulna::onnx
