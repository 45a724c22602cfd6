#include "runtime/feedback/growth.hpp"

#include <algorithm>

#include "base/arithmetic.hpp"
#include "base/elements.hpp"
#include "runtime/feedback/caches.hpp"

namespace ulna {
namespace {

/// At 0 and 1, ops vanish and axes broadcast that do not at other lengths.
constexpr int64_t shortest_steady_length = 2;

template <class Numbers>
bool stay_or_grow_by(int64_t step, const Numbers& before, const Numbers& now) {
  return std::ranges::equal(
      before, now, [step](int64_t a, int64_t b) { return a == b || (a < b && a == b - step); });
}

/// Moves the numbers that have grown.
template <class Numbers>
void shift(const Numbers& before, int64_t rows, Numbers& now) {
  for (int i = 0; i < now.end() - now.begin(); ++i) {
    now[i] = now[i] == before[i] ? now[i] : checked_add(now[i], rows);
  }
}

}  // namespace

std::optional<Growth::Measure> Growth::find_measure(const RunTypes& before, const RunTypes& now) {
  const auto growth_of = [](const TensorType& a, const TensorType& b) -> std::optional<Measure> {
    const std::optional<int> axis = growing_axis(a, b);
    return axis ? std::optional(Measure{b, *axis, b.shape[*axis] - a.shape[*axis]}) : std::nullopt;
  };
  for (size_t i = 0; i < before.states.size(); ++i) {
    const auto measure = before.states[i] && now.states[i]
                             ? growth_of(*before.states[i], *now.states[i])
                             : std::nullopt;
    if (measure) {
      return measure;
    }
  }
  // A total stands for a mask of that length.
  const auto as_mask = [](const Argument& input) {
    const int64_t total = input.constant ? input.constant.integers()[0] : 0;
    return total > 0 && total <= INT32_MAX ? TensorType{DataType::boolean, {total}} : input.type;
  };
  for (size_t i = 0; i < before.arguments.size(); ++i) {
    const auto measure = growth_of(as_mask(before.arguments[i]), as_mask(now.arguments[i]));
    if (measure && measure->step == 1 && !is_float(measure->type.dtype)) {
      return measure;
    }
  }
  return std::nullopt;
}

std::optional<Growth> Growth::between(const RunTypes& before, const RunTypes& now) {
  const std::optional<Measure> measure = find_measure(before, now);
  if (!measure) {
    return std::nullopt;
  }
  const int64_t step = measure->step;
  const auto follows = [step](const std::optional<TensorType>& a,
                              const std::optional<TensorType>& b) {
    return a && b ? a->dtype == b->dtype && stay_or_grow_by(step, a->shape, b->shape) : a == b;
  };
  const auto argument_follows = [&](const Argument& a, const Argument& b) {
    return follows(a.type, b.type) && !a.constant == !b.constant &&
           (!a.constant || a.constant.key() == b.constant.key() ||
            (is_integer(a.type.dtype) &&
             stay_or_grow_by(step, a.constant.integers(), b.constant.integers())));
  };
  const bool is_even = std::ranges::equal(before.states, now.states, follows) &&
                       std::ranges::equal(before.arguments, now.arguments, argument_follows);
  return is_even ? std::optional(Growth(before, now, *measure)) : std::nullopt;
}

Ends<int64_t> Growth::range() const {
  auto [next, axis, step] = measure_;
  next.shape[axis] += step;
  const int64_t capacity = capacity_for(next, axis);
  next.shape[axis] = 1;
  const bool is_first = capacity == capacity_for(next, axis);
  return {std::max(shortest_steady_length, is_first ? 0 : capacity / 2 - step), capacity - step};
}

RunTypes Growth::at(int64_t length) const {
  const int64_t rows = length - this->length();
  RunTypes types = *now_;
  for (size_t i = 0; i < types.states.size(); ++i) {
    if (types.states[i]) {
      shift(before_->states[i]->shape, rows, types.states[i]->shape);
    }
  }
  for (size_t i = 0; i < types.arguments.size(); ++i) {
    auto& [type, constant] = types.arguments[i];
    const Argument& before = before_->arguments[i];
    shift(before.type.shape, rows, type.shape);
    if (constant && constant.key() != before.constant.key()) {
      std::vector<int64_t> numbers = constant.integers();
      shift(before.constant.integers(), rows, numbers);
      constant =
          Constant::written(type, [&](const MutableTensorView& to) { set_all(to, numbers); });
    }
  }
  return types;
}

Hash key_of(const RunTypes& types) {
  Hash key;
  for (const auto& [type, constant] : types.arguments) {
    key.add(constant ? constant.key() : Hash()).add(type);
  }
  for (const std::optional<TensorType>& type : types.states) {
    key.add(type ? Hash().add(*type) : Hash());
  }
  return key;
}

}  // namespace ulna
