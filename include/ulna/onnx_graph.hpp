#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <ulna/operator.hpp>
#include <ulna/tensor.hpp>

namespace ulna {

/// ONNX nodes that another program has read, as plain data; see `GraphBuilder::from_onnx`. Tensors
/// go by their names, and no shape need be known. There are no subgraphs.
struct OnnxGraph {
  /// An input or an output.
  struct Port {
    std::string name;
    DataType dtype = DataType::float32;
    /// It may hold `Shape::open`. Absent for any rank.
    std::optional<Shape> shape{};
  };

  struct Initializer {
    std::string name;
    TensorView tensor;
    /// 2 or 4 for int8 or uint8 elements that are stored in so few bits, from each byte's low end.
    int packed_bits = 0;
  };

  struct Node {
    std::string name;
    /// With its domain in front, unless that is ONNX's own.
    std::string op;
    /// An optional one that is absent has an empty name.
    std::vector<std::string> inputs{};
    std::vector<std::string> outputs{};
    AttributeMap attributes{};
  };

  /// Of ONNX's own operators. Any other domain has the version 1.
  int64_t opset = 1;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  /// In any order.
  std::vector<Node> nodes{};
  std::vector<Initializer> initializers{};
  /// If it is set, the initialisers are borrowed, as by `GraphBuilder::constant`, and not copied.
  std::shared_ptr<const void> owner{};
};

}  // namespace ulna
