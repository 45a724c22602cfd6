#include "formats/tflite/refusals.hpp"

#include "base/error.hpp"
#include "lowering/segment.hpp"

namespace ulna::tflite {
namespace {

/// Lowers the instructions one at a time, and hands the types and constants of each to the next.
class Trial {
 public:
  explicit Trial(const Program& program)
      : program_(program), states_(initial_state_types(program)) {
    const Routine& main = *program.main;
    slots_.reserve(main.slots.size());
    for (const auto& [constant, declared] : main.slots) {
      slots_.push_back({{declared.value_or(TensorType()), constant}, static_cast<bool>(constant)});
    }
    for (size_t i = 0; i < main.inputs.size(); ++i) {
      slots_[main.inputs[i]].is_certain = !contains(program.inputs[i].shape, Shape::open);
    }
  }

  std::string refusal_of(const Instruction& instruction) {
    if (!instruction.refusal.empty()) {
      return instruction.refusal;
    }
    bool is_certain = true;
    std::vector<Argument> arguments;
    for (const Slot slot : instruction.inputs) {
      if (slot != no_slot) {
        arguments.push_back(slots_[slot].value);
        is_certain = is_certain && slots_[slot].is_certain;
      }
    }
    try {
      const Routine routine = alone(instruction);
      keep_results(instruction, lower(program_, routine, arguments, states_), is_certain);
    } catch (const Error& error) {
      // Shapes that are only a guess need not fit each other.
      if (is_certain || error.kind() == ErrorKind::unsupported) {
        return error.blockers().empty() ? error.what() : error.blockers()[0].reason;
      }
    }
    return {};
  }

 private:
  struct Known {
    Argument value;
    /// False if its shape comes from an open dimension, or only from the file's word for it.
    bool is_certain;
  };

  /// A routine of that one instruction, whose slots are its operands.
  static Routine alone(Instruction instruction) {
    Routine routine;
    const auto renumber = [&](std::vector<Slot>& operands, std::vector<Slot>& ports) {
      for (Slot& slot : operands) {
        if (slot != no_slot) {
          slot = ports.emplace_back(static_cast<Slot>(routine.slots.size()));
          routine.slots.emplace_back();
        }
      }
    };
    renumber(instruction.inputs, routine.inputs);
    renumber(instruction.outputs, routine.outputs);
    routine.instructions.push_back(std::move(instruction));
    return routine;
  }

  void keep_results(const Instruction& instruction, const Segment& segment, bool is_certain) {
    if (segment.links.snapshot) {
      return;
    }
    auto result = segment.graph->outputs.begin();
    for (const Slot slot : instruction.outputs) {
      if (slot != no_slot) {
        slots_[slot] = {{result->type(), result->constant()}, is_certain};
        ++result;
      }
    }
  }

  const Program& program_;
  std::vector<std::optional<TensorType>> states_;
  std::vector<Known> slots_;
};

}  // namespace

std::vector<std::string> find_refusals(const Program& program) {
  Trial trial(program);
  std::vector<std::string> reasons;
  reasons.reserve(program.main->instructions.size());
  for (const Instruction& instruction : program.main->instructions) {
    reasons.push_back(trial.refusal_of(instruction));
  }
  return reasons;
}

}  // namespace ulna::tflite
