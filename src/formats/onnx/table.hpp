#pragma once

#include <span>
#include <string>
#include <string_view>

#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// The newest version of ONNX's own operators whose meaning the table knows.
constexpr int64_t newest_opset = 27;

struct Operator {
  /// With its domain in front, unless that is ONNX's own.
  std::string_view name;
  /// Returns the first output and sets any others, or returns nothing if a routine gives them.
  Value (*lower)(const Call& call);
  /// The attributes that it honours, between spaces; any other refuses the node. One that is
  /// written "mode=linear|cubic" takes only those values. One that it cannot honour, but that has
  /// a default, is listed with that value ("do_rotary=0"), since tools write defaults out. A float
  /// is spelt as briefly as can be: "scale=1", "epsilon=1e-06".
  std::string_view attributes{};
  /// For the documentation.
  std::string_view limits{};
  /// Above 1 where an older form means something else and has no attribute that shows it.
  int64_t oldest_opset = 1;
  /// Optional. Runs once for each node as the model is read, to add routines or state.
  void (*prepare)(BoundNode& node, Program& program) = nullptr;
};

using Operators = std::span<const Operator>;

// Each is the table of a file in operators/.
Operators activation_operators();
Operators attention_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators detection_operators();
Operators elementwise_operators();
Operators generator_operators();
Operators group_query_attention_operators();
Operators indexing_operators();
Operators matrix_operators();
Operators microsoft_attention_operators();
Operators microsoft_fused_operators();
Operators microsoft_quantized_operators();
Operators microsoft_transformer_operators();
Operators microsoft_weights_operators();
Operators movement_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators text_operators();

/// Null if there is none.
const Operator* find_operator(std::string_view name);

/// Every reason why the operator cannot take this node's opset and attributes. Empty if it can.
std::string find_refusal(const Operator& entry, const BoundNode& node);

}  // namespace ulna::onnx
