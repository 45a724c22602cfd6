#pragma once

#include <optional>
#include <string_view>

#include "base/function_ref.hpp"
#include "formats/onnx/call.hpp"

namespace ulna::onnx {

/// Applies a function of a tensor and an axis as Softmax does. Before opset 13 that works on all
/// the axes from `axis` on as if they were one.
Value along_softmax_axis(Value x, int64_t axis, int64_t opset,
                         FunctionRef<Value(Value, int64_t)> function);

/// An activation that an attribute names, in a recurrent layer or a fused operator.
struct NamedActivation {
  std::string_view name;
  Value (*function)(Value x, float alpha, float beta);
  /// The defaults, of the parameters that it has.
  std::optional<float> alpha{};
  std::optional<float> beta{};
};

/// Refuses an unknown name.
const NamedActivation& find_activation(std::string_view name);

/// Selu, with the parameters in the attributes of these names.
Value selu(Value x, const BoundNode& node, std::string_view alpha, std::string_view gamma);

}  // namespace ulna::onnx
