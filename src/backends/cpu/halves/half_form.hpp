#pragma once

#include <cstdint>
#include <memory>

#include "backends/cpu/fusion.hpp"
#include "backends/cpu/kernels/halves.hpp"

// In fp16, a tensor between layers is held as halves if all the workloads that touch it can do so.
// That halves the bytes that go to memory and back, which is what small boards lack.
//
// The graph still has such a tensor as float32, and the halves lie at the start of its room. So
// neither the planner nor another backend needs to know: a tensor that anything else can see stays
// in floats.

namespace ulna::cpu {

/// Which operands of a workload are held as halves.
struct HalfOperands {
  /// Bit i is for the input in slot i. Later ones are floats.
  uint64_t inputs = 0;
  bool output = false;

  static constexpr uint64_t bit(int64_t slot) {
    return slot >= 0 && slot < 64 ? uint64_t{1} << slot : 0;
  }
  bool has_input(int64_t slot) const { return (inputs & bit(slot)) != 0; }
};

/// Makes a workload for any choice among the operands that it can have as halves. Its output is
/// always one of those. It is valid only while the graph and the target live.
class HalfForm {
 public:
  virtual ~HalfForm() = default;

  /// As in `HalfOperands`.
  virtual uint64_t possible_inputs() const = 0;
  virtual WorkloadPtr compile(const HalfOperands& halves) const = 0;
};

// For a node by itself. Each gives null for another op, or a form that it has no kernel for.
std::unique_ptr<const HalfForm> half_pool(const Node& node, const Target& target);
std::unique_ptr<const HalfForm> half_elementwise(const Node& node, const Target& target);

/// Whether an elementwise node keeps to about the range of its operands, and does not magnify small
/// ones. Squares, quotients and the like need the range of floats on both sides.
bool suits_halves(const Node& node);

/// Chooses the tensors, compiles the parts that touch them again, and adds parts for the free nodes
/// that compute with them. Returns, by value id, which are held as halves.
std::vector<bool> hold_in_halves(const Subgraph& subgraph, Neighbours& neighbours,
                                 std::vector<Fused>& parts, const Target& target);

/// Once the Concats have taken theirs: adds parts for the nodes that are left to move those.
void move_halves(const Subgraph& subgraph, const std::vector<bool>& in_halves,
                 Neighbours& neighbours, std::vector<Fused>& parts, const Target& target);

}  // namespace ulna::cpu
