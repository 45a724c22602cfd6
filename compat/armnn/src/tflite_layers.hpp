#pragma once

#include <string_view>

#include "network.hpp"

namespace ulna::compat {

/// Adds a TFLite model's operators to a network as Arm NN's layers, with the bindings of `model`.
/// Throws if one has no such form here.
void add_tflite_layers(std::string_view file, const BoundModel& model, Network& network);

}  // namespace ulna::compat
