#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include <ulna/tensor.hpp>

namespace ulna {

using AttributeValue = std::variant<int64_t, double, std::string, std::vector<int64_t>,
                                    std::vector<double>, std::vector<std::string>, Tensor>;

/// An operator's attributes by name, as in ONNX.
using AttributeMap = std::map<std::string, AttributeValue>;

/// An operator that the application computes; see `ModelOptions::custom_operators`.
///
/// Its results must depend on nothing but its arguments: it may be left out, or computed once at
/// load. Both functions are called from many threads at once, and may throw. An optional input that
/// is absent has the shape [0]. A TFLite operator has one attribute: the string "custom_options".
struct CustomOperator {
  /// The type of each result. It is called for each new set of shapes.
  std::function<std::vector<TensorType>(std::span<const TensorType> inputs,
                                        const AttributeMap& attributes)>
      infer;

  std::function<void(std::span<const TensorView> inputs, std::span<const MutableTensorView> outputs,
                     const AttributeMap& attributes)>
      run;
};

}  // namespace ulna
