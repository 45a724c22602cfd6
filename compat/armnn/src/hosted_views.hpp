#pragma once

#include <armnn/backends/OptimizationViews.hpp>

#include "layer_graph.hpp"

namespace ulna::compat {

armnn::SubgraphView view_of(const std::vector<Layer*>& group);

/// Checks what a backend has made of the subgraph that it was `given`, and makes its substitutions
/// and deletions in `layers`. Gives the layers that it has failed.
std::vector<Layer*> apply_views(armnn::OptimizationViews& views, const armnn::SubgraphView& given,
                                const std::string& backend, Layers& layers);

}  // namespace ulna::compat
