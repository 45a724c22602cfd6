// Lowers a routine at two lengths of its caches, and sets its prelude apart; see steady.hpp.

#include <algorithm>
#include <map>

#include "base/limits.hpp"
#include "base/meter.hpp"
#include "runtime/feedback/prelude_builder.hpp"
#include "runtime/feedback/steady.hpp"
#include "runtime/feedback/unbroken_lowering.hpp"

namespace ulna {
namespace {

/// What a slot holds at both ends.
struct Pair {
  Ends<Value> values{};
  /// Set if the prelude can compute it, and it is more than a constant of the model.
  Slot in_prelude = no_slot;
  /// Whether it is the prelude that must: its elements or its type follow from the length.
  bool follows_length = false;

  bool is_constant() const { return values[0].constant() && values[1].constant(); }
  bool is_same_constant() const {
    return is_constant() && values[0].constant().key() == values[1].constant().key();
  }
  Ends<TensorType> types() const { return {values[0].type(), values[1].type()}; }
  bool changes_type() const { return values[0] && values[0].type() != values[1].type(); }
};

using Pairs = std::vector<Pair>;

class SideBySide {
 public:
  SideBySide(const Program& program, const Ends<RunTypes>& ends)
      : program_(program),
        ends_(ends),
        lowerings_{UnbrokenLowering(program, ends[0].states,
                                    [this](Value value) { return assume(0, value); }),
                   UnbrokenLowering(program, ends[1].states,
                                    [this](Value value) { return assume(1, value); })} {}

  Ends<Segment> run(const Ends<int64_t>& lengths) {
    Pairs arguments;
    for (int i = 0; i < std::ssize(ends_[0].arguments); ++i) {
      arguments.push_back(argument(i));
    }
    const Ends<Values> results = for_graphs(walk(*program_.main, arguments, 0));
    Ends<Segment> segments{lowerings_[0].finish(results[0]), lowerings_[1].finish(results[1])};
    segments[1].links.prelude = prelude_.finish(lengths);
    return segments;
  }

 private:
  Pair argument(int index) {
    Pair pair;
    for (const size_t end : {0, 1}) {
      const auto& [type, constant] = ends_[end].arguments[index];
      pair.values[end] = constant ? lowerings_[end].graph().add_constant(constant)
                                  : lowerings_[end].add_register(index, type);
    }
    pair.follows_length = pair.changes_type() || (pair.is_constant() && !pair.is_same_constant());
    if (pair.follows_length || (!pair.is_constant() && !is_float(pair.values[0].dtype()))) {
      pair.in_prelude = prelude_.add_input({index, pair.types()});
    }
    return pair;
  }

  Pairs walk(const Routine& routine, const Pairs& arguments, int depth) {
    check_limit("the calls inside one another", depth, "nesting", program_.limits.nesting);
    require(arguments.size() == routine.inputs.size(), "a subgraph gets the wrong inputs");
    Pairs slots(routine.slots.size());
    const auto write = [&](const std::vector<Slot>& places, const Pairs& pairs) {
      require(places.size() <= pairs.size(), "a subgraph gives too few results");
      for (size_t i = 0; i < places.size(); ++i) {
        if (places[i] != no_slot) {
          slots.at(places[i]) = pairs[i];
        }
      }
    };
    const auto read = [&](const std::vector<Slot>& places) {
      Pairs pairs;
      for (const Slot slot : places) {
        if (slot != no_slot && !slots.at(slot).values[0] && routine.slots[slot].constant) {
          const Constant& constant = routine.slots[slot].constant;
          slots[slot].values = {lowerings_[0].graph().add_constant(constant),
                                lowerings_[1].graph().add_constant(constant)};
        }
        pairs.push_back(slot == no_slot ? Pair() : slots[slot]);
      }
      return pairs;
    };
    write(routine.inputs, arguments);
    for (const Instruction& instruction : routine.instructions) {
      Meter::checkpoint();
      check_limit("the model's operators", ++instruction_count_, "nodes", program_.limits.nodes);
      write(instruction.outputs, instruction.twin
                                     ? read(routine.instructions[*instruction.twin].outputs)
                                     : lower(instruction, read(instruction.inputs), depth));
    }
    return read(routine.outputs);
  }

  /// Real numbers that follow from the length, such as a position's embedding, are where the
  /// prelude ends. It would otherwise go on into the network.
  static bool prelude_goes_on_from(const Pair& input) {
    return !input.values[0] || input.is_same_constant() ||
           (input.in_prelude != no_slot &&
            (input.changes_type() || !is_float(input.values[0].dtype())));
  }

