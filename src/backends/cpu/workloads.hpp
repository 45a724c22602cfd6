#pragma once

#include "backends/cpu/target.hpp"

// Workloads for single nodes. A factory gives null for a form or type that it has no kernel for,
// and is never given an empty tensor.

namespace ulna::cpu {

/// The first workload that a factory for the node's op makes. Null if none does.
WorkloadPtr make_workload(const Node& node, const Target& target);

WorkloadPtr make_float_unary(const Node& node, const Target& target);
WorkloadPtr make_float_binary(const Node& node, const Target& target);

}  // namespace ulna::cpu
