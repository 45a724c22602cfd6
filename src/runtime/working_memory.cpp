#include "runtime/working_memory.hpp"

#include <algorithm>
#include <utility>

namespace ulna {

bool Disuse::note_call() {
  // Enough that a large request in every few dozen finds its memory waiting. Where calls are rare,
  // the time decides.
  constexpr int most_calls = 64;
  constexpr std::chrono::seconds most_time(10);
  const auto now = std::chrono::steady_clock::now();
  since_ = calls_ == 0 ? now : since_;
  return ++calls_ >= most_calls || now - since_ >= most_time;
}

WorkingMemory::WorkingMemory(const Allocators& allocators, bool is_shared)
    : allocators_(allocators), is_shared_(is_shared), host_(allocator_for("cpu")) {}

std::optional<Turns::Turn> WorkingMemory::take_turn() {
  return is_shared_ ? std::optional<Turns::Turn>(std::in_place, turns_) : std::nullopt;
}

std::shared_ptr<Allocator> WorkingMemory::allocator_for(const std::string& backend) const {
  const auto found = allocators_.find(backend);
  return found != allocators_.end() ? found->second : nullptr;
}

void WorkingMemory::shrink_if_disused() {
  const size_t spare = held_bytes_ - std::min<size_t>(held_bytes_, need_);
  if (is_kept_ || spare < std::max(need_, Disuse::least_bytes)) {
    disuse_.restart();
  } else if (disuse_.note_call()) {
    give_back();
  }
}

std::byte* WorkingMemory::acquire(const Plan& plan, std::vector<std::byte*>& device_arenas) {
  need_ = std::max(need_, plan.whole_need().size);
  if (has_call_ended_.load(std::memory_order_relaxed)) {
    has_call_ended_.store(false, std::memory_order_relaxed);
    shrink_if_disused();
    need_ = plan.whole_need().size;
  }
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
  std::byte* arena = host_.acquire();

  size_t held = host_.held_bytes();
  for (const auto& [backend, manager] : devices_) {
    held += manager ? manager->held_bytes() : 0;
  }
  held_bytes_.store(held, std::memory_order_relaxed);
  return arena;
}

void WorkingMemory::give_back() {
  host_.release();
  devices_.clear();
  held_bytes_ = 0;
  disuse_.restart();
}

void WorkingMemory::release() {
  const auto turn = take_turn();
  give_back();
  is_kept_ = false;
}

}  // namespace ulna
