#pragma once

#include "hosted_device.hpp"
#include "layer_graph.hpp"

namespace ulna::compat {

/// Offers a backend those layers that no other hosted one has taken, and makes its substitutions.
/// Their slots must have their TensorInfos. `messages` gets a line for each layer that it leaves.
void assign_layers(Layers& layers, const HostedDevice& device,
                   const std::function<bool(const Layer&)>& is_offered,
                   std::vector<std::string>& messages);

}  // namespace ulna::compat
