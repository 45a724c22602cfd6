#pragma once

#include <string_view>

#include <ulna/limits.hpp>

#include "base/tensor.hpp"

namespace ulna {

/// Refuses limits that are negative, or too high to be safe.
void validate(const Limits& limits);

[[noreturn]] void past_limit(std::string_view what, double amount, std::string_view name,
                             int64_t limit);

/// "`what` come to `amount`, past the limit `name`". A double cannot overflow.
inline void check_limit(std::string_view what, double amount, std::string_view name,
                        int64_t limit) {
  if (amount > static_cast<double>(limit)) {
    past_limit(what, amount, name, limit);
  }
}

void check_tensor_bytes(const TensorType& type, const Limits& limits);

/// How deep subgraphs and calls lie inside one another. The limit bounds the readers' recursion.
class Nesting {
 public:
  explicit Nesting(const Limits& limits, int depth = 0) : limit_(limits.nesting), depth_(depth) {}

  Nesting deeper() const;
  bool is_top() const { return depth_ == 0; }

 private:
  int limit_;
  int depth_;
};

}  // namespace ulna
