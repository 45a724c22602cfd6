#include "ops/reduce.hpp"

#include <algorithm>

#include "base/walk.hpp"
#include "ops/checks.hpp"
#include "ops/domain.hpp"
#include "ops/sort_key.hpp"

namespace ulna::op {
namespace {

template <class T>
T identity(ReduceKind kind, DataType dtype) {
  switch (kind) {
    case ReduceKind::product:
      return 1;
    case ReduceKind::min:
      return top<T>(dtype);
    case ReduceKind::max:
      return bottom<T>(dtype);
    default:
      return 0;
  }
}

template <class T>
T combine(ReduceKind kind, T a, T b) {
  switch (kind) {
    case ReduceKind::product:
      return times(a, b);
    case ReduceKind::min:
      return smaller(a, b);
    case ReduceKind::max:
      return larger(a, b);
    default:
      return plus(a, b);
  }
}

/// A strict order, with NaN above all numbers.
template <class T>
bool is_above(T a, T b) {
  return a > b || (std::isnan(a) && !std::isnan(b));
}

template <class T>
bool beats(const ArgReduce& op, T a, T b) {
  return std::isnan(a) || std::isnan(b) || op.largest ? is_above(a, b) : a < b;
}

}  // namespace

std::string_view to_string(ReduceKind value) {
  constexpr std::string_view names[] = {"sum", "mean", "product", "min", "max"};
  return names[static_cast<size_t>(value)];
}

OutputTypes Reduce::infer(InputTypes in) const {
  require(in[0].dtype != DataType::boolean || kind == ReduceKind::min || kind == ReduceKind::max,
          "the {} of bool is not defined", kind);
  return {{in[0].dtype, reduced_shape(in[0].shape, axes)}};
}

void Reduce::evaluate(Inputs in, Outputs out) const {
  const TensorView& x = in[0];
  const int64_t count = std::max<int64_t>(permute(x.shape, axes).count(), 1);
  in_domain(x.dtype, [&]<class T>(T) {
    std::vector<T> results(out[0].shape.count(), identity<T>(kind, x.dtype));
    Walk::broadcast(x.shape, {out[0].shape}).for_each([&](const Walk::Offsets& at) {
      results[at[1]] = combine(kind, results[at[1]], element<T>(x, at[0]));
    });
    for (T& result : results) {
      result /= static_cast<T>(kind == ReduceKind::mean ? count : 1);
    }
    set_elements(out[0], results);
  });
}

OutputTypes ArgReduce::infer(InputTypes in) const {
  const Shape shape = reduced_shape(in[0].shape, {axis});
  require(in[0].shape[axis] > 0, "axis {} of {} has no element to choose", axis, in[0]);
  return {{DataType::int64, shape}};
}

void ArgReduce::evaluate(Inputs in, Outputs out) const {
  const Lanes lanes(in[0].shape, axis);
  in_domain(in[0].dtype, [&]<class T>(T) {
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      int64_t winner = 0;
      for (int64_t i = 1; i < lanes.size; ++i) {
        const T best = element<T>(in[0], lanes.at(lane, winner));
        const T value = element<T>(in[0], lanes.at(lane, i));
        if (last_wins ? !beats(*this, best, value) : beats(*this, value, best)) {
          winner = i;
        }
      }
      set_integer(out[0], lane, winner);
    }
  });
}

OutputTypes Scan::infer(InputTypes in) const {
  require(kind == ReduceKind::sum || kind == ReduceKind::product,
          "a scan takes a sum or a product, not a {}", kind);
  require(in[0].dtype != DataType::boolean, "the running {} of bool is not defined", kind);
  require_axis(axis, in[0].shape);
  return {in[0]};
}

void Scan::evaluate(Inputs in, Outputs out) const {
  const Lanes lanes(in[0].shape, axis);
  in_domain(in[0].dtype, [&]<class T>(T) {
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      T before = identity<T>(kind, in[0].dtype);
      for (int64_t i = 0; i < lanes.size; ++i) {
        const int64_t index = lanes.at(lane, reverse ? lanes.size - 1 - i : i);
        const T after = combine(kind, before, element<T>(in[0], index));
        set_element(out[0], index, exclusive ? before : after);
        before = after;
      }
    }
  });
}

OutputTypes TopK::infer(InputTypes in) const {
  Shape shape = in[0].shape;
  require_axis(axis, shape);
  require(k >= 0 && k <= shape[axis], "k is {}, but must lie between 0 and {}", k, shape[axis]);
  shape[axis] = k;
  return {{in[0].dtype, shape}, {DataType::int64, shape}};
}

void TopK::evaluate(Inputs in, Outputs out) const {
  const Lanes from(in[0].shape, axis);
  const Lanes to(out[0].shape, axis);
  // A key and an index. The least comes first.
  std::vector<std::pair<uint64_t, int64_t>> order(from.size);
  for (int64_t lane = 0; lane < from.count(); ++lane) {
    for (int64_t i = 0; i < from.size; ++i) {
      const uint64_t key = sort_key(in[0], from.at(lane, i));
      order[i] = {largest ? ~key : key, i};
    }
    std::nth_element(order.begin(), order.begin() + k, order.end());
    std::sort(order.begin(), order.begin() + k);
    for (int64_t i = 0; i < k; ++i) {
      const int64_t source = from.at(lane, order[i].second);
      if (is_float(in[0].dtype)) {
        set_real(out[0], to.at(lane, i), real_at(in[0], source));
      } else {
        set_integer(out[0], to.at(lane, i), integer_at(in[0], source));
      }
      set_integer(out[1], to.at(lane, i), order[i].second);
    }
  }
}

}  // namespace ulna::op
