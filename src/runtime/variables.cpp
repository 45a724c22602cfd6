#include "runtime/variables.hpp"

namespace ulna {

Variables::Turn::Turn(Variables& variables, const Places& places, State& state)
    : turn_(variables.turns_), variables_(variables), places_(places), state_(state) {
  exchange();
}

void Variables::Turn::exchange() {
  for (int index = 0; index < std::ssize(places_); ++index) {
    variables_.bytes_ += state_.exchange(index, *places_[index]);
  }
}

void Variables::adopt(const Program& program, Places& places, State& state) {
  const Turns::Turn turn(turns_);
  if (places.size() == program.state_keys.size()) {
    return;
  }
  // All that can fail comes before the first buffer moves.
  Places found;
  for (const Hash& key : program.state_keys) {
    found.push_back(&buffers_[key]);
  }
  places = std::move(found);
  for (int index = 0; index < std::ssize(places); ++index) {
    State::Buffers own;
    state.exchange(index, own);
    if (State::Buffers& shared = *places[index]; !shared.type) {
      bytes_ += own.bytes() - shared.bytes();
      shared = std::move(own);
    }
  }
}

}  // namespace ulna
