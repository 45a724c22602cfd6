#include "formats/onnx/phrases.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "base/meter.hpp"
#include "builder/builder.hpp"
#include "lowering/segment.hpp"
#include "ops/normalize.hpp"
#include "passes/passes.hpp"

namespace ulna::onnx {
namespace {

/// They lower in the same way whatever their operands' sizes are.
constexpr std::string_view phrase_operators[] = {"Add",        "Div",        "Erf",  "Mul", "Pow",
                                                 "Reciprocal", "ReduceMean", "Sqrt", "Sub", "Tanh"};

/// A shorter one saves too little, and the limit keeps the search linear.
constexpr size_t shortest_phrase = 4;
constexpr size_t longest_phrase = 16;

bool works_by_rows(const Node* node) {
  const int last_axis = node->output().rank() - 1;
  const auto* reduce = node->op.as<op::Reduce>();
  const auto* normalize = node->op.as<op::Normalize>();
  const bool is_along_rows = node->op.id() == OpId::unary || node->op.id() == OpId::binary ||
                             (reduce != nullptr && reduce->axes == Dims{last_axis}) ||
                             (normalize != nullptr && normalize->axis == last_axis);
  return is_along_rows && std::ranges::all_of(node->inputs, [](Value operand) {
           return !operand || !operand.constant() || operand.rank() <= 1;
         });
}

class Phrase {
 public:
  explicit Phrase(Routine routine) : routine_(std::move(routine)) {}

  /// Absent unless it is known to hold for a tensor like x.
  Value apply_to(Value x) {
    if (x.dtype() != DataType::float32 || x.rank() == 0 || x.count() == 0 || x.dim(-1) == 1) {
      return {};
    }
    if (const std::lock_guard lock(mutex_); rank_ == 0) {
      learn(x.shape());
    }
    if (steps_.empty() || x.rank() != rank_ || width_.value_or(x.dim(-1)) != x.dim(-1)) {
      return {};
    }
    Values results{x};
    for (const Step& step : steps_) {
      Values operands;
      for (const auto& [constant, result] : step.operands) {
        operands.push_back(constant      ? x.graph().add_constant(constant)
                           : result >= 0 ? results[result]
                                         : Value());
      }
      x.graph().layer = step.layer;
      results.push_back(ulna::apply(step.op, std::move(operands)));
    }
    return results.back();
  }

 private:
  struct Step {
    /// A constant, the phrase's input (0), the result of an earlier step (from 1), or absent.
    struct Operand {
      Constant constant;
      int result;
    };
    Op op;
    Layer layer;
    std::vector<Operand> operands{};
  };

  void learn(const Shape& shape) {
    // What is learnt is the model's, and outlives the plan that is being measured.
    const Meter::Pause pause;
    // No axis is 1, so that no rewrite takes a short cut.
    const Argument rows{
        {DataType::float32, concatenate(filled(shape.rank() - 1, 2), {last(shape)})}};
    try {
      const Segment segment = lower(Program(), routine_, {&rows, 1});
      Graph& graph = *segment.graph;
      const size_t written_out = graph.nodes.size();
      if (!segment.links.snapshot && std::ranges::all_of(graph.nodes, works_by_rows)) {
        simplify(graph);
        if (!graph.nodes.empty() && graph.nodes.size() + 1 < written_out &&
            std::ranges::all_of(graph.nodes, works_by_rows)) {
          keep_steps(graph, last(shape));
        }
      }
    } catch (const Error&) {
      // Lowering it in its place will tell of the fault.
    }
    rank_ = shape.rank();
    routine_ = {};
  }

  void keep_steps(const Graph& graph, int64_t width) {
    std::vector<int> results(graph.value_count());
    std::vector<Step> steps;
    for (const Node* node : graph.nodes) {
      Step& step = steps.emplace_back(Step{node->op, node->layer});
      for (const Value operand : node->inputs) {
        step.operands.push_back(
            {operand ? operand.constant() : Constant(), operand ? results[operand.id()] : -1});
        if (operand && operand.constant() && operand.count() > 1) {
          width_ = width;
        }
      }
      results[node->output().id()] = static_cast<int>(steps.size());
    }
    steps_ = std::move(steps);
  }

