#include "backends/opencl/replayer.hpp"

#include <algorithm>
#include <utility>

namespace ulna::opencl {
namespace {

/// Enough for a few threads, or for a camera's ring of frames. Each takes memory in the driver.
constexpr size_t most_recordings = 8;

}  // namespace

Replayer::Recording::Recording(std::span<const Place> places) : remembered(places.size()) {
  std::ranges::transform(places, remembered.begin(), [](const Place& place) {
    return RememberedPlace{place.buffer->memory, place.offset};
  });
}

/// A buffer that is going on another thread may still hold the pointer, but the weights go now.
Replayer::Recording::~Recording() {
  if (launches) {
    launches->release();
  }
}

bool Replayer::Recording::is_for(std::span<const Place> places) const {
  return std::ranges::equal(remembered, places, [](const RememberedPlace& old, const Place& place) {
    const Handle<cl_mem>& memory = place.buffer->memory;
    return old.offset == place.offset && !old.memory.owner_before(memory) &&
           !memory.owner_before(old.memory);
  });
}

void Replayer::record(std::span<const Kernel> kernels, std::span<const Place> places,
                      Recording& recording) {
  recording.launches = std::make_shared<CommandBuffer>(device_);
  std::vector<const Buffer*> buffers;
  for (const Place& place : places) {
    if (std::ranges::count(buffers, place.buffer) == 0) {
      buffers.push_back(place.buffer);
      add_user(place.buffer->memory, recording.launches);
    }
  }
  for (const Kernel& kernel : kernels) {
    kernel.add_to(*recording.launches);
  }
  recording.launches->finalize();
}

void Replayer::give_up() {
  is_on_ = false;
  recordings_.clear();
}

bool Replayer::replay(std::span<Kernel> kernels, std::span<const Place> places,
                      Commands& commands) {
  // After a failure the part does without, so that a driver's fault here does not fail every run.
  if (std::exchange(is_unconfirmed_, false)) {
    give_up();
  }
  if (!is_on_ || kernels.size() < 2) {
    return false;
  }
  const auto found = std::ranges::find_if(
      recordings_, [places](const Recording& recording) { return recording.is_for(places); });
  if (found == recordings_.end()) {
    recordings_.emplace_front(places);
    if (recordings_.size() > most_recordings) {
      recordings_.pop_back();
    }
    return false;
  }
  recordings_.splice(recordings_.begin(), recordings_, found);
  // Even for an old recording: PoCL 3.1 replays a kernel with the arguments that it has now.
  for (Kernel& kernel : kernels) {
    kernel.bind(places);
  }
  if (!found->launches) {
    try {
      record(kernels, places, *found);
    } catch (const Error&) {
      give_up();
      return false;
    }
  }
  is_unconfirmed_ = true;
  return commands.replay(*found->launches);
}

}  // namespace ulna::opencl
