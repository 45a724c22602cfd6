#include "base/limits.hpp"

#include "base/error.hpp"

namespace ulna {

void validate(const Limits& limits) {
  const auto check = [](std::string_view name, int64_t value, int64_t highest = INT64_MAX) {
    if (value < 0 || value > highest) {
      fail(ErrorKind::invalid_option, "the limit {} is {}; it must be from 0 to {}", name, value,
           highest);
    }
  };
  // Low enough that sums of sizes and offsets cannot overflow, nor ids, nor the stack.
  check("tensor_bytes", limits.tensor_bytes, int64_t{1} << 40);
  check("nodes", limits.nodes, int64_t{1} << 30);
  check("nesting", limits.nesting, 200);
  check("total_bytes", limits.total_bytes);
  check("loop_iterations", limits.loop_iterations);
  check("folding_work", limits.folding_work);
  check("run_work", limits.run_work);
}

void past_limit(std::string_view what, double amount, std::string_view name, int64_t limit) {
  fail(ErrorKind::limit, "{} come to {:.0f}, past the limit {}, which is {}", what, amount, name,
       limit);
}

void check_tensor_bytes(const TensorType& type, const Limits& limits) {
  if (const size_t bytes = type.byte_size(); bytes > static_cast<size_t>(limits.tensor_bytes)) {
    past_limit(format("the bytes of a tensor {}", type), static_cast<double>(bytes), "tensor_bytes",
               limits.tensor_bytes);
  }
}

Nesting Nesting::deeper() const {
  if (depth_ >= limit_) {
    fail(ErrorKind::limit,
         "subgraphs, loops or calls are nested past the limit nesting, which is {}, or a function "
         "calls itself",
         limit_);
  }
  Nesting next = *this;
  ++next.depth_;
  return next;
}

}  // namespace ulna
