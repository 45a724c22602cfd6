#include "runtime/working_memory.hpp"

namespace ulna {

WorkingMemory::WorkingMemory(const Allocators& allocators)
    : allocators_(allocators), host_(allocator_for("cpu")) {}

std::shared_ptr<Allocator> WorkingMemory::allocator_for(const std::string& backend) const {
  const auto found = allocators_.find(backend);
  return found != allocators_.end() ? found->second : nullptr;
}

std::byte* WorkingMemory::acquire(const Plan& plan, std::vector<std::byte*>& device_arenas) {
  device_arenas.clear();
  for (const auto& [backend, need] : plan.device_arenas()) {
    std::unique_ptr<MemoryManager>& manager = devices_[backend];
    if (!manager) {
      manager = backend->create_memory_manager(allocator_for(backend->info().name));
    }
    manager->reserve(need.size, need.alignment);
    device_arenas.push_back(manager->acquire());
  }
  host_.reserve(plan.arena_bytes(), plan.arena_alignment());
  return host_.acquire();
}

void WorkingMemory::release() {
  const std::lock_guard lock(mutex_);
  host_.release();
  devices_.clear();
}

}  // namespace ulna
