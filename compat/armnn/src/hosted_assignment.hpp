#pragma once

#include <armnn/backends/IBackendInternal.hpp>

#include "layer_graph.hpp"

namespace ulna::compat {

/// Offers a backend the layers that no other has taken, and makes its substitutions. Every slot
/// must have its TensorInfo. `messages` gets a line for each layer that it leaves.
void assign_layers(Layers& layers, const armnn::IBackendInternal& backend,
                   const armnn::ModelOptions& options, std::vector<std::string>& messages);

/// The layers of hosted backends, in groups of one backend that no path leaves and re-enters. Each
/// is in an order in which it can run. A Constant layer is first copied for each of its readers.
std::vector<std::vector<Layer*>> hosted_groups(Layers& layers);

}  // namespace ulna::compat
