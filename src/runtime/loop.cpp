#include "runtime/loop.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/arithmetic.hpp"
#include "base/elements.hpp"
#include "base/error.hpp"
#include "base/limits.hpp"

namespace ulna {
namespace {

Register fetch(const Held& held, const Registers& registers) {
  return held.constant ? Register(held.constant) : registers[held.register_index];
}

/// A value that changes from one iteration to the next must not be folded into the body's plan.
Register with_elements(const Register& item) {
  return item.constant ? Register(copy_of(item.constant.read())) : item;
}

int64_t single_integer(const Register& item, const NeedLoop& loop) {
  require(item.view.shape.count() == 1, "{}: its count or condition has the shape {}", loop.layer,
          item.view.shape);
  return integer_at(with_elements(item).view, 0);
}

/// One scanned value: what each iteration gave, end to end.
class Stack {
 public:
  void set_type(const TensorType& type) { type_ = type; }

  /// `most` is the loop's greatest number of iterations.
  void push(const TensorView& slice, int64_t most, const NeedLoop& loop, const Limits& limits) {
    most_ = most;
    extend({slice.dtype, concatenate({1}, slice.shape), slice.data}, loop, limits);
  }

  /// Pushes each slice along the first axis.
  void extend(const TensorView& slices, const NeedLoop& loop, const Limits& limits) {
    require(slices.shape.rank() > 0, "{}: a scalar cannot be joined", loop.layer);
    const TensorType type{slices.dtype, subrange(slices.shape, 1, slices.shape.rank())};
    if (count_ > 0 && slices.shape[0] == 0) {
      return;
    }
    require(count_ == 0 || type == type_, "{}: a scanned value changes from {} to {}", loop.layer,
            type_, type);
    type_ = type;
    const int64_t count = checked_add(count_, slices.shape[0]);
    check_tensor_bytes({type_.dtype, shape_for(count)}, limits);
    const size_t used_bytes = count_ * type_.byte_size();
    if (count > capacity_) {
      // The room doubles, unless the loop will end before it could fill that.
      capacity_ = std::max(count, count_ + std::min(count_, most_ - count_));
      Tensor larger(type_.dtype, shape_for(capacity_));
      std::copy_n(elements(), used_bytes, static_cast<std::byte*>(larger.data()));
      room_ = std::move(larger);
    }
    std::copy_n(static_cast<const std::byte*>(slices.data), type_of(slices).byte_size(),
                elements() + used_bytes);
    count_ = count;
  }

  /// The slices stay where they are, even if they do not fill their room.
  Register result() const {
    Register stacked(count_ > 0 ? room_ : Tensor(type_.dtype, shape_for(0)));
    stacked.view.shape = shape_for(count_);
    return stacked;
  }

 private:
  Shape shape_for(int64_t count) const { return concatenate({count}, type_.shape); }
  std::byte* elements() { return static_cast<std::byte*>(room_.data()); }

  TensorType type_;
  int64_t count_ = 0;
  int64_t capacity_ = 0;
  int64_t most_ = INT64_MAX;
  Tensor room_;
};

/// With no iteration, the scanned values get their types from the body's plan. Where that depends
/// on a run, the declared types have to do.
void set_types_unrun(std::vector<Stack>& stacks, const Routine& body, const Registers& arguments,
                     LoopHost& host) {
  const StagePtr stage = host.first_stage(body, arguments);
  const size_t first = body.outputs.size() - stacks.size();
  for (size_t i = 0; i < stacks.size(); ++i) {
    stacks[i].set_type(stage->links.snapshot
                           ? body.slots.at(body.outputs[first + i]).declared.value_or(TensorType())
                           : stage->plan.output_types()[first + i]);
  }
}

}  // namespace

Registers run_loop(const NeedLoop& loop, const Registers& outer, LoopHost& host) {
  const int64_t count =
      loop.max_iterations ? single_integer(fetch(loop.max_iterations, outer), loop) : INT64_MAX;
  bool going = !loop.condition || single_integer(fetch(loop.condition, outer), loop) != 0;

  int64_t iteration = 0;
  Registers arguments{Register(TensorView(&iteration, {})), Register(TensorView(&going, {}))};
  const size_t first_carried = arguments.size();
  for (const Held& held : loop.carried) {
    arguments.push_back(with_elements(fetch(held, outer)));
  }
  for (const Held& held : loop.captured) {
    arguments.push_back(fetch(held, outer));
  }

  const size_t carried_count = loop.carried.size();
  std::vector<Stack> stacks(loop.body->outputs.size() - 1 - carried_count);
  std::map<size_t, Stack> joined;
  for (const size_t i : loop.joined) {
    joined[i].extend(arguments[first_carried + i].view, loop, host.limits());
  }
  Registers registers;
  Registers results;
  for (; going && iteration < count; ++iteration) {
    host.count_iteration(loop.layer);
    registers = arguments;
    results.clear();
    host.run(*loop.body, registers, [&](size_t, const TensorType& type) {
      return results.emplace_back(Tensor(type.dtype, type.shape)).owner.data();
    });
    going = !loop.condition || single_integer(results[0], loop) != 0;
    for (size_t i = 0; i < carried_count; ++i) {
      if (joined.contains(i)) {
        joined[i].extend(results[1 + i].view, loop, host.limits());
      } else {
        arguments[first_carried + i] = results[1 + i];
      }
    }
    for (size_t i = 0; i < stacks.size(); ++i) {
      stacks[i].push(results[1 + carried_count + i].view, count, loop, host.limits());
    }
  }
  if (iteration == 0 && !stacks.empty()) {
    set_types_unrun(stacks, *loop.body, arguments, host);
  }

  const auto carried = std::span(arguments).subspan(first_carried, carried_count);
  Registers outputs(carried.begin(), carried.end());
  for (const auto& [i, stack] : joined) {
    outputs[i] = stack.result();
  }
  for (const Stack& stack : stacks) {
    outputs.push_back(stack.result());
  }
  return outputs;
}

}  // namespace ulna
