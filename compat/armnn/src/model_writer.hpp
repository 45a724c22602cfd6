#pragma once

#include "bound_model.hpp"
#include "layer.hpp"

namespace ulna::compat {

/// Writes the layers through a GraphBuilder, and checks each result against its output slot.
BoundModel write_model(const std::deque<Layer>& layers, bool with_probes);

}  // namespace ulna::compat
