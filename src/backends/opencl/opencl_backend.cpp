#include "backends/opencl/opencl_backend.hpp"

#include "backends/opencl/layers/layers.hpp"
#include "backends/opencl/part.hpp"
#include "backends/opencl/storage.hpp"
#include "backends/opencl/tuner.hpp"
#include "memory/memory_manager.hpp"

namespace ulna::opencl {
namespace {

/// Its arena is one buffer, and the address that it gives is that of the Buffer.
class DeviceMemoryManager final : public MemoryManager {
 public:
  explicit DeviceMemoryManager(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  void reserve(size_t bytes, size_t /*alignment*/) override {
    if (bytes > bytes_) {
      arena_ = {};
      bytes_ = bytes;
    }
  }

  std::byte* acquire() override {
    if (!arena_.memory) {
      // If the allocation fails, the reservation goes too, so that a smaller run can follow.
      arena_ = device_->allocate(std::exchange(bytes_, 0));
      bytes_ = arena_.size;
    }
    return reinterpret_cast<std::byte*>(&arena_);
  }

  void release() override {
    arena_ = {};
    bytes_ = 0;
  }

  size_t held_bytes() const override { return arena_.size; }

 private:
  std::shared_ptr<Device> device_;
  size_t bytes_ = 0;
  Buffer arena_;
};

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types;
  for (const Value value : values) {
    types.push_back(value.type());
  }
  return types;
}

class OpenclBackend final : public Backend {
 public:
  OpenclBackend(std::shared_ptr<Device> device, const Traits& traits, KernelObserver observer)
      : device_(std::move(device)),
        traits_(traits),
        observer_(std::move(observer)),
        info_{.name = "opencl",
              .device = traits.name,
              .instruction_set = traits.version + (traits.has_inline_ptx ? ", tensor cores" : ""),
              .precisions = {Precision::fp32, Precision::fp16},
              .memory_bytes = traits.memory_bytes,
              .alignment = traits.alignment,
              .device_choices = device_names()},
        programs_(*device_) {}

  const BackendInfo& info() const override { return info_; }
  const void* device() const override { return device_.get(); }

  std::unique_ptr<MemoryManager> create_memory_manager() const override {
    return std::make_unique<DeviceMemoryManager>(device_);
  }

  std::optional<std::string> objection(const Node& node) const override {
    return find_objection(node, traits_);
  }

  SubgraphAnswer optimize(const Subgraph& subgraph, const CompileContext& context) const override {
    const Boundary boundary(subgraph);
    SubgraphAnswer answer;
    answer.substitutions.push_back({{subgraph.nodes.begin(), subgraph.nodes.end()},
                                    boundary.inputs,
                                    boundary.outputs,
                                    {types_of(boundary.inputs), types_of(boundary.outputs),
                                     compile(subgraph, boundary, context)}});
    return answer;
  }

  WorkloadPtr create_workload(const Node& node, const CompileContext&) const override {
    return std::static_pointer_cast<const Workload>(node.op.as<op::PreCompiled>()->object);
  }

 private:
  WorkloadPtr compile(const Subgraph& subgraph, const Boundary& boundary,
                      const CompileContext& context) const {
    const DiskCache cache =
        context.options != nullptr ? DiskCache(context.options->cache_dir) : DiskCache();
    Target target{*device_, traits_, programs_, cache, context.weights, context.precision};
    while (true) {
      try {
        Lowering lowering(subgraph, boundary, target);
        return std::make_shared<Part>(lowering, tuner_.choose(lowering, context.options), boundary,
                                      observer_);
      } catch (const GroupTooLarge&) {
        // On Mali and Adreno, a kernel's limit falls with the registers that it turns out to need.
        target.traits.group_size /= 2;
        if (target.traits.group_size == 0) {
          throw;
        }
      }
    }
  }

  std::shared_ptr<Device> device_;
  Traits traits_;
  KernelObserver observer_;
  BackendInfo info_;
  mutable Programs programs_;
  mutable Tuner tuner_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device, const Traits& traits,
                                      KernelObserver observer) {
  return std::make_unique<OpenclBackend>(std::move(device), traits, std::move(observer));
}

std::function<std::unique_ptr<Backend>()> starter(const RuntimeOptions& options) {
  const std::shared_ptr<Device> given =
      options.opencl_context != nullptr ? device_of(*options.opencl_context) : nullptr;
  return [given, choice = options.opencl_device] {
    const std::shared_ptr<Device> device = given ? given : std::make_shared<Device>(choice);
    return make_backend(device, device->traits());
  };
}

}  // namespace ulna::opencl
