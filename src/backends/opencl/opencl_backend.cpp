#include "backends/opencl/opencl_backend.hpp"

#include "backends/opencl/buffer_users.hpp"
#include "backends/opencl/hopper.hpp"
#include "backends/opencl/layers/layers.hpp"
#include "backends/opencl/part.hpp"
#include "backends/opencl/resident.hpp"
#include "backends/opencl/storage.hpp"
#include "backends/opencl/tuner.hpp"
#include "memory/memory_manager.hpp"

namespace ulna::opencl {
namespace {

/// Its arena is one buffer, and the address that it gives is that of the Buffer.
class DeviceMemoryManager final : public MemoryManager {
 public:
  DeviceMemoryManager(std::shared_ptr<Device> device, std::shared_ptr<Allocator> allocator)
      : MemoryManager(std::move(allocator)), device_(std::move(device)) {}

 private:
  std::shared_ptr<void> take(size_t bytes, size_t /*alignment*/) override {
    refuse_forked_child();
    return std::make_shared<Buffer>(device_->allocate(bytes));
  }

  std::shared_ptr<void> adopt(std::shared_ptr<void> memory, size_t bytes,
                              size_t /*alignment*/) override {
    const Buffer buffer{tracking_users(std::static_pointer_cast<_cl_mem>(memory)), bytes};
    const auto context = ULNA_CL_INFO(cl_context, clGetMemObjectInfo, buffer.get(), CL_MEM_CONTEXT);
    const auto size = ULNA_CL_INFO(size_t, clGetMemObjectInfo, buffer.get(), CL_MEM_SIZE);
    if (context != device_->context() || size < bytes) {
      fail(ErrorKind::invalid_option,
           "the application's allocator must give a buffer of {} bytes in the runtime's context",
           bytes);
    }
    return std::make_shared<Buffer>(buffer);
  }

  std::shared_ptr<Device> device_;
};

/// With the optional features that are in use.
std::string instruction_set_of(const Traits& traits) {
  return format("{}{}{}{}{}{}", traits.version, traits.has_inline_ptx ? ", tensor cores" : "",
                traits.sums_in_halves() ? ", half arithmetic" : "",
                traits.uses_byte_dots() ? ", byte dot products" : "",
                traits.uses_images() ? ", images" : "",
                traits.uses_command_buffers() ? ", command buffers" : "");
}

class OpenclBackend final : public Backend {
 public:
  OpenclBackend(std::shared_ptr<Device> device, const Traits& traits)
      : device_(std::move(device)),
        traits_(traits),
        info_{.name = "opencl",
              .device = traits.name,
              .instruction_set = instruction_set_of(traits),
              .precisions = {Precision::fp32, Precision::fp16},
              .memory_bytes = traits.memory_bytes,
              .alignment = traits.alignment,
              .device_choices = device_names()},
        programs_(*device_) {}

  const BackendInfo& info() const override { return info_; }
  const void* device() const override { return device_.get(); }
  bool copies_operands() const override { return true; }
  bool keeps_state() const override { return true; }
  bool grows_caches_in_place() const override { return true; }

  std::unique_ptr<ResidentMemory> allocate(const TensorType& type) const override {
    return std::make_unique<Resident>(device_, type);
  }

  std::unique_ptr<MemoryManager> create_memory_manager(
      std::shared_ptr<Allocator> allocator) const override {
    return std::make_unique<DeviceMemoryManager>(device_, std::move(allocator));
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
    refuse_forked_child();
    const DiskCache cache(context.cache_dir, &context.weights.prepared());
    Target target{*device_,        traits_,           programs_,      cache,
                  context.weights, context.precision, context.packing};
    target.traits.has_warpgroups = traits_.has_warpgroups && context.precision == Precision::fp16 &&
                                   runs_warpgroups(*device_, programs_, cache);
    while (true) {
      try {
        JobBuilder builder(subgraph, boundary, target);
        return std::make_shared<Part>(builder, tuner_.choose(builder, context.tuning), boundary);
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
  BackendInfo info_;
  mutable Programs programs_;
  mutable Tuner tuner_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(std::shared_ptr<Device> device, const Traits& traits) {
  return std::make_unique<OpenclBackend>(std::move(device), traits);
}

std::function<std::unique_ptr<Backend>()> starter(const Context* context,
                                                  const std::string& choice) {
  const std::shared_ptr<Device> given = context != nullptr ? device_of(*context) : nullptr;
  return [given, choice] {
    const std::shared_ptr<Device> device = given ? given : std::make_shared<Device>(choice);
    return make_backend(device, device->traits());
  };
}

}  // namespace ulna::opencl
