#pragma once

#include "backends/common/backend.hpp"

namespace ulna {

/// Whether a part gets all its inputs from other parts, and is so small that the host would be done
/// with it before a device had copied it in and out.
bool is_small_island(const Subgraph& subgraph);

}  // namespace ulna
