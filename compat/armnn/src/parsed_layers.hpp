#pragma once

// A parsed model's operators as Arm NN's layers. Only a strategy, the serializer or a hosted
// backend needs those: otherwise Ulna runs the model as its own reader has read it.

#include <string_view>

#include "network.hpp"

namespace ulna::compat {

/// `model` is what the engine has read from the file, with these options. The layers have its
/// bindings, and are checked. Throws a ParseException if it has no such form here.
Layers layers_of(std::string_view file, const BoundModel& model, const ModelOptions& options);

// What that is made of.
void add_onnx_layers(std::string_view file, const BoundModel& model, const ModelOptions& options,
                     Network& network);
void add_tflite_layers(std::string_view file, const BoundModel& model, Network& network);

}  // namespace ulna::compat
