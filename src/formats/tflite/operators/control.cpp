// Operators that call subgraphs, and resource variables.

#include <numeric>

#include "formats/tflite/definition.hpp"
#include "formats/tflite/linker.hpp"

namespace ulna::tflite {
namespace {

Values stored_inputs(const Call& call, size_t first = 0) {
  Values values;
  for (size_t i = first; i < call.source.inputs.size(); ++i) {
    values.push_back(call.stored(i));
  }
  return values;
}

/// The subgraph that gives an operator's results, which must have the types that it declares.
const Routine& link_producer(const Operator& source, Linker& linker, int64_t index) {
  const Subgraph& callee = linker.subgraph(index);
  const std::vector<Slot>& results = callee.routine->outputs;
  require(results.size() == source.outputs.size(), "{} has {} outputs, but subgraph {} has {}",
          source.layer, source.outputs.size(), index, results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const DataType given = callee.tensors[results[i]].type.dtype;
    require(given == source.outputs[i]->type.dtype,
            "{} has {} as output {}, but subgraph {} has {}", source.layer,
            source.outputs[i]->type.dtype, i, index, given);
  }
  return *callee.routine;
}

Instruction calling(const Routine& routine, const Layer& layer, std::vector<Slot> inputs,
                    std::vector<Slot> outputs) {
  return {layer, std::move(inputs), std::move(outputs),
          [&routine](Lowering& lowering) { lowering.call(routine, lowering.inputs()); }};
}

void call_linked(const Call& call) {
  call.lowering.call(*call.source.routines[0], stored_inputs(call));
}

void link_composite(Operator& source, Linker& linker) {
  const auto& options = source.options<schema::StableHLOCompositeOptions>();
  source.routines = {&link_producer(source, linker, options.decomposition_subgraph_index())};
}

void link_if(Operator& source, Linker& linker) {
  const auto& options = source.options<schema::IfOptions>();
  source.routines = {&link_producer(source, linker, options.then_subgraph_index()),
                     &link_producer(source, linker, options.else_subgraph_index())};
}

void branch(const Call& call) {
  const Value condition = call.stored(0);
  require(condition.dtype() == DataType::boolean && condition.count() == 1,
          "the condition is {}, but must be one bool", condition.type());
  const bool holds = call.lowering.known(condition).integers()[0] != 0;
  call.lowering.call(*call.source.routines[holds ? 0 : 1], stored_inputs(call, 1));
}

void link_case(Operator& source, Linker& linker) {
  const auto& options = source.options<schema::StablehloCaseOptions>();
  for (const int32_t index : span_of(options.branch_subgraph_indices())) {
    source.routines.push_back(&link_producer(source, linker, index));
  }
  require(!source.routines.empty(), "{} has no branches", source.layer);
}

/// An index that is out of range takes the last branch.
void take_case(const Call& call) {
  const std::vector<const Routine*>& branches = call.source.routines;
  const auto index = static_cast<uint64_t>(call.integer(0));
  call.lowering.call(index < branches.size() ? *branches[index] : *branches.back(),
                     stored_inputs(call, 1));
}

std::vector<Slot> add_slots(Routine& routine, size_t count) {
  std::vector<Slot> slots(count);
  std::iota(slots.begin(), slots.end(), static_cast<Slot>(routine.slots.size()));
  routine.slots.resize(routine.slots.size() + count);
  return slots;
}

/// A WHILE, whose subgraphs each take all of its variables.
struct While {
  Layer layer;
  const Routine* condition;
  const Routine* body;
  /// Indices of the variables that the body changes, and of those that it hands back as they came.
  /// The latter are captured, so they are not copied, and weights among them stay constant.
  std::vector<size_t> changing{};
  std::vector<size_t> invariant{};
};

template <class List>
void append_picked(List& list, const List& all, const std::vector<size_t>& indices) {
  for (const size_t index : indices) {
    list.push_back(all[index]);
  }
}

/// A body in the form that `Loop` wants: it runs the WHILE's body, then its condition.
void build_iteration(Routine& routine, const While& loop) {
  const size_t count = loop.body->inputs.size();
  routine.inputs = add_slots(routine, 2);
  routine.outputs = add_slots(routine, 1);
  const std::vector<Slot> before = add_slots(routine, count);
  const std::vector<Slot> after = add_slots(routine, count);
  routine.instructions = {calling(*loop.body, loop.layer, before, after),
                          calling(*loop.condition, loop.layer, after, routine.outputs)};
  append_picked(routine.inputs, before, loop.changing);
  append_picked(routine.inputs, before, loop.invariant);
  append_picked(routine.outputs, after, loop.changing);
}

/// The inputs are the variables, then whether to start.
void run_while(Lowering& lowering, const While& loop, const Routine& iteration) {
  Loop host_loop{&iteration, {}, lowering.inputs().back(), {}, {}};
  append_picked(host_loop.carried, lowering.inputs(), loop.changing);
  append_picked(host_loop.captured, lowering.inputs(), loop.invariant);
  const Values results = lowering.run_loop(host_loop);
  for (size_t i = 0; i < loop.changing.size(); ++i) {
    lowering.set_output(loop.changing[i], results[i]);
  }
  for (const size_t index : loop.invariant) {
    lowering.set_output(index, lowering.input(index));
  }
}

/// The whole WHILE: it tests the condition once, then loops.
void build_while(Routine& routine, const While& loop, const Routine& iteration) {
  routine.inputs = add_slots(routine, loop.body->inputs.size());
  routine.outputs = add_slots(routine, loop.body->inputs.size());
  const std::vector<Slot> starts = add_slots(routine, 1);
  std::vector<Slot> operands = routine.inputs;
  operands.push_back(starts[0]);
  routine.instructions = {
      calling(*loop.condition, loop.layer, routine.inputs, starts),
      {loop.layer, operands, routine.outputs,
       [loop, &iteration](Lowering& lowering) { run_while(lowering, loop, iteration); }}};
}

void link_while(Operator& source, Linker& linker) {
  const auto& options = source.options<schema::WhileOptions>();
  const Routine& body = link_producer(source, linker, options.body_subgraph_index());
  require(body.inputs.size() == body.outputs.size(), "the body of {} takes {} values but gives {}",
          source.layer, body.inputs.size(), body.outputs.size());
  While loop{source.layer, linker.subgraph(options.cond_subgraph_index()).routine, &body};
  for (size_t i = 0; i < body.inputs.size(); ++i) {
    (body.outputs[i] == body.inputs[i] ? loop.invariant : loop.changing).push_back(i);
  }
  Routine& iteration = linker.add_routine();
  build_iteration(iteration, loop);
  Routine& whole = linker.add_routine();
  build_while(whole, loop, iteration);
  source.routines = {&whole};
}

void link_call_once(Operator& source, Linker& linker) {
  const int64_t index = source.options<schema::CallOnceOptions>().init_subgraph_index();
  linker.add_initializer(calling(link_producer(source, linker, index), source.layer, {}, {}));
}

/// Its subgraph has run already, as part of the program's initializer.
void call_once(const Call& /*call*/) {}

void link_variable(Operator& source, Linker& linker) {
  const auto& options = source.options<schema::VarHandleOptions>();
  source.state = linker.variable(text_of(options.container()), text_of(options.shared_name()));
}

void variable_handle(const Call& call) {
  call.set_stored(scalar(call.graph(), DataType::int32, call.source.state));
}

void check_handle(const Operator& source) {
  require(source.input(0).meaning == Meaning::resource, "the input is {}, but must be a RESOURCE",
          source.input(0).type.dtype);
}

int handled_state(const Call& call) { return static_cast<int>(call.integer(0)); }

void read_variable(const Call& call) {
  call.set_stored(call.lowering.read_state(handled_state(call)));
}

void assign_variable(const Call& call) {
  call.lowering.write_state(handled_state(call), call.stored(1));
}

/// These hand on whatever they are given.
constexpr Definition control(std::string_view name, void (*lower)(const Call&),
                             void (*link)(Operator&, Linker&), std::string_view limits = {}) {
  return {.name = name,
          .lower = lower,
          .limits = limits,
          .link = link,
          .takes_complex = true,
          .takes_resource = true};
}

constexpr Definition control_table[] = {
    control("CALL_ONCE", call_once, link_call_once,
            "Runs at load, and at each reset of the state."),
    control("IF", branch, link_if),
    control("STABLEHLO_CASE", take_case, link_case),
    control("STABLEHLO_COMPOSITE", call_linked, link_composite, "Runs its decomposition."),
    control("VAR_HANDLE", variable_handle, link_variable),
    control("WHILE", call_linked, link_while, "No tensor lists."),
    {.name = "ASSIGN_VARIABLE",
     .lower = assign_variable,
     .check = check_handle,
     .takes_resource = true},
    {.name = "READ_VARIABLE",
     .lower = read_variable,
     .check = check_handle,
     .takes_resource = true},
};

}  // namespace

Family control_operators() { return control_table; }

}  // namespace ulna::tflite
