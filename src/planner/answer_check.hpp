#pragma once

#include "backends/common/backend.hpp"

namespace ulna {

/// Throws unless a backend's answer can be spliced in: it covers each node once, and each
/// substitution has the counts, types and shapes of what it replaces, hides no value that is read
/// outside it, and makes no cycle.
void check_answer(const Subgraph& subgraph, const SubgraphAnswer& answer);

}  // namespace ulna