  Pairs lower(const Instruction& instruction, const Pairs& inputs, int depth) {
    const bool is_in_prelude = instruction.key && std::ranges::all_of(inputs, prelude_goes_on_from);
    const Ends<Values> given = is_in_prelude ? as_they_are(inputs) : for_graphs(inputs);
    const Ends<UnbrokenLowering::Outcome> outcomes{lowerings_[0].lower(instruction, given[0]),
                                                   lowerings_[1].lower(instruction, given[1])};
    require(outcomes[0].callee == outcomes[1].callee, "a branch depends on the length");
    if (outcomes[0].callee != nullptr) {
      return walk(*outcomes[0].callee, arguments_of(outcomes, inputs, given), depth + 1);
    }
    Pairs outputs;
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
      const Pair& output =
          outputs.emplace_back(Pair{{outcomes[0].outputs[i], outcomes[1].outputs[i]}});
      require(!output.values[0] == !output.values[1] &&
                  (!output.values[0] || output.values[0].rank() == output.values[1].rank()),
              "a rank depends on the length");
    }
    const bool follows_length = std::ranges::any_of(
        inputs, [](const Pair& input) { return input.follows_length || input.changes_type(); });
    const bool are_constants = std::ranges::all_of(
        outputs, [](const Pair& output) { return !output.values[0] || output.is_constant(); });
    // A tensor's shape is a constant though its elements are not.
    if (follows_length ? is_in_prelude || (are_constants && instruction.key)
                       : is_in_prelude && !are_constants) {
      add_to_prelude(instruction, inputs, outputs, follows_length);
    }
    return outputs;
  }

  /// What a call only hands on stays what it was.
  static Pairs arguments_of(const Ends<UnbrokenLowering::Outcome>& calls, const Pairs& inputs,
                            const Ends<Values>& given) {
    require(calls[0].arguments.size() == calls[1].arguments.size(), "a call depends on the length");
    Pairs arguments;
    for (size_t i = 0; i < calls[0].arguments.size(); ++i) {
      Pair& argument = arguments.emplace_back(Pair{{calls[0].arguments[i], calls[1].arguments[i]}});
      const size_t place = std::ranges::find(given[0], argument.values[0]) - given[0].begin();
      if (place < inputs.size() && given[1][place] == argument.values[1]) {
        argument = inputs[place];
      }
    }
    return arguments;
  }

  void add_to_prelude(const Instruction& instruction, const Pairs& inputs, Pairs& outputs,
                      bool follows_length) {
    std::vector<Slot> reads;
    for (const Pair& input : inputs) {
      if (!input.values[0] || input.in_prelude != no_slot) {
        reads.push_back(input.in_prelude);
      } else {
        reads.push_back(input.is_same_constant() ? prelude_.add_constant(input.values[0].constant())
                                                 : prelude_.add_input({-1, input.types()}));
      }
    }
    const std::vector<Slot> results = prelude_.add(instruction, std::move(reads));
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i].in_prelude = results[i];
      outputs[i].follows_length = follows_length && results[i] != no_slot;
    }
  }

  static Ends<Values> as_they_are(const Pairs& pairs) {
    Ends<Values> values;
    for (const Pair& pair : pairs) {
      values[0].push_back(pair.values[0]);
      values[1].push_back(pair.values[1]);
    }
    return values;
  }

  Ends<Values> for_graphs(Pairs pairs) {
    for (Pair& pair : pairs) {
      pair.values = pair.follows_length ? from_prelude(pair) : pair.values;
    }
    return as_they_are(pairs);
  }

  /// A constant that is assumed to stay as it is, or else an input of each graph.
  Ends<Value> from_prelude(const Pair& pair) {
    const auto [entry, is_new] = handed_over_.try_emplace(pair.in_prelude, pair.values);
    if (!is_new) {
      return entry->second;
    }
    const int result = prelude_.add_result(pair.in_prelude, pair.types());
    if (pair.is_same_constant()) {
      prelude_.assume(result, {pair.values[0].constant(), pair.values[1].constant()});
      return pair.values;
    }
    prelude_.make_operand(result);
    for (const size_t end : {0, 1}) {
      const int index = static_cast<int>(ends_[end].arguments.size()) + result;
      entry->second[end] = lowerings_[end].add_register(index, pair.values[end].type());
      operands_[end][entry->second[end].id()] = {result, pair};
    }
    return entry->second;
  }

  /// For an instruction that needs the elements of one of those inputs.
  Constant assume(size_t end, Value value) {
    const auto entry = operands_[end].find(value.id());
    if (entry == operands_[end].end() || !entry->second.second.is_constant()) {
      unsupported("a shape or a branch depends on a run-time value");
    }
    const auto& [result, pair] = entry->second;
    prelude_.assume(result, {pair.values[0].constant(), pair.values[1].constant()});
    return pair.values[end].constant();
  }

  const Program& program_;
  const Ends<RunTypes>& ends_;
  Ends<UnbrokenLowering> lowerings_;
  PreludeBuilder prelude_;
  int64_t instruction_count_ = 0;
  /// By slot of the prelude: what the graphs have for it.
  std::map<Slot, Ends<Value>> handed_over_;
  /// By the id of such an input: which of the prelude's results it is, and what that was found to
  /// be.
  Ends<std::map<int, std::pair<int, Pair>>> operands_;
};

}  // namespace

Ends<Segment> lower_side_by_side(const Program& program, const Ends<RunTypes>& ends,
                                 const Ends<int64_t>& lengths) {
  return SideBySide(program, ends).run(lengths);
}

}  // namespace ulna
