#pragma once

#include "layer_graph.hpp"

namespace ulna::compat {

/// Copies each Constant layer for each of its readers. It is then on its reader's backend, or on
/// none.
void separate_constants(Layers& layers);

/// The layers of hosted backends, in groups of one backend that no path leaves and re-enters. Each
/// is in an order in which it can run. It separates the constants first.
std::vector<std::vector<Layer*>> hosted_groups(Layers& layers);

}  // namespace ulna::compat
