#pragma once

#include "backends/cpu/target.hpp"
#include "ops/integer.hpp"
#include "ops/reduce.hpp"

namespace ulna::cpu {

/// Workloads for reductions of a tensor of type x, or null. A global pool is one too.
WorkloadPtr make_reduction(const op::Reduce& op, const TensorType& x, const Target& target);
WorkloadPtr make_reduction(const op::IntegerReduce& op, const TensorType& x, const Target& target);

}  // namespace ulna::cpu
