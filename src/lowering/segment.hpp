#pragma once

#include <memory>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "lowering/program.hpp"

// Lowering turns a routine into graphs in which every shape is known. Where a shape, a branch or a
// loop depends on a run-time value, no one graph will do, so the routine is cut into segments:
// stretches that can be lowered without knowing any such value. Most models are one segment.
//
//   segment = lower(routine, argument types)
//   while the segment has a snapshot:
//     run its graph, into registers
//     answer  = the value that it needs, or the types of the results of the loop that it needs
//     segment = resume(snapshot, answer)
//   run its graph, into the routine's results
//
// An instruction that needs the run throws a Suspension. Whatever later instructions read becomes a
// result of the graph so far, and a Snapshot records where lowering stood. Resuming lowers the same
// instruction again, which this time gets its answer, and from there on a value is a constant.
//
// So passes, backends and the memory planner never meet an open dimension or a branch, and a branch
// that is not taken is never lowered. The price is a plan for each distinct answer. The runtime
// caches those by the answers on the way, so a run that repeats an earlier one plans nothing.
//
// Between segments, tensors live in numbered registers: first the routine's arguments, then each
// segment's results and each loop's, in order.

namespace ulna {

/// Everything needed to go on lowering. It is immutable.
struct Snapshot;
struct Prelude;

struct Argument {
  TensorType type;
  /// Set where the elements are known, so that they fold and pack as any weight does.
  Constant constant{};
};

/// A tensor outside any graph: a constant, the contents of a register, or neither if it is absent.
struct Held {
  Constant constant{};
  int register_index = -1;

  explicit operator bool() const { return constant || register_index >= 0; }
};

/// The segment's results are the routine's.
struct Return {};

/// Lowering needs the elements in a register.
struct NeedValue {
  int register_index;
};

/// Lowering needs the results of a `Loop`.
struct NeedLoop {
  Layer layer;
  const Routine* body;
  Held max_iterations;
  Held condition;
  std::vector<Held> carried;
  std::vector<Held> captured;
  std::vector<size_t> joined;
};

/// How a segment's graph connects to the run.
struct SegmentLinks {
  struct Source {
    /// The index of the last three is one of `caches`.
    enum class Kind { tensor_register, state, generator, cache, rows_held, rows_after };
    Kind kind;
    int index;
  };
  /// What feeds each input of the graph.
  std::vector<Source> sources;
  /// The graph's outputs are its results, then the new values of these states, then these probes.
  std::vector<int> written_states;
  /// A written state that is kept with spare capacity; see runtime/feedback/caches.hpp.
  struct Cache {
    int state;
    int axis;
    int64_t capacity;
    int64_t added_rows;

    bool operator==(const Cache& other) const = default;
  };
  std::vector<Cache> caches;
  /// Set if the segment holds for many lengths of those. Its results are registers after the
  /// arguments.
  std::shared_ptr<const Prelude> prelude;
  struct Probe {
    const Instruction* instruction;
    size_t output;
    /// How many nodes the graph had, as it was lowered, once the instruction was done.
    size_t node_count;
  };
  std::vector<Probe> probes;
  /// Registers that can go once the exit has been dealt with.
  std::vector<int> dead_registers;
  std::variant<Return, NeedValue, NeedLoop> exit;
  /// Null on a Return.
  std::shared_ptr<const Snapshot> snapshot;
};

struct Segment {
  std::unique_ptr<Graph> graph;
  SegmentLinks links;
  /// How many were lowered, with calls expanded.
  int64_t instruction_count = 0;

  Value add_source(SegmentLinks::Source source, const TensorType& type) {
    links.sources.push_back(source);
    return graph->add_input(type);
  }
  Value add_key(int generator) {
    return add_source({SegmentLinks::Source::Kind::generator, generator}, {DataType::int64, {}});
  }
};

/// The type that each state has now; none if it has not been written.
using StateTypes = std::span<const std::optional<TensorType>>;

/// Those that the states have before any run.
std::vector<std::optional<TensorType>> initial_state_types(const Program& program);

/// The first segment of a routine. If instructions cannot be lowered, the error lists them all.
/// With `probes_layers`, it and the later segments give out the results of every instruction.
Segment lower(const Program& program, const Routine& routine, std::span<const Argument> arguments,
              StateTypes states = {}, bool probes_layers = false);

/// The same for the main routine before any run, with inputs of these shapes.
Segment lower_main(const Program& program, std::span<const Shape> shapes,
                   bool probes_layers = false);

/// The next segment, given the value that was needed, or the types of the loop's results.
Segment resume(const Program& program, const Snapshot& snapshot, std::span<const Argument> answer,
               StateTypes states);

/// Throws if the reader refused any instruction. Where the arguments are known, the error also
/// lists what lowering finds.
void check_refusals(const Program& program, std::optional<std::span<const Argument>> arguments,
                    StateTypes states);

}  // namespace ulna