  std::mutex mutex_;
  Routine routine_;
  /// Of the tensors that the steps hold for. Zero until it has learnt them.
  int rank_ = 0;
  /// The same for their last axis, if it matters.
  std::optional<int64_t> width_;
  std::vector<Step> steps_;
};

class PhraseFinder {
 public:
  explicit PhraseFinder(Routine& routine) : routine_(routine), last_reads_(routine.slots.size()) {
    const std::vector<Instruction>& instructions = routine.instructions;
    for (size_t position = 0; position < instructions.size(); ++position) {
      const Instruction& reader = instructions[position];
      note_reads(reader.twin ? instructions[*reader.twin].outputs : reader.inputs, position);
    }
    note_reads(routine.outputs, instructions.size());
  }

  void run() {
    for (size_t first = 0; first < routine_.instructions.size(); ++first) {
      Slot input = no_slot;
      const size_t length = length_from(first, input);
      if (length >= shortest_phrase) {
        const auto phrase = std::make_shared<Phrase>(extract(first, length, input));
        routine_.instructions[first].shortcut = std::make_shared<Shortcut>(
            Shortcut{input, length, [phrase](Value x) { return phrase->apply_to(x); }});
        first += length - 1;
      }
    }
  }

 private:
  void note_reads(const std::vector<Slot>& slots, size_t position) {
    for (const Slot slot : slots) {
      if (slot != no_slot) {
        last_reads_[slot] = position;
      }
    }
  }

  static bool may_be_in_phrase(const Instruction& instruction) {
    return instruction.key && !instruction.twin && instruction.outputs.size() == 1 &&
           instruction.outputs[0] != no_slot &&
           std::ranges::count(phrase_operators, instruction.layer.op) > 0;
  }

  /// Of the longest run that reads one tensor from outside, and of which only the last result is
  /// read later.
  size_t length_from(size_t first, Slot& input) const {
    const size_t end = std::min(routine_.instructions.size(), first + longest_phrase);
    std::vector<Slot> inner;
    size_t inner_reads_end = 0;
    size_t length = 0;
    for (size_t at = first; at < end && may_be_in_phrase(routine_.instructions[at]); ++at) {
      for (const Slot slot : routine_.instructions[at].inputs) {
        if (slot == no_slot || routine_.slots[slot].constant ||
            std::ranges::count(inner, slot) > 0) {
          continue;
        }
        if (input != no_slot && input != slot) {
          return length;
        }
        input = slot;
      }
      length = inner_reads_end <= at && input != no_slot ? at + 1 - first : length;
      inner.push_back(routine_.instructions[at].outputs[0]);
      inner_reads_end = std::max(inner_reads_end, last_reads_[inner.back()]);
    }
    return length;
  }

  Routine extract(size_t first, size_t length, Slot input) const {
    Routine phrase;
    std::map<Slot, Slot> own_slots{{no_slot, no_slot}};
    const auto own = [&](Slot slot) {
      const auto [entry, is_new] = own_slots.emplace(slot, phrase.slots.size());
      if (is_new) {
        phrase.slots.push_back(routine_.slots[slot]);
      }
      return entry->second;
    };
    phrase.inputs = {own(input)};
    for (size_t at = first; at < first + length; ++at) {
      Instruction& copy = phrase.instructions.emplace_back(routine_.instructions[at]);
      std::ranges::transform(copy.inputs, copy.inputs.begin(), own);
      phrase.outputs = copy.outputs = {own(copy.outputs[0])};
    }
    return phrase;
  }

  Routine& routine_;
  /// By slot: the position of its last reader.
  std::vector<size_t> last_reads_;
};

}  // namespace

void find_phrases(Routine& routine) { PhraseFinder(routine).run(); }

}  // namespace ulna::onnx
