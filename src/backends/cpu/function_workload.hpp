#pragma once

#include <utility>

#include "backends/common/workload.hpp"

namespace ulna::cpu {

/// A workload that calls `function(invocation)`. The function must not refer to the graph.
template <class Function>
WorkloadPtr workload_of(Function function, std::vector<MemoryInfo> needs = {}) {
  class FunctionWorkload final : public Workload {
   public:
    FunctionWorkload(Function function, std::vector<MemoryInfo> needs)
        : function_(std::move(function)), needs_(std::move(needs)) {}

    std::vector<MemoryInfo> memory() const override { return needs_; }
    void run(const Invocation& call) const override { function_(call); }

   private:
    Function function_;
    std::vector<MemoryInfo> needs_;
  };
  return std::make_shared<FunctionWorkload>(std::move(function), std::move(needs));
}

inline MemoryInfo scratch_of(size_t bytes) { return {MemoryInfo::scratch, bytes}; }

}  // namespace ulna::cpu
