#include "backends/cpu/cpu_backend.hpp"

#include <algorithm>

#include "backends/cpu/fusion.hpp"
#include "backends/cpu/workloads.hpp"
#include "backends/reference/reference_backend.hpp"
#include "base/error.hpp"
#include "ops/custom.hpp"
#include "platform/host.hpp"

namespace ulna::cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Isa isa)
      : isa_(isa),
        info_{.name = "cpu",
              .device = {},
              .instruction_set = std::string(to_string(isa)),
              .precisions = {Precision::fp32},
              .memory_bytes = physical_memory_bytes()} {
    if (has_half_arithmetic(isa)) {
      info_.precisions.push_back(Precision::fp16);
    }
    if (has_bfloat_dot(isa)) {
      info_.precisions.push_back(Precision::bf16);
    }
  }

  const BackendInfo& info() const override { return info_; }
  BackendInfo full_info() const override { return with_processor_name(info_); }
  bool grows_caches_in_place() const override { return true; }

  std::optional<std::string> objection(const Node& node) const override {
    const bool starts_cache = node.op.id() == OpId::append && node.output().count() > 0;
    if (!starts_cache && has_empty_tensor(node)) {
      return "its kernels take no empty tensors";
    }
    return std::nullopt;
  }

  SubgraphAnswer optimize(const Subgraph& subgraph, const CompileContext& context) const override {
    return fuse(subgraph, target_for(context));
  }

  WorkloadPtr create_workload(const Node& node, const CompileContext& context) const override {
    if (const auto* compiled = node.op.as<op::PreCompiled>()) {
      return std::static_pointer_cast<const Workload>(compiled->object);
    }
    if (node.op.as<op::Custom>() != nullptr) {
      return evaluate_plainly(node);
    }
    WorkloadPtr workload = make_workload(node, target_for(context));
    if (!workload) {
      unsupported("it has no kernel for {} on {}", node.op, node.input(0).type());
    }
    return workload;
  }

 private:
  Target target_for(const CompileContext& context) const {
    const bool is_offered = std::ranges::count(info_.precisions, context.precision) > 0;
    return {isa_, context.threads.size(), cache_bytes_, context.weights,
            is_offered ? context.precision : Precision::fp32};
  }

  Isa isa_;
  BackendInfo info_;
  int64_t cache_bytes_ = static_cast<int64_t>(level2_cache_bytes());
};

}  // namespace

std::unique_ptr<Backend> make_backend(Isa isa) { return std::make_unique<CpuBackend>(isa); }

}  // namespace ulna::cpu
