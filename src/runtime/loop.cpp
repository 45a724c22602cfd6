#include "runtime/loop.hpp"

#include <map>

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

  void push(const TensorView& slice, const NeedLoop& loop, const Limits& limits) {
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
    count_ += slices.shape[0];
    check_tensor_bytes({type_.dtype, concatenate({count_}, type_.shape)}, limits);
    const auto* first = static_cast<const std::byte*>(slices.data);
    bytes_.insert(bytes_.end(), first, first + type_of(slices).byte_size());
  }

  Tensor tensor() const {
    return copy_of({type_.dtype, concatenate({count_}, type_.shape), bytes_.data()});
  }

 private:
  TensorType type_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
};

/// With no iteration, the scanned values get their types from the body's plan. Where that depends
/// on a run, the declared types have to do.
void set_types_unrun(std::vector<Stack>& stacks, const Routine& body, const Registers& arguments,
                     Context& context) {
  const StagePtr stage = context.first_stage(body, arguments);
  const size_t first = body.outputs.size() - stacks.size();
  for (size_t i = 0; i < stacks.size(); ++i) {
    stacks[i].set_type(stage->links.snapshot
                           ? body.slots.at(body.outputs[first + i]).declared.value_or(TensorType())
                           : stage->plan.output_types()[first + i]);
  }
}

}  // namespace

Registers run_loop(const NeedLoop& loop, const Registers& outer, Context& context) {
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
    joined[i].extend(arguments[first_carried + i].view, loop, context.limits());
  }
  Registers registers;
  Registers results;
  for (; going && iteration < count; ++iteration) {
    context.count_iteration(loop.layer);
    registers = arguments;
    results.clear();
    context.run(*loop.body, registers, [&](size_t, const TensorType& type) {
      return results.emplace_back(Tensor(type.dtype, type.shape)).owner.data();
    });
    going = !loop.condition || single_integer(results[0], loop) != 0;
    for (size_t i = 0; i < carried_count; ++i) {
      if (joined.contains(i)) {
        joined[i].extend(results[1 + i].view, loop, context.limits());
      } else {
        arguments[first_carried + i] = results[1 + i];
      }
    }
    for (size_t i = 0; i < stacks.size(); ++i) {
      stacks[i].push(results[1 + carried_count + i].view, loop, context.limits());
    }
  }
  if (iteration == 0 && !stacks.empty()) {
    set_types_unrun(stacks, *loop.body, arguments, context);
  }

  const auto carried = std::span(arguments).subspan(first_carried, carried_count);
  Registers outputs(carried.begin(), carried.end());
  for (const auto& [i, stack] : joined) {
    outputs[i] = Register(stack.tensor());
  }
  for (const Stack& stack : stacks) {
    outputs.emplace_back(stack.tensor());
  }
  return outputs;
}

}  // namespace ulna
