#include "formats/builder/onnx_writer.hpp"

#include <protozero/pbf_writer.hpp>

#include "base/error.hpp"
#include "base/tensor.hpp"
#include "formats/onnx/data_type.hpp"

// The numbers of fields, and of the types of attributes, are those of onnx.proto.

namespace ulna::onnx {
namespace {

using protozero::pbf_writer;

constexpr int64_t written_ir_version = 11;
constexpr int64_t written_opset = 23;

void check_size(size_t bytes) {
  if (bytes > INT32_MAX) {
    fail(ErrorKind::limit, "a model that is built by hand holds at most 2 GiB, not {} bytes",
         bytes);
  }
}

/// Unlike a nested writer, this keeps a message that is empty.
template <class Write>
std::string message_of(const Write& write) {
  std::string bytes;
  pbf_writer writer(bytes);
  write(writer);
  return bytes;
}

std::string tensor_message(const std::string& name, const TensorView& tensor) {
  const size_t bytes = type_of(tensor).byte_size();
  check_size(bytes);
  return message_of([&](pbf_writer& out) {
    for (const int64_t dim : tensor.shape) {
      out.add_int64(1, dim);
    }
    out.add_int64(2, type_code(tensor.dtype));
    out.add_string(8, name);
    out.add_bytes(9, bytes > 0 ? static_cast<const char*>(tensor.data) : "", bytes);
  });
}

/// Each writes a value, and returns its AttributeType.
struct ValueWriter {
  int operator()(double value) const { return write(1, 2, std::span(&value, 1)); }
  int operator()(int64_t value) const { return write(2, 3, std::span(&value, 1)); }
  int operator()(const std::string& value) const { return write(3, 4, std::span(&value, 1)); }
  int operator()(const std::vector<double>& values) const { return write(6, 7, values); }
  int operator()(const std::vector<int64_t>& values) const { return write(7, 8, values); }
  int operator()(const std::vector<std::string>& values) const { return write(8, 9, values); }
  int operator()(const Tensor& tensor) const {
    out.add_message(5, tensor_message("", tensor));
    return 4;
  }

  template <class Values>
  int write(int type, int field, const Values& values) const {
    for (const auto& value : values) {
      add(field, value);
    }
    return type;
  }
  void add(int field, double value) const { out.add_float(field, static_cast<float>(value)); }
  void add(int field, int64_t value) const { out.add_int64(field, value); }
  void add(int field, const std::string& value) const { out.add_string(field, value); }

  pbf_writer& out;
};

std::string shape_message(const Shape& shape) {
  return message_of([&](pbf_writer& out) {
    for (const int64_t dim : shape) {
      const auto write_size = [&](pbf_writer& dimension) { dimension.add_int64(1, dim); };
      out.add_message(1, dim == Shape::open ? "" : message_of(write_size));
    }
  });
}

std::string value_info_message(const std::string& name, const std::optional<TensorType>& type) {
  return message_of([&](pbf_writer& out) {
    out.add_string(1, name);
    if (type) {
      pbf_writer any_type(out, 2);
      pbf_writer tensor_type(any_type, 1);
      tensor_type.add_int64(1, type_code(type->dtype));
      tensor_type.add_message(2, shape_message(type->shape));
    }
  });
}

std::string pair_message(const std::string& first, const std::string& second) {
  return message_of([&](pbf_writer& out) {
    out.add_string(1, first);
    out.add_string(2, second);
  });
}

std::string opset_message(const std::string& domain, int64_t version) {
  return message_of([&](pbf_writer& out) {
    out.add_string(1, domain);
    out.add_int64(2, version);
  });
}

}  // namespace

std::string NewNode::domain() const {
  const size_t dot = op.rfind('.');
  return dot == op.npos ? "" : op.substr(0, dot);
}

void add_node(std::string& graph, const NewNode& node) {
  const std::string message = message_of([&](pbf_writer& out) {
    for (const std::string& input : node.inputs) {
      out.add_string(1, input);
    }
    for (const std::string& output : node.outputs) {
      out.add_string(2, output);
    }
    out.add_string(3, node.name);
    out.add_string(4, node.op.substr(node.op.rfind('.') + 1));
    for (const auto& [name, value] : node.attributes) {
      pbf_writer attribute(out, 5);
      attribute.add_string(1, name);
      attribute.add_int64(20, std::visit(ValueWriter{attribute}, value));
    }
    out.add_string(7, node.domain());
  });
  pbf_writer(graph).add_message(1, message);
}

void add_initializer(std::string& graph, const std::string& name, const TensorView& tensor) {
  pbf_writer(graph).add_message(5, tensor_message(name, tensor));
}

void add_input(std::string& graph, const std::string& name, const TensorType& type) {
  pbf_writer(graph).add_message(11, value_info_message(name, type));
}

void add_output(std::string& graph, const std::string& name,
                const std::optional<TensorType>& type) {
  pbf_writer(graph).add_message(12, value_info_message(name, type));
}

void add_annotation(std::string& graph, const std::string& tensor, const std::string& scale,
                    const std::string& zero_point) {
  pbf_writer writer(graph);
  pbf_writer annotation(writer, 14);
  annotation.add_string(1, tensor);
  annotation.add_message(2, pair_message("SCALE_TENSOR", scale));
  annotation.add_message(2, pair_message("ZERO_POINT_TENSOR", zero_point));
}

std::string model_of(const std::string& graph, const std::set<std::string>& domains) {
  check_size(graph.size());
  return message_of([&](pbf_writer& out) {
    out.add_int64(1, written_ir_version);
    out.add_string(2, "ulna::GraphBuilder");
    out.add_message(7, graph);
    out.add_message(8, opset_message("", written_opset));
    for (const std::string& domain : domains) {
      if (!domain.empty()) {
        out.add_message(8, opset_message(domain, 1));
      }
    }
  });
}

}  // namespace ulna::onnx
