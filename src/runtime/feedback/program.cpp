#include "runtime/feedback/program.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "builder/builder.hpp"
#include "lowering/lowering.hpp"
#include "runtime/binding.hpp"

namespace ulna {
namespace {

size_t port_of(const std::string& name, const std::vector<TensorInfo>& ports,
               std::string_view side) {
  try {
    return index_of(name, ports, side);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_option, "feedback: {}", error.what());
  }
}

Constant first_value(const TensorInfo& input, const Limits& limits) {
  Graph graph(limits);
  return has_fixed_shape(input) ? full(graph, {input.dtype, input.shape}, 0).constant()
                                : Constant();
}

Instruction reading(int state, Slot slot) {
  return {{}, {}, {slot}, [state](Lowering& lowering) {
            lowering.set_output(0, lowering.read_state(state));
          }};
}

Instruction writing(int state, Slot slot, const TensorInfo& output, const TensorInfo& input) {
  return {{output.name, "feedback"}, {slot}, {}, [state, &input](Lowering& lowering) {
            const Value value = lowering.input(0);
            if (value.dtype() != input.dtype || !fits(value.shape(), input)) {
              fail(ErrorKind::invalid_option, "the output is {}, but its input '{}' takes {}",
                   value.type(), input.name, describe(input));
            }
            lowering.write_state(state, value);
          }};
}

}  // namespace

std::shared_ptr<const Program> with_feedback(std::shared_ptr<const Program> model,
                                             const FeedbackNames& names) {
  if (names.empty()) {
    return model;
  }
  const auto program = std::make_shared<Program>(*model);
  Routine& main = program->routines.emplace_back();
  program->main = &main;
  program->input_states.assign(model->inputs.size(), -1);
  main.slots.resize(model->inputs.size() + model->outputs.size());
  Instruction call{
      {},
      std::vector<Slot>(model->inputs.size()),
      std::vector<Slot>(model->outputs.size()),
      [routine = model->main](Lowering& lowering) { lowering.call(*routine, lowering.inputs()); }};
  std::iota(call.inputs.begin(), call.inputs.end(), 0);
  std::iota(call.outputs.begin(), call.outputs.end(), call.inputs.size());
  main.inputs = call.inputs;

  std::vector<Instruction> writings;
  std::vector<bool> is_kept(model->outputs.size());
  for (const auto& [output_name, input_name] : names) {
    const size_t output = port_of(output_name, model->outputs, "output");
    const size_t input = port_of(input_name, model->inputs, "input");
    const TensorInfo& from = model->outputs[output];
    const TensorInfo& to = model->inputs[input];
    if (program->input_states[input] >= 0) {
      fail(ErrorKind::invalid_option, "feedback: two outputs are to become the input '{}'",
           to.name);
    }
    if (from.has_rank &&
        (from.dtype != to.dtype || (to.has_rank && from.shape.rank() != to.shape.rank()))) {
      fail(ErrorKind::invalid_option,
           "feedback: the output '{}' is {}, but the input '{}' takes {}", from.name,
           describe(from), to.name, describe(to));
    }
    const int state = program->input_states[input] = static_cast<int>(program->states.size());
    program->states.push_back(first_value(to, model->limits));
    if (model->signature_options) {
      program->state_keys.push_back(Hash().add("feedback").add(to.name));
    }
    main.inputs[input] = no_slot;
    main.instructions.push_back(reading(state, call.inputs[input]));
    writings.push_back(writing(state, call.outputs[output], from, to));
    is_kept[output] = true;
  }

  program->outputs.clear();
  for (size_t i = 0; i < model->outputs.size(); ++i) {
    if (!is_kept[i]) {
      program->outputs.push_back(model->outputs[i]);
      main.outputs.push_back(call.outputs[i]);
    }
  }
  main.instructions.push_back(std::move(call));
  main.instructions.insert(main.instructions.end(), writings.begin(), writings.end());
  program->storage = std::move(model);
  return program;
}

FeedbackNames pairs_within(const Program& signature, FeedbackNames names) {
  std::erase_if(names, [&](const auto& pair) {
    return std::ranges::count(signature.outputs, pair.first, &TensorInfo::name) == 0 ||
           std::ranges::count(signature.inputs, pair.second, &TensorInfo::name) == 0;
  });
  return names;
}

}  // namespace ulna
