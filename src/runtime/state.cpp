#include "runtime/state.hpp"

#include <algorithm>
#include <utility>

namespace ulna {

State::State(const Program& program) : program_(program), keys_(program.generators.size()) {}

void State::reset() {
  std::copy(program_.generators.begin(), program_.generators.end(), keys_.begin());
  if (program_.states.empty()) {
    return;
  }
  // The new values are made aside, in the room of the spare buffers, so that running out of memory
  // leaves the state as it was.
  for (StateBuffer& next : next_) {
    replace(next, {});
  }
  std::vector<StateBuffer> fresh;
  int64_t bytes = 0;
  for (const Constant& initial : program_.states) {
    bytes += fresh.emplace_back(initial ? copy_of(initial.read()) : Tensor()).bytes();
  }
  next_.resize(fresh.size());
  types_ = initial_state_types(program_);
  current_ = std::move(fresh);
  bytes_ = bytes;
  copying_runs_left_ = 0;
}

void State::replace(StateBuffer& buffer, StateBuffer other) {
  bytes_ += other.bytes() - buffer.bytes();
  buffer = std::move(other);
}

Destination State::prepare(int index, const TensorType& type, const Backend* keeper) {
  if (!next_[index].is(type, keeper)) {
    replace(next_[index], {type, keeper});
  }
  return next_[index].place();
}

void State::commit(int index, const TensorType& type, bool is_in_place) {
  if (!is_in_place) {
    std::swap(current_[index], next_[index]);
  }
  if (types_[index] != type && copying_runs_left_ == 0) {
    // The spare buffer is unlikely to fit again.
    replace(next_[index], {});
  }
  types_[index] = type;
}

bool State::tries_device_updates() {
  const bool tries = copying_runs_left_ == 0;
  copying_runs_left_ -= tries ? 0 : 1;
  return tries;
}

void State::note_overwrite() {
  // A batch of unequal lengths overwrites in every run, and then wastes only one in so many.
  constexpr int copying_runs = 32;
  copying_runs_left_ = copying_runs;
}

Destination State::laid_out(int index, const TensorType& room, const Backend* keeper) {
  StateBuffer& current = current_[index];
  if (!current.is(room, keeper)) {
    replace(current, current.moved(room.shape, types_[index]->shape, keeper));
  }
  return current.place();
}

Destination State::data(const SegmentLinks::Cache& cache, const Backend* keeper) {
  TensorType room = *types_[cache.state];
  room.shape[cache.axis] = cache.capacity;
  return laid_out(cache.state, room, keeper);
}

void State::give(int index, const Tensor& value) {
  const Buffers given{type_of(value), StateBuffer(value), {}};
  exchange(index, replaced_.emplace_back(index, given).second);
}

void State::keep_given() noexcept { replaced_.clear(); }

void State::take_back_given() noexcept {
  for (auto& [index, buffers] : replaced_) {
    exchange(index, buffers);
  }
  replaced_.clear();
}

int64_t State::exchange(int index, Buffers& other) {
  const int64_t before = other.bytes();
  std::swap(types_[index], other.type);
  std::swap(current_[index], other.current);
  std::swap(next_[index], other.next);
  const int64_t growth = other.bytes() - before;
  bytes_ -= growth;
  return growth;
}

void State::add_types_to(Hash& key) const {
  for (const std::optional<TensorType>& type : types_) {
    key.add(type ? Hash().add(*type) : Hash());
  }
}

}  // namespace ulna
