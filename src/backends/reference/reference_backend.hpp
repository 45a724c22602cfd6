#pragma once

#include <memory>

#include "backends/common/backend.hpp"

namespace ulna {

/// Runs every op by its plain evaluation, on one thread.
std::unique_ptr<Backend> make_reference_backend();

/// That backend's workload for a node.
WorkloadPtr evaluate_plainly(const Node& node);

}  // namespace ulna
