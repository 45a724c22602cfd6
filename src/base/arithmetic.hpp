#pragma once

#include <cstdint>

namespace ulna {

/// Sizes come from untrusted files, so their arithmetic throws where it would overflow.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_multiply(int64_t a, int64_t b);

/// An amount of work as an integer, cut off where sums of many could overflow.
inline int64_t saturated(double amount) {
  return static_cast<int64_t>(amount < 1e15 ? amount : 1e15);
}

/// For a >= 0 and b > 0.
template <class A, class B>
constexpr auto ceil_div(A a, B b) {
  return a / b + (a % b != 0 ? 1 : 0);
}

template <class A, class B>
constexpr auto round_up(A value, B multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace ulna
