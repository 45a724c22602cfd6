#include "runtime/feedback/feedback.hpp"

#include "base/error.hpp"
#include "runtime/binding.hpp"
#include "runtime/feedback/growth.hpp"

namespace ulna {
namespace {

/// A table of positions may end before the capacity does, so shorter ranges are tried too.
constexpr int most_steady_attempts = 4;

}  // namespace

void Feedback::run(Context& context, ResultSink sink) {
  Registers& registers = context.main_registers;
  try {
    take_inputs(context);
    RunTypes now{as_arguments(registers), {state_.types().begin(), state_.types().end()}};
    context.run(*program_.main, registers, sink, steady_stage(context, now));
    last_run_ = std::move(now);
  } catch (...) {
    state_.take_back_given();
    throw;
  }
  state_.keep_given();
  note_inputs_asked_for(context);
}

void Feedback::take_inputs(Context& context) {
  for (size_t i = 0; i < program_.inputs.size(); ++i) {
    Register& input = context.main_registers[i];
    const int state = program_.input_states[i];
    if (state < 0) {
      const bool is_told =
          is_asked_for_[i] && input.device == nullptr && input.view.shape.count() == 1;
      input = is_told ? Register(Constant::copied(input.view)) : input;
      continue;
    }
    if (input.device != nullptr) {
      bring_to_host(input);
    }
    if (input.view.data != nullptr) {
      state_.give(state, input.owner.data() != nullptr ? input.owner : copy_of(input.view));
    } else if (!state_.types()[state]) {
      fail(ErrorKind::invalid_input,
           "input '{}' ({}) is missing: it has open dimensions, so feedback needs its first value",
           program_.inputs[i].name, describe(program_.inputs[i]));
    }
    input = {};
  }
}

StagePtr Feedback::steady_stage(Context& context, const RunTypes& now) {
  const std::optional<Growth> growth =
      context.may_plan_steadily() ? Growth::between(last_run_, now) : std::nullopt;
  if (!growth) {
    return nullptr;
  }
  const int64_t length = growth->length();
  const int64_t shortest = growth->range()[0];
  const int64_t longest = growth->range()[1];
  if (length < shortest || shortest >= longest) {
    return nullptr;
  }
  const RunTypes first = growth->at(shortest);
  const Hash key = key_of(first).add(key_of(growth->at(longest)));
  if (key != search_.key || (length > search_.longest && search_.attempts_left > 0)) {
    search_ = {key, longest, most_steady_attempts};
  }
  for (; search_.attempts_left > 0; --search_.attempts_left) {
    StagePtr stage;
    try {
      stage = context.stage(Hash(key).add(search_.longest), [&] {
        return lower_steady(program_, {first, growth->at(search_.longest)},
                            {shortest, search_.longest});
      });
      return stage->links.prelude->run(program_, length, context.main_registers) ? stage : nullptr;
    } catch (const Error& error) {
      // If the fault is the run's too, its own plan will tell of it.
      if (error.kind() == ErrorKind::cancelled) {
        throw;
      }
      if (stage) {
        return nullptr;  // It is this run's inputs that the prelude refuses.
      }
      context.log()(LogLevel::info, "{}: no one plan serves caches of {} to {} rows: {}",
                    program_.name, shortest, search_.longest, error.what());
    }
    search_.longest = std::max((length + search_.longest) / 2, shortest + 1);
  }
  return nullptr;
}

void Feedback::note_inputs_asked_for(const Context& context) {
  for (const StagePtr& stage : context.visited) {
    if (std::holds_alternative<NeedLoop>(stage->links.exit)) {
      return;  // The body's stages come next, and their registers are not the model's inputs.
    }
    const auto* need = std::get_if<NeedValue>(&stage->links.exit);
    if (need != nullptr && need->register_index < std::ssize(is_asked_for_) &&
        !is_float(program_.inputs[need->register_index].dtype)) {
      is_asked_for_[need->register_index] = true;
    }
  }
}

}  // namespace ulna
