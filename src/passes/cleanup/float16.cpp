// Computes in float32 what a model computes in float16 or bfloat16, and stores it so between ops.
// That is both faster and more exact on a processor without such arithmetic.

#include "builder/builder.hpp"
#include "ops/bitcast.hpp"
#include "ops/custom.hpp"
#include "ops/gather.hpp"
#include "passes/passes.hpp"
#include "passes/rewriting/rewriter.hpp"

namespace ulna {
namespace {

bool is_half(Value value) { return value && is_16_bit_float(value.dtype()); }

bool reads_half(const Node* node) {
  return std::any_of(node->inputs.begin(), node->inputs.end(), is_half);
}

class Widener {
 public:
  explicit Widener(Graph& graph) : graph_(graph), rewriter_(graph) {}

  void run() {
    rewriter_.sweep([this](const Node& node) {
      // An embedding would double in size for nothing.
      const bool looks_up = is_any<op::Gather>(node.op) && node.input(0).constant();
      if (reads_half(&node) && !looks_up && !is_any<op::Bitcast, op::Custom>(node.op)) {
        widen(node);
      }
      return Value();
    });
  }

 private:
  /// Each result is cast back, but only a graph output keeps that cast alive.
  void widen(const Node& node) {
    Values operands = node.inputs;
    for (Value& operand : operands) {
      operand = is_half(operand) ? wide(operand) : operand;
    }
    const auto* conversion = node.op.as<op::Cast>();
    const Values results = conversion != nullptr ? Values{cast(operands[0], conversion->dtype)}
                                                 : graph_.add(node.op, std::move(operands));
    for (size_t slot = 0; slot < results.size(); ++slot) {
      const Value narrow = cast(results[slot], node.outputs[slot].dtype());
      if (narrow != results[slot]) {
        wide_form(narrow) = results[slot];
      }
      rewriter_.replace(node.outputs[slot], narrow);
    }
  }

  /// The model's own casts to 16 bits have no wide form yet, so they still round.
  Value wide(Value x) {
    if (!wide_form(x)) {
      const Value converted = cast(x, DataType::float32);
      wide_form(x) = converted;
    }
    return wide_form(x);
  }

  Value& wide_form(Value x) {
    wide_forms_.resize(graph_.value_count());
    return wide_forms_[x.id()];
  }

  Graph& graph_;
  Rewriter rewriter_;
  Values wide_forms_;
};

}  // namespace

void widen_float16(Graph& graph) {
  if (std::any_of(graph.nodes.begin(), graph.nodes.end(), reads_half)) {
    Widener(graph).run();
  }
}

}  // namespace ulna
