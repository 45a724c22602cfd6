#pragma once

#include <optional>
#include <string>

#include "formats/tflite/file.hpp"
#include "formats/tflite/reader.hpp"
#include "ir/graph.hpp"

namespace ulna::tflite {

/// What a tensor's elements stand for.
enum class Meaning {
  number,
  complex,   ///< Held as float32, with a last axis of 2.
  resource,  ///< Held as an int32 scalar: the index of a state.
};

/// What the file says of a tensor.
struct Declaration {
  std::string name;
  TensorType type;
  /// The shape, with `Shape::open` where it may change.
  Shape shape_signature;
  Meaning meaning = Meaning::number;
  /// Only ever on integers.
  std::optional<Quantization> quantization;
  Constant constant;
  /// For a variable tensor, its index in `Program::states`.
  std::optional<int> state;
  /// A variable that is an input has no state. The caller passes it, and may name it as an output.
  bool is_passed_variable = false;
  /// Why no operator can use it. Empty if one can.
  std::string refusal;

  /// The stored value that stands for zero.
  int32_t zero_point() const { return quantization ? quantization->zero_points[0] : 0; }
};

/// Where a subgraph's tensors and their elements are.
struct TensorSource {
  const SharedBytes& file;
  const schema::Model& model;
  const schema::SubGraph& subgraph;
  ExternalBuffers external;

  const schema::Tensor& at(int64_t index) const {
    return table_at(subgraph.tensors(), index, "tensor");
  }
};

/// `computed` says that the tensor is an input or an operator's result, and so no constant.
Declaration read_tensor(const TensorSource& source, int64_t index, bool computed);

/// What a variable tensor holds after a reset.
Constant initial_state(const Declaration& tensor);

/// The float type that can tell all of a stored type's steps apart: float32 has only 24 bits.
DataType real_type_for(DataType stored);

/// As float32 or float64.
Value dequantize(Value stored, const Quantization& quantization,
                 DataType dtype = DataType::float32);
Value quantize(Value real, const Quantization& quantization, DataType dtype);

}  // namespace ulna::tflite
