#include "planner/demand.hpp"

#include <utility>

#include "base/error.hpp"
#include "base/hash_table.hpp"
#include "base/limits.hpp"
#include "builder/compact_weights.hpp"

namespace ulna {

Demand::Demand(const Graph& graph, const Limits& limits) : limits_(limits) {
  HashTable<bool> is_counted;
  for (const Node* node : graph.nodes) {
    work_ += node->work();
    for (const Value input : node->inputs) {
      if (input && input.constant() && !std::exchange(is_counted[input.constant().key()], true)) {
        bytes_ += static_cast<double>(least_held_bytes(input.constant()));
      }
    }
  }
  for (const Value output : graph.outputs) {
    result_bytes_ += static_cast<double>(output.type().byte_size());
    work_ += static_cast<double>(output.count());
  }
  bytes_ += result_bytes_;
  check_limit("the steps of a run", work_, "run_work", limits.run_work);
  check_limit("the bytes of the weights and results", bytes_, "total_bytes", limits.total_bytes);
}

void Demand::check_arena(size_t bytes, std::optional<size_t> budget) const {
  if (budget && bytes > *budget) {
    fail(ErrorKind::limit, "the arena needs {} bytes, and the memory budget is {}", bytes, *budget);
  }
  check_limit("the bytes of the weights, arena and results", bytes_ + static_cast<double>(bytes),
              "total_bytes", limits_.total_bytes);
}

}  // namespace ulna
