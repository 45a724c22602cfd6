#include "backends/cpu/workloads.hpp"

namespace ulna::cpu {
namespace {

struct Factory {
  std::string_view op;
  WorkloadPtr (*make)(const Node& node, const Target& target);
};

constexpr Factory factories[] = {
    {"Binary", make_float_binary},
    {"Unary", make_float_unary},
};

}  // namespace

WorkloadPtr make_workload(const Node& node, const Target& target) {
  for (const Factory& factory : factories) {
    if (factory.op == node.op.name()) {
      if (WorkloadPtr workload = factory.make(node, target)) {
        return workload;
      }
    }
  }
  return nullptr;
}

}  // namespace ulna::cpu
