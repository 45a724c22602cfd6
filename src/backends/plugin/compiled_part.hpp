#pragma once

#include "backends/common/backend.hpp"
#include "backends/plugin/library.hpp"

namespace ulna::plugin {

/// A part that a plug-in has compiled. It owns the plug-in's object.
class CompiledPart final : public Workload {
 public:
  /// Throws if the plug-in fails, or states needs that make no sense.
  CompiledPart(std::shared_ptr<const Library> library, const Subgraph& part,
               const Boundary& boundary);

  std::vector<MemoryInfo> memory() const override { return needs_; }
  DeviceNeed device_memory() const override { return device_need_; }
  void run(const Invocation& call) const override;

 private:
  void add_need(const UlnaMemoryInfo& info, const Values& outputs);

  std::shared_ptr<const Library> library_;
  std::shared_ptr<void> object_;
  std::vector<MemoryInfo> needs_;
  DeviceNeed device_need_;
};

}  // namespace ulna::plugin
