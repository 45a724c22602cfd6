#include "base/meter.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "platform/threads.hpp"

namespace ulna {
namespace {

const ThreadSlot meter_slot;

Meter* current_meter() { return static_cast<Meter*>(meter_slot.get()); }

}  // namespace

Meter::Meter(const Limits& limits, const std::stop_token* stop)
    : limits_(limits), stop_(stop), previous_(current_meter()) {
  if (!meter_slot.set(this)) {
    throw std::bad_alloc();
  }
}

Meter::Meter(Meter& outer, int64_t held) : Meter(outer.limits_, outer.stop_) {
  whole_ = outer.whole_;
  held_ = outer.taken_ + held;
}

Meter::~Meter() { meter_slot.set(previous_); }

void Meter::check_room(size_t bytes) {
  // More than any machine has, and far enough from overflow.
  const auto more = static_cast<int64_t>(std::min(bytes, size_t{1} << 60));
  if (!has_room(more)) {
    has_refused_ = true;
    throw OverLimit(held_ + taken_ + more, limits_.total_bytes);
  }
}

void Meter::take(size_t bytes) {
  if (Meter* meter = current_meter()) {
    meter->check_room(bytes);
    meter->add(static_cast<int64_t>(bytes));
  }
}

void Meter::count(int64_t bytes) noexcept {
  if (Meter* meter = current_meter()) {
    meter->add(bytes);
  }
}

void Meter::checkpoint() {
  if (Meter* meter = current_meter()) {
    meter->check_room(0);
    if (meter->stop_ != nullptr) {
      check_not_stopped(*meter->stop_);
    }
  }
}

void Meter::count_planning(double work) {
  const Meter* meter = current_meter();
  if (meter == nullptr) {
    return;
  }
  const Limits& limits = meter->limits_;
  double& spent = meter->whole_->planning_work_;
  if (spent > static_cast<double>(limits.folding_work) + static_cast<double>(limits.run_work)) {
    fail(ErrorKind::limit,
         "the steps spent on planning and on constants come to {:.0f}, past the limits "
         "folding_work and run_work together, which are {} and {}",
         spent, limits.folding_work, limits.run_work);
  }
  spent += work;
}

Meter::Handover::Handover() noexcept
    : meter_(current_meter()), taken_before_(meter_ != nullptr ? meter_->taken_ : 0) {}

Meter::Handover::~Handover() {
  if (meter_ != nullptr) {
    meter_->held_ += meter_->taken_ - taken_before_;
    meter_->taken_ = taken_before_;
  }
}

void Meter::Handover::done(size_t bytes) const noexcept {
  if (meter_ != nullptr) {
    meter_->handed_over_ += bytes;
  }
}

void check_not_stopped(const std::stop_token& stop) {
  if (stop.stop_requested()) {
    fail(ErrorKind::cancelled, "the run was cancelled");
  }
}

Meter::Pause::Pause() noexcept : paused_(current_meter()) { meter_slot.set(nullptr); }

Meter::Pause::~Pause() { meter_slot.set(paused_); }

}  // namespace ulna
